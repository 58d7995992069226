//! Puts the finished functions in an object.

use super::functions::{Finished, Functions};
use super::sharing::Outlined;
use crate::data::sections::Sections;
use crate::data::{Symbols, linkage, routines};
use crate::error::Result;
use rustc_hash::FxHashMap;
use tdlc_ir::{BlockAddressId, Module};
use tdlc_machine::{Datum, Definition, LaidOut, Object, Section, SectionFlags, SymbolId};

/// An object with the module's symbols, assembly and functions.
pub fn object_of(
    module: &Module,
    functions: &Functions,
    finished: Vec<Finished>,
    mut outlined: Vec<Outlined>,
    symbols: Symbols,
    sections: &Sections,
) -> Result<Object> {
    let mut object = Object::new(functions.subtarget);
    object.source_name = module.source_filename.clone().unwrap_or_default();
    (object.assembly, object.read_assembly) = (module.assembly.clone(), Some(functions.assembly.clone()));
    let integer = |(name, value): &(String, tdlc_ir::MetadataValue)| Some((name.clone(), value.integer()? as u32));
    object.module_flags = module.flags.iter().filter_map(integer).collect();

    let blocks: Vec<SymbolId> =
        (0..module.block_addresses.len() as u32).map(|index| symbols.block_address(BlockAddressId(index))).collect();
    let renumber;
    (object.symbols, renumber) = symbols.finish();
    object.symbols.extend(routines::start_up_symbols(object.subtarget.target, module));
    // A block that nothing reaches has no code, so any address will do for it.
    for (symbol, block) in blocks.iter().zip(&module.block_addresses) {
        if linkage::is_emitted(&module[block.function]) {
            object.symbols[symbol.0 as usize].definition =
                Definition::Alias { of: SymbolId(block.function.0), offset: 0 };
        }
    }
    outlined.iter_mut().for_each(|each| each.laid_out.rename_symbols(&renumber));
    let ahead = outlined.extract_if(.., |each| each.runs_into.is_some());
    let mut entrances = Entrances(ahead.filter_map(|each| Some((each.runs_into?, each))).collect());
    outlined.sort_by_key(|each| each.follows);
    let mut outlined = outlined.into_iter().peekable();
    for (task, (function, &id)) in finished.into_iter().zip(&functions.ids).enumerate() {
        for symbol in function.label_symbols {
            object.symbols[symbol.0 as usize].definition = Definition::Contents;
        }
        let attribute = |key: &str| module[id].function()?.attributes.string(key);
        if let Some(prefix) = functions.subtarget.guard(attribute).symbol_prefix {
            let own = &object.symbols[id.index()];
            let (name, size) =
                ([prefix.as_bytes(), &own.name].concat().into(), function.laid_out.as_ref().map(|it| it.size().into()));
            let definition = Definition::Alias { of: SymbolId(id.0), offset: 0 };
            object.symbols.push(tdlc_machine::Symbol { name, size, definition, ..own.clone() });
        }
        let guard = functions.subtarget.guard(attribute);
        if let Some((name, value)) = guard.vector_section.zip(guard.attributes.first().and_then(|key| attribute(key))) {
            let flags = SectionFlags::ALLOCATE | SectionFlags::EXECUTE;
            let section = object.section(Section {
                name: name.replace("{}", value).into_bytes().into(),
                flags,
                ..Section::default()
            });
            let bytes = functions.subtarget.target.word_bits / 8;
            object.add_data(
                section,
                None,
                bytes.into(),
                vec![Datum::Address { symbol: SymbolId(id.0), addend: 0, bytes, is_code: true }],
            );
        }
        if let Some(other) = function.same_as {
            object.symbols[id.index()].definition = Definition::Alias { of: SymbolId(other.0), offset: 0 };
        }
        if let Some(mut laid_out) = function.laid_out {
            laid_out.rename_symbols(&renumber);
            entrances.add(
                &mut object,
                sections.of_function(id)?,
                (SymbolId(id.0), module[id].align.unwrap_or(1)),
                laid_out,
            );
        }
        while let Some(each) = outlined.next_if(|each| each.follows == task) {
            entrances.add(&mut object, sections.of_outlined(each.name.as_bytes()), (each.symbol, 1), each.laid_out);
        }
    }
    Ok(object)
}

/// The outlined functions that run on into another, by the symbol of that.
struct Entrances(FxHashMap<SymbolId, Outlined>);

impl Entrances {
    /// Adds a function after all that runs on into it. Any padding comes before those.
    fn add(&mut self, object: &mut Object, section: Section, (symbol, alignment): (SymbolId, u32), code: LaidOut) {
        let (section, mut ahead) = (object.section(section), Vec::<Outlined>::new());
        while let Some(entrance) = self.0.remove(&ahead.last().map_or(symbol, |last| last.symbol)) {
            ahead.push(entrance);
        }
        let (lead, aligned) = (ahead.iter().map(|it| it.laid_out.size()).sum::<u32>(), alignment.max(code.alignment()));
        if ahead.last().is_some_and(|first| first.laid_out.alignment() < aligned) {
            let padding = Some(lead.next_multiple_of(aligned) - lead).filter(|&bytes| bytes > 0);
            object.add_data(
                section,
                None,
                aligned,
                padding.map(|bytes| Datum::Zeros(bytes.into())).into_iter().collect(),
            );
        }
        ahead.into_iter().rev().for_each(|each| object.add_function(section, each.symbol, 1, each.laid_out));
        object.add_function(section, symbol, alignment, code);
    }
}
