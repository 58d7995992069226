//! Formats and checks any text as a description that includes nothing. Tables are leaked, so run it with `-fork`.

#![no_main]

use tdl_language::Source;
use tdl_tools::{Depth, check, format};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let source = Source { path: "input.tdl".into(), name: "input.tdl".into(), text: text.into() };
    let _ = format(source.clone());
    let report =
        check(source, &mut |_, _| Err("there is no such file".into()), Depth { compiler: None, symbols: true });
    report.diagnostics.render(false);
});
