//! The threads that share a module's work.
//!
//! The thread that asks is one of them. That spares starting one, and the steps that run alone then reuse the memory
//! that its share of the parallel ones has freed.

use rayon::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, JoinHandle};

/// As much as a main thread usually has. Only the pages that are touched cost anything.
const STACK_BYTES: usize = 8 << 20;

pub struct Workers {
    helpers: Option<ThreadPool>,
}

impl Workers {
    pub const ALONE: Workers = Workers { helpers: None };

    /// The caller works alone if no more threads can be had.
    pub fn new(threads: usize) -> Workers {
        let spawn = |helper: ThreadBuilder| {
            thread::Builder::new().stack_size(STACK_BYTES).spawn(|| helper.run()).map(|it| send_elsewhere(&it))
        };
        let start = || ThreadPoolBuilder::new().num_threads(threads - 1).spawn_handler(spawn).build().ok();
        Workers { helpers: (threads > 1).then(start).flatten() }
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

/// Moves a new thread off its creator's core, and then leaves it free to go anywhere.
///
/// In a virtual machine, Linux often queues it behind its creator although another core is idle, and takes longer to
/// notice than most modules take to compile. That cost a sixth of the time for modules of about 100 KB.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn send_elsewhere(helper: &JoinHandle<()>) {
    use std::os::unix::thread::JoinHandleExt;
    let bytes = size_of::<libc::cpu_set_t>();
    // SAFETY: A set is plain bits, of the size given, and the core's number lies within it. The handle keeps the
    // thread's id valid. A call that fails changes nothing.
    unsafe {
        let (mut allowed, here): (libc::cpu_set_t, _) = (std::mem::zeroed(), libc::sched_getcpu());
        if (0..libc::CPU_SETSIZE).contains(&here) && libc::sched_getaffinity(0, bytes, &mut allowed) == 0 {
            let mut others = allowed;
            libc::CPU_CLR(here as usize, &mut others);
            for set in [others, allowed] {
                libc::pthread_setaffinity_np(helper.as_pthread_t(), bytes, &set);
            }
        }
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn send_elsewhere(_: &JoinHandle<()>) {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_their_order_on_any_number_of_threads() {
        for threads in 1..=4 {
            assert_eq!(Workers::new(threads).map(500, |index| 2 * index), (0..1000).step_by(2).collect::<Vec<_>>());
        }
    }

    #[test]
    fn every_thread_may_still_use_every_core() {
        let cores = || thread::available_parallelism().unwrap();
        let before = cores();
        Workers::new(3).all(&|| assert_eq!(cores(), before));
    }
}
