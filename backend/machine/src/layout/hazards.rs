//! Keeps the users of a late result away from the instruction that gives it, where the processor does not wait.

use super::nodes::Leaf;
use super::slots::Footprint;
use crate::code::{Inst, Item};
use crate::encode::encoding_of;
use crate::forms::{Forms, may_jump};

impl Forms {
    /// The no-ops that must follow an instruction, given what comes after it.
    pub(super) fn waits(&self, leaf: &Leaf, following: &[Item]) -> impl Iterator<Item = Leaf> + use<> {
        let target = self.subtarget.target;
        let (delay, results) =
            (usize::from(target[leaf.inst.instruction].result_delay), || Footprint::of(target, leaf).writes);
        let is_apart = |item: &&Item| {
            let Item::Inst { inst, live, .. } = **item else { return false };
            self.smallest(&inst, live)
                .filter(|form| encoding_of(form).is_some() && !may_jump(target, &inst))
                .is_some_and(|form| {
                    let used = Footprint::of(target, &Leaf::new(inst, form));
                    !results().intersects(used.reads | used.writes)
                })
        };
        let apart =
            following.iter().filter(|item| !matches!(item, Item::Label(_))).take(delay).take_while(is_apart).count();
        let nop = self.slot_nop.map(|(nop, form)| Leaf::new(Inst::new(nop), form));
        (apart..delay).filter_map(move |_| nop)
    }
}
