//! Turns a mistake into a diagnostic at the author's own line, with the chain that led there.

use super::evaluator::{Cause, Evaluator};
use super::handle::{Scope, Trace};
use super::names::Link;
use super::value::Value;
use crate::diagnostic::Failed;
use crate::{Diagnostic, Diagnostics, Span};

const MAX_DIAGNOSTICS: usize = 200;
const MAX_NOTES: usize = 8;

impl Evaluator<'_> {
    /// Reports a mistake, unless one was reported at this place: a class repeats its own in every def.
    pub fn error(&mut self, span: Span, message: impl Into<String>) -> Failed {
        if self.mistakes.stopped || self.mistakes.reported.contains(&(span, span)) {
            return Failed;
        }
        let diagnostic = self.diagnostic(span, self.context.trace, message.into());
        if self.mistakes.reported.insert((span, diagnostic.span)) {
            self.mistakes.list.push(diagnostic);
            self.mistakes.stopped = self.mistakes.list.len() >= MAX_DIAGNOSTICS;
        }
        Failed
    }

    /// Reports a mistake that no chain of causes led to.
    pub fn plain_error(&mut self, span: Span, message: String) -> Failed {
        let diagnostic = Diagnostic::new(span, message);
        if !self.mistakes.list.contains(&diagnostic) {
            self.mistakes.list.push(diagnostic);
        }
        Failed
    }

    pub fn mistakes(&self) -> &[Diagnostic] {
        &self.mistakes.list
    }

    pub fn has_stopped(&self) -> bool {
        self.mistakes.stopped
    }

    /// Whether something that is missing may be only what a mistake kept from being declared.
    pub fn may_lack_records(&self) -> bool {
        self.mistakes.stopped
            || self.mistakes.skipped
            || self.records.all.iter().any(|it| it.broken && it.kind.is_none())
    }

    pub fn into_diagnostics(mut self) -> Diagnostics {
        self.mistakes.list.sort_by_key(|diagnostic| diagnostic.span);
        Diagnostics { sources: self.files.sources, list: self.mistakes.list }
    }

    /// A mistake that surfaces in a built-in file is shown at the nearest line that the author can edit.
    pub fn diagnostic(&self, span: Span, trace: Trace, message: String) -> Diagnostic {
        let link = |trace: Trace| trace.0.map(|index| self.causes[index as usize]);
        let chain = || std::iter::successors(link(trace), |cause| link(cause.2));
        let is_own = |span: Span| !self.files.is_built_in(span);
        let shown = std::iter::once(span).chain(chain().map(|cause| cause.1)).find(|&at| is_own(at)).unwrap_or(span);
        let mut notes: Vec<(Span, String)> = Vec::new();
        for (cause, at, _) in chain() {
            let text = match cause {
                Cause::Record(record) if &*self[record].name == "_" => "in this def".into(),
                Cause::Record(record) => format!("in `{}`", self[record].name),
                Cause::Class => "through this class".into(),
                Cause::Call => "through this call".into(),
                Cause::Loop(inner, outer) => self.turn(inner, outer),
                Cause::Include => continue,
            };
            if at != span && at != shown && notes.iter().all(|note| note.0 != at) {
                notes.push((at, text));
            }
        }
        // The outermost are the ones in the author's own file.
        notes.drain(..notes.len().saturating_sub(MAX_NOTES));
        if shown != span {
            notes.insert(0, (span, "found here".into()));
        }
        Diagnostic { notes, ..Diagnostic::new(shown, message) }
    }

    /// The values of a loop's variables, where they have a short spelling.
    fn turn(&self, inner: Scope, outer: Scope) -> String {
        let values = self.names.chain(inner, outer).filter_map(|link| match link {
            Link::Name(name, Value::String(text)) => Some(format!("{name} = {text:?}")),
            Link::Name(name, value) => self.text_of(value).map(|text| format!("{name} = {text}")),
            Link::Members(_) => None,
        });
        let mut values: Vec<_> = values.collect();
        values.reverse();
        if values.is_empty() { "in this loop".into() } else { format!("in this loop, with {}", values.join(", ")) }
    }

    /// `a -> b -> a`, from the names of the links of a cycle.
    pub(super) fn cycle<'n>(names: impl Iterator<Item = &'n str> + Clone) -> String {
        names.clone().chain(names.take(1)).collect::<Vec<_>>().join(" -> ")
    }
}
