//! Runs a description's statements, which declare records, and evaluates its expressions on demand.
//!
//! One evaluator serves numbers known while loading and bit vectors known only to the compiled program: an operator
//! on the first kind gives a number, and on the second a [`Term`](crate::check::Term). So a class, a loop or a helper
//! function can build a meaning or an encoding with no macro layer. Fields, meanings, forms and rules are kept with
//! their scope and read after the last statement, which lets them name later records and see every `extend`.

mod call;
mod convert;
mod effect;
mod expression;
mod field;
mod kind;
mod operator;
mod record;
mod report;
mod statement;
mod step;
mod value;

pub use convert::{Convert, Registers};
pub use effect::Effect;
pub use field::{Conditions, Entry, Field};
pub use kind::Kind;
pub use operator::fits;
pub use record::{DeclaredOperand, Record, RecordId};
pub use step::{Steps, Variable};
pub use value::{Declaration, Fragment, Helper, Shape, Value};

use crate::syntax::{self, Text};
use crate::{Diagnostic, Loader, Source, Span};
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;
use tdl_tables::{ImmediateId, Origin, Requires, Type};

/// The largest built-in description takes well under a tenth of these steps.
const MAX_STEPS: usize = 5_000_000;
/// Of expressions, calls, classes and includes together; small enough for a thread with a 2 MB stack.
const MAX_DEPTH: usize = 200;

/// A mistake was found and has been reported.
pub struct Failed;

pub type Checked<T> = Result<T, Failed>;

/// The local names in force: the last link of a chain in [`Evaluator::links`].
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Scope(Option<u32>);

enum Link {
    Name(Text, Value),
    /// The operands and `let`s of a record, even those that are added later.
    Members(RecordId),
}

/// How evaluation got here: the last link of a chain in [`Evaluator::causes`].
#[derive(Clone, Copy, Default)]
pub struct Trace(Option<u32>);

#[derive(Clone, Copy)]
pub enum Cause {
    Record(RecordId),
    Class,
    Call,
    /// A turn of a loop: the scope with its variables, and the scope without them.
    Loop(Scope, Scope),
    Include,
}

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

/// Where statements take effect.
#[derive(Default)]
pub struct Context {
    pub record: Option<RecordId>,
    pub requires: Requires,
    pub trace: Trace,
    /// Present in a meaning.
    pub effects: Option<Vec<Effect>>,
    /// Present in a rule or a sequence form.
    pub steps: Option<Steps>,
}

pub struct Evaluator<'a, 'b> {
    loader: &'a mut Loader<'b>,
    pub sources: Vec<Source>,
    places: Vec<(&'static str, Vec<u32>)>,
    pub diagnostics: Vec<Diagnostic>,
    /// Where each mistake is, and where it is shown.
    reported: FxHashSet<(Span, Span)>,
    /// The files being read, outermost first.
    open_files: Vec<u32>,
    /// The classes being run, outermost first, with their records and the places that name them.
    open_classes: Vec<(RecordId, Rc<syntax::Class>, Span)>,
    /// A statement that could not be parsed was passed over, so a missing name may be its echo.
    pub skipped: bool,
    /// Whether to build tables without the faulty forms and rules, to look for more mistakes in the rest.
    pub lenient: bool,
    /// A built-in name has no span.
    pub globals: FxHashMap<Text, (Value, Option<Span>)>,
    /// What built-in files mean by the names that a user's file declares too. So they can gain names and break no user.
    pub hidden: FxHashMap<Text, (Value, Option<Span>)>,
    links: Vec<(Link, Scope)>,
    causes: Vec<(Cause, Span, Trace)>,
    pub records: Vec<Record>,
    by_kind: Vec<Vec<RecordId>>,
    /// The records made by `Class<arguments>`, by their names.
    instances: FxHashMap<Text, Vec<(Value, RecordId)>>,
    pub rules: Vec<Deferred<syntax::Rule>>,
    pub lowerings: Vec<WrittenLowering>,
    pub immediates: Vec<tdl_tables::Immediate>,
    pub immediate_ids: FxHashMap<Option<RecordId>, Option<ImmediateId>>,
    /// The largest number among a set of registers, which nearly every form asks for.
    pub largest_numbers: FxHashMap<tdl_tables::RegSet, u16>,
    pub context: Context,
    /// Whether the statements have all run.
    pub sealed: bool,
    /// After a missing or unreadable file, or a limit, later mistakes would only be its echoes.
    pub stopped: bool,
    steps_taken: usize,
    depth: usize,
}

impl<'a, 'b> Evaluator<'a, 'b> {
    /// Runs the statements of a description.
    pub fn run(root: Source, loader: &'a mut Loader<'b>) -> Self {
        let mut evaluator = Evaluator {
            loader,
            sources: Vec::new(),
            places: Vec::new(),
            diagnostics: Vec::new(),
            reported: FxHashSet::default(),
            open_files: Vec::new(),
            open_classes: Vec::new(),
            skipped: false,
            lenient: false,
            hidden: FxHashMap::default(),
            globals: value::builtins().into_iter().map(|(name, value)| (name, (value, None))).collect(),
            links: Vec::new(),
            causes: Vec::new(),
            records: Vec::new(),
            by_kind: vec![Vec::new(); Kind::ALL.len()],
            instances: FxHashMap::default(),
            rules: Vec::new(),
            lowerings: Vec::new(),
            immediates: Vec::new(),
            immediate_ids: FxHashMap::default(),
            largest_numbers: FxHashMap::default(),
            context: Context::default(),
            sealed: false,
            stopped: false,
            steps_taken: 0,
            depth: 0,
        };
        let root = evaluator.add_source(root);
        let name = String::from(Source::BUILT_IN);
        let builtin =
            evaluator.add_source(Source { path: name.clone(), name, text: include_str!("builtin.tdl").into() });
        let _ = evaluator.run_file(builtin);
        evaluator.globals.values_mut().for_each(|global| global.1 = None);
        let _ = evaluator.run_file(root);
        evaluator.sealed = true;
        evaluator
    }

