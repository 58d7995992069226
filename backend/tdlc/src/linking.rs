//! The steps from inputs to a linker that has all of a program.
//!
//! IR is compiled and assembly is assembled. Then the runtime is compiled for whatever is undefined, over and over,
//! since its routines call one another in ways that only compiling them shows.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use tdl_tables::{Features, Subtarget, Target};
use tdlc_codegen::{Options, RelocationModel};
use tdlc_link::{self as link, Archive, Linker};
use tdlc_machine::{ObjectError, elf_file};
use tdlc_runtime::ComplexResult;

use crate::assembler::Assembler;
use crate::compile::compile_text;
use crate::error::Error;
use crate::{bitcode, cannot, files, say};

/// A file to be linked.
#[derive(Clone)]
pub struct Input {
    path: Option<PathBuf>,
    pub(crate) name: String,
    /// The file, and in the end the object that it becomes.
    pub(crate) bytes: Vec<u8>,
    /// Its text, if it was IR and has become an object.
    pub(crate) ir: Option<Vec<u8>>,
    is_object: bool,
    is_assembly: bool,
    pub(crate) declarations: Declarations,
    /// A library, which has no `bytes` then.
    pub(crate) archive: Option<Archive>,
}

/// What IR says that the runtime must know, and that an object no longer shows.
#[derive(Clone, Default)]
pub struct Declarations {
    /// A module with a function that is marked as an interrupt handler.
    handler: Option<String>,
    complex_results: Vec<(String, ComplexResult)>,
}

impl Declarations {
    fn of(name: &str, text: &[u8]) -> Declarations {
        let text = String::from_utf8_lossy(text);
        let lines = |first: &'static str| text.lines().filter(move |line| line.starts_with(first));
        let has_handler = lines("attributes ").chain(lines("define ")).any(|line| line.contains("\"interrupt\""));
        let declared =
            |line: &str| Some((line.split_once('@')?.1.split_once('(')?.0.into(), ComplexResult::declared(line)));
        let complex_results = lines("declare ").filter(|line| line.contains("c3(")).filter_map(declared).collect();
        Declarations { handler: has_handler.then(|| format!("in {name}")), complex_results }
    }

    pub fn of_all(inputs: &[Input]) -> Declarations {
        let all = inputs.iter().map(|input| &input.declarations);
        let complex_results = all.clone().flat_map(|it| it.complex_results.clone()).collect();
        Declarations { handler: all.into_iter().find_map(|it| it.handler.clone()), complex_results }
    }
}

impl Input {
    /// A module of LLVM's text IR. The name is for messages.
    pub fn ir(name: &str, text: &[u8]) -> Input {
        Input { is_object: false, ..Input::object(name, text.into()) }
    }

    /// Assembly. The name is for messages.
    pub fn assembly(name: &str, text: &[u8]) -> Input {
        Input { path: Some(name.into()), is_assembly: true, ..Input::ir(name, text) }
    }

    /// An ELF object. The name is for messages.
    pub fn object(name: &str, bytes: Vec<u8>) -> Input {
        let name = name.into();
        Input {
            path: None,
            name,
            bytes,
            ir: None,
            is_object: true,
            is_assembly: false,
            declarations: Declarations::default(),
            archive: None,
        }
    }

    /// A file of any of those kinds, or an archive. `-` is standard input.
    pub fn read(path: &Path) -> Result<Input, Error> {
        let path = Some(path).filter(|path| path.as_os_str() != "-");
        let bytes = files::read(path).map_err(|error| cannot("read", path, &error))?;
        let name = path.map_or("<stdin>".into(), Path::to_string_lossy);
        if Archive::is_archive(&bytes) {
            let folder = path.and_then(Path::parent).unwrap_or(Path::new(""));
            let archive = Archive::parse(&name, &bytes, &|member| files::read(Some(&folder.join(member))));
            return Ok(Input { archive: Some(archive.map_err(report)?), ..Input::object(&name, Vec::new()) });
        }
        let is_assembly = path.and_then(Path::extension).is_some_and(|it| it == "s" || it == "S" || it == "asm");
        let is_object = elf_file::File::is_elf(&bytes);
        Ok(Input { path: path.map(Path::to_owned), is_object, is_assembly, ..Input::object(&name, bytes) })
    }

