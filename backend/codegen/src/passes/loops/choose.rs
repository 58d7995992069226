//! Chooses the counters of a loop, and the formula by which each use follows from one of them.
//!
//! The candidates are the loop's own counters, a pointer for each stream of accesses, an index for each step, and
//! counters that end at zero. Each group has one best formula for each candidate. A set of candidates is priced as a
//! whole (body, set-up and registers), and the search adds, drops and exchanges members until no move helps.

use super::demand::{Demand, Group, Use, UseKind};
use super::pressure::Pressure;
use super::prices::Prices;
use super::recurrence::{Recurrence, Recurrences, Test};
use super::shape::Body;
use super::sum::Sum;
use crate::ir::lir::{Function, Uses};
use crate::model::members;
use smallvec::SmallVec;
use tdl_tables::{Goal, Op};

/// A set of candidates is a mask.
const MAX_CANDIDATES: usize = 32;
const MAX_ROUNDS: usize = 8;

/// How a group follows from a counter `c`.
#[derive(Clone)]
pub struct Formula {
    pub scale: i64,
    /// A use at offset `o` is `rest + scale * c + o`.
    pub rest: Sum,
    pub mode: Mode,
    cost: f32,
    registers: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// `rest` is a constant and `scale` is 1: each use is the counter and an offset.
    Offset,
    /// Each access has its own base register, with the counter as its index.
    Indexed,
    /// The use at this offset is computed, and the others are offsets from that.
    Computed(i64),
}

pub struct Counter {
    pub recurrence: Recurrence,
    setup: f32,
    step_cost: f32,
    /// The group whose last access can step it, and what that adds to the access.
    pub folds: Option<(usize, f32)>,
    /// What the test would compare it with, what that costs, and whether that takes a register.
    pub end: Option<(Sum, f32, bool)>,
    pub formulae: Vec<Option<Formula>>,
}

#[derive(Clone)]
pub struct Choice {
    pub cost: f32,
    pub set: u32,
    /// The counter of each group, and of the test.
    pub counter_of: SmallVec<[u8; 8]>,
    pub tested: usize,
}

/// The loop, and the weights of its parts.
pub struct Problem<'a> {
    pub function: &'a Function,
    pub prices: Prices<'a>,
    pub uses: &'a Uses,
    pub body: &'a Body,
    pub found: &'a Recurrences,
    pub demand: &'a Demand,
    pub pressure: Pressure,
    /// The weight of the body against the set-up.
    pub trips: f32,
    /// How many times it is expected to be unrolled.
    pub copies: u32,
    /// The test's distance in trips and in the type of pointers, if its own type or step is another.
    pub wide_distance: Option<Sum>,
    /// The most trailing zeros that the step of a word-sized counter may have without its coming round to its end too
    /// soon.
    pub safe_shift: u32,
    /// Whether it is inside another loop.
    pub nested: bool,
    /// Whether the processor can take over a counter that only runs down to zero.
    pub is_free: bool,
}

