//! Where the variables of the debug information are, while a function is being compiled.

use super::ids::SlotId;
use tdl_tables::Reg;
use tdlc_ir::MetadataId;

/// Where a value of the IR is, while slots have no offsets yet.
#[derive(Clone, Copy, Debug)]
pub enum Storage {
    /// It is a slot's address, first rounded up to `align` if that is more than the stack's alignment, plus an offset.
    Slot { slot: SlotId, offset: i32, align: u32 },
    /// It is this many bits of what a register holds on entry.
    Register(Reg, u8),
    /// It is an argument at this offset on the stack.
    Stacked(i32),
    /// It is the address of the dynamic `alloca` with this source.
    Allocation(u32),
}

/// A variable, or a fragment of one, and the value that is it or its address.
#[derive(Clone, Copy, Debug)]
pub struct Declared<H = Storage> {
    pub variable: MetadataId,
    pub expression: MetadataId,
    pub location: Option<MetadataId>,
    pub storage: Option<H>,
    pub is_address: bool,
}
