//! How many instructions `tdlc run` simulates in a second, on each built-in target, compiling and linking included.
//!
//! It fails if any is slower than the floor.

use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Instant;

use tdl_tables::Subtarget;

const FLOOR: f64 = 20e6;
const RUNS: usize = 3;

/// The instructions that the program takes, and the shortest time.
fn measure(flags: &[String]) -> (f64, f64) {
    let program = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/workload.ll");
    let runs = [(); RUNS].map(|()| {
        let start = Instant::now();
        let output =
            Command::new(env!("CARGO_BIN_EXE_tdlc")).args(["run", "--cycles"]).arg(&program).args(flags).output();
        let (seconds, output) = (start.elapsed().as_secs_f64(), output.unwrap());
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{flags:?}: {said}");
        (said.split(' ').next().unwrap().parse().unwrap(), seconds)
    });
    runs.into_iter().min_by(|one, other| one.1.total_cmp(&other.1)).unwrap()
}

fn main() -> ExitCode {
    let mut is_fast = true;
    for target in tdlc_targets::ALL {
        let served = target.triples.iter().find(|triple| triple.cpu.is_some()).expect("a built-in target has a triple");
        let triple = format!("-mtriple={}", served.pattern.replace('*', "none").trim_end_matches('-'));
        // The plainest CPU and the richest have the least in common.
        let mut cpus = target.cpus.to_vec();
        cpus.retain(|cpu| Subtarget { target, cpu: cpu.name, features: cpu.features }.convention().is_some());
        cpus.sort_by_key(|cpu| cpu.features.0.count_ones());
        cpus.drain(1..cpus.len().max(2) - 1);
        for cpu in cpus {
            let (instructions, seconds) = measure(&[triple.clone(), format!("-mcpu={}", cpu.name)]);
            let (millions, speed) = (instructions / 1e6, instructions / seconds);
            println!(
                "{:10} {:16} {millions:6.1} million instructions {:6.0} million a second",
                target.name,
                cpu.name,
                speed / 1e6
            );
            is_fast &= speed >= FLOOR;
        }
    }
    if is_fast { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
