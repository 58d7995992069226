//! Which form an instruction takes for unknown constants, and what the linker makes of a symbol among its operands.

use super::processor::{Operands, Processor};
use crate::formula::{Term, Terms};
use tdl_tables::{
    Accepts, Argument, Body, Expr, Form, Immediate, Instruction, MAX_OPERANDS, ModifierId, Op, OperandKind,
    RelocationId, Target,
};

/// Deeper sequences are taken to accept anything, which only makes a claim cover more.
const DEEPEST: u32 = 4;

fn is_in(terms: &mut Terms, set: &Immediate, value: Term) -> Term {
    let is_near = is_in_range(terms, set, value);
    let is_member = if set.table.is_empty() {
        let low = terms.with(Op::And, value, u128::from(set.multiple_of) - 1);
        let (is_aligned, is_zero) = (terms.with(Op::Eq, low, 0), terms.with(Op::Eq, value, 0));
        let is_allowed = if set.nonzero { terms.not(is_zero) } else { terms.truth(true) };
        terms.and(is_aligned, is_allowed)
    } else {
        terms.member(value, set.table)
    };
    terms.and(is_near, is_member)
}

fn is_in_range(terms: &mut Terms, set: &Immediate, value: Term) -> Term {
    let bits = terms.bits(value).max(64);
    let (value, least, most) =
        (terms.resize(value, bits, true), terms.signed(bits, set.min), terms.signed(bits, set.max));
    let (is_below, is_above) = (terms.binary(Op::Slt, value, least), terms.binary(Op::Slt, most, value));
    let is_outside = terms.or(is_below, is_above);
    terms.not(is_outside)
}

/// Each of the forms with whether it is the first that fits, and whether any does. An operand that `constants` lacks
/// fits all.
pub fn choose(
    processor: &mut Processor,
    instruction: &Instruction,
    forms: &[&'static Form],
    constants: &Operands,
) -> (Vec<(&'static Form, Term)>, Term) {
    let mut any = processor.terms.truth(false);
    let choices = forms.iter().map(|&form| {
        let (fits, none) = (fits(processor, instruction, form, constants, 0), processor.terms.not(any));
        any = processor.terms.or(any, fits);
        (form, processor.terms.and(none, fits))
    });
    (choices.collect(), any)
}

pub fn fits(
    processor: &mut Processor,
    instruction: &Instruction,
    form: &Form,
    constants: &Operands,
    depth: u32,
) -> Term {
    let (target, mut all) = (processor.target, processor.terms.truth(true));
    let known = (0..).zip(constants).fold(0, |mask, (index, value)| mask | u32::from(value.is_some()) << index);
    for ((operand, accepts), value) in instruction.operands.iter().zip(form.accepts).zip(constants) {
        if let (OperandKind::Immediate(_), Accepts::Immediate(set), Some(value)) = (operand.kind, accepts, value) {
            let is_in = is_in(&mut processor.terms, &target[*set], *value);
            all = processor.terms.and(all, is_in);
        }
    }
    if let Some(guard) = form.guard.filter(|guard| guard.operand_mask() & !known == 0) {
        let holds = processor.evaluate(&guard, constants);
        all = processor.terms.and(all, holds);
    }
    let (Body::Sequence(steps), true) = (form.body, depth < DEEPEST) else { return all };
    for step in steps {
        let mut inner = [None; MAX_OPERANDS];
        for (slot, argument) in inner.iter_mut().zip(step.arguments) {
            *slot = match argument {
                Argument::Variable(variable) => constants[usize::from(*variable)],
                Argument::Immediate(expr) if is_constant(expr, known) => Some(processor.evaluate(expr, constants)),
                _ => None,
            };
        }
        let (instruction, mut any) = (&target[step.instruction], processor.terms.truth(false));
        for form in instruction.forms.iter().filter(|form| !form.assembler_only) {
            let fits = fits(processor, instruction, form, &inner, depth + 1);
            any = processor.terms.or(any, fits);
        }
        all = processor.terms.and(all, any);
    }
    all
}

/// Whether it reads only the operands in a mask, and no address.
pub fn is_constant(expr: &tdl_tables::Expr, known: u32) -> bool {
    expr.operand_mask() & !known == 0 && !matches!(expr, tdl_tables::Expr::Here(_) | tdl_tables::Expr::Next(_))
}

/// The set of an immediate operand in a form, and the relocation that puts a part of a symbol there.
pub fn relocation(
    target: &'static Target,
    form: &Form,
    operand: usize,
    modifier: Option<ModifierId>,
) -> Option<(&'static Immediate, RelocationId)> {
    let Accepts::Immediate(set) = form.accepts[operand] else { return None };
    Some((&target[set], target[set].relocations.iter().copied().find(|&id| target[id].modifier == modifier)?))
}

/// The value of a relocation's formula, whose addresses may be wider than a word.
fn relocated(processor: &mut Processor, formula: &Expr, symbol: Term, place: Term) -> Term {
    let target = processor.target;
    let addresses =
        [symbol, place].map(|address| Some(processor.terms.resize(address, target.link_address().bits, false)));
    let value = processor.evaluate(formula, &addresses);
    processor.terms.resize(value, target.word_bits, false)
}

/// The relocations of the steps so far, each with its place.
#[derive(Default)]
pub struct Linker(Vec<(RelocationId, Term)>);

impl Linker {
    /// What an operand of an instruction at `here` reads as, if it is a symbol or a part of one.
    pub fn resolve(
        &mut self,
        processor: &mut Processor,
        (kind, operand): (OperandKind, usize),
        forms: &[&'static Form],
        (symbol, modifier): (Term, Option<ModifierId>),
        here: Term,
    ) -> Term {
        let target = processor.target;
        let found = forms.iter().find_map(|form| relocation(target, form, operand, modifier));
        let (OperandKind::Immediate(ty), Some((set, id))) = (kind, found) else {
            // A pool holds whatever the relocation makes of it; a sequence passes it on to its steps.
            let named = target.relocations.iter().find(|it| modifier.is_some() && it.modifier == modifier);
            return named.and_then(|it| it.value).map_or(symbol, |value| relocated(processor, &value, symbol, here));
        };
        let upper = self.0.iter().rfind(|earlier| Some(earlier.0) == target[id].completes);
        let place = upper.map_or(here, |upper| upper.1);
        self.0.push((id, here));
        let value = match (target[id].value, set.pc_relative) {
            (Some(value), _) => relocated(processor, &value, symbol, place),
            (None, Some(relative)) => {
                let biased = processor.terms.with(Op::Add, place, relative.bias.into());
                let origin = processor.terms.aligned(biased, relative.align.into());
                processor.terms.binary(Op::Sub, symbol, origin)
            }
            (None, None) => symbol,
        };
        // The linker refuses a value that is out of range. Bits below the scale are in no field.
        let value = processor.terms.aligned(value, set.multiple_of);
        if set.table.is_empty() {
            let is_near = is_in_range(&mut processor.terms, set, value);
            processor.assume(is_near);
        }
        processor.terms.resize(value, ty.bits, true)
    }
}

/// Whether a form can hold a symbol, or a part of one, at an operand.
pub fn takes_symbol(
    target: &'static Target,
    kind: OperandKind,
    form: &Form,
    operand: usize,
    modifier: Option<ModifierId>,
) -> bool {
    !matches!(kind, OperandKind::Immediate(_))
        || form.accepts[operand] == Accepts::Any
        || relocation(target, form, operand, modifier).is_some()
}
