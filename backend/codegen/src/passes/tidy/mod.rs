//! Small improvements to a function on real registers.

mod accesses;
mod branches;
mod compares;
mod dead;
mod hoist;
mod order;
mod predicate;
mod tails;
mod updates;
mod values;

pub use accesses::merge_accesses;
pub use branches::{copy_small_exits, thread_jumps};
pub use compares::reuse_flags;
pub use dead::drop_dead_code;
pub use hoist::hoist_into_branches;
pub use order::order_blocks;
pub use predicate::predicate;
pub use tails::merge_tails;
pub use updates::fold_updates;
pub use values::reuse_values;

use crate::ir::physical::{Inst, What};
use crate::model::Model;
use tdl_tables::RegSet;

impl Model {
    /// The size of an instruction before which `live` is live, or a guess if it is not one of the target's yet.
    fn bytes_of(&self, inst: &Inst, live: RegSet) -> u32 {
        match &inst.what {
            What::Code(code) => self.forms.bytes(code, live).unwrap_or(2 * self.roles.plain_bytes),
            _ => self.roles.plain_bytes,
        }
    }

    fn cycles_of(&self, code: &tdlc_machine::Inst) -> u32 {
        let info = self.info(code.instruction);
        info.cycles + info.list.map_or(0, |list| code.operands[usize::from(list)].count_ones())
    }

    fn cost_of(&self, inst: &Inst, live: RegSet) -> u32 {
        self.cost(self.bytes_of(inst, live), inst.code().map_or(1, |code| self.cycles_of(code)))
    }

    fn jump_bytes(&self) -> u32 {
        self.roles.jump.map_or(self.roles.plain_bytes, |jump| self.forms.of(jump)[0].bytes.into())
    }

    fn condition_operand(&self, code: &tdlc_machine::Inst) -> Option<usize> {
        self.info(code.instruction).condition.map(usize::from)
    }
}

impl Inst {
    /// Whether two instructions use registers so that their order matters.
    #[inline]
    fn conflicts_with(&self, other: &Inst) -> bool {
        self.defs.intersects(other.uses | other.defs) || other.defs.intersects(self.uses)
    }
}
