//! What `--target-file` adds to the compile of a small file, for each built-in description read from disk.
//!
//! It fails if any adds more than the budget.

use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

const BUDGET: Duration = Duration::from_millis(100);
const RUNS: usize = 21;

fn median(input: &Path, flags: &[&str]) -> Duration {
    let mut times = [(); RUNS].map(|()| {
        let start = Instant::now();
        let output =
            Command::new(env!("CARGO_BIN_EXE_tdlc")).arg(input).args(flags).args(["-o", "-"]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        start.elapsed()
    });
    times.sort_unstable();
    times[RUNS / 2]
}

fn main() -> ExitCode {
    let project = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let folder = tempfile::tempdir().unwrap();
    let input = folder.path().join("small.ll");
    std::fs::write(&input, "define i32 @sum(i32 %a, i32 %b) {\n  %sum = add i32 %a, %b\n  ret i32 %sum\n}\n").unwrap();
    let mut is_within = true;
    for (target, root) in tdlc_targets::ALL.iter().zip(tdlc_targets::ROOTS) {
        let served = target.triples.iter().find(|triple| triple.cpu.is_some()).expect("a built-in target has a triple");
        let triple = format!("-mtriple={}", served.pattern.replace('*', "none").trim_end_matches('-'));
        let file = format!("--target-file={}", project.join("targets").join(root).display());
        let (baked, loaded) = (median(&input, &[&triple]), median(&input, &[&triple, &file]));
        let added = loaded.saturating_sub(baked);
        println!("{:10} built in {baked:>8.1?}   from its file {loaded:>8.1?}   added {added:>8.1?}", target.name);
        is_within &= added < BUDGET;
    }
    if is_within { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
