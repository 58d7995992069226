//! Carries what the allocator has said about where values are to the final instructions.
//!
//! The passes between move, merge and rewrite instructions, but keep their sources. So an instruction is known again by
//! its source and by a register that it reads or writes. Where that leaves a doubt, its sightings are dropped.

use super::unwind::{Facts, Origin};
use crate::ir::lir::Block;
use crate::ir::physical::{Function, Inst, What};
use crate::ir::variables::{Mark, Mention, Name, Sighting, Variables};
use crate::model::Model;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use tdl_tables::{Reg, RegSet};

type Places = SmallVec<[(Block, u32); 1]>;

fn mention(inst: &Inst, unit: Reg, writes: bool, model: &Model) -> Mention {
    Mention { source: inst.source, unit, writes, loads: inst.reads_memory(model), calls: inst.is_call(model) }
}

/// The instructions that make each of the wanted mentions, if there are any and they lie in one block.
fn mentions(
    function: &Function,
    blocks: impl Iterator<Item = Block>,
    wanted: impl Iterator<Item = Mention>,
    model: &Model,
) -> FxHashMap<Mention, Places> {
    let (mut all, mut by_source) = (FxHashMap::<Mention, Places>::default(), FxHashMap::<u32, [RegSet; 2]>::default());
    wanted.for_each(|it| by_source.entry(it.source).or_default()[usize::from(it.writes)].insert(it.unit));
    for block in blocks {
        for (index, inst) in (0..).zip(&function[block].insts) {
            let Some(&[read, written]) = by_source.get(&inst.source) else { continue };
            let common = mention(inst, Reg(0), false, model);
            for (writes, units) in [(false, inst.uses & read), (true, inst.defs & written)] {
                let own = (units & model.allocatable).iter().map(|unit| Mention { unit, writes, ..common });
                own.for_each(|mention| all.entry(mention).or_default().push((block, index)));
            }
        }
    }
    all.retain(|_, places| places.iter().all(|place| place.0 == places[0].0));
    all
}

/// Runs right after allocation.
pub fn mark_sightings(function: &mut Function, model: &Model) {
    let Some(mut variables) = function.frame.variables.take() else { return };
    let mention_of = |&Sighting { block, index, is_after, register, .. }: &Sighting| {
        Some(mention(&function[block].insts[index as usize], model.units(register).first()?, is_after, model))
    };
    let all = mentions(
        function,
        (0..function.blocks.len() as u32).map(Block),
        variables.sightings.iter().filter_map(mention_of),
        model,
    );
    let mark = |sighting @ &Sighting { block, index, .. }: &Sighting| {
        let mention = mention_of(sighting)?;
        let places = all.get(&mention)?;
        Some(Mark { mention, rank: places.binary_search(&(block, index)).ok()? as u32, count: places.len() as u32 })
    };
    variables.makes_tail_calls = function
        .blocks
        .iter()
        .any(|block| matches!(block.insts.last(), Some(Inst { what: What::TailCall { .. }, .. })));
    variables.marks = variables.sightings.iter().map(mark).collect();
    function.frame.variables = Some(variables);
}

/// Gives the simulation the sightings that still hold.
pub fn add_sightings(facts: &mut Facts, function: &Function, variables: &Variables, model: &Model) {
    let all = mentions(
        function,
        function.order.iter().copied(),
        variables.marks.iter().flatten().map(|mark| mark.mention),
        model,
    );
    let merged: FxHashSet<u32> = variables.merged.iter().map(|pair| pair[0]).collect();
    let mut counts: FxHashMap<_, u32> = FxHashMap::default();
    let key = |inst: &Inst| Some(Facts::key(inst.source, inst.code().filter(|code| code.predicate.is_none())?));
    let insts = function.order.iter().flat_map(|&block| &function[block].insts);
    let calls = insts.clone().filter(|inst| inst.is_call(model) && !merged.contains(&inst.source));
    facts.passed = calls.filter_map(|inst| Some((key(inst)?, inst.uses & model.allocatable))).collect();
    insts.filter_map(key).for_each(|key| *counts.entry(key).or_default() += 1);
    let origin = |name: Name| -> Origin { facts.followed[name as usize].0 };
    let mut found: FxHashMap<_, SmallVec<_>> = FxHashMap::default();
    for (sighting, mark) in variables.sightings.iter().zip(&variables.marks) {
        if let Some(Mark { mention, rank, count }) = mark.filter(|mark| !merged.contains(&mark.mention.source))
            && let Some(places) = all.get(&mention).filter(|places| places.len() == count as usize)
            && let (block, index) = places[rank as usize]
            && let Some(key) = key(&function[block].insts[index as usize]).filter(|key| counts[key] == 1)
        {
            found.entry(key).or_default().push((sighting.is_after, sighting.register, origin(sighting.name)));
        } else if let Some(mark) = mark.filter(|mark| sighting.is_after && !all.contains_key(&mark.mention)) {
            // The definition may have been copied, to where its last result is still about.
            facts.expiries.entry(mark.mention.source).or_default().push(origin(sighting.name));
        }
    }
    facts.sightings = found;
}
