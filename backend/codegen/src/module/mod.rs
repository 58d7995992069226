//! The module as a whole: its symbols and data, and its functions compiled in parallel.

mod symbols;

pub use symbols::Symbols;
