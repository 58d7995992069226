//! The state of an evaluation, and the bounds on it.

use super::context::Context;
use super::handle::{RecordId, Scope, Trace};
use super::kind::Kind;
use super::names::Names;
use super::record::{Deferred, Record, Records, WrittenLowering};
use super::value::Value;
use crate::check::{Reading, Term, Typer};
use crate::diagnostic::{Checked, Failed, suggestion};
use crate::source::Files;
use crate::syntax::Text;
use crate::{Diagnostic, Loader, Source, Span, syntax};
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;
use tdl_tables::{Expr, Immediate, ImmediateId, RegSet, Type};

/// The largest built-in description takes well under a tenth of these steps.
const MAX_STEPS: usize = 5_000_000;
/// Of expressions, calls, classes and includes together; small enough for a thread with a 2 MB stack.
const MAX_DEPTH: usize = 200;

#[derive(Clone, Copy)]
pub enum Cause {
    Record(RecordId),
    Class,
    Call,
    /// A turn of a loop: the scope with its variables, and the scope without them.
    Loop(Scope, Scope),
    Include,
}

/// What was declared is open to those who read it; how it came to be is not.
pub struct Evaluator<'a> {
    pub files: Files,
    pub names: Names,
    pub rules: Vec<Deferred<syntax::Rule>>,
    pub lowerings: Vec<WrittenLowering>,
    /// Those that have been used so far.
    pub immediates: Vec<Immediate>,
    pub(super) records: Records,
    pub(super) context: Context,
    pub(super) loader: &'a mut Loader<'a>,
    pub(super) mistakes: Mistakes,
    pub(super) causes: Vec<(Cause, Span, Trace)>,
    /// The files being read, outermost first.
    pub(super) open_files: Vec<u32>,
    /// The classes being run, outermost first, with their records and the places that name them.
    pub(super) open_classes: Vec<(RecordId, Rc<syntax::Class>, Span)>,
    pub(super) memos: Memos,
    /// Whether the statements have all run.
    pub(super) sealed: bool,
    steps_taken: usize,
    depth: usize,
}

#[derive(Default)]
pub(super) struct Mistakes {
    pub list: Vec<Diagnostic>,
    /// Where each is, and where it is shown.
    pub reported: FxHashSet<(Span, Span)>,
    /// A statement that could not be parsed was passed over, so a missing name may be its echo.
    pub skipped: bool,
    /// After a missing or unreadable file, or a limit, later mistakes would only be its echoes.
    pub stopped: bool,
}

#[derive(Default)]
pub(super) struct Memos {
    /// The records made by `Class<arguments>`, by their names.
    pub instances: FxHashMap<Text, Vec<(Value, RecordId)>>,
    pub immediate_ids: FxHashMap<Option<RecordId>, Option<ImmediateId>>,
    /// The largest number among a set of registers, which nearly every form asks for.
    pub largest_numbers: FxHashMap<RegSet, u16>,
}

impl std::ops::Index<RecordId> for Evaluator<'_> {
    type Output = Record;

    fn index(&self, id: RecordId) -> &Record {
        &self.records[id]
    }
}

impl std::ops::IndexMut<RecordId> for Evaluator<'_> {
    fn index_mut(&mut self, id: RecordId) -> &mut Record {
        &mut self.records.all[id.0 as usize]
    }
}

impl<'a> Evaluator<'a> {
    /// Runs the statements of a description.
    pub fn run(root: Source, loader: &'a mut Loader) -> Self {
        let (files, names, rules, lowerings, immediates, records) = Default::default();
        let (context, mistakes, causes, open_files, open_classes, memos) = Default::default();
        let (sealed, steps_taken, depth) = (false, 0, 0);
        let mut evaluator = Evaluator {
            files,
            names,
            rules,
            lowerings,
            immediates,
            records,
            context,
            loader,
            mistakes,
            causes,
            open_files,
            open_classes,
            memos,
            sealed,
            steps_taken,
            depth,
        };
        let (root, name) = (evaluator.files.add(root), String::from(Source::BUILT_IN));
        let builtin =
            evaluator.files.add(Source { path: name.clone(), name, text: include_str!("builtin.tdl").into() });
        let _ = evaluator.run_file(builtin);
        evaluator.names.globals.values_mut().for_each(|global| global.1 = None);
        let _ = evaluator.run_file(root);
        evaluator.sealed = true;
        (0..evaluator.records.all.len()).for_each(|record| evaluator.fields(RecordId(record as u32)).check_names());
        evaluator
    }

