//! A record's fields: every assignment is kept, and they are merged when the field is read.

use super::convert::Convert;
use super::evaluator::Evaluator;
use super::handle::{RecordId, Scope, Trace};
use super::kind::Kind;
use super::record::{Field, FieldSource, Record};
use super::value::Value;
use crate::Span;
use crate::check::{Reading, Term};
use crate::diagnostic::{Checked, Failed, suggestion};
use crate::syntax::{Assignment, Expression, ExpressionKind, Text};
use std::rc::Rc;
use tdl_tables::{Expr, Goal, Requires, Type, When};

/// The value of a field for one key and one set of conditions.
pub struct Entry {
    pub key: Value,
    pub when: Conditions,
    pub value: Value,
    /// Whether it was built with `+=`.
    pub appended: bool,
    pub span: Span,
    pub trace: Trace,
}

impl Entry {
    fn has_place_of(&self, other: &Entry) -> bool {
        (matches!(self.key, Value::Nothing) || self.key.same(&other.key)) && self.when == other.when
    }
}

#[derive(Clone, Default, PartialEq)]
pub struct Conditions {
    pub requires: Requires,
    pub goals: Vec<Goal>,
}

/// Reads one record.
pub struct Fields<'e, 'a> {
    pub evaluator: &'e mut Evaluator<'a>,
    pub id: RecordId,
}

impl std::ops::Deref for Fields<'_, '_> {
    type Target = Record;

    fn deref(&self) -> &Record {
        &self.evaluator[self.id]
    }
}

impl Fields<'_, '_> {
    pub fn fail<T>(&mut self, span: Span, message: impl Into<String>) -> Checked<T> {
        self.evaluator.fail(span, message)
    }

    pub fn word(&mut self) -> Checked<Type> {
        self.evaluator.word(self.span)
    }

