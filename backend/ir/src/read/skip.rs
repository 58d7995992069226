//! Passing over text without parsing it. Nothing here recurses, so nesting needs no limit.

use super::cursor::Cursor;
use crate::Error;
use crate::error::Result;

impl Cursor<'_> {
    /// Passes a string, a word with any sigil, or one other byte.
    pub(super) fn skip_token(&mut self) -> Result<()> {
        if self.at_end() {
            return Err(self.expected("more"));
        }
        self.move_to(self.token_end()?);
        Ok(())
    }

    #[inline]
    pub(super) fn token_end(&self) -> Result<usize> {
        let start = self.position + usize::from(b"%@!#".contains(&self.peek()));
        let end = match self.byte(start) {
            b'"' => self.string_end(start)?,
            _ => start + self.word_at(start).len(),
        };
        Ok(end.max(self.position + 1))
    }

    /// Passes a bracket with all that it holds, or else one token.
    pub(super) fn skip_item(&mut self) -> Result<()> {
        if !b"([{<".contains(&self.peek()) {
            return self.skip_token();
        }
        let (mut position, mut depth) = (self.position, 0u32);
        while let Some(byte) = self.text.get(position) {
            position += 1;
            match byte {
                b'(' | b'[' | b'{' | b'<' => depth += 1,
                b')' | b']' | b'}' | b'>' if depth > 1 => depth -= 1,
                b')' | b']' | b'}' | b'>' => {
                    self.move_to(position);
                    return Ok(());
                }
                b'"' => position = self.string_end(position - 1)?,
                b';' => position = self.line_end(position),
                _ => {}
            }
        }
        Err(self.error("this bracket is never closed; is the file cut short?"))
    }

    /// Passes the arguments of a keyword, if it has any.
    #[inline]
    pub(super) fn skip_arguments(&mut self) -> Result<()> {
        if self.peek() == b'(' { self.skip_item() } else { Ok(()) }
    }

    /// Passes the braces of a function body, and gives the position just past them.
    ///
    /// Most blocks begin with a comment, and most bodies have no inner brace or quote. So this searches only for the
    /// latter, and looks back for a comment when it finds one.
    pub(super) fn skip_body(&mut self) -> Result<usize> {
        let (mut position, mut depth) = (self.position, 0u32);
        while let Some(distance) = memchr::memchr3(b'{', b'}', b'"', &self.text[position..]) {
            let passed = &self.text[position..position + distance];
            position += distance;
            if memchr::memrchr2(b'\n', b';', passed).is_some_and(|index| passed[index] == b';') {
                position = self.line_end(position);
                continue;
            }
            match self.text[position] {
                b'"' => position = self.string_end(position)? - 1,
                b'{' => depth += 1,
                _ => depth -= 1,
            }
            position += 1;
            if depth == 0 {
                self.move_to(position);
                return Ok(position);
            }
        }
        Err(Error::new(self.offset(), "this function has no closing `}`; is the file cut short?"))
    }
}
