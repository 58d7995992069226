//! Reads assembly by the description's own templates.
//!
//! A [`Reader`] turns text into parts, in one fragment for each section. Once it has seen all labels, [`lower`] hands
//! each fragment to the layout that compiled code goes through, so branches and literal pools work alike in both.
//! [`expand`] decides which statements it reads, and [`passes`] reads a text again if it looks ahead.

mod data;
mod directive;
mod expand;
mod expression;
mod file;
mod frames;
mod inline;
mod instruction;
mod lines;
mod lower;
mod macros;
mod module;
mod passes;
mod processor;
mod pseudo;
mod scan;
mod section;
mod symbols;
mod template;
mod unwind;

pub(crate) use expression::Value;
pub use file::{AssemblyMessage, AssemblyPlace, FileOptions, Files, assemble_file};
pub(crate) use inline::Inline;
pub use module::{ModuleAssembly, Remark, SharedFiles};
pub(crate) use template::Templates;

use crate::layout::Raw;
use crate::{Binding, Forms, Label, LaidOut, LayoutError, Section, SymbolId};
use crate::{Extent, Object, ObjectError, Place, SymbolKind, Visibility};
use passes::{Findings, Mistake};
use rustc_hash::FxHashMap;
use scan::{Cursor, Statement};
use std::rc::Rc;
use tdl_tables::{ConditionId, Features, Target};
use template::Reading;

/// Marks a symbol that is an index into [`Assembled::names`], since assembly is read without the symbol table.
const NAME_BIT: u32 = 1 << 31;

pub(crate) fn name_index(symbol: SymbolId) -> Option<usize> {
    (symbol.0 & NAME_BIT != 0).then_some((symbol.0 & !NAME_BIT) as usize)
}

pub(crate) fn symbol_of(name: usize) -> SymbolId {
    SymbolId(NAME_BIT | name as u32)
}

/// What assembly makes, apart from the bytes of the function that it is in.
#[derive(Clone, Debug, Default)]
pub(crate) struct Assembled {
    pub names: Vec<Name>,
    pub fragments: Vec<(Section, LaidOut)>,
    /// The build attributes that it states.
    pub attributes: Vec<(u32, crate::attributes::Value)>,
    /// Whether it is all of an object, with no compiled code beside it.
    pub is_file: bool,
    /// Of inline assembly.
    pub warnings: Vec<String>,
    pub frames: frames::Frames,
    pub lines: lines::Lines,
    /// What inline assembly adds to its function's entries in the unwind index; none inside if it cannot be unwound.
    pub opcodes: Option<Option<Vec<u8>>>,
}

impl Assembled {
    pub fn has_tables(&self) -> bool {
        !self.frames.is_empty() || !self.lines.is_empty()
    }

    /// Adds the sections that its directives describe.
    pub fn add_tables(&self, object: &mut Object) -> Result<(), ObjectError> {
        self.frames.write(self, object);
        self.lines.write(self, object).map_err(ObjectError::new)
    }

    /// The code from the label with this name on, up to another label or to the end of its fragment; and its offset.
    fn extent(&self, name: usize, end: Option<Label>) -> Option<(Extent, &LaidOut, u32)> {
        let Meaning::Label { fragment, label } = self.names[name].meaning else { return None };
        let code = &self.fragments[fragment].1;
        let (start, end) = (code.offset_of(label), end.map_or(code.size(), |end| code.offset_of(end)));
        let exact = code.code.relocations.iter().all(|fixup| fixup.place != Place::Nothing);
        Some((Extent { symbol: symbol_of(name), size: end.checked_sub(start)?, exact, bounded: true }, code, start))
    }
}

/// A symbol as assembly sees it. What it does not state is left as the module has it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Name {
    /// Empty for a numbered label and for `.`.
    pub text: Box<[u8]>,
    pub binding: Option<Binding>,
    pub visibility: Option<Visibility>,
    pub kind: Option<SymbolKind>,
    pub size: Option<Value>,
    pub meaning: Meaning,
    /// Tells apart those that have no text.
    ordinal: u32,
    /// Whether an expression used it before it had a meaning.
    is_used_early: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Meaning {
    #[default]
    Undefined,
    /// In inline assembly, fragment 0 is the function and the others follow it.
    Label {
        fragment: usize,
        label: Label,
    },
    Constant(i64),
    Alias {
        of: usize,
        offset: i64,
    },
    Common {
        alignment: u32,
    },
}

