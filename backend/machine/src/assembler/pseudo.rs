//! Pseudo-instructions: spellings that a description gives as text that stands for other text.
//!
//! People write an instruction in many more ways than a compiler does. A form for each would slow everything that
//! walks the forms, so these are tried only for a statement that no form takes. A pattern has holes, such as `<name>`,
//! and its replacement is read as any statement is. The first replacement that can be read wins.

use super::fragment::Part;
use super::reader::Reader;
use super::scan::{self, Cursor};
use tdl_tables::{ConditionId, Pseudo, holding};

/// How many pseudo-instructions may lead to one instruction, and how many replacements a statement may try.
const MAX_DEPTH: u32 = 4;
pub(super) const MAX_TRIES: u32 = 200;

/// Matching goes back on its choices, so it is not tried on a longer statement.
const MAX_BYTES: usize = 400;

/// The hole for all further operands, and the one for the condition that a prefix gives.
const REST: &[u8] = b"...";
const PREDICATE: &[u8] = b"?";

type Holes<'t> = Vec<(&'static [u8], &'t [u8])>;

struct Matcher<'t> {
    holes: Holes<'t>,
    /// The names of the present condition.
    predicate: Vec<&'static str>,
    /// What may be left out before an immediate.
    prefix: &'static [u8],
    steps_left: u32,
}

impl Reader<'_> {
    /// Reads a statement as a pseudo-instruction, and says whether it is one.
    pub(super) fn pseudo(
        &mut self,
        patterns: &[Pseudo],
        text: &[u8],
        predicate: Option<ConditionId>,
        depth: u32,
    ) -> bool {
        const MAX_STEPS: u32 = 10_000;
        if depth >= MAX_DEPTH || text.len() > MAX_BYTES || patterns.is_empty() {
            return false;
        }
        let (target, prefix) = (self.target, self.target.assembly.immediate_prefix.as_bytes());
        let names = predicate.map_or(vec![""], |it| [&[target[it].name], target[it].aliases].concat());
        let mut matcher = Matcher { holes: Vec::new(), predicate: names, prefix, steps_left: MAX_STEPS };
        for &(pattern, replacement) in holding(patterns, self.processor.now.features) {
            matcher.holes.clear();
            if !matcher.matches(pattern.as_bytes(), text, true) {
                continue;
            }
            let Some(tries) = self.tries_left.checked_sub(1) else { return false };
            self.tries_left = tries;
            // A replacement that drops the condition is one whose bits do not depend on it.
            let is_plain = pattern.contains("<?>") && !replacement.contains("<?>");
            if let Some(replaced) = self.replaced(replacement.as_bytes(), &matcher.holes)
                && self.read_replacement(&replaced, predicate.filter(|_| !is_plain), predicate.is_some(), depth + 1)
            {
                return true;
            }
        }
        false
    }

    /// None if `<#name>` asks for the number of what is no register.
    fn replaced(&self, mut replacement: &'static [u8], holes: &Holes) -> Option<Vec<u8>> {
        let mut out = Vec::new();
        while let Some(&byte) = replacement.first() {
            let found = hole(replacement).and_then(|(name, rest)| {
                let bare = name.strip_prefix(b"#");
                Some((holes.iter().find(|it| it.0 == bare.unwrap_or(name))?.1, bare.is_some(), rest))
            });
            match found {
                Some((text, true, _)) => {
                    out.extend(self.target[self.register_called(text)?].number.to_string().bytes())
                }
                Some((text, false, _)) => out.extend_from_slice(text),
                None => out.push(byte),
            }
            replacement = found.map_or(&replacement[1..], |it| it.2);
        }
        Some(out)
    }

    /// Reads all its statements, or none.
    fn read_replacement(&mut self, text: &[u8], predicate: Option<ConditionId>, is_single: bool, depth: u32) -> bool {
        let (fragment, before) = (self.current, self.fragments[self.current].parts.len());
        let processor = self.processor.clone();
        let is_read = scan::statements(text, self.target.assembly.comment, None).iter().all(|statement| {
            let mut cursor = Cursor(&statement.text);
            if cursor.eat(".require ") {
                let holds = self.expression(&mut cursor).and_then(|value| self.known_now(value));
                holds.is_ok_and(|holds| holds != 0) && cursor.peek().is_none()
            } else {
                self.operation(&mut cursor, predicate, depth).is_ok()
            }
        });
        let parts = &mut self.fragments[fragment].parts;
        let made = parts.iter().skip(before).filter(|it| !it.part.is_empty()).count();
        if is_read && (made == 1 || !is_single) {
            return true;
        }
        // Names may refer to the labels.
        let labels =
            parts.split_off(before.min(parts.len())).into_iter().filter(|it| matches!(it.part, Part::Label(_)));
        parts.extend(labels);
        self.processor = processor;
        false
    }
}

/// The name of the hole that a text starts with, and what follows it.
fn hole(text: &'static [u8]) -> Option<(&'static [u8], &'static [u8])> {
    let mut cursor = Cursor(text.strip_prefix(b"<")?);
    let name = cursor.take_while(|byte| scan::is_word(byte) || matches!(byte, b'.' | b'?' | b'#'));
    (!name.is_empty() && cursor.take(b">")).then_some((name, cursor.0))
}

impl<'t> Matcher<'t> {
    fn matches(&mut self, mut pattern: &'static [u8], text: &'t [u8], mut in_mnemonic: bool) -> bool {
        let mut text = Cursor(text);
        while let Some(&byte) = pattern.first() {
            if let Some((name, rest)) = hole(pattern) {
                return self.fill(
                    name,
                    rest,
                    if in_mnemonic { text.0 } else { text.0.trim_ascii_start() },
                    in_mnemonic,
                );
            }
            let mut length = 1;
            if byte == b' ' {
                if in_mnemonic && text.0.first().is_some_and(|&next| scan::is_word(next) || next == b'.') {
                    return false;
                }
                in_mnemonic = false;
            } else if let Some(mark) =
                [self.prefix, b"#"].into_iter().find(|it| !it.is_empty() && pattern.starts_with(it))
            {
                text.skip_space().take(mark);
                length = mark.len();
            } else if !if in_mnemonic { text.take(&[byte]) } else { text.skip_space().take(&[byte]) } {
                return false;
            }
            pattern = &pattern[length..];
        }
        text.peek().is_none()
    }

    /// Tries each text for a hole, shortest first. In the mnemonic that is any part of it, or nothing. After it, it is
    /// an operand or a part of one, in which brackets are closed.
    fn fill(&mut self, name: &'static [u8], rest: &'static [u8], text: &'t [u8], in_mnemonic: bool) -> bool {
        let mut depth = 0;
        for length in 0..=text.len() {
            let (taken, left) = text.split_at(length);
            let fits = match name {
                REST => left.is_empty(),
                PREDICATE => self.predicate.iter().any(|it| it.as_bytes().eq_ignore_ascii_case(taken)),
                _ => in_mnemonic || depth == 0 && length > 0,
            };
            if fits && self.steps_left > 0 {
                self.steps_left -= 1;
                self.holes.push((name, taken.trim_ascii()));
                if self.matches(rest, left, in_mnemonic) {
                    return true;
                }
                self.holes.pop();
            }
            match left.first() {
                _ if name == REST => {}
                Some(&next) if in_mnemonic && !scan::is_word(next) && next != b'.' => break,
                Some(b',' | b')' | b']' | b'}') if depth == 0 => break,
                Some(b'(' | b'[' | b'{') => depth += 1,
                Some(b')' | b']' | b'}') => depth -= 1,
                _ => {}
            }
        }
        false
    }
}
