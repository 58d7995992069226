//! The module as a whole: its symbols and data, and its functions compiled in parallel.

mod controls;
#[cfg(test)]
mod damage_tests;
mod describe;
mod diagnostic;
mod functions;
mod judge;
mod options;
pub mod pipeline;
mod promises;
mod schedule;
mod sharing;
mod stack_usage;
mod subtargets;
mod table;
pub mod timing;
mod vetting;

pub use controls::{Controls, MODULE_PASSES};
pub use diagnostic::Diagnostic;
pub use options::{FileType, FunctionSummary, Note, Options, Output};
pub use subtargets::{CODE_MODELS, subtarget_for};
pub use table::passes;

use crate::data::mentions::{self, Mentions};
use crate::data::position::RelocationModel;
use crate::data::sections::Sections;
use crate::data::{Symbols, anchors, linkage, routines, suffixes, symbols, variables};
use crate::driver::timing::IDLE;
use crate::error::{Error, Result};
use crate::workers::Workers;
use controls::{CALLEE_CLOBBERS, FOLD, OUTLINE, SHARED_BASES};
use describe::Descriptions;
use functions::{Finished, Functions};
use sharing::{Outlined, Sharing};
use subtargets::Subtargets;
use tdl_tables::Target;
use tdlc_ir::{BlockAddressId, Module};
use tdlc_machine::{Datum, Definition, LaidOut, Object, Remark, Section, SectionFlags, SymbolId};

/// Text for which a thread is worth starting: about a millisecond of work.
const BYTES_PER_THREAD: u64 = 12_000;

/// Less text is scanned in the time that the other threads take to start.
const MIN_BYTES_SCANNED_TOGETHER: usize = 200_000;

