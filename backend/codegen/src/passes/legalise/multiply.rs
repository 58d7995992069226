//! Multiplication of several words, and by a constant through shifts and additions.

use super::emitter::{Emitter, Number, Parts, Scalar};
use crate::ir::lir::{Kind, Value};
use smallvec::{SmallVec, smallvec};
use tdl_tables::{Goal, Op, Signature, Type};

/// Without a widening multiplication, a product of two words takes some twenty instructions. A function gets this many
/// spelled out, and calls the library for the rest, which bounds its growth.
const MOST_LONG_PRODUCTS: u32 = 64;

/// A multiplier as a sum of powers of two: each exponent, from the highest, and whether it is subtracted.
type Terms = SmallVec<[(u32, bool); 8]>;

/// The fewest terms that give a multiplier modulo `1 << bits`: its non-adjacent form.
fn terms(mut multiplier: u128, bits: u32) -> Terms {
    let mut terms = Terms::new();
    while multiplier != 0 && multiplier.trailing_zeros() < bits {
        let exponent = multiplier.trailing_zeros();
        // A lone pair of ones is two terms either way, and adding is the cheaper.
        let subtracts = multiplier >> exponent & 3 == 3 && multiplier >> exponent != 3;
        terms.push((exponent, subtracts));
        multiplier = if subtracts { multiplier.wrapping_add(1 << exponent) } else { multiplier - (1 << exponent) };
    }
    terms.reverse();
    terms
}

/// How many shifts and additions the terms take.
fn steps(terms: &Terms) -> u32 {
    let (Some(&(_, negative)), Some(&(lowest, _))) = (terms.first(), terms.last()) else { return 0 };
    2 * (terms.len() as u32 - 1) + u32::from(lowest != 0) + u32::from(negative && terms.iter().all(|term| term.1))
}

