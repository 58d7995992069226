//! The steps of a rule or a sequence form, collected as calls of instructions are evaluated.
//!
//! Every output starts as a new temporary. An assignment then redirects it, and those that remain are renumbered.

use super::context::{Context, Steps, Variable};
use super::convert::Convert;
use super::evaluator::Evaluator;
use super::handle::{RecordId, Scope};
use super::kind::Kind;
use super::record::DeclaredOperand;
use super::value::Value;
use crate::Span;
use crate::check::{Reading, Term, TermKind};
use crate::derive::VariableKind;
use crate::diagnostic::{Checked, Failed};
use crate::syntax::Block;
use tdl_tables::{Argument, ConditionId, InstructionId, Op, OperandKind, Type};

impl Evaluator<'_> {
    pub fn run_steps(&mut self, steps: Steps, block: &Block, scope: Scope) -> Checked<(Value, Steps)> {
        let context = Context { trace: self.context.trace, steps: Some(steps), ..Context::default() };
        self.within(context, |this| Ok((this.run_block(block, scope)?, this.context.steps.take().ok_or(Failed)?)))
    }

    fn steps(&mut self, span: Span) -> Checked<&mut Steps> {
        if self.context.steps.is_none() {
            self.error(span, "an instruction can be called only in the steps of a rule or a sequence form");
        }
        self.context.steps.as_mut().ok_or(Failed)
    }

    pub(super) fn step(&mut self, instruction: RecordId, inputs: &[(Value, Span)], span: Span) -> Checked<Value> {
        let operands = self[instruction].operands.clone();
        let wanted: Vec<&str> =
            operands.iter().filter(|operand| !operand.is_output()).map(|input| &*input.name).collect();
        if wanted.len() != inputs.len() {
            let (name, wanted) = (&self[instruction].name, wanted.join(", "));
            return self.fail(span, format!("`{name}` takes the inputs ({wanted}), but has {}", inputs.len()));
        }
        let (mut arguments, mut outputs) = (Vec::new(), Vec::new());
        for operand in &operands {
            if operand.is_output() {
                let variables = &mut self.steps(span)?.variables;
                let Ok(variable) = u8::try_from(variables.len()) else {
                    return self.fail(span, "there are too many steps");
                };
                variables.push(Variable { kind: VariableKind::Value, ty: operand.ty });
                outputs.push(Value::Term(Term::operand(variable, operand.ty, span)));
                arguments.push(Argument::Variable(variable));
            } else {
                let (value, at) = &inputs[arguments.len() - outputs.len()];
                arguments.push(self.step_argument(operand, value, *at)?);
            }
        }
        let id = InstructionId(self[instruction].index as u16);
        self.steps(span)?.steps.push((id, arguments));
        Ok(if outputs.len() > 1 { Value::list(outputs) } else { outputs.pop().unwrap_or(Value::Nothing) })
    }

    fn step_argument(&mut self, operand: &DeclaredOperand, value: &Value, span: Span) -> Checked<Argument> {
        let (variables, is_sequence) = self.steps(span).map(|steps| (steps.variables.clone(), steps.is_sequence))?;
        let variable =
            |term: &Term| term.as_operand().and_then(|index| Some((index, *variables.get(usize::from(index))?)));
        let bare = if let Value::Term(term) = value { variable(term) } else { None };
        let expected = match (operand.kind, value, bare.map(|(index, variable)| (index, variable.kind))) {
            (OperandKind::Input(_), _, Some((index, VariableKind::Value))) => {
                let ty = variables[usize::from(index)].ty;
                if ty != operand.ty && !self.shares_registers(ty, operand)? {
                    return self
                        .fail(span, format!("`{}` is an `{}`, but this is an `{ty}`", operand.name, operand.ty));
                }
                return Ok(Argument::Variable(index));
            }
            (OperandKind::Input(_), Value::Term(term), _)
                if let Some((index, low, bits)) = part_of(term)
                    && is_sequence
                    && variables.get(usize::from(index)).is_some_and(|it| it.kind == VariableKind::Value) =>
            {
                if bits != operand.ty.bits {
                    return self
                        .fail(span, format!("`{}` is an `{}`, but this has {bits} bits", operand.name, operand.ty));
                }
                return Ok(Argument::Part { variable: index, low, bits });
            }
            (OperandKind::Input(_), Value::Record(_), _) => {
                return Convert::convert(self, value, span).map(Argument::Register);
            }
            (OperandKind::Input(_), ..) => "a value in a register",

            (OperandKind::Condition, _, Some((index, VariableKind::Condition))) => {
                return Ok(Argument::Variable(index));
            }
            (OperandKind::Condition, Value::Record(_), _) => {
                let condition = self.expect_record(value, Kind::Condition, span)?;
                return Ok(Argument::Condition(ConditionId(self[condition].index as u8)));
            }
            (OperandKind::Condition, Value::Term(term), _) => match term.kind() {
                TermKind::Apply(Op::Xor, sides) if matches!(sides[1].kind(), TermKind::Number(1 | -1, _)) => {
                    match variable(&sides[0]) {
                        Some((index, Variable { kind: VariableKind::Condition, .. })) => {
                            return Ok(Argument::Inverted(index));
                        }
                        _ => "a condition",
                    }
                }
                _ => "a condition",
            },
            (OperandKind::Condition, ..) => "a condition",

            (OperandKind::Label, Value::BranchTarget, _) => return Ok(Argument::Target),
            (OperandKind::Label, Value::Term(term), _) if is_sequence && matches!(term.kind(), TermKind::Here) => {
                return Ok(Argument::Immediate(tdl_tables::Expr::Here(operand.ty)));
            }
            (OperandKind::Label, Value::Term(term), _) if is_sequence && matches!(term.kind(), TermKind::Next) => {
                return Ok(Argument::Immediate(tdl_tables::Expr::Next(operand.ty)));
            }
            (_, _, Some((index, VariableKind::Symbol { .. }))) => return Ok(Argument::Variable(index)),
            (_, Value::Modified(symbol, modifier), _) => match variable(symbol) {
                Some((index, Variable { kind: VariableKind::Symbol { .. } | VariableKind::Constant, .. })) => {
                    return Ok(Argument::Modified(index, *modifier));
                }
                _ => "a modifier of a symbol",
            },
            (OperandKind::Label | OperandKind::Callee | OperandKind::Table, ..) => "a label, symbol or table",

            (_, _, Some((index, VariableKind::Constant))) if variables[usize::from(index)].ty == operand.ty => {
                return Ok(Argument::Variable(index));
            }
            (OperandKind::List(_), Value::List(_), _) => {
                let mut mask = 0i64;
                for register in value.leaves() {
                    let register = self.expect_record(&register, Kind::Register, span)?;
                    mask |= 1i64.checked_shl(self.fields(register).required("number")?).unwrap_or(0);
                }
                return Ok(Argument::Immediate(tdl_tables::Expr::Constant(operand.ty, operand.ty.wrap(mask))));
            }
            _ => {
                let term = self.term(value, span)?;
                let readable: Vec<bool> =
                    variables.iter().map(|variable| variable.kind == VariableKind::Constant).collect();
                return Ok(Argument::Immediate(self.typed(&term, Some(operand.ty), Reading::Constants(&readable))?));
            }
        };
        self.mismatch(span, &format!("{expected} for `{}`", operand.name), value)
    }

    /// Whether a value of this type can be in a register of the operand's class, which sees it at another width.
    fn shares_registers(&mut self, ty: Type, operand: &DeclaredOperand) -> Checked<bool> {
        if ty.is_vector() {
            return Ok(ty.bits == operand.ty.bits);
        }
        let members = operand.set.map_or(Ok(Default::default()), |class| self.class_members(class))?;
        for class in self.all(Kind::RegisterClass).to_vec() {
            if self.fields(class).required::<Type>("type")? == ty && self.class_members(class)?.intersects(members) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `to = Step(...)`: makes the last step write there, instead of to its temporary.
    pub(super) fn redirect(&mut self, to: &Term, from: &Term) -> Checked<()> {
        let steps = self.steps(to.span)?;
        let target = match *to.kind() {
            TermKind::Register(register) => Argument::Register(register),
            TermKind::Operand(index) if steps.assignable.contains(&index) => Argument::Variable(index),
            _ if let Some((variable, low, bits)) = part_of(to).filter(|part| steps.assignable.contains(&part.0)) => {
                Argument::Part { variable, low, bits }
            }
            _ => return self.fail(to.span, "a step can write only to a named register or a sequence form's output"),
        };
        let temporary = from.as_operand().filter(|index| usize::from(*index) >= steps.declared).map(Argument::Variable);
        let Some((last, earlier)) = steps.steps.split_last_mut() else {
            return self.fail(from.span, "expected a step");
        };
        let is_new = |argument: &Argument| earlier.iter().all(|step| !step.1.contains(argument));
        match last.1.iter_mut().find(|argument| Some(**argument) == temporary && is_new(argument)) {
            Some(argument) => *argument = target,
            None => return self.fail(from.span, "expected a step"),
        }
        Ok(())
    }
}

/// The operand that a term is a slice of, with the first bit and the width.
fn part_of(term: &Term) -> Option<(u8, u8, u8)> {
    let TermKind::Slice(whole, low, bits) = term.kind() else { return None };
    Some((whole.as_operand()?, *low, *bits))
}
