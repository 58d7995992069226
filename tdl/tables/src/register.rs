//! Registers, their overlaps and classes, and their duties in a frame.

use crate::{Goal, Reg, Requires, Type, When};
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Sub, SubAssign};

/// A set of registers; a target has at most 128. Its own alignment would pad every instruction that holds one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C, packed(8))]
pub struct RegSet(pub u128);

impl RegSet {
    pub const EMPTY: RegSet = RegSet(0);
    pub const ALL: RegSet = RegSet(u128::MAX);

    #[inline]
    pub fn of(register: Reg) -> RegSet {
        RegSet(1 << register.0)
    }

    #[inline]
    pub fn contains(self, register: Reg) -> bool {
        self.0 >> register.0 & 1 != 0
    }

    #[inline]
    pub fn intersects(self, other: RegSet) -> bool {
        self.0 & other.0 != 0
    }

    #[inline]
    pub fn is_subset(self, of: RegSet) -> bool {
        self.0 & !of.0 == 0
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    #[inline]
    pub fn insert(&mut self, register: Reg) {
        *self |= RegSet::of(register);
    }

    #[inline]
    pub fn first(self) -> Option<Reg> {
        (self.0 != 0).then(|| Reg(self.0.trailing_zeros() as u8))
    }

    /// The members, in the order of their declaration.
    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = Reg> + Clone {
        std::iter::from_fn(move || {
            let register = self.first()?;
            self = RegSet(self.0 & (self.0 - 1));
            Some(register)
        })
    }
}

impl FromIterator<Reg> for RegSet {
    fn from_iter<I: IntoIterator<Item = Reg>>(registers: I) -> RegSet {
        registers.into_iter().fold(RegSet::EMPTY, |set, register| set | RegSet::of(register))
    }
}

macro_rules! set_operator {
    ($($operator:ident $method:ident $assign:ident $assign_method:ident |$a:ident, $b:ident| $bits:expr;)*) => {$(
        impl $operator for RegSet {
            type Output = RegSet;

            #[inline]
            fn $method(self, other: RegSet) -> RegSet {
                let ($a, $b) = (self.0, other.0);
                RegSet($bits)
            }
        }

        impl $assign for RegSet {
            #[inline]
            fn $assign_method(&mut self, other: RegSet) {
                *self = self.$method(other);
            }
        }
    )*};
}

set_operator! {
    BitOr bitor BitOrAssign bitor_assign |a, b| a | b;
    BitAnd bitand BitAndAssign bitand_assign |a, b| a & b;
    Sub sub SubAssign sub_assign |a, b| a & !b;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Register {
    pub name: &'static str,
    /// Other names that assembly may use.
    pub aliases: &'static [&'static str],
    /// Its number in encodings. Different registers may share one.
    pub number: u16,
    /// Its whole width. Each flag is a register of one bit.
    pub bits: u8,
    /// The registers that it is made of, least significant first; none for most.
    pub parts: &'static [Reg],
    /// *Derived:* itself if it has no parts, or else the units of its parts. Registers overlap if they share a unit.
    pub units: RegSet,
    /// *Derived:* every register that overlaps it, itself included.
    pub overlaps: RegSet,
    /// What it always reads as; writes are then ignored.
    pub constant: Option<i64>,
    /// What compiled code keeps in it by convention. A sequence that changes it puts that back.
    pub resting: Option<i64>,
    /// The allocator's charge for each operand that names it, in quarters of a byte or of a cycle.
    pub cost_per_use: u8,
    pub dwarf: Option<u16>,
}

/// Registers seen at one width. Classes of different widths may have the same members.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RegisterClass {
    pub name: &'static str,
    /// A value of this type lives in the first available class that has the type and an order.
    pub ty: Type,
    pub members: RegSet,
    /// What assembly calls each register in this class, indexed by [`Reg`]; empty if they keep their own names.
    pub names: &'static [&'static str],
    /// Whether a write narrower than the register clears the rest of it, rather than keeping it.
    pub clears_rest: bool,
    /// The first that applies is in force. Members outside it are never allocated.
    pub orders: &'static [Order],
    pub requires: Requires,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Order {
    pub requires: Requires,
    /// The goals that it is for; all if empty.
    pub goals: &'static [Goal],
    pub registers: &'static [Reg],
    /// Callee-saved registers that keep their place in the order; the others are taken last.
    pub waived: RegSet,
}

/// Registers with a duty in every function.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Frame {
    pub stack_pointer: Reg,
    /// Where a call leaves the return address, unless it pushes that.
    pub link_register: Option<Reg>,
    /// The register that reads as an instruction's address and jumps when written, if operands can name it.
    pub program_counter: Option<Reg>,
    pub frame_pointer: Reg,
    /// How far above the saved frame pointer it points. The return address is saved one word above the former.
    pub frame_pointer_offset: u8,
    /// Addresses the locals of a frame that is both realigned and of dynamic size.
    pub base_pointer: Reg,
    /// Never allocated. All entries that hold apply.
    pub reserved: &'static [When<RegSet>],
    /// What a linker's veneer may overwrite between a call and its callee.
    pub veneer_clobbers: RegSet,
}

impl Frame {
    /// What stands for the return address in unwind tables.
    pub fn return_column(&self) -> Option<Reg> {
        self.link_register.or(self.program_counter)
    }

    /// The link register, if there is one.
    pub fn link(&self) -> RegSet {
        self.link_register.into_iter().collect()
    }
}
