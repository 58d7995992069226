//! A priority queue whose items are mostly known at the start. Sorting those once is far quicker than a heap.

use std::collections::BinaryHeap;

#[derive(Default)]
pub struct Queue {
    /// In ascending order once the first item has been taken.
    first: Vec<u64>,
    later: BinaryHeap<u64>,
    has_started: bool,
}

impl Queue {
    pub fn with_capacity(count: usize) -> Queue {
        Queue { first: Vec::with_capacity(count), ..Queue::default() }
    }

    #[inline]
    pub fn push(&mut self, item: u64) {
        if self.has_started { self.later.push(item) } else { self.first.push(item) }
    }

    /// The greatest item. After giving none, the queue is as new.
    #[inline]
    pub fn pop(&mut self) -> Option<u64> {
        if !self.has_started {
            self.first.sort_unstable();
        }
        let item = if self.later.peek() > self.first.last() { self.later.pop() } else { self.first.pop() };
        self.has_started = item.is_some();
        item
    }
}
