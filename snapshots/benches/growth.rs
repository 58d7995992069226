//! How much longer each extreme shape takes to compile when it is ten times as large.
//!
//! It fails if any grows by more than the limit. An argument picks the shapes whose names hold it.

use std::process::ExitCode;
use std::time::Instant;

use tdlc_codegen::FileType;
use tdlc_snapshots::{A64, M0, M4F, RV32, SHAPES, compile};

/// Ten, and what the larger input loses in the caches and in fresh pages. A quadratic pass comes to a hundred.
const LIMIT: f64 = 25.0;
const RUNS: usize = 2;

fn main() -> ExitCode {
    let wanted = std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    let mut worst = 0.0f64;
    for shape in SHAPES.iter().filter(|shape| shape.name.contains(&wanted)) {
        for (platform, goal) in
            [(M0, "minsize optsize"), (RV32, "minsize optsize"), (M4F, "minsize optsize"), (M4F, ""), (A64, "")]
        {
            let mut options = platform.options(FileType::Object);
            (options.threads, options.controls.verify) = (Some(1), false);
            let [small, large] = [shape.count, 10 * shape.count].map(|count| {
                let ir = shape.ir(count, goal);
                let runs = [(); RUNS].map(|()| {
                    let start = Instant::now();
                    compile(&ir, &options);
                    start.elapsed().as_secs_f64()
                });
                runs.into_iter().fold(f64::MAX, f64::min)
            });
            println!(
                "{:26} {:5} {goal:16} {small:7.3} s {large:7.3} s {:5.1}",
                shape.name,
                platform.name,
                large / small
            );
            worst = worst.max(large / small);
        }
    }
    if worst <= LIMIT { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
