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
pub use source::{Loader, Source, Span};
pub use syntax::{Node, syntax_errors, tree};

use evaluate::{Evaluator, Value};
use tdl_tables::Target;

/// The size of the largest file of a description.
pub const MAX_FILE_BYTES: usize = 1 << 26;

/// All that was learnt of a description, even of one with mistakes.
pub struct Description {
    /// Every file that was read; the first is the root.
    pub sources: Vec<Source>,
    /// In the order of their files, and of their places in them.
    pub diagnostics: Vec<Diagnostic>,
    /// The top-level names, in the same order.
    pub definitions: Vec<Definition>,
    /// Present exactly if there are no diagnostics.
    pub target: Option<&'static Target>,
}

pub struct Definition {
    pub name: String,
    pub span: Span,
    /// For a def: its kind, and its place among the defs of that kind. For registers, classes, conditions,
    /// instructions and the other kinds that the tables list in full, that is its index there.
    pub record: Option<(&'static str, usize)>,
}

/// Builds the tables of the description in `root`. They are leaked, to have the type of those that are baked in.
pub fn load(root: Source, loader: &mut Loader) -> Result<&'static Target, Diagnostics> {
    let Description { sources, diagnostics, target, .. } = describe(root, loader);
    target.ok_or(Diagnostics { sources, list: diagnostics })
}

/// Like [`load`], for tools that also want the files and the places of names.
pub fn describe(root: Source, loader: &mut Loader) -> Description {
    let mut evaluator = Evaluator::run(root, loader);
    let target = evaluator.target().ok().map(|target| &*Box::leak(Box::new(target)));
    let definitions = evaluator.globals.iter().filter_map(|(name, (value, span))| {
        let record = if let Value::Record(record) = value { Some(&evaluator[*record]) } else { None };
        let record = record.and_then(|record| Some((record.kind?.name(), record.index)));
        Some(Definition { name: name.to_string(), span: (*span)?, record })
    });
    let mut definitions: Vec<_> = definitions.collect();
    definitions.sort_by(|a, b| (a.span, &a.name).cmp(&(b.span, &b.name)));
    evaluator.diagnostics.sort_by_key(|diagnostic| diagnostic.span);
    Description { sources: evaluator.sources, diagnostics: evaluator.diagnostics, definitions, target }
}
