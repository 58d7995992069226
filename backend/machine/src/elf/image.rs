//! An object on its way to a file: sections with their offsets, symbols with their values, and references.

use crate::assembled::Assembled;
use crate::{Binding, LaidOut, Section, SymbolKind, Visibility};
use std::borrow::Cow;
use tdl_tables::RelocationId;

#[derive(Default)]
pub(super) struct Image<'a> {
    pub sections: Vec<Placed<'a>>,
    /// Starts with the object's own, in their order.
    pub symbols: Vec<Symbol<'a>>,
    /// For each symbol that had a name when it was added, the one that stands for all of that name.
    pub canonical: Vec<u32>,
    pub references: Vec<Reference>,
    pub differences: Vec<Difference>,
    /// The module's own assembly.
    pub assembly: Option<&'a Assembled<LaidOut>>,
    /// The section, offset and opcodes of each entry of the unwind index.
    pub index: Vec<(u32, u64, Option<&'a [u8]>)>,
    /// The symbols of [`Object::handled`](crate::Object::handled), for assembly.
    pub handled: Vec<[u32; 3]>,
}

pub(super) struct Placed<'a> {
    pub section: Cow<'a, Section>,
    pub size: u64,
    pub alignment: u32,
    /// Whether anything was put in it.
    pub used: bool,
    /// Whether the linker may shrink something in it.
    pub shrinks: bool,
    /// The bytes at each offset; later ones overwrite earlier ones, and the rest is zero.
    pub pieces: Vec<(u64, Cow<'a, [u8]>)>,
    /// Numbers to write over those: offset, value and size.
    pub patches: Vec<(u64, i64, u8)>,
    pub relocations: Vec<Relocation>,
    /// Its section symbol, if a relocation needs one.
    pub symbol: Option<u32>,
    pub mapping: Option<crate::Mapping>,
    /// Where data starts that needs a mapping symbol only if code follows.
    pub unmapped_data: Option<u64>,
    /// For an unwind index: the section that it is for, and its own type.
    pub indexes: Option<(u32, u32)>,
}

#[derive(Clone, Default)]
pub(super) struct Symbol<'a> {
    pub name: Cow<'a, [u8]>,
    pub binding: Binding,
    pub visibility: Visibility,
    pub kind: SymbolKind,
    pub value: Value,
    pub size: u64,
    /// Whether it is written even if it is private or undefined.
    pub needed: bool,
    pub is_section: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Value {
    #[default]
    Undefined,
    At(u32, u64),
    Absolute(i64),
    Common(u32),
    /// Once aliases are resolved, only of a symbol that is undefined.
    Alias(u32, i64),
}

/// What an address is that of.
#[derive(Clone, Copy)]
pub(super) enum Address {
    Nothing,
    Symbol(u32),
    At(u32, u64),
}

/// A relocation whose symbol is not decided yet.
#[derive(Clone, Copy)]
pub(super) struct Reference {
    pub section: u32,
    pub offset: u64,
    pub relocation: RelocationId,
    pub to: Address,
    pub addend: i64,
    /// Zero in an instruction.
    pub data_bytes: u8,
}

pub(super) struct Difference {
    pub section: u32,
    pub offset: u64,
    pub plus: Address,
    pub minus: Address,
    pub addend: i64,
    pub bytes: u8,
}

pub(super) struct Relocation {
    pub offset: u64,
    pub number: u32,
    pub symbol: Option<u32>,
    pub addend: i64,
}

impl<'a> Image<'a> {
    pub fn add_section(&mut self, section: Cow<'a, Section>) -> u32 {
        let (pieces, patches, relocations) = (Vec::new(), Vec::new(), Vec::new());
        let placed = Placed {
            section,
            size: 0,
            alignment: 1,
            used: false,
            shrinks: false,
            pieces,
            patches,
            relocations,
            symbol: None,
            mapping: None,
            unmapped_data: None,
            indexes: None,
        };
        self.sections.push(placed);
        self.sections.len() as u32 - 1
    }

    pub fn add_symbol(&mut self, symbol: Symbol<'a>) -> u32 {
        self.symbols.push(symbol);
        self.canonical.push(self.symbols.len() as u32 - 1);
        self.symbols.len() as u32 - 1
    }

    pub fn add_local(&mut self, name: &'a str, section: u32, offset: u64) -> u32 {
        let (name, value) = (name.as_bytes().into(), Value::At(section, offset));
        self.add_symbol(Symbol { name, binding: Binding::Local, value, ..Symbol::default() })
    }
}

impl Symbol<'_> {
    pub fn is_local(&self) -> bool {
        matches!(self.binding, Binding::Local | Binding::Private) && self.value != Value::Undefined
    }
}
