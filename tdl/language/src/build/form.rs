//! A form: what it accepts of each operand, and its syntax and bits or its steps.

use super::{every, leak};
use crate::Span;
use crate::check::{Reading, Term, TermKind};
use crate::derive::VariableKind;
use crate::evaluate::*;
use crate::syntax::{self, Block, Expression, FormBody, Text};
use tdl_tables::{
    Accepts, Body, Encoding, Expr, Form, MAX_OPERANDS, Op, OperandKind, Piece, RegSet, TableBase, TableFormat, Type,
};

/// What the `where` clause of a form has said so far.
#[derive(Default)]
struct Restrictions<'a> {
    operands: &'a [DeclaredOperand],
    registers: [RegSet; MAX_OPERANDS],
    immediates: [Option<RecordId>; MAX_OPERANDS],
    ties: Vec<(u8, u8)>,
    guards: Vec<Term>,
    dropped: bool,
}

fn is_constant(operand: &DeclaredOperand) -> bool {
    matches!(operand.kind, OperandKind::Immediate(_) | OperandKind::List(_))
}

fn has_registers(operand: &DeclaredOperand) -> bool {
    operand.is_register() || matches!(operand.kind, OperandKind::List(_))
}

impl Evaluator<'_, '_> {
    /// Nothing, if a restriction is `false`.
    pub(super) fn form(&mut self, instruction: RecordId, written: &Deferred<syntax::Form>) -> Checked<Option<Form>> {
        let (syntax::Form { span, clauses, body }, scope) = (&*written.syntax, written.scope);
        let operands = self[instruction].operands.clone();
        let restrictions = self.restrictions(&operands, &clauses.restrictions, scope, *span)?;
        if restrictions.dropped {
            return Ok(None);
        }
        let mut requires = self.requirements(&clauses.conditions, scope, written.requires)?;
        requires.all.0 |= self[instruction].requires.all.0;
        requires.none.0 |= self[instruction].requires.none.0;
        let encoded = matches!(body, FormBody::Encoded { .. });
        let accepts = every((0..operands.len()).map(|index| self.accepts(&restrictions, index, encoded, *span)))?;
        let constants: Vec<bool> = operands.iter().map(is_constant).collect();
        let guard = self.guard(&restrictions.guards, &constants)?;
        let clobbers = every(clauses.clobbers.iter().map(|item| self.evaluate_as::<RegSet>(item, scope)))?;
        let clobbers = self.units(clobbers.into_iter().fold(RegSet::EMPTY, |all, set| all | set))?;
        let table = clauses.table.as_ref().map(|format| self.table_format(format, scope)).transpose()?;
        if table.is_some() && operands.iter().all(|operand| operand.kind != OperandKind::Table) {
            return self.fail(*span, "only an instruction with a `Table` operand has a table format");
        }
        let (bytes, body) = match body {
            FormBody::Sequence(block) => (0, self.sequence(&operands, block, scope)?),
            FormBody::Encoded { syntax, bits } => {
                let syntax =
                    self.evaluate(syntax, scope).and_then(|value| self.template(&value, &operands, syntax.span));
                let aliases = every(clauses.aliases.iter().map(|alias| self.aliases(alias, &operands, scope)));
                let bits: Term = self.evaluate_as(bits, scope)?;
                let widths =
                    every((0..operands.len()).map(|index| self.bare_width_of(&restrictions, &accepts, index)))?;
                let layout = self.layout(&bits, &widths)?;
                if !clauses.assembler_only {
                    self.check_encoded(&restrictions, &accepts, &bits)?;
                }
                let aliases = leak(aliases?.concat());
                (
                    layout.bytes,
                    Body::Encoded(Encoding { syntax: syntax?, aliases, fixed: layout.fixed, fields: layout.fields }),
                )
            }
        };
        Ok(Some(Form {
            origin: self.origin(*span),
            requires,
            accepts: leak(accepts),
            ties: leak(restrictions.ties),
            guard,
            clobbers,
            bytes,
            body,
            table,
            assembler_only: clauses.assembler_only,
        }))
    }

    /// The conjunction of tests over the marked operands or variables.
    pub(super) fn guard(&mut self, tests: &[Term], constants: &[bool]) -> Checked<Option<Expr>> {
        let tests = every(tests.iter().map(|test| self.typed(test, Some(Type::I1), Reading::Constants(constants))))?;
        Ok(tests.into_iter().reduce(|all, test| Expr::Apply(Type::I1, Op::And, leak(vec![all, test]))))
    }

