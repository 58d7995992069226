//! A description as an author's tools see it: tables built in spite of mistakes, and the way from an entry of those
//! back to the statement that made it.

use crate::evaluate::{Deferred, Evaluator, Kind, Trace, WrittenLowering};
use crate::outline::{Symbol, symbols};
use crate::{Diagnostic, Loader, Source, Span, build, syntax};
use tdl_tables::{InstructionId, Origin, Target};

/// An entry of the tables.
#[derive(Clone, Copy)]
pub enum Site {
    /// By its index among the records of its kind.
    Record(Kind, usize),
    /// The entry of a field, by its index in the order of priority.
    Entry(Kind, usize, &'static str, usize),
    Form(InstructionId, Origin),
    /// By its index in the tables.
    Rule(usize),
    Line(Origin),
}

impl Site {
    pub const TARGET: Site = Site::Record(Kind::Target, 0);

    pub fn instruction(id: InstructionId) -> Site {
        Site::Record(Kind::Instruction, id.index())
    }
}

pub struct Draft<'a> {
    evaluator: Evaluator<'a>,
    /// Without the forms and rules that have mistakes. Like those of [`load`](crate::load), the tables are leaked.
    pub target: Option<&'static Target>,
    /// Those at the start of the tables' list.
    rules: Vec<Deferred<syntax::Rule>>,
}

impl<'a> Draft<'a> {
    pub fn new(root: Source, loader: &'a mut Loader) -> Self {
        let mut evaluator = Evaluator::run(root, loader);
        let (target, rules) = build::tables(&mut evaluator, true).ok().unzip();
        Draft { evaluator, target, rules: rules.unwrap_or_default() }
    }

    pub fn sources(&self) -> &[Source] {
        &self.evaluator.files.sources
    }

    /// Those that loading finds.
    pub fn mistakes(&self) -> &[Diagnostic] {
        self.evaluator.mistakes()
    }

    /// How many rules, at the start of the tables' list, are the author's.
    pub fn written_rules(&self) -> usize {
        self.rules.len()
    }

    /// Every global name, in alphabetical order.
    pub fn symbols(&mut self) -> Vec<Symbol> {
        symbols(&mut self.evaluator)
    }

    /// An error, at the nearest line that the author can edit.
    pub fn diagnostic(&mut self, site: Site, message: String) -> Diagnostic {
        let (span, trace) = self.locate(site);
        self.evaluator.diagnostic(span, trace, message)
    }

    pub fn span(&mut self, site: Site) -> Span {
        self.locate(site).0
    }

    /// Whether it is in a built-in file that a user's file has merely included.
    pub fn is_only_included(&mut self, site: Site) -> bool {
        let (span, shown) = (self.span(site), self.diagnostic(site, String::new()).span);
        self.sources()[span.file as usize].is_built_in()
            && !self.sources()[0].is_built_in()
            && self.evaluator.files.text_at(shown).starts_with('"')
    }

    /// The tables know the variables of a rule or a rewrite only by number.
    pub fn variable_names(&self, site: Site) -> Vec<String> {
        let evaluator = &self.evaluator;
        let rule = match site {
            Site::Rule(index) => self.rules.get(index),
            Site::Line(origin) => evaluator.lowerings.iter().find_map(|lowering| match lowering {
                WrittenLowering::Rewrite(rule) if evaluator.files.origin(rule.syntax.span) == origin => Some(rule),
                _ => None,
            }),
            _ => None,
        };
        let variables = rule.iter().flat_map(|rule| &rule.syntax.variables);
        variables.map_while(|variable| Some(evaluator.files.text_at(variable.name.as_ref()?.span).to_owned())).collect()
    }

    /// Each place where the user declares a name that a built-in file declares too, the name, and that other place.
    pub fn hidden_names(&self) -> Vec<(Span, String, Span)> {
        let (hidden, globals) = (&self.evaluator.names.hidden, &self.evaluator.names.globals);
        let pairs =
            hidden.iter().filter_map(|(name, built_in)| Some((globals[name].1?, name.to_string(), built_in.1?)));
        let mut pairs: Vec<_> = pairs.collect();
        pairs.sort_unstable();
        // A loop declares many at one place.
        pairs.dedup_by_key(|pair| pair.0);
        pairs
    }

    fn locate(&mut self, site: Site) -> (Span, Trace) {
        let evaluator = &mut self.evaluator;
        match site {
            Site::Record(kind, index) => {
                let record = &evaluator[evaluator.all(kind)[index]];
                (record.span, record.trace)
            }
            Site::Entry(kind, index, field, entry) => {
                let entries =
                    evaluator.fields(evaluator.all(kind)[index]).entries_by_priority(field).unwrap_or_default();
                let found = entries.get(entry).map(|entry| (entry.span, entry.trace));
                found.unwrap_or_else(|| self.locate(Site::Record(kind, index)))
            }
            Site::Form(instruction, origin) => {
                let forms = &evaluator[evaluator.all(Kind::Instruction)[instruction.index()]].forms;
                let form = forms.iter().find(|form| evaluator.files.origin(form.syntax.span) == origin);
                let found = form.map(|form| (to_line_end(evaluator, form.syntax.span), form.trace));
                found.unwrap_or_else(|| self.locate(Site::Line(origin)))
            }
            Site::Rule(index) => match (self.rules.get(index), self.target.map(|target| &target.rules[index])) {
                (Some(written), _) => (to_line_end(evaluator, written.syntax.span), written.trace),
                (None, Some(derived)) => self.locate(Site::instruction(derived.steps[0].instruction)),
                (None, None) => Default::default(),
            },
            Site::Line(origin) => (evaluator.files.span_of(origin), Trace::default()),
        }
    }
}

fn to_line_end(evaluator: &Evaluator, span: Span) -> Span {
    Span { end: evaluator.files.span_of(evaluator.files.origin(span)).end.max(span.end), ..span }
}
