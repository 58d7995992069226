//! Finds a folder's targets and tests.
//!
//! The targets are the lines of its `targets.txt`, or else the descriptions in it that no other includes.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use tdl_tables::{Subtarget, Target};
use tdlc_codegen::Options;

use crate::{arguments, cannot, target_file};

const LIST: &str = "targets.txt";

const NO_STAND_IN: &str = "no triple is known to stand in for this target in clang; \
                           name one in `targets.txt`, as in `mine: --target-file mine.tdl -- --target=TRIPLE`";

/// A target, with the flags that every test is compiled for it with.
pub struct Configuration {
    pub name: String,
    /// It is only for the tests that name it.
    pub on_request: bool,
    pub flags: Vec<OsString>,
    clang_flags: Vec<String>,
    pub subtarget: Subtarget,
    /// The one that the flags name, or all that are built in.
    pub targets: Vec<&'static Target>,
}

pub struct Folder {
    pub root: PathBuf,
    pub configurations: Vec<Configuration>,
}

impl Folder {
    /// The nearest folder at or above a path that has targets. The error is ready to print.
    pub fn around(path: &Path) -> Result<Folder, String> {
        let whole = path.canonicalize().map_err(|error| cannot("read", Some(path), &error))?;
        let is_root = |folder: &&Path| folder.join(LIST).is_file() || !files_in(folder, "tdl").is_empty();
        let root = whole.ancestors().find(is_root).ok_or_else(|| {
            let place = path.display();
            format!("tdlc: error: there is no description and no `{LIST}` in `{place}` or above it; try `tdlc new`\n")
        })?;
        let list = root.join(LIST);
        let configurations = if list.is_file() { listed(root, &list)? } else { described(root)? };
        Ok(Folder { root: root.into(), configurations })
    }

    /// Every file with one of these endings, in order. Hidden folders, and those with targets of their own, are left.
    pub fn files(&self, endings: &[&str]) -> Vec<PathBuf> {
        let (mut found, mut folders) = (Vec::new(), vec![self.root.clone()]);
        while let Some(folder) = folders.pop() {
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
                if name.starts_with('.') {
                    continue;
                } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    folders.extend((!path.join(LIST).is_file()).then_some(path));
                } else if endings.iter().any(|ending| name.ends_with(ending)) {
                    found.push(path);
                }
            }
        }
        found.sort();
        found
    }

    /// A path within the folder, as it reads on any system.
    pub fn name(&self, path: &Path) -> String {
        let parts = path.strip_prefix(&self.root).unwrap_or(path).iter().map(|part| part.to_string_lossy());
        parts.collect::<Vec<_>>().join("/")
    }
}

fn files_in(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut found: Vec<_> = paths.filter(|path| path.extension().is_some_and(|its| its == extension)).collect();
    found.sort();
    found
}

/// Each line is `NAME: FLAGS`, and then perhaps `--` and flags for clang.
fn listed(root: &Path, list: &Path) -> Result<Vec<Configuration>, String> {
    let text = target_file::text_of(Some(list)).map_err(|error| cannot("read", Some(list), &error))?;
    let mut all: Vec<Configuration> = Vec::new();
    for (number, line) in (1..).zip(text.lines().map(str::trim)).filter(|it| !it.1.is_empty() && !it.1.starts_with('#'))
    {
        let at = format!("{}:{number}", list.display());
        let (line, on_request) = line.strip_prefix('?').map_or((line, false), |rest| (rest, true));
        let parts = line.split_once(':').and_then(|(name, flags)| Some((name.trim(), shlex::split(flags)?)));
        let is_name =
            |name: &str| !name.is_empty() && !name.contains([' ', ',']) && all.iter().all(|it| it.name != name);
        let (name, words) = parts
            .filter(|parts| is_name(parts.0))
            .ok_or_else(|| format!("{at}: error: expected a new name, a colon and flags\n"))?;
        let mut halves = words.splitn(2, |word| word == "--");
        let flags = halves.next().unwrap_or_default().iter().map(OsString::from).collect();
        let made = Configuration::new(root, name, flags, halves.next().unwrap_or_default().to_vec())
            .map(|made| Configuration { on_request, ..made });
        all.push(made.map_err(|report| format!("{report}note: for the target at {at}\n"))?);
    }
    if all.is_empty() { Err(format!("{}: error: it names no target\n", list.display())) } else { Ok(all) }
}

fn described(root: &Path) -> Result<Vec<Configuration>, String> {
    let files = files_in(root, "tdl");
    let texts: Vec<String> = files.iter().map(|path| target_file::text_of(Some(path)).unwrap_or_default()).collect();
    let names = files.iter().map(|path| path.file_name().unwrap_or_default().to_string_lossy());
    let roots = names.filter(|name| !texts.iter().any(|text| text.contains(&format!("include \"{name}\""))));
    let configuration = |name: &str| {
        Configuration::new(root, name.trim_end_matches(".tdl"), vec!["--target-file".into(), name.into()], Vec::new())
    };
    roots.map(|name| configuration(&name)).collect()
}

impl Configuration {
    fn new(root: &Path, name: &str, flags: Vec<OsString>, clang_flags: Vec<String>) -> Result<Configuration, String> {
        let request = arguments::compile_flags(flags.clone())?;
        let file = request.target_file.map(|file| Some(root.join(&file)).filter(|it| it.is_file()).unwrap_or(file));
        let targets = target_file::chosen(file.as_deref())?;
        let subtarget = tdlc_codegen::subtarget_for(&targets, &request.options, &mut drop);
        let subtarget = subtarget.map_err(|message| format!("tdlc: error: {message}\n"))?;
        Ok(Configuration { on_request: false, name: name.into(), flags, clang_flags, subtarget, targets })
    }

    /// Its options with some more flags, and with every verifier on. The error is ready to print.
    pub fn options(&self, more: &[OsString]) -> Result<Options, String> {
        let mut options = arguments::compile_flags([&self.flags, more].concat())?.options;
        (options.controls.verify, options.threads) = (true, Some(1));
        Ok(options)
    }

    /// With a triple: its own, or else that of a built-in target with the same data layout.
    pub fn clang_flags(&self) -> Result<Vec<String>, String> {
        if self.clang_flags.iter().any(|flag| flag.starts_with("--target=") || flag == "-target") {
            return Ok(self.clang_flags.clone());
        }
        let alike = tdlc_targets::ALL.iter().find(|it| it.data_layout == self.subtarget.target.data_layout);
        let pattern = alike.and_then(|target| target.triples.first()).map(|entry| entry.pattern);
        let stand_in = pattern.map(|pattern| pattern.trim_end_matches(['-', '*']).to_owned());
        let triple = self.options(&[])?.triple.or(stand_in).ok_or(NO_STAND_IN)?;
        Ok([&[format!("--target={triple}")], &self.clang_flags[..]].concat())
    }
}
