//! Moves what a loop computes afresh on each trip, from values that do not change, to its preheader.
//!
//! The optimiser before us has done this for the input, so what is left is what legalisation made. A move that keeps
//! one more value alive through the loop is made only while registers are free.

use super::pressure::{Pressure, is_call};
use super::shape::Body;
use crate::ir::lir::{Flow, Function, Kind, Uses, Value};
use crate::model::Model;
use tdl_tables::Op;

/// Returns how many nodes it moved.
pub fn hoist(function: &mut Function, model: &Model, flow: &Flow, uses: &Uses, body: &Body) -> u32 {
    let (mut spare, mut moved) = (None, 0);
    for &block in &body.blocks {
        if flow.frequency[block.index()] <= 2.0 * flow.frequency[body.preheader.index()] {
            continue;
        }
        let before = moved;
        for position in 0..function[block].nodes.len() {
            let value = function[block].nodes[position];
            let operands = function[value].operands();
            if !is_movable(function, value)
                || operands.iter().any(|&operand| body.defines(function, flow, operand))
                || is_call(function, model, value)
            {
                continue;
            }
            let is_apart =
                matches!(function[value].kind, Kind::Lanes(_)) && model.register_type(function[value].ty).float;
            if !is_apart && !operands.iter().any(|&operand| !function[operand].floats() && uses.of(operand) == 1) {
                let spare = spare.get_or_insert_with(|| {
                    let pressure = Pressure::of(function, model, flow, body, |_| false);
                    pressure.available.saturating_sub(pressure.needed())
                });
                let Some(left) = spare.checked_sub(1) else { continue };
                *spare = left;
            }
            let sources = [function[value].source, body.entry_source(function, flow)];
            function.frame.variables.iter_mut().for_each(|variables| variables.merged.push(sources));
            function[value].block = body.preheader;
            function[body.preheader].nodes.push(value);
            moved += 1;
        }
        if moved > before {
            let mut nodes = std::mem::take(&mut function[block].nodes);
            nodes.retain(|&value| function[value].block == block);
            function[block].nodes = nodes;
        }
    }
    moved
}

/// Whether a node may run where it did not, and would otherwise cost an instruction.
fn is_movable(function: &Function, value: Value) -> bool {
    let node = &function[value];
    match node.kind {
        // A comparison goes with its branch, and an offset with its access.
        Kind::Op(Op::Add) => function.constant(node.operand(1)).is_none(),
        Kind::Op(Op::UDiv | Op::SDiv | Op::URem | Op::SRem) => function.constant(node.operand(1)) > Some(0),
        Kind::Op(op) => !op.is_comparison() && !op.has_two_results() && !function.is_boolean(value),
        Kind::Lanes(_) => true,
        Kind::Memory(op, memory) => {
            op.is_load()
                && memory.invariant
                && !memory.volatile
                && matches!(function[node.operand(0)].kind, Kind::Slot(..))
        }
        _ => false,
    }
}
