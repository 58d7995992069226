//! Why an object cannot be written or read.

use std::fmt;

/// What an object file or assembly cannot express, or a mistake in module-level assembly.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectError {
    pub message: String,
}

impl ObjectError {
    pub fn new(message: String) -> ObjectError {
        ObjectError { message }
    }

    pub(crate) fn defined_twice(name: &[u8]) -> ObjectError {
        ObjectError::new(format!("the symbol \"{}\" is defined twice", name.escape_ascii()))
    }

    pub(crate) fn wrong_output() -> ObjectError {
        ObjectError::new("a function was laid out for another kind of file".into())
    }
}

impl fmt::Display for ObjectError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl From<::object::Error> for ObjectError {
    fn from(error: ::object::Error) -> ObjectError {
        ObjectError::new(format!("the object is malformed: {error}"))
    }
}

impl std::error::Error for ObjectError {}
