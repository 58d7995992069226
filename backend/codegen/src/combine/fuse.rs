//! Fuses operations that patterns cannot: a load with its extension, and a whole product with a sum.

use crate::graph::Graph;
use crate::lir::{Function, Kind, Uses, Value};
use crate::model::Model;
use tdl_tables::{Op, Signature};

/// The function must be clean, and needs cleaning afterwards.
pub fn fuse(function: &mut Function, uses: &Uses, graph: &Graph, model: &Model) {
    for &block in &graph.order {
        for position in 0..function[block].nodes.len() {
            let value = function[block].nodes[position];
            match function[value].kind {
                Kind::Op(Op::SExt) => widen_load(function, uses, model, value),
                Kind::Op(Op::AddWide) => accumulate(function, uses, model, value),
                _ => {}
            }
        }
    }
}

fn widen_load(function: &mut Function, uses: &Uses, model: &Model, extension: Value) {
    let (load, ty) = (function[extension].operand(0), function[extension].ty);
    let Kind::Memory(op, memory) = function[load].kind else { return };
    let op = match op {
        Op::Load if function[load].ty.bits == 32 => Op::LoadS32,
        Op::LoadS8 | Op::LoadS16 => op,
        _ => return,
    };
    if uses.of(load) == 1 && !memory.invariant && model.is_native(Signature { op, result: ty, operand: model.word }) {
        (function[load].kind, function[load].ty, function[load].extension) = (Kind::Memory(op, memory), ty, Default::default());
        function.update_known(load);
        function.replace(extension, load);
    }
}

fn accumulate(function: &mut Function, uses: &Uses, model: &Model, sum: Value) {
    let (ty, &[a, b, c, d]) = (function[sum].ty, function[sum].operands()) else { return };
    for [low, high, other_low, other_high] in [[a, b, c, d], [c, d, a, b]] {
        let op = match function[low].kind {
            Kind::Op(Op::UMulWide) => Op::UMulAddWide,
            Kind::Op(Op::SMulWide) => Op::SMulAddWide,
            _ => continue,
        };
        let is_whole = function[high].kind == Kind::Result(1) && function[high].operand(0) == low;
        if is_whole && uses.of(low) == 2 && uses.of(high) == 1 && function[low].block == function[sum].block && model.is_native(Signature { op, result: ty, operand: ty }) {
            let operands = [function[low].operand(0), function[low].operand(1), other_low, other_high];
            return function.rewrite(sum, Kind::Op(op), &operands);
        }
    }
}
