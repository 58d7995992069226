//! Interrupt handlers that must save what the calling convention leaves to the caller.
//!
//! Their last instruction is taken to read every register. One that is not saved is then live all the way through,
//! so no later pass, and no far jump, takes it for a temporary.

use crate::ir::graph::Graph;
use crate::ir::physical::Function;
use crate::model::Model;
use tdl_tables::RegSet;

/// The units to save beyond those that the handler's instructions write.
pub fn also_written(function: &Function, graph: &Graph, model: &Model, is_large: bool) -> RegSet {
    let mut insts = graph.order.iter().flat_map(|&block| &function[block].insts);
    if !insts.any(|inst| inst.is_call(model)) {
        // A large frame takes a temporary to make.
        let spare =
            model.class(model.word).spillable & (model.volatile - model.units(model.target.frame.link_register));
        return spare.first().filter(|_| is_large).map_or(RegSet::EMPTY, |register| model.units(register));
    }
    let kept_in_part = model
        .handler_registers()
        .iter()
        .filter(|&each| model.saved_type(each, u8::MAX).bits > model.convention.preserved_bits);
    model.volatile | model.target.units(kept_in_part.collect())
}
