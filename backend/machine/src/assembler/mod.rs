//! Reads assembly by the description's own templates.
//!
//! A [`Reader`] turns text into parts, in one fragment for each section. Once it has seen all labels, [`lower`] hands
//! each fragment to the layout that compiled code goes through, so branches and literal pools work alike in both.
//! Assembling a whole file is writing an [`Object`] that holds nothing but module-level assembly.

mod directive;
mod expression;
mod inline;
mod lower;
mod scan;
mod template;

pub(crate) use expression::Value;
pub(crate) use inline::Inline;
pub(crate) use template::Templates;

use crate::forms::condition_of;
use crate::layout::Raw;
use crate::{Binding, Forms, Label, LaidOut, LayoutError, Object, ObjectError, Section, SymbolId};
use crate::{SymbolKind, Visibility};
use rustc_hash::FxHashMap;
use scan::{Cursor, Statement};
use std::rc::Rc;
use tdl_tables::{ConditionId, Target};
use template::Reading;

/// Marks a symbol that is an index into [`Assembled::names`], since assembly is read without the symbol table.
const NAME_BIT: u32 = 1 << 31;

/// Bounds what `.rept` may make of a text.
const MAX_STATEMENTS: usize = 1 << 22;

pub(crate) fn name_index(symbol: SymbolId) -> Option<usize> {
    (symbol.0 & NAME_BIT != 0).then_some((symbol.0 & !NAME_BIT) as usize)
}

/// What assembly makes, apart from the bytes of the function that it is in.
#[derive(Clone, Debug)]
pub(crate) struct Assembled {
    pub names: Vec<Name>,
    pub fragments: Vec<(Section, LaidOut)>,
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
    Instruction(Vec<Reading>),
    Value(Value, u8),
    Raw(Raw),
}

/// A part, with the statement that it came from and the `source` of that statement's text.
struct Located {
    part: Part,
    statement: Rc<Statement>,
    source: u32,
}

struct Fragment {
    /// None for the function that holds inline assembly.
    section: Option<Section>,
    parts: Vec<Located>,
    label_count: u32,
}

/// The names that a number stands for, looking back and ahead.
#[derive(Default)]
struct Numbered {
    last: Option<usize>,
    next: Option<usize>,
}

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
    statement: Rc<Statement>,
    source: u32,
    /// Whether the first fragment also keeps each statement's text, to be printed.
    keeps_text: bool,
}

/// Reads a module's own assembly, if it has any.
pub(crate) fn assemble_module(object: &Object) -> Result<Option<Assembled>, ObjectError> {
    if object.assembly.trim_ascii().is_empty() {
        return Ok(None);
    }
    let forms = Forms::new(object.subtarget);
    let mut reader = Reader::new(&forms, Section::by_name(b".text"), 0);
    let assembled = reader.read(&object.assembly, 0).and_then(|()| reader.finish());
    assembled.map(Some).map_err(|error| ObjectError::new(error.to_string()))
}

fn error(statement: &Statement, source: u32, message: String) -> LayoutError {
    LayoutError::Assembly {
        source,
        line: statement.line,
        text: String::from_utf8_lossy(&statement.text).into(),
        message,
    }
}

