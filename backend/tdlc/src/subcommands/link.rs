//! `tdlc link`: a whole program, in a form that a loader, a programmer or a hardware simulator takes.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use tdlc_link::Contents;

use clap::{Arg, ArgMatches, Command, value_parser};

use super::Subcommand;
use crate::{cannot, files, libraries, program};

pub const SUBCOMMAND: Subcommand =
    Subcommand { name: "link", about: "Link IR, objects and assembly into a program for bare metal", arguments, run };

fn arguments(command: Command) -> Command {
    let value = |name: &'static str, what: &'static str, help: &'static str| {
        Arg::new(name).long(name).value_name(what).help(help)
    };
    let output = Arg::new("output").short('o').value_name("FILE").value_parser(value_parser!(PathBuf));
    let own = [
        output.default_value("a.out").help("The output; `-` is standard output"),
        value("format", "FORMAT", "What to write [default: by the output's name (.bin, .hex, .mem), or else elf]")
            .value_parser(["elf", "bin", "ihex", "readmemh"]),
        value("word-bytes", "N", "The bytes on each line of readmemh [default: a word]")
            .value_parser(value_parser!(u8).range(1..=8)),
        value("data-image", "FILE", "Also write the memory for data, where the code cannot fill that")
            .value_parser(value_parser!(PathBuf)),
        value("map", "FILE", "Also write where everything went; `-` is standard output")
            .value_parser(value_parser!(PathBuf)),
    ];
    command.args_override_self(true).args(own).args(program::arguments())
}

fn run(matches: &ArgMatches) -> Result<(), String> {
    let file =
        |name| matches.get_one::<PathBuf>(name).map(|path| Some(path.as_path()).filter(|it| it.as_os_str() != "-"));
    let (output, map, data_image) = (file("output").flatten(), file("map"), file("data-image"));
    let by_name = match output.and_then(Path::extension).and_then(|extension| extension.to_str()) {
        Some("bin") => "bin",
        Some("hex" | "ihex") => "ihex",
        Some("mem" | "memh" | "vmem") => "readmemh",
        _ => "elf",
    };
    let format = matches.get_one::<String>("format").map_or(by_name, String::as_str);
    let word_bytes = matches.get_one::<u8>("word-bytes").copied();
    if output.is_none() && matches!(format, "elf" | "bin") && io::stdout().is_terminal() {
        return Err("tdlc: error: a program is not for a terminal; name a file with -o\n".into());
    }
    if word_bytes.is_some() && format != "readmemh" {
        return Err(format!("tdlc: error: --word-bytes is for the format readmemh, not {format}\n"));
    }
    if data_image.is_some_and(|path| path == output || Some(path) == map) {
        return Err("tdlc: error: the data image needs a place of its own\n".into());
    }
    if map == Some(output) {
        return Err("tdlc: error: the map and the program cannot go to one place\n".into());
    }
    let mut inputs = libraries::paths(matches)?.into_iter().map(|input| input.0);
    let is_same = |one: &Path, other: &Path| one.canonicalize().is_ok_and(|it| other.canonicalize().ok() == Some(it));
    if let Some(input) = inputs
        .find(|input| [output, map.flatten(), data_image.flatten()].into_iter().flatten().any(|it| is_same(it, input)))
    {
        return Err(format!("tdlc: error: `{}` is both an input and an output\n", input.display()));
    }

    let image = program::link(matches)?.image;
    let formatted = |memory: Contents| match format {
        "ihex" => memory.intel_hex().map(String::into_bytes).map_err(crate::linking::report),
        "readmemh" => Ok(memory.readmemh(word_bytes).into_bytes()),
        _ => Ok(memory.bytes),
    };
    let bytes =
        if format == "elf" { image.elf().map_err(crate::linking::report)? } else { formatted(image.code_memory())? };
    match (data_image, image.data_memory()) {
        (Some(path), Some(memory)) => {
            files::write(path, &formatted(memory)?).map_err(|error| cannot("write", path, &error))?
        }
        (Some(_), None) => {
            return Err("tdlc: error: this target's program holds its data, so there is no data image\n".into());
        }
        (None, Some(memory)) if format != "elf" && !memory.bytes.is_empty() => {
            return Err("tdlc: error: the variables' first values lie in another memory; name a file for that with --data-image\n".into());
        }
        (None, _) => {}
    }
    if let Some(path) = map {
        files::write(path, image.map().as_bytes()).map_err(|error| cannot("write", path, &error))?;
    }
    files::write(output, &bytes).map_err(|error| cannot("write", output, &error))?;
    // Emulators of a user's process refuse a file that may not be run.
    #[cfg(unix)]
    if let Some((path, metadata)) = output.filter(|_| format == "elf").and_then(|it| Some((it, it.metadata().ok()?))) {
        use std::os::unix::fs::PermissionsExt;
        let mode = metadata.permissions().mode();
        if metadata.is_file() {
            let _ = std::fs::set_permissions(path, PermissionsExt::from_mode(mode | (mode & 0o444) >> 2));
        }
    }
    Ok(())
}
