//! Gives each split bundle its spill location: its remat, a register that its instructions cannot use, or a stack slot.

use super::bundle::{BundleId, NO_BUNDLE, Stage};
use super::occupancy::words;
use super::state::Allocator;
use crate::ir::lir::SlotId;
use crate::ir::physical::Location;
use tdl_tables::Reg;

/// Only this many slots are offered for sharing, which bounds the search. They are also the ones near enough for
/// short forms.
const MAX_SHARED_SLOTS: usize = 96;
/// A life of more points than this, at one stretch, has a slot of its own. Each slot that it tried would be a long scan.
const MAX_SHARED_LENGTH: u32 = 1 << 15;

struct SharedSlot {
    id: SlotId,
    bytes: u32,
    busy: Vec<u64>,
}

impl Allocator<'_> {
    pub(super) fn choose_spill_locations(&mut self) {
        let mut split: Vec<BundleId> =
            (0..self.bundles.len() as u32).filter(|&id| self.bundle(id).stage == Stage::Split).collect();
        split.sort_by(|&left, &right| self.bundle(right).benefit.total_cmp(&self.bundle(left).benefit));
        let mut slots = Vec::new();
        for root in split {
            let spill = match self.bundle(root).remat {
                Some((remat, _)) => Location::Remat(remat),
                None => self
                    .spare_register(root)
                    .map_or_else(|| Location::Slot(self.slot_for(root, &mut slots)), Location::Register),
            };
            self.split_mut(root).spill = Some(spill);
        }
    }

    /// A copy to or from such a register is quicker than a store or a load, and needs no frame.
    fn spare_register(&mut self, root: BundleId) -> Option<Reg> {
        let (bundle, class) = (self.bundle(root), self.class(root));
        // Where its instructions want one of a few registers, it can wait in any other.
        let spare = class.allocatable - (class.spillable & bundle.allowed) - self.withheld;
        if spare.is_empty() || !self.model.optimise {
            return None;
        }
        let free = self.occupancy.free(&bundle.segments, spare, class.compound, false);
        let register = class.order.iter().copied().filter(|&each| free.contains(each));
        let register = register.min_by(|a, b| self.saves.cost[a.index()].total_cmp(&self.saves.cost[b.index()]))?;
        let mut gain = 0.0;
        let mut previous = None;
        for &site in &bundle.sites {
            let (block, owner) = (self.block_of(site), self.owner[site as usize]);
            let is_first = previous.replace(owner) != Some(owner) || owner == NO_BUNDLE;
            if self.operand(site).role.defines() {
                gain += self.store_cost(root, block) - self.copy_cost(block);
            } else if is_first {
                gain += self.load_cost(root, block) - self.copy_cost(block);
            }
        }
        let opens_frame = self.model.needs_base_pointer() && self.frame.base_pointer.is_none();
        if gain < self.saves.cost[register.index()] && !opens_frame {
            return None;
        }
        self.occupancy.take(register, &self.bundles[root as usize].segments, root);
        self.saves.note_use(self.model, register);
        Some(register)
    }

    fn slot_for(&mut self, root: BundleId, slots: &mut Vec<SharedSlot>) -> SlotId {
        let bundle = &self.bundles[root as usize];
        let (bytes, points) = (bundle.ty.bytes(), || bundle.segments.iter().flat_map(|&segment| words(segment)));
        // Long lives that overlap mostly do so in the middle, which a scan would take long to reach.
        let longest = bundle.segments.iter().max_by_key(|segment| segment.end - segment.start);
        if longest.is_some_and(|segment| segment.end - segment.start > MAX_SHARED_LENGTH) {
            return self.model.add_spill_slot(&mut self.frame, bundle.ty);
        }
        let middle = longest.map(|segment| segment.start.midpoint(segment.end) as usize);
        let is_taken = |slot: &SharedSlot| middle.is_some_and(|point| slot.busy[point / 64] >> (point % 64) & 1 != 0);
        let fits = |slot: &SharedSlot| {
            slot.bytes == bytes && !is_taken(slot) && points().all(|(word, mask)| slot.busy[word] & mask == 0)
        };
        let index = slots.iter().position(fits).unwrap_or(slots.len());
        if index == slots.len() {
            let id = self.model.add_spill_slot(&mut self.frame, bundle.ty);
            if slots.len() == MAX_SHARED_SLOTS || self.frame.calls.returns_twice {
                return id;
            }
            slots.push(SharedSlot { id, bytes, busy: vec![0; self.function.insts.len().div_ceil(32)] });
        }
        points().for_each(|(word, mask)| slots[index].busy[word] |= mask);
        slots[index].id
    }
}
