//! Turns inputs and flags into a linked image, for the subcommands that want a whole program.
//!
//! IR is compiled and assembly is assembled. Then the runtime is compiled for whatever is undefined, over and over,
//! since its routines call one another in ways that only compiling them shows.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, value_parser};
use tdl_tables::{Subtarget, Target};
use tdlc_codegen::{Controls, FileType, Options};
use tdlc_link::{self as link, Archive, Image, Linker, Region};
use tdlc_machine::{ObjectError, elf_file};

use crate::subcommands::assemble::Assembler;
use crate::{arguments, cannot, files, libraries, say, target_file};

/// The flags of the compiler that apply here too.
const COMPILER_FLAGS: [&str; 10] = [
    "level",
    "threads",
    "mtriple",
    "mcpu",
    "mattr",
    "target-abi",
    "target-file",
    "harmless",
    "disable-pass",
    "verify-machineinstrs",
];

pub struct Program {
    pub image: Image,
    /// What the first module with code was compiled for, and the runtime with it.
    pub subtarget: Subtarget,
}

/// The inputs, under the name `inputs`, and all flags that [`link`] reads.
pub fn arguments() -> Vec<Arg> {
    let value = |name: &'static str, what: &'static str, help: &'static str| {
        Arg::new(name).long(name).value_name(what).help(help).help_heading("Linking")
    };
    let number = |name, what, help| value(name, what, help).value_parser(parse_number);
    let flag = |name: &'static str, help: &'static str| {
        Arg::new(name).long(name).help(help).action(ArgAction::SetTrue).help_heading("Linking")
    };
    let inputs = Arg::new("inputs").value_name("FILE").value_parser(value_parser!(PathBuf)).num_args(1..);
    let mut all = vec![
        inputs
            .action(ArgAction::Append)
            .required_unless_present("library")
            .help("IR, ELF objects, archives, or assembly (.s); `-` is standard input"),
        number(
            "code-address",
            "ADDRESS",
            "Where code and constants start [default: 0x10000; 0x100 with short addresses]",
        ),
        number("code-size", "BYTES", "The size of that memory; K and M stand for KiB and MiB"),
        number("data-address", "ADDRESS", "Where variables start [default: after the code]"),
        number("data-size", "BYTES", "The size of that memory; the stack starts at its end"),
        number("stack-size", "BYTES", "The least room for the stack [default: 1M, or 0 in a memory with a size]"),
        number(
            "heap-size",
            "BYTES",
            "The room for `malloc` [default: 64M, or most of what is free in a memory with a size]",
        ),
        value("entry", "SYMBOL", "Where the program starts [default: _start]"),
        value("first-section", "NAME", "Keep this section, and put it before all others [default: .vectors]"),
        value("defsym", "SYMBOL=ADDRESS", "Define a symbol").value_parser(parse_definition).action(ArgAction::Append),
        value("keep", "SYMBOL", "Keep a symbol that nothing refers to").action(ArgAction::Append),
        flag("keep-unused", "Keep every section"),
        flag("strip-debug", "Leave out debug information"),
        flag("strip-unwind", "Leave out unwind tables"),
        flag("no-runtime", "Add no start-up code and no routines"),
    ];
    all.extend(libraries::arguments());
    all.extend(
        arguments::command().get_arguments().filter(|it| COMPILER_FLAGS.contains(&it.get_id().as_str())).cloned(),
    );
    all
}

pub fn parse_number(text: &str) -> Result<u64, String> {
    let text = text.replace('_', "").to_ascii_lowercase();
    let (digits, radix) = text.strip_prefix("0x").map_or((&*text, 10), |digits| (digits, 16));
    let units = [("k", 1 << 10), ("m", 1 << 20), ("g", 1 << 30), ("", 1)];
    let number = units
        .into_iter()
        .find_map(|(suffix, unit)| u64::from_str_radix(digits.strip_suffix(suffix)?, radix).ok()?.checked_mul(unit));
    number.ok_or_else(|| "expected a number such as 4096, 0x1000 or 4K".into())
}

fn parse_definition(text: &str) -> Result<(String, u64), String> {
    let (name, value) = text.rsplit_once('=').filter(|it| !it.0.is_empty()).ok_or("expected SYMBOL=ADDRESS")?;
    Ok((name.into(), parse_number(value)?))
}

pub struct Input {
    path: Option<PathBuf>,
    pub name: String,
    /// The file, and in the end the object that it becomes.
    pub bytes: Vec<u8>,
    is_object: bool,
    /// Whether it is IR with a function that is marked as an interrupt handler.
    has_handler: bool,
    /// A library, which has no `bytes` then.
    archive: Option<Archive>,
}

/// The error is ready to print.
pub fn link(matches: &ArgMatches) -> Result<Program, String> {
    link_inputs(matches, read_inputs(matches)?)
}

