//! Why a function cannot be compiled.

/// The driver adds the function's name, and turns the offset into a line and a column.
#[derive(Clone, Debug, PartialEq)]
pub struct Error {
    /// A byte offset in the input.
    pub source: u32,
    pub message: String,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn new(source: u32, message: impl Into<String>) -> Error {
        Error { source, message: message.into() }
    }
}

impl From<tdlc_ir::Error> for Error {
    fn from(error: tdlc_ir::Error) -> Error {
        Error::new(error.offset(), error.message())
    }
}
