//! The state of one pass over a text, with its names and labels. The files beside this one each read a kind of statement.

use super::expansion::{Expander, Macros};
use super::fragment::{Fragment, Implied, Located, Part, Position, Reading, Requested};
use super::processor::Processor;
use super::prologue::Index;
use super::scan::{Diagnostic, Statement};
use crate::assembled::{Frames, Lines, Meaning, Name};
use crate::layout::Raw;
use crate::{Files, Forms, Label, Section, SymbolKind};
use rustc_hash::FxHashMap;
use std::rc::Rc;
use tdl_tables::{ConditionId, Features, Target};

/// The names that a number stands for, looking back and ahead.
#[derive(Default)]
pub(super) struct Numbered {
    pub last: Option<usize>,
    pub next: Option<usize>,
}

/// The readings of a text, under a prefix's condition and with these features.
pub(super) type Remembered = ((Option<ConditionId>, Features), Rc<[Reading]>);

pub(super) struct Reader<'a> {
    pub forms: &'a Forms,
    pub target: &'static Target,
    pub names: Vec<Name>,
    pub by_text: FxHashMap<Vec<u8>, usize>,
    pub numbered: FxHashMap<Vec<u8>, Numbered>,
    pub fragments: Vec<Fragment>,
    /// The index of a fragment, and the number of a subsection.
    pub current: usize,
    pub subsection: u32,
    pub previous: Position,
    pub pushed: Vec<(Position, Position)>,
    /// The labels that no bytes follow yet.
    pub fresh_labels: Vec<Label>,
    /// Whether data that would align itself is left where it falls.
    pub packs_data: bool,
    /// The text of each name that is worked out at each use.
    pub deferred: FxHashMap<usize, Rc<[u8]>>,
    pub weak_references: Vec<usize>,
    pub requested: Vec<(u32, Requested)>,
    /// A prefix that the text left out, and that may yet cover the next instruction.
    pub implied: Option<Implied>,
    /// The conditions that a prefix gives the next instructions, last first.
    pub predicates: Vec<ConditionId>,
    pub next_is_function: bool,
    /// The bytes that directives have repeated.
    pub filled: u64,
    /// The name of the present place, once something has asked for it.
    pub here: Option<usize>,
    pub unnamed: u32,
    /// How many more pseudo-instructions the present statement may be taken for.
    pub tries_left: u32,
    /// A name that the present instruction needed as a number.
    pub unknown_name: Option<usize>,
    /// Whether the present instruction has asked for the value of a name.
    pub uses_name: bool,
    pub remembered: FxHashMap<Box<[u8]>, Remembered>,
    /// The fragments of each section name.
    pub by_section: FxHashMap<Box<[u8]>, Vec<usize>>,
    /// The other names that `.req` has given to registers.
    pub register_names: FxHashMap<Vec<u8>, Vec<u8>>,
    pub processor: Processor,
    pub expander: Expander,
    pub macros: Macros,
    pub files: Option<&'a dyn Files>,
    /// Whether the text is all of an object, so that nothing else can define a label.
    pub is_file: bool,
    pub source_name: Vec<u8>,
    pub statement: Rc<Statement>,
    /// The byte of that statement at which a mistake was found.
    pub stopped_at: usize,
    pub source: u32,
    /// Outside a function, every statement so far; `source` is then an index into it.
    pub history: Option<Vec<Rc<Statement>>>,
    /// What the pass before found, and the first statement that depends on such things.
    pub earlier: Option<Findings>,
    pub assumed: Option<Rc<Statement>>,
    pub put_off: Option<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
    pub index: Index,
    pub frames: Frames,
    pub lines: Lines,
    /// Whether the first fragment also keeps each statement's text, to be printed.
    pub keeps_text: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Known {
    Constant(i64),
    /// A fragment, how many places before it the linker may shrink, and an offset.
    Address(usize, usize, i64),
}

/// What a pass found, by [`Reader::key`].
pub(super) type Findings = FxHashMap<Box<[u8]>, Known>;

