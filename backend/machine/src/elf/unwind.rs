//! Writes the unwind index: for each section of code, a sorted table of two words for each stretch of it.
//!
//! The first word leads to the code. The second holds up to three opcodes, or leads to more in a section of their own.

use super::image::{Address, Image, Reference, Symbol, Value};
use crate::encode::write_number;
use crate::{Binding, Object};
use std::borrow::Cow;
use tdl_tables::UnwindIndex;

/// The second word of an entry for code that cannot be unwound.
const CANNOT_UNWIND: u32 = 1;

pub(super) fn add_index(object: &Object, image: &mut Image) {
    let Some(index) = &object.subtarget.target.elf.unwind_index else { return };
    let mut entries = std::mem::take(&mut image.index);
    entries.sort_by_key(|entry| (entry.0, entry.1));
    let mut routines = [None; 2];
    let place = |symbol: u32| match image.symbols[symbol as usize].value {
        Value::At(section, offset) => Some((section, offset)),
        _ => None,
    };
    let compiled = object.handled.iter().map(|entry| entry.map(|symbol| image.canonical[symbol.0 as usize]));
    let handled = compiled.chain(image.handled.iter().copied());
    let handled = handled.filter_map(|[code, words, routine]| Some((place(code)?, (place(words)?, routine))));
    let handled: rustc_hash::FxHashMap<_, _> = handled.collect();
    for entries in entries.chunk_by(|left, right| left.0 == right.0) {
        let code = entries[0].0;
        let (table, overflow) = (beside(image, code, index.section), beside(image, code, index.overflow_section));
        image.sections[table as usize].indexes = Some((code, index.section_type));
        for &(_, offset, opcodes) in entries {
            let here = image.sections[table as usize].size;
            let reference = |offset, relocation, to, data_bytes| Reference {
                section: table,
                offset,
                relocation,
                to,
                addend: 0,
                data_bytes,
            };
            if let Some(&((section, at), routine)) = handled.get(&(code, offset)) {
                image.references.extend([
                    reference(here, index.relocation, Address::At(code, offset), 4),
                    reference(here + 4, index.relocation, Address::At(section, at), 4),
                    Reference { section, ..reference(at, index.relocation, Address::Symbol(routine), 4) },
                ]);
                append(object, image, table, &[0, 0]);
                continue;
            }
            let words = opcodes.map_or(vec![CANNOT_UNWIND], |opcodes| pack(index, opcodes));
            if let Some(opcodes) = opcodes {
                let name = index.routine(opcodes.len()).1;
                let routine = *routines[usize::from(words.len() > 1)].get_or_insert_with(|| weak(image, name));
                image.references.push(reference(here, index.marker, Address::Symbol(routine), 0));
            }
            image.references.push(reference(here, index.relocation, Address::At(code, offset), 4));
            if let [word] = *words {
                append(object, image, table, &[0, word]);
            } else {
                let there = Address::At(overflow, image.sections[overflow as usize].size);
                image.references.push(reference(here + 4, index.relocation, there, 4));
                append(object, image, table, &[0, 0]);
                append(object, image, overflow, &words);
            }
        }
    }
}

/// The routine's byte and the opcodes, most significant first. The long form also counts its further words, and ends
/// with an empty list of handlers.
fn pack(index: &UnwindIndex, opcodes: &[u8]) -> Vec<u32> {
    let is_long = opcodes.len() > UnwindIndex::SHORT_OPCODES;
    let mut bytes = vec![index.routine(opcodes.len()).0];
    bytes.extend(is_long.then(|| ((opcodes.len() + 2).div_ceil(4) - 1) as u8));
    bytes.extend_from_slice(opcodes);
    bytes.resize(bytes.len().next_multiple_of(4), index.finish);
    let words = bytes.as_chunks().0.iter().map(|&word| u32::from_be_bytes(word));
    words.chain(is_long.then_some(0)).collect()
}

fn beside(image: &mut Image, code: u32, family: &str) -> u32 {
    image.add_section(Cow::Owned(image.sections[code as usize].section.beside(family)))
}

fn append(object: &Object, image: &mut Image, section: u32, words: &[u32]) {
    let (placed, mut bytes) = (&mut image.sections[section as usize], Vec::new());
    words.iter().for_each(|&word| write_number(object.subtarget.target, word.into(), 4, &mut bytes));
    placed.pieces.push((placed.size, bytes.into()));
    (placed.size, placed.alignment, placed.used) = (placed.size + 4 * words.len() as u64, 4, true);
}

/// An unwinder brings its routines with it, so a program without one need not have them.
fn weak(image: &mut Image, name: &'static str) -> u32 {
    match image.symbols.iter().position(|symbol| *symbol.name == *name.as_bytes()) {
        Some(known) => image.canonical[known],
        None => image.add_symbol(Symbol { name: name.as_bytes().into(), binding: Binding::Weak, ..Symbol::default() }),
    }
}
