//! Instruction selection: from the low-level IR to the machine IR.
//!
//! A forward pass finds the cheapest rule for each node, given those of its operands. A backward pass then emits the
//! rules of the nodes that are still needed once others have been folded away. Last, the constants and addresses that
//! need registers get their definitions.

mod addresses;
mod branches;
mod context;
mod control;
mod cover;
mod emit;
mod explain;
mod matcher;
mod place;
mod sink;

pub use addresses::{insert, shape_addresses};
pub use branches::make_branches;
pub use context::covered_in_context;
pub use explain::{Decision, Findings, Inquiry, explain};
pub use sink::sink;

use crate::data::Symbols;
use crate::error::Result;
use crate::ir::frame::FramePointer;
use crate::ir::lir::{Flow, Function, Uses};
use crate::ir::mir;
use crate::model::Model;
use tdl_tables::RegSet;
use tdlc_machine::SymbolId;

/// What selection needs to know of the rest of the module.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub model: &'a Model,
    pub symbols: &'a Symbols,
    pub clobbers_of: &'a dyn Fn(SymbolId) -> Option<RegSet>,
}

/// The function must be clean, with only native operations and with its branches made.
pub fn select(function: Function, uses: &Uses, flow: Flow, surroundings: Surroundings) -> Result<mir::Function> {
    let emitted = emit::emit(&cover::Cover::new(&function, uses, &flow, surroundings))?;
    let mut function = place::finish(emitted, function, flow, surroundings.model);
    if function.frame.pointer == FramePointer::UnlessLeaf && function.calls {
        function.frame.pointer = FramePointer::Kept;
    }
    Ok(function)
}
