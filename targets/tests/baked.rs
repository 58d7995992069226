//! The tables that are baked in are the ones that loading the same files at run time gives.

use tdl_language::{Source, load};
use tdlc_targets::{ALL, ROOTS, SOURCES};

fn source(name: &str, convert: fn(&str) -> String) -> Result<Source, String> {
    let (_, text) = SOURCES.iter().find(|source| source.0 == name).ok_or("no such file")?;
    Ok(Source { path: name.into(), name: name.into(), text: convert(text) })
}

fn assert_all_load_as_baked(convert: fn(&str) -> String) {
    assert!(!ALL.is_empty());
    for (baked, root) in ALL.iter().zip(ROOTS) {
        let mut loader =
            |from: &Source, name: &str| source(&from.beside(name), convert).or_else(|_| source(name, convert));
        let loaded = load(source(root, convert).unwrap(), &mut loader).unwrap_or_else(|mistakes| panic!("{mistakes}"));
        assert!(loaded == *baked, "{root} differs from its baked tables");
    }
}

#[test]
fn baked_tables_equal_loaded_ones() {
    assert_all_load_as_baked(str::to_string);
}

#[test]
fn crlf_tabs_and_a_byte_order_mark_change_nothing() {
    assert_all_load_as_baked(|text| {
        format!("\u{feff}{}// ünïcödé", text.replace("\n  ", "\n\t").replace('\n', "\r\n"))
    });
}
