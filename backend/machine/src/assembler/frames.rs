//! The `.cfi_` directives, which say at each instruction where the caller's frame and registers are.
//!
//! Each leaves a label and a rule. The table is written once layout has given the labels their offsets. In inline
//! assembly the rules join those that the compiler works out for the function.

use super::fragment::Part;
use super::reader::Reader;
use super::scan::{Cursor, Outcome};
use crate::assembled::{Described, symbol_of};
use crate::{Frame, FramePointer, FrameRule};

impl Reader<'_> {
    /// Reads the directive if `name`, which follows `.cfi_`, is known.
    pub(super) fn frame_directive(&mut self, name: &str, cursor: &mut Cursor) -> Result<bool, String> {
        if let Some(rule) = self.frame_rule(name, cursor)? {
            return self.add_rule(rule, cursor).map(|()| true);
        }
        match name {
            "sections" => {
                let mut sections = (false, false);
                self.each(cursor, |_, cursor| {
                    match &cursor.name()?[..] {
                        b".eh_frame" => sections.0 = true,
                        b".debug_frame" => sections.1 = true,
                        _ => return Err("expected `.eh_frame` or `.debug_frame`".into()),
                    }
                    Ok(())
                })?;
                self.frames.sections = Some(sections);
            }
            "startproc" | "endproc" | "return_column" | "signal_frame" | "personality" | "lsda"
                if self.history.is_none() =>
            {
                self.drop_table("call-frame", cursor)?;
            }
            "startproc" => {
                if self.open_frame().is_ok() {
                    return Err("`.cfi_endproc` is missing before this".into());
                }
                let link = self.target.frame.return_column();
                let frame = link
                    .and_then(|link| Frame::new(self.target, link))
                    .ok_or("the description gives no DWARF numbers")?;
                let (frame, start) = (Frame { is_bare: cursor.eat("simple"), ..frame }, self.here());
                let (fragment, rules) = (self.current, Vec::new());
                self.frames.described.push(Described { fragment, start, end: None, frame, rules });
            }
            "endproc" => self.open_frame().map(drop).and_then(|()| {
                let end = self.new_label();
                self.open_frame().map(|open| open.end = Some(end))
            })?,
            "return_column" => self.open_frame()?.frame.return_column = self.column(cursor)?,
            "signal_frame" => self.open_frame()?.frame.is_signal = true,
            "personality" => self.open_frame()?.frame.personality = self.frame_pointer(cursor)?,
            "lsda" => self.open_frame()?.frame.handlers = self.frame_pointer(cursor)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn frame_rule(&mut self, name: &str, cursor: &mut Cursor) -> Result<Option<Vec<FrameRule>>, String> {
        let offset = |reader: &mut Self, cursor: &mut Cursor| reader.bounded::<i32>(cursor).map(i64::from);
        let mut rules = Vec::new();
        match name {
            "def_cfa" | "offset" | "rel_offset" | "val_offset" => {
                let column = self.column(cursor)?;
                let offset = cursor.expect(",").and_then(|()| offset(self, cursor))?;
                rules.push(match name {
                    "def_cfa" => FrameRule::Base(column, offset),
                    "offset" => FrameRule::Saved(column, offset),
                    "rel_offset" => FrameRule::SavedFromBase(column, offset),
                    _ => FrameRule::Value(column, offset),
                });
            }
            "def_cfa_register" => rules.push(FrameRule::BaseRegister(self.column(cursor)?)),
            "def_cfa_offset" => rules.push(FrameRule::BaseOffset(offset(self, cursor)?)),
            "adjust_cfa_offset" => rules.push(FrameRule::BaseMoved(offset(self, cursor)?)),
            "register" => {
                let column = self.column(cursor)?;
                rules.push(FrameRule::In(column, cursor.expect(",").and_then(|()| self.column(cursor))?));
            }
            "restore" | "undefined" | "same_value" => self.each(cursor, |reader, cursor| {
                let column = reader.column(cursor)?;
                rules.push(match name {
                    "restore" => FrameRule::Restored(column),
                    "undefined" => FrameRule::Lost(column),
                    _ => FrameRule::Same(column),
                });
                Ok(())
            })?,
            "remember_state" => rules.push(FrameRule::Remember),
            "restore_state" => rules.push(FrameRule::Recall),
            "escape" => self
                .each(cursor, |reader, cursor| reader.bounded(cursor).map(|byte| rules.push(FrameRule::Byte(byte))))?,
            _ => return Ok(None),
        }
        Ok(Some(rules))
    }

    fn add_rule(&mut self, rules: Vec<FrameRule>, cursor: &mut Cursor) -> Outcome {
        let is_inline = self.history.is_none();
        if is_inline && self.current != 0 {
            return self.drop_table("call-frame", cursor);
        }
        self.push(Part::Absorbed);
        let label = self.new_label();
        let list = if is_inline { &mut self.frames.inline_rules } else { &mut self.open_frame()?.rules };
        list.extend(rules.into_iter().map(|rule| (label, rule)));
        Ok(())
    }

    /// Each section may have one.
    fn open_frame(&mut self) -> Result<&mut Described, String> {
        let last = self.frames.described.iter_mut().rfind(|it| it.fragment == self.current);
        last.filter(|it| it.end.is_none()).ok_or_else(|| "`.cfi_startproc` is missing before this".into())
    }

    pub(super) fn unclosed_frame(&self) -> Option<&'static str> {
        self.frames.described.iter().any(|it| it.end.is_none()).then_some(".cfi_endproc")
    }

    /// DWARF's number for a register, which is given by its name or by that number.
    fn column(&mut self, cursor: &mut Cursor) -> Result<u16, String> {
        let mut after = *cursor;
        let Ok(register) = self.named_register(&mut after) else { return self.bounded(cursor) };
        *cursor = after;
        self.target[register].dwarf.ok_or_else(|| "the description gives this register no DWARF number".into())
    }

    fn frame_pointer(&mut self, cursor: &mut Cursor) -> Result<Option<FramePointer>, String> {
        let encoding = self.bounded(cursor)?;
        if encoding == gimli::DW_EH_PE_omit.0 {
            return Ok(None);
        }
        cursor.expect(",")?;
        let symbol = symbol_of(self.name(&cursor.name()?));
        FramePointer::new(self.target, encoding, symbol).map(Some).ok_or_else(|| "the encoding is not supported".into())
    }
}
