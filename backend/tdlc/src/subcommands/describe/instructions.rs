//! Instructions, with the syntax, operands and bits of each form.

use serde_json::{Map, Value, json};
use tdl_language::derive::{show_role, show_rule};
use tdl_tables::{
    Accepts, Body, ClassId, Encoding, Expr, Form, Immediate, Instruction, InstructionId, OperandKind, Piece, RegSet,
    Role, Subtarget, Target,
};
use tdlc_codegen::Inquiry;

use crate::processor::{lacking, place};

/// Without names, the instructions and forms that the subtarget has. With them, also the forms that it lacks.
pub fn records(subtarget: Subtarget, names: &[&str]) -> Result<Vec<Value>, String> {
    let target = subtarget.target;
    let named: Vec<_> = names.iter().map(|&name| Inquiry::new(Some(name.into()))).collect();
    if let Some(unknown) = named.iter().position(|name| !target.instructions.iter().any(|it| name.asks_about(it))) {
        return Err(format!("tdlc: error: `{}` has no instruction `{}`\n", target.name, names[unknown]));
    }
    let mut records = Vec::new();
    for (instruction, id) in target.instructions.iter().zip((0..).map(InstructionId)) {
        let shown = |form: &&Form| !names.is_empty() || form.requires.holds(subtarget.features);
        let forms: Vec<_> = instruction.forms.iter().filter(shown).map(|it| form(subtarget, instruction, it)).collect();
        if forms.is_empty() || !(names.is_empty() || named.iter().any(|name| name.asks_about(instruction))) {
            continue;
        }
        let rules = target.rules.iter().filter(|rule| rule.requires.holds(subtarget.features));
        let rules = rules.filter(|rule| matches!(rule.steps, [only] if only.instruction == id));
        records.push(json!({
            "name": instruction.name,
            "origin": place(instruction.origin),
            "cycles": subtarget.cycles(id),
"timing": subtarget.pipeline(None).map(|pipeline| {
    let class = pipeline.timing(instruction, subtarget.cycles(id)).class;
    let unit = class.unit.map(|unit| format!(", takes `{}` for {}", pipeline.units[usize::from(unit)].0, class.busy));
    format!("{}, latency {}{}", instruction.timing, class.latency, unit.unwrap_or_default())
}),
            "role": (instruction.role != Role::Other).then(|| show_role(target, instruction)),
            "rules": rules.map(|rule| show_rule(target, rule)).collect::<Vec<_>>(),
            "forms": forms,
        }));
    }
    Ok(records)
}

fn form(subtarget: Subtarget, instruction: &Instruction, form: &Form) -> Value {
    let (target, name) = (subtarget.target, |operand: u8| instruction.operands[usize::from(operand)].name);
    let operands = instruction.operands.iter().enumerate();
    let operands =
        operands.filter_map(|(at, it)| Some((it.name.into(), accepted(target, instruction, form, at)?.into())));
    json!({
        "origin": place(form.origin),
        "syntax": syntax(target, instruction, form),
        "bytes": form.bytes,
        "operands": operands.collect::<Map<_, _>>(),
        "ties": form.ties.iter().map(|&(output, input)| [name(output), name(input)]).collect::<Vec<_>>(),
        "guard": form.guard.map(|guard| formula(instruction, &guard)),
        "clobbers": form.clobbers.iter().map(|register| target[register].name).collect::<Vec<_>>(),
        "needs": Some(lacking(subtarget, form.requires)).filter(|features| !features.is_empty()),
        "assembler_only": form.assembler_only,
        "bits": match &form.body {
            Body::Encoded(encoding) => bits(instruction, encoding, u32::from(form.bytes) * 8),
            Body::Sequence(_) => Vec::new(),
        },
    })
}

/// A form as assembly spells it, with the operands' names in their places.
pub fn syntax(target: &Target, instruction: &Instruction, form: &Form) -> String {
    fn spell(instruction: &Instruction, pieces: &[Piece]) -> String {
        let piece = |piece: &Piece| match *piece {
            Piece::Text(text) | Piece::Predicate(text) => text.to_owned(),
            Piece::Operand(operand) => format!("<{}>", instruction.operands[usize::from(operand)].name),
            Piece::Computed(value) => format!("<{}>", formula(instruction, &value)),
            Piece::UnlessZero(_, inner) => spell(instruction, inner),
        };
        pieces.iter().map(piece).collect()
    }
    match form.body {
        Body::Encoded(encoding) => crate::table::printable(&spell(instruction, encoding.syntax)),
        Body::Sequence(steps) => steps.iter().map(|step| target[step.instruction].name).collect::<Vec<_>>().join("; "),
    }
}

fn formula(instruction: &Instruction, expression: &Expr) -> String {
    match *expression {
        Expr::Constant(_, value) => value.to_string(),
        Expr::Operand(_, operand) => instruction.operands[usize::from(operand)].name.into(),
        Expr::Apply(_, op, operands) => {
            let operands: Vec<_> = operands.iter().map(|operand| formula(instruction, operand)).collect();
            format!("{}({})", op.name(), operands.join(", "))
        }
        Expr::Register(..) | Expr::Here(_) | Expr::Next(_) => "state".into(),
    }
}