pub fn read_inputs(matches: &ArgMatches) -> Result<Vec<Input>, String> {
    let mut inputs = Vec::new();
    for (path, is_whole) in libraries::paths(matches)? {
        let path = Some(path).filter(|path| path.as_os_str() != "-");
        let bytes = files::read(path.as_deref()).map_err(|error| cannot("read", path.as_deref(), &error))?;
        let name = path.as_ref().map_or("<stdin>".into(), |path| path.display().to_string());
        let object =
            |(name, bytes)| Input { path: None, name, bytes, is_object: true, has_handler: false, archive: None };
        if !Archive::is_archive(&bytes) {
            inputs.push(Input { path, is_object: elf_file::File::is_elf(&bytes), ..object((name, bytes)) });
            continue;
        }
        let folder = path.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
        let archive = Archive::parse(&name, &bytes, &|member| std::fs::read(folder.join(member))).map_err(report)?;
        if is_whole {
            inputs.extend(archive.members.into_iter().map(object));
        } else {
            inputs.push(Input { archive: Some(archive), ..object((name, Vec::new())) });
        }
    }
    Ok(inputs)
}

pub fn link_inputs(matches: &ArgMatches, inputs: Vec<Input>) -> Result<Program, String> {
    let (linker, subtarget, _) = gather(matches, inputs, !matches.get_flag("no-runtime"))?;
    let image = linker.link().map_err(report)?;
    image.warnings.iter().for_each(|warning| say(&format!("tdlc: warning: {warning}\n")));
    Ok(Program { image, subtarget })
}

/// The objects that linking the inputs would add to them. The error is ready to print.
pub fn runtime(matches: &ArgMatches) -> Result<Vec<Vec<u8>>, String> {
    Ok(gather(matches, read_inputs(matches)?, true)?.2)
}

/// A linker with all inputs, what they are for, and the objects of the runtime that it has too.
fn gather(
    matches: &ArgMatches,
    mut inputs: Vec<Input>,
    adds_runtime: bool,
) -> Result<(Linker, Subtarget, Vec<Vec<u8>>), String> {
    let options = compiler_options(matches);
    let subtarget = translate(matches, &options, &mut inputs)?;
    let mut linker = Linker::new(subtarget, linker_options(matches));
    for (name, address) in matches.get_many::<(String, u64)>("defsym").into_iter().flatten() {
        linker.define(name, *address).map_err(report)?;
    }
    let with_handler = inputs.iter().find(|input| input.has_handler).map(|input| format!("in {}", input.name));
    for input in inputs {
        match input.archive {
            Some(archive) => linker.add_library(archive),
            None => linker.add(&input.name, &input.bytes).map_err(report)?,
        }
    }
    let added = if adds_runtime { add_runtime(&mut linker, subtarget, &options, with_handler)? } else { Vec::new() };
    Ok((linker, subtarget, added))
}

/// Each line of the message is an error of its own.
pub fn report(error: ObjectError) -> String {
    error.message.lines().map(|line| format!("tdlc: error: {line}\n")).collect()
}

fn compiler_options(matches: &ArgMatches) -> Options {
    let text = |name| matches.get_one::<String>(name).cloned();
    let list =
        |name| matches.get_many::<String>(name).into_iter().flatten().filter(|it| !it.is_empty()).cloned().collect();
    // Only whole sections can be dropped.
    let apart = !matches.get_flag("keep-unused");
    Options {
        triple: text("mtriple"),
        cpu: text("mcpu"),
        features: list("mattr"),
        abi: text("target-abi"),
        harmless: list("harmless"),
        optimise: text("level").as_deref() != Some("0"),
        file_type: FileType::Object,
        function_sections: apart,
        data_sections: apart,
        threads: matches.get_one::<u16>("threads").map(|&threads| threads.into()),
        controls: Controls {
            disabled: list("disable-pass"),
            verify: crate::llc_flags::is_on(matches, "verify-machineinstrs"),
            ..Controls::default()
        },
        files: crate::included::Included::shared(None, Vec::new()),
        ..Options::default()
    }
}

fn linker_options(matches: &ArgMatches) -> link::Options {
    let number = |name| matches.try_get_one::<u64>(name).ok().flatten().copied();
    let flag = |name| matches.try_get_one(name).is_ok_and(|flag| flag == Some(&true));
    let (text, usual) = (|name| matches.get_one::<String>(name).cloned(), link::Options::default());
    link::Options {
        code: Region { address: number("code-address"), size: number("code-size") },
        data: Region { address: number("data-address"), size: number("data-size") },
        stack_size: number("stack-size"),
        heap_size: number("heap-size"),
        entry: text("entry").unwrap_or(usual.entry),
        first_section: text("first-section").unwrap_or(usual.first_section),
        kept: matches.get_many::<String>("keep").into_iter().flatten().cloned().collect(),
        keep_unused: matches.get_flag("keep-unused"),
        strip_debug: flag("strip-debug"),
        strip_unwind: flag("strip-unwind"),
    }
}

