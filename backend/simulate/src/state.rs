//! The registers and memory, as seen from within a block that is being translated.
//!
//! A write to a register only notes its new value in the graph, and the block stores the last one at its end. So the
//! flags of an instruction cost nothing if a later one in the block replaces them.

use crate::event::Event;
use crate::graph::{Graph, Id, Node, ONE, Value, ZERO};
use crate::micro::{Code, Slot, Slots};
use smallvec::SmallVec;
use std::collections::BTreeMap;
use tdl_tables::{Reg, Target, Type};

pub(crate) struct State {
    pub target: &'static Target,
    pub graph: Graph,
    /// The value of each register's slot that has been written.
    pub written: BTreeMap<Slot, Id>,
    pub events: Vec<Event>,
    /// The number of the current instruction in the block.
    pub step: u16,
    /// Whether the block has jumped, and where to.
    pub jumped: Id,
    pub destination: Id,
    /// Whether it has come to a fault for certain.
    pub has_stopped: bool,
}

/// An access to memory, which happens if `guard` is one.
#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub address: Id,
    pub bytes: u8,
    pub alignment: u8,
    pub guard: Id,
}

fn slot_of(register: Reg) -> Slot {
    2 * Slot::from(register.0)
}

/// Gives a register a value before the program starts.
pub(crate) fn preset(target: &Target, register: Reg, mut value: u64, slots: &mut Slots) {
    slots[usize::from(slot_of(register))] = value & Type::int(target[register].bits).mask();
    for &part in target[register].parts {
        preset(target, part, value, slots);
        value = value.unbounded_shr(target[part].bits.into());
    }
}

/// The low word of a register, at some point in the last block that ran.
pub(crate) fn peek(target: &Target, register: Reg, slots: &Slots) -> u64 {
    let append = |value: u64, &part: &Reg| value.unbounded_shl(target[part].bits.into()) | peek(target, part, slots);
    match target[register].parts {
        [] => slots[usize::from(slot_of(register))],
        parts => parts.iter().rev().fold(0, append),
    }
}

impl State {
    pub fn new(target: &'static Target) -> State {
        let (graph, written, events) = (Graph::new(), BTreeMap::new(), Vec::new());
        State { target, graph, written, events, step: 0, jumped: ZERO, destination: ZERO, has_stopped: false }
    }

    pub fn read(&mut self, register: Reg) -> Value {
        let (target, slot) = (self.target, slot_of(register));
        let facts = &target[register];
        if let Some(value) = facts.constant {
            return self.graph.wide_constant(Type::int(facts.bits), i128::from(value) as u128);
        }
        if facts.parts.is_empty() {
            return [(slot, facts.bits.min(64)), (slot + 1, facts.bits.saturating_sub(64))].map(|(slot, width)| {
                match self.written.get(&slot) {
                    Some(&value) => value,
                    None if width == 0 => ZERO,
                    None => self.graph.add(Node::Initial(slot), width),
                }
            });
        }
        let (mut whole, mut at) = ([ZERO; 2], 0);
        for &part in facts.parts {
            let value = self.read(part);
            whole = self.graph.deposit(whole, value, at);
            at = at.saturating_add(target[part].bits);
        }
        whole
    }

    /// Writes all of a register, if `guard` is one.
    pub fn write(&mut self, register: Reg, value: Value, guard: Id) {
        let facts = &self.target[register];
        let mut at = 0;
        for &part in facts.parts {
            let value = self.graph.slice(value, at, self.target[part].bits);
            self.write(part, value, guard);
            at = at.saturating_add(self.target[part].bits);
        }
        if facts.parts.is_empty() && facts.constant.is_none() {
            let (old, new) = (self.read(register), self.graph.slice(value, 0, facts.bits));
            for word in 0..facts.bits.div_ceil(64) {
                let value = self.graph.select(guard, new[usize::from(word)], old[usize::from(word)]);
                self.written.insert(slot_of(register) + Slot::from(word), value);
            }
        }
    }

    pub fn jump(&mut self, to: Id, guard: Id) {
        self.destination = if self.jumped == ZERO { to } else { self.graph.select(guard, to, self.destination) };
        self.jumped = self.graph.binary(Code::Or, 1, self.jumped, guard);
    }

    pub fn event(&mut self, event: Event, [low, high]: Value, guard: Id) {
        if guard != ZERO {
            let (operands, step, number) = ([low, high, ZERO], self.step, self.events.len() as u16);
            self.events.push(event);
            self.has_stopped |= guard == ONE && matches!(event, Event::Stop(_));
            self.graph.add(Node::Effect { code: Code::Event, detail: 0, operands, guard, step, event: number }, 0);
        }
    }

    pub fn load(&mut self, access: Access) -> Value {
        let mut whole = [ZERO; 2];
        for (piece, at) in self.pieces(access) {
            let code = [Code::Load8, Code::Load16, Code::Load32, Code::Load64][piece.bytes.ilog2() as usize];
            let loaded = self.access(code, piece, ZERO);
            let loaded = self.in_byte_order(loaded, piece.bytes);
            whole = self.graph.deposit(whole, [loaded, ZERO], at);
        }
        whole
    }

    pub fn store(&mut self, access: Access, value: Value) {
        for (piece, at) in self.pieces(access) {
            let code = [Code::Store8, Code::Store16, Code::Store32, Code::Store64][piece.bytes.ilog2() as usize];
            let [part, _] = self.graph.slice(value, at, 8 * piece.bytes);
            let part = self.in_byte_order(part, piece.bytes);
            self.access(code, piece, part);
        }
    }

    /// Cuts an access into ones of 1, 2, 4 or 8 bytes, each with the first bit of the value that it holds.
    fn pieces(&mut self, whole: Access) -> SmallVec<[(Access, u8); 2]> {
        let (mut pieces, mut done) = (SmallVec::new(), 0);
        while done < whole.bytes {
            let bytes = 1 << (whole.bytes - done).min(8).ilog2();
            let address =
                self.graph.with_constant(Code::Add, self.target.link_address().bits, whole.address, done.into());
            let alignment = if done == 0 { whole.alignment } else { 1 };
            let at = if self.target.big_endian { whole.bytes - done - bytes } else { done };
            pieces.push((Access { address, bytes, alignment, ..whole }, 8 * at));
            done += bytes;
        }
        pieces
    }

    /// Micro-operations see memory as little-endian.
    fn in_byte_order(&mut self, value: Id, bytes: u8) -> Id {
        if self.target.big_endian && bytes > 1 {
            self.graph.binary(Code::ByteSwap, 8 * bytes, value, ZERO)
        } else {
            value
        }
    }

    fn access(&mut self, code: Code, Access { address, bytes, alignment, guard }: Access, value: Id) -> Id {
        if guard == ZERO {
            return ZERO;
        }
        let ([a, b], step) = (self.graph.terms(address, self.target.link_address().bits), self.step);
        self.graph.add(
            Node::Effect { code, detail: alignment - 1, operands: [a, b, value], guard, step, event: 0 },
            8 * bytes,
        )
    }
}
