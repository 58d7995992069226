//! Errors, placed by byte offset. Lines are counted only when one is shown.

use std::fmt;

/// What is wrong with the input, and where. It is boxed to keep the reader's results small.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<(u32, String)>);

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// An error at a byte offset of the text.
    #[cold]
    pub fn new(offset: u32, message: impl Into<String>) -> Error {
        Error(Box::new((offset, message.into())))
    }

    /// The byte offset in the text; see [`line_and_column`].
    pub fn offset(&self) -> u32 {
        self.0.0
    }

    /// The message, without its place.
    pub fn message(&self) -> &str {
        &self.0.1
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.message())
    }
}

impl std::error::Error for Error {}

/// The line and column of a byte offset, both from 1. Columns count characters.
pub fn line_and_column(text: &[u8], offset: u32) -> (u32, u32) {
    let before = &text[..text.len().min(offset as usize)];
    let before = before.strip_prefix("\u{feff}".as_bytes()).unwrap_or(before);
    let line_start = memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1);
    let characters = before[line_start..].iter().filter(|&&byte| byte & 0xc0 != 0x80).count();
    (memchr::memchr_iter(b'\n', before).count() as u32 + 1, characters as u32 + 1)
}
