//! What the passes chose and why, for `-pass-remarks` and `-pass-remarks-missed`.
//!
//! A message is only written if its pass was asked for, so a remark costs nothing otherwise.

use crate::driver::pipeline::Job;
use regex_lite::Regex;

/// The remarks on one function.
pub struct Remarks<'a> {
    job: &'a Job<'a>,
    pub text: String,
}

impl<'a> Remarks<'a> {
    pub fn new(job: &'a Job<'a>) -> Remarks<'a> {
        Remarks { job, text: String::new() }
    }

    /// A change that a pass made, at this offset in the input.
    pub fn made(&mut self, pass: &str, source: u32, message: impl FnOnce() -> String) {
        self.add(self.job.controls.remarks.as_ref(), pass, source, message);
    }

    /// A change that it weighed and did not make.
    pub fn missed(&mut self, pass: &str, source: u32, message: impl FnOnce() -> String) {
        self.add(self.job.controls.remarks_missed.as_ref(), pass, source, message);
    }

    fn add(&mut self, wanted: Option<&Regex>, pass: &str, source: u32, message: impl FnOnce() -> String) {
        if wanted.is_some_and(|wanted| wanted.is_match(pass)) {
            let (line, _) = tdlc_ir::line_and_column(self.job.module.text, source);
            let name = self.job.module[self.job.function].name.escape_ascii();
            self.text += &format!("remark: {name}, line {line}: {pass}: {}\n", message());
        }
    }
}
