//! Calling conventions. Their tests and actions are words of their own, which no declaration can hide.

use super::read::leak;
use crate::diagnostic::{Checked, every, suggestion};
use crate::evaluate::{Evaluator, Fields, Kind, RecordId, Registers, Scope, Value};
use crate::syntax::{Expression, ExpressionKind};
use crate::{Span, syntax};
use tdl_tables::{Action, ArgumentKind, Bank, Contents, Convention, Pass, Test, Type, VaField, VaList};

const KINDS: [(&str, ArgumentKind); 7] = [
    ("integer", ArgumentKind::Integer),
    ("float", ArgumentKind::Float),
    ("vector", ArgumentKind::Vector),
    ("float_aggregate", ArgumentKind::FloatAggregate),
    ("aggregate", ArgumentKind::Aggregate),
    ("by_value", ArgumentKind::ByValue),
    ("struct_return", ArgumentKind::StructReturn),
];

/// Splits `word` or `word(argument)`.
fn phrase(expression: &Expression) -> (&str, Option<&Expression>) {
    match &expression.kind {
        ExpressionKind::Call(word, arguments) if arguments.len() == 1 => {
            (word.word().map_or("", |word| word), arguments.first())
        }
        _ => (expression.word().map_or("", |word| word), None),
    }
}

pub fn convention(record: &mut Fields) -> Checked<Convention> {
    let word = record.word()?;
    let mut banks = Vec::new();
    if let Some(entry) = record.plain_entry("banks")? {
        every(entry.value.leaves().iter().map(|bank| bank_index(record.evaluator, bank, &mut banks, entry.span)))?;
    }
    let (mut arguments, mut results) = (Vec::new(), Vec::new());
    every(record.passes.clone().iter().map(|line| {
        let passes = record.evaluator.traced(line.trace, |this| passes(this, &line.syntax, line.scope, &mut banks))?;
        let list = if line.syntax.result { &mut results } else { &mut arguments };
        list.extend(passes);
        Ok(())
    }))?;
    Ok(Convention {
        name: record.leaked_name()?,
        requires: record.requires,
        callee_saved: leak(record.required::<Registers>("callee_saved")?.0),
        preserved_bits: record.or("preserved_bits", 128)?,
        stack_alignment: record.power_of_two("stack_alignment", None)?,
        slot_bytes: record.power_of_two("slot_bytes", Some(word.bytes() as u8))?,
        home_bytes: record.or("home_bytes", 0)?,
        arguments: leak(arguments),
        results: leak(results),
        result_registers: record.or("result_registers", u8::MAX)?,
        packs_aggregates: record.or("packs_aggregates", false)?,
        returns_address: record.optional("returns_address")?,
        variadic: record.optional("variadic")?,
        va_list: va_list(record, &mut banks)?,
        banks: leak(every(banks.into_iter().map(|id| record.evaluator.reading(id, bank)))?),
    })
}

fn bank(record: &mut Fields) -> Checked<Bank> {
    let lists: Vec<(Type, Registers)> = record.required("lists")?;
    if lists.is_empty() {
        return Err(record.blame("a bank needs at least one list".into()));
    }
    let lists = lists.into_iter().map(|(ty, registers)| (ty, leak(registers.0)));
    Ok(Bank { descending: record.or("descending", false)?, name: record.leaked_name()?, lists: leak(lists.collect()) })
}

/// A bank's place among those of a convention, which it joins on its first mention.
fn bank_index(evaluator: &mut Evaluator, value: &Value, banks: &mut Vec<RecordId>, span: Span) -> Checked<u8> {
    let bank = evaluator.expect_record(value, Kind::Bank, span)?;
    let index = banks.iter().position(|known| *known == bank).unwrap_or_else(|| {
        banks.push(bank);
        banks.len() - 1
    });
    u8::try_from(index).or_else(|_| evaluator.fail(span, "this convention has too many banks"))
}

fn passes(
    evaluator: &mut Evaluator,
    line: &syntax::Pass,
    scope: Scope,
    banks: &mut Vec<RecordId>,
) -> Checked<Vec<Pass>> {
    let test = argument_test(evaluator, &line.tests, scope)?;
    every(line.actions.iter().map(|item| Ok(Pass { test, action: action(evaluator, item, scope, banks)? })))
}

