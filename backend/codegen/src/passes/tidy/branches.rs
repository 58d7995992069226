//! Jumps that lead only to other jumps, or to exits smaller than themselves.

use crate::ir::graph::Graph;
use crate::ir::lir::Block;
use crate::ir::mir::Exit;
use crate::ir::physical::Function;
use crate::model::Model;
use tdl_tables::{Goal, RegSet};

/// Sends edges past empty blocks, drops branches whose ways agree, and joins blocks that can only follow each other.
pub fn thread_jumps(function: &mut Function, graph: &mut Graph) {
    let mut onward: Vec<Block> = (0..function.blocks.len() as u32).map(Block).collect();
    let find = |onward: &mut [Block], mut block: Block| {
        while onward[block.index()] != block {
            onward[block.index()] = onward[onward[block.index()].index()];
            block = onward[block.index()];
        }
        block
    };
    for (index, data) in function.blocks.iter().enumerate().skip(1) {
        if let ([], [to], Exit::Jump, None) = (&data.insts[..], &data.successors[..], data.exit, data.symbol) {
            onward[index] = find(&mut onward, *to);
        }
    }
    for data in &mut function.blocks {
        data.successors.iter_mut().for_each(|to| *to = find(&mut onward, *to));
        if data.exit == Exit::Branch && data.successors[0] == data.successors[1] {
            data.insts.pop();
            data.successors.pop();
            data.exit = Exit::Jump;
        }
    }

    function.update_graph(graph);
    let mut changed = false;
    for &block in &graph.order {
        while let ([next], Exit::Jump) = (&function[block].successors[..], function[block].exit)
            && graph.predecessors(*next).len() == 1
            && function[*next].symbol.is_none()
            && *next != block
        {
            let next = *next;
            let mut joined = std::mem::take(&mut function[next]);
            let data = &mut function[block];
            data.insts.append(&mut joined.insts);
            (data.exit, data.successors, data.chance) = (joined.exit, joined.successors, joined.chance);
            changed = true;
        }
    }
    if changed {
        *graph = function.graph();
    }
}

/// Replaces each jump to a small block that leaves the function, and does not come next, by a copy of that block.
pub fn copy_small_exits(function: &mut Function, order: &mut Vec<Block>, model: &Model) {
    /// For speed, an exit may be this many times the size of the jump.
    const GROWTH: u32 = 4;
    let limit = model.jump_bytes() * if model.goal == Goal::Speed { GROWTH } else { 1 };
    let mut changed = false;
    for (position, &block) in order.iter().enumerate() {
        let ([to], Exit::Jump) = (&function[block].successors[..], function[block].exit) else { continue };
        let exit = &function[*to];
        let is_small = || exit.insts.iter().map(|inst| model.bytes_of(inst, RegSet::EMPTY)).sum::<u32>() <= limit;
        let is_plain = || exit.insts.iter().all(|inst| inst.code().is_some());
        if exit.exit == Exit::Leave
            && order.get(position + 1) != Some(to)
            && exit.insts.len() <= 8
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
        let graph = function.graph();
        order.retain(|&block| graph.is_reachable(block));
    }
}
