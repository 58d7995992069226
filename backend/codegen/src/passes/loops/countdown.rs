//! Makes a counter that serves only its own test run down to zero, in any loop.
//!
//! That frees the limit's register, and the test of zero is shorter or comes with the step.
//!
//! ```text
//!   for i = 0; i != n; i += 1              =>      for k = n; k != 0; k -= 1
//!   for i = 0; i < n; i += 1               =>      for k = n; k > 0; k -= 1
//!   for k = max(n, 0); k != 0; k -= 1      =>      for k = n; k > 0; k -= 1
//! ```

use super::shape::new_phi;
use crate::ir::graph::{Dominators, Graph};
use crate::ir::lir::{Block, Function, Kind, Node, Terminator, Uses, Value};
use crate::ir::variables::Replaced;
use crate::ir::{Analyses, Kept};
use crate::model::{Builder, Model};
use tdl_tables::Op;

/// A counter and its step, which nothing uses but each other and the comparison that ends a block.
struct Counter {
    phi: Value,
    stepped: Value,
    step: i64,
    /// The phi's first input, and the block of its other.
    entry: (Block, Value),
    latch: Block,
    /// The comparison is `tested op limit`, and ends `block`.
    block: Block,
    comparison: Value,
    op: Op,
    tested: Value,
    limit: Value,
}

pub fn run(function: &mut Function, analyses: &mut Analyses, model: &Model) -> Kept {
    if !analyses.graph(function).has_cycle() {
        return Kept::All;
    }
    let ((graph, uses), builder) = (analyses.uses(function), Builder::new(function, model));
    let counters: Vec<Counter> = graph.order.iter().filter_map(|&block| Counter::of(&builder, uses, block)).collect();
    if counters.is_empty() {
        return Kept::All;
    }
    let ((graph, dominators), mut builder) = (analyses.dominators(function), Builder::new(function, model));
    let added: Vec<_> =
        counters.iter().filter_map(|counter| counter.turn(&mut builder, graph, dominators)).flatten().collect();
    if added.is_empty() {
        return Kept::All;
    }
    function.insert(added);
    Kept::Graph
}

impl Counter {
    fn of(builder: &Builder, uses: &Uses, block: Block) -> Option<Counter> {
        let function = &*builder.function;
        let Terminator::Branch { condition: comparison, .. } = function[block].terminator else { return None };
        let (Kind::Op(op), &[left, right]) = (function[comparison].kind, function[comparison].operands()) else {
            return None;
        };
        (op.is_comparison() && uses.of(comparison) == 1).then_some(())?;
        [(op, left, right), (op.swapped().unwrap_or(op), right, left)].into_iter().find_map(|(op, tested, limit)| {
            let phi = builder.matching_constant(tested, Op::Add).map_or(tested, |sum| sum.0);
            let &[first, second] = function.inputs(phi) else { return None };
            [(first, second), (second, first)].into_iter().find_map(|(entry, (latch, stepped))| {
                let (_, step) = builder.matching_constant(stepped, Op::Add).filter(|sum| sum.0 == phi)?;
                let is_alone = [phi, stepped].contains(&tested) && uses.of(phi) + uses.of(stepped) == 3;
                is_alone.then_some(Counter { phi, stepped, step, entry, latch, block, comparison, op, tested, limit })
            })
        })
    }

    /// Whether the loop goes round only where the phi itself has met this comparison with the limit.
    fn goes_on_if(&self, op: Op, function: &Function, graph: &Graph, dominators: &Dominators) -> bool {
        let Terminator::Branch { targets, .. } = function[self.block].terminator else { return false };
        let stay = targets[usize::from(self.op != op)];
        self.tested == self.phi
            && (self.op == op || self.op.inverse() == Some(op))
            && targets[0] != targets[1]
            && graph.predecessors(stay).len() == 1
            && dominators.dominates(stay, self.latch)
    }

    /// Gives the new nodes, each with the old one that it goes before.
    fn turn(&self, builder: &mut Builder, graph: &Graph, dominators: &Dominators) -> Option<[(Value, bool, Value); 2]> {
        let (function, ty) = (&*builder.function, builder.ty(self.phi));
        let (start, limit) = (function.constant(self.entry.1), function.constant(self.limit));
        let goes_on_if = |op: Op| self.goes_on_if(op, function, graph, dominators);
        // The new test, given what it is to be where the old one is `old`.
        let like = |old: Op, new: Op| if self.op == old { Some(new) } else { new.inverse() };
        let is_at_hand = limit.is_some()
            || !function[self.limit].floats() && dominators.dominates(function[self.limit].block, self.entry.0);
        let (first, op) = match (start, limit, self.step) {
            (None, Some(0), -1) if goes_on_if(Op::Ne) => (
                builder.matching_constant(self.entry.1, Op::SMax).filter(|clamp| clamp.1 == 0)?.0,
                like(Op::Ne, Op::Sgt)?,
            ),
            _ if limit == Some(0) || !is_at_hand => return None,
            (Some(start), Some(limit), step) if matches!(self.op, Op::Eq | Op::Ne) => {
                (builder.constant(ty, limit.wrapping_sub(start).wrapping_mul(step.signum())), self.op)
            }
            (Some(0), _, 1..) if matches!(self.op, Op::Eq | Op::Ne) => (self.limit, self.op),
            (Some(0), _, 1) if goes_on_if(Op::Slt) => (self.limit, like(Op::Slt, Op::Sgt)?),
            (Some(0), _, 1) if goes_on_if(Op::Ult) => (self.limit, like(Op::Ult, Op::Ne)?),
            _ => return None,
        };
        let step = ty.wrap(self.step.wrapping_abs().wrapping_neg());
        let [amount, zero] = [step, 0].map(|constant| builder.constant(ty, constant));
        let function = &mut *builder.function;
        let phi = new_phi(function, function[self.phi].block, ty, Vec::new());
        let mut sum = Node::new(Kind::Op(Op::Add), ty, &[phi, amount]);
        (sum.block, sum.source) = (function[self.stepped].block, function[self.stepped].source);
        let stepped = function.add_node(sum);
        *function.inputs_mut(phi) = vec![(self.entry.0, first), (self.latch, stepped)];
        function.rewrite(self.comparison, Kind::Op(op), &[if self.tested == self.phi { phi } else { stepped }, zero]);
        if let Some(variables) = &mut function.frame.variables {
            let (nodes, starts) = ([self.phi.0, phi.0], [self.entry.1.0, first.0]);
            variables.replaced.push(Replaced { nodes, starts, steps: [self.step, step] });
        }
        Some([(self.phi, false, phi), (self.stepped, false, stepped)])
    }
}
