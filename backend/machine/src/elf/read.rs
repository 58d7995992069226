//! Reads an ELF file of either class and byte order, for the linker, the disassembler and the simulator.
//!
//! Nothing in the file is trusted: every index in what this gives is within its list.

use crate::{Binding, ObjectError, SymbolKind, Visibility};
use object::read::elf::{Crel, FileHeader, ProgramHeader, SectionHeader, Sym};
use object::{Endianness, elf};

/// Headers that all point at one large stretch must not multiply it: the parts may be this many times the file.
const MOST_OVERLAP: usize = 8;

#[derive(Clone, Debug)]
pub struct File<'a> {
    pub is_64: bool,
    pub big_endian: bool,
    pub machine: u16,
    pub flags: u32,
    pub file_type: elf::FileType,
    pub entry: u64,
    /// By their numbers in the file, as the symbols are.
    pub sections: Vec<Section<'a>>,
    pub symbols: Vec<Symbol<'a>>,
    /// Those that are loaded.
    pub segments: Vec<Segment<'a>>,
}

#[derive(Clone, Debug)]
pub struct Section<'a> {
    pub name: &'a [u8],
    pub section_type: elf::SectionType,
    pub flags: elf::SectionFlags,
    pub address: u64,
    pub size: u64,
    pub alignment: u64,
    pub entry_size: u64,
    /// Empty if it holds only zeros.
    pub bytes: &'a [u8],
    /// The section that it describes, and is kept and ordered with.
    pub linked_to: Option<usize>,
    /// The name of the comdat group that it is in.
    pub group: Option<&'a [u8]>,
    /// In the file's order, which pairs them. Only a relocatable file has any.
    pub relocations: Vec<Relocation>,
}

#[derive(Clone, Copy, Debug)]
pub struct Relocation {
    pub offset: u64,
    pub number: u32,
    pub symbol: Option<u32>,
    /// None if it is kept in place.
    pub addend: Option<i64>,
}

#[derive(Clone, Debug)]
pub struct Symbol<'a> {
    /// A section's symbol has the section's.
    pub name: &'a [u8],
    pub symbol_type: elf::SymbolType,
    pub kind: SymbolKind,
    pub binding: Binding,
    pub visibility: Visibility,
    pub definition: Definition,
    /// The alignment, for a common symbol.
    pub value: u64,
    pub size: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Definition {
    Undefined,
    Absolute,
    Common,
    Section(usize),
}

#[derive(Clone, Debug)]
pub struct Segment<'a> {
    pub address: u64,
    pub load_address: u64,
    /// Zeros follow the bytes, up to the size.
    pub bytes: &'a [u8],
    pub size: u64,
    pub is_writable: bool,
}

impl<'a> File<'a> {
    pub fn is_elf(bytes: &[u8]) -> bool {
        bytes.starts_with(&elf::ELFMAG)
    }

    pub fn parse(bytes: &'a [u8]) -> Result<File<'a>, ObjectError> {
        match object::FileKind::parse(bytes) {
            Ok(object::FileKind::Elf32) => parse::<elf::FileHeader32<Endianness>>(bytes),
            Ok(object::FileKind::Elf64) => parse::<elf::FileHeader64<Endianness>>(bytes),
            _ => Err(ObjectError::new("it is not an ELF file".into())),
        }
    }
}

impl Symbol<'_> {
    /// If it is one of a target's mapping symbols, whether code starts there, rather than data.
    pub fn starts_code(&self, target: &tdl_tables::Target) -> Option<bool> {
        let is_mark = self.binding == Binding::Local && self.kind == SymbolKind::Unknown;
        let (code, data) = target.elf.mapping_symbols.filter(|_| is_mark)?;
        [(code, true), (data, false)].into_iter().find(|it| self.name.starts_with(it.0.as_bytes())).map(|it| it.1)
    }
}

fn damaged(what: &str) -> ObjectError {
    ObjectError::new(format!("the ELF file is damaged: {what}"))
}

