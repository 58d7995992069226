//! The language, through its public entry: what descriptions build, and how their mistakes are reported.

mod mistakes;
mod tables;

use tdl_language::{Diagnostics, Source, load};
use tdl_tables::Target;

const BASE: &str = include_str!("base.tdl");

fn source(name: &str, text: &str) -> Source {
    Source { path: name.into(), name: name.into(), text: text.into() }
}

fn load_file(text: &str) -> Result<&'static Target, Diagnostics> {
    load(source("test.tdl", text), &mut |_, name| match name {
        "base.tdl" => Ok(source(name, BASE)),
        _ => Err("there is no such file".into()),
    })
}

/// Loads the base with these lines added.
fn extended(lines: &str) -> Result<&'static Target, Diagnostics> {
    load_file(&format!("tdl 1; include \"base.tdl\";{lines}"))
}
