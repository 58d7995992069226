//! Cuts assembly into statements, and reads their smallest parts.

use crate::LayoutError;
use std::rc::Rc;

/// A statement without its comments, and where it starts. A label is a statement of its own.
#[derive(Default)]
pub(crate) struct Statement {
    /// None in the first text, until a line marker names a file.
    pub file: Option<Rc<str>>,
    /// From 1, as the column is.
    pub line: u32,
    pub column: u32,
    pub text: Vec<u8>,
    /// The outermost use of a macro that it was made by.
    pub caller: Option<Rc<Statement>>,
}

impl Statement {
    /// The line of its caller if it has one, and else its own.
    pub fn outer_line(&self) -> u32 {
        self.caller.as_deref().unwrap_or(self).line
    }
}

/// Statements end at a line's end or a `;`. Besides the target's own comments there are C's, and lines that begin
/// with `#`.
pub(super) fn statements(text: &[u8], comment: &str, mut file: Option<Rc<str>>) -> Vec<Rc<Statement>> {
    let mut rest = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let (mut all, mut current) = (Vec::new(), Vec::new());
    // The line, how much text was left at its start, and the place of the present statement.
    let (mut line, mut line_start, mut start) = (1u32, rest.len(), (1, 1));
    // Whether the statement so far could be a label's name.
    let mut is_name = true;
    loop {
        let starts = |prefix: &str| !prefix.is_empty() && rest.starts_with(prefix.as_bytes());
        let ends_label = is_name && !current.is_empty() && starts(":") && !starts(comment);
        let length = if starts(comment) || starts("//") || starts("#") && current.is_empty() {
            let length = rest.iter().position(|&byte| byte == b'\n').unwrap_or(rest.len());
            if let Some((next, name)) = line_marker(&rest[..length]).filter(|_| line_start == rest.len()) {
                (line, file) = (next.wrapping_sub(1), Some(name));
            }
            length
        } else if starts("/*")
            && let Some(inside) = rest[2..].windows(2).position(|pair| pair == b"*/")
        {
            for (index, _) in rest[..inside + 4].iter().enumerate().filter(|it| *it.1 == b'\n') {
                (line, line_start) = (line.wrapping_add(1), rest.len() - index - 1);
            }
            if !current.is_empty() {
                current.resize(current.len() + inside + 4, b' ');
                is_name = false;
            }
            inside + 4
        } else if ends_label || matches!(rest.first(), None | Some(b'\n' | b';')) {
            current.truncate(current.trim_ascii_end().len());
            current.extend(ends_label.then_some(b':'));
            if !current.is_empty() {
                let (file, text) = (file.clone(), current.clone());
                all.push(Rc::new(Statement { file, line: start.0, column: start.1, text, caller: None }));
            }
            current.clear();
            is_name = true;
            let Some(&end) = rest.first() else { return all };
            if end == b'\n' {
                (line, line_start) = (line.wrapping_add(1), rest.len() - 1);
            }
            1
        } else if current.is_empty() && rest[0].is_ascii_whitespace() {
            1
        } else {
            // A comment that does not end is left as text, which is an error.
            let length = if starts("/*") { rest.len() } else { token_length(rest) };
            if current.is_empty() {
                start = (line, (line_start - rest.len() + 1) as u32);
            }
            is_name &= match rest {
                [b' ' | b'\t', b':', next, ..] => next.is_ascii_whitespace(),
                _ => is_word(rest[0]) || matches!(rest[0], b'.' | b'$' | b'"' | b'\\' | b'(' | b')' | b'&' | 0x80..),
            };
            current.extend_from_slice(&rest[..length]);
            if length > 1 {
                for (index, _) in rest[..length].iter().enumerate().filter(|it| *it.1 == b'\n') {
                    (line, line_start) = (line.wrapping_add(1), rest.len() - index - 1);
                }
            }
            length
        };
        rest = &rest[length..];
    }
}

/// The number of the next line and its file, as a C preprocessor states them.
fn line_marker(comment: &[u8]) -> Option<(u32, Rc<str>)> {
    let mut cursor = Cursor(comment.strip_prefix(b"# ")?);
    let line = number(cursor.word())?.try_into().ok()?;
    Some((line, String::from_utf8_lossy(&cursor.string().ok()?).into()))
}

