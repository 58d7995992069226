//! Works out, for every instruction, where the caller's frame and registers are.
//!
//! Passes move and merge prologues and epilogues freely, so no note made with the frame would survive them. Instead the
//! final instructions are simulated by their meanings ([`state`]) along the flow graph ([`flow`]). The result is
//! written as DWARF's call-frame information ([`frames`]), or as the opcodes of an unwind index ([`index`]).

pub mod exceptions;
mod facts;
mod flow;
mod found;
pub mod frames;
pub mod index;
mod state;

pub use facts::{Facts, Subject};
pub use found::{Argument, Found, Point, Site};
pub use state::Origin;

use crate::ir::frame::KeptRegisters;
use found::Finder;

use crate::workers::Workers;
use flow::{Event, Flow};
use smallvec::SmallVec;
use state::{Machine, State, Value};
use tdl_tables::{Guard, Reg, RegSet};
use tdlc_ir::{Body, Callee, FunctionFlags, InstructionId, Opcode};
use tdlc_machine::Listed;

/// Whether a function may need an unwind table, as far as its header tells.
pub fn may_want_table(flags: FunctionFlags) -> bool {
    flags.contains(FunctionFlags::UWTABLE) || !flags.contains(FunctionFlags::NOUNWIND)
}

/// Whether a function asks for an unwind table, or an exception may pass through it.
pub fn wants_table(flags: FunctionFlags, body: &Body) -> bool {
    let calls = |id: InstructionId| match body[id].opcode {
        Opcode::Call(call) => matches!(body.call(call).callee, Callee::Direct(_) | Callee::Indirect(_)),
        _ => false,
    };
    may_want_table(flags)
        && (flags.contains(FunctionFlags::UWTABLE)
            || (0..body.instruction_count() as u32).map(InstructionId).any(calls))
}

/// Where the caller's value of a register is, if not in that register.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    /// At this offset from the frame's address, which is the stack pointer on entry.
    Saved(i64),
    In(Reg),
    Lost,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rules {
    /// The frame's address is this register plus this offset.
    pub base: Option<(Reg, i64)>,
    /// In the order of the registers.
    pub moved: SmallVec<[(Reg, Rule); 4]>,
    pub is_signed: bool,
}

/// What is known of one function. Each list is in order of offset, and has an entry where something changes.
pub struct Unwinding {
    /// The register that brings the return address.
    pub link: Reg,
    /// What the call has put on the stack, where there is no link register.
    pub pushed: tdl_tables::StackStep,
    pub guard: Guard,
    pub rows: Vec<(u32, Rules)>,
    /// The offset of each call.
    pub calls: Vec<u32>,
    pub sites: Vec<Site>,
    /// For each of [`Facts::followed`].
    pub found: Vec<Vec<(Point, Option<Found>)>>,
    /// The states in which it enters outlined functions.
    entries: Vec<(usize, State)>,
}

/// An outlined function may begin in the middle of a frame, so it starts from what all that enter it agree on.
pub fn analyse(subjects: &[Subject], workers: &Workers) -> Vec<Unwinding> {
    let (own, made) = subjects.split_at(subjects.partition_point(|subject| subject.facts.is_some()));
    let one = |subject: &Subject| simulate(subject, made, None);
    let mut all: Vec<Unwinding> = workers.map(own.len(), |index| one(&own[index]));
    let mut entries: Vec<(usize, State)> = all.iter_mut().flat_map(|each| std::mem::take(&mut each.entries)).collect();
    let (mut states, mut results) = (vec![None; made.len()], Vec::from_iter(made.iter().map(|_| None)));
    while !entries.is_empty() {
        let changed = entries.drain(..).filter(|(index, state)| flow::merge(&mut states[*index], state));
        for index in changed.map(|entry| entry.0).collect::<std::collections::BTreeSet<usize>>() {
            let result = results[index].insert(simulate(&made[index], made, states[index].clone()));
            entries.append(&mut result.entries);
        }
    }
    all.extend(results.into_iter().zip(made).map(|(result, subject)| result.unwrap_or_else(|| one(subject))));
    all
}

