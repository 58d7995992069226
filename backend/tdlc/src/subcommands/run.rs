//! `tdlc run`: compiles, links and simulates a program, and ends as the program does.

use std::io::{self, BufWriter, Stderr, StdoutLock, Write};

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use tdl_tables::Subtarget;
use tdlc_simulate::{End, Fault, Host, Outcome, Program, Settings, simulate};

use super::Subcommand;
use crate::{cannot, program, say};

pub const SUBCOMMAND: Subcommand =
    Subcommand { name: "run", about: "Compile, link and simulate a program", arguments, run };

const STATUSES: &str = "\
A linked ELF file runs as it is. The exit status is the program's, or else:
  1    it could not be built or simulated    133  a trap     135  a misaligned access
  124  it reached the step limit             134  `abort`    136  a division by zero
  132  an illegal instruction                                139  a stray access or jump";

fn arguments(command: Command) -> Command {
    let flag = |name: &'static str, help: &'static str| Arg::new(name).long(name).help(help).action(ArgAction::SetTrue);
    let limit = Arg::new("step-limit").long("step-limit").visible_alias("max-steps").value_name("N");
    let own = [
        flag("trace", "Show each instruction and what it writes, on standard error"),
        flag("cycles", "Show how many instructions and cycles it took"),
        flag("profile", "Show the instructions and cycles of each function"),
        limit.value_parser(value_parser!(u64)).help("Stop after this many instructions [default: no limit]"),
    ];
    command.args_override_self(true).after_help(STATUSES).args(own).args(program::arguments())
}

fn run(matches: &ArgMatches) -> Result<(), String> {
    let (name, subtarget, file) = executable(matches)?;
    let refused = |why: String| format!("tdlc: error: cannot run {name}: {why}\n");
    let program = Program::from_elf(subtarget.target, &file).map_err(refused)?;
    let settings = Settings { step_limit: matches.get_one("step-limit").copied(), traces: matches.get_flag("trace") };
    let mut streams = Streams { output: io::stdout().lock(), trace: BufWriter::new(io::stderr()), failure: None };
    let outcome = simulate(subtarget, &program, settings, &mut streams).map_err(refused)?;
    let flushed = streams.output.flush();
    _ = streams.trace.flush();
    match streams.failure.or(flushed.err()) {
        Some(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(cannot("write", None, &error)),
        _ => {}
    }
    if let Some(message) = &outcome.message {
        say(&format!("tdlc: error: {message}\n"));
    }
    if matches.get_flag("profile") {
        say(&profile(&outcome));
    }
    if matches.get_flag("cycles") || matches.get_flag("profile") {
        say(&format!("{} instructions, {} cycles\n", outcome.instructions, outcome.cycles));
    }
    std::process::exit(status(outcome.end).into())
}

/// What to call the program in a message, what it is for, and its ELF file.
fn executable(matches: &ArgMatches) -> Result<(String, Subtarget, Vec<u8>), String> {
    let inputs = program::read_inputs(matches)?;
    if let [input] = &inputs[..]
        && Program::is_linked(&input.bytes)
    {
        let is_given = |it: &&Arg| matches.value_source(it.get_id().as_str()) == Some(ValueSource::CommandLine);
        if let Some(flag) =
            program::arguments().iter().filter(|it| it.get_help_heading() == Some("Linking")).find(is_given)
        {
            return Err(format!(
                "tdlc: error: {} is linked already, so --{} does not apply\n",
                input.name,
                flag.get_id()
            ));
        }
        let subtarget = program::subtarget_of(matches, Some((&input.name, &input.bytes)))?;
        return Ok((input.name.clone(), subtarget, input.bytes.clone()));
    }
    let crate::Program { image, subtarget } = program::toolchain(matches)?.link(inputs)?;
    Ok(("the program".into(), subtarget, image.elf().map_err(crate::linking::report)?))
}

/// A fault gives what a shell shows for a process that the like of it killed.
fn status(end: End) -> u8 {
    match end {
        End::Exit(status) => status,
        End::Interrupted => 0,
        End::StepLimit => 124,
        End::Fault(Fault::Illegal | Fault::TooSoon) => 132,
        End::Fault(Fault::Trap) => 133,
        End::Abort => 134,
        End::Fault(Fault::Misaligned { .. }) => 135,
        End::Fault(Fault::DivisionByZero) => 136,
        End::Fault(Fault::NoCode | Fault::Jump { .. } | Fault::Stray { .. } | Fault::ReadOnly { .. }) => 139,
        End::Fault(Fault::Unstated | Fault::Unsupported(..) | Fault::TooIntricate) => 1,
    }
}

fn profile(outcome: &Outcome) -> String {
    let mut text = format!("{:>12} {:>7} {:>13}  Function\n", "Cycles", "Share", "Instructions");
    for share in &outcome.profile {
        let percent = 100.0 * share.cycles as f64 / outcome.cycles.max(1) as f64;
        let name = share.function.as_deref().unwrap_or("(no function)");
        text += &format!("{:12} {percent:6.1}% {:13}  {name}\n", share.cycles, share.instructions);
    }
    text
}

/// The functions in the text of a profile, with their cycles.
pub(super) fn read_profile(text: &str) -> impl Iterator<Item = (&str, u64)> {
    text.lines().filter_map(|line| {
        let (before, after) = line.split_once("% ")?;
        Some((after.trim_start().split_once("  ")?.1, before.split_whitespace().next()?.parse().ok()?))
    })
}

struct Streams {
    output: StdoutLock<'static>,
    trace: BufWriter<Stderr>,
    failure: Option<io::Error>,
}

impl Host for Streams {
    fn output(&mut self, byte: u8) -> bool {
        // The two streams may be one terminal.
        _ = self.trace.flush();
        self.failure = self.output.write_all(&[byte]).err();
        self.failure.is_none()
    }

    fn trace(&mut self, line: &str) -> bool {
        writeln!(self.trace, "{line}").is_ok()
    }

    fn warn(&mut self, message: &str) {
        _ = writeln!(self.trace, "tdlc: warning: {message}").and_then(|()| self.trace.flush());
    }
}
