//! Grows whatever does not reach, round after round, until all does.
//!
//! One branch that grows may push another out of reach. Here a short branch takes 2 bytes and reaches 100 ahead:
//!
//! ```text
//!                        round 1          round 2          round 3
//!   if a goto near       100: reaches     102: grows       reaches
//!   if b goto far        400: grows       reaches          reaches
//!   (96 bytes)
//! near:
//! ```

use super::emit::emit;
use super::nodes::{Leaf, NONE, Origin, indices, literal_operand, size_of_leaves};
use super::state::Layout;
use crate::code::{AGAIN, SKIP};
use crate::encode::{immediate_at, origin_of};
use crate::forms::{is_distance, relocation_for};
use crate::{Label, LaidOut, LayoutError, Output, Referent};
use tdl_tables::TableFormat;

/// After this many rounds, what barely reaches grows too. Otherwise each round might push out just one more branch.
const EXACT_ROUNDS: u32 = 8;
/// With more instructions of several sizes than this, every round pushes out some, so the later rules apply from the second.
const MAX_EXACT_FLEXIBLES: usize = 20_000;

/// The bytes that must then be to spare. They double with each round, up to more than any branch reaches.
const FIRST_MARGIN: i64 = 16;
const MOST_DOUBLINGS: u32 = 20;

/// Once this many instructions cannot reach for want of a register, no later round will mend them all.
const MAX_FAILURES: u32 = 64;

impl Layout<'_> {
    pub fn finish(mut self, output: Output, symbols: &[(Label, crate::SymbolId)]) -> Result<LaidOut, LayoutError> {
        self.settle(symbols)?;
        emit(&self, output, symbols)
    }

    pub fn settle(&mut self, symbols: &[(Label, crate::SymbolId)]) -> Result<(), LayoutError> {
        self.check_labels(symbols)?;
        self.link_literal_uses();
        let exact = if self.flexibles.len() > MAX_EXACT_FLEXIBLES { 1 } else { EXACT_ROUNDS };
        for round in 0u32.. {
            self.place()?;
            let margin = round.checked_sub(exact).map_or(0, |late| FIRST_MARGIN << late.min(MOST_DOUBLINGS));
            if !self.grow(0)? {
                break;
            }
            if margin > 0 {
                self.place()?;
                // What has no way to gain the margin may well do without it.
                _ = self.grow(margin);
            }
        }
        Ok(())
    }

    /// Moves whatever does not reach, with `margin` bytes to spare, to its next variant. Says whether anything grew.
    fn grow(&mut self, margin: i64) -> Result<bool, LayoutError> {
        let (mut grew, mut failure, mut failures) = (false, None, 0);
        for index in 0..self.flexibles.len() {
            let flexible = &self.flexibles[index];
            let leaves = &self.leaves[indices(&flexible.leaves)];
            if !self.reaches(leaves, flexible.offset, flexible.table, margin) {
                match self.advance(index, margin) {
                    Ok(()) => grew = true,
                    Err(error @ LayoutError::NeedsRegisters { .. }) if failures > MAX_FAILURES && margin == 0 => {
                        return Err(error);
                    }
                    Err(error) => (failure, failures) = (failure.or(Some(error)), failures + 1),
                }
            }
        }
        // Tables wait until the branches around them have settled, since they choose by cost.
        if !grew && margin == 0 {
            for index in 0..self.tables.len() {
                grew |= self.grow_table(index)?;
            }
        }
        // A distance that is only misaligned may yet come right, so a failure counts once all else is at rest.
        failure.filter(|_| !grew).map_or(Ok(grew), Err)
    }

    /// Whether leaves at `offset` can encode their distances.
    pub(super) fn reaches(&self, leaves: &[Leaf], offset: u32, table: Option<TableFormat>, margin: i64) -> bool {
        let (mut here, end) = (offset, offset + size_of_leaves(leaves));
        leaves.iter().all(|leaf| {
            let at = here;
            here += u32::from(leaf.form.bytes);
            // A literal that has no entry yet will be given one in reach.
            if leaf.entry == NONE && !leaf.in_place && literal_operand(self.target, &leaf.inst).is_some() {
                return true;
            }
            let Some((operand, destination)) = self.destination(leaf, end, table) else {
                return self.is_relocatable(leaf);
            };
            immediate_at(self.target, leaf.form, operand).is_none_or(|immediate| {
                let distance = destination - origin_of(immediate, at);
                let spare = if leaf.literal == NONE && destination != i64::from(end) { margin } else { 0 };
                immediate.encode(distance).is_some()
                    && (spare == 0
                        || distance + spare <= immediate.max
                            && distance.min(0) - spare * i64::from(distance < 0) >= immediate.min)
            })
        })
    }

    /// The operand of a leaf that is a distance within the code, and the offset that it leads to.
    #[inline]
    pub(super) fn destination(&self, leaf: &Leaf, end: u32, table: Option<TableFormat>) -> Option<(u8, i64)> {
        if leaf.literal != NONE {
            let entry = self.pools.entries.get(leaf.entry as usize)?;
            return Some((literal_operand(self.target, &leaf.inst)?, entry.offset.into()));
        }
        let reference = leaf.inst.reference?;
        if !is_distance(immediate_at(self.target, leaf.form, reference.operand)?, reference) {
            return None;
        }
        let offset = match reference.to {
            Referent::Label(SKIP | AGAIN) => end,
            Referent::Label(label) => self.labels[label.0 as usize],
            Referent::Table(index) => match (table, &self.tables[index as usize]) {
                (Some(format), _) if format.inline => end + self.padding(end, format.align.into()),
                (None, table) if self.format_of(table).is_some_and(|format| format.inline) => table.offset,
                _ => return None,
            },
            Referent::Symbol(_) => return None,
        };
        Some((reference.operand, i64::from(offset).wrapping_add(leaf.inst.operands[usize::from(reference.operand)])))
    }

    /// Whether the linker can fill in a leaf's reference, or the leaf does not encode it.
    pub(super) fn is_relocatable(&self, leaf: &Leaf) -> bool {
        let Some(reference) = leaf.inst.reference else { return true };
        immediate_at(self.target, leaf.form, reference.operand).is_none_or(|immediate| {
            immediate.pc_relative.is_none() || relocation_for(self.target, immediate, reference).is_some()
        })
    }

    /// Whether the linker decides how much padding an alignment takes.
    pub(super) fn linker_aligns(&self, alignment: u32) -> bool {
        self.relaxation.is_some() && alignment > self.forms.code_alignment
    }

    /// The bytes from `offset` to an alignment; or, for a linker that trims them, as many as it could need.
    pub(super) fn padding(&self, offset: u32, alignment: u32) -> u32 {
        if self.linker_aligns(alignment) {
            offset.next_multiple_of(self.forms.code_alignment) - offset + alignment - self.forms.code_alignment
        } else {
            offset.next_multiple_of(alignment.max(1)) - offset
        }
    }

    pub(super) fn error(&self, origin: Origin, message: String) -> LayoutError {
        match self.statements.get(origin.statement as usize) {
            Some((line, text)) => {
                LayoutError::Assembly { source: origin.source, line: *line, text: text.clone(), message }
            }
            None => LayoutError::Invalid { source: origin.source, message },
        }
    }
}
