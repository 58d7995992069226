//! Landing pads: the instructions that must come first wherever an indirect call or jump may arrive.
//!
//! This runs once no pass moves code any more. Any function may be reached through a linker's veneer, so each has one.

use crate::ir::mir::Exit;
use crate::ir::physical::{Function, Inst};
use crate::ir::{Analyses, Kept};
use crate::model::Model;

pub fn add_landing_pads(function: &mut Function, _: &mut Analyses, model: &Model) -> Kept {
    let (guard, source) = (function.frame.entry.guard, function.source);
    let pad = |instruction| Inst::new(model, tdlc_machine::Inst::new(instruction), source);
    if let Some(label) = guard.label {
        let mut is_target: Vec<bool> = function.blocks.iter().map(|data| data.symbol.is_some()).collect();
        let indirect = function.blocks.iter().filter(|data| data.exit == Exit::Indirect);
        indirect.flat_map(|data| &data.successors).for_each(|to| is_target[to.index()] = true);
        for (data, is_target) in function.blocks.iter_mut().zip(is_target) {
            // `longjmp` comes back by a jump.
            let resumes = |inst: &Inst| function.frame.calls.returns_twice && inst.is_call(model);
            let insts = data.insts.iter().flat_map(|inst| [Some(*inst), resumes(inst).then(|| pad(label))]);
            data.insts = [is_target.then(|| pad(label))].into_iter().chain(insts).flatten().collect();
        }
    }
    function.blocks[0].insts.splice(0..0, guard.entry.map(pad));
    if guard.entry.or(guard.label).is_some() { Kept::Graph } else { Kept::All }
}
