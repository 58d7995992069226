//! Compiles one test file for one target, runs it if it is a program, and checks its assertions.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use tdl_tables::InstructionId;
use tdlc_codegen::{FileType, Inquiry, Note, Options, Output, Regex};
use tdlc_machine::Trace;
use tdlc_simulate::End;

use super::directives::{Directive, Directives, Figure, Kind, Show};
use super::folder::Configuration;
use crate::subcommands::cc::clang;
use crate::table::printable;
use crate::{Input, Run, Toolchain, listing};

/// It ends a program that would never end.
const MOST_STEPS: u64 = 500_000_000;

pub struct Case<'a> {
    pub path: &'a Path,
    pub text: &'a str,
    pub directives: &'a Directives,
    pub configuration: &'a Configuration,
    /// From the command line.
    pub flags: &'a [OsString],
}

/// What a case came to.
#[derive(Default)]
pub struct Outcome {
    /// Its part of the snapshot.
    pub shown: String,
    /// Bytes and cycles; none if it is refused, as it should be.
    pub cost: Option<(u64, u64)>,
    /// The cycles that it ran for.
    pub ran: Option<u64>,
    /// The assertions that do not hold, each with its line.
    pub broken: Vec<(usize, String)>,
    pub selected: Selected,
}

/// What was used, for coverage. Rules are known by their addresses.
#[derive(Default)]
pub struct Selected {
    pub instructions: BTreeSet<InstructionId>,
    pub rules: BTreeSet<usize>,
}

/// One compilation to assembly.
struct Compiled {
    output: Output,
    /// Each function's name and lines. One that has become another's alias has none.
    functions: Vec<(String, String)>,
    file: String,
    dumps: Vec<String>,
    selected: Selected,
}

