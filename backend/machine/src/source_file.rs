//! Assembles a whole file into an object.

use crate::assembler::{Diagnostic, FileOptions, Statement, settle};
use crate::{Files, Object, ObjectError};
use std::fmt::Write;
use tdl_tables::Subtarget;

/// How many characters of a long statement are shown on each side of the place.
const CONTEXT: usize = 60;

/// An error or a warning about a file of assembly.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AssemblyMessage {
    pub message: String,
    pub place: Option<SourceLocation>,
    /// The outermost use of a macro that led there.
    pub expanded_from: Option<SourceLocation>,
    /// The statement, and a mark under the column.
    excerpt: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLocation {
    /// An included file, or the one that a preprocessor's line marker names; none for the text itself.
    pub file: Option<String>,
    /// From 1, as the column is.
    pub line: u32,
    pub column: u32,
}

/// As [`FileOptions::assemble`], with the default options.
pub fn assemble_file(
    subtarget: Subtarget,
    text: &[u8],
    files: &dyn Files,
    warn: &mut dyn FnMut(AssemblyMessage),
) -> Result<Vec<u8>, Box<AssemblyMessage>> {
    FileOptions::default().assemble(subtarget, text, files, warn)
}

impl FileOptions {
    /// A relocatable ELF file for a text of assembly, which starts with this subtarget's features.
    pub fn assemble(
        &self,
        subtarget: Subtarget,
        text: &[u8],
        files: &dyn Files,
        warn: &mut dyn FnMut(AssemblyMessage),
    ) -> Result<Vec<u8>, Box<AssemblyMessage>> {
        let settled = settle(subtarget, text, Some(files), Some(self)).map_err(AssemblyMessage::from)?;
        settled.warnings.into_iter().for_each(|warning| warn(warning.into()));
        let mut object = Object::new(settled.subtarget);
        object.source_name = settled.source_name;
        crate::elf::write_with(&object, Some(&settled.assembled)).map_err(|ObjectError { message }| {
            Box::new(AssemblyMessage { message, place: None, expanded_from: None, excerpt: String::new() })
        })
    }
}

impl From<Diagnostic> for AssemblyMessage {
    fn from(Diagnostic { statement, at, message }: Diagnostic) -> AssemblyMessage {
        let place = |statement: &Statement, at: usize| SourceLocation {
            file: statement.file.as_deref().map(str::to_owned),
            line: statement.line,
            column: statement.column.saturating_add(at as u32),
        };
        let shown = |bytes: &[u8]| String::from_utf8_lossy(bytes).replace(char::is_control, " ");
        let (before, after) = statement.text.split_at(at.min(statement.text.len()));
        let before = shown(&before[before.len().saturating_sub(CONTEXT)..]);
        let after = shown(&after[..after.iter().take(CONTEXT).take_while(|&&byte| byte != b'\n').count()]);
        AssemblyMessage {
            message: shown(message.as_bytes()),
            place: Some(place(&statement, if statement.caller.is_some() { 0 } else { at })),
            expanded_from: statement.caller.as_deref().map(|caller| place(caller, 0)),
            excerpt: format!("  {before}{after}\n  {}^\n", " ".repeat(before.chars().count())),
        }
    }
}

impl AssemblyMessage {
    /// The report as compilers print it, for a text of this name. The severity is `error` or `warning`.
    pub fn render(&self, name: &str, severity: &str) -> String {
        let at = |place: &SourceLocation| {
            format!("{}:{}:{}", place.file.as_deref().unwrap_or(name), place.line, place.column)
        };
        let start = self.place.as_ref().map_or(name.to_owned(), at);
        let mut report = format!("{start}: {severity}: {}\n{}", self.message, self.excerpt);
        if let Some(place) = &self.expanded_from {
            _ = writeln!(report, "{}: note: in the macro that is used here", at(place));
        }
        report
    }
}
