//! The library's four steps: compile, assemble, link and run.

use std::collections::HashSet;

use tdl_tables::{Subtarget, Target};
use tdlc_codegen::{FileType, Options, Output};
use tdlc_link::{Image, Linker};
use tdlc_machine::Binding;
use tdlc_simulate::{Host, Outcome, Settings, simulate};

use crate::assembler::Assembler;
use crate::compile::compile_text;
use crate::error::Error;
use crate::linking::{self, Declarations, Input, report};
use crate::{merging, say};

/// Targets, and how to build for them.
#[derive(Clone)]
#[non_exhaustive]
pub struct Toolchain {
    /// The one that serves an input's triple is used. A lone one also takes IR that was made for a stand-in triple.
    pub targets: Vec<&'static Target>,
    /// The CPU and its features, and how to compile.
    pub options: Options,
    /// Where the linker puts code and data.
    pub layout: tdlc_link::Options,
    /// Symbols that the linker defines, with their addresses.
    pub symbols: Vec<(String, u64)>,
    /// Whether a program gets start-up code, and the routines that it lacks.
    pub adds_runtime: bool,
    /// Whether modules of IR that are compiled for size may be compiled as one.
    pub merges: bool,
}

/// A linked program.
pub struct Program {
    /// It can be written as ELF, a flat binary or hexadecimal text.
    pub image: Image,
    /// What the first module with code was compiled for, and the runtime with it.
    pub(crate) subtarget: Subtarget,
}

/// What a program did in the simulator.
pub struct Run {
    /// Its standard output.
    pub printed: Vec<u8>,
    /// How it ended, and the instructions and cycles that it took.
    pub outcome: Outcome,
}

impl Toolchain {
    /// With the command's defaults.
    pub fn new(targets: &[&'static Target]) -> Toolchain {
        let (options, layout, symbols) = Default::default();
        Toolchain { targets: targets.into(), options, layout, symbols, adds_runtime: true, merges: true }
    }

    /// LLVM's text IR becomes assembly or an object, as [`Options::file_type`] says. The name is for messages.
    pub fn compile(&self, name: &str, ir: &[u8]) -> Result<Output, Error> {
        Ok(compile_text(ir, &self.targets, &self.options, &|diagnostic| diagnostic.render(name))?)
    }

    /// Assembly becomes an ELF object. With several targets, the options must name a triple.
    pub fn assemble(&self, name: &str, text: &[u8]) -> Result<Vec<u8>, Error> {
        let subtarget = linking::without_ir(None, &self.targets, &self.options)?;
        Ok(Assembler::new(subtarget).assemble(Some(name.as_ref()), text)?)
    }

    /// Makes a whole program for bare metal.
    pub fn link(&self, mut inputs: Vec<Input>) -> Result<Program, Error> {
        let subtarget = linking::translate(&self.targets, &self.object_options(), &mut inputs)?;
        let declarations = Declarations::of_all(&inputs);
        let again = (self.merges && self.options.optimise && merging::is_promising(&inputs)).then(|| inputs.clone());
        let apart = self.gather(inputs, subtarget, &declarations)?;
        let merged = again.and_then(|inputs| self.link_merged(inputs, &apart, subtarget, &declarations));
        let image = merged.map_or_else(|| apart.linker.link().map_err(report), Ok);
        let warnings = apart.warnings.iter().chain(image.iter().flat_map(|image| &image.warnings));
        warnings.for_each(|warning| say(&format!("tdlc: warning: {warning}\n")));
        Ok(Program { image: image?, subtarget })
    }

    /// The objects that a link would add to the inputs.
    pub(crate) fn runtime(&self, mut inputs: Vec<Input>) -> Result<Vec<Vec<u8>>, String> {
        let subtarget = linking::translate(&self.targets, &self.object_options(), &mut inputs)?;
        let declarations = Declarations::of_all(&inputs);
        let gathered = self.gather(inputs, subtarget, &declarations)?;
        gathered.warnings.iter().for_each(|warning| say(&format!("tdlc: warning: {warning}\n")));
        Ok(gathered.runtime)
    }

    fn object_options(&self) -> Options {
        Options { file_type: FileType::Object, ..self.options.clone() }
    }

    /// The inputs must be objects and archives.
    fn gather(
        &self,
        inputs: Vec<Input>,
        subtarget: Subtarget,
        declarations: &Declarations,
    ) -> Result<Gathered, String> {
        let (mut linker, mut warnings) = (Linker::new(subtarget, self.layout.clone()), Vec::new());
        self.symbols.iter().try_for_each(|(name, address)| linker.define(name, *address)).map_err(report)?;
        for input in inputs {
            match input.archive {
                Some(archive) => linker.add_library(archive),
                None => linker.add(&input.name, &input.bytes).map_err(report)?,
            }
        }
        let runtime = self
            .adds_runtime
            .then(|| linking::add_runtime(&mut linker, subtarget, &self.object_options(), declarations, &mut warnings));
        Ok(Gathered { runtime: runtime.transpose()?.unwrap_or_default(), linker, warnings })
    }

    /// None if it cannot be done. The link of the objects `apart` then says what is amiss, by the names of the inputs.
    fn link_merged(
        &self,
        inputs: Vec<Input>,
        apart: &Gathered,
        subtarget: Subtarget,
        declarations: &Declarations,
    ) -> Option<Image> {
        let named = self.symbols.iter().map(|symbol| &symbol.0).chain(&self.layout.kept).chain([&self.layout.entry]);
        let roots: Vec<&str> = named.map(String::as_str).collect();
        let merged =
            merging::merge(inputs, &apart.linker, &apart.runtime, &roots, (&self.targets, &self.object_options()))?;
        let mut image = self.gather(merged.inputs, subtarget, declarations).ok()?.linker.link().ok()?;
        let hidden: HashSet<_> = merged.hidden.into_iter().collect();
        image.symbols.iter_mut().filter(|it| hidden.contains(&it.name)).for_each(|it| it.binding = Binding::Global);
        Some(image)
    }
}

/// A linker with all of a program, and the objects of the runtime among those.
struct Gathered {
    linker: Linker,
    runtime: Vec<Vec<u8>>,
    warnings: Vec<String>,
}

impl Program {
    /// Simulates it until it ends, or has run so many instructions.
    pub fn run(&self, step_limit: Option<u64>) -> Result<Run, Error> {
        let refused = |why| format!("tdlc: error: cannot run the program: {why}\n");
        let file = self.image.elf().map_err(report)?;
        let (loaded, mut printed) =
            (tdlc_simulate::Program::from_elf(self.subtarget.target, &file), Printed(Vec::new()));
        let settings = Settings { step_limit, ..Settings::default() };
        let outcome = simulate(self.subtarget, &loaded.map_err(refused)?, settings, &mut printed).map_err(refused)?;
        Ok(Run { printed: printed.0, outcome })
    }
}

struct Printed(Vec<u8>);

impl Host for Printed {
    fn output(&mut self, byte: u8) -> bool {
        self.0.push(byte);
        true
    }

    fn trace(&mut self, _: &str) -> bool {
        true
    }

    fn warn(&mut self, message: &str) {
        say(&format!("tdlc: warning: {message}\n"));
    }
}