/// The length of a string or a character constant, in which nothing ends a statement; or else 1.
pub(super) fn token_length(text: &[u8]) -> usize {
    match text {
        [b'\\', b'@', ..] => 2,
        [b'\'', b'\\', byte, b'\'', ..] if *byte != b'\n' => 4,
        [b'\'', byte, b'\'', ..] if *byte != b'\n' => 3,
        [b'"', ..] => {
            let mut length = 1;
            loop {
                match text[length..] {
                    [] => return length,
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

pub(super) fn is_sigil(byte: u8) -> bool {
    matches!(byte, b'$' | b'%')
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

    pub fn expect_end(&mut self) -> Result<(), String> {
        const SHOWN: usize = 40;
        let rest = self.skip_space().0;
        if rest.is_empty() {
            Ok(())
        } else {
            Err(format!("unexpected `{}`", rest[..rest.len().min(SHOWN)].escape_ascii()))
        }
    }

    pub fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(self.0.iter().position(|&byte| !wanted(byte)).unwrap_or(self.0.len()));
        self.0 = rest;
        taken
    }

    pub fn word(&mut self) -> &'a [u8] {
        self.skip_space().take_while(is_word)
    }

    /// A symbol's name, plain or quoted. Only a name may run over a line's end.
    pub fn name(&mut self) -> Result<Vec<u8>, String> {
        let name = match self.peek() {
            Some(b'"') => self.quoted(true)?,
            _ => self.take_while(|byte| is_word(byte) || matches!(byte, b'.' | b'$' | 0x80..)).to_vec(),
        };
        if name.is_empty() { Err("expected a name".into()) } else { Ok(name) }
    }

    pub fn string(&mut self) -> Result<Vec<u8>, String> {
        self.quoted(false)
    }

    pub fn quoted(&mut self, spans_lines: bool) -> Result<Vec<u8>, String> {
        self.expect("\"")?;
        let mut bytes = Vec::new();
        while !self.take(b"\"") {
            let is_cut = !spans_lines && self.0.starts_with(b"\n");
            bytes.push(if is_cut { None } else { self.character() }.ok_or("the string does not end")?);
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
            b'v' => 11,
            other => other,
        })
    }

    /// A word after any of the marks that targets put before a type.
    pub fn type_word(&mut self) -> &'a [u8] {
        self.skip_space().take_while(|byte| matches!(byte, b'%' | b'@' | b'#' | b'"'));
        let word = self.word();
        self.take(b"\"");
        word
    }

    /// A register's name, with any sigil.
    pub fn register_word(&mut self) -> &'a [u8] {
        let start = self.skip_space().0;
        let length = self.take_while(is_sigil).len() + self.take_while(is_word).len();
        &start[..length]
    }

    /// A float, which may follow a mark such as `0f`.
    pub fn float<T: std::str::FromStr>(&mut self) -> Option<T> {
        _ = self.eat("0f") || self.eat("0d") || self.eat("0r");
        let text = self.take_while(|byte| is_word(byte) || matches!(byte, b'.' | b'+' | b'-'));
        std::str::from_utf8(text).ok()?.parse().ok()
    }
}

/// A whole number in decimal, or in the base that its prefix gives. It may have a suffix of C's.
pub(super) fn number(word: &[u8]) -> Option<i64> {
    let word = &word[..word.iter().rposition(|byte| !b"uUlL".contains(byte))? + 1];
    let (radix, digits) = match word {
        [b'0', b'x' | b'X', digits @ ..] => (16, digits),
        [b'0', b'b' | b'B', digits @ ..] => (2, digits),
        [b'0', _, ..] => (8, word),
        _ => (10, word),
    };
    u64::from_str_radix(std::str::from_utf8(digits).ok()?, radix).ok().map(|value| value as i64)
}

/// The first word of a statement in lower case, or nothing if that is a label.
pub(super) fn keyword(cursor: &mut Cursor) -> Vec<u8> {
    let word = cursor.skip_space().take_while(|byte| is_word(byte) || matches!(byte, b'.' | b'$'));
    if cursor.0 == b":" { Vec::new() } else { word.to_ascii_lowercase() }
}

pub(super) type Outcome = Result<(), String>;

/// An error or a warning, at a byte of a statement.
#[derive(Clone)]
pub(crate) struct Diagnostic {
    pub statement: Rc<Statement>,
    pub at: usize,
    pub message: String,
}

pub(super) fn error(statement: &Statement, source: u32, message: String) -> LayoutError {
    LayoutError::Assembly {
        source,
        line: statement.outer_line(),
        text: String::from_utf8_lossy(&statement.text).into(),
        message,
    }
}
