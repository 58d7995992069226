//! `bfloat`, the upper half of a single. It is stored and passed as a half is, and all work on it is done on singles.

use super::emitter::{Emitter, Number, Scalar};
use super::function::Translator;
use tdl_tables::Op;
use tdlc_ir::{self as ir, Type, TypeId};

const SINGLE: Scalar = Scalar::float(32);

impl<'a> Translator<'a> {
    pub fn is_brain_float(&self, ty: TypeId) -> bool {
        match self.body.types.get(ty) {
            Type::Vector { element, .. } => element == TypeId::BFLOAT,
            _ => ty == TypeId::BFLOAT,
        }
    }

    /// Applies an operation to each lane, as a single where it is a `bfloat`. That also gets the type of its result.
    pub fn each_float_lane(
        &mut self,
        operands: &[ir::Value],
        ty: TypeId,
        mut operation: impl FnMut(&mut Emitter<'a>, &[Number], Scalar) -> Number,
    ) -> Number {
        let (to, narrows) = (self.scalar(ty), self.is_brain_float(ty));
        let widens = |operand: &ir::Value| self.is_brain_float(self.body.type_of(*operand));
        if !narrows && !operands.iter().any(widens) {
            return self.each_lane(operands, |emit, numbers| operation(emit, numbers, to));
        }
        let widens: Vec<bool> = operands.iter().map(widens).collect();
        self.each_lane(operands, |emit, numbers| {
            let widen = |(number, &widens): (&Number, &bool)| {
                if widens { emit.brain_to_single(number) } else { number.clone() }
            };
            let numbers: Vec<Number> = numbers.iter().zip(&widens).map(widen).collect();
            // A wider operand is narrowed only once.
            let wide = if numbers[0].ty.float && numbers[0].bits() > SINGLE.bits { numbers[0].ty } else { SINGLE };
            let result = operation(emit, &numbers, if narrows { wide } else { to });
            if narrows { emit.narrow_to_brain(&result) } else { result }
        })
    }
}

impl Emitter<'_> {
    fn brain_to_single(&mut self, number: &Number) -> Number {
        let bits = self.bits_of(number);
        let bits = self.resize(&bits, 32, false);
        let bits = self.shift_by(Op::Shl, &bits, 16);
        self.with_bits(SINGLE, bits)
    }

    /// Rounds to the nearest, and a tie to the even one.
    fn narrow_to_brain(&mut self, number: &Number) -> Number {
        let single = self.convert_float(number, SINGLE);
        let mut bits = self.bits_of(&single);
        if number.ty != SINGLE {
            // Rounding to odd first keeps the second rounding right.
            let back = self.convert_float(&single, number.ty);
            let [back, exact] = [&back, number].map(|it| self.float_arithmetic(Op::FAbs, std::slice::from_ref(it)));
            for (test, step) in [(Op::FOgt, Op::Sub), (Op::FOne, Op::Or)] {
                let holds = Number::boolean(self.compare_floats(test, &back, &exact));
                let one = self.resize(&holds, 32, false);
                bits = self.arithmetic(step, &bits, &one);
            }
        }
        let upper = self.shift_by(Op::LShr, &bits, 16);
        let odd = self.arithmetic_with(Op::And, &upper, 1);
        let bias = self.arithmetic_with(Op::Add, &odd, 0x7fff);
        let rounded = self.arithmetic(Op::Add, &bits, &bias);
        let quiet = self.arithmetic_with(Op::Or, &bits, 0x40_0000);
        let magnitude = self.arithmetic_with(Op::And, &bits, 0x7fff_ffff);
        let is_nan = self.compare_with(Op::Ugt, &magnitude, 0x7f80_0000);
        let chosen = self.select(is_nan, &quiet, &rounded);
        let upper = self.shift_by(Op::LShr, &chosen, 16);
        let upper = self.resize(&upper, 16, false);
        self.with_bits(Scalar::float(16), upper)
    }
}