/// Makes an object of every input, and gives what the program is for. IR says that best, and then objects do.
fn translate(matches: &ArgMatches, options: &Options, inputs: &mut [Input]) -> Result<Subtarget, String> {
    let described = matches.get_one::<PathBuf>("target-file").map(|path| target_file::find(path)).transpose()?;
    let targets = if described.is_some() { described.as_slice() } else { tdlc_targets::ALL };
    let is_assembly = |input: &Input| {
        !input.is_object
            && input.path.as_deref().and_then(Path::extension).is_some_and(|it| it == "s" || it == "S" || it == "asm")
    };
    let mut compiled = Vec::new();
    for input in inputs.iter_mut().filter(|input| !input.is_object && !is_assembly(input)) {
        let declares = |line: &&[u8]| line.starts_with(b"attributes ") || line.starts_with(b"define ");
        let is_marked = |line: &[u8]| String::from_utf8_lossy(line).contains("\"interrupt\"");
        input.has_handler = input.bytes.split(|&byte| byte == b'\n').filter(declares).any(is_marked);
        let output = crate::compile_text(&input.bytes, targets, options, &|it| it.render(&input.name))?;
        compiled.push((output.functions.is_empty(), output.subtarget));
        (input.bytes, input.is_object) = (output.bytes, true);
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

/// What the flags say, and else what an ELF file of this name does. The error is ready to print.
pub fn subtarget_of(matches: &ArgMatches, file: Option<(&str, &[u8])>) -> Result<Subtarget, String> {
    let described = matches.get_one::<PathBuf>("target-file").map(|path| target_file::find(path)).transpose()?;
    let targets = if described.is_some() { described.as_slice() } else { tdlc_targets::ALL };
    let text = |name| matches.get_one::<String>(name).cloned();
    let features =
        matches.get_many::<String>("mattr").into_iter().flatten().filter(|it| !it.is_empty()).cloned().collect();
    let options =
        Options { triple: text("mtriple"), cpu: text("mcpu"), abi: text("target-abi"), features, ..Options::default() };
    let subtarget = without_ir(file, targets, &options)?;
    match file {
        Some((name, bytes)) if link::identify(bytes).is_ok_and(|identity| !identity.is_for(subtarget.target)) => {
            Err(format!("tdlc: error: {name}: it is not for `{}`, but for another machine\n", subtarget.target.name))
        }
        _ => Ok(subtarget),
    }
}

fn without_ir(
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

/// Also gives the objects that it has added. `marked_handler` tells of a handler that only its IR shows.
fn add_runtime(
    linker: &mut Linker,
    mut subtarget: Subtarget,
    options: &Options,
    marked_handler: Option<String>,
) -> Result<Vec<Vec<u8>>, String> {
    let mut added = Vec::new();
    subtarget.features.0 |= subtarget.target.elf.linking.runtime_features.0;
    let options =
        Options { optimise: true, function_sections: true, data_sections: true, ..exactly(subtarget, options) };
    // Start-up code depends on what the program uses, so the members of libraries that it will call come first.
    if linker.undefined().map_err(report)?.iter().any(|name| **name == *tdlc_runtime::ENTRY.as_bytes()) {
        let called = tdlc_runtime::CALLED_AT_START.into_iter().filter(|name| linker.is_defined(name.as_bytes()));
        Vec::from_iter(called).into_iter().for_each(|name| linker.keep(name));
    }
    loop {
        let undefined = linker.undefined().map_err(report)?;
        let wanted = undefined.iter().filter_map(|name| str::from_utf8(name).ok());
        for object in wanted.clone().filter_map(|name| tdlc_runtime::object(subtarget, name)) {
            linker.add("<runtime>", &object).map_err(report)?;
            added.push(object);
        }
        let handlers = || {
            let found = linker.interrupt_handlers().into_iter().map(|handler| (handler.kind, handler.description));
            found.chain(marked_handler.clone().map(|place| (None, place))).collect()
        };
        let program = tdlc_runtime::Program {
            subtarget,
            defines: &|name| linker.is_defined(name.as_bytes()),
            mentions: &|name| linker.is_mentioned(name.as_bytes()),
            has_thread_data: linker.has_thread_data(),
            handlers: &handlers,
        };
        let module = tdlc_runtime::module(&program, wanted).map_err(|message| format!("tdlc: error: {message}\n"))?;
        let Some(module) = module else { return Ok(added) };
        module.warnings.iter().for_each(|warning| say(&format!("tdlc: warning: {warning}\n")));
        let compiled =
            crate::compile_text(module.text.as_bytes(), &[subtarget.target], &options, &|it| it.render("<runtime>"))?;
        linker.add("<runtime>", &compiled.bytes).map_err(report)?;
        added.push(compiled.bytes);
    }
}
