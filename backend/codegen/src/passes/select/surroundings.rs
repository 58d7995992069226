//! What selection needs to know beyond the function.

use crate::data::Symbols;
use crate::model::Model;
use tdl_tables::RegSet;
use tdlc_machine::SymbolId;

#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub model: &'a Model,
    pub symbols: &'a Symbols,
    pub clobbers_of: &'a dyn Fn(SymbolId) -> Option<RegSet>,
}
