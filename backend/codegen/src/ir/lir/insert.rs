//! Adds nodes to the middle of blocks.

use super::{Block, Function, Kind, Value};

impl Function {
    /// Puts each new node before a node of a block, or with true after it.
    pub fn insert(&mut self, mut additions: Vec<(Value, bool, Value)>) {
        additions.sort_unstable();
        let mut blocks: Vec<Block> = additions.iter().map(|addition| self[addition.0].block).collect();
        blocks.sort_unstable();
        blocks.dedup();
        for block in blocks {
            let (mut nodes, mut waiting) = (Vec::new(), Vec::new());
            for &value in &self[block].nodes {
                // These kinds stay next to the node before them.
                if !matches!(self[value].kind, Kind::Phi(_) | Kind::Parameter(_) | Kind::Result(_)) {
                    nodes.append(&mut waiting);
                }
                let own = additions[additions.partition_point(|addition| addition.0 < value)..].iter();
                for &(_, after, new) in own.take_while(|addition| addition.0 == value) {
                    if after { waiting.push(new) } else { nodes.push(new) }
                }
                nodes.push(value);
            }
            nodes.append(&mut waiting);
            self[block].nodes = nodes;
        }
    }
}
