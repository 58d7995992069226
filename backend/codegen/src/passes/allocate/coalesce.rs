//! Joins values that a copy would connect into one bundle, most frequent copy first, unless they are live at once.

use super::bundle::{BundleId, NO_BUNDLE, Segment, Segments, Stage, append, extent};
use super::state::Allocator;
use super::tactics::Tactics;
use crate::ir::mir::{NO_PARTNER, Role};
use tdl_tables::Goal;

/// A bundle with more segments than this takes in another only at its end, which keeps coalescing linear.
const MAX_MERGED_SEGMENTS: usize = 512;

fn overlap(few: &[Segment], many: &[Segment]) -> bool {
    few.iter().any(|segment| {
        many.get(many.partition_point(|other| other.end <= segment.start))
            .is_some_and(|other| other.start < segment.end)
    })
}

impl Allocator<'_> {
    pub(super) fn make_bundles(&mut self) {
        self.find_live_ranges();
        let mut copies: Vec<(f32, u32)> = Vec::new();
        for (site, operand) in self.function.operands.iter().enumerate() {
            let site = site as u32;
            // A remat that does more than feed a phi is better kept apart, where it can be made again.
            let is_plain = |root: BundleId| self.bundle(root).remat.is_none() || operand.role == Role::PhiInput;
            if operand.partner != NO_PARTNER && self.root_at(site) != NO_BUNDLE && is_plain(self.root_at(site)) {
                // Of two operands that commute, the one that carries a loop's value should get the tie.
                let doubt = if operand.role == Role::Use { 0.5 } else { 1.0 };
                copies.push((self.move_cost(site) * doubt, site));
            }
        }
        // After a second return, a slot must hold what it held at the first, whatever a phi has become since.
        copies.retain(|_| !self.frame.calls.returns_twice);
        let Tactics { joins_phis, joins_ties, .. } = self.tactics;
        copies.retain(|&(_, site)| if self.operand(site).role == Role::PhiInput { joins_phis } else { joins_ties });
        copies.sort_by(|left, right| right.0.total_cmp(&left.0));
        for (_, site) in copies {
            let (from, to) = (self.find(self.root_at(site)), self.find(self.root_at(self.operand(site).partner)));
            if from != to && !self.is_better_apart(site, from, to) {
                self.merge(from, to);
            }
        }
        for value in 0..self.root_of.len() {
            if self.root_of[value] != NO_BUNDLE {
                self.root_of[value] = self.find(self.root_of[value]);
            }
        }
        for id in 0..self.bundles.len() as u32 {
            if self.bundle(id).stage == Stage::Whole {
                let mut sites = std::mem::take(&mut self.bundle_mut(id).sites);
                sites.retain(|site| !self.is_internal(*site));
                sites.sort_unstable_by_key(|&site| (extent(self.operand(site)).start, site));
                self.bundle_mut(id).sites = sites;
                self.appraise(id);
            }
        }
    }

    /// A phi that goes on to a fixed register would lose it by joining a value that must survive a call. Apart, its
    /// other inputs can be made in place, and the copies that are left are merged as equal tails.
    fn is_better_apart(&self, site: u32, input: BundleId, phi: BundleId) -> bool {
        let survives_call = |id: BundleId| {
            let volatile = self.class(id).allocatable & self.model.volatile;
            self.occupancy.free(&self.bundle(id).segments, volatile, self.class(id).compound, true).is_empty()
        };
        let is_fixed = |&site: &u32| self.operand(site).role == Role::Source && self.operand(site).allowed.len() == 1;
        self.model.goal != Goal::Speed
            && self.operand(site).role == Role::PhiInput
            && [input, phi].iter().all(|&id| self.bundle(id).sites.len() <= MAX_MERGED_SEGMENTS)
            && self.bundle(phi).sites.iter().any(is_fixed)
            && !survives_call(phi)
            && survives_call(input)
    }

    fn find(&mut self, mut id: BundleId) -> BundleId {
        while self.bundle(id).root != id {
            let above = self.bundle(self.bundle(id).root).root;
            self.bundle_mut(id).root = above;
            id = above;
        }
        id
    }

    fn merge(&mut self, a: BundleId, b: BundleId) {
        let size = |id: BundleId| self.bundle(id).segments.len() + self.bundle(id).sites.len();
        let (small, large) = if size(a) < size(b) { (a, b) } else { (b, a) };
        let (few, many) = (&self.bundle(small).segments, &self.bundle(large).segments);
        let kept = many.partition_point(|segment| segment.end < few[0].start);
        if self.class(a).allocatable != self.class(b).allocatable
            || many.len() - kept > MAX_MERGED_SEGMENTS
            || overlap(few, many)
        {
            return;
        }
        let gone = self.bundle_mut(small);
        (gone.stage, gone.root) = (Stage::Gone, large);
        let (mut moved, sites, ty): (Segments, _, _) =
            (std::mem::take(&mut gone.segments), std::mem::take(&mut gone.sites), gone.ty);
        let bundle = self.bundle_mut(large);
        moved.extend(bundle.segments.drain(kept..));
        moved.sort_unstable();
        moved.into_iter().for_each(|segment| append(&mut bundle.segments, segment));
        bundle.sites.extend(sites);
        (bundle.ty, bundle.remat) = (bundle.ty.max(ty), None);
    }
}
