//! Offsets in code, as addresses in debug information.

use crate::{Object, SymbolId};
use gimli::write::{Address, LineProgram, Range};

/// A function's code, as descriptions refer to it.
#[derive(Clone, Copy)]
pub struct Extent {
    pub symbol: SymbolId,
    pub size: u32,
    /// Whether its offsets are final. An assembler or a relaxing linker may yet change them, so then each needs a symbol.
    pub exact: bool,
    /// Whether they are at least near the truth, which they need not be across assembly that is only passed on.
    pub bounded: bool,
}

impl Extent {
    pub fn address(self, object: &mut Object, offset: u32) -> Address {
        let (place, addend) = if self.exact { (0, offset.into()) } else { (offset, 0) };
        Address::Symbol { symbol: object.place_in(self.symbol, place).0 as usize, addend }
    }

    pub fn range(self, object: &mut Object, start: u32, end: u32) -> Range {
        Range::StartEnd { begin: self.address(object, start), end: self.address(object, end) }
    }

    /// Moves a sequence of lines that began at its start to an offset.
    pub fn advance_lines(self, object: &mut Object, lines: &mut LineProgram, offset: u32) {
        if self.exact {
            lines.row().address_offset = offset.into();
        } else if offset > 0 {
            lines.set_address(self.address(object, offset));
        }
    }

    pub fn end_lines(self, object: &mut Object, lines: &mut LineProgram) {
        self.advance_lines(object, lines, self.size);
        lines.end_sequence(if self.exact { self.size.into() } else { 0 });
    }
}
