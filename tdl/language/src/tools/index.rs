//! What an editor shows of each global name: where it is declared, and what it evaluates to.

use crate::Span;
use crate::derive::{show_role, show_rule};
use crate::evaluate::{Conditions, Evaluator, Kind, RecordId, Value};
use std::fmt::Write;
use tdl_tables::{Body, Encoding, Expr, Instruction, InstructionId, Piece, Requires, Role, Target};

const KEYWORDS: &str = "tdl include let fn class def extend foreach in if else requires meaning form rule rewrite \
    libcall where when clobbers alias needs table assembler_only out inout early const jump argument result";
const MOST_ITEMS: usize = 40;
const MOST_RULES: usize = 8;

pub struct Symbol {
    pub name: String,
    /// A built-in name has none.
    pub span: Option<Span>,
    /// The kind of a def, or else `class`, `fn` or `let`.
    pub sort: &'static str,
    /// Its value, with every field of a def evaluated, written much as the language would.
    pub value: String,
}

/// The keywords, and each field with its kind.
pub fn vocabulary() -> impl Iterator<Item = (&'static str, Option<&'static str>)> {
    let fields = Kind::ALL.iter().flat_map(|kind| kind.fields().map(|field| (field.name, Some(kind.name()))));
    KEYWORDS.split(' ').map(|keyword| (keyword, None)).chain(fields)
}

impl Evaluator<'_, '_> {
    pub(super) fn symbols(&mut self, target: Option<&Target>) -> Vec<Symbol> {
        let mut globals: Vec<_> = self.globals.iter().map(|(name, global)| (name.clone(), global.clone())).collect();
        globals.sort_by(|a, b| a.0.cmp(&b.0));
        let symbols = globals.into_iter().map(|(name, (value, span))| {
            let (sort, value) = match &value {
                Value::Record(record) if self[*record].name == name => {
                    (self[*record].kind.map_or("def", Kind::name), self.show_record(*record, target))
                }
                Value::Kind(kind) => {
                    let fields: Vec<_> = kind.fields().map(|field| field.name).collect();
                    ("class", format!("// A kind, with the fields {}.\nclass {name}", fields.join(", ")))
                }
                Value::Class(..) => ("class", self.heading(span).unwrap_or(format!("class {name}"))),
                Value::Function(..) => ("fn", self.heading(span).unwrap_or(format!("fn {name}"))),
                Value::Operation(op, _) => {
                    ("fn", format!("fn {name}({})", ["a", "b", "c", "d"][..op.operand_count()].join(", ")))
                }
                Value::Helper(_) => ("fn", format!("fn {name}")),
                other => ("let", format!("let {name} = {};", self.show(other))),
            };
            Symbol { name: name.to_string(), span, sort, value }
        });
        symbols.collect()
    }

    fn heading(&self, name: Option<Span>) -> Option<String> {
        Some(self.text_at(self.span_of(self.origin(name?))).trim_end_matches([' ', '{']).to_owned())
    }

    fn show(&self, value: &Value) -> String {
        match value {
            Value::String(text) => format!("{text:?}"),
            Value::Number(number, Some(width)) if *number >= 0 => format!("{number:#00$b}", usize::from(*width) + 2),
            Value::Without(feature) => format!("!{}", self[*feature].name),
            Value::List(items) => {
                let shown: Vec<_> = items.iter().take(MOST_ITEMS).map(|item| self.show(item)).collect();
                format!("[{}{}]", shown.join(", "), if items.len() > MOST_ITEMS { ", ..." } else { "" })
            }
            other => {
                self.text_of(other).map_or_else(|| format!("/* {} */", self.describe(other)), |text| text.to_string())
            }
        }
    }

    fn show_conditions(&self, word: &str, Conditions { requires, goals }: &Conditions) -> String {
        let features = self.all(Kind::Feature).iter().enumerate().flat_map(|(index, &feature)| {
            let signs = [(requires.all, ""), (requires.none, "!")].into_iter();
            signs
                .filter(move |(set, _)| set.0 >> index & 1 != 0)
                .map(move |(_, sign)| format!("{sign}{}", self[feature].name))
        });
        let goals = goals.iter().map(|&goal| ["speed", "optsize", "minsize"][goal as usize].to_owned());
        let all: Vec<_> = features.chain(goals).collect();
        if all.is_empty() { String::new() } else { format!(" {word} {}", all.join(", ")) }
    }

    fn show_requires(&self, requires: Requires) -> String {
        self.show_conditions("requires", &Conditions { requires, goals: Vec::new() })
    }

    fn show_record(&mut self, record: RecordId, target: Option<&Target>) -> String {
        let Some(kind) = self[record].kind else { return format!("def {}", self[record].name) };
        let operands = self[record].operands.iter().map(|operand| {
            let set = operand.set.map_or(operand.ty.to_string(), |set| self[set].name.to_string());
            format!("{}{set} {}", if operand.is_output() { "out " } else { "" }, operand.name)
        });
        let operands = operands.collect::<Vec<_>>().join(", ");
        let operands = if operands.is_empty() { operands } else { format!("<{operands}>") };
        let mut text = format!("def {} : {}{operands} {{\n", self[record].name, kind.name());
        for (name, value) in
            self[record].members.iter().filter(|member| !matches!(member.1, Value::Term(_) | Value::Mode(..)))
        {
            let _ = writeln!(text, "  let {name} = {};", self.show(value));
        }
        for field in kind.fields() {
            for entry in self.entries(record, field.name).unwrap_or_default() {
                let key = if field.keyed { format!("[{}]", self.show(&entry.key)) } else { String::new() };
                let when = self.show_conditions("when", &entry.when);
                let _ = writeln!(text, "  {}{key}{when} = {};", field.name, self.show(&entry.value));
            }
        }
        if let Some(target) = target.filter(|_| kind == Kind::Instruction) {
            self.show_instruction(target, InstructionId(self[record].index as u16), &mut text);
        }
        text + "}"
    }

    fn show_instruction(&self, target: &Target, id: InstructionId, text: &mut String) {
        let instruction = &target[id];
        for form in instruction.forms {
            let requires = self.show_requires(form.requires);
            let _ = match &form.body {
                Body::Encoded(encoding) => {
                    let (syntax, bits) =
                        (syntax(instruction, encoding.syntax), bits(instruction, encoding, form.bytes));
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
