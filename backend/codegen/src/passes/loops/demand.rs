//! What the rest of a loop asks of its recurrences: addresses, plain values, and the exit test.
//!
//! Uses whose recurrences differ only by a constant form a *group*, which is served as one.

use super::prices::Access;
use super::recurrence::{Recurrence, Recurrences};
use super::shape::{Body, input};
use super::sum::Sum;
use crate::ir::lir::{Block, Flow, Function, Kind, Terminator, Uses, Value};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

/// The search is quadratic in the groups, so a loop with more is left alone.
const MAX_GROUPS: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub enum UseKind {
    /// The address of this load or store.
    Address(Value, Access),
    /// The value itself, where it is defined.
    Definition,
    /// An operand of the comparison that the latch branches on.
    LatchOperand,
    /// An input of a phi, on the exit edge of this number.
    Exit(usize),
}

#[derive(Clone, Copy)]
pub struct Use {
    pub value: Value,
    pub kind: UseKind,
    pub block: Block,
    /// From the group's start.
    pub offset: i64,
    /// How often it runs for each trip; zero outside the loop.
    pub share: f32,
}

pub struct Group {
    /// Its start has no constant.
    pub recurrence: Recurrence,
    pub addresses: bool,
    /// Its uses come after the counters have stepped, and `recurrence` is one step behind to make up for that.
    pub late: bool,
    /// In the order of the body.
    pub uses: SmallVec<[Use; 4]>,
    /// The position in the body of the last.
    pub last: u32,
}

pub struct Demand {
    pub groups: Vec<Group>,
    /// The comparison that the latch branches on, if it has no other use and is not the counting test.
    pub latch_comparison: Option<Value>,
}

impl Demand {
    /// The counting test is no use here: it can be put on any counter.
    pub fn of(function: &Function, flow: &Flow, uses: &Uses, body: &Body, found: &Recurrences) -> Option<Demand> {
        let test = found.test.as_ref();
        let replaced = test.map(|test| test.comparison).filter(|&comparison| uses.of(comparison) == 1);
        let latch_comparison = match function[body.latch].terminator {
            Terminator::Branch { condition, .. } if test.is_none_or(|test| test.block != body.latch) => {
                let node = &function[condition];
                let alone = uses.of(condition) == 1 && node.block == body.latch;
                matches!(node.kind, Kind::Op(op) if op.is_comparison() && alone).then_some(condition)
            }
            _ => None,
        };
        let (mut groups, mut defined) = (Vec::<Group>::new(), FxHashSet::default());
        let (mut position, mut crowded) = (0, false);
        let mut note = |value: Value, kind: UseKind, block: Block| {
            let value = function.resolve(value);
            let Some(Recurrence { start, step }) = found.get(value) else { return };
            if kind == UseKind::Definition && !defined.insert(value) {
                return;
            }
            let block = if kind == UseKind::Definition { function[value].block } else { block };
            let addresses = matches!(kind, UseKind::Address(..));
            let late = kind == UseKind::LatchOperand || matches!(kind, UseKind::Exit(_)) && block == body.latch;
            let start = start.plus(step, -i64::from(late));
            let recurrence = Recurrence { start: Sum { constant: 0, ..start.clone() }, step: step.clone() };
            let same =
                |group: &Group| (group.addresses, group.late) == (addresses, late) && group.recurrence == recurrence;
            let index = groups.iter().position(same).unwrap_or(groups.len());
            if index == MAX_GROUPS {
                crowded = true;
                return;
            } else if index == groups.len() {
                groups.push(Group { recurrence, addresses, late, uses: SmallVec::new(), last: 0 });
            }
            let share = (flow.frequency[block.index()] / flow.frequency[body.header.index()]).min(1.0);
            let share = if matches!(kind, UseKind::Exit(_)) { 0.0 } else { share };
            groups[index].uses.push(Use { value, kind, block, offset: start.constant, share });
            position += 1;
            groups[index].last = position;
        };
        for &block in &body.blocks {
            for &value in &function[block].nodes {
                if found.get(value).is_some() || Some(value) == replaced || function[value].kind == Kind::Alias {
                } else if let Some((access, address)) = Access::of(function, value) {
                    if access.0.is_store() {
                        note(function[value].operand(0), UseKind::Definition, block);
                    }
                    note(address, UseKind::Address(value, access), block);
                } else {
                    let kind =
                        if Some(value) == latch_comparison { UseKind::LatchOperand } else { UseKind::Definition };
                    function.each_operand(value, |operand| note(operand, kind, block));
                }
            }
            function.each_terminator_operand(block, |operand| note(operand, UseKind::Definition, block));
        }
        body.strays.iter().for_each(|&value| note(value, UseKind::Definition, body.header));
        for (index, &(from, to)) in body.exits.iter().enumerate() {
            let passed = function.phis_of(to).iter().filter_map(|&phi| input(function, phi, from));
            passed.for_each(|value| note(value, UseKind::Exit(index), from));
        }
        (!crowded).then_some(Demand { groups, latch_comparison })
    }
}
