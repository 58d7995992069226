//! Shifts by a constant, on a target that shifts only by a few fixed amounts.
//!
//! The amount is made up of those at the least cost, as change is made of coins. Adding a number to itself is a shift
//! by one that every target has.

use super::emitter::Emitter;
use crate::ir::lir::{Kind, Value};
use tdl_tables::{Op, Type};

impl Emitter<'_> {
    /// The amounts that add up to this one, unless the libcall is cheaper. An amount that has a rule is its own plan.
    pub fn plan_shift(&self, op: Op, ty: Type, amount: i64) -> Option<Vec<u8>> {
        let amount = usize::try_from(amount).ok().filter(|amount| (1..ty.bits.into()).contains(amount))?;
        let doubling = |step| (op == Op::Shl && step == 1).then(|| self.cost(Op::Add, ty));
        let price = |step: usize| self.model.immediate_cost(op, ty, step as i64).or_else(|| doubling(step));
        if price(amount).is_some() {
            return Some(vec![amount as u8]);
        }
        let coins: Vec<_> = (1..amount).filter_map(|step| Some((step, price(step)?))).collect();
        // For each amount, the least cost and the last step.
        let mut best = vec![Some((0, 0))];
        for total in 1..=amount {
            let ways = coins.iter().filter_map(|&(step, cost)| Some((best[total.checked_sub(step)?]?.0 + cost, step)));
            best.push(ways.min());
        }
        // A call also takes its amount, and the registers that it may change.
        let by_call = self.libcall_cost() + 2 * self.model.plain_cost();
        best[amount].filter(|way| way.0 <= by_call)?;
        let (mut steps, mut left) = (Vec::new(), amount);
        while left > 0 {
            steps.push(best[left]?.1 as u8);
            left -= best[left]?.1;
        }
        Some(steps)
    }

    pub fn shift_in_steps(&mut self, op: Op, ty: Type, value: Value, steps: &[u8]) -> Value {
        // Pushed as they are, since the builder would join them again.
        steps.iter().fold(value, |value, &step| match self.model.immediate_cost(op, ty, step.into()) {
            None => self.build.push(Kind::Op(Op::Add), ty, &[value, value]),
            Some(_) => {
                let amount = self.build.constant(ty, step.into());
                self.build.push(Kind::Op(op), ty, &[value, amount])
            }
        })
    }
}
