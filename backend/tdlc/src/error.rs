//! The library's one kind of error.

use std::fmt;

/// What went wrong, with its place, as the command prints it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.0.trim_end())
    }
}

impl std::error::Error for Error {}

impl From<String> for Error {
    fn from(report: String) -> Error {
        Error(report)
    }
}

impl From<Error> for String {
    fn from(error: Error) -> String {
        error.0
    }
}
