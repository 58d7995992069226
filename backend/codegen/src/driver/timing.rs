//! Which pass each thread is in: an internal error names it, and `-time-passes` adds up the time in each.

use std::cell::Cell;
use std::fmt;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// Stands for the pass of a thread that waits for others, or has no task.
pub const IDLE: &str = "";

thread_local! {
    pub(super) static PASS: Cell<&'static str> = const { Cell::new(IDLE) };
    static ENTERED: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// The time spent in each pass, summed over all threads. It displays as a table, longest first.
#[derive(Debug, Default)]
pub struct Timings(Mutex<Vec<(&'static str, Duration)>>);

pub fn current_pass() -> &'static str {
    PASS.get()
}

impl Timings {
    pub(super) fn charge(&self, pass: &'static str) {
        let now = Instant::now();
        let Some(entered) = ENTERED.replace(Some(now)).filter(|_| pass != IDLE) else { return };
        let mut passes = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match passes.iter_mut().find(|entry| entry.0 == pass) {
            Some(entry) => entry.1 += now - entered,
            None => passes.push((pass, now - entered)),
        }
    }
}

impl fmt::Display for Timings {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut passes = self.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        passes.sort_by_key(|entry| std::cmp::Reverse(entry.1));
        let total: Duration = passes.iter().map(|entry| entry.1).sum();
        writeln!(out, "{:>10} {:>7}  pass", "ms", "share")?;
        for (pass, time) in passes.into_iter().chain([("total, over all threads", total)]) {
            let share = 100.0 * time.as_secs_f64() / total.as_secs_f64().max(f64::MIN_POSITIVE);
            writeln!(out, "{:10.3} {share:6.1}%  {pass}", 1000.0 * time.as_secs_f64())?;
        }
        Ok(())
    }
}
