//! Measures size, cycles and compile time on real C libraries, against LLVM and GCC, for `docs/size.md`.
//!
//! ```sh
//! cargo run -p tdlc-snapshots --example measure -- --tdlc target/release/tdlc
//! ```
//!
//! The libraries come from Debian's packages. All that does not depend on tdlc is kept in a cache, so only the first
//! run is slow.

mod build;
mod chart;
mod cycles;
mod libraries;
mod report;
mod speed;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;

use build::Bench;
use libraries::{LIBRARIES, Library};
use tdlc_snapshots::{Platform, path, platforms};

const USAGE: &str = "\
Usage: measure [FLAGS]
  --tdlc PROGRAM    The build to measure [default: target/release/tdlc]
  --platforms A,B   Of m0, m23, m3, m4f, a64 and rv32; for cycles, of m0, m3, m4f, m7, a53, a55 and e76 [default: all]
  --libraries A,B   Of zlib, libiberty, stb, xxHash, Duktape and jsmn [default: all]
  --only WHAT       size, cycles or time [default: all]
  --rounds N        Times are the best of this many [default: 1]
  --out FOLDER      Where size.md and the charts go [default: docs]
  --cache FOLDER    For sources, IR and the other compilers' objects [default: target/measure]";

/// What was counted of one library, from tdlc and then from each other compiler.
pub struct Figures<const N: usize> {
    platform: Platform,
    library: &'static str,
    counts: [u64; N],
}

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run() -> Result<(), String> {
    let (mut tdlc, mut out, mut cache) = (path("../target/release/tdlc"), path("../docs"), path("../target/measure"));
    let (mut platforms, mut cores, mut libraries) = (platforms(), cycles::CORES.to_vec(), Vec::from_iter(LIBRARIES));
    let (mut only, mut rounds, mut words) = (None, 1, std::env::args().skip(1));
    while let Some(flag) = words.next() {
        let value = words.next().ok_or(USAGE)?;
        match flag.as_str() {
            "--tdlc" => tdlc = PathBuf::from(value),
            "--out" => out = PathBuf::from(value),
            "--cache" => cache = PathBuf::from(value),
            "--platforms" => {
                let wanted = picked(&[&platforms[..], &cores].concat(), &value, |platform| platform.name)?;
                [&mut platforms, &mut cores].into_iter().for_each(|all| all.retain(|it| wanted.contains(it)));
            }
            "--libraries" => libraries = picked(&libraries, &value, |library| library.name)?,
            "--only" if ["size", "cycles", "time"].contains(&value.as_str()) => only = Some(value),
            "--rounds" => rounds = value.parse().ok().filter(|&rounds| rounds > 0).ok_or(USAGE)?,
            _ => return Err(USAGE.into()),
        }
    }
    let wants = |what| only.as_deref().is_none_or(|only| only == what);
    let bench = Bench::new(tdlc, &cache)?;
    libraries.iter().try_for_each(|library| library.fetch(&bench.cache))?;
    std::fs::create_dir_all(&out).map_err(|error| format!("{}: {error}", out.display()))?;

    if wants("size") && !platforms.is_empty() {
        let sizes = count(&platforms, &libraries, |platform, library| bench.sizes(platform, library))?;
        report::sizes(&out, &sizes, &bench.versions(&platforms)?)?;
    }
    if wants("cycles") && !cores.is_empty() {
        report::cycles(&out, &count(&cores, &libraries, |core, library| bench.cycles(core, library))?)?;
    }
    if wants("time") && !platforms.is_empty() {
        let jobs = jobs(&platforms, &libraries);
        for level in speed::LEVELS {
            in_parallel(&jobs, |&(platform, library)| bench.modules(platform, library, level))?;
        }
        // One at a time, so that nothing else competes for the cores.
        let rows = speed::LEVELS.iter().flat_map(|&level| platforms.iter().map(move |&platform| (platform, level)));
        let times = rows.map(|(platform, level)| bench.speed(platform, level, &libraries, rounds));
        report::times(&out, &times.collect::<Result<Vec<_>, _>>()?, rounds)?;
    }
    Ok(())
}

fn jobs<'a>(platforms: &[Platform], libraries: &[&'a Library]) -> Vec<(Platform, &'a Library)> {
    platforms.iter().flat_map(|&it| libraries.iter().map(move |&library| (it, library))).collect()
}

fn count<const N: usize>(
    platforms: &[Platform],
    libraries: &[&Library],
    counter: impl Fn(Platform, &Library) -> Result<[u64; N], String> + Sync,
) -> Result<Vec<Figures<N>>, String> {
    in_parallel(&jobs(platforms, libraries), |&(platform, library)| {
        let counts = counter(platform, library)?;
        eprintln!("{} {}: {counts:?}", platform.name, library.name);
        Ok(Figures { platform, library: library.name, counts })
    })
}

fn picked<T: Copy>(all: &[T], list: &str, name: impl Fn(&T) -> &str) -> Result<Vec<T>, String> {
    let find = |wanted: &str| all.iter().find(|it| name(it).eq_ignore_ascii_case(wanted)).copied();
    list.split(',').map(|wanted| find(wanted).ok_or_else(|| format!("there is no `{wanted}`\n{USAGE}"))).collect()
}

/// The results are in the order of the jobs.
fn in_parallel<J: Sync, T: Send>(jobs: &[J], work: impl Fn(&J) -> Result<T, String> + Sync) -> Result<Vec<T>, String> {
    let mut results: Vec<_> = jobs.iter().map(|_| None).collect();
    let queue = Mutex::new(jobs.iter().zip(&mut results));
    let next = || queue.lock().expect("no job runs under the lock").next();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| std::iter::from_fn(next).for_each(|(job, result)| *result = Some(work(job))));
        }
    });
    results.into_iter().flatten().collect()
}
