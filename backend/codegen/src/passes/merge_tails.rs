//! Shares the instructions with which blocks end, where they go on to the same place.
//!
//! Blocks with the same successors and the same last instruction form a group. What all its members end with moves to
//! a new block, and the members, which now jump there, are grouped again. Blocks that jumped before need no more
//! jumps than they had; others get one, so what they share must be larger than that.

use crate::ir::graph::Graph;
use crate::ir::lir::Block;
use crate::ir::mir::Exit;
use crate::ir::physical::{BlockData, Function, Inst, What};
use crate::ir::{Analyses, Kept, thread_jumps};
use crate::model::Model;
use std::hash::BuildHasher;
use tdl_tables::{Goal, RegSet};

/// For speed, only blocks that run less often than this are merged.
const COLD: f32 = 0.02;
/// How far back an instruction is looked for that can move to the end of its block to match the others.
const REACH: usize = 4;
const MAX_ROUNDS: usize = 16;

fn key(function: &Function, block: Block) -> u64 {
    let data = &function[block];
    rustc_hash::FxBuildHasher.hash_one((data.exit as u8, &data.successors[..], data.insts.last().map(|inst| inst.what)))
}

pub fn run(function: &mut Function, analyses: &mut Analyses, model: &Model) -> Kept {
    if function.frame.calls.unmergeable {
        return Kept::All;
    }
    // Blocks that were the same throughout are now one, so the branches that lead to them may match in turn.
    for _ in 0..MAX_ROUNDS {
        let count = function.blocks.len();
        let graph = analyses.graph(function);
        merge_once(function, graph, model);
        if function.blocks.len() == count {
            break;
        }
        let has_emptied = graph.order.iter().any(|&block| function[block].insts.is_empty());
        let kept = thread_jumps(function, analyses);
        analyses.keep(kept);
        if !has_emptied {
            break;
        }
    }
    Kept::Nothing
}

fn merge_once(function: &mut Function, graph: &Graph, model: &Model) {
    let may_merge = |&block: &Block| {
        let data = &function[block];
        !matches!(data.exit, Exit::Table | Exit::Indirect) && (model.goal != Goal::Speed || data.frequency < COLD)
    };
    let rare: Vec<Block> = graph.order.iter().copied().filter(may_merge).collect();
    // What every way into a block ends with is shared without any new jump.
    for ways in graph.order.iter().map(|&block| graph.predecessors(block)).filter(|_| model.goal == Goal::Speed) {
        let jumps = |&from: &Block| function[from].exit == Exit::Jump && function[from].frequency >= COLD;
        if ways.len() > 1 && ways.iter().all(jumps) {
            merge_group(function, model, ways.to_vec());
        }
    }
    let mut pending: Vec<Vec<Block>> = vec![rare];
    let mut keyed = Vec::new();
    while let Some(blocks) = pending.pop() {
        keyed.clear();
        keyed.extend(
            blocks
                .into_iter()
                .filter(|&block| !function[block].insts.is_empty())
                .map(|block| (key(function, block), block)),
        );
        keyed.sort_unstable();
        if bring_matches_to_ends(function, model, &mut keyed) {
            keyed.sort_unstable();
        }
        for same in keyed.chunk_by(|left, right| left.0 == right.0).filter(|same| same.len() > 1) {
            pending.extend(merge_group(function, model, same.iter().map(|entry| entry.1).collect()));
        }
    }
}

