//! `tdlc runtime`: what `tdlc link` would add to a program, as an archive for another linker.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use clap::{Arg, ArgMatches, Command, value_parser};

use super::Subcommand;
use crate::{archives, cannot, files, libraries, program};

pub const SUBCOMMAND: Subcommand = Subcommand {
    name: "runtime",
    about: "Write the runtime that a program lacks, as an archive for another linker",
    arguments,
    run,
};

fn arguments(command: Command) -> Command {
    let output = Arg::new("output").short('o').value_name("FILE").value_parser(value_parser!(PathBuf));
    let output = output.default_value("libruntime.a").help("The output; `-` is standard output");
    // Where things go is the other linker's business, so those flags would have no effect.
    let places = [
        "code-address",
        "code-size",
        "data-address",
        "data-size",
        "stack-size",
        "heap-size",
        "strip-debug",
        "strip-unwind",
        "no-runtime",
        "no-merge",
    ];
    let taken = program::arguments().into_iter().filter(|it| !places.contains(&it.get_id().as_str()));
    command.args_override_self(true).arg(output).args(taken)
}

fn run(matches: &ArgMatches) -> Result<(), String> {
    let output = matches.get_one::<PathBuf>("output").map(PathBuf::as_path).filter(|path| path.as_os_str() != "-");
    if output.is_none() && io::stdout().is_terminal() {
        return Err("tdlc: error: an archive is not for a terminal; name a file with -o\n".into());
    }
    let written = output.and_then(|path| path.canonicalize().ok());
    let mut inputs = libraries::paths(matches)?.into_iter().map(|input| input.0);
    if let Some(input) = inputs.find(|input| written.is_some() && input.canonicalize().ok() == written) {
        return Err(format!("tdlc: error: `{}` is both an input and an output\n", input.display()));
    }
    let objects = program::runtime(matches)?.into_iter().enumerate();
    let archive = archives::write(objects.map(|(number, object)| (format!("runtime{number}.o"), object)));
    archive.and_then(|bytes| files::write(output, &bytes)).map_err(|error| cannot("write", output, &error))
}
