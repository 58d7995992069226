//! From values to the types of the tables, with a report of what was expected.

use super::evaluator::Evaluator;
use super::handle::RecordId;
use super::kind::Kind;
use super::value::Value;
use crate::Span;
use crate::check::{Term, TermKind};
use crate::diagnostic::{Checked, every};
use crate::syntax::Text;
use tdl_tables::{ClassId, ConventionId, Features, InstructionId, ModifierId, Op, Reg, RegSet, RelocationId, Type};

pub trait Convert: Sized {
    fn convert(evaluator: &mut Evaluator, value: &Value, span: Span) -> Checked<Self>;
}

/// Registers in order, from a register, a class or nested lists of those.
#[derive(Default)]
pub struct Registers(pub Vec<Reg>);

macro_rules! convert {
    ($($ty:ty, |$evaluator:ident, $value:ident, $span:ident| $body:expr;)*) => {$(
        impl Convert for $ty {
            fn convert($evaluator: &mut Evaluator, $value: &Value, $span: Span) -> Checked<Self> {
                $body
            }
        }
    )*};
}

macro_rules! convert_variant {
    ($($ty:ty, $expected:literal, $pattern:pat => $result:expr;)*) => {convert! {$(
        $ty, |evaluator, value, span| match value {
            $pattern => Ok($result),
            other => evaluator.mismatch(span, $expected, other),
        };
    )*}};
}

macro_rules! convert_number {
    ($($ty:ty)*) => {convert! {$(
        $ty, |evaluator, value, span| match *value {
            Value::Number(number, _) => <$ty>::try_from(number).or_else(|_| {
                evaluator.fail(span, format!("{number} is not between {} and {}", <$ty>::MIN, <$ty>::MAX))
            }),
            _ => evaluator.mismatch(span, "a number", value),
        };
    )*}};
}

macro_rules! convert_index {
    ($($id:ident $kind:ident)*) => {convert! {$(
        $id, |evaluator, value, span| {
            let record = evaluator.expect_record(value, Kind::$kind, span)?;
            Ok($id(evaluator[record].index as _))
        };
    )*}};
}

convert_number!(u8 i8 u16 u32 i64 i128);
convert_index!(Reg Register ClassId RegisterClass ConventionId CallingConvention ModifierId Modifier RelocationId Relocation);
convert_index!(InstructionId Instruction);

convert_variant! {
    bool, "`true` or `false`", Value::Boolean(value) => *value;
    Text, "a string", Value::String(text) => text.clone();
    &'static str, "a string", Value::String(text) => text.to_string().leak();
    Type, "a type", Value::Type(ty) => *ty;
    Op, "an operation", Value::Operation(op, _) => *op;
}

convert! {
    Term, |evaluator, value, span| evaluator.term(value, span);
    RegSet, |evaluator, value, span| Ok(Registers::convert(evaluator, value, span)?.0.into_iter().collect());
    Registers, |evaluator, value, span| {
        let mut registers = Vec::new();
        for item in value.leaves() {
            match evaluator.record_of(&item, Kind::RegisterClass) {
                Some(class) => registers.extend(evaluator.nested(span, |this| this.class_members(class))?.iter()),
                None => registers.push(Reg::convert(evaluator, &item, span)?),
            }
        }
        Ok(Registers(registers))
    };
    Features, |evaluator, value, span| value.leaves().iter().try_fold(Features(0), |features, item| {
        let feature = evaluator.expect_record(item, Kind::Feature, span)?;
        Ok(Features(features.0 | 1 << evaluator[feature].index))
    });
}

impl Convert for Value {
    fn convert(_: &mut Evaluator, value: &Value, _: Span) -> Checked<Self> {
        Ok(value.clone())
    }
}

impl<T: Convert> Convert for Vec<T> {
    fn convert(evaluator: &mut Evaluator, value: &Value, span: Span) -> Checked<Self> {
        match value {
            Value::List(items) => items.iter().map(|item| T::convert(evaluator, item, span)).collect(),
            other => evaluator.mismatch(span, "a list", other),
        }
    }
}

