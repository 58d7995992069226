//! Tests a counter against its limit itself, where the optimiser has clamped that so as to test for equality.
//!
//! ```text
//!   m = max(n, 0)
//!   for i = 0; i != m; i += 1      =>      for i = 0; i < n; i += 1
//! ```
//!
//! This comes after the other loop passes, which need the equality to count trips by.

use crate::ir::graph::{Dominators, Loops};
use crate::ir::lir::{Block, Function, Kind, Node, Terminator, Value};
use crate::ir::{Analyses, Kept};
use crate::model::{Builder, Model};
use tdl_tables::Op;

/// A test of a counter, which starts at the constant of `clamp`, against `limit`: that, or its extension.
struct Test {
    clamp: Value,
    limit: Value,
    comparison: Value,
    counter: Value,
}

pub fn run(function: &mut Function, analyses: &mut Analyses, model: &Model) -> Kept {
    if !function.nodes.iter().any(|node| matches!(node.kind, Kind::Op(Op::SMax | Op::UMax))) {
        return Kept::All;
    }
    let (graph, dominators, uses) = analyses.dominators_and_uses(function);
    let (loops, builder) = (Loops::new(graph, dominators), Builder::new(function, model));
    let tests = graph.order.iter().filter_map(|&block| test(&builder, dominators, &loops, block));
    let mut tests: Vec<Test> = tests.filter(|test| uses.of(test.comparison) == 1).collect();
    tests.sort_by_key(|test| test.limit);
    let mut narrowed = Vec::new();
    for tests in tests.chunk_by(|left, right| left.limit == right.limit) {
        let Test { clamp, limit, .. } = tests[0];
        // Were the clamp to stay, its operand would only take one more register.
        if uses.of(limit) as usize != tests.len() || limit != clamp && uses.of(clamp) != 1 {
            continue;
        }
        for &Test { comparison, mut counter, .. } in tests {
            let (Node { block, source, kind, .. }, clamp) = (function[comparison], function[clamp]);
            if function[counter].ty != clamp.ty {
                let mut node = Node::new(Kind::Op(Op::Trunc), clamp.ty, &[counter]);
                (node.block, node.source) = (block, source);
                counter = function.add_node(node);
                narrowed.push((comparison, false, counter));
            }
            let op = match (kind == Kind::Op(Op::Eq), clamp.kind == Kind::Op(Op::SMax)) {
                (true, true) => Op::Sge,
                (true, false) => Op::Uge,
                (false, true) => Op::Slt,
                (false, false) => Op::Ult,
            };
            function.rewrite(comparison, Kind::Op(op), &[counter, clamp.operand(0)]);
        }
    }
    function.insert(narrowed);
    Kept::Graph
}

/// The test that ends a block, if every trip makes it, and leaves the loop once the counter has reached the limit.
fn test(builder: &Builder, dominators: &Dominators, loops: &Loops, block: Block) -> Option<Test> {
    let (function, id) = (&*builder.function, loops.of(block)?);
    let Terminator::Branch { condition: comparison, targets, .. } = function[block].terminator else { return None };
    let equal = builder.matching(comparison, Op::Eq).map(|sides| (sides, targets[0]));
    let ((left, right), exit) = equal.or(builder.matching(comparison, Op::Ne).map(|sides| (sides, targets[1])))?;
    [(left, right), (right, left)].into_iter().find_map(|(counter, limit)| {
        let clamp = builder.matching(limit, Op::ZExt).map_or(limit, |narrow| narrow.0);
        let (_, least) = builder.matching_constant(clamp, Op::SMax).or(builder.matching_constant(clamp, Op::UMax))?;
        let (phi, ahead) = builder.matching_constant(counter, Op::Add).unwrap_or((counter, 0));
        let &[first, second] = function.inputs(phi) else { return None };
        let (entry, back) = if loops.contains(id, first.0) { (second, first) } else { (first, second) };
        let counts = function[phi].block == loops[id].header
            && !loops.contains(id, entry.0)
            && function.constant(entry.1)?.checked_add(ahead) == Some(least)
            && builder.matching_constant(back.1, Op::Add) == Some((phi, 1));
        let is_bounded = dominators.dominates(block, back.0) && !loops.contains(id, exit);
        (counts && is_bounded && least >= 0 && !loops.contains(id, function[clamp].block)).then_some(Test {
            clamp,
            limit,
            comparison,
            counter,
        })
    })
}
