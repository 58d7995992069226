//! Lets local slots whose lifetimes never overlap use the same storage.

use crate::ir::frame::{Frame, Slot, SlotId};
use crate::ir::graph::Groups;
use crate::ir::mir::{Function, What};
use std::ops::Range;

/// Only this many of the largest slots are offered for sharing, which bounds the search.
const MAX_HOSTS: usize = 32;
/// A slot that lives through more blocks than this keeps its own storage.
const MAX_BLOCKS: usize = 4096;

/// For each slot, the one whose storage it uses, which is at least as large and as aligned.
pub fn share_slots(function: &Function, frame: &Frame) -> Vec<SlotId> {
    let mut shared: Vec<SlotId> = (0..frame.slots.len() as u32).map(SlotId).collect();
    let markers = function.insts.iter().enumerate().filter_map(|(index, inst)| match inst.what {
        What::Lifetime(slot, starts) => Some((slot.index(), (index as u32, starts))),
        _ => None,
    });
    let markers: Vec<_> = markers.collect();
    if markers.len() < 3 || frame.calls.returns_twice {
        return shared;
    }
    let markers = Groups::new(frame.slots.len(), markers.iter().copied());
    let size = |slot: usize| match frame.slots[slot] {
        Slot::Local { bytes, align } => (bytes, align),
        _ => (0, 0),
    };
    let mut slots: Vec<usize> =
        (0..frame.slots.len()).filter(|&slot| markers.of(slot).iter().any(|marker| marker.1)).collect();
    slots.sort_by_key(|&slot| std::cmp::Reverse(size(slot)));

    let mut hosts: Vec<(usize, Vec<bool>)> = Vec::new();
    let mut entered = vec![usize::MAX; function.blocks.len()];
    for slot in slots {
        let Some(life) = lifetime(function, markers.of(slot), slot, &mut entered) else { continue };
        let is_free = |busy: &[bool]| life.iter().all(|range| !busy[range.clone()].contains(&true));
        let found = hosts.iter().position(|(host, busy)| size(*host).1 >= size(slot).1 && is_free(busy));
        if found.is_none() && hosts.len() < MAX_HOSTS {
            hosts.push((slot, vec![false; function.insts.len()]));
        } else if found.is_none() {
            continue;
        }
        let index = found.unwrap_or(hosts.len() - 1);
        life.into_iter().for_each(|range| hosts[index].1[range].fill(true));
        shared[slot] = SlotId(hosts[index].0 as u32);
    }
    shared
}

/// The instructions that can run after a start of the slot with no end between.
fn lifetime(
    function: &Function,
    markers: &[(u32, bool)],
    slot: usize,
    entered: &mut [usize],
) -> Option<Vec<Range<usize>>> {
    let mut pending: Vec<u32> = markers.iter().filter(|marker| marker.1).map(|marker| marker.0).collect();
    let mut life = Vec::new();
    while let Some(start) = pending.pop() {
        let block = function.insts[start as usize].block;
        let end = function.blocks[block.index()].insts.end;
        let next = markers.get(markers.partition_point(|marker| marker.0 <= start)).filter(|marker| marker.0 < end);
        life.push(start as usize..next.map_or(end, |marker| marker.0) as usize);
        if life.len() > MAX_BLOCKS {
            return None;
        }
        for &to in function.flow.graph.successors(block).iter().filter(|_| next.is_none()) {
            if std::mem::replace(&mut entered[to.index()], slot) != slot {
                pending.push(function.blocks[to.index()].insts.start);
            }
        }
    }
    Some(life)
}
