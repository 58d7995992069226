//! Tail duplication: replaces a jump by a copy of the blocks that it leads to.
//!
//! The copy ends with their branch, so one way needs no jump any more, and the other is no worse off. Each arm of an
//! interpreter so gets its own dispatch, and each `continue` its own test.
//!
//! ```text
//!         a; goto next                  a; i += 1; if i < n goto top; goto done
//!         b                     =>      b
//!   next: i += 1                  next: i += 1
//!         if i < n goto top             if i < n goto top
//!   done:                         done:
//! ```

use super::block::{allowance, bytes, copy, finish, may_copy};
use crate::ir::lir::Block;
use crate::ir::mir::Exit;
use crate::ir::physical::Function;
use crate::ir::{Analyses, Kept};
use crate::model::Model;
use smallvec::SmallVec;

/// The most blocks that take the place of one jump.
const MOST_BLOCKS: usize = 4;
/// The most edges that copies of indirect jumps may add to a function, which keeps its graph linear.
const MOST_EDGES: usize = 1 << 15;
/// What copying an instruction must save, for each run of the function.
const CYCLES_PER_COPY: f32 = 0.02;
const MOST_INSTRUCTIONS: f32 = 24.0;

/// A jump, and the blocks that could take its place.
struct Trace {
    from: Block,
    frequency: f32,
    blocks: SmallVec<[Block; MOST_BLOCKS]>,
    bytes: f32,
    /// The cycles that it spares for each run of the function.
    saving: f32,
}

pub fn run(function: &mut Function, analyses: &mut Analyses, model: &Model) -> Kept {
    if !may_copy(function, model) {
        return Kept::All;
    }
    let mut next = vec![None; function.blocks.len()];
    function.order.windows(2).for_each(|pair| next[pair[0].index()] = Some(pair[1]));
    let mut traces: Vec<Trace> =
        function.order.iter().filter_map(|&from| trace(function, model, &next, from)).collect();
    if traces.is_empty() {
        return Kept::All;
    }
    traces.sort_by(|left, right| (right.saving * left.bytes).total_cmp(&(left.saving * right.bytes)));
    let (mut room, mut edges) = (allowance(function, model), 0);
    traces.retain(|trace| {
        let more: usize = trace.blocks.iter().map(|&block| function[block].successors.len()).sum();
        let fits = trace.bytes <= room && edges + more <= MOST_EDGES;
        if fits {
            (room, edges) = (room - trace.bytes, edges + more);
        }
        fits
    });

    // All are copied before any edge changes, so that each copy is of an original.
    let (mut copies, mut after) = (Vec::new(), vec![0..0; function.blocks.len()]);
    for trace in &traces {
        let first = copies.len();
        copies.extend(trace.blocks.iter().map(|&block| (block, copy(function, block, trace.frequency))));
        after[trace.from.index()] = first..copies.len();
    }
    let mut order = Vec::new();
    for mut block in std::mem::take(&mut function.order) {
        order.push(block);
        for &(original, copy) in &copies[after[block.index()].clone()] {
            function[block].redirect(original, copy);
            order.push(copy);
            block = copy;
        }
    }
    function.order = order;
    finish(function, analyses, copies)
}

/// Where the jump at the end of a block goes, if it needs one.
fn jump(function: &Function, next: &[Option<Block>], from: Block) -> Option<Block> {
    let data = &function[from];
    let to = match (data.exit, &data.successors[..]) {
        (Exit::Jump, &[to]) => to,
        (Exit::Branch, &[taken, other]) => {
            if data.chance < 0.5 {
                taken
            } else {
                other
            }
        }
        _ => return None,
    };
    next[from.index()].is_none_or(|next| !data.successors.contains(&next)).then_some(to)
}

/// The best copy for the jump at the end of a block. It follows the edges by which the originals fall through.
fn trace(function: &Function, model: &Model, next: &[Option<Block>], from: Block) -> Option<Trace> {
    let (mut block, taken) = (jump(function, next, from)?, f32::from(model.tuning.taken_branch));
    let frequency = function[from].frequency * function[from].chance_of(block);
    let worth = |trace: &Trace| trace.saving - CYCLES_PER_COPY * trace.bytes / model.roles.plain_bytes as f32;
    // The share of the runs that are still on the trace, and what those that have left it are spared.
    let (mut share, mut spared) = (1.0, 0.0);
    let (mut blocks, mut size, mut best) = (SmallVec::new(), -(model.jump_bytes() as f32), None::<Trace>);
    while blocks.len() < MOST_BLOCKS && block != from && !function[block].successors.contains(&block) {
        let data = &function[block];
        let Some(bytes) = bytes(data, model) else { break };
        blocks.push(block);
        size += bytes as f32;
        if size > MOST_INSTRUCTIONS * model.roles.plain_bytes as f32 {
            break;
        }
        let onward = next[block.index()].filter(|next| data.exit != Exit::Indirect && data.successors.contains(next));
        let (saving, closing) = match (data.exit, onward) {
            (Exit::Jump, Some(_)) => (0.0, model.jump_bytes()),
            (Exit::Branch, Some(to)) => {
                (data.chance.max(1.0 - data.chance) + taken * (1.0 - data.chance_of(to)), model.jump_bytes())
            }
            (Exit::Jump | Exit::Branch, None) => (1.0 + taken, model.jump_bytes()),
            _ => (1.0 + taken, 0),
        };
        let (bytes, saving) = ((size + closing as f32).max(1.0), frequency * (spared + share * saving));
        let trace = Trace { from, frequency, blocks: blocks.clone(), bytes, saving };
        if worth(&trace) > best.as_ref().map_or(0.0, worth) {
            best = Some(trace);
        }
        let Some(to) = onward else { break };
        spared += share * (1.0 - data.chance_of(to)) * (1.0 + taken);
        (share, block) = (share * data.chance_of(to), to);
    }
    best
}
