//! `tdlc test`: runs a folder of small test files against their assertions and snapshots.
//!
//! This project's own file tests and those of a description elsewhere go through the same code. A snapshot records only
//! what has compiled and kept its assertions, so blessing can hide neither an error nor a broken promise.

mod case;
mod directives;
mod folder;
mod review;
mod snapshot;
mod summaries;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use tdlc_simulate::End;

use super::Subcommand;
use crate::table::counted;
use crate::{cannot, files, parallel, target_file};
use case::{Case, Outcome, Selected};
use directives::Directives;
use folder::{Configuration, Folder};
use snapshot::Snapshot;

pub const SUBCOMMAND: Subcommand =
    Subcommand { name: "test", about: "Check small test files against their assertions and snapshots", arguments, run };

const TESTS: [&str; 2] = [".ll", ".c"];

fn arguments(command: Command) -> Command {
    let flag = |name: &'static str, help: &'static str| Arg::new(name).long(name).help(help).action(ArgAction::SetTrue);
    let value = |name: &'static str, what, help: &'static str| Arg::new(name).long(name).value_name(what).help(help);
    let paths = Arg::new("paths").value_name("PATH").value_parser(value_parser!(PathBuf)).num_args(0..);
    command.args([
        paths.default_value(".").help("A folder with a description or a targets.txt, or some of the tests in one"),
        flag("bless", "Accept the new snapshots"),
        flag("coverage", "List the instructions and rules that no test selects"),
        flag("conformance", "Also run the built-in programs, which any right description passes"),
        value("markdown", "FILE", "Write what has changed, for a pull request; `-` is standard output")
            .value_parser(value_parser!(PathBuf)),
        value("since", "REVISION", "Compare with the snapshots of this git revision").requires("markdown"),
        value("flags", "FLAGS", "Add flags to every test, and check only the assertions")
            .allow_hyphen_values(true)
            .conflicts_with("bless"),
    ])
}

/// A test file, and what it came to on each target that it is for.
struct Test {
    path: PathBuf,
    name: String,
    outcomes: Vec<Option<Outcome>>,
    failures: String,
}

fn run(matches: &ArgMatches) -> Result<(), String> {
    let paths: Vec<&PathBuf> = matches.get_many("paths").into_iter().flatten().collect();
    let (folder, text) = (&Folder::around(paths[0])?, |name| matches.get_one::<String>(name).map(String::as_str));
    let flags =
        shlex::split(text("flags").unwrap_or_default()).ok_or("tdlc: error: a quote is not closed in --flags\n")?;
    let flags: Vec<OsString> = flags.into_iter().map(OsString::from).collect();
    let (mut chosen, mut is_whole) = (Vec::new(), false);
    for path in paths {
        let whole = path.canonicalize().map_err(|error| cannot("read", Some(path), &error))?;
        let within: Vec<_> = folder.files(&TESTS).into_iter().filter(|test| test.starts_with(&whole)).collect();
        let is_root = whole == folder.root || whole.extension().is_some_and(|extension| extension == "tdl");
        if within.is_empty() && !is_root {
            return Err(format!("tdlc: error: `{}` holds no test of `{}`\n", path.display(), folder.root.display()));
        }
        is_whole |= is_root;
        chosen.extend(within);
    }
    chosen =
        if is_whole { folder.files(&TESTS) } else { Vec::from_iter(std::collections::BTreeSet::from_iter(chosen)) };

    let tests = parallel::map(&chosen, |path| run_file(folder, path, &flags));
    let mut report: String = tests.iter().map(|test| &*test.failures).collect();
    let mut failed = tests.iter().filter(|test| !test.failures.is_empty()).count();
    let snapshots = snapshots(folder, &tests, is_whole);
    let markdown = matches.get_one::<PathBuf>("markdown").map(|path| Some(&**path).filter(|it| *it != Path::new("-")));
    if let Some(path) = markdown {
        let review = review::markdown(folder, &snapshots, text("since"))?;
        files::write(path, review.as_bytes()).map_err(|error| cannot("write", path, &error))?;
    }
    let blesses = matches.get_flag("bless");
    let changed = if flags.is_empty() { settle(folder, &snapshots, is_whole, blesses, &mut report)? } else { 0 };

    let (mut count, lists) = (tests.len(), matches.get_flag("coverage"));
    for (index, configuration) in folder.configurations.iter().enumerate() {
        let mut more = Vec::new();
        if matches.get_flag("conformance") {
            let results = conformance(configuration, &flags, lists, &mut report)?;
            (count, failed) = (count + results.len(), failed + results.iter().filter(|it| it.is_none()).count());
            more.extend(results.into_iter().flatten());
        }
        let own = tests.iter().filter_map(|test| Some(&test.outcomes.get(index)?.as_ref()?.selected));
        if is_whole || lists {
            report += &summaries::coverage(configuration, &Vec::from_iter(own.chain(&more)), lists);
        }
    }
    let (verb, advice) =
        if blesses { ("blessed", "") } else { ("changed", "; if that is right, run `tdlc test --bless`") };
    let advice = if changed == 0 { "" } else { advice };
    report +=
        &format!("{}, {failed} failed, {} {verb}{advice}\n", counted(count, "test"), counted(changed, "snapshot"));
    match markdown {
        Some(None) => crate::say(&report),
        _ => crate::print(&report)?,
    }
    if failed == 0 && (changed == 0 || blesses) { Ok(()) } else { Err(String::new()) }
}

/// Records the snapshots that a folder lacks, and changes none. The error is ready to print.
pub fn record_missing(root: &Path, own: &[PathBuf]) -> Result<(), String> {
    let folder = &Folder::around(root)?;
    let tests: Vec<Test> =
        own.iter().filter_map(|path| Some(run_file(folder, &path.canonicalize().ok()?, &[]))).collect();
    let snapshots = snapshots(folder, &tests, folder.files(&TESTS).len() == tests.len());
    snapshots.iter().filter(|it| !it.path.exists()).try_for_each(|snapshot| snapshot.settle(true).map(drop))
}

