//! Between the protocol's places (URIs, lines and UTF-16 columns) and ours (paths and byte offsets).

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tdl_language::Source;

use crate::{files, target_file};

pub struct Document {
    /// As the client spells it.
    pub uri: String,
    pub text: String,
}

pub type Documents = BTreeMap<PathBuf, Document>;

/// Also for a file that has not been saved yet.
pub fn canonical(path: &Path) -> PathBuf {
    let unsaved = || Some(fs::canonicalize(path.parent()?).ok()?.join(path.file_name()?));
    fs::canonicalize(path).ok().or_else(unsaved).unwrap_or_else(|| path.to_owned())
}

/// A document that is no file goes by its URI.
pub fn path_of(uri: &Value) -> Option<PathBuf> {
    let uri = uri.as_str()?;
    let Some(escaped) = uri.strip_prefix("file://").or(uri.strip_prefix("file:")) else { return Some(uri.into()) };
    let mut parts = escaped.split('%');
    let mut bytes = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let (digits, rest) = part.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend(rest.bytes());
    }
    Some(canonical(String::from_utf8(bytes).ok()?.as_ref()))
}

pub fn uri_of(path: &Path, documents: &Documents) -> String {
    if let Some(document) = documents.get(path) {
        return document.uri.clone();
    }
    let escaped = path.as_os_str().as_encoded_bytes().iter().map(|&byte| match byte {
        _ if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    });
    format!("file://{}", escaped.collect::<String>())
}

/// Where copies of the built-in files are kept, for an editor to open.
fn copies() -> Option<PathBuf> {
    crate::target_file::cache_folder()
}

pub fn is_built_in_copy(path: &Path) -> bool {
    copies().is_some_and(|folder| path.starts_with(folder))
}

/// A path at which an editor finds this text. If no copy can be made, only the way to its definitions is lost.
pub fn on_disk(source: &Source) -> PathBuf {
    let copy = source.path.strip_prefix(target_file::BUILT_IN).and_then(|name| Some(copies()?.join(name)));
    let Some(copy) = copy else { return source.path.clone().into() };
    if fs::read_to_string(&copy).ok().as_ref() != Some(&source.text) {
        let _ = fs::create_dir_all(copy.with_file_name(""))
            .and_then(|()| files::rewrite(Some(&copy), source.text.as_bytes()));
    }
    copy
}

pub fn range(text: &str, bytes: Range<usize>) -> Value {
    let position = |offset: usize| {
        let before = text.get(..offset).unwrap_or(text);
        let column = before.rsplit('\n').next().unwrap_or_default().encode_utf16().count();
        json!({ "line": before.bytes().filter(|&byte| byte == b'\n').count(), "character": column })
    };
    json!({ "start": position(bytes.start), "end": position(bytes.end) })
}

/// A position past the end of its line, or of the text, is at that end.
pub fn offset_of(text: &str, position: &Value) -> usize {
    let [line, column] = ["line", "character"].map(|key| position[key].as_u64().unwrap_or(0) as usize);
    let start: usize = text.split_inclusive('\n').take(line).map(str::len).sum();
    let mut units = 0;
    let letters = text[start..].lines().next().unwrap_or_default().chars().take_while(|letter| {
        units += letter.len_utf16();
        units <= column
    });
    start + letters.map(char::len_utf8).sum::<usize>()
}
