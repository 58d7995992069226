//! `tdlc prove`: each rule, rewrite, sequence form and condition code means what it replaces, says an SMT solver.

mod cache;
mod solver;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use tdl_tools::{Obligation, Subject, Verdict};

use super::Subcommand;
use crate::processor::place;
use crate::table::{Table, printable};
use crate::target_file;
use cache::Cache;
use solver::{Program, Solver};

pub const SUBCOMMAND: Subcommand =
    Subcommand { name: "prove", about: "Prove a description's rules with an SMT solver", arguments, run };

const SUBJECTS: [(Subject, &str); 5] = [
    (Subject::WrittenRule, "written rules"),
    (Subject::DerivedRule, "derived rules"),
    (Subject::Rewrite, "rewrites"),
    (Subject::Sequence, "sequence forms"),
    (Subject::Condition, "condition codes"),
];

/// How often progress is shown on a terminal, and elsewhere.
const INTERVALS: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(10)];

fn arguments(command: Command) -> Command {
    let value = |name: &'static str, what, help: &'static str| Arg::new(name).long(name).value_name(what).help(help);
    let flag = |name: &'static str| Arg::new(name).long(name).action(ArgAction::SetTrue);
    command.args([
        target_file::argument().num_args(1..),
        value("solver", "PROGRAM", "z3 or cvc5; by default the first of those on PATH")
            .value_parser(value_parser!(PathBuf)),
        value("timeout", "SECONDS", "The solver's effort for one formula, counted in its own steps")
            .value_parser(value_parser!(u32).range(1..=1000))
            .default_value("10"),
        value("threads", "N", "How many solvers run at once; by default one for each core")
            .value_parser(value_parser!(u16).range(1..)),
        flag("no-cache").help("Neither read nor write the cache of answers"),
        flag("verbose").help("Also list what has no stated meaning to be held to"),
    ])
}

fn run(matches: &ArgMatches) -> Result<(), String> {
    let seconds = matches.get_one("timeout").copied().unwrap_or(1);
    let program = Program::find(matches.get_one::<PathBuf>("solver").map(PathBuf::as_path), seconds)?;
    let file =
        target_file::cache_folder().filter(|_| !matches.get_flag("no-cache")).map(|folder| folder.join("proofs"));
    let cache = Cache::open(file.as_deref(), &program);
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = matches.get_one::<u16>("threads").map_or(cores, |&count| count.into());
    let mut passed = true;
    for word in matches.get_many::<PathBuf>("target").into_iter().flatten() {
        let prove = |all: &[Obligation]| prove_all(all, &program, &cache, threads);
        let (diagnostics, verdicts) = tdl_tools::prove(target_file::root(word)?, &mut target_file::include, &prove)?;
        if !diagnostics.list.is_empty() {
            crate::say(&(diagnostics.render(target_file::colour(&io::stderr())) + "\n\n"));
        }
        passed &= diagnostics.list.iter().all(|diagnostic| diagnostic.is_warning);
        if !verdicts.is_empty() {
            crate::print(&summary(&word.display().to_string(), &verdicts, matches.get_flag("verbose")))?;
        }
    }
    if passed { Ok(()) } else { Err(String::new()) }
}

fn prove_all(all: &[Obligation], program: &Program, cache: &Cache, threads: usize) -> Result<Vec<Verdict>, String> {
    let (next, (sender, receiver)) = (&AtomicUsize::new(0), channel());
    std::thread::scope(|scope| {
        for sender in vec![sender; threads] {
            let work = move || {
                let mut solver = Solver::new(program);
                let taken = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                let mut taken = taken.map_while(|index| Some((index, all.get(index)?)));
                taken.try_for_each(|(index, it)| {
                    sender.send((index, it.prove(&mut |query| cache.ask(query, &mut solver))))
                })
            };
            std::thread::Builder::new()
                .spawn_scoped(scope, work)
                .map_err(|error| format!("tdlc: error: cannot start a thread: {error}\n"))?;
        }
        let (receiver, mut verdicts, is_terminal) = (receiver, Vec::new(), io::stderr().is_terminal());
        let (interval, mut shown) = (INTERVALS[usize::from(!is_terminal)], Instant::now());
        while verdicts.len() < all.len() {
            match receiver.recv_timeout(interval) {
                Ok((index, verdict)) => verdicts.push((index, verdict?)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err("tdlc: internal error: a prover's thread ended\n".into());
                }
            }
            if shown.elapsed() >= interval {
                shown = Instant::now();
                crate::say(&format!(
                    "proving: {} of {}{}",
                    verdicts.len(),
                    all.len(),
                    if is_terminal { '\r' } else { '\n' }
                ));
            }
        }
        if is_terminal {
            crate::say("\x1b[K");
        }
        verdicts.sort_by_key(|entry| entry.0);
        Ok(verdicts.into_iter().map(|entry| entry.1).collect())
    })
}

fn summary(name: &str, verdicts: &[(Obligation, Verdict)], is_verbose: bool) -> String {
    let mut text = String::new();
    for (obligation, verdict) in verdicts {
        let reason = match verdict {
            Verdict::Narrow(bits) => format!("proved for operands of {} bits, and tested at full width", bits.0),
            Verdict::Tested => "only tested, since the solver ran out of time".into(),
            Verdict::Bounded => "proved only for some rounds of its loop, or some register lists".into(),
            Verdict::Opaque => "no meaning says what one of its steps gives".into(),
            Verdict::Unstated if is_verbose => "no meaning says what it should do".into(),
            _ => continue,
        };
        text += &format!("not proved: {}: {}: {reason}\n", place(obligation.origin), printable(&obligation.name));
    }
    let column = |verdict: &Verdict| match verdict {
        Verdict::Proved => 0,
        Verdict::Narrow(_) => 1,
        Verdict::Tested | Verdict::Bounded | Verdict::Opaque => 2,
        Verdict::False(..) => 3,
        Verdict::Unstated => 4,
    };
    let (mut table, mut totals) = (Table::new(&["", "proved", "narrower", "unproved", "false", "no meaning"]), [0; 5]);
    for (subject, words) in SUBJECTS {
        let counts = [0, 1, 2, 3, 4]
            .map(|at| verdicts.iter().filter(|it| it.0.subject == subject && column(&it.1) == at).count());
        totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
        table.push([words.to_owned()].into_iter().chain(counts.map(|count| count.to_string())));
    }
    let ([proved, narrower, unproved, wrong, unstated], all) = (totals, verdicts.len() - totals[4]);
    // Rounded down, so that 100% means all.
    let share = (1000 * proved).checked_div(all).unwrap_or(1000) as f64 / 10.0;
    let rest = format!(
        "{narrower} at narrower widths, {unproved} unproved, {wrong} false; {unstated} more have no stated meaning"
    );
    format!("{text}{}{name}: {proved} of {all} proved at full width ({share:.1}%), {rest}\n", table.text())
}
