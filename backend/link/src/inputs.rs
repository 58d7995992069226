//! The sections and symbols of all of a program's objects, and which definition each name stands for.

use crate::options::Options;
use rustc_hash::{FxHashMap, FxHashSet};
use tdl_tables::Target;
pub(crate) use tdlc_machine::elf_file::Relocation;
use tdlc_machine::{Binding, ObjectError, SymbolKind};

/// Bounds the padding that one section can put into an image.
const MAX_ALIGNMENT: u64 = 1 << 24;

pub(crate) struct Inputs {
    pub target: &'static Target,
    pub options: Options,
    pub files: Vec<String>,
    pub sections: Vec<Section>,
    pub symbols: Vec<Symbol>,
    /// For each name that is not local, its index in `winners`.
    names: FxHashMap<Box<[u8]>, u32>,
    /// The symbol that stands for all of one name.
    winners: Vec<u32>,
    pub groups: FxHashSet<Box<[u8]>>,
    pub elf_flags: u32,
    /// The build attributes that the image gets.
    pub attributes: Vec<u8>,
}

/// What a section holds, in the order of placing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Kind {
    Code,
    Constants,
    /// One entry of `.eh_frame`.
    Frames,
    UnwindIndex,
    PreinitArray,
    InitArray,
    FiniArray,
    Data,
    ThreadData,
    Zeros,
    /// Memory that start-up code leaves as it finds it.
    Uninitialised,
    Debug,
    /// Not for the image, or a second copy of something.
    #[default]
    Dropped,
}

#[derive(Default)]
pub(crate) struct Section {
    pub file: u32,
    pub name: Box<[u8]>,
    pub kind: Kind,
    pub size: u64,
    pub alignment: u64,
    /// Empty if it holds only zeros.
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
    pub retained: bool,
    /// The section that it describes, and is kept with.
    pub linked_to: Option<u32>,
    /// For a frame description entry, the section of its common information entry.
    pub common_entry: Option<u32>,
    /// The symbols at which code (true) or data starts.
    pub mapping_symbols: Vec<(u32, bool)>,
}

pub(crate) struct Symbol {
    /// That of its section, for a section's symbol, which is private.
    pub name: Box<[u8]>,
    pub file: u32,
    pub binding: Binding,
    pub kind: SymbolKind,
    pub value: Value,
    pub size: u64,
    pub is_common: bool,
    /// Its index in `winners`, unless it is local.
    pub shared: Option<u32>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Value {
    Undefined,
    At(u32, u64),
    Absolute(u64),
}

pub(crate) type Result<T> = std::result::Result<T, ObjectError>;

pub(crate) fn fail<T>(message: String) -> Result<T> {
    Err(ObjectError::new(message))
}

/// A name from an object, fit for a message.
pub(crate) fn shown(name: &[u8]) -> String {
    let text = String::from_utf8_lossy(name);
    text.chars().map(|it| if it.is_control() { it.escape_default().to_string() } else { it.to_string() }).collect()
}

pub(crate) fn checked_alignment(alignment: u64, name: &[u8]) -> Result<u64> {
    if !alignment.max(1).is_power_of_two() || alignment > MAX_ALIGNMENT {
        return fail(format!("the alignment of `{}`, {alignment}, is no power of two up to 2^24", shown(name)));
    }
    Ok(alignment.max(1))
}

impl Section {
    /// One that the linker makes.
    pub fn new(name: &str, kind: Kind, alignment: u64, bytes: Vec<u8>) -> Section {
        Section { name: name.as_bytes().into(), kind, size: bytes.len() as u64, alignment, bytes, ..Section::default() }
    }
}

impl Inputs {
    pub fn new(target: &'static Target, options: Options) -> Inputs {
        let (sections, symbols, names, winners, groups, attributes) = Default::default();
        let files = vec!["the command line".into()];
        Inputs { target, options, files, sections, symbols, names, winners, groups, elf_flags: 0, attributes }
    }

    pub fn is_defined(&self, name: &[u8]) -> bool {
        self.named(name).is_some_and(|symbol| symbol.value != Value::Undefined)
    }

