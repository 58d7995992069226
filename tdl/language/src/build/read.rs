//! Reads the records of one kind, each even if another has a mistake.

use crate::Span;
use crate::diagnostic::{Checked, Failed, every};
use crate::evaluate::{Evaluator, Fields, Kind};
use tdl_tables::When;

pub fn leak<T>(items: Vec<T>) -> &'static [T] {
    items.leak()
}

/// Ends a list with a default, unless its last entry always holds.
pub fn with_default<T>(mut list: Vec<When<T>>, value: T) -> &'static [When<T>] {
    if list.last().is_none_or(|last| last.requires != Default::default()) {
        list.push(When { requires: Default::default(), value });
    }
    leak(list)
}

pub fn each<T>(
    evaluator: &mut Evaluator,
    kind: Kind,
    read: impl Fn(&mut Fields) -> Checked<T>,
) -> Checked<&'static [T]> {
    let records = evaluator.all(kind).to_vec();
    every(records.into_iter().map(|record| evaluator.reading(record, &read))).map(leak)
}

pub fn at_most_one<T>(
    evaluator: &mut Evaluator,
    kind: Kind,
    read: impl FnOnce(&mut Fields) -> Checked<T>,
) -> Checked<Option<T>> {
    evaluator.all(kind).first().copied().map(|record| evaluator.reading(record, read)).transpose()
}

pub fn only<T>(evaluator: &mut Evaluator, kind: Kind, read: impl FnOnce(&mut Fields) -> Checked<T>) -> Checked<T> {
    at_most_one(evaluator, kind, read)?.ok_or_else(|| absent(evaluator, kind))
}

pub fn absent(evaluator: &mut Evaluator, kind: Kind) -> Failed {
    if evaluator.may_lack_records() {
        return Failed;
    }
    evaluator.plain_error(Span::default(), format!("a description needs a def of the kind `{}`", kind.name()))
}
