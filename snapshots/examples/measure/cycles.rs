//! The cycles of each library's driver, by `tdlc run`, which counts the stalls of a pipeline.

use std::path::PathBuf;
use std::process::Command;

use tdlc_snapshots::{A64, M0, M3, M4F, Platform, RV32};

use crate::build::{Bench, failed, with};
use crate::libraries::Library;

const FLAGS: &str = "-O2 -fno-vectorize -fno-slp-vectorize -DSIMULATED";

/// The simulator has no meaning for some of the NEON instructions that clang chooses.
const SCALAR: Platform = Platform { clang_flags: "-march=armv8-a+nosimd", ..A64 };

/// Each with the libraries of the platform that it is made from.
pub const CORES: [Platform; 7] = [
    M0,
    M3,
    M4F,
    Platform { name: "m7", cpu: "cortex-m7", ..M4F },
    Platform { name: "a53", cpu: "cortex-a53", ..SCALAR },
    Platform { name: "a55", cpu: "cortex-a55", ..SCALAR },
    Platform { name: "e76", cpu: "sifive-e76", ..RV32 },
];

impl Bench {
    /// Of the builds by `tdlc cc` and by clang, which must print the same.
    pub fn cycles(&self, core: Platform, library: &Library) -> Result<[u64; 2], String> {
        let ours = self.simulate(core, self.objects(library, false, || with(self.tdlc_cc(core), FLAGS))?)?;
        let theirs = self.simulate(core, self.objects(library, true, || with(core.clang(), FLAGS))?)?;
        match ours.0 == theirs.0 {
            true => Ok([ours.1, theirs.1]),
            false => Err(format!("{} on {}: the two builds print different things", library.name, core.name)),
        }
    }

    /// What a program prints, and its cycles.
    fn simulate(&self, core: Platform, objects: Vec<PathBuf>) -> Result<(Vec<u8>, u64), String> {
        let mut command = Command::new(&self.tdlc);
        command
            .args(["run", "--cycles", "--step-limit=200000000", &format!("-mcpu={}", core.cpu)])
            .args(objects)
            .args(core.libraries()?);
        let done = command.output().map_err(failed(&self.tdlc))?;
        let report = String::from_utf8_lossy(&done.stderr);
        let cycles = report.rsplit_once(" cycles").and_then(|(before, _)| before.rsplit(' ').next()?.parse().ok());
        let cycles =
            cycles.filter(|_| done.status.success()).ok_or(format!("{command:?}: {}\n{report}", done.status))?;
        Ok((done.stdout, cycles))
    }
}
