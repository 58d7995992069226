//! The tools for authors and reviewers, one to a file.
//!
//! A subcommand is recognised by the first word alone, so compiling pays nothing for their flags.

pub mod assemble;
mod cc;
mod check;
mod compare;
mod completions;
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
mod verify;

use std::ffi::OsStr;

use clap::{ArgMatches, Command};

pub struct Subcommand {
    pub name: &'static str,
    pub about: &'static str,
    /// Adds its arguments to a command of its name.
    pub arguments: fn(Command) -> Command,
    /// The error is ready to print, and may be empty.
    pub run: fn(&ArgMatches) -> Result<(), String>,
}

pub static ALL: &[Subcommand] = &[
    cc::SUBCOMMAND,
    assemble::SUBCOMMAND,
    disassemble::SUBCOMMAND,
    new::SUBCOMMAND,
    check::SUBCOMMAND,
    prove::SUBCOMMAND,
    fmt::SUBCOMMAND,
    describe::SUBCOMMAND,
    explain::SUBCOMMAND,
    verify::SUBCOMMAND,
    compare::SUBCOMMAND,
    link::SUBCOMMAND,
    run::SUBCOMMAND,
    runtime::SUBCOMMAND,
    lsp::SUBCOMMAND,
    completions::SUBCOMMAND,
];

pub fn named(word: &OsStr) -> Option<&'static Subcommand> {
    ALL.iter().find(|subcommand| word == subcommand.name)
}

impl Subcommand {
    pub fn command(&self) -> Command {
        (self.arguments)(Command::new(self.name).bin_name(format!("tdlc {}", self.name)).about(self.about))
    }
}
