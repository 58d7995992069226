//! A module's symbols, sections, data and functions, ready to be written as ELF or as assembly.

use crate::{LaidOut, SymbolId};
use rustc_hash::FxHashMap;
use std::fmt;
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
    pub(crate) sections: Vec<Section>,
    section_ids: FxHashMap<Section, SectionId>,
    /// In the order in which they were added.
    pub(crate) entries: Vec<Entry>,
    /// The symbols for offsets in functions.
    pub(crate) places: std::collections::BTreeMap<(SymbolId, u32), SymbolId>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Symbol {
    /// Any bytes but NUL. A private symbol's name is written with `.L` before it, and may be empty.
    pub name: Box<[u8]>,
    pub binding: Binding,
    pub visibility: Visibility,
    pub kind: SymbolKind,
    /// Replaces the size of the function or data that defines it; gives an alias its size.
    pub size: Option<u64>,
    pub definition: Definition,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Binding {
    /// Local, and kept out of the symbol table where the relocations allow. For the symbols of labels too.
    Private,
    Local,
    #[default]
    Global,
    Weak,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Visibility {
    #[default]
    Default,
    Hidden,
    Protected,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SymbolKind {
    #[default]
    Unknown,
    Function,
    Data,
    ThreadLocal,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Definition {
    /// By [`Object::add_function`], [`Object::add_data`] or a function's label; undefined otherwise.
    #[default]
    Contents,
    /// Zeros that the linker allocates.
    Common { size: u64, alignment: u32 },
    /// A place in another symbol of this module, which may itself be an alias.
    Alias { of: SymbolId, offset: i64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SectionId(pub(crate) u32);

/// Sections that differ in any field are different sections, even under one name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Section {
    pub name: Box<[u8]>,
    pub kind: SectionKind,
    pub flags: SectionFlags,
    /// The size of a mergeable constant or of a mergeable string's character; zero otherwise.
    pub entry_size: u32,
    /// The name of the comdat group that it is in.
    pub group: Option<Box<[u8]>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum SectionKind {
    #[default]
    Bytes,
    /// Takes no room in the file; holds nothing but zeros.
    Zeros,
    InitArray,
    FiniArray,
    PreinitArray,
    Note,
}

impl SectionKind {
    /// As a `.section` directive spells them.
    pub(crate) const NAMES: [(&str, SectionKind); 6] = [
        ("progbits", SectionKind::Bytes),
        ("nobits", SectionKind::Zeros),
        ("init_array", SectionKind::InitArray),
        ("fini_array", SectionKind::FiniArray),
        ("preinit_array", SectionKind::PreinitArray),
        ("note", SectionKind::Note),
    ];
}

/// ELF's section flags; combine them with `|`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SectionFlags(pub(crate) u32);

impl SectionFlags {
    pub const NONE: SectionFlags = SectionFlags(0);
    pub const WRITE: SectionFlags = SectionFlags(0x1);
    pub const ALLOCATE: SectionFlags = SectionFlags(0x2);
    pub const EXECUTE: SectionFlags = SectionFlags(0x4);
    pub const MERGE: SectionFlags = SectionFlags(0x10);
    pub const STRINGS: SectionFlags = SectionFlags(0x20);
    pub const THREAD_LOCAL: SectionFlags = SectionFlags(0x400);
    /// Kept even if the linker finds no reference to it.
    pub const RETAIN: SectionFlags = SectionFlags(0x20_0000);

    /// Left out of a program.
    pub const EXCLUDE: SectionFlags = SectionFlags(0x8000_0000);

    pub const CODE: SectionFlags = SectionFlags(Self::ALLOCATE.0 | Self::EXECUTE.0);
    pub const DATA: SectionFlags = SectionFlags(Self::ALLOCATE.0 | Self::WRITE.0);

    /// As a `.section` directive spells them.
    pub(crate) fn letters(target: &tdl_tables::Target) -> impl Iterator<Item = (u8, SectionFlags)> {
        let own = target.assembly.section_flags.iter();
        Self::LETTERS.into_iter().chain(own.filter_map(|it| Some((it.0.bytes().next()?, SectionFlags(it.1)))))
    }

    pub(crate) const LETTERS: [(u8, SectionFlags); 8] = [
        (b'a', Self::ALLOCATE),
        (b'w', Self::WRITE),
        (b'x', Self::EXECUTE),
        (b'M', Self::MERGE),
        (b'S', Self::STRINGS),
        (b'T', Self::THREAD_LOCAL),
        (b'R', Self::RETAIN),
        (b'e', Self::EXCLUDE),
    ];

    pub fn contains(self, other: SectionFlags) -> bool {
        self.0 & other.0 == other.0
    }
}

impl std::ops::BitOr for SectionFlags {
    type Output = SectionFlags;

    fn bitor(self, other: SectionFlags) -> SectionFlags {
        SectionFlags(self.0 | other.0)
    }
}

impl Section {
    pub fn new(name: &[u8], kind: SectionKind, flags: SectionFlags) -> Section {
        Section { name: name.into(), kind, flags, entry_size: 0, group: None }
    }

    pub(crate) fn check_data(&self, data: &[Datum]) -> Result<(), ObjectError> {
        data.iter().try_for_each(|datum| match datum {
            Datum::Bytes(bytes) if self.kind == SectionKind::Zeros && bytes.iter().any(|&byte| byte != 0) => {
                Err(self.holds_only_zeros())
            }
            Datum::Bytes(_) | Datum::Zeros(_) => Ok(()),
            _ if self.kind == SectionKind::Zeros => Err(self.holds_only_zeros()),
            _ if matches!(datum.size(), 1 | 2 | 4 | 8) => Ok(()),
            _ => Err(ObjectError::new(format!("an address cannot be kept in {} bytes", datum.size()))),
        })
    }

    pub(crate) fn holds_only_zeros(&self) -> ObjectError {
        ObjectError::new(format!("the section \"{}\" can hold only zeros", self.name.escape_ascii()))
    }

    /// A section with the kind and flags that its name implies (`.bss.x`, `.init_array.5`, `.tdata`), if any.
    pub fn by_name(name: &[u8]) -> Option<Section> {
        let thread_local = SectionFlags::DATA | SectionFlags::THREAD_LOCAL;
        let known = [
            (".text", SectionKind::Bytes, SectionFlags::CODE),
            (".rodata", SectionKind::Bytes, SectionFlags::ALLOCATE),
            (".data", SectionKind::Bytes, SectionFlags::DATA),
            (".sdata", SectionKind::Bytes, SectionFlags::DATA),
            (".bss", SectionKind::Zeros, SectionFlags::DATA),
            (".sbss", SectionKind::Zeros, SectionFlags::DATA),
            (".tdata", SectionKind::Bytes, thread_local),
            (".tbss", SectionKind::Zeros, thread_local),
            (".init_array", SectionKind::InitArray, SectionFlags::DATA),
            (".fini_array", SectionKind::FiniArray, SectionFlags::DATA),
            (".preinit_array", SectionKind::PreinitArray, SectionFlags::DATA),
            (".note", SectionKind::Note, SectionFlags::NONE),
        ];
        let (_, kind, flags) = known.into_iter().find(|(family, ..)| {
            name.strip_prefix(family.as_bytes()).is_some_and(|rest| rest.first().is_none_or(|&next| next == b'.'))
        })?;
        Some(Section::new(name, kind, flags))
    }
}

/// A part of an initialiser.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Datum {
    /// Already in the target's byte order.
    Bytes(Vec<u8>),
    Zeros(u64),
    /// `symbol + addend`, in this many bytes.
    Address {
        symbol: SymbolId,
        addend: i64,
        bytes: u8,
    },
    /// `plus - minus + addend`. `minus` must be in the datum's own section, or in the same one as `plus`.
    Difference {
        plus: SymbolId,
        minus: SymbolId,
        addend: i64,
        bytes: u8,
    },
}

impl Datum {
    pub fn size(&self) -> u64 {
        match *self {
            Datum::Bytes(ref bytes) => bytes.len() as u64,
            Datum::Zeros(count) => count,
            Datum::Address { bytes, .. } | Datum::Difference { bytes, .. } => bytes.into(),
        }
    }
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
            sections: Vec::new(),
            section_ids: FxHashMap::default(),
            entries: Vec::new(),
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

impl Symbol {
    /// Appends the name as assembly spells it, quoted if need be; for the operands of inline assembly.
    pub fn write_name(&self, id: SymbolId, out: &mut Vec<u8>) {
        write_name(&self.full_name(id), out);
    }

    pub(crate) fn full_name(&self, id: SymbolId) -> std::borrow::Cow<'_, [u8]> {
        match self.binding {
            Binding::Private if self.name.is_empty() => format!(".L.unnamed.{}", id.0).into_bytes().into(),
            Binding::Private => [b".L", &*self.name].concat().into(),
            _ => (*self.name).into(),
        }
    }
}

pub(crate) fn write_name(name: &[u8], out: &mut Vec<u8>) {
    let plain = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.');
    if name.iter().all(plain) && name.first().is_some_and(|first| !first.is_ascii_digit()) {
        out.extend_from_slice(name);
    } else {
        write_quoted(name, out);
    }
}

/// A line break stays as it is, since GNU as reads no escape for one in a name.
pub(crate) fn write_quoted(name: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for &byte in name {
        match byte {
            b'"' | b'\\' => out.extend([b'\\', byte]),
            _ => out.push(byte),
        }
    }
    out.push(b'"');
}

/// What an object file or assembly cannot express, or a mistake in module-level assembly.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectError {
    pub message: String,
}

impl ObjectError {
    pub fn new(message: String) -> ObjectError {
        ObjectError { message }
    }

    pub(crate) fn defined_twice(name: &[u8]) -> ObjectError {
        ObjectError::new(format!("the symbol \"{}\" is defined twice", name.escape_ascii()))
    }

    pub(crate) fn wrong_output() -> ObjectError {
        ObjectError::new("a function was laid out for another kind of file".into())
    }
}

impl fmt::Display for ObjectError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for ObjectError {}

impl From<::object::Error> for ObjectError {
    fn from(error: ::object::Error) -> ObjectError {
        ObjectError::new(format!("the object is malformed: {error}"))
    }
}
