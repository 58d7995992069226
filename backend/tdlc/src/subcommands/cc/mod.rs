//! `tdlc cc`: a stand-in for the C compiler in a build.
//!
//! Build systems use hundreds of flags, and only clang knows what all of them mean. So clang is asked what it would
//! run, and each step of that plan is run from here: as it is, except that tdlc makes the code and assembles. The
//! commonest command, one file to one object, is done [without asking](direct).

mod backend_flags;
pub mod clang;
mod direct;
mod front_end;
mod merged_link;
mod own_link;
mod plan;
mod steps;
mod whole_program;

use direct::Direct;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgMatches, Command, value_parser};

use super::Subcommand;
use crate::{cannot, files};
use steps::Runner;

pub const SUBCOMMAND: Subcommand =
    Subcommand { name: "cc", about: "Compile, assemble and link C, with clang's flags", arguments, run };

/// How deep response files may name one another, and how many words they may come to.
const MAX_RESPONSE_DEPTH: usize = 32;
const MAX_WORDS: usize = 1 << 20;

const FLAGS: &str = "\
Flags beyond clang's:
  --clang=PROGRAM         The front end [default: $TDLC_CLANG, or clang or the newest clang-N on PATH]
  --target-file=FILE.tdl  Use this description; --target then names the triple that stands in for it
  -fuse-ld=tdlc           Link with `tdlc link`, whose flags -Wl, passes on; the default for a CPU of your own
  -Xtdlc FLAG             Pass a flag to the backend, such as -Xtdlc -disable-pass=outline

Example:
  tdlc cc --target=TRIPLE -mcpu=CPU -Oz -c main.c";

fn arguments(command: Command) -> Command {
    let words = Arg::new("words").value_name("ARGUMENT").num_args(0..).value_parser(value_parser!(OsString));
    command.arg(words.help("Flags and files, as clang takes them")).after_help(FLAGS)
}

/// The command line, with our own flags taken out.
#[derive(Default)]
struct Line {
    clang: Option<OsString>,
    for_clang: Vec<OsString>,
    for_backend: Vec<OsString>,
    /// Whether `-fuse-ld=tdlc` was given.
    links_itself: bool,
}

fn run(matches: &ArgMatches) -> Result<(), String> {
    let mut words = Vec::new();
    for word in matches.get_many::<OsString>("words").into_iter().flatten() {
        expand(word.clone(), 0, &mut words)?;
    }
    let line = Line::new(words)?;
    let has = |flag: &str| line.for_clang.iter().any(|word| word == flag);
    if has("--help") {
        return crate::print(&SUBCOMMAND.command().render_help().to_string());
    }
    let clang = clang::find(line.clang.clone())?;
    let mut runner = Runner::new(crate::arguments::compile_flags(line.for_backend.clone())?, has("-v"))?;
    if let Some(direct) = Direct::new(&clang, &line.for_clang)
        && runner.run_directly(&direct)?
    {
        return Ok(());
    }
    let folder = crate::temporary_folder()?;
    let plan = if has("-###") { None } else { plan::ask(&clang, &line.for_clang, folder.path(), has("-v"))? };
    let Some(mut jobs) = plan else {
        // It was a question, such as `--version` or `-print-file-name`.
        crate::outside::run_program(&clang, &line.for_clang)?;
        let version = format!("Backend: tdlc {}\n", env!("CARGO_PKG_VERSION"));
        return if has("--version") { crate::print(&version) } else { Ok(()) };
    };
    runner.folder = Some(folder);
    jobs.iter_mut().for_each(|job| runner.define_macros(job));
    let names_linker =
        |word: &OsString| ["-fuse-ld=", "--ld-path="].iter().any(|it| word.to_string_lossy().starts_with(it));
    let is_linking = !has("-c") && !has("-S") && jobs.last().is_some_and(steps::is_outside);
    if is_linking && (line.links_itself || runner.is_new_cpu() && !line.for_clang.iter().any(names_linker)) {
        own_link::take_over(&mut jobs, &line.for_clang, runner.request.target_file.as_deref())?;
    } else if is_linking && jobs.last().is_some_and(|link| whole_program::is_wanted(link, &line.for_clang)) {
        let triple = line.for_clang.iter().rev().find_map(|word| word.to_str()?.strip_prefix("--target="));
        let has_vectors = triple.is_some_and(|triple| runner.has_vectors(triple));
        let level = line.for_clang.iter().rfind(|word| word.as_encoded_bytes().starts_with(b"-O"));
        runner.merging =
            Some(whole_program::Merging { clang, has_vectors, is_for_size: level.is_some_and(|it| it == "-Oz") });
    }
    runner.run(&jobs)
}

impl Line {
    fn new(words: Vec<OsString>) -> Result<Line, String> {
        let (mut line, mut words) = (Line::default(), words.into_iter());
        while let Some(word) = words.next() {
            let text = word.to_str().unwrap_or_default();
            let (name, joined) = text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value.into())));
            let mut value =
                || joined.clone().or_else(|| words.next()).ok_or(format!("tdlc: error: {name} needs a value\n"));
            match name {
                "--clang" => line.clang = Some(value()?),
                "--target-file" | "-target-file" => line.for_backend.extend(["--target-file".into(), value()?]),
                "-fuse-ld" if text == "-fuse-ld=tdlc" => line.links_itself = true,
                "-flto" if text == "-flto=thin" => line.for_clang.push("-flto=full".into()),
                "-Xtdlc" => line.for_backend.push(value()?),
                _ => line.for_clang.push(word),
            }
        }
        Ok(line)
    }
}

/// Appends a word, or the words of the response file that it names. As in GCC, `@name` without such a file is a word.
fn expand(word: OsString, depth: usize, out: &mut Vec<OsString>) -> Result<(), String> {
    let path =
        word.as_encoded_bytes().strip_prefix(b"@").map(|name| PathBuf::from(crate::outside::from_bytes(name.to_vec())));
    let Some(path) = path.as_deref().filter(|path| Path::exists(path)) else {
        out.push(word);
        return Ok(());
    };
    if depth == MAX_RESPONSE_DEPTH || out.len() > MAX_WORDS {
        return Err(format!("tdlc: error: response files nest too deeply or are too long, at `{}`\n", path.display()));
    }
    let bytes = files::read(Some(path)).map_err(|error| cannot("read", Some(path), &error))?;
    let text = tdlc_ir::decode_text(&bytes);
    let mut rest = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
    while let Some(word) = plan::next_word(&mut rest) {
        expand(word, depth + 1, out)?;
    }
    Ok(())
}
