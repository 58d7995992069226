//! Answers what debug information and unwind tables ask of laid-out code, and puts their labels in its text.

use crate::object::Contents;
use crate::print::{Name, Text};
use crate::{FixupTarget, LaidOut, Object, SymbolId};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use tdl_tables::{RelocationId, Target};

impl LaidOut {
    /// The source of the first instruction that holds an address which would be wrong if the whole program were
    /// moved. `is_relative` tells the symbols whose values do not move.
    pub fn first_absolute(&self, target: &Target, is_relative: impl Fn(SymbolId) -> bool) -> Option<u32> {
        let moves = |fixup: &&crate::Fixup| match fixup.place {
            FixupTarget::Nothing => false,
            FixupTarget::Symbol(symbol) if is_relative(symbol) => false,
            _ => depends_on_base(target, fixup.relocation),
        };
        let in_table = self.tables.relocations.iter().find(moves).map(|_| 0);
        let offset = self.code.relocations.iter().find(moves).map(|fixup| fixup.offset).or(in_table)?;
        let at = self.sources.partition_point(|entry| entry.0 <= offset).checked_sub(1);
        Some(at.map_or(0, |at| self.sources[at].1))
    }
}

fn depends_on_base(target: &Target, id: RelocationId) -> bool {
    /// Programs move by whole pages.
    const MOVE: i64 = 0x1111_1000;
    match target[id].value {
        Some(value) => value.evaluate(&[0x248, 0x120]) != value.evaluate(&[0x248 + MOVE, 0x120 + MOVE]),
        None => {
            let mut takers = target.immediates.iter().filter(|immediate| immediate.relocations.contains(&id));
            !takers.any(|it| it.pc_relative.is_some()) && !target.elf.relative.iter().any(|entry| entry.1 == id)
        }
    }
}

impl Object {
    /// A private symbol for an offset in a function: that of a step in its listing, or its size.
    pub fn place_in(&mut self, function: SymbolId, offset: u32) -> SymbolId {
        if let Some(&known) = self.places.get(&(function, offset)) {
            return known;
        }
        let symbol = self.add_private();
        self.places.insert((function, offset), symbol);
        symbol
    }

    /// A private symbol without a name.
    pub fn add_private(&mut self) -> SymbolId {
        self.add_symbol(crate::Symbol { binding: crate::Binding::Private, ..crate::Symbol::default() })
    }

    pub(crate) fn places_in(&self, function: SymbolId) -> impl Iterator<Item = (u32, SymbolId)> {
        self.places.range((function, 0)..=(function, u32::MAX)).map(|(key, &symbol)| (key.1, symbol))
    }

    /// An assembler refers to the routines that read the unwind index, which a program that never unwinds need not
    /// have. GNU as forgets a weak symbol that nothing else uses, so each gets a second name.
    pub(crate) fn weak_routines(&self) -> String {
        let Some(index) = &self.subtarget.target.elf.unwind_index else { return String::new() };
        let entries = self.entries.iter().flat_map(|entry| match &entry.contents {
            Contents::Function(function, _) => &function.index[..],
            Contents::Data(_) => &[],
        });
        let mut names: BTreeSet<&str> =
            entries.filter_map(|it| Some(index.routine(it.opcodes.as_ref()?.len()).1)).collect();
        names.retain(|name| self.symbols.iter().all(|symbol| *symbol.name != *name.as_bytes()));
        names.iter().map(|name| format!("\t.weak\t{name}\n\t.set\t.L{name}, {name}\n")).collect()
    }

    /// A function's text with the labels of its places and the directives of its unwind index, if it has any.
    /// `handlers` has the lines for each entry with a personality routine, by the symbol of its code.
    pub(crate) fn annotated(
        &self,
        symbol: SymbolId,
        function: &LaidOut,
        text: &Text,
        handlers: &FxHashMap<SymbolId, Vec<u8>>,
    ) -> Option<Text> {
        let steps = function.listing.as_ref().map_or(&[][..], |listing| &listing.steps);
        let position = |offset: u32| match steps.get(steps.partition_point(|step| step.offset < offset)) {
            _ if offset == 0 => 0,
            Some(step) if offset < function.size() => step.text,
            _ => text.bytes.len(),
        };
        let mut notes: Vec<(usize, Result<SymbolId, Vec<u8>>)> =
            self.places_in(symbol).map(|(offset, symbol)| (position(offset), Ok(symbol))).collect();
        if let Some(index) = &self.subtarget.target.elf.unwind_index {
            let ends = function.index.iter().skip(1).map(|entry| position(entry.offset)).chain([text.bytes.len()]);
            for (entry, end) in function.index.iter().zip(ends) {
                let how = match &entry.opcodes {
                    None => format!("\t{}\n", index.cannot_directive),
                    Some(opcodes) if opcodes.is_empty() => String::new(),
                    Some(opcodes) => {
                        let list: Vec<String> = opcodes.iter().map(|byte| format!("{byte:#04x}")).collect();
                        format!("\t{}\n", index.opcodes_directive.replace("{}", &list.join(", ")))
                    }
                };
                notes.push((position(entry.offset), Err(format!("\t{}\n", index.start_directive).into())));
                let handler = self
                    .places
                    .get(&(symbol, entry.offset))
                    .and_then(|code| handlers.get(code))
                    .map_or(&[][..], Vec::as_slice);
                notes
                    .push((end, Err([how.as_bytes(), handler, b"\t", index.end_directive.as_bytes(), b"\n"].concat())));
            }
        }
        if notes.is_empty() {
            return None;
        }
        notes.sort_by_key(|note| note.0);
        let (mut out, mut copied, mut holes) = (Text::default(), 0, text.holes.iter().peekable());
        for (position, note) in notes.into_iter().chain([(text.bytes.len(), Err(Vec::new()))]) {
            // A hole at this very position begins the next line.
            while let Some(&(at, hole)) = holes.next_if(|hole| hole.0 < position) {
                out.holes.push((out.bytes.len() + at - copied, hole));
            }
            out.bytes.extend_from_slice(&text.bytes[copied..position]);
            copied = position;
            match note {
                Ok(symbol) => out.label(Name::Symbol(symbol)),
                Err(lines) => out.bytes.extend(lines),
            }
        }
        Some(out)
    }
}
