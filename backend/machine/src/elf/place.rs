//! Gives functions, data and assembled text their offsets in sections, and symbols their values.

use super::image::{Address, Difference, Image, Reference, Symbol, Value};
use crate::assembled::{Assembled, Meaning, name_index, symbol_of};
use crate::object::Contents;
use crate::{
    Binding, Block, Datum, Definition, FixupTarget, Forms, LaidOut, Mapping, Object, ObjectError, Section,
    SectionFlags, SectionKind, SymbolId, SymbolKind,
};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::cell::LazyCell;

/// Keeps sums of offsets far from overflowing.
const MAX_SECTION_BYTES: u64 = 1 << 60;

struct Placer<'a, F> {
    object: &'a Object,
    image: Image<'a>,
    by_name: FxHashMap<Cow<'a, [u8]>, u32>,
    sections_by_name: FxHashMap<Box<[u8]>, Vec<usize>>,
    indexed_sections: usize,
    /// The symbols for the names in the module's own assembly.
    module_names: Vec<u32>,
    /// Only padding needs it.
    forms: LazyCell<Forms, F>,
}

/// Where a laid-out piece of code and its tables went, and the symbols for the names in its assembly.
#[derive(Clone, Copy)]
struct Site<'a> {
    code: (u32, u64),
    tables: (u32, u64),
    names: &'a [u32],
}

pub(super) fn place<'a>(
    object: &'a Object,
    assembly: Option<&'a Assembled<LaidOut>>,
) -> Result<Image<'a>, ObjectError> {
    let forms = LazyCell::new(|| Forms::new(object.subtarget));
    let mut placer = Placer {
        object,
        image: Image::default(),
        by_name: FxHashMap::default(),
        sections_by_name: FxHashMap::default(),
        indexed_sections: 0,
        module_names: Vec::new(),
        forms,
    };
    for section in &object.sections {
        placer.image.add_section(Cow::Borrowed(section));
    }
    placer.add_symbols()?;
    if let Some(assembly) = assembly {
        let names = placer.add_names(assembly);
        placer.assembled(assembly, &names, None)?;
        placer.module_names = names;
    }
    for entry in &object.entries {
        match &entry.contents {
            Contents::Function(function, tables) => {
                placer.function(entry.section.0, entry.symbol, entry.alignment, function, tables.map(|it| it.0))?;
            }
            Contents::Data(data) => placer.data(entry.section.0, entry.symbol, entry.alignment, data)?,
        }
    }
    placer.allocate_local_commons()?;
    resolve_aliases(&mut placer.image, object.subtarget.target.elf.code_address_bits)?;
    Ok(placer.image)
}

impl<'a, F: FnOnce() -> Forms> Placer<'a, F> {
    /// Assembly names a section without always repeating its flags.
    fn section_named(&mut self, section: Cow<'a, Section>) -> u32 {
        let sections = &self.image.sections;
        // Only assembly needs the index, so it is brought up to date here.
        for (index, placed) in sections.iter().enumerate().skip(self.indexed_sections) {
            self.sections_by_name.entry(placed.section.name.clone()).or_default().push(index);
        }
        self.indexed_sections = sections.len();
        let same_name = || self.sections_by_name.get(&section.name).into_iter().flatten().copied();
        let exact = same_name().find(|&index| sections[index].section == section);
        let named = || same_name().find(|&index| sections[index].section.group == section.group);
        let found = exact.or_else(|| named().filter(|_| section.flags == SectionFlags::NONE));
        found.map_or_else(|| self.image.add_section(section), |index| index as u32)
    }

    fn add_symbols(&mut self) -> Result<(), ObjectError> {
        let object = self.object;
        self.by_name.reserve(object.symbols.len());
        // Only inline assembly is told the names that we make up. A file of ours may have the same ones for its own symbols.
        let has_functions = object.entries.iter().any(|entry| matches!(entry.contents, Contents::Function(..)));
        for (index, symbol) in object.symbols.iter().enumerate() {
            let name = symbol.full_name(SymbolId(index as u32));
            let (binding, visibility, kind, size) =
                (symbol.binding, symbol.visibility, symbol.kind, symbol.size.unwrap_or(0));
            self.image.add_symbol(Symbol { name: name.clone(), binding, visibility, kind, size, ..Symbol::default() });
            if !name.is_empty() && (has_functions || !symbol.name.is_empty()) {
                self.image.canonical[index] = *self.by_name.entry(name).or_insert(index as u32);
            }
        }
        for (index, symbol) in object.symbols.iter().enumerate() {
            let id = SymbolId(index as u32);
            match symbol.definition {
                Definition::Contents => {}
                Definition::Wanted => {
                    let named = self.symbol(id, &[]);
                    self.image.symbols[named as usize].needed = true;
                }
                Definition::Common { size, alignment } => self.define_own(id, Value::Common(alignment.max(1)), size)?,
                Definition::Alias { of, offset } => {
                    self.define_own(id, Value::Alias(self.symbol(of, &[]), offset), 0)?
                }
            }
        }
        Ok(())
    }

