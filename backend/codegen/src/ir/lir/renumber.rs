//! Stores a huge function's blocks and nodes in the order in which passes visit them.
//!
//! Lowering a switch sorts its cases, so the order of control can be any shuffle of the order of the input. Once a
//! function outgrows the cache, each of some forty walks over it then misses at every block.

use super::{Block, Function, Value};
use crate::ir::graph::Graph;

/// Smaller functions fit the cache. A switch of 15,000 cases compiles in a fifth less time for it.
const MIN_BLOCKS: usize = 2048;

/// Hands out new numbers in the order of asking.
struct Numbering {
    new_of: Vec<u32>,
    old_of: Vec<usize>,
}

impl Numbering {
    const UNSEEN: u32 = u32::MAX;

    fn new(count: usize) -> Numbering {
        Numbering { new_of: vec![Numbering::UNSEEN; count], old_of: Vec::with_capacity(count) }
    }

    fn visit(&mut self, old: usize) {
        if self.new_of[old] == Numbering::UNSEEN {
            self.new_of[old] = self.old_of.len() as u32;
            self.old_of.push(old);
        }
    }

    /// What was never visited comes last.
    fn complete(&mut self) {
        (0..self.new_of.len()).for_each(|old| self.visit(old));
    }

    /// Copies, so that what the items own is allocated in order too.
    fn reorder<T: Clone>(&self, items: &mut Vec<T>) {
        let mut reordered = Vec::with_capacity(items.capacity());
        reordered.extend(self.old_of.iter().map(|&old| items[old].clone()));
        *items = reordered;
    }
}

impl Function {
    /// Gives whether it did. Any number of a block or a value that is held outside the function is void afterwards.
    pub fn renumber_if_huge(&mut self, graph: &Graph) -> bool {
        if graph.order.len() < MIN_BLOCKS {
            return false;
        }
        let (mut blocks, mut values) = (Numbering::new(self.blocks.len()), Numbering::new(self.nodes.len()));
        for &block in &graph.order {
            blocks.visit(block.index());
            for &node in &self[block].nodes {
                let floating = self[node].operands().iter().filter(|&&operand| self[operand].floats());
                floating.chain([&node]).for_each(|value| values.visit(value.index()));
            }
        }
        blocks.complete();
        values.complete();
        blocks.reorder(&mut self.blocks);
        values.reorder(&mut self.nodes);
        values.reorder(&mut self.known);
        self.rename(|block| Block(blocks.new_of[block.index()]), |value| Value(values.new_of[value.index()]));
        true
    }

    fn rename(&mut self, block: impl Fn(Block) -> Block, value: impl Fn(Value) -> Value) {
        let rename = |old: &mut Value| *old = value(*old);
        for node in &mut self.nodes {
            node.operands_mut().iter_mut().for_each(rename);
            node.block = block(node.block);
        }
        for data in &mut self.blocks {
            data.nodes.iter_mut().for_each(rename);
            data.terminator.successors_mut().iter_mut().for_each(|to| *to = block(*to));
            let mut index = 0;
            while let Some(operand) = data.terminator.operand_mut(index) {
                rename(operand);
                index += 1;
            }
        }
        for input in self.phis.iter_mut().flatten() {
            *input = (block(input.0), value(input.1));
        }
        for call in &mut self.calls {
            rename(&mut call.callee);
            call.arguments.iter_mut().for_each(|argument| rename(&mut argument.0));
        }
        let inputs = self.assemblies.iter_mut().flat_map(|assembly| &mut assembly.inputs);
        inputs.for_each(|input| rename(&mut input.value));
        self.floating.values_mut().for_each(rename);
        for term in self.frame.variables.iter_mut().flat_map(|variables| &mut variables.terms) {
            if let crate::ir::variables::Term::Node(node, _) = term {
                *node = value(Value(*node)).0;
            }
        }
    }
}
