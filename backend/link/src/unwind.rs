//! Keeps the unwind tables of the code that is kept.
//!
//! A table refers to every function of its object, so it must not keep them alive. Instead each of its parts is linked
//! to its function's section, and lives if that does. An index comes in such parts; `.eh_frame` is cut into them.

use crate::gather::Output;
use crate::inputs::{Inputs, Kind, Relocation, Result, Section, Value, fail, shown};
use crate::live::Live;
use crate::place::Layout;
use rustc_hash::FxHashMap;
use tdlc_machine::encode::write_number;
use tdlc_machine::read_number;

/// Both kinds of table are made of words of this size, whatever the target's.
const WORD: usize = 4;

/// The second word of an index's entry for code that cannot be unwound.
const CANNOT_UNWIND: u64 = 1;

/// Makes a section of each entry of `.eh_frame`, among the sections and symbols from these indices on.
///
/// An entry is its length; the distance back to its common entry, or zero if it is one; and the start of its code.
pub(crate) fn split_frames(inputs: &mut Inputs, first_section: usize, first_symbol: usize) -> Result<()> {
    for whole in first_section..inputs.sections.len() {
        if inputs.sections[whole].kind != Kind::Frames {
            continue;
        }
        let Section { file, bytes, mut relocations, .. } = std::mem::take(&mut inputs.sections[whole]);
        inputs.sections[whole] = Section { file, ..frames(Vec::new()) };
        relocations.sort_by_key(|relocation| relocation.offset);
        let (mut starts, mut start) = (vec![(0, whole as u32)], 0);
        let target = inputs.target;
        let word = |at: usize| bytes.get(at..at + WORD).map(|word| read_number(target, word) as usize);
        while let Some(length) = word(start).filter(|&length| length > 0) {
            let malformed = || fail(format!("the entry at .eh_frame+{start:#x} is malformed"));
            let end = start + WORD + length;
            let (Some(contents), Some(back), WORD..) = (bytes.get(start..end), word(start + WORD), length) else {
                return malformed();
            };
            let [from, to] = [start, end].map(|at| relocations.partition_point(|it| it.offset < at as u64));
            let own = relocations[from..to].iter().map(|it| Relocation { offset: it.offset - start as u64, ..*it });
            let mut entry = Section { file, relocations: own.collect(), ..frames(contents.into()) };
            if back != 0 {
                let common = starts[1..].binary_search_by_key(&(start + WORD).wrapping_sub(back), |it| it.0);
                let Ok(common) = common else { return malformed() };
                let code = entry.relocations.iter().find(|it| it.offset == 2 * WORD as u64).and_then(|it| it.symbol);
                if let Some(Value::At(code, _)) = code.map(|symbol| inputs.symbols[symbol as usize].value) {
                    (entry.linked_to, entry.common_entry) = (Some(code), Some(starts[1 + common].1));
                }
            }
            starts.push((start, inputs.sections.len() as u32));
            inputs.sections.push(entry);
            start = end;
        }
        for symbol in &mut inputs.symbols[first_symbol..] {
            if let Value::At(section, offset) = symbol.value
                && section == whole as u32
            {
                let (start, entry) = starts[starts.partition_point(|it| it.0 as u64 <= offset) - 1];
                symbol.value = Value::At(entry, offset - start as u64);
            }
        }
    }
    Ok(())
}

/// Entries follow one another without padding, which would read as the end.
fn frames(bytes: Vec<u8>) -> Section {
    Section::new(".eh_frame", Kind::Frames, 1, bytes)
}

/// Shares the common entries that are equal, and adds the word of zeros that ends `.eh_frame`.
pub(crate) fn end_frames(inputs: &mut Inputs, live: &mut Live) {
    let (mut known, mut first) = (FxHashMap::default(), None);
    for index in 0..live.sections.len() {
        if !live.sections[index] || inputs.sections[index].kind != Kind::Frames {
            continue;
        }
        first = first.or(Some(index));
        let Some(common) = inputs.sections[index].common_entry else { continue };
        let entry = &inputs.sections[common as usize];
        if entry.relocations.is_empty() {
            let kept = *known.entry(entry.bytes.clone()).or_insert(common);
            (inputs.sections[index].common_entry, live.sections[common as usize]) = (Some(kept), kept == common);
        }
    }
    if let Some(first) = first {
        inputs.sections[first].alignment = WORD as u64;
        live.add(inputs, frames(vec![0; WORD]));
    }
}

