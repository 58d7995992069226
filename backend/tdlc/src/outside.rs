//! Runs other people's programs. Errors are ready to print.

use std::ffi::{OsStr, OsString};
use std::process::{Command, ExitStatus};

pub fn run_program(program: &OsStr, words: &[OsString]) -> Result<(), String> {
    outcome(program, Command::new(program).args(words).status().map_err(|error| cannot_run(program, &error))?)
}

/// A program that fails in the usual way has said why.
pub fn outcome(program: &OsStr, status: ExitStatus) -> Result<(), String> {
    match status.code() {
        Some(0) => Ok(()),
        Some(1) => Err(String::new()),
        _ => Err(format!("tdlc: error: `{}` failed ({status})\n", program.display())),
    }
}

pub fn cannot_run(program: &OsStr, error: &std::io::Error) -> String {
    format!("tdlc: error: cannot run `{}`: {error}\n", program.display())
}

#[cfg(unix)]
pub fn from_bytes(bytes: Vec<u8>) -> OsString {
    std::os::unix::ffi::OsStringExt::from_vec(bytes)
}

#[cfg(not(unix))]
pub fn from_bytes(bytes: Vec<u8>) -> OsString {
    String::from_utf8_lossy(&bytes).into_owned().into()
}
