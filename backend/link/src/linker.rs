//! The steps of linking, in order.
//!
//! Objects come before libraries, whatever their order: a member is extracted only for a symbol that no object defines,
//! and from the first library that has it. A caller that can supply what is still missing asks for
//! [`Linker::undefined`] and adds more objects, until it has nothing left to add.

use crate::abi::Agreement;
use crate::archive::Archive;
use crate::handlers::{self, InterruptHandler};
use crate::identity::identify;
use crate::image::{self, Image};
use crate::inputs::{Inputs, Kind, Result, Symbol, Value, fail};
use crate::options::Options;
use crate::{gather, got, live, place, read, relocate, symbols, unwind};
use rustc_hash::{FxHashMap, FxHashSet};
use tdl_tables::Subtarget;
use tdlc_machine::{Binding, Decoder};

/// The objects and libraries of one program. After an error it is of no further use.
pub struct Linker {
    inputs: Inputs,
    decoder: Decoder,
    agreement: Agreement,
    /// How many choices of the ABI the object made whose attributes the image has.
    choices_made: Option<usize>,
    /// The members of all libraries; none once one is extracted.
    members: Vec<Option<(String, Vec<u8>)>>,
    /// For each symbol of a library, the first member that defines it.
    lazy_symbols: FxHashMap<Box<[u8]>, usize>,
    /// How many symbols have been looked for in the libraries.
    searched: usize,
}

impl Linker {
    pub fn new(subtarget: Subtarget, options: Options) -> Linker {
        let (inputs, decoder) = (Inputs::new(subtarget.target, options), Decoder::new(subtarget));
        let (agreement, members, lazy_symbols) = Default::default();
        Linker { inputs, decoder, agreement, choices_made: None, members, lazy_symbols, searched: 0 }
    }

    /// Adds a relocatable ELF object. `name` is for messages and the map.
    pub fn add(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        self.read(name, bytes, false).or_else(|error| fail(format!("{name}: {error}")))
    }

    pub fn add_library(&mut self, archive: Archive) {
        for (symbol, member) in archive.symbols {
            self.lazy_symbols.entry(symbol).or_insert(self.members.len() + member);
        }
        self.members.extend(archive.members.into_iter().map(Some));
        self.searched = 0;
    }

    /// Defines a symbol at a fixed address, in place of the linker's own if it has one of this name.
    pub fn define(&mut self, name: &str, address: u64) -> Result<()> {
        if address > self.inputs.target.link_address().mask() {
            return fail(format!("the value of `{name}`, {address:#x}, is beyond the target's addresses"));
        }
        self.inputs.add_symbol(Symbol::new(name.as_bytes(), Binding::Global, Value::Absolute(address)))
    }

    /// Keeps a symbol, as if the options had named it.
    pub fn keep(&mut self, name: &str) {
        self.inputs.options.kept.push(name.into());
    }

    /// Whether an object or a library defines it.
    pub fn is_defined(&self, name: &[u8]) -> bool {
        self.inputs.is_defined(name) || self.lazy_symbols.get(name).is_some_and(|&it| self.members[it].is_some())
    }

    /// Whether an object refers to it or defines it.
    pub fn is_mentioned(&self, name: &[u8]) -> bool {
        self.inputs.named(name).is_some()
    }

    pub fn has_thread_data(&self) -> bool {
        self.inputs.sections.iter().any(|section| section.kind == Kind::ThreadData)
    }

    pub fn interrupt_handlers(&self) -> Vec<InterruptHandler> {
        handlers::find(&self.inputs, &self.decoder)
    }

    /// What the program needs and neither objects nor libraries define, in a fixed order. Weak references need nothing.
    pub fn undefined(&mut self) -> Result<Vec<Box<[u8]>>> {
        self.extract()?;
        Ok(live::find(&self.inputs).missing.into_iter().map(|missing| missing.name).collect())
    }

    /// The symbols, other than local ones, that lie in sections which the program will have.
    pub fn used(&self) -> FxHashSet<Box<[u8]>> {
        let live = live::find(&self.inputs);
        let is_used = |symbol: &&Symbol| {
            symbol.binding != Binding::Local
                && !matches!(symbol.value, Value::At(section, _) if !live.sections[section as usize])
        };
        self.inputs
            .symbols
            .iter()
            .filter(|symbol| symbol.value != Value::Undefined)
            .filter(is_used)
            .map(|symbol| symbol.name.clone())
            .collect()
    }

    pub fn link(mut self) -> Result<Image> {
        self.extract()?;
        let mut inputs = self.inputs;
        let mut live = live::find(&inputs);
        let [has_heap, reads_index] =
            ["__heap_start", "__unwind_index_start"].map(|name| symbols::is_wanted(inputs.target, &live, name));
        got::add(&mut inputs, &mut live)?;
        unwind::end_frames(&mut inputs, &mut live);
        let code_order = gather::gather(&inputs, &live.sections);
        unwind::merge_index(&mut inputs, &mut live, &code_order, reads_index)?;
        let layout = place::place(&inputs, gather::gather(&inputs, &live.sections), has_heap)?;
        symbols::define(&mut inputs, &layout)?;
        live.report_missing(&inputs)?;
        unwind::point_at_common_entries(&mut inputs, &layout);
        relocate::relocate(&mut inputs, &layout, &self.decoder)?;
        image::build(inputs, layout, self.agreement.warnings.into_values().collect())
    }

    fn read(&mut self, name: &str, bytes: &[u8], is_library: bool) -> Result<()> {
        let (object, target, before) = (identify(bytes)?, self.inputs.target, self.inputs.sections.len());
        if !object.is_for(target) {
            let (bits, order) =
                (if object.0.is_64 { 64 } else { 32 }, if object.0.big_endian { "big" } else { "little" });
            let machine = object.0.machine;
            return fail(format!(
                "it is for machine {machine} ({bits}-bit, {order}-endian), not for `{}`",
                target.name
            ));
        }
        read::read(&mut self.inputs, name, &object.0)?;
        let choices_made = Some(object.choices_made(target)).filter(|_| !object.attributes(target).is_empty());
        if choices_made > self.choices_made && !(is_library && self.choices_made.is_some()) {
            (self.inputs.attributes, self.choices_made) = (object.attributes(target).into(), choices_made);
        }
        // An object of data alone passes no arguments.
        if self.inputs.sections[before..].iter().any(|it| it.kind == Kind::Code && it.size > 0) {
            self.agreement.add(target, name, &object, is_library)?;
            self.inputs.elf_flags |= object.0.flags;
        }
        Ok(())
    }

    /// Adds the members that define what is undefined, and then those that these need.
    fn extract(&mut self) -> Result<()> {
        let options = &self.inputs.options;
        let roots: Vec<_> = [&options.entry].into_iter().chain(&options.kept).cloned().collect();
        roots.iter().try_for_each(|name| self.extract_for(name.as_bytes()))?;
        while let Some(symbol) = self.inputs.symbols.get(self.searched) {
            self.searched += 1;
            if symbol.value == Value::Undefined && symbol.binding == Binding::Global {
                self.extract_for(&symbol.name.clone())?;
            }
        }
        Ok(())
    }

    fn extract_for(&mut self, symbol: &[u8]) -> Result<()> {
        let member = self.lazy_symbols.get(symbol).filter(|_| !self.inputs.is_defined(symbol));
        let Some((name, bytes)) = member.and_then(|&member| self.members[member].take()) else { return Ok(()) };
        self.read(&name, &bytes, true).or_else(|error| fail(format!("{name}: {error}")))
    }
}
