//! Orders the terms of a sum by when they are ready, so that a core which issues several instructions at once has done
//! the rest when the last one comes. The same goes for `and`, `or` and `xor`.
//!
//! ```text
//!   ((f(b) + a) + x) + k     =>     ((a + x) + k) + f(b)        where b has only just been computed
//! ```
//!
//! The result is a chain still, so that each step can take in a shift or a product as before.

use crate::ir::lir::{Function, Kind, Node, Uses, Value};
use crate::ir::{Analyses, Kept};
use crate::model::Model;
use smallvec::SmallVec;
use tdl_tables::Op;

const MOST_TERMS: usize = 16;
/// The cycles that a load or a product is taken to need. Any other operation takes one.
const SLOW: u32 = 3;

type Values = SmallVec<[Value; MOST_TERMS]>;

struct Chains<'a> {
    function: &'a mut Function,
    uses: &'a Uses,
    /// When each node of the block in hand is ready, and its position there.
    ready: Vec<u32>,
    position: Vec<u32>,
    /// Whether it is a step of a longer chain, and whether it is an address.
    is_inner: Vec<bool>,
    is_address: Vec<bool>,
    /// New steps, each with the node that it comes after.
    additions: Vec<(Value, bool, Value)>,
}

pub fn run(function: &mut Function, analyses: &mut Analyses, model: &Model) -> Kept {
    if model.pipeline.is_none_or(|pipeline| pipeline.issue_width < 2) {
        return Kept::All;
    }
    let ((graph, uses), count) = (analyses.uses(function), function.nodes.len());
    let (ready, position, is_inner, is_address) =
        (vec![0; count], vec![0; count], vec![false; count], vec![false; count]);
    let mut chains = Chains { function, uses, ready, position, is_inner, is_address, additions: Vec::new() };
    for &block in &graph.order {
        let nodes = std::mem::take(&mut chains.function[block].nodes);
        (1..).zip(&nodes).for_each(|(position, &value)| chains.survey(value, position));
        nodes.iter().for_each(|&value| chains.visit(value, &nodes));
        nodes.iter().for_each(|value| (chains.ready[value.index()], chains.position[value.index()]) = (0, 0));
        chains.function[block].nodes = nodes;
    }
    if chains.additions.is_empty() {
        return Kept::All;
    }
    chains.function.insert(chains.additions);
    Kept::Graph
}

impl Chains<'_> {
    fn survey(&mut self, value: Value, position: u32) {
        let node = &self.function[value];
        self.position[value.index()] = position;
        match (node.kind, node.operands()) {
            (Kind::Memory(..), &[.., address]) => self.is_address[address.index()] = true,
            (Kind::Op(Op::Add | Op::And | Op::Or | Op::Xor), operands) if !self.function.is_boolean(value) => {
                for &operand in operands {
                    let inner = &self.function[operand];
                    let is_mask = node.kind != Kind::Op(Op::Add) && self.function[inner.operand(1)].floats();
                    self.is_inner[operand.index()] =
                        inner.kind == node.kind && inner.block == node.block && self.uses.of(operand) == 1 && !is_mask;
                }
            }
            _ => {}
        }
    }

    fn visit(&mut self, value: Value, nodes: &[Value]) {
        let node = self.function[value];
        let latency = match node.kind {
            Kind::Memory(..) | Kind::Op(Op::Mul | Op::UMulWide | Op::SMulWide) => SLOW,
            Kind::Op(Op::Trunc) | Kind::Result(_) | Kind::Phi(_) => 0,
            _ => 1,
        };
        let inputs = node.operands().iter().map(|operand| self.ready[operand.index()]);
        self.ready[value.index()] = inputs.max().unwrap_or(0) + latency;
        let is_root = matches!(node.kind, Kind::Op(Op::Add | Op::And | Op::Or | Op::Xor))
            && !self.is_inner[value.index()]
            && !self.is_address[value.index()]
            && node.operands().iter().any(|operand| self.is_inner[operand.index()]);
        if is_root {
            self.reorder(value, nodes);
        }
    }

    fn reorder(&mut self, root: Value, nodes: &[Value]) -> Option<()> {
        let (mut terms, mut steps) = (Values::new(), Values::from_slice(&[root]));
        let mut pending = Values::from_slice(self.function[root].operands());
        while let Some(value) = pending.pop() {
            if self.is_inner[value.index()] && steps.len() < MOST_TERMS {
                steps.push(value);
                pending.extend_from_slice(self.function[value].operands());
            } else {
                terms.push(value);
            }
        }
        terms.sort_by_key(|term| (self.ready[term.index()], self.position[term.index()]));
        // The first term is the one that cannot be folded into a step.
        let folds = |&term: &Value| {
            let node = &self.function[term];
            let is_foldable = matches!(node.kind, Kind::Op(Op::Mul | Op::Shl | Op::LShr | Op::AShr | Op::RotR));
            matches!(node.kind, Kind::Constant(_)) || is_foldable && self.uses.of(term) == 1
        };
        let first = terms.iter().position(|term| !folds(term)).unwrap_or(0);
        terms[..=first].rotate_right(1);
        (terms.iter().filter(|&&term| self.function[term].floats()).count() < 2).then_some(())?;
        let ready = terms[1..]
            .iter()
            .fold(self.ready[terms[0].index()], |so_far, term| so_far.max(self.ready[term.index()]) + 1);
        (ready < self.ready[root.index()]).then_some(())?;

        // Each step stays where an old one was, unless it must wait, so that few more values are live.
        steps.sort_by_key(|step| self.position[step.index()]);
        let (Node { kind, ty, block, source, .. }, mut total) = (self.function[root], terms[0]);
        let mut position = self.position[total.index()];
        for (&term, step) in terms[1..terms.len() - 1].iter().zip(steps) {
            position = position.max(self.position[term.index()]).max(self.position[step.index()]);
            let mut node = Node::new(kind, ty, &[total, term]);
            (node.block, node.source) = (block, source);
            total = self.function.add_node(node);
            self.additions.push((nodes[position as usize - 1], true, total));
        }
        self.function.rewrite(root, kind, &[total, terms[terms.len() - 1]]);
        self.ready[root.index()] = ready;
        Some(())
    }
}
