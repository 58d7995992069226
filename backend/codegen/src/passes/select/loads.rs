//! Which loads may become an operand of the instruction that uses them.
//!
//! That moves the load down to its user, so nothing that might write memory may lie between. And it must stay one
//! access, so every value on the way there has just that one use.

use crate::ir::graph::Graph;
use crate::ir::lir::{Function, Kind, Uses, Value};
use tdl_tables::Op;

/// No pattern is deeper.
const MOST_STEPS: usize = 8;

/// Empty for a target that has no memory operands.
#[derive(Default)]
pub struct Loads {
    /// The one user of each value, if that is in its block. A block's terminator counts as the value itself.
    users: Vec<Option<Value>>,
    /// How many effects precede each node; and the end of each block.
    before: Vec<u32>,
    at_end: Vec<u32>,
}

impl Loads {
    pub fn new(function: &Function, uses: &Uses, graph: &Graph) -> Loads {
        let count = function.nodes.len();
        let mut loads =
            Loads { users: vec![None; count], before: vec![0; count], at_end: vec![0; function.blocks.len()] };
        let mut effects = 0;
        for &block in &graph.order {
            let mut note = |operand: Value, user: Value| {
                if uses.of(operand) == 1 && function[operand].block == block {
                    loads.users[operand.index()] = Some(user);
                }
            };
            for &value in &function[block].nodes {
                function[value].operands().iter().for_each(|&operand| note(operand, value));
                loads.before[value.index()] = effects;
                effects += u32::from(function.has_effect(value) || matches!(function[value].kind, Kind::Call(_)));
            }
            function.each_terminator_operand(block, |operand| note(operand, operand));
            loads.at_end[block.index()] = effects;
        }
        loads
    }

    pub fn may_fold(&self, function: &Function, load: Value, root: Value) -> bool {
        let user = |value: &Value| *self.users.get(value.index())?;
        // A slot has its place only after allocation, and a later pass folds it then.
        if matches!(function[function[load].operand(0)].kind, Kind::Slot(..))
            || !std::iter::successors(user(&load), user).take(MOST_STEPS).any(|value| value == root)
        {
            return false;
        }
        let after = self.before[load.index()] + u32::from(function.has_effect(load));
        // A condition is worked out where it is tested.
        let is_condition = |value: Value| match function[value].kind {
            Kind::Op(op) => op.is_comparison() || matches!(op, Op::And | Op::Or) && function.is_boolean(value),
            _ => false,
        };
        let mut place = root;
        for _ in 0..MOST_STEPS {
            match user(&place) {
                _ if !is_condition(place) => return self.before[place.index()] == after,
                Some(next) if next == place => return self.at_end[function[place].block.index()] == after,
                Some(next) => place = next,
                None => break,
            }
        }
        false
    }
}
