//! What compiling costs in time and memory, from the start of each process to its end.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use tdlc_snapshots::Platform;
use wait4::Wait4;

use crate::build::{Bench, LLC, backend, failed};
use crate::libraries::Library;

pub const LEVELS: [&str; 2] = ["-Oz", "-O2"];

/// An empty module takes so little that it is run this many times as often.
const START_UP_ROUNDS: u32 = 20;

/// Seconds, and the most bytes that any one process held.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub wall: f64,
    pub cpu: f64,
    pub memory: u64,
}

/// The costs to tdlc and to llc.
pub struct Speed {
    pub platform: Platform,
    pub level: &'static str,
    pub libraries: [Cost; 2],
    pub empty_module: [Cost; 2],
}

impl Bench {
    pub fn speed(
        &self,
        platform: Platform,
        level: &'static str,
        libraries: &[&Library],
        rounds: u32,
    ) -> Result<Speed, String> {
        let modules = libraries.iter().map(|library| self.modules(platform, library, level));
        let libraries = self.best(&modules.collect::<Result<Vec<_>, _>>()?.concat(), rounds)?;
        let empty = self.cache.join("empty.ll");
        fs::write(&empty, format!("target triple = \"{}\"\n", platform.triple)).map_err(failed(&empty))?;
        eprintln!("{} {level}: {:.3?} seconds for tdlc and llc", platform.name, libraries.map(|cost| cost.wall));
        Ok(Speed { platform, level, libraries, empty_module: self.best(&[empty], START_UP_ROUNDS * rounds)? })
    }

    /// The two take turns, so that a change in the machine's load falls on both.
    fn best(&self, modules: &[PathBuf], rounds: u32) -> Result<[Cost; 2], String> {
        let mut best = [Cost { wall: f64::INFINITY, ..Cost::default() }; 2];
        for _ in 0..rounds {
            for (best, program) in best.iter_mut().zip([&*self.tdlc, LLC.as_ref()]) {
                let cost = self.cost(program, modules)?;
                *best = if cost.wall < best.wall { cost } else { *best };
            }
        }
        Ok(best)
    }

    fn cost(&self, program: &Path, modules: &[PathBuf]) -> Result<Cost, String> {
        let (mut cost, started) = (Cost::default(), Instant::now());
        for module in modules {
            let mut command = backend(program, module);
            let child = command.arg("-o").arg(self.cache.join("timed.o")).spawn();
            let used = child.and_then(|mut child| child.wait4()).map_err(failed(program))?;
            if !used.status.success() {
                return Err(format!("{command:?}: {}", used.status));
            }
            cost.cpu += (used.rusage.utime + used.rusage.stime).as_secs_f64();
            cost.memory = cost.memory.max(used.rusage.maxrss);
        }
        Ok(Cost { wall: started.elapsed().as_secs_f64(), ..cost })
    }
}
