//! What the disassembler needs of an ELF file or a flat binary: the sections that take memory, and their symbols.

use crate::{Binding, Section, SectionFlags, SectionKind, SymbolKind, Visibility};
use object::read::elf::{ElfFile, FileHeader, SectionHeader, Sym};
use object::{Endianness, Object, ObjectComdat, ObjectKind, ObjectSection, ObjectSymbol, SymbolSection, elf};
use object::{RelocationFlags, RelocationTarget};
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

#[derive(Clone, Copy)]
pub(super) struct Relocation {
    pub offset: u64,
    pub number: u32,
    pub symbol: Option<usize>,
    /// None if it is kept in place.
    pub addend: Option<i64>,
}

#[derive(Clone, Default)]
pub(super) struct Symbol {
    /// Empty for one that assembly does not name, such as a section's or a mapping symbol.
    pub name: Vec<u8>,
    pub binding: Binding,
    pub visibility: Visibility,
    pub kind: SymbolKind,
    pub size: u64,
    pub place: Place,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Place {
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

pub(super) fn elf<'a>(target: &Target, bytes: &'a [u8]) -> object::Result<Input<'a>> {
    match object::FileKind::parse(bytes)? {
        object::FileKind::Elf64 => read::<elf::FileHeader64<Endianness>>(target, bytes),
        _ => read::<elf::FileHeader32<Endianness>>(target, bytes),
    }
}

