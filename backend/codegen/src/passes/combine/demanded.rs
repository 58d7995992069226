//! Drops masks and extensions that change only bits which nothing reads.
//!
//! The bits demanded of each value flow backwards from the function's effects, through phis, to a fixed point.

use crate::ir::graph::Graph;
use crate::ir::lir::{Function, Kind, Node, Value, low_mask};
use crate::model::Model;
use tdl_tables::{Op, Signature, Type};

/// The function must be clean.
pub fn drop_undemanded(function: &mut Function, model: &Model, graph: &Graph) {
    let (demanded, before) = (demands(function, graph), remember(function));
    let demand = |value: Value| demanded.get(value.index()).copied().unwrap_or(u64::MAX);
    for &block in &graph.order {
        for position in 0..function[block].nodes.len() {
            let value = function[block].nodes[position];
            let Kind::Op(op) = function[value].kind else { continue };
            let next = function[block].nodes.get(position + 1);
            if op.has_two_results() && next.is_none_or(|&next| function[next].kind != Kind::Result(1)) {
                keep_low_result(function, value, op);
            } else if !function[value].ty.float {
                narrow(function, model, value, op, demand);
            }
        }
    }
    note_changes(function, graph, &before, &demanded);
    function.recompute_known(&graph.order);
}

/// The nodes as they are, if variables have to know of changes.
pub(super) fn remember(function: &Function) -> Vec<Node> {
    if function.frame.variables.is_some() { function.nodes.clone() } else { Vec::new() }
}

/// A node that has changed, or is made from one that has, is still right only in the bits that are demanded of it.
pub(super) fn note_changes(function: &mut Function, graph: &Graph, before: &[Node], demanded: &[u64]) {
    let Some(mut variables) = function.frame.variables.take() else { return };
    let is_partial =
        |value: &Value| before.get(value.index()).is_some_and(|node| !demanded[value.index()] & node.ty.mask() != 0);
    let nodes = graph.order.iter().flat_map(|&block| &function[block].nodes);
    let (mut users, mut pending) = (rustc_hash::FxHashMap::<Value, Vec<Value>>::default(), Vec::new());
    for value in nodes.copied().filter(is_partial) {
        let (old, new) = (&before[value.index()], &function[value]);
        pending.extend((old.kind != new.kind || old.operands() != new.operands()).then_some(value));
        function.each_operand(value, |operand| users.entry(operand).or_default().push(value));
    }
    while let Some(value) = pending.pop() {
        variables.limit(value.0, demanded[value.index()].trailing_ones() as u8);
        pending.extend(users.remove(&value).into_iter().flatten());
    }
    function.frame.variables = Some(variables);
}

pub(super) fn demands(function: &Function, graph: &Graph) -> Vec<u64> {
    let mut demanded = vec![0u64; function.nodes.len()];
    let mut visited = vec![false; function.nodes.len()];
    let mut pending = Vec::new();
    for &block in graph.order.iter().rev() {
        function.each_terminator_operand(block, |operand| demanded[operand.index()] = u64::MAX);
    }
    for &block in graph.order.iter().rev() {
        for &value in function[block].nodes.iter().rev() {
            visited[value.index()] = true;
            pending.push(value);
            while let Some(value) = pending.pop() {
                let (wanted, mut index) = (demanded[value.index()], 0);
                function.each_operand(value, |operand| {
                    let before = demanded[operand.index()];
                    demanded[operand.index()] |= demand_of(function, &function[value], wanted, index);
                    if visited[operand.index()] && demanded[operand.index()] != before {
                        pending.push(operand);
                    }
                    index += 1;
                });
            }
        }
    }
    demanded
}

/// The bits of an operand that decide the `wanted` bits of a node.
#[inline]
fn demand_of(function: &Function, node: &Node, wanted: u64, index: usize) -> u64 {
    let ty = node.ty;
    let wanted = wanted & ty.mask();
    let op = match node.kind {
        Kind::Phi(_) if !ty.float => return wanted,
        Kind::Memory(op @ (Op::Store8 | Op::Store16 | Op::Store32), _) if index == 0 => {
            return low_mask(8 * op.access_bytes(ty));
        }
        Kind::Op(op) if !ty.float => op,
        Kind::Op(Op::Bitcast) => return low_mask(ty.bits.into()),
        _ => return u64::MAX,
    };
    let constant = node.operands().get(1).and_then(|&right| function.constant(right));
    let up_to_highest = low_mask(64 - wanted.leading_zeros());
    let extended = |bits: u32| wanted & low_mask(bits) | u64::from(wanted >> bits != 0) << (bits - 1);
    match (op, index, constant) {
        (Op::And, 0, Some(mask)) => wanted & mask as u64,
        (Op::Or, 0, Some(mask)) => wanted & !mask as u64,
        (Op::And | Op::Or | Op::Xor | Op::ZExt | Op::Trunc, ..) | (Op::Select, 1.., _) => wanted,
        (Op::Add | Op::Sub | Op::Mul, ..) | (Op::Shl, 0, None) => up_to_highest,
        (Op::Shl, 0, Some(by @ 0..64)) => wanted >> by,
        (Op::LShr, 0, Some(by @ 0..64)) => wanted << by,
        (Op::AShr, 0, Some(by @ 1..64)) if by < ty.bits.into() => {
            wanted << by | u64::from(wanted >> (i64::from(ty.bits) - by) != 0) << (ty.bits - 1)
        }
        (Op::SExt8, ..) => extended(8),
        (Op::SExt16, ..) => extended(16),
        (Op::SExt, ..) => extended(function[node.operand(0)].ty.bits.into()),
        _ => u64::MAX,
    }
}