    /// Gives the index of a new private symbol.
    pub fn add_label(&mut self, name: &[u8], section: u32, offset: u64) -> u32 {
        self.symbols.push(Symbol::new(name, Binding::Private, Value::At(section, offset)));
        self.symbols.len() as u32 - 1
    }

    /// Whether a place holds code, if mapping symbols say.
    pub fn is_code_at(&self, section: u32, offset: u64) -> Option<bool> {
        let marks = &self.sections[section as usize].mapping_symbols;
        let is_before =
            |it: &(u32, bool)| matches!(self.symbols[it.0 as usize].value, Value::At(_, at) if at <= offset);
        marks[..marks.partition_point(is_before)].last().map(|mark| mark.1)
    }

    pub fn add_symbol(&mut self, mut symbol: Symbol) -> Result<()> {
        let index = self.symbols.len() as u32;
        if matches!(symbol.binding, Binding::Global | Binding::Weak) {
            let shared = *self.names.entry(symbol.name.clone()).or_insert(self.winners.len() as u32);
            symbol.shared = Some(shared);
            match self.winners.get(shared as usize).copied() {
                None => self.winners.push(index),
                Some(rival) if self.displaces(&symbol, rival)? => self.winners[shared as usize] = index,
                Some(_) => {}
            }
        }
        self.symbols.push(symbol);
        Ok(())
    }

    /// Whether a symbol takes the place of an earlier one of its name.
    fn displaces(&mut self, new: &Symbol, old: u32) -> Result<bool> {
        let old = &self.symbols[old as usize];
        let wins = match (old.strength(), new.strength()) {
            (Strength::Strong, Strength::Strong) => {
                let [first, second] = [old, new].map(|symbol| &self.files[symbol.file as usize]);
                return fail(format!("`{}` is defined twice, in {first} and in {second}", shown(&new.name)));
            }
            (Strength::Common, Strength::Common) => new.size > old.size,
            (old, new) => new > old,
        };
        let (winner, loser) = if wins { (new, old) } else { (old, new) };
        if let (true, Value::At(lost, _)) = (loser.is_common, loser.value) {
            self.sections[lost as usize].kind = Kind::Dropped;
            if let (true, Value::At(kept, _)) = (winner.is_common, winner.value) {
                let alignment = self.sections[lost as usize].alignment.max(self.sections[kept as usize].alignment);
                self.sections[kept as usize].alignment = alignment;
            }
        }
        Ok(wins)
    }

    pub fn named(&self, name: &[u8]) -> Option<&Symbol> {
        Some(&self.symbols[self.winners[*self.names.get(name)? as usize] as usize])
    }

    /// The symbol that a reference to this one means.
    pub fn resolved(&self, index: u32) -> &Symbol {
        let symbol = &self.symbols[index as usize];
        symbol.shared.map_or(symbol, |shared| &self.symbols[self.winners[shared as usize] as usize])
    }

    /// A place in a section, by the function or variable that it is in if there is one.
    pub fn describe(&self, section: u32, offset: u64) -> String {
        let bits = u64::from(self.target.elf.code_address_bits);
        let holder = self.symbols.iter().find(|symbol| {
            let start = |at: u64| if symbol.kind == SymbolKind::Function { at & !bits } else { at };
            matches!(symbol.value, Value::At(own, at) if own == section && offset.wrapping_sub(start(at)) < symbol.size)
        });
        let section = &self.sections[section as usize];
        let file = &self.files[section.file as usize];
        match holder {
            Some(symbol) => format!("`{}` in {file}", shown(&symbol.name)),
            None => format!("{}+{offset:#x} in {file}", shown(&section.name)),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    Undefined,
    Weak,
    Common,
    Strong,
}

impl Symbol {
    /// One that the linker makes.
    pub fn new(name: &[u8], binding: Binding, value: Value) -> Symbol {
        let kind = SymbolKind::Unknown;
        Symbol { name: name.into(), file: 0, binding, kind, value, size: 0, is_common: false, shared: None }
    }

    fn strength(&self) -> Strength {
        match self.binding {
            _ if self.value == Value::Undefined => Strength::Undefined,
            _ if self.is_common => Strength::Common,
            Binding::Weak => Strength::Weak,
            _ => Strength::Strong,
        }
    }
}
