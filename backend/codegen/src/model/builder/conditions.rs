//! Simplification of comparisons and selects.

use super::{Builder, Kind, Value};
use tdl_tables::{Op, Signature, Type};

impl Builder<'_> {
    /// Whether a value is a comparison whose opposite may be made.
    pub(super) fn is_invertible(&self, value: Value) -> bool {
        let node = &self.function[value];
        let Kind::Op(op) = node.kind else { return false };
        op.inverse().is_some_and(|inverse| self.may_make(inverse, node.ty, self.ty(node.operand(0))))
    }

    /// The opposite of a boolean.
    pub fn invert(&mut self, boolean: Value) -> Value {
        let node = self.function[boolean];
        match node.kind {
            Kind::Op(op) if self.is_invertible(boolean) => {
                self.op(op.inverse().unwrap_or(op), node.ty, node.operands())
            }
            _ => self.with_constant(Op::Xor, boolean, 1),
        }
    }

    fn truth(&mut self, holds: bool) -> Option<Value> {
        Some(self.constant(self.model.boolean, holds.into()))
    }

    pub(super) fn simplify_comparison(&mut self, op: Op, operands: &[Value]) -> Option<Value> {
        match *operands {
            [a, _] if self.ty(a).float => None,
            [a, b] if a == b => self.truth(matches!(op, Op::Eq | Op::Uge | Op::Ule | Op::Sge | Op::Sle)),
            [a, b] => self.compare_with_constant(op, a, self.function.constant(b)?),
            [a_low, a_high, b_low, b_high] => {
                let (unsigned, signed) =
                    if matches!(op, Op::UltWide | Op::SltWide) { (Op::Ult, Op::Slt) } else { (Op::Uge, Op::Sge) };
                let high_op = if matches!(op, Op::UltWide | Op::UgeWide) { unsigned } else { signed };
                if a_high == b_high {
                    Some(self.binary(unsigned, a_low, b_low))
                } else {
                    // The low words cannot tip the balance.
                    (self.function.constant(b_low) == Some(0) || self.function.constant(a_low) == Some(-1))
                        .then(|| self.binary(high_op, a_high, b_high))
                }
            }
            _ => None,
        }
    }

    fn compare_with_constant(&mut self, op: Op, a: Value, constant: i64) -> Option<Value> {
        let (ty, known) = (self.ty(a), self.known(a));
        let (bits, least, most) = (constant as u64 & ty.mask(), known.ones, known.max(ty));
        let sign = ty.wrap(1 << (ty.bits - 1));
        if let Some(simpler) = self.compare_count(op, a, constant) {
            return Some(simpler);
        }
        let (op, with) = match (op, constant) {
            (Op::Eq | Op::Ne, _) if bits & known.zeros != 0 || !bits & known.ones != 0 => {
                return self.truth(op == Op::Ne);
            }
            (Op::Ult | Op::Uge, _) if most < bits || least >= bits => {
                return self.truth((most < bits) == (op == Op::Ult));
            }
            (Op::Ugt | Op::Ule, _) if most <= bits || least > bits => {
                return self.truth((least > bits) == (op == Op::Ugt));
            }
            (Op::Slt | Op::Sge, ..=0) if known.is_non_negative(ty) => return self.truth(op == Op::Sge),
            (Op::Eq | Op::Ne, _) => return self.simplify_equality(op, ty, a, constant),
            (Op::Ult, 1) | (Op::Ule, 0) => (Op::Eq, 0),
            (Op::Uge, 1) | (Op::Ugt, 0) => (Op::Ne, 0),
            (Op::Sgt, -1) => (Op::Sge, 0),
            (Op::Sle, -1) => (Op::Slt, 0),
            (Op::Slt, 1) => (Op::Sle, 0),
            (Op::Sge, 1) => (Op::Sgt, 0),
            (Op::Ult, _) if constant == sign => (Op::Sge, 0),
            (Op::Ugt, _) if constant == !sign => (Op::Slt, 0),
            (Op::Ult | Op::Uge | Op::Ule | Op::Ugt, 0..) => {
                let unmasked = self.unmasked_range(a, bits + u64::from(matches!(op, Op::Ule | Op::Ugt)))?;
                return Some(self.with_constant(op, unmasked, constant));
            }
            _ => return None,
        };
        Some(self.with_constant(op, a, with))
    }

    /// Tests for one bit, or for at most one, without counting them.
    fn compare_count(&mut self, op: Op, count: Value, constant: i64) -> Option<Value> {
        let (ty, (bits, _)) = (self.ty(count), self.matching(count, Op::Popcount)?);
        if self.model.is_native(Signature { op: Op::Popcount, result: ty, operand: ty }) {
            return None;
        }
        let (joining, test) = match (op, constant) {
            (Op::Eq, 1) => (Op::Xor, Op::Ugt),
            (Op::Ne, 1) => (Op::Xor, Op::Ule),
            (Op::Ult, 2) | (Op::Ule, 1) => (Op::And, Op::Eq),
            (Op::Uge, 2) | (Op::Ugt, 1) => (Op::And, Op::Ne),
            _ => return None,
        };
        let below = self.with_constant(Op::Add, bits, -1);
        let joined = self.binary(joining, bits, below);
        Some(if joining == Op::Xor { self.binary(test, joined, below) } else { self.with_constant(test, joined, 0) })
    }

    /// For a narrow `x - first` that is tested against the `count` of a range, the same in the whole register.
    fn unmasked_range(&mut self, masked: Value, count: u64) -> Option<Value> {
        let (sum, mask @ (0xff | 0xffff)) = self.matching_constant(masked, Op::And)? else { return None };
        let (x, addend) = self.matching_constant(sum, Op::Add)?;
        let first = addend.wrapping_neg() & mask;
        if self.known(x).max(self.ty(x)) > mask as u64 || count > (mask + 1 - first) as u64 {
            return None;
        }
        Some(if addend == -first { sum } else { self.with_constant(Op::Add, x, -first) })
    }

    fn simplify_equality(&mut self, op: Op, ty: Type, a: Value, constant: i64) -> Option<Value> {
        let opposite = op.inverse()?;
        let most = self.known(a).max(ty);
        if constant != 0 {
            // A value with one bit that may be set equals that bit exactly if it is not zero.
            if most.is_power_of_two() && constant as u64 & ty.mask() == most {
                return Some(self.with_constant(opposite, a, 0));
            }
            let (inner, flipped) = self.matching_constant(a, Op::Xor)?;
            return (flipped == constant).then(|| self.with_constant(op, inner, 0));
        }
        if let Some((narrow, _)) = self.matching(a, Op::ZExt).or(self.matching(a, Op::SExt)) {
            return Some(self.with_constant(op, narrow, 0));
        }
        if let Kind::Op(inner) = self.function[a].kind
            && inner.is_comparison()
        {
            return if op == Op::Ne { Some(a) } else { self.is_invertible(a).then(|| self.invert(a)) };
        }
        let (left, right) = self.matching(a, Op::Xor)?;
        Some(self.binary(op, left, right))
    }

    pub(super) fn simplify_select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Option<Value> {
        let function = &*self.function;
        let undefined = |value: Value| matches!(function[value].kind, Kind::Undefined);
        match function.constant(condition) {
            Some(0) => return Some(if_false),
            Some(_) => return Some(if_true),
            None if if_true == if_false || undefined(if_false) || undefined(condition) => return Some(if_true),
            None if undefined(if_true) => return Some(if_false),
            None => {}
        }
        if let Some((inverse, 1)) = self.matching_constant(condition, Op::Xor)
            && function.is_boolean(inverse)
        {
            return Some(self.select(inverse, if_false, if_true));
        }
        if self.ty(if_true) != self.ty(condition) || !function.is_boolean(if_true) || !function.is_boolean(if_false) {
            return None;
        }
        match (function.constant(if_true), function.constant(if_false)) {
            (_, Some(0)) if function.constant(if_true) == Some(1) => Some(condition),
            (_, Some(0)) => Some(self.binary(Op::And, condition, if_true)),
            (Some(1), _) => Some(self.binary(Op::Or, condition, if_false)),
            (Some(_), _) | (_, Some(_)) => {
                let (op, other) =
                    if function.constant(if_true) == Some(0) { (Op::And, if_false) } else { (Op::Or, if_true) };
                let plain = function.constant(other).is_some();
                let inverse = self.invert(condition);
                Some(if plain { inverse } else { self.binary(op, inverse, other) })
            }
            _ => None,
        }
    }
}
