//! A module's symbols, sections and variables.

pub mod anchors;
pub mod initialiser;
pub mod linkage;
pub mod lists;
pub mod mentions;
pub mod position;
pub mod routines;
pub mod sections;
pub mod suffixes;
pub mod symbols;
pub mod tables;
pub mod variables;

pub use symbols::Symbols;
