//! An index of unwinding opcodes, which some ABIs have in the place of `.eh_frame`.
//!
//! The opcodes drive a virtual stack pointer, in words. One of two bytes is written most significant first.

use crate::{Reg, RelocationId};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct UnwindIndex {
    pub section: &'static str,
    pub section_type: u32,
    /// For the opcodes that do not fit in the index.
    pub overflow_section: &'static str,
    /// For the distance from an entry to its code, or to its opcodes.
    pub relocation: RelocationId,
    /// Only tells the linker that an entry needs its routine.
    pub marker: RelocationId,
    /// The byte that begins the opcodes, and the routine that reads them: for those in the index, and for the others.
    pub short_routine: (u8, &'static str),
    pub long_routine: (u8, &'static str),
    /// Fills the last word.
    pub finish: u8,
    /// The opcode that adds one word, and how many consecutive opcodes add one more each.
    pub add: (u8, u8),
    pub subtract: (u8, u8),
    /// An opcode that a LEB128 count of words follows, and the words that it adds beyond that count.
    pub add_far: Option<(u8, u32)>,
    /// Plus a register's DWARF number, takes the pointer from that register.
    pub from_register: u8,
    /// Plus a mask, in which bit 0 stands for the first register, pops those.
    pub pop_masks: &'static [(u16, &'static [Reg])],
    /// Plus `n`, pops the first `n + 1` of the first registers, and then all of the second.
    pub pop_runs: &'static [(u16, &'static [Reg], &'static [Reg])],
    pub start_directive: &'static str,
    /// With `{}` for the bytes.
    pub opcodes_directive: &'static str,
    pub cannot_directive: &'static str,
    pub end_directive: &'static str,
    /// Name an entry's personality routine, and begin the data for that.
    pub handler_directives: Option<(&'static str, &'static str)>,
}

impl UnwindIndex {
    /// How many bytes of opcodes an entry holds itself.
    pub const SHORT_OPCODES: usize = 3;

    /// An entry counts its words in a byte.
    pub const MAX_OPCODES: usize = 1000;

    pub fn routine(&self, opcode_bytes: usize) -> (u8, &'static str) {
        if opcode_bytes <= Self::SHORT_OPCODES { self.short_routine } else { self.long_routine }
    }
}
