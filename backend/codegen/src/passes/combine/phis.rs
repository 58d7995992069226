//! Undoes what the optimiser has made of phis, where that would cost registers, copies or extensions.

use super::demanded::{demands, note_changes, remember};
use crate::ir::graph::Graph;
use crate::ir::lir::{Extension, Function, Kind, Value};
use crate::model::Model;
use tdl_tables::{Op, Signature};

/// Computes an address after the paths meet, if each of them has computed the same one. The optimiser leaves such phis
/// behind when it moves a load into predecessors. As a sum again, the address can fold into its accesses.
pub fn sink_equal_sums(function: &mut Function, graph: &Graph) {
    for &block in &graph.order {
        let mut count = function.phis_of(block).len();
        for position in (0..count).rev() {
            let phi = function[block].nodes[position];
            let sum = |input: Value| match (function[input].kind, function[input].operands()) {
                (Kind::Op(Op::Add), &[base, offset]) if function[offset].floats() => {
                    Some([function.resolve(base), offset])
                }
                _ => None,
            };
            let inputs = function.inputs(phi).iter().map(|input| function.resolve(input.1));
            let mut sums = inputs.filter(|&input| input != phi).map(sum);
            let Some(operands) =
                sums.next().flatten().filter(|&first| first[0] != phi && sums.all(|other| other == Some(first)))
            else {
                continue;
            };
            function.rewrite(phi, Kind::Op(Op::Add), &operands);
            function[block].nodes[position..count].rotate_left(1);
            count -= 1;
        }
    }
}

/// Loads with their sign the inputs of phis whose sign is extended in a loop, so that the extension can go. The function
/// must be clean. Says whether it changed.
pub fn extend_loaded_inputs(function: &mut Function, model: &Model, graph: &Graph) -> bool {
    const MOST_PHIS: usize = 16;
    let extensions = graph.order.iter().flat_map(|&block| &function[block].nodes).filter_map(|&value| {
        let (from, to, bits) = match function[value].kind {
            Kind::Op(Op::SExt8) => (Op::LoadU8, Op::LoadS8, 8),
            Kind::Op(Op::SExt16) => (Op::LoadU16, Op::LoadS16, 16),
            _ => return None,
        };
        let phi = function[value].operand(0);
        matches!(function[phi].kind, Kind::Phi(_)).then_some((phi, from, to, bits))
    });
    let extensions: Vec<(Value, Op, Op, u8)> = extensions.collect();
    if extensions.is_empty() {
        return false;
    }
    let (demanded, before, mut changed) = (demands(function, graph), remember(function), false);
    for (phi, from, to, bits) in extensions {
        let (ty, mut phis, mut loads, mut next) = (function[phi].ty, vec![phi], Vec::new(), 0);
        let mut is_possible = model.is_native(Signature { op: to, result: ty, operand: model.word });
        while let Some(&phi) = phis.get(next).filter(|_| is_possible) {
            next += 1;
            for &(_, input) in function.inputs(phi) {
                match function[input].kind {
                    _ if function.known(input).sign_bits + bits > ty.bits || phis.contains(&input) => {}
                    Kind::Phi(_) if phis.len() < MOST_PHIS => phis.push(input),
                    Kind::Memory(op, memory) if op == from && demanded[input.index()] >> bits == 0 => {
                        loads.push((input, memory))
                    }
                    _ => is_possible = false,
                }
            }
        }
        for (load, memory) in loads.into_iter().filter(|_| is_possible) {
            (function[load].kind, function[load].extension, changed) =
                (Kind::Memory(to, memory), Extension::None, true);
            function.update_known(load);
        }
    }
    if changed {
        note_changes(function, graph, &before, &demanded);
        function.recompute_known(&graph.order);
    }
    changed
}
