//! Types the statements of a meaning.

use crate::check::{Reading, Term, TermKind};
use crate::diagnostic::{Checked, every};
use crate::evaluate::{DeclaredOperand, Effect, Evaluator, Fields};
use tdl_tables::{Op, OperandKind, Statement, Type};

pub fn meaning(instruction: &mut Fields) -> Checked<&'static [Statement]> {
    let effects = instruction.evaluator.effects(instruction.id)?;
    let operands = instruction.operands.clone();
    let trace = instruction.meaning.as_ref().map_or(instruction.trace, |meaning| meaning.trace);
    instruction.evaluator.traced(trace, |this| statements(this, &effects, &operands))
}

fn statements(
    evaluator: &mut Evaluator,
    effects: &[Effect],
    operands: &[DeclaredOperand],
) -> Checked<&'static [Statement]> {
    let outputs: Vec<bool> = operands.iter().map(DeclaredOperand::is_output).collect();
    let reading = Reading::Meaning(&outputs);
    let statements = effects.iter().map(|effect| {
        Ok(match effect {
            Effect::Assign(target, value) => assignment(evaluator, target, value, operands)?,
            Effect::Jump(target) => {
                let word = evaluator.word(target.span)?;
                Statement::Jump(evaluator.typed(target, Some(word), reading)?)
            }
            Effect::If(test, inner) => {
                Statement::If(evaluator.typed(test, Some(Type::I1), reading)?, statements(evaluator, inner, operands)?)
            }
            Effect::Trap => Statement::Trap,
            Effect::Opaque => Statement::Opaque,
        })
    });
    every(statements).map(|statements| &*statements.leak())
}

fn assignment(
    evaluator: &mut Evaluator,
    target: &Term,
    value: &Term,
    operands: &[DeclaredOperand],
) -> Checked<Statement> {
    let outputs: Vec<bool> = operands.iter().map(DeclaredOperand::is_output).collect();
    let reading = Reading::Meaning(&outputs);
    let word = Some(evaluator.word(target.span)?);
    let operand = |term: &Term| term.as_operand().and_then(|index| Some((index, operands.get(usize::from(index))?)));
    let list =
        |term: &Term| operand(term).filter(|found| matches!(found.1.kind, OperandKind::List(_))).map(|found| found.0);
    if let (Some(list), TermKind::Apply(Op::Load, address)) = (list(target), value.kind()) {
        return Ok(Statement::LoadList { list, address: evaluator.typed(&address[0], word, reading)? });
    }
    match (target.kind(), operand(target)) {
        (_, Some((index, operand))) if operand.is_output() || operand.updated => {
            let value = evaluator.typed(value, Some(operand.ty), reading)?;
            Ok(Statement::SetOperand(index - u8::from(operand.updated), value))
        }
        (_, Some((_, operand))) => evaluator
            .fail(target.span, format!("`{}` is not an output; declare it with `out` or `inout`", operand.name)),
        (TermKind::Register(register), _) => {
            Ok(Statement::SetRegister(*register, evaluator.typed(value, target.natural_type(), reading)?))
        }
        (TermKind::Apply(Op::Load, address), _) => {
            let address = evaluator.typed(&address[0], word, reading)?;
            if let Some(list) = list(value) {
                return Ok(Statement::StoreList { list, address });
            }
            let value = evaluator.typed(value, target.natural_type(), reading)?;
            if value.ty().bits % 8 != 0 {
                return evaluator.fail(target.span, format!("memory holds whole bytes, not `{}`", value.ty()));
            }
            Ok(Statement::Store { address, value })
        }
        _ => evaluator.fail(target.span, "only an output, a whole register or memory can be assigned"),
    }
}
