//! The files of a description, and places in them.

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

/// A range of bytes in one of [`Description::sources`](crate::Description::sources).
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
    pub(crate) fn line_starts(&self) -> Vec<u32> {
        std::iter::once(0).chain(self.text.match_indices('\n').map(|(offset, _)| offset as u32 + 1)).collect()
    }
}
