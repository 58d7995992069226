//! What a running program tells its host, and why it stops.

use tdl_tables::{InstructionId, Op, Type};

/// Receives what a program shows. To return false is to ask that it stop.
pub trait Host {
    fn output(&mut self, byte: u8) -> bool;
    fn trace(&mut self, line: &str) -> bool;
    fn warn(&mut self, message: &str);
}

/// Why a program stopped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    Exit(u8),
    Abort,
    StepLimit,
    /// The host asked for it.
    Interrupted,
    Fault(Fault),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Illegal,
    Trap,
    /// It ran off the end of memory.
    NoCode,
    /// To where there is no memory, or where no instruction can start.
    Jump {
        to: u64,
    },
    Stray {
        address: u64,
        bytes: u8,
        stores: bool,
    },
    Misaligned {
        address: u64,
        bytes: u8,
        stores: bool,
    },
    ReadOnly {
        address: u64,
        bytes: u8,
    },
    /// It reads a result that has not arrived yet.
    TooSoon,
    DivisionByZero,
    /// An instruction has a result that its meaning does not state.
    Unstated,
    Unsupported(Op, Type),
    /// The meanings of a group of instructions need more temporaries than there are.
    TooIntricate,
}

/// What a block tells the outside, with a value.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Event {
    Stop(Fault),
    /// An instruction without results has an effect that its meaning does not state.
    Unstated(InstructionId),
    /// The rest are for the trace.
    Begins,
    Wrote(&'static str),
    StoresAt,
    Stores,
}