    pub fn leaked_name(&mut self) -> Checked<&'static str> {
        Ok(self.public_name()?.to_string().leak())
    }

    pub fn key<K: Convert>(&mut self, entry: &Entry) -> Checked<K> {
        K::convert(self.evaluator, &entry.key, entry.span)
    }

    /// Reports the fields that a record's kind does not have.
    pub fn check_names(&mut self) {
        for field in self.fields.clone() {
            let FieldSource::Written(assignment, _) = &field.source else { continue };
            let name = &*field.name;
            let message = match self.kind.map(|kind| (kind, kind.fields().find(|shape| shape.name == name))) {
                None => format!("`{}` has no kind, so it has no fields", self.name),
                Some((kind, None)) => {
                    let hint = suggestion(name, kind.fields().map(|shape| shape.name));
                    format!("the kind `{}` has no field `{name}`{hint}", kind.name())
                }
                Some((_, Some(shape))) => match (shape.keyed, key_of(&assignment.target)) {
                    (true, None) => format!("`{name}` needs a key, as in `{name}[key]`"),
                    (false, Some(_)) => format!("`{name}` has no keys"),
                    _ if !shape.conditional && !assignment.when.is_empty() => {
                        format!("`{name}` cannot depend on features")
                    }
                    _ => continue,
                },
            };
            self.evaluator.traced(field.trace, |this| this.error(field.span, message));
        }
    }

    /// In the order in which each key and set of conditions was first written.
    pub fn entries(&mut self, name: &str) -> Checked<Vec<Entry>> {
        let fields: Vec<Field> = self.fields.iter().filter(|field| *field.name == *name).cloned().collect();
        let mut entries: Vec<Entry> = Vec::new();
        for field in fields {
            let mut entry = self.evaluator.traced(field.trace, |this| this.entry(&field))?;
            match entries.iter_mut().find(|other| entry.has_place_of(other)) {
                Some(earlier) if entry.appended => {
                    earlier.value = Value::list(items(&earlier.value).iter().chain(items(&entry.value)).cloned());
                    earlier.appended = true;
                }
                Some(earlier) => std::mem::swap(earlier, &mut entry),
                None => entries.push(entry),
            }
        }
        Ok(entries)
    }

    /// For a field whose order matters: what `+=` adds keeps its own place.
    pub fn entries_in_order(&mut self, name: &str) -> Checked<Vec<Entry>> {
        let fields: Vec<Field> = self.fields.iter().filter(|field| *field.name == *name).cloned().collect();
        let mut entries: Vec<Entry> = Vec::new();
        for field in fields {
            let entry = self.evaluator.traced(field.trace, |this| this.entry(&field))?;
            entries.retain(|earlier| entry.appended || !entry.has_place_of(earlier));
            entries.push(entry);
        }
        Ok(entries)
    }

    /// For a field of which the first entry that holds applies: the last written comes first, and plain ones last.
    pub fn entries_by_priority(&mut self, name: &str) -> Checked<Vec<Entry>> {
        let mut entries = self.entries(name)?;
        entries.reverse();
        entries.sort_by_key(|entry| entry.when == Conditions::default());
        Ok(entries)
    }

    pub fn read<T: Convert>(&mut self, entry: &Entry) -> Checked<T> {
        self.evaluator.traced(entry.trace, |this| T::convert(this, &entry.value, entry.span))
    }

    pub fn plain_entry(&mut self, name: &str) -> Checked<Option<Entry>> {
        Ok(self.entries(name)?.into_iter().find(|entry| entry.when == Conditions::default()))
    }

    pub fn optional<T: Convert>(&mut self, name: &str) -> Checked<Option<T>> {
        self.plain_entry(name)?.map(|entry| self.read(&entry)).transpose()
    }

    pub fn or<T: Convert>(&mut self, name: &str, default: T) -> Checked<T> {
        Ok(self.optional(name)?.unwrap_or(default))
    }

    pub fn required<T: Convert>(&mut self, name: &str) -> Checked<T> {
        self.optional(name)?.ok_or_else(|| self.missing(name))
    }

    pub fn missing(&mut self, name: &str) -> Failed {
        self.blame(format!("`{}` needs the field `{name}`", self.name))
    }

    /// Reports a mistake at a record's name.
    pub fn blame(&mut self, message: String) -> Failed {
        if self.broken {
            return Failed;
        }
        let (span, trace) = (self.span, self.trace);
        self.evaluator.traced(trace, |this| this.error(span, message))
    }

    /// A field that must be a power of two.
    pub fn power_of_two<T: Convert + Copy + Into<u32>>(&mut self, name: &str, default: Option<T>) -> Checked<T> {
        let Some(entry) = self.plain_entry(name)? else {
            return default.ok_or_else(|| self.missing(name));
        };
        let value: T = self.read(&entry)?;
        if !value.into().is_power_of_two() {
            return self
                .evaluator
                .traced(entry.trace, |this| this.fail(entry.span, format!("`{name}` must be a power of two")));
        }
        Ok(value)
    }

    /// A field of which the first entry that holds applies.
    pub fn first_holding<T: Convert>(&mut self, name: &str) -> Checked<Vec<When<T>>> {
        let entries = self.entries_by_priority(name)?;
        entries.iter().map(|entry| Ok(When { requires: entry.when.requires, value: self.read(entry)? })).collect()
    }

    /// A field of which all the entries that hold apply, each of them a value or a list of values.
    pub fn all_holding<T: Convert>(&mut self, name: &str) -> Checked<Vec<When<T>>> {
        let mut all = Vec::new();
        for mut entry in self.entries_in_order(name)? {
            entry.value = Value::list(entry.value.leaves());
            let values: Vec<T> = self.read(&entry)?;
            all.extend(values.into_iter().map(|value| When { requires: entry.when.requires, value }));
        }
        Ok(all)
    }

    pub fn keyed<K: Convert, T: Convert>(&mut self, name: &str) -> Checked<Vec<(K, T)>> {
        let entries = self.entries(name)?;
        entries.iter().map(|entry| Ok((self.key(entry)?, self.read(entry)?))).collect()
    }

    /// What assembly, flags or object files call a record.
    pub fn public_name(&mut self) -> Checked<Text> {
        let default = match self.kind {
            Some(Kind::Register | Kind::Condition | Kind::Feature | Kind::Cpu) => self.name.to_lowercase().into(),
            _ => self.name.clone(),
        };
        self.or("name", default)
    }

    /// A field that holds a function of constants, as an expression over its parameters. A float may come as its bits.
    pub fn function(&mut self, name: &str, parameters: &[Type], result: Type) -> Checked<Option<Expr>> {
        let Some(entry) = self.plain_entry(name)? else { return Ok(None) };
        let span = entry.span;
        let arguments: Vec<_> =
            (0..).zip(parameters).map(|(index, ty)| (Value::Term(Term::operand(index, *ty, span)), span)).collect();
        self.evaluator.traced(entry.trace, |this| {
            let value = this.call(&entry.value, &arguments, span)?;
            let term = this.term(&value, span)?;
            let result = if term.is_float() { result } else { Type::int(result.bits) };
            this.typed(&term, Some(result), Reading::Constants(&vec![true; parameters.len()])).map(Some)
        })
    }
}

impl<'a> Evaluator<'a> {
    pub fn fields(&mut self, id: RecordId) -> Fields<'_, 'a> {
        Fields { evaluator: self, id }
    }

    /// Reads a record, unless its declaration had a mistake, and blames new ones on what made it.
    pub fn reading<T>(&mut self, id: RecordId, read: impl FnOnce(&mut Fields) -> Checked<T>) -> Checked<T> {
        if self[id].broken { Err(Failed) } else { self.traced(self[id].trace, |this| read(&mut this.fields(id))) }
    }

