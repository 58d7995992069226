//! Shares equal operations.

use super::{Function, Kind, Value};
use crate::ir::graph::Dominators;
use rustc_hash::FxHashMap;
use tdl_tables::{Op, Type};

/// The operations that have been seen so far, in an order in which dominators come first.
#[derive(Default)]
pub struct Shared(FxHashMap<(Op, Type, Value, Value), Value>);

impl Shared {
    pub fn with_capacity(capacity: usize) -> Shared {
        Shared(FxHashMap::with_capacity_and_hasher(capacity, Default::default()))
    }

    /// Replaces a node by an equal one that dominates it.
    #[inline]
    pub fn share(&mut self, function: &mut Function, dominators: &Dominators, value: Value) {
        let node = &function[value];
        let (Kind::Op(op) | Kind::Lanes(op), &([a, b] | [a @ b])) = (node.kind, node.operands()) else { return };
        if op.has_two_results() {
            return;
        }
        let (a, b) = (function.resolve(a), function.resolve(b));
        let (a, b) = if a > b && op.commutes() { (b, a) } else { (a, b) };
        let earlier = self.0.entry((op, node.ty, a, b)).or_insert(value);
        if *earlier != value && dominators.dominates(function[*earlier].block, node.block) {
            function.replace(value, *earlier);
        } else {
            *earlier = value;
        }
    }
}
