//! Types the statements of a meaning.

use super::{Reading, Term, TermKind};
use crate::evaluate::{Checked, DeclaredOperand, Effect, Evaluator, RecordId};
use tdl_tables::{Op, OperandKind, Statement, Type};

impl Evaluator<'_, '_> {
    pub fn meaning(&mut self, instruction: RecordId) -> Checked<&'static [Statement]> {
        let effects = self.effects(instruction)?;
        let operands = self[instruction].operands.clone();
        let trace = self[instruction].meaning.as_ref().map_or(self[instruction].trace, |meaning| meaning.trace);
        self.traced(trace, |this| this.statements(&effects, &operands))
    }

    fn statements(&mut self, effects: &[Effect], operands: &[DeclaredOperand]) -> Checked<&'static [Statement]> {
        let reading = Reading::Meaning(operands);
        let statements = effects.iter().map(|effect| {
            Ok(match effect {
                Effect::Assign(target, value) => self.assignment(target, value, operands)?,
                Effect::Jump(target) => {
                    let word = self.word(target.span)?;
                    Statement::Jump(self.typed(target, Some(word), reading)?)
                }
                Effect::If(test, inner) => {
                    Statement::If(self.typed(test, Some(Type::I1), reading)?, self.statements(inner, operands)?)
                }
                Effect::Trap => Statement::Trap,
                Effect::Opaque => Statement::Opaque,
            })
        });
        crate::build::every(statements).map(|statements| &*statements.leak())
    }

    fn assignment(&mut self, target: &Term, value: &Term, operands: &[DeclaredOperand]) -> Checked<Statement> {
        let reading = Reading::Meaning(operands);
        let word = Some(self.word(target.span)?);
        let operand =
            |term: &Term| term.as_operand().and_then(|index| Some((index, operands.get(usize::from(index))?)));
        let list = |term: &Term| {
            operand(term).filter(|found| matches!(found.1.kind, OperandKind::List(_))).map(|found| found.0)
        };
        if let (Some(list), TermKind::Apply(Op::Load, address)) = (list(target), value.kind()) {
            return Ok(Statement::LoadList { list, address: self.typed(&address[0], word, reading)? });
        }
        match (target.kind(), operand(target)) {
            (_, Some((index, operand))) if operand.is_output() || operand.updated => {
                let value = self.typed(value, Some(operand.ty), reading)?;
                Ok(Statement::SetOperand(index - u8::from(operand.updated), value))
            }
            (_, Some((_, operand))) => {
                self.fail(target.span, format!("`{}` is not an output; declare it with `out` or `inout`", operand.name))
            }
            (TermKind::Register(register), _) => {
                Ok(Statement::SetRegister(*register, self.typed(value, target.natural_type(), reading)?))
            }
            (TermKind::Apply(Op::Load, address), _) => {
                let address = self.typed(&address[0], word, reading)?;
                if let Some(list) = list(value) {
                    return Ok(Statement::StoreList { list, address });
                }
                let value = self.typed(value, target.natural_type(), reading)?;
                if value.ty().bits % 8 != 0 {
                    return self.fail(target.span, format!("memory holds whole bytes, not `{}`", value.ty()));
                }
                Ok(Statement::Store { address, value })
            }
            _ => self.fail(target.span, "only an output, a whole register or memory can be assigned"),
        }
    }
}
