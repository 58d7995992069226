//! The tools for the author of a description, as the author meets them.

mod check;
mod conventions;
mod driver;
mod editor;
mod firmware;
mod foreign;
mod link;
mod mutation;
mod position;
mod prove;
mod running;
mod runtime;
mod rust;
mod small_cpus;
mod tutorial;

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output};

use tempfile::TempDir;

const TDLC: &str = env!("CARGO_BIN_EXE_tdlc");
const TOY: &str = include_str!("../../../../docs/examples/toy.tdl");

struct Folder(TempDir);

impl Folder {
    fn new() -> Folder {
        Folder(tempfile::Builder::new().prefix("tdlc é ").tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).with_file_name("")).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0).env_remove("RUST_BACKTRACE").env_remove("NO_COLOR").env("TERM", "xterm");
        for place in ["CACHE", "CONFIG", "DATA", "STATE"] {
            command.env(format!("XDG_{place}_HOME"), self.path("home"));
        }
        command
    }

    /// Its exit status, and its standard output and error together.
    fn run(&self, words: &str) -> (Option<i32>, String) {
        said(self.command(TDLC).args(words.split_whitespace()).output().unwrap())
    }

    fn succeeds(&self, words: &str) -> String {
        let (status, text) = self.run(words);
        assert_eq!(status, Some(0), "{words}: {text}");
        text
    }

    fn fails(&self, words: &str) -> String {
        let (status, text) = self.run(words);
        assert_eq!(status, Some(1), "{words}: {text}");
        text
    }
}

fn said(output: Output) -> (Option<i32>, String) {
    (output.status.code(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
}

/// If the tool is missing, this says that the test is left out; under `TDLC_REQUIRE_TOOLS` it fails the test.
fn has(tool: &str) -> bool {
    let is_installed = Command::new(tool).arg("--version").output().is_ok();
    if !is_installed {
        assert!(std::env::var_os("TDLC_REQUIRE_TOOLS").is_none(), "{tool} is not installed");
        let test = std::thread::current().name().unwrap_or("a test").to_owned();
        // Unlike `eprintln!`, this is shown even though the test passes.
        let notice = format!("left out: {test}, for want of {tool} (.ci/test installs it)\n");
        std::io::stderr().write_all(notice.as_bytes()).unwrap();
    }
    is_installed
}
