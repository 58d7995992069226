//! The `early` and `clobbers` marks of a sequence whose steps cannot be run, since no meaning says what they give.
//! Any write is then taken to change its register, so the marks follow from the order of reads and writes alone.

use super::registers::{may_share, tied_to};
use tdl_tables::{Argument, Expr, Form, Instruction, OperandKind, Reg, RegSet, Step, Target};

pub enum Mistake {
    /// It writes this register.
    Unnamed(Reg),
    /// It writes this output before it reads this input.
    NotEarly(usize, usize),
    /// It reads this output before it writes it.
    Unset(usize),
}

pub fn is_loop(steps: &[Step]) -> bool {
    steps.iter().flat_map(|step| step.arguments).any(|it| matches!(it, Argument::Immediate(Expr::Here(_))))
}

pub fn mistake(target: &Target, instruction: &Instruction, form: &Form, steps: &[Step]) -> Option<Mistake> {
    let uses = |step: &Step| {
        step.arguments.iter().zip(target[step.instruction].operands).map(|(it, operand)| (*it, operand.kind))
    };
    let mask = |step: &Step, wanted: fn(OperandKind) -> bool| {
        uses(step).fold(0u32, |mask, used| match used {
            (Argument::Variable(operand) | Argument::Part { variable: operand, .. }, kind) if wanted(kind) => {
                mask | 1 << operand
            }
            _ => mask,
        })
    };
    let reads = |step: &Step| mask(step, |kind| matches!(kind, OperandKind::Input(_)));
    let operands = || 0..instruction.operands.len();
    let is_output = |at: usize| instruction.operands[at].kind.is_output();
    let mut written = 0;
    for (index, step) in steps.iter().enumerate() {
        let named = uses(step).filter_map(|used| match used {
            (Argument::Register(register), kind) if kind.is_output() => Some(register),
            _ => None,
        });
        let forms = target[step.instruction].forms.iter().filter(|form| !form.assembler_only);
        let always = forms.map(|form| form.clobbers).reduce(|all, each| all & each).unwrap_or(RegSet::EMPTY);
        let lost = (target.units(named.collect()) | target[step.instruction].writes | always)
            - form.clobbers
            - instruction.writes;
        if let Some(unit) =
            lost.iter().find(|&it| target[it].constant.is_none() && Some(it) != target.frame.program_counter)
        {
            return Some(Mistake::Unnamed(unit));
        }
        let is_unset =
            |&at: &usize| is_output(at) && (reads(step) & !written) >> at & 1 != 0 && tied_to(form, at) == 1 << at;
        if let Some(at) = operands().find(is_unset) {
            return Some(Mistake::Unset(at));
        }
        let later =
            if is_loop(steps) { steps } else { &steps[index + 1..] }.iter().fold(0, |all, step| all | reads(step));
        let (writes, early) =
            (mask(step, OperandKind::is_output), mask(step, |kind| matches!(kind, OperandKind::EarlyOutput(_))));
        for output in operands().filter(|&at| is_output(at) && writes & tied_to(form, at) != 0) {
            let needed = if early >> output & 1 != 0 { later | reads(step) } else { later };
            let is_lost =
                |&at: &usize| !is_output(at) && needed >> at & 1 != 0 && may_share(instruction, form, output, at);
            if let Some(input) = operands().find(is_lost) {
                return Some(Mistake::NotEarly(output, input));
            }
        }
        written |= writes;
    }
    None
}
