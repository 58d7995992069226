//! What splitting keeps of one bundle while it links its sites.

use super::bundle::Segment;
use crate::ir::lir::Block;
use crate::queue::Queue;
use tdl_tables::RegSet;

/// A site or a stop.
pub struct Node {
    pub site: Option<u32>,
    pub block: Block,
    pub extent: Segment,
    /// Towards the node that stands for its piece, which alone has the right `registers`.
    pub leader: usize,
    pub registers: RegSet,
    pub linked: bool,
}

/// What is known of a block for the bundle in hand.
#[derive(Clone, Copy, Default)]
pub struct Marks {
    /// Its last node, and the node that holds the value at its end if it is linked.
    pub last: Option<u32>,
    pub at_end: Option<u32>,
    /// The bundle's phi there.
    pub phi: Option<u32>,
    /// The number of the last link that was tried through it.
    pub passed: u32,
}

/// The lists that linking fills, which serve one bundle after another.
#[derive(Default)]
pub struct Links {
    pub nodes: Vec<Node>,
    pub blocks: Vec<Marks>,
    /// The blocks that have a node, a phi or a link.
    pub marked: Vec<Block>,
    /// What the links taken cover, each with a node of its piece.
    pub covered: Vec<(usize, Segment)>,
    pub entered_phis: Vec<(usize, u32)>,
    pub queue: Queue<u64>,
    pub links_tried: u32,
}

impl Links {
    pub fn mark(&mut self, block: Block) -> &mut Marks {
        self.marked.push(block);
        &mut self.blocks[block.index()]
    }
}
