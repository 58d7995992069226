//! `tdlc check`: every mistake in a description, in one run.

use std::path::PathBuf;

use clap::ArgMatches;

use super::Subcommand;
use crate::target_file;

pub const SUBCOMMAND: Subcommand = Subcommand {
    name: "check",
    about: "Report every mistake in a description",
    arguments: |command| command.arg(target_file::argument()),
    run,
};

fn run(matches: &ArgMatches) -> Result<(), String> {
    matches.get_many::<PathBuf>("target").into_iter().flatten().try_for_each(|word| target_file::find(word).map(drop))
}
