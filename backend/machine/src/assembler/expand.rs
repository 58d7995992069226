//! Decides which statements are read: macros, repetitions, conditions and included files.
//!
//! Texts that are being read form a stack, so nothing here recurses. A few lines can ask for any amount of work, so
//! the stack's depth and all that expansion makes are bounded.

use super::expansion::{Body, Branch, Frame, MAX_STATEMENTS};
use super::pseudo::MAX_TRIES;
use super::reader::Reader;
use super::scan::{self, Cursor, Outcome, keyword};
use crate::assembled::Meaning;

/// How deep macros, repetitions and included files may nest.
const MAX_DEPTH: usize = 100;

/// How many statements it counts as to try a pseudo-instruction, and to fail in a pass that goes on.
const COST_OF_PSEUDO: usize = 8;
const COST_OF_FAILURE: usize = 32;

impl Reader<'_> {
    /// Reads statements to their end. After an error, `self.statement` is the one at fault.
    pub(super) fn read_all(&mut self, statements: Body) -> Outcome {
        self.expander.frames.clear();
        self.enter_text(statements, 0, false)?;
        while let Some(frame) = self.expander.frames.last_mut() {
            let Some(statement) = frame.body.get(frame.next).cloned() else {
                if frame.repeats > 0 {
                    (frame.repeats, frame.next) = (frame.repeats - 1, 0);
                } else {
                    self.expander.frames.pop();
                }
                continue;
            };
            frame.next += 1;
            self.start(&statement);
            let mut cursor = Cursor(&statement.text);
            let outcome = self.step(&mut cursor);
            if let Err(message) = outcome {
                self.stopped_at = statement.text.len().saturating_sub(cursor.skip_space().0.len());
                self.put_off(message)?;
                self.expander.spent.statements += COST_OF_FAILURE;
            }
        }
        let Some(open) = self.expander.branches.pop() else { return Ok(()) };
        self.start(&open.opened_by);
        Err("this condition has no `.endif`".into())
    }

    fn step(&mut self, cursor: &mut Cursor) -> Outcome {
        let whole = *cursor;
        if self.expander.frames.len() > 1 {
            self.spend(1, whole.0.len())?;
        }
        let word = keyword(cursor);
        if self.condition(&word, cursor)? || self.expander.branches.last().is_some_and(|it| !it.is_read) {
            return Ok(());
        }
        match &word[..] {
            b".macro" => self.define_macro(cursor)?,
            b".purgem" => drop(self.macros.defined.remove(&keyword(cursor)).ok_or("there is no such macro")?),
            b".altmacro" | b".noaltmacro" => self.macros.is_alternate = word == b".altmacro",
            b".exitm" => {
                let frames = &mut self.expander.frames;
                let innermost = frames.iter().rposition(|it| it.is_macro).ok_or("no macro is being expanded")?;
                self.expander.branches.truncate(frames[innermost].branches);
                frames.truncate(innermost);
            }
            b".rept" | b".rep" => {
                let (count, body) = (self.constant(cursor), self.body(b".endr")?);
                let count = u64::try_from(count?).map_err(|_| "the count is negative")?;
                if count > 0 && !body.is_empty() {
                    // Refuses at once what would be refused in the end.
                    if count.saturating_mul(body.len() as u64) > MAX_STATEMENTS as u64 {
                        self.spend(MAX_STATEMENTS + 1, 0)?;
                    }
                    self.enter_text(body, count - 1, false)?;
                }
            }
            b".irp" | b".irep" | b".irpc" | b".irepc" => self.repeat_for_each(cursor, word.ends_with(b"c"))?,
            b".endm" | b".endmacro" => return Err("no `.macro` is open".into()),
            b".endr" => return Err("no `.rept` is open".into()),
            b".include" => {
                let (name, text) = self.included(cursor, true)?;
                let statements = scan::statements(&text, self.target.assembly.comment, Some(name.into()));
                self.enter_text(statements.into(), 0, false)?;
            }
            b".end" if cursor.peek().is_none() => {
                self.expander.frames.clear();
                self.expander.branches.clear();
            }
            _ => match self.macro_named(&word).filter(|_| { *cursor }.peek() != Some(b'=')) {
                Some(found) => self.expand(&found, cursor)?,
                None => {
                    *cursor = whole;
                    self.statement(cursor)?;
                    let tries = if self.expander.frames.len() > 1 { MAX_TRIES - self.tries_left } else { 0 };
                    return self.spend(tries as usize * COST_OF_PSEUDO, 0);
                }
            },
        }
        cursor.expect_end()
    }

    pub(super) fn spend(&mut self, statements: usize, bytes: usize) -> Outcome {
        let spent = &mut self.expander.spent;
        (spent.statements, spent.bytes) = (spent.statements + statements, spent.bytes.saturating_add(bytes));
        if spent.is_too_much() { Err("macros, repetitions and includes make too long a text".into()) } else { Ok(()) }
    }

    pub(super) fn enter_text(&mut self, body: Body, repeats: u64, is_macro: bool) -> Outcome {
        if self.expander.frames.len() > MAX_DEPTH {
            self.expander.spent.statements = MAX_STATEMENTS + 1;
            return Err(format!("macros, repetitions and includes are nested more than {MAX_DEPTH} deep"));
        }
        self.expander.frames.push(Frame { body, next: 0, repeats, is_macro, branches: self.expander.branches.len() });
        Ok(())
    }

    /// The name and the contents of the file that a directive names.
    pub(super) fn included(&mut self, cursor: &mut Cursor, is_text: bool) -> Result<(String, Vec<u8>), String> {
        let (start, name) = (*cursor, cursor.string()?);
        let files = self.files.ok_or("no files can be read here")?;
        let found = files.read(&name, self.statement.file.as_deref(), is_text).inspect_err(|_| *cursor = start)?;
        self.spend(0, if is_text { found.1.len() } else { 0 }).map(|()| found)
    }

    /// Handles a directive of conditional assembly, and says whether the word is one.
    fn condition(&mut self, word: &[u8], cursor: &mut Cursor) -> Result<bool, String> {
        if let Some(test) = word.strip_prefix(b".if") {
            let is_skipped = self.expander.branches.last().is_some_and(|outer| !outer.is_read);
            let holds = if is_skipped { Ok(false) } else { self.test(test, cursor) };
            let (is_read, opened_by) = (holds == Ok(true), self.statement.clone());
            self.expander.branches.push(Branch {
                is_read,
                is_settled: is_read || is_skipped,
                has_else: false,
                opened_by,
            });
            return holds.map(|_| true);
        }
        let word: &[u8] = match word {
            b".else" | b".elsec" => b".else",
            b".endif" | b".endc" => b".endif",
            b".elseif" => word,
            _ => return Ok(false),
        };
        let mut branch = self.expander.branches.pop().ok_or("no `.if` is open")?;
        if word == b".endif" {
            return cursor.expect_end().map(|()| true);
        }
        let holds = match word {
            _ if branch.has_else => Err("this `.if` has had its `.else`".into()),
            b".else" => cursor.expect_end().map(|()| !branch.is_settled),
            _ if branch.is_settled => Ok(false),
            _ => self.test(b"", cursor),
        };
        (branch.is_read, branch.has_else) = (holds == Ok(true), word == b".else");
        branch.is_settled |= branch.is_read;
        self.expander.branches.push(branch);
        holds.map(|_| true)
    }

    /// `test` is what follows `.if` in the directive's name.
    fn test(&mut self, test: &[u8], cursor: &mut Cursor) -> Result<bool, String> {
        let holds = match test {
            b"def" | b"ndef" | b"notdef" => {
                let index = self.name(&cursor.name()?);
                (self.names[index].meaning != Meaning::Undefined || self.deferred.contains_key(&index))
                    == (test == b"def")
            }
            b"b" | b"nb" => cursor.take_while(|_| true).trim_ascii().is_empty() == (test == b"b"),
            b"c" | b"nc" => {
                let first = compared_text(cursor, |byte| byte != b',');
                cursor.expect(",")?;
                (first == compared_text(cursor, |_| true)) == (test == b"c")
            }
            b"eqs" | b"nes" => {
                let first = cursor.string()?;
                cursor.expect(",")?;
                (first == cursor.string()?) == (test == b"eqs")
            }
            b"" | b"ne" => self.constant(cursor)? != 0,
            b"eq" => self.constant(cursor)? == 0,
            b"lt" => self.constant(cursor)? < 0,
            b"le" => self.constant(cursor)? <= 0,
            b"gt" => self.constant(cursor)? > 0,
            b"ge" => self.constant(cursor)? >= 0,
            _ => return Err(format!("the directive `.if{}` is not supported", test.escape_ascii())),
        };
        cursor.expect_end().map(|()| holds)
    }

    /// Takes the statements up to the directive that closes the present one.
    pub(super) fn body(&mut self, end: &[u8]) -> Result<Body, String> {
        let missing = || format!("this has no `{}`", end.escape_ascii());
        let (frame, mut depth) = (self.expander.frames.last_mut().ok_or_else(missing)?, 1);
        let length = frame.body[frame.next..].iter().position(|statement| {
            depth += match (&keyword(&mut Cursor(&statement.text))[..], end) {
                (b".macro", b".endm") | (b".rept" | b".rep" | b".irp" | b".irep" | b".irpc" | b".irepc", b".endr") => 1,
                (b".endm" | b".endmacro", b".endm") | (b".endr", b".endr") => -1,
                _ => 0,
            };
            depth == 0
        });
        let start = frame.next;
        frame.next = length.map_or(frame.body.len(), |length| start + length + 1);
        let body: Body = frame.body[start..start + length.ok_or_else(missing)?].into();
        let is_expansion = self.expander.frames.len() > 1;
        self.spend(if is_expansion { body.len() } else { 0 }, 0).map(|()| body)
    }
}

/// An operand of `.ifc`: what single quotes hold, or else all that `goes_on` takes, without its spaces.
fn compared_text(cursor: &mut Cursor, goes_on: impl Fn(u8) -> bool) -> Vec<u8> {
    if cursor.eat("'") {
        let text = cursor.take_while(|byte| byte != b'\'');
        cursor.take(b"'");
        return text.to_vec();
    }
    cursor.take_while(goes_on).iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect()
}
