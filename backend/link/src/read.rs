//! Takes a relocatable ELF object apart. Nothing in the file is trusted, so that the later steps can trust all.

use crate::{Kind, Linker, Relocation, Result, Section, Symbol, Value, fail, padding, shown};
use object::read::elf::{Crel, FileHeader, SectionHeader, SectionTable, Sym, SymbolTable};
use object::{Endianness, SymbolIndex, elf};
use tdl_tables::{AttributeValue, Features, Subtarget, Target};
use tdlc_machine::{Binding, SymbolKind};

/// Bounds the padding that one section can put into an image.
const MAX_ALIGNMENT: u64 = 1 << 24;

/// What an object says of the machine that it is for.
#[derive(Clone, Debug)]
pub struct Identity {
    machine: u16,
    is_64: bool,
    big_endian: bool,
    flags: u32,
    /// The type and the contents of each section that may hold build attributes.
    notes: Vec<(u32, Vec<u8>)>,
}

/// Reads the header of an ELF file of any kind.
pub fn identify(bytes: &[u8]) -> Result<Identity> {
    fn with<Elf: FileHeader<Endian = Endianness>>(bytes: &[u8]) -> Result<Identity> {
        let header = Elf::parse(bytes)?;
        let endian = header.endian()?;
        let sections = header.section_headers(endian, bytes)?.iter();
        let special = sections.filter(|it| it.sh_type(endian).0 >= 0x6000_0000 && it.sh_flags(endian).0 == 0);
        let notes = special.take(8).filter_map(|it| Some((it.sh_type(endian).0, it.data(endian, bytes).ok()?.into())));
        Ok(Identity {
            machine: header.e_machine(endian).0,
            is_64: header.is_class_64(),
            big_endian: header.is_big_endian(),
            flags: header.e_flags(endian).0,
            notes: notes.collect(),
        })
    }
    if is_64(bytes) { with::<elf::FileHeader64<_>>(bytes) } else { with::<elf::FileHeader32<_>>(bytes) }
}

fn is_64(bytes: &[u8]) -> bool {
    bytes.get(4) == Some(&2)
}

impl Identity {
    pub fn is_for(&self, target: &Target) -> bool {
        (self.machine, self.is_64, self.big_endian) == (target.elf.machine, target.word_bits > 32, target.big_endian)
    }

    /// The CPU and the features, as far as the flags and the attributes show them.
    pub fn subtarget(&self, target: &'static Target) -> Subtarget {
        let says = |text: &str| self.attributes(target).windows(text.len().max(1)).any(|it| it == text.as_bytes());
        let usual = target.triples.iter().find_map(|triple| triple.cpu);
        let cpu = target.cpus.iter().find(|cpu| says(&format!("{}\0", cpu.name)));
        let numbered = tdlc_machine::stated_features(target, self.attributes(target));
        let within = target.cpus.iter().rev().filter(|cpu| cpu.features.0 != 0 && cpu.features.0 & !numbered == 0);
        let cpu = cpu.or(within.max_by_key(|cpu| cpu.features.0.count_ones()));
        let cpu = cpu.or(target.cpus.iter().find(|cpu| Some(cpu.name) == usual)).or(target.cpus.first());
        let tags = target.elf.attributes.iter().flat_map(|attributes| attributes.tags);
        let parts = tags.flat_map(|tag| if let AttributeValue::Parts(parts) = tag.value.1 { parts } else { &[] });
        let stated = parts.filter(|part| says(part.value)).fold(0, |all, part| all | part.requires.all.0);
        let features = stated | numbered | flagged(target, self.flags) | cpu.map_or(0, |cpu| cpu.features.0);
        Subtarget { target, cpu: cpu.map_or("generic", |cpu| cpu.name), features: Features(features) }
    }

    fn attributes(&self, target: &Target) -> &[u8] {
        let wanted = target.elf.attributes.map(|attributes| attributes.section_type);
        self.notes.iter().find(|note| Some(note.0) == wanted).map_or(&[], |note| &note.1)
    }
}