    fn add_source(&mut self, source: Source) -> u32 {
        let source = source.cleaned();
        self.places.push((source.name.clone().leak(), source.line_starts()));
        self.sources.push(source);
        self.sources.len() as u32 - 1
    }

    pub fn origin(&self, span: Span) -> Origin {
        let (file, lines) = &self.places[span.file as usize];
        Origin { file, line: lines.partition_point(|start| *start <= span.start) as u32 }
    }

    /// The text of an origin's line.
    pub fn span_of(&self, origin: Origin) -> Span {
        let Some(file) = self.places.iter().position(|place| std::ptr::eq(place.0, origin.file)) else {
            return Span::default();
        };
        let start = self.places[file].1.get((origin.line as usize).wrapping_sub(1)).copied().unwrap_or(0);
        let line = self.sources[file].text[start as usize..].lines().next().unwrap_or("");
        let indent = line.len() - line.trim_start().len();
        Span { file: file as u32, start: start + indent as u32, end: start + line.len() as u32 }
    }

    pub fn fail<T>(&mut self, span: Span, message: impl Into<String>) -> Checked<T> {
        Err(self.error(span, message))
    }

    fn stop<T>(&mut self, span: Span, message: impl Into<String>) -> Checked<T> {
        self.reported.retain(|known| known.0 != span);
        self.error(span, message);
        self.stopped = true;
        Err(Failed)
    }

    /// Accounts for work, so that a runaway loop ends.
    pub fn spend(&mut self, steps: usize, span: Span) -> Checked<()> {
        self.steps_taken = self.steps_taken.saturating_add(steps);
        if self.stopped || self.steps_taken > MAX_STEPS {
            return self.stop(span, "the description takes too many steps to evaluate");
        }
        Ok(())
    }

