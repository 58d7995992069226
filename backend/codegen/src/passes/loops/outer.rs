//! Strength reduction in a loop that has others inside it.
//!
//! Its own blocks run seldom, and each further counter takes a register from the loops inside. So only a dear product of a
//! counter, such as the start of a row, becomes a counter itself, and only while those loops leave registers free. It steps
//! as the trip starts, so that its old and its new value are never both alive.
//!
//! ```text
//!   for i in a..:                    row = (a - 1) * width
//!     row = i * width        =>      for i in a..:
//!     for j ...                        row += width
//! ```

use super::pressure::Pressure;
use super::prices::Prices;
use super::shape::{self, Body, new_phi};
use crate::ir::graph::LoopId;
use crate::ir::lir::{Block, Flow, Function, Kind, Node, Value};
use crate::model::Builder;
use crate::remarks::Remarks;
use tdl_tables::Op;

/// What is kept back for the values that only pass through the loops inside.
const PASSING_THROUGH: u32 = 4;

/// A counter plus a constant. On the trip before the first, it would be `first + lead`.
struct Factor {
    phi: Value,
    first: Value,
    lead: i64,
    step: i64,
}

pub fn reduce(builder: &mut Builder, flow: &Flow, inner: &[Body], remarks: &mut Remarks) {
    let mut spare: Vec<Option<u32>> = vec![None; flow.loops.loops.len()];
    for body in inner {
        let Some(parent) = flow.loops[body.id].parent else { continue };
        let pressure = Pressure::of(builder.function, builder.model, flow, body, |_| false);
        let left = pressure.available.saturating_sub(pressure.needed() + PASSING_THROUGH);
        spare[parent.index()] = Some(spare[parent.index()].map_or(left, |least| least.min(left)));
    }
    let blocks = shape::own_blocks(flow);
    for (id, spare) in (0..).map(LoopId).zip(spare) {
        let Some((spare, preheader)) = spare.zip(shape::preheader(builder.function, flow, id)) else { continue };
        let header = flow.loops[id].header;
        let is_usual = |block: &&Block| 2.0 * flow.frequency[block.index()] > flow.frequency[header.index()];
        let nodes = blocks.of(id.index()).iter().filter(is_usual).flat_map(|&block| &builder.function[block].nodes);
        let products = nodes.filter_map(|&value| Some((value, product(builder, flow, (id, preheader), value)?)));
        for (value, (factor, scale)) in products.take(spare as usize).collect::<Vec<_>>() {
            remarks
                .made("loop-reduce", builder.function[value].source, || "a product steps with the outer loop".into());
            (builder.block, builder.source) = (preheader, builder.function[preheader].source);
            let before = builder.with_constant(Op::Add, factor.first, factor.lead);
            let (start, step) =
                (builder.binary(Op::Mul, before, scale), builder.with_constant(Op::Mul, scale, factor.step));
            let counter = add_counter(builder.function, preheader, factor.phi, start, step);
            builder.function.replace(value, counter);
        }
    }
}

/// The two sides of a product that is worth a counter.
fn product(builder: &Builder, flow: &Flow, (id, preheader): (LoopId, Block), value: Value) -> Option<(Factor, Value)> {
    let (function, prices, ty) = (&*builder.function, Prices(builder.model), builder.ty(value));
    (function[value].kind == Kind::Op(Op::Mul)).then_some(())?;
    let [left, right] = [0, 1].map(|index| function.resolve(function[value].operand(index)));
    let is_fixed = |value: Value| {
        let block = function[value].block;
        function[value].floats() || block.index() < flow.graph.len() && !flow.loops.contains(id, block)
    };
    let (varying, scale) = if is_fixed(right) { (left, right) } else { is_fixed(left).then_some((right, left))? };
    let price =
        function.constant(scale).map_or(prices.operation(Op::Mul, ty), |by| prices.with_constant(Op::Mul, ty, by));
    (price - prices.operation(Op::Add, ty) > prices.plain() / 2.0).then_some(())?;

    let split = |value: Value| builder.matching_constant(value, Op::Add).unwrap_or((value, 0));
    let (phi, offset) = split(varying);
    (matches!(function[phi].kind, Kind::Phi(_)) && function[phi].block == flow.loops[id].header).then_some(())?;
    let mut again =
        function.inputs(phi).iter().filter(|input| input.0 != preheader).map(|it| split(function.resolve(it.1)));
    let (stepped, step) = again.next()?;
    (stepped == phi && again.all(|other| other == (phi, step))).then_some(())?;
    Some((Factor { phi, first: shape::input(function, phi, preheader)?, lead: offset.wrapping_sub(step), step }, scale))
}

/// Adds one beside another phi, and gives its value after the step.
fn add_counter(function: &mut Function, preheader: Block, beside: Value, start: Value, step: Value) -> Value {
    let Node { ty, block: header, .. } = function[beside];
    let phi = new_phi(function, header, ty, Vec::new());
    let mut sum = Node::new(Kind::Op(Op::Add), ty, &[phi, step]);
    (sum.block, sum.source) = (header, function[header].source);
    let sum = function.add_node(sum);
    let edges = function.inputs(beside).iter().map(|&(from, _)| (from, if from == preheader { start } else { sum }));
    *function.inputs_mut(phi) = edges.collect();
    let end = function.phis_of(header).len();
    function[header].nodes.splice(end..end, [phi, sum]);
    sum
}
