//! What an expression evaluates to while a description loads.

use super::handle::{RecordId, Scope};
use super::kind::Kind;
use crate::check::Term;
use crate::syntax::{Qualifier, Text};
use crate::{Span, syntax};
use std::rc::Rc;
use tdl_tables::{Goal, ModifierId, Op, RegSet, Signature, Type};

#[derive(Clone)]
pub enum Value {
    Nothing,
    /// What a name stands for if its declaration had a mistake. Its uses are not reported again.
    Broken,
    /// With the width that it has in a concatenation.
    Number(i128, Option<u8>),
    Boolean(bool),
    String(Text),
    /// A string that mentions operands.
    Template(Rc<[Fragment]>),
    List(Rc<[Value]>),
    Type(Type),
    Term(Term),
    Record(RecordId),
    /// An address mode, and where its operands start among those of its user.
    Mode(RecordId, u8),
    /// `!Feature`.
    Without(RecordId),
    Goal(Goal),
    Kind(Kind),
    Class(Rc<syntax::Class>, Scope),
    Function(Rc<syntax::Function>, Scope),
    Helper(Helper),
    /// With the type of its result, if that is stated.
    Operation(Op, Option<Type>),
    Memory(Option<Type>),
    Signature(Signature),
    Shape(Shape),
    Declaration(Rc<Declaration>),
    InRegisters(Term, RegSet),
    InImmediate(Term, RecordId),
    Modified(Term, ModifierId),
    ModuleFlag(&'static str, &'static [(u32, u32)]),
    /// The label of the branch that a rule matches.
    BranchTarget,
    Opaque,
}

#[derive(Clone)]
pub enum Fragment {
    Text(Text),
    Term(Term),
    Predicate(Text),
    UnlessZero(Term, Rc<[Fragment]>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Helper {
    Int,
    Float,
    Vector,
    Len,
    Enumerate,
    Zip,
    Map,
    Reverse,
    Lower,
    Upper,
    Log2,
    Min,
    Max,
    Error,
    ModuleFlag,
}

/// The sorts of operand and variable that are not records. The optional record is the set of immediates.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Label(Option<RecordId>),
    Callee(Option<RecordId>),
    Table(Option<RecordId>),
    Literal(Option<Type>, Option<RecordId>),
    List(Option<RecordId>),
    Symbol(u8),
}

/// An operand or variable as it is written, such as `out GPR d`.
pub struct Declaration {
    pub span: Span,
    pub qualifier: Qualifier,
    pub what: Value,
    pub name: Text,
    pub ty: Option<Type>,
}

impl Value {
    pub fn number(value: impl Into<i128>) -> Value {
        Value::Number(value.into(), None)
    }

    pub fn list(items: impl IntoIterator<Item = Value>) -> Value {
        Value::List(items.into_iter().collect())
    }

    /// Whether two values that are known while loading are equal.
    pub fn same(&self, other: &Value) -> bool {
        match (self, other) {
            (Value::Number(a, _), Value::Number(b, _)) => a == b,
            (Value::Boolean(a), Value::Boolean(b)) => a == b,
            (Value::Boolean(a), Value::Number(b, _)) | (Value::Number(b, _), Value::Boolean(a)) => i128::from(*a) == *b,
            (Value::String(a), Value::String(b)) => a == b,
            (Value::Type(a), Value::Type(b)) => a == b,
            (Value::Record(a), Value::Record(b)) | (Value::Without(a), Value::Without(b)) => a == b,
            (Value::Goal(a), Value::Goal(b)) => a == b,
            (Value::Shape(a), Value::Shape(b)) => a == b,
            (Value::Helper(a), Value::Helper(b)) => a == b,
            (Value::Operation(a, x), Value::Operation(b, y)) => (a, x) == (b, y),
            (Value::Class(a, x), Value::Class(b, y)) => Rc::ptr_eq(a, b) && x == y,
            (Value::Function(a, x), Value::Function(b, y)) => Rc::ptr_eq(a, b) && x == y,
            (Value::List(a), Value::List(b)) => a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| a.same(b)),
            _ => false,
        }
    }

