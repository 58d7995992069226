//! What the disassembler needs of an ELF file or a flat binary: the sections that take memory, and their symbols.

use crate::elf::read::{Definition, File, Relocation};
use crate::{Binding, Section, SectionFlags, SectionKind, SymbolKind, Visibility};
use object::elf;
use std::collections::BTreeMap;
use tdl_tables::Target;

pub(super) struct Input<'a> {
    /// Whether a linker is still to come.
    pub is_object: bool,
    pub parts: Vec<Part<'a>>,
    /// By their numbers in the file.
    pub symbols: Vec<Symbol>,
    /// The names of the sections that take memory but cannot be written.
    pub left_out: Vec<&'a [u8]>,
}

pub(super) struct Part<'a> {
    pub section: Section,
    pub address: u64,
    pub size: u64,
    pub alignment: u64,
    /// Empty if it holds only zeros.
    pub bytes: &'a [u8],
    /// In the file's order, which pairs them.
    pub relocations: Vec<Relocation>,
    /// The offsets at which code (true) or data starts. No instruction lies across one.
    pub marks: BTreeMap<u64, bool>,
}

#[derive(Clone, Default)]
pub(super) struct Symbol {
    /// Empty for one that assembly does not name, such as a section's or a mapping symbol.
    pub name: Vec<u8>,
    pub binding: Binding,
    pub visibility: Visibility,
    pub kind: SymbolKind,
    pub size: u64,
    pub place: SymbolValue,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum SymbolValue {
    #[default]
    Undefined,
    /// The index of a part, and an offset in it.
    At(usize, u64),
    Absolute(u64),
    Common {
        alignment: u64,
    },
    /// In a section that is not shown.
    Elsewhere,
}

pub(super) fn flat(bytes: &[u8], address: u64) -> Input<'_> {
    let (section, size) = (Section::new(b".text", SectionKind::Bytes, SectionFlags::CODE), bytes.len() as u64);
    let part = Part { section, address, size, alignment: 1, bytes, relocations: Vec::new(), marks: [(0, true)].into() };
    Input { is_object: false, parts: vec![part], symbols: Vec::new(), left_out: Vec::new() }
}

pub(super) fn elf<'a>(target: &Target, file: File<'a>) -> Input<'a> {
    let is_object = file.file_type == elf::ET_REL;
    let mut input = Input { is_object, parts: Vec::new(), symbols: Vec::new(), left_out: Vec::new() };
    let mut part_of = BTreeMap::new();
    for (index, section) in file.sections.into_iter().enumerate() {
        let all = SectionFlags(section.flags.0 as u32);
        if !all.contains(SectionFlags::ALLOCATE) {
            continue;
        }
        // An index of other sections is the assembler's to make, and there is no directive for its type.
        if is_object && section.flags.contains(elf::SHF_LINK_ORDER) && section.section_type != elf::SHT_PROGBITS {
            input.left_out.push(section.name);
            continue;
        }
        let known = SectionFlags::LETTERS.iter().map(|letter| letter.1).filter(|&flag| all.contains(flag));
        let flags = known.fold(SectionFlags::NONE, |flags, flag| flags | flag);
        let kind = match section.section_type {
            elf::SHT_NOBITS => SectionKind::Zeros,
            elf::SHT_INIT_ARRAY => SectionKind::InitArray,
            elf::SHT_FINI_ARRAY => SectionKind::FiniArray,
            elf::SHT_PREINIT_ARRAY => SectionKind::PreinitArray,
            elf::SHT_NOTE => SectionKind::Note,
            _ => SectionKind::Bytes,
        };
        let entry_size = if flags.contains(SectionFlags::MERGE) { section.entry_size as u32 } else { 0 };
        part_of.insert(index, input.parts.len());
        input.parts.push(Part {
            section: Section {
                entry_size,
                group: section.group.map(Box::from),
                ..Section::new(section.name, kind, flags)
            },
            address: section.address,
            size: section.size,
            alignment: section.alignment,
            bytes: section.bytes,
            relocations: section.relocations,
            marks: [(0, flags.contains(SectionFlags::EXECUTE))].into(),
        });
    }
    let mut mapping = Vec::new();
    for symbol in file.symbols {
        let (kind, value, starts_code) = (symbol.kind, symbol.value, symbol.starts_code(target));
        let place = match symbol.definition {
            Definition::Undefined => SymbolValue::Undefined,
            Definition::Absolute if symbol.symbol_type != elf::STT_FILE => SymbolValue::Absolute(value),
            Definition::Common => SymbolValue::Common { alignment: value },
            // In an executable, a thread's variable has an offset for an address.
            Definition::Section(index) if is_object || kind != SymbolKind::ThreadLocal => {
                let marks_code = if kind == SymbolKind::Function { target.elf.code_address_bits.into() } else { 0u64 };
                let at = |&part: &usize| {
                    SymbolValue::At(part, (value & !marks_code).wrapping_sub(input.parts[part].address))
                };
                part_of.get(&index).map_or(SymbolValue::Elsewhere, at)
            }
            _ => SymbolValue::Elsewhere,
        };
        mapping.extend(starts_code.map(|starts_code| (place, starts_code)));
        let is_named = starts_code.is_none() && symbol.symbol_type != elf::STT_SECTION;
        let name = if is_named { symbol.name.to_vec() } else { Vec::new() };
        let (binding, visibility, size) = (symbol.binding, symbol.visibility, symbol.size);
        input.symbols.push(Symbol { name, binding, visibility, kind, size, place });
    }
    input.mark(&mapping);
    input
}

impl Input<'_> {
    /// Mapping symbols have the last word. Without them, functions are code, and variables are data.
    fn mark(&mut self, mapping: &[(SymbolValue, bool)]) {
        let typed = self.symbols.iter().filter(|it| matches!(it.kind, SymbolKind::Function | SymbolKind::Data));
        let ends = typed.clone().filter(|_| mapping.is_empty()).filter_map(|symbol| match symbol.place {
            SymbolValue::At(part, offset) => Some((SymbolValue::At(part, offset.checked_add(symbol.size)?), true)),
            _ => None,
        });
        let starts = typed.map(|symbol| (symbol.place, symbol.kind == SymbolKind::Function));
        for (place, is_code) in ends.chain(starts).chain(mapping.iter().copied()) {
            if let SymbolValue::At(part, offset) = place
                && self.parts[part].section.flags.contains(SectionFlags::EXECUTE)
            {
                self.parts[part].marks.insert(offset, is_code);
            }
        }
    }
}
