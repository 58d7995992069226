//! The directives that belong to one instruction set: those that choose the CPU and its features, and build attributes.
//!
//! What each does is data in the description. The lines that the compiler itself prints need no entry there: a header
//! line that is printed when some features hold makes them hold.

use super::reader::Reader;
use super::scan::{Cursor, Outcome, is_word};
use crate::assembled::Attribute;
use tdl_tables::{Directive, Requires, When};

impl Reader<'_> {
    /// Reads a directive of the description's, and says whether the statement is one.
    pub(super) fn target_directive(&mut self, cursor: &mut Cursor) -> Result<bool, String> {
        let (syntax, whole) = (&self.target.assembly, *cursor);
        let matching = syntax.directives.iter().filter_map(|&(words, does)| Some((after(words, whole)?, does)));
        let matching = matching.filter(|(rest, does)| rest.0.is_empty() || !matches!(does, Directive::Set(_)));
        if let Some((rest, does)) = matching.min_by_key(|(rest, _)| rest.0.len()) {
            *cursor = rest;
            return self.perform(does, whole, cursor).map(|()| true);
        }
        if let Some(rest) = self
            .target
            .elf
            .attributes
            .filter(|it| !it.directive.is_empty())
            .and_then(|attributes| after(attributes.directive, whole))
        {
            *cursor = rest;
            return self.attribute(cursor).map(|()| true);
        }
        for (requires, line) in lines(syntax.header) {
            match line.split_once("{cpu}") {
                Some((before, _)) if let Some(rest) = after(before, whole) => {
                    *cursor = rest;
                    return self.perform(Directive::Cpu, whole, cursor).map(|()| true);
                }
                None if after(line, whole).is_some_and(|rest| rest.0.is_empty()) => {
                    cursor.0 = &[];
                    self.processor.change(requires);
                    return Ok(true);
                }
                _ => {}
            }
        }
        let marks = lines(syntax.function_header).any(|(_, line)| after(line, whole).is_some_and(|it| it.0.is_empty()));
        if marks {
            (self.next_is_function, cursor.0) = (true, &[]);
        }
        Ok(marks)
    }

    fn perform(&mut self, directive: Directive, whole: Cursor, cursor: &mut Cursor) -> Outcome {
        match directive {
            Directive::Set(change) => self.processor.change(change),
            Directive::Cpu => {
                let mut rest = *cursor;
                self.processor.choose_cpu(rest.skip_space().take_while(|byte| byte != b'+').trim_ascii())?;
                *cursor = rest;
                self.features(cursor);
            }
            Directive::Features => {
                self.features(cursor);
                // An attribute that lists the features says the same in the object, if its tag is a number.
                let mut stated = self
                    .target
                    .elf
                    .attributes
                    .filter(|it| !it.directive.is_empty())
                    .and_then(|attributes| after(attributes.directive, whole));
                if let Some(stated) = stated.as_mut().filter(|it| it.0.first().is_some_and(u8::is_ascii_digit)) {
                    self.attribute(stated)?;
                }
            }
            Directive::Push => self.processor.saved.push(self.processor.now.features),
            Directive::Pop => self.processor.now.features = self.processor.saved.pop().ok_or("nothing was pushed")?,
            Directive::FunctionAlias => {
                let index = self.first_name(cursor)?;
                self.names[index].kind = Some(crate::SymbolKind::Function);
                self.assign(index, cursor)?;
            }
            Directive::Bits(bytes) => self.encodings(cursor, Some(bytes))?,
            Directive::UnwindSave | Directive::UnwindReserve | Directive::UnwindBase => {
                self.describe_prologue(directive, cursor)?;
            }
            Directive::Unwind => {
                self.give_up_unwinding();
                self.drop_table("unwind", cursor)?;
            }
        }
        Ok(())
    }

    fn features(&mut self, cursor: &mut Cursor) {
        let list = cursor.take_while(|_| true);
        let words = list.split(|byte| matches!(byte, b',' | b'+' | b'_' | b'"') || byte.is_ascii_whitespace());
        let unknown: Vec<String> = words.flat_map(|word| self.processor.apply_word(word)).collect();
        if !unknown.is_empty() {
            self.warn(format!("`{}` has no feature `{}`; it is ignored", self.target.name, unknown.join("`, `")));
        }
    }

    fn attribute(&mut self, cursor: &mut Cursor) -> Outcome {
        let (mut after, names) = (*cursor, self.target.elf.attributes.map_or(&[][..], |it| it.names));
        let word = after.word();
        let tag = match names.iter().find(|it| it.0.as_bytes().eq_ignore_ascii_case(word)) {
            Some(&(_, tag)) => (*cursor = after, tag).1,
            None => self.bounded(cursor)?,
        };
        cursor.expect(",")?;
        let value = match cursor.peek() {
            Some(b'"') => Attribute::Text(String::from_utf8_lossy(&cursor.string()?).replace('\0', "")),
            _ => Attribute::Number(self.bounded(cursor)?),
        };
        self.processor.attributes.push((tag, value));
        Ok(())
    }
}

fn lines(entries: &'static [When<&'static str>]) -> impl Iterator<Item = (Requires, &'static str)> {
    entries.iter().flat_map(|entry| entry.value.lines().map(|line| (entry.requires, line)))
}

/// What follows these words in a statement that starts with them.
fn after<'t>(words: &str, mut statement: Cursor<'t>) -> Option<Cursor<'t>> {
    let runs_on = |byte: &u8| is_word(*byte) || matches!(byte, b'-' | b'.');
    for word in words.split_whitespace() {
        (statement.eat(word) && (word.ends_with('=') || !statement.0.first().is_some_and(runs_on))).then_some(())?;
    }
    Some(*statement.skip_space())
}
