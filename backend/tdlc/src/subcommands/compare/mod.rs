//! `tdlc compare`: what a change of description, flags or build does to a set of IR files.
//!
//! Each side is a process, even when it is this build, so that all three kinds of change are measured in one way.

mod difference;
mod report;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{self, Stdio};

use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Command, value_parser};

use super::Subcommand;
use crate::{listing, statistics};
pub use difference::Line;
pub use report::{Change, Style, Version, render};

pub const SUBCOMMAND: Subcommand = Subcommand {
    name: "compare",
    about: "Show what another description, set of flags or build does to bytes and cycles",
    arguments,
    run,
};

fn arguments(command: Command) -> Command {
    let value = |name, what, help: &'static str| Arg::new(name).long(name).value_name(what).help(help);
    let path = |name, what, help| value(name, what, help).value_parser(value_parser!(PathBuf));
    let flags = |name, help| value(name, "FLAGS", help).allow_hyphen_values(true);
    let count = |name, help, default| value(name, "N", help).value_parser(value_parser!(usize)).default_value(default);
    let changes = ["old", "new", "old-flags", "new-flags", "old-tdlc", "new-tdlc"];
    command.group(ArgGroup::new("change").args(changes).multiple(true).required(true)).args([
        Arg::new("inputs")
            .value_name("FILE.ll")
            .value_parser(value_parser!(PathBuf))
            .num_args(1..)
            .required(true)
            .help("The inputs"),
        path("old", "TARGET", "The description before: a built-in name or a file [default: by the triple]"),
        path("new", "TARGET", "The description after"),
        flags("old-flags", "Flags before, with a shell's quoting"),
        flags("new-flags", "Flags after"),
        flags("flags", "Flags for both sides"),
        path("old-tdlc", "PROGRAM", "The build before [default: this one]"),
        path("new-tdlc", "PROGRAM", "The build after [default: this one]"),
        count("rows", "How many functions to list at each end of the table", "25"),
        count("diffs", "How many functions to show a diff of at each end", "3"),
        Arg::new("exact").long("exact").action(ArgAction::SetTrue).help("Count renamed registers as differences"),
        Arg::new("run")
            .long("run")
            .action(ArgAction::SetTrue)
            .help("Take each input for a program, and count the cycles that it runs for"),
        value("format", "FORMAT", "How to print").value_parser(["text", "markdown"]).default_value("text"),
    ])
}

struct Side {
    name: &'static str,
    program: PathBuf,
    flags: Vec<OsString>,
    exact: bool,
}

fn run(matches: &ArgMatches) -> Result<(), String> {
    let (old, new) = (&Side::new(matches, "old")?, &Side::new(matches, "new")?);
    let (folder, mut changes) = (crate::temporary_folder()?, Vec::new());
    let folder = folder.path();
    for input in matches.get_many::<PathBuf>("inputs").into_iter().flatten() {
        let (before, after) = std::thread::scope(|scope| {
            let before = scope.spawn(|| old.compile(input, folder));
            let after = new.compile(input, folder);
            (before.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), after)
        });
        let (mut before, mut after) = (before?, after?);
        if matches.get_flag("run") && old.run(input, &mut before)? != new.run(input, &mut after)? {
            return Err(format!("tdlc: error: `{}` prints something else on the new side\n", input.display()));
        }
        let mut add =
            |function, old, new| changes.push(Change { file: input.display().to_string(), function, old, new });
        for (function, version) in before {
            let other = after.remove(&function).unwrap_or_default();
            add(function, version, other);
        }
        after.into_iter().for_each(|(function, version)| add(function, Version::default(), version));
    }
    let count = |name| matches.get_one::<usize>(name).copied().unwrap_or(0);
    let markdown = matches.get_one::<String>("format").is_some_and(|format| format == "markdown");
    crate::print(&render(changes, Style { markdown, rows: count("rows"), diffs: count("diffs") }))
}

impl Side {
    fn new(matches: &ArgMatches, name: &'static str) -> Result<Side, String> {
        let program = match matches.get_one::<PathBuf>(&format!("{name}-tdlc")) {
            Some(program) => program.clone(),
            None => {
                std::env::current_exe().map_err(|error| format!("tdlc: error: cannot find tdlc itself: {error}\n"))?
            }
        };
        let mut flags = Vec::new();
        for text in ["flags", &format!("{name}-flags")].into_iter().filter_map(|id| matches.get_one::<String>(id)) {
            let words =
                shlex::split(text).ok_or_else(|| format!("tdlc: error: a quote is not closed in `{text}`\n"))?;
            flags.extend(words.into_iter().map(OsString::from));
        }
        if let Some(description) = matches.get_one::<PathBuf>(name) {
            flags.extend(["--target-file".into(), description.into()]);
        }
        Ok(Side { name, program, flags, exact: matches.get_flag("exact") })
    }

    /// Puts the cycles that each function runs for in the place of its own. Gives what the program prints.
    fn run(&self, input: &Path, functions: &mut BTreeMap<String, Version>) -> Result<Vec<u8>, String> {
        let mut command = process::Command::new(&self.program);
        let done =
            command.args(["run", "--profile"]).args(&self.flags).arg("--").arg(input).stdin(Stdio::null()).output();
        let done = done.map_err(|error| crate::cannot("run", Some(&self.program), &error))?;
        let said = String::from_utf8_lossy(&done.stderr);
        if !done.status.success() {
            return Err(format!("{said}tdlc: error: `{}` fails on the {} side\n", input.display(), self.name));
        }
        functions.values_mut().for_each(|version| version.cycles = 0);
        for (name, cycles) in super::run::read_profile(&said) {
            functions.entry(name.into()).or_default().cycles += cycles;
        }
        Ok(done.stdout)
    }

    fn compile(&self, input: &Path, folder: &Path) -> Result<BTreeMap<String, Version>, String> {
        let figures = folder.join(self.name);
        let _ = std::fs::remove_file(&figures);
        let mut command = process::Command::new(&self.program);
        command
            .args(&self.flags)
            .arg("--stats-file")
            .arg(&figures)
            .args(["--filetype=asm", "-o", "-", "--"])
            .arg(input);
        let done = command.stdin(Stdio::null()).output();
        let done = done.map_err(|error| crate::cannot("run", Some(&self.program), &error))?;
        let (side, said) = (self.name, String::from_utf8_lossy(&done.stderr));
        if !done.status.success() {
            return Err(format!("{said}tdlc: error: the {side} side cannot compile `{}`\n", input.display()));
        }
        crate::say(&said);
        let figures = std::fs::read(&figures).ok().and_then(|text| statistics::read(&text));
        let mut figures =
            figures.ok_or_else(|| format!("tdlc: error: `{}` wrote no statistics\n", self.program.display()))?;
        if self.exact {
            figures.registers.clear();
        }
        let assembly = String::from_utf8_lossy(&done.stdout);
        let bodies: BTreeMap<_, _> = listing::functions(&assembly).into_iter().collect();
        let version = |(name, bytes, cycles): (String, u64, u64)| {
            let lines = bodies.get(&name).into_iter().flatten().map(|line| Line::new(line, &figures.registers));
            let version = Version { bytes, cycles, lines: lines.collect() };
            (name, version)
        };
        Ok(figures.functions.into_iter().map(version).collect())
    }
}