fn run_file(folder: &Folder, path: &Path, flags: &[OsString]) -> Test {
    let mut test = Test { path: path.into(), name: folder.name(path), outcomes: Vec::new(), failures: String::new() };
    let (name, targets) = (&test.name, Vec::from_iter(folder.configurations.iter().map(|it| &*it.name)));
    let read = target_file::text_of(Some(path)).map_err(|error| (1, error.to_string()));
    let (directives, text) = match read.and_then(|text| Ok((Directives::read(&text, &targets)?, text))) {
        Ok(read) => read,
        Err((line, why)) => return Test { failures: format!("FAILED {name}:{line}: {why}\n"), ..test },
    };
    for configuration in &folder.configurations {
        let target = &configuration.name;
        let is_wanted = directives.targets.as_ref().map_or(!configuration.on_request, |own| own.contains(target));
        let outcome =
            is_wanted.then(|| Case { path, text: &text, directives: &directives, configuration, flags }.run());
        let outcome = outcome.and_then(|outcome| {
            outcome.map_err(|why| test.failures += &format!("FAILED {name} on {target}: {}\n", why.trim_end())).ok()
        });
        for (line, why) in outcome.iter().flat_map(|outcome| &outcome.broken) {
            test.failures += &format!("FAILED {name}:{line} on {target}: {why}\n");
        }
        test.outcomes.push(outcome);
    }
    test
}

/// Of the tests that have not failed. The ledger needs every test of the folder.
fn snapshots(folder: &Folder, tests: &[Test], is_whole: bool) -> Vec<Snapshot> {
    let (configurations, mut all) = (&folder.configurations, Vec::new());
    let summary =
        |name: &str, text| Snapshot { path: folder.root.join(format!("{name}.snap")), source: name.into(), text };
    all.extend(is_whole.then(|| summary("orders", summaries::orders(configurations))));
    if is_whole && tests.iter().all(|test| test.failures.is_empty()) {
        let rows: Vec<_> =
            tests.iter().map(|it| (&*it.name, it.outcomes.iter().map(Option::as_ref).collect())).collect();
        all.push(summary("ledger", summaries::ledger(configurations, &rows)));
    }
    for test in tests.iter().filter(|test| test.failures.is_empty()) {
        let shown =
            configurations.iter().zip(&test.outcomes).filter_map(|(on, it)| Some((&*on.name, &*it.as_ref()?.shown)));
        let text = summaries::sections(shown);
        all.push(Snapshot { path: test.path.with_added_extension("snap"), source: test.name.clone(), text });
    }
    all
}

/// Compares or blesses the snapshots, and gives how many differ. One whose test is gone counts too.
fn settle(
    folder: &Folder,
    all: &[Snapshot],
    is_whole: bool,
    blesses: bool,
    report: &mut String,
) -> Result<usize, String> {
    let mut changed = 0;
    for snapshot in all {
        if let Some(diff) = snapshot.settle(blesses)? {
            let name = folder.name(&snapshot.path);
            *report += &if blesses { format!("blessed {name}\n") } else { format!("CHANGED {name}\n{diff}\n") };
            changed += 1;
        }
    }
    let stored = if is_whole { folder.files(&[".ll.snap", ".c.snap"]) } else { Vec::new() };
    for path in stored.into_iter().filter(|path| !path.with_extension("").exists()) {
        *report +=
            &format!("{} {}: its test is gone\n", if blesses { "removed" } else { "CHANGED" }, folder.name(&path));
        if blesses {
            std::fs::remove_file(&path).map_err(|error| cannot("remove", Some(&path), &error))?;
        }
        changed += 1;
    }
    Ok(changed)
}

/// For each built-in program that passes, what it has used if that is wanted. The IR of one that fails is kept for the author.
fn conformance(
    configuration: &Configuration,
    flags: &[OsString],
    covers: bool,
    report: &mut String,
) -> Result<Vec<Option<Selected>>, String> {
    let (options, target) = (configuration.options(flags)?, &configuration.name);
    let (programs, left_out) = tdlc_conformance::suite(configuration.subtarget);
    report.extend(left_out.iter().map(|note| format!("left out on {target}: {note}\n")));
    let results = parallel::map(&programs, |program| {
        let ir = program.ir();
        let selected = covers.then(|| case::selected(configuration, &options, ir.as_bytes())).transpose()?;
        let ended = case::simulate(configuration, &options, ir.as_bytes())?.outcome;
        match ended.end {
            End::Exit(0) => Ok(selected.unwrap_or_default()),
            End::Exit(number) if let Some(check) = program.checks.get(usize::from(number) - 1) => {
                Err(format!("a wrong result from {check}"))
            }
            _ => Err(format!("the program {}", case::ending(&ended))),
        }
    });
    let mut kept = None;
    for (program, why) in programs.iter().zip(&results).filter_map(|(program, it)| Some((program, it.as_ref().err()?)))
    {
        let folder = if let Some(folder) = &kept { folder } else { kept.insert(crate::temporary_folder()?.keep()) };
        let path = folder.join(program.name.replace(", ", "-").replace(' ', "-") + ".ll");
        files::write(Some(&path), program.ir().as_bytes()).map_err(|error| cannot("write", Some(&path), &error))?;
        let (name, why, path) = (&program.name, why.trim_end(), path.display());
        *report += &format!("FAILED conformance ({name}) on {target}: {why}\nnote: the program is in {path}\n");
    }
    Ok(results.into_iter().map(Result::ok).collect())
}