fn read<'a, Header: FileHeader<Endian = Endianness>>(target: &Target, bytes: &'a [u8]) -> object::Result<Input<'a>> {
    let file = ElfFile::<Header>::parse(bytes)?;
    let (endian, is_object) = (file.endian(), file.kind() == ObjectKind::Relocatable);
    let mut input = Input { is_object, parts: Vec::new(), symbols: vec![Symbol::default()], left_out: Vec::new() };
    let (mut part_of, mut groups) = (BTreeMap::new(), BTreeMap::new());
    for group in file.comdats() {
        let name = group.name_bytes()?;
        groups.extend(group.sections().map(|section| (section.0, name)));
    }
    for section in file.sections() {
        let header = section.elf_section_header();
        let all = SectionFlags(header.sh_flags(endian).0 as u32);
        if !all.contains(SectionFlags::ALLOCATE) {
            continue;
        }
        // An index of other sections is the assembler's to make, and there is no directive for its type.
        if is_object
            && header.sh_flags(endian).contains(elf::SHF_LINK_ORDER)
            && header.sh_type(endian) != elf::SHT_PROGBITS
        {
            input.left_out.push(section.name_bytes()?);
            continue;
        }
        let known = SectionFlags::LETTERS.iter().map(|letter| letter.1).filter(|&flag| all.contains(flag));
        let flags = known.fold(SectionFlags::NONE, |flags, flag| flags | flag);
        let kind = match header.sh_type(endian) {
            elf::SHT_NOBITS => SectionKind::Zeros,
            elf::SHT_INIT_ARRAY => SectionKind::InitArray,
            elf::SHT_FINI_ARRAY => SectionKind::FiniArray,
            elf::SHT_PREINIT_ARRAY => SectionKind::PreinitArray,
            elf::SHT_NOTE => SectionKind::Note,
            _ => SectionKind::Bytes,
        };
        let entry_size = if flags.contains(SectionFlags::MERGE) { header.sh_entsize(endian).into() as u32 } else { 0 };
        let group = groups.get(&section.index().0).map(|&name| name.into());
        let relocations = section.relocations().filter(|_| is_object).filter_map(|(offset, relocation)| {
            let RelocationFlags::Elf { r_type } = relocation.flags() else { return None };
            let symbol = if let RelocationTarget::Symbol(symbol) = relocation.target() { Some(symbol.0) } else { None };
            let addend = (!relocation.has_implicit_addend()).then(|| relocation.addend());
            Some(Relocation { offset, number: r_type.0, symbol, addend })
        });
        part_of.insert(section.index().0, input.parts.len());
        input.parts.push(Part {
            section: Section { entry_size, group, ..Section::new(section.name_bytes()?, kind, flags) },
            address: section.address(),
            size: section.size(),
            alignment: section.align(),
            bytes: section.data()?,
            relocations: relocations.collect(),
            marks: [(0, flags.contains(SectionFlags::EXECUTE))].into(),
        });
    }
    let mut mapping = Vec::new();
    for symbol in file.symbols() {
        let raw = symbol.elf_symbol();
        let kind = match raw.st_type() {
            elf::STT_FUNC => SymbolKind::Function,
            elf::STT_OBJECT | elf::STT_COMMON => SymbolKind::Data,
            elf::STT_TLS => SymbolKind::ThreadLocal,
            _ => SymbolKind::Unknown,
        };
        let place = match symbol.section() {
            SymbolSection::Undefined => Place::Undefined,
            SymbolSection::Absolute if raw.st_type() != elf::STT_FILE => Place::Absolute(symbol.address()),
            SymbolSection::Common => Place::Common { alignment: raw.st_value(endian).into() },
            // In an executable, a thread's variable has an offset for an address.
            SymbolSection::Section(index) if is_object || kind != SymbolKind::ThreadLocal => {
                let marks_code = if kind == SymbolKind::Function { target.elf.code_address_bits.into() } else { 0u64 };
                let at = |&part: &usize| {
                    Place::At(part, (symbol.address() & !marks_code).wrapping_sub(input.parts[part].address))
                };
                part_of.get(&index.0).map_or(Place::Elsewhere, at)
            }
            _ => Place::Elsewhere,
        };
        let name = symbol.name_bytes()?;
        let starts_code = target.elf.mapping_symbols.filter(|_| symbol.is_local()).and_then(|(code, data)| {
            [(code, true), (data, false)]
                .into_iter()
                .find(|mark| name.starts_with(mark.0.as_bytes()))
                .map(|mark| mark.1)
        });
        let starts_code = starts_code.filter(|_| kind == SymbolKind::Unknown);
        mapping.extend(starts_code.map(|starts_code| (place, starts_code)));
        let is_named = starts_code.is_none() && raw.st_type() != elf::STT_SECTION;
        let binding = match raw.st_bind() {
            elf::STB_LOCAL => Binding::Local,
            elf::STB_WEAK => Binding::Weak,
            _ => Binding::Global,
        };
        let visibility = match raw.st_visibility() {
            elf::STV_DEFAULT => Visibility::Default,
            elf::STV_PROTECTED => Visibility::Protected,
            _ => Visibility::Hidden,
        };
        let name = if is_named { name.to_vec() } else { Vec::new() };
        input.symbols.push(Symbol { name, binding, visibility, kind, size: symbol.size(), place });
    }
    input.mark(&mapping);
    Ok(input)
}

impl Input<'_> {
    /// Mapping symbols have the last word. Without them, functions are code, and variables are data.
    fn mark(&mut self, mapping: &[(Place, bool)]) {
        let typed = self.symbols.iter().filter(|it| matches!(it.kind, SymbolKind::Function | SymbolKind::Data));
        let ends = typed.clone().filter(|_| mapping.is_empty()).filter_map(|symbol| match symbol.place {
            Place::At(part, offset) => Some((Place::At(part, offset.checked_add(symbol.size)?), true)),
            _ => None,
        });
        let starts = typed.map(|symbol| (symbol.place, symbol.kind == SymbolKind::Function));
        for (place, is_code) in ends.chain(starts).chain(mapping.iter().copied()) {
            if let Place::At(part, offset) = place
                && self.parts[part].section.flags.contains(SectionFlags::EXECUTE)
            {
                self.parts[part].marks.insert(offset, is_code);
            }
        }
    }
}