/// Compiles a module of LLVM text IR, for the one of `targets` that serves its triple. A lone target takes a module of
/// any triple that has its data layout.
///
/// Of several faulty functions, the first in the input is reported.
pub fn compile(
    input: &[u8],
    targets: &[&'static Target],
    options: &Options,
    note: &mut dyn FnMut(Note),
) -> std::result::Result<Output, Diagnostic> {
    let text = &*tdlc_ir::decode_text(input);
    let steps = || Ok(compile_text(text, targets, options, note));
    options
        .controls
        .within("read-module", || diagnostic::guarded(0, steps))
        .unwrap_or_else(|panic| Err(Diagnostic::new(panic.message)))
}

fn compile_text(
    text: &[u8],
    targets: &[&'static Target],
    options: &Options,
    note: &mut dyn FnMut(Note),
) -> std::result::Result<Output, Diagnostic> {
    let placed = |error| Diagnostic::at(text, error);
    let triple = subtargets::triple(targets, options, text).map_err(Diagnostic::new)?;
    let stand_in = options.triple.is_none() && subtargets::is_stand_in(targets, triple.as_deref());
    let base = subtargets::base(targets, triple.as_deref().filter(|_| !stand_in), options);
    // The reader speaks first, since what is not IR at all has no triple either.
    let default_layout = base.as_ref().map_or("", |base| base.target.data_layout);
    let mut module = Module::read_with_layout(text, default_layout).map_err(|error| placed(error.into()))?;
    vetting::add_default_attributes(&mut module, options);
    let module = &module;
    let base = base.map_err(Diagnostic::new)?;
    if let Some(triple) = triple.as_deref().filter(|_| stand_in) {
        subtargets::check_stand_in(base.target, module, triple).map_err(Diagnostic::new)?;
    }
    subtargets::check_layout(base.target, module.types.layout()).map_err(Diagnostic::new)?;
    let mut subtargets = Subtargets::new(base, module, stand_in, options).map_err(Diagnostic::new)?;
    let mut warn = |message| note(Note::Warning(message));
    vetting::check_module(module, &mut subtargets, options, &mut warn).map_err(placed)?;

    let controls = &options.controls;
    controls.enter("prepare");
    let functions = Functions::new(module, options, subtargets).map_err(placed)?;
    if options.file_type == FileType::Object {
        if let Some(Remark { line, message }) = &functions.assembly.error {
            return Err(placed(Error::new(diagnostic::module_assembly_offset(text, *line), message.clone())));
        }
        functions.assembly.warnings.iter().for_each(|warning| note(Note::Warning(warning.message.clone())));
    }
    let workers = Workers::new(thread_count(&functions, options));
    let relocation_model = RelocationModel::of(options.relocation_model, module);
    let is_pic = relocation_model == RelocationModel::Pic;
    let sections = Sections::new(module, options.function_sections, options.data_sections, is_pic);
    let mut symbols = Symbols::new(module, relocation_model).map_err(placed)?;

    let variables = variables::define(module, base.target, &symbols, &sections).map_err(placed)?;

    let runs = |pass| options.optimise && controls.allows(pass);
    let mut mentions = scan(module, &functions, &workers);
    let mut groups = Vec::new();
    let may_drop = options.data_sections && !options.is_whole_program;
    // A function that is not optimised has not been scanned.
    if runs(SHARED_BASES) && (!may_drop || (0..functions.ids.len()).all(|task| functions.is_optimised(task))) {
        groups = anchors::group(module, functions.subtarget, &variables, &mentions, may_drop, &mut symbols);
    }
    if !runs(CALLEE_CLOBBERS) {
        mentions.fill_with(Mentions::default);
    }

    controls.enter(IDLE);
    let mut finished = Vec::with_capacity(functions.ids.len());
    for (outcome, &id) in functions.compile(&symbols, &mentions, &workers).into_iter().zip(&functions.ids) {
        if !outcome.dumps.is_empty() {
            note(Note::Dump(outcome.dumps));
        }
        finished.push(outcome.result.map_err(|error| placed(error).in_function(&module[id].name))?);
    }

    for (function, &id) in finished.iter().zip(&functions.ids) {
        for warning in function.laid_out.iter().flat_map(LaidOut::warnings) {
            note(Note::Warning(format!("in function `{}`: {warning}", module[id].name.escape_ascii())));
        }
        promises::check_frame(module, id, function, options, &mut |message| note(Note::Warning(message)))
            .map_err(placed)?;
    }

    let sharing = Sharing { module, functions: &functions, workers: &workers };
    controls.enter(FOLD);
    if runs(FOLD) && !options.function_sections {
        sharing.fold_identical(&mut finished);
    }
    controls.enter(OUTLINE);
    let outlined = runs(OUTLINE).then(|| sharing.outline(&mut finished, &mut symbols));
    let mut outlined = outlined.transpose().map_err(placed)?.unwrap_or_default();
    sharing.lay_out_the_rest(&mut finished).map_err(placed)?;

    controls.enter("describe");
    if symbols.relocation_model.moves_code() {
        describe::check_position(module, &symbols, &functions, &finished, &outlined).map_err(placed)?;
    }
    let mut descriptions = Descriptions::new(module, &functions, options, (&mut finished, &mut outlined), &workers);

    controls.enter("write");
    let summaries = summarise(module, &functions, &finished, &outlined);
    let stack_usage = options.stack_usage.then(|| stack_usage::report(module, &functions.ids, &finished, &outlined));
    let mut object = object_of(module, &functions, finished, outlined, symbols, &sections).map_err(placed)?;
    object.compresses_debug = options.compress_debug_sections;
    let mut variables: Vec<_> = variables.into_iter().map(Some).collect();
    if options.optimise {
        suffixes::share(&mut object, module, &mut variables);
    }
    variables::place(&mut object, module, variables, &groups, options.optimise);
    routines::add_routines(&mut object, module, &sections).map_err(placed)?;
    descriptions.add_exception_tables(&mut object, module, &sections, options).map_err(placed)?;
    descriptions.add_to(&mut object, module, &mut |message| note(Note::Warning(message)));
    if let Some((before, after)) = base.target.assembly.around_inline
        && options.file_type == FileType::Assembly
        && !object.assembly.is_empty()
    {
        object.assembly = [before.as_bytes(), &object.assembly, after.as_bytes()].join(&b'\n');
    }
    let written = match options.file_type {
        FileType::Assembly => tdlc_machine::write_assembly(&object),
        FileType::Object => tdlc_machine::write_elf(&object),
    };
    let bytes = written.map_err(|error| Diagnostic::new(error.to_string()))?;
    Ok(Output { bytes, functions: summaries, stack_usage, target: base.target, subtarget: functions.subtarget })
}

fn thread_count(functions: &Functions, options: &Options) -> usize {
    let count = functions.ids.len();
    let threads = options.threads.unwrap_or_else(|| {
        let useful = ((0..count).map(|task| functions.weight(task)).sum::<u64>() / BYTES_PER_THREAD) as usize;
        if useful < 2 { 1 } else { std::thread::available_parallelism().map_or(1, |cores| cores.get().min(useful)) }
    });
    threads.min(count)
}

/// What each function mentions; nothing for one that is not optimised.
fn scan(module: &Module, functions: &Functions, workers: &Workers) -> Vec<Mentions> {
    let one = |task: usize| {
        if functions.is_optimised(task) { mentions::scan(module, functions.ids[task]) } else { Mentions::default() }
    };
    if module.text.len() < MIN_BYTES_SCANNED_TOGETHER { &Workers::ALONE } else { workers }.map(functions.ids.len(), one)
}

fn summarise(
    module: &Module,
    functions: &Functions,
    finished: &[Finished],
    outlined: &[Outlined],
) -> Vec<FunctionSummary> {
    let summary = |name, laid_out: Option<&LaidOut>, frame_bytes| FunctionSummary {
        name,
        bytes: laid_out.map_or(0, LaidOut::size),
        cycles: laid_out.map_or(0, |laid_out| laid_out.cycles),
        frame_bytes,
    };
    let own = functions.ids.iter().zip(finished);
    let own =
        own.map(|(&id, each)| summary(symbols::symbol_name(&module[id]), each.laid_out.as_ref(), each.frame_bytes));
    let made = outlined.iter().map(|each| summary(each.name.clone().into(), Some(&each.laid_out), each.frame_bytes));
    own.chain(made).collect()
}

/// An object with the module's symbols, assembly and functions.
fn object_of(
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
            let section = object.section(sections.of_function(id)?);
            object.add_function(section, SymbolId(id.0), module[id].align.unwrap_or(1), laid_out);
        }
        while let Some(mut each) = outlined.next_if(|each| each.follows == task) {
            each.laid_out.rename_symbols(&renumber);
            let section = object.section(sections.of_outlined(each.name.as_bytes()));
            object.add_function(section, each.symbol, 1, each.laid_out);
        }
    }
    Ok(object)
}
