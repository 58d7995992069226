//! `tdlc as`: a file of assembly becomes an ELF object.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use tdl_tables::Features;
use tdlc_codegen::Options;

use super::Subcommand;
use crate::assembler::Assembler;
use crate::{cannot, files, target_file};

pub const SUBCOMMAND: Subcommand =
    Subcommand { name: "as", about: "Assemble a file into an ELF object", arguments, run };

/// Begins the name of the feature that a value of `-mimplicit-it` turns on, if the description has one for it.
pub const IMPLIED_PREFIXES: &str = "implicit-it=";

fn arguments(command: Command) -> Command {
    let path = |name| Arg::new(name).value_parser(value_parser!(PathBuf));
    let compiler = crate::arguments::command();
    let is_shared = |it: &&Arg| {
        ["mtriple", "mcpu", "mattr", "target-abi", "target-file", "harmless"].contains(&it.get_id().as_str())
    };
    command.args_override_self(true).args(compiler.get_arguments().filter(is_shared).cloned()).args([
        path("input").value_name("FILE.s").help("The input; `-` or none is standard input"),
        path("output")
            .short('o')
            .value_name("FILE")
            .help("The output; `-` is standard output [default: the input's name with .o]"),
        path("folders")
            .short('I')
            .value_name("FOLDER")
            .action(ArgAction::Append)
            .help("Look here for the files of .include and .incbin"),
        Arg::new("defsym").long("defsym").value_name("NAME=VALUE").action(ArgAction::Append).help("Set a symbol first"),
        Arg::new("debug").short('g').action(ArgAction::SetTrue).help("Tell debuggers of the text's lines"),
        Arg::new("mimplicit-it")
            .long("mimplicit-it")
            .value_name("WHEN")
            .help("With `always`, add the prefix that a conditional instruction lacks"),
        Arg::new("no-warn").long("no-warn").action(ArgAction::SetTrue).help("Print no warnings"),
        Arg::new("fatal-warnings").long("fatal-warnings").action(ArgAction::SetTrue).help("Fail on a warning too"),
    ])
}

fn run(matches: &ArgMatches) -> Result<(), String> {
    let text = |name| matches.get_one::<String>(name).cloned();
    let list = |name| matches.get_many::<String>(name).into_iter().flatten().filter(|it| !it.is_empty()).cloned();
    let path = |name| matches.get_one::<PathBuf>(name).map(PathBuf::as_path);
    let is_file = |path: &&Path| path.as_os_str() != "-";
    let input = path("input").filter(is_file);
    let beside = input.map(|input| match input.extension() {
        Some(old) if old == "s" || old == "S" || old == "asm" => input.with_extension("o"),
        _ => input.with_added_extension("o"),
    });
    let output = path("output").or(beside.as_deref()).filter(is_file);
    if input.is_none() && io::stdin().is_terminal() {
        return Err("tdlc: error: no input; name a .s file or pipe one in (see --help)\n".into());
    }
    if output.is_none() && io::stdout().is_terminal() {
        return Err("tdlc: error: an object is not for a terminal; name a file with -o\n".into());
    }
    let (triple, cpu, abi, features) = (text("mtriple"), text("mcpu"), text("target-abi"), list("mattr").collect());
    let options = Options { triple, cpu, abi, features, harmless: list("harmless").collect(), ..Options::default() };
    let targets = &target_file::chosen(path("target-file"))?;
    let mut warn = |message| crate::say(&format!("tdlc: warning: {message}\n"));
    let subtarget = tdlc_codegen::subtarget_for(targets, &options, &mut warn);
    let mut subtarget = subtarget.map_err(|message| format!("tdlc: error: {message}\n"))?;
    let implied = text("mimplicit-it").map(|when| format!("{IMPLIED_PREFIXES}{when}"));
    let implied = implied.and_then(|name| subtarget.target.with_feature(subtarget.features, &name, true));
    subtarget.features = implied.unwrap_or(subtarget.features);
    // To name a CPU, and take nothing from it, is to allow all that it may have.
    let is_whole =
        options.cpu.is_some() && options.features.iter().all(|it| !it.starts_with('-') && !it.contains(",-"));
    let assembler = Assembler {
        optional: if is_whole { subtarget.target.optional_units(subtarget.cpu) } else { Features::default() },
        debug_folder: matches.get_flag("debug").then(|| std::env::current_dir().unwrap_or_default()),
        subtarget,
        folders: matches.get_many::<PathBuf>("folders").into_iter().flatten().cloned().collect(),
        symbols: list("defsym").collect(),
        fatal_warnings: matches.get_flag("fatal-warnings"),
        is_quiet: matches.get_flag("no-warn"),
    };
    let text = files::read(input).map_err(|error| cannot("read", input, &error))?;
    let object = assembler.assemble(input, &text)?;
    files::write(output, &object).map_err(|error| cannot("write", output, &error))
}
