//! `tdlc check`: every mistake in a description, in one run.

use std::io;
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches};
use tdl_tools::{Depth, Failure, Job};
use tdlc_codegen::{Controls, FileType, Options};

use super::Subcommand;
use crate::table::counted;
use crate::target_file;

pub const SUBCOMMAND: Subcommand = Subcommand {
    name: "check",
    about: "Report every mistake in a description",
    arguments: |command| {
        let flag = |name: &'static str| Arg::new(name).long(name).action(ArgAction::SetTrue);
        command.args([
            target_file::argument().num_args(1..),
            flag("quick").help("Do not compile every operation on every CPU"),
            flag("deny-warnings").help("Fail on a warning too"),
        ])
    },
    run,
};

fn run(matches: &ArgMatches) -> Result<(), String> {
    let mut passed = true;
    for word in matches.get_many::<PathBuf>("target").into_iter().flatten() {
        let depth = Depth { compiler: (!matches.get_flag("quick")).then_some(&compile_all), symbols: false };
        let report = match target_file::root(word) {
            Ok(root) => tdl_tools::check(root, &mut target_file::include, depth),
            Err(message) => {
                crate::say(&message);
                passed = false;
                continue;
            }
        };
        let list = &report.diagnostics.list;
        let warnings = list.iter().filter(|diagnostic| diagnostic.is_warning).count();
        if !list.is_empty() {
            crate::say(&(report.diagnostics.render(target_file::colour(&io::stderr())) + "\n\n"));
        }
        let (errors, warned) = (counted(list.len() - warnings, "error"), counted(warnings, "warning"));
        crate::say(&format!("{}: {errors}, {warned}\n", word.display()));
        passed &= report.target.is_some() && (warnings == 0 || !matches.get_flag("deny-warnings"));
    }
    if passed { Ok(()) } else { Err(String::new()) }
}

pub fn compile_all(jobs: &[Job]) -> Vec<Option<Failure>> {
    crate::parallel::map(jobs, compile)
}

fn compile(job: &Job) -> Option<Failure> {
    let options = Options {
        cpu: job.cpu.map(str::to_owned),
        features: job.feature.iter().map(|feature| format!("+{feature}")).collect(),
        file_type: if job.as_text { FileType::Assembly } else { FileType::Object },
        threads: Some(1),
        controls: Controls { verify: true, ..Controls::default() },
        ..Options::default()
    };
    let failure = tdlc_codegen::compile(job.module.as_bytes(), &[job.target], &options, &mut drop).err()?;
    Some(Failure { function: failure.function, message: failure.message })
}
