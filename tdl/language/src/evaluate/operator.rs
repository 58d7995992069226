//! Operators: computed at once on values known while loading, and otherwise made into terms.

use super::convert::Convert;
use super::evaluator::Evaluator;
use super::handle::{RecordId, Scope};
use super::kind::Kind;
use super::value::Value;
use crate::Span;
use crate::check::{Term, TermKind, fits};
use crate::diagnostic::Checked;
use crate::syntax::{Binary, Expression, Sign, Unary};
use tdl_tables::{Op, RegSet, Type, truncate};

type Side<'a> = (&'a Value, Span);

impl Evaluator<'_> {
    pub(super) fn unary(&mut self, operator: Unary, value: &Value, span: Span) -> Checked<Value> {
        Ok(match (operator, value) {
            (Unary::Negate, Value::Number(number, _)) => Value::number(number.wrapping_neg()),
            (Unary::Complement, Value::Number(number, width)) => Value::Number(!number, *width),
            (Unary::Not, Value::Number(bit @ (0 | 1), Some(1))) => Value::Boolean(*bit == 0),
            (Unary::Not | Unary::Complement, Value::Boolean(truth)) => Value::Boolean(!truth),
            (Unary::Not, Value::Without(feature)) => Value::Record(*feature),
            (Unary::Not, Value::Record(record)) if self[*record].kind == Some(Kind::Feature) => Value::Without(*record),
            (Unary::Not, Value::InRegisters(term, set)) => Value::InRegisters(term.clone(), RegSet::ALL - *set),
            (Unary::Not, Value::List(items)) if items.iter().all(|item| matches!(item, Value::InRegisters(..))) => {
                Value::List(items.iter().map(|item| self.unary(operator, item, span)).collect::<Checked<_>>()?)
            }
            _ => {
                let term = self.term(value, span)?;
                let number = |number| Term::leaf(TermKind::Number(number, None), None, span);
                Value::Term(match operator {
                    Unary::Negate if term.is_float() => self.apply(Op::FNeg, vec![term], None, span)?,
                    Unary::Negate => self.apply(Op::Sub, vec![number(0), term], None, span)?,
                    Unary::Complement => self.apply(Op::Xor, vec![term, number(-1)], None, span)?,
                    Unary::Not => self.negation(term, span)?,
                })
            }
        })
    }

    pub(super) fn apply(&mut self, op: Op, operands: Vec<Term>, stated: Option<Type>, span: Span) -> Checked<Term> {
        self.node(TermKind::Apply(op, operands), stated, span)
    }

    pub(super) fn node(&mut self, kind: TermKind, stated: Option<Type>, span: Span) -> Checked<Term> {
        let gives_word = matches!(kind, TermKind::Apply(op, _) if op == Op::ThreadPointer || op.names_symbol());
        let word = if gives_word { self.word(span)? } else { Type::NONE };
        Term::new(kind, stated, word, span).ok_or_else(|| self.error(span, "this expression is too large"))
    }

    pub(super) fn negation(&mut self, term: Term, span: Span) -> Checked<Term> {
        self.apply(Op::Xor, vec![term, Term::constant(1, Type::I1, span)], Some(Type::I1), span)
    }

    pub(super) fn binary(
        &mut self,
        operator: Binary,
        left: &Expression,
        right: &Expression,
        scope: Scope,
        span: Span,
    ) -> Checked<Value> {
        let a = self.evaluate(left, scope)?;
        match (operator, &a) {
            (Binary::LogicalAnd, Value::Boolean(false)) | (Binary::LogicalOr, Value::Boolean(true)) => return Ok(a),
            (Binary::LogicalAnd | Binary::LogicalOr, Value::Boolean(_)) => return self.evaluate(right, scope),
            _ => {}
        }
        let b = self.evaluate(right, scope)?;
        self.combine(operator, (&a, left.span), (&b, right.span), span)
    }

    fn combine(&mut self, operator: Binary, left: Side, right: Side, span: Span) -> Checked<Value> {
        let is_term = |value: &Value| matches!(value, Value::Term(_) | Value::Mode(..));
        let restricts = |value: &Value| matches!(value, Value::List(_) | Value::InRegisters(..));
        let (a, b) = (left.0, right.0);
        Ok(match (operator, a, b) {
            (Binary::Concatenate, ..) => self.concatenate(left, right, span)?,
            (Binary::Range { inclusive }, ..) => self.range(left, right, inclusive, span)?,
            (Binary::In, Value::Term(_), _) => self.call(b, &[(a.clone(), left.1)], span)?,
            (Binary::In, ..) => Value::Boolean(self.members(right)?.iter().any(|item| item.same(a))),
            (Binary::Subtract, ..)
                if matches!(a, Value::List(_)) || self.record_of(a, Kind::RegisterClass).is_some() =>
            {
                let removed = if matches!(b, Value::Number(..)) { vec![b.clone()] } else { self.members(right)? };
                let items = self.members(left)?;
                self.spend(items.len() * removed.len() / 16, span)?;
                Value::list(items.into_iter().filter(|item| !removed.iter().any(|other| other.same(item))))
            }
            (Binary::LogicalAnd, ..) if restricts(a) || restricts(b) => {
                self.new_list(vec![a.clone(), b.clone()], span)?
            }
            (Binary::Equal | Binary::NotEqual, ..) if !is_term(a) && !is_term(b) && !self.reads_state(a, b) => {
                Value::Boolean(a.same(b) == (operator == Binary::Equal))
            }
            (Binary::And, Value::Boolean(a), Value::Boolean(b)) => Value::Boolean(a & b),
            (Binary::Or, Value::Boolean(a), Value::Boolean(b)) => Value::Boolean(a | b),
            (Binary::Xor, Value::Boolean(a), Value::Boolean(b)) => Value::Boolean(a ^ b),
            (_, Value::Number(a, x), Value::Number(b, y)) => match on_numbers(operator, *a, *b, *x.max(y)) {
                Some(value) => value,
                None => return self.fail(span, "this operation has no result for these numbers"),
            },
            _ => {
                let operands = vec![self.term(a, left.1)?, self.term(b, right.1)?];
                let Some(op) = on_terms(operator, operands.iter().any(Term::is_float)) else {
                    return self.fail(span, no_operation(operator));
                };
                let logical = matches!(operator, Binary::LogicalAnd | Binary::LogicalOr);
                Value::Term(self.apply(op, operands, logical.then_some(Type::I1), span)?)
            }
        })
    }

    /// Whether `==` compares what registers hold, as in `N == V`, rather than which registers they are.
    fn reads_state(&mut self, a: &Value, b: &Value) -> bool {
        match (self.record_of(a, Kind::Register), self.record_of(b, Kind::Register)) {
            (Some(a), Some(b)) => matches!((self.register_bits(a), self.register_bits(b)), (Ok(1), Ok(1))),
            (Some(_), None) => matches!(b, Value::Number(..) | Value::Boolean(_)),
            (None, Some(_)) => matches!(a, Value::Number(..) | Value::Boolean(_)),
            (None, None) => false,
        }
    }

    /// The items of a list, the registers of a class, or one register.
    fn members(&mut self, (value, span): Side) -> Checked<Vec<Value>> {
        match value {
            Value::Record(class) if self[*class].kind == Some(Kind::RegisterClass) => {
                Ok(self.record_member(*class, "members", span)?.leaves())
            }
            Value::Record(_) => Ok(vec![value.clone()]),
            Value::List(items) if value.leaves().iter().all(|item| self.record_of(item, Kind::Register).is_some()) => {
                Ok(items.iter().flat_map(Value::leaves).collect())
            }
            _ => Vec::convert(self, value, span),
        }
    }

    pub(super) fn concatenate(&mut self, left: Side, right: Side, span: Span) -> Checked<Value> {
        let sized = |value: &Value| match *value {
            Value::Number(number, Some(width)) if fits(number, width) => {
                Some((truncate(Type::int(width), number as u128), width))
            }
            Value::Boolean(truth) => Some((truth.into(), 1)),
            _ => None,
        };
        match (left.0, right.0, sized(left.0), sized(right.0)) {
            (Value::List(a), Value::List(b), ..) => self.new_list(a.iter().chain(b.iter()).cloned().collect(), span),
            (Value::String(_) | Value::Template(_), ..) => {
                let fragments = [self.fragments(left.0, left.1)?, self.fragments(right.0, right.1)?].concat();
                self.join(fragments, span)
            }
            (.., Some((high, x)), Some((low, y))) if x <= 128 - y => {
                Ok(Value::Number((high << y | low) as i128, Some(x + y)))
            }
            _ => {
                let kind = TermKind::Concatenation(self.term(left.0, left.1)?, self.term(right.0, right.1)?);
                Ok(Value::Term(self.node(kind, None, span)?))
            }
        }
    }

    fn range(&mut self, left: Side, right: Side, inclusive: bool, span: Span) -> Checked<Value> {
        if let (Value::Record(first), Value::Record(last)) = (left.0, right.0) {
            return self.register_range(*first, *last, span);
        }
        let first = i128::from(i64::convert(self, left.0, left.1)?);
        let end = i128::from(i64::convert(self, right.0, right.1)?) + i128::from(inclusive);
        self.spend(usize::try_from((end - first).max(0)).unwrap_or(usize::MAX), span)?;
        Ok(Value::list((first..end).map(Value::number)))
    }

    fn register_range(&mut self, first: RecordId, last: RecordId, span: Span) -> Checked<Value> {
        let split = |name: &str| {
            let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
            Some((stem.to_string(), name[stem.len()..].parse::<u16>().ok()?))
        };
        let ends = split(&self[first].name).zip(split(&self[last].name)).filter(|(from, to)| from.0 == to.0);
        let Some(((stem, from), (_, to))) = ends else {
            return self.fail(span, "the ends of a range of registers differ only in a number, as in `r0..r3`");
        };
        let numbers = (0..=from.abs_diff(to)).map(|step| if from <= to { from + step } else { from - step });
        let registers = numbers.map(|number| match self.names.global(&format!("{stem}{number}"), span, &self.files) {
            Some(register) => Ok(register.clone()),
            None => self.fail(span, format!("`{stem}{number}` is in this range, but is not declared")),
        });
        Ok(Value::List(registers.collect::<Checked<_>>()?))
    }
}

