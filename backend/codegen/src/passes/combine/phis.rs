//! Computes an address after the paths meet, if each of them has computed the same one.
//!
//! The optimiser leaves such phis behind when it moves a load into predecessors. As a sum again, the address can fold
//! into its accesses, and needs no register of its own.

use crate::ir::graph::Graph;
use crate::ir::lir::{Function, Kind, Value};
use tdl_tables::Op;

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
