//! Adds to the object what describes its code: unwind tables where they are wanted, and debug information.
//!
//! Code is right without either. So what the description or the metadata does not allow is left out with a warning.

use crate::data::tables::Originals;
use rustc_hash::FxHashMap;
use tdlc_ir::{FunctionFlags, GlobalId, MetadataId, MetadataValue, Module};
use tdlc_machine::{Extent, FramePointer, FrameRule, FrameTable, IndexEntry, LaidOut, Listed, Object, SymbolId};

use super::functions::{Finished, Functions};
use super::sharing::Outlined;
use super::{FileType, Options};
use crate::data::Symbols;
use crate::data::linkage::is_emitted;
use crate::data::position::{Reach, RelocationModel};
use crate::data::sections::Sections;
use crate::debug::unwind::{self, Subject, Unwinding, exceptions, frames};
use crate::debug::{self, Described, Record, Row};
use crate::error::{Error, Result};
use crate::workers::Workers;

fn flags(module: &Module, id: GlobalId) -> FunctionFlags {
    module[id].function().map(|header| header.attributes.flags).unwrap_or_default()
}

/// What has been worked out of one function, which outlives its code's move into the object.
struct Analysed {
    extent: Extent,
    /// Its own, or for an outlined function that of the one which it follows.
    subprogram: Option<MetadataId>,
    record: Option<Box<Record>>,
    folded: Vec<MetadataId>,
    wants_table: bool,
    rows: Vec<Row>,
    stretches: Vec<debug::Stretch>,
    unwinding: Unwinding,
    /// The rules that its inline assembly states.
    stated: Vec<(u32, FrameRule)>,
    exceptions: Option<exceptions::Table>,
    /// Its personality routine and exception table, for `.eh_frame`.
    handling: Option<[FramePointer; 2]>,
}

#[derive(Default)]
pub struct Descriptions {
    functions: Vec<Analysed>,
    version: Option<u16>,
    /// What is wrong with the debug metadata.
    fault: Option<String>,
}

