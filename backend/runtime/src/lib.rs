//! What a bare CPU lacks, written once as IR and compiled for each target on demand.
//!
//! The routines are [`template`]s over their types. A description calls them what it likes and passes their
//! arguments as it likes, so [`libcall`] makes each entry point from the description's own table.
//!
//! A routine may use any operation that comes down to routines on narrower types or of a simpler kind. At the bottom
//! stand those for a word, which only add, compare, mask and shift by one. So none compiles into a call of itself.

mod atomic;
mod jumps;
mod libcall;
mod template;

pub use jumps::object;

use std::collections::BTreeSet;
use std::fmt::Write;
use tdl_tables::{Argument, Op, Pattern, Role, Subtarget};

/// What the runtime needs to know of a program.
pub struct Program<'a> {
    pub subtarget: Subtarget,
    /// Whether the program, or an earlier module of the runtime, defines a symbol.
    pub defines: &'a dyn Fn(&str) -> bool,
    pub has_thread_data: bool,
}

/// A module of IR, without a triple.
pub struct Module {
    pub text: String,
    /// What a user should know about the routines in it.
    pub warnings: Vec<String>,
}

/// A module that defines those of the wanted symbols that the runtime has, if it has any. Compiling it may make
/// calls of further routines, so ask again for what is undefined then.
pub fn module<'a>(program: &Program, wanted: impl IntoIterator<Item = &'a str>) -> Option<Module> {
    let mut work: Vec<String> = wanted.into_iter().map(String::from).collect();
    let mut seen: BTreeSet<String> = work.iter().cloned().collect();
    let (mut definitions, mut declarations, mut warnings) = (String::new(), String::new(), Vec::new());
    while let Some(name) = work.pop() {
        let Some(mut text) = definition(program.subtarget, &name) else {
            declarations.extend(template::intrinsic(&name));
            continue;
        };
        if (program.defines)(&name) {
            let header = text.lines().next().and_then(|line| line.strip_prefix("define")?.strip_suffix('{'));
            let _ = writeln!(declarations, "declare{}", header.unwrap_or_default());
            continue;
        }
        if name == "rt.start" && program.has_thread_data {
            match set_thread_pointer(program.subtarget) {
                Some((line, named)) => text = text.replacen("entry:\n", &format!("entry:\n{line}"), 1) + &named,
                None => warnings.push(NO_THREAD_POINTER.into()),
            }
        }
        if name.starts_with("__atomic_") && !warnings.iter().any(|warning| warning == atomic::WARNING) {
            warnings.push(atomic::WARNING.into());
        }
        work.extend(template::mentions(&text).filter(|&name| seen.insert(name.into())).map(String::from));
        definitions += &text;
    }
    let text = || template::preamble(program.subtarget.target) + &declarations + &definitions;
    (!definitions.is_empty()).then(|| Module { text: text(), warnings })
}

const NO_THREAD_POINTER: &str =
    "start-up code cannot set this target's thread pointer; set it to `__tls_base` before using a thread's variable";

fn definition(subtarget: Subtarget, name: &str) -> Option<String> {
    let written = template::instantiate(subtarget.target, name).or_else(|| atomic::definition(subtarget.target, name));
    written.or_else(|| libcall::entry_point(subtarget, name))
}

/// The line that points the thread pointer at the one thread's variables, and the metadata that names the register.
/// Both are empty if a libcall gives the pointer.
fn set_thread_pointer(subtarget: Subtarget) -> Option<(String, String)> {
    let target = subtarget.target;
    let mut rules = target.rules.iter().filter(|rule| rule.requires.holds(subtarget.features));
    let Some(rule) = rules.find(|rule| matches!(rule.pattern, Pattern::Node(_, Op::ThreadPointer, _))) else {
        return Some(Default::default());
    };
    let [step] = rule.steps else { return None };
    let Role::Copy { from, .. } = target[step.instruction].role else { return None };
    let Argument::Register(register) = step.arguments[usize::from(from)] else { return None };
    let (word, name) = (target.word(), template::quoted(target[register].name));
    let set =
        format!("  call void @llvm.write_register.{word}(metadata !1, {word} ptrtoint (ptr @__tls_base to {word}))\n");
    let named = format!("!1 = !{{!{name}}}\n");
    subtarget.reserved().contains(register).then_some((set, named))
}