enum Part {
    Label(Label),
    Instruction(Rc<[Reading]>),
    Value(Value, u8),
    Raw(Raw),
    /// Stands for a directive that went into the tables of the function round it, and so is not to be printed.
    Absorbed,
}

impl Part {
    fn is_empty(&self) -> bool {
        matches!(self, Part::Label(_) | Part::Absorbed | Part::Raw(Raw::Text(..)))
    }
}

/// A part, with the statement that it came from and the `source` of that statement's text.
struct Located {
    part: Part,
    statement: Rc<Statement>,
    source: u32,
    /// Whether the linker may shrink it.
    relaxes: bool,
    subsection: u32,
}

struct Fragment {
    /// None for the function that holds inline assembly.
    section: Option<Section>,
    parts: Vec<Located>,
    label_count: u32,
    /// The name of its first byte, once something has asked for it.
    start: Option<usize>,
}

/// The names that a number stands for, looking back and ahead.
#[derive(Default)]
struct Numbered {
    last: Option<usize>,
    next: Option<usize>,
}

/// The readings of a text, under a prefix's condition and with these features.
type Remembered = ((Option<ConditionId>, Features), Rc<[Reading]>);

struct Reader<'a> {
    forms: &'a Forms,
    target: &'static Target,
    names: Vec<Name>,
    by_text: FxHashMap<Vec<u8>, usize>,
    numbered: FxHashMap<Vec<u8>, Numbered>,
    fragments: Vec<Fragment>,
    /// The index of a fragment, and the number of a subsection.
    current: usize,
    subsection: u32,
    previous: section::Position,
    pushed: Vec<(section::Position, section::Position)>,
    /// The labels that no bytes follow yet.
    fresh_labels: Vec<Label>,
    /// Whether data that would align itself is left where it falls.
    packs_data: bool,
    /// The text of each name that is worked out at each use.
    deferred: FxHashMap<usize, Rc<[u8]>>,
    weak_references: Vec<usize>,
    requested: Vec<(u32, symbols::Requested)>,
    /// A prefix that the text left out, and that may yet cover the next instruction.
    implied: Option<instruction::Implied>,
    /// The conditions that a prefix gives the next instructions, last first.
    predicates: Vec<ConditionId>,
    next_is_function: bool,
    /// The bytes that directives have repeated.
    filled: u64,
    /// The name of the present place, once something has asked for it.
    here: Option<usize>,
    unnamed: u32,
    /// How many more pseudo-instructions the present statement may be taken for.
    tries_left: u32,
    /// A name that the present instruction needed as a number.
    unknown_name: Option<usize>,
    /// Whether the present instruction has asked for the value of a name.
    uses_name: bool,
    remembered: FxHashMap<Box<[u8]>, Remembered>,
    /// The fragments of each section name.
    by_section: FxHashMap<Box<[u8]>, Vec<usize>>,
    /// The other names that `.req` has given to registers.
    register_names: FxHashMap<Vec<u8>, Vec<u8>>,
    processor: processor::Processor,
    expander: expand::Expander,
    macros: macros::Macros,
    files: Option<&'a dyn Files>,
    /// Whether the text is all of an object, so that nothing else can define a label.
    is_file: bool,
    source_name: Vec<u8>,
    statement: Rc<Statement>,
    /// The byte of that statement at which a mistake was found.
    stopped_at: usize,
    source: u32,
    /// Outside a function, every statement so far; `source` is then an index into it.
    history: Option<Vec<Rc<Statement>>>,
    /// What the pass before found, and the first statement that depends on such things.
    earlier: Option<Findings>,
    assumed: Option<Rc<Statement>>,
    put_off: Option<Mistake>,
    warnings: Vec<Mistake>,
    index: unwind::Index,
    frames: frames::Frames,
    lines: lines::Lines,
    /// Whether the first fragment also keeps each statement's text, to be printed.
    keeps_text: bool,
}

