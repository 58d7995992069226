//! Natural loops and their nesting.

use super::{Dominators, Graph};
use crate::ir::ids::{Block, index, indexed};

index! {
    /// Inner loops have lower numbers than those round them.
    LoopId;
}

#[derive(Clone, Copy, Debug)]
pub struct Loop {
    pub header: Block,
    pub parent: Option<LoopId>,
    /// It and the loops within it, as a range of pre-order numbers.
    span: (u32, u32),
}

pub struct Loops {
    pub loops: Vec<Loop>,
    innermost: Vec<Option<LoopId>>,
}

indexed!(Loops: LoopId => loops: Loop);

impl Loops {
    pub fn new(graph: &Graph, dominators: &Dominators) -> Loops {
        let mut loops: Vec<Loop> = Vec::new();
        let mut innermost: Vec<Option<LoopId>> = vec![None; graph.len()];
        let mut outermost: Vec<LoopId> = Vec::new();
        let mut pending = Vec::new();
        for &header in graph.order.iter().rev() {
            pending.extend(graph.predecessors(header).iter().filter(|&&from| dominators.dominates(header, from)));
            if pending.is_empty() {
                continue;
            }
            let id = LoopId(loops.len() as u32);
            loops.push(Loop { header, parent: None, span: (0, 1) });
            outermost.push(id);
            innermost[header.index()] = Some(id);
            while let Some(block) = pending.pop() {
                let block: Block = block;
                let Some(mut inner) = innermost[block.index()] else {
                    innermost[block.index()] = Some(id);
                    pending.extend(graph.predecessors(block));
                    continue;
                };
                while outermost[inner.index()] != inner {
                    outermost[inner.index()] = outermost[outermost[inner.index()].index()];
                    inner = outermost[inner.index()];
                }
                if inner != id {
                    outermost[inner.index()] = id;
                    loops[inner.index()].parent = Some(id);
                    loops[id.index()].span.1 += loops[inner.index()].span.1;
                    pending.extend(graph.predecessors(loops[inner.index()].header));
                }
            }
        }

        let (mut next_root, mut next_child) = (0, vec![0; loops.len()]);
        for (index, each) in loops.iter_mut().enumerate().rev() {
            let next = each.parent.map_or(&mut next_root, |parent| &mut next_child[parent.index()]);
            each.span = (*next, *next + each.span.1);
            *next = each.span.1;
            next_child[index] = each.span.0 + 1;
        }
        Loops { loops, innermost }
    }

    /// The innermost loop that holds a block.
    #[inline]
    pub fn of(&self, block: Block) -> Option<LoopId> {
        self.innermost[block.index()]
    }

    #[inline]
    pub fn contains(&self, id: LoopId, block: Block) -> bool {
        let (start, end) = self[id].span;
        self.of(block).is_some_and(|inner| (start..end).contains(&self[inner].span.0))
    }

    pub fn is_innermost(&self, id: LoopId) -> bool {
        self[id].span.1 - self[id].span.0 == 1
    }

    /// Whether an edge leaves the innermost loop that holds its source.
    pub fn leaves(&self, from: Block, to: Block) -> bool {
        self.of(from).is_some_and(|id| !self.contains(id, to))
    }
}
