//! Keeps 32-bit values sign-extended in 64-bit registers, on a target that has no class for them.
//!
//! Legalisation extends such a value where it is used, by a shift there and back. But these targets can extend the
//! result of their arithmetic for nothing, so it is better done where the value is made: it then holds for every use,
//! and round loops. This runs after the loop passes, which would not see a counter behind the shifts.
//!
//! ```text
//!   j = i + 1                          j = extend(i + 1)      one instruction
//!   if extend(j) < n goto loop   =>    if j < n goto loop
//! ```

use super::demanded::{demands, note_changes, remember};
use crate::ir::graph::Graph;
use crate::ir::lir::{Function, Kind, Value};
use crate::model::{Builder, Key, Model, Want};
use tdl_tables::Op;

/// Whether one instruction does an operation and extends the sign of the low half of its result.
fn extends_for_nothing(model: &Model, op: Op) -> bool {
    model.variants(Op::AShr, Want::Value).iter().any(|variant| {
        let does_it = variant.count(op, model.word) > 0;
        variant.keys[0] == Key::of(Op::Shl) && variant.rule.steps.len() == 1 && does_it
    })
}

/// What a node extends, if it is the second of the two shifts.
fn extended(builder: &Builder, value: Value, spare: i64) -> Option<Value> {
    let (raised, _) = builder.matching_constant(value, Op::AShr).filter(|shift| shift.1 == spare)?;
    builder.matching_constant(raised, Op::Shl).filter(|shift| shift.1 == spare).map(|shift| shift.0)
}

/// The function must be clean. Says whether it changed, in which case combining drops the extensions at the uses.
pub fn extend_at_definitions(function: &mut Function, model: &Model, graph: &Graph) -> bool {
    let Some(half) = model.promoted_bits() else { return false };
    let free = [Op::Add, Op::Sub, Op::Mul].map(|op| extends_for_nothing(model, op).then_some(Kind::Op(op)));
    let demanded = demands(function, graph);
    let mut builder = Builder::new(function, model);
    let nodes = graph.order.iter().flat_map(|&block| &builder.function[block].nodes);
    let mut pending: Vec<Value> = nodes.filter_map(|&value| extended(&builder, value, half.into())).collect();
    let (mut seen, mut chosen) = (vec![false; demanded.len()], vec![false; demanded.len()]);
    while let Some(value) = pending.pop() {
        // Nothing may read the bits that are about to change.
        if std::mem::replace(&mut seen[value.index()], true) || demanded[value.index()] >> half != 0 {
            continue;
        }
        let node = &builder.function[value];
        match node.kind {
            Kind::Op(Op::Select) => pending.extend(&node.operands()[1..]),
            Kind::Phi(_) => builder.function.each_operand(value, |input| pending.push(input)),
            kind => chosen[value.index()] = free.contains(&Some(kind)) && builder.known(value).sign_bits <= half,
        }
    }
    if !chosen.contains(&true) {
        return false;
    }
    let (before, half) = (remember(builder.function), builder.constant(model.word, half.into()));
    for &block in &graph.order {
        builder.block = block;
        for value in std::mem::take(&mut builder.function[block].nodes) {
            if chosen[value.index()] {
                let node = builder.function[value];
                builder.source = node.source;
                let plain = builder.push(node.kind, node.ty, node.operands());
                let raised = builder.push(Kind::Op(Op::Shl), node.ty, &[plain, half]);
                builder.function.rewrite(value, Kind::Op(Op::AShr), &[raised, half]);
            }
            builder.function[block].nodes.push(value);
        }
    }
    note_changes(builder.function, graph, &before, &demanded);
    builder.function.recompute_known(&graph.order);
    true
}
