//! Sections, and the data that they can hold.

use crate::{ObjectError, SymbolId};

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
    /// The name of a symbol with whose section the linker keeps, drops and orders it; empty if that symbol is gone.
    pub linked_to: Option<Box<[u8]>>,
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
        Section { name: name.into(), kind, flags, entry_size: 0, group: None, linked_to: None }
    }

    /// For the tables that describe this section of code: named after it, and in its group.
    pub fn beside(&self, family: &str) -> Section {
        let name = [family.as_bytes(), if *self.name == *b".text" { b"" } else { &self.name }].concat();
        Section { group: self.group.clone(), ..Section::new(&name, SectionKind::Bytes, SectionFlags::ALLOCATE) }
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
        /// It is a pointer to code, which a target may write in a way of its own.
        is_code: bool,
    },
    /// What a relocation makes of `symbol + addend`.
    Relocated {
        symbol: SymbolId,
        addend: i64,
        bytes: u8,
        relocation: tdl_tables::RelocationId,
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
            Datum::Address { bytes, .. } | Datum::Relocated { bytes, .. } | Datum::Difference { bytes, .. } => {
                bytes.into()
            }
        }
    }
}
