//! Relocations, and what object files and assembly text need to know.

use super::{every, leak};
use crate::Span;
use crate::check::{Reading, Term};
use crate::evaluate::{Checked, Conditions, Convert, Entry, Evaluator, Kind, RecordId, Value};
use tdl_tables::{
    Assembly, AttributeValue, Attributes, ClassId, Constraint, ConstraintKind, Directive, Elf, OperandModifier,
    Relaxation, Relocation, Requires, When,
};

impl Evaluator<'_, '_> {
    pub(super) fn modifier(&mut self, record: RecordId) -> Checked<&'static str> {
        self.text_with_slot(record, "syntax")
    }

    fn text_with_slot(&mut self, record: RecordId, field: &str) -> Checked<&'static str> {
        let text: &str = self.required(record, field)?;
        if text.matches("{}").count() == 1 {
            Ok(text)
        } else {
            Err(self.blame(record, format!("`{field}` needs one `{{}}`")))
        }
    }

    pub(super) fn relocation(&mut self, record: RecordId) -> Checked<Relocation> {
        let word = self.word(self[record].span)?;
        Ok(Relocation {
            name: self.leaked_name(record)?,
            number: self.required(record, "number")?,
            modifier: self.optional(record, "modifier")?,
            value: self.function_field(record, "value", &[word, word], word)?,
            relaxable: self.or(record, "relaxable", false)?,
            low_part: self.optional(record, "low_part")?,
            completes: self.optional(record, "completes")?,
            parts: self.or(record, "parts", &[][..])?,
            application: self.application(record)?,
        })
    }

    pub(super) fn elf(&mut self, record: RecordId) -> Checked<Elf> {
        let relaxation = self.at_most_one(Kind::Relaxation, Self::relaxation);
        let attributes = self.at_most_one(Kind::Attributes, Self::attributes);
        Ok(Elf {
            machine: self.required(record, "machine")?,
            flags: leak(self.all_holding(record, "flags")?),
            rela: self.or(record, "rela", false)?,
            code_address_bits: self.or(record, "code_address_bits", 0)?,
            mapping_symbols: self.optional(record, "mapping_symbols")?,
            maps_lone_data: self.or(record, "maps_lone_data", true)?,
            absolute: leak(self.keyed(record, "absolute")?),
            relative: leak(self.keyed(record, "relative")?),
            relaxation: relaxation?,
            attributes: attributes?,
            eh_frame: self.or(record, "eh_frame", false)?,
            unwind_index: self.unwind_index(record)?,
            linking: self.linking(record)?,
        })
    }

    fn relaxation(&mut self, record: RecordId) -> Checked<Relaxation> {
        let differences = self.keyed(record, "difference")?.into_iter();
        Ok(Relaxation {
            requires: self[record].requires,
            marker: self.required(record, "marker")?,
            align: self.required(record, "align")?,
            differences: leak(differences.map(|(bytes, (add, subtract))| (bytes, add, subtract)).collect()),
        })
    }

    fn attributes(&mut self, record: RecordId) -> Checked<Attributes> {
        let written = self.entries(record, "tag")?;
        let mut tags: Vec<When<(u32, AttributeValue)>> = Vec::new();
        for first in &written {
            let tag = u32::convert(self, &first.key, first.span)?;
            if tags.iter().any(|known| known.value.0 == tag) {
                continue;
            }
            let mut entries: Vec<&Entry> = written.iter().filter(|entry| entry.key.same(&first.key)).collect();
            if entries.iter().any(|entry| entry.appended) {
                let parts = self.attribute_parts(record, &first.key)?;
                tags.push(When { requires: Default::default(), value: (tag, AttributeValue::Parts(parts)) });
                continue;
            }
            entries.reverse();
            entries.sort_by_key(|entry| entry.when == Conditions::default());
            for entry in entries {
                let value = match entry.value {
                    Value::ModuleFlag(name, pairs) => AttributeValue::ModuleFlag(name, pairs),
                    Value::String(_) => AttributeValue::Text(self.read(entry)?),
                    _ => AttributeValue::Number(self.read(entry)?),
                };
                tags.push(When { requires: entry.when.requires, value: (tag, value) });
            }
        }
        Ok(Attributes {
            section: self.required(record, "section")?,
            section_type: self.required(record, "section_type")?,
            vendor: self.required(record, "vendor")?,
            directive: self.required(record, "directive")?,
            tags: leak(tags),
            compiler_tags: self.or(record, "compiler_tags", &[][..])?,
            names: self.or(record, "names", &[][..])?,
        })
    }

    fn attribute_parts(&mut self, record: RecordId, key: &Value) -> Checked<&'static [When<&'static str>]> {
        let entries = self.entries_in_order(record, "tag")?;
        let parts = entries.iter().filter(|entry| entry.key.same(key));
        every(parts.map(|entry| Ok(When { requires: entry.when.requires, value: self.read(entry)? }))).map(leak)
    }

    fn pseudos(&mut self, record: RecordId, field: &str) -> Checked<&'static [tdl_tables::Pseudo]> {
        let mut pseudos = Vec::new();
        for entry in self.entries_in_order(record, field)? {
            let pattern: &'static str = Convert::convert(self, &entry.key, entry.span)?;
            let is_one = matches!(entry.value, Value::String(_));
            let replacements: Vec<&'static str> = if is_one { vec![self.read(&entry)?] } else { self.read(&entry)? };
            pseudos.extend(
                replacements.into_iter().map(|it| When { requires: entry.when.requires, value: (pattern, it) }),
            );
        }
        Ok(leak(pseudos))
    }

    pub(super) fn assembly(&mut self, record: RecordId) -> Checked<Assembly> {
        let mut constraints = Vec::new();
        for entry in self.entries_by_priority(record, "constraint")? {
            let code = Convert::convert(self, &entry.key, entry.span)?;
            constraints.push(Constraint { code, requires: entry.when.requires, kind: self.read(&entry)? });
        }
        Ok(Assembly {
            comment: self.required(record, "comment")?,
            header: leak(self.all_holding(record, "header")?),
            enter_features: leak(self.all_holding(record, "enter_features")?),
            leave_features: leak(self.all_holding(record, "leave_features")?),
            function_header: leak(self.all_holding(record, "function_header")?),
            immediate_prefix: self.or(record, "immediate_prefix", "")?,
            memory_operand: self.text_with_slot(record, "memory_operand")?,
            constraints: leak(constraints),
            operand_modifiers: leak(self.keyed(record, "operand_modifier")?),
            fills_slots: self.optional(record, "fills_slots")?,
            around_inline: self.optional(record, "around_inline")?,
            directives: leak(self.keyed(record, "directive")?),
            extensions: leak(self.keyed(record, "extension")?),
            pseudos: self.pseudos(record, "pseudo")?,
            substitutes: self.pseudos(record, "substitute")?,
            adds_prefixes: self.optional(record, "adds_prefixes")?,
            aligns_data: self.or(record, "aligns_data", false)?,
            optional: leak(self.keyed(record, "optional")?),
            section_flags: leak(self.keyed(record, "section_flag")?),
            lengthens_branches: self.or(record, "lengthens_branches", false)?,
            size_suffixes: leak(self.keyed(record, "size_suffix")?),
        })
    }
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
