//! The dominator tree of any graph, by the algorithm of Lengauer and Tarjan with path compression.
//!
//! The simpler iterative algorithms are quadratic on deep nests of loops, which generated code has.

const NONE: u32 = u32::MAX;

/// A reachable block. Nodes are indexed, and name each other, by depth-first preorder.
#[derive(Clone, Copy)]
struct Node {
    block: u32,
    parent: u32,
    semidominator: u32,
    dominator: u32,
    /// The link in the forest of processed nodes, and the node of least semidominator along it.
    ancestor: u32,
    best: u32,
    /// The list of nodes whose semidominator this is.
    bucket: u32,
    next_in_bucket: u32,
}

/// A block's parent in the tree. Its subtree is the `size` positions from `start`; none if it is unreachable.
#[derive(Clone, Copy)]
struct Subtree {
    parent: u32,
    start: u32,
    size: u32,
}

/// Blocks are numbered from 0, which is the entry.
pub struct Dominators {
    blocks: Vec<Subtree>,
}

impl Dominators {
    /// Also gives the reverse post-order. Successors are visited last to first, so that it tends to follow the text.
    pub fn new<Edges: DoubleEndedIterator<Item = u32>>(
        count: usize,
        edges: impl Fn(u32, Direction) -> Edges,
    ) -> (Dominators, Vec<u32>) {
        let (mut preorder, mut nodes, mut order) = (vec![NONE; count], Vec::with_capacity(count), Vec::new());
        let (mut stack, mut next) = (Vec::new(), Some((0, 0)));
        loop {
            if let Some((block, parent)) = next {
                let number = nodes.len() as u32;
                preorder[block as usize] = number;
                let (semidominator, best, ancestor, bucket) = (number, number, NONE, NONE);
                nodes.push(Node {
                    block,
                    parent,
                    semidominator,
                    dominator: 0,
                    ancestor,
                    best,
                    bucket,
                    next_in_bucket: NONE,
                });
                stack.push((block, edges(block, Direction::Out)));
            }
            let Some((block, successors)) = stack.last_mut() else { break };
            next = successors.rfind(|&it| preorder[it as usize] == NONE).map(|it| (it, preorder[*block as usize]));
            if next.is_none() {
                order.extend(stack.pop().map(|done| done.0));
            }
        }
        order.reverse();
        let reached = |block| edges(block, Direction::In).map(|it| preorder[it as usize]).filter(|&it| it != NONE);
        find_dominators(&mut nodes, reached);
        (Dominators { blocks: number_subtrees(&nodes, count) }, order)
    }

    /// The entry is its own. An unreachable block has none.
    #[inline]
    pub fn parent(&self, block: u32) -> Option<u32> {
        Some(self.blocks[block as usize].parent).filter(|&parent| parent != NONE)
    }

    /// Whether every path to the reachable block `below` passes through `above`. A block dominates itself.
    #[inline]
    pub fn dominates(&self, above: u32, below: u32) -> bool {
        let Subtree { start, size, .. } = self.blocks[above as usize];
        self.blocks[below as usize].start.wrapping_sub(start) < size
    }
}

/// Which of a block's edges are meant.
#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    In,
    Out,
}

fn find_dominators<Numbers: Iterator<Item = u32>>(nodes: &mut [Node], predecessors: impl Fn(u32) -> Numbers) {
    let mut path = Vec::new();
    for current in (1..nodes.len()).rev() {
        let mut semidominator = current as u32;
        for predecessor in predecessors(nodes[current].block) {
            let best = evaluate(nodes, predecessor as usize, &mut path);
            semidominator = semidominator.min(nodes[best].semidominator);
        }
        let parent = nodes[current].parent;
        let next_in_bucket = std::mem::replace(&mut nodes[semidominator as usize].bucket, current as u32);
        nodes[current] = Node { semidominator, next_in_bucket, ancestor: parent, ..nodes[current] };
        let mut waiting = std::mem::replace(&mut nodes[parent as usize].bucket, NONE);
        while waiting != NONE {
            let best = evaluate(nodes, waiting as usize, &mut path);
            nodes[waiting as usize].dominator = if nodes[best].semidominator < parent { best as u32 } else { parent };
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

/// A dominator comes before its subtree in preorder, so two sweeps do: one for sizes and for places within the
/// parent, and one that adds the parent's place.
fn number_subtrees(nodes: &[Node], count: usize) -> Vec<Subtree> {
    let mut blocks = vec![Subtree { parent: NONE, start: 0, size: 0 }; count];
    let with_parent = |node: &Node| (node.block as usize, nodes[node.dominator as usize].block);
    for (block, parent) in nodes[1..].iter().rev().map(with_parent) {
        let size = blocks[block].size + 1;
        blocks[block] = Subtree { parent, start: blocks[parent as usize].size + 1, size };
        blocks[parent as usize].size += size;
    }
    blocks[0] = Subtree { parent: 0, start: 0, size: nodes.len() as u32 };
    nodes[1..].iter().map(with_parent).for_each(|(block, parent)| blocks[block].start += blocks[parent as usize].start);
    blocks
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