impl Emitter<'_> {
    fn sum_of_terms(&mut self, number: &Number, terms: &Terms) -> Number {
        let Some(&(mut exponent, mut negated)) = terms.first() else { return self.constant(number.ty, 0) };
        let mut total = number.clone();
        for &(next, subtracts) in &terms[1..] {
            let raised = self.shift_by(Op::Shl, &total, exponent - next);
            total = match (negated, subtracts) {
                (true, false) => self.arithmetic(Op::Sub, number, &raised),
                (false, true) => self.arithmetic(Op::Sub, &raised, number),
                _ => self.arithmetic(Op::Add, &raised, number),
            };
            (exponent, negated) = (next, negated && subtracts);
        }
        let total = self.shift_by(Op::Shl, &total, exponent);
        if negated { self.negate(&total) } else { total }
    }

    /// What an operation costs that goes through a libcall, beyond its operands.
    pub fn libcall_cost(&self) -> u32 {
        self.model.plain_cost() * if self.model.prefers_inline() { 40 } else { 4 }
    }

    pub fn cost(&self, op: Op, ty: Type) -> u32 {
        let signature = Signature { op, result: ty, operand: ty };
        if self.model.is_native(signature) { self.model.operation_cost(signature) } else { self.libcall_cost() }
    }

    /// Whether shifts and additions multiply one register by this constant at no greater cost.
    pub fn prefers_terms(&self, ty: Type, multiplier: i64) -> bool {
        let (terms, plain) = (terms((multiplier as u64).into(), ty.bits.into()), self.model.plain_cost());
        let (steps, direct) = (steps(&terms), self.cost(Op::Mul, ty) + self.model.constant_cost(ty, multiplier));
        let mut by_terms = steps * plain;
        // A shift that must spare its operand may have no short form.
        if self.model.goal == Goal::MinSize && steps > 2 {
            by_terms +=
                (steps + 1 - terms.len() as u32) * self.model.cost_with_constant(Op::Shl, ty, 1).saturating_sub(plain);
        }
        // The constant is often shared or hoisted, so a tie goes to the shorter sequences only.
        steps <= 1 || (self.model.optimise && (by_terms < direct || (by_terms == direct && steps == 2)))
    }

    pub fn multiply_by_terms(&mut self, value: Value, multiplier: i64) -> Value {
        let number = self.whole(value);
        self.sum_of_terms(&number, &terms((multiplier as u64).into(), number.bits())).low()
    }

    pub fn has_wide_multiply(&self) -> bool {
        self.has(Op::UMulWide, self.word) || self.has(Op::UMulHigh, self.word)
    }

    /// Whether `high` only repeats the sign of `low`.
    pub fn repeats_sign(&self, low: Value, high: Value) -> bool {
        let function = &*self.build.function;
        match function[high].kind {
            Kind::Constant(0) => self.leading_zeros(low) > 0,
            Kind::Constant(-1) => function.constant(low).is_some_and(|low| low < 0),
            Kind::Op(Op::AShr) => {
                function[high].operand(0) == low
                    && function.constant(function[high].operand(1)) == Some(i64::from(self.word_bits) - 1)
            }
            _ => false,
        }
    }

    pub fn multiply_words(&mut self, left: &Number, right: &Number) -> Number {
        let (left, right) = if self.is_constant(left) { (right, left) } else { (left, right) };
        let has_wide = self.has_wide_multiply();
        if let Some(multiplier) = self.as_constant(right).filter(|_| left.bits() <= 128) {
            let terms = terms(multiplier, left.bits());
            let most = if has_wide || self.model.goal == Goal::MinSize && !self.model.avoids_calls { 1 } else { 2 };
            if terms.len() <= most {
                return self.sum_of_terms(left, &terms);
            }
        }
        if let (&[a, a_high], &[b, b_high]) = (&left.parts[..], &right.parts[..]) {
            let unsigned = self.is_zero(a_high) && self.is_zero(b_high);
            if unsigned && self.leading_zeros(a) + self.leading_zeros(b) >= self.word_bits {
                return Number::new(left.ty, smallvec![self.build.binary(Op::Mul, a, b), a_high]);
            }
            self.long_products += 1;
            if !has_wide
                && (self.model.goal != Goal::Speed
                    || self.long_products > MOST_LONG_PRODUCTS
                    || self.many_products
                    || !self.has(Op::Mul, self.word))
            {
                let ty = Scalar::int(2 * self.word_bits);
                let operands = [left, right].map(|number| Number::new(ty, number.parts.clone()));
                if let Some(product) = self.try_libcall(Op::Mul, ty, &operands) {
                    return Number::new(left.ty, product.parts);
                }
            }
            if !unsigned && self.repeats_sign(a, a_high) && self.repeats_sign(b, b_high) {
                let (low, high) = self.build.pair(Op::SMulWide, self.word, &[a, b]);
                return Number::new(left.ty, smallvec![low, high]);
            }
        }
        Number::new(left.ty, self.long_multiply(&left.parts, &right.parts))
    }

    /// Both words of the product of two words.
    fn unsigned_product(&mut self, a: Value, b: Value) -> (Value, Value) {
        if !self.has_wide_multiply() && self.model.goal != Goal::Speed {
            let (ty, zero) = (Scalar::int(2 * self.word_bits), self.build.constant(self.word, 0));
            let operands = [a, b].map(|word| Number::new(ty, smallvec![word, zero]));
            if let Some(product) = self.try_libcall(Op::Mul, ty, &operands) {
                return (product.low(), product.top());
            }
        }
        self.build.pair(Op::UMulWide, self.word, &[a, b])
    }

    fn long_multiply(&mut self, left: &[Value], right: &[Value]) -> Parts {
        let zero = self.build.constant(self.word, 0);
        let mut total: Parts = smallvec![zero; left.len()];
        for (row, &a) in left.iter().enumerate().filter(|(_, a)| **a != zero) {
            let mut carry = zero;
            for (column, &b) in (row..left.len()).zip(right) {
                let addends = [total[column], carry].into_iter().filter(|&addend| addend != zero);
                if column + 1 == left.len() {
                    let sum = self.build.binary(Op::Add, total[column], carry);
                    let product = self.build.binary(Op::Mul, a, b);
                    total[column] = self.build.binary(Op::Add, product, sum);
                    break;
                }
                let mut sum = if b == zero { (zero, zero) } else { self.unsigned_product(a, b) };
                for addend in addends {
                    sum = match sum.0 == zero {
                        true => (addend, sum.1),
                        false => self.build.pair(Op::AddWide, self.word, &[sum.0, sum.1, addend, zero]),
                    };
                }
                (total[column], carry) = sum;
            }
        }
        total
    }

    /// The low and the high half of the whole product.
    pub fn whole_product(&mut self, left: &Number, right: &Number, signed: bool) -> (Number, Number) {
        let bits = left.bits();
        let by_correction = signed && left.parts.len() > 1;
        let [a, b] = [left, right].map(|number| self.resize(number, 2 * bits, signed && !by_correction));
        let product = self.arithmetic(Op::Mul, &a, &b);
        let mut high = self.extract(&product, bits, bits);
        if by_correction {
            // Reading a negative factor as unsigned has added the other factor to the high half.
            for (factor, other) in [(left, right), (right, left)] {
                let mask = self.sign_mask(factor);
                let excess = self.arithmetic(Op::And, &mask, other);
                high = self.arithmetic(Op::Sub, &high, &excess);
            }
        }
        (self.resize(&product, bits, false), high)
    }
}

#[cfg(test)]
mod tests {
    use super::terms;

    #[test]
    fn terms_sum_to_the_multiplier() {
        for multiplier in 0..=u16::MAX {
            let terms = terms(multiplier.into(), 16);
            let sum = terms.iter().fold(0u16, |sum, &(exponent, subtracts)| {
                if subtracts { sum.wrapping_sub(1 << exponent) } else { sum.wrapping_add(1 << exponent) }
            });
            assert_eq!(sum, multiplier);
            assert!(terms.len() as u32 <= multiplier.count_ones());
        }
    }
}
