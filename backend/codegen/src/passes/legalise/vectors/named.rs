//! Vectors in the rules and rewrites that a description has for intrinsics.

use super::super::emitter::{Emitter, Parts};
use super::super::expand::Made;
use super::super::function::Translator;
use super::permute::Bytes;
use crate::ir::lir::Value;
use tdl_tables::{Expr, Op};
use tdlc_ir::InstructionId;

impl Translator<'_> {
    /// The arguments of a call with a register for each vector; then the lanes of the first vector among those and the
    /// results, and the bits of one.
    pub fn arguments_in_registers(&mut self, id: InstructionId) -> Option<Parts> {
        let (body, mut arguments, mut first) = (self.body, Parts::new(), None);
        for &operand in body.operands(id) {
            let (members, parts) = (self.members(body.type_of(operand)), self.parts_of(operand));
            let Some(&vector) = members.first().filter(|member| member.lanes > 0) else {
                arguments.extend(parts);
                continue;
            };
            let ty = self
                .emit
                .vector_type(vector.scalar)
                .filter(|ty| members.len() == 1 && vector.lanes <= ty.lanes.into())?;
            let register = self.emit.gather_register(ty, &parts);
            arguments.push(self.emit.view(register, self.emit.carrier()));
            first = first.or(Some(vector));
        }
        let first = first.or_else(|| self.members(body[id].ty).into_iter().find(|member| member.lanes > 0))?;
        self.emit.vector_type(first.scalar)?;
        arguments.extend(
            [first.lanes, first.scalar.bits].map(|number| self.emit.build.constant(self.emit.word, number.into())),
        );
        Some(arguments)
    }

    /// The parts of a call's results, if each is a vector or the first lane of one, and was given as a register.
    pub fn results_in_registers(&mut self, id: InstructionId, registers: &[Value]) -> Option<Parts> {
        let (members, mut parts) = (self.members(self.body[id].ty), Parts::new());
        (members.len() == registers.len()).then_some(())?;
        for (member, &register) in members.iter().zip(registers) {
            let (ty, count) = (self.emit.vector_type(member.scalar)?, member.lanes.max(1) as usize);
            (self.emit.build.ty(register).bits == ty.bits && count <= ty.lanes.into()).then_some(())?;
            parts.extend(self.emit.scatter_register(register, ty, 0..count));
        }
        Some(parts)
    }
}

impl Emitter<'_> {
    /// A shuffle in a rewrite may be any, and of others: together they are found as one.
    pub fn rewrite_shuffle(&mut self, expression: &'static Expr, operands: &[Value], made: &mut Made) -> Value {
        let wanted = self.shuffled_bytes(expression, operands, made);
        let register = self.permute(&wanted).unwrap_or_else(|| {
            self.fail("the description has no rules for the shuffle in a rewrite");
            self.build.undefined(expression.ty())
        });
        self.view(register, expression.ty())
    }

    fn shuffled_bytes(&mut self, expression: &'static Expr, operands: &[Value], made: &mut Made) -> Bytes {
        let size = expression.ty().bytes() as usize;
        let Expr::Apply(_, Op::Shuffle, [a, b, Expr::Constant(_, low), Expr::Constant(_, high)]) = expression else {
            let register = self.rewrite(expression, operands, made);
            return std::array::from_fn(|at| (at < size).then(|| (self.underlying(register), at as u8)));
        };
        let (sources, numbers) =
            ([a, b].map(|it| self.shuffled_bytes(it, operands, made)), [low, high].map(|it| it.to_le_bytes()));
        std::array::from_fn(|at| {
            let number = usize::from(numbers[at / 8][at % 8]);
            sources.get(number / size)?[number % size].filter(|_| at < size)
        })
    }
}