    fn restrictions<'o>(
        &mut self,
        operands: &'o [DeclaredOperand],
        items: &[Expression],
        scope: Scope,
        span: Span,
    ) -> Checked<Restrictions<'o>> {
        let mut all = Restrictions { operands, ..Restrictions::default() };
        for (index, operand) in operands.iter().enumerate() {
            match operand.set {
                Some(class) if has_registers(operand) => all.registers[index] = self.class_members(class)?,
                set => all.immediates[index] = set,
            }
            if operand.updated {
                all.ties.push((index as u8 - 1, index as u8));
            }
        }
        for item in items {
            for value in self.evaluate(item, scope)?.leaves() {
                self.add_restriction(&mut all, &value, item.span)?;
            }
            if all.dropped {
                return Ok(all);
            }
        }
        for _ in 0..all.ties.len() {
            for &(output, input) in &all.ties {
                let (output, input) = (usize::from(output), usize::from(input));
                let common = all.registers[output] & all.registers[input];
                (all.registers[output], all.registers[input]) = (common, common);
            }
        }
        match operands.iter().zip(all.registers).find(|(operand, set)| has_registers(operand) && set.is_empty()) {
            Some((operand, _)) => self.fail(span, format!("this form accepts no register for `{}`", operand.name)),
            None => Ok(all),
        }
    }

    fn add_restriction(&mut self, all: &mut Restrictions, value: &Value, span: Span) -> Checked<()> {
        let operands = all.operands;
        let operand =
            |term: &Term| term.as_operand().map(usize::from).and_then(|index| Some((index, operands.get(index)?)));
        match value {
            Value::Boolean(holds) => all.dropped |= !holds,
            Value::InRegisters(term, set) => match operand(term) {
                Some((index, operand)) if has_registers(operand) => all.registers[index] &= *set,
                _ => return self.fail(span, "only a register or list operand can be restricted to registers"),
            },
            Value::InImmediate(term, set) => match operand(term) {
                Some((_, operand)) if has_registers(operand) || operand.kind == OperandKind::Condition => {
                    return self.fail(span, format!("`{}` is not an immediate", operand.name));
                }
                Some((index, _)) => all.immediates[index] = Some(*set),
                None => all.guards.push(self.term(value, span)?),
            },
            _ => {
                let test = self.term(value, span)?;
                self.add_test(all, &test)?;
            }
        }
        Ok(())
    }

    fn add_test(&mut self, all: &mut Restrictions, test: &Term) -> Checked<()> {
        let operands = all.operands;
        let register = |term: &Term| {
            term.as_operand().filter(|index| operands.get(usize::from(*index)).is_some_and(has_registers))
        };
        let (op, left, right) = match test.kind() {
            TermKind::Apply(Op::And, sides) if test.natural_type() == Some(Type::I1) => {
                return sides.iter().try_for_each(|side| self.add_test(all, side));
            }
            TermKind::Apply(op @ (Op::Eq | Op::Ne | Op::FOeq | Op::FUne), sides) => (*op, &sides[0], &sides[1]),
            _ => {
                all.guards.push(test.clone());
                return Ok(());
            }
        };
        let equal = matches!(op, Op::Eq | Op::FOeq);
        let is_output = |index: u8| operands[usize::from(index)].is_output();
        match (register(left), register(right), left.kind(), right.kind()) {
            (Some(index), _, _, TermKind::Register(named)) | (_, Some(index), TermKind::Register(named), _) => {
                let named = RegSet::of(*named);
                all.registers[usize::from(index)] &= if equal { named } else { RegSet::ALL - named };
            }
            (Some(a), Some(b), ..) if equal && is_output(a) != is_output(b) => {
                all.ties.push(if is_output(a) { (a, b) } else { (b, a) });
            }
            (Some(_), Some(_), ..) => {
                return self.fail(test.span, "two register operands can only be tied: `output == input`");
            }
            _ => all.guards.push(test.clone()),
        }
        Ok(())
    }

    fn accepts(&mut self, all: &Restrictions, index: usize, encoded: bool, span: Span) -> Checked<Accepts> {
        let operand = &all.operands[index];
        let Some(set) = all.immediates[index] else {
            return match operand.kind {
                _ if has_registers(operand) => Ok(Accepts::Registers(all.registers[index])),
                OperandKind::Immediate(_) if encoded => self.immediate_id(None).map(Accepts::Immediate),
                OperandKind::Label | OperandKind::Callee | OperandKind::Literal(_) if encoded => self.fail(
                    span,
                    format!("this form must say how far `{0}` may be, as in `where Near({0})`", operand.name),
                ),
                _ => Ok(Accepts::Any),
            };
        };
        let id = self.immediate_id(Some(set))?;
        if !self.immediates[id.index()].table.is_empty() {
            let word = self.word(span)?;
            let ty = self.or(set, "type", word)?;
            if ty.bits != operand.ty.bits {
                let (set, name) = (&self[set].name, &operand.name);
                return self.fail(span, format!("`{set}` decodes to `{ty}`, but `{name}` is an `{}`", operand.ty));
            }
        }
        Ok(Accepts::Immediate(id))
    }

    /// The bits needed for everything that a form accepts for an operand, if they start at bit 0.
    fn bare_width_of(&mut self, all: &Restrictions, accepts: &[Accepts], index: usize) -> Checked<Option<u8>> {
        let unsigned = |largest: i64| (64 - largest.leading_zeros()).max(1) as u8;
        let kind = all.operands[index].kind;
        Ok(match (accepts[index], all.immediates[index]) {
            (Accepts::Registers(set), _) => {
                let largest = self.largest_number(set)?;
                match kind {
                    OperandKind::List(_) => (largest < 64).then(|| largest as u8 + 1),
                    _ => Some(unsigned(largest.into())),
                }
            }
            (Accepts::Immediate(id), Some(set)) => match self.immediates[id.index()] {
                immediate if !immediate.table.is_empty() => Some(self.required(set, "field_bits")?),
                immediate if immediate.multiple_of > 1 => None,
                immediate if immediate.min >= 0 => Some(unsigned(immediate.max)),
                immediate => Some(unsigned(immediate.max.max(!immediate.min)) + 1),
            },
            _ if kind == OperandKind::Condition => {
                let numbers =
                    self.all(Kind::Condition).to_vec().into_iter().map(|each| self.required::<u8>(each, "number"));
                every(numbers)?.into_iter().max().map(|largest| unsigned(largest.into()))
            }
            _ => None,
        })
    }

    fn largest_number(&mut self, set: RegSet) -> Checked<u16> {
        if let Some(known) = self.largest_numbers.get(&set) {
            return Ok(*known);
        }
        let numbers = every(set.iter().map(|register| self.required::<u16>(self.register_record(register), "number")))?;
        let largest = numbers.into_iter().max().unwrap_or(0);
        self.largest_numbers.insert(set, largest);
        Ok(largest)
    }

    /// An operand that can have two values, and is not in the bits, would give two instructions one encoding.
    fn check_encoded(&mut self, all: &Restrictions, accepts: &[Accepts], bits: &Term) -> Checked<()> {
        let mut settled = all.guards.iter().fold(bits.operands(), |all, guard| all | guard.operands());
        for &(output, input) in all.ties.iter().chain(&all.ties) {
            let pair = 1 << output | 1 << input;
            if settled & pair != 0 {
                settled |= pair;
            }
        }
        let dispatches = all.operands.iter().any(|operand| operand.kind == OperandKind::Table);
        for (index, operand) in all.operands.iter().enumerate() {
            let varies = match accepts[index] {
                // The outputs of a dispatch are temporaries, which a form need not use.
                _ if dispatches && (operand.kind == OperandKind::Table || operand.is_output()) => false,
                Accepts::Registers(set) => set.len() > 1,
                Accepts::Immediate(id) => {
                    let immediate = &self.immediates[id.index()];
                    immediate.min != immediate.max && immediate.relocations.is_empty()
                }
                Accepts::Any => true,
            };
            if varies && settled >> index & 1 == 0 {
                return self.fail(bits.span, format!("the operand `{}` is missing from these bits", operand.name));
            }
        }
        Ok(())
    }

    fn template(&mut self, value: &Value, operands: &[DeclaredOperand], span: Span) -> Checked<&'static [Piece]> {
        let fragments = self.fragments(value, span)?;
        self.pieces_of(&fragments, operands)
    }

    fn aliases(
        &mut self,
        alias: &Expression,
        operands: &[DeclaredOperand],
        scope: Scope,
    ) -> Checked<Vec<&'static [Piece]>> {
        every(self.evaluate(alias, scope)?.leaves().iter().map(|value| self.template(value, operands, alias.span)))
    }

    fn pieces_of(&mut self, fragments: &[Fragment], operands: &[DeclaredOperand]) -> Checked<&'static [Piece]> {
        let operand = |term: &Term| term.as_operand().filter(|index| usize::from(*index) < operands.len());
        let mut pieces = Vec::new();
        for run in fragments.chunk_by(|a, b| matches!((a, b), (Fragment::Text(_), Fragment::Text(_)))) {
            pieces.push(match &run[0] {
                Fragment::Text(_) => {
                    let texts = run
                        .iter()
                        .filter_map(|part| if let Fragment::Text(text) = part { Some(&**text) } else { None });
                    let text: String = texts.collect();
                    if text.is_empty() {
                        continue;
                    }
                    Piece::Text(text.leak())
                }
                Fragment::Predicate(text) => Piece::Predicate(text.to_string().leak()),
                Fragment::Term(term) => match operand(term) {
                    Some(index) => Piece::Operand(index),
                    None => {
                        let constants: Vec<bool> = operands.iter().map(is_constant).collect();
                        Piece::Computed(self.typed(term, None, Reading::Constants(&constants))?)
                    }
                },
                Fragment::UnlessZero(term, inner) => match operand(term) {
                    Some(index) if is_constant(&operands[usize::from(index)]) => {
                        Piece::UnlessZero(index, self.pieces_of(inner, operands)?)
                    }
                    _ => return self.fail(term.span, "an optional part depends on one immediate operand"),
                },
            });
        }
        Ok(leak(pieces))
    }

    fn sequence(&mut self, operands: &[DeclaredOperand], block: &Block, scope: Scope) -> Checked<Body> {
        let variables = operands.iter().map(|operand| {
            let kind = match operand.kind {
                OperandKind::Input(_) | OperandKind::Output(_) | OperandKind::EarlyOutput(_) => VariableKind::Value,
                OperandKind::Immediate(_) | OperandKind::Literal(_) | OperandKind::List(_) => VariableKind::Constant,
                OperandKind::Label | OperandKind::Callee | OperandKind::Table => VariableKind::Symbol { align: 1 },
                OperandKind::Condition => VariableKind::Condition,
            };
            Variable { kind, ty: operand.ty }
        });
        let outputs =
            (0..).zip(operands).filter(|(_, operand)| operand.is_output() || operand.updated).map(|output| output.0);
        let (_, steps) = self.run_steps(Steps::of_sequence(variables.collect(), outputs.collect()), block, scope)?;
        match steps.finish(&mut []) {
            (steps, count) if count == operands.len() => Ok(Body::Sequence(steps)),
            _ => self.fail(block.span, "a sequence form has no temporaries; assign each output, as in `d = Step(n);`"),
        }
    }

    pub(super) fn run_steps(&mut self, steps: Steps, block: &Block, scope: Scope) -> Checked<(Value, Steps)> {
        let context = Context { trace: self.context.trace, steps: Some(steps), ..Context::default() };
        self.within(context, |this| Ok((this.run_block(block, scope)?, this.context.steps.take().ok_or(Failed)?)))
    }

    fn table_format(&mut self, format: &Expression, scope: Scope) -> Checked<TableFormat> {
        let value = self.evaluate(format, scope)?;
        let record = self.expect_record(&value, Kind::TableFormat, format.span)?;
        Ok(TableFormat {
            entry_bytes: self.power_of_two(record, "entry_bytes", None)?,
            inline: self.or(record, "inline", false)?,
            align: self.power_of_two(record, "align", Some(1))?,
            base: match self.optional::<Text>(record, "base")?.as_deref() {
                None | Some("absolute") => TableBase::Absolute,
                Some("table") => TableBase::Table,
                Some("end") => TableBase::End,
                Some(_) => return Err(self.blame(record, "`base` is \"absolute\", \"table\" or \"end\"".into())),
            },
            signed: self.or(record, "signed", false)?,
            bias: self.or(record, "bias", 0)?,
            shift: self.or(record, "shift", 0)?,
        })
    }
}
