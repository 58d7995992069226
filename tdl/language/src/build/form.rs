//! A form: what it accepts of each operand, and its syntax and bits or its steps.

use super::read::leak;
use super::register;
use crate::check::{Reading, Term, TermKind};
use crate::derive::VariableKind;
use crate::diagnostic::{Checked, every};
use crate::evaluate::{
    DeclaredOperand, Deferred, Evaluator, Fields, Fragment, Kind, RecordId, Scope, Steps, Value, Variable,
};
use crate::syntax::{Block, Expression, FormBody, Text};
use crate::{Span, syntax};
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

/// Nothing, if a restriction is `false`.
pub fn form(instruction: &mut Fields, written: &Deferred<syntax::Form>) -> Checked<Option<Form>> {
    let (syntax::Form { span, clauses, body }, scope) = (&*written.syntax, written.scope);
    let operands = instruction.operands.clone();
    let restrictions = restrictions(instruction.evaluator, &operands, &clauses.restrictions, scope, *span)?;
    if restrictions.dropped {
        return Ok(None);
    }
    let mut requires = instruction.evaluator.requirements(&clauses.conditions, scope, written.requires)?;
    requires.all.0 |= instruction.requires.all.0;
    requires.none.0 |= instruction.requires.none.0;
    let encoded = matches!(body, FormBody::Encoded { .. });
    let accepts =
        every((0..operands.len()).map(|index| accepts(instruction.evaluator, &restrictions, index, encoded, *span)))?;
    let constants: Vec<bool> = operands.iter().map(is_constant).collect();
    let guard = guard(instruction.evaluator, &restrictions.guards, &constants)?;
    let clobbers = every(clauses.clobbers.iter().map(|item| instruction.evaluator.evaluate_as::<RegSet>(item, scope)))?;
    let clobbers =
        register::units(instruction.evaluator, clobbers.into_iter().fold(RegSet::EMPTY, |all, set| all | set))?;
    let table = clauses.table.as_ref().map(|format| table_format(instruction.evaluator, format, scope)).transpose()?;
    if table.is_some() && operands.iter().all(|operand| operand.kind != OperandKind::Table) {
        return instruction.fail(*span, "only an instruction with a `Table` operand has a table format");
    }
    let assembler_only = clauses.assembler_only || instruction.or("assembler_only", false)?;
    let (bytes, body) = match body {
        FormBody::Sequence(block) => (0, sequence(instruction.evaluator, &operands, block, scope)?),
        FormBody::Encoded { syntax, bits } => {
            let syntax = instruction
                .evaluator
                .evaluate(syntax, scope)
                .and_then(|value| template(instruction.evaluator, &value, &operands, syntax.span));
            let aliases =
                every(clauses.aliases.iter().map(|alias| aliases(instruction.evaluator, alias, &operands, scope)));
            let bits: Term = instruction.evaluator.evaluate_as(bits, scope)?;
            let widths = every(
                (0..operands.len()).map(|index| bare_width_of(instruction.evaluator, &restrictions, &accepts, index)),
            )?;
            let memory = instruction.evaluator.all(Kind::CodeMemory).first().copied();
            let unit = memory.map_or(Ok(8), |memory| instruction.evaluator.fields(memory).or("unit_bits", 8))?;
            let layout = instruction.evaluator.typing(&bits, |typer| typer.layout(&bits, &widths, unit))?;
            if !assembler_only {
                check_encoded(instruction.evaluator, &restrictions, &accepts, &bits)?;
            }
            let aliases = leak(aliases?.concat());
            (
                layout.bytes,
                Body::Encoded(Encoding { syntax: syntax?, aliases, fixed: layout.fixed, fields: layout.fields }),
            )
        }
    };
    Ok(Some(Form {
        origin: instruction.evaluator.files.origin(*span),
        requires,
        accepts: leak(accepts),
        ties: leak(restrictions.ties),
        guard,
        clobbers,
        bytes,
        body,
        table,
        assembler_only,
    }))
}

/// The conjunction of tests over the marked operands or variables.
pub fn guard(evaluator: &mut Evaluator, tests: &[Term], constants: &[bool]) -> Checked<Option<Expr>> {
    let tests = every(tests.iter().map(|test| evaluator.typed(test, Some(Type::I1), Reading::Constants(constants))))?;
    Ok(tests.into_iter().reduce(|all, test| Expr::Apply(Type::I1, Op::And, leak(vec![all, test]))))
}