/// The features that ELF flags stand for.
fn flagged(target: &Target, flags: u32) -> u64 {
    let set = target.elf.flags.iter().filter(|entry| entry.value != 0 && flags & entry.value == entry.value);
    set.fold(0, |all, entry| all | entry.requires.all.0)
}

pub(crate) fn read(linker: &mut Linker, bytes: &[u8]) -> Result<()> {
    let (identity, target) = (identify(bytes)?, linker.target);
    if !identity.is_for(target) {
        let (bits, order) = (if identity.is_64 { 64 } else { 32 }, if identity.big_endian { "big" } else { "little" });
        let machine = identity.machine;
        return fail(format!("it is for machine {machine} ({bits}-bit, {order}-endian), not for `{}`", target.name));
    }
    if linker.attributes.is_empty() {
        linker.attributes = identity.attributes(target).into();
    }
    let before = linker.sections.len();
    if identity.is_64 {
        Reader::<elf::FileHeader64<_>>::read(linker, bytes)?;
    } else {
        Reader::<elf::FileHeader32<_>>::read(linker, bytes)?;
    }
    // An object of data alone passes no arguments.
    let has_code = |sections: &[Section]| sections.iter().any(|it| it.kind == Kind::Code && it.size > 0);
    if has_code(&linker.sections[before..]) {
        let abi = |flags| flagged(target, flags) & target.abis.iter().fold(0, |all, abi| all | abi.1.0);
        if has_code(&linker.sections[..before]) && abi(identity.flags) != abi(linker.elf_flags) {
            return fail("it is for another ABI than the objects before it".into());
        }
        linker.elf_flags |= identity.flags;
    }
    Ok(())
}

struct Reader<'a, Elf: FileHeader> {
    linker: &'a mut Linker,
    bytes: &'a [u8],
    endian: Endianness,
    sections: SectionTable<'a, Elf>,
    symbols: SymbolTable<'a, Elf>,
    /// The linker's indices of this object's first section and first symbol.
    first_section: usize,
    first_symbol: usize,
    /// How many more bytes may be copied. Headers that all point at one large stretch must not multiply it.
    allowance: usize,
}

impl<'a, Elf: FileHeader<Endian = Endianness>> Reader<'a, Elf> {
    fn read(linker: &'a mut Linker, bytes: &'a [u8]) -> Result<()> {
        let header = Elf::parse(bytes)?;
        let endian = header.endian()?;
        if header.e_type(endian) != elf::ET_REL {
            return fail("it is not a relocatable object; it may be linked already".into());
        }
        let sections = header.sections(endian, bytes)?;
        let symbols = sections.symbols(endian, bytes, elf::SHT_SYMTAB)?;
        let (first_section, first_symbol, allowance) = (linker.sections.len(), linker.symbols.len(), 8 * bytes.len());
        let mut reader = Reader { linker, bytes, endian, sections, symbols, first_section, first_symbol, allowance };
        sections.iter().try_for_each(|section| reader.section(section))?;
        sections.iter().try_for_each(|section| reader.group(section))?;
        symbols.enumerate().try_for_each(|(index, symbol)| reader.symbol(index, symbol))?;
        sections.iter().try_for_each(|section| reader.relocations(section))?;
        padding::trim(reader.linker, first_section, first_symbol)
    }

    fn charge(&mut self, bytes: usize) -> Result<()> {
        let Some(left) = self.allowance.checked_sub(bytes) else { return fail("its parts overlap".into()) };
        self.allowance = left;
        Ok(())
    }

    fn file(&self) -> u32 {
        self.linker.files.len() as u32 - 1
    }

    fn section_at(&self, index: usize) -> Result<usize> {
        if index == 0 || index >= self.sections.len() {
            return fail(format!("it refers to section {index}, which it does not have"));
        }
        Ok(self.first_section + index)
    }

