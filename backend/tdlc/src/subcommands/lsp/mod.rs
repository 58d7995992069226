//! `tdlc lsp`: a language server on standard input and output.
//!
//! Edits only mark a document as stale. It is checked once typing pauses, and compiled through once it stops.

mod analysis;
mod answers;
mod places;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches};
use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use serde_json::{Value, json};

use super::Subcommand;
use analysis::Outcome;
use places::Documents;

pub const SUBCOMMAND: Subcommand = Subcommand {
    name: "lsp",
    about: "Serve an editor with diagnostics, definitions, hovers, completions and formatting",
    arguments: |command| {
        let hidden = |name: &'static str| Arg::new(name).long(name).action(ArgAction::SetTrue).hide(true);
        // Some clients always pass `--stdio`.
        command.args([hidden("stdio"), hidden(analysis::FLAG)])
    },
    run,
};

const BEFORE_QUICK: Duration = Duration::from_millis(20);
const BEFORE_THOROUGH: Duration = Duration::from_millis(600);

fn run(matches: &ArgMatches) -> Result<(), String> {
    let served = if matches.get_flag(analysis::FLAG) { analysis::serve_one() } else { serve() };
    served.map_err(|error| format!("tdlc: error: {error}\n"))
}

fn serve() -> Outcome {
    let (connection, threads) = Connection::stdio();
    connection.initialize(json!({
        "textDocumentSync": { "openClose": true, "change": 1, "save": true },
        "definitionProvider": true,
        "hoverProvider": true,
        "completionProvider": {},
        "documentFormattingProvider": true,
    }))?;
    Server { connection, documents: Documents::new(), roots: BTreeMap::new(), published: BTreeMap::new() }.run()?;
    Ok(threads.join()?)
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Freshness {
    #[default]
    Stale,
    Quick,
    Thorough,
}

/// What is known of the description that starts in one file.
#[derive(Default)]
struct Root {
    freshness: Freshness,
    analysis: Value,
}

struct Server {
    connection: Connection,
    documents: Documents,
    roots: BTreeMap<PathBuf, Root>,
    /// What the client was last told of each file.
    published: BTreeMap<PathBuf, Vec<Value>>,
}

impl Server {
    fn run(mut self) -> Outcome {
        loop {
            let least = self.roots.values().map(|root| root.freshness).min().unwrap_or(Freshness::Thorough);
            let (patience, wanted) = match least {
                Freshness::Stale => (BEFORE_QUICK, Freshness::Quick),
                Freshness::Quick => (BEFORE_THOROUGH, Freshness::Thorough),
                Freshness::Thorough => (Duration::MAX, Freshness::Thorough),
            };
            match self.connection.receiver.recv_timeout(patience) {
                Ok(Message::Request(request)) if self.connection.handle_shutdown(&request)? => return Ok(()),
                Ok(Message::Request(request)) => {
                    let response = self.answer(request)?;
                    self.connection.sender.send(response.into())?;
                }
                Ok(Message::Notification(notice)) if notice.method == "exit" => {
                    return Err("no shutdown was asked".into());
                }
                Ok(Message::Notification(notice)) => self.note(&notice)?,
                Ok(Message::Response(_)) => {}
                Err(error) if error.is_timeout() => self.refresh(wanted)?,
                Err(_) => return Ok(()),
            }
        }
    }

    fn note(&mut self, Notification { method, params }: &Notification) -> Outcome {
        let Some(path) = places::path_of(&params["textDocument"]["uri"]) else { return Ok(()) };
        let changed = params["contentChanges"].as_array().and_then(|changes| changes.last());
        let uri = params["textDocument"]["uri"].as_str().unwrap_or_default().to_owned();
        match (method.as_str(), changed.unwrap_or(&params["textDocument"])["text"].as_str()) {
            ("textDocument/didOpen" | "textDocument/didChange", Some(text)) => {
                self.documents.insert(path, places::Document { uri, text: text.to_owned() });
            }
            ("textDocument/didClose", _) => drop(self.documents.remove(&path)),
            ("textDocument/didSave", _) => {}
            _ => return Ok(()),
        }
        let editable = self.documents.keys().filter(|path| !places::is_built_in_copy(path));
        let wanted: BTreeSet<_> = editable.map(|path| analysis::root_of(path, &self.documents)).collect();
        self.roots.retain(|path, _| wanted.contains(path));
        wanted.into_iter().for_each(|path| self.roots.entry(path).or_default().freshness = Freshness::Stale);
        if self.roots.is_empty() { self.publish(false) } else { Ok(()) }
    }

    fn refresh(&mut self, wanted: Freshness) -> Outcome {
        let mut is_new = false;
        for (path, root) in self.roots.iter_mut().filter(|(_, root)| root.freshness < wanted) {
            let mut analysis = analysis::analyse(path, &self.documents, wanted == Freshness::Thorough);
            // While a file cannot be read to its end, the names from before are better than none.
            if analysis["symbols"].is_null() {
                analysis["symbols"] = root.analysis["symbols"].take();
            }
            is_new |= root.freshness == Freshness::Stale;
            *root = Root { freshness: wanted, analysis };
        }
        self.publish(is_new)
    }

    /// After an edit, an open document hears even if there is no news, so that its client knows that it was checked.
    fn publish(&mut self, after_edit: bool) -> Outcome {
        let known = self.published.keys().chain(self.documents.keys());
        let mut current: BTreeMap<PathBuf, Vec<Value>> = known.map(|path| (path.clone(), Vec::new())).collect();
        for found in self.roots.values().filter_map(|root| root.analysis["diagnostics"].as_array()).flatten() {
            let list = current.entry(found["path"].as_str().unwrap_or_default().into()).or_default();
            if !list.contains(&found["diagnostic"]) {
                list.push(found["diagnostic"].clone());
            }
        }
        for (path, diagnostics) in &current {
            if self.published.get(path) != Some(diagnostics) || after_edit && self.documents.contains_key(path) {
                let params = json!({ "uri": places::uri_of(path, &self.documents), "diagnostics": diagnostics });
                self.connection
                    .sender
                    .send(Notification::new("textDocument/publishDiagnostics".into(), params).into())?;
            }
        }
        self.published = current;
        Ok(())
    }

    fn answer(&mut self, Request { id, method, params }: Request) -> Outcome<Response> {
        let answer = match method.as_str() {
            "textDocument/definition" => answers::definition,
            "textDocument/hover" => answers::hover,
            "textDocument/completion" => answers::completion,
            "textDocument/formatting" => answers::formatting,
            _ => {
                return Ok(Response::new_err(
                    id,
                    ErrorCode::MethodNotFound as i32,
                    format!("`{method}` is not served"),
                ));
            }
        };
        self.refresh(Freshness::Quick)?;
        let path = places::path_of(&params["textDocument"]["uri"]).unwrap_or_default();
        let Some(document) = self.documents.get(&path) else { return Ok(Response::new_ok(id, Value::Null)) };
        // A built-in file has no root of its own, but was reached from one that includes it.
        let root = self.roots.get(&analysis::root_of(&path, &self.documents)).or(self.roots.values().next());
        let symbols = root.and_then(|root| root.analysis["symbols"].as_array()).map_or(&[][..], Vec::as_slice);
        let text = document.text.trim_start_matches('\u{feff}');
        let offset = places::offset_of(text, &params["position"]);
        Ok(Response::new_ok(
            id,
            answer(&answers::Question { path: &path, text, offset, symbols, documents: &self.documents }),
        ))
    }
}
