//! Guesses at which way branches go, and the analyses of control flow that passes share.

use super::{Block, Function, Kind, Terminator};
use crate::ir::graph::{Dominators, Graph, Loops, frequencies};
use tdl_tables::Op;

/// The chance of leaving a loop at one exit, of going where the program ends or calls something cold, and of two
/// values being equal. They are the usual static guesses.
const EXIT_CHANCE: f32 = 1.0 / 16.0;
const COLD_CHANCE: f32 = 1.0 / 1024.0;
const EQUAL_CHANCE: f32 = 3.0 / 8.0;
/// The same for returning an error, for passing a loop by, and for the way that has a call.
const ERROR_CHANCE: f32 = 0.1;
const SKIP_LOOP_CHANCE: f32 = 0.25;
const CALL_CHANCE: f32 = 0.35;

/// Only so many inputs of a phi are searched, which keeps the guesses linear.
const MOST_INPUTS: usize = 64;

pub struct Flow {
    pub graph: Graph,
    pub dominators: Dominators,
    pub loops: Loops,
    /// For each block that ends in a two-way branch, the chance of its first target.
    pub chance: Vec<f32>,
    pub frequency: Vec<f32>,
}

impl Flow {
    pub fn new(function: &Function, graph: Graph) -> Flow {
        let dominators = Dominators::new(&graph);
        Flow::with_dominators(function, graph, dominators)
    }

    pub fn with_dominators(function: &Function, graph: Graph, dominators: Dominators) -> Flow {
        let loops = Loops::new(&graph, &dominators);
        let mut cold = vec![false; graph.len()];
        let mut chance = vec![1.0; graph.len()];
        for &block in graph.order.iter().rev() {
            let (data, successors) = (&function[block], graph.successors(block));
            let leads_to_cold = !successors.is_empty() && successors.iter().all(|to| cold[to.index()]);
            cold[block.index()] = data.cold || leads_to_cold || matches!(data.terminator, Terminator::Unreachable);
            let Terminator::Branch { condition, targets, likelihood } = data.terminator else { continue };
            let unlikely = |rare: [bool; 2], chance: f32| {
                (rare[0] != rare[1]).then_some(if rare[0] { chance } else { 1.0 - chance })
            };
            chance[block.index()] = (likelihood.map(|share| (f32::from(share) + 0.25) / 255.5))
                .or(unlikely(targets.map(|to| cold[to.index()]), COLD_CHANCE))
                .or(unlikely(targets.map(|to| loops.leaves(block, to)), EXIT_CHANCE))
                .or_else(|| unlikely(targets.map(|to| returns_error(function, block, to)), ERROR_CHANCE))
                .or_else(|| unlikely(targets.map(|to| !enters_loop(&graph, &loops, block, to)), SKIP_LOOP_CHANCE))
                .or_else(|| {
                    unlikely(targets.map(|to| graph.predecessors(to).len() == 1 && calls(function, to)), CALL_CHANCE)
                })
                .unwrap_or_else(|| guess(function, condition));
        }
        let frequency = frequencies(&graph, &loops, |from: Block, to: Block| match function[from].terminator {
            Terminator::Branch { targets: [first, second], .. } if first != second => {
                if to == first {
                    chance[from.index()]
                } else {
                    1.0 - chance[from.index()]
                }
            }
            _ => 1.0 / graph.successors(from).len() as f32,
        });
        Flow { graph, dominators, loops, chance, frequency }
    }
}

/// Whether an edge leads straight to the return of a negative constant.
fn returns_error(function: &Function, mut from: Block, mut to: Block) -> bool {
    if let (Terminator::Jump(next), []) = (&function[to].terminator, &function[to].nodes[..]) {
        (from, to) = (to, *next);
    }
    let Terminator::Return(results) = &function[to].terminator else { return false };
    let &[(result, _)] = &results[..] else { return false };
    let inputs = function.inputs(result).iter().take(MOST_INPUTS).filter(|_| function[result].block == to);
    let result = inputs.into_iter().find(|input| input.0 == from).map_or(result, |input| input.1);
    !function[result].ty.float && function.constant(result).is_some_and(|constant| constant < 0)
}

/// Whether an edge leads to the header of a loop, or to the block before that.
fn enters_loop(graph: &Graph, loops: &Loops, from: Block, to: Block) -> bool {
    let is_header = |to: Block| loops.of(to).is_some_and(|id| loops[id].header == to && !loops.contains(id, from));
    is_header(to) || matches!(*graph.successors(to), [next] if graph.predecessors(to).len() == 1 && is_header(next))
}

fn calls(function: &Function, block: Block) -> bool {
    function[block].nodes.iter().any(|&value| matches!(function[value].kind, Kind::Call(_)))
}

fn guess(function: &Function, condition: super::Value) -> f32 {
    let node = &function[condition];
    let with_zero = || function.constant(node.operand(1)) == Some(0);
    match node.kind {
        Kind::Op(Op::Eq | Op::FOeq | Op::FUno) => EQUAL_CHANCE,
        Kind::Op(Op::Ne | Op::FUne | Op::FOrd) => 1.0 - EQUAL_CHANCE,
        Kind::Op(Op::Slt | Op::Sle) if with_zero() => EQUAL_CHANCE,
        Kind::Op(Op::Sge | Op::Sgt) if with_zero() => 1.0 - EQUAL_CHANCE,
        _ => 0.5,
    }
}
