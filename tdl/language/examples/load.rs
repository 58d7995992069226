//! Loads a description, and prints its mistakes or a summary of its tables. With `--derived`, it also lists every
//! instruction's role, every rule and every lowering.
//!
//! An `include` is looked for beside the file that holds it, and then under `targets/`.

use std::path::Path;
use std::process::ExitCode;
use tdl_language::derive::{show_instruction, show_lowering, show_rule};
use tdl_language::{Source, load};

fn read(path: &Path, name: &str) -> Result<Source, String> {
    let path = path.canonicalize().map_err(|error| error.to_string())?;
    let text = std::fs::read_to_string(&path).map_err(|error| error.to_string())?;
    Ok(Source { path: path.display().to_string(), name: name.into(), text })
}

fn main() -> ExitCode {
    let Some(file) = std::env::args().nth(1) else {
        eprintln!("usage: load FILE.tdl [--derived]");
        return ExitCode::FAILURE;
    };
    let built_in = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../targets");
    let mut loader = |from: &Source, name: &str| {
        read(&Path::new(&from.path).with_file_name(name), name).or_else(|_| read(&built_in.join(name), name))
    };
    let start = std::time::Instant::now();
    let loaded = read(Path::new(&file), &file)
        .map_err(|reason| format!("cannot read {file}: {reason}"))
        .and_then(|root| load(root, &mut loader).map_err(|mistakes| mistakes.to_string()));
    match loaded {
        Ok(target) => {
            if std::env::args().any(|argument| argument == "--derived") {
                target.instructions.iter().for_each(|each| println!("{}", show_instruction(target, each)));
                target.rules.iter().for_each(|each| println!("{}", show_rule(target, each)));
                target.lowerings.iter().for_each(|each| println!("{}", show_lowering(target, each)));
            }
            let forms: usize = target.instructions.iter().map(|instruction| instruction.forms.len()).sum();
            println!(
                "{}: {} registers, {} instructions, {forms} forms, {} rules, {} lowerings, in {:.0?}",
                target.name,
                target.registers.len(),
                target.instructions.len(),
                target.rules.len(),
                target.lowerings.len(),
                start.elapsed(),
            );
            ExitCode::SUCCESS
        }
        Err(message) => {
            eprintln!("{message}");
            ExitCode::FAILURE
        }
    }
}
