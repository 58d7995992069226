//! Loads a user's description. An `include` is sought beside the file that holds it, then among the built-in files.

use std::fs;
use std::io::{self, IsTerminal};
use std::path::{Component, Path, PathBuf};

use tdl_language::Source;
use tdl_tables::Target;

/// What the paths of built-in files start with, in messages.
const BUILT_IN: &str = "<built-in>/";

/// The error is ready to print.
pub fn load(path: &Path) -> Result<&'static Target, String> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let root = from_disk(path, &name).map_err(|error| crate::cannot("read", Some(path), &error))?;
    tdl_language::load(root, &mut include).map_err(|mistakes| mistakes.render(io::stderr().is_terminal()) + "\n")
}

fn include(from: &Source, name: &str) -> Result<Source, String> {
    let beside = |path: &str| Path::new(path).with_file_name("").join(name);
    let found = match from.path.strip_prefix(BUILT_IN) {
        Some(path) => built_in(&beside(path)),
        None => match from_disk(&beside(&from.path), name) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            read => Some(read.map_err(|error| format!("cannot read `{name}`: {error}"))?),
        },
    };
    let missing = || format!("there is no `{name}` beside this file or among the built-in ones");
    found.or_else(|| built_in(Path::new(name))).ok_or_else(missing)
}

/// The path is made canonical, so that a file included by two routes is one file.
fn from_disk(path: &Path, name: &str) -> io::Result<Source> {
    let text = fs::read_to_string(path)?;
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    Ok(Source { path: path.to_string_lossy().into_owned(), name: name.to_owned(), text })
}

fn built_in(path: &Path) -> Option<Source> {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(plain.pop()),
            other => plain.push(other),
        }
    }
    let (path, text) = tdlc_targets::SOURCES.iter().find(|source| Path::new(source.0) == plain)?;
    Some(Source { path: format!("{BUILT_IN}{path}"), name: (*path).to_owned(), text: (*text).to_owned() })
}
