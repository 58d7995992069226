//! Chooses the bases of addresses.
//!
//! Accesses whose offsets from one base are too large for the target's addressing modes, or for the short forms, get a
//! nearer base to share; so do accesses of one symbol.

use crate::ir::lir::{self, Base, Block, Function, Kind, Node, Value};
use crate::ir::{Analyses, Kept};
use crate::model::{Builder, Model};
use tdl_tables::{Goal, Op, Type};

#[derive(Clone, Copy)]
struct Access {
    base: Base,
    /// Accesses share a nearer base only within this block, if it would merely make them shorter.
    within: Option<Block>,
    offset: i64,
    node: Value,
    op: Op,
    ty: Type,
}

pub fn run(function: &mut Function, analyses: &mut Analyses, model: &Model) -> Kept {
    let (graph, _) = analyses.uses(function);
    let mut builder = Builder::new(function, model);
    builder.native_only = true;
    let mut accesses = Vec::new();
    let mut escapes = vec![false; builder.function.nodes.len()];
    for &value in graph.order.iter().flat_map(|&block| &builder.function[block].nodes).filter(|_| model.optimise) {
        match (builder.function[value].kind, builder.function[value].operands()) {
            (Kind::Memory(..), [stored, _]) => escapes[stored.index()] = true,
            (Kind::Memory(..), _) => {}
            _ => builder.function.each_operand(value, |operand| escapes[operand.index()] = true),
        }
    }
    let mut old = Vec::new();
    for &block in &graph.order {
        builder.block = block;
        std::mem::swap(&mut old, &mut builder.function[block].nodes);
        for value in old.drain(..) {
            builder.source = builder.function[value].source;
            own_address(&mut builder, &escapes, value);
            accesses.extend(classify(&builder, value));
            builder.function[block].nodes.push(value);
        }
    }

    accesses.sort_unstable_by_key(|access| (access.base, access.within, access.offset, access.node));
    let mut additions = Vec::new();
    for same in accesses.chunk_by(|left, right| (left.base, left.within) == (right.base, right.within)) {
        rebase(builder.function, model, same, &mut additions);
    }
    function.insert(additions);
    Kept::Graph
}

/// Gives an access its own copy of a sum that it can fold and that is also needed as a value. That value can then
/// be computed later, or only on the paths that need it.
fn own_address(builder: &mut Builder, escapes: &[bool], node: Value) {
    let (model, function) = (builder.model, &*builder.function);
    let (Kind::Memory(op, _), &[.., address]) = (function[node].kind, function[node].operands()) else { return };
    let is_shared = escapes.get(address.index()) == Some(&true) && function[address].block == builder.block;
    let Some((base, offset)) = builder.matching(address, Op::Add).filter(|_| is_shared) else { return };
    let ty = builder.ty(if op.is_store() { function[node].operand(0) } else { node });
    let folds = match function.constant(offset) {
        Some(offset) => model.offset_cost(op, ty, offset).is_some_and(|cost| cost <= model.plain_cost() + 2),
        None => {
            model.goal == Goal::Speed
                && model.has_indexed_access(op, ty)
                && matches!(function[offset].kind, Kind::Phi(_) | Kind::Memory(..))
        }
    };
    if folds {
        let own = builder.push(Kind::Op(Op::Add), model.word, &[base, offset]);
        *builder.function[node].operands_mut().last_mut().expect("it has an address") = own;
    }
}

/// A load or store that might gain from another base.
fn classify(builder: &Builder, node: Value) -> Option<Access> {
    let (model, function) = (builder.model, &*builder.function);
    let lir::Access { op, ty, base, offset, .. } = function.access(node)?;
    let access = Access { base, within: None, offset, node, op, ty };
    match base {
        Base::Slot(_) => model.stack_access_registers(op, ty).is_empty().then_some(access),
        _ if !model.optimise => None,
        Base::Symbol(_) | Base::Absolute => Some(access),
        Base::Value(_) if (0..=3).contains(&offset) => None,
        Base::Value(_) => match model.offset_cost(op, ty, offset) {
            None => Some(access),
            Some(cost) => (model.goal == Goal::MinSize && cost > model.plain_cost())
                .then_some(Access { within: Some(builder.block), ..access }),
        },
    }
}

/// Gives stretches of accesses, which are sorted by offset, a base of their own. New nodes go to `additions`, each
/// with the node that it is to come before, or after if that is its operand.
fn rebase(function: &mut Function, model: &Model, mut rest: &[Access], additions: &mut Vec<(Value, bool, Value)>) {
    let word = model.word;
    while let Some(first) = rest.first() {
        let reaches = |start: i64, access: &Access| {
            let cost = model.offset_cost(access.op, access.ty, access.offset.wrapping_sub(start));
            cost.is_some_and(|cost| first.within.is_none() || cost <= model.plain_cost())
        };
        let count_from = |start: i64| rest.iter().take_while(|access| reaches(start, access)).count();
        let aligned = first.offset & -i64::from(word.bytes());
        let is_floating = !matches!(first.base, Base::Value(_));
        // A round start is easier to make, and more likely to be wanted elsewhere too.
        let starts = [0, first.offset & !0xff, aligned, first.offset].into_iter().skip(usize::from(!is_floating));
        let merit = |&start: &i64| {
            let costs = rest.iter().map_while(|access| {
                reaches(start, access).then(|| model.offset_cost(access.op, access.ty, access.offset - start))?
            });
            let set_up = if is_floating { 0 } else { model.cost_with_constant(Op::Add, word, start) };
            costs.fold(i64::from(set_up), |total, cost| total + i64::from(cost) - 3 * i64::from(model.plain_cost()))
        };
        let start = starts.min_by_key(merit).unwrap_or(first.offset);
        let (stretch, later) = rest.split_at(count_from(start).max(1));
        rest = later;

        let base = match first.base {
            Base::Slot(slot) => function.floating(Kind::Slot(slot, start as i32), word),
            _ if stretch[0].offset == stretch[stretch.len() - 1].offset && first.within.is_none() => continue,
            Base::Symbol(_) if stretch.len() == 2 && model.loads_symbols() => continue,
            Base::Symbol(symbol) => function.floating(Kind::Symbol(symbol, start as i32), word),
            Base::Absolute => function.floating(Kind::Constant(word.wrap(start)), word),
            Base::Value(base) => {
                let saved = |access: &Access| {
                    model
                        .offset_cost(access.op, access.ty, access.offset)
                        .map_or(u32::MAX >> 16, |cost| cost - model.plain_cost())
                };
                if stretch.iter().take(64).map(saved).sum::<u32>()
                    <= model.cost_with_constant(Op::Add, word, start) + model.plain_cost() / 2
                {
                    continue;
                }
                let nearer = add(function, model, base, start, first.node);
                additions.push((base, true, nearer));
                nearer
            }
        };
        for access in stretch {
            let mut address = base;
            if access.offset != start {
                address = add(function, model, base, access.offset.wrapping_sub(start), access.node);
                additions.push((access.node, false, address));
            }
            *function[access.node].operands_mut().last_mut().expect("it has an address") = address;
        }
    }
}

fn add(function: &mut Function, model: &Model, base: Value, offset: i64, like: Value) -> Value {
    let offset = function.floating(Kind::Constant(model.word.wrap(offset)), model.word);
    let mut node = Node::new(Kind::Op(Op::Add), model.word, &[base, offset]);
    node.source = function[like].source;
    function.add_node(node)
}
