//! Recognises the instructions that start and end a hardware loop.

use super::meaning::Meaning;
use tdl_tables::{Base, Expr, OperandKind, Role, truncate};

pub fn role(meanings: &[Meaning], meaning: &Meaning) -> Option<Role> {
    let is_plain = !meaning.irregular && !meaning.effects.loads && !meaning.effects.stores && meaning.flags.is_empty();
    is_plain.then(|| end(meaning).or_else(|| start(meanings, meaning)))?
}

fn end(meaning: &Meaning) -> Option<Role> {
    let jump = meaning.jump?;
    let (counter, new) = match (&meaning.results[..], &meaning.registers[..]) {
        (&[(_, new)], []) => {
            let (input, _) = meaning.operands().find(|(_, kind)| matches!(kind, OperandKind::Input(_)))?;
            (Base::Operand(input), new)
        }
        ([], &[(register, new)]) => (Base::Fixed(register), new),
        _ => return None,
    };
    let has_label = matches!(jump.target, Expr::Operand(_, label) if meaning.kind(label) == Some(OperandKind::Label));
    let operands = usize::from(has_label) + 2 * meaning.results.len();
    let follows = |count: u128, to_the_end: bool| {
        let at = |expr: &Expr| {
            expr.evaluate_with(&mut |leaf, _| match *leaf {
                Expr::Operand(_, index) if counter == Base::Operand(index) => Some(count),
                Expr::Register(_, register) if counter == Base::Fixed(register) => Some(count),
                _ => None,
            })
        };
        (at(&new) == Some(truncate(new.ty(), count.wrapping_sub(1))) || count == 1 && !to_the_end)
            && jump.condition.as_ref().and_then(at) == Some((count != 1).into())
    };
    let mut counts = (1..new.ty().bits).flat_map(|bit| [1 << bit, (1 << bit) + 1]).chain([1, new.ty().mask().into()]);
    (meaning.instruction.operands.len() == operands
        && has_label != meaning.instruction.runs_at.is_some()
        && counts.all(|count| follows(count, false)))
    .then(|| Role::LoopEnd { counter, wraps: follows(0, true) && follows(1, true) })
}

/// It notes its input, its label and the address after itself, for an instruction that the processor runs by itself.
fn start(meanings: &[Meaning], meaning: &Meaning) -> Option<Role> {
    let (counter, count) =
        meaning.registers.iter().find_map(|(register, value)| Some((*register, meaning.input(value)?)))?;
    let (end, _) = meaning.operands().find(|(_, kind)| *kind == OperandKind::Label)?;
    let ending = meanings.iter().find(|it| {
        meaning.registers.iter().any(|&(register, value)| {
            it.instruction.runs_at == Some(register) && matches!(value, Expr::Operand(_, at) if at == end)
        })
    })?;
    let Expr::Register(_, back) = ending.jump?.target else { return None };
    let starts_after =
        meaning.registers.iter().any(|&(register, value)| register == back && matches!(value, Expr::Next(_)));
    (starts_after && meaning.jump.is_none() && meaning.instruction.operands.len() == 2).then_some(Role::LoopStart {
        counter,
        count,
        end,
    })
}
