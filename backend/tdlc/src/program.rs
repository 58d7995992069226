//! Turns inputs and flags into a linked image, for the subcommands that want a whole program.
//!
//! IR is compiled and assembly is assembled. Then the runtime is compiled for whatever is undefined, over and over,
//! since its routines call one another in ways that only compiling them shows.

use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, value_parser};
use tdl_tables::{Subtarget, Target};
use tdlc_codegen::{Controls, FileType, Options};
use tdlc_link::{self as link, Image, Linker, Region};
use tdlc_machine::ObjectError;

use crate::subcommands::assemble::Assembler;
use crate::{arguments, cannot, files, say, target_file};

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
    let inputs =
        Arg::new("inputs").value_name("FILE").value_parser(value_parser!(PathBuf)).num_args(1..).required(true);
    let mut all = vec![
        inputs.help("IR, ELF objects, or assembly (.s); `-` is standard input"),
        number(
            "code-address",
            "ADDRESS",
            "Where code and constants start [default: 0x10000; 0x100 with short addresses]",
        ),
        number("code-size", "BYTES", "The size of that memory; K and M stand for KiB and MiB"),
        number("data-address", "ADDRESS", "Where variables start [default: after the code]"),
        number("data-size", "BYTES", "The size of that memory; the stack starts at its end"),
        number("stack-size", "BYTES", "The least room for the stack [default: 1M, or 0 in a memory with a size]"),
        value("entry", "SYMBOL", "Where the program starts [default: _start]"),
        value("first-section", "NAME", "Keep this section, and put it before all others [default: .vectors]"),
        value("defsym", "SYMBOL=ADDRESS", "Define a symbol").value_parser(parse_definition).action(ArgAction::Append),
        value("keep", "SYMBOL", "Keep a symbol that nothing refers to").action(ArgAction::Append),
        flag("keep-unused", "Keep every section"),
        flag("strip-debug", "Leave out debug information"),
        flag("no-runtime", "Add no start-up code and no routines"),
    ];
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

pub struct Input<'a> {
    path: Option<&'a Path>,
    pub name: String,
    /// The file, and in the end the object that it becomes.
    pub bytes: Vec<u8>,
    is_object: bool,
}

/// The error is ready to print.
pub fn link(matches: &ArgMatches) -> Result<Program, String> {
    link_inputs(matches, read_inputs(matches)?)
}

pub fn read_inputs(matches: &ArgMatches) -> Result<Vec<Input<'_>>, String> {
    let mut inputs = Vec::new();
    for path in matches.get_many::<PathBuf>("inputs").into_iter().flatten() {
        let path = Some(path.as_path()).filter(|path| path.as_os_str() != "-");
        let bytes = files::read(path).map_err(|error| cannot("read", path, &error))?;
        let name = path.map_or("<stdin>".into(), |path| path.display().to_string());
        if bytes.starts_with(b"!<arch>\n") {
            return Err(format!("tdlc: error: {name}: archives are not supported; name the objects in it\n"));
        }
        inputs.push(Input { path, name, is_object: bytes.starts_with(b"\x7fELF"), bytes });
    }
    Ok(inputs)
}

pub fn link_inputs(matches: &ArgMatches, inputs: Vec<Input>) -> Result<Program, String> {
    let options = compiler_options(matches);
    let (mut linker, subtarget) = gather(matches, &options, inputs)?;
    if !matches.get_flag("no-runtime") {
        add_runtime(&mut linker, subtarget, &options)?;
    }
    Ok(Program { image: linker.link().map_err(report)?, subtarget })
}

/// The objects that linking the inputs would add to them. The error is ready to print.
pub fn runtime(matches: &ArgMatches) -> Result<Vec<Vec<u8>>, String> {
    let options = compiler_options(matches);
    let (mut linker, subtarget) = gather(matches, &options, read_inputs(matches)?)?;
    add_runtime(&mut linker, subtarget, &options)
}

