//! Numbers sections and symbols, and writes the file.

use super::compression;
use super::image::{Image, Placed, Symbol, Value};
use crate::encode::write_number;
use crate::{Binding, Object, ObjectError, SectionFlags, SectionKind, SymbolKind, Visibility, attributes};
use ::object::write::elf::{Encoder, FileHeader, FileHeaderLayout, Rel, SectionHeader, Sym};
use ::object::{Endianness, elf};
use rustc_hash::FxHashMap;
use tdl_tables::{Target, holding};

/// The file is built in memory, so this bounds the zeros that are not in a section of zeros.
const MAX_FILE_BYTES: u64 = u32::MAX as u64;

/// One table holds the names of both sections and symbols.
const STRINGS_INDEX: u32 = 1;
const SYMBOLS_INDEX: u32 = 2;

struct Writer<'a> {
    target: &'a Target,
    encoder: Encoder<Endianness>,
    out: Vec<u8>,
    strings: Vec<u8>,
    /// Without the null section.
    headers: Vec<SectionHeader>,
}

/// A comdat group: its section's index and those of its members.
struct Group<'a> {
    name: &'a [u8],
    index: u32,
    members: Vec<u32>,
    /// The symbol table's index of the symbol that names it.
    signature: u32,
}

pub(super) fn write(object: &Object, image: &Image) -> Result<Vec<u8>, ObjectError> {
    let target = object.subtarget.target;
    let endian = if target.big_endian { Endianness::Big } else { Endianness::Little };
    let e_machine = elf::Machine(target.elf.machine);
    let encoder = Encoder::new(endian, target.word_bits > 32, e_machine);
    let out = vec![0; encoder.file_header_size() as usize];
    let mut writer = Writer { target, encoder, out, strings: vec![0], headers: Vec::new() };

    let (indices, mut groups, count) = number_sections(image);
    writer.headers.resize(count as usize, SectionHeader::default());
    let symbol_indices = writer.symbols(object, image, &indices, &mut groups);
    for (placed, &index) in image.sections.iter().zip(&indices).filter(|(placed, _)| placed.used) {
        writer.section(placed, index, &symbol_indices, object.compresses_debug)?;
        if let Some(name) = &placed.section.linked_to {
            let header = &mut writer.headers[index as usize - 1];
            header.sh_link = section_of(image, name)?.map_or(0, |section| indices[section as usize]);
            header.sh_flags.0 |= elf::SHF_LINK_ORDER.0;
        }
        if let Some((code, kind)) = placed.indexes {
            let header = &mut writer.headers[index as usize - 1];
            (header.sh_type, header.sh_link) = (elf::SectionType(kind), indices[code as usize]);
            header.sh_flags.0 |= elf::SHF_LINK_ORDER.0;
        }
    }
    for group in &groups {
        let header =
            SectionHeader { sh_link: SYMBOLS_INDEX, sh_info: group.signature, ..encoder.comdat_section_header() };
        writer.add(Some(group.index), &[b".group"], header, |out| {
            const COMDAT: u32 = 1;
            [COMDAT].iter().chain(&group.members).for_each(|&word| write_number(target, word.into(), 4, out));
        });
    }
    let plain = SectionHeader { sh_type: elf::SHT_PROGBITS, sh_addralign: 1, ..SectionHeader::default() };
    const STACK_NOTE: &[u8] = b".note.GNU-stack";
    if !image.sections.iter().any(|placed| placed.used && *placed.section.name == *STACK_NOTE) {
        writer.add(None, &[STACK_NOTE], plain.clone(), |_| {});
    }
    if let Some(attributes) = &target.elf.attributes {
        let header = SectionHeader { sh_type: elf::SectionType(attributes.section_type), ..plain };
        writer.add(None, &[attributes.section.as_bytes()], header, |out| {
            out.extend(attributes::section_bytes(object, attributes, image.assembly))
        });
    }
    let e_flags =
        elf::FileFlags(holding(target.elf.flags, object.subtarget.features).fold(0, |all, flags| all | flags));
    // GNU ld heeds the flag only in a file that says it has GNU's extensions.
    let retains = image.sections.iter().any(|it| it.used && it.section.flags.contains(SectionFlags::RETAIN));
    let os_abi = if retains { elf::ELFOSABI_GNU } else { elf::ELFOSABI_NONE };
    writer.finish(&FileHeader { os_abi, abi_version: 0, e_type: elf::ET_REL, e_machine, e_entry: 0, e_flags }, image)
}

