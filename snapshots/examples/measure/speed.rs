//! What compiling costs in time and memory, from the start of each process to its end.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use tdlc_snapshots::Platform;
use wait4::Wait4;

use crate::build::{Bench, LLC, backend, failed, with};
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

/// The costs to tdlc and to LLVM.
pub struct Speed {
    pub platform: Platform,
    pub level: &'static str,
    pub libraries: [Cost; 2],
    /// From C to objects.
    pub whole: [Cost; 2],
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
        let modules = modules.collect::<Result<Vec<_>, _>>()?.concat();
        let empty = self.cache.join("empty.ll");
        fs::write(&empty, format!("target triple = \"{}\"\n", platform.triple)).map_err(failed(&empty))?;
        let backends: [&Path; 2] = [&self.tdlc, LLC.as_ref()];
        let builds = |compiler: &dyn Fn() -> Command| {
            libraries.iter().flat_map(|it| self.commands(it, || with(compiler(), &format!("{level} -c")))).collect()
        };
        eprintln!("timing {} at {level}", platform.name);
        Ok(Speed {
            platform,
            level,
            libraries: self
                .best(backends.map(|it| modules.iter().map(|module| backend(it, module)).collect()), rounds)?,
            whole: self.best([builds(&|| self.tdlc_cc(platform)), builds(&|| platform.clang())], rounds)?,
            empty_module: self.best(backends.map(|it| vec![backend(it, &empty)]), START_UP_ROUNDS * rounds)?,
        })
    }

    /// The two take turns, so that a change in the machine's load falls on both.
    fn best(&self, mut sides: [Vec<Command>; 2], rounds: u32) -> Result<[Cost; 2], String> {
        for command in sides.iter_mut().flatten() {
            command.arg("-o").arg(self.cache.join("timed.o"));
        }
        let mut best = [Cost { wall: f64::INFINITY, ..Cost::default() }; 2];
        for _ in 0..rounds {
            for (best, commands) in best.iter_mut().zip(&mut sides) {
                let cost = cost(commands)?;
                *best = if cost.wall < best.wall { cost } else { *best };
            }
        }
        Ok(best)
    }
}

fn cost(commands: &mut [Command]) -> Result<Cost, String> {
    let (mut cost, started) = (Cost::default(), Instant::now());
    for command in commands {
        let used = command.spawn().and_then(|mut child| child.wait4());
        let used = used.map_err(failed(command.get_program().as_ref()))?;
        if !used.status.success() {
            return Err(format!("{command:?}: {}", used.status));
        }
        cost.cpu += (used.rusage.utime + used.rusage.stime).as_secs_f64();
        cost.memory = cost.memory.max(used.rusage.maxrss);
    }
    Ok(Cost { wall: started.elapsed().as_secs_f64(), ..cost })
}
