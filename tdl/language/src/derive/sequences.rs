//! Keeps the operands of a sequence form out of the registers that its steps use by name.
//!
//! A form that destroys a register fits wherever that is dead afterwards, so an input may arrive in it. That is
//! harmless in one instruction, but a sequence may overwrite it before the last step that reads the input.

use super::tree::leak;
use tdl_tables::{Accepts, Argument, Body, Expr, Form, Instruction, MAX_OPERANDS, OperandKind, RegSet, Step, Target};

/// The units that a step reads and writes by name.
fn named(target: &Target, step: &Step) -> (RegSet, RegSet) {
    let instruction = &target[step.instruction];
    step.arguments.iter().zip(instruction.operands).fold(
        (instruction.reads, instruction.writes),
        |(reads, writes), used| match *used.0 {
            Argument::Register(register) if target[register].constant.is_some() => (reads, writes),
            Argument::Register(register) if used.1.kind.is_output() => (reads, writes | target[register].units),
            Argument::Register(register) => (reads | target[register].units, writes),
            _ => (reads, writes),
        },
    )
}

fn guarded(target: &Target, form: &Form, steps: &[Step]) -> Form {
    let is_loop =
        steps.iter().flat_map(|step| step.arguments).any(|it| matches!(it, Argument::Immediate(Expr::Here(_))));
    let all = |steps: &[Step]| {
        steps
            .iter()
            .map(|step| named(target, step))
            .fold((RegSet::EMPTY, RegSet::EMPTY), |all, it| (all.0 | it.0, all.1 | it.1))
    };
    let mut barred = [RegSet::EMPTY; MAX_OPERANDS];
    for (index, step) in steps.iter().enumerate() {
        let (earlier, later) = if is_loop { (steps, steps) } else { (&steps[..index], &steps[index + 1..]) };
        for (argument, operand) in step.arguments.iter().zip(target[step.instruction].operands) {
            if let Argument::Variable(variable) | Argument::Part { variable, .. } = *argument {
                barred[usize::from(variable)] |= match operand.kind {
                    OperandKind::Input(_) => all(earlier).1,
                    kind if kind.is_output() => all(later).0 | all(later).1,
                    _ => RegSet::EMPTY,
                };
            }
        }
    }
    for &(output, input) in form.ties.iter().chain(form.ties) {
        let both = barred[usize::from(output)] | barred[usize::from(input)];
        (barred[usize::from(output)], barred[usize::from(input)]) = (both, both);
    }
    let accepts = form.accepts.iter().zip(barred).map(|(&accepts, barred)| {
        let Accepts::Registers(set) = accepts else { return accepts };
        let left: RegSet = set.iter().filter(|&register| !target[register].units.intersects(barred)).collect();
        // An operand that can be nowhere else is meant to be there.
        if left.is_empty() { accepts } else { Accepts::Registers(left) }
    });
    Form { accepts: leak(accepts.collect::<Vec<_>>()), ..*form }
}

/// What the instructions read and write must be known.
pub fn guard_operands(target: &Target) -> Vec<Instruction> {
    let instructions = target.instructions.iter().map(|instruction| {
        if instruction.forms.iter().all(|form| matches!(form.body, Body::Encoded(_))) {
            return *instruction;
        }
        let forms = instruction.forms.iter().map(|form| match form.body {
            Body::Sequence(steps) => guarded(target, form, steps),
            Body::Encoded(_) => *form,
        });
        Instruction { forms: leak(forms.collect::<Vec<_>>()), ..*instruction }
    });
    instructions.collect()
}
