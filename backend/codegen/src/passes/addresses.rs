//! Shapes addresses for the target's addressing modes.
//!
//! Constants move to the outside of an address, where an offset can take them. Accesses whose offsets from one base
//! are too large for that, or for the short forms, then get a nearer base to share; so do accesses of one symbol.

use crate::ir::lir::{Block, Function, Kind, Node, SlotId, Uses, Value};
use crate::ir::{Analyses, Kept};
use crate::model::{Builder, Model};
use tdl_tables::{Goal, Op, Type};
use tdlc_machine::SymbolId;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Base {
    Value(Value),
    Symbol(SymbolId),
    Slot(SlotId),
    Absolute,
}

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
    let (graph, uses) = analyses.uses(function);
    let mut builder = Builder::new(function, model);
    builder.native_only = true;
    let mut accesses = Vec::new();
    let mut is_address = vec![false; builder.function.nodes.len()];
    for &value in graph.order.iter().flat_map(|&block| &builder.function[block].nodes) {
        if let (Kind::Memory(..), &[.., address]) = (builder.function[value].kind, builder.function[value].operands()) {
            is_address[address.index()] = true;
            is_address[builder.matching_constant(address, Op::Add).map_or(address, |sum| sum.0).index()] = true;
        }
    }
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
            if is_address[value.index()] && model.optimise {
                match offset_outside(&mut builder, uses, value) {
                    Some(better) if better != value => {
                        builder.function.replace(value, better);
                        continue;
                    }
                    _ => {}
                }
            }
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
    let split = |term: Value| match builder.matching_constant(term, Op::Shl) {
        Some((index, shift @ 0..16)) if uses.of(term) == 1 && uses.of(index) == 1 && is_near(term) => {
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
    let (Kind::Memory(op, _), &[.., address]) = (function[node].kind, function[node].operands()) else { return None };
    let (address, ty) =
        (function.resolve(address), builder.ty(if op.is_store() { function[node].operand(0) } else { node }));
    let access = |base: Base, offset: i64| Access { base, within: None, offset, node, op, ty };
    match function[address].kind {
        Kind::Slot(slot, offset) => {
            model.stack_access_registers(op, ty).is_empty().then(|| access(Base::Slot(slot), offset.into()))
        }
        _ if !model.optimise => None,
        Kind::Symbol(symbol, offset) => Some(access(Base::Symbol(symbol), offset.into())),
        Kind::Constant(constant) => Some(access(Base::Absolute, constant)),
        _ => {
            let (base, offset) = builder.matching_constant(address, Op::Add).filter(|sum| !(0..=3).contains(&sum.1))?;
            match model.offset_cost(op, ty, offset) {
                None => Some(access(Base::Value(base), offset)),
                Some(cost) => (model.goal == Goal::MinSize && cost > model.plain_cost())
                    .then_some(Access { within: Some(builder.block), ..access(Base::Value(base), offset) }),
            }
        }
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
