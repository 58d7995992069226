//! Chooses the section of each function and variable. The names are llc's, since linker scripts match on them.

use super::lists;
use super::symbols::symbol_name;
use crate::error::{Error, Result};
use tdl_tables::Target;
use tdlc_ir::{ComdatKind, Global, GlobalId, GlobalKind, Linkage, MetadataValue, Module, Type, UnnamedAddress};
use tdlc_machine::{Datum, Section, SectionFlags, SectionKind};

pub struct Sections<'a> {
    module: &'a Module<'a>,
    /// Whether each function, and each variable, gets a section of its own.
    function_sections: bool,
    data_sections: bool,
    /// For each global, whether the linker must keep it.
    retained: Vec<bool>,
    is_pic: bool,
}

fn holds_address(datum: &Datum) -> bool {
    matches!(datum, Datum::Address { .. })
}

impl<'a> Sections<'a> {
    pub fn new(module: &'a Module<'a>, function_sections: bool, data_sections: bool, is_pic: bool) -> Sections<'a> {
        let mut retained = vec![false; module.globals.len()];
        lists::used(module).for_each(|global| retained[global.index()] = true);
        Sections { module, function_sections, data_sections, retained, is_pic }
    }

    pub fn of_function(&self, id: GlobalId) -> Result<Section> {
        let named = self.module[id].section.as_deref();
        let section = Section::new(named.unwrap_or(b".text"), SectionKind::Bytes, SectionFlags::CODE);
        self.complete(id, section, named.is_none().then_some(self.function_sections))
    }

    /// For a function that the compiler has made.
    pub fn of_outlined(&self, name: &[u8]) -> Section {
        let own = if self.function_sections { [b".", name].concat() } else { Vec::new() };
        Section::new(&[b".text", &own[..]].concat(), SectionKind::Bytes, SectionFlags::CODE)
    }

    pub fn of_variable(&self, target: &Target, id: GlobalId, alignment: u32, data: &[Datum]) -> Result<Section> {
        let global = &self.module[id];
        if global.space != 0 && global.section.is_none() {
            let memory = target.code_memory.filter(|memory| u32::from(memory.space) == global.space);
            let lack = || {
                Error::new(
                    global.offset,
                    format!("the target has no section for variables in `addrspace({})`", global.space),
                )
            };
            let name = memory.and_then(|memory| memory.section).ok_or_else(lack)?;
            return Ok(Section::new(format!("{name}.data").as_bytes(), SectionKind::Bytes, SectionFlags::ALLOCATE));
        }
        let constant = matches!(&global.kind, GlobalKind::Variable(variable) if variable.constant && !variable.externally_initialized);
        let zeros = matches!(data, [Datum::Zeros(_)]);
        let (usual, pragma): (&[u8], _) = match (global.thread_local.is_some(), zeros) {
            (true, true) => (b".tbss", ""),
            (true, false) => (b".tdata", ""),
            // The loader writes its addresses, and then makes it read-only.
            _ if constant && self.is_pic && data.iter().any(holds_address) => (b".data.rel.ro", "relro-section"),
            _ if constant => (b".rodata", "rodata-section"),
            (false, true) => (b".bss", "bss-section"),
            (false, false) => (b".data", "data-section"),
        };
        let mut section = Section::by_name(usual).expect("the usual sections are known");
        let named = self.named(id, pragma);
        if let Some(name) = named {
            let kind = if global.section.is_some() { SectionKind::Bytes } else { section.kind };
            let implied = Section::by_name(name).unwrap_or_else(|| Section::new(name, kind, section.flags));
            section = Section { flags: implied.flags | section.flags, ..implied };
        } else if usual == b".rodata"
            && !self.must_stand_alone(id)
            && let Some(mergeable) = self.mergeable(global, alignment, data)
        {
            return Ok(mergeable);
        }
        self.complete(id, section, named.is_none().then_some(self.data_sections))
    }

    /// The section that a variable names, or else that which `#pragma clang section` gave it in this attribute.
    fn named(&self, id: GlobalId, attribute: &str) -> Option<&'a [u8]> {
        let GlobalKind::Variable(variable) = &self.module[id].kind else { return None };
        self.module[id].section.as_deref().or_else(|| variable.attributes.string(attribute).map(str::as_bytes))
    }

    /// The name of the group that a global's sections are in.
    pub fn group(&self, global: &Global) -> Result<Option<Box<[u8]>>> {
        let Some(comdat) = global.comdat.map(|id| &self.module.comdats[id.index()]) else { return Ok(None) };
        match comdat.kind {
            ComdatKind::Any => Ok(Some((*comdat.name).into())),
            ComdatKind::NoDeduplicate => Ok(None),
            other => Err(Error::new(global.offset, format!("ELF has no comdat of the kind `{}`", other.keyword()))),
        }
    }

    fn must_stand_alone(&self, id: GlobalId) -> bool {
        let global = &self.module[id];
        self.retained[id.index()] || global.comdat.is_some() || global.associated.is_some() || global.excluded
    }

    /// `own_section` is none if the programmer has named the section.
    fn complete(&self, id: GlobalId, mut section: Section, own_section: Option<bool>) -> Result<Section> {
        let global = &self.module[id];
        if section.name.is_empty() || section.name.contains(&0) {
            return Err(Error::new(global.offset, "a section's name cannot be empty or hold a NUL byte"));
        }
        if own_section.is_some_and(|own| own || self.must_stand_alone(id)) {
            let separator: &[u8] = if global.linkage == Linkage::Private { b"..L" } else { b"." };
            section.name = [&section.name, separator, &symbol_name(global)].concat().into();
        }
        if self.retained[id.index()] {
            section.flags = section.flags | SectionFlags::RETAIN;
        }
        if global.excluded {
            section.flags = SectionFlags::EXCLUDE;
        }
        Ok(Section { group: self.group(global)?, linked_to: self.owner(global)?, ..section })
    }

    /// The symbol that a global is `!associated` with. The optimiser may have removed it.
    fn owner(&self, global: &Global) -> Result<Option<Box<[u8]>>> {
        let Some(node) = global.associated else { return Ok(None) };
        let node = self.module.metadata(node).map_err(|error| Error::new(error.offset(), error.message()))?;
        let Some(&MetadataValue::Global(owner)) = node.values().next() else { return Ok(Some(Box::default())) };
        let owner = &self.module[owner];
        if owner.is_declaration() {
            return Err(Error::new(global.offset, "`!associated` must name a global that is defined here"));
        }
        let prefix: &[u8] = if owner.linkage == Linkage::Private { b".L" } else { b"" };
        Ok(Some([prefix, &symbol_name(owner)].concat().into()))
    }

    /// A section in which the linker keeps one copy of equal strings, or of equal small constants.
    fn mergeable(&self, global: &Global, alignment: u32, data: &[Datum]) -> Option<Section> {
        let plain = data.iter().all(|datum| matches!(datum, Datum::Bytes(_) | Datum::Zeros(_)));
        if global.unnamed_address != Some(UnnamedAddress::Global) || !plain {
            return None;
        }
        let size = self.module.types.size(global.value_type);
        let merge = SectionFlags::ALLOCATE | SectionFlags::MERGE;
        let (name, flags, entry_size) = match self.character_size(global, data) {
            Some(character) => {
                (format!(".rodata.str{character}.{alignment}"), merge | SectionFlags::STRINGS, character)
            }
            None if matches!(size, 4 | 8 | 16 | 32) && u64::from(alignment) <= size => {
                (format!(".rodata.cst{size}"), merge, size as u32)
            }
            None => return None,
        };
        Some(Section { entry_size, ..Section::new(name.as_bytes(), SectionKind::Bytes, flags) })
    }

    /// The size of a character, if the variable is a string whose only zero is its last character.
    fn character_size(&self, global: &Global, data: &[Datum]) -> Option<u32> {
        let types = &self.module.types;
        let Type::Array { element, .. } = types.get(global.value_type) else { return None };
        let Type::Integer(bits @ (8 | 16 | 32)) = types.get(element) else { return None };
        let size = bits as usize / 8;
        let is_zero = |character: &[u8]| character.iter().all(|&byte| byte == 0);
        let is_string = match data {
            [Datum::Zeros(count)] => *count == size as u64,
            [Datum::Bytes(text)] => text.chunks(size).position(is_zero) == Some(text.len() / size - 1),
            [Datum::Bytes(text), Datum::Zeros(count)] => *count == size as u64 && !text.chunks(size).any(is_zero),
            _ => false,
        };
        is_string.then_some(size as u32)
    }
}
