//! The letters of the outliner's text.

use crate::model::Fit;
use tdl_tables::RegSet;
use tdlc_machine::Inst;

/// In the place of a token: something that must stay where it is, such as a far branch.
pub const FIXED: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Plain,
    /// It sets the link register, which its `defs` do not say.
    Call,
    /// Control does not come back from it.
    Leave,
    /// To the label so many slots on. It moves only with that label, or with all that lies before it.
    Branch {
        distance: i32,
        always: bool,
    },
    /// It moves only with all the branches that lead to it.
    Label {
        references: u32,
    },
}

/// An instruction in one form.
#[derive(Clone)]
pub struct Token {
    pub inst: Inst,
    pub kind: Kind,
    pub bytes: u32,
    pub cycles: u32,
    /// The size of its entry in a literal pool.
    pub literal_bytes: u32,
    /// Whether its form is one encoding, and so needs nothing to lie after its function.
    pub is_single: bool,
    /// Whether it jumps, even if control comes back as from a plain instruction.
    pub is_transfer: bool,
    pub uses: RegSet,
    pub defs: RegSet,
    /// For a call, the jump to the same place.
    pub as_jump: Option<Box<Fit>>,
    /// For one that uses the stack pointer, what does the same inside a frame.
    pub under_frame: Option<Box<Fit>>,
}

impl Token {
    /// A transfer that touches no register.
    pub fn new(inst: Inst, kind: Kind, bytes: u32) -> Token {
        let (uses, defs) = (RegSet::EMPTY, RegSet::EMPTY);
        let (is_single, is_transfer, as_jump, under_frame) = (true, true, None, None);
        Token {
            inst,
            kind,
            bytes,
            cycles: 1,
            literal_bytes: 0,
            is_single,
            is_transfer,
            uses,
            defs,
            as_jump,
            under_frame,
        }
    }
}
