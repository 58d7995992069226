//! Fuses operations that patterns cannot: a load with its extension or with the extraction of a part of it, and a whole
//! product with a sum.

use crate::ir::lir::{Function, Kind, Uses, Value};
use crate::ir::{Analyses, Kept};
use crate::model::{Builder, Model};
use tdl_tables::{Op, Signature};

pub fn run(function: &mut Function, analyses: &mut Analyses, model: &Model) -> Kept {
    let (graph, uses) = analyses.uses(function);
    for &block in &graph.order {
        let mut addresses = Vec::new();
        for position in 0..function[block].nodes.len() {
            let value = function[block].nodes[position];
            match function[value].kind {
                Kind::Op(Op::And | Op::LShr) => addresses.extend(narrow_load(function, uses, model, value)),
                Kind::Op(Op::SExt) if !is_factor(function, value, &function[block].nodes[position..]) => {
                    widen_load(function, uses, model, value)
                }
                Kind::Op(Op::AddWide) => accumulate(function, uses, model, value),
                _ => {}
            }
        }
        function.insert(addresses.into_iter().map(|(load, address)| (load, false, address)).collect());
    }
    Kept::Graph
}

/// Loads only the bytes that a mask or a shift keeps. Gives the load and its address, if that is a new node.
fn narrow_load(function: &mut Function, uses: &Uses, model: &Model, part: Value) -> Option<(Value, Value)> {
    let (ty, mut builder) = (function[part].ty, Builder::new(function, model));
    let (shifted, mask) =
        builder.matching_constant(part, Op::And).map_or((part, u64::MAX), |(x, mask)| (x, mask as u64));
    let (load, shift) = builder.matching_constant(shifted, Op::LShr).unwrap_or((shifted, 0));
    let Kind::Memory(op @ (Op::Load | Op::LoadU16), mut memory) = builder.function[load].kind else { return None };
    // Behind an alias, a load has more uses than were counted.
    if builder.function[shifted].operand(0) != load && shifted != load
        || builder.function[part].operand(0) != shifted && shifted != part
    {
        return None;
    }
    let (bytes, skipped) = (i64::from(op.access_bytes(ty)), shift / 8);
    if uses.of(load) != 1
        || (shifted != part && uses.of(shifted) != 1)
        || memory.volatile
        || shift % 8 != 0
        || !(0..bytes).contains(&skipped)
    {
        return None;
    }
    let (narrow, size) = match mask & crate::ir::lir::low_mask(8 * (bytes - skipped) as u32) {
        0xff => (Op::LoadU8, 1),
        0xffff if skipped % 2 == 0 && bytes > 2 => (Op::LoadU16, 2),
        _ => return None,
    };
    let moved = if model.target.big_endian { bytes - skipped - size } else { skipped };
    let address = builder.function.resolve(builder.function[load].operand(0));
    let (base, offset) = builder.matching_constant(address, Op::Add).unwrap_or((address, 0));
    let is_worse =
        model.offset_cost(narrow, ty, offset + moved)? > model.offset_cost(op, ty, offset)? + model.plain_cost() / 2;
    let is_indexed = moved != 0 && base == address && builder.matching(address, Op::Add).is_some();
    if is_worse
        || is_indexed
        || matches!(builder.function[address].kind, Kind::Slot(..))
            && model.stack_access_registers(narrow, ty).is_empty()
    {
        return None;
    }
    (builder.block, builder.source) = (builder.function[load].block, builder.function[load].source);
    let length = builder.function[builder.block].nodes.len();
    let address = if moved == 0 { address } else { builder.with_constant(Op::Add, base, offset + moved) };
    let is_new = builder.function[builder.block].nodes.drain(length..).next().is_some();
    memory.align_log2 = memory.align_log2.min(size as u8 - 1);
    builder.function.rewrite(load, Kind::Memory(narrow, memory), &[address]);
    builder.function.frame.variables.iter_mut().for_each(|variables| variables.limit(load.0, 0));
    builder.function.update_known(load);
    builder.function.replace(part, load);
    is_new.then_some((load, address))
}

/// Whether an extension is soon multiplied by another, with which it makes a widening product.
fn is_factor(function: &Function, extension: Value, following: &[Value]) -> bool {
    const REACH: usize = 8;
    following.iter().take(REACH).map(|&user| &function[user]).any(|user| {
        let is_extended = |&factor: &Value| function[factor].kind == Kind::Op(Op::SExt);
        user.kind == Kind::Op(Op::Mul)
            && user.operands().contains(&extension)
            && user.operands().iter().all(is_extended)
    })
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
        (function[load].kind, function[load].ty, function[load].extension) =
            (Kind::Memory(op, memory), ty, Default::default());
        function.update_known(load);
        function.replace(extension, load);
    }
}

fn accumulate(function: &mut Function, uses: &Uses, model: &Model, sum: Value) {
    let (ty, &[a, b, c, d]) = (function[sum].ty, function[sum].operands()) else { return };
    for [low, high, other_low, other_high] in [[a, b, c, d], [c, d, a, b]] {
        let is_second = function[high].kind == Kind::Result(1) && function[high].operand(0) == low;
        let is_sign = function[high].kind == Kind::Op(Op::AShr)
            && function[high].operand(0) == low
            && function.constant(function[high].operand(1)) == Some(i64::from(ty.bits) - 1);
        let is_exact = || function[low].operands().iter().all(|&factor| function.known(factor).sign_bits > ty.bits / 2);
        let (op, is_whole) = match function[low].kind {
            Kind::Op(Op::UMulWide) => (Op::UMulAddWide, is_second),
            Kind::Op(Op::SMulWide) => (Op::SMulAddWide, is_second),
            Kind::Op(Op::Mul) => (Op::SMulAddWide, is_sign && is_exact()),
            _ => continue,
        };
        if is_whole
            && uses.of(low) == 2
            && uses.of(high) == 1
            && function[low].block == function[sum].block
            && model.is_native(Signature { op, result: ty, operand: ty })
        {
            let operands = [function[low].operand(0), function[low].operand(1), other_low, other_high];
            return function.rewrite(sum, Kind::Op(op), &operands);
        }
    }
}
