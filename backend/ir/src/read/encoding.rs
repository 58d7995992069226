//! What can be told of an input before reading it: its encoding, its triple, and whether it is IR at all.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

use super::cursor::Cursor;
use crate::error::Result;
use crate::{Error, limits};

/// Turns UTF-16 with its mark, which a PowerShell redirect writes, into UTF-8. Other bytes pass through, since those in
/// a string are data. Lines that all end in a carriage return get line feeds, or the first comment would hide the rest.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, [u8]> {
    let mut text = match Encoding::for_bom(bytes) {
        Some((encoding, _)) if encoding != UTF_8 => encoding.decode(bytes).0.into_owned().into_bytes().into(),
        _ => Cow::from(bytes),
    };
    if !text.contains(&b'\n') && text.contains(&b'\r') {
        text.to_mut().iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
    }
    text
}

/// The `target triple` of a text, found without reading the module, so that the caller can choose a default layout.
pub fn target_triple(text: &[u8]) -> Option<String> {
    let first_token = Cursor::at_start(text).position;
    memchr::memmem::find_iter(text, b"target").find_map(|position| {
        let mut cursor = Cursor { text, position };
        let starts_line = position == first_token || cursor.at_line_start();
        let found = starts_line && cursor.eat_word("target") && cursor.eat_word("triple") && cursor.eat(b'=');
        found.then(|| cursor.utf8_string().ok())?
    })
}

pub(super) fn check_is_text(text: &[u8]) -> Result<()> {
    let message = match text {
        [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => {
            "this is LLVM bitcode, not text IR; convert it with `llvm-dis`, or compile with `-S -emit-llvm`"
        }
        [0x7f, b'E', b'L', b'F', ..] => "this is an ELF file, not LLVM text IR; compile with `-S -emit-llvm`",
        [_, 0, _, 0, ..] | [0, _, 0, _, ..] => "this is not UTF-8, and UTF-16 needs a byte order mark",
        _ if text.len() > limits::INPUT_BYTES => "the input is 2 GiB or more; split the module",
        _ => return Ok(()),
    };
    Err(Error::new(0, message))
}

/// Replaces an error at the very first token, if that token is how C source begins.
pub(super) fn explain_if_source(text: &[u8], error: Error) -> Error {
    const OPENINGS: &str = "int void char short long unsigned signed float double bool static extern const volatile \
                            inline typedef struct union enum class namespace template using";
    let cursor = Cursor::at_start(text);
    let word = cursor.peek_word();
    let is_source = matches!(cursor.rest(), [b'#', ..] | [b'/', b'/', ..])
        || word.ends_with(b"_t")
        || word.starts_with(b"__")
        || OPENINGS.split(' ').any(|opening| opening.as_bytes() == word);
    if is_source && error.offset() == cursor.offset() {
        cursor.error("this looks like C or C++ source, not LLVM IR; compile it first with `clang -S -emit-llvm`")
    } else {
        error
    }
}
