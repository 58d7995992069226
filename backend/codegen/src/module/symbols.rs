//! The symbols that functions refer to. It is shared by the threads that compile them.

use tdlc_ir::{BlockAddressId, GlobalId};
use tdlc_machine::SymbolId;

pub struct Symbols {}

impl Symbols {
    /// Where a global lies: at its own symbol, or at an offset from a base that it shares with others.
    pub fn address(&self, global: GlobalId) -> (SymbolId, i32) {
        (SymbolId(global.0), 0)
    }

    /// A function or variable of the runtime, which the module may or may not declare.
    pub fn runtime(&self, _name: &str) -> SymbolId {
        unimplemented!()
    }

    /// The symbol for a `blockaddress`.
    pub fn block_address(&self, _address: BlockAddressId) -> SymbolId {
        unimplemented!()
    }

    /// A name by which inline assembly can refer to a symbol.
    pub fn assembly_name(&self, _symbol: SymbolId) -> Vec<u8> {
        unimplemented!()
    }

    /// What a symbol's address is known to be a multiple of.
    pub fn alignment(&self, _symbol: SymbolId) -> u32 {
        1
    }
}
