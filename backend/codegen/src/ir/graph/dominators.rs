//! The dominator tree of a function's blocks.

use tdlc_ir::Direction;

use super::Graph;
use crate::ir::ids::Block;

pub struct Dominators(tdlc_ir::Dominators);

impl Dominators {
    pub fn new(graph: &Graph) -> Dominators {
        let (tree, _) = tdlc_ir::Dominators::new(graph.len(), |block, direction| {
            let edges = if direction == Direction::In { Graph::predecessors } else { Graph::successors };
            edges(graph, Block(block)).iter().map(|other| other.0)
        });
        Dominators(tree)
    }

    /// The entry is its own.
    #[inline]
    pub fn parent(&self, block: Block) -> Block {
        self.0.parent(block.0).map_or(Block(0), Block)
    }

    /// A block dominates itself.
    #[inline]
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        self.0.dominates(above.0, below.0)
    }

    /// The deepest block that dominates both. It climbs from the first, so pass a running result there.
    pub fn common(&self, mut first: Block, second: Block) -> Block {
        while !self.dominates(first, second) {
            first = self.parent(first);
        }
        first
    }
}
