//! The lexical rules. The cursor always rests on the first byte of a token, so one byte decides most choices.

use std::borrow::Cow;

use crate::Error;
use crate::error::Result;
use crate::names::Name;

const WORD: u8 = 1;
/// White space, or the start of a comment.
const BLANK: u8 = 2;

static CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        classes[byte] = match byte as u8 {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'.' | b'$' | b'-' => WORD,
            b' ' | b'\t' | b'\r' | b'\n' | b';' | b'/' => BLANK,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

#[inline(always)]
pub(super) fn is_word_byte(byte: u8) -> bool {
    CLASSES[usize::from(byte)] == WORD
}

#[derive(Clone, Copy)]
pub(super) struct Cursor<'t> {
    pub(super) text: &'t [u8],
    pub(super) position: usize,
}

impl<'t> Cursor<'t> {
    pub(super) fn new(text: &'t [u8], position: usize) -> Cursor<'t> {
        let mut cursor = Cursor { text, position };
        cursor.move_to(position);
        cursor
    }

    /// At the first token, past any byte-order mark.
    pub(super) fn at_start(text: &'t [u8]) -> Cursor<'t> {
        Cursor::new(text, if text.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 })
    }

    /// The byte at a position; 0 past the end.
    #[inline(always)]
    pub(super) fn byte(&self, position: usize) -> u8 {
        self.text.get(position).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub(super) fn peek(&self) -> u8 {
        self.byte(self.position)
    }

    #[inline(always)]
    pub(super) fn peek_second(&self) -> u8 {
        self.byte(self.position + 1)
    }

    #[inline(always)]
    pub(super) fn offset(&self) -> u32 {
        self.position as u32
    }

    #[inline(always)]
    pub(super) fn rest(&self) -> &'t [u8] {
        self.text.get(self.position..).unwrap_or(&[])
    }

    pub(super) fn at_end(&self) -> bool {
        self.position >= self.text.len()
    }

    /// Whether only indentation comes before the token on its line.
    pub(super) fn at_line_start(&self) -> bool {
        self.text[..self.position].iter().rfind(|byte| !matches!(byte, b' ' | b'\t')).is_none_or(|&byte| byte == b'\n')
    }

    /// Goes to the first token at or after a position.
    #[inline(always)]
    pub(super) fn move_to(&mut self, mut position: usize) {
        position += usize::from(self.byte(position) == b' ');
        if CLASSES[usize::from(self.byte(position))] == BLANK {
            position = self.past_blanks(position);
        }
        self.position = position;
    }

    #[inline(always)]
    pub(super) fn advance(&mut self, bytes: usize) {
        self.move_to(self.position + bytes);
    }

    #[inline(never)]
    fn past_blanks(&self, mut position: usize) -> usize {
        if let [b'\n', b' ', b' ', next, ..] = self.text[position..]
            && CLASSES[usize::from(next)] != BLANK
        {
            return position + 3;
        }
        loop {
            match self.byte(position) {
                // A label is padded out to its comment.
                b' ' if self.text[position..].starts_with(&[b' '; 8]) => position += 8,
                b' ' | b'\t' | b'\r' | b'\n' => position += 1,
                b';' => position = self.line_end(position),
                b'/' if self.byte(position + 1) == b'*' => {
                    let length = memchr::memmem::find(&self.text[position + 2..], b"*/");
                    position = length.map_or(self.text.len(), |length| position + length + 4);
                }
                _ => return position,
            }
        }
    }

    pub(super) fn line_end(&self, position: usize) -> usize {
        memchr::memchr(b'\n', &self.text[position..]).map_or(self.text.len(), |length| position + length)
    }

    #[inline(always)]
    pub(super) fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        if found {
            self.advance(1);
        }
        found
    }

