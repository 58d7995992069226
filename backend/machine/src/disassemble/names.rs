//! What the text calls each symbol and each place.
//!
//! An ELF file may give one name to many local symbols, and most places that code refers to have none. Assembly needs
//! one name for each, so later symbols get a number, and labels are made up as they are asked for.

use super::input::{Input, SymbolValue};
use crate::symbol::{write_name, write_quoted};
use crate::{Binding, SymbolKind};
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;
use tdl_tables::Target;

/// A name that stands at a place. `symbol` is none if it is made up.
pub(super) struct Label {
    pub spelling: Vec<u8>,
    pub symbol: Option<usize>,
}

pub(super) struct Names<'a> {
    input: &'a Input<'a>,
    /// Of each symbol; empty if it is not shown.
    pub spellings: Vec<Vec<u8>>,
    /// For each part, by offset.
    pub labels: Vec<BTreeMap<u64, Vec<Label>>>,
    taken: FxHashSet<Vec<u8>>,
    registers: FxHashSet<&'static [u8]>,
}

impl<'a> Names<'a> {
    pub fn new(target: &'static Target, input: &'a Input<'a>) -> Names<'a> {
        let registers = target.registers.iter().flat_map(|register| register.aliases.iter().chain([&register.name]));
        let registers = registers.chain(target.classes.iter().flat_map(|class| class.names));
        let mut names = Names {
            input,
            spellings: vec![Vec::new(); input.symbols.len()],
            labels: input.parts.iter().map(|_| BTreeMap::new()).collect(),
            taken: FxHashSet::from_iter([b".".to_vec()]),
            registers: registers.map(|name| name.as_bytes()).collect(),
        };
        let mut order: Vec<_> = input.symbols.iter().enumerate().collect();
        order.sort_by_key(|(_, symbol)| symbol.binding == Binding::Local);
        for (index, symbol) in order {
            // An assembler's own labels are made up afresh, under names that show their places.
            let is_temporary = symbol.name.starts_with(b".L") && symbol.binding == Binding::Local;
            if symbol.name.is_empty()
                || symbol.place == SymbolValue::Elsewhere
                || is_temporary && matches!(symbol.place, SymbolValue::At(..))
            {
                continue;
            }
            names.spellings[index] = names.claim(&symbol.name);
            if let SymbolValue::At(part, offset) = symbol.place {
                let label = Label { spelling: names.spellings[index].clone(), symbol: Some(index) };
                names.labels[part].entry(offset).or_default().push(label);
            }
        }
        names
    }

    /// The spelling of a name like this one that nothing else has.
    fn claim(&mut self, name: &[u8]) -> Vec<u8> {
        let mut name: Vec<u8> = name.iter().map(|&byte| if byte.is_ascii_control() { b'?' } else { byte }).collect();
        while !self.taken.insert(name.clone()) {
            name.extend(format!(".{}", self.taken.len()).bytes());
        }
        let mut spelling = Vec::new();
        if self.registers.contains(&*name.to_ascii_lowercase()) {
            write_quoted(&name, &mut spelling);
        } else {
            write_name(&name, &mut spelling);
        }
        spelling
    }

    /// A name for a place, which an assembler works out by itself rather than leave to a linker.
    pub fn at(&mut self, part: usize, offset: u64) -> Vec<u8> {
        let input = self.input;
        let labels = self.labels[part].get(&offset).map_or(&[][..], Vec::as_slice);
        let is_plain = |label: &&Label| {
            let symbol = label.symbol.map(|index| &input.symbols[index]).filter(|_| input.is_object);
            symbol.is_none_or(|symbol| symbol.binding == Binding::Local && symbol.kind != SymbolKind::Function)
        };
        let is_function =
            |label: &&Label| label.symbol.is_some_and(|it| input.symbols[it].kind == SymbolKind::Function);
        if let Some(label) = labels.iter().filter(is_plain).min_by_key(|label| !is_function(label)) {
            return label.spelling.clone();
        }
        let address = input.parts[part].address.wrapping_add(offset);
        let name = match labels.iter().find_map(|label| label.symbol) {
            Some(symbol) => [b".L", &input.symbols[symbol].name[..]].concat(),
            None if input.is_object => format!(".L{part}_{address:x}").into(),
            None => format!(".L{address:x}").into(),
        };
        let spelling = self.claim(&name);
        self.labels[part].entry(offset).or_default().push(Label { spelling: spelling.clone(), symbol: None });
        spelling
    }

    /// A name and an addend for what a relocation refers to.
    pub fn of(&mut self, symbol: usize, addend: i64) -> Option<(Vec<u8>, i64)> {
        match (self.spellings.get(symbol)?, self.input.symbols[symbol].place) {
            (spelling, _) if !spelling.is_empty() => Some((spelling.clone(), addend)),
            (_, SymbolValue::At(part, offset)) => {
                // What a label is at decides which mergeable constant it goes with, so its addend stays an addend.
                let sum = offset.checked_add_signed(addend).filter(|&sum| sum <= self.input.parts[part].size);
                match sum.filter(|_| self.input.symbols[symbol].name.is_empty()) {
                    Some(sum) => Some((self.at(part, sum), 0)),
                    None => Some((self.at(part, offset), addend)),
                }
            }
            _ => None,
        }
    }
}
