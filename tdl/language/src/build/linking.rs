//! What only a linker needs: how relocations are applied, and the points on which objects must agree.

use super::{every, leak, with_default};
use crate::evaluate::{Checked, Evaluator, Kind, RecordId, Value};
use tdl_tables::{
    AbiChoice, AbiStatement, Absent, Application, DatumWidth, Elf, Features, Immediate, InstructionId, Linking, Type,
};

impl Evaluator<'_, '_> {
    pub(super) fn linking(&mut self, elf: RecordId) -> Checked<Linking> {
        // The defaults are those of the usual stand-in triples.
        let word = self.word(self[elf].span)?;
        let is_narrow = word.bits < 32;
        let long_double =
            self.or(elf, "long_double", if is_narrow { Type::F64 } else { Type { float: true, bits: 128 } })?;
        if !long_double.float || long_double.bits < 64 {
            return Err(self.blame(elf, "`long_double` is `f64` or `f128`".into()));
        }
        let members = self.first_holding(elf, "complex_members")?;
        Ok(Linking {
            abi_choices: self.each(Kind::AbiChoice, Self::abi_choice)?,
            symbol_aliases: leak(self.keyed(elf, "symbol_alias")?),
            global_pointer: self.optional(elf, "global_pointer")?,
            runtime_features: self.or(elf, "runtime_features", Features(0))?,
            long_double_bits: long_double.bits,
            complex_member_bits: with_default(members, if is_narrow { 64 } else { 0 }),
            complex_word_bytes: self.or(elf, "complex_words", word.bits / 4)?,
        })
    }

    fn abi_choice(&mut self, record: RecordId) -> Checked<AbiChoice> {
        let places = (self.optional(record, "flags")?, self.optional(record, "tag")?, self.optional(record, "byte")?);
        let stated_by = match places {
            (Some(mask), None, None) => AbiStatement::Flags(mask),
            (None, Some(tag), None) => AbiStatement::Tag { tag, zero_with: self.optional(record, "zero_with")? },
            (None, None, Some((section, offset))) => {
                AbiStatement::Byte { section, offset, otherwise: self.optional(record, "otherwise")? }
            }
            _ => return Err(self.blame(record, "an `AbiChoice` needs one of `flags`, `tag` and `byte`".into())),
        };
        Ok(AbiChoice { stated_by, values: leak(self.keyed(record, "value")?), warns: self.or(record, "warns", false)? })
    }

    pub(super) fn application(&mut self, relocation: RecordId) -> Checked<Application> {
        let span = self[relocation].span;
        let datum = match (self.optional(relocation, "bits")?, self.or(relocation, "leb128", false)?) {
            (None, is_leb128) => is_leb128.then_some(DatumWidth::Leb128),
            (Some(bits @ 1..=64), false) => Some(DatumWidth::Bits(bits)),
            _ => return Err(self.blame(relocation, "a datum has 1 to 64 `bits`, or else is `leb128`".into())),
        };
        let absent = match self.or(relocation, "absent", "zero")? {
            "zero" => Absent::Zero,
            "place" => Absent::Place,
            "next" => Absent::Next,
            _ => return Err(self.blame(relocation, "`absent` is \"zero\", \"place\" or \"next\"".into())),
        };
        let fills: &[Value] = self.or(relocation, "fills", &[][..])?;
        let fills = every(fills.iter().map(|set| {
            let set = self.expect_record(set, Kind::Immediate, span)?;
            self.immediate_id(Some(set))
        }))?;
        let absolute = self.optional::<Value>(relocation, "absolute")?;
        let absolute = absolute.map(|it| self.expect_record(&it, Kind::Instruction, span)).transpose()?;
        Ok(Application {
            datum,
            adds: self.or(relocation, "adds", false)?,
            fills: leak(fills),
            got: self.or(relocation, "got", false)?,
            origin: self.optional(relocation, "origin")?,
            absent,
            absolute: absolute.map(|instruction| InstructionId(self[instruction].index as u16)),
        })
    }
}

/// Where one relocation serves both instructions and data, only mapping symbols tell a linker which it is looking at.
pub(super) fn with_mapping_symbols(elf: Elf, immediates: &[Immediate]) -> Elf {
    let mut for_data = elf.absolute.iter().chain(elf.relative);
    let is_shared = for_data.any(|(_, id)| immediates.iter().any(|immediate| immediate.relocations.contains(id)));
    Elf { mapping_symbols: elf.mapping_symbols.or(is_shared.then_some(("$x", "$d"))), ..elf }
}
