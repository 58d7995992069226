//! Why a module cannot be compiled, in a form that a person can act on.

use std::fmt::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::driver::timing::{IDLE, current_pass};
use crate::error::{Error, Result};

/// How many characters of a long line are shown on each side of the place.
const CONTEXT: usize = 60;

/// An error, with its place in the input if it has one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub message: String,
    /// The function that was being compiled.
    pub function: Option<String>,
    /// The line and the column, both from 1.
    pub place: Option<(u32, u32)>,
    /// The line of the input, and a mark under the column.
    excerpt: String,
}

impl Diagnostic {
    pub(super) fn new(message: impl Into<String>) -> Diagnostic {
        Diagnostic { message: message.into(), function: None, place: None, excerpt: String::new() }
    }

    pub(super) fn at(text: &[u8], error: Error) -> Diagnostic {
        let place = Some(tdlc_ir::line_and_column(text, error.source));
        Diagnostic { place, excerpt: excerpt(text, error.source as usize), ..Diagnostic::new(error.message) }
    }

    pub(super) fn in_function(self, name: &[u8]) -> Diagnostic {
        Diagnostic { function: Some(printable(name).collect()), ..self }
    }

    /// The report as compilers print it, for an input of this name.
    pub fn render(&self, file: &str) -> String {
        let mut report = file.to_owned();
        if let Some((line, column)) = self.place {
            let _ = write!(report, ":{line}:{column}");
        }
        let _ = writeln!(report, ": error: {self}");
        report + &self.excerpt
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if let Some(function) = &self.function {
            write!(formatter, "in function `{function}`: ")?;
        }
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Diagnostic {}

/// The place in the input of a line of its module-level assembly, from 1.
pub(super) fn module_assembly_offset(text: &[u8], line: u32) -> u32 {
    let (mut offset, mut left, mut found) = (0, line as usize, 0);
    for written in text.split_inclusive(|&byte| byte == b'\n') {
        if left > 0 && written.trim_ascii_start().starts_with(b"module asm") {
            let breaks = written.windows(3).filter(|it| it.eq_ignore_ascii_case(b"\\0a")).count();
            (found, left) = (offset, left.saturating_sub(1 + breaks));
        }
        offset += written.len() as u32;
    }
    found
}

/// Runs a step, and turns a panic in it into an error at `source`.
pub(super) fn guarded<T>(source: u32, step: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(step)).unwrap_or_else(|payload| {
        let owned = payload.downcast_ref::<String>().map(String::as_str);
        let said = owned.or(payload.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        let pass = Some(current_pass()).filter(|&pass| pass != IDLE).map(|pass| format!(" in the pass `{pass}`"));
        let pass = pass.unwrap_or_default();
        Err(Error::new(
            source,
            format!("internal error{pass}: {said}\nThis is a bug in tdlc. Please report it, with the input."),
        ))
    })
}

/// The characters of a user's text, without any that would drive a terminal.
fn printable(bytes: &[u8]) -> impl Iterator<Item = char> {
    let characters: Vec<char> = String::from_utf8_lossy(bytes).chars().collect();
    characters.into_iter().map(|character| if character.is_control() { ' ' } else { character })
}

fn excerpt(text: &[u8], offset: usize) -> String {
    let (before, after) = text.split_at(offset.min(text.len()));
    let in_line = |byte: &&u8| !matches!(byte, b'\n' | b'\r');
    let before = &before[before.len() - before.iter().rev().take(CONTEXT).take_while(in_line).count()..];
    let after = &after[..after.iter().take(CONTEXT).take_while(in_line).count()];
    if after.contains(&0) || before.len() + after.len() == 0 {
        return String::new();
    }
    let line: String = printable(before).chain(printable(after)).collect();
    format!("  {line}\n  {}^\n", " ".repeat(printable(before).count()))
}
