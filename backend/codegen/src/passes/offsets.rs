//! Moves constants to the outside of addresses, where an offset can take them, and shares the sums that are left.

use crate::ir::lir::{Function, Kind, Shared, Uses, Value};
use crate::ir::{Analyses, Kept};
use crate::model::{Builder, Model};
use tdl_tables::{Goal, Op};

pub fn run(function: &mut Function, analyses: &mut Analyses, model: &Model) -> Kept {
    let (graph, dominators, uses) = analyses.dominators_and_uses(function);
    let mut builder = Builder { native_only: true, ..Builder::new(function, model) };
    let mut is_address = vec![false; builder.function.nodes.len()];
    for &value in graph.order.iter().flat_map(|&block| &builder.function[block].nodes) {
        if let (Kind::Memory(..), &[.., address]) = (builder.function[value].kind, builder.function[value].operands()) {
            is_address[address.index()] = true;
            is_address[builder.matching_constant(address, Op::Add).map_or(address, |sum| sum.0).index()] = true;
        }
    }
    let (mut old, mut seen) = (Vec::new(), Shared::default());
    for &block in &graph.order {
        builder.block = block;
        std::mem::swap(&mut old, &mut builder.function[block].nodes);
        for value in old.drain(..) {
            builder.source = builder.function[value].source;
            let start = builder.function[block].nodes.len();
            let better = is_address[value.index()].then(|| offset_outside(&mut builder, uses, value)).flatten();
            match better.filter(|&better| better != value) {
                Some(better) => builder.function.replace(value, better),
                None => builder.function[block].nodes.push(value),
            }
            for position in (start..builder.function[block].nodes.len()).filter(|_| is_address[value.index()]) {
                let made = builder.function[block].nodes[position];
                if builder.matching_constant(made, Op::Add).is_none() {
                    seen.share(builder.function, dominators, made);
                }
            }
        }
    }
    Kept::Graph
}

/// `(x + c) + y` as `(x + y) + c`, and the like.
fn offset_outside(builder: &mut Builder, uses: &Uses, address: Value) -> Option<Value> {
    let (model, function) = (builder.model, &*builder.function);
    let (left, right) = builder.matching(address, Op::Add)?;
    if let Some(offset) = function.constant(right) {
        return (left != function[address].operand(0)).then(|| builder.with_constant(Op::Add, left, offset));
    }
    let is_indexed = uses.of(address) == 1 && model.has_indexed_access(Op::Load, model.word);
    let is_near = |value: Value| function[value].block == builder.block || model.goal != Goal::Speed;
    let sum = |value: Value| {
        let disjoint = || {
            builder.matching_constant(value, Op::Or).filter(|&(x, c)| builder.known(x).max(model.word) & c as u64 == 0)
        };
        builder
            .matching_constant(value, Op::Add)
            .or_else(disjoint)
            .filter(|&(x, _)| !function[x].floats() && is_near(value))
    };
    let is_quicker = model.goal == Goal::Speed && !model.has_indexed_access(Op::Load, model.word);
    let split = |term: Value| match builder.matching_constant(term, Op::Shl) {
        Some((index, shift @ 0..16)) if uses.of(term) == 1 && (uses.of(index) == 1 || is_quicker) && is_near(term) => {
            sum(index).map(|(x, constant)| (x, shift, model.word.wrap(constant << shift)))
        }
        _ => sum(term).filter(|_| uses.of(term) == 1 || !is_indexed).map(|(x, constant)| (x, 0, constant)),
    };
    let fits = |&(_, _, constant): &(Value, i64, i64)| model.offset_cost(Op::Load, model.word, constant & !3).is_some();
    let ((x, shift, constant), other) = (split(left).filter(fits).map(|parts| (parts, right)))
        .or(split(right).filter(fits).map(|parts| (parts, left)))?;
    if builder.function[other].floats() {
        let (scaled, moved) =
            (builder.with_constant(Op::Shl, x, shift), builder.with_constant(Op::Add, other, constant));
        return (!matches!(builder.function[other].kind, Kind::Symbol(..)))
            .then(|| builder.binary(Op::Add, moved, scaled));
    }
    let scaled = builder.with_constant(Op::Shl, x, shift);
    let inner = builder.binary(Op::Add, other, scaled);
    Some(builder.with_constant(Op::Add, inner, constant))
}
