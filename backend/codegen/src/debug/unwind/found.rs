//! Reads from each state where the values are that variables need.

use super::Facts;
use super::state::{Holder, Machine, Origin, State, Value};
use crate::model::Model;
use rustc_hash::FxHashMap;
use tdl_tables::{Reg, RegSet};
use tdlc_machine::{Listed, Referent, Step, SymbolId};

/// How to get a followed value: from a register or a spill slot, less an offset.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Found {
    Register(Reg, i64),
    Spilled(i64, i64),
}

/// An offset in a function; or, if `early`, the byte before it, which is where a debugger looks during a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Point {
    pub offset: u32,
    pub early: bool,
}

impl Ord for Point {
    fn cmp(&self, other: &Point) -> std::cmp::Ordering {
        (self.offset, !self.early).cmp(&(other.offset, !other.early))
    }
}

impl PartialOrd for Point {
    fn partial_cmp(&self, other: &Point) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

/// How a debugger gets an argument in the caller's frame, while the call runs.
#[derive(Clone, Copy)]
pub enum Argument {
    Constant(i64),
    /// An offset from the frame's address.
    Address(i64),
    Kept(Found),
    /// What the caller was itself given in this register, plus an offset.
    PassedOn(Reg, i64),
}

/// A direct call of which some arguments are known.
pub struct Site {
    pub return_offset: u32,
    pub callee: SymbolId,
    pub arguments: Vec<(Reg, Argument)>,
}

impl Site {
    pub(super) fn new(machine: &Machine, facts: &Facts, step: &Step, state: &State) -> Option<Site> {
        let (model, Listed::Transfer { inst, .. }) = (machine.model, step.what) else { return None };
        let (passed, Referent::Symbol(callee)) =
            (*facts.passed.get(&Facts::key(step.source, &inst))?, inst.reference?.to)
        else {
            return None;
        };
        let argument = |register: Reg| {
            let (origin, offset) = match state.read(register).filter(|_| model.units(register).is_subset(passed))? {
                Value::Constant(constant) => return Some(Argument::Constant(constant)),
                value if let Some(offset) = machine.on_stack(Some(value)) => return Some(Argument::Address(offset)),
                Value::From(origin, offset) => (origin, offset),
            };
            let excess = |value: Value| match value {
                Value::From(own, more) if own == origin => Some(more.wrapping_sub(offset)),
                _ => None,
            };
            let lasts = |holder: Reg| {
                model.units(holder).is_subset(model.preserved - model.link)
                    && model.target[holder].bits == model.word.bits
            };
            let mut held = state.values.iter().filter(|entry| lasts(entry.0));
            let found = held.find_map(|entry| Some(Found::Register(entry.0, excess(entry.1)?)));
            let found =
                found.or_else(|| state.memory.iter().find_map(|entry| Some(Found::Spilled(entry.0, excess(entry.1)?))));
            found.map(Argument::Kept).or(if let Origin::Entry(own) = origin {
                Some(Argument::PassedOn(own, offset))
            } else {
                None
            })
        };
        let words = model.class(model.word).allocatable.iter();
        let arguments: Vec<_> = words.filter_map(|register| Some((register, argument(register)?))).collect();
        (!arguments.is_empty()).then_some(Site { return_offset: step.offset, callee, arguments })
    }
}

pub struct Finder<'a> {
    model: &'a Model,
    /// The names of the origins that do not say theirs.
    names: FxHashMap<Origin, u32>,
    /// The registers whose values on entry are among those.
    entries: RegSet,
    /// The names that were last found, and those that are now.
    last: Vec<u32>,
    now: Vec<u32>,
    /// For each name: the best place so far at this point, after its rank.
    best: Vec<Option<(u8, Found)>>,
    pub changes: Vec<Vec<(Point, Option<Found>)>>,
}

impl<'a> Finder<'a> {
    pub fn new(model: &'a Model, followed: &[(Origin, u8)]) -> Finder<'a> {
        let names = followed.iter().map(|entry| entry.0).zip(0..).filter(|entry| !matches!(entry.0, Origin::Named(..)));
        let entries = followed
            .iter()
            .filter_map(|entry| if let Origin::Entry(register) = entry.0 { Some(register) } else { None });
        Finder {
            model,
            names: names.collect(),
            entries: entries.collect(),
            last: Vec::new(),
            now: Vec::new(),
            best: vec![None; followed.len()],
            changes: vec![Vec::new(); followed.len()],
        }
    }

    /// Points come in order.
    pub fn look(&mut self, point: Point, state: &State) {
        if self.changes.is_empty() {
            return;
        }
        for register in (state.intact & self.entries).iter() {
            self.offer(Ok(register), Value::From(Origin::Entry(register), 0));
        }
        state.values.iter().for_each(|&(register, value)| self.offer(Ok(register), value));
        state.memory.iter().for_each(|&(slot, value)| self.offer(Err(slot), value));
        let lost = self.last.iter().filter(|&&name| self.best[name as usize].is_none());
        for &name in lost.chain(&self.now) {
            let (list, place) = (&mut self.changes[name as usize], self.best[name as usize].map(|best| best.1));
            if list.last().and_then(|change| change.1) != place {
                list.pop_if(|change| change.0 == point);
                list.push((point, place));
            }
        }
        self.now.iter().for_each(|&name| self.best[name as usize] = None);
        std::mem::swap(&mut self.last, &mut self.now);
        self.now.clear();
    }

    /// An exact copy is best, and then the place that is likely to last longest.
    #[inline]
    fn offer(&mut self, holder: Holder, value: Value) {
        let (name, excess) = match value {
            Value::From(Origin::Named(name, _), excess) => (name, excess),
            Value::From(Origin::Entry(register), _) if !self.entries.contains(register) => return,
            Value::From(origin, excess) if let Some(&name) = self.names.get(&origin) => (name, excess),
            _ => return,
        };
        let (fleeting, found) = match holder {
            Err(slot) => (0, Found::Spilled(slot, excess)),
            Ok(register) => (
                1 + u8::from(!self.model.preserved.intersects(self.model.units(register))),
                Found::Register(register, excess),
            ),
        };
        let (best, rank) = (&mut self.best[name as usize], u8::from(excess != 0) << 2 | fleeting);
        if best.is_none() {
            self.now.push(name);
        }
        if best.is_none_or(|best| rank < best.0) {
            *best = Some((rank, found));
        }
    }
}
