//! Calls: of functions, operations, types, sets, modifiers and instructions.

use super::convert::Convert;
use super::evaluator::{Cause, Evaluator};
use super::kind::Kind;
use super::value::{Helper, Value};
use crate::check::{Term, TermKind};
use crate::diagnostic::Checked;
use crate::{Span, check};
use tdl_tables::{ModifierId, Op, RegSet, Signature, Type};

impl Evaluator<'_> {
    pub fn call(&mut self, callee: &Value, arguments: &[(Value, Span)], span: Span) -> Checked<Value> {
        let kind = if let Value::Record(record) = callee { self[*record].kind } else { None };
        match (callee, kind, arguments) {
            (Value::Function(function, scope), ..) => {
                let values: Vec<Value> = arguments.iter().map(|argument| argument.0.clone()).collect();
                let scope = self.pass_arguments(&function.parameters, &values, *scope, span)?;
                let outer = self.context.trace;
                self.context.trace = self.caused(Cause::Call, span);
                let result = self.run_block(&function.body, scope);
                self.context.trace = outer;
                result
            }
            (Value::Helper(helper), ..) => self.help(*helper, arguments, span),
            (Value::Operation(op, stated), _, [(Value::Type(operand), _)]) => {
                self.signature(*op, *stated, *operand, span)
            }
            (Value::Operation(Op::Shuffle, _), _, [a, b, indices]) => {
                self.shuffle([a, b], indices, span).map(Value::Term)
            }
            (Value::Operation(op, stated), ..) => {
                if arguments.len() != op.operand_count() {
                    return self.wrong_count(span, op.operand_count(), arguments.len());
                }
                let operands = arguments.iter().map(|(value, at)| self.term(value, *at)).collect::<Checked<_>>()?;
                Ok(Value::Term(self.apply(*op, operands, *stated, span)?))
            }
            (Value::Type(ty), _, [(Value::Number(number, _), _)]) => {
                Ok(Value::Term(Term::constant(*number, *ty, span)))
            }
            (Value::Type(ty), _, [(value, at)]) => {
                let inner = self.term(value, *at)?;
                let is_viewed = ty.is_vector() || inner.natural_type().is_some_and(Type::is_vector);
                let kind = if is_viewed { TermKind::Apply(Op::View, vec![inner]) } else { TermKind::Typed(inner) };
                Ok(Value::Term(self.node(kind, Some(*ty), span)?))
            }
            (Value::Record(instruction), Some(Kind::Instruction), _) => self.step(*instruction, arguments, span),
            (_, Some(Kind::Modifier), [(symbol, at)]) => {
                Ok(Value::Modified(self.term(symbol, *at)?, ModifierId::convert(self, callee, span)?))
            }
            (Value::Record(set), Some(Kind::Immediate), _) => {
                self.restrict(arguments, |term| Value::InImmediate(term, *set))
            }
            (Value::List(_), ..) | (_, Some(Kind::RegisterClass | Kind::Register), _) => {
                let set = RegSet::convert(self, callee, span)?;
                self.restrict(arguments, |term| Value::InRegisters(term, set))
            }
            (Value::Type(_), ..) | (_, Some(Kind::Modifier), _) => self.wrong_count(span, 1, arguments.len()),
            _ => self.fail(span, format!("{} cannot be called", self.describe(callee))),
        }
    }

    /// `shuffle(a, b, [0, 4, 1, 5])`, as the shuffle of bytes that it is.
    fn shuffle(&mut self, [a, b]: [&(Value, Span); 2], (indices, at): &(Value, Span), span: Span) -> Checked<Term> {
        let (vectors, indices) =
            ([self.term(&a.0, a.1)?, self.term(&b.0, b.1)?], Vec::<u8>::convert(self, indices, *at)?);
        let Some(ty) = vectors[0].natural_type().filter(|ty| ty.is_vector()) else {
            return self.mismatch(a.1, "a vector", &a.0);
        };
        if indices.len() != ty.lanes.into() || indices.iter().any(|&index| index >= 2 * ty.lanes) {
            return self.fail(*at, format!("expected {} indices, each below {}", ty.lanes, 2 * ty.lanes));
        }
        let (size, bytes) = (ty.lane().bytes() as u8, Type::vector(Type::I8, ty.bits));
        let numbers = indices.iter().flat_map(|index| index * size..(index + 1) * size);
        let mask = numbers.rfold(0, |mask, number| mask << 8 | i128::from(number));
        let mut operands = Vec::new();
        for vector in vectors {
            operands.push(self.apply(Op::View, vec![vector], Some(bytes), span)?);
        }
        operands.extend([mask as i64, (mask >> 64) as i64].map(|half| Term::constant(half.into(), Type::I64, span)));
        let shuffled = self.apply(Op::Shuffle, operands, Some(bytes), span)?;
        self.apply(Op::View, vec![shuffled], Some(ty), span)
    }

    fn restrict(&mut self, arguments: &[(Value, Span)], restriction: impl Fn(Term) -> Value) -> Checked<Value> {
        let mut all = Vec::new();
        for (value, span) in arguments {
            for operand in value.leaves() {
                all.push(restriction(self.term(&operand, *span)?));
            }
        }
        Ok(if all.len() == 1 { all.remove(0) } else { Value::list(all) })
    }

    fn signature(&mut self, op: Op, stated: Option<Type>, operand: Type, span: Span) -> Checked<Value> {
        let result = match stated {
            Some(ty) => ty,
            None if op == Op::Split => Type::int(operand.bits / 2),
            None if op.has_two_results() => operand,
            None => match check::result_type(op, Some(operand), self.word(span)?) {
                Some(ty) => ty,
                None if op == Op::Load => operand,
                None => return self.fail(span, format!("state the result's type, as in `{}<i32>`", op.name())),
            },
        };
        let operand = if op.is_load() { self.word(span)? } else { operand };
        Ok(Value::Signature(Signature { op, result, operand }))
    }

    fn help(&mut self, helper: Helper, arguments: &[(Value, Span)], span: Span) -> Checked<Value> {
        let count = match helper {
            Helper::Vector | Helper::Zip | Helper::Map | Helper::Min | Helper::Max => 2,
            Helper::ModuleFlag => arguments.len().clamp(1, 2),
            _ => 1,
        };
        if arguments.len() != count {
            return self.wrong_count(span, count, arguments.len());
        }
        let ((first, at), (last, last_at)) = (&arguments[0], &arguments[count - 1]);
        let mut items = || Vec::<Value>::convert(self, first, *at);
        let list = match helper {
            Helper::Vector => {
                let (lane, count) = (Type::convert(self, first, *at)?, u32::convert(self, last, *last_at)?);
                let bits = u32::from(lane.bits).saturating_mul(count);
                if lane.is_vector() || lane.bits < 8 || count < 2 || bits > 128 || !bits.is_power_of_two() {
                    return self
                        .fail(span, "a vector has two or more lanes of whole bytes, and 16, 32, 64 or 128 bits");
                }
                return Ok(Value::Type(Type::vector(lane, bits as u8)));
            }
            Helper::Len => return Ok(Value::number(items()?.len() as u64)),
            Helper::Reverse => items()?.into_iter().rev().collect(),
            Helper::Enumerate => {
                (0..).zip(items()?).map(|(index, item)| Value::list([Value::number(index), item])).collect()
            }
            Helper::Zip => {
                let pairs = items()?.into_iter().zip(Vec::convert(self, last, *last_at)?);
                pairs.map(|(a, b)| Value::list([a, b])).collect()
            }
            Helper::Map => {
                items()?.into_iter().map(|item| self.call(last, &[(item, *at)], span)).collect::<Checked<_>>()?
            }
            _ => return self.help_with_scalars(helper, arguments, span),
        };
        self.new_list(list, span)
    }

    fn help_with_scalars(&mut self, helper: Helper, arguments: &[(Value, Span)], span: Span) -> Checked<Value> {
        let (first, at) = (&arguments[0].0, arguments[0].1);
        if matches!(helper, Helper::Lower | Helper::Upper | Helper::Error) {
            let Some(text) = self.text_of(first) else { return self.mismatch(at, "a string", first) };
            return match helper {
                Helper::Lower => Ok(Value::String(text.to_lowercase().into())),
                Helper::Upper => Ok(Value::String(text.to_uppercase().into())),
                _ => self.fail(span, &*text),
            };
        }
        if helper == Helper::ModuleFlag {
            let pairs = arguments.get(1).map_or(Ok(&[][..]), |(pairs, at)| Convert::convert(self, pairs, *at))?;
            return Ok(Value::ModuleFlag(Convert::convert(self, first, at)?, pairs));
        }
        let number = i128::convert(self, first, at)?;
        Ok(match (helper, number, arguments.get(1)) {
            (Helper::Int, 1..=128, _) => Value::Type(Type::int(number as u8)),
            (Helper::Float, 16 | 32 | 64 | 128, _) => Value::Type(Type::float(number as u8)),
            (Helper::Log2, 1.., _) => Value::number(number.ilog2()),
            (Helper::Min, _, Some((other, at))) => Value::number(number.min(i128::convert(self, other, *at)?)),
            (Helper::Max, _, Some((other, at))) => Value::number(number.max(i128::convert(self, other, *at)?)),
            _ => return self.fail(span, format!("this has no result for {number}")),
        })
    }
}
