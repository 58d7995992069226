//! Drops a comparison that every way to it has made already. This follows predication, which leaves the flags alone.

use super::compares::only_sets_flags;
use crate::ir::graph::Graph;
use crate::ir::lir::Block;
use crate::ir::physical::{Function, Inst};
use crate::ir::{Analyses, Kept};
use crate::model::Model;
use smallvec::{SmallVec, smallvec};
use tdl_tables::RegSet;

/// How many instructions and blocks are looked at for one comparison.
const REACH: usize = 24;

pub fn run(function: &mut Function, analyses: &mut Analyses, model: &Model) -> Kept {
    let graph = analyses.graph(function);
    for &block in graph.order.iter().filter(|_| !model.flags.is_empty()) {
        for position in (0..function[block].insts.len()).rev() {
            if only_sets_flags(&function[block].insts[position], model)
                && is_made(function, graph, model, block, position)
            {
                function[block].insts.remove(position);
            }
        }
    }
    Kept::Graph
}

fn is_made(function: &Function, graph: &Graph, model: &Model, block: Block, position: usize) -> bool {
    let compare = &function[block].insts[position];
    let is_clear = |inst: &Inst| {
        !inst.defs.intersects(compare.uses | model.flags)
            && inst.code().is_some_and(|code| {
                !model.target[code.instruction].effects.opaque
                    && (model.info(code.instruction).has_label
                        || model.bytes_of(inst, model.flags) == model.bytes_of(inst, RegSet::EMPTY))
            })
    };
    let (mut ways, mut next, mut steps): (SmallVec<[(Block, usize); 8]>, _, _) = (smallvec![(block, position)], 0, 0);
    'ways: while let Some(&(way, end)) = ways.get(next) {
        next += 1;
        for inst in function[way].insts[..end].iter().rev() {
            steps += 1;
            if inst.same_as(compare) {
                continue 'ways;
            } else if steps > REACH || !is_clear(inst) {
                return false;
            }
        }
        let before = graph.predecessors(way);
        steps += before.len();
        if way == Block(0) || steps > REACH || function[way].symbol.is_some() || graph.is_entered_from_below(way) {
            return false;
        }
        for &from in before {
            if ways.iter().all(|seen| seen.0 != from) {
                ways.push((from, function[from].insts.len()));
            }
        }
    }
    true
}