    /// Whether it is a built-in name that came with vectors, which a description may have had its own use for.
    pub fn is_of_lanes(&self) -> bool {
        matches!(self, Value::Operation(op, _) if op.is_of_lanes()) || matches!(self, Value::Helper(Helper::Vector))
    }

    /// The items of nested lists, or else the value itself.
    pub fn leaves(&self) -> Vec<Value> {
        match self {
            Value::List(items) => items.iter().flat_map(Value::leaves).collect(),
            other => vec![other.clone()],
        }
    }

    /// How many values it holds, and how deeply they are nested.
    pub fn extent(&self) -> (usize, usize) {
        let Value::List(items) = self else { return (1, 0) };
        items.iter().map(Value::extent).fold((1, 1), |all, item| (all.0 + item.0, all.1.max(item.1 + 1)))
    }

    /// A member of an address mode, as the instruction whose operands it starts at `offset` of sees it.
    pub fn shifted(&self, offset: u8) -> Value {
        match self {
            Value::Term(term) => Value::Term(term.shifted(offset)),
            Value::Mode(mode, start) => Value::Mode(*mode, start + offset),
            Value::List(items) => Value::list(items.iter().map(|item| item.shifted(offset))),
            Value::Template(fragments) => Value::Template(shift_fragments(fragments, offset)),
            Value::InRegisters(term, set) => Value::InRegisters(term.shifted(offset), *set),
            Value::InImmediate(term, set) => Value::InImmediate(term.shifted(offset), *set),
            other => other.clone(),
        }
    }
}

fn shift_fragments(fragments: &[Fragment], offset: u8) -> Rc<[Fragment]> {
    let shifted = fragments.iter().map(|fragment| match fragment {
        Fragment::Term(term) => Fragment::Term(term.shifted(offset)),
        Fragment::UnlessZero(term, inner) => Fragment::UnlessZero(term.shifted(offset), shift_fragments(inner, offset)),
        other => other.clone(),
    });
    shifted.collect()
}

/// What a built-in name stands for, apart from those of `builtin.tdl` and those that depend on the word.
pub fn builtins() -> Vec<(Text, Value)> {
    let mut names: Vec<(Text, Value)> = Vec::new();
    let mut add = |name: &str, value| names.push((name.into(), value));
    Op::ALL.iter().for_each(|&op| add(op.name(), Value::Operation(op, None)));
    Kind::ALL.iter().filter(|kind| **kind != Kind::Libcall).for_each(|&kind| add(kind.name(), Value::Kind(kind)));
    for ty in (1..=128).map(Type::int).chain([Type::F16, Type::F32, Type::F64, Type::F128]) {
        add(&ty.to_string(), Value::Type(ty));
    }
    for bits in [8, 16, 32, 64, 128] {
        add(&format!("mem{bits}"), Value::Memory(Some(Type::int(bits))));
    }
    for (name, helper) in [
        ("int", Helper::Int),
        ("float", Helper::Float),
        ("vector", Helper::Vector),
        ("len", Helper::Len),
        ("enumerate", Helper::Enumerate),
        ("zip", Helper::Zip),
        ("map", Helper::Map),
        ("reverse", Helper::Reverse),
        ("lower", Helper::Lower),
        ("upper", Helper::Upper),
        ("log2", Helper::Log2),
        ("min", Helper::Min),
        ("max", Helper::Max),
        ("error", Helper::Error),
        ("module_flag", Helper::ModuleFlag),
    ] {
        add(name, Value::Helper(helper));
    }
    add("mem", Value::Memory(None));
    add("true", Value::Boolean(true));
    add("false", Value::Boolean(false));
    add("opaque", Value::Opaque);
    add("cpu", Value::String("{cpu}".into()));
    add("speed", Value::Goal(Goal::Speed));
    add("optsize", Value::Goal(Goal::Size));
    add("minsize", Value::Goal(Goal::MinSize));
    add("Label", Value::Shape(Shape::Label(None)));
    add("Callee", Value::Shape(Shape::Callee(None)));
    add("Table", Value::Shape(Shape::Table(None)));
    add("Literal", Value::Shape(Shape::Literal(None, None)));
    add("List", Value::Shape(Shape::List(None)));
    add("Symbol", Value::Shape(Shape::Symbol(1)));
    names
}