/// A sum or a bitwise result keeps a width, so that `opcode + 1` can still be concatenated.
fn on_numbers(operator: Binary, a: i128, b: i128, width: Option<u8>) -> Option<Value> {
    let amount = u32::try_from(b).ok();
    Some(match operator {
        Binary::Order { less, or_equal, .. } => Value::Boolean(if a == b { or_equal } else { (a < b) == less }),
        Binary::Or => Value::Number(a | b, width),
        Binary::Xor => Value::Number(a ^ b, width),
        Binary::And => Value::Number(a & b, width),
        Binary::Add => Value::Number(a.checked_add(b)?, width),
        Binary::Subtract => Value::Number(a.checked_sub(b)?, width),
        Binary::ShiftLeft => Value::number(a.checked_shl(amount?).filter(|shifted| shifted >> b == a || a == 1)?),
        Binary::ShiftRight(_) => Value::number(a.checked_shr(amount?)?),
        Binary::Multiply => Value::number(a.checked_mul(b)?),
        Binary::Divide => Value::number(a.checked_div(b)?),
        Binary::Remainder => Value::number(a.checked_rem(b)?),
        _ => return None,
    })
}

fn on_terms(operator: Binary, float: bool) -> Option<Op> {
    Some(match (operator, float) {
        (Binary::Add, true) => Op::FAdd,
        (Binary::Subtract, true) => Op::FSub,
        (Binary::Multiply, true) => Op::FMul,
        (Binary::Divide, true) => Op::FDiv,
        (Binary::Equal, true) => Op::FOeq,
        (Binary::NotEqual, true) => Op::FUne,
        (Binary::Order { less, or_equal, sign }, _) => {
            let ops = match sign {
                Some(Sign::Signed) => [Op::Sgt, Op::Sge, Op::Slt, Op::Sle],
                Some(Sign::Unsigned) => [Op::Ugt, Op::Uge, Op::Ult, Op::Ule],
                None if float => [Op::FOgt, Op::FOge, Op::FOlt, Op::FOle],
                None => return None,
            };
            ops[2 * usize::from(less) + usize::from(or_equal)]
        }
        (Binary::Add, _) => Op::Add,
        (Binary::Subtract, _) => Op::Sub,
        (Binary::Multiply, _) => Op::Mul,
        (Binary::Equal, _) => Op::Eq,
        (Binary::NotEqual, _) => Op::Ne,
        (Binary::And | Binary::LogicalAnd, _) => Op::And,
        (Binary::Or | Binary::LogicalOr, _) => Op::Or,
        (Binary::Xor, _) => Op::Xor,
        (Binary::ShiftLeft, _) => Op::Shl,
        (Binary::ShiftRight(Some(Sign::Signed)), _) => Op::AShr,
        (Binary::ShiftRight(_), _) => Op::LShr,
        _ => return None,
    })
}

fn no_operation(operator: Binary) -> &'static str {
    match operator {
        Binary::Order { .. } => "a bit vector has no sign of its own; compare with `<s`, `<u` or the like",
        _ => "a bit vector has no sign of its own; use `udiv`, `sdiv`, `urem` or `srem`",
    }
}
