//! Writes a module as a relocatable ELF file.
//!
//! [`place`] gives everything its offset in a section, [`relocate`] decides what the linker is told about each
//! address, and [`file`] writes the result. Contents are borrowed until they are copied, once, into the file.

mod file;
mod pairs;
mod place;
pub mod read;
mod relocate;
mod unwind;

use crate::assembler::Assembled;
use crate::{Binding, Object, ObjectError, Section, SymbolKind, Visibility};
use std::borrow::Cow;
use tdl_tables::RelocationId;

/// A relocatable ELF file. Every function must have been laid out for [`Output::Object`](crate::Output).
pub fn write_elf(object: &Object) -> Result<Vec<u8>, ObjectError> {
    let read = || crate::ModuleAssembly::read(object.subtarget, &object.assembly, None).into();
    let assembly = object.read_assembly.clone().unwrap_or_else(read);
    match &assembly.error {
        Some(error) => Err(ObjectError::new(error.message.clone())),
        None => write_with(object, assembly.assembled.as_ref()),
    }
}

pub(crate) fn write_with(object: &Object, assembly: Option<&Assembled>) -> Result<Vec<u8>, ObjectError> {
    let mut object = Cow::Borrowed(object);
    if let Some(assembly) = assembly.filter(|assembly| assembly.has_tables()) {
        assembly.add_tables(object.to_mut())?;
    }
    let object = &*object;
    let mut image = place::place(object, assembly)?;
    image.assembly = assembly;
    unwind::add_index(object, &mut image);
    relocate::relocate(object, &mut image)?;
    file::write(object, &image)
}

#[derive(Default)]
struct Image<'a> {
    sections: Vec<Placed<'a>>,
    /// Starts with the object's own, in their order.
    symbols: Vec<Symbol<'a>>,
    /// For each symbol that had a name when it was added, the one that stands for all of that name.
    canonical: Vec<u32>,
    references: Vec<Reference>,
    differences: Vec<Difference>,
    /// The module's own assembly.
    assembly: Option<&'a Assembled>,
    /// The section, offset and opcodes of each entry of the unwind index.
    index: Vec<(u32, u64, Option<&'a [u8]>)>,
}

struct Placed<'a> {
    section: Cow<'a, Section>,
    size: u64,
    alignment: u32,
    /// Whether anything was put in it.
    used: bool,
    /// Whether the linker may shrink something in it.
    shrinks: bool,
    /// The bytes at each offset; later ones overwrite earlier ones, and the rest is zero.
    pieces: Vec<(u64, Cow<'a, [u8]>)>,
    /// Numbers to write over those: offset, value and size.
    patches: Vec<(u64, i64, u8)>,
    relocations: Vec<Relocation>,
    /// Its section symbol, if a relocation needs one.
    symbol: Option<u32>,
    mapping: Option<crate::Mapping>,
    /// Where data starts that needs a mapping symbol only if code follows.
    unmapped_data: Option<u64>,
    /// For an unwind index: the section that it is for, and its own type.
    indexes: Option<(u32, u32)>,
}

#[derive(Clone, Default)]
struct Symbol<'a> {
    name: Cow<'a, [u8]>,
    binding: Binding,
    visibility: Visibility,
    kind: SymbolKind,
    value: Value,
    size: u64,
    /// Whether it is written even if it is private or undefined.
    needed: bool,
    is_section: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Value {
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
enum Address {
    Nothing,
    Symbol(u32),
    At(u32, u64),
}

/// A relocation whose symbol is not decided yet.
#[derive(Clone, Copy)]
struct Reference {
    section: u32,
    offset: u64,
    relocation: RelocationId,
    to: Address,
    addend: i64,
    /// Zero in an instruction.
    data_bytes: u8,
}

struct Difference {
    section: u32,
    offset: u64,
    plus: Address,
    minus: Address,
    addend: i64,
    bytes: u8,
}

struct Relocation {
    offset: u64,
    number: u32,
    symbol: Option<u32>,
    addend: i64,
}

impl<'a> Image<'a> {
    fn add_section(&mut self, section: Cow<'a, Section>) -> u32 {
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

    fn add_symbol(&mut self, symbol: Symbol<'a>) -> u32 {
        self.symbols.push(symbol);
        self.canonical.push(self.symbols.len() as u32 - 1);
        self.symbols.len() as u32 - 1
    }

    fn add_local(&mut self, name: &'a str, section: u32, offset: u64) -> u32 {
        let (name, value) = (name.as_bytes().into(), Value::At(section, offset));
        self.add_symbol(Symbol { name, binding: Binding::Local, value, ..Symbol::default() })
    }
}

impl Symbol<'_> {
    fn is_local(&self) -> bool {
        matches!(self.binding, Binding::Local | Binding::Private) && self.value != Value::Undefined
    }
}
