//! From LLVM's IR to the low-level IR.

use crate::error::Result;
use crate::lir::Function;
use crate::model::Model;
use crate::module::Symbols;
use tdlc_ir::{Body, GlobalId, Module};

/// Translates a function into operations on the target's own types, whether or not the target has those operations.
pub fn legalise(_: &Module, _: GlobalId, _: &Body, _: &Model, _: &Symbols) -> Result<Function> {
    unimplemented!()
}

/// Replaces the operations that the target lacks, or has only at a greater cost, by others or by libcalls.
pub fn expand(_: &mut Function, _: &Model, _: &Symbols) -> Result<()> {
    unimplemented!()
}
