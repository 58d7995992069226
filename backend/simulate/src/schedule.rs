//! Turns a block's graph into a list of micro-operations.
//!
//! Only the nodes that an effect, a register's last value or the jump needs are kept. A register's last value is
//! computed straight into its slot if the old one is no longer needed by then, which saves most copies.

use crate::graph::{Id, Node, ONE};
use crate::micro::{BoundCall, Code, FIRST_CONSTANT, FIRST_TEMPORARY, Micro, Slot, Slots};
use crate::state::State;
use rustc_hash::FxHashMap;

/// The constants that have a slot. All blocks share them.
#[derive(Default)]
pub(crate) struct Constants(FxHashMap<u64, Slot>);

#[derive(Default)]
pub(crate) struct Schedule {
    pub micros: Vec<Micro>,
    /// For each micro-operation with an effect, the instruction that it belongs to.
    pub steps: Vec<u16>,
    pub calls: Vec<BoundCall>,
    /// These say afterwards whether the block jumped, and where to.
    pub jumped: Slot,
    pub destination: Slot,
}

/// A block has at most this many nodes, so that each can have a temporary, and each register a copy besides.
pub(crate) const MOST_NODES: usize = (FIRST_CONSTANT - 2 * FIRST_TEMPORARY - 2) as usize;

const AFTER_THE_END: Id = Id::MAX;

impl Constants {
    /// Whether the constants of one more block might not fit.
    pub fn is_full(&self) -> bool {
        usize::from(FIRST_CONSTANT) + self.0.len() + MOST_NODES > usize::from(Slot::MAX)
    }

    fn slot(&mut self, value: u64, slots: &mut Slots) -> Slot {
        let free = FIRST_CONSTANT + self.0.len() as Slot;
        let slot = *self.0.entry(value).or_insert(free);
        slots[usize::from(slot)] = value;
        slot
    }
}

pub(crate) fn schedule(state: &State, constants: &mut Constants, slots: &mut Slots) -> Schedule {
    let nodes = &state.graph.nodes;
    let changed = || state.written.iter().filter(|&(&slot, &value)| nodes[value as usize] != Node::Initial(slot));
    let last_uses = last_uses(nodes, changed().map(|(_, &value)| value).chain([state.jumped, state.destination]));

    // Where each node lives, if not in a temporary of its own.
    let mut homes: Vec<Option<Slot>> = vec![None; nodes.len()];
    let mut needed_until = [0; FIRST_TEMPORARY as usize];
    for (id, node) in nodes.iter().enumerate() {
        match (node, last_uses[id]) {
            (&Node::Constant(value), Some(_)) => homes[id] = Some(constants.slot(value, slots)),
            (&Node::Initial(slot), Some(until)) => (homes[id], needed_until[usize::from(slot)]) = (Some(slot), until),
            _ => {}
        }
    }
    for (&slot, &value) in changed().filter(|&(&slot, &value)| needed_until[usize::from(slot)] <= value) {
        homes[value as usize].get_or_insert(slot);
    }
    let home = |id: Id| homes[id as usize].unwrap_or(FIRST_TEMPORARY + id as Slot);

    let mut schedule = Schedule::default();
    for (id, node) in (0..).zip(nodes).filter(|&(id, _)| last_uses[id as usize].is_some()) {
        schedule.add(node, home(id), home);
    }

    // The copies act at once, so the old value of a register that changes is first set aside.
    let mut spare = FIRST_TEMPORARY + nodes.len() as Slot;
    let mut source = |schedule: &mut Schedule, value: Id| match nodes[value as usize] {
        Node::Initial(slot) if state.written.get(&slot).is_some_and(|&new| new != value) => {
            spare += 1;
            schedule.copy(spare - 1, slot);
            spare - 1
        }
        _ => home(value),
    };
    (schedule.jumped, schedule.destination) =
        (source(&mut schedule, state.jumped), source(&mut schedule, state.destination));
    let left = changed().filter(|&(&slot, &value)| home(value) != slot);
    let copies: Vec<_> = left.map(|(&slot, &value)| (slot, source(&mut schedule, value))).collect();
    for (to, from) in copies {
        schedule.copy(to, from);
    }
    schedule
}

/// For each node that is needed, the last node that reads it.
fn last_uses(nodes: &[Node], results: impl Iterator<Item = Id>) -> Vec<Option<Id>> {
    let mut last_uses = vec![None; nodes.len()];
    for result in results {
        last_uses[result as usize] = Some(AFTER_THE_END);
    }
    for (id, node) in nodes.iter().enumerate().rev() {
        if matches!(node, Node::Effect { .. }) {
            last_uses[id].get_or_insert(id as Id);
        }
        if last_uses[id].is_some() {
            for operand in node.operands() {
                last_uses[operand as usize].get_or_insert(id as Id);
            }
        }
    }
    last_uses
}

impl Schedule {
    fn add(&mut self, node: &Node, to: Slot, home: impl Fn(Id) -> Slot + Copy) {
        match *node {
            Node::Constant(_) | Node::Initial(_) => {}
            Node::Pure { code, detail, operands } => {
                let [a, b, c] = operands.map(home);
                self.push(Micro { code, detail, to, a, b, c }, 0);
            }
            Node::Call { code, call, operands } => {
                self.push(Micro { code, detail: 0, to, a: 0, b: 0, c: self.calls.len() as Slot }, 0);
                self.calls.push((call, operands.map(|operand| operand.map(home))));
            }
            Node::Effect { code, detail, operands, guard, step, event } => {
                if guard != ONE {
                    self.push(Micro { code: Code::If, detail: 0, to: 0, a: home(guard), b: 0, c: 0 }, step);
                }
                let [a, b, c] = operands.map(home);
                self.push(Micro { code, detail, to, a, b, c: if code == Code::Event { event } else { c } }, step);
            }
        }
    }

    fn copy(&mut self, to: Slot, from: Slot) {
        self.push(Micro { code: Code::Copy, detail: 0, to, a: from, b: 0, c: 0 }, 0);
    }

    fn push(&mut self, micro: Micro, step: u16) {
        self.micros.push(micro);
        self.steps.push(step);
    }
}
