//! What call-frame information says of a stretch of code: where the caller's frame and registers are.

use crate::SymbolId;
use tdl_tables::{Reg, Target};

/// What holds throughout one stretch of code. A column is DWARF's number for a register.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Frame {
    pub return_column: u16,
    pub stack_column: u16,
    /// Whether it starts with no rule, not even that the frame's address is the stack pointer.
    pub is_bare: bool,
    pub is_signal: bool,
    /// The augmentation letter of the key that signs the return address.
    pub key: Option<u8>,
    pub personality: Option<FramePointer>,
    /// The data for the personality routine.
    pub handlers: Option<FramePointer>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FramePointer {
    pub(crate) encoding: gimli::DwEhPe,
    pub(crate) bytes: u8,
    pub(crate) symbol: SymbolId,
}

/// A change in where the caller's frame and registers are. The frame's address is a base register plus an offset.
#[derive(Clone, Debug, PartialEq)]
pub enum FrameRule {
    Base(u16, i64),
    BaseRegister(u16),
    BaseOffset(i64),
    /// Adds to the offset.
    BaseMoved(i64),
    /// At an offset from the frame's address.
    Saved(u16, i64),
    SavedFromBase(u16, i64),
    /// It is the frame's address plus an offset.
    Value(u16, i64),
    In(u16, u16),
    Same(u16),
    Lost(u16),
    /// As on entry.
    Restored(u16),
    Remember,
    Recall,
    /// A part of a rule that is given by its bytes.
    Byte(u8),
}

impl Frame {
    /// None unless the description numbers the stack pointer and the register that brings the return address.
    pub fn new(target: &Target, link: Reg) -> Option<Frame> {
        let (return_column, stack_column) = (target[link].dwarf?, target[target.frame.stack_pointer].dwarf?);
        Some(Frame {
            return_column,
            stack_column,
            is_bare: false,
            is_signal: false,
            key: None,
            personality: None,
            handlers: None,
        })
    }
}

impl FramePointer {
    /// None for an encoding that no relocation gives.
    pub fn new(target: &Target, encoding: u8, symbol: SymbolId) -> Option<FramePointer> {
        let encoding = gimli::DwEhPe(encoding);
        let bytes = match encoding.format() {
            gimli::DW_EH_PE_absptr => target.word().bytes() as u8,
            gimli::DW_EH_PE_udata4 | gimli::DW_EH_PE_sdata4 => 4,
            gimli::DW_EH_PE_udata8 | gimli::DW_EH_PE_sdata8 => 8,
            _ => return None,
        };
        matches!(encoding.application(), gimli::DW_EH_PE_absptr | gimli::DW_EH_PE_pcrel).then_some(FramePointer {
            encoding,
            bytes,
            symbol,
        })
    }
}