    #[inline(always)]
    pub(super) fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected_token(&[byte])) }
    }

    /// Eats a comma, unless a metadata attachment follows it.
    #[inline]
    pub(super) fn eat_operand_comma(&mut self) -> bool {
        let start = self.position;
        if self.eat(b',') && self.peek() != b'!' {
            return true;
        }
        self.position = start;
        false
    }

    /// Steps through a list whose opening bracket has been read: true before each item, false past the closing one.
    #[inline]
    pub(super) fn next_item(&mut self, first: bool, close: u8) -> Result<bool> {
        if self.eat(close) {
            Ok(false)
        } else if first || self.eat(b',') {
            Ok(true)
        } else {
            Err(self.expected(&format!("`,` or `{}`", char::from(close))))
        }
    }

    #[inline(always)]
    pub(super) fn word_at(&self, position: usize) -> &'t [u8] {
        let rest = self.text.get(position..).unwrap_or(&[]);
        &rest[..rest.iter().position(|&byte| !is_word_byte(byte)).unwrap_or(rest.len())]
    }

    /// The word here, which may be empty.
    #[inline(always)]
    pub(super) fn peek_word(&self) -> &'t [u8] {
        self.word_at(self.position)
    }

    #[inline(always)]
    pub(super) fn eat_word(&mut self, word: &str) -> bool {
        let found = self.rest().starts_with(word.as_bytes()) && !is_word_byte(self.byte(self.position + word.len()));
        if found {
            self.advance(word.len());
        }
        found
    }

    #[inline(always)]
    pub(super) fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected_token(word.as_bytes())) }
    }

    /// Eats a word if `lookup` knows it.
    #[inline]
    pub(super) fn eat_keyword<T>(&mut self, lookup: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
        let word = self.peek_word();
        lookup(word).inspect(|_| self.advance(word.len()))
    }

    #[inline]
    pub(super) fn keyword<T>(&mut self, lookup: impl FnOnce(&[u8]) -> Option<T>, what: &str) -> Result<T> {
        self.eat_keyword(lookup).ok_or_else(|| self.expected(what))
    }

    /// The decimal number at a position and its end, if it is a whole word and fits.
    #[inline(always)]
    pub(super) fn digits_at(&self, start: usize) -> Option<(u64, usize)> {
        let (mut value, mut end) = (0u64, start);
        while self.byte(end).is_ascii_digit() {
            value = value.checked_mul(10)?.checked_add(u64::from(self.byte(end) - b'0'))?;
            end += 1;
        }
        (end > start && !is_word_byte(self.byte(end))).then_some((value, end))
    }

    #[inline]
    pub(super) fn number<T: TryFrom<u64>>(&mut self) -> Result<T> {
        match self.digits_at(self.position).map(|(value, end)| (T::try_from(value), end)) {
            Some((Ok(value), end)) => {
                self.move_to(end);
                Ok(value)
            }
            _ if self.peek().is_ascii_digit() => Err(self.error("this number is malformed or too large")),
            _ => Err(self.expected("a number")),
        }
    }

    /// A number of bytes that is a power of two.
    #[inline]
    pub(super) fn alignment(&mut self) -> Result<u32> {
        let offset = self.offset();
        let bytes: u32 = self.number()?;
        if bytes.is_power_of_two() { Ok(bytes) } else { Err(Error::new(offset, "an alignment must be a power of two")) }
    }

    /// A quoted string, with its escapes decoded.
    pub(super) fn string(&mut self) -> Result<Cow<'t, [u8]>> {
        if self.peek() != b'"' {
            return Err(self.expected("a string"));
        }
        let end = self.string_end(self.position)?;
        let raw = &self.text[self.position + 1..end - 1];
        self.move_to(end);
        Ok(unescape(raw))
    }

    pub(super) fn utf8_string(&mut self) -> Result<String> {
        // The strict check is much the faster.
        let checked = String::from_utf8(self.string()?.into_owned());
        Ok(checked.unwrap_or_else(|invalid| String::from_utf8_lossy(invalid.as_bytes()).into_owned()))
    }

    /// The position past the string that starts at `quote`.
    pub(super) fn string_end(&self, quote: usize) -> Result<usize> {
        let length = memchr::memchr(b'"', &self.text[quote + 1..]);
        length.map(|length| quote + length + 2).ok_or_else(|| Error::new(quote as u32, "this string never ends"))
    }

    /// A name with this sigil.
    #[inline(always)]
    pub(super) fn name(&mut self, sigil: u8) -> Result<Name<'t>> {
        if self.peek() != sigil {
            return Err(self.expected(&format!("a name that starts with `{}`", char::from(sigil))));
        }
        self.position += 1;
        self.bare_name()
    }

    #[inline(always)]
    pub(super) fn bare_name(&mut self) -> Result<Name<'t>> {
        match self.digits_at(self.position) {
            Some((number, end)) if number < u32::MAX.into() => {
                self.move_to(end);
                Ok(Name::Number(number as u32))
            }
            _ => self.text_name().map(Name::Text),
        }
    }

    #[inline(always)]
    pub(super) fn text_name(&mut self) -> Result<Cow<'t, [u8]>> {
        let word = self.peek_word();
        if word.is_empty() {
            return self.quoted_name();
        }
        self.advance(word.len());
        Ok(word.into())
    }

    fn quoted_name(&mut self) -> Result<Cow<'t, [u8]>> {
        let offset = self.offset();
        if self.peek() != b'"' {
            return Err(self.expected("a name"));
        }
        let name = self.string()?;
        if name.is_empty() || name.contains(&0) {
            return Err(Error::new(offset, "a name cannot be empty or contain a zero byte"));
        }
        Ok(name)
    }

    #[cold]
    pub(super) fn error(&self, message: impl Into<String>) -> Error {
        Error::new(self.offset(), message)
    }

    #[cold]
    fn expected_token(&self, token: &[u8]) -> Error {
        self.expected(&format!("`{}`", token.escape_ascii()))
    }

    #[cold]
    pub(super) fn expected(&self, what: &str) -> Error {
        const LONGEST_QUOTE: usize = 40;
        if self.at_end() {
            return self.error(format!("expected {what}, but the file ends here; is it cut short?"));
        }
        let has_tail = is_word_byte(self.peek()) || b"%@!#".contains(&self.peek());
        let tail = if has_tail { self.word_at(self.position + 1).len().min(LONGEST_QUOTE) } else { 0 };
        self.error(format!("expected {what}, found `{}`", self.rest()[..1 + tail].escape_ascii()))
    }
}

fn unescape(raw: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr(b'\\', raw).is_none() {
        return raw.into();
    }
    let digit = |byte: u8| char::from(byte).to_digit(16).unwrap_or(0) as u8;
    let mut bytes = Vec::with_capacity(raw.len());
    let mut rest = raw;
    loop {
        let (byte, length) = match *rest {
            [] => return bytes.into(),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                (digit(high) << 4 | digit(low), 3)
            }
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
