//! Snapshots on disk, in the format of the `insta` crate, so that `cargo insta review` serves as well as `--bless`.
//!
//! A result that differs is left beside its snapshot as `.snap.new`.

use std::path::{Path, PathBuf};

use similar::TextDiff;

use crate::{cannot, files, target_file};

/// What is to be compared with a snapshot.
pub struct Snapshot {
    pub path: PathBuf,
    /// What it is a snapshot of, within the folder.
    pub source: String,
    pub text: String,
}

/// A snapshot's file without its heading, and without the white space that `insta` does not compare.
pub fn contents(file: &str) -> String {
    let file = file.replace("\r\n", "\n");
    let body = file.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---\n")).map_or(&*file, |parts| parts.1);
    body.trim_end().lines().map(|line| format!("{line}\n")).collect()
}

/// None if there is no such file.
pub fn stored(path: &Path) -> Option<String> {
    target_file::text_of(Some(path)).ok().map(|file| contents(&file))
}

impl Snapshot {
    /// The diff, if the stored one differs. The error is ready to print.
    pub fn settle(&self, blesses: bool) -> Result<Option<String>, String> {
        let (pending, old) = (self.path.with_added_extension("new"), stored(&self.path));
        let file = format!("---\nsource: {}\n---\n{}\n", serde_json::Value::from(&*self.source), self.text.trim_end());
        let new = contents(&file);
        let differs = old.as_ref() != Some(&new);
        if blesses || !differs {
            _ = std::fs::remove_file(&pending);
        }
        if !differs {
            return Ok(None);
        }
        let path = if blesses { &self.path } else { &pending };
        files::rewrite(Some(path), file.as_bytes()).map_err(|error| cannot("write", Some(path), &error))?;
        Ok(Some(diff(&old.unwrap_or_default(), &new)))
    }
}

/// A unified diff. Each hunk is headed by the target and the function that it starts in.
pub fn diff(old: &str, new: &str) -> String {
    let (difference, mut text) = (TextDiff::from_lines(old, new), String::new());
    for hunk in difference.unified_diff().context_radius(2).iter_hunks() {
        let above = &difference.new_slices()[..hunk.ops().first().map_or(0, |first| first.new_range().start)];
        let target = above.iter().rposition(|line| line.starts_with("== "));
        let function = above[target.unwrap_or(0)..].iter().rfind(|line| line.contains(" bytes, "));
        let place =
            target.map(|at| above[at][3..].trim()).into_iter().chain(function.and_then(|it| it.split(':').next()));
        text += format!("@@ {}", place.collect::<Vec<_>>().join(": ")).trim_end();
        text.push('\n');
        text.extend(hunk.iter_changes().map(|change| format!("{}{}", change.tag(), change.value())));
    }
    text
}
