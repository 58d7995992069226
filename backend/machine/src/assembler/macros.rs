//! Defines macros, reads their arguments, and puts those in their bodies.
//!
//! After `.altmacro`, a parameter needs no backslash and `&` joins it to its neighbours; `LOCAL` makes new names; and
//! an argument may be `%expression`, which stands for its value, or `<text>`.

use super::expansion::Macro;
use super::reader::Reader;
use super::scan::{self, Cursor, Outcome, Statement, is_word, keyword};
use crate::module_assembly::{Parameter, SharedMacro};
use std::cell::Cell;
use std::rc::Rc;

/// The text that a `\name` stands for.
type Binding = (Vec<u8>, Vec<u8>);

impl Reader<'_> {
    pub(super) fn macro_named(&self, name: &[u8]) -> Option<Rc<Macro>> {
        self.macros.defined.get(name).cloned().or_else(|| {
            let SharedMacro(parameters, lines) = self.forms.module_assembly.as_ref()?.macros.get(name)?;
            let body =
                lines.iter().map(|(line, text)| Statement { line: *line, text: text.clone(), ..Statement::default() });
            Some(Rc::new(Macro {
                parameters: parameters.clone(),
                body: body.map(Rc::new).collect(),
                uses: Cell::new(0),
            }))
        })
    }

    pub(super) fn define_macro(&mut self, cursor: &mut Cursor) -> Outcome {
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
                parameter.default = self.argument(cursor)?;
            }
            cursor.eat(",");
            parameters.push(parameter);
        }
        match self.macros.defined.insert(name, Rc::new(Macro { parameters, body, uses: Cell::new(0) })) {
            Some(_) => Err("a macro of this name is defined already".into()),
            None => Ok(()),
        }
    }

    pub(super) fn expand(&mut self, called: &Macro, cursor: &mut Cursor) -> Outcome {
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
                self.argument(cursor)?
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
        bindings.push((b"@".into(), self.macros.uses.to_string().into()));
        bindings.push((b"+".into(), called.uses.replace(called.uses.get() + 1).to_string().into()));
        self.macros.uses += 1;
        let (mut statements, caller, mut body) = (Vec::new(), self.statement.clone(), called.body.to_vec());
        body.retain(|statement| {
            let mut cursor = Cursor(&statement.text);
            let is_local = self.macros.is_alternate && keyword(&mut cursor) == b"local";
            while is_local && let Ok(name) = cursor.name() {
                bindings.push((name, format!(".LL{}_{}", self.macros.uses, bindings.len()).into()));
                cursor.eat(",");
            }
            !is_local
        });
        self.substitute(&body, &bindings, Some(caller.caller.as_ref().unwrap_or(&caller)), &mut statements)?;
        self.enter_text(statements.into(), 0, true)
    }

    pub(super) fn repeat_for_each(&mut self, cursor: &mut Cursor, by_character: bool) -> Outcome {
        let (body, name, mut values) = (self.body(b".endr")?, cursor.word().to_vec(), Vec::new());
        if name.is_empty() {
            return Err("expected a parameter's name".into());
        }
        cursor.eat(",");
        while cursor.peek().is_some() {
            match self.argument(cursor)? {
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
        body: &[Rc<Statement>],
        bindings: &[Binding],
        caller: Option<&Rc<Statement>>,
        out: &mut Vec<Rc<Statement>>,
    ) -> Outcome {
        for written in body.iter() {
            let (mut cursor, mut text) = (Cursor(&written.text), Vec::new());
            self.spend(1, written.text.len())?;
            loop {
                let plain = cursor.take_while(|byte| byte != b'\\');
                if self.macros.is_alternate {
                    self.substitute_bare(plain, bindings, &mut text)?;
                } else {
                    text.extend_from_slice(plain);
                }
                if !cursor.take(b"\\") {
                    break;
                }
                let mut after = cursor;
                let counter = [&b"@"[..], b"+"].into_iter().find(|mark| after.take(mark));
                let name = counter.unwrap_or_else(|| after.take_while(is_word));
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

    /// Replaces the parameters that stand without a backslash.
    fn substitute_bare(&mut self, text: &[u8], bindings: &[Binding], out: &mut Vec<u8>) -> Outcome {
        let in_name = |byte: u8| is_word(byte) || matches!(byte, b'.' | b'$');
        let mut cursor = Cursor(text);
        while !cursor.0.is_empty() {
            let (between, name) = (cursor.take_while(|byte| !in_name(byte)), cursor.take_while(in_name));
            let value = bindings.iter().find(|binding| binding.0 == name).map(|binding| &binding.1[..]);
            let joined = between.strip_suffix(b"&").filter(|before| value.is_some() && !before.ends_with(b"&"));
            self.spend(0, bindings.len() + value.map_or(0, <[u8]>::len))?;
            out.extend([joined.unwrap_or(between), value.unwrap_or(name)].concat());
            if value.is_some() && !cursor.0.starts_with(b"&&") {
                cursor.take(b"&");
            }
        }
        Ok(())
    }

    fn argument(&mut self, cursor: &mut Cursor) -> Result<Vec<u8>, String> {
        if self.macros.is_alternate && cursor.eat("%") {
            return Ok(self.constant(cursor)?.to_string().into());
        } else if !self.macros.is_alternate || !cursor.eat("<") {
            return Ok(plain_argument(cursor));
        }
        let (mut text, mut depth) = (Vec::new(), 1);
        loop {
            let is_escaped = cursor.take(b"!");
            let byte = *cursor.0.split_off_first().ok_or("expected `>`")?;
            depth += if is_escaped { 0 } else { i32::from(byte == b'<') - i32::from(byte == b'>') };
            if depth == 0 {
                return Ok(text);
            }
            text.push(byte);
        }
    }
}

fn ends_in_parameter(text: &[u8]) -> bool {
    text.iter().rev().find(|&&byte| !is_word(byte)) == Some(&b'\\')
}

/// An argument ends at a comma, or at a space that neither brackets nor an operator bridge. Quotes round it go.
fn plain_argument(cursor: &mut Cursor) -> Vec<u8> {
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
