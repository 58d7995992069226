//! Arithmetic that reports overflow, or saturates.

use super::emitter::{Emitter, Number};
use crate::ir::lir::Value;
use crate::model::Want;
use tdl_tables::Op;

impl Emitter<'_> {
    /// The wrapped result of `add`, `sub`, `mul` or `shl`, and whether it is not the true one.
    pub fn with_overflow(&mut self, op: Op, signed: bool, left: &Number, right: &Number) -> (Number, Value) {
        let bits = left.bits();
        let room = u32::from(self.build.ty(left.low()).bits);
        let needed = if op == Op::Mul { 2 * bits } else { bits + 1 };
        if op != Op::Shl && needed <= room && (signed || op == Op::Mul) {
            let [a, b] = [left, right].map(|number| self.resize(number, room, signed));
            let exact = self.arithmetic(op, &a, &b);
            let wrapped = self.resize(&exact, bits, signed);
            let again = self.resize(&wrapped, room, signed);
            return (wrapped, self.compare(Op::Ne, &exact, &again));
        }
        if op == Op::Mul {
            let (low, high) = self.whole_product(left, right, signed);
            let expected = if signed { self.sign_mask(&low) } else { self.constant(low.ty, 0) };
            return (low, self.compare(Op::Ne, &high, &expected));
        }
        let result = self.arithmetic(op, left, right);
        let overflow = match (op, signed) {
            (Op::Shl, _) => {
                let back = self.arithmetic(if signed { Op::AShr } else { Op::LShr }, &result, right);
                self.compare(Op::Ne, &back, left)
            }
            (Op::Add, false) if self.as_constant(right) == Some(1) => self.compare_with(Op::Eq, &result, 0),
            (Op::Add, false) => self.compare(Op::Ult, &result, left),
            (_, false) => self.compare(Op::Ult, left, right),
            _ if let Some(constant) = self
                .as_constant(right)
                .filter(|_| bits <= 128 && !(op == Op::Add && self.reads_overflow(left, right))) =>
            {
                let rises = (constant >> (bits - 1) == 0) == (op == Op::Add);
                self.compare(if rises { Op::Slt } else { Op::Sgt }, &result, left)
            }
            _ => {
                // A sum overflows if its sign differs from that of both terms; a difference is a sum read backwards.
                let (sum, first) = if op == Op::Add { (&result, left) } else { (left, &result) };
                let (a, b) = (self.arithmetic(Op::Xor, sum, first), self.arithmetic(Op::Xor, sum, right));
                let both = self.arithmetic(Op::And, &a, &b);
                self.compare_with(Op::Slt, &both, 0)
            }
        };
        (result, overflow)
    }

    /// Whether the flags can tell that adding a positive constant overflows, and the sum then sets them on its way.
    fn reads_overflow(&self, left: &Number, right: &Number) -> bool {
        let (ty, rules) = (self.build.ty(left.low()), self.model.variants(Op::Slt, Want::Condition));
        left.bits() == ty.bits.into()
            && self.as_constant(right).is_some_and(|constant| constant >> (ty.bits - 1) == 0)
            && rules.iter().any(|rule| rule.count(Op::Xor, ty) > 0)
    }

    /// `add`, `sub` or `shl`, clamped to the type's range.
    pub fn saturating(&mut self, op: Op, signed: bool, left: &Number, right: &Number) -> Number {
        let (ty, room) = (left.ty, u32::from(self.build.ty(left.low()).bits));
        if op != Op::Shl && ty.bits < room {
            let [a, b] = [left, right].map(|number| self.resize(number, room, signed));
            let mut exact = self.arithmetic(op, &a, &b);
            let limit = 1u128 << (ty.bits - u32::from(signed));
            if signed || op == Op::Add {
                exact = self.arithmetic_with(if signed { Op::SMin } else { Op::UMin }, &exact, limit - 1);
            }
            if signed || op == Op::Sub {
                exact = self.arithmetic_with(Op::SMax, &exact, if signed { limit.wrapping_neg() } else { 0 });
            }
            let mut result = self.resize(&exact, ty.bits, signed);
            (result.upper.zeros, result.upper.signs) = (!signed, signed && ty.bits > 1);
            return result;
        }
        let (result, overflow) = self.with_overflow(op, signed, left, right);
        let limit = match (signed, op) {
            (false, Op::Sub) => self.constant(ty, 0),
            (false, _) => self.all_ones(ty),
            (true, _) => {
                // Overflow always leads away from zero on the side of the first operand.
                let (sign, least) = (self.sign_mask(left), self.sign_bit(ty));
                let greatest = self.complement(&least);
                self.arithmetic(Op::Xor, &sign, &greatest)
            }
        };
        self.select(overflow, &limit, &result)
    }

    /// -1, 0 or 1, as the first number is less than, equal to or greater than the second.
    pub fn three_way(&mut self, signed: bool, left: &Number, right: &Number, bits: u32) -> Number {
        let tests = if signed { [Op::Sgt, Op::Slt] } else { [Op::Ugt, Op::Ult] };
        let [greater, less] = tests.map(|op| self.compare(op, left, right));
        let difference = if self.model.flags.is_empty() {
            self.build.binary(Op::Sub, greater, less)
        } else {
            let minus_one = self.build.constant(self.model.boolean, -1);
            self.build.select(less, minus_one, greater)
        };
        let mut result = self.resize(&self.whole(difference), bits, true);
        result.upper.signs = bits > 1;
        result
    }

    /// The product or the quotient of two numbers with `scale` bits of fraction, rounded down.
    pub fn fixed_point(
        &mut self,
        divides: bool,
        signed: bool,
        saturates: bool,
        operands: [&Number; 2],
        scale: u32,
    ) -> Number {
        let bits = operands[0].bits();
        let [left, right] = operands.map(|number| self.resize(number, 2 * bits, signed));
        let mut wide = if divides {
            let dividend = self.shift_by(Op::Shl, &left, scale);
            let quotient = self.arithmetic(if signed { Op::SDiv } else { Op::UDiv }, &dividend, &right);
            let product = self.arithmetic(Op::Mul, &quotient, &right);
            let signs = self.arithmetic(Op::Xor, &left, &right);
            let (inexact, negative) =
                (self.compare(Op::Ne, &product, &dividend), self.compare_with(Op::Slt, &signs, 0));
            let rounded_up = Number::boolean(self.build.binary(Op::And, inexact, negative));
            let excess = self.resize(&rounded_up, 2 * bits, false);
            if signed { self.arithmetic(Op::Sub, &quotient, &excess) } else { quotient }
        } else {
            let product = self.arithmetic(Op::Mul, &left, &right);
            self.shift_by(if signed { Op::AShr } else { Op::LShr }, &product, scale)
        };
        let least = if signed { self.sign_bit(operands[0].ty) } else { self.constant(operands[0].ty, 0) };
        let greatest = self.complement(&least);
        let bounds = [(Op::SMax, least), (if signed { Op::SMin } else { Op::UMin }, greatest)];
        for (op, bound) in bounds.iter().skip(usize::from(!signed)).filter(|_| saturates) {
            let bound = self.resize(bound, 2 * bits, signed);
            wide = self.arithmetic(*op, &wide, &bound);
        }
        self.resize(&wide, bits, false)
    }
}
