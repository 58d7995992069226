//! Keeps other bundles out of the register that a value arrives in or must go to, until that value has had its turn.
//!
//! Without this, a temporary that chooses first takes the first register of the order, which is usually an argument's:
//! the argument then moves out on entry, and often back before a call.

use super::bundle::{BundleId, Stage};
use super::hints::Hints;
use super::occupancy::Occupancy;
use super::state::Allocator;
use crate::ir::mir::Role;
use tdl_tables::{Reg, RegSet};

/// What another bundle pays for overriding a claim, over the claim's gain: the value that moves out needs a register
/// too.
const RESPECT: f32 = 2.0;

pub struct Claims {
    occupancy: Occupancy,
    /// For each whole bundle that has one still, the register and what it would gain there.
    open: Vec<Option<(Reg, f32)>>,
}

impl Allocator<'_> {
    /// Of claims that overlap, the one with more to gain stands.
    pub(super) fn make_claims(&self) -> Claims {
        let (mut wishes, mut hints) = (Vec::new(), Hints::default());
        for (id, bundle) in (0..).zip(&self.bundles).filter(|_| self.model.optimise) {
            if bundle.stage != Stage::Whole || bundle.remat.is_some() {
                continue;
            }
            hints.gains.clear();
            for &site in &bundle.sites {
                let operand = self.operand(site);
                if matches!(operand.role, Role::Source | Role::Destination) && operand.allowed.len() == 1 {
                    hints.add(operand.allowed & bundle.allowed, self.move_cost(site));
                }
            }
            if !hints.gains.is_empty() {
                let possible = self.free_registers(id, true);
                let met = hints.gains.iter().filter_map(|&(set, gain)| Some((gain, (set & possible).iter().next()?)));
                wishes.extend(met.map(|(gain, register)| (gain, id, register)));
            }
        }
        wishes.sort_by(|left, right| right.0.total_cmp(&left.0));
        let occupancy = Occupancy::new(self.model, 2 * self.function.insts.len());
        let mut claims = Claims { occupancy, open: vec![None; self.bundles.len()] };
        for (gain, id, register) in wishes {
            let segments = &self.bundle(id).segments;
            let free = claims.occupancy.free(segments, RegSet::of(register), self.class(id).compound, false);
            if claims.open[id as usize].is_none() && !free.is_empty() {
                claims.occupancy.take(register, segments, id);
                claims.open[id as usize] = Some((register, gain));
            }
        }
        claims
    }

    pub(super) fn close_claim(&self, claims: &mut Claims, id: BundleId) {
        if let Some((register, _)) = claims.open.get_mut(id as usize).and_then(Option::take) {
            claims.occupancy.release(register, &self.bundle(id).segments);
        }
    }

    /// Makes those of some registers dearer that others claim while a bundle lives.
    pub(super) fn hint_away_from_claims(&self, claims: &Claims, id: BundleId, among: RegSet, hints: &mut Hints) {
        let segments = &self.bundle(id).segments;
        for register in (among - claims.occupancy.free(segments, among, self.class(id).compound, false)).iter() {
            let (mut loss, mut previous) = (0.0, id);
            claims.occupancy.each_holder(register, segments, |holder, point| {
                if std::mem::replace(&mut previous, holder) != holder {
                    loss += claims.open[holder as usize].map_or(0.0, |claim| claim.1);
                }
                let segments = &self.bundle(holder).segments;
                Some(segments[segments.partition_point(|segment| segment.end <= point)].end)
            });
            hints.add(RegSet::of(register), -loss * RESPECT);
        }
    }
}
