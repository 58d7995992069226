//! `tdlc` without a subcommand: one module of IR becomes assembly or an object.

use std::io::{self, IsTerminal};
use std::path::Path;

use tdlc_codegen::{FileType, Note, Output};

use crate::arguments::Compile;
use crate::terminal::{cannot, say};
use crate::{bitcode, files, panics, statistics, target_file};

/// The error is ready to print.
pub fn compile(request: &Compile) -> Result<(), String> {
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
pub fn translate(request: &Compile) -> Result<(Vec<u8>, Output), String> {
    let input = request.input.as_deref();
    if input.is_none() && io::stdin().is_terminal() {
        return Err("tdlc: error: no input; name a .ll file or pipe one in (see --help)\n".into());
    }
    let targets = &target_file::chosen(request.target_file.as_deref())?;
    let text = files::read(input).map_err(|error| cannot("read", input, &error))?;
    let name = input.map_or("<stdin>".into(), Path::to_string_lossy);
    let text = bitcode::as_text(&name, text)?;
    let compiled = compile_text(&text, targets, &request.options, &|diagnostic| diagnostic.render(&name))?;
    Ok((text, compiled))
}

/// Compiles IR that a front end made from the file `name`. The user never sees it, so errors give no place in it, and
/// where they advise a flag, it follows `to_pass`.
pub fn compile_unseen(
    text: &[u8],
    targets: &[&'static tdl_tables::Target],
    options: &tdlc_codegen::Options,
    name: &str,
    to_pass: &str,
) -> Result<Output, String> {
    compile_text(text, targets, options, &|mut diagnostic| {
        diagnostic.place = None;
        diagnostic.render(name).replace("pass -harmless=", &format!("{to_pass}-harmless="))
    })
}

pub fn compile_text(
    text: &[u8],
    targets: &[&'static tdl_tables::Target],
    options: &tdlc_codegen::Options,
    render: &dyn Fn(tdlc_codegen::Diagnostic) -> String,
) -> Result<Output, String> {
    let mut note = |note| match note {
        Note::Warning(message) => say(&format!("tdlc: warning: {message}\n")),
        Note::Dump(text) => say(&text),
    };
    let compiled = tdlc_codegen::compile(text, targets, options, &mut note);
    options.controls.timings.iter().for_each(|timings| say(&timings.to_string()));
    compiled.map_err(|diagnostic| {
        let place = panics::place(&diagnostic.message).unwrap_or_default();
        render(diagnostic) + &place
    })
}
