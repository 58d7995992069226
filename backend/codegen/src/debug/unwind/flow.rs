//! Carries a [`State`] along every path through a function's final instructions.
//!
//! The state at each label only ever loses facts, so the walk ends. A call of an outlined function is followed into
//! it, since that may hold a part of the prologue. Any other call loses what the calling convention does not keep.

use std::collections::BTreeSet;

use tdl_tables::{ConditionId, Reg, RegSet, Role};
use tdlc_machine::{Inst, Label, Listed, Listing, Referent, SymbolId};

use super::state::{Machine, Origin, State};
use super::{Facts, Subject};

/// Outlined functions call each other, but each round of outlining adds only one level.
const MAX_DEPTH: u32 = 8;

pub struct Flow<'a> {
    pub machine: Machine<'a>,
    pub listing: &'a Listing,
    pub facts: &'a Facts,
    /// The functions that outlining has made, in the order of their symbols.
    pub outlines: &'a [Subject<'a>],
    pub depth: u32,
}

/// What a walk meets.
pub enum Event<'s> {
    /// The state before the instruction that is this step.
    Before(usize, &'s State),
    /// The call that is this step; and the outlined function that it enters, if any, with the register that gets the
    /// return address.
    Calling(usize, Option<(usize, Reg)>, &'s State),
    /// What holds while the call that is this step runs.
    Returned(usize, &'s State),
    Jump(Label, &'s State),
    /// A jump to any label whose address is taken.
    Computed(&'s State),
    /// A jump into an outlined function, which finishes this one.
    Continues(usize, &'s State),
    Leaves(&'s State),
    /// Control passes the last instruction.
    RunsOn(&'s State),
}

/// In a run of predicated instructions, the two paths: where a condition holds, and where it does not.
struct Paths {
    current: Option<State>,
    other: Option<(ConditionId, Option<State>)>,
}

impl Paths {
    fn merge(&mut self) {
        if let Some((_, Some(other))) = self.other.take() {
            merge(&mut self.current, &other);
        }
    }
}

pub fn index_of(outlines: &[Subject], symbol: SymbolId) -> Option<usize> {
    outlines.binary_search_by_key(&symbol, |each| each.symbol).ok()
}

pub fn merge(into: &mut Option<State>, state: &State) -> bool {
    match into {
        Some(known) => known.join(state),
        None => into.replace(state.clone()).is_none(),
    }
}

impl Flow<'_> {
    /// Finds the state at each label, and then shows `visit` all that happens, in the order of the code.
    pub fn walk(&self, entry: State, visit: &mut dyn FnMut(Event)) {
        let steps = &self.listing.steps;
        let (mut starts, mut block_of) = (vec![0], Vec::new());
        for (index, step) in steps.iter().enumerate() {
            if let Listed::Label(Label(label)) = step.what {
                block_of.resize(block_of.len().max(label as usize + 1), None);
                block_of[label as usize] = Some(starts.len());
                starts.push(index + 1);
            }
        }
        let mut states: Vec<Option<State>> = vec![None; starts.len()];
        let (mut pending, mut computed) = (BTreeSet::from([0]), None);
        states[0] = Some(entry);
        while let Some(block) = pending.pop_first() {
            let state = states[block].clone();
            let mut reach = |label: Label, state: &State| {
                let block = block_of.get(label.0 as usize).copied().flatten();
                pending.extend(block.filter(|&block| merge(&mut states[block], state)));
            };
            self.run(starts[block], state, &mut |event| match event {
                Event::Jump(label, state) => reach(label, state),
                Event::Computed(state) if merge(&mut computed, state) => {
                    self.facts.taken.iter().for_each(|&label| reach(label, state));
                }
                _ => {}
            });
        }
        for (start, state) in starts.into_iter().zip(states) {
            self.run(start, state, visit);
        }
    }

    /// Runs from a step to the next label.
    fn run(&self, start: usize, state: Option<State>, visit: &mut dyn FnMut(Event)) {
        let model = self.machine.model;
        let mut paths = Paths { current: state, other: None };
        if let (Some(state), Some(Listed::Label(label))) =
            (&mut paths.current, self.listing.steps[..start].last().map(|step| step.what))
        {
            let joins = self.facts.joins.get(&label).into_iter().flatten();
            // A copy of a loop's header may be entered only from the trip before, with that trip's values.
            joins.clone().for_each(|&(_, origin)| state.expire(origin));
            joins.for_each(|&(place, origin)| self.machine.name(state, place, origin));
        }
        for (index, step) in self.listing.steps.iter().enumerate().skip(start) {
            match &step.what {
                Listed::Label(label) => {
                    paths.merge();
                    if let Some(state) = paths.current.filter(|_| self.facts.cut_off.binary_search(label).is_err()) {
                        visit(Event::Jump(*label, &state));
                    }
                    return;
                }
                Listed::Assembly => {
                    paths.merge();
                    let Some(state) = &mut paths.current else { continue };
                    visit(Event::Before(index, state));
                    // It leaves the frame as it was. What it destroys, the prologue has saved if it had to.
                    state.forget(self.facts.assembly_writes);
                }
                Listed::Inst(inst) => {
                    self.assume(&mut paths, inst);
                    let Some(state) = &mut paths.current else { continue };
                    let sightings = self.sightings(step.source, inst);
                    self.sight(state, sightings, false);
                    self.facts
                        .expiries
                        .get(&step.source)
                        .into_iter()
                        .flatten()
                        .for_each(|&origin| state.expire(origin));
                    visit(Event::Before(index, state));
                    let allocates = self.facts.allocations.binary_search(&step.source).is_ok();
                    self.machine.execute(state, inst, allocates.then_some(step.source));
                    if !model.target[inst.instruction].effects.jumps {
                        self.sight(state, sightings, true);
                    }
                    if let Some((sign, check)) = self.facts.guard.signing {
                        state.is_signed = inst.instruction == sign || state.is_signed && inst.instruction != check;
                    }
                    if paths.other.is_some() && model.target[inst.instruction].writes.intersects(model.flags) {
                        paths.merge();
                    }
                }
                Listed::Transfer { inst, ends } => {
                    let Some(state) = &mut paths.current else { continue };
                    let tail = self.outline(inst).filter(|&outline| self.outlines[outline].is_tail && self.depth == 0);
                    match tail {
                        Some(outline) => visit(Event::Continues(outline, state)),
                        None => self.transfer(index, state, inst, *ends, visit),
                    }
                    self.sight(state, self.sightings(step.source, inst), true);
                    if (*ends || tail.is_some()) && (inst.predicate.is_none() || paths.other.is_some()) {
                        paths.current = None;
                    }
                }
            }
        }
        paths.merge();
        paths.current.iter().for_each(|state| visit(Event::RunsOn(state)));
    }

    fn sightings(&self, source: u32, inst: &Inst) -> &[(bool, Reg, Origin)] {
        self.facts.sightings.get(&Facts::key(source, inst)).map_or(&[], |all| all)
    }

    fn sight(&self, state: &mut State, sightings: &[(bool, Reg, Origin)], is_after: bool) {
        sightings
            .iter()
            .filter(|each| each.0 == is_after)
            .for_each(|each| self.machine.name(state, Ok(each.1), each.2));
    }

    /// Makes current the path on which an instruction runs.
    fn assume(&self, paths: &mut Paths, inst: &Inst) {
        let target = self.machine.model.target;
        match (inst.predicate, &mut paths.other) {
            (None, None) => {}
            (None, Some(_)) if target.prefixes.iter().any(|prefix| prefix.instruction == inst.instruction) => {}
            (None, Some(_)) => paths.merge(),
            (Some(wanted), Some((assumed, _))) if wanted == *assumed => {}
            (Some(wanted), Some((assumed, other))) if wanted == target[*assumed].inverse => {
                *assumed = wanted;
                std::mem::swap(&mut paths.current, other);
            }
            (Some(wanted), _) => {
                paths.merge();
                paths.other = Some((wanted, paths.current.clone()));
            }
        }
    }

    fn outline(&self, inst: &Inst) -> Option<usize> {
        let Referent::Symbol(symbol) = inst.reference?.to else { return None };
        index_of(self.outlines, symbol)
    }

    fn transfer(&self, index: usize, state: &mut State, inst: &Inst, ends: bool, visit: &mut dyn FnMut(Event)) {
        let (model, to) = (self.machine.model, inst.reference.map(|reference| reference.to));
        let outline = self.outline(inst);
        let link = match model.target[inst.instruction].role {
            Role::SecondCall { link, .. } => link,
            _ => model.target.frame.return_column().unwrap_or(model.stack_pointer()),
        };
        match (to, model.target[inst.instruction].role) {
            // Its meaning is what the routine does.
            _ if model.target[inst.instruction].routine.is_some() => {
                self.machine.execute(state, inst, None);
                if ends {
                    visit(Event::Leaves(state));
                }
            }
            (Some(Referent::Label(label)), _) => visit(Event::Jump(label, state)),
            (Some(Referent::Table(table)), _) => {
                self.listing.tables[table as usize].iter().for_each(|&label| visit(Event::Jump(label, state)));
            }
            (_, Role::Call { .. } | Role::CallIndirect { .. } | Role::SecondCall { .. }) => {
                visit(Event::Calling(index, outline.map(|outline| (outline, link)), state));
                // Outlined code may be stopped in before it has changed anything.
                let mut during = outline.map(|_| state.clone());
                self.call(state, outline);
                during.iter_mut().for_each(|during| _ = during.join(state));
                visit(Event::Returned(index, during.as_ref().unwrap_or(state)));
            }
            _ if !ends => {}
            // An outlined function that ends in a call jumps instead, and lets the callee return for it.
            (Some(Referent::Symbol(_)), _) if self.depth > 0 => {
                self.call(state, outline);
                visit(Event::Leaves(state));
            }
            (_, Role::JumpIndirect { target }) if self.depth > 0 => {
                if model.roles.second_call.is_none_or(|second| second.1 != inst.register(target)) {
                    self.call(state, None);
                }
                visit(Event::Leaves(state));
            }
            // A jump that has let go of the frame is a return or a tail call.
            (_, Role::JumpIndirect { .. }) if !self.facts.has_frame || self.machine.stack_pointer(state) != Some(0) => {
                visit(Event::Computed(state));
            }
            _ => visit(outline.map_or(Event::Leaves(state), |outline| Event::Continues(outline, state))),
        }
    }

    fn call(&self, state: &mut State, outline: Option<usize>) {
        let mut after = None;
        if let Some(outline) = outline.filter(|_| self.depth < MAX_DEPTH) {
            let floor = self.machine.stack_pointer(state).unwrap_or(i64::MIN).max(self.machine.floor);
            let (machine, listing) = (Machine { floor, ..self.machine }, self.outlines[outline].listing);
            let inner =
                Flow { machine, listing, facts: &Facts::default(), outlines: self.outlines, depth: self.depth + 1 };
            let mut onward = None;
            inner.walk(state.clone(), &mut |event| match event {
                Event::Leaves(state) => _ = merge(&mut after, state),
                Event::RunsOn(state) => _ = merge(&mut onward, state),
                _ => {}
            });
            if let Some((mut state, next)) = onward.zip(self.outlines[outline].runs_into) {
                Flow { machine, ..*self }.call(&mut state, index_of(self.outlines, next));
                merge(&mut after, &state);
            }
        }
        let model = self.machine.model;
        match after {
            // It gives back the stack and the base pointer, even where it is not known where it has kept them.
            Some(after) if self.machine.stack_pointer(state).is_none() => {
                let base = self.facts.base_pointer.unwrap_or(model.target.frame.base_pointer);
                let kept = state.read(base).filter(|_| after.read(base).is_none());
                *state = after;
                state.values.extend(kept.map(|value| (base, value)));
            }
            Some(after) => *state = after,
            None => {
                if let Some(back) = model.roles.ret.filter(|_| model.return_bytes() > 0) {
                    self.machine.execute(state, &Inst::new(back), None);
                }
                let known = state.values.iter().fold(state.intact, |all, entry| all | RegSet::of(entry.0));
                let counter = model.target.frame.return_column().filter(|_| model.link.is_empty());
                let kept = model.preserved | model.units(model.stack_pointer()) | counter.into_iter().collect();
                let listed = |register: &Reg| {
                    !model.link.contains(*register) && model.convention.callee_saved.contains(register)
                };
                state
                    .forget(known.iter().filter(|each| !model.units(*each).is_subset(kept) && !listed(each)).collect());
            }
        }
    }
}