fn keep_low_result(function: &mut Function, value: Value, op: Op) {
    let node = function[value];
    let (op, right) = match op {
        Op::AddWide => (Op::Add, 2),
        Op::SubWide => (Op::Sub, 2),
        Op::UMulWide | Op::SMulWide => (Op::Mul, 1),
        _ => return,
    };
    function.rewrite(value, Kind::Op(op), &[node.operand(0), node.operand(right)]);
}

/// No step here may rely on known bits, since other steps change the undemanded ones.
fn narrow(function: &mut Function, model: &Model, value: Value, op: Op, demand: impl Fn(Value) -> u64) {
    let (node, ty) = (function[value], function[value].ty);
    let (wanted, input) = (demand(value) & ty.mask(), node.operand(0));
    let constant = node.operands().get(1).and_then(|&right| function.constant(right));
    match (op, constant) {
        (Op::And, Some(mask)) if wanted & !mask as u64 == 0 => function.replace(value, input),
        (Op::And, Some(0xffff_ffff))
            if let load = function.resolve(input)
                && let Kind::Memory(Op::LoadS32, memory) = function[load].kind
                && demand(load) >> 32 == 0
                && model.is_native(Signature { op: Op::LoadU32, result: ty, operand: model.word }) =>
        {
            (function[load].kind, function[load].extension) = (Kind::Memory(Op::LoadU32, memory), Default::default());
            function.replace(value, load);
        }
        (Op::Or | Op::Xor, Some(mask)) if wanted & mask as u64 == 0 => function.replace(value, input),
        (Op::Xor, Some(mask)) if wanted & !mask as u64 == 0 && wanted > 1 => {
            let ones = function.floating(Kind::Constant(-1), ty);
            function.rewrite(value, node.kind, &[input, ones]);
        }
        (Op::And | Op::Or | Op::Xor | Op::Add | Op::Mul, Some(constant)) => {
            let kept = Type::int((64 - wanted.leading_zeros()).max(1) as u8);
            let choices = [constant, constant & kept.mask() as i64, kept.wrap(constant)].map(|choice| ty.wrap(choice));
            if choices.iter().any(|&choice| choice != constant) {
                let cost = |&choice: &i64| model.cost_with_constant(op, ty, choice);
                let best = choices.into_iter().min_by_key(cost).unwrap_or(constant);
                let best = function.floating(Kind::Constant(best), ty);
                function.rewrite(value, node.kind, &[input, best]);
            }
        }
        (Op::SExt8 | Op::SExt16, _) => {
            let (bits, unsigned, signed) =
                if op == Op::SExt8 { (8, Op::LoadU8, Op::LoadS8) } else { (16, Op::LoadU16, Op::LoadS16) };
            let input = function.resolve(input);
            if wanted >> bits == 0 {
                function.replace(value, input);
            } else if let Kind::Memory(load, memory) = function[input].kind
                && (load == signed || load == unsigned && demand(input) >> bits == 0)
                && model.is_native(Signature { op: signed, result: ty, operand: model.word })
            {
                function[input].kind = Kind::Memory(signed, memory);
                function[input].extension = Default::default();
                function.replace(value, input);
            }
        }
        (Op::SExt, _) if wanted >> function[input].ty.bits == 0 => function[value].kind = Kind::Op(Op::ZExt),
        (Op::AShr, Some(by @ 1..64)) if by < ty.bits.into() && wanted >> (i64::from(ty.bits) - by) == 0 => {
            function[value].kind = Kind::Op(Op::LShr);
            // The two shifts that extend a half, perhaps merged with a third, are then one or none.
            let raised = function[function.resolve(input)];
            if let Some(half) = model.promoted_bits().map(i64::from)
                && raised.kind == Kind::Op(Op::Shl)
                && let Some(first @ 1..64) = function.constant(raised.operand(1))
                && (first == half || by == half)
            {
                let amount = function.floating(Kind::Constant((first - by).abs()), ty);
                match if first < by { Op::LShr } else { Op::Shl } {
                    _ if first == by => function.replace(value, raised.operand(0)),
                    op => function.rewrite(value, Kind::Op(op), &[raised.operand(0), amount]),
                }
            }
        }
        _ => {}
    }
}
