//! The order of blocks.
//!
//! Edges are taken by what falling through them saves, each joining two chains of blocks end to start. The chains then
//! keep the order of the source, so that branches stay short, except that for speed cold ones go last, and for size
//! they [move](distances) to where more branches reach.

mod distances;

use crate::ir::graph::Graph;
use crate::ir::lir::Block;
use crate::ir::mir::Exit;
use crate::ir::physical::Function;
use crate::ir::{Analyses, Kept};
use crate::model::Model;
use tdl_tables::Goal;

/// The cycles that break a tie in favour of falling through a branch.
const BRANCH_BIAS: f32 = 0.2;
/// For size, the ranks of an edge that alone leads to its block, of another edge of a branch, and of a jump.
const SOLE_EDGE: f32 = 3.0;
const BRANCH_EDGE: f32 = 2.5;
const JUMP_EDGE: f32 = 2.0;
/// What a doubled frequency adds to that, and the chance of an edge that counts as such.
const FREQUENCY_BIAS: f32 = 0.01;
const LIKELY: f32 = 0.8;
/// For speed, a chain that runs less often than this goes to the end.
const COLD: f32 = 0.01;

pub fn run(function: &mut Function, analyses: &mut Analyses, model: &Model) -> Kept {
    function.order = order_blocks(function, analyses.graph(function), model);
    Kept::All
}

fn order_blocks(function: &Function, graph: &Graph, model: &Model) -> Vec<Block> {
    let mut source_order = graph.order.clone();
    source_order[1..].sort_by_key(|&block| function[block].position);
    if !model.optimise {
        return source_order;
    }
    let mut place = vec![0i64; graph.len()];
    source_order.iter().enumerate().for_each(|(index, block)| place[block.index()] = index as i64);

    let (taken, jump) = (f32::from(model.tuning.taken_branch), model.jump_bytes() as f32);
    let mut edges: Vec<(f32, i64, Block, Block)> = Vec::new();
    for &from in &graph.order {
        let data = &function[from];
        for &to in data.successors.iter().filter(|_| matches!(data.exit, Exit::Jump | Exit::Branch)) {
            let (is_branch, share) = (data.exit == Exit::Branch, data.chance_of(to));
            let saving = if model.goal == Goal::Speed {
                model.weigh(0.0, if is_branch { taken + BRANCH_BIAS } else { taken + 1.0 }, data.frequency * share)
            } else {
                // Either edge of a branch spares its jump, so the one that no other block competes for is best.
                let is_contested = graph.predecessors(to).len() > 1;
                // Of edges that spare as much, a loop's own go first.
                let often = ((data.frequency * share) as u32).clamp(1, 64).ilog2() as f32;
                let tie = FREQUENCY_BIAS * if is_contested { often } else { f32::from(share > LIKELY) };
                jump * if !is_contested {
                    SOLE_EDGE
                } else if is_branch {
                    BRANCH_EDGE
                } else {
                    JUMP_EDGE
                } + tie
            };
            let distance = place[to.index()] - place[from.index()];
            edges.push((saving, if distance > 0 { distance } else { 4 - 2 * distance }, from, to));
        }
    }
    edges.sort_by(|left, right| right.0.total_cmp(&left.0).then(left.1.cmp(&right.1)));

    let mut next: Vec<Option<Block>> = vec![None; graph.len()];
    let mut is_head = vec![true; graph.len()];
    // For the first and the last block of a chain, the other one.
    let mut other_end: Vec<Block> = (0..graph.len() as u32).map(Block).collect();
    for (_, _, from, to) in edges {
        if next[from.index()].is_none() && is_head[to.index()] && other_end[from.index()] != to && to != Block(0) {
            let (head, tail) = (other_end[from.index()], other_end[to.index()]);
            (next[from.index()], is_head[to.index()]) = (Some(to), false);
            (other_end[head.index()], other_end[tail.index()]) = (tail, head);
        }
    }

    let chain = |head: Block| std::iter::successors(Some(head), |block| next[block.index()]);
    source_order.retain(|block| is_head[block.index()]);
    if model.goal == Goal::Speed {
        source_order[1..].sort_by_cached_key(|&head| chain(head).all(|block| function[block].frequency < COLD));
    }
    if model.goal == Goal::MinSize {
        let chains: Vec<Vec<Block>> = source_order.into_iter().map(|head| chain(head).collect()).collect();
        return distances::shorten_branches(function, model, chains);
    }
    source_order.into_iter().flat_map(chain).collect()
}
