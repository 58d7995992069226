//! Calling conventions: ordered rules over whole arguments.

use crate::{ConventionId, Reg, Requires, Type};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Convention {
    pub name: &'static str,
    pub requires: Requires,
    /// Registers that a call preserves (whole, or as far as a class of `preserved_bits` sees them), in the order in
    /// which they are saved, lowest address first. The link register is listed, though the call itself writes it.
    pub callee_saved: &'static [Reg],
    /// A callee-saved register wider than this keeps only this many low bits.
    pub preserved_bits: u8,
    /// Of the stack pointer at a call, in bytes.
    pub stack_alignment: u8,
    /// An argument on the stack takes a multiple of this many bytes, and has at least this alignment.
    pub slot_bytes: u8,
    /// Bytes at the bottom of the outgoing area that the caller leaves for the callee, below any stack argument.
    pub home_bytes: u8,
    pub banks: &'static [Bank],
    /// For each argument, the rules whose test holds act in order, until one has placed it.
    pub arguments: &'static [Pass],
    /// The same for the result. One that no rule places is returned through a hidden struct-return pointer.
    pub results: &'static [Pass],
    /// A result that would take more registers than this is returned through the pointer too.
    pub result_registers: u8,
    /// Where a function leaves the address that it was given for its result.
    pub returns_address: Option<Reg>,
    /// The convention that variadic functions use instead, for all their arguments.
    pub variadic: Option<ConventionId>,
    pub va_list: VaList,
    /// Whether an aggregate travels as the integer that has its bytes.
    pub packs_aggregates: bool,
}

/// Registers that are handed out in order. Each list shows the same storage at one type; taking a register takes
/// those that overlap it from the other lists.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bank {
    pub name: &'static str,
    /// In an integer bank, an argument is cut into words. In a float bank each member of it takes one register of
    /// the narrowest list that is wide enough.
    pub lists: &'static [(Type, &'static [Reg])],
    /// Whether an argument that takes several of them has its first word in the last.
    pub descending: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pass {
    pub test: Test,
    pub action: Action,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Test {
    /// Any kind, if empty.
    pub kinds: &'static [ArgumentKind],
    pub min_bytes: u32,
    pub max_bytes: u32,
    /// Of its type, or as an attribute states it.
    pub min_alignment: u32,
    /// Holds only for the arguments that a variadic function does not name (true), or only for the others (false).
    pub unnamed: Option<bool>,
    /// Never holds for lanes that [`Action::Lanes`] has taken for an aggregate.
    pub contents: Option<Contents>,
}

/// A test of an argument's members. Those of a vector are its lanes. Where they differ, the last one counts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Contents {
    pub min_members: u32,
    pub min_member_bytes: u32,
    pub max_member_bytes: u32,
    /// Each of these asks nothing if it is false.
    pub of_floats: bool,
    pub of_vectors: bool,
    /// The lanes are not a power of two in number, or not whole bytes.
    pub odd_lanes: bool,
    /// It is a struct, not an array.
    pub structure: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentKind {
    /// An integer or a pointer.
    Integer,
    Float,
    Vector,
    /// An array or struct whose members are all floats, or all vectors, of one size.
    FloatAggregate,
    /// Any other array or struct.
    Aggregate,
    /// A `byval` pointer, standing for the bytes that it points to.
    ByValue,
    /// An `sret` pointer.
    StructReturn,
}

/// Numbers are indices of banks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    /// Skips a register if the next one has an odd place in the bank.
    SkipToEven(u8),
    /// Takes the next registers, if there are enough for all of it.
    Consecutive(u8),
    /// Takes the first run of free registers that is long enough, even one before registers already taken.
    BackFill(u8),
    /// Takes the next registers. If they are too few, but some are left and nothing is on the stack yet, takes those
    /// and puts the rest on the stack.
    Split(u8),
    /// Leaves none of the bank's registers to later arguments.
    Close(u8),
    Fixed(Reg),
    /// Passes the address of a copy instead, which goes through the rules from the start.
    Indirect,
    /// Passes each member of an aggregate or vector as an argument of its own.
    Members,
    Stack,
    /// Takes vectors, each of a power of two of floats, for one aggregate of all their lanes, which goes through the
    /// rules from the start. Passes each vector in an aggregate of integer vectors as an argument of its own. In
    /// an aggregate of unlike vectors, all lanes go where those of the last one would.
    Lanes,
    /// Passes each lane of a vector of floats as an argument of its own, with only a float's alignment.
    EachLane,
    /// From here on it has this alignment.
    Aligned(u8),
    /// From here on each lane narrower than so many bytes is an integer of that size.
    Widen(u8),
    /// From here on the lanes of a vector of several integers are wide enough to fill so many bytes.
    Fill(u8),
}

/// What `va_start` writes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VaList {
    /// One pointer. The unnamed registers of this bank are saved just below the arguments on the stack.
    Pointer(u8),
    /// These fields, each at its natural alignment. Each bank that they name has a save area of its own, in which
    /// a register takes the size of the bank's widest list.
    Fields(&'static [VaField]),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VaField {
    /// A pointer to the first unnamed argument on the stack.
    Stack,
    /// A pointer to the end of a bank's save area.
    SaveEnd(u8),
    /// A 32-bit offset, zero or negative, from there to its first unnamed register.
    SaveOffset(u8),
}
