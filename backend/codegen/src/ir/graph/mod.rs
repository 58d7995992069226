//! The shape of a function's control flow, for any of its representations.

mod dominators;
mod frequency;
mod loops;

pub use dominators::Dominators;
pub use frequency::frequencies;
pub use loops::{LoopId, Loops};

use crate::ir::ids::Block;

/// Lists of items for each of a dense set of keys, in two allocations.
#[derive(Clone, Debug, Default)]
pub struct Groups<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy + Default> Groups<T> {
    /// Items keep their order within each key.
    pub fn new(keys: usize, pairs: impl Iterator<Item = (usize, T)> + Clone) -> Groups<T> {
        let mut starts = vec![0u32; keys + 2];
        pairs.clone().for_each(|(key, _)| starts[key + 2] += 1);
        for key in 2..starts.len() {
            starts[key] += starts[key - 1];
        }
        let mut items = vec![T::default(); starts[keys + 1] as usize];
        pairs.for_each(|(key, item)| {
            items[starts[key + 1] as usize] = item;
            starts[key + 1] += 1;
        });
        Groups { starts, items }
    }
}

impl<T> Groups<T> {
    #[inline]
    pub fn of(&self, key: usize) -> &[T] {
        &self.items[self.starts[key] as usize..self.starts[key + 1] as usize]
    }
}

/// A function in any form, as far as its flow goes.
pub trait ControlFlow {
    fn block_count(&self) -> usize;
    /// A block may appear more than once.
    fn successors(&self, block: Block) -> &[Block];
}

/// The edges between reachable blocks, each once.
#[derive(Clone, Default)]
pub struct Graph {
    /// Reverse post-order.
    pub order: Vec<Block>,
    rank: Vec<u32>,
    successors: Groups<Block>,
    predecessors: Groups<Block>,
}

impl Graph {
    pub fn new(function: &impl ControlFlow) -> Graph {
        let (count, successors_of) = (function.block_count(), |block| function.successors(block));
        const UNSEEN: u32 = u32::MAX;
        let mut rank = vec![UNSEEN; count];
        let mut order = Vec::with_capacity(count);
        let mut stack = Vec::with_capacity(count);
        stack.push((Block(0), successors_of(Block(0))));
        rank[0] = 0;
        // Last successors are visited first, so that first ones come first in the order.
        while let Some((block, left)) = stack.last_mut() {
            match left.split_last() {
                Some((&next, rest)) => {
                    *left = rest;
                    if rank[next.index()] == UNSEEN {
                        rank[next.index()] = 0;
                        stack.push((next, successors_of(next)));
                    }
                }
                None => {
                    order.push(*block);
                    stack.pop();
                }
            }
        }
        order.reverse();

        (0..).zip(&order).for_each(|(position, block)| rank[block.index()] = position);
        let mut successors = Groups { starts: Vec::with_capacity(count + 1), items: Vec::with_capacity(2 * count) };
        let mut last_source = vec![Block(UNSEEN); count];
        successors.starts.push(0);
        for (block, &rank) in (0..).map(Block).zip(&rank) {
            for &next in if rank == UNSEEN { &[] } else { successors_of(block) } {
                if std::mem::replace(&mut last_source[next.index()], block) != block {
                    successors.items.push(next);
                }
            }
            successors.starts.push(successors.items.len() as u32);
        }
        let edges = order.iter().flat_map(|&from| successors.of(from.index()).iter().map(move |to| (to.index(), from)));
        let predecessors = Groups::new(count, edges);
        Graph { order, rank, successors, predecessors }
    }

    /// Whether it still holds. Most passes change no edge, and seeing that is far quicker than building it again.
    pub fn describes(&self, function: &impl ControlFlow) -> bool {
        let (count, mut last_source) = (function.block_count(), Vec::new());
        let is_same = |&block: &Block| match (function.successors(block), self.successors(block)) {
            ([], []) => true,
            ([new], [old]) => new == old,
            ([first, second], [old_first, old_second]) => first == old_first && second == old_second,
            // A table may name a block many times.
            (new, old) => {
                last_source.resize(count, None);
                new.iter().filter(|to| last_source[to.index()].replace(block) != Some(block)).eq(old)
            }
        };
        count == self.len() && self.order.iter().all(is_same)
    }

    /// The number of blocks, reachable or not.
    pub fn len(&self) -> usize {
        self.rank.len()
    }

    /// A block's place in [`Graph::order`].
    #[inline]
    pub fn rank(&self, block: Block) -> u32 {
        self.rank[block.index()]
    }

    pub fn has_cycle(&self) -> bool {
        self.order.iter().any(|&block| self.is_entered_from_below(block))
    }

    /// Whether an edge leads to it from itself or from a later block in the order.
    #[inline]
    pub fn is_entered_from_below(&self, block: Block) -> bool {
        self.predecessors(block).last().is_some_and(|&from| self.rank(from) >= self.rank(block))
    }

    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.rank[block.index()] != u32::MAX
    }

    #[inline]
    pub fn successors(&self, block: Block) -> &[Block] {
        self.successors.of(block.index())
    }

    /// In reverse post-order.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        self.predecessors.of(block.index())
    }
}
