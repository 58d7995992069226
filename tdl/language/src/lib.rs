//! The target description language, which `docs/language.md` describes.
//!
//! A description goes through `syntax` (text to trees), `evaluate` (statements to records), `check` (types and
//! widths), `build` (records to tables) and [`derive`] (what follows from meanings). This crate reads no files: the
//! caller supplies a [`Loader`]. A compiler calls [`load`]; an author's tools work from a [`Draft`] and the [`tree`].

mod build;
mod check;
pub mod derive;
mod diagnostic;
mod draft;
mod evaluate;
mod outline;
mod source;
mod syntax;

pub use diagnostic::{Diagnostic, Diagnostics};
pub use draft::{Draft, Site};
pub use evaluate::Kind;
pub use outline::Symbol;
pub use source::{Loader, MAX_FILE_BYTES, Source, Span};
pub use syntax::{Node, syntax_errors, tree};

use evaluate::Evaluator;
use tdl_tables::Target;

/// Builds the tables of the description in `root`. They are leaked, to have the type of those that are baked in.
pub fn load(root: Source, loader: &mut Loader) -> Result<&'static Target, Diagnostics> {
    let mut evaluator = Evaluator::run(root, loader);
    build::tables(&mut evaluator, false).map(|built| built.0).map_err(|_| evaluator.into_diagnostics())
}
