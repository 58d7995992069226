//! Reverse post-order and dominators, by the algorithm of Lengauer and Tarjan with path compression.
//!
//! The simpler iterative algorithms are quadratic on deep nests of loops, which generated code has.

use crate::{BlockId, Body};

const NONE: u32 = u32::MAX;

/// A reachable block. Nodes are indexed, and name each other, by depth-first preorder.
#[derive(Clone, Copy)]
struct Node {
    block: BlockId,
    parent: u32,
    semidominator: u32,
    dominator: u32,
    /// The link in the forest of processed nodes, and the node of least semidominator along it.
    ancestor: u32,
    best: u32,
    /// The list of nodes whose semidominator this is.
    bucket: u32,
    next_in_bucket: u32,
    /// Its subtree of the dominator tree is the `size` positions from `start`.
    start: u32,
    size: u32,
}

pub(super) struct Dominators {
    /// By block; `NONE` if unreachable.
    preorder: Vec<u32>,
    nodes: Vec<Node>,
}

impl Dominators {
    /// Also records the reverse post-order and the immediate dominators in the body.
    pub(super) fn compute(body: &mut Body) -> Dominators {
        let count = body.block_count();
        let mut dominators = Dominators { preorder: vec![NONE; count], nodes: Vec::with_capacity(count) };
        body.reverse_post_order = dominators.search(body);
        dominators.find_dominators(body);
        dominators.number_subtrees();
        for node in &dominators.nodes {
            body.blocks[node.block.index()].dominator = Some(dominators.nodes[node.dominator as usize].block);
        }
        dominators
    }

    /// Whether every path to the reachable block `user` passes through `definer`.
    #[inline]
    pub(super) fn dominates(&self, definer: BlockId, user: BlockId) -> bool {
        let position = self.nodes[self.preorder[user.index()] as usize].start;
        let definer = self.nodes.get(self.preorder[definer.index()] as usize);
        definer.is_some_and(|node| position.wrapping_sub(node.start) < node.size)
    }

    fn visit(&mut self, block: BlockId, parent: u32) {
        let number = self.nodes.len() as u32;
        self.preorder[block.index()] = number;
        self.nodes.push(Node {
            block,
            parent,
            semidominator: number,
            dominator: 0,
            ancestor: NONE,
            best: number,
            bucket: NONE,
            next_in_bucket: NONE,
            start: 0,
            size: 1,
        });
    }

    /// Visits successors last to first, so that the reverse post-order tends to follow the text.
    fn search(&mut self, body: &Body) -> Vec<BlockId> {
        let mut order = Vec::with_capacity(body.block_count());
        let mut stack = Vec::with_capacity(body.block_count());
        self.visit(BlockId(0), 0);
        stack.push((BlockId(0), body.successors(BlockId(0)).iter()));
        while let Some((block, successors)) = stack.last_mut() {
            match successors.rfind(|next| self.preorder[next.index()] == NONE) {
                Some(&next) => {
                    self.visit(next, self.preorder[block.index()]);
                    stack.push((next, body.successors(next).iter()));
                }
                None => {
                    order.push(*block);
                    stack.pop();
                }
            }
        }
        order.reverse();
        order
    }

    fn find_dominators(&mut self, body: &Body) {
        let (nodes, mut path) = (&mut self.nodes[..], Vec::new());
        for current in (1..nodes.len()).rev() {
            let mut semidominator = current as u32;
            for predecessor in body.predecessors(nodes[current].block) {
                let predecessor = self.preorder[predecessor.index()];
                if predecessor != NONE {
                    let best = evaluate(nodes, predecessor as usize, &mut path);
                    semidominator = semidominator.min(nodes[best].semidominator);
                }
            }
            let parent = nodes[current].parent;
            let next_in_bucket = std::mem::replace(&mut nodes[semidominator as usize].bucket, current as u32);
            nodes[current] = Node { semidominator, next_in_bucket, ancestor: parent, ..nodes[current] };
            let mut waiting = std::mem::replace(&mut nodes[parent as usize].bucket, NONE);
            while waiting != NONE {
                let best = evaluate(nodes, waiting as usize, &mut path);
                let dominator = if nodes[best].semidominator < parent { best as u32 } else { parent };
                nodes[waiting as usize].dominator = dominator;
                waiting = nodes[waiting as usize].next_in_bucket;
            }
        }
        for current in 1..nodes.len() {
            let Node { dominator, semidominator, .. } = nodes[current];
            if dominator != semidominator {
                nodes[current].dominator = nodes[dominator as usize].dominator;
            }
        }
    }

    /// A dominator comes before its subtree in preorder, so two sweeps do. `best` is reused as the next free position.
    fn number_subtrees(&mut self) {
        let nodes = &mut self.nodes[..];
        for current in (1..nodes.len()).rev() {
            nodes[nodes[current].dominator as usize].size += nodes[current].size;
        }
        nodes[0].best = 1;
        for current in 1..nodes.len() {
            let Node { dominator, size, .. } = nodes[current];
            let start = nodes[dominator as usize].best;
            nodes[dominator as usize].best += size;
            (nodes[current].start, nodes[current].best) = (start, start + 1);
        }
    }
}

/// The node of least semidominator between `start` and the root of its tree, the root excluded.
fn evaluate(nodes: &mut [Node], start: usize, path: &mut Vec<usize>) -> usize {
    let mut current = start;
    while nodes.get(nodes[current].ancestor as usize).is_some_and(|ancestor| ancestor.ancestor != NONE) {
        path.push(current);
        current = nodes[current].ancestor as usize;
    }
    while let Some(current) = path.pop() {
        let Node { best, ancestor, .. } = nodes[nodes[current].ancestor as usize];
        if nodes[best as usize].semidominator < nodes[nodes[current].best as usize].semidominator {
            nodes[current].best = best;
        }
        nodes[current].ancestor = ancestor;
    }
    nodes[start].best as usize
}
