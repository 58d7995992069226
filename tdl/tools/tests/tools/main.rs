//! The author's tools, through their public entries.

mod catalogue;
mod derive;
mod format;

use tdl_language::Source;

const BASE: &str = include_str!("../../../language/tests/language/base.tdl");

fn source(name: &str, text: &str) -> Source {
    Source { path: name.into(), name: name.into(), text: text.into() }
}
