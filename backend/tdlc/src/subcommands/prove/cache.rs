//! Remembers a solver's answers by the hash of each formula, so that a run after an edit asks only about what changed.
//!
//! The file only grows, a line at a time, so runs can share it and one that is interrupted keeps what it has learnt.
//! If it cannot be read or written, only time is lost.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::sync::Mutex;

use tdl_tools::{Answer, Query};

use super::solver::{Program, Solver};

pub struct Cache<'a> {
    program: &'a Program,
    answers: Mutex<HashMap<String, String>>,
    file: Option<File>,
}

impl<'a> Cache<'a> {
    /// Without a path it lasts for this run.
    pub fn open(path: Option<&Path>, program: &'a Program) -> Cache<'a> {
        let text = path.and_then(|path| fs::read_to_string(path).ok()).unwrap_or_default();
        let answers =
            text.lines().filter_map(|line| line.split_once(' ')).map(|(key, answer)| (key.into(), answer.into()));
        let file = path.and_then(|path| {
            fs::create_dir_all(path.parent()?).ok()?;
            File::options().append(true).create(true).open(path).ok()
        });
        Cache { program, answers: Mutex::new(answers.collect()), file }
    }

    pub fn ask(&self, query: &Query, solver: &mut Solver) -> Result<Answer, String> {
        let key = sha1_smol::Sha1::from([&*self.program.identity, &*query.script].concat()).digest().to_string();
        let answers = || self.answers.lock().expect("no thread panics with it");
        let steps = self.program.steps(query);
        match answers().get(&key).map(String::as_str) {
            Some("unsat") => return Ok(Answer::Unsatisfiable),
            Some("sat") if query.shown.is_empty() => return Ok(Answer::Satisfiable(Vec::new())),
            Some(known) if known.strip_prefix("unknown after ").and_then(|it| it.parse().ok()) >= Some(steps) => {
                return Ok(Answer::Unknown);
            }
            _ => {}
        }
        let Some(answer) = solver.ask(query)? else { return Ok(Answer::Unknown) };
        let word = match answer {
            Answer::Unsatisfiable => "unsat".into(),
            Answer::Satisfiable(_) => "sat".into(),
            Answer::Unknown => format!("unknown after {steps}"),
        };
        let _ = self.file.as_ref().map(|mut file| file.write_all(format!("{key} {word}\n").as_bytes()));
        answers().insert(key, word);
        Ok(answer)
    }
}
