//! The answers to an editor's requests.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};
use tdl_language::Source;
use tdl_tools::Local;

use super::analysis::included_name;
use super::places::{self, Documents};
use crate::target_file;

// The protocol's kinds of completion.
const FUNCTION: u8 = 3;
const FIELD: u8 = 5;
const VARIABLE: u8 = 6;
const CLASS: u8 = 7;
const KEYWORD: u8 = 14;
const CONSTANT: u8 = 21;

pub struct Question<'a> {
    pub path: &'a Path,
    pub text: &'a str,
    pub offset: usize,
    pub symbols: &'a [Value],
    pub documents: &'a Documents,
}

impl Question<'_> {
    /// The run of such letters around an offset.
    fn around(&self, offset: usize, belongs: fn(char) -> bool) -> &str {
        let start = self.text[..offset].trim_end_matches(belongs).len();
        &self.text[start..self.text.len() - self.text[offset..].trim_start_matches(belongs).len()]
    }

    fn word(&self) -> &str {
        self.around(self.offset, |letter| letter.is_ascii_alphanumeric() || letter == '_')
    }

    fn line(&self, offset: usize) -> &str {
        self.around(offset, |letter| letter != '\n').trim()
    }

    fn local(&self) -> Option<Local<'_>> {
        tdl_tools::locals_at(self.text, self.offset).into_iter().rfind(|local| local.name == self.word())
    }

    fn global(&self) -> Option<&Value> {
        self.symbols.iter().find(|symbol| symbol["name"] == self.word())
    }

    fn source(&self) -> Source {
        Source { path: self.path.to_string_lossy().into(), name: String::new(), text: self.text.into() }
    }
}

pub fn definition(question: &Question) -> Value {
    let location = |path: &Path, range| json!({ "uri": places::uri_of(path, question.documents), "range": range });
    if let Some(name) = included_name(question.line(question.offset)) {
        let included = target_file::include(&question.source(), name);
        return json!(included.ok().map(|source| location(&places::on_disk(&source), places::range("", 0..0))));
    }
    match question.local() {
        Some(local) => location(question.path, places::range(question.text, local.declared_at)),
        None => json!(question.global().map(|symbol| &symbol["location"])),
    }
}

pub fn hover(question: &Question) -> Value {
    let local = question.local().map(|local| question.line(local.declared_at.start));
    let shown = local.or_else(|| question.global()?["value"].as_str());
    json!(shown.map(|code| json!({ "contents": { "kind": "markdown", "value": format!("```tdl\n{code}\n```") } })))
}

/// All the names in force that start as the word does. Later ones hide earlier ones.
pub fn completion(question: &Question) -> Value {
    let mut names: BTreeMap<&str, (u8, String)> = BTreeMap::new();
    for (word, owner) in tdl_tools::vocabulary() {
        let (_, detail) = names.entry(word).or_insert((if owner.is_some() { FIELD } else { KEYWORD }, String::new()));
        detail.extend(owner.map(|kind| format!("{}{kind}", if detail.is_empty() { "field of " } else { ", " })));
    }
    names.extend(question.symbols.iter().filter_map(|symbol| {
        let sort = symbol["sort"].as_str()?;
        let kind = [("fn", FUNCTION), ("class", CLASS), ("let", VARIABLE)].into_iter().find(|known| known.0 == sort);
        Some((symbol["name"].as_str()?, (kind.map_or(CONSTANT, |known| known.1), sort.to_owned())))
    }));
    // The line being typed seldom parses, and the names around it do not depend on it.
    let start = question.text[..question.offset].rfind('\n').map_or(0, |at| at + 1);
    let end = question.text[start..].find('\n').map_or(question.text.len(), |length| start + length);
    let without_line = [&question.text[..start], &question.text[end..]].concat();
    let locals = tdl_tools::locals_at(question.text, question.offset)
        .into_iter()
        .chain(tdl_tools::locals_at(&without_line, start));
    names.extend(locals.map(|local| (local.name, (VARIABLE, "local".to_owned()))));
    let typed =
        question.text[..question.offset].rsplit(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').next();
    let typed = typed.unwrap_or_default().to_lowercase();
    let items = names.iter().filter(|(name, _)| name.to_lowercase().starts_with(&typed));
    items.map(|(name, (kind, detail))| json!({ "label": name, "kind": kind, "detail": detail })).collect()
}

pub fn formatting(question: &Question) -> Value {
    let whole = places::range(question.text, 0..question.text.len());
    let edit = |text: String| {
        (text != question.text.replace("\r\n", "\n")).then(|| json!({ "range": whole, "newText": text }))
    };
    json!(tdl_tools::format(question.source()).ok().map(|text| Vec::from_iter(edit(text))))
}
