//! The entries of the unwind index that a text has described, and the prologue that it is describing.

use super::fragment::Position;
use crate::{IndexEntry, Label, LaidOut, Opcodes, Section};
use tdl_tables::{Reg, Target, UnwindIndex};

#[derive(Default)]
pub(super) struct Index {
    /// The fragment, start and opcodes of each entry.
    pub entries: Vec<(usize, Label, Option<Vec<u8>>)>,
    pub open: Option<Prologue>,
    pub handled: Vec<[usize; 3]>,
}

/// Depths are in bytes below the stack pointer on entry.
#[derive(Default)]
pub(super) struct Prologue {
    pub opcodes: Vec<u8>,
    pub cannot_unwind: bool,
    /// The name of its personality routine; and, once the data for that has begun, where the code is.
    pub routine: Option<usize>,
    pub code: Option<Position>,
    /// That of the stack pointer; and that at which the opcodes start.
    pub depth: i64,
    pub undone_from: i64,
    /// The last register that was set from the stack pointer, and its depth.
    pub base: Option<(Reg, i64)>,
    /// Whether that register keeps its value throughout, so that unwinding starts from it.
    pub starts_from_base: bool,
}

impl Prologue {
    /// Adds a step that has moved the stack pointer down by `bytes`.
    pub fn add(&mut self, mut undo: Opcodes, bytes: i64) -> Option<()> {
        undo.advance(self.depth - self.undone_from)?;
        self.opcodes.splice(..0, undo.bytes);
        self.depth += bytes;
        self.undone_from = self.depth;
        (self.opcodes.len() <= UnwindIndex::MAX_OPCODES).then_some(())
    }

    /// None inside if it cannot be unwound.
    pub fn finish(mut self, mut undo: Opcodes) -> Option<Option<Vec<u8>>> {
        if let Some((register, depth)) = self.base.filter(|_| self.starts_from_base) {
            undo.start_from(register)?;
            self.depth = depth;
        }
        self.add(undo, 0)?;
        Some((!self.cannot_unwind).then_some(self.opcodes))
    }
}

impl Index {
    /// Gives each fragment, by its number, its entries.
    pub fn place(&mut self, fragments: &mut [(Section, LaidOut)]) {
        for (fragment, label, opcodes) in self.entries.drain(..) {
            let code = &mut fragments[fragment].1;
            code.index.push(IndexEntry { offset: code.offset_of(label), opcodes });
        }
    }

    /// What inline assembly has described.
    pub fn of_function(&mut self, target: &Target) -> Option<Option<Vec<u8>>> {
        Some(self.open.take()?.finish(Opcodes::new(target)?).flatten())
    }
}
