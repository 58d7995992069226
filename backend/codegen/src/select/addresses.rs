//! Shapes addresses and comparisons for the target's modes and immediates.

use super::Surroundings;
use crate::lir::{Builder, Function, Kind, Uses, Value};
use crate::graph::Graph;
use tdl_tables::Op;

/// The function must be clean, and needs cleaning afterwards.
pub fn shape_addresses(function: &mut Function, _uses: &Uses, graph: &Graph, surroundings: Surroundings) {
    let mut builder = Builder::new(function, surroundings.model);
    builder.native_only = true;
    for &block in &graph.order {
        builder.block = block;
        for value in std::mem::take(&mut builder.function[block].nodes) {
            let node = builder.function[value];
            builder.source = node.source;
            if let (Kind::Memory(op, _), &[.., address]) = (node.kind, node.operands())
                && let Kind::Slot(slot, offset @ 1..) = builder.function[address].kind
                && builder.model.stack_access_registers(op, builder.ty(if op.is_store() { node.operand(0) } else { value })).is_empty()
            {
                let sum: [Value; 2] = [builder.slot(slot, 0), builder.constant(builder.model.word, offset.into())];
                let sum = builder.push(Kind::Op(Op::Add), builder.model.word, &sum);
                builder.function[value].operands_mut()[node.operands().len() - 1] = sum;
            }
            builder.function[block].nodes.push(value);
        }
    }
}
