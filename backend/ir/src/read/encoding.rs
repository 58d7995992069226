//! What can be told of an input before reading it: its encoding, its triple, and whether it is IR at all.

use std::borrow::Cow;

use super::Result;
use super::cursor::Cursor;
use crate::{Error, limits};

/// Turns UTF-16, which a PowerShell redirect writes, into UTF-8. Where all lines end in a bare carriage return, they
/// get line feeds instead, or else the first comment would hide the rest. Anything else passes through.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, [u8]> {
    let mut text = without_utf16(bytes);
    if !text.contains(&b'\n') && text.contains(&b'\r') {
        text.to_mut().iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
    }
    text
}

fn without_utf16(bytes: &[u8]) -> Cow<'_, [u8]> {
    let Some((unit, rest)) = utf16(bytes) else { return bytes.into() };
    let units = rest.as_chunks().0.iter().map(|&pair| unit(pair));
    let text: String = char::decode_utf16(units).map(|unit| unit.unwrap_or(char::REPLACEMENT_CHARACTER)).collect();
    text.into_bytes().into()
}

type DecodeUnit = fn([u8; 2]) -> u16;

fn utf16(bytes: &[u8]) -> Option<(DecodeUnit, &[u8])> {
    match bytes {
        [0xff, 0xfe, rest @ ..] => Some((u16::from_le_bytes, rest)),
        [0xfe, 0xff, rest @ ..] => Some((u16::from_be_bytes, rest)),
        [1..0x80, 0, 1..0x80, 0, ..] => Some((u16::from_le_bytes, bytes)),
        [0, 1..0x80, 0, 1..0x80, ..] => Some((u16::from_be_bytes, bytes)),
        _ => None,
    }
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
        _ if utf16(text).is_some() => "this text is UTF-16; convert it to UTF-8",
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