impl<'a> Reader<'a> {
    pub fn new(forms: &'a Forms, section: Option<Section>, label_count: u32) -> Reader<'a> {
        let module = forms.module_assembly.as_deref();
        Reader {
            forms,
            target: forms.subtarget.target,
            names: Vec::new(),
            by_text: FxHashMap::default(),
            numbered: FxHashMap::default(),
            by_section: section.iter().map(|section| (section.name.clone(), vec![0])).collect(),
            fragments: vec![Fragment { section, parts: Vec::new(), label_count, start: None }],
            current: 0,
            subsection: 0,
            previous: (0, 0),
            fresh_labels: Vec::new(),
            packs_data: false,
            deferred: FxHashMap::default(),
            weak_references: Vec::new(),
            requested: Vec::new(),
            implied: None,
            pushed: Vec::new(),
            predicates: Vec::new(),
            next_is_function: false,
            filled: 0,
            here: None,
            unnamed: 0,
            tries_left: 0,
            unknown_name: None,
            uses_name: false,
            remembered: FxHashMap::default(),
            register_names: module.map(|it| it.register_names.clone()).unwrap_or_default(),
            processor: Processor::new(forms.subtarget),
            expander: Expander::default(),
            macros: Macros::default(),
            files: module.and_then(|it| it.files.as_ref()).map(|files| &*files.0 as &dyn Files),
            is_file: false,
            source_name: Vec::new(),
            statement: Rc::new(Statement { line: 1, column: 1, ..Statement::default() }),
            stopped_at: 0,
            source: 0,
            history: None,
            earlier: None,
            assumed: None,
            put_off: None,
            warnings: Vec::new(),
            index: Index::default(),
            frames: Frames::default(),
            lines: Lines::default(),
            keeps_text: false,
        }
    }

    pub fn start(&mut self, statement: &Rc<Statement>) {
        (self.statement, self.stopped_at) = (statement.clone(), 0);
        if let Some(history) = &mut self.history {
            self.source = history.len() as u32;
            history.push(statement.clone());
        }
    }

    /// Says a thing once, however often it happens.
    pub fn warn(&mut self, message: String) {
        const MOST: usize = 100;
        if self.warnings.len() < MOST && self.warnings.iter().all(|said| said.message != message) {
            self.warnings.push(self.diagnostic(message));
        }
    }

    pub fn label(&mut self, text: &[u8], is_quoted: bool) -> Result<(), String> {
        if text.iter().all(u8::is_ascii_digit) && !is_quoted {
            let index = self.next_numbered(text);
            self.numbered.insert(text.to_vec(), Numbered { last: Some(index), next: None });
            return self.define_here(index);
        }
        let index = self.name(text);
        if std::mem::take(&mut self.next_is_function) {
            self.names[index].kind = Some(SymbolKind::Function);
        }
        self.define_here(index)
    }

    pub fn keep_text(&mut self, text: &[u8]) {
        if self.keeps_text {
            let part = Part::Raw(Raw::Text([b"\t", text, b"\n"].concat(), 0));
            let located = self.located(part);
            self.fragments[0].parts.push(located);
        }
    }

    pub fn located(&self, part: Part) -> Located {
        let (statement, relaxes) = (self.statement.clone(), self.processor.relaxes());
        Located { part, statement, source: self.source, relaxes, subsection: self.subsection }
    }

    pub fn push(&mut self, part: Part) {
        self.here = None;
        if !part.is_empty() {
            self.fresh_labels.clear();
            self.lines.views = 0;
        }
        let located = self.located(part);
        self.fragments[self.current].parts.push(located);
    }

    pub fn name(&mut self, text: &[u8]) -> usize {
        self.by_text.get(text).copied().unwrap_or_else(|| {
            let constant = self.forms.module_assembly.as_ref().and_then(|module| module.constants.get(text));
            let meaning = constant.map_or(Meaning::Undefined, |&value| Meaning::Constant(value));
            self.names.push(Name { text: text.into(), meaning, ..Name::default() });
            self.by_text.insert(text.to_vec(), self.names.len() - 1);
            self.names.len() - 1
        })
    }

    pub fn unnamed(&mut self, meaning: Meaning) -> usize {
        self.unnamed += 1;
        self.names.push(Name { meaning, ordinal: self.unnamed, ..Name::default() });
        self.names.len() - 1
    }

    pub fn next_numbered(&mut self, digits: &[u8]) -> usize {
        let known = self.numbered.get(digits).and_then(|labels| labels.next);
        let index = known.unwrap_or_else(|| self.unnamed(Meaning::Undefined));
        *self.numbered.entry(digits.to_vec()).or_default().next.insert(index)
    }

    pub fn here(&mut self) -> usize {
        let is_current = |&index: &usize| matches!(self.names[index].meaning, Meaning::Label { fragment, .. } if fragment == self.current);
        self.here.filter(is_current).unwrap_or_else(|| {
            let meaning = Meaning::Label { fragment: self.current, label: self.new_label() };
            let index = self.unnamed(meaning);
            *self.here.insert(index)
        })
    }

    pub fn new_label(&mut self) -> Label {
        let label = Label(self.fragments[self.current].label_count);
        self.fragments[self.current].label_count += 1;
        self.push(Part::Label(label));
        label
    }

    pub fn define_here(&mut self, index: usize) -> Result<(), String> {
        let label = self.new_label();
        self.fresh_labels.push(label);
        self.define(index, Meaning::Label { fragment: self.current, label })
    }

    pub fn define(&mut self, index: usize, meaning: Meaning) -> Result<(), String> {
        match std::mem::replace(&mut self.names[index].meaning, meaning) {
            Meaning::Undefined => Ok(()),
            _ => Err(format!("`{}` is defined twice", self.names[index].text.escape_ascii())),
        }
    }
}
