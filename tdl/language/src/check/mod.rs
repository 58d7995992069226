//! Types and widths: from the terms that evaluation builds to the typed expressions of the tables.

mod encoding;
mod meaning;
mod term;
mod types;

pub use term::{Term, TermKind, result_type};
pub use types::Reading;
