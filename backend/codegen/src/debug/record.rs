//! What is kept of a function, from its IR and its frame, to describe it once its code is final.
//!
//! Every instruction carries the offset in the input of what it came from, with or without `-g`.

use super::sightings::add_sightings;
use super::timeline::Program;
use crate::debug::unwind::{Facts, Origin};
use crate::ir::exceptions::{CallSite, Exceptions};
use crate::ir::lir::{INCOMING, SlotId};
use crate::ir::physical::{Function, Liveness};
use crate::ir::variables::{Assignment, Join, Maker, Term, Variables};
use crate::model::Model;
use tdl_tables::Type;
use tdlc_ir::{Body, InstructionId, MetadataId};
use tdlc_machine::Label;

pub struct Record {
    pub facts: Facts,
    pub wants_table: bool,
    pub exceptions: Option<(Box<Exceptions>, Vec<CallSite>)>,
    pub locals: Locals,
    /// The source and the `!DILocation` of each instruction of the input that has one, in order.
    pub locations: Vec<(u32, MetadataId)>,
}

#[derive(Default)]
pub struct Locals {
    pub assignments: Vec<Assignment>,
    pub terms: Vec<Term>,
    pub names: Vec<(Maker, Type)>,
    pub program: Program,
    /// Of each slot that exists, from the frame's address.
    pub offsets: Vec<Option<i64>>,
    pub slot_alignment: u32,
    /// How far above the stack pointer a dynamic `alloca` lies.
    pub outgoing_bytes: u32,
    pub makes_tail_calls: bool,
}

impl Record {
    pub fn new(function: &Function, liveness: &Liveness, body: &Body, model: &Model, mut facts: Facts) -> Record {
        let (frame, mut locals) = (&function.frame, Locals::default());
        if let Some(variables) = &frame.variables {
            let offset_of = |slot: usize| Some(frame.offsets[slot]? - frame.offsets[INCOMING.index()]?);
            locals = Locals {
                assignments: variables.assignments.clone(),
                terms: variables.terms.clone(),
                names: variables.names.clone(),
                program: Program::new(body, variables),
                offsets: (0..frame.offsets.len()).map(offset_of).collect(),
                slot_alignment: model.slot_alignment(frame),
                makes_tail_calls: variables.makes_tail_calls,
                outgoing_bytes: frame.calls.outgoing_bytes.next_multiple_of(model.convention.stack_alignment.into()),
            };
            facts.spills = locals.offsets.iter().skip(frame.first_spill).copied().flatten().collect();
            facts.spills.sort_unstable();
            follow(&mut facts, variables);
            add_sightings(&mut facts, function, variables, model);
            // A move that no instruction has needed may be gone.
            let place = |join: &Join| match join.place {
                Ok(register) => {
                    liveness.live_in[join.block.index()].intersects(model.units(register)).then_some(Ok(register))
                }
                Err(SlotId(slot)) => (*locals.offsets.get(slot as usize)?).map(Err),
            };
            for (join, place) in variables.joins.iter().filter_map(|join| Some((join, place(join)?))) {
                let origin = facts.followed[join.name as usize].0;
                facts.joins.entry(Label(join.block.0)).or_default().push((place, origin));
            }
        }
        let instructions = (0..body.instruction_count() as u32).map(|id| &body[InstructionId(id)]);
        let mut locations: Vec<_> = instructions.filter_map(|it| Some((it.offset, it.debug_location?))).collect();
        let copied =
            frame.variables.iter().flat_map(|variables| &variables.copy_sources).filter_map(|(&own, (source, _))| {
                Some((own, locations[locations.binary_search_by_key(source, |entry| entry.0).ok()?].1))
            });
        locations.extend(copied.collect::<Vec<_>>());
        locations.sort_by_key(|entry| entry.0);
        Record { facts, wants_table: frame.entry.unwinds, exceptions: None, locals, locations }
    }

    /// For a function whose code has gone to another, and its frame and variables with that.
    pub fn hollow(&mut self) {
        (self.facts, self.locals) = Default::default();
    }
}

fn follow(facts: &mut Facts, variables: &Variables) {
    for (name, &(maker, ty)) in (0..).zip(&variables.names) {
        let origin = match maker {
            Maker::Code => Origin::Named(name, ty.bits),
            Maker::Argument(register) => Origin::Entry(register),
            Maker::Allocation(source) => {
                facts.allocations.push(source);
                Origin::Allocation(source)
            }
        };
        facts.followed.push((origin, ty.bits));
    }
    facts.allocations.sort_unstable();
    let headers: rustc_hash::FxHashMap<_, _> = variables.rotated.iter().copied().collect();
    for (join, source) in variables.joins.iter().filter_map(|join| Some((join, *headers.get(&join.block)?))) {
        facts.expiries.entry(source).or_default().push(facts.followed[join.name as usize].0);
    }
}