    fn symbol(&self, id: SymbolId, names: &[u32]) -> u32 {
        name_index(id).map_or_else(|| self.image.canonical[id.0 as usize], |index| names[index])
    }

    fn in_data(&self, id: SymbolId) -> Address {
        Address::Symbol(self.symbol(id, &self.module_names))
    }

    fn define(&mut self, index: u32, value: Value) -> Result<&mut Symbol<'a>, ObjectError> {
        let symbol = &mut self.image.symbols[index as usize];
        match std::mem::replace(&mut symbol.value, value) {
            Value::Undefined => Ok(symbol),
            _ => Err(ObjectError::defined_twice(&symbol.name)),
        }
    }

    fn define_own(&mut self, id: SymbolId, value: Value, size: u64) -> Result<(), ObjectError> {
        let (own, index) = (&self.object.symbols[id.0 as usize], self.symbol(id, &[]));
        let symbol = self.define(index, value)?;
        if index != id.0 {
            (symbol.binding, symbol.visibility, symbol.kind) = (own.binding, own.visibility, own.kind);
        }
        symbol.size = own.size.unwrap_or(size);
        Ok(())
    }

    /// Takes room at the end of a section, and gives its offset.
    fn reserve(&mut self, section: u32, alignment: u32, size: u64) -> Result<u64, ObjectError> {
        let placed = &mut self.image.sections[section as usize];
        let offset = placed.size.next_multiple_of(alignment.max(1).into());
        (placed.size, placed.alignment, placed.used) =
            (offset.saturating_add(size), placed.alignment.max(alignment), true);
        if placed.size > MAX_SECTION_BYTES {
            return Err(ObjectError::new(format!(
                "the section \"{}\" is too large",
                placed.section.name.escape_ascii()
            )));
        }
        Ok(offset)
    }

    /// Takes room for code, after padding that a relaxing linker can trim.
    fn reserve_code(&mut self, section: u32, alignment: u32, size: u32) -> Result<u64, ObjectError> {
        let subtarget = self.object.subtarget;
        let relaxation = subtarget.target.elf.relaxation.filter(|it| it.requires.holds(subtarget.features));
        let placed = &self.image.sections[section as usize];
        let (shrinks, end) = (placed.shrinks, placed.size);
        let Some(relaxation) = relaxation.filter(|_| placed.section.flags.contains(SectionFlags::EXECUTE) && end > 0)
        else {
            return self.reserve(section, alignment, size.into());
        };
        let unit =
            tdl_tables::holding(subtarget.target.code_alignment, subtarget.features).next().map_or(1, |&it| it.into());
        if alignment <= unit {
            return self.reserve(section, alignment, size.into());
        }
        let offset = end.next_multiple_of(unit.into());
        let padding =
            if shrinks { alignment - unit } else { (offset.next_multiple_of(alignment.into()) - offset) as u32 };
        let mut nops = Vec::new();
        self.forms.write_nops(padding, &mut nops);
        self.reserve(section, unit, u64::from(padding) + u64::from(size))?;
        let placed = &mut self.image.sections[section as usize];
        placed.alignment = placed.alignment.max(alignment);
        placed.pieces.push((offset, nops.into()));
        if shrinks {
            let (relocation, addend) = (relaxation.align, padding.into());
            self.image.references.push(Reference {
                section,
                offset,
                relocation,
                to: Address::Nothing,
                addend,
                data_bytes: 0,
            });
        }
        Ok(offset + u64::from(padding))
    }

    fn map(&mut self, section: u32, offset: u64, mapping: Mapping) {
        let placed = &mut self.image.sections[section as usize];
        let elf = &self.object.subtarget.target.elf;
        let (Some((code, data)), is_first) = (elf.mapping_symbols, placed.mapping.is_none()) else { return };
        if is_first
            && mapping == Mapping::Data
            && !(elf.maps_lone_data && placed.section.flags.contains(SectionFlags::EXECUTE))
        {
            placed.unmapped_data.get_or_insert(offset);
        } else if placed.mapping.replace(mapping) != Some(mapping) {
            if let Some(start) = placed.unmapped_data.take() {
                self.image.add_local(data, section, start);
            }
            self.image.add_local(if mapping == Mapping::Code { code } else { data }, section, offset);
        }
    }

    fn block(&mut self, block: &'a Block, (section, start): (u32, u64), site: Site) -> Result<(), ObjectError> {
        let placed = &mut self.image.sections[section as usize];
        if placed.section.kind == SectionKind::Zeros
            && (block.bytes.iter().any(|&byte| byte != 0)
                || !block.relocations.is_empty()
                || !block.differences.is_empty())
        {
            return Err(placed.section.holds_only_zeros());
        }
        placed.pieces.push((start, Cow::Borrowed(&block.bytes)));
        placed.shrinks |= block.relocations.iter().any(|fixup| fixup.place == FixupTarget::Nothing);
        let address = |placer: &Self, place| match place {
            FixupTarget::Nothing => Address::Nothing,
            FixupTarget::Symbol(symbol) => Address::Symbol(placer.symbol(symbol, site.names)),
            FixupTarget::Code(offset) => Address::At(site.code.0, site.code.1 + u64::from(offset)),
            FixupTarget::Tables(offset) => Address::At(site.tables.0, site.tables.1 + u64::from(offset)),
        };
        for &crate::Fixup { offset, relocation, place, addend, data_bytes } in &block.relocations {
            let (offset, to) = (start + u64::from(offset), address(self, place));
            self.image.references.push(Reference { section, offset, relocation, to, addend, data_bytes });
        }
        for &crate::Difference { offset, plus, minus, addend, bytes } in &block.differences {
            let (offset, plus, minus) = (start + u64::from(offset), address(self, plus), address(self, minus));
            self.image.differences.push(Difference { section, offset, plus, minus, addend, bytes });
        }
        Ok(())
    }

    /// Places code and its tables, and gives the code's offset.
    fn code(
        &mut self,
        section: u32,
        alignment: u32,
        code: &'a LaidOut,
        tables: Option<u32>,
        names: &[u32],
    ) -> Result<u64, ObjectError> {
        let start = self.reserve_code(section, alignment, code.size())?;
        let mut site = Site { code: (section, start), tables: (0, 0), names };
        if let Some(tables) = tables {
            site.tables = (tables, self.reserve(tables, code.tables.alignment, code.tables.bytes.len() as u64)?);
            self.block(&code.tables, site.tables, site)?;
        }
        self.block(&code.code, site.code, site)?;
        let index = code.index.iter().map(|entry| (section, start + u64::from(entry.offset), entry.opcodes.as_deref()));
        self.image.index.extend(index);
        for &(offset, mapping) in &code.mappings {
            self.map(section, start + u64::from(offset), mapping);
        }
        Ok(start)
    }

    fn function(
        &mut self,
        section: u32,
        symbol: Option<SymbolId>,
        alignment: u32,
        function: &'a LaidOut,
        tables: Option<u32>,
    ) -> Result<(), ObjectError> {
        if function.has_assembly && function.text.is_some() {
            return Err(ObjectError::wrong_output());
        }
        let names = function.assembled.as_ref().map(|assembled| self.add_names(assembled)).unwrap_or_default();
        let start = self.code(section, alignment, function, tables, &names)?;
        let bits = u64::from(self.object.subtarget.target.elf.code_address_bits);
        if let Some(symbol) = symbol {
            self.define_own(symbol, Value::At(section, start | bits), function.size().into())?;
            for (offset, place) in self.object.places_in(symbol) {
                self.define_own(place, Value::At(section, start + u64::from(offset)), 0)?;
            }
        }
        for &(label, symbol) in &function.label_symbols {
            self.define_own(
                symbol,
                Value::At(section, (start + u64::from(function.labels[label.0 as usize])) | bits),
                0,
            )?;
        }
        match &function.assembled {
            Some(assembled) => self.assembled(assembled, &names, Some((section, start, function))),
            None => Ok(()),
        }
    }

    fn data(
        &mut self,
        section: u32,
        symbol: Option<SymbolId>,
        alignment: u32,
        data: &'a [Datum],
    ) -> Result<(), ObjectError> {
        self.image.sections[section as usize].section.check_data(data)?;
        let size = data.iter().fold(0u64, |size, datum| size.saturating_add(datum.size()));
        let mut offset = self.reserve(section, alignment, size)?;
        if let Some(symbol) = symbol {
            self.define_own(symbol, Value::At(section, offset), size)?;
        }
        if size > 0 {
            self.map(section, offset, Mapping::Data);
        }
        for datum in data {
            match *datum {
                Datum::Bytes(ref bytes) => self.image.sections[section as usize].pieces.push((offset, bytes.into())),
                Datum::Zeros(_) => {}
                Datum::Address { symbol, addend, bytes, is_code } => {
                    let target = self.object.subtarget.target;
                    let pointer = target.code_memory.and_then(|memory| memory.pointer).filter(|_| is_code);
                    let found =
                        pointer.or(target.elf.absolute.iter().find(|entry| entry.0 == bytes).map(|entry| entry.1));
                    let missing = || ObjectError::new(format!("the target cannot keep an address in {bytes} bytes"));
                    let (relocation, to) = (found.ok_or_else(missing)?, self.in_data(symbol));
                    self.image.references.push(Reference {
                        section,
                        offset,
                        relocation,
                        to,
                        addend,
                        data_bytes: bytes,
                    });
                }
                Datum::Relocated { symbol, addend, bytes: data_bytes, relocation } => {
                    let to = self.in_data(symbol);
                    self.image.references.push(Reference { section, offset, relocation, to, addend, data_bytes });
                }
                Datum::Difference { plus, minus, addend, bytes } => {
                    let [plus, minus] = [plus, minus].map(|symbol| self.in_data(symbol));
                    self.image.differences.push(Difference { section, offset, plus, minus, addend, bytes });
                }
            }
            offset += datum.size();
        }
        Ok(())
    }

    /// Finds or adds the symbol for each name that assembly uses.
    fn add_names(&mut self, assembled: &'a Assembled<LaidOut>) -> Vec<u32> {
        let symbols = assembled.names.iter().map(|name| {
            let known = self.by_name.get(&*name.text).copied();
            known.unwrap_or_else(|| {
                let private = name.text.is_empty() || name.text.starts_with(b".L");
                let binding = if private { Binding::Private } else { Binding::Local };
                let index =
                    self.image.add_symbol(Symbol { name: Cow::Borrowed(&name.text), binding, ..Symbol::default() });
                self.by_name.extend((!name.text.is_empty()).then_some((Cow::Borrowed(&*name.text), index)));
                index
            })
        });
        symbols.collect()
    }

    /// Places what assembly put in other sections than its host function's, and defines its names.
    fn assembled(
        &mut self,
        assembled: &'a Assembled<LaidOut>,
        names: &[u32],
        host: Option<(u32, u64, &'a LaidOut)>,
    ) -> Result<(), ObjectError> {
        self.image.handled.extend(assembled.handled.iter().map(|entry| entry.map(|name| names[name])));
        let mut sites = Vec::from_iter(host);
        for (section, fragment) in &assembled.fragments {
            let section = self.section_named(Cow::Borrowed(section));
            sites.push((section, self.code(section, fragment.alignment(), fragment, None, names)?, fragment));
        }
        let offset_of = |index: usize| match assembled.names[index].meaning {
            Meaning::Label { fragment, label } => {
                let (section, start, code) = sites[fragment];
                Some((section, start + u64::from(code.labels[label.0 as usize])))
            }
            _ => None,
        };
        for (number, (name, &index)) in assembled.names.iter().zip(names).enumerate() {
            let symbol = &mut self.image.symbols[index as usize];
            // A declaration in the module does not export what assembly defines.
            let declared_only =
                symbol.binding == Binding::Global && !symbol.needed && name.meaning != Meaning::Undefined;
            symbol.binding = name.binding.unwrap_or(if declared_only { Binding::Local } else { symbol.binding });
            symbol.visibility = name.visibility.unwrap_or(symbol.visibility);
            symbol.kind =
                name.kind.unwrap_or(if name.meaning == Meaning::Undefined { symbol.kind } else { SymbolKind::Unknown });
            symbol.needed |= matches!(name.binding, Some(Binding::Global | Binding::Weak));
            let bits = if symbol.kind == SymbolKind::Function {
                self.object.subtarget.target.elf.code_address_bits
            } else {
                0
            };
            if let Some(size) = name.size {
                let distance = match (size.plus.map(offset_of), size.minus.map(offset_of)) {
                    (None, None) => 0,
                    (Some(Some(end)), Some(Some(start))) if end.0 == start.0 => end.1.wrapping_sub(start.1),
                    _ => {
                        return Err(ObjectError::new(format!(
                            "the size of \"{}\" is not a constant",
                            name.text.escape_ascii()
                        )));
                    }
                };
                symbol.size = distance.wrapping_add_signed(size.addend);
            }
            let value = match (name.meaning, offset_of(number)) {
                (_, Some((section, offset))) => Value::At(section, offset | u64::from(bits)),
                (Meaning::Constant(value), _) => Value::Absolute(value),
                (Meaning::Alias { of, offset }, _) => Value::Alias(names[of], offset),
                (Meaning::Common { alignment }, _) => Value::Common(alignment),
                _ => continue,
            };
            if let Some((section, start)) = offset_of(number).filter(|_| host.is_none()) {
                for (offset, place) in self.object.places_in(symbol_of(number)) {
                    self.define_own(place, Value::At(section, start + u64::from(offset)), 0)?;
                }
            }
            // Inline assembly that is copied sets its constants again.
            if !matches!((self.image.symbols[index as usize].value, value), (Value::Absolute(_), Value::Absolute(_))) {
                self.define(index, value)?;
            }
        }
        Ok(())
    }

    /// The linker allocates only those common symbols that it can see.
    fn allocate_local_commons(&mut self) -> Result<(), ObjectError> {
        for index in 0..self.image.symbols.len() {
            let symbol = &self.image.symbols[index];
            if let (Value::Common(alignment), true, size) = (symbol.value, symbol.is_local(), symbol.size) {
                let section =
                    self.section_named(Cow::Owned(Section::new(b".bss", SectionKind::Zeros, SectionFlags::DATA)));
                self.image.symbols[index].value = Value::At(section, self.reserve(section, alignment, size)?);
            }
        }
        Ok(())
    }
}

