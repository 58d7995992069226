//! Gives each slot its offset from the stack pointer, with the most used ones nearest, where short forms reach.

use super::saves::Saves;
use crate::ir::graph::Graph;
use crate::ir::lir::{INCOMING, Slot, SlotId};
use crate::ir::mir::Remat;
use crate::ir::physical::{Function, Location, What};
use crate::model::Model;
use std::cmp::Reverse;

pub struct Layout {
    pub offsets: Vec<i64>,
    /// How far the prologue moves the stack pointer.
    pub bytes: u64,
    /// The offsets again, but only of the slots that exist, and only if the function has variables to describe.
    pub described: Vec<Option<i64>>,
}

impl Layout {
    /// Also tells the saves how much lies below them.
    pub fn new(function: &Function, graph: &Graph, model: &Model, saves: &mut Saves, calls: bool) -> Layout {
        let slots = &function.frame.slots;
        let host = |slot: SlotId| function.shared_slots.get(slot.index()).unwrap_or(&slot).index();
        let mut mentions = vec![0u32; slots.len()];
        for inst in graph.order.iter().flat_map(|&block| &function[block].insts) {
            let places = match inst.what {
                What::Frame { slot, .. } => [Location::Slot(slot), Location::Remat(Remat::Undefined)],
                What::Move(each) => [each.from, each.to],
                _ => continue,
            };
            for place in places {
                if let Location::Slot(slot) | Location::Remat(Remat::Address(slot, _)) = place {
                    mentions[host(slot)] += 1;
                }
            }
        }
        let used = slots.iter().enumerate().filter_map(|(index, slot)| match *slot {
            Slot::Local { bytes, align }
                if mentions[index] > 0 && saves.parameters.iter().all(|it| it.1.index() != index) =>
            {
                Some((index, bytes, u64::from(align)))
            }
            _ => None,
        });
        let mut used: Vec<_> = used.collect();
        let density = |&(index, bytes, _): &(usize, u64, u64)| mentions[index] as f32 / bytes.max(1) as f32;
        used.sort_by(|left, right| density(right).total_cmp(&density(left)));

        if let Some(guard) = function.frame.guard {
            // Buffers lie above all else, so that one which overflows meets the guard and no pointer. The first is the highest.
            let is_buffer =
                |index: usize, bytes: u64| index < function.frame.first_spill && bytes > model.word.bytes().into();
            used.sort_by_key(|&(index, bytes, _)| {
                (index == guard.index(), is_buffer(index, bytes).then_some(Reverse(index)))
            });
        }

        let stack_alignment = u64::from(model.convention.stack_alignment);
        let outgoing = u64::from(function.frame.calls.outgoing_bytes);
        // A tail call hands on the room that this function's own caller has left.
        let is_unused = !calls && !function.frame.growth.dynamic && outgoing == model.convention.home_bytes.into();
        let outgoing = if is_unused { 0 } else { outgoing };
        let outgoing =
            if function.frame.growth.dynamic { outgoing.next_multiple_of(stack_alignment) } else { outgoing };
        let roughly = used.iter().fold(0u64, |sum, slot| sum.saturating_add(slot.1).saturating_add(slot.2));
        let mut end = outgoing + saves.choose_place(outgoing == 0 && !function.frame.growth.dynamic, roughly);
        // An address of a slot has a short form only if it is a multiple of the word.
        let least_align = if saves.can_push() { stack_alignment.min(model.word.bytes().into()) } else { 1 };
        let mut offsets = vec![0; slots.len()];
        for &(index, bytes, align) in &used {
            end = end.min(1 << 62).next_multiple_of(align.max(least_align));
            offsets[index] = end as i64;
            end = end.saturating_add(bytes);
        }
        // Where pushes move the stack pointer by a word at a time, only calls need more alignment than that.
        let widest = used.iter().map(|slot| slot.2).fold(least_align, u64::max);
        let align = if calls || function.frame.growth.dynamic || !saves.can_push() { stack_alignment } else { widest };
        let bytes = saves.finish(end.min(1 << 62), align);
        saves.parameter_slots(bytes).for_each(|(slot, offset)| offsets[slot.index()] = offset as i64);
        offsets[INCOMING.index()] = (bytes + model.return_bytes()) as i64;
        offsets.iter_mut().for_each(|offset| *offset += i64::from(model.return_address.gap));
        for slot in 0..slots.len() {
            offsets[slot] = offsets[host(SlotId(slot as u32))];
        }
        let exists = |slot: usize| slot == INCOMING.index() || mentions[host(SlotId(slot as u32))] > 0;
        let count = if function.frame.variables.is_none() { 0 } else { slots.len() };
        let described = (0..count).map(|slot| exists(slot).then_some(offsets[slot])).collect();
        Layout { described, offsets, bytes }
    }
}
