//! Adds the sections that gimli writes to the object, as data with addresses in it. Both kinds of file take that.

use crate::{Datum, Object, Section, SectionFlags, SectionKind, SymbolId};
use gimli::write::{Dwarf, EndianVec, RelocateWriter, Relocation, RelocationTarget, Sections};
use gimli::{RunTimeEndian, SectionId};
use rustc_hash::FxHashMap;

/// Set in the number of a symbol in `DW_OP_addr`, to make that a constant: its offset in a thread's block.
pub const THREAD_OFFSET: usize = 1 << 29;

#[derive(Clone)]
struct Written {
    bytes: EndianVec<RunTimeEndian>,
    relocations: Vec<Relocation>,
}

impl RelocateWriter for Written {
    type Writer = EndianVec<RunTimeEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
    }
}

pub fn add_dwarf(object: &mut Object, mut dwarf: Dwarf) -> Result<(), String> {
    let described = object.subtarget.target;
    let endian = if described.big_endian { RunTimeEndian::Big } else { RunTimeEndian::Little };
    let mut sections = Sections::new(Written { bytes: EndianVec::new(endian), relocations: Vec::new() });
    dwarf.write(&mut sections).map_err(|error| error.to_string())?;

    // The linker merges equal strings and so moves each by itself, which it can do only for one with its own symbol.
    let flags = SectionFlags::MERGE | SectionFlags::STRINGS;
    let section = object.section(Section { entry_size: 1, ..Section::new(b".debug_str", SectionKind::Bytes, flags) });
    let (mut strings, mut offset) = (FxHashMap::default(), 0);
    for string in sections.debug_str.bytes.slice().split_inclusive(|&byte| byte == 0) {
        let symbol = object.add_private();
        object.add_data(section, Some(symbol), 1, vec![Datum::Bytes(string.to_vec())]);
        strings.insert(offset, symbol);
        offset += string.len() as i64;
    }
    let mut starts: FxHashMap<SectionId, SymbolId> = FxHashMap::default();
    sections.for_each_mut(|id, written| {
        let bytes = written.bytes.slice();
        if id == SectionId::DebugStr || bytes.is_empty() {
            return Ok(());
        }
        let mut start_of = |id: SectionId| *starts.entry(id).or_insert_with(|| object.add_private());
        let (mut data, mut copied) = (Vec::with_capacity(2 * written.relocations.len() + 1), 0);
        written.relocations.sort_by_key(|relocation| relocation.offset);
        for &Relocation { offset, size, target, addend, .. } in &written.relocations {
            let in_thread = matches!(target, RelocationTarget::Symbol(symbol) if symbol & THREAD_OFFSET != 0);
            let (symbol, addend) = match target {
                RelocationTarget::Symbol(symbol) => (SymbolId((symbol & !THREAD_OFFSET) as u32), addend),
                RelocationTarget::Section(SectionId::DebugStr) => (strings[&addend], 0),
                RelocationTarget::Section(other) => (start_of(other), addend),
            };
            let mut before = bytes[copied..offset].to_vec();
            let datum = match described.elf.thread_offset.filter(|_| in_thread) {
                Some(relocation) => {
                    before.pop();
                    before.push(gimli::DW_OP_const1u.0 + 2 * size.ilog2() as u8);
                    // The relocation may count from the middle of the block.
                    let bias = described[relocation].value.and_then(|value| value.evaluate(&[0, 0])).unwrap_or(0);
                    Datum::Relocated { symbol, addend: addend - bias, bytes: size, relocation }
                }
                None => Datum::Address { symbol, addend, bytes: size, is_code: false },
            };
            data.extend((!before.is_empty()).then_some(Datum::Bytes(before)).into_iter().chain([datum]));
            copied = offset + usize::from(size);
        }
        data.push(Datum::Bytes(bytes[copied..].to_vec()));
        let start = start_of(id);
        let section = object.section(Section::new(id.name().as_bytes(), SectionKind::Bytes, SectionFlags::NONE));
        object.add_data(section, Some(start), 1, data);
        Ok(())
    })
}
