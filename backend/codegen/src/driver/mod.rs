//! The module as a whole: its symbols and data, and its functions compiled in parallel.

mod controls;
#[cfg(test)]
mod damage_tests;
mod describe;
mod diagnostic;
mod functions;
mod judge;
mod object;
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
use crate::data::{Symbols, anchors, routines, suffixes, symbols, tables, variables};
use crate::driver::timing::IDLE;
use crate::error::Error;
use crate::passes::outline::Steps;
use crate::workers::Workers;
use controls::{
    CALLEE_CLOBBERS, ENTRANCES, FOLD, FOLD_SIMILAR, NARROW_TABLES, OUTLINE, OUTLINE_SIMILAR, RESULT_FLAGS, SHARED_BASES,
};
use describe::Descriptions;
use functions::{Finished, Functions};
use sharing::{Outlined, Sharing};
use subtargets::Subtargets;
use tdl_tables::Target;
use tdlc_ir::Module;
use tdlc_machine::{LaidOut, Remark};

/// Text for which a thread is worth starting: about a third of a millisecond of work.
const BYTES_PER_THREAD: u64 = 4_000;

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

    let mut variables = variables::define(module, base.target, &symbols, &sections).map_err(placed)?;

    let runs = |pass| options.optimise && controls.allows(pass);
    let mut narrowed = Default::default();
    if runs(NARROW_TABLES) {
        let ids = functions.ids.iter().enumerate();
        let users: Vec<_> = ids.map(|(task, &id)| (id, functions.is_smallest(task))).collect();
        narrowed = tables::narrow(module, base.target, &users, &mut variables, &mut symbols);
    }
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

    let steps = Steps {
        similar_functions: runs(FOLD_SIMILAR),
        parameters: runs(OUTLINE_SIMILAR),
        entrances: runs(ENTRANCES),
        result_flags: runs(RESULT_FLAGS),
    };
    let sharing = Sharing { module, functions: &functions, workers: &workers, steps };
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
    let mut object = object::object_of(module, &functions, finished, outlined, symbols, &sections).map_err(placed)?;
    object.compresses_debug = options.compress_debug_sections;
    let mut variables: Vec<_> = variables.into_iter().map(Some).collect();
    if options.optimise {
        suffixes::share(&mut object, module, &mut variables);
    }
    variables::place(&mut object, module, variables, &groups, options.optimise);
    routines::add_routines(&mut object, module, &sections).map_err(placed)?;
    descriptions.add_exception_tables(&mut object, module, &sections, options).map_err(placed)?;
    descriptions.add_to(&mut object, module, &narrowed, &workers, &mut |message| note(Note::Warning(message)));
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