/// The section that holds the symbol of this name; none for no name.
fn section_of(image: &Image, name: &[u8]) -> Result<Option<u32>, ObjectError> {
    let mut named = image.symbols.iter().filter(|symbol| *symbol.name == *name);
    let found = named.find_map(|symbol| if let Value::At(section, _) = symbol.value { Some(section) } else { None });
    let undefined = || format!("a section is linked to `{}`, which is in no section here", name.escape_ascii());
    if name.is_empty() { Ok(None) } else { found.map(Some).ok_or_else(|| ObjectError::new(undefined())) }
}

/// The index of each section, which its relocations follow; the groups; and the last index.
fn number_sections<'a>(image: &'a Image) -> (Vec<u32>, Vec<Group<'a>>, u32) {
    let (mut last, mut groups, mut by_name) = (SYMBOLS_INDEX, Vec::<Group>::new(), FxHashMap::default());
    let indices = image.sections.iter().map(|placed| {
        if !placed.used {
            return 0;
        }
        let group = placed.section.group.as_deref().map(|name| {
            *by_name.entry(name).or_insert_with(|| {
                last += 1;
                groups.push(Group { name, index: last, members: Vec::new(), signature: 0 });
                groups.len() - 1
            })
        });
        let index = last + 1;
        last += if placed.relocations.is_empty() { 1 } else { 2 };
        if let Some(group) = group {
            groups[group].members.extend(index..=last);
        }
        index
    });
    (indices.collect(), groups, last)
}