    fn nested<T>(&mut self, span: Span, work: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        self.spend(1, span)?;
        if self.depth >= MAX_DEPTH {
            return self.stop(span, "this is nested too deeply; does it depend on itself?");
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    fn caused(&mut self, cause: Cause, span: Span) -> Trace {
        self.causes.push((cause, span, self.context.trace));
        Trace(Some(self.causes.len() as u32 - 1))
    }

    pub fn within<T>(&mut self, context: Context, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.context, context);
        let result = work(self);
        self.context = outer;
        result
    }

    /// Evaluates outside any body, meaning or rule, and blames mistakes on `trace`.
    pub fn traced<T>(&mut self, trace: Trace, work: impl FnOnce(&mut Self) -> T) -> T {
        self.within(Context { trace, ..Context::default() }, work)
    }

    fn defer<T>(&self, syntax: &Rc<T>, scope: Scope) -> Deferred<T> {
        Deferred { syntax: syntax.clone(), scope, trace: self.context.trace, requires: self.context.requires }
    }

    fn link(&mut self, scope: Scope, link: Link) -> Scope {
        self.links.push((link, scope));
        Scope(Some(self.links.len() as u32 - 1))
    }

    pub fn bind(&mut self, scope: Scope, name: Text, value: Value) -> Scope {
        self.link(scope, Link::Name(name, value))
    }

    fn local_names(&self, scope: Scope) -> impl Iterator<Item = &str> {
        self.chain(scope).flat_map(|link| match link {
            Link::Name(bound, _) => vec![&**bound],
            Link::Members(record) => self[*record].members.iter().map(|member| &*member.0).collect(),
        })
    }

    fn chain(&self, scope: Scope) -> impl Iterator<Item = &Link> {
        let entry = |scope: Scope| scope.0.map(|index| &self.links[index as usize]);
        std::iter::successors(entry(scope), move |link| entry(link.1)).map(|link| &link.0)
    }

    fn find(&self, scope: Scope, name: &str, span: Span) -> Option<&Value> {
        let local = self.chain(scope).find_map(|link| match link {
            Link::Name(bound, value) => (**bound == *name).then_some(value),
            Link::Members(record) => self[*record].member(name),
        });
        local.or_else(|| self.global(name, span))
    }

    /// What a top-level name means at a place.
    fn global(&self, name: &str, span: Span) -> Option<&Value> {
        let hidden = self.hidden.get(name).filter(|_| self.is_built_in(span));
        hidden.or_else(|| self.globals.get(name)).map(|global| &global.0)
    }

    fn is_built_in(&self, span: Span) -> bool {
        self.sources[span.file as usize].is_built_in()
    }

    fn unknown_name(&mut self, scope: Scope, name: &str, span: Span) -> Failed {
        if self.skipped || self.reported.contains(&(span, span)) {
            return Failed;
        }
        let hint = suggestion(name, self.local_names(scope).chain(self.globals.keys().map(|name| &**name)));
        self.error(span, format!("`{name}` is not declared{hint}"))
    }

    fn declare_global(&mut self, name: Text, value: Value, span: Span) -> Checked<()> {
        match self.globals.get(&name) {
            None if &*name != "here" && &*name != "next" => {
                self.globals.insert(name, (value, Some(span)));
                Ok(())
            }
            Some(&(_, Some(first)))
                if self.is_built_in(first) != self.is_built_in(span) && !self.hidden.contains_key(&name) =>
            {
                let mut built_in = (value, Some(span));
                if let Some(visible) =
                    self.globals.get_mut(&name).filter(|_| self.sources[first.file as usize].is_built_in())
                {
                    std::mem::swap(visible, &mut built_in);
                }
                self.hidden.insert(name, built_in);
                Ok(())
            }
            Some(&(_, Some(first))) => {
                let Origin { file, line } = self.origin(first);
                self.fail(span, format!("`{name}` is already declared, at {file}:{line}"))
            }
            _ => self.fail(span, format!("`{name}` is a built-in name")),
        }
    }

    /// The type that the top-level `let` of `word` or `boolean` gives.
    pub fn global_type(&mut self, name: &str, span: Span) -> Checked<Type> {
        match self.globals.get(name) {
            Some((Value::Type(ty), _)) if !ty.float && ty.bits <= 64 => Ok(*ty),
            Some((_, Some(at))) => self.stop(*at, format!("`{name}` must be an integer type of at most 64 bits")),
            _ => self.stop(span, format!("`{name}` is not declared; start with a line like `let {name} = i32;`")),
        }
    }

    pub fn word(&mut self, span: Span) -> Checked<Type> {
        self.global_type("word", span)
    }
}

/// A clause that names the candidate nearest to a misspelt name, if one is near.
pub fn suggestion<'a>(name: &str, candidates: impl Iterator<Item = &'a str>) -> String {
    let lower = name.to_lowercase();
    let scored = candidates.map(|candidate| (strsim::osa_distance(&lower, &candidate.to_lowercase()), candidate));
    let near = scored.filter(|(distance, _)| *distance <= name.len() / 3);
    let nearest =
        near.min_by_key(|&(distance, candidate)| (distance, strsim::osa_distance(name, candidate), candidate));
    nearest.map_or(String::new(), |(_, candidate)| format!("; did you mean `{candidate}`?"))
}