fn resolve_aliases(image: &mut Image, code_address_bits: u8) -> Result<(), ObjectError> {
    let (symbols, mut chain) = (&mut image.symbols, Vec::new());
    let mut is_resolved = vec![false; symbols.len()];
    for first in 0..symbols.len() {
        let mut index = first;
        while let (Value::Alias(of, offset), false) = (symbols[index].value, is_resolved[index]) {
            // Leaving it undefined meanwhile ends a cycle.
            symbols[index].value = Value::Undefined;
            chain.push((index, offset));
            index = of as usize;
        }
        let is_external = chain.iter().all(|link| link.0 != index) && symbols[index].binding != Binding::Private;
        while let Some((alias, offset)) = chain.pop() {
            let Symbol { value, kind, size, .. } = symbols[index];
            let is_weak = symbols[index].binding == Binding::Weak;
            // An alias alone makes the linker look for its symbol.
            symbols[index].needed |= value == Value::Undefined && !is_weak;
            let symbol = &mut symbols[alias];
            let is_local = matches!(symbol.binding, Binding::Local | Binding::Private);
            is_resolved[alias] = true;
            symbol.value = match value {
                Value::At(section, start) if symbol.kind == SymbolKind::Function && kind == SymbolKind::Unknown => {
                    Value::At(section, start.wrapping_add_signed(offset) | u64::from(code_address_bits))
                }
                Value::At(section, start) => Value::At(section, start.wrapping_add_signed(offset)),
                Value::Absolute(value) => Value::Absolute(value.wrapping_add(offset)),
                // No object can export these, so what refers to one is made to refer to its symbol.
                Value::Undefined | Value::Common(_) if is_local && is_external => Value::Alias(index as u32, offset),
                Value::Alias(of, first) if is_local => Value::Alias(of, first.wrapping_add(offset)),
                _ => {
                    let name = symbol.name.escape_ascii();
                    return Err(ObjectError::new(format!(
                        "the alias \"{name}\" does not lead to a definition in this module"
                    )));
                }
            };
            symbol.kind = if symbol.kind == SymbolKind::Unknown { kind } else { symbol.kind };
            symbol.size = if symbol.size == 0 && offset == 0 { size } else { symbol.size };
            index = alias;
        }
    }
    Ok(())
}
