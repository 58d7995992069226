//! Computes a choice between constants from the bits that it tests, where that is cheaper than to choose.
//!
//! `x < 0 ? -1 : 1` is `x >> 31 | 1`; `x & 4 ? 48 : 16` is `((x & 4) << 3) + 16`; `c ? 8 : 7` is `c + 7`.

use crate::ir::lir::Value;
use crate::model::Builder;
use smallvec::{SmallVec, smallvec};
use tdl_tables::{Op, Type};

/// A value, and the operations with constants that are applied to it in turn.
pub struct Formula {
    start: Value,
    steps: SmallVec<[(Op, i64); 3]>,
    pub cost: u32,
}

impl Formula {
    /// The cheapest one for a select on a comparison. `as_value` is the cost of having that in a register.
    pub fn of(build: &Builder, select: Value, as_value: Option<u32>) -> Option<Formula> {
        let (function, ty) = (&*build.function, build.ty(select));
        let &[test, if_true, if_false] = function[select].operands() else { return None };
        let (if_true, if_false) = (function.constant(if_true)?, function.constant(if_false).filter(|_| !ty.float)?);
        let with_zero = |op: Op, inverse: Op| {
            let operand = |op| build.matching_constant(test, op).filter(|&(x, zero)| zero == 0 && build.ty(x) == ty);
            operand(op).map(|it| (it.0, if_true, if_false)).or(operand(inverse).map(|it| (it.0, if_false, if_true)))
        };
        let mut formulas: SmallVec<[Formula; 4]> = SmallVec::new();
        let mut offer = |start: Value, cost: u32, steps: Option<SmallVec<[(Op, i64); 3]>>| {
            let Some(mut steps) = steps else { return };
            steps.retain(|&mut (op, constant)| constant != if op == Op::And { -1 } else { 0 });
            let costs = steps.iter().map(|&(op, constant)| build.model.cost_with_constant(op, ty, constant));
            formulas.push(Formula { start, cost: cost + costs.sum::<u32>(), steps });
        };
        let sign = i64::from(ty.bits) - 1;
        if let Some((tested, set, clear)) = with_zero(Op::Slt, Op::Sge) {
            let then_mask = |steps: &[(Op, i64)]| Some([(Op::AShr, sign)].iter().chain(steps).copied().collect());
            offer(tested, 0, then_mask(&[(Op::And, ty.wrap(set.wrapping_sub(clear))), (Op::Add, clear)]));
            offer(tested, 0, then_mask(&[(Op::Or, clear)]).filter(|_| set == -1));
            offer(tested, 0, then_mask(&[(Op::Xor, clear)]).filter(|_| set == !clear));
        }
        if let Some((tested, set, clear)) = with_zero(Op::Ne, Op::Eq)
            && let bit = build.known(tested).max(ty)
            && bit.is_power_of_two()
        {
            // The mask may have come with the test for nothing.
            offer(tested, build.model.plain_cost(), from_bit(ty, bit.ilog2(), set, clear));
        }
        if let Some(cost) = as_value.filter(|_| build.ty(test) == ty) {
            offer(test, cost, from_bit(ty, 0, if_true, if_false));
            offer(test, cost, (if_true == 0).then(|| smallvec![(Op::Add, -1), (Op::And, if_false)]));
        }
        formulas.into_iter().min_by_key(|formula| formula.cost)
    }

    pub fn make(&self, build: &mut Builder) -> Value {
        self.steps.iter().fold(self.start, |value, &(op, constant)| build.with_constant(op, value, constant))
    }
}

/// From a value of which only one bit may be set, if the two results are a power of two apart.
fn from_bit(ty: Type, bit: u32, set: i64, clear: i64) -> Option<SmallVec<[(Op, i64); 3]>> {
    let place = |difference: i64| Some(difference as u64 & ty.mask()).filter(|it| it.is_power_of_two()).map(u64::ilog2);
    let (to, last) =
        place(set.wrapping_sub(clear)).map(|to| (to, Op::Add)).or(place(set ^ clear).map(|to| (to, Op::Xor)))?;
    let shift = if to < bit { (Op::LShr, (bit - to).into()) } else { (Op::Shl, (to - bit).into()) };
    Some(smallvec![shift, (last, clear)])
}
