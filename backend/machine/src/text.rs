//! Writes a module as assembly that gives the same bytes as its object file.
//!
//! Names come from the user, so each is quoted where it could be read as anything else, and one that quoting cannot
//! protect is an error.

use crate::assembled::{Attribute, name_index};
use crate::encode::code_modifier;
use crate::object::{Contents, Entry};
use crate::print::{Hole, Text, data_directive, write_decimal};
use crate::symbol::{write_name, write_quoted};
use crate::{
    Binding, Datum, Definition, LaidOut, Object, ObjectError, Section, SectionFlags, SectionId, SectionKind, Symbol,
    SymbolId, SymbolKind, Visibility, attributes,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::io::Write;
use tdl_tables::{Target, When, holding};

/// Assembly text. Every function must have been laid out for [`Output::Assembly`](crate::Output).
pub fn write_assembly(object: &Object) -> Result<Vec<u8>, ObjectError> {
    let mut writer = Writer::new(object)?;
    writer.header();
    let routines: FxHashMap<_, _> =
        object.handled.iter().map(|&[code, head, routine]| (head, (code, routine))).collect();
    let mut is_inline = vec![false; object.entries.len()];
    for (number, pair) in object.entries.windows(2).enumerate() {
        if let (Some(&(code, routine)), Contents::Data(data)) =
            (pair[0].symbol.and_then(|head| routines.get(&head)), &pair[1].contents)
        {
            is_inline[number..number + 2].fill(true);
            writer.prepare_handler(code, routine, &pair[1], data)?;
        }
    }
    for (number, entry) in object.entries.iter().enumerate().filter(|entry| !is_inline[entry.0]) {
        writer.switch_to(entry.section);
        match (&entry.contents, entry.symbol) {
            (Contents::Function(function, tables), Some(symbol)) => {
                writer.function(number, symbol, entry.alignment, function, *tables)?;
            }
            (Contents::Data(data), symbol) => writer.data(entry.section, symbol, entry.alignment, data)?,
            (Contents::Function(..), None) => {}
        }
    }
    writer.other_symbols();
    writer.push(&object.weak_routines());
    writer.push("\n\t.section\t.note.GNU-stack,\"\",%progbits\n");
    Ok(writer.out)
}

/// The directive that enters a section. `number` tells it apart, if an earlier one has its name and group.
pub(crate) fn write_section(target: &Target, section: &Section, number: u32, is_repeated: bool, out: &mut Vec<u8>) {
    let special = matches!(&*section.name, b".text" | b".data" | b".bss");
    if special && Section::by_name(&section.name).as_ref() == Some(section) {
        return out.extend([b"\t", &*section.name, b"\n"].concat());
    }
    out.extend(b"\t.section\t");
    write_name(&section.name, out);
    out.extend(b",\"");
    out.extend(SectionFlags::letters(target).filter(|entry| section.flags.contains(entry.1)).map(|entry| entry.0));
    out.extend(section.linked_to.is_some().then_some(b'o'));
    out.extend(if section.group.is_some() { "G\",%" } else { "\",%" }.bytes());
    out.extend(SectionKind::NAMES.iter().find(|entry| entry.1 == section.kind).map_or("", |entry| entry.0).bytes());
    if section.flags.contains(SectionFlags::MERGE) {
        _ = write!(out, ",{}", section.entry_size);
    }
    match section.linked_to.as_deref() {
        Some([]) => out.extend(b",0"),
        Some(symbol) => {
            out.push(b',');
            write_name(symbol, out);
        }
        None => {}
    }
    if let Some(group) = &section.group {
        out.push(b',');
        write_name(group, out);
        out.extend(b",comdat");
    }
    if is_repeated || special && section.group.is_none() {
        _ = write!(out, ",unique,{number}");
    }
    out.push(b'\n');
}

struct Writer<'a> {
    object: &'a Object,
    out: Vec<u8>,
    /// Every symbol's spelling, and where each starts.
    spellings: Vec<u8>,
    starts: Vec<usize>,
    defined: Vec<bool>,
    referenced: Vec<bool>,
    /// Begins our labels, and no symbol's name.
    label_prefix: Vec<u8>,
    section: Option<SectionId>,
    /// The first section with each name and group. Assemblers need others marked as different.
    first_sections: FxHashMap<(&'a [u8], Option<&'a [u8]>), SectionId>,
    /// Exception tables, which stand inside the text of their functions.
    handlers: FxHashMap<SymbolId, Vec<u8>>,
}

