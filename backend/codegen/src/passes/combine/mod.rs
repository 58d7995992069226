//! Cleans up after legalisation, now that the whole function can be seen.
//!
//! Legalisation extends narrow values wherever an operation might need it, and computes each address afresh. Here
//! every node is simplified again with what is known through phis, equal nodes are shared, and operations on bits
//! that nobody reads are dropped.

mod demanded;
pub mod fields;
pub mod fuse;
mod halves;
mod phis;

use crate::ir::graph::{Dominators, Graph};
use crate::ir::lir::{Function, Kind, Shared, Terminator, Value};
use crate::ir::{Analyses, Kept};
use crate::model::{Builder, Model};

pub fn run(function: &mut Function, analyses: &mut Analyses, model: &Model) -> Kept {
    let (graph, dominators) = analyses.dominators(function);
    phis::sink_equal_sums(function, graph);
    simplify(function, graph, dominators, model);
    analyses.keep(Kept::Nothing);
    let (graph, _) = analyses.uses(function);
    if graph.has_cycle() && phis::extend_loaded_inputs(function, model, graph) {
        let (graph, dominators) = analyses.dominators(function);
        simplify(function, graph, dominators, model);
        analyses.keep(Kept::Nothing);
    }
    let (graph, _) = analyses.uses(function);
    demanded::drop_undemanded(function, model, graph);
    Kept::Graph
}

/// Extends promoted integers where they are made, and drops the extensions that this makes needless.
pub fn extend_early(function: &mut Function, analyses: &mut Analyses, model: &Model) -> Kept {
    let (graph, _) = analyses.uses(function);
    if halves::extend_at_definitions(function, model, graph) { run(function, analyses, model) } else { Kept::All }
}

/// Simplifies and shares operations, and folds branches on constants.
fn simplify(function: &mut Function, graph: &Graph, dominators: &Dominators, model: &Model) {
    function.solve_phis(&graph.order);
    let mut seen = Shared::with_capacity(function.nodes.len() / 2);
    let mut builder = Builder::new(function, model);
    let mut old = Vec::new();
    for &block in &graph.order {
        builder.block = block;
        old.clear();
        old.append(&mut builder.function[block].nodes);
        for (position, &value) in old.iter().enumerate() {
            let start = builder.function[block].nodes.len();
            revisit(&mut builder, value, old.get(position + 1).copied());
            for position in start..builder.function[block].nodes.len() {
                let value = builder.function[block].nodes[position];
                seen.share(builder.function, dominators, value);
            }
        }
        if let Terminator::Branch { condition, targets, .. } = builder.function[block].terminator {
            let constant = builder.function.constant(builder.function.resolve(condition));
            if constant.is_some() || targets[0] == targets[1] {
                builder.function[block].terminator = Terminator::Jump(targets[usize::from(constant == Some(0))]);
            }
        }
    }
}

/// Puts a node back into the builder's block, or something simpler in its place.
fn revisit(builder: &mut Builder, value: Value, next: Option<Value>) {
    let mut node = builder.function[value];
    builder.source = node.source;
    match node.kind {
        Kind::Alias => return,
        Kind::Op(op) => {
            builder.canonicalise(&mut node);
            builder.function[value] = node;
            if op.has_two_results() {
                if let Some((low, high)) = builder.simplify_pair(&node) {
                    if let Some(second) = next.filter(|&next| builder.function[next].kind == Kind::Result(1)) {
                        builder.function.replace(second, high);
                    }
                    return builder.function.replace(value, low);
                }
            } else if let Some(simpler) = builder.simplify(&node) {
                return builder.function.replace(value, simpler);
            }
        }
        _ => {}
    }
    builder.function[value].block = builder.block;
    builder.function.update_known(value);
    builder.function[builder.block].nodes.push(value);
}
