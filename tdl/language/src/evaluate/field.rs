//! A record's fields: every assignment is kept, and they are merged when the field is read.

use super::*;
use crate::syntax::{Assignment, Expression, ExpressionKind};
use tdl_tables::{Goal, When};

#[derive(Clone)]
pub struct Field {
    pub name: Text,
    pub span: Span,
    pub trace: Trace,
    source: FieldSource,
}

#[derive(Clone)]
enum FieldSource {
    /// As an argument of the record's kind.
    Given(Value),
    Written(Rc<Assignment>, Scope),
}

impl Field {
    pub(super) fn given(name: &str, value: Value, span: Span, trace: Trace) -> Field {
        Field { name: name.into(), span, trace, source: FieldSource::Given(value) }
    }
}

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

impl Evaluator<'_, '_> {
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

    /// Reports the fields that a record's kind does not have.
    pub fn check_field_names(&mut self, record: RecordId) {
        for field in self[record].fields.clone() {
            let FieldSource::Written(assignment, _) = &field.source else { continue };
            let name = &*field.name;
            let message = match self[record].kind.map(|kind| (kind, kind.fields().find(|shape| shape.name == name))) {
                None => format!("`{}` has no kind, so it has no fields", self[record].name),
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
            self.traced(field.trace, |this| this.error(field.span, message));
        }
    }

    /// In the order in which each key and set of conditions was first written.
    pub fn entries(&mut self, record: RecordId, name: &str) -> Checked<Vec<Entry>> {
        let fields: Vec<Field> = self[record].fields.iter().filter(|field| *field.name == *name).cloned().collect();
        let mut entries: Vec<Entry> = Vec::new();
        for field in fields {
            let mut entry = self.traced(field.trace, |this| this.entry(&field))?;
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
    pub fn entries_in_order(&mut self, record: RecordId, name: &str) -> Checked<Vec<Entry>> {
        let fields: Vec<Field> = self[record].fields.iter().filter(|field| *field.name == *name).cloned().collect();
        let mut entries: Vec<Entry> = Vec::new();
        for field in fields {
            let entry = self.traced(field.trace, |this| this.entry(&field))?;
            entries.retain(|earlier| entry.appended || !entry.has_place_of(earlier));
            entries.push(entry);
        }
        Ok(entries)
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

    /// For a field of which the first entry that holds applies: the last written comes first, and plain ones last.
    pub fn entries_by_priority(&mut self, record: RecordId, name: &str) -> Checked<Vec<Entry>> {
        let mut entries = self.entries(record, name)?;
        entries.reverse();
        entries.sort_by_key(|entry| entry.when == Conditions::default());
        Ok(entries)
    }

    pub fn read<T: Convert>(&mut self, entry: &Entry) -> Checked<T> {
        self.traced(entry.trace, |this| T::convert(this, &entry.value, entry.span))
    }

    pub fn plain_entry(&mut self, record: RecordId, name: &str) -> Checked<Option<Entry>> {
        Ok(self.entries(record, name)?.into_iter().find(|entry| entry.when == Conditions::default()))
    }

    pub fn optional<T: Convert>(&mut self, record: RecordId, name: &str) -> Checked<Option<T>> {
        self.plain_entry(record, name)?.map(|entry| self.read(&entry)).transpose()
    }

    pub fn or<T: Convert>(&mut self, record: RecordId, name: &str, default: T) -> Checked<T> {
        Ok(self.optional(record, name)?.unwrap_or(default))
    }

    pub fn required<T: Convert>(&mut self, record: RecordId, name: &str) -> Checked<T> {
        self.optional(record, name)?.ok_or_else(|| self.missing(record, name))
    }

    pub fn missing(&mut self, record: RecordId, name: &str) -> Failed {
        self.blame(record, format!("`{}` needs the field `{name}`", self[record].name))
    }

    /// Reports a mistake at a record's name.
    pub fn blame(&mut self, record: RecordId, message: String) -> Failed {
        if self[record].broken {
            return Failed;
        }
        self.traced(self[record].trace, |this| this.error(this[record].span, message))
    }

    /// A field that must be a power of two.
    pub fn power_of_two<T: Convert + Copy + Into<u32>>(
        &mut self,
        record: RecordId,
        name: &str,
        default: Option<T>,
    ) -> Checked<T> {
        let Some(entry) = self.plain_entry(record, name)? else {
            return default.ok_or_else(|| self.missing(record, name));
        };
        let value: T = self.read(&entry)?;
        if !value.into().is_power_of_two() {
            return self.traced(entry.trace, |this| this.fail(entry.span, format!("`{name}` must be a power of two")));
        }
        Ok(value)
    }

    /// A field of which the first entry that holds applies.
    pub fn first_holding<T: Convert>(&mut self, record: RecordId, name: &str) -> Checked<Vec<When<T>>> {
        let entries = self.entries_by_priority(record, name)?;
        entries.iter().map(|entry| Ok(When { requires: entry.when.requires, value: self.read(entry)? })).collect()
    }

    /// A field of which all the entries that hold apply, each of them a value or a list of values.
    pub fn all_holding<T: Convert>(&mut self, record: RecordId, name: &str) -> Checked<Vec<When<T>>> {
        let mut all = Vec::new();
        for mut entry in self.entries_in_order(record, name)? {
            entry.value = Value::list(entry.value.leaves());
            let values: Vec<T> = self.read(&entry)?;
            all.extend(values.into_iter().map(|value| When { requires: entry.when.requires, value }));
        }
        Ok(all)
    }

    pub fn keyed<K: Convert, T: Convert>(&mut self, record: RecordId, name: &str) -> Checked<Vec<(K, T)>> {
        let entries = self.entries(record, name)?;
        entries.iter().map(|entry| Ok((K::convert(self, &entry.key, entry.span)?, self.read(entry)?))).collect()
    }

    /// What assembly, flags or object files call a record.
    pub fn record_name(&mut self, record: RecordId) -> Checked<Text> {
        let default = match self[record].kind {
            Some(Kind::Register | Kind::Condition | Kind::Feature | Kind::Cpu) => {
                self[record].name.to_lowercase().into()
            }
            _ => self[record].name.clone(),
        };
        self.or(record, "name", default)
    }

    /// `record.name`: an operand, a `let` or a field.
    pub(super) fn record_member(&mut self, record: RecordId, name: &str, span: Span) -> Checked<Value> {
        if let Some(value) = self[record].member(name) {
            return if matches!(value, Value::Broken) { Err(Failed) } else { Ok(value.clone()) };
        }
        if let Some(entry) = self.plain_entry(record, name)? {
            return Ok(entry.value);
        }
        match (self[record].kind, name) {
            (_, "name") => Ok(Value::String(self.record_name(record)?)),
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
