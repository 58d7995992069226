//! Moves a loop's test from its top to its bottom, where the first test is known to pass.
//!
//! An optimiser that works for size leaves the test at the top, since moving it would copy it. With a known first
//! result nothing is copied, the jump back goes, and the test comes to stand beside the counter's step.

use super::shape::{Body, input};
use crate::ir::lir::{Flow, Kind, Terminator, Uses, Value};
use crate::model::Builder;

/// The loop must be closed. Returns whether it changed; `flow` is then out of date.
pub fn rotate(builder: &mut Builder, flow: &Flow, uses: &Uses, body: &Body) -> bool {
    let Body { header, latch, preheader, .. } = *body;
    let function = &*builder.function;
    let (Terminator::Branch { condition, targets, likelihood }, Terminator::Jump(_)) =
        (function[header].terminator.clone(), &function[latch].terminator)
    else {
        return false;
    };
    let Some(&(_, exit)) = body.exits.iter().find(|exit| exit.0 == header) else { return false };
    let (node, phis) = (function[condition], function.phis_of(header).len());
    let Kind::Op(op) = node.kind else { return false };
    if function[header].nodes[phis..] != [condition] || uses.of(condition) != 1 || !body.strays.is_empty() {
        return false;
    }
    let on_edge = |from, value: Value| {
        let is_own = body.defines(function, flow, value);
        if is_own { input(function, value, from).unwrap_or(value) } else { value }
    };
    let [first, later] = [preheader, latch]
        .map(|from| node.operands().iter().map(|&operand| on_edge(from, operand)).collect::<Vec<_>>());
    let passed: Vec<_> = (function.phis_of(exit).iter())
        .filter_map(|&phi| Some((phi, on_edge(latch, input(function, phi, header)?))))
        .collect();
    let stays = usize::from(targets[0] == exit);
    builder.block = preheader;
    let first = builder.op(op, node.ty, &first);
    if builder.function.constant(first) != Some(1 - stays as i64) {
        return false;
    }
    (builder.block, builder.source) = (latch, node.source);
    let condition = builder.op(op, node.ty, &later);
    builder.terminate(Terminator::Branch {
        condition,
        targets: targets.map(|to| if to == exit { exit } else { header }),
        likelihood,
    });
    builder.function[header].terminator = Terminator::Jump(targets[stays]);
    builder.function.frame.variables.iter_mut().for_each(|variables| variables.rotated.push((header, node.source)));
    passed.into_iter().for_each(|(phi, value)| builder.function.inputs_mut(phi).push((latch, value)));
    true
}
