//! Register allocation.
//!
//! Values that are better in one register (a phi and its inputs, a tied result and its input) are joined into
//! *bundles*. Bundles take registers greedily, the most valuable first, and a denser one may evict lighter ones. A
//! bundle left without a register gets a *spill location* (a stack slot, or its remat) and a register only at the
//! instructions that need one; those *pieces* are then joined wherever a register happens to be free between them. A
//! last sweep moves bundles to registers that allow smaller forms or spare a copy.
//!
//! With two registers, of which a call destroys `r0`:
//!
//! ```text
//!         a = ...                a and j compete for r1. The bundle {i, j} is used in the loop, so it is worth more.
//!   loop: i = phi 0, j           It takes r1; a is split, and gets a slot and two minimal pieces:
//!         call f
//!         j = i + 1                    r0 = ...; store r0
//!         if j < 9 goto loop           r1 = 0
//!         use a                  loop: call f; r1 = r1 + 1; if r1 < 9 goto loop
//!                                      load r0; use r0
//! ```

mod assign;
mod bundle;
pub mod check;
mod claims;
mod coalesce;
mod hints;
mod links;
mod liveness;
mod occupancy;
mod parallel;
mod price;
mod recolour;
mod rename;
mod rewrite;
mod saves;
mod slots;
mod spills;
mod split;
mod state;
mod tactics;
mod transitions;

pub use tactics::Tactics;

use crate::error::Result;
use crate::ir::mir::Function;
use crate::ir::physical;
use crate::model::Model;
use state::Allocator;
use tdl_tables::{Goal, RegSet};

/// `scratch` are units that layout has asked to be able to destroy. With `verify`, the result is checked.
pub fn run(
    mut function: Function,
    model: &Model,
    scratch: RegSet,
    tactics: Tactics,
    verify: bool,
) -> Result<physical::Function> {
    function.frame.scratch |= scratch | foreseen_scratch(&function, model);
    function.frame.first_spill = function.frame.slots.len();
    let (mut result, mut trace) = allocate(&function, model, tactics, verify)?;
    if model.needs_base_pointer() && function.frame.base_pointer.is_none() && result.has_slots() {
        function.frame.base_pointer = Some(model.roles.slot_base);
        (result, trace) = allocate(&function, model, tactics, verify)?;
    }
    trace.map_or(Ok(()), |trace| check::check(&function, model, &trace)).map(|()| result)
}

pub fn allocate(
    function: &Function,
    model: &Model,
    tactics: Tactics,
    traced: bool,
) -> Result<(physical::Function, Option<check::Trace>)> {
    let mut allocator = Allocator::new(function, model, tactics, function.frame.withheld(model.target));
    allocator.make_bundles();
    allocator.assign_all()?;
    if model.optimise {
        allocator.join_all_pieces();
        allocator.recolour();
    }
    if model.optimise && model.goal == Goal::MinSize {
        allocator.rename();
    }
    allocator.choose_spill_locations();
    Ok(allocator.rewrite(traced))
}

/// What far jumps destroy, if a function is all but sure to need them. Layout would find that out, but only after
/// a whole compilation. One that makes calls has already saved its link register, which is the usual victim.
fn foreseen_scratch(function: &Function, model: &Model) -> RegSet {
    /// With fewer instructions it is quick enough to try, and with fewer blocks there may be no long jump.
    const INSTRUCTIONS: usize = 4000;
    const BLOCKS: usize = 64;
    let is_huge = function.insts.len() > INSTRUCTIONS && function.flow.graph.order.len() > BLOCKS;
    let is_huge_leaf = is_huge && !function.calls && !function.frame.entry.naked;
    let jumps_far = is_huge_leaf && function.insts.len() as u64 > 2 * model.harmless_jump_reach();
    if jumps_far { model.far_jump_clobbers() - model.flags } else { RegSet::EMPTY }
}
