//! The language server, by its protocol and through a real editor; and the grammar for highlighting.

use std::io::BufReader;
use std::process::{Child, ChildStdout, Stdio};

use lsp_server::{Message, Notification, Request, Response};
use serde_json::{Value, json};

use super::{Folder, TDLC, TOY, has, said};

struct Client {
    folder: Folder,
    server: Child,
    replies: BufReader<ChildStdout>,
}

impl Client {
    fn start(folder: Folder) -> Client {
        let mut server = folder.command(TDLC).arg("lsp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut client = Client { folder, replies: BufReader::new(server.stdout.take().unwrap()), server };
        let answer = client.request("initialize", json!({ "capabilities": {} })).result.unwrap();
        assert_eq!(answer["capabilities"]["hoverProvider"], true);
        client.notify("initialized", json!({}));
        client
    }

    fn uri(&self, name: &str) -> String {
        format!("file://{}", self.folder.path(name).display()).replace(' ', "%20").replace('é', "%C3%A9")
    }

    fn notify(&mut self, method: &str, params: Value) {
        Message::from(Notification::new(method.into(), params)).write(self.server.stdin.as_mut().unwrap()).unwrap();
    }

    fn request(&mut self, method: &str, params: Value) -> Response {
        Message::from(Request::new(1.into(), method.into(), params))
            .write(self.server.stdin.as_mut().unwrap())
            .unwrap();
        loop {
            if let Message::Response(response) = Message::read(&mut self.replies).unwrap().unwrap() {
                return response;
            }
        }
    }

    fn ask(&mut self, method: &str, name: &str, line: u32, character: u32) -> Value {
        let params =
            json!({ "textDocument": { "uri": self.uri(name) }, "position": { "line": line, "character": character } });
        self.request(&format!("textDocument/{method}"), params).result.unwrap_or_default()
    }

    /// Opens or changes a document.
    fn send(&mut self, method: &str, name: &str, text: &str) {
        let params =
            json!({ "textDocument": { "uri": self.uri(name), "text": text }, "contentChanges": [{ "text": text }] });
        self.notify(&format!("textDocument/{method}"), params);
    }

    /// The next that are published for a file.
    fn diagnostics(&mut self, name: &str) -> Value {
        loop {
            match Message::read(&mut self.replies).unwrap().unwrap() {
                Message::Notification(mut notice) if notice.params["uri"] == self.uri(name) => {
                    return notice.params["diagnostics"].take();
                }
                _ => {}
            }
        }
    }

    fn stop(mut self) {
        assert!(self.request("shutdown", Value::Null).error.is_none());
        self.notify("exit", Value::Null);
        assert!(self.server.wait().unwrap().success());
    }
}

#[test]
fn a_part_of_a_description_is_checked_through_its_root() {
    let folder = Folder::new();
    folder.write("toy.tdl", &format!("{TOY}include \"more.tdl\";\n"));
    folder.write("more.tdl", "tdl 1;\n");
    let mut client = Client::start(folder);
    client.send("didOpen", "more.tdl", "tdl 1;\r\n/* 𝄞 */ def Mul : Alu<mull, 0xc>;\r\n");
    let found = client.diagnostics("more.tdl");
    assert_eq!(found[0]["range"]["start"], json!({ "line": 1, "character": 23 }), "{found}");
    assert!(found[0]["message"].as_str().unwrap().contains("did you mean `mul`"));

    let text = "tdl 1;\ndef Mul : Alu<mul, 0xc>;\nfn twice(value) {\n  value + value\n}\nlet set = GPR;\n";
    client.send("didChange", "more.tdl", text);
    assert_eq!(client.diagnostics("more.tdl"), json!([]));
    assert_eq!(client.ask("definition", "more.tdl", 1, 11)["uri"], client.uri("toy.tdl"));
    assert_eq!(client.ask("definition", "more.tdl", 3, 12)["range"]["start"], json!({ "line": 2, "character": 9 }));
    let hovers = [(1, 5), (5, 11)]
        .map(|(line, column)| client.ask("hover", "more.tdl", line, column)["contents"]["value"].take());
    let hovers = hovers.map(|hover| hover.as_str().unwrap().to_owned() + "\n").concat();
    assert!(hovers.contains("\"mul {d}, {a}, {b}\"") && hovers.contains("order = [r1, r2,"), "{hovers}");
    insta::assert_snapshot!("hovers", hovers, "");
    assert_eq!(client.ask("hover", "more.tdl", 99, 99), Value::Null);

    // Names are offered in the middle of a line that does not parse yet.
    client.send("didChange", "more.tdl", &text.replace("value + value", "(valu + Branc"));
    let labels = |items: Value| items.as_array().unwrap().iter().map(|item| item["label"].clone()).collect::<Vec<_>>();
    assert_eq!(labels(client.ask("completion", "more.tdl", 3, 7)), ["value"]);
    assert!(labels(client.ask("completion", "more.tdl", 3, 15)).contains(&"BranchZero".into()));
    assert!(client.request("textDocument/rename", json!({})).error.is_some());
    client.stop();
}

#[test]
fn a_gap_is_found_once_typing_stops_and_built_in_files_can_be_visited() {
    let mut client = Client::start(Folder::new());
    client.send("didOpen", "unsaved.tdl", &TOY.replace("def And : Alu<and, 0x3>;", ""));
    assert_eq!(client.diagnostics("unsaved.tdl"), json!([]));
    assert!(client.diagnostics("unsaved.tdl").to_string().contains("nothing covers `and i32`"));
    let line = TOY.lines().position(|line| line.starts_with("include")).unwrap();
    let copy = format!("home/tdlc/{}/prelude/prelude.tdl", env!("CARGO_PKG_VERSION"));
    assert_eq!(client.ask("definition", "unsaved.tdl", line as u32, 12)["uri"], client.uri(&copy));
    assert!(client.folder.read(&copy).contains("libcall"));
    client.send("didClose", "unsaved.tdl", "");
    assert_eq!(client.diagnostics("unsaved.tdl"), json!([]));
    client.stop();
}

#[test]
fn neovim_is_served() {
    if has("nvim") {
        let folder = Folder::new();
        folder.write("toy.tdl", TOY);
        folder.write("core.tdl", "tdl 1;\ninclude \"toy.tdl\";\ndef Mul : Alo<mul, 0xc>;\n");
        folder.write("session.lua", include_str!("neovim.lua"));
        let mut command = folder.command("nvim");
        command.args(["--headless", "--clean", "-n", "-c", "luafile session.lua"]).env("TDLC", TDLC);
        let (status, report) = said(command.output().unwrap());
        assert!(status == Some(0) && report.contains("passed"), "{report}");
    }
}

#[test]
fn the_textmate_grammar_has_every_keyword_and_kind() {
    let text = include_str!("../../../../docs/editors/tdl.tmLanguage.json");
    assert_eq!(serde_json::from_str::<Value>(text).unwrap()["scopeName"], "source.tdl");
    let words: Vec<_> = text.split(['(', '|', ')']).collect();
    for (word, kind) in tdl_tools::vocabulary().filter(|entry| entry.1 != Some("Libcall")) {
        assert!(words.contains(&kind.unwrap_or(word)), "{}", kind.unwrap_or(word));
    }
}