impl<'a> Writer<'a> {
    fn new(object: &'a Object) -> Result<Writer<'a>, ObjectError> {
        let target = object.subtarget.target;
        let sections =
            object.sections.iter().flat_map(|section| [Some(&section.name), section.group.as_ref()]).flatten();
        let mut names = object.symbols.iter().map(|symbol| &symbol.name).chain(sections);
        if let Some(name) = names.find(|name| name.contains(&0) || ***name == *b".") {
            return Err(ObjectError::new(format!("assembly cannot spell the name \"{}\"", name.escape_ascii())));
        }
        let registers = target.registers.iter().flat_map(|register| register.aliases.iter().chain([&register.name]));
        let registers: FxHashSet<&[u8]> =
            registers.chain(target.classes.iter().flat_map(|class| class.names)).map(|name| name.as_bytes()).collect();
        let longest = registers.iter().map(|name| name.len()).max().unwrap_or(0);
        let (mut spellings, mut starts, mut label_prefix) = (Vec::new(), vec![0], b".LB".to_vec());
        for (index, symbol) in object.symbols.iter().enumerate() {
            let name = symbol.full_name(SymbolId(index as u32));
            if name.len() <= longest && registers.contains(&*name.to_ascii_lowercase()) {
                write_quoted(&name, &mut spellings);
            } else {
                symbol.write_name(SymbolId(index as u32), &mut spellings);
            }
            starts.push(spellings.len());
            // Lengthening the prefix keeps it apart from the earlier names too.
            if let Some(rest) = name.strip_prefix(&*label_prefix).filter(|rest| !rest.is_empty()) {
                label_prefix.push(if rest[0] == b'_' { b'B' } else { b'_' });
            }
        }
        let flags = vec![false; object.symbols.len()];
        let (defined, referenced, first_sections) = (flags.clone(), flags, FxHashMap::default());
        Ok(Writer {
            object,
            out: Vec::new(),
            spellings,
            starts,
            defined,
            referenced,
            label_prefix,
            section: None,
            first_sections,
            handlers: FxHashMap::default(),
        })
    }

    fn push(&mut self, text: &str) -> &mut Self {
        self.out.extend_from_slice(text.as_bytes());
        self
    }

    fn number(&mut self, value: i64) -> &mut Self {
        write_decimal(value, &mut self.out);
        self
    }

    fn addend(&mut self, addend: i64) -> &mut Self {
        if addend == 0 { self } else { self.push(if addend > 0 { "+" } else { "" }).number(addend) }
    }

    fn name(&mut self, symbol: SymbolId) -> &mut Self {
        let index = symbol.0 as usize;
        self.referenced[index] = true;
        self.out.extend_from_slice(&self.spellings[self.starts[index]..self.starts[index + 1]]);
        self
    }

    fn string(&mut self, bytes: &[u8]) -> &mut Self {
        self.out.push(b'"');
        for &byte in bytes {
            match byte {
                b'"' | b'\\' => self.out.extend([b'\\', byte]),
                b' '..=b'~' => self.out.push(byte),
                _ => self.out.extend([b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)]),
            }
        }
        self.push("\"")
    }

    fn lines(&mut self, lines: &[When<&str>]) {
        self.lines_for(lines, (self.object.subtarget.cpu, self.object.subtarget.features));
    }

    fn lines_for(&mut self, lines: &[When<&str>], (cpu, features): (&str, tdl_tables::Features)) {
        for line in holding(lines, features) {
            self.push("\t").push(&line.replace("{cpu}", cpu)).push("\n");
        }
    }

    fn header(&mut self) {
        let (object, target) = (self.object, self.object.subtarget.target);
        self.lines(target.assembly.header);
        if let Some(attributes) = target.elf.attributes.as_ref().filter(|it| !it.directive.is_empty()) {
            for (tag, value) in attributes::values(object, attributes) {
                self.push("\t").push(attributes.directive).push("\t").number(tag.into()).push(", ");
                match value {
                    Attribute::Number(number) => self.number(number.into()),
                    Attribute::Text(text) => self.string(text.as_bytes()),
                }
                .push("\n");
            }
        }
        if !object.source_name.is_empty() {
            self.push("\t.file\t").string(&object.source_name).push("\n");
        }
        if !object.assembly.is_empty() {
            self.push("\t.text\n").out.extend_from_slice(&object.assembly);
            self.push("\n");
        }
    }

    fn prepare_handler(
        &mut self,
        code: SymbolId,
        routine: SymbolId,
        entry: &Entry,
        data: &[Datum],
    ) -> Result<(), ObjectError> {
        let directives = self.object.subtarget.target.elf.unwind_index.and_then(|index| index.handler_directives);
        let (before, (names_routine, begins_data)) = (std::mem::take(&mut self.out), directives.unwrap_or_default());
        self.push("\t").push(names_routine).push("\t").name(routine).push("\n\t").push(begins_data).push("\n");
        self.data(entry.section, entry.symbol, 1, data)?;
        self.handlers.insert(code, std::mem::replace(&mut self.out, before));
        Ok(())
    }

