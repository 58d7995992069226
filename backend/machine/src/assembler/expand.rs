//! Decides which statements are read: macros, repetitions, conditions and included files.
//!
//! Texts that are being read form a stack, so nothing here recurses. A few lines can ask for any amount of work, so
//! the stack's depth and all that expansion makes are bounded.

use super::pseudo::MAX_TRIES;
use super::scan::{self, Cursor, Statement, is_word};
use super::{Meaning, Reader};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// How deep macros, repetitions and included files may nest.
const MAX_DEPTH: usize = 100;

/// How many statements, and how many bytes of them, expansion may make in all passes together.
const MAX_STATEMENTS: usize = 1 << 20;
const MAX_BYTES: usize = 1 << 26;

/// How many statements it counts as to try a pseudo-instruction, and to fail in a pass that goes on.
const COST_OF_PSEUDO: usize = 8;
const COST_OF_FAILURE: usize = 32;

type Outcome = Result<(), String>;
type Body = Rc<[Rc<Statement>]>;

/// The text that a `\name` stands for.
type Binding = (Vec<u8>, Vec<u8>);

#[derive(Default)]
pub(super) struct Expander {
    frames: Vec<Frame>,
    branches: Vec<Branch>,
    macros: FxHashMap<Vec<u8>, Rc<Macro>>,
    /// How many macros have been expanded, which is what `\@` stands for.
    uses: usize,
    pub spent: Spent,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Spent {
    statements: usize,
    bytes: usize,
}

impl Spent {
    pub fn is_too_much(self) -> bool {
        self.statements > MAX_STATEMENTS || self.bytes > MAX_BYTES
    }
}

struct Frame {
    body: Body,
    next: usize,
    /// How many more times it is read.
    repeats: u64,
    is_macro: bool,
    /// How many conditions were open at its start.
    branches: usize,
}

/// An open `.if`.
struct Branch {
    is_read: bool,
    /// Whether all its further arms are left out.
    is_settled: bool,
    has_else: bool,
    opened_by: Rc<Statement>,
}

struct Macro {
    parameters: Vec<Parameter>,
    body: Body,
}

/// A macro's parameters and its statements with their lines.
#[derive(Debug)]
pub(super) struct SharedMacro(Vec<Parameter>, Vec<(u32, Vec<u8>)>);

impl Expander {
    pub fn shared_macros(&self) -> FxHashMap<Vec<u8>, SharedMacro> {
        let lines = |body: &Body| body.iter().map(|it| (it.line, it.text.clone())).collect();
        self.macros
            .iter()
            .map(|(name, it)| (name.clone(), SharedMacro(it.parameters.clone(), lines(&it.body))))
            .collect()
    }
}

#[derive(Clone, Debug, Default)]
struct Parameter {
    name: Vec<u8>,
    default: Vec<u8>,
    is_required: bool,
    takes_the_rest: bool,
}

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
            b".purgem" => drop(self.expander.macros.remove(&keyword(cursor)).ok_or("there is no such macro")?),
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
            b".irp" | b".irpc" => self.repeat_for_each(cursor, word == b".irpc")?,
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

    fn macro_named(&self, name: &[u8]) -> Option<Rc<Macro>> {
        self.expander.macros.get(name).cloned().or_else(|| {
            let SharedMacro(parameters, lines) = self.forms.module_assembly.as_ref()?.macros.get(name)?;
            let body =
                lines.iter().map(|(line, text)| Statement { line: *line, text: text.clone(), ..Statement::default() });
            Some(Rc::new(Macro { parameters: parameters.clone(), body: body.map(Rc::new).collect() }))
        })
    }

    fn spend(&mut self, statements: usize, bytes: usize) -> Outcome {
        let spent = &mut self.expander.spent;
        (spent.statements, spent.bytes) = (spent.statements + statements, spent.bytes.saturating_add(bytes));
        if spent.is_too_much() { Err("macros, repetitions and includes make too long a text".into()) } else { Ok(()) }
    }

