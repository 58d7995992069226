//! What only a linker needs: how relocations are applied, and the points on which objects must agree.

use super::read::{each, leak, with_default};
use crate::diagnostic::{Checked, every};
use crate::evaluate::{Fields, Kind, Value};
use tdl_tables::{
    AbiChoice, AbiStatement, Absent, Application, DatumWidth, Elf, Features, Immediate, InstructionId, Linking, Type,
};

pub fn linking(elf: &mut Fields) -> Checked<Linking> {
    // The defaults are those of the usual stand-in triples.
    let word = elf.word()?;
    let is_narrow = word.bits < 32;
    let long_double = elf.or("long_double", if is_narrow { Type::F64 } else { Type::F128 })?;
    if !long_double.float || long_double.bits < 32 {
        return Err(elf.blame("`long_double` is `f32`, `f64` or `f128`".into()));
    }
    let members = elf.first_holding("complex_members")?;
    Ok(Linking {
        abi_choices: each(elf.evaluator, Kind::AbiChoice, abi_choice)?,
        symbol_aliases: leak(elf.keyed("symbol_alias")?),
        global_pointer: elf.optional("global_pointer")?,
        runtime_features: elf.or("runtime_features", Features(0))?,
        routines: super::firmware::keyed_when(elf, "routine", |elf, entry| elf.read(entry))?,
        long_double_bits: long_double.bits,
        routine_walkers: elf.or("routine_walkers", &[][..])?,
        referenced: elf.or("referenced", &[][..])?,
        complex_member_bits: with_default(members, if is_narrow { 64 } else { 0 }),
        complex_word_bytes: elf.or("complex_words", word.bits / 4)?,
    })
}

fn abi_choice(record: &mut Fields) -> Checked<AbiChoice> {
    let places = (record.optional("flags")?, record.optional("tag")?, record.optional("byte")?);
    let stated_by = match places {
        (Some(mask), None, None) => AbiStatement::Flags(mask),
        (None, Some(tag), None) => AbiStatement::Tag { tag, zero_with: record.optional("zero_with")? },
        (None, None, Some((section, offset))) => {
            AbiStatement::Byte { section, offset, otherwise: record.optional("otherwise")? }
        }
        _ => return Err(record.blame("an `AbiChoice` needs one of `flags`, `tag` and `byte`".into())),
    };
    Ok(AbiChoice { stated_by, values: leak(record.keyed("value")?), warns: record.or("warns", false)? })
}

pub fn application(relocation: &mut Fields) -> Checked<Application> {
    let span = relocation.span;
    let datum = match (relocation.optional("bits")?, relocation.or("leb128", false)?) {
        (None, is_leb128) => is_leb128.then_some(DatumWidth::Leb128),
        (Some(bits @ 1..=64), false) => Some(DatumWidth::Bits(bits)),
        _ => return Err(relocation.blame("a datum has 1 to 64 `bits`, or else is `leb128`".into())),
    };
    let absent = match relocation.or("absent", "zero")? {
        "zero" => Absent::Zero,
        "place" => Absent::Place,
        "next" => Absent::Next,
        _ => return Err(relocation.blame("`absent` is \"zero\", \"place\" or \"next\"".into())),
    };
    let fills: &[Value] = relocation.or("fills", &[][..])?;
    let fills = every(fills.iter().map(|set| {
        let set = relocation.evaluator.expect_record(set, Kind::Immediate, span)?;
        relocation.evaluator.immediate_id(Some(set))
    }))?;
    let mut instruction = |field| {
        let Some(value) = relocation.optional::<Value>(field)? else { return Ok(None) };
        let record = relocation.evaluator.expect_record(&value, Kind::Instruction, span);
        record.map(|it| Some(InstructionId(relocation.evaluator[it].index as u16)))
    };
    let (absolute, becomes) = (instruction("absolute")?, instruction("becomes")?);
    Ok(Application {
        datum,
        adds: relocation.or("adds", false)?,
        at_field: relocation.or("at_field", false)?,
        fills: leak(fills),
        got: relocation.or("got", false)?,
        origin: relocation.optional("origin")?,
        absent,
        absolute,
        becomes,
    })
}

/// Where one relocation serves both instructions and data, only mapping symbols tell a linker which it is looking at.
pub(super) fn with_mapping_symbols(elf: Elf, immediates: &[Immediate]) -> Elf {
    let mut for_data = elf.absolute.iter().chain(elf.relative);
    let is_shared = for_data.any(|(_, id)| immediates.iter().any(|immediate| immediate.relocations.contains(id)));
    Elf { mapping_symbols: elf.mapping_symbols.or(is_shared.then_some(("$x", "$d"))), ..elf }
}