fn parse<Header: FileHeader<Endian = Endianness>>(bytes: &[u8]) -> Result<File<'_>, ObjectError> {
    let header = Header::parse(bytes)?;
    let endian = header.endian()?;
    let headers = header.sections(endian, bytes)?;
    let table = headers.symbols(endian, bytes, elf::SHT_SYMTAB)?;
    let mut allowance = MOST_OVERLAP * bytes.len();
    let mut charge = |bytes: usize| {
        allowance.checked_sub(bytes).map(|left| allowance = left).ok_or_else(|| damaged("its parts overlap"))
    };
    let section_at = |index: usize| match (1..headers.len()).contains(&index) {
        true => Ok(index),
        false => Err(damaged(&format!("it refers to section {index}, which it does not have"))),
    };

    let mut sections = Vec::new();
    for header in headers.iter() {
        let (name, flags) = (headers.section_name(endian, header)?, header.sh_flags(endian));
        let (contents, link) = (header.data(endian, bytes)?, header.sh_link(endian) as usize);
        charge(name.len() + contents.len())?;
        sections.push(Section {
            name,
            section_type: header.sh_type(endian),
            flags,
            address: header.sh_addr(endian).into(),
            size: header.sh_size(endian).into(),
            alignment: header.sh_addralign(endian).into(),
            entry_size: header.sh_entsize(endian).into(),
            bytes: contents,
            linked_to: (flags.contains(elf::SHF_LINK_ORDER) && link != 0).then(|| section_at(link)).transpose()?,
            group: None,
            relocations: Vec::new(),
        });
    }

    let mut symbols = Vec::new();
    for (index, symbol) in table.enumerate() {
        let definition = match table.symbol_section(endian, symbol, index)? {
            Some(section) => Definition::Section(section_at(section.0)?),
            None if symbol.is_common(endian) => Definition::Common,
            None if symbol.is_absolute(endian) => Definition::Absolute,
            None => Definition::Undefined,
        };
        let name = match (symbol.st_type(), definition) {
            (elf::STT_SECTION, Definition::Section(section)) => sections[section].name,
            _ => table.symbol_name(endian, symbol)?,
        };
        charge(name.len())?;
        let kind = match symbol.st_type() {
            elf::STT_FUNC => SymbolKind::Function,
            elf::STT_OBJECT | elf::STT_COMMON => SymbolKind::Data,
            elf::STT_TLS => SymbolKind::ThreadLocal,
            _ => SymbolKind::Unknown,
        };
        let binding = match symbol.st_bind() {
            elf::STB_LOCAL => Binding::Local,
            elf::STB_WEAK => Binding::Weak,
            _ => Binding::Global,
        };
        let visibility = match symbol.st_visibility() {
            elf::STV_DEFAULT => Visibility::Default,
            elf::STV_PROTECTED => Visibility::Protected,
            _ => Visibility::Hidden,
        };
        let (value, size) = (symbol.st_value(endian).into(), symbol.st_size(endian).into());
        symbols.push(Symbol {
            name,
            symbol_type: symbol.st_type(),
            kind,
            binding,
            visibility,
            definition,
            value,
            size,
        });
    }

    for own in headers.iter().filter(|_| header.e_type(endian) == elf::ET_REL) {
        let info = own.sh_info(endian) as usize;
        let (entries, is_explicit): (Vec<_>, _) = if let Some((entries, _)) = own.rel(endian, bytes)? {
            (entries.iter().map(|entry| Crel::from_rel(entry, endian)).collect(), false)
        } else if let Some((entries, _)) = own.rela(endian, bytes)? {
            (entries.iter().map(|entry| Crel::from_rela(entry, endian, false)).collect(), true)
        } else if let Some((entries, _)) = own.crel(endian, bytes)? {
            let is_explicit = entries.is_rela();
            (entries.collect::<Result<_, _>>()?, is_explicit)
        } else {
            let group = own.group(endian, bytes)?.filter(|group| group.0.0 & elf::GRP_COMDAT.0 != 0);
            for member in group.iter().flat_map(|group| group.1) {
                let signature = symbols.get(info).ok_or_else(|| damaged("a group has no name"))?;
                charge(signature.name.len())?;
                sections[section_at(member.get(endian) as usize)?].group = Some(signature.name);
            }
            continue;
        };
        let section = &mut sections[section_at(info)?];
        for Crel { r_offset: offset, r_sym, r_type, r_addend } in entries {
            if r_sym as usize >= symbols.len().max(1) {
                return Err(damaged("a relocation has no symbol"));
            }
            let (symbol, addend) = ((r_sym != 0).then_some(r_sym), is_explicit.then_some(r_addend));
            section.relocations.push(Relocation { offset, number: r_type.0, symbol, addend });
        }
    }

    let mut segments = Vec::new();
    for header in header.program_headers(endian, bytes)?.iter().filter(|it| it.p_type(endian) == elf::PT_LOAD) {
        let bytes = header.data(endian, bytes).map_err(|()| damaged("a segment lies outside it"))?;
        segments.push(Segment {
            address: header.p_vaddr(endian).into(),
            load_address: header.p_paddr(endian).into(),
            bytes,
            size: header.p_memsz(endian).into().max(bytes.len() as u64),
            is_writable: header.p_flags(endian).contains(elf::PF_W),
        });
    }
    Ok(File {
        is_64: header.is_class_64(),
        big_endian: header.is_big_endian(),
        machine: header.e_machine(endian).0,
        flags: header.e_flags(endian).0,
        file_type: header.e_type(endian),
        entry: header.e_entry(endian).into(),
        sections,
        symbols,
        segments,
    })
}
