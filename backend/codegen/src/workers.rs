//! The threads that share a module's work.
//!
//! The thread that asks is one of them. That spares starting one, and the steps that run alone then reuse the memory
//! that its share of the parallel ones has freed.

use rayon::{ThreadPool, ThreadPoolBuilder};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

/// As much as a main thread usually has. Only the pages that are touched cost anything.
const STACK_BYTES: usize = 8 << 20;

pub struct Workers {
    helpers: Option<ThreadPool>,
}

impl Workers {
    pub const ALONE: Workers = Workers { helpers: None };

    /// The caller works alone if no more threads can be had.
    pub fn new(threads: usize) -> Workers {
        let start = || ThreadPoolBuilder::new().num_threads(threads - 1).stack_size(STACK_BYTES).build().ok();
        let helpers = (threads > 1).then(start).flatten();
        // A new thread is often queued behind its maker for a whole tick, though another core is idle. One that has
        // waited is woken on an idle core.
        helpers.iter().for_each(|helpers| drop(helpers.broadcast(|_| ())));
        Workers { helpers }
    }

    pub fn is_alone(&self) -> bool {
        self.helpers.is_none()
    }

    /// Runs `work` once on every thread.
    pub fn all(&self, work: &(dyn Fn() + Sync)) {
        let Some(helpers) = &self.helpers else { return work() };
        helpers.in_place_scope(|scope| {
            scope.spawn_broadcast(|_, _| work());
            work();
        });
    }

    /// The result for each index. Items differ so much in size that each is handed out alone.
    pub fn map<R: Send>(&self, count: usize, work: impl Fn(usize) -> R + Sync) -> Vec<R> {
        if self.is_alone() || count < 2 {
            return (0..count).map(work).collect();
        }
        let results: Vec<Mutex<Option<R>>> = (0..count).map(|_| Mutex::new(None)).collect();
        let next = AtomicUsize::new(0);
        self.all(&|| {
            while let index = next.fetch_add(1, Ordering::Relaxed)
                && index < count
            {
                let result = work(index);
                *results[index].lock().expect("no work runs under the lock") = Some(result);
            }
        });
        results.into_iter().map(|result| result.into_inner().ok().flatten().expect("every item has run")).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_their_order_on_any_number_of_threads() {
        for threads in 1..=4 {
            assert_eq!(Workers::new(threads).map(500, |index| 2 * index), (0..1000).step_by(2).collect::<Vec<_>>());
        }
    }
}
