//! What a register is worth to a bundle, and what each particular register would cost it.
//!
//! A register's price is the copies and the bytes of the forms that it rules out, plus its cost per use, plus its
//! first save if it is callee-saved. The allocation order breaks ties.

use super::bundle::{BundleId, Stage};
use super::hints::Hints;
use super::state::Allocator;
use crate::ir::lir::Block;
use crate::ir::mir::{NO_PARTNER, Operand, Role};
use crate::model::members;
use tdl_tables::{MAX_OPERANDS, Reg, RegSet};

// These were chosen by the size of real libraries at -Oz, which is flat around each value.

/// The share of moves to or from a fixed register that turn out to need no instruction.
const FREE_MOVES: f32 = 0.25;
/// A copy on a critical edge may need a block and a jump; it costs this many plain ones.
const EDGE_COPY: f32 = 1.7;
const EDGE_COPY_FOR_SPEED: f32 = 1.1;
/// The bytes that a unit of `cost_per_use` stands for.
const COST_PER_USE_BYTES: f32 = 0.25;
/// Less than any real cost.
const TIE_BREAK: f32 = 0.25;
/// How likely a tie is to be met if its other end has no register yet.
const OPEN_TIE: f32 = 0.6;

impl Allocator<'_> {
    #[inline]
    pub(super) fn cost(&self, bytes: u32, cycles: u32, block: Block) -> f32 {
        (bytes * self.model.per_byte) as f32 + cycles as f32 * self.cycle_cost[block.index()]
    }

    #[inline]
    pub(super) fn copy_cost(&self, block: Block) -> f32 {
        self.cost(self.model.roles.plain_bytes, 1, block)
    }

    /// The cost of a copy at an operand, which for a phi's input is on the edge.
    #[inline]
    pub(super) fn move_cost(&self, site: u32) -> f32 {
        let (operand, from) = (self.operand(site), self.block_of(site));
        if operand.role != Role::PhiInput || self.function.flow.graph.successors(from).len() == 1 {
            return self.copy_cost(from);
        }
        // Such an edge may need a block of its own, and a jump.
        let (data, to) = (&self.function.blocks[from.index()], self.block_of(operand.partner));
        let chance = match data.successors[..] {
            [taken, _] => {
                if taken == to {
                    data.chance
                } else {
                    1.0 - data.chance
                }
            }
            _ => 1.0 / data.successors.len() as f32,
        };
        (if self.model.goal == tdl_tables::Goal::Speed { EDGE_COPY_FOR_SPEED } else { EDGE_COPY })
            * self.model.weigh(
                self.model.roles.plain_bytes as f32,
                1.0,
                self.function.flow.frequency[from.index()] * chance,
            )
    }

    /// The cost of bringing a whole bundle's value from its spill location.
    #[inline]
    pub(super) fn load_cost(&self, root: BundleId, block: Block) -> f32 {
        match self.bundle(root).remat {
            Some((_, copies)) => copies * self.copy_cost(block),
            None => self.cost(self.class(root).spill_bytes.0, self.class(root).load_cycles, block),
        }
    }

    #[inline]
    pub(super) fn store_cost(&self, root: BundleId, block: Block) -> f32 {
        self.cost(self.class(root).spill_bytes.0, self.class(root).store_cycles, block)
    }

    /// What is saved at an operand if its value is in a register already, rather than at its spill location.
    #[inline]
    pub(super) fn saving_at(&self, root: BundleId, site: u32) -> f32 {
        let (block, has_remat) = (self.block_of(site), self.bundle(root).remat.is_some());
        let moved = self.copy_cost(block) * if has_remat { 1.0 } else { 1.0 - FREE_MOVES };
        match self.operand(site).role {
            Role::Use | Role::LateUse | Role::Callee => self.load_cost(root, block),
            Role::Source => self.load_cost(root, block) - moved,
            Role::PhiInput => (self.load_cost(root, block) - moved) * self.move_cost(site) / self.copy_cost(block),
            Role::Destination if has_remat => -self.load_cost(root, block),
            Role::Def | Role::EarlyDef => self.store_cost(root, block),
            Role::Destination => {
                self.store_cost(root, block) - moved * f32::from(!self.operand(site).allowed.is_empty())
            }
            Role::Phi => {
                let inputs = self.phi_inputs.of(site as usize).iter().filter(|&&input| !self.is_internal(input));
                inputs.map(|&input| self.move_cost(input)).sum()
            }
        }
    }

    /// Makes a bundle the owner of its sites, and works out which registers it may have and what one is worth.
    pub(super) fn appraise(&mut self, id: BundleId) {
        let (bundle, class) = (&self.bundles[id as usize], self.class(id));
        let mut allowed =
            if bundle.stage == Stage::Whole && bundle.remat.is_none() { class.allocatable } else { class.spillable };
        if bundle.stage != Stage::Minimal && self.bundle(bundle.root).remat.is_some() {
            allowed &= class.versatile;
        }
        let (mut benefit, mut demanded) = (0.0, RegSet::ALL);
        for &site in &bundle.sites {
            benefit += self.saving_at(bundle.root, site);
            if self.operand(site).role.needs_register() {
                demanded &= self.operand(site).allowed;
            }
        }
        allowed = (allowed & demanded) - self.withheld;
        if allowed.is_empty() && bundle.stage == Stage::Minimal {
            // Inline assembly may insist on a register.
            allowed = demanded & class.allocatable;
        }
        let length: u32 = bundle.segments.iter().map(|segment| segment.end - segment.start).sum();
        let is_minimal = bundle.stage == Stage::Minimal
            || length <= 2
                && bundle.remat.is_none()
                && bundle.sites.iter().all(|&site| self.operand(site).role.needs_register());
        bundle.sites.iter().for_each(|&site| self.owner[site as usize] = id);
        let (length_bias, bundle) = (self.tactics.length_bias, self.bundle_mut(id));
        (bundle.allowed, bundle.benefit) = (allowed, benefit);
        bundle.density = if is_minimal { f32::INFINITY } else { benefit / (length as f32 + length_bias) };
    }

    /// Replaces `hints` by those of a bundle. One list serves them all in turn.
    pub(super) fn find_hints<'w>(&self, id: BundleId, hints: &'w mut Hints) -> &'w Hints {
        hints.gains.clear();
        hints.per_use = 0.0;
        for &site in &self.bundle(id).sites {
            let operand = self.operand(site);
            let mut like = |other: u32, at: u32| {
                if self.owner[other as usize] != id
                    && let Some(register) = self.register_at(other)
                {
                    hints.add(RegSet::of(register), self.move_cost(at));
                }
            };
            let range = self.briefs[operand.inst as usize].operands.clone();
            match operand.role {
                Role::Phi => self.phi_inputs.of(site as usize).iter().take(64).for_each(|&input| like(input, input)),
                // Its tie is met already if the operand that it commutes with has the result's register.
                Role::Use if operand.partner != NO_PARTNER => {
                    let result = self.register_at(operand.partner);
                    let meets = |other: u32| {
                        other != site
                            && self.operand(other).partner == operand.partner
                            && self.register_at(other) == result
                    };
                    if !range.clone().any(meets) {
                        like(operand.partner, site);
                    }
                }
                _ if operand.partner != NO_PARTNER => like(operand.partner, site),
                Role::Source | Role::Callee | Role::Destination if !operand.allowed.is_empty() => {
                    hints.add(operand.allowed, self.move_cost(site));
                }
                Role::Def | Role::Destination => {
                    let inputs =
                        range.take_while(|&other| other < site).filter(|&other| self.operand(other).partner == site);
                    inputs.for_each(|input| like(input, site));
                }
                _ => {}
            }
            if operand.role.needs_register() {
                hints.per_use += COST_PER_USE_BYTES * self.model.per_byte as f32;
            }
            self.hint_smaller_form(id, operand, hints);
        }
        hints
    }

    /// A piece in the register of the piece before it may later be joined to that one.
    pub(super) fn hint_like_neighbours(&self, id: BundleId, hints: &mut Hints) {
        let pieces = self.pieces(self.bundle(id).root);
        let before = pieces.binary_search(&id).ok().and_then(|index| pieces.get(index.checked_sub(1)?));
        if let Some(register) = before.and_then(|&before| self.register_of(before)) {
            hints.add(RegSet::of(register), TIE_BREAK);
        }
        let class = self.class(id);
        hints.add(class.cheap_to_spill, ((class.spill_bytes.1 - class.spill_bytes.0) * self.model.per_byte) as f32);
    }

    #[inline]
    fn hint_smaller_form(&self, id: BundleId, operand: &Operand, hints: &mut Hints) {
        let (inst, per_byte) = (&self.briefs[operand.inst as usize], self.model.per_byte as f32);
        if inst.is_like_spill {
            let class = self.class(id);
            return hints.add(class.cheap_to_spill, (class.spill_bytes.1 - class.spill_bytes.0) as f32 * per_byte);
        }
        if inst.smaller == 0 || operand.role == Role::PhiInput {
            return;
        }
        // What stands at each of the instruction's places, and which of those are this bundle's or have a register.
        let (mut by_place, mut held) = ([None; MAX_OPERANDS], [Reg(0); MAX_OPERANDS]);
        let (mut own, mut assigned) = (0u32, 0u32);
        for site in inst.operands.clone() {
            let other = self.operand(site);
            if other.role == Role::PhiInput {
                break;
            }
            by_place[usize::from(other.place)] = Some(site);
            if self.owner[site as usize] == id {
                // A bundle that stands twice on an instruction gains once.
                if own == 0 && other.place != operand.place {
                    return;
                }
                own |= 1 << other.place;
            } else if let Some(register) = self.register_at(site) {
                (held[usize::from(other.place)], assigned) = (register, assigned | 1 << other.place);
            }
        }
        if own == 0 {
            return;
        }
        let (commutes, forms) =
            (self.model.target[inst.instruction].commutes, &self.model.info(inst.instruction).forms);
        let (mut sure, mut likely) = (RegSet::EMPTY, RegSet::EMPTY);
        for form in members(inst.smaller).map(|index| &forms[index]) {
            if !members(assigned).all(|place| form.allowed[place].contains(held[place])) {
                continue;
            }
            let registers = members(own).fold(RegSet::ALL, |all, place| all & form.allowed[place]);
            let Some(&(output, input)) = form.form.ties.first().filter(|_| !registers.is_empty()) else {
                sure |= registers;
                continue;
            };
            let other = commutes.and_then(|(a, b)| (a == input).then_some(b).or((b == input).then_some(a)));
            for &input in &[input, other.unwrap_or(input)][..1 + usize::from(other.is_some())] {
                let (Some(output), Some(input)) = (by_place[usize::from(output)], by_place[usize::from(input)]) else {
                    continue;
                };
                let [output_owner, input_owner] = [output, input].map(|site| self.owner[site as usize]);
                if output_owner == input_owner || self.operand(input).partner == output {
                    sure |= registers;
                    continue;
                }
                match (self.register_at(output), self.register_at(input)) {
                    (_, Some(partner)) if output_owner == id => sure |= registers & RegSet::of(partner),
                    (Some(partner), _) if input_owner == id => sure |= registers & RegSet::of(partner),
                    (Some(a), Some(b)) if a == b => sure |= registers,
                    (Some(_), Some(_)) => {}
                    _ => likely |= registers,
                }
            }
        }
        let gain = f32::from(inst.saving) * per_byte;
        if likely.is_subset(sure) {
            hints.add(sure, gain);
        } else {
            hints.add(sure | likely, gain * OPEN_TIE);
            hints.add(sure, gain * (1.0 - OPEN_TIE));
        }
    }

    #[inline]
    pub(super) fn price(&self, hints: &Hints, register: Reg) -> f32 {
        let alone = RegSet::of(register);
        let gained: f32 = hints.gains.iter().filter(|entry| entry.0.intersects(alone)).map(|entry| entry.1).sum();
        self.saves.cost[register.index()] + hints.per_use * f32::from(self.model.target[register].cost_per_use) - gained
    }

    /// The cheapest of some registers for a bundle, and its price.
    #[inline]
    pub(super) fn cheapest(&self, id: BundleId, hints: &Hints, among: RegSet) -> Option<(Reg, f32)> {
        let met = hints.gains.iter().filter(|entry| entry.0.intersects(among));
        let least = -met.map(|entry| entry.1.max(0.0)).sum::<f32>();
        let mut best: Option<(Reg, f32)> = None;
        for &register in self.class(id).order.iter().filter(|&&register| among.contains(register)) {
            let price = self.price(hints, register);
            if price <= least {
                return Some((register, price));
            }
            best = best.filter(|best| best.1 <= price).or(Some((register, price)));
        }
        best
    }
}
