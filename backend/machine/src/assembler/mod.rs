//! Reads assembly by the description's own templates.
//!
//! A [`Reader`] turns text into parts, in one fragment for each section. Once it has seen all labels, [`lower`] hands
//! each fragment to the layout that compiled code goes through, so branches and literal pools work alike in both.
//! [`expand`] decides which statements it reads, and [`passes`] reads a text again if it looks ahead.

mod directive;
mod expand;
mod expression;
mod file;
mod inline;
mod lower;
mod module;
mod passes;
mod processor;
mod pseudo;
mod scan;
mod section;
mod template;
mod unwind;

pub(crate) use expression::Value;
pub use file::{AssemblyMessage, AssemblyPlace, Files, assemble_file};
pub(crate) use inline::Inline;
pub use module::{ModuleAssembly, Remark, SharedFiles};
pub(crate) use template::Templates;

use crate::forms::condition_of;
use crate::layout::Raw;
use crate::{Binding, Forms, Label, LaidOut, LayoutError, Section, SymbolId};
use crate::{SymbolKind, Visibility};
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
}

/// A part, with the statement that it came from and the `source` of that statement's text.
struct Located {
    part: Part,
    statement: Rc<Statement>,
    source: u32,
    /// Whether the linker may shrink it.
    relaxes: bool,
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
    /// Indices of fragments.
    current: usize,
    previous: usize,
    pushed: Vec<(usize, usize)>,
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
    index: Vec<unwind::Pending>,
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
            previous: 0,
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
            index: Vec::new(),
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
        if self.predicates.is_empty() {
            Ok(())
        } else {
            self.put_off("the text ends before all that a prefix covers".into())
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
        let name = after.name().unwrap_or_default();
        if name.is_empty() && cursor.0.starts_with(b"/*") {
            return Err("the comment does not end".into());
        } else if name == b"." && after.eat("=") {
            *cursor = after;
            self.advance(cursor)?;
        } else if !name.is_empty() && after.eat("=") {
            *cursor = after;
            let index = self.name(&name);
            self.assign(index, cursor)?;
        } else if after.0 == b":" || cursor.0.starts_with(b".") {
            return self.operation(cursor, None, 0);
        } else if !name.is_empty() && after.eat(".req") {
            let register = self.with_registers_named(after.0.trim_ascii(), 0);
            self.register_names.insert(name.to_ascii_lowercase(), register);
            cursor.0 = &[];
        } else if self.register_names.is_empty() {
            let predicate = self.predicates.pop();
            return self.operation(cursor, predicate, 0);
        } else {
            let (predicate, text) = (self.predicates.pop(), self.with_registers_named(cursor.0, name.len()));
            return self.operation(&mut Cursor(&text), predicate, 0);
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
        let outcome = if whole.0.starts_with(b".") {
            *cursor = after;
            let read = self.directive(&String::from_utf8_lossy(&name).to_ascii_lowercase(), whole, cursor);
            read.and_then(|()| cursor.expect_end())
        } else {
            self.instruction(cursor, predicate)
        };
        // A directive that got past its name may have done a part of its work.
        let is_untouched = !whole.0.starts_with(b".") || cursor.0.len() == whole.0.len();
        outcome.or_else(
            |message| if is_untouched && self.pseudo(whole.0, predicate, depth) { Ok(()) } else { Err(message) },
        )
    }

    /// A text with the names of `.req` replaced, except in its first bytes.
    fn with_registers_named(&self, text: &[u8], kept: usize) -> Vec<u8> {
        let is_inside = |byte: &u8| scan::is_word(*byte) || *byte == b'.';
        let words = text[kept..].chunk_by(|one, next| is_inside(one) == is_inside(next));
        let words = words.map(|word| self.register_names.get(&word.to_ascii_lowercase()).map_or(word, Vec::as_slice));
        text[..kept].iter().chain(words.flatten()).copied().collect()
    }

    /// Most statements are like an earlier one, and mean the same unless they use a name.
    fn remembered_readings(
        &mut self,
        text: &mut Cursor,
        predicate: Option<ConditionId>,
    ) -> Result<Rc<[Reading]>, String> {
        const MOST: usize = 1 << 16;
        let context = (predicate, self.processor.now.features);
        if let Some((_, readings)) = self.remembered.get(text.0).filter(|known| known.0 == context) {
            return Ok(readings.clone());
        }
        self.uses_name = false;
        let (whole, readings): (_, Rc<[_]>) = (text.0, self.readings(text, predicate)?.into());
        if !self.uses_name && self.remembered.len() < MOST && readings.iter().all(|it| it.address.is_none()) {
            self.remembered.insert(whole.into(), (context, readings.clone()));
        }
        Ok(readings)
    }

    fn instruction(&mut self, text: &mut Cursor, predicate: Option<ConditionId>) -> Result<(), String> {
        let target = self.target;
        let readings = self.remembered_readings(text, predicate)?;
        let (inst, processor) = (&readings[0].inst, &mut self.processor);
        processor.used = Some(Features(processor.used.unwrap_or_default().0 | processor.now.features.0));
        if let Some(prefix) = target.prefixes.iter().find(|prefix| prefix.instruction == inst.instruction)
            && let Some(condition) = condition_of(target, inst)
        {
            let covered = prefix.covers.iter().rev();
            self.predicates = covered.map(|&same| if same { condition } else { target[condition].inverse }).collect();
        }
        let slots = self.forms.delay_bytes(inst.instruction);
        self.push(Part::Instruction(readings));
        if slots > 0 && target.assembly.fills_slots.is_some_and(|fills| fills.holds(self.processor.now.features)) {
            self.push(Part::Raw(Raw::Code(self.forms.empty_slot_bytes(slots))));
        }
        Ok(())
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
        Located { part, statement: self.statement.clone(), source: self.source, relaxes: self.processor.relaxes() }
    }

    fn push(&mut self, part: Part) {
        self.here = None;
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
            let meaning = self.new_label();
            let index = self.unnamed(meaning);
            *self.here.insert(index)
        })
    }

    fn new_label(&mut self) -> Meaning {
        let label = Label(self.fragments[self.current].label_count);
        self.fragments[self.current].label_count += 1;
        self.push(Part::Label(label));
        Meaning::Label { fragment: self.current, label }
    }

    fn define_here(&mut self, index: usize) -> Result<(), String> {
        let meaning = self.new_label();
        self.define(index, meaning)
    }

    fn define(&mut self, index: usize, meaning: Meaning) -> Result<(), String> {
        match std::mem::replace(&mut self.names[index].meaning, meaning) {
            Meaning::Undefined => Ok(()),
            _ => Err(format!("`{}` is defined twice", self.names[index].text.escape_ascii())),
        }
    }
}
