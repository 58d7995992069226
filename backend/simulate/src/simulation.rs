//! Runs a program block by block, and translates each when it is first reached.

use crate::block::{Block, Translator};
use crate::event::{End, Fault, Host};
use crate::execute::Machine;
use crate::meaning::Mode;
use crate::memory::Memory;
use crate::outside::Outside;
use crate::program::Program;
use crate::report::{Outcome, Tally};
use crate::{micro, report, state};
use rustc_hash::FxHashMap;
use tdl_tables::{Subtarget, holding};
use tdlc_machine::Decoder;

/// How many blocks can be found without hashing.
const RECENT_BLOCKS: usize = 1 << 12;

#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    /// The most instructions to run.
    pub step_limit: Option<u64>,
    pub traces: bool,
}

struct Simulation<'a> {
    machine: Machine<'a>,
    translator: Translator<'a>,
    code_alignment: u64,
    blocks: Vec<Block>,
    by_address: FxHashMap<u64, usize>,
    /// An address and its block, at a place that the address gives.
    recent: Box<[Option<(u64, usize)>]>,
    /// What the blocks that are no longer kept have cost.
    tally: Tally,
}

/// The error says why the program cannot be loaded.
pub fn simulate(
    subtarget: Subtarget,
    program: &Program,
    settings: Settings,
    host: &mut dyn Host,
) -> Result<Outcome, String> {
    let (target, tuning) =
        (subtarget.target, subtarget.pipeline(None).map_or(subtarget.tuning(), |it| it.tune(subtarget.tuning())));
    let decoder = Decoder::new(subtarget);
    let mut slots: Box<micro::Slots> = vec![0; 1 << 16].try_into().expect("it has the length");
    let address_mask = target.link_address().mask();
    state::preset(
        target,
        target.frame.stack_pointer,
        program.stack_top.unwrap_or(0).wrapping_sub(subtarget.return_address().gap.into()) & target.word().mask(),
        &mut slots,
    );
    let mode = Mode { allows_misaligned: tuning.misaligned_access, traces: settings.traces, skips_unstated: false };
    let mut simulation = Simulation {
        machine: Machine {
            slots,
            memory: Memory::new(program)?,
            address_mask,
            outside: Outside::new(target, program, host),
        },
        translator: Translator {
            decoder: &decoder,
            program,
            mode,
            constants: Default::default(),
            loop_ends: Default::default(),
        },
        code_alignment: holding(target.code_alignment, subtarget.features)
            .next()
            .map_or(1, |&bytes| bytes.max(1).into()),
        blocks: Vec::new(),
        by_address: FxHashMap::default(),
        recent: vec![None; RECENT_BLOCKS].into(),
        tally: Tally::new(tuning.taken_branch),
    };
    let (end, address) = simulation.run(program.entry, settings.step_limit.unwrap_or(u64::MAX));
    _ = simulation.machine.outside.end_line();
    simulation.forget_blocks();
    Ok(simulation.tally.outcome(program, end, report::message(&decoder, program, &simulation.machine, end, address)))
}

impl Simulation<'_> {
    /// Why it stopped, and at which instruction.
    fn run(&mut self, mut address: u64, mut steps_left: u64) -> (End, u64) {
        let mut came_from = address;
        loop {
            if self.machine.memory.code_changed {
                self.forget_blocks();
            }
            let place = (address >> self.code_alignment.trailing_zeros()) as usize % RECENT_BLOCKS;
            let index = match self.recent[place] {
                Some((start, index)) if start == address => index,
                _ => {
                    let Some(index) = self.find(address) else {
                        return (End::Fault(Fault::Jump { to: address }), came_from);
                    };
                    self.recent[place] = Some((address, index));
                    index
                }
            };
            let block = &mut self.blocks[index];
            let Some(left) = steps_left.checked_sub(block.steps.len() as u64) else {
                return self.finish(address, steps_left);
            };
            if let Err((step, end)) = self.machine.execute(block) {
                self.tally.add_steps(&block.steps[..=step], 1);
                return (end, block.steps[step].address);
            }
            let slots = &self.machine.slots;
            let jumped = slots[usize::from(block.schedule.jumped)];
            address = if jumped != 0 { slots[usize::from(block.schedule.destination)] } else { block.end };
            (block.runs, block.jumps) = (block.runs + 1, block.jumps + jumped);
            (came_from, steps_left) = (block.last_jump, left);
        }
    }

    #[inline(never)]
    fn find(&mut self, address: u64) -> Option<usize> {
        if let Some(&index) = self.by_address.get(&address) {
            return Some(index);
        }
        if !address.is_multiple_of(self.code_alignment) || self.machine.memory.bytes_at(address).is_empty() {
            return None;
        }
        let block = self.translate(address, u64::MAX);
        self.machine.memory.watch(address..block.end);
        self.by_address.insert(address, self.blocks.len());
        self.blocks.push(block);
        Some(self.blocks.len() - 1)
    }

    fn translate(&mut self, address: u64, limit: u64) -> Block {
        if self.translator.constants.is_full() {
            self.forget_blocks();
        }
        let known = self.translator.loop_ends.len();
        let block = self.translator.block(address, limit, &self.machine.memory, &mut self.machine.slots);
        if self.translator.loop_ends.len() == known {
            return block;
        }
        // An earlier block may run past the new end.
        self.forget_blocks();
        self.translate(address, limit)
    }

    /// Runs the part of a block that the step limit leaves.
    #[cold]
    fn finish(&mut self, address: u64, steps_left: u64) -> (End, u64) {
        let block = self.translate(address, steps_left);
        let (count, end, address) = match self.machine.execute(&block) {
            Ok(()) => (block.steps.len(), End::StepLimit, block.end),
            Err((step, end)) => (step + 1, end, block.steps[step].address),
        };
        self.tally.add_steps(&block.steps[..count], 1);
        (end, address)
    }

    #[cold]
    fn forget_blocks(&mut self) {
        for block in self.blocks.drain(..) {
            self.tally.add_block(&block);
        }
        self.by_address.clear();
        self.recent.fill(None);
        self.translator.constants = Default::default();
        self.machine.memory.forget_code();
    }
}
