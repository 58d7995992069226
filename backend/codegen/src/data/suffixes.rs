//! Lets a string that ends another be a part of that one. Linkers merge equal strings, but not all of them ends.

use super::variables::Variable;
use tdlc_ir::{GlobalId, Linkage, Module};
use tdlc_machine::{Datum, Definition, Object, Section, SectionFlags, SymbolId};

/// The text of a string of bytes that only this module names, without its zero.
fn text<'a>(module: &Module, global: GlobalId, section: &Section, data: &'a [Datum]) -> Option<&'a [u8]> {
    let is_own = section.flags.contains(SectionFlags::STRINGS) && module[global].linkage == Linkage::Private;
    let [Datum::Bytes(text), ..] = data else { return None };
    (is_own && section.entry_size == 1).then(|| text.strip_suffix(&[0]).unwrap_or(text))
}

/// Takes out of `variables` the strings that become names for places in others.
pub fn share(object: &mut Object, module: &Module, variables: &mut [Option<Variable>]) {
    let backwards = |(index, variable): (usize, &Option<Variable>)| {
        let Variable { id, section, alignment: 1, data, .. } = variable.as_ref()? else { return None };
        Some((text(module, *id, section, data)?.iter().rev().copied().collect(), index, SymbolId(id.0)))
    };
    let mut strings: Vec<(Vec<u8>, usize, SymbolId)> = variables.iter().enumerate().filter_map(backwards).collect();
    strings.sort_unstable_by(|left, right| (&right.0, left.1).cmp(&(&left.0, right.1)));
    let mut host: Option<(&[u8], SymbolId)> = None;
    for (text, index, symbol) in &strings {
        match host.filter(|host| host.0.starts_with(text)) {
            Some((whole, of)) => {
                let offset = (whole.len() - text.len()) as i64;
                object.symbols[symbol.0 as usize].definition = Definition::Alias { of, offset };
                variables[*index] = None;
            }
            None => host = Some((text, *symbol)),
        }
    }
}
