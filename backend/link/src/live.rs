//! Finds the sections that the program can reach, and the symbols that those lack.

use crate::inputs::{Inputs, Kind, Result, Section, Value, fail, shown};
use rustc_hash::{FxHashMap, FxHashSet};
use tdlc_machine::Binding;

/// More than this many would bury the first.
const MOST_REPORTED: usize = 20;

pub(crate) struct Live {
    pub sections: Vec<bool>,
    pub missing: Vec<Missing>,
    /// The names that live sections refer to and nothing defines, weak ones too.
    pub wanted: FxHashSet<Box<[u8]>>,
}

pub(crate) struct Missing {
    pub name: Box<[u8]>,
    /// The section and offset of the first reference; none if the options ask for it.
    from: Option<(u32, u64)>,
}

pub(crate) fn find(inputs: &Inputs) -> Live {
    let options = &inputs.options;
    let mut live =
        Live { sections: vec![false; inputs.sections.len()], missing: Vec::new(), wanted: Default::default() };
    let sections = (0..).zip(&inputs.sections);
    let roots = sections.clone().filter(|(_, section)| match section.kind {
        Kind::Dropped | Kind::Frames => false,
        _ if section.linked_to.is_some() => false,
        Kind::PreinitArray | Kind::InitArray | Kind::FiniArray | Kind::Debug => true,
        _ => options.keep_unused || section.retained || *section.name == *options.first_section.as_bytes(),
    });
    let mut work: Vec<u32> = roots.map(|(index, _)| index).collect();
    let mut followers = FxHashMap::<u32, Vec<u32>>::default();
    for (index, section) in sections.clone().filter(|(_, section)| section.kind != Kind::Dropped) {
        section.linked_to.into_iter().for_each(|leader| followers.entry(leader).or_default().push(index));
    }
    let (mut reported, mut bounded) = (FxHashSet::default(), FxHashSet::default());
    for name in [&options.entry].into_iter().chain(&options.kept).map(String::as_bytes) {
        match inputs.named(name).map_or(Value::Undefined, |symbol| symbol.value) {
            Value::At(section, _) => work.push(section),
            Value::Undefined if reported.insert(name) => live.missing.push(Missing { name: name.into(), from: None }),
            _ => {}
        }
    }
    while let Some(index) = work.pop() {
        let section = &inputs.sections[index as usize];
        if std::mem::replace(&mut live.sections[index as usize], true) || section.kind == Kind::Debug {
            continue;
        }
        work.extend(followers.get(&index).into_iter().flatten().chain(&section.common_entry));
        for (offset, own) in section.relocations.iter().filter_map(|it| Some((it.offset, it.symbol?))) {
            let symbol = inputs.resolved(own);
            match symbol.value {
                Value::At(section, _) => work.push(section),
                Value::Absolute(_) => {}
                Value::Undefined => {
                    live.wanted.insert(symbol.name.clone());
                    // To ask for a section's bounds is to use all of it.
                    if let Some(name) = bounded_section(&symbol.name).filter(|&name| bounded.insert(name)) {
                        let named = sections.clone().filter(|(_, it)| *it.name == *name && it.kind != Kind::Dropped);
                        work.extend(named.map(|(index, _)| index));
                    }
                    if inputs.symbols[own as usize].binding != Binding::Weak && reported.insert(&symbol.name) {
                        live.missing.push(Missing { name: symbol.name.clone(), from: Some((index, offset)) });
                    }
                }
            }
        }
    }
    live
}

fn bounded_section(symbol: &[u8]) -> Option<&[u8]> {
    symbol.strip_prefix(b"__start_").or(symbol.strip_prefix(b"__stop_"))
}

impl Live {
    /// Adds a section that the linker has made, and gives its index.
    pub fn add(&mut self, inputs: &mut Inputs, section: Section) -> u32 {
        inputs.sections.push(section);
        self.sections.push(true);
        self.sections.len() as u32 - 1
    }

    /// Fails, with a line for each, if symbols are still missing now that the linker has defined its own.
    pub fn report_missing(&self, inputs: &Inputs) -> Result<()> {
        let missing: Vec<_> = self.missing.iter().filter(|missing| !inputs.is_defined(&missing.name)).collect();
        let line = |Missing { name, from }: &&Missing| match *from {
            Some((section, offset)) => {
                format!("undefined symbol `{}`, which {} refers to", shown(name), inputs.describe(section, offset))
            }
            None if **name == *inputs.options.entry.as_bytes() => {
                format!("undefined symbol `{}`, the entry", shown(name))
            }
            None => format!("undefined symbol `{}`, which is to be kept", shown(name)),
        };
        let mut lines: Vec<_> = missing.iter().take(MOST_REPORTED).map(line).collect();
        if missing.len() > MOST_REPORTED {
            lines.push(format!("{} more symbols are undefined", missing.len() - MOST_REPORTED));
        }
        if lines.is_empty() { Ok(()) } else { fail(lines.join("\n")) }
    }
}
