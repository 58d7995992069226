//! Rules for intrinsics and atomic operations, and the target's fields for firmware.

use super::{every, leak, with_default};
use crate::check::{Reading, Term};
use crate::derive::VariableKind;
use crate::evaluate::*;
use crate::syntax::{self, Expression, ExpressionKind};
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

impl Evaluator<'_, '_> {
    pub(super) fn firmware(&mut self, target: RecordId, intrinsics: Vec<IntrinsicRule>) -> Checked<Firmware> {
        let word = self.word(self[target].span)?;
        let handlers = self.keyed_when(target, "interrupt", |this, entry| match &entry.value {
            Value::String(word) if &**word == "ordinary" => Ok(Handler::Ordinary),
            value => match this.record_of(value, Kind::Instruction).filter(|&it| this[it].operands.is_empty()) {
                Some(leave) => Ok(Handler::ReturnsBy(InstructionId(this[leave].index as u16))),
                None => this.mismatch(entry.span, "an instruction without operands, or \"ordinary\"", value),
            },
        });
        let lists_harmless = !self.entries(target, "harmless")?.is_empty();
        Ok(Firmware {
            harmless: lists_harmless.then_some(leak(self.all_holding(target, "harmless")?)),
            intrinsics: leak(intrinsics),
            atomic_bits: with_default(self.first_holding(target, "atomic_bits")?, word.bits),
            handlers: handlers?,
            guards: self.each(Kind::AttributeGuard, Self::attribute_guard)?,
            long_calls: leak(self.first_holding(target, "long_calls")?),
            unsupported: self.keyed_when(target, "unsupported", Self::read)?,
        })
    }

    fn attribute_guard(&mut self, record: RecordId) -> Checked<Guard> {
        let guard = Guard {
            attributes: self.required(record, "attributes")?,
            requires: self[record].requires,
            entry: self.optional(record, "entry")?,
            label: self.optional(record, "label")?,
            tail_call_registers: self.optional(record, "tail_call_registers")?,
            signing: self.optional(record, "signing")?,
            signs_leaves: self.or(record, "signs_leaves", false)?,
            transfer: self.optional(record, "transfer")?,
            clears: leak(self.all_holding(record, "clears")?),
            stack_bytes: self.or(record, "stack_bytes", 0)?,
            symbol_prefix: self.optional(record, "symbol_prefix")?,
        };
        let operands = |id: InstructionId| &self[self.all(Kind::Instruction)[id.index()]].operands;
        let signing = guard.signing.into_iter().flat_map(|(sign, authenticate)| [sign, authenticate]);
        let is_call = |id| matches!(&operands(id)[..], [only] if matches!(only.kind, OperandKind::Input(_)));
        let mut plain = signing.chain(guard.entry).chain(guard.label).chain(guard.transfer.filter(|&id| !is_call(id)));
        if guard.attributes.is_empty() || plain.any(|id| !operands(id).is_empty()) {
            let message = "a guard needs an attribute, and its instructions have no operands but a call's register";
            return Err(self.blame(record, message.into()));
        }
        Ok(guard)
    }

    fn keyed_when<T>(
        &mut self,
        record: RecordId,
        field: &str,
        read: impl Fn(&mut Self, &Entry) -> Checked<T>,
    ) -> Checked<&'static [When<(&'static str, T)>]> {
        let entries = self.entries_by_priority(record, field)?;
        let all = entries.iter().map(|entry| {
            let key = Convert::convert(self, &entry.key, entry.span)?;
            Ok(When { requires: entry.when.requires, value: (key, read(self, entry)?) })
        });
        every(all).map(leak)
    }

    pub(super) fn intrinsic_rule(
        &mut self,
        written: &Deferred<syntax::Rule>,
        is_rewrite: bool,
    ) -> Checked<IntrinsicRule> {
        let rule = &*written.syntax;
        let (name, arguments) = named_pattern(rule).ok_or(Failed)?;
        self.traced(written.trace, |this| {
            let conditions = this.conditions(&rule.clauses.conditions, written.scope, written.requires)?;
            let (variables, scope) = this.variables(rule, written.scope)?;
            let parameters = this.parameters_of(rule, arguments, &variables, scope)?;
            let mut tests: Vec<Term> = Vec::new();
            for item in &rule.clauses.restrictions {
                let values = this.evaluate(item, scope)?.leaves();
                tests.extend(every(values.iter().map(|test| this.term(test, item.span)))?);
            }
            let constants: Vec<bool> = variables.iter().map(|each| each.kind == VariableKind::Constant).collect();
            let guard = this.guard(&tests, &constants)?;

            let head = IntrinsicRule {
                name: this.evaluate_as(name, written.scope)?,
                origin: this.origin(rule.span),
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
                return this
                    .fail(span, format!("a rule has at most {MAX_VARIABLES} variables, but this needs {count}"));
            }
            if steps.iter().any(|step| !this.passes_only_values(step)) {
                let message = "each step of a named rule reads at most four registers, and no condition or symbol; \
                               put such steps in an instruction's sequence form";
                return this.fail(span, message);
            }
            Ok(IntrinsicRule { steps, results: leak(results), ..head })
        })
    }

    fn parameters_of(
        &mut self,
        rule: &syntax::Rule,
        arguments: &[Expression],
        variables: &[Variable],
        scope: Scope,
    ) -> Checked<Vec<Parameter>> {
        let (mut parameters, mut bound) = (Vec::new(), 0u32);
        for argument in arguments {
            let value = self.evaluate(argument, scope)?;
            let variable = if let Value::Term(term) = &value { term.as_operand() } else { None };
            let fresh = variable.filter(|index| bound >> index & 1 == 0);
            bound |= fresh.map_or(0, |index| 1 << index);
            parameters.push(match (&value, fresh.and_then(|at| Some((at, variables.get(usize::from(at))?)))) {
                (Value::Number(..), _) => Parameter::Number(Convert::convert(self, &value, argument.span)?),
                (Value::String(_), _) => Parameter::Name(Convert::convert(self, &value, argument.span)?),
                (_, Some((at, Variable { kind: VariableKind::Value, ty }))) => Parameter::Value(*ty, at),
                (_, Some((at, Variable { kind: VariableKind::Constant, .. }))) => Parameter::Constant(at),
                _ => return self.mismatch(argument.span, "a number, a name, or a variable not yet bound", &value),
            });
        }
        match (0..variables.len()).find(|index| bound >> index & 1 == 0) {
            Some(unbound) => {
                let span = rule.variables.get(unbound).map_or(rule.span, |variable| variable.span);
                self.fail(span, "the pattern does not bind this variable")
            }
            None => Ok(parameters),
        }
    }

    /// Other code may come between the steps of a named rule, so nothing else would survive from one to the next.
    fn passes_only_values(&self, step: &Step) -> bool {
        let operands = &self[self.all(Kind::Instruction)[step.instruction.index()]].operands;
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
    pub(super) fn check_inner_branches(&mut self, instructions: &[Instruction]) -> Checked<()> {
        let nests =
            |each: &Instruction| steps_of(each).any(|at| branches_within(&instructions[at.instruction.index()]));
        let Some(outer) = instructions.iter().position(nests) else { return Ok(()) };
        let message = "an instruction that branches to `here` or `next` cannot be a step of a sequence form";
        Err(self.blame(self.all(Kind::Instruction)[outer], message.into()))
    }
}
