//! Scheduling on real registers.

use super::list::{MOST, Region, Touch};
use crate::ir::lir::{Alias, Memory, Object};
use crate::ir::mir::Exit;
use crate::ir::physical::{Function, Inst};
use crate::ir::{Analyses, Kept};
use crate::model::{Model, members};
use tdl_tables::{Body, Instruction, RegSet, Role, Timing};

pub fn run(function: &mut Function, analyses: &mut Analyses, model: &Model) -> Kept {
    let Some(pipeline) = model.pipeline else { return Kept::All };
    let (mut region, frame) =
        (Region::default(), model.units(model.stack_pointer()) | function.frame.dedicated(model.target));
    let (graph, liveness) = analyses.liveness(function, model.always_live(&function.frame));
    // Such as a float status, which instructions change without saying so.
    let special = RegSet::ALL - model.allocatable - model.flags - model.transient;
    let mut after = Vec::new();
    for &block in &graph.order {
        liveness.after_each(function, block, &mut after);
        let data = &mut function[block];
        let (count, branches, mut start) = (data.insts.len(), data.exit == Exit::Branch, 0);
        let moves = |inst: &Inst| {
            inst.code().is_some_and(|code| {
                let Instruction { effects, reads, .. } = model.target[code.instruction];
                !effects.opaque
                    && !effects.jumps
                    && code.predicate.is_none()
                    && !model.target.units(reads).intersects(special - frame)
            }) && !inst.defs.intersects(frame | special)
        };
        while start < count {
            let mut end = start + data.insts[start..].iter().take(MOST - 1).take_while(|inst| moves(inst)).count();
            let has_end = branches && end == count - 1;
            end += usize::from(has_end);
            if end - start > 2 {
                let insts = &mut data.insts[start..end];
                read(&mut region, insts, &after[start..end], frame, model);
                (region.has_end, region.opening) = (has_end, model.branch_timing().filter(|_| start == 0));
                if let Some(order) = region.improve(pipeline, [0; 2]) {
                    let old = insts.to_vec();
                    insts.iter_mut().zip(order).for_each(|(inst, index)| *inst = old[usize::from(index)]);
                }
            }
            start = end.max(start + 1);
        }
    }
    Kept::Graph
}

/// `after` is what is live after each, and `frame` the registers through which slots are reached.
fn read(region: &mut Region, insts: &[Inst], after: &[RegSet], frame: RegSet, model: &Model) {
    region.clear();
    // For each unit: what has last written it, with that timing and latency; and what has read it since.
    let mut writers: [Option<(usize, Timing, i8)>; 128] = [None; 128];
    let mut readers = [0u128; 128];
    let mut versions = [0u64; 128];
    for (index, inst) in insts.iter().enumerate() {
        region.nodes.push(Default::default());
        let Some((code, info)) = inst.code().map(|code| (code, model.info(code.instruction))) else { continue };
        let (Some(timing), Some(pipeline)) = (info.timing, model.pipeline) else { continue };
        let timing =
            info.list.map_or(timing, |list| timing.with_list(code.operands[usize::from(list)].count_ones(), pipeline));
        let steps = match model.forms.smallest(code, after[index] - inst.defs).map(|form| form.body) {
            Some(Body::Sequence(steps)) => steps.len(),
            _ => 1,
        };
        region.nodes[index].steps.extend(std::iter::repeat_n(timing.class, steps));
        for unit in inst.uses.iter() {
            if let Some((writer, theirs, latency)) = writers[unit.index()] {
                region.follow(writer, theirs.distance(latency, code.needs_at(model.target, &timing, unit)));
            }
            readers[unit.index()] |= 1 << index;
        }
        let effects = model.target[code.instruction].effects;
        if effects.loads || effects.stores {
            let access = if let Role::Access(access) = inst.role(model) { Some(access) } else { None };
            let plain = access.filter(|it| it.index.is_none() && it.update.is_none() && code.reference.is_none());
            let place = plain.map(|it| {
                let (base, offset) =
                    (code.register(it.base).index(), it.offset.map_or(0, |offset| code.operands[usize::from(offset)]));
                (versions[base] << 8 | base as u64, offset, u32::from(it.bytes) << u8::from(it.second.is_some()))
            });
            // Accesses have been merged since, and slots shared, so little else that was known still holds.
            let object = inst.memory.alias.object;
            let is_spill = object == Object::Spill && plain.is_some();
            let may_hold_spill = matches!(object, Object::Spill | Object::Any)
                || access.is_none_or(|it| frame.intersects(model.units(code.register(it.base))));
            let alias = Alias {
                object: if is_spill {
                    Object::Spill
                } else if may_hold_spill {
                    Object::Any
                } else {
                    Object::Unknown
                },
                ty: None,
            };
            region.touch(Touch {
                stores: effects.stores,
                memory: Memory { volatile: inst.memory.volatile, alias, ..Memory::default() },
                place,
            });
        }
        for unit in inst.defs.iter() {
            let earlier = std::mem::take(&mut readers[unit.index()]);
            members(earlier)
                .chain(writers[unit.index()].map(|writer| writer.0))
                .for_each(|other| region.follow(other, 0));
            let latency = code.gives_at(model.target, &timing, unit).unwrap_or(timing.class.latency as i8);
            writers[unit.index()] = Some((index, timing, latency));
            model.target[unit].overlaps.iter().for_each(|register| versions[register.index()] += 1);
        }
    }
}
