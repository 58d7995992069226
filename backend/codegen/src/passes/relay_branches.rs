//! Sends a seldom taken branch that cannot reach its target to a jump nearby, where no code runs into that.
//!
//! Layout would make it the opposite branch over a jump, or a comparison and a longer branch, and the usual way would pay.
//!
//! ```text
//!   if !c goto on              if c goto relay
//!   goto far           =>      ...
//!   on: ...                    return
//!   return                     relay: goto far
//! ```

use crate::ir::lir::Block;
use crate::ir::mir::Exit;
use crate::ir::physical::{BlockData, Function};
use crate::ir::{Analyses, Kept};
use crate::model::Model;
use rustc_hash::FxHashMap;
use std::ops::RangeInclusive;
use tdl_tables::{Body, Goal, RegSet};

/// The share of a branch's reach that is counted on, since literal pools and longer forms are still to come.
const SURE_REACH: f32 = 0.8;
/// A branch is relayed if its chance is below this over the cost of a jump, where a far one is a sequence;
const WORTH_A_JUMP: f32 = 0.8;
/// and otherwise if it is below this.
const UNLIKELY: f32 = 0.45;

pub fn run(function: &mut Function, _: &mut Analyses, model: &Model) -> Kept {
    if model.goal != Goal::Speed {
        return Kept::All;
    }
    let order = std::mem::take(&mut function.order);
    // Where each block starts and ends, and the ends that nothing runs past, with their positions in the order.
    let (mut spans, mut gaps, mut offset) = (vec![0..0; function.blocks.len()], Vec::new(), 0);
    for (position, &block) in order.iter().enumerate() {
        let (data, start) = (&function[block], offset);
        let may_run_on = matches!(data.exit, Exit::Jump | Exit::Branch);
        let runs_on = may_run_on && order.get(position + 1).is_some_and(|next| data.successors.contains(next));
        offset += data.insts.iter().map(|inst| i64::from(model.bytes_of(inst, RegSet::EMPTY))).sum::<i64>();
        offset += i64::from(model.jump_bytes())
            * if data.exit == Exit::Table { data.successors.len() as i64 } else { (may_run_on && !runs_on).into() };
        spans[block.index()] = start..offset;
        let is_cut_off = data.exit == Exit::Jump && data.successors.is_empty();
        gaps.extend((!runs_on && !is_cut_off).then_some((offset, position)));
    }
    let mut relays: FxHashMap<(usize, Block), Block> = FxHashMap::default();
    for pair in order.windows(2) {
        let (from, end) = (pair[0], spans[pair[0].index()].end);
        let Some((to, reach)) = rare_edge(&function[from], pair[1], model) else { continue };
        if reach.contains(&(spans[to.index()].start - end)) {
            continue;
        }
        let ahead = gaps.partition_point(|gap| gap.0 <= end);
        let near = [Some(ahead), ahead.checked_sub(1)].into_iter().filter_map(|index| gaps.get(index?));
        let is_sure = |gap: &&(i64, usize)| reach.contains(&(((gap.0 - end) as f32 / SURE_REACH) as i64));
        let Some(&(_, position)) = near.filter(is_sure).min_by_key(|gap| !relays.contains_key(&(gap.1, to))) else {
            continue;
        };
        let data = BlockData {
            successors: smallvec::smallvec![to],
            position: function[from].position,
            ..BlockData::default()
        };
        let relay = *relays.entry((position, to)).or_insert_with(|| function.add_block(data));
        function[from].redirect(to, relay);
    }
    let kept = if relays.is_empty() { Kept::All } else { Kept::Nothing };
    let mut placed: Vec<(usize, Block)> = order.into_iter().enumerate().collect();
    placed.extend(relays.into_iter().map(|((position, _), relay)| (position, relay)));
    placed.sort_unstable();
    function.order = placed.into_iter().map(|entry| entry.1).collect();
    kept
}

/// Where a block branches to if it does not go on to `next`, and how far one instruction can do that, if a relay would be
/// quicker than several.
fn rare_edge(data: &BlockData, next: Block, model: &Model) -> Option<(Block, RangeInclusive<i64>)> {
    let (&[taken, other], Exit::Branch) = (&data.successors[..], data.exit) else { return None };
    let branch = *data.insts.last()?.code()?;
    let (to, branch) = match next {
        _ if next == other => (taken, branch),
        _ if next == taken => (other, model.opposite_branch(&branch)?),
        _ => return None,
    };
    let forms = &model.info(branch.instruction).forms;
    let has_sequence = forms.iter().any(|it| matches!(it.form.body, Body::Sequence(_)));
    let rare = if has_sequence { WORTH_A_JUMP / f32::from(1 + model.tuning.taken_branch) } else { UNLIKELY };
    (data.chance_of(to) < rare).then_some(())?;
    Some((to, model.reaches(&branch).max_by_key(|reach| *reach.end())?))
}
