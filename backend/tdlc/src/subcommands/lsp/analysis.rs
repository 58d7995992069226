//! Checks a description as the editor holds it.
//!
//! Tables are never freed, and a server lives for days. So each check runs in a process of its own, which is told the
//! open documents and answers in JSON.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tdl_language::{Diagnostic, Source, Span};
use tdl_tools::{Depth, Report};

use super::places::{self, Document, Documents};
use crate::subcommands::check::compile_all;
use crate::target_file;

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Makes `tdlc lsp` that process.
pub const FLAG: &str = "analyse-once";

/// How many includes are followed upwards, which also ends a cycle.
const MOST_INCLUDERS: usize = 8;

/// The file in which the description that this one belongs to starts: most files mean nothing alone.
pub fn root_of(path: &Path, documents: &Documents) -> PathBuf {
    let text_of = |path: &Path| {
        documents.get(path).map(|open| open.text.clone()).or_else(|| crate::target_file::text_of(Some(path)).ok())
    };
    let includer = |included: &PathBuf| {
        let folders = included.ancestors().skip(1).take(2).filter_map(|folder| folder.read_dir().ok());
        let mut files: Vec<_> = folders.flatten().flatten().map(|entry| entry.path()).collect();
        files.retain(|file| file != included && file.extension().is_some_and(|end| end == "tdl") && file.is_file());
        files.sort();
        files.into_iter().find(|file| {
            let text = text_of(file).unwrap_or_default();
            text.lines()
                .filter_map(included_name)
                .any(|name| places::canonical(&file.with_file_name(name)) == *included)
        })
    };
    let chain = std::iter::successors(Some(path.to_owned()), includer).take(MOST_INCLUDERS);
    places::canonical(&chain.last().unwrap_or_default())
}

/// The file that a line includes.
pub fn included_name(line: &str) -> Option<&str> {
    line.split("//").next()?.split_once("include")?.1.trim_start().strip_prefix('"')?.split('"').next()
}

/// Gives `diagnostics`, each with its `path`, and `symbols`.
pub fn analyse(root: &Path, documents: &Documents, thorough: bool) -> Value {
    let open =
        documents.iter().map(|(path, open)| (path.to_string_lossy(), json!({ "uri": open.uri, "text": open.text })));
    let order =
        json!({ "root": root.to_string_lossy(), "thorough": thorough, "open": open.collect::<BTreeMap<_, _>>() });
    let ask = || -> Outcome<Value> {
        let mut command = Command::new(std::env::current_exe()?);
        let mut child =
            command.args(["lsp", &format!("--{FLAG}")]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let sent = child.stdin.take().map_or(Ok(()), |mut input| input.write_all(order.to_string().as_bytes()));
        let output = child.wait_with_output()?;
        sent?;
        Ok(serde_json::from_slice(&output.stdout)?)
    };
    ask().unwrap_or_else(|error| {
        let diagnostic =
            json!({ "range": places::range("", 0..0), "message": format!("this could not be checked: {error}") });
        json!({ "diagnostics": [{ "path": root.to_string_lossy(), "diagnostic": diagnostic }] })
    })
}

pub fn serve_one() -> Outcome {
    let order: Value = serde_json::from_str(&io::read_to_string(io::stdin())?)?;
    let string = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let open = order["open"].as_object().into_iter().flatten();
    let documents: Documents = open
        .map(|(path, open)| (path.into(), Document { uri: string(&open["uri"]), text: string(&open["text"]) }))
        .collect();
    let opened = |path: &Path, name: &str| {
        let (path, document) = documents.get_key_value(&places::canonical(path))?;
        Some(Source { path: path.to_string_lossy().into(), name: name.into(), text: document.text.clone() })
    };
    let path = PathBuf::from(string(&order["root"]));
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let root = opened(&path, &name).map_or_else(|| target_file::root(&path), Ok)?;
    let mut loader = |from: &Source, name: &str| {
        opened(&Path::new(&from.path).with_file_name(name), name).map_or_else(|| target_file::include(from, name), Ok)
    };
    let depth = Depth { compiler: (order["thorough"] == true).then_some(&compile_all), symbols: true };
    let report = tdl_tools::check(root, &mut loader, depth);
    Ok(crate::files::write(None, to_json(&report, &documents).to_string().as_bytes())?)
}

fn to_json(report: &Report, documents: &Documents) -> Value {
    let sources = &report.diagnostics.sources;
    let paths: Vec<_> = sources.iter().map(places::on_disk).collect();
    let location = |span: Span| {
        let range = places::range(&sources[span.file as usize].text, span.start as usize..span.end as usize);
        json!({ "uri": places::uri_of(&paths[span.file as usize], documents), "range": range })
    };
    let diagnostics = report.diagnostics.list.iter().map(|Diagnostic { span, message, notes, help, is_warning }| {
        let related = notes.iter().map(|(span, text)| json!({ "location": location(*span), "message": text }));
        let diagnostic = json!({
            "range": location(*span)["range"],
            "severity": if *is_warning { 2 } else { 1 },
            "source": "tdlc",
            "message": help.as_ref().map_or(message.clone(), |help| format!("{message}\n{help}")),
            "relatedInformation": related.collect::<Vec<_>>(),
        });
        json!({ "path": paths[span.file as usize].to_string_lossy(), "diagnostic": diagnostic })
    });
    let symbols = report.symbols.iter().map(|symbol| {
        json!({ "name": symbol.name, "sort": symbol.sort, "value": symbol.value, "location": symbol.span.map(location) })
    });
    let is_read = report.symbols.iter().any(|symbol| symbol.span.is_some());
    json!({ "diagnostics": diagnostics.collect::<Vec<_>>(), "symbols": is_read.then(|| symbols.collect::<Vec<_>>()) })
}
