//! `tdlc runtime`: what `tdlc link` would add to a program, as an archive for another linker.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use clap::{Arg, ArgMatches, Command, value_parser};
use object::{Object, ObjectSymbol};

use super::Subcommand;
use crate::{cannot, files, libraries, program};

pub const SUBCOMMAND: Subcommand = Subcommand {
    name: "runtime",
    about: "Write the runtime that a program lacks, as an archive for another linker",
    arguments,
    run,
};

const MAGIC: &[u8] = b"!<arch>\n";
const HEADER_BYTES: usize = 60;

fn arguments(command: Command) -> Command {
    let output = Arg::new("output").short('o').value_name("FILE").value_parser(value_parser!(PathBuf));
    let output = output.default_value("libruntime.a").help("The output; `-` is standard output");
    // Where things go is the other linker's business, so those flags would have no effect.
    let places = [
        "code-address",
        "code-size",
        "data-address",
        "data-size",
        "stack-size",
        "heap-size",
        "strip-debug",
        "strip-unwind",
        "no-runtime",
    ];
    let taken = program::arguments().into_iter().filter(|it| !places.contains(&it.get_id().as_str()));
    command.args_override_self(true).arg(output).args(taken)
}

fn run(matches: &ArgMatches) -> Result<(), String> {
    let output = matches.get_one::<PathBuf>("output").map(PathBuf::as_path).filter(|path| path.as_os_str() != "-");
    if output.is_none() && io::stdout().is_terminal() {
        return Err("tdlc: error: an archive is not for a terminal; name a file with -o\n".into());
    }
    let written = output.and_then(|path| path.canonicalize().ok());
    let mut inputs = libraries::paths(matches)?.into_iter().map(|input| input.0);
    if let Some(input) = inputs.find(|input| written.is_some() && input.canonicalize().ok() == written) {
        return Err(format!("tdlc: error: `{}` is both an input and an output\n", input.display()));
    }
    let bytes = archive(&program::runtime(matches)?);
    files::write(output, &bytes).map_err(|error| cannot("write", output, &error))
}

/// An archive in the System V format, with the index that GNU ld needs.
fn archive(objects: &[Vec<u8>]) -> Vec<u8> {
    let defined = |bytes: &Vec<u8>| -> Vec<Vec<u8>> {
        let Ok(file) = object::File::parse(&bytes[..]) else { return Vec::new() };
        let symbols = file.symbols().filter(|symbol| symbol.is_global() && !symbol.is_undefined());
        symbols.filter_map(|symbol| Some([symbol.name_bytes().ok()?, b"\0"].concat())).collect()
    };
    let names: Vec<_> = objects.iter().map(defined).collect();
    let (count, text) = (names.iter().map(Vec::len).sum::<usize>(), names.concat().concat());
    let taken = |bytes: usize| HEADER_BYTES + bytes.next_multiple_of(2);

    let mut index = (count as u32).to_be_bytes().to_vec();
    let mut offset = MAGIC.len() + taken(4 + 4 * count + text.len());
    for (object, names) in objects.iter().zip(&names) {
        index.extend((offset as u32).to_be_bytes().repeat(names.len()));
        offset += taken(object.len());
    }
    index.extend(text);

    let mut out = MAGIC.to_vec();
    let members = objects.iter().enumerate().map(|(number, object)| (format!("runtime{number}.o/"), object));
    for (name, bytes) in [("/".to_owned(), &index)].into_iter().chain(members) {
        out.extend(format!("{name:16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n", 0, 0, 0, 644, bytes.len()).bytes());
        out.extend(bytes);
        out.resize(out.len().next_multiple_of(2), b'\n');
    }
    out
}
