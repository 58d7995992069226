//! Shifts by a constant, on a target that shifts only by a few fixed amounts, or one bit at a time.
//!
//! The amount is made up of those at the least cost, as change is made of coins. Adding a number to itself is a shift
//! by one that every target has.

use super::emitter::{Emitter, Parts};
use crate::ir::lir::{Kind, Value};
use smallvec::smallvec;
use tdl_tables::{Op, Type};

/// The shift of two words that goes the same way.
pub fn widened(op: Op) -> Op {
    match op {
        Op::Shl => Op::ShlWide,
        Op::LShr => Op::LShrWide,
        _ => Op::AShrWide,
    }
}

impl Emitter<'_> {
    /// The amounts that add up to this one, and their cost, unless a shift by a register or the libcall is cheaper.
    pub fn plan_shift(&self, op: Op, ty: Type, amount: i64) -> Option<(Vec<u8>, u32)> {
        let bits = usize::from(ty.bits) << u8::from(op.has_two_results());
        let amount = usize::try_from(amount).ok().filter(|amount| (1..bits).contains(amount))?;
        let addition =
            [(Op::Shl, Op::Add), (Op::ShlWide, Op::AddWide)].into_iter().find(|it| it.0 == op && self.has(it.1, ty));
        let doubling = |step| addition.filter(|_| step == 1).map(|it| self.cost(it.1, ty));
        let price = |step: usize| self.model.immediate_cost(op, ty, step as i64).or_else(|| doubling(step));

        let coins: Vec<_> = (1..=amount).filter_map(|step| Some((step, price(step)?))).collect();
        // For each amount, the least cost and the last step.
        let mut best = vec![Some((0, 0))];
        for total in 1..=amount {
            let ways = coins.iter().filter_map(|&(step, cost)| Some((best[total.checked_sub(step)?]?.0 + cost, step)));
            best.push(ways.min_by_key(|&(cost, step)| (cost, std::cmp::Reverse(step))));
        }
        let (cost, _) =
            best[amount].filter(|way| way.1 == amount || way.0 <= self.general_shift_cost(op, ty, amount as u32))?;
        let (mut steps, mut left) = (Vec::new(), amount);
        while left > 0 {
            steps.push(best[left]?.1 as u8);
            left -= best[left]?.1;
        }
        Some((steps, cost))
    }

    /// It also takes its amount. A call may change registers, and a long sequence is a loop.
    fn general_shift_cost(&self, op: Op, ty: Type, amount: u32) -> u32 {
        let (cost, plain) = (self.cost(op, ty), self.model.plain_cost());
        match self.has(op, ty) {
            true if self.shifts_slowly(op, ty) => cost + plain + amount * self.model.cost(0, 4),
            true => cost + plain,
            false => cost + 2 * plain,
        }
    }

    pub fn shifts_slowly(&self, op: Op, ty: Type) -> bool {
        !self.has(op, ty) || self.cost(op, ty) > 3 * self.model.plain_cost()
    }

    /// Whether two words are better shifted as one than each by itself, with the bits that cross.
    pub fn prefers_wide_shift(&self, op: Op, amount: u32) -> bool {
        let cost = |op, amount: u32| {
            let plan = self.plan_shift(op, self.word, amount.into());
            plan.map_or_else(|| self.general_shift_cost(op, self.word, amount), |plan| plan.1)
        };
        let is_direct = |op| {
            self.has(op, self.word)
                || self.plan_shift(op, self.word, amount.into()).is_some()
                || !self.model.prefers_inline()
        };
        let against = if op == Op::Shl { Op::LShr } else { Op::Shl };
        self.shifts_slowly(op, self.word)
            && is_direct(widened(op))
            && cost(widened(op), amount)
                < 2 * cost(op, amount) + cost(against, self.word_bits - amount) + self.cost(Op::Or, self.word)
    }

    /// `words` are one value, or two for a wide shift.
    pub fn shift_in_steps(&mut self, op: Op, ty: Type, words: &[Value], steps: &[u8]) -> Parts {
        // Pushed as they are, since the builder would join them again.
        steps.iter().fold(Parts::from_slice(words), |words, &step| {
            let (op, second) = match self.model.immediate_cost(op, ty, step.into()) {
                None => (if op == Op::Shl { Op::Add } else { Op::AddWide }, words.clone()),
                Some(_) => (op, smallvec![self.build.constant(ty, step.into())]),
            };
            let low = self.build.push(Kind::Op(op), ty, &[&words[..], &second].concat());
            [low]
                .into_iter()
                .chain(op.has_two_results().then(|| self.build.push(Kind::Result(1), ty, &[low])))
                .collect()
        })
    }
}