impl Case<'_> {
    /// The error is one that no snapshot may record.
    pub fn run(&self) -> Result<Outcome, String> {
        let directives: Vec<&Directive> = self.directives.on(&self.configuration.name).collect();
        let own = directives.iter().filter_map(|it| if let Kind::Flags(flags) = &it.kind { Some(flags) } else { None });
        let mut flags: Vec<OsString> = own.flatten().map(OsString::from).chain(self.flags.iter().cloned()).collect();
        if let Show::After(pass) = &self.directives.show {
            flags.push(format!("-print-after={pass}").into());
        }
        let (ir, options) = (self.ir(&directives)?, self.configuration.options(&flags)?);
        let refusal = directives.iter().find_map(|it| if let Kind::Error(text) = &it.kind { Some(text) } else { None });
        let compiled = match (self.compile(&ir, &options), refusal) {
            (Err(report), Some(wanted)) if wanted.is_match(&report) => {
                return Ok(Outcome { shown: format!("refused: {}\n", printable(&report)), ..Outcome::default() });
            }
            (Ok(_), Some(_)) => return Err("it compiles, but should be refused".into()),
            (compiled, _) => compiled?,
        };
        flags.extend(self.directives.pass.iter().map(|pass| format!("-disable-pass={pass}").into()));
        let without = self.directives.pass.as_ref().map(|_| self.compile(&ir, &self.configuration.options(&flags)?));
        let (without, mut outcome, mut place) = (without.transpose()?, Outcome::default(), 0);
        for directive in &directives {
            if let Err(found) = self.check(directive, &compiled, without.as_ref(), &mut place) {
                outcome.broken.push((directive.line, format!("`{}` does not hold: {found}", directive.text)));
            }
        }
        if self.directives.show != Show::Nothing {
            outcome.shown = self.shown(&compiled, None)?;
        }
        let status =
            directives.iter().find_map(|it| if let Kind::Exit(status) = it.kind { Some(status) } else { None });
        if status.is_some() || compiled.output.functions.iter().any(|function| function.name == b"main") {
            let Run { printed, outcome: ended } = simulate(self.configuration, &options, &ir)?;
            if ended.end != End::Exit(status.unwrap_or(0)) {
                let printed = String::from_utf8_lossy(&printed);
                return Err(format!("the program {}\n{printed}", ending(&ended)).trim_end().into());
            }
            outcome.shown += &format!("ran: {} instructions, {} cycles\n", ended.instructions, ended.cycles);
            let lines = String::from_utf8_lossy(&printed);
            outcome.shown.extend(lines.lines().map(|line| format!("> {}\n", printable(line))));
            outcome.ran = Some(ended.cycles);
        }
        let total = |figure| compiled.figure(figure, None).unwrap_or_default();
        Ok(Outcome {
            cost: Some((total(Figure::Bytes), total(Figure::Cycles))),
            selected: compiled.selected,
            ..outcome
        })
    }

    /// C goes through clang at `-Oz`, unless the file says otherwise.
    fn ir(&self, directives: &[&Directive]) -> Result<Vec<u8>, String> {
        if self.path.extension().is_some_and(|extension| extension == "ll") {
            return Ok(self.text.into());
        }
        let mut command = Command::new(clang::find(None)?);
        command
            .args(["-Oz", "-fno-pic", "-fno-vectorize", "-fno-slp-vectorize"])
            .args(self.configuration.clang_flags()?);
        let own =
            directives.iter().filter_map(|it| if let Kind::ClangFlags(own) = &it.kind { Some(own) } else { None });
        // Only the file's name may reach the output, as in `__FILE__`.
        command.args(own.flatten()).args(["-S", "-emit-llvm", "-o", "-", "--"]).args(self.path.file_name());
        let done = command.current_dir(self.path.with_file_name("")).stdin(Stdio::null()).output();
        let done = done.map_err(|error| format!("cannot run clang: {error}"))?;
        if done.status.success() { Ok(done.stdout) } else { Err(String::from_utf8_lossy(&done.stderr).into()) }
    }

    fn compile(&self, ir: &[u8], options: &Options) -> Result<Compiled, String> {
        compile(self.configuration, options, ir, self.path.extension().is_some_and(|extension| extension == "ll"))
    }

    /// What is shown of one function, or of all.
    fn shown(&self, compiled: &Compiled, function: Option<&str>) -> Result<String, String> {
        let is_wanted = |name: &str| function.is_none_or(|wanted| wanted == name);
        let summaries = compiled.output.functions.iter().zip(&compiled.functions).filter(|it| is_wanted(&it.1.0));
        let pieces: Vec<String> = match (&self.directives.show, function) {
            (Show::After(_), _) => {
                let is_of = |dump: &&String| dump.split_whitespace().nth(1).is_some_and(is_wanted);
                compiled.dumps.iter().filter(is_of).cloned().collect()
            }
            (Show::File, None) => vec![compiled.file.clone()],
            (_, Some(_)) => summaries.map(|(_, (_, lines))| lines.clone()).collect(),
            _ => summaries
                .map(|(it, (name, lines))| format!("{name}: {} bytes, {} cycles\n{lines}", it.bytes, it.cycles))
                .collect(),
        };
        match function {
            Some(name) if pieces.is_empty() => Err(format!("there is no function `{name}`")),
            _ => Ok(pieces.concat()),
        }
    }

    /// The error says what was found. `place` is where the last text was.
    fn check(
        &self,
        directive: &Directive,
        compiled: &Compiled,
        without: Option<&Compiled>,
        place: &mut usize,
    ) -> Result<(), String> {
        let function = directive.function.as_deref();
        let (text, without) = (self.shown(compiled, function)?, without.unwrap_or(compiled));
        let is_same = || Ok::<_, String>(compiled.code(function)? == without.code(function)?);
        let (holds, found) = match &directive.kind {
            Kind::Has(wanted) | Kind::Then(wanted) => {
                let start = if matches!(directive.kind, Kind::Then(_)) { *place } else { 0 };
                let found = text.get(start..).and_then(|rest| wanted.find(rest));
                *place = start + found.map_or(0, |found| found.end());
                (found.is_some(), "there is no such text".into())
            }
            Kind::Count(wanted, limit) => {
                let count = text.lines().filter(|line| wanted.is_match(line)).count();
                (limit.contains(&(count as u64)), format!("lines with that text: {count}"))
            }
            Kind::Figure(figure, limit) => {
                let number = compiled.figure(*figure, function)?;
                (limit.contains(&number), format!("it is {number}"))
            }
            Kind::Fires => (!is_same()?, "the code is the same without the pass".into()),
            Kind::Unchanged => (is_same()?, "the code differs without the pass".into()),
            Kind::Shrinks => {
                let (now, before) =
                    (compiled.figure(Figure::Bytes, function)?, without.figure(Figure::Bytes, function)?);
                (now < before, format!("it takes {now} bytes with the pass, and {before} without"))
            }
            Kind::Flags(_) | Kind::ClangFlags(_) | Kind::Error(_) | Kind::Exit(_) => return Ok(()),
        };
        if holds { Ok(()) } else { Err(format!("{found}\n{text}").trim_end().into()) }
    }
}