impl Descriptions {
    /// Also gives each function its entries in the unwind index, if the target has one.
    pub fn new(
        module: &Module,
        functions: &Functions,
        options: &Options,
        (finished, outlined): (&mut [Finished], &mut [Outlined]),
        workers: &Workers,
    ) -> Descriptions {
        let has_tables = finished.iter().any(|each| each.record.as_ref().is_some_and(|record| record.wants_table));
        let version = debug::version(module);
        if !has_tables && version.is_none() {
            return Descriptions::default();
        }
        let mut folded = FxHashMap::<SymbolId, Vec<MetadataId>>::default();
        for (each, &id) in finished.iter().zip(&functions.ids) {
            each.same_as
                .into_iter()
                .for_each(|kept| folded.entry(SymbolId(kept.0)).or_default().extend(module[id].debug_info));
        }
        let own = finished.iter_mut().enumerate().filter_map(|(task, each)| {
            Some((task, SymbolId(functions.ids[task].0), each.laid_out.as_mut()?, each.record.take()))
        });
        let ends: FxHashMap<_, _> = outlined.iter().map(|each| (each.symbol, (each.is_tail, each.runs_into))).collect();
        let made = outlined.iter_mut().map(|each| (each.follows, each.symbol, &mut each.laid_out, None));
        let all: Vec<(usize, SymbolId, &mut LaidOut, Option<Box<Record>>)> = own.chain(made).collect();
        let subjects: Vec<Subject> = (all.iter())
            .map(|(task, symbol, laid_out, record)| Subject {
                symbol: *symbol,
                is_tail: ends.get(symbol).is_some_and(|end| end.0),
                runs_into: ends.get(symbol).and_then(|end| end.1),
                model: functions.model(*task),
                listing: laid_out.listing.as_ref().expect("layout has been asked for it"),
                facts: record.as_ref().map(|record| &record.facts),
            })
            .collect();
        let unwindings = unwind::analyse(&subjects, workers);
        let subprogram = |task: usize| module[functions.ids[task]].debug_info.filter(|_| version.is_some());
        let location_of = |source: u32| {
            let before = all.partition_point(|each| each.3.is_some() && module[functions.ids[each.0]].offset <= source);
            let locations = &all[before.checked_sub(1)?].3.as_ref()?.locations;
            Some(locations[locations.binary_search_by_key(&source, |entry| entry.0).ok()?].1)
        };
        let rows_of = |index: usize| match &all[index] {
            (task, _, laid_out, Some(record)) if let Some(subprogram) = subprogram(*task) => {
                let (listing, locations) = (subjects[index].listing, &record.locations);
                let has_line = |source| locations.binary_search_by_key(&source, |entry| entry.0).is_ok();
                Ok((
                    debug::rows(module, subprogram, listing, laid_out.size(), locations)?,
                    record.locals.program.stretches(listing, has_line),
                ))
            }
            (_, _, _, None) => Ok((debug::outlined_rows(module, subjects[index].listing, location_of)?, Vec::new())),
            _ => Ok(Default::default()),
        };
        let rows = if version.is_some() { workers } else { &Workers::ALONE }.map(all.len(), rows_of);

        let (mut out, target) = (Descriptions { version, ..Descriptions::default() }, functions.subtarget.target);
        for (((task, symbol, laid_out, mut record), unwinding), rows) in all.into_iter().zip(unwindings).zip(rows) {
            let wants_table = record.as_ref().map_or(has_tables, |record| record.wants_table);
            // The index is searched by address, so a function without an entry would get that of the one before it.
            if target.elf.unwind_index.is_some() && has_tables && laid_out.size() > 0 {
                laid_out.set_index(match wants_table {
                    true => unwind::index::entries(target, &unwinding),
                    false => vec![IndexEntry { offset: 0, opcodes: None }],
                });
            }
            let features = functions.model(task).subtarget.features;
            let relaxing = target.elf.relaxation.is_some_and(|relaxation| relaxation.requires.holds(features));
            let is_text = options.file_type == FileType::Assembly;
            let mut steps = laid_out.listing.iter().flat_map(|listing| &listing.steps);
            let bounded = !steps.any(|step| matches!(step.what, Listed::Assembly));
            let extent = Extent { symbol, size: laid_out.size(), exact: !is_text && !relaxing, bounded };
            let (rows, stretches) = rows.unwrap_or_else(|fault: String| {
                out.fault.get_or_insert(fault);
                Default::default()
            });
            if extent.size > 0 {
                out.functions.push(Analysed {
                    extent,
                    subprogram: subprogram(task),
                    exceptions: (record.as_mut().and_then(|it| it.exceptions.take()))
                        .map(|it| exceptions::Table::new(it, laid_out)),
                    record,
                    handling: None,
                    folded: folded.remove(&symbol).unwrap_or_default(),
                    wants_table,
                    rows,
                    stretches,
                    unwinding,
                    stated: laid_out.stated_rules(),
                });
            }
        }
        out
    }

    /// Adds the exception tables. Code is wrong without those.
    pub fn add_exception_tables(
        &mut self,
        object: &mut Object,
        module: &Module,
        sections: &Sections,
        options: &Options,
    ) -> Result<()> {
        let index = object.subtarget.target.elf.unwind_index;
        let (has_index, has_directives) = (index.is_some(), index.is_some_and(|it| it.handler_directives.is_some()));
        for function in &mut self.functions {
            let (Some(table), id) = (&function.exceptions, GlobalId(function.extent.symbol.0)) else { continue };
            let is_pic = RelocationModel::of(options.relocation_model, module) == RelocationModel::Pic;
            let placing = exceptions::Placing { code: sections.of_function(id)?, is_indirect: is_pic && !has_index };
            if !has_index {
                function.handling = table.add_beside_frames(object, function.extent, &placing);
            } else if options.file_type == FileType::Object || has_directives {
                table.add_to_index(object, function.extent, &placing);
            } else {
                let message = "this target's exception tables cannot be written as assembly; pass -filetype=obj";
                return Err(Error::new(module[id].offset, message));
            }
        }
        Ok(())
    }

