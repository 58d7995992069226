//! Division and remainder: by constants through shifts or a reciprocal, and of several words by a libcall or a loop.

use super::emitter::{Emitter, Number, Parts, Scalar, Upper};
use crate::ir::lir::{Block, Terminator, Value};
use tdl_tables::{Op, Type};

/// Division of a number below `1 << significant` as `(x * multiplier) >> shift`.
#[derive(Clone, Copy, Debug)]
struct Reciprocal {
    multiplier: u128,
    shift: u32,
}

impl Reciprocal {
    /// The one with the least shift from `least_shift` up. The divisor is no power of two, and is below `1 << 63`.
    fn new(divisor: u128, significant: u32, least_shift: u32) -> Reciprocal {
        let mut shift = least_shift.max(significant);
        loop {
            let multiplier = (1 << shift) / divisor + 1;
            // Rounding up is harmless while the error, times any dividend, stays below one unit.
            if multiplier * divisor - (1 << shift) <= 1 << (shift - significant) {
                return Reciprocal { multiplier, shift };
            }
            shift += 1;
        }
    }
}

/// A way to divide by a constant.
#[derive(Clone, Copy, Debug)]
pub struct ByConstant {
    signed: bool,
    negative: bool,
    magnitude: u128,
    way: Way,
}

#[derive(Clone, Copy, Debug)]
enum Way {
    Shift,
    /// The quotient is 0 or 1.
    Compare,
    /// The product fits the type.
    LowProduct(Reciprocal),
    /// After dropping this many low bits.
    HighProduct(u32, Reciprocal),
}

impl ByConstant {
    pub fn is_shift(&self) -> bool {
        matches!(self.way, Way::Shift)
    }
}

pub fn is_signed(op: Op) -> bool {
    matches!(op, Op::SDiv | Op::SRem)
}

pub fn is_remainder(op: Op) -> bool {
    matches!(op, Op::URem | Op::SRem)
}