fn simulate(subject: &Subject, outlines: &[Subject], entry: Option<State>) -> Unwinding {
    let (model, none) = (subject.model, Facts::default());
    let (facts, frame, steps) = (subject.facts.unwrap_or(&none), &model.target.frame, &subject.listing.steps);
    let link = entry.as_ref().map_or(frame.return_column().unwrap_or(frame.stack_pointer), |entry| entry.link);
    let (usual, KeptRegisters { registers: kept, bits: kept_bits }) =
        (model.kept(None).registers, model.kept(facts.kept));
    let (kept, stack) = (kept | facts.spared | RegSet::of(link), RegSet::of(frame.stack_pointer));
    let (mut bits, mut followed) = ([model.word.bits; 128], kept | stack);
    kept.iter().for_each(|register| bits[register.index()] = model.saved_type(register, kept_bits).bits);
    for &(origin, width) in &facts.followed {
        if let Origin::Entry(register) = origin {
            bits[register.index()] = if kept.contains(register) { bits[register.index()] } else { width };
            followed.insert(register);
        }
    }
    let is_written = |register: &Reg| facts.written.is_none_or(|written| written.intersects(model.units(*register)));
    // Outlining adds calls to a function that has made none.
    let saveable = kept.iter().filter(is_written).chain([link]).collect();
    let machine = Machine { model, bits: &bits, saveable, kept, spills: &facts.spills, floor: i64::MIN };

    let mut finder = Finder::new(model, &facts.followed);
    let mut out = Unwinding {
        link,
        pushed: model.return_address,
        guard: facts.guard,
        rows: Vec::new(),
        calls: Vec::new(),
        sites: Vec::new(),
        found: Vec::new(),
        entries: Vec::new(),
    };
    let flow = Flow { machine, listing: subject.listing, facts, outlines, depth: 0 };
    flow.walk(entry.unwrap_or_else(|| State::on_entry(followed, link)), &mut |event| match event {
        Event::Before(index, state) => {
            let (offset, mut rules) = (steps[index].offset, rules(&machine, state, kept, facts));
            // The rules at a call also serve while it runs, when only a copy of the return address is left.
            if matches!(steps[index].what, Listed::Inst(inst) if model.target[inst.instruction].writes.intersects(model.units(link)))
                && rules.moved.iter().all(|entry| entry.0 != link)
                && let Some(copy) = state.values.iter().find(|entry| entry.0 != link && entry.1 == Value::From(Origin::Entry(link), 0))
            {
                rules.moved.insert(rules.moved.partition_point(|entry| entry.0 < link), (link, Rule::In(copy.0)));
            }
            out.rows.pop_if(|last| last.0 == offset);
            if out.rows.last().is_none_or(|last| last.1 != rules) {
                out.rows.push((offset, rules));
            }
            finder.look(Point { offset, early: false }, state);
        }
        Event::Calling(index, outline, state) => {
            out.sites.extend(Site::new(&machine, facts, &steps[index], state));
            let last = steps[..index].iter().rfind(|step| matches!(step.what, Listed::Inst(_)));
            out.calls.extend(last.map(|step| step.offset));
            out.entries.extend(outline.map(|(outline, link)| (outline, State::on_entry(usual | stack, link))));
        }
        Event::Returned(index, state) => finder.look(Point { offset: steps[index].offset, early: true }, state),
        Event::Continues(outline, state) => out.entries.push((outline, state.clone())),
        Event::RunsOn(state) => {
            let next = subject.runs_into.and_then(|symbol| flow::index_of(outlines, symbol));
            out.entries.extend(next.map(|outline| (outline, state.clone())));
        }
        _ => {}
    });
    Unwinding { found: finder.changes, ..out }
}

fn rules(machine: &Machine, state: &State, kept: RegSet, facts: &Facts) -> Rules {
    let (model, frame) = (machine.model, &machine.model.target.frame);
    let choices = [frame.stack_pointer, frame.base_pointer, frame.frame_pointer];
    let others = state.values.iter().map(|entry| entry.0);
    let mut choices = facts.base_pointer.into_iter().chain(choices).chain(others);
    let base = choices.find_map(|each| Some((each, machine.on_stack(state.read(each))?.wrapping_neg())));
    // Outlined code may hold an `alloca` of its caller's, which then finds its frame without the stack pointer.
    let base = base.or((facts.written.is_none() && state.saves.is_empty()).then_some((frame.stack_pointer, 0)));
    let saved: RegSet = state.saves.iter().map(|entry| entry.0).collect();
    let rule = |register: Reg| {
        let copy = || {
            let holders = state.values.iter().filter(|entry| entry.1 == Value::From(Origin::Entry(register), 0));
            let holders =
                state.intact.contains(register).then_some(register).into_iter().chain(holders.map(|entry| entry.0));
            holders.min_by_key(|&holder| !model.preserved.intersects(model.units(holder))).map_or(Rule::Lost, Rule::In)
        };
        let save = state.saves.iter().find(|entry| entry.0 == register);
        (register, save.map_or_else(copy, |entry| Rule::Saved(entry.1)))
    };
    let moved = match base {
        Some(_) => ((kept - state.intact) | saved).iter().map(rule).collect(),
        None => [(state.link, Rule::Lost)].into_iter().collect(),
    };
    Rules { base, moved, is_signed: state.is_signed }
}
