//! Rules for intrinsics and atomic operations, and the target's fields for firmware.

use super::read::{each, leak, with_default};
use super::{form, rule};
use crate::check::{Reading, Term};
use crate::derive::VariableKind;
use crate::diagnostic::{Checked, Failed, every};
use crate::evaluate::{Convert, Deferred, Entry, Evaluator, Fields, Kind, Scope, Steps, Value, Variable};
use crate::syntax;
use crate::syntax::{Expression, ExpressionKind};
use tdl_tables::{
    Argument, Body, Expr, Firmware, Guard, Handler, Instruction, InstructionId, IntrinsicRule, MAX_VARIABLES,
    OperandKind, Parameter, Step, When,
};

/// The name and the arguments of a pattern such as `"llvm.name"(a, 1)`.
pub(super) fn named_pattern(rule: &syntax::Rule) -> Option<(&Expression, &[Expression])> {
    match &rule.pattern.kind {
        ExpressionKind::Call(name, arguments) if matches!(name.kind, ExpressionKind::String(_)) => {
            Some((name, arguments))
        }
        _ => None,
    }
}

/// Whether an instruction has a sequence form that branches to its own start or end.
fn branches_within(instruction: &Instruction) -> bool {
    let is_own = |argument: &Argument| matches!(argument, Argument::Immediate(Expr::Here(_) | Expr::Next(_)));
    steps_of(instruction).any(|step| step.arguments.iter().any(is_own))
}

fn steps_of(instruction: &Instruction) -> impl Iterator<Item = &'static Step> {
    instruction.forms.iter().flat_map(|form| if let Body::Sequence(steps) = form.body { steps } else { &[] })
}

pub fn firmware(target: &mut Fields, intrinsics: Vec<IntrinsicRule>) -> Checked<Firmware> {
    let word = target.word()?;
    let handlers = keyed_when(target, "interrupt", |target, entry| match &entry.value {
        Value::String(word) if &**word == "ordinary" => Ok(Handler::Ordinary),
        value => match target
            .evaluator
            .record_of(value, Kind::Instruction)
            .filter(|&it| target.evaluator[it].operands.is_empty())
        {
            Some(leave) => Ok(Handler::ReturnsBy(InstructionId(target.evaluator[leave].index as u16))),
            None => target.evaluator.mismatch(entry.span, "an instruction without operands, or \"ordinary\"", value),
        },
    });
    let lists_harmless = !target.entries("harmless")?.is_empty();
    Ok(Firmware {
        harmless: lists_harmless.then_some(leak(target.all_holding("harmless")?)),
        macros: target.or("macros", &[][..])?,
        intrinsics: leak(intrinsics),
        atomic_bits: with_default(target.first_holding("atomic_bits")?, word.bits),
        handlers: handlers?,
        guards: each(target.evaluator, Kind::AttributeGuard, attribute_guard)?,
        long_calls: leak(target.first_holding("long_calls")?),
        unsupported: keyed_when(target, "unsupported", |target, entry| target.read(entry))?,
    })
}

fn attribute_guard(record: &mut Fields) -> Checked<Guard> {
    let guard = Guard {
        attributes: record.required("attributes")?,
        requires: record.requires,
        entry: record.optional("entry")?,
        label: record.optional("label")?,
        tail_call_registers: record.optional("tail_call_registers")?,
        signing: record.optional("signing")?,
        signing_rule: record.optional("signing_rule")?,
        signing_letter: record.optional("signing_letter")?,
        signs_leaves: record.or("signs_leaves", false)?,
        transfer: record.optional("transfer")?,
        clears: leak(record.all_holding("clears")?),
        stack_bytes: record.or("stack_bytes", 0)?,
        symbol_prefix: record.optional("symbol_prefix")?,
        handler_return: record.optional("handler_return")?,
        vector_section: record.optional("vector_section")?,
    };
    let operands = |id: InstructionId| &record.evaluator[record.evaluator.all(Kind::Instruction)[id.index()]].operands;
    let signing = guard.signing.into_iter().flat_map(|(sign, authenticate)| [sign, authenticate]);
    let is_call = |id| matches!(&operands(id)[..], [only] if matches!(only.kind, OperandKind::Input(_)));
    let mut plain = signing.chain(guard.entry).chain(guard.label).chain(guard.transfer.filter(|&id| !is_call(id)));
    if guard.attributes.is_empty() || plain.any(|id| !operands(id).is_empty()) {
        let message = "a guard needs an attribute, and its instructions have no operands but a call's register";
        return Err(record.blame(message.into()));
    }
    Ok(guard)
}

pub(super) fn keyed_when<T>(
    record: &mut Fields,
    field: &str,
    read: impl Fn(&mut Fields, &Entry) -> Checked<T>,
) -> Checked<&'static [When<(&'static str, T)>]> {
    let entries = record.entries_by_priority(field)?;
    let all = entries.iter().map(|entry| {
        let key = record.key(entry)?;
        Ok(When { requires: entry.when.requires, value: (key, read(record, entry)?) })
    });
    every(all).map(leak)
}