    fn section(&mut self, header: &Elf::SectionHeader) -> Result<()> {
        let name = self.sections.section_name(self.endian, header)?;
        let (ty, flags) = (header.sh_type(self.endian), header.sh_flags(self.endian).0);
        let has = |flag: elf::SectionFlags| flags & flag.0 != 0;
        let kind = match ty {
            elf::SHT_PROGBITS | elf::SectionType(0x7000_0000..) if name.starts_with(b".debug_") => Kind::Debug,
            // Assembly often names this one without any flags.
            elf::SHT_PROGBITS if flags == 0 && name == self.linker.options.first_section.as_bytes() => Kind::Constants,
            _ if !has(elf::SHF_ALLOC) => Kind::Dropped,
            // Tables for unwinding refer to every function, and nothing here would read them.
            _ if name == b".eh_frame" || has(elf::SHF_LINK_ORDER) => Kind::Dropped,
            elf::SHT_PREINIT_ARRAY => Kind::PreinitArray,
            elf::SHT_INIT_ARRAY => Kind::InitArray,
            elf::SHT_FINI_ARRAY => Kind::FiniArray,
            elf::SHT_PROGBITS | elf::SHT_NOBITS | elf::SHT_NOTE => match () {
                _ if has(elf::SHF_TLS) => Kind::ThreadData,
                _ if name == b".noinit" || name.starts_with(b".noinit.") => Kind::Uninitialised,
                _ if ty == elf::SHT_NOBITS => Kind::Zeros,
                _ if has(elf::SHF_WRITE) => Kind::Data,
                _ if has(elf::SHF_EXECINSTR) => Kind::Code,
                _ => Kind::Constants,
            },
            _ => Kind::Dropped,
        };
        let kind = if kind == Kind::Debug && self.linker.options.strip_debug { Kind::Dropped } else { kind };
        if kind != Kind::Dropped && has(elf::SHF_COMPRESSED) {
            return fail(format!("the section `{}` is compressed, which is not supported", shown(name)));
        }
        let bytes = if kind == Kind::Dropped { &[] } else { header.data(self.endian, self.bytes)? };
        self.charge(name.len() + bytes.len())?;
        if kind == Kind::Uninitialised && bytes.iter().any(|&byte| byte != 0) {
            return fail(format!("the section `{}` is never initialised, but has contents", shown(name)));
        }
        let alignment = if kind == Kind::Dropped { 1 } else { header.sh_addralign(self.endian).into() };
        self.linker.sections.push(Section {
            file: self.file(),
            name: name.into(),
            kind,
            size: header.sh_size(self.endian).into(),
            alignment: checked_alignment(alignment, name)?,
            bytes: if kind == Kind::Uninitialised { Vec::new() } else { bytes.into() },
            relocations: Vec::new(),
            retained: has(elf::SHF_GNU_RETAIN),
        });
        Ok(())
    }

    /// Drops the members of a comdat group that an earlier object had too.
    fn group(&mut self, header: &Elf::SectionHeader) -> Result<()> {
        let Some((flags, members)) = header.group(self.endian, self.bytes)? else { return Ok(()) };
        let index = SymbolIndex(header.sh_info(self.endian) as usize);
        let name = self.symbol_name(index, self.symbols.symbol(index)?)?;
        self.charge(name.len() + members.len())?;
        if flags.0 & elf::GRP_COMDAT.0 != 0 && !self.linker.groups.insert(name.into()) {
            for member in members {
                let member = self.section_at(member.get(self.endian) as usize)?;
                self.linker.sections[member].kind = Kind::Dropped;
            }
        }
        Ok(())
    }