/// What a form takes at an operand, unless that is anything.
pub fn accepted(target: &Target, instruction: &Instruction, form: &Form, operand: usize) -> Option<String> {
    use OperandKind::{EarlyOutput, Input, List, Output};
    match (form.accepts[operand], instruction.operands[operand].kind) {
        (Accepts::Registers(set), Input(class) | Output(class) | EarlyOutput(class) | List(class)) => {
            Some(registers(target, class, set & target[class].members))
        }
        (Accepts::Immediate(id), _) => Some(constants(&target[id])),
        _ => None,
    }
}

/// Runs of registers whose names count upwards are shown as ranges.
fn registers(target: &Target, class: ClassId, set: RegSet) -> String {
    let names: Vec<_> = set.iter().map(|register| tdlc_machine::register_name(target, class, register)).collect();
    let numbered = |name: &'static str| {
        let stem = name.trim_end_matches(|character: char| character.is_ascii_digit());
        Some((stem, name[stem.len()..].parse::<u64>().ok()?))
    };
    let runs =
        names.chunk_by(|&one, &next| numbered(one).is_some_and(|(stem, n)| numbered(next) == Some((stem, n + 1))));
    let run = |run: &[&str]| if let [first, _, .., last] = run { format!("{first}-{last}") } else { run.join(" ") };
    runs.map(run).collect::<Vec<_>>().join(" ")
}

fn constants(immediate: &Immediate) -> String {
    let Immediate { name, min, max, multiple_of, .. } = *immediate;
    if !immediate.table.is_empty() {
        return format!("the {} values of {name}", immediate.table.len());
    }
    let notes = [
        (multiple_of > 1, format!(" by {multiple_of}")),
        (immediate.nonzero, " but 0".into()),
        (immediate.pc_relative.is_some(), " away".into()),
        (!immediate.relocations.is_empty(), " or a symbol".into()),
    ];
    let range = if min == max { min.to_string() } else { format!("{min}..={max}") };
    notes.iter().filter(|note| note.0).fold(range, |text, note| text + &note.1)
}

/// The fields and the runs of fixed bits, most significant first.
fn bits(instruction: &Instruction, encoding: &Encoding, width: u32) -> Vec<Value> {
    let field_at = |bit: u32| {
        encoding.fields.iter().find(|field| (field.at.into()..u32::from(field.at + field.width)).contains(&bit))
    };
    let positions: Vec<u32> = (0..width.min(64)).rev().collect();
    let run = |run: &[u32]| {
        let (high, low) = (run[0], run[run.len() - 1]);
        let Some(field) = field_at(high) else {
            let digits: String = run.iter().map(|bit| if encoding.fixed >> bit & 1 == 0 { '0' } else { '1' }).collect();
            return json!({ "high": high, "low": low, "fixed": digits });
        };
        let is_whole = field.from == 0 && encoding.fields.iter().filter(|it| it.value == field.value).count() == 1;
        let slice = match field.width {
            _ if is_whole => String::new(),
            1 => format!("[{}]", field.from),
            _ => format!("[{}:{}]", field.from + field.width - 1, field.from),
        };
        json!({ "high": high, "low": low, "field": formula(instruction, &field.value) + &slice })
    };
    positions.chunk_by(|&one, &next| field_at(one) == field_at(next)).map(run).collect()
}

/// A record of [`records`] for people, without its name.
pub fn text(record: &Value) -> String {
    let each = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let line = |indent: &str, label: &str, text: String| match text.is_empty() {
        true => text,
        false => format!("{indent}{label}{text}\n"),
    };
    let cycles = crate::table::counted(record["cycles"].as_u64().unwrap_or(0) as usize, "cycle");
    let mut text = format!("{}, {cycles}\n", cell(&record["origin"])) + &line("  ", "role: ", cell(&record["role"]));
    text += &line("  ", "timing: ", cell(&record["timing"]));
    text.extend(each(&record["rules"]).iter().map(|rule| line("  ", "rule: ", cell(rule))));
    for form in each(&record["forms"]) {
        let user = if form["assembler_only"] == true { ", for the assembler only" } else { "" };
        text += &format!("  {}    ({} bytes{user})\n", cell(&form["syntax"]), form["bytes"]);
        text += &line("    ", "", cell(&form["operands"]));
        text.extend(
            each(&form["ties"]).iter().map(|tie| format!("    where {} == {}\n", cell(&tie[0]), cell(&tie[1]))),
        );
        for (label, field) in [("where ", "guard"), ("clobbers ", "clobbers"), ("needs -mattr=", "needs")] {
            text += &line("    ", label, cell(&form[field]));
        }
        text += &diagram(&each(&form["bits"]));
    }
    text
}

fn diagram(runs: &[Value]) -> String {
    if runs.is_empty() {
        return String::new();
    }
    let (mut numbers, mut border, mut labels) = (String::new(), String::new(), String::new());
    for run in runs {
        let (high, low, label) = (cell(&run["high"]), cell(&run["low"]), cell(&run["fixed"]) + &cell(&run["field"]));
        let low = if high == low { String::new() } else { format!(" {low}") };
        let width = (label.chars().count() + 2).max(high.len() + low.len());
        numbers += &format!(" {high}{low:>0$}", width - high.len());
        border += &format!("+{}", "-".repeat(width));
        labels += &format!("|{label:^width$}");
    }
    format!("    {}\n    {border}+\n    {labels}|\n    {border}+\n", numbers.trim_end())
}

pub fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(values) => values.iter().map(cell).collect::<Vec<_>>().join(" "),
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| format!("{name}: {}", cell(value))).collect::<Vec<_>>().join("; ")
        }
        other => other.to_string(),
    }
}
