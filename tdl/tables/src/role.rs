//! What an instruction is good for, derived from its meaning. Numbers are indices of its operands.

use crate::{ConditionId, InstructionId, Reg};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Other,
    /// Has an empty meaning and no operands; used as padding.
    Nop,
    /// `to = from`, within one type, and nothing else.
    Copy {
        to: u8,
        from: u8,
    },
    /// `to = value`, for an immediate or literal operand, and nothing else.
    Constant {
        to: u8,
        value: u8,
    },
    /// `to = from + amount` or `from - amount`, for an immediate, and nothing else.
    AddImmediate {
        to: u8,
        from: u8,
        amount: u8,
        subtracts: bool,
    },
    /// `to = left + right`, for two registers, and nothing else.
    Add {
        to: u8,
        left: u8,
        right: u8,
    },
    /// Only sets flags, from which every order of `left` and `right` (a register or an immediate) can be read.
    Compare {
        left: u8,
        right: u8,
    },
    Access(Access),
    Multiple(Multiple),
    Group(Group),
    /// Puts its only operand on the stack, and nothing else.
    Push,
    /// Takes its only operand from the stack.
    Pop,
    /// Two copies at once, between registers of one type.
    CopyPair(Copied, Copied),
    /// Its only operand gets the value of a register that it names.
    ReadRegister {
        register: Reg,
    },
    /// A register that it names gets the value of its only operand.
    WriteRegister {
        register: Reg,
    },
    /// To a label.
    Jump {
        target: u8,
    },
    /// To a label, on a condition.
    Branch {
        target: u8,
        inverse: Inverse,
    },
    /// Counts down by one, and jumps unless that gives zero: to its label, or else to where a `LoopStart` has said.
    /// Unless it `wraps`, a count of zero is not allowed, and the counter may be left as anything.
    LoopEnd {
        counter: Base,
        wraps: bool,
    },
    /// Makes a loop of all that lies between it and the label `end`, and gives its counter the value of `count`.
    LoopStart {
        counter: Reg,
        count: u8,
        end: u8,
    },
    /// To a callee; sets the link register, or pushes the return address.
    Call {
        target: u8,
    },
    /// To a callee; leaves the link register, and puts the return address in `link` instead.
    SecondCall {
        target: u8,
        link: Reg,
    },
    /// To a callee; leaves the link register.
    TailCall {
        target: u8,
    },
    /// To the address in a register, be it a label's or a function's.
    JumpIndirect {
        target: u8,
    },
    CallIndirect {
        target: u8,
    },
    /// To the address in the link register, or on the stack; has no operands.
    Return,
    /// To entry `index` of a table. The index is a whole word, known to be in range; outputs are temporaries.
    Dispatch {
        index: u8,
        table: u8,
    },
}

/// How to branch on the opposite condition.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Inverse {
    None,
    /// By inverting this condition operand.
    Condition(u8),
    /// By this instruction, with the same operands.
    Instruction(InstructionId),
}

/// A load or store of one register, or of two at consecutive addresses, at `base + offset` or `base + index`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Access {
    pub store: bool,
    /// Of each value, in memory.
    pub bytes: u8,
    /// Whether a narrow load extends the sign.
    pub signed: bool,
    pub value: u8,
    /// The value at the higher address.
    pub second: Option<u8>,
    pub base: u8,
    /// An immediate, in bytes.
    pub offset: Option<u8>,
    pub index: Option<Index>,
    pub update: Option<Update>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Index {
    pub register: u8,
    pub shift: Shift,
    /// For an index narrower than a pointer: whether its sign is extended.
    pub signed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shift {
    Fixed(u8),
    /// By this immediate operand.
    Operand(u8),
}

/// The output operand `result` gets the base plus the offset or the index.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Update {
    pub result: u8,
    /// Whether the access is at the updated address, rather than at `base`.
    pub before: bool,
}

/// A load or store of a register list. One that loads the program counter is also a return.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Multiple {
    pub store: bool,
    pub list: u8,
    pub base: Base,
    /// Whether the block ends at the base, rather than starting there.
    pub below: bool,
    /// What receives the other end of the block: an output operand, or the fixed base itself.
    pub update: Option<Base>,
}

/// Makes a frame and stores registers that it names at the top of that; or loads them and gives the frame up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Group {
    pub store: bool,
    /// A word each, from the highest address down.
    pub registers: &'static [Reg],
    pub size: GroupSize,
    /// Whether it then jumps to the return address that it has loaded.
    pub returns: bool,
    /// A register that it also sets to zero.
    pub zeroes: Option<Reg>,
}

/// How far a group moves the stack pointer, in bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GroupSize {
    Fixed(u16),
    Operand(u8),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Copied {
    pub to: Base,
    pub from: Base,
}

/// A register: that of an operand, or one that the meaning names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Base {
    Operand(u8),
    Fixed(Reg),
}

/// An instruction that computes a value and sets flags, and the comparisons that it makes unnecessary.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FlagSetter {
    pub instruction: InstructionId,
    /// Pairs `(after a Compare of the result with zero, after the setter)` of conditions that agree.
    pub zero_tests: &'static [(ConditionId, ConditionId)],
    /// A flags-only instruction that sets the same flags, given the setter's inputs in order.
    pub same_as: Option<InstructionId>,
}

/// How an instruction that pushes or pops moves the stack pointer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StackStep {
    /// Negative for a push.
    pub bytes: i8,
    /// How far above the stack pointer the top of the stack lies: 1 where that points at the first free byte.
    pub gap: u8,
    /// Whether the value lies there with its bytes in the opposite order.
    pub reversed: bool,
}

/// Another instruction, which does the same on memory at `base + offset`. The operands that are not named here stand
/// in both in the same order. It may set more flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryTwin {
    pub instruction: InstructionId,
    /// The operands of this one that memory stands for: an input, an output, or both.
    pub input: Option<u8>,
    pub output: Option<u8>,
    /// The size of the access. Only so many low bytes of those operands matter.
    pub bytes: u8,
    /// Operands of the other.
    pub base: u8,
    pub offset: u8,
}
