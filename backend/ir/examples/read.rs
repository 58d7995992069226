//! Reads and verifies IR files, and reports the speed: `cargo run --release -p tdlc-ir --example read FILES`.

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

fn read(text: &[u8], totals: &mut Totals) -> Result<(), Error> {
    let start = Instant::now();
    let module = Module::read(text)?;
    let indexed = Instant::now();
    for function in module.defined_functions() {
        totals.instructions += module.read_body(function)?.instruction_count();
    }
    totals.bodies += indexed.elapsed();
    totals.indexing += indexed - start;
    totals.bytes += text.len();
    Ok(())
}

fn main() -> std::io::Result<ExitCode> {
    let (mut totals, mut status) = (Totals::default(), ExitCode::SUCCESS);
    for path in std::env::args().skip(1) {
        let bytes = std::fs::read(&path)?;
        let text = decode_text(&bytes);
        if let Err(error) = read(&text, &mut totals) {
            let (line, column) = line_and_column(&text, error.offset());
            eprintln!("{path}:{line}:{column}: {error}");
            status = ExitCode::FAILURE;
        }
    }
    let Totals { bytes, instructions, indexing, bodies } = totals;
    let speed = bytes as f64 / 1e6 / (indexing + bodies).as_secs_f64();
    println!("{bytes} bytes, {instructions} instructions: index {indexing:.1?}, bodies {bodies:.1?}, {speed:.0} MB/s");
    Ok(status)
}