    /// Every object of an archive, or else itself.
    pub(crate) fn members(self) -> Vec<Input> {
        let Some(archive) = self.archive else { return vec![self] };
        archive.members.into_iter().map(|(name, bytes)| Input::object(&name, bytes)).collect()
    }
}

/// Each line of the message is an error of its own.
pub fn report(error: ObjectError) -> String {
    error.message.lines().map(|line| format!("tdlc: error: {line}\n")).collect()
}

/// Makes an object of every input, and gives what the program is for. IR says that best, and then objects do.
pub fn translate(targets: &[&'static Target], options: &Options, inputs: &mut [Input]) -> Result<Subtarget, String> {
    let mut compiled = Vec::new();
    for input in inputs.iter_mut().filter(|input| !input.is_object && !input.is_assembly) {
        input.bytes = bitcode::as_text(&input.name, std::mem::take(&mut input.bytes))?;
        input.declarations = Declarations::of(&input.name, &input.bytes);
        let output = compile_text(&input.bytes, targets, options, &|it| it.render(&input.name))?;
        compiled.push((output.functions.is_empty(), output.subtarget));
        (input.ir, input.is_object) = (Some(std::mem::replace(&mut input.bytes, output.bytes)), true);
    }
    let subtarget = match compiled.into_iter().min_by_key(|(has_no_code, _)| *has_no_code) {
        Some((_, subtarget)) => subtarget,
        None => without_ir(most_telling(inputs, targets), targets, options)?,
    };
    for input in inputs.iter_mut().filter(|input| !input.is_object) {
        input.bytes = Assembler::new(subtarget).assemble(input.path.as_deref(), &input.bytes)?;
    }
    Ok(subtarget)
}

/// The first of the objects that say most about their ABI, as compiled ones do; or else a library's first member.
fn most_telling<'a>(inputs: &'a [Input], targets: &[&Target]) -> Option<(&'a str, &'a [u8])> {
    let objects = inputs.iter().filter(|it| it.is_object && it.archive.is_none()).map(|it| (&*it.name, &*it.bytes));
    let first = link::identify(objects.clone().next().map_or(&[], |it| it.1)).ok();
    let target = targets.iter().find(|target| first.as_ref().is_some_and(|it| it.is_for(target)));
    let told = |bytes| {
        Some((target?, link::identify(bytes).ok()?)).filter(|it| it.1.is_for(it.0)).map(|it| it.1.choices_made(it.0))
    };
    let mut members = inputs.iter().flat_map(|it| &it.archive).flat_map(|archive| &archive.members);
    objects.min_by_key(|it| Reverse(told(it.1))).or(members.next().map(|it| (&*it.0, &*it.1)))
}

