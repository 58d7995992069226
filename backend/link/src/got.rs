//! Makes the global offset table: a word for each symbol that live code loads the value of.
//!
//! No loader follows, so the words are constants. Each relocation that asks for one is turned to a label of its word.

use crate::inputs::{Inputs, Kind, Relocation, Result, Section, fail};
use crate::live::Live;
use rustc_hash::FxHashMap;

pub(crate) fn add(inputs: &mut Inputs, live: &mut Live) -> Result<()> {
    let (target, table) = (inputs.target, inputs.sections.len() as u32);
    let numbers: Vec<_> = target.relocations.iter().filter(|it| it.application.got).map(|it| it.number).collect();
    let word = u64::from(target.word().bytes());
    let (mut labels, mut entries) = (FxHashMap::default(), Vec::new());
    for section in (0..table as usize).filter(|&section| live.sections[section]) {
        let mut relocations = std::mem::take(&mut inputs.sections[section].relocations);
        for relocation in relocations.iter_mut().filter(|it| numbers.contains(&it.number)) {
            let Some(own) = relocation.symbol else { continue };
            let Some(&(_, address)) = target.elf.absolute.iter().find(|it| u64::from(it.0) == word) else {
                return fail(format!("`{}` has no relocation for a word of the global offset table", target.name));
            };
            let symbol = &inputs.symbols[own as usize];
            let (identity, name) = (symbol.shared.ok_or(own), symbol.name.clone());
            relocation.symbol = Some(*labels.entry(identity).or_insert_with(|| {
                let offset = word * entries.len() as u64;
                entries.push(Relocation { offset, number: target[address].number, symbol: Some(own), addend: Some(0) });
                inputs.add_label(&name, table, offset)
            }));
        }
        inputs.sections[section].relocations = relocations;
    }
    if !entries.is_empty() {
        // It must be within reach of the global pointer, where there is one.
        let kind = if target.elf.linking.global_pointer.is_some() { Kind::Data } else { Kind::Constants };
        let section = Section::new(".got", kind, word, vec![0; word as usize * entries.len()]);
        live.add(inputs, Section { relocations: entries, ..section });
    }
    Ok(())
}