    pub fn add_to(
        self,
        object: &mut Object,
        module: &Module,
        narrowed: &Originals,
        workers: &Workers,
        warn: &mut dyn FnMut(String),
    ) {
        let target = object.subtarget.target;
        let (name, has_frames) = (target.name, frames::has_numbers(target));
        let mut tabled = self.functions.iter().filter(|function| function.wants_table).peekable();
        let is_relative = target.elf.relative.iter().any(|entry| entry.0 == 4);
        if target.elf.eh_frame && has_frames && is_relative && tabled.peek().is_some() {
            let mut table = FrameTable::new(object, None);
            // It is loaded, so it must come out the same from an object as from assembly.
            tabled.for_each(|it| {
                frames::add(
                    &mut table,
                    object,
                    Extent { exact: false, ..it.extent },
                    &it.unwinding,
                    &it.stated,
                    it.handling,
                )
            });
        } else if target.elf.unwind_index.is_none()
            && tabled.any(|it| {
                it.record.is_some() && flags(module, GlobalId(it.extent.symbol.0)).contains(FunctionFlags::UWTABLE)
            })
        {
            warn(format!("no unwind tables are written: the description of {name} has no format for them"));
        }

        let Some(version) = self.version else { return };
        if target.elf.absolute.iter().all(|entry| entry.0 != 4) {
            return warn(format!("no debug information is written: the description of {name} has no `absolute[4]`"));
        }
        if !has_frames {
            warn(format!(
                "frames and local variables are not described: the registers of {name} have no `dwarf` numbers"
            ));
        }
        if module.flag("DWARF64").and_then(MetadataValue::integer).is_some_and(|wanted| wanted != 0) {
            warn("the debug information has offsets of 32 bits, not 64".into());
        }
        let described = self.functions.iter().filter_map(|function| {
            let (record, neighbour) = (function.record.as_deref(), function.subprogram?);
            let (extent, rows, unwinding) = (function.extent, &function.rows[..], &function.unwinding);
            Some(Described {
                extent,
                neighbour,
                subprogram: record.map(|_| neighbour),
                record,
                rows,
                stretches: &function.stretches,
                folded: &function.folded, // After a tail call, the function may be entered again with other arguments.
                asks_caller: version >= 5 && record.is_some_and(|record| !record.locals.makes_tail_calls),
                unwinding,
                has_frames,
            })
        });
        let has_address = |id: GlobalId| {
            !narrowed.contains_key(&id)
                && is_emitted(&module[id])
                && (module[id].thread_local.is_none() || target.elf.thread_offset.is_some())
        };
        let described: Vec<Described> = described.collect();
        let done = self.fault.map_or_else(
            || debug::describe(module, object, version, &described, (has_address, narrowed), workers, warn),
            Err,
        );
        if let Err(fault) = done {
            warn(format!("the debug information is invalid, and is left out: {fault}"));
        }
        if has_frames && !self.functions.is_empty() {
            let mut table = FrameTable::new(object, Some(version));
            self.functions
                .iter()
                .for_each(|it| frames::add(&mut table, object, it.extent, &it.unwinding, &it.stated, None));
        }
    }
}

/// Fails if code that must be position-independent is not.
pub fn check_position(
    module: &Module,
    symbols: &Symbols,
    functions: &Functions,
    finished: &[Finished],
    outlined: &[Outlined],
) -> Result<()> {
    let is_relative = |symbol: SymbolId| {
        matches!(symbols.reach(symbol), Reach::Data | Reach::Thread | Reach::GotThread | Reach::DynamicThread)
    };
    let own = finished.iter().enumerate().filter_map(|(task, each)| Some((task, each.laid_out.as_ref()?)));
    for (task, laid_out) in own.chain(outlined.iter().map(|each| (each.follows, &each.laid_out))) {
        if let Some(source) = laid_out.first_absolute(functions.subtarget.target, is_relative) {
            let message = "this needs an absolute address, which position-independent code cannot hold; \
                           compile with -fno-pic, or pass -relocation-model=static";
            return Err(Error::new(if source == 0 { module[functions.ids[task]].offset } else { source }, message));
        }
    }
    Ok(())
}
