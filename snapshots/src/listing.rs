//! Assembly as a reviewer wants to see it, and as a test asks about it.

use std::fmt;

use tdlc_codegen::{FunctionSummary, Output};

/// It displays as its functions, each headed by its bytes and cycles.
pub struct Listing {
    /// The whole file.
    pub text: String,
    functions: Vec<FunctionSummary>,
}

impl Listing {
    pub fn new(output: Output) -> Listing {
        Listing { text: String::from_utf8(output.bytes).expect("assembly is text"), functions: output.functions }
    }

    pub fn summary(&self, function: &str) -> &FunctionSummary {
        let found = self.functions.iter().find(|summary| summary.name == function.as_bytes());
        found.unwrap_or_else(|| panic!("there is no function `{function}`"))
    }

    /// The lines between a function's label and its end, with single spaces.
    pub fn lines(&self, function: &str) -> Vec<String> {
        let label = format!("{function}:");
        let mut lines = self.text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
        assert!(lines.any(|line| line == label), "there is no function `{function}`");
        lines.take_while(|line| !line.starts_with(".size")).filter(|line| !line.is_empty()).collect()
    }

    /// A function's lines, without labels and directives.
    pub fn instructions(&self, function: &str) -> Vec<String> {
        let mut lines = self.lines(function);
        lines.retain(|line| !line.starts_with('.') && !line.ends_with(':'));
        lines
    }

    /// The instructions of the first loop to close, from its label to the branch back.
    pub fn first_loop(&self, function: &str) -> Vec<String> {
        let lines = self.lines(function);
        let closing = lines.iter().enumerate().find_map(|(end, line)| {
            let label = format!("{}:", line.rsplit(' ').next()?);
            Some(lines[..end].iter().position(|earlier| *earlier == label)? + 1..end + 1)
        });
        lines[closing.expect("there is a loop")].iter().filter(|line| !line.ends_with(':')).cloned().collect()
    }

    /// How many of a function's lines hold this text.
    pub fn count(&self, function: &str, text: &str) -> usize {
        self.lines(function).iter().filter(|line| line.contains(text)).count()
    }

    /// The directive that opens the section in which a symbol is defined.
    pub fn section_of(&self, symbol: &str) -> String {
        let label = format!("\n{symbol}:");
        let (before, _) = self.text.split_once(&label).unwrap_or_else(|| panic!("no `{symbol}` in\n{}", self.text));
        let opens = |line: &&str| [".section", ".text", ".data", ".bss"].iter().any(|name| line.starts_with(name));
        let line = before.lines().rev().map(str::trim).find(opens).expect("every symbol is in a section");
        line.trim_start_matches(".section").split_whitespace().collect()
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for function in &self.functions {
            let name = String::from_utf8_lossy(&function.name);
            writeln!(out, "{name}: {} bytes, {} cycles", function.bytes, function.cycles)?;
            for line in self.lines(&name) {
                writeln!(out, "{}{line}", if line.ends_with(':') { "" } else { "    " })?;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}
