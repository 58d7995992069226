//! Shifts and rotations of integers of any width, and the operations that move or count their bits.

use super::emitter::{Emitter, Number, Parts, Scalar, Upper};
use super::steps::widened;
use crate::ir::lir::Value;
use smallvec::smallvec;
use tdl_tables::{Goal, Op};

impl Emitter<'_> {
    pub fn shift(&mut self, op: Op, number: &Number, amount: &Number) -> Number {
        if let Some(amount) = self.as_constant(amount) {
            return self.shift_by(op, number, amount.min(number.bits().into()) as u32);
        }
        let words = self.shifted_parts(op, number);
        let amount = if amount.parts.len() == 1 {
            // A valid amount is not negative, so either extension will do.
            let signed = !self.is_extended(amount, false) && self.is_extended(amount, true);
            self.extended_top(amount, signed)
        } else {
            amount.low()
        };
        let parts = match words.len() {
            1 => smallvec![self.build.binary(op, words[0], amount)],
            2 => self.shift_two_words(op, words, amount),
            _ => self.shift_many_words(op, words, amount),
        };
        Number { ty: number.ty, parts, upper: Upper { zeros: op == Op::LShr, signs: op == Op::AShr } }
    }

    fn shifted_parts(&mut self, op: Op, number: &Number) -> Parts {
        if op == Op::Shl { number.parts.clone() } else { self.extended(number, op == Op::AShr) }
    }

    pub fn shift_by(&mut self, op: Op, number: &Number, amount: u32) -> Number {
        if amount == 0 {
            return number.clone();
        }
        if amount >= number.bits() {
            return self.constant(number.ty, 0);
        }
        let mut words = self.shifted_parts(op, number);
        let upper = Upper { zeros: op == Op::LShr, signs: op != Op::Shl };
        if let [value] = words[..] {
            return Number { upper, ..Number::single(number.ty, self.build.with_constant(op, value, amount.into())) };
        }
        if op == Op::Shl && amount == 1 && words.len() == 2 && self.has(Op::AddWide, self.word) {
            return self.arithmetic(Op::Add, number, number);
        }
        let rest = amount % self.word_bits;
        if words.len() == 2 && amount == rest && self.prefers_wide_shift(op, rest) {
            let amount = self.build.constant(self.word, amount.into());
            let (low, high) = self.build.pair(widened(op), self.word, &[words[0], words[1], amount]);
            return Number { ty: number.ty, parts: smallvec![low, high], upper };
        }
        // From here on the words are in the order in which bits leave.
        let fill = self.fill(words[words.len() - 1], op == Op::AShr);
        let (along, against) = if op == Op::Shl { (Op::Shl, Op::LShr) } else { (Op::LShr, Op::Shl) };
        if op == Op::Shl {
            words.reverse();
        }
        let (skipped, bits) = ((amount / self.word_bits) as usize, i64::from(amount % self.word_bits));
        let mut parts = Parts::new();
        for index in skipped..words.len() {
            parts.push(match words.get(index + 1) {
                _ if bits == 0 => words[index],
                None => self.build.with_constant(op, words[index], bits),
                Some(&next) => {
                    let kept = self.build.with_constant(along, words[index], bits);
                    let entering = self.build.with_constant(against, next, i64::from(self.word_bits) - bits);
                    self.build.binary(Op::Or, kept, entering)
                }
            });
        }
        parts.resize(words.len(), fill);
        if op == Op::Shl {
            parts.reverse();
        }
        Number { ty: number.ty, parts, upper }
    }

    fn shift_two_words(&mut self, op: Op, words: Parts, amount: Value) -> Parts {
        let known = self.build.known(amount);
        let whole_word = u64::from(self.word_bits);
        if known.ones & whole_word != 0 {
            let rest = self.build.with_constant(Op::And, amount, whole_word as i64 - 1);
            let fill = self.fill(words[1], op == Op::AShr);
            return match op {
                Op::Shl => smallvec![fill, self.build.binary(op, words[0], rest)],
                _ => smallvec![self.build.binary(op, words[1], rest), fill],
            };
        }
        if known.zeros & whole_word != 0 && self.model.goal != Goal::MinSize {
            return self.shift_within_words(op, words, amount);
        }

        let (low, high) = self.build.pair(widened(op), self.word, &[words[0], words[1], amount]);
        smallvec![low, high]
    }

    /// Moves whole words by each bit of the amount in turn, and then shifts by what is left.
    fn shift_many_words(&mut self, op: Op, mut words: Parts, amount: Value) -> Parts {
        let fill = self.fill(words[words.len() - 1], op == Op::AShr);
        let mut step = 1;
        while step < words.len() {
            let bit = self.build.with_constant(Op::And, amount, step as i64 * i64::from(self.word_bits));
            let moves = self.build.with_constant(Op::Ne, bit, 0);
            words = (0..words.len())
                .map(|index| {
                    let from = if op == Op::Shl { index.wrapping_sub(step) } else { index + step };
                    self.build.select(moves, words.get(from).copied().unwrap_or(fill), words[index])
                })
                .collect();
            step *= 2;
        }
        let rest = self.build.with_constant(Op::And, amount, i64::from(self.word_bits) - 1);
        self.shift_within_words(op, words, rest)
    }

    /// For an amount below one word.
    fn shift_within_words(&mut self, op: Op, words: Parts, amount: Value) -> Parts {
        let (along, against) = if op == Op::Shl { (Op::Shl, Op::LShr) } else { (Op::LShr, Op::Shl) };
        // The bits that cross into a neighbour move in two steps, as one step could be a whole word.
        let others = self.build.with_constant(Op::Xor, amount, i64::from(self.word_bits) - 1);
        (0..words.len())
            .map(|index| match words.get(if op == Op::Shl { index.wrapping_sub(1) } else { index + 1 }) {
                None => self.build.binary(op, words[index], amount),
                Some(&next) => {
                    let kept = self.build.binary(along, words[index], amount);
                    let entering = self.build.with_constant(against, next, 1);
                    let entering = self.build.binary(against, entering, others);
                    self.build.binary(Op::Or, kept, entering)
                }
            })
            .collect()
    }

    /// Shifts `high:low` by an amount modulo the width, and keeps the half that bits move into.
    pub fn funnel_shift(&mut self, leftwards: bool, high: &Number, low: &Number, amount: &Number) -> Number {
        let bits = high.bits();
        let part = self.build.ty(high.low());
        let rotates = high.parts == low.parts && bits == part.bits.into();
        if let Some(amount) = self.as_constant(amount) {
            let amount = (amount % u128::from(bits)) as u32;
            let right = if leftwards { bits - amount } else { amount };
            if rotates && amount != 0 {
                return Number::single(high.ty, self.build.with_constant(Op::RotR, high.low(), right.into()));
            }
            let (upper, lower) = (self.shift_by(Op::Shl, high, bits - right), self.shift_by(Op::LShr, low, right));
            return self.arithmetic(Op::Or, &upper, &lower);
        }
        if rotates {
            let amount = if leftwards { self.negated(amount.low()) } else { amount.low() };
            return Number::single(high.ty, self.build.binary(Op::RotR, high.low(), amount));
        }
        if bits == 1 {
            return if leftwards { high.clone() } else { low.clone() };
        }
        let last = self.constant(high.ty, (bits - 1).into());
        let (amount, others) = if bits.is_power_of_two() {
            let amount = self.arithmetic(Op::And, amount, &last);
            (amount.clone(), self.arithmetic(Op::Xor, &amount, &last))
        } else {
            let amount = self.arithmetic_with(Op::URem, amount, bits.into());
            (amount.clone(), self.arithmetic(Op::Sub, &last, &amount))
        };
        let (along, kept, against, entering) =
            if leftwards { (Op::Shl, high, Op::LShr, low) } else { (Op::LShr, low, Op::Shl, high) };
        let kept = self.shift(along, kept, &amount);
        let entering = self.shift_by(against, entering, 1);
        let entering = self.shift(against, &entering, &others);
        self.arithmetic(Op::Or, &kept, &entering)
    }

    /// `clz`, `ctz` or `popcount`. Unless `of_zero`, the result for zero does not matter.
    pub fn count(&mut self, op: Op, number: &Number, of_zero: bool) -> Number {
        let part = self.build.ty(number.low());
        let (top, top_bits) = (number.parts.len() - 1, self.top_bits(number));
        let spare = i64::from(u32::from(part.bits) - top_bits);
        let mut words = number.parts.clone();
        let mut excess = 0;
        match op {
            _ if spare == 0 => {}
            Op::Ctz if of_zero => words[top] = self.build.with_constant(Op::Or, words[top], 1 << top_bits),
            Op::Ctz => {}
            Op::Clz if top == 0 && !of_zero => words[0] = self.build.with_constant(Op::Shl, words[0], spare),
            _ => (words, excess) = (self.extended(number, false), if op == Op::Clz { spare } else { 0 }),
        }
        if op == Op::Ctz {
            words.reverse();
        }
        let mut total = self.build.op(op, part, &[words[0]]);
        for &word in &words[1..] {
            let here = self.build.op(op, part, &[word]);
            total = if op == Op::Popcount {
                self.build.binary(Op::Add, total, here)
            } else {
                let beyond = self.build.with_constant(Op::Add, total, part.bits.into());
                let stops = self.build.with_constant(Op::Ne, word, 0);
                self.build.select(stops, here, beyond)
            };
        }
        let total = self.build.with_constant(Op::Add, total, -excess);
        let mut result = self.resize(&self.whole(total), number.bits(), false);
        result.upper.zeros = true;
        result
    }

    /// `byte_swap` or `bit_reverse`.
    pub fn reverse(&mut self, op: Op, number: &Number) -> Number {
        let part = self.build.ty(number.low());
        if op == Op::ByteSwap && (number.parts.len() == 1 || number.bits().is_multiple_of(self.word_bits)) {
            let bytes = number.ty.bytes().min(self.word.bytes());
            let words = number.parts.iter().rev().map(|&word| self.reassembled_backwards(word, bytes));
            if let Some(parts) = words.collect() {
                return Number::new(number.ty, parts);
            }
        }
        if op == Op::ByteSwap && number.bits() == 16 && !self.has(op, part) {
            let (upper, lower) = (self.shift_by(Op::Shl, number, 8), self.shift_by(Op::LShr, number, 8));
            return self.arithmetic(Op::Or, &upper, &lower);
        }
        let parts: Parts = number.parts.iter().rev().map(|&word| self.build.op(op, part, &[word])).collect();
        let padded = Number::new(Scalar::int(parts.len() as u32 * u32::from(part.bits)), parts);
        let lowered = self.shift_by(Op::LShr, &padded, padded.bits() - number.bits());
        Number::new(number.ty, lowered.parts)
    }

    /// The `bits` bits of an integer from `position` up.
    pub fn extract(&mut self, number: &Number, position: u32, bits: u32) -> Number {
        let (first, last) = (position / self.word_bits, (position + bits - 1) / self.word_bits);
        let parts: Parts = number.parts[first as usize..=last as usize].into();
        let window = Number::new(Scalar::int(parts.len() as u32 * u32::from(self.build.ty(parts[0]).bits)), parts);
        let lowered = self.shift_by(Op::LShr, &window, position % self.word_bits);
        self.resize(&lowered, bits, false)
    }

    /// The integer that has the same bits in memory as these lanes.
    pub fn pack(&mut self, lane: Scalar, parts: &[Value]) -> Number {
        let lanes = parts.chunks(self.shape(lane).1);
        let count = lanes.len() as u32;
        let mut packed = self.constant(Scalar::int(lane.bits * count), 0);
        let part = self.build.ty(packed.low());
        for (index, parts) in (0..).zip(lanes) {
            let bits = self.bits_of(&Number::new(lane, parts.into()));
            let start = lane.bits * if self.model.target.big_endian { count - 1 - index } else { index };
            let is_highest = start + lane.bits == packed.bits();
            let words = if is_highest { bits.parts } else { self.extended(&bits, false) };
            for (done, word) in (0..).step_by(self.word_bits as usize).zip(words) {
                let word = self.convert(word, part, false);
                let (at, shift) = (((start + done) / self.word_bits) as usize, (start + done) % self.word_bits);
                let raised = self.build.with_constant(Op::Shl, word, shift.into());
                packed.parts[at] = self.build.binary(Op::Or, packed.parts[at], raised);
                if shift + (lane.bits - done).min(self.word_bits) > self.word_bits {
                    let spilled = self.build.with_constant(Op::LShr, word, (self.word_bits - shift).into());
                    packed.parts[at + 1] = self.build.binary(Op::Or, packed.parts[at + 1], spilled);
                }
            }
        }
        packed
    }

    /// The inverse of [`Emitter::pack`].
    pub fn unpack(&mut self, lane: Scalar, packed: &Number) -> Parts {
        let count = packed.bits() / lane.bits;
        let mut parts = Parts::new();
        for index in 0..count {
            let start = lane.bits * if self.model.target.big_endian { count - 1 - index } else { index };
            let bits = self.extract(packed, start, lane.bits);
            parts.extend(self.with_bits(lane, bits).parts);
        }
        parts
    }
}
