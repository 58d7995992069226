//! Evaluates expressions: names, strings, lists, members, slices and `if`.

use super::convert::Convert;
use super::evaluator::Evaluator;
use super::handle::Scope;
use super::kind::Kind;
use super::value::{Declaration, Fragment, Shape, Value};
use crate::check::{Term, TermKind};
use crate::diagnostic::{Checked, Failed};
use crate::syntax::{Binary, Block, Expression, ExpressionKind, Name, Part, Text};
use crate::{Span, syntax};
use std::rc::Rc;
use tdl_tables::{Op, Type};

const MAX_LIST_DEPTH: usize = 32;

impl Evaluator<'_> {
    pub fn evaluate_as<T: Convert>(&mut self, expression: &Expression, scope: Scope) -> Checked<T> {
        let value = self.evaluate(expression, scope)?;
        T::convert(self, &value, expression.span)
    }

    pub fn evaluate(&mut self, expression: &Expression, scope: Scope) -> Checked<Value> {
        let span = expression.span;
        self.nested(span, |this| match &expression.kind {
            ExpressionKind::Number(number, width) => Ok(Value::Number(*number, *width)),
            ExpressionKind::String(parts) => this.string(parts, scope, span),
            ExpressionKind::Name(name) => this.look_up(name, scope),
            ExpressionKind::Generic(name, arguments) => this.generic(name, arguments, scope, span),
            ExpressionKind::List(items) => this.list(items, true, scope, span),
            ExpressionKind::Tuple(items) => this.list(items, false, scope, span),
            ExpressionKind::Unary(operator, inner) => {
                let value = this.evaluate(inner, scope)?;
                this.unary(*operator, &value, span)
            }
            ExpressionKind::Binary(operator, left, right) => this.binary(*operator, left, right, scope, span),
            ExpressionKind::Call(callee, arguments) => {
                let callee = this.evaluate(callee, scope)?;
                let values = arguments.iter().map(|argument| Ok((this.evaluate(argument, scope)?, argument.span)));
                let values: Vec<_> = values.collect::<Checked<_>>()?;
                this.call(&callee, &values, span)
            }
            ExpressionKind::Index(inner, slices) => this.index(inner, slices, scope, span),
            ExpressionKind::Member(inner, name) => {
                let (value, text) = (this.evaluate(inner, scope)?, this.name(name, scope)?);
                Ok(placed(this.member(&value, &text, name.span)?, span))
            }
            ExpressionKind::Lambda(function) => Ok(Value::Function(function.clone(), scope)),
            ExpressionKind::If(arms, otherwise) => this.conditional(arms, otherwise.as_ref(), scope, span),
        })
    }

    pub(super) fn name(&mut self, name: &Name, scope: Scope) -> Checked<Text> {
        let value = self.string(&name.parts, scope, name.span)?;
        Text::convert(self, &value, name.span)
    }

    pub(super) fn look_up(&mut self, name: &Name, scope: Scope) -> Checked<Value> {
        let text = self.name(name, scope)?;
        match (self.find(scope, &text, name.span), &*text) {
            (Some(Value::Broken), _) => Err(Failed),
            (Some(Value::Record(record)), _) if self[*record].broken => Err(Failed),
            (Some(value), _) => Ok(placed(value.clone(), name.span)),
            (None, "here") => Ok(Value::Term(Term::leaf(TermKind::Here, Some(self.word(name.span)?), name.span))),
            (None, "next") => Ok(Value::Term(Term::leaf(TermKind::Next, Some(self.word(name.span)?), name.span))),
            (None, _) => Err(self.unknown_name(scope, &text, name.span)),
        }
    }

    fn string(&mut self, parts: &[Part], scope: Scope, span: Span) -> Checked<Value> {
        if let [Part::Text(text)] = parts {
            return Ok(Value::String(text.clone()));
        }
        let mut fragments = Vec::new();
        for part in parts {
            match part {
                Part::Text(text) => fragments.push(Fragment::Text(text.clone())),
                Part::Hole(hole) => {
                    let value = self.evaluate(hole, scope)?;
                    fragments.extend(self.fragments(&value, hole.span)?);
                }
                Part::Predicate(parts) => {
                    let text = self.string(parts, scope, span)?;
                    fragments.push(Fragment::Predicate(Text::convert(self, &text, span)?));
                }
                Part::UnlessZero(test, parts) => {
                    let inner = self.string(parts, scope, span)?;
                    let inner = self.fragments(&inner, span)?;
                    match self.evaluate(test, scope)? {
                        Value::Number(0, _) | Value::Boolean(false) => {}
                        Value::Number(..) | Value::Boolean(true) => fragments.extend(inner),
                        _ if inner.iter().any(|fragment| matches!(fragment, Fragment::UnlessZero(..))) => {
                            return self.fail(test.span, "an optional part cannot hold another");
                        }
                        value => fragments.push(Fragment::UnlessZero(self.term(&value, test.span)?, inner.into())),
                    }
                }
            }
        }
        self.join(fragments, span)
    }

    /// How a value shows in a string.
    pub fn fragments(&mut self, value: &Value, span: Span) -> Checked<Vec<Fragment>> {
        match value {
            Value::Template(fragments) => Ok(fragments.to_vec()),
            Value::Term(term) => Ok(vec![Fragment::Term(term.clone())]),
            Value::Mode(mode, start) => {
                let syntax = self.fields(*mode).required::<Value>("syntax")?.shifted(*start);
                self.nested(span, |this| this.fragments(&syntax, span))
            }
            other => match self.text_of(other) {
                Some(text) => Ok(vec![Fragment::Text(text)]),
                None => self.mismatch(span, "something that shows as text", other),
            },
        }
    }

    pub(super) fn join(&mut self, fragments: Vec<Fragment>, span: Span) -> Checked<Value> {
        self.spend(fragments.len(), span)?;
        let mut text = String::new();
        for fragment in &fragments {
            let Fragment::Text(part) = fragment else { return Ok(Value::Template(fragments.into())) };
            self.spend(part.len() / 8, span)?;
            text.push_str(part);
        }
        Ok(Value::String(text.into()))
    }

    fn list(&mut self, items: &[Expression], splices: bool, scope: Scope, span: Span) -> Checked<Value> {
        let mut values = Vec::new();
        for item in items {
            match (self.evaluate(item, scope)?, &item.kind) {
                (Value::List(range), ExpressionKind::Binary(Binary::Range { .. }, ..)) if splices => {
                    values.extend_from_slice(&range);
                }
                (value, _) => values.push(value),
            }
        }
        self.new_list(values, span)
    }

    /// Lists share their items, so a few steps could otherwise make one too large to walk.
    pub(super) fn new_list(&mut self, items: Vec<Value>, span: Span) -> Checked<Value> {
        let list = Value::list(items);
        let (size, depth) = list.extent();
        self.spend(size, span)?;
        if depth > MAX_LIST_DEPTH { self.fail(span, "this list is nested too deeply") } else { Ok(list) }
    }

    pub fn arguments(&mut self, arguments: &[syntax::Argument], scope: Scope) -> Checked<Vec<Value>> {
        let values = arguments.iter().map(|argument| {
            let what = self.evaluate(&argument.value, scope)?;
            let Some(name) = &argument.name else { return Ok(what) };
            let name = self.name(name, scope)?;
            let ty = argument.ty.as_ref().map(|ty| self.evaluate_as(ty, scope)).transpose()?;
            let (span, qualifier) = (argument.span, argument.qualifier);
            Ok(Value::Declaration(Rc::new(Declaration { span, qualifier, what, name, ty })))
        });
        values.collect()
    }

    fn generic(&mut self, name: &Name, arguments: &[syntax::Argument], scope: Scope, span: Span) -> Checked<Value> {
        let (head, arguments) = (self.look_up(name, scope)?, self.arguments(arguments, scope)?);
        let mut set = |value| self.expect_record(value, Kind::Immediate, span).map(Some);
        let shape = match (&head, &arguments[..]) {
            (Value::Class(..) | Value::Kind(_), _) => {
                let name = self.name(name, scope)?;
                return Ok(Value::Record(self.instantiate(&name, head, arguments, span)?));
            }
            (Value::Operation(op, _), [ty]) => return Ok(Value::Operation(*op, Some(Type::convert(self, ty, span)?))),
            (Value::Memory(None), [ty]) => return Ok(Value::Memory(Some(Type::convert(self, ty, span)?))),
            (Value::Shape(Shape::Label(_)), [value]) => Shape::Label(set(value)?),
            (Value::Shape(Shape::Callee(_)), [value]) => Shape::Callee(set(value)?),
            (Value::Shape(Shape::Table(_)), [value]) => Shape::Table(set(value)?),
            (Value::Shape(Shape::Literal(..)), [Value::Type(ty)]) => Shape::Literal(Some(*ty), None),
            (Value::Shape(Shape::Literal(..)), [Value::Type(ty), value]) => Shape::Literal(Some(*ty), set(value)?),
            (Value::Shape(Shape::List(_)), [class]) => {
                Shape::List(Some(self.expect_record(class, Kind::RegisterClass, span)?))
            }
            (Value::Shape(Shape::Symbol(_)), [align]) => Shape::Symbol(u8::convert(self, align, span)?),
            _ => return self.fail(span, format!("{} does not take these arguments", self.describe(&head))),
        };
        Ok(Value::Shape(shape))
    }

    fn member(&mut self, value: &Value, name: &str, span: Span) -> Checked<Value> {
        match (value, name) {
            (Value::Record(record), _) => self.record_member(*record, name, span),
            (Value::Mode(mode, start), _) => Ok(self.record_member(*mode, name, span)?.shifted(*start)),
            (Value::Type(ty), "bits") => Ok(Value::number(ty.bits)),
            (Value::Type(ty), "bytes") => Ok(Value::number(ty.bytes())),
            (Value::Type(ty), "lane") => Ok(Value::Type(ty.lane())),
            (Value::Type(ty), "lanes") => Ok(Value::number(ty.lanes)),
            (Value::Type(ty), "float") => Ok(Value::Boolean(ty.float)),
            (Value::Number(_, Some(width)), "bits") => Ok(Value::number(*width)),
            (Value::Operation(op, _), "name") => Ok(Value::String(op.name().into())),
            (Value::Term(term), "type" | "bits" | "bytes" | "float") => match term.natural_type() {
                Some(ty) if name == "type" => Ok(Value::Type(ty)),
                Some(ty) => self.member(&Value::Type(ty), name, span),
                None => self.fail(span, "the type of this value is not known here; state it, as in `zext<i32>(x)`"),
            },
            _ => self.fail(span, format!("{} has no `{name}`", self.describe(value))),
        }
    }

    fn index(
        &mut self,
        inner: &Expression,
        slices: &[(Expression, Option<Expression>)],
        scope: Scope,
        span: Span,
    ) -> Checked<Value> {
        let value = self.evaluate(inner, scope)?;
        match (&value, slices) {
            (Value::Memory(ty), [(address, None)]) => {
                let address = self.evaluate_as(address, scope)?;
                return Ok(Value::Term(self.apply(Op::Load, vec![address], *ty, span)?));
            }
            (Value::List(items), [(index, None)]) => {
                let index = self.evaluate_as::<u32>(index, scope)?;
                let missing = || self.error(span, format!("a list of {} has no item {index}", items.len()));
                return items.get(index as usize).cloned().ok_or_else(missing);
            }
            _ => {}
        }
        let mut whole: Option<Value> = None;
        for (high, low) in slices {
            let top: u8 = self.evaluate_as(high, scope)?;
            let bottom = low.as_ref().map_or(Ok(top), |low| self.evaluate_as(low, scope))?;
            if bottom > top || top > 127 {
                return self.fail(span, "a slice is `[high:low]`, within 128 bits");
            }
            let width = top - bottom + 1;
            let piece = match value {
                Value::Number(number, _) => Value::Number(
                    tdl_tables::truncate(Type::int(width), (number >> bottom) as u128) as i128,
                    Some(width),
                ),
                Value::Boolean(truth) if top == 0 => Value::Number(truth.into(), Some(1)),
                _ => {
                    let term = self.term(&value, inner.span)?;
                    Value::Term(self.node(TermKind::Slice(term, bottom, width), None, span)?)
                }
            };
            whole = Some(match whole {
                Some(whole) => self.concatenate((&whole, span), (&piece, span), span)?,
                None => piece,
            });
        }
        Ok(whole.unwrap_or(Value::Nothing))
    }

    fn conditional(
        &mut self,
        arms: &[(Expression, Block)],
        otherwise: Option<&Block>,
        scope: Scope,
        span: Span,
    ) -> Checked<Value> {
        let Some(((test, block), rest)) = arms.split_first() else {
            return otherwise.map_or(Ok(Value::Nothing), |block| self.run_block(block, scope));
        };
        let others = |this: &mut Self| this.nested(span, |this| this.conditional(rest, otherwise, scope, span));
        match self.evaluate(test, scope)? {
            Value::Boolean(true) | Value::Number(1, Some(1)) => self.run_block(block, scope),
            Value::Boolean(false) | Value::Number(0, Some(1)) => others(self),
            value @ Value::Number(..) => self.mismatch(test.span, "a condition", &value),
            value => {
                let test = self.term(&value, test.span)?;
                let if_true = self.guarded(&test, true, |this| this.run_block(block, scope))?;
                let if_false = self.guarded(&test, false, others)?;
                self.select(&test, &if_true, &if_false, span)
            }
        }
    }

    fn select(&mut self, test: &Term, if_true: &Value, if_false: &Value, span: Span) -> Checked<Value> {
        match (if_true, if_false) {
            (Value::Nothing, Value::Nothing) => Ok(Value::Nothing),
            (Value::List(a), Value::List(b)) if a.len() == b.len() => {
                let items = a.iter().zip(b.iter()).map(|(a, b)| self.select(test, a, b, span));
                Ok(Value::List(items.collect::<Checked<_>>()?))
            }
            _ => {
                let operands = vec![test.clone(), self.term(if_true, span)?, self.term(if_false, span)?];
                Ok(Value::Term(self.apply(Op::Select, operands, None, span)?))
            }
        }
    }
}

/// A mistake with an operand belongs where it is used, not where it is declared.
fn placed(value: Value, span: Span) -> Value {
    match value {
        Value::Term(term) if term.as_operand().is_some() => Value::Term(Term { span, ..term }),
        other => other,
    }
}
