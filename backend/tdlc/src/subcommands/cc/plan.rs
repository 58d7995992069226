//! Asks clang, with `-###`, which programs it would run.

use crate::outside::{cannot_run, from_bytes};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// A program and its arguments.
pub struct Job {
    pub program: OsString,
    pub words: Vec<OsString>,
}

impl Job {
    /// Takes one from the start of a line of clang's plan or log.
    pub fn read(text: &mut &[u8]) -> Option<Job> {
        let mut words = std::iter::from_fn(|| text.starts_with(b" \"").then(|| next_word(text))?);
        Some(Job { program: words.next()?, words: words.collect() })
    }

    pub fn has(&self, flag: &str) -> bool {
        self.words.iter().any(|word| word == flag)
    }

    /// The word after each use of a flag.
    pub fn values(&self, flag: &str) -> impl Iterator<Item = &OsStr> {
        self.words.windows(2).filter(move |pair| pair[0] == flag).map(|pair| &*pair[1])
    }

    pub fn text(&self, flag: &str) -> Option<String> {
        self.values(flag).last().map(|value| value.to_string_lossy().into_owned())
    }

    /// What follows a prefix in each word that has it.
    pub fn joined(&self, prefix: &str) -> impl Iterator<Item = &str> {
        self.words.iter().filter_map(move |word| word.to_str()?.strip_prefix(prefix))
    }

    /// Those of `-I`.
    pub fn folders(&self) -> Vec<PathBuf> {
        let joined = self.joined("-I").filter(|folder| !folder.is_empty()).map(OsStr::new);
        joined.chain(self.values("-I")).map(PathBuf::from).collect()
    }

    /// None for standard output.
    pub fn output(&self) -> Option<&Path> {
        self.values("-o").last().filter(|path| *path != "-").map(Path::new)
    }

    /// That of one of clang's own steps. None for standard input.
    pub fn input(&self) -> Option<&Path> {
        self.words.last().filter(|path| *path != "-").map(Path::new)
    }

    /// Takes out the first use of a flag and its value.
    pub fn remove(&mut self, flag: &[OsString]) {
        if let Some(at) = self.words.windows(flag.len()).position(|words| words == flag) {
            self.words.drain(at..at + flag.len());
        }
    }

    pub fn with_output(&self, output: &str) -> Vec<OsString> {
        let at = self.words.iter().rposition(|word| word == "-o").map(|at| at + 1);
        self.words
            .iter()
            .enumerate()
            .map(|(index, word)| if at == Some(index) { output.into() } else { word.clone() })
            .collect()
    }
}

/// The jobs, with their temporary files in `folder`; none if clang has only something to say. Its warnings are passed
/// on, and with `verbose` its other remarks too.
pub fn ask(clang: &OsStr, words: &[OsString], folder: &Path, verbose: bool) -> Result<Option<Vec<Job>>, String> {
    let mut command = Command::new(clang);
    command.arg("-###").args(words).envs(["TMPDIR", "TMP", "TEMP"].map(|name| (name, folder))).stdin(Stdio::null());
    let answer = command.output().map_err(|error| cannot_run(clang, &error))?;
    let (mut rest, mut jobs, mut said) = (&answer.stderr[..], Vec::new(), String::new());
    let mut has_failed = !answer.status.success();
    while !rest.is_empty() {
        let job = Job::read(&mut rest);
        let line = rest.split_off(..rest.iter().position(|&byte| byte == b'\n').map_or(rest.len(), |end| end + 1));
        let line = String::from_utf8_lossy(line.unwrap_or_default());
        if let Some(job) = job {
            jobs.push(job);
        } else if verbose && line.trim() != "(in-process)"
            || ["error: ", "warning: ", "note: "].iter().any(|it| line.contains(it))
        {
            // Before version 17, clang's status does not tell.
            has_failed |= line.split_once("error: ").is_some_and(|(before, _)| !before.contains("warning: "));
            said += &line;
        }
    }
    match (has_failed, jobs.is_empty()) {
        (true, _) if said.is_empty() => {
            Err(format!("tdlc: error: `{}` does not answer as clang does\n", clang.display()))
        }
        (true, _) => Err(said),
        (false, true) => Ok(None),
        (false, false) => {
            crate::say(&said);
            Ok(Some(jobs))
        }
    }
}

/// Takes a word as response files and clang's plans quote them.
pub fn next_word(text: &mut &[u8]) -> Option<OsString> {
    *text = Some(text.trim_ascii_start()).filter(|rest| !rest.is_empty())?;
    let (mut word, mut quote) = (Vec::new(), None);
    while let Some(&byte) = text.first().filter(|byte| quote.is_some() || !byte.is_ascii_whitespace()) {
        *text = &text[1..];
        match byte {
            b'\\' => word.extend(text.split_off_first()),
            b'"' | b'\'' if quote.is_none() => quote = Some(byte),
            _ if quote == Some(byte) => quote = None,
            _ => word.push(byte),
        }
    }
    Some(from_bytes(word))
}