impl<'a> Reader<'a> {
    fn new(forms: &'a Forms, section: Option<Section>, label_count: u32) -> Reader<'a> {
        Reader {
            forms,
            target: forms.subtarget.target,
            names: Vec::new(),
            by_text: FxHashMap::default(),
            numbered: FxHashMap::default(),
            fragments: vec![Fragment { section, parts: Vec::new(), label_count }],
            current: 0,
            previous: 0,
            pushed: Vec::new(),
            predicates: Vec::new(),
            next_is_function: false,
            filled: 0,
            here: None,
            statement: Rc::new(Statement { line: 1, text: Vec::new() }),
            source: 0,
            keeps_text: false,
        }
    }

    fn read(&mut self, text: &[u8], source: u32) -> Result<(), LayoutError> {
        let statements: Vec<_> =
            scan::statements(text, self.target.assembly.comment).into_iter().map(Rc::new).collect();
        // For each open `.rept`: where its body starts, and how many times that is still to be read.
        let (mut repeats, mut next, mut count) = (Vec::<(usize, i64)>::new(), 0, 0);
        self.source = source;
        while let Some(statement) = statements.get(next) {
            (self.statement, next, count) = (statement.clone(), next + 1, count + 1);
            let (mut cursor, skipping) = (Cursor(&statement.text), repeats.last().is_some_and(|it| it.1 <= 0));
            let outcome = if count > MAX_STATEMENTS {
                Err("the repeated text is too long".into())
            } else if cursor.take(b".rept") {
                if skipping { Ok(0) } else { self.constant(&mut cursor) }.map(|times| repeats.push((next, times)))
            } else if statement.text.eq_ignore_ascii_case(b".endr") {
                repeats.pop().ok_or_else(|| "no `.rept` is open".into()).map(|(start, times)| {
                    if times > 1 {
                        repeats.push((start, times - 1));
                        next = start;
                    }
                })
            } else if skipping {
                Ok(())
            } else {
                self.statement(cursor)
            };
            outcome.map_err(|message| error(statement, source, message))?;
        }
        match (repeats.is_empty(), self.predicates.is_empty()) {
            (true, true) => Ok(()),
            (false, _) => Err(error(&self.statement, source, "a `.rept` has no `.endr`".into())),
            (_, false) => Err(error(&self.statement, source, "the text ends before all that a prefix covers".into())),
        }
    }

    fn statement(&mut self, mut cursor: Cursor) -> Result<(), String> {
        let (whole, name) = loop {
            let whole = cursor.skip_space().0;
            let name = cursor.name().unwrap_or_default();
            if name.is_empty() || !cursor.take(b":") {
                break (whole, name);
            }
            self.keep_text(&whole[..whole.len() - cursor.0.len()]);
            self.label(&name)?;
        };
        if whole.is_empty() {
            return Ok(());
        }
        self.keep_text(whole);
        if !name.is_empty() && cursor.eat("=") {
            let index = self.name(&name);
            self.assign(index, &mut cursor)?;
        } else if whole.starts_with(b".") {
            self.directive(&String::from_utf8_lossy(&name).to_ascii_lowercase(), whole, &mut cursor)?;
        } else {
            return self.instruction(Cursor(whole));
        }
        cursor.peek().map_or(Ok(()), |_| Err(format!("unexpected `{}`", String::from_utf8_lossy(cursor.0))))
    }

    fn instruction(&mut self, text: Cursor) -> Result<(), String> {
        let (target, predicate) = (self.target, self.predicates.pop());
        let readings = self.readings(text, predicate)?;
        let inst = &readings[0].inst;
        if let Some(prefix) = target.prefixes.iter().find(|prefix| prefix.instruction == inst.instruction)
            && let Some(condition) = condition_of(target, inst)
        {
            let covered = prefix.covers.iter().rev();
            self.predicates = covered.map(|&same| if same { condition } else { target[condition].inverse }).collect();
        }
        self.push(Part::Instruction(readings));
        Ok(())
    }

    fn label(&mut self, text: &[u8]) -> Result<(), String> {
        if text.iter().all(u8::is_ascii_digit) {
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
            self.fragments[0].parts.push(Located { part, statement: self.statement.clone(), source: self.source });
        }
    }

    fn push(&mut self, part: Part) {
        self.here = None;
        self.fragments[self.current].parts.push(Located {
            part,
            statement: self.statement.clone(),
            source: self.source,
        });
    }

    fn enter(&mut self, section: Section) -> Result<(), String> {
        let found = self.fragments.iter().position(|fragment| fragment.section.as_ref() == Some(&section));
        (self.previous, self.current, self.here) = (self.current, found.unwrap_or(self.fragments.len()), None);
        if found.is_none() {
            self.fragments.push(Fragment { section: Some(section), parts: Vec::new(), label_count: 0 });
        }
        Ok(())
    }

    fn name(&mut self, text: &[u8]) -> usize {
        self.by_text.get(text).copied().unwrap_or_else(|| {
            self.names.push(Name { text: text.into(), ..Name::default() });
            self.by_text.insert(text.to_vec(), self.names.len() - 1);
            self.names.len() - 1
        })
    }

    fn next_numbered(&mut self, digits: &[u8]) -> usize {
        *self.numbered.entry(digits.to_vec()).or_default().next.get_or_insert_with(|| {
            self.names.push(Name::default());
            self.names.len() - 1
        })
    }

    fn here(&mut self) -> usize {
        let is_current = |&index: &usize| matches!(self.names[index].meaning, Meaning::Label { fragment, .. } if fragment == self.current);
        self.here.filter(is_current).unwrap_or_else(|| {
            let meaning = self.new_label();
            self.names.push(Name { meaning, ..Name::default() });
            *self.here.insert(self.names.len() - 1)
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
