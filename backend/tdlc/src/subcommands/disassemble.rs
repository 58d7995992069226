//! `tdlc dis`: an object, an executable or a flat binary becomes assembly that `tdlc as` reads back.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use tdlc_machine::{disassemble, disassemble_flat};

use super::Subcommand;
use crate::{cannot, files, program, say};

pub const SUBCOMMAND: Subcommand =
    Subcommand { name: "dis", about: "Disassemble an object, an executable or a flat binary", arguments, run };

fn arguments(command: Command) -> Command {
    let path = |name| Arg::new(name).value_name("FILE").value_parser(value_parser!(PathBuf));
    let compiler = crate::arguments::command();
    let is_shared =
        |it: &&Arg| ["mtriple", "mcpu", "mattr", "target-abi", "target-file"].contains(&it.get_id().as_str());
    let address = Arg::new("address").long("address").value_name("ADDRESS").value_parser(program::parse_number);
    let own = [
        path("input").help("The input; `-` or none is standard input"),
        path("output").short('o').help("The output [default: standard output]"),
        Arg::new("flat")
            .long("flat")
            .action(ArgAction::SetTrue)
            .help("Take it as a flat binary, even if it starts like ELF"),
        address.help("Where a flat binary lies [default: 0]"),
    ];
    command.args_override_self(true).args(own).args(compiler.get_arguments().filter(is_shared).cloned())
}

fn run(matches: &ArgMatches) -> Result<(), String> {
    let path = |name| matches.get_one::<PathBuf>(name).map(PathBuf::as_path).filter(|path| path.as_os_str() != "-");
    let (input, output, address) = (path("input"), path("output"), matches.get_one::<u64>("address").copied());
    if input.is_none() && io::stdin().is_terminal() {
        return Err("tdlc: error: no input; name a file or pipe one in (see --help)\n".into());
    }
    let bytes = files::read(input).map_err(|error| cannot("read", input, &error))?;
    let name = input.map_or("<stdin>".into(), Path::to_string_lossy);
    let refused = |why: &str| format!("tdlc: error: {name}: {why}\n");
    let is_elf = bytes.starts_with(b"\x7fELF") && !matches.get_flag("flat");
    if is_elf && address.is_some() {
        return Err(refused("an ELF file has its own addresses; --address is for a flat binary"));
    }
    if bytes.starts_with(b"!<arch>\n") && !matches.get_flag("flat") {
        return Err(refused("archives are not supported; name an object in it"));
    }
    if !is_elf && !matches.contains_id("mtriple") && !matches.contains_id("target-file") {
        return Err(refused("it is no ELF file, so it does not say what it is for; pass -mtriple or --target-file"));
    }
    let subtarget = program::subtarget_of(matches, is_elf.then_some((&name, &bytes)))?;
    let address = address.unwrap_or(0);
    if address
        .checked_add(bytes.len().saturating_sub(1) as u64)
        .is_none_or(|last| last > subtarget.target.word().mask())
        && !is_elf
    {
        return Err(refused("it does not fit in the target's addresses"));
    }
    let done = if is_elf { disassemble(subtarget, &bytes) } else { disassemble_flat(subtarget, &bytes, address) };
    let done = done.map_err(|error| refused(&error.message))?;
    done.warnings.iter().for_each(|warning| say(&format!("tdlc: warning: {name}: {warning}\n")));
    files::write(output, &done.text).map_err(|error| cannot("write", output, &error))
}
