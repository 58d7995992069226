//! Lays a short loop out twice, so that only every other trip takes the branch back.
//!
//! This serves the loops that `loop-unroll` leaves: those with several ways round, many exits, or no registers to spare.
//!
//! ```text
//!   top: body                    top: body
//!        if c goto top    =>          if !c goto done
//!   done:                             body
//!                                     if c goto top
//! ```

use super::block::{allowance, bytes, copy, finish, may_copy};
use crate::ir::lir::Block;
use crate::ir::mir::Exit;
use crate::ir::physical::Function;
use crate::ir::{Analyses, Kept};
use crate::model::Model;
use std::ops::Range;

const MOST_INSTRUCTIONS: usize = 28;
/// What copying an instruction must save, for each run of the function.
const CYCLES_PER_COPY: f32 = 0.1;

/// A stretch of the order whose last block branches back to its first.
struct Stretch {
    positions: Range<usize>,
    bytes: f32,
    saving: f32,
}

pub fn run(function: &mut Function, analyses: &mut Analyses, model: &Model) -> Kept {
    if !may_copy(function, model) || model.tuning.unroll_count < 2 || !analyses.graph(function).has_cycle() {
        return Kept::All;
    }
    let mut stretches: Vec<Stretch> =
        (0..function.order.len()).filter_map(|last| stretch(function, model, last)).collect();
    stretches.sort_by(|left, right| (right.saving * left.bytes).total_cmp(&(left.saving * right.bytes)));
    let (mut room, mut is_taken) = (allowance(function, model), vec![false; function.order.len()]);
    let (mut copies, mut after) = (Vec::new(), vec![0..0; function.order.len()]);
    for Stretch { positions, bytes, .. } in stretches {
        if bytes > room || is_taken[positions.clone()].contains(&true) {
            continue;
        }
        room -= bytes;
        is_taken[positions.clone()].fill(true);
        let (blocks, first) = (function.order[positions.clone()].to_vec(), copies.len());
        copies.extend(blocks.iter().map(|&block| (block, copy(function, block, function[block].frequency / 2.0))));
        for &(_, block) in &copies[first..] {
            copies[first + 1..].iter().for_each(|&(original, copy)| function[block].redirect(original, copy));
        }
        function[blocks[blocks.len() - 1]].redirect(blocks[0], copies[first].1);
        after[positions.end - 1] = first..copies.len();
    }
    if copies.is_empty() {
        return Kept::All;
    }
    let with_copies =
        |(&block, own): (&Block, Range<usize>)| [block].into_iter().chain(copies[own].iter().map(|it| it.1));
    function.order = function.order.iter().zip(after).flat_map(with_copies).collect();
    finish(function, analyses, copies)
}

fn stretch(function: &Function, model: &Model, last: usize) -> Option<Stretch> {
    let (latch, mut size, mut count) = (&function[function.order[last]], 0, 0);
    let is_counted =
        |first: usize| first == last && (model.has_free_loops() || !model.roles.counting_branches.is_empty());
    (matches!(latch.exit, Exit::Branch | Exit::Jump) && latch.frequency > 1.0).then_some(())?;
    for first in (1..=last).rev() {
        let block = function.order[first];
        let data = &function[block];
        count += data.insts.len().max(1);
        (count <= MOST_INSTRUCTIONS && !data.is_unrolled && data.exit != Exit::Indirect).then_some(())?;
        size += bytes(data, model)?;
        if latch.successors.contains(&block) {
            let (taken, again) = (f32::from(model.tuning.taken_branch), latch.chance_of(block));
            let each = if latch.exit == Exit::Jump { 1.0 + taken } else { taken * (2.0 * again - 1.0) };
            let stretch =
                Stretch { positions: first..last + 1, bytes: size as f32, saving: latch.frequency * each / 2.0 };
            return (stretch.saving > CYCLES_PER_COPY * count as f32 && !is_counted(first)).then_some(stretch);
        }
    }
    None
}
