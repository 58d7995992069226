//! `tdlc completions`: a script that teaches a shell the subcommands and flags.

use clap::{Arg, ArgMatches, value_parser};
use clap_complete::Shell;

use super::Subcommand;
use crate::{arguments, cannot, files};

pub const SUBCOMMAND: Subcommand = Subcommand {
    name: "completions",
    about: "Print a completion script for a shell",
    arguments: |command| {
        command.arg(Arg::new("shell").value_name("SHELL").value_parser(value_parser!(Shell)).required(true))
    },
    run,
};

fn run(matches: &ArgMatches) -> Result<(), String> {
    let (mut command, mut script) = (arguments::with_subcommands(arguments::command()), Vec::new());
    if let Some(&shell) = matches.get_one::<Shell>("shell") {
        clap_complete::generate(shell, &mut command, "tdlc", &mut script);
    }
    files::write(None, &script).map_err(|error| cannot("write", None, &error))
}
