//! Jump tables, in the smallest format that reaches.
//!
//! One target that lies behind or too far would force wider entries on all. It can instead go through a stub, a jump
//! just after the table, which is done when the stubs take fewer bytes than the next format would.
//!
//! ```text
//!   dispatch                         dispatch
//!   40 halfwords: 80 bytes    =>     40 bytes, one of which leads to the stub
//!                                    stub: goto far
//! ```

use super::state::{Layout, Table};
use super::variants::jump_to;
use crate::{Label, LayoutError};
use rustc_hash::FxHashSet;
use tdl_tables::{TableBase, TableFormat};

/// What a stub is thought to take if no plain jump reaches.
const FAR_STUB_BYTES: u32 = 8;

/// The entry that leads from `base` to `destination`, if the format has one.
pub(super) fn entry_value(format: TableFormat, base: u32, destination: u32) -> Option<i64> {
    let distance = i64::from(destination) - i64::from(base) - i64::from(format.bias);
    let (value, bits) = (distance >> format.shift, 8 * u32::from(format.entry_bytes.clamp(1, 7)));
    let fits = if format.signed { matches!(value >> (bits - 1), 0 | -1) } else { value >> bits == 0 };
    (fits && value << format.shift == distance).then_some(value)
}

impl Layout<'_> {
    pub(super) fn format_of(&self, table: &Table) -> Option<TableFormat> {
        self.flexibles.get(table.dispatch as usize)?.table
    }

    /// Whether there are relocations for whatever the entries of a format leave to the linker.
    pub(super) fn can_write(&self, format: TableFormat) -> bool {
        let (elf, bytes) = (&self.target.elf, format.entry_bytes);
        let paired = self.relaxation.is_some_and(|it| it.differences.iter().any(|entry| entry.0 == bytes));
        match format.base {
            TableBase::Absolute => format.shift == 0 && elf.absolute.iter().any(|entry| entry.0 == bytes),
            _ if self.target.code_shift() > 0 => false,
            _ if self.relaxation.is_some() => format.shift == 0 && paired,
            TableBase::Table if !format.inline => {
                let pairs = elf.relaxation.iter().flat_map(|it| it.differences).map(|entry| entry.0);
                format.shift == 0 && elf.relative.iter().map(|entry| entry.0).chain(pairs).any(|size| size == bytes)
            }
            _ => true,
        }
    }

    /// Places a table and its stubs after a dispatch that ends at `offset`, and gives their size.
    pub(super) fn place_table(&mut self, index: usize, offset: u32) -> u32 {
        self.tables[index].dispatch_end = offset;
        let Some(format) = self.format_of(&self.tables[index]).filter(|format| format.inline) else { return 0 };
        self.tables[index].offset = offset + self.padding(offset, format.align.into());
        let table = &self.tables[index];
        let mut end = self.entries_end(table, format);
        for &stub in &table.stubs {
            self.flexibles[stub].offset = end;
            end += self.flexibles[stub].size;
        }
        end - offset
    }

    fn entries_end(&self, table: &Table, format: TableFormat) -> u32 {
        let end = table.offset + table.targets.len() as u32 * u32::from(format.entry_bytes);
        end.next_multiple_of(self.forms.code_alignment)
    }

    /// Where the entry for a target leads.
    pub(super) fn entry_destination(&self, table: &Table, target: Label) -> u32 {
        table.stub_for.get(&target).map_or(self.labels[target.0 as usize], |&stub| self.flexibles[stub].offset)
    }

    /// Adds stubs or moves to the next format, if some entry does not reach. Says whether it did.
    pub(super) fn grow_table(&mut self, index: usize) -> Result<bool, LayoutError> {
        let table = &self.tables[index];
        let Some(format) = self.format_of(table) else { return Ok(false) };
        let misses = |&target: &Label, base| entry_value(format, base, self.entry_destination(table, target)).is_none();
        let mut seen = FxHashSet::default();
        let missed: Vec<Label> = match table.base(format) {
            Some(base) => table.targets.iter().filter(|it| misses(it, base) && seen.insert(**it)).copied().collect(),
            None => Vec::new(),
        };
        if missed.is_empty() {
            return Ok(false);
        }
        let (dispatch, entries) = (table.dispatch as usize, table.targets.len() as u32);
        let flexible = &self.flexibles[dispatch];
        let mut later = self.variants(&flexible.inst, flexible.live, flexible.variant + 1);
        let next = later.find(|(_, variant)| variant.table != Some(format));
        let next_bytes = next.as_ref().and_then(|(_, variant)| {
            let format = variant.table?;
            let looks_back = format.signed || table.base(format).is_none();
            let stubbed = table.stub_for.keys().chain(&missed);
            let behind = stubbed.filter(|label| !looks_back && self.labels[label.0 as usize] < table.dispatch_end);
            let stubs: u32 = behind.map(|&label| self.stub_bytes(table, label)).sum();
            Some(variant.bytes() + entries * u32::from(format.entry_bytes) + stubs)
        });
        let with_stubs = self.bytes_with_stubs(table, format, &missed).map(|bytes| bytes + flexible.size);
        let (live, origin) = (flexible.live, flexible.origin);
        // For speed, stubs are for the targets that only a slower format would reach.
        let is_ahead = |label: &Label| self.labels[label.0 as usize] >= table.dispatch_end;
        let next_is_quick = next.as_ref().is_some_and(|(_, variant)| {
            variant.leaves.len() <= flexible.leaves.len() + 1
                && variant.table.is_some_and(|it| it.signed || table.base(it).is_none() || missed.iter().any(is_ahead))
        });
        let is_better = |bytes| if self.is_quick { !next_is_quick } else { next_bytes.is_none_or(|next| bytes < next) };
        if with_stubs.is_some_and(is_better) {
            for label in missed {
                let jump = jump_to(self.forms.jumps[0], label, 0);
                let (_, first) = self.variants(&jump, live, 0).next().ok_or_else(|| self.out_of_range(dispatch))?;
                let leaves = self.add_leaves(first.leaves);
                self.origin = origin;
                let stub = self.add_flexible(&jump, live, leaves);
                self.tables[index].stubs.push(stub);
                self.tables[index].stub_for.insert(label, stub);
            }
        } else {
            let (number, next) = next.ok_or_else(|| self.out_of_range(dispatch))?;
            self.use_variant(dispatch, number, next);
        }
        Ok(true)
    }

    /// Stubs belong to one format, and go when the dispatch leaves it.
    pub(super) fn drop_stubs(&mut self, index: usize) {
        self.tables[index].stub_for.clear();
        for stub in self.tables[index].stubs.drain(..) {
            self.flexibles[stub].leaves = 0..0;
        }
    }

    fn stub_bytes(&self, table: &Table, target: Label) -> u32 {
        let distance = i64::from(self.labels[target.0 as usize]) - i64::from(table.offset);
        let distance = distance & -i64::from(self.forms.code_alignment);
        self.plain_jump(distance).map_or(FAR_STUB_BYTES, |leaf| self.bytes_with_slots(&leaf))
    }

    /// The size of a table with further stubs, if its entries would reach them all.
    fn bytes_with_stubs(&self, table: &Table, format: TableFormat, missed: &[Label]) -> Option<u32> {
        let base = table.base(format).filter(|_| format.inline && !self.forms.jumps.is_empty())?;
        let mut end =
            self.entries_end(table, format) + table.stubs.iter().map(|&it| self.flexibles[it].size).sum::<u32>();
        for &target in missed {
            entry_value(format, base, end).filter(|_| !table.stub_for.contains_key(&target))?;
            end += self.stub_bytes(table, target);
        }
        Some(end - table.offset)
    }
}