fn error(statement: &Statement, source: u32, message: String) -> LayoutError {
    LayoutError::Assembly {
        source,
        line: statement.outer_line(),
        text: String::from_utf8_lossy(&statement.text).into(),
        message,
    }
}

impl<'a> Reader<'a> {
    fn new(forms: &'a Forms, section: Option<Section>, label_count: u32) -> Reader<'a> {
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
            processor: processor::Processor::new(forms.subtarget),
            expander: expand::Expander::default(),
            macros: macros::Macros::default(),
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
            index: unwind::Index::default(),
            frames: frames::Frames::default(),
            lines: lines::Lines::default(),
            keeps_text: false,
        }
    }

    /// Reads one text of a function.
    fn read(&mut self, text: &[u8], source: u32) -> Result<(), LayoutError> {
        self.source = source;
        let read = self.read_all(scan::statements(text, self.target.assembly.comment, None).into());
        read.and_then(|()| self.check_end()).map_err(|message| error(&self.statement, source, message))
    }

    fn check_end(&mut self) -> Result<(), String> {
        const UNCOVERED: &str = "the text ends before all that a prefix covers";
        self.implied = None;
        match self.unclosed_frame().or(self.unclosed_entry()) {
            Some(missing) => self.put_off(format!("`{missing}` is missing at the end")),
            None if self.predicates.is_empty() => Ok(()),
            // Nothing follows a whole file.
            None if self.is_file => {
                self.warn(UNCOVERED.into());
                Ok(())
            }
            None => self.put_off(UNCOVERED.into()),
        }
    }

    fn start(&mut self, statement: &Rc<Statement>) {
        (self.statement, self.stopped_at) = (statement.clone(), 0);
        if let Some(history) = &mut self.history {
            self.source = history.len() as u32;
            history.push(statement.clone());
        }
    }

    /// Says a thing once, however often it happens.
    fn warn(&mut self, message: String) {
        const MOST: usize = 100;
        if self.warnings.len() < MOST && self.warnings.iter().all(|said| said.message != message) {
            self.warnings.push(self.mistake(message));
        }
    }

    fn statement(&mut self, cursor: &mut Cursor) -> Result<(), String> {
        let mut after = *cursor;
        self.keep_text(cursor.0);
        self.tries_left = pseudo::MAX_TRIES;
        let (name, implied) = (after.name().unwrap_or_default(), self.implied.take());
        if name.is_empty() && cursor.0.starts_with(b"/*") {
            return Err("the comment does not end".into());
        } else if name == b"." && after.eat("=") {
            *cursor = after;
            self.advance(cursor)?;
        } else if !name.is_empty() && after.eat("=") {
            *cursor = after;
            let index = self.name(&name);
            if cursor.take(b"=") { self.defer(index, cursor)? } else { self.assign(index, cursor)? }
        } else if after.0 == b":" || cursor.0.starts_with(b".") {
            return self.operation(cursor, None, 0);
        } else if !name.is_empty() && after.eat(".req") {
            let register = self.with_registers_named(after.0.trim_ascii(), 0);
            self.register_names.insert(name.to_ascii_lowercase(), register);
            cursor.0 = &[];
        } else if self.register_names.is_empty() {
            return self.written_instruction(cursor, implied);
        } else {
            return self.written_instruction(&mut Cursor(&self.with_registers_named(cursor.0, name.len())), implied);
        }
        cursor.expect_end()
    }

    /// Reads a label, a directive or an instruction. `depth` counts the pseudo-instructions that led to it.
    fn operation(&mut self, cursor: &mut Cursor, predicate: Option<ConditionId>, depth: u32) -> Result<(), String> {
        let (whole, mut after) = (*cursor, *cursor);
        let name = after.name().unwrap_or_default();
        if !name.is_empty() && after.0 == b":" {
            return self.label(&name, whole.0.starts_with(b"\""));
        }
        if depth == 0 && self.pseudo(self.target.assembly.substitutes, whole.0, predicate, depth) {
            return Ok(());
        }
        let outcome = if whole.0.starts_with(b".") {
            *cursor = after;
            let read = self.directive(&String::from_utf8_lossy(&name).to_ascii_lowercase(), whole, cursor);
            read.and_then(|()| cursor.expect_end())
        } else {
            self.instruction(cursor, predicate)
        };
        // A directive that got past its name may have done a part of its work.
        let is_untouched = !whole.0.starts_with(b".") || cursor.0.len() == whole.0.len();
        let is_pseudo =
            outcome.is_err() && is_untouched && self.pseudo(self.target.assembly.pseudos, whole.0, predicate, depth);
        if is_pseudo { Ok(()) } else { outcome }
    }