fn restrictions<'o>(
    evaluator: &mut Evaluator,
    operands: &'o [DeclaredOperand],
    items: &[Expression],
    scope: Scope,
    span: Span,
) -> Checked<Restrictions<'o>> {
    let mut all = Restrictions { operands, ..Restrictions::default() };
    for (index, operand) in operands.iter().enumerate() {
        match operand.set {
            Some(class) if has_registers(operand) => all.registers[index] = evaluator.class_members(class)?,
            set => all.immediates[index] = set,
        }
        if operand.updated {
            all.ties.push((index as u8 - 1, index as u8));
        }
    }
    for item in items {
        for value in evaluator.evaluate(item, scope)?.leaves() {
            add_restriction(evaluator, &mut all, &value, item.span)?;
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
        Some((operand, _)) => evaluator.fail(span, format!("this form accepts no register for `{}`", operand.name)),
        None => Ok(all),
    }
}

fn add_restriction(evaluator: &mut Evaluator, all: &mut Restrictions, value: &Value, span: Span) -> Checked<()> {
    let operands = all.operands;
    let operand =
        |term: &Term| term.as_operand().map(usize::from).and_then(|index| Some((index, operands.get(index)?)));
    match value {
        Value::Boolean(holds) => all.dropped |= !holds,
        Value::InRegisters(term, set) => match operand(term) {
            Some((index, operand)) if has_registers(operand) => all.registers[index] &= *set,
            _ => return evaluator.fail(span, "only a register or list operand can be restricted to registers"),
        },
        Value::InImmediate(term, set) => match operand(term) {
            Some((_, operand)) if has_registers(operand) || operand.kind == OperandKind::Condition => {
                return evaluator.fail(span, format!("`{}` is not an immediate", operand.name));
            }
            Some((index, _)) => all.immediates[index] = Some(*set),
            None => all.guards.push(evaluator.term(value, span)?),
        },
        _ => {
            let test = evaluator.term(value, span)?;
            add_test(evaluator, all, &test)?;
        }
    }
    Ok(())
}

fn add_test(evaluator: &mut Evaluator, all: &mut Restrictions, test: &Term) -> Checked<()> {
    let operands = all.operands;
    let register =
        |term: &Term| term.as_operand().filter(|index| operands.get(usize::from(*index)).is_some_and(has_registers));
    let (op, left, right) = match test.kind() {
        TermKind::Apply(Op::And, sides) if test.natural_type() == Some(Type::I1) => {
            return sides.iter().try_for_each(|side| add_test(evaluator, all, side));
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
            return evaluator.fail(test.span, "two register operands can only be tied: `output == input`");
        }
        _ => all.guards.push(test.clone()),
    }
    Ok(())
}

fn accepts(evaluator: &mut Evaluator, all: &Restrictions, index: usize, encoded: bool, span: Span) -> Checked<Accepts> {
    let operand = &all.operands[index];
    let Some(set) = all.immediates[index] else {
        return match operand.kind {
            _ if has_registers(operand) => Ok(Accepts::Registers(all.registers[index])),
            OperandKind::Immediate(_) if encoded => evaluator.immediate_id(None).map(Accepts::Immediate),
            OperandKind::Label | OperandKind::Callee | OperandKind::Literal(_) if encoded => evaluator
                .fail(span, format!("this form must say how far `{0}` may be, as in `where Near({0})`", operand.name)),
            _ => Ok(Accepts::Any),
        };
    };
    let id = evaluator.immediate_id(Some(set))?;
    if !evaluator.immediates[id.index()].table.is_empty() {
        let word = evaluator.word(span)?;
        let ty = evaluator.fields(set).or("type", word)?;
        if ty.bits != operand.ty.bits {
            let (set, name) = (&evaluator[set].name, &operand.name);
            return evaluator.fail(span, format!("`{set}` decodes to `{ty}`, but `{name}` is an `{}`", operand.ty));
        }
    }
    Ok(Accepts::Immediate(id))
}

/// The bits needed for everything that a form accepts for an operand, if they start at bit 0.
fn bare_width_of(
    evaluator: &mut Evaluator,
    all: &Restrictions,
    accepts: &[Accepts],
    index: usize,
) -> Checked<Option<u8>> {
    let unsigned = |largest: i64| (64 - largest.leading_zeros()).max(1) as u8;
    let kind = all.operands[index].kind;
    Ok(match (accepts[index], all.immediates[index]) {
        (Accepts::Registers(set), _) => {
            let largest = evaluator.largest_number(set)?;
            match kind {
                OperandKind::List(_) => (largest < 64).then(|| largest as u8 + 1),
                _ => Some(unsigned(largest.into())),
            }
        }
        (Accepts::Immediate(id), Some(set)) => match evaluator.immediates[id.index()] {
            immediate if !immediate.table.is_empty() => Some(evaluator.fields(set).required("field_bits")?),
            immediate if immediate.multiple_of > 1 => None,
            immediate if immediate.min >= 0 => Some(unsigned(immediate.max)),
            immediate => Some(unsigned(immediate.max.max(!immediate.min)) + 1),
        },
        _ if kind == OperandKind::Condition => {
            let numbers = evaluator
                .all(Kind::Condition)
                .to_vec()
                .into_iter()
                .map(|each| evaluator.fields(each).required::<u8>("number"));
            every(numbers)?.into_iter().max().map(|largest| unsigned(largest.into()))
        }
        _ => None,
    })
}

