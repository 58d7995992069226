//! Decodes the instructions from an address up to the next jump, and translates them together.
//!
//! A block never ends among the instructions that a prefix covers, or before a jump's delay slots. So nothing but
//! registers and memory is carried from one block to the next.

use crate::event::{Event, Fault};
use crate::graph::{Id, ONE, ZERO};
use crate::meaning::{Addresses, Mode, translate};
use crate::memory::Memory;
use crate::micro::{Code, Slots};
use crate::program::Program;
use crate::schedule::{Constants, MOST_NODES, Schedule, schedule};
use crate::state::State;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use tdl_tables::{ConditionId, InstructionId, OperandKind, RegSet, Target};
use tdlc_machine::{Decoded, Decoder, Inst};

/// A block ends at the first chance after this many nodes, which leaves ample room for a group that cannot be cut.
const ENOUGH_NODES: usize = 1000;

/// The most instructions that may follow one another with no place to cut between them.
const LONGEST_GROUP: usize = 64;

/// One instruction of a block.
pub(crate) struct Step {
    pub address: u64,
    /// None, if the bytes there are no instruction.
    pub decoded: Option<Decoded>,
    pub cycles: u32,
    predicate: Option<ConditionId>,
}

pub(crate) struct Block {
    pub steps: Vec<Step>,
    pub schedule: Schedule,
    pub events: Vec<Event>,
    /// Where it goes on if it does not jump.
    pub end: u64,
    /// The address of its last instruction that may jump, or else of its last one.
    pub last_jump: u64,
    /// Its only jump is the one that the processor makes by itself at the end of a loop.
    pub repeats: bool,
    pub runs: u64,
    pub jumps: u64,
}

pub(crate) struct Translator<'a> {
    pub decoder: &'a Decoder,
    pub program: &'a Program<'a>,
    pub mode: Mode,
    pub constants: Constants,
    /// The addresses at which hardware loops have been told to end, with the instructions that run there.
    pub loop_ends: FxHashMap<u64, InstructionId>,
}

