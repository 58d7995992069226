//! What the commands print, and how they word a file that fails them.

use std::io::{self, Write};
use std::path::Path;

use crate::files;

pub fn cannot(verb: &str, path: Option<&Path>, error: &io::Error) -> String {
    let stream = if verb == "read" { "standard input" } else { "standard output" };
    let name = path.map_or(stream.to_owned(), |path| format!("`{}`", path.display()));
    format!("tdlc: error: cannot {verb} {name}: {error}\n")
}

/// Writes a report to standard output. The error is ready to print.
pub fn print(text: &str) -> Result<(), String> {
    files::write(None, text.as_bytes()).map_err(|error| cannot("write", None, &error))
}

pub fn temporary_folder() -> Result<tempfile::TempDir, String> {
    let made = tempfile::Builder::new().prefix("tdlc-").tempdir();
    made.map_err(|error| format!("tdlc: error: cannot make a temporary folder: {error}\n"))
}

/// If standard error is closed, there is nobody to tell.
pub fn say(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}
