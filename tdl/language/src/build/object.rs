//! Relocations, and what object files and assembly text need to know.

use super::read::{at_most_one, leak};
use super::{linking, unwind};
use crate::Span;
use crate::check::{Reading, Term};
use crate::diagnostic::{Checked, every};
use crate::evaluate::{Conditions, Convert, Entry, Evaluator, Fields, Kind, Value};
use tdl_tables::{
    Assembly, AttributeValue, Attributes, ClassId, Constraint, ConstraintKind, Directive, Elf, OperandModifier,
    Relaxation, Relocation, Requires, Type, When,
};

pub fn modifier(record: &mut Fields) -> Checked<&'static str> {
    text_with_slot(record, "syntax")
}

fn text_with_slot(record: &mut Fields, field: &str) -> Checked<&'static str> {
    let text: &str = record.required(field)?;
    if text.matches("{}").count() == 1 { Ok(text) } else { Err(record.blame(format!("`{field}` needs one `{{}}`"))) }
}

pub fn relocation(record: &mut Fields) -> Checked<Relocation> {
    // The linker's addresses tell two memories apart.
    let least = if record.evaluator.all(Kind::CodeMemory).is_empty() { 0 } else { 32 };
    let word = Type::int(record.word()?.bits.max(least));
    Ok(Relocation {
        name: record.leaked_name()?,
        number: record.required("number")?,
        modifier: record.optional("modifier")?,
        value: record.function("value", &[word, word], word)?,
        relaxable: record.or("relaxable", false)?,
        low_part: record.optional("low_part")?,
        completes: record.optional("completes")?,
        parts: record.or("parts", &[][..])?,
        application: linking::application(record)?,
    })
}

pub fn elf(record: &mut Fields) -> Checked<Elf> {
    let relaxation = at_most_one(record.evaluator, Kind::Relaxation, relaxation);
    let attributes = at_most_one(record.evaluator, Kind::Attributes, attributes);
    Ok(Elf {
        machine: record.required("machine")?,
        flags: leak(record.all_holding("flags")?),
        rela: record.or("rela", false)?,
        code_address_bits: record.or("code_address_bits", 0)?,
        mapping_symbols: record.optional("mapping_symbols")?,
        maps_lone_data: record.or("maps_lone_data", true)?,
        absolute: leak(record.keyed("absolute")?),
        relative: leak(record.keyed("relative")?),
        thread_offset: record.optional("thread_offset")?,
        relaxation: relaxation?,
        attributes: attributes?,
        eh_frame: record.or("eh_frame", false)?,
        unwind_index: unwind::unwind_index(record)?,
        linking: linking::linking(record)?,
    })
}

fn relaxation(record: &mut Fields) -> Checked<Relaxation> {
    let differences = record.keyed("difference")?.into_iter();
    Ok(Relaxation {
        requires: record.requires,
        marker: record.required("marker")?,
        align: record.required("align")?,
        differences: leak(differences.map(|(bytes, (add, subtract))| (bytes, add, subtract)).collect()),
    })
}

fn attributes(record: &mut Fields) -> Checked<Attributes> {
    let written = record.entries("tag")?;
    let mut tags: Vec<When<(u32, AttributeValue)>> = Vec::new();
    for first in &written {
        let tag = record.key(first)?;
        if tags.iter().any(|known| known.value.0 == tag) {
            continue;
        }
        let mut entries: Vec<&Entry> = written.iter().filter(|entry| entry.key.same(&first.key)).collect();
        if entries.iter().any(|entry| entry.appended) {
            let parts = attribute_parts(record, &first.key)?;
            tags.push(When { requires: Default::default(), value: (tag, AttributeValue::Parts(parts)) });
            continue;
        }
        entries.reverse();
        entries.sort_by_key(|entry| entry.when == Conditions::default());
        for entry in entries {
            let value = match entry.value {
                Value::ModuleFlag(name, pairs) => AttributeValue::ModuleFlag(name, pairs),
                Value::String(_) => AttributeValue::Text(record.read(entry)?),
                _ => AttributeValue::Number(record.read(entry)?),
            };
            tags.push(When { requires: entry.when.requires, value: (tag, value) });
        }
    }
    Ok(Attributes {
        section: record.required("section")?,
        section_type: record.required("section_type")?,
        vendor: record.required("vendor")?,
        directive: record.or("directive", "")?,
        tags: leak(tags),
        compiler_tags: record.or("compiler_tags", &[][..])?,
        names: record.or("names", &[][..])?,
    })
}

fn attribute_parts(record: &mut Fields, key: &Value) -> Checked<&'static [When<&'static str>]> {
    let entries = record.entries_in_order("tag")?;
    let parts = entries.iter().filter(|entry| entry.key.same(key));
    every(parts.map(|entry| Ok(When { requires: entry.when.requires, value: record.read(entry)? }))).map(leak)
}

