//! Tells what kind of statement comes next: a label, an assignment, a directive or an instruction.

use super::pseudo;
use super::reader::Reader;
use super::scan::{self, Cursor, error};
use crate::LayoutError;
use tdl_tables::ConditionId;

impl Reader<'_> {
    /// Reads one text of a function.
    pub(super) fn read(&mut self, text: &[u8], source: u32) -> Result<(), LayoutError> {
        self.source = source;
        let read = self.read_all(scan::statements(text, self.target.assembly.comment, None).into());
        read.and_then(|()| self.check_end()).map_err(|message| error(&self.statement, source, message))
    }

    pub(super) fn check_end(&mut self) -> Result<(), String> {
        const UNCOVERED: &str = "the text ends before all that a prefix covers";
        self.implied = None;
        match self.unclosed_frame().or(self.unclosed_entry()) {
            Some(missing) => self.put_off(format!("`{missing}` is missing at the end")),
            None if self.predicates.is_empty() => Ok(()),
            // Nothing follows a whole file.
            None if self.is_file => {
                self.warn(UNCOVERED.into());
                Ok(())
            }
            None => self.put_off(UNCOVERED.into()),
        }
    }

    pub(super) fn statement(&mut self, cursor: &mut Cursor) -> Result<(), String> {
        let mut after = *cursor;
        self.keep_text(cursor.0);
        self.tries_left = pseudo::MAX_TRIES;
        let (name, implied) = (after.name().unwrap_or_default(), self.implied.take());
        if name.is_empty() && cursor.0.starts_with(b"/*") {
            return Err("the comment does not end".into());
        } else if name == b"." && after.eat("=") {
            *cursor = after;
            self.advance(cursor)?;
        } else if !name.is_empty() && after.eat("=") {
            *cursor = after;
            let index = self.name(&name);
            if cursor.take(b"=") { self.defer(index, cursor)? } else { self.assign(index, cursor)? }
        } else if after.0 == b":" || cursor.0.starts_with(b".") {
            return self.operation(cursor, None, 0);
        } else if !name.is_empty() && after.eat(".req") {
            let register = self.with_registers_named(after.0.trim_ascii(), 0);
            self.register_names.insert(name.to_ascii_lowercase(), register);
            cursor.0 = &[];
        } else if self.register_names.is_empty() {
            return self.written_instruction(cursor, implied);
        } else {
            return self.written_instruction(&mut Cursor(&self.with_registers_named(cursor.0, name.len())), implied);
        }
        cursor.expect_end()
    }

    /// Reads a label, a directive or an instruction. `depth` counts the pseudo-instructions that led to it.
    pub(super) fn operation(
        &mut self,
        cursor: &mut Cursor,
        predicate: Option<ConditionId>,
        depth: u32,
    ) -> Result<(), String> {
        let (whole, mut after) = (*cursor, *cursor);
        let name = after.name().unwrap_or_default();
        if !name.is_empty() && after.0 == b":" {
            return self.label(&name, whole.0.starts_with(b"\""));
        }
        if depth == 0 && self.pseudo(self.target.assembly.substitutes, whole.0, predicate, depth) {
            return Ok(());
        }
        let outcome = if whole.0.starts_with(b".") {
            *cursor = after;
            let read = self.directive(&String::from_utf8_lossy(&name).to_ascii_lowercase(), whole, cursor);
            read.and_then(|()| cursor.expect_end())
        } else {
            self.instruction(cursor, predicate)
        };
        // A directive that got past its name may have done a part of its work.
        let is_untouched = !whole.0.starts_with(b".") || cursor.0.len() == whole.0.len();
        let is_pseudo =
            outcome.is_err() && is_untouched && self.pseudo(self.target.assembly.pseudos, whole.0, predicate, depth);
        if is_pseudo { Ok(()) } else { outcome }
    }

    /// A text with the names of `.req` replaced, except in its first bytes.
    fn with_registers_named(&self, text: &[u8], kept: usize) -> Vec<u8> {
        let is_inside = |byte: &u8| scan::is_word(*byte) || *byte == b'.';
        let words = text[kept..].chunk_by(|one, next| is_inside(one) == is_inside(next));
        let words = words.flat_map(|word| {
            // A suffix that starts with a digit, or is one letter, says how the register is divided.
            let is_suffix = |dot: &usize| matches!(word[dot + 1..], [b'0'..=b'9', ..] | [_]);
            let (name, suffix) =
                word.split_at(word.iter().position(|&it| it == b'.').filter(is_suffix).unwrap_or(word.len()));
            [self.register_names.get(&name.to_ascii_lowercase()).map_or(name, Vec::as_slice), suffix]
        });
        text[..kept].iter().chain(words.flatten()).copied().collect()
    }
}