pub fn without_ir(
    object: Option<(&str, &[u8])>,
    targets: &[&'static Target],
    options: &Options,
) -> Result<Subtarget, String> {
    let by_flags = |targets: &[&'static Target], options: &Options| {
        let mut warn = |message| say(&format!("tdlc: warning: {message}\n"));
        tdlc_codegen::subtarget_for(targets, options, &mut warn).map_err(|message| format!("tdlc: error: {message}\n"))
    };
    let Some((name, bytes)) = object.filter(|_| options.triple.is_none()) else {
        if options.triple.is_none() && targets.len() > 1 {
            return Err("tdlc: error: assembly does not say what it is for; pass -mtriple or --target-file\n".into());
        }
        return by_flags(targets, options);
    };
    let identity = link::identify(bytes).map_err(|error| format!("tdlc: error: {name}: {error}\n"))?;
    // A lone target is the one meant, and the linker says what differs.
    let target = targets.iter().find(|target| identity.is_for(target) || targets.len() == 1);
    let target = *target
        .ok_or_else(|| format!("tdlc: error: {name}: no built-in target has its machine; pass --target-file\n"))?;
    let mut stated = exactly(identity.subtarget(target), options);
    if options.cpu.is_some() {
        stated.cpu = options.cpu.clone();
        stated.features.retain(|change| change.starts_with('+'));
    }
    stated.features.extend(options.features.iter().cloned());
    by_flags(&[target], &Options { abi: options.abi.clone(), ..stated })
}

/// Options under which a module that states nothing is compiled for just this subtarget.
fn exactly(Subtarget { target, cpu, features }: Subtarget, options: &Options) -> Options {
    let is_on = |index: usize| features.0 >> index & 1 != 0;
    let changes = target.features.iter().enumerate();
    let changes = changes.map(|(index, feature)| format!("{}{}", if is_on(index) { '+' } else { '-' }, feature.name));
    let mut features: Vec<_> = changes.collect();
    // Turning a feature off turns off those that imply it, so that comes first.
    features.sort_by_key(|change| change.starts_with('+'));
    Options { triple: None, cpu: Some(cpu.into()), features, abi: None, ..options.clone() }
}

/// The object of a function that the description has as assembly text.
fn routine(subtarget: Subtarget, name: &str) -> Result<Option<Vec<u8>>, String> {
    let mut routines = tdl_tables::holding(subtarget.target.elf.linking.routines, subtarget.features);
    let Some((_, body)) = routines.find(|routine| routine.0 == name) else { return Ok(None) };
    let head = format!(".section .text.{name},\"ax\"\n.globl {name}\n.type {name},%function");
    let text = format!("{head}\n{name}:\n{body}\n.size {name},.-{name}\n");
    Assembler::new(subtarget).assemble(None, text.as_bytes()).map(Some)
}

/// Also gives the objects that it has added.
pub fn add_runtime(
    linker: &mut Linker,
    mut subtarget: Subtarget,
    options: &Options,
    declarations: &Declarations,
    warnings: &mut Vec<String>,
) -> Result<Vec<Vec<u8>>, String> {
    let mut added = Vec::new();
    subtarget.features.0 |= subtarget.target.elf.linking.runtime_features.0;
    // It is linked at fixed addresses, and runs before any register points at the data.
    for (_, model) in RelocationModel::NAMES {
        let without = subtarget.target.with_feature(subtarget.features, &model.feature(), false);
        subtarget.features = without.unwrap_or(subtarget.features);
    }
    // Start-up code depends on what the program uses, so the members of libraries that it will call come first.
    if linker.undefined().map_err(report)?.iter().any(|name| **name == *tdlc_runtime::ENTRY.as_bytes()) {
        let called = tdlc_runtime::CALLED_AT_START.into_iter().filter(|name| linker.is_defined(name.as_bytes()));
        Vec::from_iter(called).into_iter().for_each(|name| linker.keep(name));
    }
    loop {
        let undefined = linker.undefined().map_err(report)?;
        let wanted = undefined.iter().filter_map(|name| str::from_utf8(name).ok());
        let before = added.len();
        for name in wanted.clone() {
            let Some(object) = routine(subtarget, name)?.or_else(|| tdlc_runtime::object(subtarget, name)) else {
                continue;
            };
            linker.add("<runtime>", &object).map_err(report)?;
            added.push(object);
        }
        if added.len() > before {
            continue;
        }
        let handlers = || {
            let found = linker.interrupt_handlers().into_iter().map(|handler| (handler.kind, handler.description));
            found.chain(declarations.handler.clone().map(|place| (None, place))).collect()
        };
        let program = tdlc_runtime::Program {
            subtarget,
            defines: &|name| linker.is_defined(name.as_bytes()),
            mentions: &|name| linker.is_mentioned(name.as_bytes()),
            has_thread_data: linker.has_thread_data(),
            handlers: &handlers,
            complex_results: &declarations.complex_results,
        };
        let module = tdlc_runtime::module(&program, wanted).map_err(|message| format!("tdlc: error: {message}\n"))?;
        let Some(module) = module else { return Ok(added) };
        warnings.extend(module.warnings);
        let own = Subtarget { features: Features(subtarget.features.0 | module.features.0), ..subtarget };
        let options = Options { optimise: true, function_sections: true, data_sections: true, ..exactly(own, options) };
        let compiled =
            compile_text(module.text.as_bytes(), &[subtarget.target], &options, &|it| it.render("<runtime>"))?;
        linker.add("<runtime>", &compiled.bytes).map_err(report)?;
        added.push(compiled.bytes);
    }
}
