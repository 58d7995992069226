//! `tdlc describe`: what the tables say, for one CPU and its features.
//!
//! Each part is gathered once, as JSON records. Text and Markdown are views of those, so the three cannot disagree.

mod instructions;
mod parts;
mod signature;

use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::{Map, Value};

use super::Subcommand;
use crate::processor;
use crate::table::{Table, escape, fenced};
use instructions::cell;

pub const SUBCOMMAND: Subcommand = Subcommand {
    name: "describe",
    about: "Print a description's allocation orders, conventions, addressing modes and instructions",
    arguments,
    run,
};

/// Each part's name, its title, and the fields that its table shows.
const PARTS: [(&str, &str, &[&str]); 6] = [
    ("processor", "Processor", &["fact", "value"]),
    ("orders", "Allocation orders", &["class", "type", "goal", "registers"]),
    ("conventions", "Calling conventions", &["convention", "stack_alignment", "callee_saved", "argument_registers"]),
    ("signature", "Signature", &["value", "type", "member_offset", "passed", "registers", "stack_offset"]),
    ("addressing", "Addressing modes", &["access", "bits", "syntax", "address", "accepts", "bytes"]),
    ("instructions", "Instructions", &[]),
];

fn arguments(command: Command) -> Command {
    let value = |name, what, help: &'static str| Arg::new(name).long(name).value_name(what).help(help);
    let list = |name, what, help| value(name, what, help).action(ArgAction::Append).value_delimiter(',');
    let optional = PARTS.iter().map(|part| part.0).filter(|&name| name != "signature");
    command.args(processor::arguments()).args([
        list("only", "PART", "Print only these parts").value_parser(optional.collect::<Vec<_>>()),
        value("signature", "'RESULT (ARGUMENTS)'", "Show where these go, as in 'i64 (ptr, double, ..., i32)'"),
        list("instruction", "NAME", "Show the instructions with this name or mnemonic"),
        value("format", "FORMAT", "How to print").value_parser(["text", "markdown", "json"]).default_value("text"),
    ])
}

fn run(matches: &ArgMatches) -> Result<(), String> {
    let subtarget = processor::chosen(matches)?;
    let list = |name| matches.get_many::<String>(name).into_iter().flatten().map(String::as_str).collect::<Vec<_>>();
    let (mut wanted, names, signature) = (list("only"), list("instruction"), matches.get_one::<String>("signature"));
    wanted.extend((!names.is_empty()).then_some("instructions"));
    wanted.extend(signature.map(|_| "signature"));
    let format = matches.get_one::<String>("format").map_or("text", String::as_str);

    let (mut json, mut sections) = (Map::new(), Vec::new());
    for (name, title, fields) in PARTS.into_iter().filter(|part| wanted.is_empty() || wanted.contains(&part.0)) {
        let records = match (name, signature) {
            ("processor", _) => parts::processor(subtarget),
            ("orders", _) => parts::orders(subtarget),
            ("conventions", _) => parts::conventions(subtarget),
            ("addressing", _) => parts::addressing(subtarget),
            ("instructions", _) => instructions::records(subtarget, &names)?,
            (_, Some(signature)) => signature::records(subtarget, signature)?,
            (_, None) => continue,
        };
        match format {
            "json" => drop(json.insert(name.into(), records.into())),
            _ => sections.push(section(title, fields, &records, format == "markdown")),
        }
    }
    crate::print(&match format {
        "json" => format!("{:#}\n", Value::Object(json)),
        "markdown" => format!("# {} for {}\n\n{}", escape(subtarget.target.name), subtarget.cpu, sections.join("\n")),
        _ => sections.join("\n"),
    })
}

fn section(title: &str, fields: &[&str], records: &[Value], markdown: bool) -> String {
    let heading = if markdown { format!("## {title}\n\n") } else { format!("{title}\n{}\n", "=".repeat(title.len())) };
    if fields.is_empty() {
        let entry = |record: &Value| {
            let (name, text) = (cell(&record["name"]), instructions::text(record));
            if markdown { format!("### {}\n\n{}", escape(&name), fenced("", &text)) } else { format!("{name}: {text}") }
        };
        return heading + &records.iter().map(entry).collect::<Vec<_>>().join("\n");
    }
    let headings: Vec<_> = fields.iter().map(|field| field.replace('_', " ")).collect();
    let mut table = Table::new(&headings.iter().map(String::as_str).collect::<Vec<_>>());
    records.iter().for_each(|record| table.push(fields.iter().map(|&field| cell(&record[field]))));
    heading + &if markdown { table.markdown() } else { table.text() }
}
