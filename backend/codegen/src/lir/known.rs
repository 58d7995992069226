//! What is known of the bits of a value.

use tdl_tables::Type;

/// Bits beyond the value's type are in neither mask.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Known {
    pub zeros: u64,
    pub ones: u64,
    /// How many of the top bits are equal; at least one.
    pub sign_bits: u8,
}

impl Known {
    pub fn nothing(_: Type) -> Known {
        Known { zeros: 0, ones: 0, sign_bits: 1 }
    }
}
