//! The table of lines: that which `.file` and `.loc` state, or else, if it is asked for, that of the text itself.

use super::reader::Reader;
use super::scan::{Cursor, Outcome};
use crate::assembled::{Lines, Meaning, Row};

impl Reader<'_> {
    /// Reads `.file NUMBER ["FOLDER"] "NAME"`. A checksum or a source after that is not kept.
    pub(super) fn numbered_file(&mut self, cursor: &mut Cursor) -> Outcome {
        if self.history.is_none() {
            return self.drop_table("line", cursor);
        } else if self.lines.source.is_some() {
            self.lines = Lines::default();
        }
        let (number, first) = (self.bounded(cursor)?, cursor.string()?);
        let file = if cursor.peek() == Some(b'"') { (first, cursor.string()?) } else { (Vec::new(), first) };
        if cursor.eat("md5") {
            cursor.word();
        }
        if cursor.eat("source") {
            cursor.string()?;
        }
        match self.lines.files.insert(number, file.clone()) {
            Some(old) if old != file => Err("another file has this number".into()),
            _ => Ok(()),
        }
    }

    /// Reads `.loc FILE LINE [COLUMN] [OPTIONS]`.
    pub(super) fn location(&mut self, cursor: &mut Cursor) -> Outcome {
        if self.history.is_none() {
            return self.drop_table("line", cursor);
        }
        let mut row = Row { file: self.bounded(cursor)?, line: self.bounded(cursor)?, ..Row::default() };
        if self.lines.source.is_some() || !self.lines.files.contains_key(&row.file) {
            return Err("no `.file` has given this number".into());
        } else if cursor.peek().is_some_and(|next| next.is_ascii_digit()) {
            row.column = self.bounded(cursor)?;
        }
        while cursor.peek().is_some() {
            match cursor.word() {
                b"basic_block" => row.starts_block = true,
                b"prologue_end" => row.ends_prologue = true,
                b"epilogue_begin" => row.starts_epilogue = true,
                b"is_stmt" => self.lines.in_statement = self.constant(cursor)? == 0,
                b"isa" => row.instruction_set = self.bounded(cursor)?,
                b"discriminator" => row.discriminator = self.bounded(cursor)?,
                b"view" if cursor.eat("-0") || cursor.eat("0") => self.lines.views = 0,
                b"view" => {
                    let index = self.name(&cursor.name()?);
                    if self.names[index].is_used_early {
                        self.assume();
                    }
                    self.define(index, Meaning::Constant(self.lines.views))?;
                }
                _ => return Err("expected an option of `.loc`".into()),
            }
        }
        self.add_row(Row { is_statement: !self.lines.in_statement, ..row });
        Ok(())
    }

    /// Gives the instruction that is about to be read the line where it is written, or where its macro is used.
    pub(super) fn describe_statement(&mut self) {
        let Some(source) = &self.lines.source else { return };
        let statement = self.statement.caller.as_ref().unwrap_or(&self.statement);
        let name = statement.file.as_deref().map_or(&source.1[..], str::as_bytes);
        let known = self.lines.files.iter().find(|it| it.1.1 == name).map(|it| *it.0);
        let file = known.unwrap_or(self.lines.files.len().saturating_add(1) as u16);
        self.lines.files.entry(file).or_insert_with(|| (Vec::new(), name.to_vec()));
        self.add_row(Row { file, line: statement.line, is_statement: true, ..Row::default() });
    }

    fn add_row(&mut self, row: Row) {
        let (start, label) = (self.start_of_section(), self.new_label());
        self.lines.rows.entry(start).or_default().push((label, row));
        self.lines.views += 1;
    }
}