fn pseudos(record: &mut Fields, field: &str) -> Checked<&'static [tdl_tables::Pseudo]> {
    let mut pseudos = Vec::new();
    for entry in record.entries_in_order(field)? {
        let pattern: &'static str = record.key(&entry)?;
        let is_one = matches!(entry.value, Value::String(_));
        let replacements: Vec<&'static str> = if is_one { vec![record.read(&entry)?] } else { record.read(&entry)? };
        pseudos.extend(replacements.into_iter().map(|it| When { requires: entry.when.requires, value: (pattern, it) }));
    }
    Ok(leak(pseudos))
}

pub fn assembly(record: &mut Fields) -> Checked<Assembly> {
    let mut constraints = Vec::new();
    for entry in record.entries_by_priority("constraint")? {
        let code = record.key(&entry)?;
        constraints.push(Constraint { code, requires: entry.when.requires, kind: record.read(&entry)? });
    }
    Ok(Assembly {
        comment: record.required("comment")?,
        header: leak(record.all_holding("header")?),
        enter_features: leak(record.all_holding("enter_features")?),
        leave_features: leak(record.all_holding("leave_features")?),
        function_header: leak(record.all_holding("function_header")?),
        immediate_prefix: record.or("immediate_prefix", "")?,
        memory_operand: text_with_slot(record, "memory_operand")?,
        constraints: leak(constraints),
        operand_modifiers: leak(record.keyed("operand_modifier")?),
        fills_slots: record.optional("fills_slots")?,
        around_inline: record.optional("around_inline")?,
        directives: leak(record.keyed("directive")?),
        extensions: leak(record.keyed("extension")?),
        pseudos: pseudos(record, "pseudo")?,
        substitutes: pseudos(record, "substitute")?,
        adds_prefixes: record.optional("adds_prefixes")?,
        aligns_data: record.or("aligns_data", false)?,
        optional: leak(record.keyed("optional")?),
        section_flags: leak(record.keyed("section_flag")?),
        lengthens_branches: record.or("lengthens_branches", false)?,
        size_suffixes: leak(record.keyed("size_suffix")?),
    })
}

impl Convert for ConstraintKind {
    fn convert(evaluator: &mut Evaluator, value: &Value, span: Span) -> Checked<Self> {
        match (value, evaluator.record_of(value, Kind::Immediate)) {
            (_, Some(set)) => evaluator.immediate_id(Some(set)).map(ConstraintKind::Immediate),
            (Value::String(word), _) if &**word == "memory" => Ok(ConstraintKind::Memory),
            (Value::String(word), _) if &**word == "symbol" => Ok(ConstraintKind::Symbol),
            _ => Convert::convert(evaluator, value, span).map(ConstraintKind::Registers),
        }
    }
}

impl Convert for OperandModifier {
    fn convert(evaluator: &mut Evaluator, value: &Value, span: Span) -> Checked<Self> {
        match value {
            Value::Number(..) => u8::convert(evaluator, value, span).map(OperandModifier::Word),
            Value::List(..) => {
                Convert::convert(evaluator, value, span).map(|(word, class)| OperandModifier::WordAs(word, class))
            }
            Value::String(word) if &**word == "bare" => Ok(OperandModifier::Bare),
            Value::String(word) if &**word == "if_constant" => Ok(OperandModifier::IfConstant),
            Value::Function(..) => {
                let word = evaluator.word(span)?;
                let result = evaluator.call(value, &[(Value::Term(Term::operand(0, word, span)), span)], span)?;
                let term = evaluator.term(&result, span)?;
                evaluator.typed(&term, Some(word), Reading::Constants(&[true])).map(OperandModifier::Computed)
            }
            _ => ClassId::convert(evaluator, value, span).map(OperandModifier::As),
        }
    }
}

/// Features to turn on, and `!Feature` for those to turn off.
impl Convert for Requires {
    fn convert(evaluator: &mut Evaluator, value: &Value, span: Span) -> Checked<Self> {
        let mut change = Requires::default();
        for value in value.clone().leaves() {
            if let Value::Without(feature) = value {
                change.none.0 |= 1 << evaluator[feature].index;
            } else {
                let feature = evaluator.expect_record(&value, Kind::Feature, span)?;
                change.all.0 |= 1 << evaluator[feature].index;
            }
        }
        Ok(change)
    }
}

impl Convert for Directive {
    fn convert(evaluator: &mut Evaluator, value: &Value, span: Span) -> Checked<Self> {
        let word = match value {
            Value::String(word) => word,
            Value::Number(..) => return u8::convert(evaluator, value, span).map(Directive::Bits),
            _ => return Requires::convert(evaluator, value, span).map(Directive::Set),
        };
        Ok(match &**word {
            "cpu" => Directive::Cpu,
            "features" => Directive::Features,
            "push" => Directive::Push,
            "pop" => Directive::Pop,
            "function_alias" => Directive::FunctionAlias,
            "unwind" => Directive::Unwind,
            "unwind_save" => Directive::UnwindSave,
            "unwind_reserve" => Directive::UnwindReserve,
            "unwind_base" => Directive::UnwindBase,
            _ => {
                let known = "features, a size, \"cpu\", \"features\", \"push\", \"pop\", \"function_alias\", \"unwind\", \
                             \"unwind_save\", \"unwind_reserve\" or \"unwind_base\"";
                return Err(evaluator.error(span, format!("expected {known}")));
            }
        })
    }
}
