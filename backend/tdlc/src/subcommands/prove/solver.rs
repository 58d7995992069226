//! An SMT solver in a process of its own, which speaks SMT-LIB on its standard input and output.
//!
//! Its effort is limited in its own steps and not by the clock, so that a busy machine gives the same verdicts. The
//! clock only ends a solver that ignores that limit.

use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use tdl_tools::{Answer, Query};

use crate::table::printable;

const KNOWN: [&str; 2] = ["z3", "cvc5"];
/// Of z3 4.8 on bit vectors.
const STEPS_IN_A_SECOND: u64 = 2_000_000;
/// How many times its allowance a solver may take by the clock.
const PATIENCE: u32 = 60;
/// A brief query gets the steps of this part of the allowance.
const BRIEF: u64 = 16;
const END: &str = "end-of-answer";

#[derive(Clone)]
pub struct Program {
    path: PathBuf,
    seconds: u32,
    /// Its name and version, in its own words.
    pub identity: String,
}

impl Program {
    pub fn steps(&self, query: &Query) -> u64 {
        STEPS_IN_A_SECOND * u64::from(self.seconds) / if query.is_brief { BRIEF } else { 1 }
    }

    /// The one that is named, or else the first known one on `PATH`. Errors are ready to print, here and below.
    pub fn find(named: Option<&Path>, seconds: u32) -> Result<Program, String> {
        let mut reason = String::new();
        for path in named.map_or(KNOWN.map(PathBuf::from).to_vec(), |path| vec![path.to_owned()]) {
            let mut process = match Process::start(&path) {
                Ok(process) => process,
                Err(error) => {
                    reason = crate::cannot("run", Some(&path), &error);
                    continue;
                }
            };
            let greeting = process.exchange("(get-info :name)\n(get-info :version)\n", Duration::from_secs(60));
            return match greeting {
                Ok(Some(identity)) if identity.contains(":name") => Ok(Program { path, seconds, identity }),
                _ => Err(format!("tdlc: error: `{}` does not answer as an SMT-LIB solver\n", path.display())),
            };
        }
        let reason = if named.is_some() { reason } else { "tdlc: error: neither z3 nor cvc5 is on PATH\n".into() };
        Err(reason + "note: install a solver, as with `sudo apt-get install z3`, or name one with --solver\n")
    }
}

struct Process {
    child: Child,
    input: ChildStdin,
    lines: Receiver<String>,
}

impl Process {
    fn start(path: &Path) -> io::Result<Process> {
        let is_cvc = path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("cvc"));
        let flags = if is_cvc { ["--lang=smt2", "--incremental"] } else { ["-smt2", "-in"] };
        let mut child = Command::new(path)
            .args(flags)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let (input, output) = (child.stdin.take().expect("it is piped"), child.stdout.take().expect("it is piped"));
        let (sender, lines) = channel();
        std::thread::Builder::new().spawn(move || {
            BufReader::new(output).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        })?;
        Ok(Process { child, input, lines })
    }

    /// What it says to some commands; nothing if it takes too long.
    fn exchange(&mut self, commands: &str, patience: Duration) -> io::Result<Option<String>> {
        let (deadline, mut reply) = (Instant::now() + patience, String::new());
        self.input.write_all(format!("{commands}(echo \"{END}\")\n").as_bytes())?;
        loop {
            match self.lines.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(line) if line.trim_matches('"') == END => return Ok(Some(reply)),
                Ok(line) => reply += &(line + "\n"),
                Err(RecvTimeoutError::Timeout) => return Ok(None),
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(io::Error::other(format!("it ended, saying: {}", printable(&reply))));
                }
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

/// Starts its process when it is first asked, and again after one had to be ended.
pub struct Solver<'a> {
    program: &'a Program,
    process: Option<Process>,
}

impl Solver<'_> {
    pub fn new(program: &Program) -> Solver<'_> {
        Solver { program, process: None }
    }

    /// Nothing if the clock ran out.
    pub fn ask(&mut self, query: &Query) -> Result<Option<Answer>, String> {
        let path = &self.program.path;
        self.converse(query).map_err(|error| format!("tdlc: error: the solver `{}` failed: {error}\n", path.display()))
    }

    fn converse(&mut self, query: &Query) -> io::Result<Option<Answer>> {
        let mut process = self.process.take().map_or_else(|| Process::start(&self.program.path), Ok)?;
        let (steps, patience) =
            (self.program.steps(query), Duration::from_secs(self.program.seconds.into()) * PATIENCE);
        let options = format!("(set-option :produce-models true)\n(set-option :reproducible-resource-limit {steps})\n");
        let Some(reply) = process.exchange(&format!("(reset)\n{options}{}(check-sat)\n", query.script), patience)?
        else {
            return Ok(None);
        };
        let answer = match reply.trim().trim_start_matches("unsupported").trim() {
            "unsat" => Answer::Unsatisfiable,
            // A solver that has met its limit may not go on.
            reply if reply == "unknown" || reply.contains("resource limit") => return Ok(Some(Answer::Unknown)),
            "sat" if query.shown.is_empty() => Answer::Satisfiable(Vec::new()),
            "sat" => {
                let commands: String = query.shown.iter().map(|name| format!("(get-value ({name}))\n")).collect();
                let reply = process.exchange(&commands, patience)?.unwrap_or_default();
                let values: Option<Vec<u128>> =
                    reply.split("))\n").filter(|pair| !pair.is_empty()).map(value).collect();
                let values = values.filter(|values| values.len() == query.shown.len());
                Answer::Satisfiable(
                    values.ok_or_else(|| io::Error::other(format!("it gave no values, but: {}", printable(&reply))))?,
                )
            }
            other => return Err(io::Error::other(format!("it said: {}", printable(other)))),
        };
        self.process = Some(process);
        Ok(Some(answer))
    }
}

/// The number in `((name #x1f` or `((name #b1`.
fn value(pair: &str) -> Option<u128> {
    let (base, digits) = pair.rsplit_once('#')?.1.split_at_checked(1)?;
    u128::from_str_radix(digits, if base == "x" { 16 } else { 2 }).ok()
}