impl Compiled {
    fn chosen(&self, function: Option<&str>) -> Result<Vec<usize>, String> {
        let Some(name) = function else { return Ok((0..self.functions.len()).collect()) };
        let found = self.functions.iter().position(|function| function.0 == name);
        found.map(|index| vec![index]).ok_or_else(|| format!("there is no function `{name}`"))
    }

    fn code(&self, function: Option<&str>) -> Result<String, String> {
        Ok(self.chosen(function)?.into_iter().map(|index| &*self.functions[index].1).collect())
    }

    fn figure(&self, figure: Figure, function: Option<&str>) -> Result<u64, String> {
        let is_instruction = |line: &&str| line.starts_with(' ') && !line.trim_start().starts_with('.');
        let of = |index: usize| match figure {
            Figure::Bytes => self.output.functions[index].bytes.into(),
            Figure::Cycles => self.output.functions[index].cycles.into(),
            Figure::Frame => self.output.functions[index].frame_bytes,
            Figure::Instructions => self.functions[index].1.lines().filter(is_instruction).count() as u64,
        };
        Ok(self.chosen(function)?.into_iter().map(of).sum())
    }
}

/// What compiling a module uses.
pub fn selected(configuration: &Configuration, options: &Options, ir: &[u8]) -> Result<Selected, String> {
    compile(configuration, options, ir, false).map(|compiled| compiled.selected)
}

/// A warning is an error here. `is_shown` tells whether the user has the text that an error's place is in.
fn compile(configuration: &Configuration, options: &Options, ir: &[u8], is_shown: bool) -> Result<Compiled, String> {
    let (inquiry, mut options) = (Arc::new(Inquiry::new(None)), options.clone());
    (options.file_type, options.controls.inquiry) = (FileType::Assembly, Some(inquiry.clone()));
    let (mut dumps, mut warnings) = (Vec::new(), Vec::new());
    let output = tdlc_codegen::compile(ir, &configuration.targets, &options, &mut |note| match note {
        Note::Warning(message) => warnings.push(message),
        Note::Dump(text) => dumps.push(text),
    });
    let output = output.map_err(|error| match error.place.filter(|_| is_shown) {
        Some((line, _)) => format!("line {line}: {error}"),
        None => error.to_string(),
    })?;
    if let Some(warning) = warnings.pop() {
        return Err(format!("warning: {warning}"));
    }
    let (text, target) = (String::from_utf8_lossy(&output.bytes).into_owned(), output.target);
    let instructions: BTreeSet<_> =
        text.lines().filter_map(|line| Some(Trace::read(target, line)?.instruction)).collect();
    let decisions = inquiry.take().into_iter().flat_map(|findings| findings.decisions);
    let chosen = decisions.filter_map(|decision| Some(std::ptr::from_ref(decision.candidates.first()?.0).addr()));
    let selected = Selected { instructions, rules: chosen.collect() };
    // A label holds its function's number, which a function added above would change.
    let numbered = Regex::new(r"\.LB[0-9]+_").expect("it is valid");
    let tidied = |lines: &[&str]| -> String {
        let kept = lines.iter().filter(|line| !line.trim().is_empty() && Trace::read(target, line).is_none());
        kept.map(|line| {
            format!(
                "{}{}\n",
                if line.starts_with('\t') { "    " } else { "" },
                numbered.replace_all(&printable(line), ".LB_")
            )
        })
        .collect()
    };
    let bodies = listing::functions(&text);
    let function = |name: String| {
        let lines = bodies.iter().find(|body| body.0 == name).map(|body| tidied(&body.1));
        (name, lines.unwrap_or_default())
    };
    let functions = output.functions.iter().map(|it| function(String::from_utf8_lossy(&it.name).into())).collect();
    Ok(Compiled { functions, file: tidied(&text.lines().collect::<Vec<_>>()), dumps, selected, output })
}

/// Links a module with the runtime, and runs it.
pub fn simulate(configuration: &Configuration, options: &Options, ir: &[u8]) -> Result<Run, String> {
    let mut toolchain = Toolchain::new(&configuration.targets);
    toolchain.options = Options { function_sections: true, data_sections: true, ..options.clone() };
    toolchain.options.controls.print_after.clear();
    let program = toolchain.link(vec![Input::ir("the test", ir)]).map_err(|error| error.to_string())?;
    program.run(Some(MOST_STEPS)).map_err(|error| error.to_string())
}

pub fn ending(outcome: &tdlc_simulate::Outcome) -> String {
    match outcome.end {
        End::Exit(status) => format!("exits with {status}"),
        _ => format!("does not exit: {}", outcome.message.as_deref().unwrap_or("it was stopped")),
    }
}