fn argument_test(evaluator: &mut Evaluator, items: &[Expression], scope: Scope) -> Checked<Test> {
    let mut test =
        Test { kinds: &[], min_bytes: 0, max_bytes: u32::MAX, min_alignment: 0, unnamed: None, contents: None };
    let any = Contents { max_member_bytes: u32::MAX, ..Contents::default() };
    let mut contents = any;
    let mut kinds = Vec::new();
    for item in items {
        match phrase(item) {
            ("_", None) => {}
            ("named", None) => test.unnamed = Some(false),
            ("unnamed", None) => test.unnamed = Some(true),
            ("min_bytes", Some(bytes)) => test.min_bytes = evaluator.evaluate_as(bytes, scope)?,
            ("max_bytes", Some(bytes)) => test.max_bytes = evaluator.evaluate_as(bytes, scope)?,
            ("align", Some(bytes)) => test.min_alignment = evaluator.evaluate_as(bytes, scope)?,
            ("min_members", Some(count)) => contents.min_members = evaluator.evaluate_as(count, scope)?,
            ("min_member_bytes", Some(bytes)) => contents.min_member_bytes = evaluator.evaluate_as(bytes, scope)?,
            ("max_member_bytes", Some(bytes)) => contents.max_member_bytes = evaluator.evaluate_as(bytes, scope)?,
            ("of_floats", None) => contents.of_floats = true,
            ("of_vectors", None) => contents.of_vectors = true,
            ("odd_lanes", None) => contents.odd_lanes = true,
            ("structure", None) => contents.structure = true,
            (word, argument) => match KINDS.iter().find(|kind| kind.0 == word && argument.is_none()) {
                Some(kind) => kinds.push(kind.1),
                None => {
                    let hint = suggestion(word, KINDS.iter().map(|kind| kind.0));
                    return evaluator.fail(item.span, format!("this is not a test of an argument{hint}"));
                }
            },
        }
    }
    Ok(Test { kinds: leak(kinds), contents: (contents != any).then_some(contents), ..test })
}

fn action(evaluator: &mut Evaluator, item: &Expression, scope: Scope, banks: &mut Vec<RecordId>) -> Checked<Action> {
    let (action, bank): (fn(u8) -> Action, _) = match phrase(item) {
        ("indirect", None) => return Ok(Action::Indirect),
        ("members", None) => return Ok(Action::Members),
        ("lanes", None) => return Ok(Action::Lanes),
        ("each_lane", None) => return Ok(Action::EachLane),
        ("stack", None) => return Ok(Action::Stack),
        ("aligned", Some(bytes)) => return size_in_action(evaluator, bytes, 128, scope).map(Action::Aligned),
        ("widen", Some(bytes)) => {
            let word = evaluator.word(item.span)?.bytes();
            return size_in_action(evaluator, bytes, word, scope).map(Action::Widen);
        }
        ("fill", Some(bytes)) => {
            let word = evaluator.word(item.span)?.bytes();
            return size_in_action(evaluator, bytes, 2 * word, scope).map(Action::Fill);
        }
        ("fixed", Some(register)) => return evaluator.evaluate_as(register, scope).map(Action::Fixed),
        ("skip_to_even", Some(bank)) => (Action::SkipToEven, bank),
        ("consecutive", Some(bank)) => (Action::Consecutive, bank),
        ("back_fill", Some(bank)) => (Action::BackFill, bank),
        ("split", Some(bank)) => (Action::Split, bank),
        ("close", Some(bank)) => (Action::Close, bank),
        _ => return evaluator.fail(item.span, "expected an action, such as `consecutive(bank)` or `stack`"),
    };
    let value = evaluator.evaluate(bank, scope)?;
    bank_index(evaluator, &value, banks, bank.span).map(action)
}

fn size_in_action(evaluator: &mut Evaluator, bytes: &Expression, most: u32, scope: Scope) -> Checked<u8> {
    let size: u8 = evaluator.evaluate_as(bytes, scope)?;
    if !size.is_power_of_two() || u32::from(size) > most {
        return evaluator.fail(bytes.span, format!("this must be a power of two, and at most {most}"));
    }
    Ok(size)
}

fn va_list(record: &mut Fields, banks: &mut Vec<RecordId>) -> Checked<VaList> {
    let entry = record.plain_entry("va_list")?.ok_or_else(|| record.missing("va_list"))?;
    let Value::List(items) = &entry.value else {
        return bank_index(record.evaluator, &entry.value, banks, entry.span).map(VaList::Pointer);
    };
    let fields = items.iter().map(|item| match &item.leaves()[..] {
        [Value::String(word)] if &**word == "stack" => Ok(VaField::Stack),
        [Value::String(word), bank] if &**word == "save_end" => {
            bank_index(record.evaluator, bank, banks, entry.span).map(VaField::SaveEnd)
        }
        [Value::String(word), bank] if &**word == "save_offset" => {
            bank_index(record.evaluator, bank, banks, entry.span).map(VaField::SaveOffset)
        }
        _ => record.evaluator.mismatch(entry.span, "\"stack\", (\"save_end\", bank) or (\"save_offset\", bank)", item),
    });
    Ok(VaList::Fields(leak(every(fields)?)))
}
