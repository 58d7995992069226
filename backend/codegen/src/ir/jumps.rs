//! Cleans away the jumps that passes leave behind.

use super::physical::Function;
use crate::ir::lir::Block;
use crate::ir::mir::Exit;
use crate::ir::{Analyses, Kept};

/// Sends edges past empty blocks, drops branches whose ways agree, and joins blocks that can only follow each other.
pub fn thread_jumps(function: &mut Function, analyses: &mut Analyses) -> Kept {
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

    analyses.keep(Kept::Nothing);
    let (graph, mut kept) = (analyses.graph(function), Kept::All);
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
            data.is_unrolled |= joined.is_unrolled;
            kept = Kept::Nothing;
        }
    }
    kept
}
