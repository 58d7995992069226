//! Operations on floats: nodes where the target has registers for them, libcalls on their bits where it has not.

use super::emitter::{Emitter, Number, Parts, Scalar};
use crate::ir::lir::Value;
use smallvec::{SmallVec, smallvec};
use tdl_tables::{InstructionId, Op, Operand, OperandKind, Signature, Type};

const SINGLE: Scalar = Scalar::float(32);

fn fraction_bits(ty: Scalar) -> u32 {
    match ty.bits {
        16 => 10,
        32 => 23,
        64 => 52,
        _ => 112,
    }
}

/// The bits of two to this power, or of infinity if that is too large.
fn power_of_two(ty: Scalar, power: u32) -> u128 {
    let infinite = (1 << (ty.bits - 1 - fraction_bits(ty))) - 1;
    (infinite / 2 + u128::from(power)).min(infinite) << fraction_bits(ty)
}

impl Emitter<'_> {
    /// Whether the target has a way between a float register and two words, other than through memory.
    fn converts(&self, op: Op, result: Type, operand: Type) -> bool {
        let signature = Signature { op, result, operand };
        self.model.is_native(signature) || self.model.lowerings(signature).next().is_some()
    }

    /// The bits of a value in a float register.
    pub fn out_of_float_register(&mut self, value: Value) -> Number {
        let ty = Scalar::int(self.build.ty(value).bits.into());
        match self.shape(ty) {
            (part, 1) => Number::single(ty, self.build.op(Op::Bitcast, part, &[value])),
            (part, 2)
                if !self.converts(Op::Split, part, self.build.ty(value))
                    && self.build.function.constant(value).is_none() =>
            {
                let place = self.temporary(ty.bytes(), ty.bytes());
                self.store(&self.whole(value), place);
                self.load(ty, place)
            }
            (part, 2) => {
                let (low, high) = self.build.pair(Op::Split, part, &[value]);
                Number::new(ty, smallvec![low, high])
            }
            _ => self.fail_with(ty, "a float register of more than two words is not supported"),
        }
    }

    /// A float of this type whose low bits are the integer's.
    pub fn in_float_register(&mut self, ty: Type, bits: &Number) -> Value {
        let (part, count) = self.shape(Scalar::int(ty.bits.into()));
        let mut words: Parts = bits.parts.iter().map(|&word| self.convert(word, part, false)).collect();
        words.resize(count, self.build.undefined(part));
        if count > 2 {
            self.fail("a float register of more than two words is not supported");
            return self.build.undefined(ty);
        }
        let whole = Number::new(Scalar::int(ty.bits.into()), words.clone());
        if count == 2 && !self.converts(Op::Join, ty, part) && !self.is_constant(&whole) {
            let place = self.temporary(ty.bytes(), ty.bytes());
            self.store(&whole, place);
            return self.build.load(Op::Load, ty, place.address, place.memory);
        }
        self.build.op(if count == 1 { Op::Bitcast } else { Op::Join }, ty, &words)
    }

    /// The integer with the same bits as a number.
    pub fn bits_of(&mut self, number: &Number) -> Number {
        match self.is_hard(number.ty) {
            true => self.out_of_float_register(number.low()),
            false => Number { ty: Scalar::int(number.bits()), ..number.clone() },
        }
    }

    /// The number of this type with the same bits as an integer.
    pub fn with_bits(&mut self, ty: Scalar, bits: Number) -> Number {
        match self.is_hard(ty) {
            true => Number::single(ty, self.in_float_register(ty.in_tables(), &bits)),
            false => Number::new(ty, bits.parts),
        }
    }

    pub fn float_constant(&mut self, ty: Scalar, bits: u128) -> Number {
        if ty.bits <= 64 {
            return self.constant(ty, bits);
        }
        let bits = self.constant(Scalar::int(ty.bits), bits);
        self.with_bits(ty, bits)
    }

    pub fn power_of_two(&mut self, ty: Scalar, power: u32) -> Number {
        self.float_constant(ty, power_of_two(ty, power))
    }

    /// Whether arithmetic at this type goes through single precision.
    fn is_promoted(&self, ty: Scalar) -> bool {
        ty == Scalar::float(16) && !self.is_hard(ty)
    }

    fn promoted(&mut self, number: &Number) -> Number {
        if self.is_promoted(number.ty) { self.convert_float(number, SINGLE) } else { number.clone() }
    }

    /// Whether a number is one value of its own type.
    fn is_direct(&self, ty: Scalar) -> bool {
        self.shape(ty) == (ty.in_tables(), 1)
    }

    fn node_or_libcall(&mut self, op: Op, ty: Scalar, operands: &[Number]) -> Option<Number> {
        let signature = Signature { op, result: ty.in_tables(), operand: operands[0].ty.in_tables() };
        if self.is_direct(ty)
            && self.is_direct(operands[0].ty)
            && (self.model.is_native(signature) || self.model.lowerings(signature).next().is_some())
        {
            let values: Parts = operands.iter().map(Number::low).collect();
            return Some(Number::single(ty, self.build.op(op, ty.in_tables(), &values)));
        }
        self.try_libcall(op, ty, operands)
    }

    fn required(&mut self, op: Op, ty: Scalar, operands: &[Number]) -> Number {
        self.node_or_libcall(op, ty, operands).unwrap_or_else(|| {
            self.fail_with(ty, format!("the target has no `{}` from {} to {ty}", op.name(), operands[0].ty))
        })
    }

    /// An operation whose operands and result are floats of one type.
    pub fn float_arithmetic(&mut self, op: Op, operands: &[Number]) -> Number {
        let ty = operands[0].ty;
        if matches!(op, Op::FNeg | Op::FAbs) && !(self.is_hard(ty) && self.has(op, ty.in_tables())) {
            let (bits, sign) = (self.bits_of(&operands[0]), 1u128 << (ty.bits - 1));
            let changed = match op {
                Op::FNeg => self.arithmetic_with(Op::Xor, &bits, sign),
                _ => self.arithmetic_with(Op::And, &bits, sign - 1),
            };
            return self.with_bits(ty, changed);
        }
        if self.is_promoted(ty) {
            // A fused product needs more than single precision to be rounded only once.
            let wider = if op == Op::FMulAdd { Scalar::float(64) } else { SINGLE };
            let operands: SmallVec<[_; 3]> = operands.iter().map(|half| self.convert_float(half, wider)).collect();
            let result = self.float_arithmetic(op, &operands);
            return self.convert_float(&result, ty);
        }
        let name = match op {
            Op::FSqrt => "sqrt",
            Op::FMulAdd => "fma",
            Op::FMin => "fmin",
            Op::FMax => "fmax",
            Op::FFloor => "floor",
            Op::FCeil => "ceil",
            Op::FTrunc => "trunc",
            Op::FRound => "round",
            Op::FRoundEven => "roundeven",
            _ => return self.required(op, ty, operands),
        };
        self.node_or_libcall(op, ty, operands).unwrap_or_else(|| self.call_libm(name, ty, operands, true))
    }

    /// Calls the variant of a function of C's mathematical library that suits the first operand.
    pub fn call_libm(&mut self, name: &str, result: Scalar, operands: &[Number], pure: bool) -> Number {
        let half = Scalar::float(16);
        let widen =
            |number: &Number| if number.ty == half { self.convert_float(number, SINGLE) } else { number.clone() };
        let operands: SmallVec<[_; 3]> = operands.iter().map(widen).collect();
        let suffix = match operands[0].bits() {
            32 => "f",
            64 => "",
            _ => "l",
        };
        let name = format!("{name}{suffix}");
        let returned = self.call_runtime(&name, if result == half { SINGLE } else { result }, &operands, pure);
        if result == half { self.convert_float(&returned, half) } else { returned }
    }

    pub fn multiply_add(&mut self, operands: &[Number]) -> Number {
        let ty = operands[0].ty;
        let cost = |op| self.cost(op, ty.in_tables());
        if self.is_hard(ty)
            && self.has(Op::FMulAdd, ty.in_tables())
            && !(self.model.pipeline.is_some() && cost(Op::FMulAdd) > cost(Op::FMul) + cost(Op::FAdd))
        {
            return self.float_arithmetic(Op::FMulAdd, operands);
        }
        let product = self.float_arithmetic(Op::FMul, &operands[..2]);
        self.float_arithmetic(Op::FAdd, &[product, operands[2].clone()])
    }

    /// A float to a constant power, by squaring, if that is short or else wanted.
    pub fn constant_power(&mut self, base: &Number, exponent: &Number) -> Option<Number> {
        /// Under a goal of size, as other compilers have it.
        const MOST_PRODUCTS: u32 = 5;
        let exponent = Type::int(exponent.bits().min(64) as u8).wrap(self.as_constant(exponent)? as i64);
        let magnitude = exponent.unsigned_abs();
        let top = magnitude.checked_ilog2()?;
        (self.model.prefers_inline() || top + magnitude.count_ones() - 1 <= MOST_PRODUCTS).then_some(())?;
        let (mut square, mut power) = (base.clone(), None::<Number>);
        for bit in 0..=top {
            if magnitude >> bit & 1 != 0 {
                let times = |power| self.float_arithmetic(Op::FMul, &[power, square.clone()]);
                power = Some(power.map_or_else(|| square.clone(), times));
            }
            square = self.float_arithmetic(Op::FMul, &[square.clone(), square]);
        }
        let one = self.power_of_two(base.ty, 0);
        Some(if exponent < 0 { self.float_arithmetic(Op::FDiv, &[one, power?]) } else { power? })
    }

    pub fn convert_float(&mut self, number: &Number, to: Scalar) -> Number {
        if number.ty == to {
            return number.clone();
        }
        let number = if to == SINGLE { number.clone() } else { self.promoted(number) };
        self.convert_half(&number, to).unwrap_or_else(|| self.required(Op::FConvert, to, &[number]))
    }

    /// Converts to or from a half by an instruction that keeps it in the low bits of a single's register.
    fn convert_half(&mut self, number: &Number, to: Scalar) -> Option<Number> {
        let (name, types) = match (self.is_promoted(number.ty), self.is_promoted(to)) {
            (true, _) if self.is_hard(to) => ("llvm.convert.from.fp16", [to, SINGLE]),
            (_, true) if self.is_hard(number.ty) => ("llvm.convert.to.fp16", [SINGLE, number.ty]),
            _ => return None,
        };
        let target = self.model.target;
        let suits = |&id: &InstructionId| match *target[id].operands {
            [Operand { kind: OperandKind::Output(output), .. }, Operand { kind: OperandKind::Input(input), .. }] => {
                target[id].intrinsic == Some(name)
                    && [output, input].map(|class| Scalar::from(target[class].ty)) == types
                    && self.model.subtarget.has(id)
            }
            _ => false,
        };
        let inst = tdlc_machine::Inst::new((0..target.instructions.len() as u16).map(InstructionId).find(suits)?);
        if self.is_hard(to) {
            let half = self.in_float_register(Type::F32, number);
            return Some(Number::single(to, self.instruction(inst, 0b11, &[half])[0]));
        }
        let half = self.instruction(inst, 0b11, &[number.low()])[0];
        let bits = self.out_of_float_register(half);
        Some(Number::new(to, self.resize(&bits, to.bits, false).parts))
    }

    /// The width at which to convert between a float and an integer of this many bits.
    fn conversion_bits(&self, bits: u32, float: Scalar) -> u32 {
        let bits = bits.next_power_of_two().max(32);
        match self.shape(Scalar::int(bits)) {
            (part, 1) if self.is_hard(float) => part.bits.into(),
            _ => bits,
        }
    }

    pub fn float_to_integer(&mut self, number: &Number, bits: u32, signed: bool) -> Number {
        let number = self.promoted(number);
        let wide = Scalar::int(self.conversion_bits(bits, number.ty));
        let op = if signed || bits < wide.bits { Op::FloatToSigned } else { Op::FloatToUnsigned };
        let converted = self.required(op, wide, &[number]);
        let mut result = self.resize(&converted, bits, signed);
        (result.upper.zeros, result.upper.signs) = (!signed, signed && bits > 1);
        result
    }

    pub fn integer_to_float(&mut self, number: &Number, to: Scalar, signed: bool) -> Number {
        if number.bits() == 1 && !self.is_hard(to) {
            let one = power_of_two(to, 0) | u128::from(signed) << (to.bits - 1);
            let [one, zero] = [one, 0].map(|bits| self.float_constant(to, bits));
            return self.select(number.low(), &one, &zero);
        }
        let direct = if self.is_promoted(to) { SINGLE } else { to };
        let bits = self.conversion_bits(number.bits(), direct);
        let number = self.resize(number, bits, signed);
        let result = self.required(if signed { Op::SignedToFloat } else { Op::UnsignedToFloat }, direct, &[number]);
        self.convert_float(&result, to)
    }

    /// Converts to an integer, clamping to its range; a NaN gives zero.
    pub fn float_to_integer_saturating(&mut self, number: &Number, bits: u32, signed: bool) -> Number {
        let (number, ty) = (self.promoted(number), Scalar::int(bits));
        let converted = Number::new(ty, self.float_to_integer(&number, bits, signed).parts);
        let limit = power_of_two(number.ty, bits - u32::from(signed));
        let lower = self.float_constant(number.ty, if signed { limit | 1 << (number.bits() - 1) } else { 0 });
        let upper = self.float_constant(number.ty, limit);
        let least = if signed { self.sign_bit(ty) } else { self.constant(ty, 0) };
        let greatest = self.complement(&least);
        let above = self.compare_floats(Op::FOgt, &number, &lower);
        let result = self.select(above, &converted, &least);
        let too_large = self.compare_floats(Op::FOge, &number, &upper);
        let result = self.select(too_large, &greatest, &result);
        if !signed {
            return result;
        }
        let (unordered, zero) = (self.compare_floats(Op::FUno, &number, &number), self.constant(ty, 0));
        self.select(unordered, &zero, &result)
    }

    pub fn compare_floats(&mut self, op: Op, left: &Number, right: &Number) -> Value {
        let (left, right) = (self.promoted(left), self.promoted(right));
        if self.is_hard(left.ty) {
            return self.build.binary(op, left.low(), right.low());
        }
        self.compare_with_infinity(op, &left, &right).unwrap_or_else(|| self.compare_by_libcall(op, &left, &right))
    }

    /// This is how `isinf` and `isfinite` arrive. The bits of a magnitude are in the order of its values, NaNs last.
    fn compare_with_infinity(&mut self, op: Op, left: &Number, right: &Number) -> Option<Value> {
        let (bits, bound) = (self.bits_of(left), self.bits_of(right));
        let infinite = power_of_two(left.ty, u32::MAX);
        if self.as_constant(&bound) != Some(infinite) {
            return None;
        }
        let is_magnitude =
            self.top_bits(&bits) == self.build.ty(bits.top()).bits.into() && self.leading_zeros(bits.top()) > 0;
        let test = match op {
            Op::FOeq | Op::FOge => Op::Eq,
            Op::FUne | Op::FUlt => Op::Ne,
            Op::FOne | Op::FOlt if is_magnitude => Op::Ult,
            Op::FUeq | Op::FUge if is_magnitude => Op::Uge,
            _ => return None,
        };
        Some(self.compare_with(test, &bits, infinite))
    }

    /// Runtimes have only some of the comparisons; the others are those inverted, swapped or combined.
    pub fn compare_by_libcall(&mut self, op: Op, left: &Number, right: &Number) -> Value {
        let spellings = [(Some(op), [left, right]), (op.swapped(), [right, left])];
        for (op, operands) in spellings {
            for (op, inverted) in [(op, false), (op.and_then(Op::inverse), true)] {
                let Some(op) = op else { continue };
                if let Some(answer) = self.try_libcall(op, Scalar::int(1), &operands.map(Number::clone)) {
                    return if inverted { self.not(answer.low()) } else { answer.low() };
                }
            }
        }
        let (combine, tests) = match op {
            Op::FUeq => (Op::Or, [Op::FOeq, Op::FUno]),
            Op::FOne => (Op::And, [Op::FUne, Op::FOrd]),
            _ => {
                return self
                    .fail_with(Scalar::int(1), format!("the target has no `{}` of {}", op.name(), left.ty))
                    .low();
            }
        };
        let [first, second] = tests.map(|test| self.compare_by_libcall(test, left, right));
        self.build.binary(combine, first, second)
    }

    pub fn copy_sign(&mut self, magnitude: &Number, sign: &Number) -> Number {
        let bit = 1u128 << (magnitude.bits() - 1);
        let (a, b) = (self.bits_of(magnitude), self.bits_of(sign));
        let (a, b) = (self.arithmetic_with(Op::And, &a, bit - 1), self.arithmetic_with(Op::And, &b, bit));
        let joined = self.arithmetic(Op::Or, &a, &b);
        self.with_bits(magnitude.ty, joined)
    }

    /// The lesser or the greater, with -0 below +0. A NaN beside a number wins only if `nan_wins`.
    pub fn ordered_extremum(&mut self, least: bool, nan_wins: bool, left: &Number, right: &Number) -> Number {
        let first = self.compare_floats(if least { Op::FOlt } else { Op::FOgt }, left, right);
        let chosen = self.select(first, left, right);
        let (a, b) = (self.bits_of(left), self.bits_of(right));
        let merged = self.arithmetic(if least { Op::Or } else { Op::And }, &a, &b);
        let merged = self.with_bits(left.ty, merged);
        let equal = self.compare_floats(Op::FOeq, left, right);
        let chosen = self.select(equal, &merged, &chosen);
        // An unordered pair has chosen the right operand so far.
        let suspect = if nan_wins { left } else { right };
        let is_nan = self.compare_floats(Op::FUno, suspect, suspect);
        self.select(is_nan, left, &chosen)
    }

    /// Whether a float is in one of the classes of `llvm.is.fpclass`. Each class is a range of its bits.
    pub fn is_in_classes(&mut self, number: &Number, classes: u32) -> Value {
        let (normal, sign) = (1u128 << fraction_bits(number.ty), 1u128 << (number.bits() - 1));
        let infinite = infinity(number.ty);
        let starts = [0, 1, normal, infinite, infinite + 1, infinite + normal / 2, sign];
        let [positive, negative] =
            [[6, 7, 8, 9, 0, 1], [5, 4, 3, 2, 0, 1]].map(|side| side.map(|at| classes >> at & 1));
        let mut bits = self.bits_of(number);
        let mut sides = &[(0, positive), (sign, negative)][..];
        if positive == negative {
            (bits, sides) = (self.arithmetic_with(Op::And, &bits, sign - 1), &sides[..1]);
        }
        let mut ranges: Vec<(u128, u128)> = Vec::new();
        for &(base, wanted) in sides {
            for class in (0..6).filter(|&class| wanted[class] != 0) {
                let (first, last) = (base + starts[class], base + (starts[class + 1] - 1));
                match ranges.last_mut() {
                    Some(range) if range.1 + 1 == first => range.1 = last,
                    _ => ranges.push((first, last)),
                }
            }
        }
        let mut any = self.build.constant(self.model.boolean, 0);
        for (first, last) in ranges {
            let inside = if first == last {
                self.compare_with(Op::Eq, &bits, first)
            } else if last == sign - 1 && sides.len() == 1 {
                self.compare_with(Op::Uge, &bits, first)
            } else {
                let offset = self.arithmetic_with(Op::Sub, &bits, first);
                self.compare_with(Op::Ule, &offset, last - first)
            };
            any = self.build.binary(Op::Or, any, inside);
        }
        any
    }
}

/// The bits of positive infinity.
pub fn infinity(ty: Scalar) -> u128 {
    (1 << (ty.bits - 1)) - (1 << fraction_bits(ty))
}
