//! Shows each global name's value, for an editor.

use crate::Span;
use crate::evaluate::{Conditions, Evaluator, Kind, RecordId, Value};
use std::fmt::Write;

const MOST_ITEMS: usize = 40;

pub struct Symbol {
    pub name: String,
    /// A built-in name has none.
    pub span: Option<Span>,
    /// The kind of a def, or else `class`, `fn` or `let`.
    pub sort: &'static str,
    /// Its value, with every field of a def evaluated, written much as the language would.
    pub value: String,
    /// For a def: its kind, and its place among the defs of that kind.
    pub record: Option<(Kind, usize)>,
}

pub fn symbols(evaluator: &mut Evaluator) -> Vec<Symbol> {
    let mut globals: Vec<_> =
        evaluator.names.globals.iter().map(|(name, global)| (name.clone(), global.clone())).collect();
    globals.sort_by(|a, b| a.0.cmp(&b.0));
    let symbols = globals.into_iter().map(|(name, (value, span))| {
        let record = match value {
            Value::Record(record) if evaluator[record].name == name => Some(&evaluator[record]),
            _ => None,
        };
        let record = record.and_then(|record| Some((record.kind?, record.index)));
        let (sort, value) = match &value {
            Value::Record(record) if evaluator[*record].name == name => {
                (evaluator[*record].kind.map_or("def", Kind::name), show_record(evaluator, *record))
            }
            Value::Kind(kind) => {
                let fields: Vec<_> = kind.fields().map(|field| field.name).collect();
                ("class", format!("// A kind, with the fields {}.\nclass {name}", fields.join(", ")))
            }
            Value::Class(..) => ("class", heading(evaluator, span).unwrap_or(format!("class {name}"))),
            Value::Function(..) => ("fn", heading(evaluator, span).unwrap_or(format!("fn {name}"))),
            Value::Operation(op, _) => {
                ("fn", format!("fn {name}({})", ["a", "b", "c", "d"][..op.operand_count()].join(", ")))
            }
            Value::Helper(_) => ("fn", format!("fn {name}")),
            other => ("let", format!("let {name} = {};", show(evaluator, other))),
        };
        Symbol { name: name.to_string(), span, sort, value, record }
    });
    symbols.collect()
}

fn heading(evaluator: &Evaluator, name: Option<Span>) -> Option<String> {
    Some(
        evaluator
            .files
            .text_at(evaluator.files.span_of(evaluator.files.origin(name?)))
            .trim_end_matches([' ', '{'])
            .to_owned(),
    )
}

fn show(evaluator: &Evaluator, value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text:?}"),
        Value::Number(number, Some(width)) if *number >= 0 => format!("{number:#00$b}", usize::from(*width) + 2),
        Value::Without(feature) => format!("!{}", evaluator[*feature].name),
        Value::List(items) => {
            let shown: Vec<_> = items.iter().take(MOST_ITEMS).map(|item| show(evaluator, item)).collect();
            format!("[{}{}]", shown.join(", "), if items.len() > MOST_ITEMS { ", ..." } else { "" })
        }
        other => evaluator
            .text_of(other)
            .map_or_else(|| format!("/* {} */", evaluator.describe(other)), |text| text.to_string()),
    }
}

fn show_conditions(evaluator: &Evaluator, Conditions { requires, goals }: &Conditions) -> String {
    let features = evaluator.all(Kind::Feature).iter().enumerate().flat_map(|(index, &feature)| {
        let signs = [(requires.all, ""), (requires.none, "!")].into_iter();
        signs
            .filter(move |(set, _)| set.0 >> index & 1 != 0)
            .map(move |(_, sign)| format!("{sign}{}", evaluator[feature].name))
    });
    let goals = goals.iter().map(|&goal| ["speed", "optsize", "minsize"][goal as usize].to_owned());
    let all: Vec<_> = features.chain(goals).collect();
    if all.is_empty() { String::new() } else { format!(" when {}", all.join(", ")) }
}

fn show_record(evaluator: &mut Evaluator, record: RecordId) -> String {
    let Some(kind) = evaluator[record].kind else { return format!("def {}", evaluator[record].name) };
    let operands = evaluator[record].operands.iter().map(|operand| {
        let set = operand.set.map_or(operand.ty.to_string(), |set| evaluator[set].name.to_string());
        format!("{}{set} {}", if operand.is_output() { "out " } else { "" }, operand.name)
    });
    let operands = operands.collect::<Vec<_>>().join(", ");
    let operands = if operands.is_empty() { operands } else { format!("<{operands}>") };
    let mut text = format!("def {} : {}{operands} {{\n", evaluator[record].name, kind.name());
    for (name, value) in
        evaluator[record].members.iter().filter(|member| !matches!(member.1, Value::Term(_) | Value::Mode(..)))
    {
        let _ = writeln!(text, "  let {name} = {};", show(evaluator, value));
    }
    for field in kind.fields() {
        for entry in evaluator.fields(record).entries(field.name).unwrap_or_default() {
            let key = if field.keyed { format!("[{}]", show(evaluator, &entry.key)) } else { String::new() };
            let when = show_conditions(evaluator, &entry.when);
            let _ = writeln!(text, "  {}{key}{when} = {};", field.name, show(evaluator, &entry.value));
        }
    }
    text + "}"
}