impl Translator<'_> {
    /// The block at an address, cut off after `limit` instructions. One that is cut off may not be followed.
    pub fn block(&mut self, start: u64, limit: u64, memory: &Memory, slots: &mut Slots) -> Block {
        let target = self.decoder.subtarget.target;
        let (mut state, mut steps, mut end, mut last_jump) = (State::new(target), Vec::new(), start, None);
        let mut repeats = false;
        while state.jumped == ZERO && !state.has_stopped && state.graph.nodes.len() + steps.len() < ENOUGH_NODES {
            let mut group = self.group(end, memory);
            let ends: Vec<_> = group.iter().map(|step| step.end(target)).collect();
            group.truncate(usize::try_from(limit - steps.len() as u64).unwrap_or(usize::MAX));
            // After a jump and its slots, the rest of a prefix's instructions run only if it was not taken.
            let mut takes_effect = VecDeque::new();
            let (mut guard, mut late) = (ONE, Vec::new());
            for (index, step) in group.into_iter().enumerate() {
                while let Some((_, jumped)) = takes_effect.pop_front_if(|jump: &mut (usize, _)| jump.0 < index) {
                    guard = state.graph.not(jumped);
                }
                let last = index + step.decoded.map_or(0, |it| usize::from(target[it.inst.instruction].delay_slots));
                let skips = step.decoded.is_some_and(|it| target[it.inst.instruction].skips);
                let before = (state.jumped, state.destination);
                state.step = steps.len() as u16;
                if let Some(decoded) = step.decoded {
                    let (reads, writes) = decoded.inst.units(target);
                    if late.iter().any(|&(until, units): &(usize, RegSet)| index <= until && units.intersects(reads)) {
                        state.event(Event::Stop(Fault::TooSoon), [ZERO; 2], guard);
                    }
                    late.push((index + usize::from(target[decoded.inst.instruction].result_delay), writes));
                    self.note_loop(&decoded, step.address);
                }
                self.add(&mut state, &step, ends[(last + usize::from(skips)).min(ends.len() - 1)], guard, memory);
                if before != (state.jumped, state.destination) {
                    takes_effect.push_back((last, state.jumped));
                    last_jump = Some(step.address);
                }
                end = ends[index];
                steps.push(step);
            }
            if let Some((&ending, last)) = self.loop_ends.get(&end).zip(steps.last().and_then(|step| step.decoded)) {
                repeats = state.jumped == ZERO;
                self.end_loop(&mut state, Decoded { inst: Inst::new(ending), ..last }, end);
                break;
            }
            if steps.len() as u64 == limit {
                break;
            }
        }
        if state.graph.nodes.len() > MOST_NODES {
            state = State::new(target);
            state.event(Event::Stop(Fault::TooIntricate), [ZERO; 2], ONE);
        }
        if let Some(pipeline) = self.decoder.subtarget.pipeline(None) {
            let goes_back = |step: &Step| {
                step.decoded.is_some_and(|it| {
                    let label = target[it.inst.instruction]
                        .operands
                        .iter()
                        .position(|operand| operand.kind == OperandKind::Label);
                    label.and_then(|label| it.address(target, label as u8, step.address)) == Some(start)
                })
            };
            let is_loop = repeats || steps.last().is_some_and(goes_back);
            let decoded = steps.iter_mut().filter_map(|step| Some((step.decoded?.inst, &mut step.cycles)));
            crate::stalls::time(&mut decoded.collect::<Vec<_>>(), target, pipeline, is_loop);
        }
        let schedule = schedule(&state, &mut self.constants, slots);
        let last_jump = last_jump.or(steps.last().map(|step| step.address)).unwrap_or(start);
        Block { steps, schedule, events: state.events, end, last_jump, repeats, runs: 0, jumps: 0 }
    }

    fn note_loop(&mut self, decoded: &Decoded, here: u64) {
        let target = self.decoder.subtarget.target;
        let instruction = &target[decoded.inst.instruction];
        let Some(label) = instruction
            .operands
            .iter()
            .position(|it| it.kind == OperandKind::Label)
            .filter(|_| !instruction.effects.jumps)
        else {
            return;
        };
        let ending = target
            .instructions
            .iter()
            .position(|it| it.runs_at.is_some_and(|register| instruction.writes.contains(register)));
        self.loop_ends
            .extend(decoded.address(target, label as u8, here).zip(ending.map(|index| InstructionId(index as u16))));
    }

    /// Runs an instruction that has no bits, if its register still holds the address that the block has come to.
    fn end_loop(&self, state: &mut State, ending: Decoded, here: u64) {
        let target = state.target;
        let Some(register) = target[ending.inst.instruction].runs_at else { return };
        let [watched, _] = state.read(register);
        let is_here = state.graph.with_constant(Code::Eq, 64, watched, here >> target.code_shift());
        let goes_on = state.graph.not(state.jumped);
        let guard = state.graph.both(is_here, goes_on);
        translate(state, self.mode, &ending, Addresses { here, next: here }, None, guard);
    }

    fn add(&self, state: &mut State, step: &Step, next: u64, guard: Id, memory: &Memory) {
        let Some(decoded) = &step.decoded else {
            let fault = if memory.bytes_at(step.address).is_empty() { Fault::NoCode } else { Fault::Illegal };
            return state.event(Event::Stop(fault), [ZERO; 2], guard);
        };
        if self.mode.traces {
            state.event(Event::Begins, [ZERO; 2], guard);
        }
        // The library's atomic operations mask interrupts, of which there are none here.
        let function = self.program.function_at(step.address);
        let skips_unstated =
            function.is_some_and(|it| it.name.starts_with("__atomic_") || it.name.starts_with("__sync_"));
        translate(
            state,
            Mode { skips_unstated, ..self.mode },
            decoded,
            Addresses { here: step.address, next },
            step.predicate,
            guard,
        );
    }

    /// An instruction, with those that it covers and those in its delay slots.
    fn group(&self, mut address: u64, memory: &Memory) -> Vec<Step> {
        let subtarget = self.decoder.subtarget;
        let target = subtarget.target;
        let (mut group, mut predicates, mut wanted) = (Vec::new(), VecDeque::new(), 1);
        while group.len() < wanted {
            let predicate = predicates.pop_front();
            let decoded = self.decoder.decode(memory.bytes_at(address), predicate);
            let mut step =
                Step { address, decoded: decoded.filter(|_| group.len() < LONGEST_GROUP), cycles: 0, predicate };
            wanted = step.decoded.map_or(0, |decoded| {
                let instruction = &target[decoded.inst.instruction];
                let operands = instruction.operands.iter().zip(decoded.inst.operands);
                let lists = operands.filter(|(operand, _)| matches!(operand.kind, OperandKind::List(_)));
                let registers: u32 = lists.map(|(_, mask)| mask.count_ones()).sum();
                step.cycles = subtarget.cycles(decoded.inst.instruction) + registers;
                predicates.extend(decoded.covers(target));
                wanted.max(
                    group.len()
                        + 1
                        + predicates.len().max(
                            instruction.delay_slots.max(instruction.skips.into()).max(instruction.result_delay).into(),
                        ),
                )
            });
            address = step.end(target);
            group.push(step);
        }
        group
    }
}

impl Step {
    fn end(&self, target: &Target) -> u64 {
        self.address.wrapping_add(self.decoded.map_or(0, |decoded| decoded.form.bytes.into()))
            & target.link_address().mask()
    }
}
