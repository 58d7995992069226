//! Reads from each state where the values are that variables need.

use super::Facts;
use super::state::{Machine, Origin, State, Value};
use crate::model::Model;
use rustc_hash::FxHashMap;
use tdl_tables::Reg;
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
    /// Where each value was last found, and is now, in the order of the names.
    last: Vec<(u32, Found)>,
    now: Vec<(u32, Found)>,
    /// For each name.
    pub changes: Vec<Vec<(Point, Option<Found>)>>,
}

impl<'a> Finder<'a> {
    pub fn new(model: &'a Model, followed: &[(Origin, u8)]) -> Finder<'a> {
        let names = followed.iter().map(|entry| entry.0).zip(0..).filter(|entry| !matches!(entry.0, Origin::Named(..)));
        Finder {
            model,
            names: names.collect(),
            last: Vec::new(),
            now: Vec::new(),
            changes: vec![Vec::new(); followed.len()],
        }
    }

    /// Points come in order.
    pub fn look(&mut self, point: Point, state: &State) {
        if self.changes.is_empty() {
            return;
        }
        let Finder { model, names, last, now, changes } = self;
        let named = |value: Value| match value {
            Value::From(Origin::Named(name, _), excess) => Some((name, excess)),
            Value::From(origin, excess) => Some((*names.get(&origin)?, excess)),
            Value::Constant(_) => None,
        };
        let intact = state.intact.iter().map(|register| (register, Value::From(Origin::Entry(register), 0)));
        for (register, value) in intact.chain(state.values.iter().copied()) {
            now.extend(named(value).map(|(name, excess)| (name, Found::Register(register, excess))));
        }
        for &(slot, value) in &state.memory {
            now.extend(named(value).map(|(name, excess)| (name, Found::Spilled(slot, excess))));
        }
        // The place that is likely to last longest comes first.
        now.sort_by_key(|&(name, found)| match found {
            Found::Spilled(_, excess) => (name, excess != 0, 0),
            Found::Register(register, excess) => {
                (name, excess != 0, 1 + u8::from(!model.preserved.intersects(model.units(register))))
            }
        });
        now.dedup_by_key(|entry| entry.0);
        let find =
            |list: &[(u32, Found)], name: u32| Some(list[list.binary_search_by_key(&name, |entry| entry.0).ok()?].1);
        for &(name, _) in last.iter().chain(&*now).filter(|_| last != now) {
            let (list, place) = (&mut changes[name as usize], find(now, name));
            if list.last().and_then(|change| change.1) != place {
                list.pop_if(|change| change.0 == point);
                list.push((point, place));
            }
        }
        std::mem::swap(last, now);
        now.clear();
    }
}
