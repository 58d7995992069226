//! What the passes chose and why, for `-pass-remarks` and `-pass-remarks-missed`.
//!
//! A message is only written if its pass was asked for, so a remark costs nothing otherwise.

use regex_lite::Regex;
use tdlc_ir::{GlobalId, Module};

/// The remarks on one function.
pub struct Remarks<'a> {
    module: &'a Module<'a>,
    function: GlobalId,
    /// The passes that say what they did, and those that say what they left undone.
    wanted: [Option<&'a Regex>; 2],
    pub text: String,
}

impl<'a> Remarks<'a> {
    pub fn new(module: &'a Module<'a>, function: GlobalId, wanted: [Option<&'a Regex>; 2]) -> Remarks<'a> {
        Remarks { module, function, wanted, text: String::new() }
    }

    /// A change that a pass made, at this offset in the input.
    pub fn made(&mut self, pass: &str, source: u32, message: impl FnOnce() -> String) {
        self.add(self.wanted[0], pass, source, message);
    }

    /// A change that it weighed and did not make.
    pub fn missed(&mut self, pass: &str, source: u32, message: impl FnOnce() -> String) {
        self.add(self.wanted[1], pass, source, message);
    }

    fn add(&mut self, wanted: Option<&Regex>, pass: &str, source: u32, message: impl FnOnce() -> String) {
        if wanted.is_some_and(|wanted| wanted.is_match(pass)) {
            let (line, _) = tdlc_ir::line_and_column(self.module.text, source);
            let name = self.module[self.function].name.escape_ascii();
            self.text += &format!("remark: {name}, line {line}: {pass}: {}\n", message());
        }
    }
}
