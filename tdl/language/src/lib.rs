//! The target description language.
#![allow(dead_code)]

pub mod derive;
mod diagnostic;
mod source;

pub use diagnostic::{Diagnostic, Diagnostics};
pub use source::{Loader, Source, Span};

/// Builds the tables of the description in `root`. They are leaked, to have the type of those that are baked in.
pub fn load(root: Source, loader: &mut Loader) -> Result<&'static tdl_tables::Target, Diagnostics> {
    let _ = loader;
    let mistake =
        Diagnostic { span: Span::default(), message: "descriptions cannot be read yet".into(), notes: vec![] };
    Err(Diagnostics { sources: vec![root], list: vec![mistake] })
}
