//! Constrained floating point: operations that see the rounding mode and raise exception flags.
//!
//! Each is the ordinary operation, pinned between two empty pieces of assembly. The first hides its operands, so it is
//! neither folded nor moved before an earlier effect. The second wants its result, so it is neither dropped nor moved
//! past a later one.

use super::emitter::{Emitter, Number, Scalar};
use super::function::Translator;
use super::instruction::float_test;
use super::intrinsic::on_numbers;
use crate::ir::lir::{Assembly, AssemblyInput, AssemblyOutput, Kind, Value};
use tdl_tables::{Op, RegSet, Type};
use tdlc_ir::{FloatPredicate, InstructionId, Intrinsic, TypeId};

/// What the names of their intrinsics start with.
pub const PREFIX: &str = "llvm.experimental.constrained.";

impl Translator<'_> {
    /// `name` is what follows the prefix.
    pub fn constrained(&mut self, id: InstructionId, name: &str) {
        let (body, name) = (self.body, name.split('.').next().unwrap_or(name));
        let operands = body.operands(id);
        let operands = &operands[..operands.iter().take_while(|&&it| body.type_of(it) != TypeId::METADATA).count()];
        let predicate = self.module.metadata_string_argument(body[id].offset).and_then(FloatPredicate::from_keyword);
        let lanes = |ty: TypeId| (!body.types.is_aggregate(ty) && ty != TypeId::VOID).then(|| body.types.lanes(ty));
        let mut fits = operands.first().is_some_and(|&first| lanes(body.type_of(first)) == lanes(body[id].ty))
            && operands.iter().all(|&operand| lanes(body.type_of(operand)).is_some());
        if fits {
            let result = self.each_float_lane(operands, body[id].ty, |emit, numbers, to| {
                let pinned: Vec<Number> = numbers.iter().map(|number| emit.pinned(number)).collect();
                let result = emit.constrained(name, predicate, &pinned, to);
                fits &= result.is_some();
                let result = result.unwrap_or_else(|| emit.undefined(to));
                emit.pinned(&result)
            });
            self.define_number(id, &result);
        }
        if !fits {
            self.emit.fail(format!("this use of `{PREFIX}{name}` (strict floating point) is not supported"));
        }
    }
}

impl Emitter<'_> {
    fn pinned(&mut self, number: &Number) -> Number {
        let pin = |&value: &Value| {
            let (ty, assemblies) = (self.build.ty(value), &mut self.build.function.assemblies);
            let registers = self.model.class(ty).allocatable;
            assemblies.push(Assembly {
                template: Vec::new(),
                outputs: vec![AssemblyOutput { ty, registers, early: false }],
                inputs: vec![AssemblyInput { value, registers, tied: Some(0) }],
                clobbers: RegSet::EMPTY,
            });
            let index = assemblies.len() as u32 - 1;
            let node = self.build.push(Kind::Assembly(index), Type::NONE, &[]);
            self.build.push(Kind::Result(0), ty, &[node])
        };
        let parts = number.parts.iter().map(pin).collect::<super::emitter::Parts>();
        if number.bits() == 1 { self.narrowed(number.ty, parts[0]) } else { Number::new(number.ty, parts) }
    }

    fn constrained(
        &mut self,
        name: &str,
        predicate: Option<FloatPredicate>,
        numbers: &[Number],
        to: Scalar,
    ) -> Option<Number> {
        let (first, alike) = (&numbers[0], numbers.iter().all(|number| number.ty == numbers[0].ty));
        let arithmetic = [("fadd", Op::FAdd), ("fsub", Op::FSub), ("fmul", Op::FMul), ("fdiv", Op::FDiv)];
        let is_closed = alike && first.ty == to && to.float;
        Some(match (name, numbers, first.ty.float, to.float) {
            (_, [_, _], ..) if let Some(&(_, op)) = arithmetic.iter().find(|it| it.0 == name && is_closed) => {
                self.float_arithmetic(op, numbers)
            }
            ("frem", [_, _], ..) if is_closed => self.call_libm("fmod", to, numbers, false),
            ("fptrunc" | "fpext", [_], true, true) => self.convert_float(first, to),
            ("fptosi" | "fptoui", [_], true, false) => self.float_to_integer(first, to.bits, name == "fptosi"),
            ("sitofp" | "uitofp", [_], false, true) => self.integer_to_float(first, to, name == "sitofp"),
            ("fcmp" | "fcmps", [_, second], true, false) if alike && to.bits == 1 => {
                Number::boolean(self.strict_comparison(float_test(predicate?)?, name == "fcmps", first, second))
            }
            ("lrint" | "llrint" | "lround" | "llround", [_], true, false)
            | ("powi" | "ldexp", [_, Number { ty: Scalar { float: false, .. }, .. }], true, true) => {
                on_numbers(self, Intrinsic::from_name(name), numbers, to)
            }
            _ if is_closed && Intrinsic::from_name(name).float_operands() == Some(numbers.len()) => {
                on_numbers(self, Intrinsic::from_name(name), numbers, to)
            }
            _ => return None,
        })
    }

    /// A signalling comparison is invalid for any NaN, and a quiet one only for a signalling NaN. A target's own may be
    /// either, but for its test for order, so the comparison itself is given no NaN.
    fn strict_comparison(&mut self, op: Op, signals: bool, left: &Number, right: &Number) -> Value {
        let unordered = self.compare_floats(Op::FUno, left, right);
        let (zero, one) = (self.float_constant(left.ty, 0), self.power_of_two(left.ty, 0));
        if signals {
            let divisor = self.select(unordered, &zero, &one);
            let divisor = self.pinned(&divisor);
            let quotient = self.float_arithmetic(Op::FDiv, &[divisor.clone(), divisor]);
            self.pinned(&quotient);
        }
        let [left, right] = [left, right].map(|number| {
            let number = self.select(unordered, &zero, number);
            self.pinned(&number)
        });
        let ordered = self.compare_floats(op, &left, &right);
        if matches!(op, Op::FUeq | Op::FUgt | Op::FUge | Op::FUlt | Op::FUle | Op::FUne | Op::FUno) {
            return self.build.binary(Op::Or, ordered, unordered);
        }
        let is_ordered = self.not(unordered);
        self.build.binary(Op::And, ordered, is_ordered)
    }
}
