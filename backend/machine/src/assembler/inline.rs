//! The inline assembly of one function.
//!
//! All its texts are read before any is laid out, as one may refer to another's label. When the output is text,
//! reading only serves to learn sizes, so what we cannot read is left to the assembler that comes after us.

use super::fragment::{Located, Part};
use super::reader::Reader;
use super::scan::{self, error};
use crate::assembled::Assembled;
use crate::layout::{Layout, Raw};
use crate::print::indented;
use crate::{Code, Forms, Item, LaidOut, LayoutError, Output};

pub(crate) struct Inline<'a> {
    forms: &'a Forms,
    output: Output,
    /// None if there is no text, or none that we can read.
    reader: Option<Reader<'a>>,
    /// The parts that each text adds to the function, last first.
    texts: Vec<Vec<Located>>,
}

impl<'a> Inline<'a> {
    pub fn new(forms: &'a Forms, code: &Code, output: Output, layout: &mut Layout) -> Result<Inline<'a>, LayoutError> {
        let mut inline = Inline { forms, output, reader: None, texts: Vec::new() };
        match inline.read(code) {
            Err(error) if output == Output::Object => return Err(error),
            Ok(()) if output == Output::Object || inline.can_print() => {}
            _ => inline.reader = None,
        }
        inline.texts.reverse();
        if let Some(reader) = &inline.reader {
            layout.set_label_count(reader.fragments[0].label_count);
        }
        Ok(inline)
    }

    fn read(&mut self, code: &Code) -> Result<(), LayoutError> {
        for item in &code.items {
            let Item::Assembly { text, source } = item else { continue };
            if text.trim_ascii().is_empty() {
                continue;
            }
            let reader = self.reader.get_or_insert_with(|| Reader::new(self.forms, None, code.label_count));
            reader.keeps_text = self.output != Output::Object;
            reader.read(text, *source)?;
            if reader.target.assembly.around_inline.is_some() {
                reader.processor.now = self.forms.subtarget;
            }
            if reader.current != 0 {
                let message = "inline assembly must return to its function's section, as `.popsection` does".into();
                return Err(error(&reader.statement, *source, message));
            }
            self.texts.push(std::mem::take(&mut reader.fragments[0].parts));
        }
        Ok(())
    }

    /// Whether layout will take every part, and can name every address that goes to our pools.
    fn can_print(&self) -> bool {
        let Some(reader) = &self.reader else { return true };
        self.texts.iter().flatten().all(|located| match &located.part {
            Part::Value(value, bytes) => reader.datum(0, *value, *bytes).is_ok(),
            Part::Instruction(readings) => {
                let pooled = readings[0].address.filter(|_| readings[0].pooled).and_then(|(_, value)| value.plus);
                reader.leaves(0, readings).is_ok() && pooled.is_none_or(|name| !reader.names[name].text.is_empty())
            }
            _ => true,
        })
    }

    /// Adds the next of the function's texts.
    pub fn add_next(&mut self, text: &[u8], layout: &mut Layout) -> Result<(), LayoutError> {
        if text.trim_ascii().is_empty() {
            return Ok(());
        }
        let around = self.forms.subtarget.target.assembly.around_inline.filter(|_| self.output != Output::Object);
        let Some((before, after)) = around else { return self.add_text(text, layout) };
        layout.add_raw(Raw::Text(indented(before), 0));
        self.add_text(text, layout)?;
        layout.add_raw(Raw::Text(indented(after), 0));
        Ok(())
    }

    fn add_text(&mut self, text: &[u8], layout: &mut Layout) -> Result<(), LayoutError> {
        let verbatim = |size| Raw::Text([b"\t", text.trim_ascii(), b"\n"].concat(), size);
        let Some(reader) = &mut self.reader else {
            layout.add_raw(verbatim(self.most_bytes(text)));
            return Ok(());
        };
        let mut parts = self.texts.pop().unwrap_or_default();
        if self.output != Output::Object {
            // Layout prints literal loads and pools itself. Without any, the text can keep its comments.
            let is_ours = |located: &Located| match &located.part {
                Part::Instruction(readings) => readings[0].pooled,
                part => matches!(part, Part::Raw(Raw::Pool) | Part::Absorbed),
            };
            let has_ours = parts.iter().any(is_ours);
            let mut dropped =
                parts.iter().skip(1).map(|next| !has_ours || is_ours(next)).collect::<Vec<_>>().into_iter();
            parts.retain(|located| {
                !(dropped.next().unwrap_or(!has_ours) && matches!(located.part, Part::Raw(Raw::Text(..))))
            });
            if !has_ours {
                layout.add_raw(verbatim(0));
            }
        }
        reader.lower(0, parts, layout, false)
    }

    /// A bound on the size of a text that holds instructions and single data.
    fn most_bytes(&self, text: &[u8]) -> u32 {
        const LONGEST_ENCODING: usize = 8;
        let statements = scan::statements(text, self.forms.subtarget.target.assembly.comment, None);
        (statements.len() * LONGEST_ENCODING).min(1 << 30) as u32
    }

    pub fn finish(self) -> Result<Option<Box<Assembled<LaidOut>>>, LayoutError> {
        let Some(mut reader) = self.reader else { return Ok(None) };
        let fragments = if self.output == Output::Object { reader.lay_out_sections(self.forms)? } else { Vec::new() };
        let opcodes = reader.index.of_function(reader.target);
        let warnings = reader.warnings.into_iter().filter(|_| self.output == Output::Object);
        let warnings = warnings.map(|it| error(&it.statement, 0, it.message).to_string()).collect();
        let (names, frames) = (reader.names, reader.frames);
        Ok(Some(Box::new(Assembled { names, fragments, warnings, frames, opcodes, ..Assembled::default() })))
    }
}