impl Problem<'_> {
    pub fn weight(&self, each: &Use) -> f32 {
        if self.prices.0.goal == Goal::Speed { (each.share * self.trips).max(1.0) } else { 1.0 }
    }

    /// What holding this many registers for counters, bases and bounds costs.
    pub fn register_cost(&self, registers: u32) -> f32 {
        let saving = self.prices.plain() * if self.pressure.calls { 0.75 } else { 0.25 };
        registers as f32 * saving + self.trips * self.pressure.cost(self.prices.0, registers)
    }

    fn setup(&self, sum: &Sum) -> f32 {
        let prices = self.prices;
        let Some(first) = sum.terms.first() else { return prices.0.constant_cost(sum.ty, sum.constant) as f32 };
        let floats = sum.terms.iter().any(|term| self.function[term.0].floats());
        let scalings = sum.terms.iter().filter(|term| term.1.unsigned_abs() != 1).count();
        let operations = sum.terms.len() - 1 + scalings + usize::from(sum.terms.len() == 1 && first.1 < 0);
        let offset = if floats { 0.0 } else { prices.with_constant(Op::Add, sum.ty, sum.constant) };
        let leaves: f32 = sum.terms.iter().map(|term| prices.leaf(self.function, term.0)).sum();
        operations as f32 * prices.operation(Op::Add, sum.ty) + offset + leaves
    }

    /// The set-up of a counter, which needs a register of its own.
    pub fn start_cost(&self, start: &Sum) -> f32 {
        let is_shared = |term: &(crate::ir::lir::Value, i64)| self.nested || self.uses.of(term.0) > 1;
        self.setup(start).max(if start.terms.iter().any(is_shared) { self.prices.plain() } else { 0.0 })
    }

    /// Whether holding a sum takes a register that the body does not hold anyway.
    fn takes_register(&self, sum: &Sum) -> bool {
        !matches!(sum.terms[..], [(value, 1)] if sum.constant == 0 && self.pressure.invariants.contains(&value))
    }

    /// The accesses of a group, at `shift` from their offsets, as they will be in the first and the last copy.
    fn offset_cost(&self, group: &Group, shift: i64, step: i64) -> f32 {
        let reach = step.wrapping_mul(i64::from(self.copies) - 1);
        let cost = |each: &Use| {
            let offset = group.recurrence.start.ty.wrap(each.offset.wrapping_add(shift));
            self.weight(each)
                * match each.kind {
                    UseKind::Address(_, access) if reach == 0 => self.prices.at_offset(access, offset),
                    UseKind::Address(_, access) => {
                        let last = self.prices.at_offset(access, offset.wrapping_add(reach));
                        (self.prices.at_offset(access, offset) + last) / 2.0
                    }
                    _ => self.prices.with_constant(Op::Add, group.recurrence.start.ty, offset),
                }
        };
        group.uses.iter().map(cost).sum()
    }

    fn formula(&self, group: &Group, counter: &Recurrence, memo: &mut GroupCosts) -> Option<Formula> {
        let (scale, prices) = (group.recurrence.step.ratio(&counter.step)?, self.prices);
        let rest = group.recurrence.start.plus(&counter.start, scale.wrapping_neg());
        if let (1, Some(shift)) = (scale, rest.as_constant()) {
            let cost = self.offset_cost(group, shift, counter.step.as_constant().unwrap_or(0));
            return Some(Formula { scale, rest, mode: Mode::Offset, cost, registers: 0 });
        }
        let lowest = group.uses.iter().map(|each| each.offset).min()?;
        let (base, ty) = (rest.offset(lowest), rest.ty);
        let heaviest = group.uses.iter().map(|each| self.weight(each)).fold(0.0, f32::max);
        let scaling = prices.with_constant(Op::Mul, ty, if base.is_zero() { scale } else { scale.wrapping_abs() });
        let (adding, setup, registers) = match base.as_constant() {
            Some(constant) if scale > 0 || constant == 0 => (prices.with_constant(Op::Add, ty, constant), 0.0, 0),
            _ => {
                // A counter that starts as the base needs a copy of that.
                let copy = if base.terms == counter.start.terms { prices.plain() } else { 0.0 };
                (prices.operation(Op::Add, ty), self.setup(&base) + copy, u32::from(self.takes_register(&base)))
            }
        };
        let from_lowest = *memo.from_lowest.get_or_insert_with(|| self.offset_cost(group, lowest.wrapping_neg(), 0));
        let wait = if group.addresses { heaviest * prices.address_wait() } else { 0.0 };
        let cost = heaviest * (scaling + adding) + wait + setup + from_lowest;
        // What is only wanted after the loop can wait in memory.
        let registers = if group.uses.iter().all(|each| each.share == 0.0) { 0 } else { registers };
        let computed = Formula { scale, rest, mode: Mode::Computed(lowest), cost, registers };

        if !memo.indexed.iter().any(|entry| entry.0 == scale) {
            let each = |each: &Use| match each.kind {
                UseKind::Address(_, access) => Some(self.weight(each) * prices.indexed(access, scale)?),
                _ => None,
            };
            memo.indexed.push((scale, group.uses.iter().map(each).sum()));
        }
        let accesses = memo.indexed.iter().find(|entry| entry.0 == scale).and_then(|entry| entry.1);
        let Some(accesses) = accesses else { return Some(computed) };
        let mut offsets: SmallVec<[i64; 4]> = group.uses.iter().map(|each| each.offset).collect();
        offsets.sort_unstable();
        offsets.dedup();
        let more = offsets.len() as u32 - 1;
        // In an unrolled body, the index has just been stepped.
        let wait = if self.copies > 1 { wait / 2.0 } else { 0.0 };
        let cost = accesses + wait + self.setup(&base) + more as f32 * prices.plain();
        let indexed = Formula { mode: Mode::Indexed, cost, registers: registers + more, ..computed.clone() };
        let total = |formula: &Formula| formula.cost + self.register_cost(formula.registers + 2);
        Some(if total(&indexed) <= total(&computed) { indexed } else { computed })
    }

    /// The pointer that suits a group of accesses best, and what stepping it adds to the last of them if it can.
    fn pointer(&self, group: &Group) -> (Recurrence, Option<f32>) {
        let (Recurrence { start, step }, last) = (&group.recurrence, group.uses[group.uses.len() - 1]);
        let stride = step.as_constant().unwrap_or(0);
        let lowest = group.uses.iter().map(|each| each.offset).min().unwrap_or(0);
        let lowest = lowest.wrapping_add(stride.min(0).wrapping_mul(i64::from(self.copies) - 1));
        let mut options: SmallVec<[(i64, Option<f32>); 4]> = SmallVec::new();
        if let UseKind::Address(_, access) = last.kind
            && last.block == self.body.latch
            && stride != 0
        {
            let before = self.prices.update(access, stride.wrapping_mul(self.copies.into()), true);
            options.extend(before.map(|cost| (last.offset.wrapping_sub(stride), Some(cost))));
            if self.copies == 1 || before.is_none() {
                options.extend(self.prices.update(access, stride, false).map(|cost| (last.offset, Some(cost))));
            }
        }
        options.extend([(lowest, None), (0, None)]);
        let stepping = self.prices.with_constant(Op::Add, step.ty, stride);
        let cost = |&(bias, folded): &(i64, Option<f32>)| {
            let body = self.trips / self.copies as f32 * folded.unwrap_or(stepping);
            (self.offset_cost(group, bias.wrapping_neg(), stride) + body + self.start_cost(&start.offset(bias))) as u64
        };
        let (bias, folded) = options.into_iter().min_by_key(cost).unwrap_or((0, None));
        (Recurrence { start: start.offset(bias), step: step.clone() }, folded)
    }

    /// How far a counter with this step has come when the test ends the loop, if the test can be put on it.
    fn travel(&self, test: &Test, step: &Sum) -> Option<Sum> {
        let stride = step.as_constant()?;
        let (distance, unit) = match test.trips() {
            Some(trips) => {
                trips.checked_mul(stride.unsigned_abs()).filter(|&total| total <= step.ty.mask())?;
                (Sum::constant(step.ty, trips as i64 - 1), 1)
            }
            None if step.ty == test.distance.ty
                && (stride.unsigned_abs() >= test.step.unsigned_abs() || self.wide_distance.is_none()) =>
            {
                (test.distance.clone(), test.step)
            }
            None => (self.wide_distance.clone().filter(|wide| wide.ty == step.ty)?, 1),
        };
        let ratio = stride.checked_div(unit).filter(|ratio| ratio * unit == stride)?;
        let safe = test.trips().is_some()
            || ratio % 2 != 0
            || step.ty == self.prices.0.word && stride.trailing_zeros() <= self.safe_shift;
        safe.then(|| distance.times(ratio).offset(if test.block == self.body.latch { stride } else { 0 }))
    }

    pub fn candidates(&self) -> Vec<Counter> {
        let (groups, test) = (&self.demand.groups, self.found.test.as_ref());
        let mut all: Vec<(Recurrence, Option<(usize, f32)>)> = Vec::new();
        let mut add = |recurrence: Recurrence, folds: Option<(usize, f32)>| {
            if all.len() < MAX_CANDIDATES && all.iter().all(|other| other.0 != recurrence) {
                all.push((recurrence, folds));
            }
        };
        let mut steps: SmallVec<[Sum; 4]> = SmallVec::new();
        for (index, group) in groups.iter().enumerate() {
            let Recurrence { start, step } = &group.recurrence;
            if let UseKind::Address(_, access) = group.uses[0].kind {
                let (pointer, folded) = self.pointer(group);
                add(pointer, folded.map(|cost| (index, cost)));
                let elements = step.as_constant().filter(|stride| stride % access.bytes() == 0);
                let elements = elements.map(|stride| Sum::constant(step.ty, stride / access.bytes()));
                for step in elements.into_iter().chain([step.clone()]) {
                    if !steps.contains(&step) {
                        steps.push(step);
                    }
                }
            } else {
                add(Recurrence { start: start.offset(group.uses[0].offset), step: step.clone() }, None);
            }
        }
        if let Some(test) = test {
            let stride = if test.trips().is_some() { 1 } else { test.step.wrapping_abs() };
            let down = Sum::constant(test.distance.ty, stride.wrapping_neg());
            let by_one = self.is_free.then(|| Sum::constant(self.prices.0.word, -1));
            for step in by_one.iter().chain([&down]).chain(&steps) {
                if let Some(travel) = self.travel(test, step) {
                    add(Recurrence { start: travel.times(-1), step: step.clone() }, None);
                }
            }
        }
        self.found.phis.iter().filter_map(|&phi| self.found.get(phi)).for_each(|own| add(own.clone(), None));
        steps.into_iter().for_each(|step| add(Recurrence { start: Sum::constant(step.ty, 0), step }, None));

        let mut memos = vec![GroupCosts::default(); groups.len()];
        let counter = |(recurrence, folds): (Recurrence, _)| {
            let Recurrence { start, step } = &recurrence;
            let end = test.and_then(|test| {
                let end = start.plus(&self.travel(test, step)?, 1);
                let (cost, held) = self.prices.test(end.ty, end.as_constant(), test.block == self.body.latch);
                let cost = cost * self.trips / self.copies as f32 + if held { self.setup(&end) } else { 0.0 };
                let held = held && self.takes_register(&end);
                Some((end, cost, held))
            });
            let (step_cost, step_setup) = match step.as_constant() {
                Some(stride) => (self.prices.with_constant(Op::Add, step.ty, stride), 0.0),
                None => (self.prices.operation(Op::Add, step.ty), self.setup(step)),
            };
            let formulae =
                groups.iter().zip(&mut memos).map(|(group, memo)| self.formula(group, &recurrence, memo)).collect();
            Counter { setup: self.start_cost(start) + step_setup, step_cost, folds, end, formulae, recurrence }
        };
        all.into_iter().map(counter).collect()
    }

    /// Serves each use from the cheapest of a set, and prices the members that are then used.
    fn price(&self, counters: &[Counter], set: u32, per_register: f32) -> Option<Choice> {
        let groups = &self.demand.groups;
        let mut choice = Choice { cost: 0.0, set: 0, counter_of: SmallVec::new(), tested: 0 };
        // A counter that is only ever a base steps once for all the copies of an unrolled body.
        let (mut registers, mut in_every_copy, mut last_use) = (0, 0u32, [0; MAX_CANDIDATES]);
        for (index, group) in groups.iter().enumerate() {
            let options =
                members(set).filter_map(|counter| Some((counter, counters[counter].formulae[index].as_ref()?)));
            let (counter, formula) =
                options.min_by_key(|(_, it)| (it.cost + it.registers as f32 * per_register) as u64)?;
            choice.counter_of.push(counter as u8);
            choice.set |= 1 << counter;
            choice.cost += formula.cost;
            registers += formula.registers;
            let inside = group.uses.iter().any(|each| each.share > 0.0);
            in_every_copy |= u32::from(inside && !(group.addresses && formula.mode == Mode::Offset)) << counter;
            if !group.late {
                last_use[counter] = group.last.max(last_use[counter]);
            }
        }
        if self.found.test.is_some() {
            let is_hardware = |&index: &usize| {
                let Counter { recurrence: Recurrence { step, .. }, end, .. } = &counters[index];
                (step.ty, step.as_constant()) == (self.prices.0.word, Some(-1))
                    && end.as_ref().is_some_and(|end| end.0.is_zero())
            };
            if let Some(counter) = members(set & !choice.set).filter(|_| self.is_free).find(is_hardware) {
                let branch = self.prices.0.cost(0, 1 + u32::from(self.prices.0.tuning.taken_branch)) as f32;
                choice.cost += counters[counter].setup - self.trips * (counters[counter].step_cost + branch);
                (choice.tested, choice.set) = (counter, choice.set | 1 << counter);
            } else {
                let options = members(set).filter_map(|counter| Some((counter, counters[counter].end.as_ref()?)));
                let (counter, end) = options.min_by_key(|(_, end)| (end.1 + f32::from(end.2) * per_register) as u64)?;
                choice.tested = counter;
                choice.set |= 1 << counter;
                choice.cost += end.1;
                registers += u32::from(end.2);
            }
        }
        for index in members(choice.set) {
            let counter = &counters[index];
            let varies = counter.recurrence.step.as_constant().is_none();
            let folded = counter.folds.filter(|&(group, _)| {
                usize::from(choice.counter_of[group]) == index && groups[group].last == last_use[index]
            });
            let steps =
                if varies || in_every_copy >> index & 1 != 0 { self.trips } else { self.trips / self.copies as f32 };
            choice.cost += counter.setup + steps * folded.map_or(counter.step_cost, |folded| folded.1);
            registers += 1 + u32::from(varies && self.takes_register(&counter.recurrence.step));
        }
        choice.cost += self.register_cost(registers);
        Some(choice)
    }

    pub fn search(&self, counters: &[Counter]) -> Option<Choice> {
        let typical = self.demand.groups.len() as u32 + 1;
        let per_register = self.register_cost(typical + 1) - self.register_cost(typical);
        let price = |set: u32| self.price(counters, set, per_register);
        let cheaper = |best: Choice, other: Choice| if other.cost < best.cost { other } else { best };
        let all = u32::MAX.checked_shr((MAX_CANDIDATES - counters.len()) as u32)?;
        let mut best = members(all).filter_map(|only| price(1 << only)).chain(price(all)).reduce(cheaper)?;
        for _ in 0..MAX_ROUNDS {
            let set = best.set;
            let toggles = members(all).map(|member| set ^ 1 << member);
            let exchanges = members(set).flat_map(|old| members(all & !set).map(move |new| set ^ 1 << old ^ 1 << new));
            best = toggles.chain(exchanges).filter_map(price).fold(best, cheaper);
            if best.set == set {
                break;
            }
        }
        Some(best)
    }
}

/// The prices of a group that many formulae share.
#[derive(Clone, Default)]
struct GroupCosts {
    from_lowest: Option<f32>,
    indexed: SmallVec<[(i64, Option<f32>); 4]>,
}
