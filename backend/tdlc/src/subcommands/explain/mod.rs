//! `tdlc explain`: assembly beside the IR that it came from, with the rules that chose it and their rivals.
//!
//! The assembly is the real, final one. Each instruction is matched with a decision of selection by the place in the
//! input that both carry, so what later passes made shows as theirs.

mod view;
mod why_not;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::{Arg, ArgAction, ArgMatches, Command};
use tdlc_codegen::{FileType, Inquiry};

use super::Subcommand;
use crate::table::printable;
use crate::{arguments, files, listing};
use view::{Function, View, pricing};

pub const SUBCOMMAND: Subcommand =
    Subcommand { name: "explain", about: "Show assembly beside IR, with the rules that chose it", arguments, run };

fn arguments(command: Command) -> Command {
    let value = |name, what, help: &'static str| Arg::new(name).long(name).value_name(what).help(help);
    let own = [
        value("function", "NAME", "Explain only this function").action(ArgAction::Append),
        value("why-not", "INSTRUCTION", "Say what stopped the instructions with this name or mnemonic"),
        value("rivals", "N", "How many rivals to show").value_parser(clap::value_parser!(usize)).default_value("2"),
        Arg::new("patterns").long("patterns").action(ArgAction::SetTrue).help("Show each rule in full"),
    ];
    let adapted = |argument: &Arg| match argument.get_id().as_str() {
        "output" => argument.clone().help("Where to write [default: standard output]"),
        "filetype" => argument.clone().hide(true),
        _ => argument.clone(),
    };
    command.args_override_self(true).args(own).args(arguments::command().get_arguments().map(adapted))
}

fn run(matches: &ArgMatches) -> Result<(), String> {
    let mut request = arguments::compile_request(matches);
    let why_not = matches.get_one::<String>("why-not");
    let inquiry = Arc::new(Inquiry::new(why_not.cloned()));
    (request.options.file_type, request.options.controls.inquiry) = (FileType::Assembly, Some(inquiry.clone()));
    let (input, output) = crate::compile::translate(&request)?;
    let (input, assembly) = (tdlc_ir::decode_text(&input), String::from_utf8_lossy(&output.bytes));
    let line_ends = input.iter().enumerate().filter(|(_, byte)| **byte == b'\n');
    let view = View {
        target: output.target,
        input: &input,
        line_starts: [0].into_iter().chain(line_ends.map(|(at, _)| at + 1)).collect(),
        findings: inquiry.take(),
        rivals: matches.get_one("rivals").copied().unwrap_or(0),
        patterns: matches.get_flag("patterns"),
    };

    let mut functions = listing::functions(&assembly);
    if let Some(wanted) = matches.get_many::<String>("function") {
        if let Some(name) = wanted.clone().find(|&name| !functions.iter().any(|function| function.0 == *name)) {
            return Err(format!("tdlc: error: the output has no code for a function `{name}`\n"));
        }
        functions.retain(|function| wanted.clone().any(|name| function.0 == *name));
    }
    let functions: Vec<_> = functions.into_iter().map(|(name, lines)| view.function(name, &lines)).collect();
    let text = match why_not {
        Some(name) => why_not::report(&view, &inquiry, name, &functions)?,
        None => {
            let summaries = output.functions.iter().map(|it| (String::from_utf8_lossy(&it.name), it));
            let summaries: std::collections::BTreeMap<_, _> = summaries.collect();
            let section = |function: &Function| {
                let summary = summaries.get(function.name.as_str());
                let size = summary.map(|it| format!(" {} bytes, {} cycles", it.bytes, it.cycles)).unwrap_or_default();
                format!("{}:{size}{}\n{}", printable(&function.name), pricing(function), view.table(function).text())
            };
            functions.iter().map(section).collect::<Vec<_>>().join("\n")
        }
    };
    let path = matches.get_one::<PathBuf>("output").map(PathBuf::as_path).filter(|&path| path != Path::new("-"));
    files::write(path, text.as_bytes()).map_err(|error| crate::cannot("write", path, &error))
}
