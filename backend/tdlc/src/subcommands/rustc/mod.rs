//! `tdlc rustc`: stands between cargo and rustc, as `build.rustc-wrapper`.
//!
//! Stable rustc takes no other backend, but it can leave its objects as bitcode for the linker. So a crate for bare
//! metal is compiled that way, and rustc is told that this program is the linker. In that part, it compiles the bitcode
//! and runs the real linker. Build scripts, macros and other targets are left alone.

mod link;

use super::Subcommand;
use crate::outside::{cannot_run, outcome};
use clap::{Arg, ArgMatches, value_parser};
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;

pub use link::{LINKER, link};

pub const SUBCOMMAND: Subcommand =
    Subcommand { name: "rustc", about: "Make the code of a Rust project, as cargo's `rustc-wrapper`", arguments, run };

fn arguments(command: clap::Command) -> clap::Command {
    let words = Arg::new("words").value_name("WORD").num_args(1..).required(true).value_parser(value_parser!(OsString));
    command
        .arg(words.help("rustc's path, and its arguments"))
        .after_help("In .cargo/config.toml:\n  build.rustc-wrapper = \"tdlc\"")
}

/// Whether cargo has put this word first, as it does for a wrapper.
pub fn is_compiler(word: &OsStr) -> bool {
    let name = Path::new(word).file_name().and_then(OsStr::to_str).unwrap_or_default();
    ["rustc", "clippy-driver"].contains(&name.trim_end_matches(std::env::consts::EXE_SUFFIX))
}

/// rustc's arguments.
struct Line(Vec<OsString>);

impl Line {
    /// Each value of a flag, whether it is joined to it or not.
    fn values(&self, flag: &str) -> impl Iterator<Item = &str> {
        let text = |at: usize| self.0.get(at)?.to_str();
        (0..self.0.len()).filter_map(move |at| match text(at)?.strip_prefix(flag)? {
            "" => text(at + 1),
            joined if flag.starts_with("--") => joined.strip_prefix('='),
            joined => Some(joined),
        })
    }

    /// What the last `-C NAME=VALUE` says. It is empty for a bare name.
    fn option(&self, name: &str) -> Option<&str> {
        let options = self.values("-C").map(|option| option.split_once('=').unwrap_or((option, "")));
        options.filter(|option| option.0 == name).last().map(|option| option.1)
    }

    fn is_for_bare_metal(&self) -> bool {
        self.values("--target").any(|target| target.split('-').any(|part| part == "none"))
    }

    /// The static library that it makes for a link outside of rustc, if any.
    fn static_library(&self) -> Option<OsString> {
        self.values("--crate-type").flat_map(|kinds| kinds.split(',')).find(|&kind| kind == "staticlib")?;
        self.values("--emit").flat_map(|kinds| kinds.split(',')).find(|&kind| kind == "link")?;
        let (name, suffix) = (self.values("--crate-name").last()?, self.option("extra-filename").unwrap_or_default());
        Some(Path::new(self.values("--out-dir").last()?).join(format!("lib{name}{suffix}.a")).into())
    }

    /// Those of the user, after the goal: the standard library's functions have been marked for speed.
    fn backend_flags(&self) -> String {
        let level = self.option("opt-level").filter(|level| ["s", "z"].contains(level)).unwrap_or("2");
        format!("-O{level} {}", std::env::var(link::FLAGS).unwrap_or_default())
    }

    /// What is added to it. A later flag overrides an earlier one.
    fn additions(&self) -> Vec<&'static str> {
        let mut flags = vec!["-Clinker-plugin-lto", "-Cembed-bitcode=yes"];
        // These two would otherwise be left to the linker, and not done.
        flags.extend((self.option("lto") == Some("thin")).then_some("-Clto=fat"));
        flags.extend(self.option("incremental").is_none().then_some("-Ccodegen-units=1"));
        // The backend would only take vectors apart again.
        flags.extend(["-Cno-vectorize-loops", "-Cno-vectorize-slp"]);
        // rustc tells by a linker's name how to talk to it.
        let linker = self.option("linker").filter(|_| self.option("linker-flavor").is_none());
        flags.extend(match linker.and_then(|path| Path::new(path).file_stem()?.to_str()?.rsplit('-').next()) {
            Some("gcc" | "cc" | "clang") => Some("-Clinker-flavor=gcc"),
            Some("ld") => Some("-Clinker-flavor=ld"),
            _ => None,
        });
        flags
    }
}

fn run(matches: &ArgMatches) -> Result<(), String> {
    let mut words = matches.get_many::<OsString>("words").into_iter().flatten().cloned();
    let (rustc, line) = (words.next().unwrap_or_default(), Line(words.collect()));
    let mut command = Command::new(&rustc);
    command.args(&line.0);
    if line.is_for_bare_metal() {
        let own =
            std::env::current_exe().map_err(|error| format!("tdlc: error: cannot find tdlc itself: {error}\n"))?;
        command.args(line.additions()).arg(["-Clinker=".as_ref(), own.as_os_str()].into_iter().collect::<OsString>());
        command.env(LINKER, line.option("linker").unwrap_or("rust-lld")).env(link::FLAGS, line.backend_flags());
    }
    outcome(&rustc, command.status().map_err(|error| cannot_run(&rustc, &error))?)?;
    if line.0.last().is_some_and(|word| word == "-vV") {
        // Cargo builds again when this answer changes, and knows nothing else of a wrapper.
        crate::print(&format!("backend: tdlc {}\n", env!("CARGO_PKG_VERSION")))?;
    }
    match line.static_library().filter(|_| line.is_for_bare_metal()) {
        Some(library) => link::compile_in_place(library.as_ref(), &line.backend_flags()),
        None => Ok(()),
    }
}
