//! Machine instructions as text and bits.

mod code;

pub use code::*;