impl Emitter<'_> {
    pub fn divide(&mut self, op: Op, left: &Number, right: &Number) -> Number {
        let signed = is_signed(op);
        let (a, b) = (self.extended(left, signed), self.extended(right, signed));
        if a.len() == 1 {
            let upper = Upper { zeros: !signed, signs: signed };
            return Number { upper, ..Number::single(left.ty, self.build.binary(op, a[0], b[0])) };
        }
        let ty = Scalar::int(a.len() as u32 * self.word_bits);
        Number::new(left.ty, self.divide_words(op, Number::new(ty, a), Number::new(ty, b)).parts)
    }

    fn divide_words(&mut self, op: Op, left: Number, right: Number) -> Number {
        let top = left.parts.len() - 1;
        if self.is_zero(left.top()) && self.is_zero(right.top()) {
            let [a, b] = [&left, &right].map(|number| self.resize(number, top as u32 * self.word_bits, false));
            let result = self.divide(if is_remainder(op) { Op::URem } else { Op::UDiv }, &a, &b);
            return self.resize(&result, left.bits(), false);
        }
        let multiplies = self.model.optimise && self.model.prefers_inline() && self.has_wide_multiply();
        if let Some(plan) = self.plan_division(op, &left, &right).filter(|plan| plan.is_shift() || multiplies) {
            if !is_remainder(op) {
                return self.quotient(&left, plan);
            }
            if plan.is_shift() {
                return self.remainder_by_shift(&left, plan);
            }
            let quotient = self.quotient(&left, plan);
            let product = self.arithmetic(Op::Mul, &quotient, &right);
            return self.arithmetic(Op::Sub, &left, &product);
        }
        let operands = [left, right];
        // Other compilers multiply where the divisor is a constant, and so make no call.
        let stays_in_line = self.model.avoids_calls && multiplies && self.is_constant(&operands[1]);
        // Runtimes stop at two words, or at C's `long long`.
        if (top == 1 || operands[0].bits() <= 64)
            && !stays_in_line
            && let Some(result) = self.try_libcall(op, operands[0].ty, &operands)
        {
            return result;
        }
        let [left, right] = operands;
        if !is_signed(op) {
            return self.division_loop(is_remainder(op), &left, &right);
        }
        let (left_sign, right_sign) = (self.sign_mask(&left), self.sign_mask(&right));
        let (a, b) = (self.negate_if(&left, &left_sign), self.negate_if(&right, &right_sign));
        let result = self.division_loop(is_remainder(op), &a, &b);
        let sign = if is_remainder(op) { left_sign } else { self.arithmetic(Op::Xor, &left_sign, &right_sign) };
        self.negate_if(&result, &sign)
    }

    /// Long division, a bit at a time. The quotient's bits enter as the dividend's leave.
    fn division_loop(&mut self, wants_remainder: bool, dividend: &Number, divisor: &Number) -> Number {
        let (ty, words) = (dividend.ty, dividend.parts.len());
        let mut initial = dividend.parts.clone();
        initial.resize(2 * words, self.build.constant(self.word, 0));
        initial.push(self.build.constant(self.word, ty.bits.into()));
        let mut result = Parts::new();
        self.repeat(&initial, |emit, state| {
            let both = Number::new(Scalar::int(2 * ty.bits), state[..2 * words].into());
            let mut next = emit.shift_by(Op::Shl, &both, 1).parts;
            let partial = Number::new(ty, next[words..].into());
            let fits = emit.compare(Op::Uge, &partial, divisor);
            let fits = emit.convert(fits, emit.word, false);
            let mask = Number::new(ty, Parts::from_elem(emit.negated(fits), words));
            let taken = emit.arithmetic(Op::And, divisor, &mask);
            next[words..].copy_from_slice(&emit.arithmetic(Op::Sub, &partial, &taken).parts);
            next[0] = emit.build.binary(Op::Or, next[0], fits);
            result = next[usize::from(wants_remainder) * words..][..words].into();
            let left = emit.build.with_constant(Op::Add, state[2 * words], -1);
            next.push(left);
            (next, emit.build.with_constant(Op::Ne, left, 0))
        });
        Number::new(ty, result)
    }

    /// Builds a loop whose body gives the next state and whether to go round again, and carries on after it.
    pub fn repeat(&mut self, initial: &[Value], body: impl FnOnce(&mut Self, &[Value]) -> (Parts, Value)) {
        let (before, header) = self.begin_loop();
        let state: Parts = initial.iter().map(|&value| self.build.phi(self.build.ty(value))).collect();
        let (next, condition) = body(self, &state);
        let latch = self.build.block;

        for ((&phi, &first), later) in state.iter().zip(initial).zip(next) {
            self.build.function.inputs_mut(phi).extend([(before, first), (latch, later)]);
        }
        self.end_loop(header, condition);
    }

    /// Gives the block that it has ended, and the loop's header, where it goes on.
    pub fn begin_loop(&mut self) -> (Block, Block) {
        let (before, header) = (self.build.block, self.build.function.add_block());
        self.build.terminate(Terminator::Jump(header));
        self.build.block = header;
        (before, header)
    }

    pub fn end_loop(&mut self, header: Block, condition: Value) {
        let after = self.build.function.add_block();
        self.build.terminate(Terminator::Branch { condition, targets: [header, after], likelihood: None });
        self.build.block = after;
    }

    /// Divides a multiple of a constant by it: a shift, then a product with the inverse of the odd factor.
    pub fn divide_exactly(&mut self, op: Op, left: &Number, right: &Number) -> Number {
        let (signed, bits) = (is_signed(op), left.bits());
        let Some(divisor) = self.as_constant(right).filter(|&divisor| divisor != 0 && (2..=128).contains(&bits)) else {
            return self.arithmetic(op, left, right);
        };
        let (twos, spare) = (divisor.trailing_zeros(), 128 - bits);
        let odd = if signed { ((divisor << spare) as i128 >> (spare + twos)) as u128 } else { divisor >> twos };
        // Each of Newton's steps doubles the number of bits that are right.
        let inverse = (0..6).fold(odd, |guess, _| guess.wrapping_mul(2u128.wrapping_sub(guess.wrapping_mul(odd))));
        let part = self.build.ty(left.low());
        if odd != 1 && left.parts.len() == 1 {
            let by_inverse = self.cost(Op::Mul, part)
                + self.model.constant_cost(part, part.wrap(inverse as i64))
                + u32::from(twos != 0) * self.model.plain_cost();
            if by_inverse > self.cost(op, part) + self.model.constant_cost(part, part.wrap(divisor as i64)) {
                return self.arithmetic(op, left, right);
            }
        }
        let shifted = self.shift_by(if signed { Op::AShr } else { Op::LShr }, left, twos);
        if odd == 1 { shifted } else { self.arithmetic_with(Op::Mul, &shifted, inverse) }
    }

    /// How to divide by `right` without dividing, if it is a constant. Both numbers fill their parts.
    pub fn plan_division(&self, op: Op, left: &Number, right: &Number) -> Option<ByConstant> {
        let bits = left.bits();
        let divisor = self.as_constant(right).filter(|&divisor| divisor != 0 && bits <= 128)?;
        let negative = is_signed(op) && divisor >> (bits - 1) != 0;
        let magnitude = if negative { divisor.wrapping_neg() << (128 - bits) >> (128 - bits) } else { divisor };
        let zeros = self.leading_zeros(left.top());
        let signed = is_signed(op) && zeros == 0;
        let way = if magnitude.is_power_of_two() {
            Way::Shift
        } else if magnitude >> (bits - 1) != 0 {
            Way::Compare
        } else if bits > 64 {
            return None;
        } else if signed {
            Way::HighProduct(0, Reciprocal::new(magnitude, bits - 1, bits))
        } else {
            let significant = bits - zeros;
            let (low, high) =
                (Reciprocal::new(magnitude, significant, 0), Reciprocal::new(magnitude, significant, bits));
            let twos = magnitude.trailing_zeros();
            if low.multiplier >> zeros == 0 && low.shift < bits {
                Way::LowProduct(low)
            } else if high.multiplier >> bits != 0 && twos != 0 {
                Way::HighProduct(twos, Reciprocal::new(magnitude >> twos, significant - twos, bits))
            } else {
                Way::HighProduct(0, high)
            }
        };
        Some(ByConstant { signed, negative, magnitude, way })
    }

    /// What a quotient of one register costs by this plan, or a remainder if that is by a shift.
    pub fn plan_cost(&self, ty: Type, plan: ByConstant) -> u32 {
        /// The high half of a product from four products of halves.
        const BY_HALVES: u32 = 14;
        let plain = self.model.plain_cost();
        let constant = |reciprocal: Reciprocal| self.model.constant_cost(ty, ty.wrap(reciprocal.multiplier as i64));
        let main = match plan.way {
            Way::Shift if plan.signed => plain * if plan.magnitude == 2 { 3 } else { 4 },
            Way::Shift | Way::Compare => 0,
            Way::LowProduct(reciprocal) => constant(reciprocal) + self.cost(Op::Mul, ty) + plain,
            Way::HighProduct(dropped, reciprocal) => {
                let ops = if plan.signed { [Op::SMulHigh, Op::SMulWide] } else { [Op::UMulHigh, Op::UMulWide] };
                let product = match ops.into_iter().find(|&op| self.has(op, ty)) {
                    Some(op) => self.cost(op, ty),
                    None if ty != self.word => self.cost(Op::Mul, self.word),
                    None => 4 * self.cost(Op::Mul, ty) + BY_HALVES * plain,
                };
                let overflows = reciprocal.multiplier >> (u32::from(ty.bits) - u32::from(plan.signed)) != 0;
                let fixes = if plan.signed { 2 + u32::from(overflows) } else { 3 * u32::from(overflows) };
                constant(reciprocal) + product + plain * (1 + u32::from(dropped != 0) + fixes)
            }
        };
        main + u32::from(plan.negative) * plain
    }

    /// What makes a shift round a negative number towards zero.
    fn biased(&mut self, number: &Number, exponent: u32) -> Number {
        let sign = if exponent == 1 { number.clone() } else { self.sign_mask(number) };
        let bias = self.shift_by(Op::LShr, &sign, number.bits() - exponent);
        self.arithmetic(Op::Add, number, &bias)
    }

    pub fn remainder_by_shift(&mut self, number: &Number, plan: ByConstant) -> Number {
        if !plan.signed {
            return self.arithmetic_with(Op::And, number, plan.magnitude - 1);
        }
        let biased = self.biased(number, plan.magnitude.trailing_zeros());
        let multiple = self.arithmetic_with(Op::And, &biased, plan.magnitude.wrapping_neg());
        self.arithmetic(Op::Sub, number, &multiple)
    }

    pub fn quotient(&mut self, number: &Number, plan: ByConstant) -> Number {
        let (bits, exponent) = (number.bits(), plan.magnitude.trailing_zeros());
        let quotient = match plan.way {
            Way::Shift if plan.signed => {
                let biased = self.biased(number, exponent);
                self.shift_by(Op::AShr, &biased, exponent)
            }
            Way::Shift => self.shift_by(Op::LShr, number, exponent),
            Way::Compare => {
                let reaches = self.compare_with(Op::Uge, number, plan.magnitude);
                self.resize(&Number::boolean(reaches), bits, false)
            }
            Way::LowProduct(Reciprocal { multiplier, shift }) => {
                let product = self.arithmetic_with(Op::Mul, number, multiplier);
                self.shift_by(Op::LShr, &product, shift)
            }
            Way::HighProduct(_, Reciprocal { multiplier, shift }) if plan.signed => {
                let mut high = self.high_product(number, multiplier, true);
                if multiplier >> (bits - 1) != 0 {
                    high = self.arithmetic(Op::Add, &high, number);
                }
                let floor = self.shift_by(Op::AShr, &high, shift - bits);
                let negative = self.shift_by(Op::LShr, &high, bits - 1);
                self.arithmetic(Op::Add, &floor, &negative)
            }
            Way::HighProduct(dropped, Reciprocal { multiplier, shift }) => {
                let number = self.shift_by(Op::LShr, number, dropped);
                let high = self.high_product(&number, multiplier, false);
                if multiplier >> bits == 0 {
                    self.shift_by(Op::LShr, &high, shift - bits)
                } else {
                    // The multiplier's extra bit adds the number itself; halving first keeps the sum in range.
                    let gap = self.arithmetic(Op::Sub, &number, &high);
                    let half = self.shift_by(Op::LShr, &gap, 1);
                    let mean = self.arithmetic(Op::Add, &half, &high);
                    self.shift_by(Op::LShr, &mean, shift - bits - 1)
                }
            }
        };
        if plan.negative { self.negate(&quotient) } else { quotient }
    }

    fn high_product(&mut self, number: &Number, multiplier: u128, signed: bool) -> Number {
        let multiplier = self.constant(number.ty, multiplier);
        let (op, wide) = if signed { (Op::SMulHigh, Op::SMulWide) } else { (Op::UMulHigh, Op::UMulWide) };
        let ty = number.ty.in_tables();
        if number.parts.len() == 1 && (self.has(op, ty) || (ty == self.word && !self.has(wide, ty))) {
            return Number::single(number.ty, self.build.binary(op, number.low(), multiplier.low()));
        }
        self.whole_product(number, &multiplier, signed).1
    }
}

#[cfg(test)]
mod tests {
    use super::Reciprocal;

    #[test]
    fn reciprocals_divide_every_ten_bit_number() {
        for divisor in (3..512u128).filter(|divisor| !divisor.is_power_of_two()) {
            let Reciprocal { multiplier, shift } = Reciprocal::new(divisor, 10, 10);
            assert!(multiplier < 1 << 11);
            assert!((0..1024).all(|number| (number * multiplier) >> shift == number / divisor));

            let Reciprocal { multiplier, shift } = Reciprocal::new(divisor, 9, 10);
            assert!(multiplier < 1 << 10);
            for number in -512..512i128 {
                let floor = (number * multiplier as i128) >> shift;
                assert_eq!(floor + i128::from(floor < 0), number / divisor as i128);
            }
        }
    }
}
