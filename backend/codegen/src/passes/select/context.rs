//! Finds operations that the target lacks in general but has in the place where they stand, such as a minimum of a
//! maximum that is a saturation. Those must not be expanded.

use super::Surroundings;
use super::matcher::{candidates, try_match};
use crate::ir::graph::Graph;
use crate::ir::lir::{Function, Kind, Uses, Value};
use crate::model::Want;
use std::cell::RefCell;
use tdl_tables::{Op, Signature};

/// The function must be clean. The result is sorted.
pub fn covered_in_context(function: &Function, uses: &Uses, graph: &Graph, surroundings: Surroundings) -> Vec<Value> {
    let (model, mut covered) = (surroundings.model, Vec::new());
    let is_bound = |value: Value| {
        let node = &function[value];
        let Kind::Op(op @ (Op::UMin | Op::UMax | Op::SMin | Op::SMax)) = node.kind else { return None };
        let is_lacking = !model.is_native(Signature { op, result: node.ty, operand: node.ty });
        (is_lacking && function.constant(node.operand(1)).is_some()).then_some(op)
    };
    for &root in graph.order.iter().flat_map(|&block| &function[block].nodes) {
        let Some(op) = is_bound(root) else { continue };
        let matches = candidates(function, &function[root], model.variants(op, Want::Value)).filter_map(|variant| {
            // Only other bounds may be inside: anything else might be rewritten before selection.
            let inner = RefCell::new(vec![root]);
            let may_fold = |value: Value| {
                inner.borrow_mut().push(value);
                uses.of(value) == 1 && is_bound(value).is_some()
            };
            let found = try_match(function, surroundings, variant, root, may_fold)?;
            model.price(variant, &found.bindings).map(|_| inner.into_inner())
        });
        covered.extend(matches.max_by_key(Vec::len).into_iter().flatten());
    }
    covered.sort_unstable();
    covered
}
