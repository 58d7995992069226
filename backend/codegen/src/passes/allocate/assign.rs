//! Hands out registers greedily, with eviction, and splits the bundles that get none.

use super::bundle::{Bundle, BundleId, NO_BUNDLE, Segment, Split, Stage, append, extent};
use super::claims::Claims;
use super::hints::Hints;
use super::state::Allocator;
use crate::error::{Error, Result};
use crate::queue::Queue;
use smallvec::{SmallVec, smallvec};
use tdl_tables::{Goal, Reg, RegSet};

/// A bundle does not evict more bundles than this at once.
const MAX_VICTIMS: usize = 8;

/// What a remat may lose by having a register saved for it: next to nothing.
const REMAT_SLACK: f32 = 0.5;
/// The same for another bundle, in copies.
const SAVE_SLACK: f32 = 0.25;
const SAVE_SLACK_FOR_SPEED: f32 = 0.5;
/// For speed, a bundle does not evict one that spares so many times as much.
const MAX_EVICTED_BENEFIT: f32 = 16.0;
/// The widths of the two lower fields of a priority.
const ID_FIELD: u32 = 30;
const FIELD: u32 = 31;
const FIELD_MASK: u32 = (1 << FIELD) - 1;

impl Allocator<'_> {
    pub(super) fn assign_all(&mut self) -> Result<()> {
        let whole = (0..self.bundles.len() as u32).filter(|&id| self.bundle(id).stage == Stage::Whole);
        let mut queue = Queue::with_capacity(self.bundles.len());
        let (mut hints, mut claims) = (Hints::default(), self.make_claims());
        whole.for_each(|id| queue.push(self.priority(id)));
        while let Some(id) = queue.pop().map(|priority| priority as u32 & ((1 << ID_FIELD) - 1)) {
            self.close_claim(&mut claims, id);
            if self.assign_free(id, &mut hints, &claims) || self.assign_by_eviction(id, &mut queue) {
                continue;
            }
            match self.bundle(id).stage {
                Stage::Minimal => {
                    let inst = &self.function.insts[self.operand(self.bundle(id).sites[0]).inst as usize];
                    return Err(Error::new(inst.source, "this needs more registers than there are"));
                }
                Stage::Whole => self.split(id, &mut queue),
                _ => self.dissolve(id, &mut queue),
            }
        }
        Ok(())
    }

    /// Where size counts, short bundles choose first, in the order of the code, so that a chain of them can stay in one
    /// register; and then those that gain most for their length. For speed it is those that gain most. Remats can do
    /// without a register most cheaply, and minimal pieces evict anything. The lowest field is the bundle itself.
    fn priority(&self, id: BundleId) -> u64 {
        let bundle = self.bundle(id);
        let is_short = |life: Segment| {
            life.end - life.start < self.tactics.short_points
                && self.blocks[life.start as usize / 2] == self.blocks[(life.end as usize - 1) / 2]
        };

        let (rank, within): (u64, u32) = match (bundle.stage, &bundle.segments[..]) {
            (Stage::Minimal, _) => (if bundle.allowed.len() == 1 { 4 } else { 0 }, !bundle.segments[0].start),
            _ if self.bundle(bundle.root).remat.is_some() => (1, bundle.density.max(0.0).to_bits()),
            _ if self.model.goal == Goal::Speed => (2, bundle.benefit.max(0.0).to_bits()),
            (_, &[life]) if is_short(life) => (3, !life.start),

            _ => (2, bundle.density.max(0.0).to_bits()),
        };
        (rank << FIELD | u64::from(within & FIELD_MASK)) << ID_FIELD | u64::from(id)
    }

    #[inline]
    pub(super) fn free_registers(&self, id: BundleId, evicting: bool) -> RegSet {
        let bundle = self.bundle(id);
        self.occupancy.free(&bundle.segments, bundle.allowed, self.class(id).compound, evicting)
    }

    #[inline]
    pub(super) fn assign(&mut self, id: BundleId, register: Reg) {
        self.place(id, register);
        self.saves.note_use(self.model, register);
    }

    /// Assigns on trial: the register is not yet counted as saved.
    #[inline]
    pub(super) fn place(&mut self, id: BundleId, register: Reg) {
        self.registers[id as usize] = Some(register);
        self.occupancy.take(register, &self.bundles[id as usize].segments, id);
    }

    #[inline]
    pub(super) fn unassign(&mut self, id: BundleId) {
        if let Some(register) = self.registers[id as usize].take() {
            self.occupancy.release(register, &self.bundles[id as usize].segments);
        }
    }

    fn assign_free(&mut self, id: BundleId, hints: &mut Hints, claims: &Claims) -> bool {
        let (bundle, mut free) = (self.bundle(id), self.free_registers(id, false));
        if bundle.density.is_finite() {
            // A register that costs more to save than it brings is not worth having.
            let slack = if self.bundle(bundle.root).remat.is_some() { REMAT_SLACK } else { self.save_slack() };
            let worth = bundle.benefit + slack;
            let doubtful = if worth < 0.0 { free } else { free & self.saves.costly };
            free -= doubtful.iter().filter(|register| self.saves.cost[register.index()] > worth).collect();
        }
        if free.is_empty() {
            return false;
        }
        self.find_hints(id, hints);
        self.hint_away_from_claims(claims, id, free, hints);
        if bundle.stage == Stage::Minimal {
            self.hint_like_neighbours(id, hints);
        }
        self.cheapest(id, hints, free).inspect(|&(register, _)| self.assign(id, register)).is_some()
    }

    /// A spill also makes the frame larger, and a register once saved serves other values too.
    fn save_slack(&self) -> f32 {
        self.copy_cost(crate::ir::lir::Block(0))
            * if self.model.goal == Goal::Speed { SAVE_SLACK_FOR_SPEED } else { SAVE_SLACK }
    }

    /// The bundles that stand in a register's way, if `may_go` holds for each and they are few.
    #[inline]
    pub(super) fn victims(
        &self,
        id: BundleId,
        register: Reg,
        most: usize,
        may_go: impl Fn(&Bundle) -> bool,
    ) -> Option<SmallVec<[BundleId; MAX_VICTIMS]>> {
        let mut victims = SmallVec::new();
        self.occupancy.each_holder(register, &self.bundle(id).segments, |holder, point| {
            if !victims.contains(&holder) {
                victims.push(holder);
            }
            let segments =
                &Some(self.bundle(holder)).filter(|&holder| victims.len() <= most && may_go(holder))?.segments;
            Some(segments[segments.partition_point(|segment| segment.end <= point)].end)
        })?;
        Some(victims)
    }

    /// Only a lighter bundle is ever evicted, or one as heavy with more choice, so this ends.
    fn assign_by_eviction(&mut self, id: BundleId, queue: &mut Queue<u64>) -> bool {
        let bundle = self.bundle(id);
        if bundle.density <= 0.0 {
            return false;
        }
        let candidates = self.free_registers(id, true);
        // For speed, a short life must not displace one that spares far more in all.
        let is_worth_it = |other: &Bundle| {
            self.model.goal != Goal::Speed
                || bundle.density.is_infinite()
                || other.benefit < MAX_EVICTED_BENEFIT * bundle.benefit
        };
        let lighter = |other: &Bundle| {
            other.density < bundle.density && is_worth_it(other)
                || bundle.stage == Stage::Minimal
                    && (other.stage != Stage::Minimal || other.allowed.len() > bundle.allowed.len())
        };
        let mut best: Option<(f32, Reg, SmallVec<_>)> = None;
        for &register in self.class(id).order.iter().filter(|&&register| candidates.contains(register)) {
            let Some(victims) = self.victims(id, register, MAX_VICTIMS, lighter).filter(|victims| !victims.is_empty())
            else {
                continue;
            };
            let harm: f32 = victims.iter().map(|&victim| self.bundle(victim).density.clamp(0.0, 1e30)).sum();
            if harm <= bundle.density && best.as_ref().is_none_or(|best| harm < best.0) {
                best = Some((harm, register, victims));
            }
        }
        let Some((_, register, victims)) = best else { return false };
        for victim in victims {
            self.unassign(victim);
            queue.push(self.priority(victim));
        }
        self.assign(id, register);
        true
    }

    /// Sends a whole bundle to its spill location. Where it is used in frequent code, that stretch tries again on its
    /// own.
    fn split(&mut self, root: BundleId, queue: &mut Queue<u64>) {
        let bundle = &mut self.bundles[root as usize];
        (bundle.stage, bundle.split) = (Stage::Split, self.splits.len() as u32);
        self.splits.push(Split::default());
        self.disown(root);
        if self.model.optimise && self.model.goal != Goal::MinSize && !self.function.flow.loops.loops.is_empty() {
            for piece in self.regions(root) {
                queue.push(self.priority(piece));
            }
        }
        self.make_minimal_pieces(root, root, queue);
    }

    fn dissolve(&mut self, piece: BundleId, queue: &mut Queue<u64>) {
        self.bundle_mut(piece).stage = Stage::Gone;
        self.disown(piece);
        self.make_minimal_pieces(self.bundle(piece).root, piece, queue);
    }

    pub(super) fn disown(&mut self, id: BundleId) {
        self.bundles[id as usize].sites.iter().for_each(|&site| self.owner[site as usize] = NO_BUNDLE);
    }

    /// Gives a piece to each site of `within` that needs a register and has no owner.
    fn make_minimal_pieces(&mut self, root: BundleId, within: BundleId, queue: &mut Queue<u64>) {
        let mut made: Vec<Bundle> = Vec::new();
        for &site in &self.bundle(within).sites {
            let operand = self.operand(site);
            if !operand.role.needs_register() || self.owner[site as usize] != NO_BUNDLE {
                continue;
            }
            let shares = |other: &&mut Bundle| {
                let first = self.operand(other.sites[0]);
                first.inst == operand.inst
                    && !operand.role.defines()
                    && !first.role.defines()
                    && first.allowed.intersects(operand.allowed)
            };
            match made.last_mut().filter(shares) {
                Some(piece) => {
                    piece.sites.push(site);
                    append(&mut piece.segments, extent(operand));
                }
                None => made.push(Bundle::new(
                    smallvec![extent(operand)],
                    smallvec![site],
                    self.bundle(root).ty,
                    Stage::Minimal,
                    root,
                )),
            }
        }
        for piece in made {
            let id = self.add_piece(piece);
            queue.push(self.priority(id));
        }
    }

    pub(super) fn add_piece(&mut self, piece: Bundle) -> BundleId {
        let id = self.bundles.len() as u32;
        self.split_mut(piece.root).pieces.push(id);
        self.bundles.push(piece);
        self.registers.push(None);
        self.appraise(id);
        id
    }
}
