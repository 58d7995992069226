//! Leads from a fault in the tables back to the statement that caused it.

use crate::evaluate::{Evaluator, Kind, Trace, WrittenLowering};
use crate::{Diagnostic, Span};
use tdl_tables::{InstructionId, Origin, Target};

#[derive(Clone, Copy)]
pub enum Place {
    /// By its index among the records of its kind.
    Record(Kind, usize),
    /// The entry of a field, by its index in the order of priority.
    Entry(Kind, usize, &'static str, usize),
    Form(InstructionId, Origin),
    /// By its index in the tables.
    Rule(usize),
    Line(Origin),
}

impl Place {
    pub const TARGET: Place = Place::Record(Kind::Target, 0);

    pub fn instruction(id: InstructionId) -> Place {
        Place::Record(Kind::Instruction, id.index())
    }
}

pub struct Finding {
    pub place: Place,
    pub message: String,
    pub help: Option<String>,
    /// The other party to a conflict, and what to say of it.
    pub other: Option<(Place, String)>,
    pub is_warning: bool,
    /// It is of no interest if its place is in a built-in file that a user has merely included.
    pub is_for_owner: bool,
}

impl Finding {
    pub fn error(place: Place, message: String) -> Finding {
        Finding { place, message, help: None, other: None, is_warning: false, is_for_owner: false }
    }

    pub fn warning(place: Place, message: String) -> Finding {
        Finding { is_warning: true, is_for_owner: true, ..Finding::error(place, message) }
    }

    pub fn help(self, help: impl Into<String>) -> Finding {
        Finding { help: Some(help.into()), ..self }
    }

    pub fn beside(self, place: Place, label: impl Into<String>) -> Finding {
        Finding { other: Some((place, label.into())), ..self }
    }
}

impl Evaluator<'_, '_> {
    pub(super) fn report(&mut self, target: &Target, finding: Finding) {
        let (span, trace) = self.locate(target, finding.place);
        let is_foreign = |span: Span| self.sources[span.file as usize].is_built_in() && !self.sources[0].is_built_in();
        let help = finding.help.map(|help| self.with_variable_names(finding.place, help));
        let mut diagnostic = self.diagnostic(span, trace, finding.message);
        let is_included = self.text_at(diagnostic.span).starts_with('"');
        if finding.is_for_owner && is_foreign(span) && is_included {
            return;
        }
        (diagnostic.help, diagnostic.is_warning) = (help, finding.is_warning);
        if let Some((place, label)) = finding.other {
            diagnostic.notes.push((self.locate(target, place).0, label));
        }
        // A class or loop repeats its fault in every def, in the same words but for the names.
        let gist = |message: &str| message.split(['`', ':']).find(|part| !part.is_empty()).map(str::to_owned);
        let is_about_target = matches!(finding.place, Place::Record(Kind::Target, _));
        let is_repeat = self.diagnostics.iter().any(|known| {
            known.span == diagnostic.span
                && (known.message == diagnostic.message
                    || !is_about_target && gist(&known.message) == gist(&diagnostic.message))
        });
        if !is_repeat {
            self.diagnostics.push(diagnostic);
        }
    }

    pub(super) fn report_hidden_names(&mut self) {
        let pairs = self.hidden.iter().filter_map(|(name, built_in)| Some((self.globals[name].1?, name, built_in.1?)));
        let mut pairs: Vec<_> = pairs.collect();
        pairs.sort_unstable();
        // A loop declares many at one place.
        pairs.dedup_by_key(|pair| pair.0);
        let warnings = pairs.into_iter().map(|(own, name, built_in)| {
            let message = format!("`{name}` is already declared in a built-in file, and this hides it");
            let mut warning = self.diagnostic(own, Trace::default(), message);
            warning.notes.push((built_in, "built-in files still mean this one".into()));
            Diagnostic { is_warning: true, help: Some("rename it, or `extend` the other".into()), ..warning }
        });
        self.diagnostics.extend(warnings.collect::<Vec<_>>());
    }

    fn locate(&mut self, target: &Target, place: Place) -> (Span, Trace) {
        match place {
            Place::Record(kind, index) => {
                let record = &self[self.all(kind)[index]];
                (record.span, record.trace)
            }
            Place::Entry(kind, index, field, entry) => {
                let entries = self.entries_by_priority(self.all(kind)[index], field).unwrap_or_default();
                let found = entries.get(entry).map(|entry| (entry.span, entry.trace));
                found.unwrap_or_else(|| self.locate(target, Place::Record(kind, index)))
            }
            Place::Form(instruction, origin) => {
                let forms = &self[self.all(Kind::Instruction)[instruction.index()]].forms;
                let form = forms.iter().find(|form| self.origin(form.syntax.span) == origin);
                let found = form.map(|form| (self.to_line_end(form.syntax.span), form.trace));
                found.unwrap_or_else(|| self.locate(target, Place::Line(origin)))
            }
            Place::Rule(index) => match (self.rules.get(index), target.rules[index].steps) {
                (Some(written), _) => (self.to_line_end(written.syntax.span), written.trace),
                (None, [step, ..]) => self.locate(target, Place::instruction(step.instruction)),
                (None, []) => self.locate(target, Place::Line(target.rules[index].origin)),
            },
            Place::Line(origin) => (self.span_of(origin), Trace::default()),
        }
    }

    /// The tables know a rule's variables only by number.
    fn with_variable_names(&self, place: Place, text: String) -> String {
        let rule = match place {
            Place::Rule(index) => self.rules.get(index),
            Place::Line(origin) => self.lowerings.iter().find_map(|lowering| match lowering {
                WrittenLowering::Rewrite(rule) if self.origin(rule.syntax.span) == origin => Some(rule),
                _ => None,
            }),
            _ => None,
        };
        let variables = rule.iter().flat_map(|rule| &rule.syntax.variables);
        variables.map_while(|variable| variable.name.as_ref()).enumerate().fold(text, |text, (index, name)| {
            text.replace(&format!("variable {index} ="), &format!("{} =", self.text_at(name.span)))
        })
    }

    fn to_line_end(&self, span: Span) -> Span {
        Span { end: self.span_of(self.origin(span)).end.max(span.end), ..span }
    }
}
