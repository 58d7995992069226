//! Chooses a CPU and features by flags alone, for the subcommands that have no module to take them from.

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches};
use tdl_tables::{Features, Goal, Origin, Requires, Subtarget, Target};

use crate::target_file;

pub fn arguments() -> [Arg; 5] {
    let value = |name, what, help: &'static str| Arg::new(name).long(name).value_name(what).help(help);
    let features = value("mattr", "+A,-B", "Turn features on or off");
    [
        target_file::argument(),
        value("mtriple", "TRIPLE", "Take the default CPU and the features of this triple"),
        value("mcpu", "CPU", "The CPU [default: the triple's, or that of the description's first triple]"),
        features.action(ArgAction::Append).value_delimiter(',').allow_hyphen_values(true),
        value("target-abi", "ABI", "Take the features of this ABI"),
    ]
}

/// The error is ready to print.
pub fn chosen(matches: &ArgMatches) -> Result<Subtarget, String> {
    let target = target_file::find(matches.get_one::<PathBuf>("target").expect("it is required"))?;
    let text = |name| matches.get_one::<String>(name).map(String::as_str);
    let lacks = |what: &str, name: &str, known: &mut dyn Iterator<Item = &str>| {
        let known = known.collect::<Vec<_>>().join(", ");
        let known = if known.is_empty() { "none" } else { &known };
        format!("tdlc: error: `{}` has no {what} `{name}`; it has {known}\n", target.name)
    };
    let (mut cpu, mut features) = (target.triples.iter().find_map(|triple| triple.cpu), Features::default());
    if let Some(triple) = text("mtriple") {
        let mut served = target.triples.iter().filter(|it| it.cpu.is_some()).map(|it| it.pattern);
        let found = target.for_triple(&triple.to_ascii_lowercase());
        let found = found.ok_or_else(|| lacks("triple", triple, &mut served))?;
        (cpu, features) = (Some(found.0), found.1);
    }
    let named = |name| target.cpus.iter().find(|cpu| cpu.name == name);
    let cpu = match text("mcpu") {
        Some(name) => Some(named(name).ok_or_else(|| lacks("CPU", name, &mut target.cpus.iter().map(|it| it.name)))?),
        None => cpu.and_then(named).or(target.cpus.first()),
    };
    features.0 |= cpu.map_or(0, |cpu| cpu.features.0);
    if let Some(name) = text("target-abi") {
        let abi = target.abis.iter().find(|abi| abi.0 == name);
        features.0 |= abi.ok_or_else(|| lacks("ABI", name, &mut target.abis.iter().map(|abi| abi.0)))?.1.0;
    }
    for change in matches.get_many::<String>("mattr").into_iter().flatten().filter(|change| !change.is_empty()) {
        let name = change.strip_prefix(['+', '-']).unwrap_or(change);
        let changed = target.with_feature(features, name, !change.starts_with('-'));
        features = changed.ok_or_else(|| lacks("feature", name, &mut target.features.iter().map(|it| it.name)))?;
    }
    Ok(Subtarget { target, cpu: cpu.map_or("generic", |cpu| cpu.name), features })
}

pub fn feature_names(target: &Target, features: Features) -> impl Iterator<Item = &'static str> {
    target.features.iter().enumerate().filter(move |(index, _)| features.0 >> index & 1 != 0).map(|it| it.1.name)
}

/// What `-mattr` would have to say for a requirement to hold.
pub fn lacking(subtarget: Subtarget, requires: Requires) -> String {
    let Subtarget { target, features, .. } = subtarget;
    let on = feature_names(target, Features(requires.all.0 & !features.0)).map(|name| format!("+{name}"));
    let off = feature_names(target, Features(requires.none.0 & features.0)).map(|name| format!("-{name}"));
    on.chain(off).collect::<Vec<_>>().join(",")
}

pub fn goal_name(goal: Goal) -> &'static str {
    match goal {
        Goal::Speed => "speed",
        Goal::Size => "optsize",
        Goal::MinSize => "minsize",
    }
}

pub fn place(origin: Origin) -> String {
    format!("{}:{}", origin.file, origin.line)
}
