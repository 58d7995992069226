//! What a function asks of its stack frame. It is gathered from legalisation on, and goes with every form of the IR.

pub use super::ids::SlotId;

use tdl_tables::{Guard, InstructionId, Reg, RegSet, Target};
use tdlc_machine::SymbolId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Local {
        bytes: u64,
        align: u32,
    },
    /// Starts where the stack pointer stood on entry.
    Incoming,
    /// Starts where the stack pointer stands at a call.
    Outgoing,
}

pub const INCOMING: SlotId = SlotId(0);
pub const OUTGOING: SlotId = SlotId(1);

#[derive(Clone, Debug, Default)]
pub struct Frame {
    pub slots: Vec<Slot>,
    /// The stack protector's slot, which lies above all others.
    pub guard: Option<SlotId>,
    pub entry: Entry,
    pub calls: Calls,
    pub growth: Growth,
    pub pointer: FramePointer,
    /// The register from which a dynamic frame reaches its slots, once that is chosen.
    pub base_pointer: Option<Reg>,
    /// Those of the debug information; and, if there are any, the offset of each slot that the frame has come to hold.
    pub variables: Option<Box<super::variables::Variables>>,
    pub offsets: Vec<Option<i64>>,
    /// The units that layout may destroy anywhere, for a far jump.
    pub scratch: RegSet,
    /// The slots from this one on are the allocator's.
    pub first_spill: usize,
    /// The registers that it turns out to give back unchanged, though the convention does not ask for that.
    pub spared: RegSet,
    /// Its size, once it is made.
    pub bytes: Option<u64>,
}

/// How the function is entered and left.
#[derive(Clone, Debug, Default)]
pub struct Entry {
    /// It has no prologue or epilogue.
    pub naked: bool,
    /// It reads its return address or its caller's stack, or promises to add no frame to that.
    pub sees_caller: bool,
    /// Its callers will know which registers it gives back unchanged.
    pub may_spare: bool,
    /// What it leaves as it found it, if that is more than C's convention promises.
    pub kept: Option<KeptRegisters>,
    /// It saves every callee-saved register, whether or not it changes that.
    pub saves_all: bool,
    /// It is an interrupt handler, which ends in this instruction.
    pub handler_return: Option<InstructionId>,
    /// All that its attributes ask for, as one.
    pub guard: Guard,
    /// The stack pointer is only a multiple of a word on entry, and must be made a multiple of this.
    pub realignment: Option<u32>,
    /// It has an unwind table, so it saves registers even on a path that never returns.
    pub unwinds: bool,
    /// Bytes just below the incoming slot (at negative offsets in it) for arguments that came in registers but must
    /// lie beside those on the stack.
    pub below_incoming_bytes: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct KeptRegisters {
    pub registers: RegSet,
    /// A register that is wider than this keeps only this many low bits.
    pub bits: u8,
}

/// What its calls need.
#[derive(Clone, Debug, Default)]
pub struct Calls {
    pub outgoing_bytes: u32,
    /// What it passes arguments to on the stack; none stands for any callee.
    pub stack_callees: Vec<Option<SymbolId>>,
    /// One of them returns twice, so no slot may be shared.
    pub returns_twice: bool,
    /// One may take the place of a return.
    pub may_be_tail: bool,
    /// One must keep a return address of its own, or must not be copied.
    pub unmergeable: bool,
    pub uncopyable: bool,
    /// If an exception can resume the function.
    pub exceptions: Option<Box<super::exceptions::Exceptions>>,
}

/// How far the stack may grow beyond the frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct Growth {
    /// The function sets the stack pointer itself, and so reaches its slots from the base pointer.
    pub dynamic: bool,
    /// It does so by amounts that have no bound.
    pub unbounded: bool,
    pub bounded_bytes: u32,
}

/// Whether there is a frame pointer and a frame record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FramePointer {
    #[default]
    Omitted,
    /// Selection settles this.
    UnlessLeaf,
    Kept,
}

impl Frame {
    pub fn new() -> Frame {
        Frame { slots: vec![Slot::Incoming, Slot::Outgoing], ..Frame::default() }
    }

    /// The units that hold no value of the program's.
    pub fn withheld(&self, target: &Target) -> RegSet {
        self.scratch | self.dedicated(target)
    }

    pub fn has_pointer(&self) -> bool {
        self.pointer == FramePointer::Kept
    }

    /// The units that it keeps for itself.
    pub fn dedicated(&self, target: &Target) -> RegSet {
        let pointer = self.has_pointer().then_some(target.frame.frame_pointer);
        target.units(pointer.into_iter().chain(self.base_pointer).collect())
    }
}
