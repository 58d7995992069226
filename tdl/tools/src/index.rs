//! What an editor shows of each global name: where it is declared, and what it evaluates to.

use std::fmt::Write;
use tdl_language::derive::{show_role, show_rule};
use tdl_language::{Draft, Kind, Symbol};
use tdl_tables::{Body, Encoding, Expr, Instruction, InstructionId, Piece, Requires, Role, Target};

const KEYWORDS: &str = "tdl include let fn class def extend foreach in if else requires meaning form rule rewrite \
    libcall where when clobbers alias needs table assembler_only out inout early const jump argument result";
const MOST_RULES: usize = 8;

/// The keywords, and each field with its kind.
pub fn vocabulary() -> impl Iterator<Item = (&'static str, Option<&'static str>)> {
    let fields = Kind::ALL.iter().flat_map(|kind| kind.fields().map(|field| (field.name, Some(kind.name()))));
    KEYWORDS.split(' ').map(|keyword| (keyword, None)).chain(fields)
}

/// An instruction also shows its forms, role and rules.
pub fn symbols(draft: &mut Draft) -> Vec<Symbol> {
    let mut symbols = draft.symbols();
    let feature =
        |symbol: &Symbol| Some((symbol.record.filter(|record| record.0 == Kind::Feature)?.1, symbol.name.clone()));
    let features: Vec<_> = symbols.iter().filter_map(feature).collect();
    for symbol in &mut symbols {
        if let (Some((Kind::Instruction, index)), Some(target)) = (symbol.record, draft.target) {
            let end = symbol.value.pop();
            show_instruction(target, &features, InstructionId(index as u16), &mut symbol.value);
            symbol.value.extend(end);
        }
    }
    symbols
}

fn show_instruction(target: &Target, features: &[(usize, String)], id: InstructionId, text: &mut String) {
    let instruction = &target[id];
    for form in instruction.forms {
        let requires = show_requires(features, form.requires);
        let _ = match &form.body {
            Body::Encoded(encoding) => {
                let (syntax, bits) = (syntax(instruction, encoding.syntax), bits(instruction, encoding, form.bytes));
                writeln!(text, "  form \"{syntax}\"{requires} = {bits};")
            }
            Body::Sequence(steps) => {
                let steps: String =
                    steps.iter().map(|step| format!(" {}(...);", target[step.instruction].name)).collect();
                writeln!(text, "  form{requires} {{{steps} }}")
            }
        };
    }
    if instruction.role != Role::Other {
        let _ = writeln!(text, "  // role: {}", show_role(target, instruction));
    }
    let rules = target.rules.iter().filter(|rule| rule.steps.iter().any(|step| step.instruction == id));
    for rule in rules.take(MOST_RULES) {
        let _ = writeln!(text, "  // rule: {}", show_rule(target, rule));
    }
}

fn show_requires(names: &[(usize, String)], requires: Requires) -> String {
    let features = names.iter().flat_map(|(index, name)| {
        let signs = [(requires.all, ""), (requires.none, "!")].into_iter();
        signs.filter(move |(set, _)| set.0 >> index & 1 != 0).map(move |(_, sign)| format!("{sign}{name}"))
    });
    let all: Vec<_> = features.collect();
    if all.is_empty() { String::new() } else { format!(" requires {}", all.join(", ")) }
}

fn syntax(instruction: &Instruction, pieces: &[Piece]) -> String {
    let name = |operand: u8| instruction.operands[usize::from(operand)].name;
    let parts = pieces.iter().map(|piece| match *piece {
        Piece::Text(text) => text.to_owned(),
        Piece::Operand(operand) => format!("{{{}}}", name(operand)),
        Piece::Computed(_) => "{...}".into(),
        Piece::Predicate(text) => format!("{{?{text}}}"),
        Piece::UnlessZero(operand, inner) => format!("{{{}?{}}}", name(operand), syntax(instruction, inner)),
    });
    parts.collect()
}

fn bits(instruction: &Instruction, encoding: &Encoding, bytes: u8) -> String {
    let (mut pieces, mut top) = (Vec::new(), bytes * 8);
    let fixed = |top: u8, bottom: u8| {
        let digits: String =
            (bottom..top).rev().map(|bit| if encoding.fixed >> bit & 1 == 0 { '0' } else { '1' }).collect();
        (top > bottom).then(|| format!("0b{digits}"))
    };
    for field in encoding.fields {
        pieces.extend(fixed(top, field.at + field.width));
        let name = if let Expr::Operand(_, index) = field.value {
            instruction.operands[usize::from(index)].name
        } else {
            "(...)"
        };
        pieces.push(format!("{name}[{}:{}]", u32::from(field.from) + u32::from(field.width) - 1, field.from));
        top = field.at;
    }
    pieces.extend(fixed(top, 0));
    pieces.join(" ++ ")
}
