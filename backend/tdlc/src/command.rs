//! Runs the command line: a subcommand if its first word names one, and else the compiler.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use clap::ArgMatches;
use tdl_tables::Target;

use crate::arguments::{Compile, command, compile_request, matches};
use crate::subcommands::{self, Subcommand, rustc, with_subcommands};
use crate::terminal::{print, say};
use crate::{compile, panics, target_file};

/// The whole `tdlc` command, with these as its built-in targets. A lone target also takes IR that was made for a
/// stand-in triple.
pub fn main(targets: &[&'static Target]) -> ExitCode {
    target_file::build_in(targets);
    panics::record();
    // Running out of memory is a failure like any other, where Rust says so and aborts.
    _ = signal_hook::flag::register_conditional_shutdown(signal_hook::consts::SIGABRT, 1, Arc::new(true.into()));
    let done = std::panic::catch_unwind(|| match parse(std::env::args_os()) {
        Ok(Request::Link(linker)) => rustc::link(&linker, std::env::args_os().skip(1)),
        Ok(Request::Compile(request)) => compile::compile(&request),
        Ok(Request::Subcommand(subcommand, matches)) => (subcommand.run)(&matches),
        Err(mistake) if mistake.use_stderr() => Err(format!("tdlc: {mistake}")),
        Err(help) => print(&help.to_string()),
    });
    match done.unwrap_or_else(|_| Err(panics::last())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(report) => {
            say(&report);
            ExitCode::FAILURE
        }
    }
}

/// What the user asked for.
enum Request {
    Compile(Box<Compile>),
    Subcommand(&'static Subcommand, ArgMatches),
    /// To be rustc's linker, in front of this one.
    Link(OsString),
}

/// The error may also be a request for help or for the version.
fn parse(words: impl Iterator<Item = OsString>) -> Result<Request, clap::Error> {
    let mut words: Vec<_> = words.collect();
    if words.get(1).is_some_and(|word| rustc::is_compiler(word)) && words.len() > 2 {
        words.insert(1, "rustc".into());
    } else if let Some(linker) = std::env::var_os(rustc::LINKER) {
        return Ok(Request::Link(linker));
    }
    // Some build systems take a compiler as one word. CMake keeps only the first of `tdlc cc` to compile assembly.
    let is_linked = words.first().is_some_and(|it| Path::new(it).file_stem().is_some_and(|name| name == "tdlc-cc"));
    let is_plain = words.get(1).is_some_and(|word| subcommands::named(word).is_none());
    let takes_any = |flag: &OsString| ["-o", "-mattr", "--mattr"].iter().any(|name| flag == name);
    let has_dash_c =
        words.windows(2).take_while(|pair| pair[1] != "--").any(|pair| pair[1] == "-c" && !takes_any(&pair[0]));
    if is_linked || is_plain && has_dash_c {
        words.insert(1, "cc".into());
    }
    // Their flags are clang's and rustc's, so they go on unread.
    if words.get(1).is_some_and(|word| word == "cc" || word == "rustc" && words.len() > 3) {
        words.insert(2, "--".into());
    }
    if let Some(subcommand) = words.get(1).and_then(|word| subcommands::named(word)) {
        let matches = matches(subcommand.command(), words.into_iter().skip(1))?;
        return Ok(Request::Subcommand(subcommand, matches));
    }
    let mut command = command();
    if words.iter().any(|word| ["-h", "--h", "-help", "--help"].iter().any(|help| word == help)) {
        command = with_subcommands(command);
    }
    Ok(Request::Compile(Box::new(compile_request(&matches(command, words.into_iter())?))))
}
