//! A module's symbols, sections, data and functions, ready to be written as ELF or as assembly.

use crate::{Datum, LaidOut, Section, SectionFlags, SectionId, SectionKind, Symbol, SymbolId};
use rustc_hash::FxHashMap;
use tdl_tables::Subtarget;

#[derive(Clone, Debug)]
pub struct Object {
    /// Decides the ELF flags, the build attributes and the header of the assembly.
    pub subtarget: Subtarget,
    /// The source file's name; left out if empty.
    pub source_name: Vec<u8>,
    /// Indexed by [`SymbolId`]. One that nothing defines is undefined, and is written only if it is referred to.
    /// Undefined symbols may share a name with each other and with a defined one; they are then that symbol.
    pub symbols: Vec<Symbol>,
    /// Module-level assembly. It comes before everything else.
    pub assembly: Vec<u8>,
    /// That assembly, if it has been read already.
    pub read_assembly: Option<std::sync::Arc<crate::ModuleAssembly>>,
    /// The module flags with integer values, which build attributes may state.
    pub module_flags: Vec<(String, u32)>,
    /// Whether an ELF file has its debug information compressed.
    pub compresses_debug: bool,
    pub(crate) sections: Vec<Section>,
    section_ids: FxHashMap<Section, SectionId>,
    /// In the order in which they were added.
    pub(crate) entries: Vec<Entry>,
    /// For each entry of the unwind index that has a personality routine: its code; its [head](crate::handler_head),
    /// whose data is added right after it; and the routine.
    pub handled: Vec<[SymbolId; 3]>,
    /// The symbols for offsets in functions.
    pub(crate) places: std::collections::BTreeMap<(SymbolId, u32), SymbolId>,
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub section: SectionId,
    pub symbol: Option<SymbolId>,
    pub alignment: u32,
    pub contents: Contents,
}

#[derive(Clone, Debug)]
pub(crate) enum Contents {
    /// With the section of its out-of-line jump tables, if it has any.
    Function(Box<LaidOut>, Option<SectionId>),
    Data(Vec<Datum>),
}

impl Object {
    pub fn new(subtarget: Subtarget) -> Object {
        Object {
            subtarget,
            source_name: Vec::new(),
            symbols: Vec::new(),
            assembly: Vec::new(),
            read_assembly: None,
            module_flags: Vec::new(),
            compresses_debug: false,
            sections: Vec::new(),
            section_ids: FxHashMap::default(),
            entries: Vec::new(),
            handled: Vec::new(),
            places: Default::default(),
        }
    }

    pub fn add_symbol(&mut self, symbol: Symbol) -> SymbolId {
        self.symbols.push(symbol);
        SymbolId(self.symbols.len() as u32 - 1)
    }

    /// Finds or adds a section.
    pub fn section(&mut self, section: Section) -> SectionId {
        *self.section_ids.entry(section).or_insert_with_key(|section| {
            self.sections.push(section.clone());
            SectionId(self.sections.len() as u32 - 1)
        })
    }

    /// Appends a function to a section and defines `symbol` there. `alignment` is what the input asks for, or 1.
    /// Its out-of-line tables go to `.rodata`, or to `.rodata.NAME` if the section is `.text.NAME`.
    pub fn add_function(&mut self, section: SectionId, symbol: SymbolId, alignment: u32, function: LaidOut) {
        let tables = (!function.tables.bytes.is_empty()).then(|| {
            let code = &self.sections[section.0 as usize];
            let name = [b".rodata", code.name.strip_prefix(b".text").unwrap_or_default()].concat();
            let group = code.group.clone();
            self.section(Section { group, ..Section::new(&name, SectionKind::Bytes, SectionFlags::ALLOCATE) })
        });
        let alignment = alignment.max(function.alignment()).max(1);
        let contents = Contents::Function(Box::new(function), tables);
        self.entries.push(Entry { section, symbol: Some(symbol), alignment, contents });
    }

    /// Appends data to a section, and defines `symbol` at its start.
    pub fn add_data(&mut self, section: SectionId, symbol: Option<SymbolId>, alignment: u32, data: Vec<Datum>) {
        self.entries.push(Entry { section, symbol, alignment: alignment.max(1), contents: Contents::Data(data) });
    }
}