pub fn intrinsic_rule(
    evaluator: &mut Evaluator,
    written: &Deferred<syntax::Rule>,
    is_rewrite: bool,
) -> Checked<IntrinsicRule> {
    let rule = &*written.syntax;
    let (name, arguments) = named_pattern(rule).ok_or(Failed)?;
    evaluator.traced(written.trace, |this| {
        let conditions = this.conditions(&rule.clauses.conditions, written.scope, written.requires)?;
        let (variables, scope) = rule::variables(this, rule, written.scope)?;
        let parameters = parameters_of(this, rule, arguments, &variables, scope)?;
        let mut tests: Vec<Term> = Vec::new();
        for item in &rule.clauses.restrictions {
            let values = this.evaluate(item, scope)?.leaves();
            tests.extend(every(values.iter().map(|test| this.term(test, item.span)))?);
        }
        let constants: Vec<bool> = variables.iter().map(|each| each.kind == VariableKind::Constant).collect();
        let guard = form::guard(this, &tests, &constants)?;

        let head = IntrinsicRule {
            name: this.evaluate_as(name, written.scope)?,
            origin: this.files.origin(rule.span),
            requires: conditions.requires,
            goals: leak(conditions.goals),
            parameters: leak(parameters),
            guard,
            steps: &[],
            results: &[],
            values: &[],
        };
        let span = rule.body.span;
        if is_rewrite {
            if constants.contains(&true) || !rule.clauses.needs.is_empty() {
                return this.fail(rule.span, "a named rewrite has no `const` variable and no `needs`");
            }
            let values = every(this.run_block(&rule.body, scope)?.leaves().iter().map(|value| {
                let term = this.term(value, span)?;
                this.typed(&term, None, Reading::Pattern(variables.len()))
            }))?;
            return Ok(IntrinsicRule { values: leak(values), ..head });
        }
        let (result, steps) = this.run_steps(Steps::new(variables, Vec::new()), &rule.body, scope)?;
        let register = |value: &Value| match value {
            Value::Term(term) => term.as_operand().filter(|index| steps.kind(*index) == Some(VariableKind::Value)),
            _ => None,
        };
        let given = if matches!(result, Value::Nothing) { Vec::new() } else { result.leaves() };
        let Some(mut results) = given.iter().map(register).collect::<Option<Vec<u8>>>() else {
            return this.mismatch(span, "the rule to give values in registers, or nothing", &result);
        };
        let (steps, count) = steps.finish(&mut results);
        if count > MAX_VARIABLES {
            return this.fail(span, format!("a rule has at most {MAX_VARIABLES} variables, but this needs {count}"));
        }
        if steps.iter().any(|step| !passes_only_values(this, step)) {
            let message = "each step of a named rule reads at most four registers, and no condition or symbol; \
                               put such steps in an instruction's sequence form";
            return this.fail(span, message);
        }
        Ok(IntrinsicRule { steps, results: leak(results), ..head })
    })
}

fn parameters_of(
    evaluator: &mut Evaluator,
    rule: &syntax::Rule,
    arguments: &[Expression],
    variables: &[Variable],
    scope: Scope,
) -> Checked<Vec<Parameter>> {
    let (mut parameters, mut bound) = (Vec::new(), 0u32);
    for argument in arguments {
        let value = evaluator.evaluate(argument, scope)?;
        let variable = if let Value::Term(term) = &value { term.as_operand() } else { None };
        let fresh = variable.filter(|index| bound >> index & 1 == 0);
        bound |= fresh.map_or(0, |index| 1 << index);
        parameters.push(match (&value, fresh.and_then(|at| Some((at, variables.get(usize::from(at))?)))) {
            (Value::Number(..), _) => Parameter::Number(Convert::convert(evaluator, &value, argument.span)?),
            (Value::String(_), _) => Parameter::Name(Convert::convert(evaluator, &value, argument.span)?),
            (_, Some((at, Variable { kind: VariableKind::Value, ty }))) => Parameter::Value(*ty, at),
            (_, Some((at, Variable { kind: VariableKind::Constant, .. }))) => Parameter::Constant(at),
            _ => return evaluator.mismatch(argument.span, "a number, a name, or a variable not yet bound", &value),
        });
    }
    match (0..variables.len()).find(|index| bound >> index & 1 == 0) {
        Some(unbound) => {
            let span = rule.variables.get(unbound).map_or(rule.span, |variable| variable.span);
            evaluator.fail(span, "the pattern does not bind this variable")
        }
        None => Ok(parameters),
    }
}

/// Other code may come between the steps of a named rule, so nothing else would survive from one to the next.
fn passes_only_values(evaluator: &Evaluator, step: &Step) -> bool {
    let operands = &evaluator[evaluator.all(Kind::Instruction)[step.instruction.index()]].operands;
    let inputs = operands.iter().filter(|operand| matches!(operand.kind, OperandKind::Input(_)));
    inputs.count() <= 4
        && operands.iter().zip(step.arguments).all(|(operand, argument)| match operand.kind {
            OperandKind::Input(_) => true,
            OperandKind::Output(_) | OperandKind::EarlyOutput(_) => matches!(argument, Argument::Variable(_)),
            OperandKind::Immediate(_) => !matches!(argument, Argument::Modified(..)),
            _ => false,
        })
}

/// Layout knows the start and the end only of the outermost sequence.
pub fn check_inner_branches(evaluator: &mut Evaluator, instructions: &[Instruction]) -> Checked<()> {
    let nests = |each: &Instruction| steps_of(each).any(|at| branches_within(&instructions[at.instruction.index()]));
    let Some(outer) = instructions.iter().position(nests) else { return Ok(()) };
    let message = "an instruction that branches to `here` or `next` cannot be a step of a sequence form";
    Err(evaluator.fields(evaluator.all(Kind::Instruction)[outer]).blame(message.into()))
}