/// A field that holds a list also takes one item.
impl<T: Convert> Convert for &'static [T] {
    fn convert(evaluator: &mut Evaluator, value: &Value, span: Span) -> Checked<Self> {
        match value {
            Value::List(_) => Ok(Vec::convert(evaluator, value, span)?.leak()),
            _ => Ok(vec![T::convert(evaluator, value, span)?].leak()),
        }
    }
}

impl<A: Convert, B: Convert> Convert for (A, B) {
    fn convert(evaluator: &mut Evaluator, value: &Value, span: Span) -> Checked<Self> {
        match value {
            Value::List(items) if items.len() == 2 => {
                Ok((A::convert(evaluator, &items[0], span)?, B::convert(evaluator, &items[1], span)?))
            }
            other => evaluator.mismatch(span, "a pair", other),
        }
    }
}

impl Evaluator<'_> {
    pub fn class_members(&mut self, class: RecordId) -> Checked<RegSet> {
        if let Some(members) = self[class].members_when_sealed {
            return Ok(members);
        }
        let members = match self.fields(class).optional("members")? {
            Some(members) => members,
            None => self
                .fields(class)
                .first_holding::<RegSet>("order")?
                .iter()
                .fold(RegSet::EMPTY, |all, order| all | order.value),
        };
        self[class].members_when_sealed = self.sealed.then_some(members);
        Ok(members)
    }

    pub fn largest_number(&mut self, set: RegSet) -> Checked<u16> {
        if let Some(known) = self.memos.largest_numbers.get(&set) {
            return Ok(*known);
        }
        let numbers = every(
            set.iter()
                .map(|register| self.fields(self.all(Kind::Register)[register.index()]).required::<u16>("number")),
        )?;
        let largest = numbers.into_iter().max().unwrap_or(0);
        self.memos.largest_numbers.insert(set, largest);
        Ok(largest)
    }

    /// A value as a bit vector.
    pub fn term(&mut self, value: &Value, span: Span) -> Checked<Term> {
        match *value {
            Value::Term(ref term) => return Ok(term.clone()),
            Value::Number(number, width) => return Ok(Term::leaf(TermKind::Number(number, width), None, span)),
            Value::Boolean(truth) => return Ok(Term::constant(truth.into(), Type::I1, span)),
            Value::Mode(mode, start) => {
                return Ok(self.nested(span, |this| this.fields(mode).required::<Term>("address"))?.shifted(start));
            }
            Value::InImmediate(ref term, set) => return self.range_test(term, set, span),
            _ => {}
        }
        if let Some(register) = self.record_of(value, Kind::Register) {
            let bits = self.register_bits(register)?;
            return Ok(Term::leaf(TermKind::Register(Reg(self[register].index as u8)), Some(Type::int(bits)), span));
        }
        match self.record_of(value, Kind::Condition) {
            Some(condition) => self.nested(span, |this| this.fields(condition).required("holds")),
            None => self.mismatch(span, "a bit vector", value),
        }
    }

    pub fn register_bits(&mut self, register: RecordId) -> Checked<u8> {
        let word = self.word(self[register].span)?;
        match self.fields(register).or("bits", word.bits)? {
            bits @ 1..=128 => Ok(bits),
            _ => Err(self.fields(register).blame("a register has 1 to 128 bits".into())),
        }
    }

    /// Whether a value is in a regular immediate, as an `i1`.
    fn range_test(&mut self, value: &Term, set: RecordId, span: Span) -> Checked<Term> {
        let id = self.immediate_id(Some(set))?;
        let immediate = self.immediates[id.index()];
        if !immediate.table.is_empty() {
            return self.fail(span, format!("`{}` has a decoder, so only a form can test for it", immediate.name));
        }
        let largest = value.natural_type().map_or(i64::MAX, |ty| (ty.mask() >> 1) as i64);
        let number = |number: i64| Term::leaf(TermKind::Number(number.into(), None), None, span);
        let least = self.apply(Op::Sge, vec![value.clone(), number(immediate.min.max(!largest))], None, span)?;
        let mut tests = vec![(Op::Sle, value.clone(), immediate.max.min(largest))];
        if immediate.multiple_of > 1 {
            let mask = number(i64::from(immediate.multiple_of) - 1);
            tests.push((Op::Eq, self.apply(Op::And, vec![value.clone(), mask], None, span)?, 0));
        }
        if immediate.nonzero {
            tests.push((Op::Ne, value.clone(), 0));
        }
        tests.into_iter().try_fold(least, |all, (op, left, right)| {
            let test = self.apply(op, vec![left, number(right)], None, span)?;
            self.apply(Op::And, vec![all, test], None, span)
        })
    }

    /// The items of a tuple, or the low and high half of a bit vector.
    pub fn unpack(&mut self, value: &Value, count: usize, span: Span) -> Checked<Vec<Value>> {
        match value {
            Value::List(items) if items.len() == count => Ok(items.to_vec()),
            Value::Term(term) if count == 2 && self.context.steps.is_none() => match term.natural_type() {
                Some(Type { bits, float: false, lanes: 0 }) if bits % 2 == 0 && bits > 0 => {
                    let low = self.node(TermKind::Slice(term.clone(), 0, bits / 2), None, span)?;
                    let high = self.node(TermKind::Slice(term.clone(), bits / 2, bits / 2), None, span)?;
                    Ok(vec![Value::Term(low), Value::Term(high)])
                }
                _ => self.fail(span, "only an integer of a known, even width has two halves"),
            },
            other => self.mismatch(span, &format!("{count} values"), other),
        }
    }

    /// How a value shows in a name or a string, if it is known while loading.
    pub fn text_of(&self, value: &Value) -> Option<Text> {
        Some(match value {
            Value::String(text) => text.clone(),
            Value::Number(number, _) => number.to_string().into(),
            Value::Boolean(truth) => truth.to_string().into(),
            Value::Type(ty) => ty.to_string().into(),
            Value::Record(record) => self[*record].name.clone(),
            Value::Operation(op, _) => op.name().into(),
            _ => return None,
        })
    }

    pub fn describe(&self, value: &Value) -> String {
        match value {
            Value::Nothing | Value::Broken => "nothing".into(),
            Value::Number(number, _) => format!("the number {number}"),
            Value::Boolean(truth) => format!("`{truth}`"),
            Value::String(text) => format!("the string {text:?}"),
            Value::Template(_) => "a string with operands".into(),
            Value::List(items) => format!("a list of {}", items.len()),
            Value::Type(ty) => format!("the type `{ty}`"),
            Value::Term(term) => {
                term.natural_type().map_or("a bit vector".into(), |ty| format!("a bit vector (`{ty}`)"))
            }
            Value::Record(record) | Value::Mode(record, _) => match self[*record].kind {
                Some(kind) => format!("the {} `{}`", kind.name(), self[*record].name),
                None => format!("`{}`, which has no kind", self[*record].name),
            },
            Value::Without(feature) => format!("`!{}`", self[*feature].name),
            Value::Goal(_) => "a goal".into(),
            Value::Kind(_) | Value::Class(..) => "a class".into(),
            Value::Function(..) | Value::Helper(_) => "a function".into(),
            Value::Operation(op, _) => format!("the operation `{}`", op.name()),
            Value::Memory(_) => "memory without an address".into(),
            Value::Signature(_) => "a signature".into(),
            Value::Shape(_) => "a kind of operand".into(),
            Value::Declaration(declaration) => format!("the declaration of `{}`", declaration.name),
            Value::InRegisters(..) | Value::InImmediate(..) => "a restriction".into(),
            Value::Modified(..) => "a part of a symbol's address".into(),
            Value::ModuleFlag(..) => "a module flag".into(),
            Value::BranchTarget => "the target of a branch".into(),
            Value::Opaque => "`opaque`".into(),
        }
    }

    pub fn mismatch<T>(&mut self, span: Span, expected: &str, found: &Value) -> Checked<T> {
        self.fail(span, format!("expected {expected}, found {}", self.describe(found)))
    }
}

impl<A: Convert, B: Convert, C: Convert> Convert for (A, B, C) {
    fn convert(evaluator: &mut Evaluator, value: &Value, span: Span) -> Checked<Self> {
        match value {
            Value::List(items) if let [a, b, c] = &items[..] => {
                Ok((A::convert(evaluator, a, span)?, B::convert(evaluator, b, span)?, C::convert(evaluator, c, span)?))
            }
            other => evaluator.mismatch(span, "three values", other),
        }
    }
}
