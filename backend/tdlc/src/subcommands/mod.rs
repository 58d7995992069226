//! The tools for authors and reviewers, one to a file.
//!
//! A subcommand is recognised by the first word alone, so compiling pays nothing for their flags.

pub mod assemble;
mod cc;
mod check;
mod compare;
mod describe;
mod disassemble;
mod explain;
mod fmt;
mod link;
mod lsp;
mod new;
mod prove;
mod run;
mod runtime;
pub mod rustc;
mod subcommand;
mod test;
mod verify;

use std::ffi::OsStr;

use clap::{Arg, ArgMatches, Command, value_parser};
use clap_complete::Shell;

use crate::{arguments, cannot, files};
pub use subcommand::Subcommand;

pub static ALL: &[Subcommand] = &[
    cc::SUBCOMMAND,
    rustc::SUBCOMMAND,
    assemble::SUBCOMMAND,
    disassemble::SUBCOMMAND,
    new::SUBCOMMAND,
    check::SUBCOMMAND,
    prove::SUBCOMMAND,
    test::SUBCOMMAND,
    fmt::SUBCOMMAND,
    describe::SUBCOMMAND,
    explain::SUBCOMMAND,
    verify::SUBCOMMAND,
    compare::SUBCOMMAND,
    link::SUBCOMMAND,
    run::SUBCOMMAND,
    runtime::SUBCOMMAND,
    lsp::SUBCOMMAND,
    COMPLETIONS,
];

pub fn named(word: &OsStr) -> Option<&'static Subcommand> {
    ALL.iter().find(|subcommand| word == subcommand.name)
}

pub fn with_subcommands(command: Command) -> Command {
    let command = command.args_conflicts_with_subcommands(true).disable_help_subcommand(true);
    command.subcommands(ALL.iter().map(Subcommand::command))
}

/// It is here because it needs the list of all.
const COMPLETIONS: Subcommand = Subcommand {
    name: "completions",
    about: "Print a completion script for a shell",
    arguments: |command| {
        command.arg(Arg::new("shell").value_name("SHELL").value_parser(value_parser!(Shell)).required(true))
    },
    run: completions,
};

fn completions(matches: &ArgMatches) -> Result<(), String> {
    let (mut command, mut script) = (with_subcommands(arguments::command()), Vec::new());
    if let Some(&shell) = matches.get_one::<Shell>("shell") {
        clap_complete::generate(shell, &mut command, "tdlc", &mut script);
    }
    files::write(None, &script).map_err(|error| cannot("write", None, &error))
}