    fn switch_to(&mut self, id: SectionId) {
        self.push("\n");
        if self.section.replace(id) == Some(id) {
            return;
        }
        let section = &self.object.sections[id.0 as usize];
        let first = *self.first_sections.entry((&section.name, section.group.as_deref())).or_insert(id);
        write_section(self.object.subtarget.target, section, id.0 + 1, first != id, &mut self.out);
    }

    /// States a symbol's binding, visibility and type.
    fn declare(&mut self, id: SymbolId) {
        let &Symbol { binding, visibility, kind, .. } = &self.object.symbols[id.0 as usize];
        let binding = match binding {
            Binding::Global => Some("\t.globl\t"),
            Binding::Weak => Some("\t.weak\t"),
            Binding::Local | Binding::Private => None,
        };
        let visibility = match visibility {
            Visibility::Default => None,
            Visibility::Hidden => Some("\t.hidden\t"),
            Visibility::Protected => Some("\t.protected\t"),
        };
        for directive in binding.into_iter().chain(visibility) {
            self.push(directive).name(id).push("\n");
        }
        if kind != SymbolKind::Unknown && self.defined[id.0 as usize] {
            let kind = if kind == SymbolKind::Function { ",%function\n" } else { ",%object\n" };
            self.push("\t.type\t").name(id).push(kind);
        }
    }

    fn start(&mut self, symbol: Option<SymbolId>, alignment: u32, fill: &str) -> Result<(), ObjectError> {
        if alignment > 1 {
            self.push("\t.p2align\t").number(alignment.next_power_of_two().ilog2().into()).push(fill);
        }
        if let Some(symbol) = symbol {
            if std::mem::replace(&mut self.defined[symbol.0 as usize], true) {
                return Err(ObjectError::defined_twice(&self.object.symbols[symbol.0 as usize].name));
            }
            self.declare(symbol);
        }
        Ok(())
    }

    fn fill(&mut self, function: &LaidOut, text: &Text, prefix: &[u8]) {
        let Writer { out, spellings, starts, referenced, .. } = self;
        text.write(out, |hole, out| match hole {
            Hole::LabelPrefix => out.extend_from_slice(prefix),
            Hole::Symbol(symbol) if let (Some(index), Some(assembled)) = (name_index(symbol), &function.assembled) => {
                write_name(&assembled.names[index].text, out);
            }
            Hole::Symbol(SymbolId(index)) => {
                referenced[index as usize] = true;
                out.extend_from_slice(&spellings[starts[index as usize]..starts[index as usize + 1]]);
            }
        });
    }

    fn function(
        &mut self,
        number: usize,
        symbol: SymbolId,
        alignment: u32,
        function: &LaidOut,
        tables: Option<SectionId>,
    ) -> Result<(), ObjectError> {
        let subtarget = self.object.subtarget;
        let [code, table_text] = &**function.text.as_ref().ok_or_else(ObjectError::wrong_output)?;
        let mut prefix = self.label_prefix.clone();
        _ = write!(prefix, "{number}_");
        // Only an alignment without a fill is one that a relaxing linker keeps.
        let relaxing = subtarget.target.elf.relaxation.is_some_and(|it| it.requires.holds(subtarget.features));
        self.start(Some(symbol), alignment, if relaxing { "\n" } else { ", 0\n" })?;
        let has_own_features = function.processor.1 != subtarget.features;
        if has_own_features {
            self.lines_for(subtarget.target.assembly.enter_features, function.processor);
        }
        self.lines(subtarget.target.assembly.function_header);
        let annotated = self.object.annotated(symbol, function, code, &self.handlers);
        self.name(symbol).push(":\n").fill(function, annotated.as_ref().unwrap_or(code), &prefix);
        self.push("\t.size\t").name(symbol).push(", ");
        match self.object.symbols[symbol.0 as usize].size {
            Some(size) => self.number(size as i64),
            None => self.push(".-").name(symbol),
        }
        .push("\n");
        if has_own_features {
            self.lines(subtarget.target.assembly.leave_features);
        }
        for &(label, symbol) in &function.label_symbols {
            self.start(Some(symbol), 1, "")?;
            self.push("\t.set\t").name(symbol).push(", ").out.extend_from_slice(&prefix);
            self.number(label.0.into()).addend(subtarget.target.elf.code_address_bits.into()).push("\n");
        }
        if function.has_assembly {
            self.section = None;
        }
        if let Some(tables) = tables {
            self.switch_to(tables);
            self.start(None, function.tables.alignment, ", 0\n")?;
            self.fill(function, table_text, &prefix);
        }
        Ok(())
    }

