//! A function's final instructions with their offsets, for those who describe code to debuggers and unwinders.
//!
//! Only layout knows what a function has become: sequences are opened, branches have grown and slots are filled.
//! Descriptions refer to offsets, and in assembly each such offset needs a label, so the listing also keeps where in
//! the text each step begins.

use crate::{Inst, Label};

#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// In order of offset.
    pub steps: Vec<Step>,
    /// The targets of each jump table.
    pub tables: Vec<Vec<Label>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub offset: u32,
    /// The byte offset in the input of what it came from.
    pub source: u32,
    pub what: Listed,
    pub(crate) text: usize,
}

#[derive(Clone, Copy, Debug)]
pub enum Listed {
    Label(Label),
    /// One encoded instruction. Whatever it says, control stays until the next [`Listed::Transfer`].
    Inst(Inst),
    /// The jump or call that the instructions before it, delay slots included, have made. It takes no room.
    Transfer {
        inst: Inst,
        /// Whether control never runs on, provided that its predicate holds.
        ends: bool,
    },
    /// Inline assembly.
    Assembly,
}

/// An entry of the unwind index: how to unwind from its offset on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndexEntry {
    pub offset: u32,
    /// None if that cannot be done.
    pub opcodes: Option<Vec<u8>>,
}
