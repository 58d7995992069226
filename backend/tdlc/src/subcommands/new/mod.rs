//! `tdlc new`: a description to start from, which is the tutorial's CPU under another name, with tests around it.

use std::fs;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgMatches, Command, value_parser};

use super::Subcommand;
use crate::{cannot, files};

pub const SUBCOMMAND: Subcommand =
    Subcommand { name: "new", about: "Write a small, working description and its tests to start from", arguments, run };

/// What is put beside the description, unless it is there already.
const STARTERS: [(&str, &str); 3] = [
    ("tests/first.ll", include_str!("first.ll")),
    ("tests/program.ll", include_str!("program.ll")),
    ("ci.sh", include_str!("ci.sh")),
];

fn arguments(command: Command) -> Command {
    let name = Arg::new("name").value_name("NAME").value_parser(value_parser!(PathBuf)).default_value("mycpu");
    command.arg(name.help("The CPU's name; the file is NAME.tdl, and may be in another folder, which is made"))
}

fn run(matches: &ArgMatches) -> Result<(), String> {
    let given = matches.get_one::<PathBuf>("name").expect("it has a default");
    let has_extension = given.extension().is_some_and(|extension| extension == "tdl");
    let path = if has_extension { given.clone() } else { given.with_added_extension("tdl") };
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-');
    if !name.starts_with(|first: char| first.is_ascii_alphanumeric()) || !name.chars().all(is_plain) {
        let rule = "a name is made of ASCII letters, digits, `_` and `-`, and starts with a letter or a digit";
        return Err(format!("tdlc: error: `{}` cannot name a CPU: {rule}\n", given.display()));
    }
    create(&path, &description(&name))?;
    let mut written = vec![path.display().to_string()];
    let mut tests = Vec::new();
    for (file, text) in STARTERS.map(|(file, text)| (path.with_file_name(file), text)) {
        if !file.exists() {
            create(&file, &text.replace("NAME", &name))?;
            written.push(file.display().to_string());
            tests.extend(file.extension().is_some_and(|extension| extension == "ll").then_some(file));
        }
    }
    // Another description in the folder may be at fault, which is no reason to fail.
    if !tests.is_empty() && super::test::record_missing(&path, &tests).is_ok() {
        written.push("their snapshots".into());
    }
    crate::print(&format!("Wrote {}.\nAfter each change to the description, run `tdlc test`.\n", written.join(", ")))
}

/// A script is made executable.
fn create(path: &Path, text: &str) -> Result<(), String> {
    let made = fs::create_dir_all(path.with_file_name("")).and_then(|()| files::create(path, text.as_bytes()));
    #[cfg(unix)]
    let made = made.and_then(|()| match text.starts_with("#!") {
        true => fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755)),
        false => Ok(()),
    });
    made.map_err(|error| cannot("create", Some(path), &error))
}

fn description(name: &str) -> String {
    let is_starter = |root: &&str| *root == tdlc_targets::STARTER;
    let target = tdlc_targets::ALL[tdlc_targets::ROOTS.iter().position(is_starter).expect("it is built in")];
    let source = tdlc_targets::SOURCES.iter().find(|source| is_starter(&source.0)).expect("it is built in").1;
    // A number of its own, far above the assigned ones, keeps its objects from being taken for another CPU's.
    let hash = name.bytes().fold(0u16, |hash, byte| hash.wrapping_mul(251).wrapping_add(byte.into()));
    let text = source.replace(&format!("{:#x}", target.elf.machine), &format!("{:#x}", 0xc000 | hash));
    // Each piece is renamed by itself, since the new name may hold the old one.
    let triple = format!("\"{}-*\"", target.name);
    let pieces = text.split(&triple).map(|piece| {
        let shouted = name.to_ascii_uppercase().replace('-', "_");
        let parts = piece.split(target.name).map(|part| part.replace(&target.name.to_ascii_uppercase(), &shouted));
        parts.collect::<Vec<_>>().join(name)
    });
    pieces.collect::<Vec<_>>().join(&format!("\"{}-*\"", name.to_ascii_lowercase()))
}