    fn data(
        &mut self,
        section: SectionId,
        symbol: Option<SymbolId>,
        alignment: u32,
        data: &[Datum],
    ) -> Result<(), ObjectError> {
        self.object.sections[section.0 as usize].check_data(data)?;
        self.start(symbol, alignment, ", 0\n")?;
        if let Some(symbol) = symbol {
            self.name(symbol).push(":\n");
        }
        let mut offset = 0u64;
        for datum in data.iter().filter(|datum| datum.size() > 0) {
            // Some assemblers align what the usual directives write.
            let directive = |bytes: u8| match bytes {
                _ if (offset | u64::from(alignment)).is_multiple_of(bytes.into()) => data_directive(bytes),
                2 => "\t.2byte\t",
                4 => "\t.4byte\t",
                _ => "\t.8byte\t",
            };
            match *datum {
                Datum::Bytes(ref bytes) if bytes.iter().any(|&byte| byte != 0) => self.bytes(bytes),
                Datum::Bytes(_) | Datum::Zeros(_) => _ = self.push("\t.zero\t").number(datum.size() as i64).push("\n"),
                Datum::Address { symbol, addend, bytes, is_code } => {
                    let modifier = code_modifier(self.object.subtarget.target)
                        .filter(|_| is_code)
                        .and_then(|modifier| self.object.subtarget.target[modifier].split_once("{}"));
                    let (before, after) = modifier.unwrap_or_default();
                    self.push(directive(bytes)).push(before).name(symbol).addend(addend).push(after).push("\n");
                }
                Datum::Relocated { symbol, addend, bytes, relocation } => {
                    let target = self.object.subtarget.target;
                    let (beside, in_place) = if target.elf.rela { (addend, 0) } else { (0, addend) };
                    self.push("\t.reloc\t., ").push(target[relocation].name).push(", ").name(symbol).addend(beside);
                    self.push("\n").push(directive(bytes)).number(in_place).push("\n");
                }
                Datum::Difference { plus, minus, addend, bytes } => {
                    self.push(directive(bytes)).name(plus).push("-").name(minus).addend(addend).push("\n");
                }
            }
            offset += datum.size();
        }
        if let Some(symbol) = symbol {
            let size =
                self.object.symbols[symbol.0 as usize].size.unwrap_or_else(|| data.iter().map(Datum::size).sum());
            self.push("\t.size\t").name(symbol).push(", ").number(size as i64).push("\n");
        }
        Ok(())
    }

    fn bytes(&mut self, bytes: &[u8]) {
        let text = bytes.strip_suffix(&[0]).unwrap_or(bytes);
        if text.len() > 1 && text.iter().all(|byte| matches!(byte, b' '..=b'~' | b'\n' | b'\t')) {
            self.push(if text.len() < bytes.len() { "\t.asciz\t" } else { "\t.ascii\t" }).string(text).push("\n");
            return;
        }
        for line in bytes.chunks(16) {
            for (index, &byte) in line.iter().enumerate() {
                self.push(if index == 0 { "\t.byte\t" } else { ", " }).number(byte.into());
            }
            self.push("\n");
        }
    }

    /// Writes aliases and common symbols, then what an assembler cannot guess about undefined ones.
    fn other_symbols(&mut self) {
        let symbols = || self.object.symbols.iter().enumerate().map(|(index, symbol)| (SymbolId(index as u32), symbol));
        let symbols = symbols();
        for (id, symbol) in symbols.clone().filter(|(_, symbol)| symbol.definition != Definition::Contents) {
            self.defined[id.0 as usize] = true;
            self.push("\n").declare(id);
            match symbol.definition {
                Definition::Alias { of, offset } => {
                    self.push("\t.set\t").name(id).push(", ").name(of).addend(offset).push("\n");
                    if let Some(size) = symbol.size {
                        self.push("\t.size\t").name(id).push(", ").number(size as i64).push("\n");
                    }
                }
                Definition::Common { size, alignment } => {
                    if matches!(symbol.binding, Binding::Local | Binding::Private) {
                        self.push("\t.local\t").name(id).push("\n");
                    }
                    self.push("\t.comm\t")
                        .name(id)
                        .push(",")
                        .number(size as i64)
                        .push(",")
                        .number(alignment.max(1).into())
                        .push("\n");
                }
                Definition::Contents | Definition::Wanted => {}
            }
        }
        let has_assembly = !self.object.assembly.is_empty()
            || self
                .object
                .entries
                .iter()
                .any(|it| matches!(&it.contents, Contents::Function(it, _) if it.has_assembly));
        for (id, symbol) in symbols {
            let notable = symbol.binding == Binding::Weak || symbol.visibility != Visibility::Default;
            let referenced = self.referenced[id.0 as usize] || has_assembly && symbol.binding == Binding::Weak;
            if notable && referenced && !self.defined[id.0 as usize] {
                self.declare(id);
            }
        }
    }
}