/// An operand that can have two values, and is not in the bits, would give two instructions one encoding.
fn check_encoded(evaluator: &mut Evaluator, all: &Restrictions, accepts: &[Accepts], bits: &Term) -> Checked<()> {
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
                let immediate = &evaluator.immediates[id.index()];
                immediate.min != immediate.max && immediate.relocations.is_empty()
            }
            Accepts::Any => true,
        };
        if varies && settled >> index & 1 == 0 {
            return evaluator.fail(bits.span, format!("the operand `{}` is missing from these bits", operand.name));
        }
    }
    Ok(())
}

fn template(
    evaluator: &mut Evaluator,
    value: &Value,
    operands: &[DeclaredOperand],
    span: Span,
) -> Checked<&'static [Piece]> {
    let fragments = evaluator.fragments(value, span)?;
    pieces_of(evaluator, &fragments, operands)
}

fn aliases(
    evaluator: &mut Evaluator,
    alias: &Expression,
    operands: &[DeclaredOperand],
    scope: Scope,
) -> Checked<Vec<&'static [Piece]>> {
    every(
        evaluator.evaluate(alias, scope)?.leaves().iter().map(|value| template(evaluator, value, operands, alias.span)),
    )
}

fn pieces_of(
    evaluator: &mut Evaluator,
    fragments: &[Fragment],
    operands: &[DeclaredOperand],
) -> Checked<&'static [Piece]> {
    let operand = |term: &Term| term.as_operand().filter(|index| usize::from(*index) < operands.len());
    let mut pieces = Vec::new();
    for run in fragments.chunk_by(|a, b| matches!((a, b), (Fragment::Text(_), Fragment::Text(_)))) {
        pieces.push(match &run[0] {
            Fragment::Text(_) => {
                let texts =
                    run.iter().filter_map(|part| if let Fragment::Text(text) = part { Some(&**text) } else { None });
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
                    Piece::Computed(evaluator.typed(term, None, Reading::Constants(&constants))?)
                }
            },
            Fragment::UnlessZero(term, inner) => match operand(term) {
                Some(index) if is_constant(&operands[usize::from(index)]) => {
                    Piece::UnlessZero(index, pieces_of(evaluator, inner, operands)?)
                }
                _ => return evaluator.fail(term.span, "an optional part depends on one immediate operand"),
            },
        });
    }
    Ok(leak(pieces))
}

fn sequence(evaluator: &mut Evaluator, operands: &[DeclaredOperand], block: &Block, scope: Scope) -> Checked<Body> {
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
    let (_, steps) = evaluator.run_steps(Steps::of_sequence(variables.collect(), outputs.collect()), block, scope)?;
    match steps.finish(&mut []) {
        (steps, count) if count == operands.len() => Ok(Body::Sequence(steps)),
        _ => evaluator.fail(block.span, "a sequence form has no temporaries; assign each output, as in `d = Step(n);`"),
    }
}

fn table_format(evaluator: &mut Evaluator, format: &Expression, scope: Scope) -> Checked<TableFormat> {
    let value = evaluator.evaluate(format, scope)?;
    let record = evaluator.expect_record(&value, Kind::TableFormat, format.span)?;
    Ok(TableFormat {
        entry_bytes: evaluator.fields(record).power_of_two("entry_bytes", None)?,
        inline: evaluator.fields(record).or("inline", false)?,
        align: evaluator.fields(record).power_of_two("align", Some(1))?,
        base: match evaluator.fields(record).optional::<Text>("base")?.as_deref() {
            None | Some("absolute") => TableBase::Absolute,
            Some("table") => TableBase::Table,
            Some("end") => TableBase::End,
            Some(_) => {
                return Err(evaluator.fields(record).blame("`base` is \"absolute\", \"table\" or \"end\"".into()));
            }
        },
        signed: evaluator.fields(record).or("signed", false)?,
        bias: evaluator.fields(record).or("bias", 0)?,
        shift: evaluator.fields(record).or("shift", 0)?,
    })
}