    fn symbol_name(&self, index: SymbolIndex, symbol: &Elf::Sym) -> Result<&'a [u8]> {
        Ok(match self.symbols.symbol_section(self.endian, symbol, index)? {
            Some(section) if symbol.st_type() == elf::STT_SECTION => {
                self.sections.section_name(self.endian, self.sections.section(section)?)?
            }
            _ => self.symbols.symbol_name(self.endian, symbol)?,
        })
    }

    fn symbol(&mut self, index: SymbolIndex, symbol: &Elf::Sym) -> Result<()> {
        let (name, file) = (self.symbol_name(index, symbol)?, self.file());
        self.charge(name.len())?;
        let (number, size) = (symbol.st_value(self.endian).into(), symbol.st_size(self.endian).into());
        let binding = match (symbol.st_bind(), symbol.st_type()) {
            (_, elf::STT_SECTION | elf::STT_FILE) => Binding::Private,
            (elf::STB_LOCAL, _) if name.starts_with(b".L") || name.is_empty() => Binding::Private,
            (elf::STB_LOCAL, _) => Binding::Local,
            (elf::STB_WEAK, _) => Binding::Weak,
            _ => Binding::Global,
        };
        let kind = match symbol.st_type() {
            elf::STT_FUNC => SymbolKind::Function,
            elf::STT_OBJECT | elf::STT_COMMON => SymbolKind::Data,
            elf::STT_TLS => SymbolKind::ThreadLocal,
            elf::STT_GNU_IFUNC => {
                return fail(format!("`{}` is an indirect function, which needs a loader", shown(name)));
            }
            _ => SymbolKind::Unknown,
        };
        let is_common = symbol.is_common(self.endian);
        let value = match self.symbols.symbol_section(self.endian, symbol, index)? {
            Some(section) => match self.section_at(section.0)? {
                section if self.linker.sections[section].kind != Kind::Dropped => Value::At(section as u32, number),
                _ => Value::Undefined,
            },
            None if is_common => {
                let (alignment, name) = (checked_alignment(number, name)?, (*b".bss").into());
                let (kind, bytes, relocations) = (Kind::Zeros, Vec::new(), Vec::new());
                let own = Section { file, name, kind, size, alignment, bytes, relocations, retained: false };
                self.linker.sections.push(own);
                Value::At(self.linker.sections.len() as u32 - 1, 0)
            }
            None if symbol.is_absolute(self.endian) => Value::Absolute(number),
            None => Value::Undefined,
        };
        self.linker.add_symbol(Symbol { name: name.into(), file, binding, kind, value, size, is_common, shared: None })
    }

    fn relocations(&mut self, header: &Elf::SectionHeader) -> Result<()> {
        let (endian, bytes) = (self.endian, self.bytes);
        let (entries, explicit): (Vec<_>, _) = if let Some((entries, _)) = header.rel(endian, bytes)? {
            (entries.iter().map(|entry| Crel::from_rel(entry, endian)).collect(), false)
        } else if let Some((entries, _)) = header.rela(endian, bytes)? {
            (entries.iter().map(|entry| Crel::from_rela(entry, endian, false)).collect(), true)
        } else if header.sh_type(endian) == elf::SHT_CREL {
            return fail("its relocations are compressed, which is not supported".into());
        } else {
            return Ok(());
        };
        self.charge(8 * entries.len())?;
        let section = self.section_at(header.sh_info(endian) as usize)?;
        let section = &mut self.linker.sections[section];
        for entry in entries.into_iter().filter(|_| section.kind != Kind::Dropped) {
            if entry.r_sym as usize >= self.symbols.len().max(1) || entry.r_offset > section.bytes.len() as u64 {
                return fail(format!("a relocation of `{}` is malformed", shown(&section.name)));
            }
            section.relocations.push(Relocation {
                offset: entry.r_offset,
                number: entry.r_type.0,
                symbol: (entry.r_sym != 0).then_some(self.first_symbol as u32 + entry.r_sym),
                addend: explicit.then_some(entry.r_addend),
            });
        }
        Ok(())
    }
}

pub(crate) fn checked_alignment(alignment: u64, name: &[u8]) -> Result<u64> {
    if !alignment.max(1).is_power_of_two() || alignment > MAX_ALIGNMENT {
        return fail(format!("the alignment of `{}`, {alignment}, is no power of two up to 2^24", shown(name)));
    }
    Ok(alignment.max(1))
}