    fn enter_text(&mut self, body: Body, repeats: u64, is_macro: bool) -> Outcome {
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
        if !matches!(word, b".else" | b".elseif" | b".endif") {
            return Ok(false);
        }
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
                let known = self.by_text.get(&cursor.name()?);
                known.is_some_and(|&index| self.names[index].meaning != Meaning::Undefined) == (test == b"def")
            }
            b"b" | b"nb" => cursor.take_while(|_| true).trim_ascii().is_empty() == (test == b"b"),
            b"c" | b"nc" => {
                let first = cursor.take_while(|byte| byte != b',').trim_ascii();
                cursor.expect(",")?;
                (first == cursor.take_while(|_| true).trim_ascii()) == (test == b"c")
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
    fn body(&mut self, end: &[u8]) -> Result<Body, String> {
        let missing = || format!("this has no `{}`", end.escape_ascii());
        let (frame, mut depth) = (self.expander.frames.last_mut().ok_or_else(missing)?, 1);
        let length = frame.body[frame.next..].iter().position(|statement| {
            depth += match (&keyword(&mut Cursor(&statement.text))[..], end) {
                (b".macro", b".endm") | (b".rept" | b".rep" | b".irp" | b".irpc", b".endr") => 1,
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

    fn define_macro(&mut self, cursor: &mut Cursor) -> Outcome {
        let (body, name, mut parameters) = (self.body(b".endm")?, keyword(cursor), Vec::new());
        if name.is_empty() {
            return Err("expected the macro's name".into());
        }
        cursor.eat(",");
        while cursor.peek().is_some() {
            let mut parameter = Parameter { name: cursor.word().to_vec(), ..Parameter::default() };
            if parameter.name.is_empty() {
                return Err("expected a parameter's name".into());
            }
            (parameter.is_required, parameter.takes_the_rest) = (cursor.take(b":req"), cursor.take(b":vararg"));
            if cursor.eat("=") {
                parameter.default = argument(cursor);
            }
            cursor.eat(",");
            parameters.push(parameter);
        }
        match self.expander.macros.insert(name, Rc::new(Macro { parameters, body })) {
            Some(_) => Err("a macro of this name is defined already".into()),
            None => Ok(()),
        }
    }

    fn expand(&mut self, called: &Macro, cursor: &mut Cursor) -> Outcome {
        let parameters = &called.parameters;
        self.spend(parameters.len() / 8, 0)?;
        let (mut bindings, mut next): (Vec<Binding>, _) =
            (parameters.iter().map(|it| (it.name.clone(), it.default.clone())).collect(), 0);
        while cursor.peek().is_some() {
            let mut after = *cursor;
            let word = after.word();
            if after.eat("=")
                && !after.take(b"=")
                && let Some(named) = parameters.iter().position(|it| it.name == word)
            {
                (*cursor, next) = (after, named);
            }
            let parameter = parameters.get(next).ok_or("the macro takes no more arguments")?;
            let text = if parameter.takes_the_rest {
                cursor.skip_space().take_while(|_| true).to_vec()
            } else {
                argument(cursor)
            };
            if !text.is_empty() {
                bindings[next].1 = text;
            }
            cursor.eat(",");
            next += 1;
        }
        if let Some((lacking, _)) =
            parameters.iter().zip(&bindings).find(|(it, given)| it.is_required && given.1.is_empty())
        {
            return Err(format!("the macro needs a value for `{}`", lacking.name.escape_ascii()));
        }
        bindings.push((b"@".into(), self.expander.uses.to_string().into()));
        self.expander.uses += 1;
        let (mut statements, caller) = (Vec::new(), self.statement.clone());
        self.substitute(&called.body, &bindings, Some(caller.caller.as_ref().unwrap_or(&caller)), &mut statements)?;
        self.enter_text(statements.into(), 0, true)
    }

    fn repeat_for_each(&mut self, cursor: &mut Cursor, by_character: bool) -> Outcome {
        let (body, name, mut values) = (self.body(b".endr")?, cursor.word().to_vec(), Vec::new());
        if name.is_empty() {
            return Err("expected a parameter's name".into());
        }
        cursor.eat(",");
        while cursor.peek().is_some() {
            match argument(cursor) {
                text if by_character => values.extend(text.into_iter().map(|byte| vec![byte])),
                text => values.push(text),
            }
            cursor.eat(",");
        }
        values.resize(values.len().max(1), Vec::new());
        let mut statements = Vec::new();
        for value in values {
            self.substitute(&body, &[(name.clone(), value)], None, &mut statements)?;
        }
        self.enter_text(statements.into(), 0, false)
    }

    /// Appends a body with its parameters replaced. Each statement keeps the place where it was written.
    fn substitute(
        &mut self,
        body: &Body,
        bindings: &[Binding],
        caller: Option<&Rc<Statement>>,
        out: &mut Vec<Rc<Statement>>,
    ) -> Outcome {
        for written in body.iter() {
            let (mut cursor, mut text) = (Cursor(&written.text), Vec::new());
            self.spend(1, written.text.len())?;
            loop {
                text.extend_from_slice(cursor.take_while(|byte| byte != b'\\'));
                if !cursor.take(b"\\") {
                    break;
                }
                let mut after = cursor;
                let name = if after.take(b"@") { b"@" } else { after.take_while(is_word) };
                self.spend(0, bindings.len())?;
                match bindings.iter().find(|binding| binding.0 == name) {
                    Some((_, value)) => {
                        self.spend(0, value.len())?;
                        text.extend_from_slice(value);
                        cursor = after;
                        // It only ends a name. Elsewhere it is for a repetition inside this body.
                        cursor.take(b"\\()");
                    }
                    None if !text.ends_with(b"\\") && !ends_in_parameter(&text) && cursor.take(b"()") => {}
                    None => text.push(b'\\'),
                }
            }
            let caller = caller.or(written.caller.as_ref());
            out.extend(scan::statements(&text, self.target.assembly.comment, None).iter().map(|made| {
                Rc::new(Statement {
                    text: made.text.clone(),
                    caller: caller.cloned(),
                    file: written.file.clone(),
                    ..**written
                })
            }));
        }
        Ok(())
    }
}

fn ends_in_parameter(text: &[u8]) -> bool {
    text.iter().rev().find(|&&byte| !is_word(byte)) == Some(&b'\\')
}

/// The first word of a statement in lower case, or nothing if that is a label.
fn keyword(cursor: &mut Cursor) -> Vec<u8> {
    let word = cursor.skip_space().take_while(|byte| is_word(byte) || matches!(byte, b'.' | b'$'));
    if cursor.0 == b":" { Vec::new() } else { word.to_ascii_lowercase() }
}

/// An argument ends at a comma, or at a space that neither brackets nor an operator bridge. Quotes round it go.
fn argument(cursor: &mut Cursor) -> Vec<u8> {
    let text = cursor.skip_space().0;
    if let [b'"', inside @ .., b'"'] = &text[..scan::token_length(text).min(text.len())] {
        cursor.0 = &text[inside.len() + 2..];
        return inside.to_vec();
    }
    let is_operator = |byte: &u8| b"+-*/|&^<>=".contains(byte);
    let (mut length, mut depth) = (0, 0);
    while let Some(&byte) = text.get(length) {
        let rest = text[length..].trim_ascii_start();
        let is_space = byte.is_ascii_whitespace();
        let is_bridged = is_space && (is_operator(&text[length - 1]) || rest.first().is_some_and(is_operator));
        if depth <= 0 && (byte == b',' || is_space && !is_bridged) {
            break;
        }
        depth += i32::from(matches!(byte, b'(' | b'[')) - i32::from(matches!(byte, b')' | b']'));
        length = if is_space { text.len() - rest.len() } else { length + scan::token_length(rest) };
    }
    cursor.0 = &text[length..];
    text[..length].trim_ascii().to_vec()
}