    pub(super) fn set_field(&mut self, assignment: &Rc<Assignment>, scope: Scope) -> Checked<()> {
        let (target, span) = (&assignment.target, assignment.target.span);
        let Some(record) = self.context.record else {
            return self.fail(span, "only a record's body has fields; did you mean `let`?");
        };
        let Some(name) = key_of(target).map_or(target, |(name, _)| name).word() else {
            return self.fail(span, "expected the name of a field");
        };
        let source = FieldSource::Written(assignment.clone(), scope);
        let field = Field { name: name.clone(), span, trace: self.context.trace, source };
        self[record].fields.push(field);
        Ok(())
    }

    fn entry(&mut self, field: &Field) -> Checked<Entry> {
        let (span, trace) = (field.span, field.trace);
        let (assignment, scope) = match &field.source {
            FieldSource::Written(assignment, scope) => (assignment, *scope),
            FieldSource::Given(value) => {
                let when = Conditions::default();
                return Ok(Entry { key: Value::Nothing, when, value: value.clone(), appended: false, span, trace });
            }
        };
        let key = key_of(&assignment.target).map_or(Ok(Value::Nothing), |(_, key)| self.evaluate(key, scope))?;
        let when = match &*field.name {
            "order" | "waived" => self.conditions(&assignment.when, scope, Requires::default())?,
            _ => {
                Conditions { requires: self.requirements(&assignment.when, scope, Requires::default())?, goals: vec![] }
            }
        };
        let value = self.evaluate(&assignment.value, scope)?;
        Ok(Entry { key, when, value, appended: assignment.appends, span: assignment.value.span, trace })
    }

    /// `record.name`: an operand, a `let` or a field.
    pub(super) fn record_member(&mut self, record: RecordId, name: &str, span: Span) -> Checked<Value> {
        if let Some(value) = self[record].member(name) {
            return if matches!(value, Value::Broken) { Err(Failed) } else { Ok(value.clone()) };
        }
        if let Some(entry) = self.fields(record).plain_entry(name)? {
            return Ok(entry.value);
        }
        match (self[record].kind, name) {
            (_, "name") => Ok(Value::String(self.fields(record).public_name()?)),
            (Some(Kind::Register), "bits") => Ok(Value::number(self.word(span)?.bits)),
            (Some(Kind::Immediate), "type") => Ok(Value::Type(self.word(span)?)),
            (Some(Kind::RegisterClass), "members") => {
                let members = self.class_members(record)?;
                Ok(Value::list(members.iter().map(|member| Value::Record(self.all(Kind::Register)[member.index()]))))
            }
            _ => {
                let known = &self[record];
                let names = known.members.iter().map(|member| &*member.0);
                let hint = suggestion(name, names.chain(known.fields.iter().map(|field| &*field.name)));
                self.fail(span, format!("`{}` has no `{name}`{hint}", known.name))
            }
        }
    }

    /// Adds a list of features and goals to `outer`.
    pub fn conditions(&mut self, items: &[Expression], scope: Scope, outer: Requires) -> Checked<Conditions> {
        let mut conditions = Conditions { requires: outer, goals: Vec::new() };
        for item in items {
            for value in self.evaluate(item, scope)?.leaves() {
                match value {
                    Value::Goal(goal) if conditions.goals.contains(&goal) => {}
                    Value::Goal(goal) => conditions.goals.push(goal),
                    Value::Without(feature) => conditions.requires.none.0 |= 1 << self[feature].index,
                    _ => {
                        let feature = self.expect_record(&value, Kind::Feature, item.span)?;
                        conditions.requires.all.0 |= 1 << self[feature].index;
                    }
                }
            }
        }
        conditions.goals.sort_by_key(|goal| *goal as u8);
        Ok(conditions)
    }

    /// Adds a list of features to `outer`.
    pub fn requirements(&mut self, items: &[Expression], scope: Scope, outer: Requires) -> Checked<Requires> {
        let conditions = self.conditions(items, scope, outer)?;
        match items {
            [first, ..] if !conditions.goals.is_empty() => {
                self.fail(first.span, "only an order, rule, rewrite or libcall can depend on a goal")
            }
            _ => Ok(conditions.requires),
        }
    }
}

/// Splits `field[key]`.
fn key_of(target: &Expression) -> Option<(&Expression, &Expression)> {
    match &target.kind {
        ExpressionKind::Index(name, keys) => match &keys[..] {
            [(key, None)] => Some((name, key)),
            _ => None,
        },
        _ => None,
    }
}

fn items(value: &Value) -> &[Value] {
    match value {
        Value::List(items) => items,
        other => std::slice::from_ref(other),
    }
}