fn gather(matches: &ArgMatches, options: &Options, mut inputs: Vec<Input>) -> Result<(Linker, Subtarget), String> {
    let subtarget = translate(matches, options, &mut inputs)?;

    let mut linker = Linker::new(subtarget.target, linker_options(matches));
    for (name, address) in matches.get_many::<(String, u64)>("defsym").into_iter().flatten() {
        linker.define(name, *address).map_err(report)?;
    }
    inputs.iter().try_for_each(|input| linker.add(&input.name, &input.bytes)).map_err(report)?;
    Ok((linker, subtarget))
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
    let (text, usual) = (|name| matches.get_one::<String>(name).cloned(), link::Options::default());
    link::Options {
        code: Region { address: number("code-address"), size: number("code-size") },
        data: Region { address: number("data-address"), size: number("data-size") },
        stack_size: number("stack-size"),
        entry: text("entry").unwrap_or(usual.entry),
        first_section: text("first-section").unwrap_or(usual.first_section),
        kept: matches.get_many::<String>("keep").into_iter().flatten().cloned().collect(),
        keep_unused: matches.get_flag("keep-unused"),
        strip_debug: matches.try_get_one("strip-debug").is_ok_and(|flag| flag == Some(&true)),
    }
}

/// Makes an object of every input, and gives what the program is for. IR says that best, and then objects do.
fn translate(matches: &ArgMatches, options: &Options, inputs: &mut [Input]) -> Result<Subtarget, String> {
    let described = matches.get_one::<PathBuf>("target-file").map(|path| target_file::find(path)).transpose()?;
    let targets = if described.is_some() { described.as_slice() } else { tdlc_targets::ALL };
    let is_assembly = |input: &Input| {
        !input.is_object && input.path.and_then(Path::extension).is_some_and(|it| it == "s" || it == "S" || it == "asm")
    };
    let mut compiled = Vec::new();
    for input in inputs.iter_mut().filter(|input| !input.is_object && !is_assembly(input)) {
        let output = crate::compile_text(&input.bytes, targets, options, &|it| it.render(&input.name))?;
        compiled.push((output.functions.is_empty(), output.subtarget));
        (input.bytes, input.is_object) = (output.bytes, true);
    }
    let subtarget = match compiled.into_iter().min_by_key(|(has_no_code, _)| *has_no_code) {
        Some((_, subtarget)) => subtarget,
        None => {
            let object = inputs.iter().find(|input| input.is_object);
            without_ir(object.map(|input| (&*input.name, &*input.bytes)), targets, options)?
        }
    };
    for input in inputs.iter_mut().filter(|input| !input.is_object) {
        let assembler =
            Assembler { subtarget, folders: Vec::new(), symbols: Vec::new(), fatal_warnings: false, is_quiet: false };
        input.bytes = assembler.assemble(input.path, &input.bytes)?;
    }
    Ok(subtarget)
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

/// Also gives the objects that it has added.
fn add_runtime(linker: &mut Linker, subtarget: Subtarget, options: &Options) -> Result<Vec<Vec<u8>>, String> {
    let mut added = Vec::new();
    let options =
        Options { optimise: true, function_sections: true, data_sections: true, ..exactly(subtarget, options) };
    loop {
        let undefined = linker.undefined();
        let wanted = undefined.iter().filter_map(|name| str::from_utf8(name).ok());
        for object in wanted.clone().filter_map(|name| tdlc_runtime::object(subtarget, name)) {
            linker.add("<runtime>", &object).map_err(report)?;
            added.push(object);
        }
        let defines = |name: &str| linker.is_defined(name.as_bytes());
        let program = tdlc_runtime::Program { subtarget, defines: &defines, has_thread_data: linker.has_thread_data() };
        let Some(module) = tdlc_runtime::module(&program, wanted) else { return Ok(added) };
        module.warnings.iter().for_each(|warning| say(&format!("tdlc: warning: {warning}\n")));
        let compiled =
            crate::compile_text(module.text.as_bytes(), &[subtarget.target], &options, &|it| it.render("<runtime>"))?;
        linker.add("<runtime>", &compiled.bytes).map_err(report)?;
        added.push(compiled.bytes);
    }
}
