//! A static linker for bare metal, which knows of relocations only what the description says.
//!
//! [`read`] takes objects apart and resolves their symbols, [`live`] finds what the entry can reach, [`place`] gives
//! that addresses, and [`relocate`] fills them in. A caller that can supply missing symbols asks for
//! [`Linker::undefined`] and adds more objects, until it has nothing left to add.

mod elf;
mod fields;
mod formats;
mod image;
mod live;
mod padding;
mod place;
mod read;
mod relocate;

pub use image::{Image, ImageSymbol, Segment};
pub use read::{Identity, identify};

use rustc_hash::{FxHashMap, FxHashSet};
use tdl_tables::Target;
use tdlc_machine::{Binding, ObjectError, SymbolKind};

/// A stretch of memory that the image may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Region {
    /// If none, code starts a little above zero, and data follows the code.
    pub address: Option<u64>,
    /// Up to the end of the address space, if none.
    pub size: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Options {
    pub code: Region,
    /// With an address of its own, its first contents lie after the code, for start-up code to copy.
    pub data: Region,
    /// In a region with a size the stack takes all that is left, and this is the least that will do.
    pub stack_size: Option<u64>,
    pub entry: String,
    /// The section that is kept and comes before all others, if there is one of this name.
    pub first_section: String,
    /// Symbols that are kept though nothing refers to them.
    pub kept: Vec<String>,
    pub keep_unused: bool,
    pub strip_debug: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            code: Region::default(),
            data: Region::default(),
            stack_size: None,
            entry: "_start".into(),
            first_section: ".vectors".into(),
            kept: Vec::new(),
            keep_unused: false,
            strip_debug: false,
        }
    }
}

/// The objects of one program. After an error it is of no further use.
pub struct Linker {
    target: &'static Target,
    options: Options,
    files: Vec<String>,
    sections: Vec<Section>,
    symbols: Vec<Symbol>,
    /// For each name that is not local, its index in `winners`.
    names: FxHashMap<Box<[u8]>, u32>,
    /// The symbol that stands for all of one name.
    winners: Vec<u32>,
    groups: FxHashSet<Box<[u8]>>,
    elf_flags: u32,
    /// The build attributes of the first object that has any.
    attributes: Vec<u8>,
}

/// What a section holds, in the order of placing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Kind {
    Code,
    Constants,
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
    Dropped,
}

struct Section {
    file: u32,
    name: Box<[u8]>,
    kind: Kind,
    size: u64,
    alignment: u64,
    /// Empty if it holds only zeros.
    bytes: Vec<u8>,
    relocations: Vec<Relocation>,
    retained: bool,
}

#[derive(Clone, Copy)]
struct Relocation {
    offset: u64,
    number: u32,
    symbol: Option<u32>,
    /// None if it is kept in place.
    addend: Option<i64>,
}

struct Symbol {
    /// That of its section, for a section's symbol, which is private.
    name: Box<[u8]>,
    file: u32,
    binding: Binding,
    kind: SymbolKind,
    value: Value,
    size: u64,
    is_common: bool,
    /// Its index in `winners`, unless it is local.
    shared: Option<u32>,
}

#[derive(Clone, Copy, PartialEq)]
enum Value {
    Undefined,
    At(u32, u64),
    Absolute(u64),
}

type Result<T> = std::result::Result<T, ObjectError>;

fn fail<T>(message: String) -> Result<T> {
    Err(ObjectError::new(message))
}

/// A name from an object, fit for a message.
fn shown(name: &[u8]) -> String {
    let text = String::from_utf8_lossy(name);
    text.chars().map(|it| if it.is_control() { it.escape_default().to_string() } else { it.to_string() }).collect()
}

impl Linker {
    pub fn new(target: &'static Target, options: Options) -> Linker {
        let (sections, symbols, names, winners, groups, attributes) = Default::default();
        let files = vec!["the command line".into()];
        Linker { target, options, files, sections, symbols, names, winners, groups, elf_flags: 0, attributes }
    }

    /// Adds a relocatable ELF object. `name` is for messages and the map.
    pub fn add(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        self.files.push(name.into());
        read::read(self, bytes).map_err(|error| ObjectError::new(format!("{name}: {error}")))
    }

    /// Defines a symbol at a fixed address, in place of the linker's own if it has one of this name.
    pub fn define(&mut self, name: &str, address: u64) -> Result<()> {
        if address > self.target.word().mask() {
            return fail(format!("the value of `{name}`, {address:#x}, is beyond the target's addresses"));
        }
        self.add_symbol(Symbol::absolute(name.as_bytes(), address))
    }

    pub fn is_defined(&self, name: &[u8]) -> bool {
        self.named(name).is_some_and(|symbol| symbol.value != Value::Undefined)
    }

    pub fn has_thread_data(&self) -> bool {
        self.sections.iter().any(|section| section.kind == Kind::ThreadData)
    }

    /// What the program needs and no object defines, in a fixed order. Weak references need nothing.
    pub fn undefined(&self) -> Vec<Box<[u8]>> {
        live::find(self).missing.into_iter().map(|missing| missing.name).collect()
    }

    pub fn link(mut self) -> Result<Image> {
        let live = live::find(&self);
        let layout = place::place(&mut self, &live.sections)?;
        live.report_missing(&self)?;
        relocate::relocate(&mut self, &layout)?;
        image::build(self, layout)
    }

    fn add_symbol(&mut self, mut symbol: Symbol) -> Result<()> {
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

    fn named(&self, name: &[u8]) -> Option<&Symbol> {
        Some(&self.symbols[self.winners[*self.names.get(name)? as usize] as usize])
    }

    /// The symbol that a reference to this one means.
    fn resolved(&self, index: u32) -> &Symbol {
        let symbol = &self.symbols[index as usize];
        symbol.shared.map_or(symbol, |shared| &self.symbols[self.winners[shared as usize] as usize])
    }

    /// A place in a section, by the function or variable that it is in if there is one.
    fn describe(&self, section: u32, offset: u64) -> String {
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
    fn absolute(name: &[u8], address: u64) -> Symbol {
        let (binding, kind, value) = (Binding::Global, SymbolKind::Unknown, Value::Absolute(address));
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
