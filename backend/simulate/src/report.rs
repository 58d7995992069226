//! What a run cost, and why it ended, in words.
//!
//! While a program runs, only the runs and the jumps of each block are counted. They are shared out afterwards.

use crate::block::{Block, Step};
use crate::event::{End, Fault};
use crate::execute::Machine;
use crate::program::Program;
use crate::state::peek;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use tdlc_machine::Decoder;

/// A stray access below the stack is taken for one to a frame if it is within this many bytes of the stack pointer.
const NEAR_THE_STACK_POINTER: u64 = 4096;

#[derive(Clone, Debug)]
pub struct Outcome {
    pub end: End,
    /// What happened and where, unless the program exited.
    pub message: Option<String>,
    pub instructions: u64,
    pub cycles: u64,
    /// The functions that ran, dearest first.
    pub profile: Vec<Share>,
}

/// What ran in one function, without what it called.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Share {
    /// None for the code that lies in no function.
    pub function: Option<String>,
    pub instructions: u64,
    pub cycles: u64,
}

pub(crate) struct Tally {
    taken_branch: u64,
    /// The runs and the cycles of the instruction at each address.
    costs: FxHashMap<u64, (u64, u64)>,
}

impl Tally {
    pub fn new(taken_branch: u8) -> Tally {
        Tally { taken_branch: taken_branch.into(), costs: FxHashMap::default() }
    }

    pub fn add_steps(&mut self, steps: &[Step], runs: u64) {
        for step in steps.iter().filter(|step| step.decoded.is_some()) {
            let cost = self.costs.entry(step.address).or_default();
            *cost = (cost.0 + runs, cost.1 + runs * u64::from(step.cycles));
        }
    }

    pub fn add_block(&mut self, block: &Block) {
        self.add_steps(&block.steps, block.runs);
        self.costs.entry(block.last_jump).or_default().1 +=
            if block.repeats { 0 } else { block.jumps * self.taken_branch };
    }

    pub fn outcome(&self, program: &Program, end: End, message: Option<String>) -> Outcome {
        let mut shares = BTreeMap::new();
        for (&address, &(instructions, cycles)) in self.costs.iter().filter(|(_, cost)| cost.0 > 0) {
            let function = program.function_at(address);
            let share = shares.entry(function.map(|function| function.start)).or_insert_with(|| Share {
                function: function.map(|function| function.name.clone()),
                ..Share::default()
            });
            (share.instructions, share.cycles) = (share.instructions + instructions, share.cycles + cycles);
        }
        let mut profile: Vec<Share> = shares.into_values().collect();
        profile.sort_by_key(|share| std::cmp::Reverse(share.cycles));
        let instructions = profile.iter().map(|share| share.instructions).sum();
        Outcome { end, message, instructions, cycles: profile.iter().map(|share| share.cycles).sum(), profile }
    }
}

/// Why a program ended at an address, unless it exited.
pub(crate) fn message(
    decoder: &Decoder,
    program: &Program,
    machine: &Machine,
    end: End,
    address: u64,
) -> Option<String> {
    let (target, place) = (decoder.subtarget.target, program.place(address));
    Some(match end {
        End::Exit(_) | End::Interrupted => return None,
        End::Abort => {
            let link = target.frame.link_register.map_or(0, |link| peek(target, link, &machine.slots));
            let link = link << target.code_shift() & !u64::from(target.elf.code_address_bits);
            // A call of `abort` is often the last instruction of its function.
            let caller =
                program.function_at(link.wrapping_sub(1)).map(|caller| format!(", called from `{}`", caller.name));
            format!("the program aborted at {place}{}", caller.unwrap_or_default())
        }
        End::StepLimit => format!("the step limit was reached at {place}"),
        End::Fault(fault) => {
            let stack_pointer = peek(target, target.frame.stack_pointer, &machine.slots);
            let is_overflow = matches!(fault, Fault::Stray { address, .. } if program.stack_bottom.is_some_and(|bottom| {
                address < bottom && address.abs_diff(stack_pointer) < NEAR_THE_STACK_POINTER
            }));
            let what = describe(fault, decoder, machine.memory.bytes_at(address), address, &place);
            if is_overflow { format!("the stack ran over: {what}") } else { what }
        }
    })
}

fn describe(fault: Fault, decoder: &Decoder, code: &[u8], here: u64, place: &str) -> String {
    let target = decoder.subtarget.target;
    let access = |address: u64, bytes: u8, stores| {
        let (verb, way) = if stores { ("store", "to") } else { ("load", "from") };
        format!("{verb} of {bytes} byte{} {way} {address:#x}", if bytes == 1 { "" } else { "s" })
    };
    let what = match fault {
        Fault::Illegal => {
            let shown = code.iter().take(target.encoding_unit.max(4).into());
            let bytes: Vec<_> = shown.map(|byte| format!("{byte:02x}")).collect();
            return format!(
                "illegal instruction at {place}: {} has none that starts with {}",
                decoder.subtarget.cpu,
                bytes.join(" ")
            );
        }
        Fault::TooSoon => "a result is read before it has arrived,".into(),
        Fault::Trap => "a trap".into(),
        Fault::NoCode => "the code runs off the end of memory".into(),
        Fault::Jump { to } => format!("stray jump to {to:#x}"),
        Fault::Stray { address, bytes, stores } => format!("stray {}", access(address, bytes, stores)),
        Fault::Misaligned { address, bytes, stores } => format!("misaligned {}", access(address, bytes, stores)),
        Fault::ReadOnly { address, bytes } => format!("{}, which is read-only,", access(address, bytes, true)),
        Fault::DivisionByZero => "division by zero, for which the description states no result,".into(),
        Fault::Unstated => "the description does not state the result of the instruction".into(),
        Fault::Unsupported(op, ty) => format!("the simulator has no `{}` of {ty}, which is needed", op.name()),
        Fault::TooIntricate => "the meaning is too large to simulate".into(),
    };
    let text = decoder.decode(code, None).map(|decoded| format!(": {}", decoded.text(target, here)));
    format!("{what} at {place}{}", text.unwrap_or_default())
}
