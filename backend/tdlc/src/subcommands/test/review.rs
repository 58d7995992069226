//! Markdown for a pull request: what has changed in the orders, the ledger and the assembly.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};

use super::folder::Folder;
use super::snapshot::{self, Snapshot};
use crate::statistics;
use crate::subcommands::compare::{Change, Line, Style, Version, render};
use crate::table::{escape, fenced};

const STYLE: Style = Style { markdown: true, rows: 25, diffs: 10 };

/// Compares the results with the snapshots of a git revision, or else with those on disk. The error is ready to print.
pub fn markdown(folder: &Folder, snapshots: &[Snapshot], revision: Option<&str>) -> Result<String, String> {
    if let Some(revision) = revision {
        let known =
            git(&folder.root, &["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")]);
        known.ok_or_else(|| format!("tdlc: error: git knows no revision `{revision}` here\n"))?;
    }
    let (mut summaries, mut others, mut changes) = (String::new(), String::new(), Vec::new());
    for Snapshot { path, source, text } in snapshots {
        let old = match revision {
            Some(revision) => {
                git(&folder.root, &["show", "--end-of-options", &format!("{revision}:./{}", folder.name(path))])
            }
            None => snapshot::stored(path),
        };
        let (old, new) = (snapshot::contents(&old.unwrap_or_default()), snapshot::contents(text));
        let diff = fenced("diff", &snapshot::diff(&old, &new));
        if path.with_extension("").extension().is_none() {
            let title = source[..1].to_uppercase() + &source[1..];
            summaries += &format!("## {title}\n\n{}\n", if old == new { "No change.\n" } else { &diff });
            continue;
        }
        let (before, mut after) = (functions(folder, &old), functions(folder, &new));
        let is_other = |line: &&str| line.starts_with("> ") || line.starts_with("refused: ");
        if old != new && (after.is_empty() || !old.lines().filter(is_other).eq(new.lines().filter(is_other))) {
            others += &format!("\n**{}**\n\n<details>\n\n{diff}\n</details>\n", escape(source));
        }
        let mut add = |(target, function), old, new| {
            changes.push(Change { file: format!("{source}, {target}"), function, old, new })
        };
        for (key, version) in before {
            let other = after.remove(&key).unwrap_or_default();
            add(key, version, other);
        }
        after.into_iter().for_each(|(key, version)| add(key, Version::default(), version));
    }
    Ok(format!("{summaries}## Assembly\n\n{}{others}", render(changes, STYLE)))
}

fn git(folder: &Path, words: &[&str]) -> Option<String> {
    let done = Command::new("git").args(words).current_dir(folder).stdin(Stdio::null()).output().ok()?;
    done.status.success().then(|| String::from_utf8_lossy(&done.stdout).into())
}

/// The functions in a snapshot, by target and name.
fn functions(folder: &Folder, snapshot: &str) -> BTreeMap<(String, String), Version> {
    let mut found = BTreeMap::new();
    for section in format!("\n{snapshot}").split("\n== ").skip(1) {
        let (names, text) = section.split_once('\n').unwrap_or((section, ""));
        for target in names.split(", ") {
            let configuration = folder.configurations.iter().find(|it| it.name == target);
            let registers = configuration.map(|it| statistics::registers(it.subtarget.target)).unwrap_or_default();
            let mut current = None;
            for line in text.lines().take_while(|line| !line.starts_with("ran: ")).filter(|line| !line.is_empty()) {
                if let Some((name, bytes, cycles)) = heading(line) {
                    let version = found.entry((target.into(), name.into()));
                    current = Some(version.or_insert(Version { bytes, cycles, lines: Vec::new() }));
                } else if let Some(version) = &mut current {
                    version.lines.push(Line::new(line, &registers));
                }
            }
        }
    }
    found
}

fn heading(line: &str) -> Option<(&str, u64, u64)> {
    let (name, figures) = line.strip_suffix(" cycles")?.rsplit_once(": ")?;
    let (bytes, cycles) = figures.split_once(" bytes, ")?;
    Some((name, bytes.parse().ok()?, cycles.parse().ok()?))
}