    /// A text with the names of `.req` replaced, except in its first bytes.
    fn with_registers_named(&self, text: &[u8], kept: usize) -> Vec<u8> {
        let is_inside = |byte: &u8| scan::is_word(*byte) || *byte == b'.';
        let words = text[kept..].chunk_by(|one, next| is_inside(one) == is_inside(next));
        let words = words.map(|word| self.register_names.get(&word.to_ascii_lowercase()).map_or(word, Vec::as_slice));
        text[..kept].iter().chain(words.flatten()).copied().collect()
    }

    fn label(&mut self, text: &[u8], is_quoted: bool) -> Result<(), String> {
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

    fn keep_text(&mut self, text: &[u8]) {
        if self.keeps_text {
            let part = Part::Raw(Raw::Text([b"\t", text, b"\n"].concat(), 0));
            let located = self.located(part);
            self.fragments[0].parts.push(located);
        }
    }

    fn located(&self, part: Part) -> Located {
        let (statement, relaxes) = (self.statement.clone(), self.processor.relaxes());
        Located { part, statement, source: self.source, relaxes, subsection: self.subsection }
    }

    fn push(&mut self, part: Part) {
        self.here = None;
        if !part.is_empty() {
            self.fresh_labels.clear();
            self.lines.views = 0;
        }
        let located = self.located(part);
        self.fragments[self.current].parts.push(located);
    }

    fn name(&mut self, text: &[u8]) -> usize {
        self.by_text.get(text).copied().unwrap_or_else(|| {
            let constant = self.forms.module_assembly.as_ref().and_then(|module| module.constants.get(text));
            let meaning = constant.map_or(Meaning::Undefined, |&value| Meaning::Constant(value));
            self.names.push(Name { text: text.into(), meaning, ..Name::default() });
            self.by_text.insert(text.to_vec(), self.names.len() - 1);
            self.names.len() - 1
        })
    }

    fn unnamed(&mut self, meaning: Meaning) -> usize {
        self.unnamed += 1;
        self.names.push(Name { meaning, ordinal: self.unnamed, ..Name::default() });
        self.names.len() - 1
    }

    fn next_numbered(&mut self, digits: &[u8]) -> usize {
        let known = self.numbered.get(digits).and_then(|labels| labels.next);
        let index = known.unwrap_or_else(|| self.unnamed(Meaning::Undefined));
        *self.numbered.entry(digits.to_vec()).or_default().next.insert(index)
    }

    fn here(&mut self) -> usize {
        let is_current = |&index: &usize| matches!(self.names[index].meaning, Meaning::Label { fragment, .. } if fragment == self.current);
        self.here.filter(is_current).unwrap_or_else(|| {
            let meaning = Meaning::Label { fragment: self.current, label: self.new_label() };
            let index = self.unnamed(meaning);
            *self.here.insert(index)
        })
    }

    fn new_label(&mut self) -> Label {
        let label = Label(self.fragments[self.current].label_count);
        self.fragments[self.current].label_count += 1;
        self.push(Part::Label(label));
        label
    }

    fn define_here(&mut self, index: usize) -> Result<(), String> {
        let label = self.new_label();
        self.fresh_labels.push(label);
        self.define(index, Meaning::Label { fragment: self.current, label })
    }

    fn define(&mut self, index: usize, meaning: Meaning) -> Result<(), String> {
        match std::mem::replace(&mut self.names[index].meaning, meaning) {
            Meaning::Undefined => Ok(()),
            _ => Err(format!("`{}` is defined twice", self.names[index].text.escape_ascii())),
        }
    }
}
