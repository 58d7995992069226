//! Turns relocations back into the operands and data that an assembler would make them from.

use super::input::Part;
use super::names::Names;
use crate::SymbolId;
use crate::decode::{Decoded, Decoder, read_number};
use crate::elf::read::Relocation;
use crate::encode::immediate_at;
use crate::print::{Name, Text};
use std::collections::BTreeMap;
use tdl_tables::{Immediate, ModifierId, Target, Type};

/// What the relocations at one offset stand for.
pub(super) enum Meaning {
    /// The operand that takes a relocation of this number.
    Operand { number: u32, name: Vec<u8>, addend: i64 },
    /// The expression for a datum of this many bytes.
    Datum(u8, Vec<u8>),
    /// This many bytes of padding, which the linker trims.
    Padding(u64),
    /// The relocation of this number cannot be written.
    Lost(u32),
}

/// The operand of an instruction that takes a relocation.
pub(super) struct Taker {
    pub operand: u8,
    pub modifier: Option<ModifierId>,
    immediate: &'static Immediate,
}

pub(super) fn taker(target: &Target, decoded: &Decoded, number: u32) -> Option<Taker> {
    (0..decoded.form.accepts.len() as u8).find_map(|operand| {
        let immediate = immediate_at(target, decoded.form, operand)?;
        let relocation = immediate.relocations.iter().map(|&id| &target[id]).find(|it| it.number == number)?;
        Some(Taker { operand, modifier: relocation.modifier, immediate })
    })
}

pub(super) fn meanings(decoder: &Decoder, part: &Part, names: &mut Names) -> BTreeMap<u64, Meaning> {
    let target = decoder.subtarget.target;
    let marker = target.elf.relaxation.map(|relaxation| target[relaxation.marker].number);
    // Number 0 is ELF's relocation that does nothing.
    let matters = |it: &&Relocation| it.number != 0 && Some(it.number) != marker;
    let relocations: Vec<_> = part.relocations.iter().filter(matters).copied().collect();
    let mut held: Vec<_> = relocations.iter().map(|relocation| in_place(decoder, part, relocation)).collect();
    join_parts(target, &relocations, &mut held);
    let (mut meanings, mut rest) = (BTreeMap::new(), relocations.iter().zip(held).peekable());
    while let Some((relocation, held)) = rest.next() {
        let second = rest.next_if(|next| next.0.offset == relocation.offset).map(|next| next.0);
        let meaning = match (held, second) {
            (Some((addend, _)), None) => relocation.symbol.and_then(|symbol| {
                let (name, addend) = names.of(symbol as usize, relocation.addend.unwrap_or(addend))?;
                Some(Meaning::Operand { number: relocation.number, name, addend })
            }),
            _ => datum(target, part, relocation, second, names),
        };
        meanings.insert(relocation.offset, meaning.unwrap_or(Meaning::Lost(relocation.number)));
    }
    meanings
}

/// If an instruction takes the relocation: the addend that its fields hold, and their width.
fn in_place(decoder: &Decoder, part: &Part, relocation: &Relocation) -> Option<(i64, u8)> {
    let bytes = part.bytes.get(usize::try_from(relocation.offset).ok()?..)?;
    decoder.readings(bytes, None).find_map(|decoded| {
        let Taker { operand, immediate, .. } = taker(decoder.subtarget.target, &decoded, relocation.number)?;
        let value = decoded.inst.operands[usize::from(operand)];
        let bits = 64 - immediate.max.abs_diff(immediate.min).leading_zeros() as u8;
        let addend = match immediate.pc_relative {
            Some(pc) => value.wrapping_add(pc.bias.into()),
            // As linkers read it: signed, except in a field of a byte or less.
            None if bits > 8 && immediate.region_bits == 0 => Type::int(bits).wrap(value),
            None => value,
        };
        Some((addend, bits))
    })
}

/// Gives both halves of a split address the whole addend.
fn join_parts(target: &Target, relocations: &[Relocation], held: &mut [Option<(i64, u8)>]) {
    /// Objects list the lower part soon after the upper one.
    const REACH: usize = 256;
    let own = held.to_vec();
    for (index, upper) in relocations.iter().enumerate() {
        let declared = target.relocations.iter().find(|it| it.number == upper.number);
        let Some(number) = declared.and_then(|it| it.low_part).map(|low| target[low].number) else { continue };
        let is_lower = |&it: &usize| (relocations[it].number, relocations[it].symbol) == (number, upper.symbol);
        if let Some(lower) = (index + 1..relocations.len()).take(REACH).find(is_lower)
            && let (Some((high, _)), Some((low, bits))) = (own[index], own[lower])
        {
            let whole = Some((target.word().wrap(high.wrapping_shl(bits.into()).wrapping_add(low)), bits));
            (held[index], held[lower]) = (whole, whole);
        }
    }
}

fn datum(
    target: &Target,
    part: &Part,
    first: &Relocation,
    second: Option<&Relocation>,
    names: &mut Names,
) -> Option<Meaning> {
    let is = |id: tdl_tables::RelocationId, relocation: &Relocation| target[id].number == relocation.number;
    let (elf, relaxation) = (&target.elf, target.elf.relaxation);
    if relaxation.is_some_and(|it| is(it.align, first)) {
        return Some(Meaning::Padding(first.addend?.try_into().ok()?));
    }
    let size_in = |list: &[(u8, _)]| list.iter().find(|entry| is(entry.1, first)).map(|entry| entry.0);
    let (bytes, modifier, is_relative) = match (second, size_in(elf.absolute), size_in(elf.relative)) {
        (Some(second), ..) => {
            (relaxation?.differences.iter().find(|it| is(it.1, first) && is(it.2, second))?.0, None, false)
        }
        (_, Some(bytes), _) => (bytes, None, false),
        (_, _, Some(bytes)) => (bytes, None, true),
        _ => {
            // One that no instruction takes is for a word of data.
            let (id, declared) = (0..).zip(target.relocations).find(|(_, it)| it.number == first.number)?;
            let is_for_code = target.immediates.iter().any(|it| it.relocations.contains(&tdl_tables::RelocationId(id)));
            (target.word().bytes() as u8, Some(declared.modifier.filter(|_| !is_for_code)?), false)
        }
    };
    let stored = part.bytes.get(usize::try_from(first.offset).ok()?..)?.get(..bytes.into())?;
    let addend = first.addend.unwrap_or(Type::int(8 * bytes).wrap(read_number(target, stored) as i64));
    let (name, addend) = names.of(first.symbol? as usize, addend)?;
    let (mut text, mut out) = (Text::default(), Vec::new());
    text.address(target, Name::Symbol(SymbolId(0)), addend, modifier).push(if is_relative { "-." } else { "" });
    text.write(&mut out, |_, out| out.extend(&name));
    if let Some(second) = second {
        let (name, addend) = names.of(second.symbol? as usize, second.addend.unwrap_or(0))?;
        out.extend([b"-", &name[..]].concat());
        out.extend(if addend == 0 { String::new() } else { format!("{:+}", addend.wrapping_neg()) }.bytes());
    }
    Some(Meaning::Datum(bytes, out))
}
