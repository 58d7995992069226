//! Cuts assembly into statements, and reads their smallest parts.

/// A statement without its comments, and the line that it starts on, from 1.
pub(super) struct Statement {
    pub line: u32,
    pub text: Vec<u8>,
}

/// Statements end at a line's end or a `;`. Besides the target's own comments there are C's, and lines that begin
/// with `#`.
pub(super) fn statements(text: &[u8], comment: &str) -> Vec<Statement> {
    let (mut all, mut current, mut line, mut rest) = (Vec::new(), Vec::new(), 1, text);
    loop {
        let starts = |prefix: &str| !prefix.is_empty() && rest.starts_with(prefix.as_bytes());
        let length = if starts(comment) || starts("//") || starts("#") && current.trim_ascii().is_empty() {
            rest.iter().position(|&byte| byte == b'\n').unwrap_or(rest.len())
        } else if starts("/*") {
            let length = rest[2..].windows(2).position(|pair| pair == b"*/").map_or(rest.len(), |at| at + 4);
            line += rest[..length].iter().filter(|&&byte| byte == b'\n').count() as u32;
            current.push(b' ');
            length
        } else if let None | Some(b'\n' | b';') = rest.first() {
            if !current.trim_ascii().is_empty() {
                all.push(Statement { line, text: current.trim_ascii().to_vec() });
            }
            current.clear();
            let Some(&end) = rest.first() else { return all };
            line += u32::from(end == b'\n');
            1
        } else {
            let length = token_length(rest);
            current.extend_from_slice(&rest[..length]);
            length
        };
        rest = &rest[length..];
    }
}

/// The length of a string or a character constant, in which nothing ends a statement; or else 1.
fn token_length(text: &[u8]) -> usize {
    match text {
        [b'\'', b'\\', byte, b'\'', ..] if *byte != b'\n' => 4,
        [b'\'', byte, b'\'', ..] if *byte != b'\n' => 3,
        [b'"', ..] => {
            let mut length = 1;
            loop {
                match text[length..] {
                    [] | [b'\n', ..] => return length,
                    [b'"', ..] => return length + 1,
                    [b'\\', byte, ..] if byte != b'\n' => length += 2,
                    _ => length += 1,
                }
            }
        }
        _ => 1,
    }
}

pub(super) fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// What is left of a statement. Copy it to try a reading that may fail.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    pub fn skip_space(&mut self) -> &mut Self {
        self.0 = self.0.trim_ascii_start();
        self
    }

    pub fn peek(&mut self) -> Option<u8> {
        self.skip_space().0.first().copied()
    }

    /// Takes `text`, in either case, if it comes at once.
    pub fn take(&mut self, text: &[u8]) -> bool {
        let found = self.0.get(..text.len()).is_some_and(|start| start.eq_ignore_ascii_case(text));
        self.0 = &self.0[if found { text.len() } else { 0 }..];
        found
    }

    /// Takes `text` after any space.
    pub fn eat(&mut self, text: &str) -> bool {
        self.skip_space().take(text.as_bytes())
    }

    pub fn expect(&mut self, text: &str) -> Result<(), String> {
        if self.eat(text) { Ok(()) } else { Err(format!("expected `{text}`")) }
    }

    pub fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(self.0.iter().position(|&byte| !wanted(byte)).unwrap_or(self.0.len()));
        self.0 = rest;
        taken
    }

    pub fn word(&mut self) -> &'a [u8] {
        self.skip_space().take_while(is_word)
    }

    /// A symbol's name, plain or quoted.
    pub fn name(&mut self) -> Result<Vec<u8>, String> {
        let name = match self.peek() {
            Some(b'"') => self.string()?,
            _ => self.take_while(|byte| is_word(byte) || matches!(byte, b'.' | b'$' | 0x80..)).to_vec(),
        };
        if name.is_empty() { Err("expected a name".into()) } else { Ok(name) }
    }

    pub fn string(&mut self) -> Result<Vec<u8>, String> {
        self.expect("\"")?;
        let mut bytes = Vec::new();
        while !self.take(b"\"") {
            bytes.push(self.character().ok_or("the string does not end")?);
        }
        Ok(bytes)
    }

    /// One byte of a string, which may be an escape.
    pub fn character(&mut self) -> Option<u8> {
        let first = *self.0.split_off_first()?;
        if first != b'\\' {
            return Some(first);
        }
        let (radix, most) = if self.take(b"x") { (16, 2) } else { (8, 3) };
        let digits = self.0.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
        let (count, value) = digits.fold((0, 0), |(count, value), digit| (count + 1, value * radix + digit));
        self.0 = &self.0[count..];
        if count > 0 {
            return Some(value as u8);
        }
        Some(match *self.0.split_off_first()? {
            b'n' => b'\n',
            b't' => b'\t',
            b'r' => b'\r',
            b'b' => 8,
            b'f' => 12,
            other => other,
        })
    }

    pub fn float(&mut self) -> Option<f64> {
        let text = self.skip_space().take_while(|byte| is_word(byte) || matches!(byte, b'.' | b'+' | b'-'));
        std::str::from_utf8(text).ok()?.parse().ok()
    }
}

/// A whole number in decimal, or in the base that its prefix gives.
pub(super) fn number(word: &[u8]) -> Option<i64> {
    let (radix, digits) = match word {
        [b'0', b'x' | b'X', digits @ ..] => (16, digits),
        [b'0', b'b' | b'B', digits @ ..] => (2, digits),
        [b'0', _, ..] => (8, word),
        _ => (10, word),
    };
    u64::from_str_radix(std::str::from_utf8(digits).ok()?, radix).ok().map(|value| value as i64)
}
