//! The flags of the subcommands that want a whole program, and the toolchain and inputs that they ask for.

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, value_parser};
use tdl_tables::Subtarget;
use tdlc_codegen::{FileType, Options};
use tdlc_link::{self as link, Region};

use crate::linking::{Input, without_ir};
use crate::toolchain::{Program, Toolchain};
use crate::{arguments, libraries, target_file};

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
        flag("no-merge", "Compile each module of IR by itself"),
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

/// The error is ready to print.
pub fn link(matches: &ArgMatches) -> Result<Program, String> {
    Ok(toolchain(matches)?.link(read_inputs(matches)?)?)
}

/// The objects that linking the inputs would add to them. The error is ready to print.
pub fn runtime(matches: &ArgMatches) -> Result<Vec<Vec<u8>>, String> {
    Toolchain { adds_runtime: true, ..toolchain(matches)? }.runtime(read_inputs(matches)?)
}

pub fn read_inputs(matches: &ArgMatches) -> Result<Vec<Input>, String> {
    let mut inputs = Vec::new();
    for (path, is_whole) in libraries::paths(matches)? {
        let input = Input::read(&path)?;
        inputs.extend(if is_whole { input.members() } else { vec![input] });
    }
    Ok(inputs)
}

/// The error is ready to print.
pub fn toolchain(matches: &ArgMatches) -> Result<Toolchain, String> {
    Ok(Toolchain {
        targets: target_file::chosen(matches.get_one::<PathBuf>("target-file").map(PathBuf::as_path))?,
        options: compiler_options(matches),
        layout: linker_options(matches),
        symbols: matches.get_many("defsym").into_iter().flatten().cloned().collect(),
        adds_runtime: !crate::llc_flags::is_on(matches, "no-runtime"),
        merges: !crate::llc_flags::is_on(matches, "no-merge"),
    })
}

fn compiler_options(matches: &ArgMatches) -> Options {
    // Only whole sections can be dropped.
    let apart = !matches.get_flag("keep-unused");
    Options {
        file_type: FileType::Object,
        function_sections: apart,
        data_sections: apart,
        files: crate::included::Included::shared(None, Vec::new()),
        ..arguments::common_options(matches)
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

/// What the flags say, and else what an ELF file of this name does. The error is ready to print.
pub fn subtarget_of(matches: &ArgMatches, file: Option<(&str, &[u8])>) -> Result<Subtarget, String> {
    let targets = &target_file::chosen(matches.get_one::<PathBuf>("target-file").map(PathBuf::as_path))?;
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
