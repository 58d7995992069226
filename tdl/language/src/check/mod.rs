//! Types and widths: from the terms that evaluation builds to the typed expressions of the tables.

mod encoding;
mod lanes;
mod term;
mod types;

pub use term::{Term, TermKind, fits, result_type};
pub use types::{Reading, Typer};
