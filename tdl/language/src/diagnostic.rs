//! Mistakes in a description, and how they are shown.

use crate::{Source, Span};
use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub span: Span,
    pub message: String,
    /// The calls, loops, classes and defs that led there, innermost first.
    pub notes: Vec<(Span, String)>,
    /// What to do about it, perhaps in several lines.
    pub help: Option<String>,
    /// Whether the description works in spite of it.
    pub is_warning: bool,
}

impl Diagnostic {
    pub fn new(span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic { span, message: message.into(), notes: Vec::new(), help: None, is_warning: false }
    }
}

/// All the mistakes in a description. It displays as text without colour.
#[derive(Clone, Debug)]
pub struct Diagnostics {
    pub sources: Vec<Source>,
    pub list: Vec<Diagnostic>,
}

impl Diagnostics {
    /// Each mistake with its file, line, column and source line.
    pub fn render(&self, colour: bool) -> String {
        self.list.iter().map(|diagnostic| self.render_one(diagnostic, colour)).collect::<Vec<_>>().join("\n\n")
    }

    pub fn render_one(&self, diagnostic: &Diagnostic, colour: bool) -> String {
        let mut marks = vec![(diagnostic.span.file, AnnotationKind::Primary.span(range(diagnostic.span)))];
        for (span, text) in &diagnostic.notes {
            marks.push((span.file, AnnotationKind::Context.span(range(*span)).label(text)));
        }
        let level = if diagnostic.is_warning { Level::WARNING } else { Level::ERROR };
        let mut group = annotate_snippets::Group::with_title(level.primary_title(&diagnostic.message));
        while let Some(&(file, _)) = marks.first() {
            let source = &self.sources[file as usize];
            let here = marks.extract_if(.., |mark| mark.0 == file).map(|mark| mark.1);
            group = group.element(Snippet::source(&source.text).path(&source.path).annotations(here));
        }
        if let Some(help) = &diagnostic.help {
            group = group.element(Level::HELP.message(help));
        }
        if colour { Renderer::styled() } else { Renderer::plain() }.render(&[group])
    }
}

fn range(span: Span) -> std::ops::Range<usize> {
    span.start as usize..span.end as usize
}

impl std::fmt::Display for Diagnostics {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.render(false))
    }
}

impl std::error::Error for Diagnostics {}

/// A mistake was found and has been reported.
pub struct Failed;

pub type Checked<T> = Result<T, Failed>;

/// Collects results without stopping at a failure, so that all are reported.
pub fn every<T>(results: impl Iterator<Item = Checked<T>>) -> Checked<Vec<T>> {
    results.collect::<Vec<_>>().into_iter().collect()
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
