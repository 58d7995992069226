//! Estimates how many integer registers an innermost loop needs, and what it costs when they run out.
//!
//! A value that only passes through the loop is not counted, since it can wait in memory at no cost to the body.

use super::shape::{Body, input};
use crate::ir::lir::{Flow, Function, Kind, Value};
use crate::model::Model;
use rustc_hash::FxHashSet;
use tdl_tables::{Goal, Op, Signature};

pub struct Pressure {
    /// The values from outside that the body reads.
    pub invariants: FxHashSet<Value>,
    /// The most values of its own that are live at once.
    pub own: u32,
    /// How many registers serve every instruction, and how many there are in all.
    pub handy: u32,
    pub available: u32,
    pub calls: bool,
}

/// Whether a node is, or will become, a call.
pub fn is_call(function: &Function, model: &Model, value: Value) -> bool {
    let node = &function[value];
    match (node.kind, node.operands()) {
        (Kind::Call(_), _) => true,
        (Kind::Op(op), &[first, ref rest @ ..]) if op != Op::Select => {
            let divides =
                matches!(op, Op::UDiv | Op::SDiv | Op::URem | Op::SRem) && function.constant(rest[0]).is_none();
            let signature = Signature { op, result: node.ty, operand: function[first].ty };
            let by_quotient =
                matches!(op, Op::URem | Op::SRem) && model.is_native(Signature { op: Op::UDiv, ..signature });
            (divides || node.ty.float || signature.operand.float) && !by_quotient && !model.is_native(signature)
        }
        _ => false,
    }
}

impl Pressure {
    /// Leaves out the nodes that `ignored` names. The blocks are taken as one run, which errs on the high side.
    pub fn of(
        function: &Function,
        model: &Model,
        flow: &Flow,
        body: &Body,
        ignored: impl Fn(Value) -> bool,
    ) -> Pressure {
        let (mut invariants, mut live) = (FxHashSet::default(), FxHashSet::default());
        let (mut own, mut calls) = (0, false);
        let mut read = |live: &mut FxHashSet<Value>, operand: Value| {
            let operand = function.resolve(operand);
            let node = &function[operand];
            if model.register_type(node.ty).float
                || node.ty.bits == 0
                || matches!(node.kind, Kind::Constant(_) | Kind::Undefined | Kind::Slot(..))
            {
            } else if !body.defines(function, flow, operand) {
                invariants.insert(operand);
            } else if !ignored(operand) {
                live.insert(operand);
            }
        };
        let carried = function.phis_of(body.header).iter().filter(|&&phi| !ignored(phi));
        carried.filter_map(|&phi| input(function, phi, body.latch)).for_each(|next| read(&mut live, next));
        for &block in body.blocks.iter().rev() {
            own = own.max(live.len());
            for &value in function[block].nodes.iter().rev().filter(|&&value| !ignored(value)) {
                live.remove(&value);
                match function[value].kind {
                    Kind::Alias => {}
                    Kind::Phi(_) if block == body.header => {}
                    Kind::Call(index) => {
                        function.calls[index as usize]
                            .arguments
                            .iter()
                            .for_each(|argument| read(&mut live, argument.0));
                    }
                    _ => function.each_operand(value, |operand| read(&mut live, operand)),
                }
                calls |= is_call(function, model, value);
                own = own.max(live.len());
            }
        }
        let class = model.class(model.word);
        let handy = if model.goal == Goal::Speed || class.cheap_to_spill.is_empty() {
            class.spillable
        } else {
            class.cheap_to_spill
        };
        let [handy, available] = [handy, class.allocatable].map(|registers| {
            let usable =
                registers.iter().filter(|&register| !calls || model.units(register).intersects(model.preserved));
            // Some of a body's own values live between calls, in the other registers.
            usable.count() as u32 + u32::from(calls)
        });
        Pressure { invariants, own: own as u32, handy, available, calls }
    }

    pub fn needed(&self) -> u32 {
        self.own + self.invariants.len() as u32
    }

    /// What each trip pays with `more` registers in use: a copy for each beyond the handy ones, and a load for each
    /// beyond all.
    pub fn cost(&self, model: &Model, more: u32) -> f32 {
        let (class, needed) = (model.class(model.word), self.needed() + more);
        let spilled = needed.saturating_sub(self.available);
        let copied = needed.saturating_sub(self.handy) - spilled;
        (copied * model.plain_cost() + spilled * model.cost(2 * class.spill_bytes.0, class.load_cycles)) as f32
    }
}