/// Where a block's last instruction is like no other's, moves one that is to its end, if nothing depends on the order.
fn bring_matches_to_ends(function: &mut Function, model: &Model, keyed: &mut [(u64, Block)]) -> bool {
    let keys: Vec<u64> = keyed.iter().map(|entry| entry.0).collect();
    let count = |key: u64| keys.partition_point(|&other| other <= key) - keys.partition_point(|&other| other < key);
    let mut changed = false;
    let mut abandoned = Vec::new();
    for (own, block) in keyed.iter_mut().filter(|entry| count(entry.0) == 1) {
        let data = &mut function[*block];
        let length = data.insts.len();
        if data.exit != Exit::Jump || abandoned.contains(own) {
            continue;
        }
        let key_of =
            |inst: &Inst| rustc_hash::FxBuildHasher.hash_one((data.exit as u8, &data.successors[..], Some(inst.what)));
        let can_sink = |position: usize| {
            let inst = &data.insts[position];
            let is_plain = |each: &Inst| {
                !each.defs.contains(model.stack_pointer())
                    && each.code().is_some_and(|code| !model.target[code.instruction].writes.intersects(model.flags))
                    && !each.uses.intersects(model.flags)
            };
            let passes = |other: &Inst| {
                let (mine, theirs) = (inst.defs - model.flags, other.defs - model.flags);
                is_plain(other)
                    && !other.is_call(model)
                    && !mine.intersects(other.uses | theirs)
                    && !theirs.intersects(inst.uses)
                    && (other.is_pure(model) && (inst.is_pure(model) || !other.reads_memory(model))
                        || inst.is_pure(model) && !inst.reads_memory(model))
            };
            is_plain(inst) && !inst.is_call(model) && data.insts[position + 1..].iter().all(passes)
        };
        let found = (length.saturating_sub(REACH)..length - 1)
            .rev()
            .find(|&position| count(key_of(&data.insts[position])) > 0 && can_sink(position));
        if let Some(position) = found {
            *own = key_of(&data.insts[position]);
            // The block that it now matches must stay as it is.
            abandoned.extend((abandoned.len() < 64).then_some(*own));
            data.insts[position..].rotate_left(1);
            changed = true;
        }
    }
    changed
}

/// Gives the blocks to group again.
fn merge_group(function: &mut Function, model: &Model, mut members: Vec<Block>) -> Option<Vec<Block>> {
    let first = &function[members[0]];
    members.retain(|&block| function[block].exit == first.exit && function[block].successors == first.successors);
    let shared_with = |block: Block| {
        let pairs = first.insts.iter().rev().zip(function[block].insts.iter().rev());
        pairs.take_while(|(left, right)| left.same_as(right) && !matches!(left.what, What::Assembly(_))).count()
    };
    let length = members[1..].iter().map(|&block| shared_with(block)).min().filter(|&length| length > 0)?;
    let mut insts = first.insts[first.insts.len() - length..].to_vec();
    let bytes: u32 = insts.iter().map(|inst| model.bytes_of(inst, RegSet::EMPTY)).sum();
    let (exit, successors, chance) = (first.exit, first.successors.clone(), first.chance);
    if exit == Exit::Branch && bytes <= model.jump_bytes() {
        return split_by_next(function, members, length)
            .into_iter()
            .filter_map(|group| merge_group(function, model, group))
            .flatten()
            .collect::<Vec<_>>()
            .into();
    }
    let (mut frequency, mut position, mut merged) = (0.0, 0, Vec::new());
    let is_described = function.frame.variables.is_some();
    for &block in &members {
        let data = &mut function[block];
        for (kept, own) in insts.iter_mut().zip(data.insts.drain(data.insts.len() - length..)) {
            kept.uses |= own.uses;
            merged.extend((is_described && kept.source != own.source).then_some([kept.source, own.source]));
            kept.memory.volatile |= own.memory.volatile;
            kept.memory.align_log2 = kept.memory.align_log2.min(own.memory.align_log2);
        }
        (frequency, position) = (frequency + data.frequency, position.max(data.position));
    }
    function.frame.variables.iter_mut().for_each(|variables| variables.merged.append(&mut merged));
    let tail =
        function.add_block(BlockData { insts, exit, successors, chance, frequency, position, ..BlockData::default() });
    for &block in &members {
        (function[block].exit, function[block].successors) = (Exit::Jump, smallvec::smallvec![tail]);
    }
    Some(members)
}

/// The members that also share the instruction before their last `length`, in groups.
fn split_by_next(function: &Function, members: Vec<Block>, length: usize) -> Vec<Vec<Block>> {
    let next = |block: Block| {
        Some((rustc_hash::FxBuildHasher.hash_one(function[block].insts.iter().rev().nth(length)?.what), block))
    };
    let mut keyed: Vec<_> = members.iter().filter_map(|&block| next(block)).collect();
    keyed.sort_unstable();
    let groups =
        keyed.chunk_by(|left, right| left.0 == right.0).filter(|same| (2..members.len()).contains(&same.len()));
    groups.map(|same| same.iter().map(|entry| entry.1).collect()).collect()
}
