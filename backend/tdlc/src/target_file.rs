//! Loads a user's description. An `include` is sought beside the file that holds it, then among the built-in files.

use std::fs;
use std::io::{self, IsTerminal};
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use clap::{Arg, value_parser};
use tdl_language::Source;
use tdl_tables::Target;

/// What the paths of built-in files start with, in messages.
pub const BUILT_IN: &str = "<built-in>/";

static BAKED: OnceLock<Vec<&'static Target>> = OnceLock::new();

/// Makes these the targets that this command has without a file.
pub fn build_in(targets: &[&'static Target]) {
    BAKED.get_or_init(|| targets.to_vec());
}

pub fn baked() -> &'static [&'static Target] {
    BAKED.get().map_or(tdlc_targets::ALL, Vec::as_slice)
}

/// The target that `--target-file` names, or else all that are built in. The error is ready to print.
pub fn chosen(word: Option<&Path>) -> Result<Vec<&'static Target>, String> {
    word.map_or_else(|| Ok(baked().to_vec()), |word| Ok(vec![find(word)?]))
}

/// The argument `target` of a subcommand, a `PathBuf` for [`find`].
pub fn argument() -> Arg {
    let argument = Arg::new("target").value_name("TARGET").value_parser(value_parser!(PathBuf)).required(true);
    argument.help("The name of a built-in target, or a .tdl file")
}

/// The built-in target of this name, or else the description in this file. The error is ready to print.
pub fn find(word: &Path) -> Result<&'static Target, String> {
    match baked().iter().chain(tdlc_targets::ALL).find(|target| word.as_os_str() == target.name) {
        Some(target) => Ok(target),
        None => load(word),
    }
}

/// The error is ready to print.
pub fn load(path: &Path) -> Result<&'static Target, String> {
    tdl_language::load(root(path)?, &mut include).map_err(|mistakes| mistakes.render(colour(&io::stderr())) + "\n")
}

/// Where the tools keep what they can make again.
pub fn cache_folder() -> Option<PathBuf> {
    let named = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = named.or_else(|| Some(std::env::home_dir()?.join(".cache")))?;
    Some(fs::canonicalize(&cache).unwrap_or(cache).join("tdlc").join(env!("CARGO_PKG_VERSION")))
}

/// Whether to write to this stream in colour.
pub fn colour(stream: &impl IsTerminal) -> bool {
    let refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    stream.is_terminal() && !refused && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// The first file of the built-in target of this name, or else this file. The error is ready to print.
pub fn root(word: &Path) -> Result<Source, String> {
    let mut roots = tdlc_targets::ALL.iter().zip(tdlc_targets::ROOTS);
    if let Some(source) = roots.find(|root| word.as_os_str() == root.0.name).and_then(|root| built_in(root.1.as_ref()))
    {
        return Ok(source);
    }
    from_disk(word, &word.file_name().unwrap_or_default().to_string_lossy()).map_err(|error| {
        let names: Vec<_> = tdlc_targets::ALL.iter().map(|target| target.name).collect();
        let hint = format!("note: the built-in targets are {}\n", names.join(", "));
        crate::cannot("read", Some(word), &error) + if word.extension().is_none() { &hint } else { "" }
    })
}

pub fn include(from: &Source, name: &str) -> Result<Source, String> {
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

/// What is not UTF-8 or UTF-16 is replaced, which in a comment does no harm.
pub fn text_of(path: Option<&Path>) -> io::Result<String> {
    let bytes = crate::files::read_at_most(path, tdl_language::MAX_FILE_BYTES)?;
    Ok(String::from_utf8_lossy(&tdlc_ir::decode_text(&bytes)).into_owned())
}

/// The path is made canonical, so that a file included by two routes is one file.
fn from_disk(path: &Path, name: &str) -> io::Result<Source> {
    let text = text_of(Some(path))?;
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
