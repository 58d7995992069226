//! What a text has put in one section so far: labels, data, and instructions in all the forms that they may take.

use super::scan::Statement;
use crate::assembled::Value;
use crate::layout::Raw;
use crate::{Inst, Label, Section};
use std::rc::Rc;
use tdl_tables::{ConditionId, Form, RelocationId};

/// A reading of a statement. Its address, if it has one, is not yet known to be a label or a symbol.
#[derive(Clone)]
pub(super) struct Reading {
    pub inst: Inst,
    pub form: &'static Form,
    pub address: Option<(u8, Value)>,
    /// A second one, which is left to the linker.
    pub second: Option<(u8, Value)>,
    /// Whether its literal was written as `=value`, rather than as the place that holds it.
    pub pooled: bool,
    /// Whether it takes a number without a mark for a distance, which some assemblers take for an address.
    pub is_bare_distance: bool,
    /// Whether it takes for a value what another reading might take as it is spelled: a register's name, or `-0`.
    pub is_doubtful: bool,
}

impl Reading {
    pub fn new(inst: Inst, form: &'static Form) -> Reading {
        Reading { inst, form, address: None, second: None, pooled: false, is_bare_distance: false, is_doubtful: false }
    }
}

pub(super) enum Part {
    Label(Label),
    Instruction(Rc<[Reading]>),
    Value(Value, u8),
    Raw(Raw),
    /// Stands for a directive that went into the tables of the function round it, and so is not to be printed.
    Absorbed,
}

impl Part {
    pub fn is_empty(&self) -> bool {
        matches!(self, Part::Label(_) | Part::Absorbed | Part::Raw(Raw::Text(..)))
    }
}

/// A part, with the statement that it came from and the `source` of that statement's text.
pub(super) struct Located {
    pub part: Part,
    pub statement: Rc<Statement>,
    pub source: u32,
    /// Whether the linker may shrink it.
    pub relaxes: bool,
    pub subsection: u32,
}

pub(super) struct Fragment {
    /// None for the function that holds inline assembly.
    pub section: Option<Section>,
    pub parts: Vec<Located>,
    pub label_count: u32,
    /// The name of its first byte, once something has asked for it.
    pub start: Option<usize>,
}

/// A fragment, and the number of a subsection of it.
pub(super) type Position = (usize, u32);

/// A prefix that the assembler has added.
pub(super) struct Implied {
    /// Its index among the parts of the present fragment.
    pub part: usize,
    pub conditions: Vec<ConditionId>,
}

/// A relocation that the text asks for by name, at a label plus an offset.
pub(super) struct Requested {
    pub place: Value,
    pub relocation: RelocationId,
    pub to: Value,
}