pub(crate) fn point_at_common_entries(inputs: &mut Inputs, layout: &Layout) {
    for (section, address) in inputs.sections.iter_mut().zip(&layout.addresses) {
        if let (Some(own), Some(common)) = (address, section.common_entry.and_then(|it| layout.addresses[it as usize]))
        {
            let mut back = Vec::new();
            write_number(inputs.target, (own + WORD as u64).wrapping_sub(common) as i64, WORD as u8, &mut back);
            section.bytes[WORD..2 * WORD].copy_from_slice(&back);
        }
    }
}

/// Replaces the parts of the index by one, in the order of the code.
///
/// An entry is the distance to its code and a word that says how to unwind; it holds up to the next one's code. So code
/// without an entry gets one that stops the unwinder, and an entry that repeats the one before is left out. An index
/// that could unwind nothing is left out too, unless the program reads it.
pub(crate) fn merge_index(inputs: &mut Inputs, live: &mut Live, outputs: &[Output], is_read: bool) -> Result<()> {
    let target = inputs.target;
    let Some(format) = target.elf.unwind_index else { return Ok(()) };
    let mut parts = FxHashMap::default();
    for (section, is_live) in inputs.sections.iter_mut().zip(&mut live.sections) {
        if section.kind == Kind::UnwindIndex && std::mem::take(is_live) {
            if !section.bytes.len().is_multiple_of(2 * WORD) {
                let (name, file) = (shown(&section.name), &inputs.files[section.file as usize]);
                return fail(format!("{file}: the section `{name}` does not hold whole entries"));
            }
            section.relocations.sort_by_key(|relocation| relocation.offset);
            parts.insert(section.linked_to, (section.bytes.clone(), std::mem::take(&mut section.relocations)));
        }
    }
    let code = outputs.iter().filter(|output| output.kind == Kind::Code).flat_map(|output| &output.members);
    let code: Vec<_> = code.map(|&it| (it, inputs.sections[it as usize].size)).filter(|it| it.1 > 0).collect();
    let mut stop = vec![0; WORD];
    write_number(target, CANNOT_UNWIND as i64, WORD as u8, &mut stop);
    let mut index = Section::new(format.section, Kind::UnwindIndex, WORD as u64, Vec::new());
    let (mut last, mut can_unwind) = (None, false);
    for (section, offset) in code.iter().map(|it| (it.0, 0)).chain(code.last().copied()) {
        let part = parts.remove(&Some(section)).filter(|part| !part.0.is_empty());
        let (bytes, relocations) = part.unwrap_or_else(|| {
            let (symbol, number) = (Some(inputs.add_label(b"", section, offset)), target[format.relocation].number);
            (stop.clone(), vec![Relocation { offset: 0, number, symbol, addend: Some(0) }])
        });
        for (start, entry) in (0..).step_by(2 * WORD).zip(bytes.chunks(2 * WORD)) {
            let [from, to] =
                [start, start + 2 * WORD as u64].map(|at| relocations.partition_point(|it| it.offset < at));
            // A second word that is relocated leads to opcodes elsewhere.
            let opcodes = (to - from == 1).then(|| read_number(target, &entry[WORD..]));
            if opcodes.is_none() || opcodes != last {
                let moved = |it: &Relocation| Relocation { offset: it.offset - start + index.size, ..*it };
                index.relocations.extend(relocations[from..to].iter().map(moved).collect::<Vec<_>>());
                index.bytes.extend(entry);
                index.size = index.bytes.len() as u64;
            }
            (last, can_unwind) = (opcodes, can_unwind || opcodes != Some(CANNOT_UNWIND));
        }
    }
    if can_unwind || is_read {
        live.add(inputs, index);
    }
    Ok(())
}
