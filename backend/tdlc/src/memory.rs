//! Keeps small blocks that a thread has freed for its next request of their size.
//!
//! Each function's passes make and drop some hundreds of small lists, for which the system's allocator took a seventh
//! of a compilation. An allocator with pages of its own for each size, such as mimalloc, saved nothing in a run this
//! short: it touched a third more memory. So every block still comes from the system, and goes back there once its
//! list is full.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr;

/// Every block that is kept has this alignment, and a multiple of it for its size.
const GRAIN: usize = 16;
const LARGEST: usize = 4096;
const CLASSES: usize = class_of(LARGEST).0 + 1;
/// How many bytes a list may hold. A thread that ends leaves them behind.
const LIST_BYTES: usize = 64 << 10;

pub struct Recycler;

/// Free blocks of one size, each of which starts with the address of the next.
struct List {
    first: Cell<*mut u8>,
    bytes: Cell<usize>,
}

thread_local! {
    static LISTS: [List; CLASSES] =
        const { [const { List { first: Cell::new(ptr::null_mut()), bytes: Cell::new(0) } }; CLASSES] };
}

/// The list for a request of at least one byte, and the size of its blocks: four sizes for each power of two.
#[inline]
const fn class_of(bytes: usize) -> (usize, usize) {
    let shift = ((bytes - 1) | (4 * GRAIN)).ilog2() - 2;
    let steps = (bytes - 1) >> shift;
    (4 * (shift - GRAIN.ilog2()) as usize + steps, (steps + 1) << shift)
}

/// The list, and what to ask of the system; none for a block that is not kept.
#[inline]
fn kept(layout: Layout) -> Option<(usize, Layout)> {
    if !(1..=LARGEST).contains(&layout.size()) || layout.align() > GRAIN {
        return None;
    }
    let (class, bytes) = class_of(layout.size());
    Some((class, Layout::from_size_align(bytes, GRAIN).ok()?))
}

/// Running out of memory is an error like any other, where Rust would abort.
#[inline]
fn granted(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        crate::say("tdlc: error: out of memory\n");
        std::process::exit(1);
    }
    block
}

// SAFETY: A block that is kept came from the system with its class's layout, which suits every request of that class,
// and goes back with the same. While it is in a list, only that list's thread can reach it.
unsafe impl GlobalAlloc for Recycler {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: The caller's layout is not empty, and neither is a class's.
        let Some((class, whole)) = kept(layout) else {
            return unsafe { granted(System.alloc(layout)) };
        };
        LISTS.with(|lists| {
            let (list, block) = (&lists[class], lists[class].first.get());
            if block.is_null() {
                // SAFETY: As above.
                return unsafe { granted(System.alloc(whole)) };
            }
            // SAFETY: `dealloc` wrote the link.
            list.first.set(unsafe { block.cast::<*mut u8>().read() });
            list.bytes.set(list.bytes.get() - whole.size());
            block
        })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: It came from the system with this layout.
        let Some((class, whole)) = kept(layout) else { return unsafe { System.dealloc(block, layout) } };
        LISTS.with(|lists| {
            let list = &lists[class];
            if list.bytes.get() >= LIST_BYTES {
                // SAFETY: It came from the system with its class's layout.
                return unsafe { System.dealloc(block, whole) };
            }
            // SAFETY: The block is ours again, and is large and aligned enough for an address.
            unsafe { block.cast::<*mut u8>().write(list.first.replace(block)) };
            list.bytes.set(list.bytes.get() + whole.size());
        });
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if kept(layout).is_none() {
            // SAFETY: The caller's promise is passed on.
            return unsafe { granted(System.alloc_zeroed(layout)) };
        }
        // SAFETY: The same, and the block has the layout's size.
        unsafe {
            let block = self.alloc(layout);
            block.write_bytes(0, layout.size());
            block
        }
    }

    unsafe fn realloc(&self, block: *mut u8, old: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: The caller promises that the new layout is valid, and that the block has the old one. A block that is
        // not kept is the system's, and a new block overlaps no other.
        unsafe {
            let new = Layout::from_size_align_unchecked(bytes, old.align());
            match (kept(old), kept(new)) {
                (None, None) => granted(System.realloc(block, old, bytes)),
                (from, to) if from == to => block,
                _ => {
                    let moved = self.alloc(new);
                    moved.copy_from_nonoverlapping(block, old.size().min(bytes));
                    self.dealloc(block, old);
                    moved
                }
            }
        }
    }
}

/// How much the heap grows at a time.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
const HEAP_STEP: usize = 4 << 20;

/// Asks the C library to keep what is freed. Taking pages back from the kernel costs more than all that is done in them.
pub fn keep_freed_pages() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for (setting, bytes) in
        [(libc::M_MMAP_THRESHOLD, 32 << 20), (libc::M_TRIM_THRESHOLD, 256 << 20), (libc::M_TOP_PAD, HEAP_STEP as i32)]
    {
        // SAFETY: It only tunes the allocator, which ignores a value that it does not take.
        unsafe { libc::mallopt(setting, bytes) };
    }
}

/// Before a large input, asks for huge pages for the heap that it may come to need. They are quicker to get and to
/// reach, but for a small one, clearing them costs more than that saves.
#[cfg_attr(not(all(target_os = "linux", target_env = "gnu")), expect(unused_variables))]
pub fn expect_input(bytes: u64) {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if bytes > 300_000 {
        /// One huge function takes up to this many times the size of its text.
        const GROWTH: u64 = 100;
        const PAGE: usize = 4096;
        // SAFETY: `sbrk(0)` only reads where the heap ends, and `mallopt` only tunes the allocator. The advice changes
        // no contents, and may be refused.
        unsafe {
            let start = libc::sbrk(0);
            libc::mallopt(libc::M_TOP_PAD, bytes.saturating_mul(GROWTH).min(200 << 20) as i32);
            drop(std::hint::black_box(Vec::<u8>::with_capacity(2 * HEAP_STEP)));
            libc::mallopt(libc::M_TOP_PAD, HEAP_STEP as i32);
            let skipped = start.addr().wrapping_neg() % PAGE;
            let grown = libc::sbrk(0).addr().saturating_sub(start.addr() + skipped);
            libc::madvise(start.wrapping_byte_add(skipped), grown, libc::MADV_HUGEPAGE);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_class_has_one_size_that_holds_all_its_requests() {
        let mut sizes = [0; CLASSES];
        for bytes in 1..=LARGEST {
            let (class, size) = class_of(bytes);
            assert!(size >= bytes && size % GRAIN == 0 && size - bytes < GRAIN.max(bytes / 4 + 1), "{bytes}: {size}");
            assert!([0, size].contains(&std::mem::replace(&mut sizes[class], size)));
        }
    }

    #[test]
    fn contents_survive_growing_shrinking_and_a_change_of_thread() {
        let grown = |length: usize| {
            let mut list = vec![0u8; length % 7];
            assert!(list.iter().all(|&byte| byte == 0));
            list.clear();
            (0..length).for_each(|index| list.push((index + length) as u8));
            list.shrink_to_fit();
            list
        };
        let lists = std::thread::spawn(move || (0..3 * LARGEST).step_by(13).map(grown).collect::<Vec<_>>());
        for list in lists.join().unwrap() {
            assert_eq!(list, grown(list.len()));
            assert!(list.iter().enumerate().all(|(index, &byte)| byte == (index + list.len()) as u8));
        }
    }
}
