//! Records as the statements leave them, with their fields, meanings and forms still to be evaluated.

use super::handle::{RecordId, Scope, Trace};
use super::kind::Kind;
use super::value::Value;
use crate::syntax::{Assignment, Text};
use crate::{Span, syntax};
use rustc_hash::FxHashMap;
use std::rc::Rc;
use tdl_tables::{OperandKind, Requires, Type};

/// Syntax that is evaluated later, in the surroundings where it was written.
pub struct Deferred<T> {
    pub syntax: Rc<T>,
    pub scope: Scope,
    pub trace: Trace,
    pub requires: Requires,
}

impl<T> Clone for Deferred<T> {
    fn clone(&self) -> Self {
        Deferred { syntax: self.syntax.clone(), ..*self }
    }
}

#[derive(Clone)]
pub enum WrittenLowering {
    Rewrite(Deferred<syntax::Rule>),
    Libcall(Deferred<syntax::Libcall>),
}

#[derive(Clone)]
pub struct Field {
    pub name: Text,
    pub span: Span,
    pub trace: Trace,
    pub source: FieldSource,
}

#[derive(Clone)]
pub enum FieldSource {
    /// As an argument of the record's kind.
    Given(Value),
    Written(Rc<Assignment>, Scope),
}

impl Field {
    pub fn given(name: &str, value: Value, span: Span, trace: Trace) -> Field {
        Field { name: name.into(), span, trace, source: FieldSource::Given(value) }
    }
}

#[derive(Default)]
pub struct Record {
    pub name: Text,
    pub span: Span,
    pub trace: Trace,
    pub kind: Option<Kind>,
    /// Its place among the records of its kind.
    pub index: usize,
    /// Its declaration had a mistake, so its uses are not reported.
    pub broken: bool,
    pub requires: Requires,
    pub members: Vec<(Text, Value)>,
    pub fields: Vec<Field>,
    pub operands: Vec<DeclaredOperand>,
    /// The address modes among its operands, and where each starts.
    pub modes: Vec<(RecordId, u8)>,
    pub meaning: Option<Deferred<syntax::Block>>,
    pub forms: Vec<Deferred<syntax::Form>>,
    pub passes: Vec<Deferred<syntax::Pass>>,
    /// Of a register class, which nearly every form asks for.
    pub members_when_sealed: Option<tdl_tables::RegSet>,
}

#[derive(Clone)]
pub struct DeclaredOperand {
    pub name: Text,
    pub kind: OperandKind,
    /// In a meaning.
    pub ty: Type,
    /// Its register class, or the immediate that forms take by default.
    pub set: Option<RecordId>,
    /// It is the input of an `inout`, whose output is the operand before it.
    pub updated: bool,
}

impl DeclaredOperand {
    pub fn is_output(&self) -> bool {
        matches!(self.kind, OperandKind::Output(_) | OperandKind::EarlyOutput(_))
    }

    pub fn is_register(&self) -> bool {
        self.is_output() || matches!(self.kind, OperandKind::Input(_))
    }
}

impl Record {
    pub fn member(&self, name: &str) -> Option<&Value> {
        self.members.iter().rev().find(|member| *member.0 == *name).map(|member| &member.1)
    }
}

#[derive(Default)]
pub struct Records {
    pub all: Vec<Record>,
    pub by_kind: FxHashMap<Kind, Vec<RecordId>>,
}

impl std::ops::Index<RecordId> for Records {
    type Output = Record;

    fn index(&self, id: RecordId) -> &Record {
        &self.all[id.0 as usize]
    }
}
