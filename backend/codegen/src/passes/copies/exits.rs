//! Replaces each jump to a small block that leaves the function, and does not come next, by a copy of that block.

use crate::ir::mir::Exit;
use crate::ir::physical::Function;
use crate::ir::{Analyses, Kept};
use crate::model::Model;
use tdl_tables::{Goal, RegSet};

pub fn run(function: &mut Function, analyses: &mut Analyses, model: &Model) -> Kept {
    /// For speed, an exit may be this many times the size of the jump.
    const GROWTH: u32 = 4;
    const MOST_INSTRUCTIONS: usize = 8;
    let may_copy = !function.frame.calls.uncopyable;
    let limit = model.jump_bytes() * if model.goal == Goal::Speed { GROWTH } else { 1 };
    let (mut order, mut changed) = (std::mem::take(&mut function.order), false);
    for (position, &block) in order.iter().enumerate().filter(|_| may_copy) {
        let ([to], Exit::Jump) = (&function[block].successors[..], function[block].exit) else { continue };
        let exit = &function[*to];
        let is_small = || exit.insts.iter().map(|inst| model.bytes_of(inst, RegSet::EMPTY)).sum::<u32>() <= limit;
        let is_plain = || exit.insts.iter().all(|inst| inst.code().is_some());
        if exit.exit == Exit::Leave
            && order.get(position + 1) != Some(to)
            && exit.insts.len() <= MOST_INSTRUCTIONS
            && is_plain()
            && is_small()
        {
            let mut insts = exit.insts.clone();
            let data = &mut function[block];
            data.insts.append(&mut insts);
            (data.exit, data.successors, changed) = (Exit::Leave, Default::default(), true);
        }
    }
    if changed {
        analyses.keep(Kept::Nothing);
        let graph = analyses.graph(function);
        order.retain(|&block| graph.is_reachable(block));
    }
    function.order = order;
    Kept::All
}
