//! Improves on the greedy choice, now that every neighbour has a register.
//!
//! A bundle that would gain from another register takes it if it is free, or if those in the way can go elsewhere
//! and lose less than it gains.

use super::bundle::{Bundle, BundleId};
use super::hints::Hints;
use super::saves::Saves;
use super::state::Allocator;
use smallvec::SmallVec;
use tdl_tables::{Goal, Reg, RegSet};

/// How many bundles may be moved out of the way, and how many registers are tried so.
const MAX_DISPLACED: usize = 3;
const MAX_ATTEMPTS: usize = 6;
/// A bundle with more sites than this is not moved for another's sake.
const MAX_DISPLACED_SITES: usize = 48;
/// Nor is one with more segments, or one that spans more points: every bundle that it passes might try.
const MAX_DISPLACED_SEGMENTS: usize = 128;
const MAX_DISPLACED_SPAN: u32 = 8192;
/// The bytes that a move must gain to be worth displacing others for.
const WORTH_DISPLACING: f32 = 0.75;
const NEGLIGIBLE: f32 = 0.01;

fn is_movable(Bundle { sites, segments, .. }: &Bundle) -> bool {
    sites.len() <= MAX_DISPLACED_SITES
        && segments.len() <= MAX_DISPLACED_SEGMENTS
        && segments[segments.len() - 1].end - segments[0].start <= MAX_DISPLACED_SPAN
}

impl Allocator<'_> {
    pub(super) fn recolour(&mut self) {
        let mut lists = Default::default();
        (0..self.bundles.len() as u32).for_each(|id| self.improve(id, false, &mut lists));
        if self.model.goal != Goal::Speed {
            self.spare_saves(&mut lists);
        }
    }

    /// Offers other registers to each bundle that alone makes the function save one.
    fn spare_saves(&mut self, lists: &mut [Hints; 2]) {
        let (model, mut alone, mut shared) = (self.model, SmallVec::<[(BundleId, Reg); 16]>::new(), RegSet::EMPTY);
        let held = (0..).zip(&self.registers).filter_map(|(id, register)| Some((id, (*register)?)));
        for (id, register) in held.filter(|entry| model.units(entry.1).intersects(model.preserved)) {
            if !shared.intersects(model.units(register)) {
                alone.push((id, register));
                shared |= model.units(register);
            } else {
                alone.retain(|entry| !model.units(entry.1).intersects(model.units(register)));
            }
        }
        for (id, register) in alone {
            let without = Saves::new(model, self.saves.units - model.units(register));
            if without.costly.contains(register) && self.is_alone_in(id, register) {
                self.saves = without;
                self.improve(id, true, lists);
                self.register_of(id).into_iter().for_each(|register| self.saves.note_use(model, register));
                if self.registers.contains(&Some(register)) {
                    self.saves.note_use(model, register);
                }
            }
        }
    }

    fn is_alone_in(&self, id: BundleId, register: Reg) -> bool {
        (0..).zip(&self.registers).all(|(other, held)| (*held == Some(register)) == (other == id))
    }

    /// With `anywhere`, it may go to a register that no hint names.
    fn improve(&mut self, id: BundleId, anywhere: bool, [own, trial]: &mut [Hints; 2]) {
        let Some(current) = self.register_of(id) else { return };
        let hints = self.find_hints(id, own);
        let limit = self.price(hints, current) - NEGLIGIBLE;
        let costly = anywhere || self.model.target[current].cost_per_use > 0;
        let others = if costly { RegSet::ALL } else { hints.unmet(current) } & self.bundle(id).allowed;
        let better: RegSet = others.iter().filter(|&register| self.price(hints, register) < limit).collect();
        if better.is_empty() {
            return;
        }
        let (segments, compound) = (&self.bundle(id).segments, self.class(id).compound);
        let mut reachable = self.occupancy.free(segments, better, compound, true);
        let free = self.occupancy.free(segments, reachable, compound, false);
        let fallback = self.cheapest(id, hints, free);
        // Trading places only for a lower cost per use is not worth the time.
        let worth_displacing = fallback.map_or(limit, |free| free.1) - WORTH_DISPLACING * self.model.per_byte as f32;
        for _ in 0..MAX_ATTEMPTS {
            let Some((register, _)) = self.cheapest(id, hints, reachable).filter(|best| best.1 < worth_displacing)
            else {
                break;
            };
            if self.displace(id, current, register, limit - fallback.map_or(limit, |free| free.1), trial) {
                return;
            }
            reachable -= RegSet::of(register);
        }
        if let Some((register, _)) = fallback {
            self.unassign(id);
            self.assign(id, register);
        }
    }

    /// Moves a bundle to a register and those in its way to others, if that gains more than `threshold` in all.
    fn displace(&mut self, id: BundleId, current: Reg, register: Reg, threshold: f32, trial: &mut Hints) -> bool {
        let Some(victims) = self.victims(id, register, MAX_DISPLACED, is_movable) else {
            return false;
        };
        self.unassign(id);
        let can_move = |victim: &BundleId| *victim != id && !self.free_registers(*victim, false).is_empty();
        if !victims.iter().all(can_move) {
            self.assign(id, current);
            return false;
        }
        // Each is priced against those still in place, on leaving and on coming back, so the two sums compare.
        let mut gain = self.price(self.find_hints(id, trial), current);
        let mut before: SmallVec<[(BundleId, Reg); MAX_DISPLACED]> = SmallVec::new();
        for &victim in &victims {
            let held = self.register_of(victim).expect("it is in the way");
            self.unassign(victim);
            gain += self.price(self.find_hints(victim, trial), held);
            before.push((victim, held));
        }
        gain -= self.price(self.find_hints(id, trial), register);
        self.place(id, register);
        for &victim in &victims {
            match self.cheapest(victim, self.find_hints(victim, trial), self.free_registers(victim, false)) {
                Some((other, price)) => {
                    gain -= price;
                    self.place(victim, other);
                }
                None => gain = f32::NEG_INFINITY,
            }
        }
        let moved = victims.iter().copied().chain([id]);
        if gain > threshold + NEGLIGIBLE {
            moved.for_each(|each| {
                self.register_of(each).into_iter().for_each(|register| self.saves.note_use(self.model, register))
            });
            return true;
        }
        moved.for_each(|each| self.unassign(each));
        before.into_iter().chain([(id, current)]).for_each(|(each, register)| self.place(each, register));
        false
    }
}
