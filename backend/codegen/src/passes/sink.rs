//! Moves a pure operation down to where it is first needed, if that frees a register or runs it less often.
//!
//! The usual case is `p + 4`, computed early though `p` is still to be used: moved past those uses, it can take
//! `p`'s own register.

use crate::ir::graph::Groups;
use crate::ir::lir::{Block, Function, Kind, Value};
use crate::ir::{Analyses, Kept};
use crate::model::Model;
use tdl_tables::Goal;

/// A block is much colder than another, or colder at all, below these shares of its frequency.
const MUCH_COLDER: f32 = 0.7;
const COLDER: f32 = 0.99;
/// With no more than this, what the optimiser has taken out of a loop is more often spilled than kept. For size it
/// goes back in, if its operand is needed anyway.
const FEW_REGISTERS: usize = 16;
/// A place before a node of a block, by the node's index; or at its end.
type Spot = (Block, u32);
const END: u32 = u32::MAX;

#[derive(Clone, Copy)]
enum User {
    Node(Value),
    /// A terminator, or a phi on an edge from this block.
    End(Block),
}

impl Default for User {
    fn default() -> User {
        User::End(Block(0))
    }
}

/// Whether a node steps a loop's pointer straight after an access through it, with which it may become one instruction.
fn steps_after_access(function: &Function, value: Value, (block, index): Spot) -> bool {
    let base = |sum: Value| {
        let node = &function[sum];
        if node.kind == Kind::Op(tdl_tables::Op::Add) && function.constant(node.operand(1)).is_some() {
            node.operand(0)
        } else {
            sum
        }
    };
    let Some(before) = index.checked_sub(1).map(|index| &function[function[block].nodes[index as usize]]) else {
        return false;
    };
    let (Kind::Memory(..), &[.., address]) = (before.kind, before.operands()) else { return false };
    base(address) == base(value)
        && matches!(function.inputs(base(value)), &[(_, first), (_, second)] if first == value || second == value)
}

pub fn run(function: &mut Function, analyses: &mut Analyses, model: &Model) -> Kept {
    let (flow, uses) = analyses.flow(function);
    let is_movable =
        |value: Value| matches!(function[value].kind, Kind::Op(op) | Kind::Lanes(op) if !op.has_two_results());
    let mut spot: Vec<Spot> = vec![(Block(0), 0); function.nodes.len()];
    let mut users = Vec::with_capacity(function.nodes.len());
    for &block in &flow.graph.order {
        let mut note =
            |operand: Value, user: User| users.extend(is_movable(operand).then_some((operand.index(), user)));
        for (index, &value) in function[block].nodes.iter().enumerate() {
            spot[value.index()] = (block, index as u32);
            match function[value].kind {
                Kind::Phi(_) => function.inputs(value).iter().for_each(|&(from, input)| note(input, User::End(from))),
                _ => function.each_operand(value, |operand| note(operand, User::Node(value))),
            }
        }
        function.each_terminator_operand(block, |operand| note(operand, User::End(block)));
    }
    let users = Groups::new(function.nodes.len(), users.iter().copied());

    let is_short_of_registers = model.goal == Goal::MinSize && model.class(model.word).order.len() <= FEW_REGISTERS;
    // Users come last, and so have moved before their operands do.
    let mut moved: Vec<(Spot, Value)> = Vec::new();
    for &block in flow.graph.order.iter().rev() {
        for &value in function[block].nodes.iter().rev().filter(|&&value| is_movable(value)) {
            if model.goal == Goal::Speed && steps_after_access(function, value, spot[value.index()]) {
                continue;
            }
            let spots = users.of(value.index()).iter().map(|&user| match user {
                User::Node(user) => spot[user.index()],
                User::End(block) => (block, END),
            });
            let Some(mut target) = spots.clone().map(|spot| spot.0).reduce(|a, b| flow.dominators.common(a, b)) else {
                continue;
            };
            let inputs = function[value].operands().iter().filter(|&&operand| !function[operand].floats());
            let shared = inputs.clone().filter(|&&operand| uses.of(operand) > 1).count();
            let may_enter = is_short_of_registers && shared == 1 && inputs.clone().count() == 1;
            while let Some(id) = flow.loops.of(target).filter(|&id| !flow.loops.contains(id, block) && !may_enter) {
                target = flow.dominators.parent(flow.loops[id].header);
            }
            let index = spots.filter(|spot| spot.0 == target).map(|spot| spot.1).min().unwrap_or(END);
            let is_colder = model.goal == Goal::Speed
                && flow.frequency[target.index()] < MUCH_COLDER * flow.frequency[block.index()];
            // Out of a loop, the operand would have to survive beside its own successor.
            let leaves_loop = flow.loops.of(block).is_some_and(|id| !flow.loops.contains(id, target));
            // Next to its comparison, it may set the flags itself.
            let is_tested = users.of(value.index()).iter().any(|&user| matches!(user, User::Node(user) if spot[user.index()] == (target, index) && matches!(function[user].kind, Kind::Op(op) if op.is_comparison())));
            let pays = match inputs.count() {
                0 => true,
                1 => {
                    shared == 1
                        || is_tested
                        || model.goal == Goal::Speed
                            && flow.frequency[target.index()] < COLDER * flow.frequency[block.index()]
                }
                count => is_colder && (shared + 1 >= count || flow.dominators.parent(target) == block),
            };
            let is_cheap_to_keep = leaves_loop && model.goal != Goal::Speed;
            if pays && !is_cheap_to_keep && (target, index) != (block, spot[value.index()].1 + 1) {
                spot[value.index()] = (target, index);
                moved.push(((target, index), value));
            }
        }
    }
    if moved.is_empty() {
        return Kept::All;
    }

    moved.reverse();
    moved.sort_by_key(|&((block, index), _)| (flow.graph.rank(block), index));
    let mut has_moved = vec![false; function.nodes.len()];
    moved.iter().for_each(|entry| has_moved[entry.1.index()] = true);
    let (mut moved, mut nodes) = (moved.into_iter().peekable(), Vec::new());
    for &block in &flow.graph.order {
        let stayers = function[block].nodes.iter().enumerate().map(|(index, &value)| (index as u32, Some(value)));
        for (index, value) in stayers.chain([(END, None)]) {
            while let Some((_, arrival)) = moved.next_if(|entry| entry.0 == (block, index)) {
                nodes.push(arrival);
            }
            nodes.extend(value.filter(|value| !has_moved[value.index()]));
        }
        nodes.iter().for_each(|&value| function[value].block = block);
        std::mem::swap(&mut function[block].nodes, &mut nodes);
        nodes.clear();
    }
    Kept::All
}
