//! Runs a `def`: its classes and its body fill a record.

use super::context::Context;
use super::evaluator::{Cause, Evaluator};
use super::handle::{RecordId, Scope, Trace};
use super::kind::Kind;
use super::names::Link;
use super::record::{DeclaredOperand, Field, Record};
use super::statement::Reach;
use super::value::{Declaration, Shape, Value};
use crate::check::Term;
use crate::diagnostic::{Checked, Failed};
use crate::syntax::{Body, Name, Qualifier, Text};
use crate::{Span, syntax};
use std::rc::Rc;
use tdl_tables::{ClassId, MAX_OPERANDS, OperandKind, Type};

const MAX_RECORDS: usize = 100_000;

impl Evaluator<'_> {
    fn new_record(&mut self, name: Text, span: Span) -> Checked<RecordId> {
        if self.records.all.len() >= MAX_RECORDS {
            return self.stop(span, "the description has too many records");
        }
        let id = RecordId(self.records.all.len() as u32);
        let trace = self.caused(Cause::Record(id), span);
        self.records.all.push(Record { name, span, trace, ..Record::default() });
        Ok(id)
    }

    /// Runs part of a record's declaration.
    fn fill(&mut self, record: RecordId, trace: Trace, work: impl FnOnce(&mut Self) -> Checked<()>) -> Checked<()> {
        let context = Context { record: Some(record), requires: self.context.requires, trace, ..Context::default() };
        let result = self.within(context, work);
        self[record].broken |= result.is_err();
        result
    }

    pub(super) fn define(&mut self, name: Option<&Name>, body: &Body, keyword: Span, scope: Scope) -> Checked<()> {
        let text = name.map(|name| self.name(name, scope)).transpose()?;
        let record = self.new_record(text.clone().unwrap_or("_".into()), name.map_or(keyword, |name| name.span))?;
        if let Some(text) = text.filter(|text| &**text != "_") {
            self.declare_global(text, Value::Record(record), self[record].span)?;
        }
        self.fill(record, self[record].trace, |this| this.run_def(record, body, scope))
    }

    pub(super) fn extend(&mut self, name: &Name, body: &Body, scope: Scope) -> Checked<()> {
        let record = match self.look_up(name, scope)? {
            Value::Record(record) => record,
            other => return self.mismatch(name.span, "a def", &other),
        };
        let trace = self.caused(Cause::Record(record), name.span);
        self.fill(record, trace, |this| this.run_def(record, body, scope))
    }

    fn run_def(&mut self, record: RecordId, body: &Body, scope: Scope) -> Checked<()> {
        let inner = self.enter(record, scope);
        // In the arguments of a def that stands in a class, `NAME` is still the name that the class was given.
        let outer = if self.find(scope, "NAME", self[record].span).is_some() {
            self.names.link(scope, Link::Members(record))
        } else {
            inner
        };
        self.run_body(record, body, outer, inner)
    }

    fn enter(&mut self, record: RecordId, scope: Scope) -> Scope {
        let scope = self.names.bind(scope, "NAME".into(), Value::String(self[record].name.clone()));
        let scope = self.names.bind(scope, "self".into(), Value::Record(record));
        self.names.link(scope, Link::Members(record))
    }

    fn run_body(&mut self, record: RecordId, body: &Body, outer: Scope, inner: Scope) -> Checked<()> {
        for parent in &body.parents {
            let class = self.look_up(&parent.name, outer)?;
            let arguments = self.arguments(&parent.arguments, outer)?;
            self.nested(parent.span, |this| this.inherit(record, &class, &arguments, parent.span))?;
        }
        match &body.block {
            Some(block) => self.run_statements(block, inner, Reach::Record(record)).map(drop),
            None => Ok(()),
        }
    }

    fn inherit(&mut self, record: RecordId, class: &Value, arguments: &[Value], span: Span) -> Checked<()> {
        match class {
            Value::Kind(kind) => self.give_kind(record, *kind, arguments, span),
            Value::Class(class, scope) => {
                let is_this = |open: &(_, _, _)| open.0 == record && Rc::ptr_eq(&open.1, class);
                if let Some(first) = self.open_classes.iter().position(is_this) {
                    let name = |span| self.files.text_at(span).split('<').next().unwrap_or_default().trim();
                    let cycle = Self::cycle(self.open_classes[first..].iter().map(|open| name(open.2)));
                    return self.fail(span, format!("`{}` inherits from itself: {cycle}", name(span)));
                }
                let scope = self.enter(record, *scope);
                let scope = self.pass_arguments(&class.parameters, arguments, scope, span)?;
                let outer = self.context.trace;
                self.context.trace = self.caused(Cause::Class, span);
                self.open_classes.push((record, class.clone(), span));
                let result = self.run_body(record, &class.body, scope, scope);
                self.open_classes.pop();
                self.context.trace = outer;
                result
            }
            other => self.mismatch(span, "a class", other),
        }
    }

    /// The record of `Class<arguments>` in an expression.
    pub(super) fn instantiate(
        &mut self,
        name: &str,
        class: Value,
        arguments: Vec<Value>,
        span: Span,
    ) -> Checked<RecordId> {
        let shown: Vec<_> = arguments.iter().map(|value| self.text_of(value).unwrap_or("_".into())).collect();
        let name: Text = format!("{name}<{}>", shown.join(", ")).into();
        let key = Value::list(std::iter::once(class.clone()).chain(arguments.iter().cloned()));
        if let Some(&(_, record)) =
            self.memos.instances.get(&name).into_iter().flatten().find(|known| known.0.same(&key))
        {
            return if self[record].broken { Err(Failed) } else { Ok(record) };
        }
        let record = self.new_record(name.clone(), span)?;
        self.memos.instances.entry(name).or_default().push((key, record));
        self.fill(record, self[record].trace, |this| this.inherit(record, &class, &arguments, span))?;
        Ok(record)
    }

    /// The record that holds the fields of a libcall.
    pub fn libcall_record(&mut self, name: Text, libcall: &syntax::Libcall, scope: Scope) -> Checked<RecordId> {
        let record = self.new_record(name, libcall.name.span)?;
        self[record].kind = Some(Kind::Libcall);
        if let Some(fields) = &libcall.fields {
            self.fill(record, self[record].trace, |this| this.run_block(fields, scope).map(drop))?;
        }
        Ok(record)
    }

    fn give_kind(&mut self, record: RecordId, kind: Kind, arguments: &[Value], span: Span) -> Checked<()> {
        if let Some(first) = self[record].kind {
            return self.fail(span, format!("`{}` already has the kind `{}`", self[record].name, first.name()));
        }
        if self.sealed && !kind.is_on_demand() {
            return self.fail(span, format!("a record of the kind `{}` needs a `def` of its own", kind.name()));
        }
        let index = self.all(kind).len();
        if index == kind.limit() {
            return self.fail(span, format!("a target has at most {index} of the kind `{}`", kind.name()));
        }
        self.records.by_kind.entry(kind).or_default().push(record);
        self[record].kind = Some(kind);
        self[record].index = index;
        // An instruction's forms take the enclosing features one by one, as they may be added elsewhere.
        if kind != Kind::Instruction {
            self[record].requires = self.context.requires;
        }
        if matches!(kind, Kind::Instruction | Kind::AddressMode) {
            return arguments.iter().flat_map(Value::leaves).try_for_each(|argument| match argument {
                Value::Declaration(declaration) => self.add_operand(record, &declaration),
                other => self.mismatch(span, "an operand, such as `GPR n`", &other),
            });
        }
        if arguments.len() > kind.argument_count() {
            return self.wrong_count(span, kind.argument_count(), arguments.len());
        }
        for (shape, value) in kind.fields().zip(arguments) {
            let field = Field::given(shape.name, value.clone(), span, self.context.trace);
            self[record].fields.push(field);
        }
        Ok(())
    }

    fn add_operand(&mut self, record: RecordId, declaration: &Declaration) -> Checked<()> {
        let Declaration { span, qualifier, name, .. } = declaration;
        if self[record].operands.iter().any(|operand| operand.name == *name) {
            return self.fail(*span, format!("there is already an operand `{name}`"));
        }
        let start = self[record].operands.len() as u8;
        let value = if let Some(mode) = self.record_of(&declaration.what, Kind::AddressMode) {
            let operands = self[mode].operands.clone();
            let renamed = |operand: DeclaredOperand| DeclaredOperand {
                name: format!("{name}.{}", operand.name).into(),
                ..operand
            };
            self[record].operands.extend(operands.into_iter().map(renamed));
            self[record].modes.push((mode, start));
            Value::Mode(mode, start)
        } else {
            let (kind, ty, set) = self.operand_kind(declaration)?;
            let mut push = |kind, updated| {
                self[record].operands.push(DeclaredOperand { name: name.clone(), kind, ty, set, updated });
            };
            match (kind, qualifier) {
                (OperandKind::Input(class), Qualifier::Out) => push(OperandKind::Output(class), false),
                (OperandKind::Input(class), Qualifier::EarlyOut) => push(OperandKind::EarlyOutput(class), false),
                (OperandKind::Input(class), Qualifier::InOut) => {
                    push(OperandKind::Output(class), false);
                    push(kind, true);
                }
                (_, Qualifier::None) | (OperandKind::Immediate(_), Qualifier::Const) => push(kind, false),
                (_, Qualifier::Const) => return self.fail(*span, "only an immediate is `const`"),
                _ => return self.fail(*span, "only a register can be an output"),
            }
            Value::Term(Term::operand(self[record].operands.len() as u8 - 1, ty, *span))
        };
        if self[record].operands.len() > MAX_OPERANDS {
            return self.fail(*span, format!("an instruction has at most {MAX_OPERANDS} operands"));
        }
        self[record].members.push((name.clone(), value));
        Ok(())
    }

    fn operand_kind(&mut self, declaration: &Declaration) -> Checked<(OperandKind, Type, Option<RecordId>)> {
        let (span, what) = (declaration.span, &declaration.what);
        let word = self.word(span)?;
        let immediate = self.record_of(what, Kind::Immediate);
        if let Some(set) = immediate {
            let ty = declaration.ty.map_or_else(|| self.fields(set).or("type", word), Ok)?;
            return Ok((OperandKind::Immediate(ty), ty, immediate));
        }
        if declaration.ty.is_some() {
            return self.fail(span, "only an operand of an `Immediate` can state its type");
        }
        if let Some(class) = self.record_of(what, Kind::RegisterClass) {
            let kind = OperandKind::Input(ClassId(self[class].index as u8));
            return Ok((kind, self.fields(class).required("type")?, Some(class)));
        }
        Ok(match *what {
            Value::Type(ty) => (OperandKind::Immediate(ty), ty, None),
            Value::Kind(Kind::Condition) => (OperandKind::Condition, Type::I1, None),
            Value::Shape(Shape::Label(set)) => (OperandKind::Label, word, set),
            Value::Shape(Shape::Callee(set)) => (OperandKind::Callee, word, set),
            Value::Shape(Shape::Table(set)) => (OperandKind::Table, word, set),
            Value::Shape(Shape::Literal(Some(ty), set)) => (OperandKind::Literal(ty), ty, set),
            Value::Shape(Shape::List(Some(class))) => {
                (OperandKind::List(ClassId(self[class].index as u8)), word, Some(class))
            }
            _ => {
                return self.mismatch(span, "a register class, immediate, address mode or other kind of operand", what);
            }
        })
    }

    pub fn record_of(&self, value: &Value, kind: Kind) -> Option<RecordId> {
        match *value {
            Value::Record(record) if self[record].kind == Some(kind) => Some(record),
            _ => None,
        }
    }

    pub fn expect_record(&mut self, value: &Value, kind: Kind, span: Span) -> Checked<RecordId> {
        match self.record_of(value, kind) {
            Some(record) => Ok(record),
            None => self.mismatch(span, &format!("a record of the kind `{}`", kind.name()), value),
        }
    }
}
