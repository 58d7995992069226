//! The harness for tests of the whole compiler.
//!
//! A [`Platform`] compiles IR, with every verifier on, and links and simulates it, with nothing but Rust.
//! A [`Workshop`] also compiles C, and assembles, links and runs with other tools, for which it needs
//! the tools that `.ci/test` installs.

mod freestanding;
mod listing;
mod platform;
mod shapes;
mod simulator;
mod workshop;

pub use listing::Listing;
pub use platform::*;
pub use shapes::{SHAPES, Shape};
pub use workshop::{Assembler, Halted, Linker, Workshop, on_every_platform, on_every_running_platform};

use std::path::{Path, PathBuf};

/// A path under `snapshots/`.
pub fn path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

/// The text of `snapshots/inputs/NAME.ll`.
pub fn input(name: &str) -> String {
    std::fs::read_to_string(path(&format!("inputs/{name}.ll"))).unwrap_or_else(|error| panic!("{name}: {error}"))
}

/// The files with an extension in a folder and below it, in order.
pub fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let (mut found, mut folders) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(folder) = folders.pop() {
        for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|its| its == extension) {
                found.push(path);
            }
        }
    }
    found.sort();
    found
}
