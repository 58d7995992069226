//! The dominator tree, by Cooper, Harvey and Kennedy's iteration.

use super::Graph;
use crate::ir::lir::Block;

pub struct Dominators {
    parent: Vec<Block>,
    /// Each block's subtree, as a range of pre-order numbers.
    span: Vec<(u32, u32)>,
}

impl Dominators {
    pub fn new(graph: &Graph) -> Dominators {
        const NONE: Block = Block(u32::MAX);
        let mut parent = vec![NONE; graph.len()];
        parent[0] = Block(0);
        let mut changed = true;
        while changed {
            changed = false;
            for &block in &graph.order[1..] {
                // Deepest first, so that the meeting point climbs the tree only once.
                let known = graph.predecessors(block).iter().rev().filter(|from| parent[from.index()] != NONE);
                let meeting = known.copied().reduce(|mut left, mut right| {
                    while left != right {
                        if graph.rank(left) > graph.rank(right) {
                            left = parent[left.index()];
                        } else {
                            right = parent[right.index()];
                        }
                    }
                    left
                });
                let meeting = meeting.unwrap_or(NONE);
                changed |= std::mem::replace(&mut parent[block.index()], meeting) != meeting;
            }
        }

        let mut span = vec![(0, 1); graph.len()];
        for &block in graph.order[1..].iter().rev() {
            span[parent[block.index()].index()].1 += span[block.index()].1;
        }
        let mut next_child = vec![1; graph.len()];
        for &block in &graph.order[1..] {
            let (start, size) = (next_child[parent[block.index()].index()], span[block.index()].1);
            next_child[parent[block.index()].index()] += size;
            next_child[block.index()] = start + 1;
            span[block.index()] = (start, start + size);
        }
        Dominators { parent, span }
    }

    /// The entry is its own.
    #[inline]
    pub fn parent(&self, block: Block) -> Block {
        self.parent[block.index()]
    }

    /// A block dominates itself.
    #[inline]
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        let (start, end) = self.span[above.index()];
        (start..end).contains(&self.span[below.index()].0)
    }

    /// The deepest block that dominates both. It climbs from the first, so pass a running result there.
    pub fn common(&self, mut first: Block, second: Block) -> Block {
        while !self.dominates(first, second) {
            first = self.parent(first);
        }
        first
    }
}