    pub fn all(&self, kind: Kind) -> &[RecordId] {
        self.records.by_kind.get(&kind).map_or(&[], |all| all)
    }

    pub(super) fn find(&self, scope: Scope, name: &str, span: Span) -> Option<&Value> {
        self.names.local(scope, name, &self.records).or_else(|| self.names.global(name, span, &self.files))
    }

    pub(super) fn declare_global(&mut self, name: Text, value: Value, span: Span) -> Checked<()> {
        self.names.declare(name, value, span, &self.files).or_else(|message| self.fail(span, message))
    }

    /// Types a term or lays one out. `work` is given a typer, whose mistakes are then reported.
    pub fn typing<T>(&mut self, term: &Term, work: impl FnOnce(&mut Typer) -> Checked<T>) -> Checked<T> {
        self.spend(term.size(), term.span)?;
        let mut typer = Typer::new(self.word(term.span)?, self.global_type("boolean", term.span)?);
        let result = work(&mut typer);
        typer.mistakes.into_iter().for_each(|(span, message)| _ = self.error(span, message));
        result
    }

    pub fn typed(&mut self, term: &Term, expected: Option<Type>, reading: Reading) -> Checked<Expr> {
        self.typing(term, |typer| typer.check(term, expected, reading))
    }

    pub fn fail<T>(&mut self, span: Span, message: impl Into<String>) -> Checked<T> {
        Err(self.error(span, message))
    }

    pub(super) fn stop<T>(&mut self, span: Span, message: impl Into<String>) -> Checked<T> {
        self.mistakes.reported.retain(|known| known.0 != span);
        self.error(span, message);
        self.mistakes.stopped = true;
        Err(Failed)
    }

    /// Accounts for work, so that a runaway loop ends.
    pub fn spend(&mut self, steps: usize, span: Span) -> Checked<()> {
        self.steps_taken = self.steps_taken.saturating_add(steps);
        if self.mistakes.stopped || self.steps_taken > MAX_STEPS {
            return self.stop(span, "the description takes too many steps to evaluate");
        }
        Ok(())
    }

    pub(super) fn nested<T>(&mut self, span: Span, work: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        self.spend(1, span)?;
        if self.depth >= MAX_DEPTH {
            return self.stop(span, "this is nested too deeply; does it depend on itself?");
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    pub(super) fn caused(&mut self, cause: Cause, span: Span) -> Trace {
        self.causes.push((cause, span, self.context.trace));
        Trace(Some(self.causes.len() as u32 - 1))
    }

    pub(super) fn within<T>(&mut self, context: Context, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.context, context);
        let result = work(self);
        self.context = outer;
        result
    }

    /// Evaluates outside any body, meaning or rule, and blames mistakes on `trace`.
    pub fn traced<T>(&mut self, trace: Trace, work: impl FnOnce(&mut Self) -> T) -> T {
        self.within(Context { trace, ..Context::default() }, work)
    }

    pub(super) fn defer<T>(&self, syntax: &Rc<T>, scope: Scope) -> Deferred<T> {
        Deferred { syntax: syntax.clone(), scope, trace: self.context.trace, requires: self.context.requires }
    }

    pub(super) fn unknown_name(&mut self, scope: Scope, name: &str, span: Span) -> Failed {
        if self.mistakes.skipped || self.mistakes.reported.contains(&(span, span)) {
            return Failed;
        }
        let hint = suggestion(name, self.names.visible(scope, &self.records));
        self.error(span, format!("`{name}` is not declared{hint}"))
    }

    /// The type that the top-level `let` of `word` or `boolean` gives.
    pub fn global_type(&mut self, name: &str, span: Span) -> Checked<Type> {
        match self.names.globals.get(name) {
            Some((Value::Type(ty), _)) if !ty.float && ty.bits <= 64 => Ok(*ty),
            Some((_, Some(at))) => self.stop(*at, format!("`{name}` must be an integer type of at most 64 bits")),
            _ => self.stop(span, format!("`{name}` is not declared; start with a line like `let {name} = i32;`")),
        }
    }

    pub fn word(&mut self, span: Span) -> Checked<Type> {
        self.global_type("word", span)
    }
}
