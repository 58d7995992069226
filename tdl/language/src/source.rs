//! The files of a description, and places in them.

use tdl_tables::Origin;

/// The size of the largest file of a description.
pub const MAX_FILE_BYTES: usize = 1 << 26;

/// One file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// Where it is. Diagnostics show this, and two includes that give the same path are one file.
    pub path: String,
    /// What the tables call it, which should not depend on the machine: most often the name in the `include`.
    pub name: String,
    pub text: String,
}

/// Finds the file that an `include` names, given the file that holds the `include`, or says why it cannot.
pub type Loader<'a> = dyn FnMut(&Source, &str) -> Result<Source, String> + 'a;

/// A range of bytes in one of [`Diagnostics::sources`](crate::Diagnostics::sources).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub file: u32,
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub(crate) fn to(self, last: Span) -> Span {
        Span { end: last.end, ..self }
    }
}

impl Source {
    /// What the path of a file that comes with the compiler starts with.
    pub const BUILT_IN: &str = "<built-in>";

    pub fn is_built_in(&self) -> bool {
        self.path.starts_with(Source::BUILT_IN)
    }

    /// The [`name`](Source::name) of a file that this one includes from its own folder.
    pub fn beside(&self, included: &str) -> String {
        let mut parts: Vec<&str> = self.name.split('/').collect();
        parts.pop();
        for part in included.split('/').filter(|part| *part != ".") {
            if part != ".." || parts.pop_if(|last| *last != "..").is_none() {
                parts.push(part);
            }
        }
        parts.join("/")
    }

    /// Without a byte-order mark, and with plain line ends.
    pub fn cleaned(mut self) -> Source {
        if self.text.starts_with('\u{feff}') || self.text.contains('\r') {
            self.text = self.text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        }
        self
    }

    /// The offset at which each line starts.
    fn line_starts(&self) -> Vec<u32> {
        std::iter::once(0).chain(self.text.match_indices('\n').map(|(offset, _)| offset as u32 + 1)).collect()
    }
}

/// The files that have been read; the first is the root.
#[derive(Default)]
pub struct Files {
    pub sources: Vec<Source>,
    /// For each, its name in the tables and where its lines start.
    places: Vec<(&'static str, Vec<u32>)>,
}

impl Files {
    pub fn add(&mut self, source: Source) -> u32 {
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

    pub fn is_built_in(&self, span: Span) -> bool {
        self.sources[span.file as usize].is_built_in()
    }

    pub fn text_at(&self, span: Span) -> &str {
        &self.sources[span.file as usize].text[span.start as usize..span.end as usize]
    }
}
