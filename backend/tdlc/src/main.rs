//! The `tdlc` command. It alone touches files, processes and the terminal.

mod arguments;
mod files;
mod included;
mod libraries;
mod listing;
mod llc_flags;
mod processor;
mod program;
mod statistics;
mod subcommands;
mod table;
mod target_file;

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Mutex;

use arguments::{Compile, Request};
use tdlc_codegen::{FileType, Note, Output};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The message and the place in our source of each panic.
static PANICS: Mutex<Vec<(String, String)>> = Mutex::new(Vec::new());

fn main() -> ExitCode {
    // Running out of memory is a failure like any other, where Rust says so and aborts.
    _ = signal_hook::flag::register_conditional_shutdown(
        signal_hook::consts::SIGABRT,
        1,
        std::sync::Arc::new(true.into()),
    );
    let done = match arguments::parse(std::env::args_os()) {
        Ok(Request::Compile(request)) => compile(&request),
        Ok(Request::Subcommand(subcommand, matches)) => (subcommand.run)(&matches),
        Err(mistake) if mistake.use_stderr() => Err(format!("tdlc: {mistake}")),
        Err(help) => files::write(None, help.to_string().as_bytes()).map_err(|error| cannot("write", None, &error)),
    };
    match done {
        Ok(()) => ExitCode::SUCCESS,
        Err(report) => {
            say(&report);
            ExitCode::FAILURE
        }
    }
}

/// The error is ready to print.
fn compile(request: &Compile) -> Result<(), String> {
    let output = request.output.as_deref();
    if output.is_none()
        && !request.discards
        && request.options.file_type == FileType::Object
        && io::stdout().is_terminal()
    {
        return Err("tdlc: error: an object is not for a terminal; name a file with -o\n".into());
    }
    let (text, compiled) = translate(request)?;
    if let Some(path) = request.statistics.as_deref() {
        let figures = statistics::write(&compiled);
        files::write(Some(path), figures.as_bytes()).map_err(|error| cannot("write", Some(path), &error))?;
    }
    if let (Some(path), Some(report)) = (request.stack_usage.as_deref(), &compiled.stack_usage) {
        let path = Some(path).filter(|path| path.as_os_str() != "-");
        files::write(path, report).map_err(|error| cannot("write", path, &error))?;
    }
    if request.discards {
        return Ok(());
    }
    let written = files::write(output, &compiled.bytes).map_err(|error| cannot("write", output, &error));
    // The process is about to end, which frees them sooner.
    std::mem::forget((text, compiled));
    written
}

/// The input, and what it compiles to. The error is ready to print.
fn translate(request: &Compile) -> Result<(Vec<u8>, Output), String> {
    let input = request.input.as_deref();
    if input.is_none() && io::stdin().is_terminal() {
        return Err("tdlc: error: no input; name a .ll file or pipe one in (see --help)\n".into());
    }
    let described = request.target_file.as_deref().map(target_file::find).transpose()?;
    let targets = if described.is_some() { described.as_slice() } else { tdlc_targets::ALL };
    let text = files::read(input).map_err(|error| cannot("read", input, &error))?;
    let name = input.map_or("<stdin>".into(), Path::to_string_lossy);
    let compiled = compile_text(&text, targets, &request.options, &|diagnostic| diagnostic.render(&name))?;
    Ok((text, compiled))
}

fn compile_text(
    text: &[u8],
    targets: &[&'static tdl_tables::Target],
    options: &tdlc_codegen::Options,
    render: &dyn Fn(tdlc_codegen::Diagnostic) -> String,
) -> Result<Output, String> {
    let mut note = |note| match note {
        Note::Warning(message) => say(&format!("tdlc: warning: {message}\n")),
        Note::Dump(text) => say(&text),
    };
    record_panics();
    let compiled = tdlc_codegen::compile(text, targets, options, &mut note);
    drop(std::panic::take_hook());
    options.controls.timings.iter().for_each(|timings| say(&timings.to_string()));
    compiled.map_err(|diagnostic| {
        let place = panic_place(&diagnostic.message).unwrap_or_default();
        render(diagnostic) + &place
    })
}

/// The compiler turns a panic into an error, so the panic itself stays quiet unless a backtrace is wanted.
fn record_panics() {
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if let (Some(message), Some(place), Ok(mut panics)) = (panic.payload_as_str(), panic.location(), PANICS.lock())
        {
            panics.push((message.to_owned(), place.to_string()));
        }
        if std::env::var_os("RUST_BACKTRACE").is_some_and(|wanted| wanted != "0") {
            usual(panic);
        }
    }));
}

fn panic_place(message: &str) -> Option<String> {
    let panics = PANICS.lock().ok()?;
    let (_, place) = panics.iter().find(|panic| message.contains(&panic.0))?;
    Some(format!("note: raised at {place}, in tdlc {}\n", env!("CARGO_PKG_VERSION")))
}

fn cannot(verb: &str, path: Option<&Path>, error: &io::Error) -> String {
    let stream = if verb == "read" { "standard input" } else { "standard output" };
    let name = path.map_or(stream.to_owned(), |path| format!("`{}`", path.display()));
    format!("tdlc: error: cannot {verb} {name}: {error}\n")
}

/// Writes a report to standard output. The error is ready to print.
fn print(text: &str) -> Result<(), String> {
    files::write(None, text.as_bytes()).map_err(|error| cannot("write", None, &error))
}

fn temporary_folder() -> Result<tempfile::TempDir, String> {
    let made = tempfile::Builder::new().prefix("tdlc-").tempdir();
    made.map_err(|error| format!("tdlc: error: cannot make a temporary folder: {error}\n"))
}

/// If standard error is closed, there is nobody to tell.
fn say(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}
