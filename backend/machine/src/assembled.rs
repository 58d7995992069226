//! What the assembler makes of a text, for the writers of files: its names, its sections, and what its directives say
//! of frames and lines.

use crate::{Binding, Frame, FrameRule, Label, Section, SymbolId, SymbolKind, Visibility};
use std::collections::BTreeMap;
use tdl_tables::ModifierId;

/// Marks a symbol that is an index into [`Assembled::names`], since assembly is read without the symbol table.
pub(crate) const NAME_BIT: u32 = 1 << 31;

pub(crate) fn name_index(symbol: SymbolId) -> Option<usize> {
    (symbol.0 & NAME_BIT != 0).then_some((symbol.0 & !NAME_BIT) as usize)
}

pub(crate) fn symbol_of(name: usize) -> SymbolId {
    SymbolId(NAME_BIT | name as u32)
}

/// What assembly makes, apart from the bytes of the function that it is in. `Code` is that of a section.
#[derive(Clone, Debug, Default)]
pub(crate) struct Assembled<Code> {
    pub names: Vec<Name>,
    pub fragments: Vec<(Section, Code)>,
    /// The build attributes that it states.
    pub attributes: Vec<(u32, Attribute)>,
    /// Whether it is all of an object, with no compiled code beside it.
    pub is_file: bool,
    /// Of inline assembly.
    pub warnings: Vec<String>,
    pub frames: Frames,
    pub lines: Lines,
    /// What inline assembly adds to its function's entries in the unwind index; none inside if it cannot be unwound.
    pub opcodes: Option<Option<Vec<u8>>>,
    /// As [`Object::handled`](crate::Object::handled), by names.
    pub handled: Vec<[usize; 3]>,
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
    pub ordinal: u32,
    /// Whether an expression used it before it had a meaning.
    pub is_used_early: bool,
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

/// `(plus - minus + addend) / divisor`, where `plus` and `minus` are indices of names; or a part of an address.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Value {
    pub plus: Option<usize>,
    pub minus: Option<usize>,
    pub addend: i64,
    pub divisor: i64,
    pub modifier: Option<ModifierId>,
}

impl Value {
    pub fn number(addend: i64) -> Value {
        Value { plus: None, minus: None, addend, divisor: 1, modifier: None }
    }

    pub fn name(index: usize) -> Value {
        Value { plus: Some(index), ..Value::number(0) }
    }

    pub fn constant(self) -> Option<i64> {
        (self.plus.is_none() && self.minus.is_none() && self.modifier.is_none()).then_some(self.addend)
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Attribute {
    Number(u32),
    Text(String),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Frames {
    pub described: Vec<Described>,
    /// Whether they go in `.eh_frame`, and in `.debug_frame`, if the text says.
    pub sections: Option<(bool, bool)>,
    /// Those of the function that holds inline assembly.
    pub inline_rules: Vec<(Label, FrameRule)>,
}

#[derive(Clone, Debug)]
pub(crate) struct Described {
    pub fragment: usize,
    /// The name of its first byte.
    pub start: usize,
    pub end: Option<Label>,
    pub frame: Frame,
    pub rules: Vec<(Label, FrameRule)>,
}

/// A folder, which may be empty, and a name.
pub(crate) type File = (Vec<u8>, Vec<u8>);

#[derive(Clone, Debug, Default)]
pub(crate) struct Lines {
    /// The text itself, for as long as its own lines are wanted.
    pub source: Option<File>,
    pub files: BTreeMap<u16, File>,
    /// By the name of a fragment's first byte.
    pub rows: BTreeMap<usize, Vec<(Label, Row)>>,
    /// Whether rows lie inside a statement, as `is_stmt 0` says until it is taken back.
    pub in_statement: bool,
    /// How many rows there are at the present address.
    pub views: i64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Row {
    pub file: u16,
    pub line: u32,
    pub column: u32,
    pub discriminator: u32,
    pub instruction_set: u32,
    pub is_statement: bool,
    pub starts_block: bool,
    pub ends_prologue: bool,
    pub starts_epilogue: bool,
}
