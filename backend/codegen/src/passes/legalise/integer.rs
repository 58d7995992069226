//! Addition, logic and comparison of integers of any width.

use super::emitter::{Emitter, Number, Parts, Upper};
use crate::ir::lir::Value;
use tdl_tables::{Goal, Op, Signature};

impl Emitter<'_> {
    /// Any operation from two integers of one width to a third.
    pub fn arithmetic(&mut self, op: Op, left: &Number, right: &Number) -> Number {
        match op {
            Op::Add | Op::Sub if left.bits() == 1 => self.bitwise(Op::Xor, left, right),
            Op::Mul if left.bits() == 1 => self.bitwise(Op::And, left, right),
            Op::Shl | Op::LShr | Op::AShr | Op::UDiv | Op::SDiv if left.bits() == 1 => left.clone(),
            Op::URem | Op::SRem if left.bits() == 1 => self.constant(left.ty, 0),
            Op::Add | Op::Sub | Op::Mul if left.parts.len() == 1 => {
                let (a, b) = (self.small_if_constant(left), self.small_if_constant(right));
                Number::single(left.ty, self.build.binary(op, a, b))
            }
            Op::Add | Op::Sub => self.add_words(op, left, right),
            Op::Mul => self.multiply_words(left, right),
            Op::Shl | Op::LShr | Op::AShr => self.shift(op, left, right),
            Op::UDiv | Op::SDiv | Op::URem | Op::SRem => self.divide(op, left, right),
            Op::UMin | Op::UMax | Op::SMin | Op::SMax => self.extremum(op, left, right),
            _ => self.bitwise(op, left, right),
        }
    }

    pub fn arithmetic_with(&mut self, op: Op, left: &Number, right: u128) -> Number {
        let right = self.constant(left.ty, right);
        self.arithmetic(op, left, &right)
    }

    /// An operation that the source promises does not wrap in the ways that `exact` names. Extended operands then
    /// give an extended result.
    pub fn arithmetic_without_wrap(&mut self, op: Op, left: &Number, right: &Number, exact: Upper) -> Number {
        if left.parts.len() == 1 && left.bits() > 1 && left.bits() < self.build.ty(left.low()).bits.into() {
            for (promised, signed) in [(exact.zeros, false), (exact.signs, true)] {
                if promised && self.is_extended(left, signed) && self.is_extended(right, signed) {
                    let (a, b) = (self.extended_top(left, signed), self.extended_top(right, signed));
                    let result = Number::single(left.ty, self.build.binary(op, a, b));
                    return Number { upper: Upper { zeros: !signed, signs: signed }, ..result };
                }
            }
        }
        self.arithmetic(op, left, right)
    }

    /// The top part; if that is a constant, with the upper bits that bring it nearest to zero.
    fn small_if_constant(&mut self, number: &Number) -> Value {
        match self.build.function.constant(number.top()) {
            Some(_) => self.extended_top(number, true),
            None => number.top(),
        }
    }

    fn bitwise(&mut self, op: Op, left: &Number, right: &Number) -> Number {
        let mut operands = right.parts.clone();
        if op == Op::Xor && right.bits() > 1 {
            let top = self.small_if_constant(right);
            if self.build.function.constant(top) == Some(-1) {
                operands[right.parts.len() - 1] = top;
            }
        }
        Number::new(left.ty, left.parts.iter().zip(operands).map(|(&a, b)| self.build.binary(op, a, b)).collect())
    }

    pub fn complement(&mut self, number: &Number) -> Number {
        let ones = self.all_ones(number.ty);
        self.bitwise(Op::Xor, number, &ones)
    }

    pub fn negate(&mut self, number: &Number) -> Number {
        let zero = self.constant(number.ty, 0);
        self.arithmetic(Op::Sub, &zero, number)
    }

    /// Adds or subtracts two words at a time, and finds the carry between pairs by comparing.
    fn add_words(&mut self, op: Op, left: &Number, right: &Number) -> Number {
        let wide = if op == Op::Add { Op::AddWide } else { Op::SubWide };
        let zero = self.build.constant(self.word, 0);
        let mut parts = Parts::new();
        let mut carry = None;
        for (a, b) in left.parts.chunks(2).zip(right.parts.chunks(2)) {
            if a.len() == 1 {
                let sum = self.build.binary(op, a[0], b[0]);
                parts.push(self.build.binary(op, sum, carry.unwrap_or(zero)));
                break;
            }
            let last = parts.len() + 2 == left.parts.len();
            let mut total = [a[0], a[1]];
            let mut carried = None;
            for term in [Some([b[0], b[1]]), carry.map(|carry| [carry, zero])].into_iter().flatten() {
                let (low, high) = match () {
                    _ if self.is_zero(term[0]) => (total[0], self.build.binary(op, total[1], term[1])),
                    _ if op == Op::Add && self.is_zero(total[0]) => (term[0], self.build.binary(op, total[1], term[1])),
                    _ => self.build.pair(wide, self.word, &[total[0], total[1], term[0], term[1]]),
                };
                if !last {
                    let out = self.below(if op == Op::Add { [low, high] } else { total }, term, false);
                    carried = Some(carried.map_or(out, |earlier| self.build.binary(Op::Or, earlier, out)));
                }
                total = [low, high];
            }
            parts.extend(total);
            carry = carried.map(|carried| self.convert(carried, self.word, false));
        }
        Number::new(left.ty, parts)
    }

    fn below(&mut self, a: [Value; 2], b: [Value; 2], signed: bool) -> Value {
        self.build.op(if signed { Op::SltWide } else { Op::UltWide }, self.model.boolean, &[a[0], a[1], b[0], b[1]])
    }

    /// Whether to extend by the sign, where either extension keeps equality and unsigned order.
    fn prefers_signs(&self, left: &Number, right: &Number) -> bool {
        let paid = |signed| [left, right].into_iter().filter(|number| !self.is_extended(number, signed)).count();
        let for_zeros = paid(false);
        // Where 32-bit values are wanted with their sign, that extension is likelier to cost nothing.
        let leaning =
            usize::from(left.bits() == 32 && self.model.promoted_bits().is_some() && self.has(Op::LoadS32, self.word));
        for_zeros > 0 && paid(true) < for_zeros + leaning
    }

    pub fn compare(&mut self, op: Op, left: &Number, right: &Number) -> Value {
        let signed = matches!(op, Op::Slt | Op::Sle | Op::Sgt | Op::Sge) || self.prefers_signs(left, right);
        if left.parts.len() == 1 {
            let (a, b) = (self.extended_top(left, signed), self.extended_top(right, signed));
            return self.build.binary(op, a, b);
        }
        let (a, b) = (self.extended(left, signed), self.extended(right, signed));
        match op {
            Op::Eq | Op::Ne => self.equality(op, &a, &b),
            _ => self.order(op, &a, &b),
        }
    }

    pub fn compare_with(&mut self, op: Op, left: &Number, right: u128) -> Value {
        let right = self.constant(left.ty, right);
        self.compare(op, left, &right)
    }

    fn equality(&mut self, op: Op, a: &[Value], b: &[Value]) -> Value {
        let differing: Vec<_> = a.iter().copied().zip(b.iter().copied()).filter(|(a, b)| a != b).collect();
        if let [(a, b)] = differing[..] {
            return self.build.binary(op, a, b);
        }
        let ones = differing.iter().all(|&(_, b)| self.build.function.constant(b) == Some(-1));
        let neutral = self.build.constant(self.word, -i64::from(ones));
        let mut all = neutral;
        for (a, b) in differing {
            let (combine, term) = if ones { (Op::And, a) } else { (Op::Or, self.build.binary(Op::Xor, a, b)) };
            all = if all == neutral { term } else { self.build.binary(combine, all, term) };
        }
        self.build.binary(op, all, neutral)
    }

    fn order(&mut self, op: Op, a: &[Value], b: &[Value]) -> Value {
        let top = a.len() - 1;
        if top == 0 {
            return self.build.binary(op, a[0], b[0]);
        }
        let strict = matches!(op, Op::Ult | Op::Slt | Op::Ugt | Op::Sgt);
        let swapped = matches!(op, Op::Ugt | Op::Sgt | Op::Ule | Op::Sle);
        let signed = matches!(op, Op::Slt | Op::Sle | Op::Sgt | Op::Sge);
        // A low word at the end of its range cannot tip the balance.
        if self.build.function.constant(b[0]) == Some(-i64::from(swapped)) {
            return self.order(op, &a[1..], &b[1..]);
        }
        if a[top] == b[top] {
            let unsigned = [[Op::Uge, Op::Ult], [Op::Ule, Op::Ugt]][usize::from(swapped)][usize::from(strict)];
            return self.order(unsigned, &a[..top], &b[..top]);
        }
        let (a, b) = if swapped { (b, a) } else { (a, b) };
        let mut operands = [a[0], a[1], b[0], b[1]];
        for index in 2..=top {
            // The verdict on the lower words stands in for them.
            let lower = self.build.op(Op::UltWide, self.model.boolean, &operands);
            operands = [self.build.constant(self.word, 0), a[index], self.convert(lower, self.word, false), b[index]];
        }
        let wide = [[Op::UgeWide, Op::UltWide], [Op::SgeWide, Op::SltWide]][usize::from(signed)][usize::from(strict)];
        self.build.op(wide, self.model.boolean, &operands)
    }

    fn extremum(&mut self, op: Op, left: &Number, right: &Number) -> Number {
        if left.parts.len() == 1 && left.bits() > 1 {
            let signed = matches!(op, Op::SMin | Op::SMax) || self.prefers_signs(left, right);
            let (a, b) = (self.extended_top(left, signed), self.extended_top(right, signed));
            let result = Number::single(left.ty, self.build.binary(op, a, b));
            return Number { upper: Upper { zeros: !signed, signs: signed }, ..result };
        }
        let test = match op {
            Op::UMin => Op::Ult,
            Op::UMax => Op::Ugt,
            Op::SMin => Op::Slt,
            _ => Op::Sgt,
        };
        let first = self.compare(test, left, right);
        self.select(first, left, right)
    }

    /// All ones if the number is negative, or else zero.
    pub fn sign_mask(&mut self, number: &Number) -> Number {
        if number.bits() == 1 { number.clone() } else { self.shift_by(Op::AShr, number, number.bits() - 1) }
    }

    /// The number, negated if the mask is all ones.
    pub fn negate_if(&mut self, number: &Number, mask: &Number) -> Number {
        let flipped = self.arithmetic(Op::Xor, number, mask);
        self.arithmetic(Op::Sub, &flipped, mask)
    }

    /// Where size comes first and a test may come free with the flags, skipping a negation beats a longer sequence.
    fn magnitude(&mut self, value: Value) -> Value {
        let (model, ty) = (self.model, self.build.ty(value));
        let signature = Signature { op: Op::Abs, result: ty, operand: ty };
        let is_short = model.is_native(signature) && model.operation_cost(signature) <= 2 * model.plain_cost();
        if is_short || model.goal != Goal::MinSize || model.flags.is_empty() {
            return self.build.op(Op::Abs, ty, &[value]);
        }
        let zero = self.build.constant(ty, 0);
        let (is_negative, negated) = (self.build.binary(Op::Slt, value, zero), self.build.binary(Op::Sub, zero, value));
        self.build.select(is_negative, negated, value)
    }

    pub fn absolute(&mut self, number: &Number) -> Number {
        if number.parts.len() == 1 && number.bits() > 1 {
            let value = self.extended_top(number, true);
            let result = Number::single(number.ty, self.magnitude(value));
            return Number { upper: Upper { zeros: true, signs: false }, ..result };
        }
        let mask = self.sign_mask(number);
        self.negate_if(number, &mask)
    }
}
