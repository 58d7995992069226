//! What a bare CPU lacks, written once as IR and compiled for each target on demand.
//!
//! The routines are [`template`]s over their types. A description calls them what it likes and passes their
//! arguments as it likes, so [`libcall`] makes each entry point from the description's own table.
//!
//! A routine may use any operation that comes down to routines on narrower types or of a simpler kind. At the bottom
//! stand those for a word, which only add, compare, mask and shift by one. So none compiles into a call of itself.

mod atomic;
mod complex;
mod jumps;
mod libcall;
mod start;
mod template;

pub use complex::ComplexResult;
pub use jumps::object;

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::fmt::Write;
use tdl_tables::{Features, Subtarget};

/// Where the runtime starts a program, and the functions that it calls then.
pub const ENTRY: &str = "_start";
pub const CALLED_AT_START: [&str; 2] = ["main", "exit"];

/// What the runtime needs to know of a program.
pub struct Program<'a> {
    pub subtarget: Subtarget,
    /// Whether the program, or an earlier module of the runtime, defines a symbol.
    pub defines: &'a dyn Fn(&str) -> bool,
    /// Whether it defines a symbol or refers to it.
    pub mentions: &'a dyn Fn(&str) -> bool,
    pub has_thread_data: bool,
    /// How its IR declares the functions with complex results.
    pub complex_results: &'a [(String, ComplexResult)],
    /// Its interrupt handlers: the kind of each if that is known, and a description.
    pub handlers: &'a dyn Fn() -> Vec<(Option<&'static str>, String)>,
}

impl<'a> Program<'a> {
    /// One that has nothing but calls for the runtime.
    pub fn new(subtarget: Subtarget, defines: &'a dyn Fn(&str) -> bool) -> Program<'a> {
        Program {
            subtarget,
            defines,
            mentions: &|_| false,
            has_thread_data: false,
            complex_results: &[],
            handlers: &Vec::new,
        }
    }
}

/// A module of IR, without a triple.
pub struct Module {
    pub text: String,
    /// What it must be compiled with, besides the program's features.
    pub features: Features,
    /// What a user should know about the routines in it.
    pub warnings: Vec<String>,
}

/// A module that defines those of the wanted symbols that the runtime has, if it has any. Compiling it may make
/// calls of further routines, so ask again for what is undefined then.
pub fn module<'a>(program: &Program, wanted: impl IntoIterator<Item = &'a str>) -> Result<Option<Module>, String> {
    let mut work: Vec<String> = wanted.into_iter().map(String::from).collect();
    let mut seen: BTreeSet<String> = work.iter().cloned().collect();
    let (mut definitions, mut declarations, mut warnings) = (String::new(), String::new(), Vec::new());
    let mut has_atomics = false;
    let handlers = LazyCell::new(program.handlers);
    let kinds = || Vec::from_iter(handlers.iter().map(|handler| handler.0));
    let mask = LazyCell::new(|| atomic::Mask::find(program.subtarget, &kinds()));
    while let Some(name) = work.pop() {
        let Some(mut text) = definition(program, &name) else {
            declarations.extend(template::intrinsic(&name));
            continue;
        };
        if (program.defines)(&name) {
            let header = text.lines().next().and_then(|line| line.strip_prefix("define")?.strip_suffix('{'));
            let _ = match header {
                Some(header) => writeln!(declarations, "declare{header}"),
                None => writeln!(declarations, "@{name} = external global i8"),
            };
            continue;
        }
        work.extend(template::mentions(&text).filter(|&name| seen.insert(name.into())).map(String::from));
        if name == "rt.start" {
            for (line, declared) in settings(program)?.into_iter().rev() {
                text = text.replacen("construct:\n", &format!("construct:\n{line}"), 1) + &declared;
            }
        }
        if atomic::is_atomic(&name) {
            match (&*mask, handlers.first()) {
                (Some(mask), _) => text = mask.around(&text),
                (None, Some((_, handler))) => {
                    return Err(format!(
                        "the program needs `{name}` and has an interrupt handler, {handler}, but the description of \
                         `{}` does not say how to mask interrupts; give it rules for `llvm.interrupts.disable` and \
                         `llvm.interrupts.restore`, or define the function",
                        program.subtarget.target.name
                    ));
                }
                (None, None) => warnings = vec![atomic::WARNING.into()],
            }
            has_atomics = true;
        }
        definitions += &text;
    }
    let mask = has_atomics.then(|| mask.as_ref()).flatten();
    declarations.extend(mask.map(atomic::Mask::declarations));
    let features = mask.map_or(Features::default(), atomic::Mask::features);
    let text = || template::preamble(program.subtarget.target) + &declarations + &definitions;
    Ok((!definitions.is_empty()).then(|| Module { text: text(), features, warnings }))
}

fn definition(program: &Program, name: &str) -> Option<String> {
    let Program { subtarget, defines, .. } = *program;
    // These know how the runtime's `malloc` lays out its blocks, so they cannot serve the program's own.
    if ["free", "realloc", "aligned_alloc"].contains(&name)
        && defines("malloc")
        && !defines("rt.free_blocks")
        && !defines(name)
    {
        return None;
    }
    let declared = program.complex_results.iter().find(|it| it.0 == name).map(|it| it.1);
    template::instantiate(subtarget.target, name)
        .or_else(|| atomic::definition(subtarget.target, name))
        .or_else(|| complex::definition(subtarget, name, declared))
        .or_else(|| libcall::entry_point(subtarget, name))
}

/// What start-up code sets before it runs any of the program's code.
fn settings(program: &Program) -> Result<Vec<start::Setting>, String> {
    let mut all = Vec::from_iter(start::global_pointer(program.subtarget, program.mentions));
    if program.has_thread_data {
        let setting = start::thread_pointer(program.subtarget, (program.defines)(start::LIBRARY_SETTER));
        all.push(setting.ok_or(
            "start-up code cannot set this target's thread pointer to `__tls_base`; give the description a rule for \
             `llvm.thread.set_pointer`, or define `void _set_tls(void *)` to do it",
        )?);
    }
    Ok(all)
}
