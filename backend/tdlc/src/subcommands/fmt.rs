//! `tdlc fmt`: formats descriptions in place.

use std::path::{Path, PathBuf};
use std::{fs, io};

use clap::{Arg, ArgAction, ArgMatches, value_parser};
use tdl_language::Source;

use super::Subcommand;
use crate::{cannot, files, target_file};

pub const SUBCOMMAND: Subcommand = Subcommand {
    name: "fmt",
    about: "Format descriptions, keeping their comments and line breaks",
    arguments: |command| {
        let paths = Arg::new("paths").value_name("PATH").value_parser(value_parser!(PathBuf)).num_args(1..);
        command.args([
            paths
                .required(true)
                .help("A .tdl file or a folder of them; `-` or a built-in target's name prints instead"),
            Arg::new("check")
                .long("check")
                .action(ArgAction::SetTrue)
                .help("Change nothing; fail if a file would change"),
        ])
    },
    run,
};

fn run(matches: &ArgMatches) -> Result<(), String> {
    let (only_check, mut report) = (matches.get_flag("check"), String::new());
    let mut pending: Vec<PathBuf> = matches.get_many("paths").into_iter().flatten().rev().cloned().collect();
    while let Some(path) = pending.pop() {
        let done =
            if path.is_dir() { inside(&path).map(|paths| pending.extend(paths)) } else { format(&path, only_check) };
        report.extend(done.err());
    }
    if report.is_empty() { Ok(()) } else { Err(report) }
}

/// The descriptions and folders in a folder, last first. A link to a folder could lead round in a circle.
fn inside(folder: &Path) -> Result<Vec<PathBuf>, String> {
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(|error| cannot("read", Some(folder), &error))?;
    paths.retain(
        |path| if path.is_dir() { !path.is_symlink() } else { path.extension().is_some_and(|end| end == "tdl") },
    );
    paths.sort_by(|a, b| b.cmp(a));
    Ok(paths)
}

fn format(path: &Path, only_check: bool) -> Result<(), String> {
    let is_piped = path.as_os_str() == "-";
    let source = if is_piped {
        let text = target_file::text_of(None).map_err(|error| cannot("read", None, &error))?;
        Source { path: "<stdin>".into(), name: String::new(), text }
    } else {
        target_file::root(path)?
    };
    if source.text.contains(char::REPLACEMENT_CHARACTER) && (is_piped || fs::read_to_string(path).is_err()) {
        return Err(format!("{}: error: formatting would lose what is not UTF-8; save it as UTF-8\n", source.path));
    }
    let formatted = tdl_tools::format(source.clone());
    let formatted = formatted.map_err(|mistakes| mistakes.render(target_file::colour(&io::stderr())) + "\n")?;
    let output = Some(path).filter(|_| !is_piped && !source.is_built_in());
    // A file keeps its line ends and its mark, which its author's system or version control may have chosen.
    let has_crlf = source.text.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r'));
    let mark = if source.text.starts_with('\u{feff}') { "\u{feff}" } else { "" };
    let formatted = mark.to_owned() + &if has_crlf { formatted.replace('\n', "\r\n") } else { formatted };
    match (only_check, formatted == source.text) {
        (true, true) => Ok(()),
        (true, false) => Err(first_change(&source, &formatted)),
        (false, true) if output.is_some() => Ok(()),
        (false, _) => {
            let permissions = output.and_then(|path| Some((path, fs::metadata(path).ok()?.permissions())));
            files::rewrite(output, formatted.as_bytes())
                .and_then(|()| permissions.map_or(Ok(()), |(path, old)| fs::set_permissions(path, old)))
                .map_err(|error| cannot("write", output, &error))
        }
    }
}

fn first_change(source: &Source, formatted: &str) -> String {
    let same = source.text.split('\n').zip(formatted.split('\n')).take_while(|(old, new)| old == new).count();
    let [old, new] = [&source.text, formatted].map(|text| text.lines().nth(same).unwrap_or_default());
    format!("{}:{}: error: this is not formatted; run `tdlc fmt`\n-{old}\n+{new}\n", source.path, same + 1)
}