impl Writer<'_> {
    fn string(&mut self, parts: &[&[u8]]) -> u32 {
        let start = self.strings.len() as u32;
        parts.iter().for_each(|part| self.strings.extend_from_slice(part));
        self.strings.push(0);
        start
    }

    /// Writes a section's contents, and keeps its header at `index` or at the end.
    fn add(&mut self, index: Option<u32>, name: &[&[u8]], header: SectionHeader, contents: impl FnOnce(&mut Vec<u8>)) {
        // Nothing maps an object file, so its tables alone need their alignment.
        let start = self.out.len().next_multiple_of(header.sh_addralign.clamp(1, 16) as usize);
        self.out.resize(start, 0);
        contents(&mut self.out);
        let sh_size = header.sh_size.max((self.out.len() - start) as u64);
        let header = SectionHeader { sh_name: self.string(name), sh_offset: start as u64, sh_size, ..header };
        match index {
            Some(index) => self.headers[index as usize - 1] = header,
            None => self.headers.push(header),
        }
    }

    fn section(
        &mut self,
        placed: &Placed,
        index: u32,
        symbol_indices: &[u32],
        compresses_debug: bool,
    ) -> Result<(), ObjectError> {
        let (section, target, encoder) = (&*placed.section, self.target, self.encoder);
        let in_file = if section.kind == SectionKind::Zeros { 0 } else { placed.size };
        if self.out.len() as u64 + in_file > MAX_FILE_BYTES || placed.size > target.word().mask() {
            return Err(ObjectError::new(format!("the section \"{}\" is too large", section.name.escape_ascii())));
        }
        let grouped = if section.group.is_some() { elf::SHF_GROUP.0 } else { 0 };
        let mut header = SectionHeader {
            sh_type: match section.kind {
                SectionKind::Bytes => elf::SHT_PROGBITS,
                SectionKind::Zeros => elf::SHT_NOBITS,
                SectionKind::InitArray => elf::SHT_INIT_ARRAY,
                SectionKind::FiniArray => elf::SHT_FINI_ARRAY,
                SectionKind::PreinitArray => elf::SHT_PREINIT_ARRAY,
                SectionKind::Note => elf::SHT_NOTE,
            },
            sh_flags: elf::SectionFlags(u64::from(section.flags.0) | grouped),
            sh_size: placed.size,
            sh_addralign: placed.alignment.into(),
            sh_entsize: section.entry_size.into(),
            ..SectionHeader::default()
        };
        let is_compressed = compresses_debug && section.name.starts_with(b".debug_") && in_file > 0;
        if is_compressed {
            (header.sh_size, header.sh_addralign) = (0, compression::field_bytes(target).into());
            header.sh_flags.0 |= elf::SHF_COMPRESSED.0;
        }
        self.add(Some(index), &[&section.name], header, |out| {
            let (start, mut number) = (out.len(), Vec::new());
            for (offset, bytes) in placed.pieces.iter().filter(|_| in_file > 0) {
                out.resize(start + *offset as usize, 0);
                out.extend_from_slice(bytes);
            }
            out.resize(start + in_file as usize, 0);
            for &(offset, value, bytes) in &placed.patches {
                number.clear();
                write_number(target, value, bytes, &mut number);
                out[start + offset as usize..][..number.len()].copy_from_slice(&number);
            }
            if is_compressed {
                let plain = out.split_off(start);
                out.extend(compression::compress(target, &plain, placed.alignment));
            }
        });
        if placed.relocations.is_empty() {
            return Ok(());
        }
        let rela = target.elf.rela;
        let sh_flags = elf::SectionFlags(elf::SHF_INFO_LINK.0 | grouped);
        let header = SectionHeader {
            sh_link: SYMBOLS_INDEX,
            sh_info: index,
            sh_flags,
            ..encoder.relocation_section_header(rela)
        };
        self.add(Some(index + 1), &[if rela { b".rela" } else { b".rel" }, &section.name], header, |out| {
            for relocation in &placed.relocations {
                let r_sym = relocation.symbol.map_or(0, |symbol| symbol_indices[symbol as usize]);
                let r_type = elf::RelocationType(relocation.number);
                encoder.relocation(
                    out,
                    rela,
                    &Rel { r_offset: relocation.offset, r_sym, r_type, r_addend: relocation.addend },
                );
            }
        });
        Ok(())
    }

    /// Writes the symbol table, locals first, and gives each symbol's index in it.
    fn symbols(&mut self, object: &Object, image: &Image, sections: &[u32], groups: &mut [Group]) -> Vec<u32> {
        let mut table = Vec::with_capacity(image.symbols.len() + 2);
        let local = |st_name, kind, section, st_shndx| {
            let (st_info, st_other) = (elf::SymbolInfo::new(elf::STB_LOCAL, kind), elf::SymbolOther(0));
            Sym { section, st_name, st_info, st_other, st_shndx, st_value: 0, st_size: 0 }
        };
        table.push(local(0, elf::STT_NOTYPE, None, elf::SHN_UNDEF));
        if !object.source_name.is_empty() {
            table.push(local(self.string(&[&object.source_name]), elf::STT_FILE, None, elf::SHN_ABS));
        }
        let written = |symbol: &Symbol| {
            symbol.needed
                || symbol.binding != Binding::Private && !matches!(symbol.value, Value::Undefined | Value::Alias(..))
        };
        let mut named: FxHashMap<&[u8], usize> = FxHashMap::default();
        if !groups.is_empty() {
            let symbols = image.symbols.iter().enumerate().filter(|(_, symbol)| written(symbol));
            named.extend(symbols.map(|(index, symbol)| (&*symbol.name, index)));
        }
        for group in groups.iter_mut().filter(|group| !named.contains_key(group.name)) {
            group.signature = table.len() as u32;
            table.push(local(self.string(&[group.name]), elf::STT_NOTYPE, Some(group.index), elf::SHN_UNDEF));
        }
        let (mut indices, mut locals) = (vec![0; image.symbols.len()], 0);
        for wanted in [true, false] {
            locals = table.len() as u32;
            for (index, symbol) in
                image.symbols.iter().enumerate().filter(|(_, it)| it.is_local() == wanted && written(it))
            {
                indices[index] = table.len() as u32;
                table.push(self.symbol(image, symbol, sections));
            }
        }
        for group in groups {
            group.signature = named.get(group.name).map_or(group.signature, |&symbol| indices[symbol]);
        }
        let (encoder, target, mut extended) = (self.encoder, self.target, Vec::new());
        self.add(Some(SYMBOLS_INDEX), &[b".symtab"], encoder.symtab_section_header(STRINGS_INDEX, locals), |out| {
            extended.extend(table.iter().map(|symbol| encoder.symbol(out, symbol).unwrap_or(0)));
        });
        if extended.iter().any(|&index| index != 0) {
            self.add(None, &[b".symtab_shndx"], encoder.symtab_shndx_section_header(SYMBOLS_INDEX), |out| {
                extended.iter().for_each(|&index| write_number(target, index.into(), 4, out));
            });
        }
        indices
    }

    fn symbol(&mut self, image: &Image, symbol: &Symbol, sections: &[u32]) -> Sym {
        let (section, st_shndx, st_value) = match symbol.value {
            Value::At(section, offset) => (Some(section), elf::SHN_UNDEF, offset),
            Value::Absolute(value) => (None, elf::SHN_ABS, value as u64),
            Value::Common(alignment) => (None, elf::SHN_COMMON, alignment.into()),
            Value::Undefined | Value::Alias(..) => (None, elf::SHN_UNDEF, 0),
        };
        let flags = section.map_or(SectionFlags::NONE, |section| image.sections[section as usize].section.flags);
        let kind = match symbol.kind {
            _ if symbol.is_section => elf::STT_SECTION,
            _ if flags.contains(SectionFlags::THREAD_LOCAL) => elf::STT_TLS,
            SymbolKind::ThreadLocal => elf::STT_TLS,
            _ if symbol.value == Value::Undefined => elf::STT_NOTYPE,
            SymbolKind::Unknown => elf::STT_NOTYPE,
            SymbolKind::Function => elf::STT_FUNC,
            SymbolKind::Data => elf::STT_OBJECT,
        };
        let binding = match symbol.binding {
            _ if symbol.is_local() => elf::STB_LOCAL,
            Binding::Weak => elf::STB_WEAK,
            _ => elf::STB_GLOBAL,
        };
        let visibility = match symbol.visibility {
            Visibility::Default => elf::STV_DEFAULT,
            Visibility::Hidden => elf::STV_HIDDEN,
            Visibility::Protected => elf::STV_PROTECTED,
        };
        Sym {
            section: section.map(|section| sections[section as usize]),
            st_name: if symbol.name.is_empty() { 0 } else { self.string(&[&symbol.name]) },
            st_info: elf::SymbolInfo::new(binding, kind),
            st_other: elf::SymbolOther(visibility.0),
            st_shndx,
            st_value,
            st_size: if symbol.value == Value::Undefined { 0 } else { symbol.size },
        }
    }

    fn finish(mut self, header: &FileHeader, image: &Image) -> Result<Vec<u8>, ObjectError> {
        let (encoder, sh_name) = (self.encoder, self.string(&[b".strtab"]));
        let names = image.symbols.iter().map(|it| &*it.name).chain(image.sections.iter().map(|it| &*it.section.name));
        if let Some(name) = names.into_iter().find(|name| name.contains(&0)) {
            return Err(ObjectError::new(format!("an object file cannot hold the name \"{}\"", name.escape_ascii())));
        }
        let (sh_offset, sh_size) = (self.out.len() as u64, self.strings.len() as u64);
        self.headers[STRINGS_INDEX as usize - 1] =
            SectionHeader { sh_name, sh_offset, sh_size, ..encoder.strtab_section_header() };
        self.out.extend_from_slice(&self.strings);
        self.out.resize(self.out.len().next_multiple_of(8), 0);
        let (e_shoff, section_num) = (self.out.len() as u64, self.headers.len() as u32 + 1);
        let layout =
            FileHeaderLayout { e_phoff: 0, segment_num: 0, e_shoff, section_num, shstrtab_index: STRINGS_INDEX };
        encoder.null_section_header(&mut self.out, &layout);
        self.headers.iter().for_each(|header| encoder.section_header(&mut self.out, header));
        let mut start = Vec::new();
        encoder.file_header(&mut start, header, &layout).map_err(|error| ObjectError::new(error.to_string()))?;
        self.out[..start.len()].copy_from_slice(&start);
        Ok(self.out)
    }
}
