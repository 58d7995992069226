//! What each subcommand says of itself.

use clap::{ArgMatches, Command};

pub struct Subcommand {
    pub name: &'static str,
    pub about: &'static str,
    /// Adds its arguments to a command of its name.
    pub arguments: fn(Command) -> Command,
    /// The error is ready to print, and may be empty.
    pub run: fn(&ArgMatches) -> Result<(), String>,
}

impl Subcommand {
    pub fn command(&self) -> Command {
        (self.arguments)(Command::new(self.name).bin_name(format!("tdlc {}", self.name)).about(self.about))
    }
}
