//! The directives that make entries of the unwind index, as the description names them.
//!
//! Only those that the compiler writes are understood. An entry in which another describes the frame says that its
//! code cannot be unwound, which is safe, and there is a warning.

use super::scan::Cursor;
use super::{Meaning, Reader};
use crate::{IndexEntry, Label, LaidOut};

/// An entry whose code has no offset yet.
pub(super) struct Pending {
    fragment: usize,
    label: Label,
    opcodes: Option<Vec<u8>>,
    is_open: bool,
}

impl Reader<'_> {
    /// Reads the directive if it is one of these. In a function, the compiler makes the entries.
    pub(super) fn unwind_directive(&mut self, name: &str, cursor: &mut Cursor) -> Result<bool, String> {
        let Some(index) = self.target.elf.unwind_index.as_ref().filter(|_| self.history.is_some()) else {
            return Ok(false);
        };
        let is = |directive: &str| directive.split_whitespace().next() == Some(name);
        if is(index.start_directive) {
            if self.index.last().is_some_and(|last| last.is_open) {
                return Err(format!("`{}` is missing before this", index.end_directive));
            }
            if let Meaning::Label { fragment, label } = self.new_label() {
                self.index.push(Pending { fragment, label, opcodes: Some(Vec::new()), is_open: true });
            }
            return Ok(true);
        }
        let mut bytes = Vec::new();
        if is(index.opcodes_directive) {
            for _ in index.opcodes_directive.split("{}").next().unwrap_or_default().matches(',') {
                self.constant(cursor).and_then(|_| cursor.expect(","))?;
            }
            while bytes.is_empty() || cursor.eat(",") {
                bytes.push(u8::try_from(self.constant(cursor)?).map_err(|_| "an opcode is one byte")?);
            }
        } else if !is(index.cannot_directive) && !is(index.end_directive) {
            return Ok(false);
        }
        let open = self.index.last_mut().filter(|last| last.is_open);
        let open = open.ok_or_else(|| format!("`{}` is missing before this", index.start_directive))?;
        open.is_open = !is(index.end_directive);
        // Directives follow the prologue, and unwinding undoes that from its end.
        let before = open.opcodes.take().filter(|_| !is(index.cannot_directive));
        open.opcodes = before.map(|before| [bytes, before].concat());
        match open.opcodes.as_ref().is_some_and(|all| all.len() > tdl_tables::UnwindIndex::MAX_OPCODES) {
            true => Err("there are too many opcodes for one entry".into()),
            false => Ok(true),
        }
    }

    /// For a directive that describes the frame in a way that is not understood.
    pub(super) fn give_up_unwinding(&mut self) {
        self.index.last_mut().into_iter().filter(|last| last.is_open).for_each(|last| last.opcodes = None);
    }

    /// Gives each fragment, by its number, its entries.
    pub(super) fn place_index(&mut self, fragments: &mut [(crate::Section, LaidOut)]) {
        for Pending { fragment, label, opcodes, .. } in std::mem::take(&mut self.index) {
            let code = &mut fragments[fragment].1;
            code.index.push(IndexEntry { offset: code.labels[label.0 as usize], opcodes });
        }
    }
}
