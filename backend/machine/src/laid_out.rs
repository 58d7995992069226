//! What layout makes of a function.

use crate::assembled::{Assembled, name_index};
use crate::print::{Hole, Text};
use crate::{Label, SymbolId};
use std::fmt;
use tdl_tables::{RegSet, RelocationId};

/// The kind of file that a function is laid out for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    Object,
    /// Also prints the function. Inline assembly that the description cannot read is passed on, with its size
    /// overestimated.
    Assembly,
    /// Assembly with a [`Trace`](crate::Trace) before each instruction.
    Traced,
}

/// A function as bytes. Offsets count from its start. It holds no symbol's name, so layout needs no symbol table.
#[derive(Clone, Debug, Default)]
pub struct LaidOut {
    /// The CPU and the features that it was laid out for.
    pub processor: (&'static str, tdl_tables::Features),
    /// Instructions, literal pools and inline jump tables.
    pub code: Block,
    /// Jump tables that belong in read-only data; most often empty.
    pub tables: Block,
    /// Where the code changes between instructions and data, in order.
    pub mappings: Vec<(u32, Mapping)>,
    /// The offset of each [`Label`].
    pub labels: Vec<u32>,
    /// The offset and the `source` of each instruction that has a relocation or is followed by a pool with one, in order.
    pub sources: Vec<(u32, u32)>,
    /// The cycles of every instruction, counted once.
    pub cycles: u32,
    /// If [`Forms::listing`](crate::Forms::listing) has asked for it.
    pub listing: Option<Box<crate::Listing>>,
    /// Its entries in the unwind index, in order; layout makes none.
    pub index: Vec<crate::IndexEntry>,
    pub(crate) label_symbols: Vec<(Label, SymbolId)>,
    /// Of the code, and of the out-of-line tables.
    pub(crate) text: Option<Box<[Text; 2]>>,
    pub(crate) has_assembly: bool,
    /// What inline assembly makes besides bytes of this function.
    pub(crate) assembled: Option<Box<Assembled<LaidOut>>>,
}

/// Bytes that stay together in a section.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub bytes: Vec<u8>,
    pub alignment: u32,
    /// In order of offset.
    pub relocations: Vec<Fixup>,
    pub(crate) differences: Vec<Difference>,
}

/// A datum, `plus - minus + addend`, that is known only once sections are placed, if then.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Difference {
    pub offset: u32,
    pub plus: FixupTarget,
    pub minus: FixupTarget,
    pub addend: i64,
    pub bytes: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mapping {
    Code,
    Data,
}

/// A relocation in a [`Block`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fixup {
    pub offset: u32,
    pub relocation: RelocationId,
    pub place: FixupTarget,
    pub addend: i64,
    /// The size of the datum that it fills, or zero in an instruction.
    pub data_bytes: u8,
}

/// What a relocation refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FixupTarget {
    /// It only marks its offset for the linker.
    Nothing,
    Symbol(SymbolId),
    /// An offset in [`LaidOut::code`].
    Code(u32),
    /// An offset in [`LaidOut::tables`].
    Tables(u32),
}

impl LaidOut {
    /// In bytes, with pools and inline tables.
    pub fn size(&self) -> u32 {
        self.code.bytes.len() as u32
    }

    pub fn alignment(&self) -> u32 {
        self.code.alignment
    }

    /// Whether a pool or a table lies among its instructions or after them.
    pub fn has_data(&self) -> bool {
        self.mappings.iter().any(|mapping| mapping.1 == Mapping::Data)
    }

    pub fn offset_of(&self, label: Label) -> u32 {
        self.labels[label.0 as usize]
    }

    /// The call-frame rules that its inline assembly states, with their offsets.
    pub fn stated_rules(&self) -> Vec<(u32, crate::FrameRule)> {
        let rules = self.assembled.iter().flat_map(|assembled| &assembled.frames.inline_rules);
        rules.map(|(label, rule)| (self.offset_of(*label), rule.clone())).collect()
    }

    /// Sets its entries in the unwind index, which first undo what its inline assembly says that it has done.
    pub fn set_index(&mut self, entries: Vec<crate::IndexEntry>) {
        self.index = entries;
        let Some(stated) = self.assembled.as_ref().and_then(|assembled| assembled.opcodes.as_ref()) else { return };
        for entry in &mut self.index {
            entry.opcodes = stated.as_deref().zip(entry.opcodes.as_deref()).map(|(first, then)| [first, then].concat());
        }
    }

    /// What there is to say of its inline assembly.
    pub fn warnings(&self) -> &[String] {
        self.assembled.as_ref().map_or(&[], |assembled| &assembled.warnings)
    }

    /// Replaces every symbol, for a caller whose threads number some symbols by themselves.
    pub fn rename_symbols(&mut self, mut rename: impl FnMut(SymbolId) -> SymbolId) {
        for fixup in self.code.relocations.iter_mut().chain(&mut self.tables.relocations) {
            if let FixupTarget::Symbol(symbol) = &mut fixup.place
                && name_index(*symbol).is_none()
            {
                *symbol = rename(*symbol);
            }
        }
        for (_, hole) in self.text.iter_mut().flat_map(|texts| texts.iter_mut()).flat_map(|text| &mut text.holes) {
            if let Hole::Symbol(symbol) = hole {
                *symbol = rename(*symbol);
            }
        }
        for (_, symbol) in &mut self.label_symbols {
            *symbol = rename(*symbol);
        }
    }
}

/// Each names the `source` of the item at fault.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LayoutError {
    /// Only a form that clobbers these live units reaches. Compile the function again with them kept free.
    NeedsRegisters { source: u32, units: RegSet },
    /// No form fits or reaches.
    Invalid { source: u32, message: String },
    /// The check of control flow has found a fault in layout itself.
    Broken { source: u32, fault: &'static str },
    /// A mistake in inline assembly, on this line of it (from 1), which reads `text`.
    Assembly { source: u32, line: u32, text: String, message: String },
}

impl LayoutError {
    pub fn source_offset(&self) -> u32 {
        match *self {
            LayoutError::NeedsRegisters { source, .. }
            | LayoutError::Invalid { source, .. }
            | LayoutError::Broken { source, .. }
            | LayoutError::Assembly { source, .. } => source,
        }
    }
}

impl fmt::Display for LayoutError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            LayoutError::NeedsRegisters { .. } => out.write_str("a far branch needs a register that is in use"),
            LayoutError::Invalid { message, .. } => out.write_str(message),
            LayoutError::Broken { fault, .. } => write!(out, "internal error in layout: {fault}"),
            LayoutError::Assembly { line, text, message, .. } => {
                write!(out, "{message}, in line {line} of the assembly: `{text}`")
            }
        }
    }
}

impl std::error::Error for LayoutError {}
