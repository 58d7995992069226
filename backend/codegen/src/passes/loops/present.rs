//! Prices a loop's recurrences as they stand, in the terms that the alternatives are priced in.

use super::choose::Problem;
use super::demand::UseKind;
use super::prices::Access;
use super::shape::input;
use super::sum::Sum;
use crate::ir::lir::{Kind, Value};
use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};
use tdl_tables::{Goal, Op};

impl Problem<'_> {
    pub fn present_cost(&self) -> f32 {
        let (function, prices) = (self.function, self.prices);
        let (mut cost, mut wanted, mut folded) = (0.0, Vec::new(), SmallVec::<[Value; 4]>::new());
        for group in &self.demand.groups {
            for each in &group.uses {
                let UseKind::Address(_, access) = each.kind else {
                    wanted.push(each.value);
                    continue;
                };
                let (access_cost, registers) = self.present_access(access, each.value);
                let is_computed = |value: &Value| self.found.get(*value).is_some() && !self.found.phis.contains(value);
                let wait = if registers.iter().any(is_computed) {
                    1.0
                } else if self.copies > 1 && registers.len() > 1 {
                    0.5
                } else {
                    0.0
                };
                cost += self.weight(each) * (access_cost + wait * prices.address_wait() / group.uses.len() as f32);
                wanted.extend(registers);
                if self.found.phis.contains(&each.value)
                    && !folded.contains(&each.value)
                    && let Some(step) = group.recurrence.step.as_constant()
                    && let Some(update) = prices.update(access, step, false)
                {
                    folded.push(each.value);
                    cost += self.weight(each) * (update - prices.with_constant(Op::Add, prices.0.word, step)).min(0.0);
                }
            }
        }
        let mut registers = 0;
        if let Some(test) = &self.found.test {
            let operands = function[test.comparison].operands().iter().map(|&operand| function.resolve(operand));
            let bound = operands.clone().find(|&operand| operand != test.tested).unwrap_or(test.tested);
            let is_phi = self.found.phis.contains(&test.tested);
            let (each, held) = prices.test(test.end.ty, function.constant(bound), !is_phi);
            // A counter tested as it was before its step is in two registers at once.
            let copy = if is_phi && test.block == self.body.latch { prices.plain() } else { 0.0 };
            cost += self.trips * (each + copy) / self.copies as f32;
            if held && function.constant(bound).is_some() {
                cost += prices.leaf(function, bound);
                registers += 1;
            }
            wanted.extend(operands);
        }

        let weight = if prices.0.goal == Goal::Speed { self.trips } else { 1.0 };
        let mut seen = FxHashSet::default();
        while let Some(value) = wanted.pop() {
            let (value, node) = (function.resolve(value), &function[function.resolve(value)]);
            if function.constant(value).is_some() || !seen.insert(value) {
                continue;
            }
            match (self.found.get(value), node.kind) {
                (Some(_), Kind::Op(op)) => {
                    let constant = node.operands().get(1).and_then(|&right| function.constant(right));
                    cost += weight
                        * match constant {
                            Some(constant) => prices.with_constant(op, node.ty, constant),
                            None if matches!(op, Op::ZExt | Op::SExt) => prices.plain() / 2.0,
                            None => prices.operation(op, node.ty),
                        };
                    wanted.extend(node.operands());
                }
                (Some(own), _) => {
                    let start: &Sum = &own.start;
                    cost += self.start_cost(start);
                    registers += 1;
                    wanted.extend(input(function, value, self.body.latch));
                }
                (None, _) if self.pressure.invariants.contains(&value) => {}
                (None, _) => {
                    cost += prices.leaf(function, value);
                    registers += 1;
                }
            }
        }
        cost + self.register_cost(registers)
    }

    /// What an access costs with as much of its address folded in as the modes allow, and the values that it reads.
    fn present_access(&self, access: Access, address: Value) -> (f32, SmallVec<[Value; 2]>) {
        let (function, prices) = (self.function, self.prices);
        let parts = |value: Value, op: Op| {
            let node = &function[value];
            (node.kind == Kind::Op(op) && self.found.get(value).is_some())
                .then(|| (function.resolve(node.operand(0)), function.resolve(node.operand(1))))
        };
        if let Some((left, right)) = parts(address, Op::Add) {
            if let Some(offset) = function.constant(right) {
                return (prices.at_offset(access, offset), smallvec![left]);
            }
            for (base, index) in [(left, right), (right, left)] {
                if let Some((index, amount)) = parts(index, Op::Shl)
                    && let Some(amount @ 0..16) = function.constant(amount)
                    && let Some(cost) = prices.indexed(access, 1 << amount)
                {
                    return (cost, smallvec![base, index]);
                }
            }
            if let Some(cost) = prices.indexed(access, 1) {
                return (cost, smallvec![left, right]);
            }
        }
        (prices.at_offset(access, 0), smallvec![address])
    }
}
