//! A priority queue whose items are mostly known at the start. Sorting those once is far quicker than a heap.

use std::collections::BinaryHeap;

#[derive(Default)]
pub struct Queue<T> {
    /// In ascending order once the first item has been taken.
    first: Vec<T>,
    later: BinaryHeap<T>,
    has_started: bool,
}

impl<T: Ord> Queue<T> {
    pub fn with_capacity(count: usize) -> Queue<T> {
        Queue { first: Vec::with_capacity(count), later: BinaryHeap::new(), has_started: false }
    }

    pub fn of_ascending(first: Vec<T>) -> Queue<T> {
        Queue { first, later: BinaryHeap::new(), has_started: true }
    }

    /// The greatest item that is left, once one has been taken.
    pub fn peek(&self) -> Option<&T> {
        self.later.peek().max(self.first.last())
    }

    #[inline]
    pub fn push(&mut self, item: T) {
        if self.has_started { self.later.push(item) } else { self.first.push(item) }
    }

    /// The greatest item. After giving none, the queue is as new.
    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        if !self.has_started {
            self.first.sort_unstable();
        }
        let item = if self.later.peek() > self.first.last() { self.later.pop() } else { self.first.pop() };
        self.has_started = item.is_some();
        item
    }
}
