//! Work that is shared among all cores.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

/// As much as a main thread usually has, which is what the compiler expects.
const STACK_BYTES: usize = 8 << 20;

/// The result for each item, in order.
pub fn map<T: Sync, R: Send>(items: &[T], each: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let (next, results) = (AtomicUsize::new(0), items.iter().map(|_| Mutex::new(None)).collect::<Vec<_>>());
    let work = || {
        let taken = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for index in taken.take_while(|&index| index < items.len()) {
            let result = each(&items[index]);
            *results[index].lock().expect("no work runs under the lock") = Some(result);
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..std::thread::available_parallelism().map_or(1, |cores| cores.get().min(items.len())) {
            // If no thread can be had, this one does all the work.
            _ = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        }
        work();
    });
    results.into_iter().filter_map(|result| result.into_inner().ok()?).collect()
}
