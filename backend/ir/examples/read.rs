//! Reads and verifies IR files, and reports the speed: `cargo run --release -p tdlc-ir --example read FILES`.
//! With `--print` before the files, it prints each module as the reader understood it.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use tdlc_ir::{Error, Module, decode_text, line_and_column};

#[derive(Default)]
struct Totals {
    bytes: usize,
    instructions: usize,
    indexing: Duration,
    bodies: Duration,
}

fn read(text: &[u8], print: bool, totals: &mut Totals) -> Result<(), Error> {
    let start = Instant::now();
    let module = Module::read(text)?;
    let indexed = Instant::now();
    for function in module.defined_functions() {
        totals.instructions += module.read_body(function)?.instruction_count();
    }
    totals.bodies += indexed.elapsed();
    totals.indexing += indexed - start;
    totals.bytes += text.len();
    if print {
        print!("{}", module.print()?);
    }
    Ok(())
}

fn main() -> std::io::Result<ExitCode> {
    let (mut totals, mut status) = (Totals::default(), ExitCode::SUCCESS);
    let mut arguments = std::env::args().skip(1).peekable();
    let print = arguments.next_if_eq("--print").is_some();
    for path in arguments {
        let bytes = std::fs::read(&path)?;
        let text = decode_text(&bytes);
        if let Err(error) = read(&text, print, &mut totals) {
            let (line, column) = line_and_column(&text, error.offset());
            eprintln!("{path}:{line}:{column}: {error}");
            status = ExitCode::FAILURE;
        }
    }
    let Totals { bytes, instructions, indexing, bodies } = totals;
    let speed = bytes as f64 / 1e6 / (indexing + bodies).as_secs_f64();
    eprintln!("{bytes} bytes, {instructions} instructions: index {indexing:.1?}, bodies {bodies:.1?}, {speed:.0} MB/s");
    Ok(status)
}
