//! Instructions: one meaning, and the forms that it can be written and encoded in.

use crate::{
    ClassId, ConditionId, Expr, FlagSetter, ImmediateId, InstructionId, MemoryTwin, Origin, Reg, RegSet, RelocationId,
    Requires, Role, StackStep, Statement, Step, Type, When,
};

/// The most operands that an instruction may have.
pub const MAX_OPERANDS: usize = 6;

/// A sequence that opens into sequences deeper than this is taken to have no end, and is not used.
pub const MAX_SEQUENCE_DEPTH: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Instruction {
    pub name: &'static str,
    pub origin: Origin,
    /// An addressing mode's operands are spliced in. An operand both read and written is two, tied in every form.
    pub operands: &'static [Operand],
    pub meaning: &'static [Statement],
    /// Smallest first, and in the author's order within one size. The first that fits is used.
    pub forms: &'static [Form],
    /// With a register list, this is the cost beyond one cycle for each register.
    pub cycles: &'static [When<u8>],
    /// The alignment in bytes that its memory access needs even where plain accesses may be misaligned.
    pub alignment: u8,
    /// The LLVM intrinsic that it implements, whose arguments are its inputs in order.
    pub intrinsic: Option<&'static str>,
    /// The routine of the runtime that its only operand, a callee, always is. Its form calls that, or jumps to it, and its
    /// meaning says what the routine does.
    pub routine: Option<&'static str>,
    /// How many of the instructions after it run before its jump takes effect, and also if it does not jump. Its whole
    /// meaning is worked out, and all but the jump is done, before they run; `next` is the address after them.
    pub delay_slots: u8,
    /// How many of the instructions after it may not read its results, as nothing makes them wait.
    pub result_delay: u8,
    /// Its jump to `next` passes over the instruction after it, whatever the size of that.
    pub skips: bool,
    /// It has no bits: the processor does this by itself on coming to the address that this register holds.
    pub runs_at: Option<Reg>,
    /// *Derived:* the units of the registers that the meaning reads by name, or through a condition operand.
    pub reads: RegSet,
    /// *Derived:* the units of the registers that the meaning writes by name.
    pub writes: RegSet,
    /// *Derived.*
    pub effects: Effects,
    /// *Derived.*
    pub role: Role,
    /// *Derived:* two input operands that can be exchanged without changing any result.
    pub commutes: Option<(u8, u8)>,
    /// *Derived:* the instruction (perhaps this one) with the same operands and results that also sets flags.
    pub flag_setter: Option<FlagSetter>,
    /// *Derived:* whether its forms have a [`Piece::Predicate`], so that a [`Prefix`] may cover it.
    pub predicable: bool,
    /// Its class in a [`Pipeline`](crate::Pipeline); derived unless it is stated.
    pub timing: &'static str,
    /// *Derived:* what it does with each operand. Those at the end that are plain are left out.
    pub uses: &'static [Use],
    /// *Derived:* what it does to the stack, if it moves that by a constant.
    pub stack: StackStep,
    /// *Derived:* the instructions that do the same with memory in the place of a register.
    pub in_memory: &'static [MemoryTwin],
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Effects {
    pub loads: bool,
    pub stores: bool,
    pub jumps: bool,
    /// It traps, or has an effect that its meaning does not state.
    pub opaque: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Operand {
    pub name: &'static str,
    pub kind: OperandKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OperandKind {
    Input(ClassId),
    Output(ClassId),
    /// An output that may share a register with no input, unless a form ties it to that one.
    EarlyOutput(ClassId),
    /// A canonical constant of this type (the bits of a float), or a part of a symbol's address.
    Immediate(Type),
    /// A constant or an address that is kept in a literal pool. The form encodes the distance to it.
    Literal(Type),
    /// A label in the same function.
    Label,
    /// A function's symbol.
    Callee,
    /// A jump table. Its format is the form's [`Form::table`].
    Table,
    /// A [`ConditionId`].
    Condition,
    /// Registers of this class, as a mask of their numbers.
    List(ClassId),
}

impl OperandKind {
    /// The class of an operand that is one register.
    #[inline]
    pub fn class(self) -> Option<ClassId> {
        match self {
            OperandKind::Input(class) | OperandKind::Output(class) | OperandKind::EarlyOutput(class) => Some(class),
            _ => None,
        }
    }

    #[inline]
    pub fn is_output(self) -> bool {
        matches!(self, OperandKind::Output(_) | OperandKind::EarlyOutput(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Form {
    pub origin: Origin,
    pub requires: Requires,
    /// One for each of the instruction's operands.
    pub accepts: &'static [Accepts],
    /// Pairs of an output and an input that must be the same register.
    pub ties: &'static [(u8, u8)],
    /// A further condition on the values of immediate and list operands.
    pub guard: Option<Expr>,
    /// Units that this form destroys beyond the meaning's writes: it fits only where they are dead. Under a
    /// [`Prefix`], a form whose [`Piece::Predicate`] has text of its own destroys nothing.
    pub clobbers: RegSet,
    /// For a sequence, the sum of its steps' smallest forms; without an inline table.
    pub bytes: u8,
    pub body: Body,
    pub table: Option<TableFormat>,
    /// Whether only the assembler uses it, never the compiler.
    pub assembler_only: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Accepts {
    /// For a register operand, or for each member of a list.
    Registers(RegSet),
    /// For an immediate, or for the distance to a literal, label or callee.
    Immediate(ImmediateId),
    /// Any condition; or, in a sequence, whatever the steps accept.
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Body {
    Encoded(Encoding),
    /// Other instructions, each in its own first form that fits. The steps' variables are the operands; an output
    /// may be written and read any number of times.
    Sequence(&'static [Step]),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Encoding {
    pub syntax: &'static [Piece],
    /// Other spellings that the assembler takes.
    pub aliases: &'static [&'static [Piece]],
    /// The bits outside the fields.
    pub fixed: u128,
    pub fields: &'static [Field],
}

impl Encoding {
    /// The bits for operands that read so in the fields.
    #[inline]
    pub fn bits(&self, readings: &[i64]) -> u128 {
        self.fields.iter().fold(self.fixed, |bits, field| bits | field.bits(readings))
    }
}

impl Field {
    /// Its share of [`Encoding::bits`].
    #[inline]
    pub fn bits(&self, readings: &[i64]) -> u128 {
        let value = self.value.evaluate(readings).unwrap_or(0) >> self.from.min(63);
        u128::from(value as u64 & Type::int(self.width).mask()) << self.at
    }

    /// The bits of the encoding that it takes.
    pub fn mask(&self) -> u128 {
        u128::from(Type::int(self.width).mask()) << self.at
    }
}

/// Bits `from..from + width` of `value` go to bits `at..at + width` of the encoding.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Field {
    /// Most often one operand. Here an operand reads as it is encoded: a register's or a condition's number, a
    /// list's mask, the field of an irregular immediate, the value of any other, or a distance.
    pub value: Expr,
    pub from: u8,
    pub width: u8,
    pub at: u8,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Piece {
    Text(&'static str),
    /// A list prints as its registers with commas between; the brackets are text.
    Operand(u8),
    /// A number computed from the values of immediate operands.
    Computed(Expr),
    /// The condition's name under a [`Prefix`], and this text elsewhere.
    Predicate(&'static str),
    /// Left out when the immediate operand is zero.
    UnlessZero(u8, &'static [Piece]),
}

/// A set of constants that a form can encode.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Immediate {
    pub name: &'static str,
    pub min: i64,
    pub max: i64,
    /// A power of two.
    pub multiple_of: u32,
    pub nonzero: bool,
    /// For an irregular immediate, *derived* from its decoder: each canonical value and its field, sorted by value.
    /// It then replaces the range.
    pub table: &'static [(i64, u32)],
    /// Makes it a distance: `target - ((here + bias) & -align)`.
    pub pc_relative: Option<PcRelative>,
    /// If not zero, it is only this many low bits of an address. The others are those of the address at which the
    /// instruction's own bytes end.
    pub region_bits: u8,
    /// The relocations that can fill it in, at most one for each modifier. Without one it takes no symbol.
    pub relocations: &'static [RelocationId],
    /// Values that assembly spells as words.
    pub names: &'static [(&'static str, i64)],
    /// Whether assembly shows it without a sign, at the width of the operand's type. A float shows as a float.
    pub unsigned: bool,
}

impl Immediate {
    /// How a canonical value reads in a [`Field`], if it is in the set.
    #[inline]
    pub fn encode(&self, value: i64) -> Option<i64> {
        if self.table.is_empty() {
            let aligned = value & (i64::from(self.multiple_of) - 1) == 0;
            (self.min <= value && value <= self.max && aligned && !(self.nonzero && value == 0)).then_some(value)
        } else {
            let index = self.table.binary_search_by_key(&value, |entry| entry.0).ok()?;
            Some(self.table[index].1.into())
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PcRelative {
    pub bias: u8,
    pub align: u8,
}

/// How a form of a dispatch instruction wants its jump table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TableFormat {
    pub entry_bytes: u8,
    /// Whether the table follows the instruction, rather than lying in read-only data.
    pub inline: bool,
    /// Padding before an inline table brings it to this alignment.
    pub align: u8,
    pub base: TableBase,
    pub signed: bool,
    /// An entry is `(target - base - bias) >> shift`.
    pub bias: i8,
    pub shift: u8,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TableBase {
    /// Entries are addresses, filled in by the linker.
    Absolute,
    /// The start of the table.
    Table,
    /// The end of the dispatch instruction, before any padding.
    End,
}

/// A condition code.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Condition {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub number: u8,
    /// An `i1` over the flags.
    pub holds: Expr,
    /// *Derived.*
    pub inverse: ConditionId,
    /// *Derived:* the flags that it reads.
    pub reads: RegSet,
}

/// An instruction, with one condition operand, that makes the next few instructions conditional.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prefix {
    pub instruction: InstructionId,
    /// For each instruction covered, whether it runs on the condition (true) or on its inverse.
    pub covers: &'static [bool],
}

/// What an instruction does with an operand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Use {
    #[default]
    Plain,
    Address,
    Stored,
    /// It is added to a product.
    Addend,
    /// It is shifted or extended on its way in.
    Shifted,
    /// An output that gets a new address, beside what is loaded or stored.
    Updated,
}
