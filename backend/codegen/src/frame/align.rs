//! Slots that want more alignment than the stack has.
//!
//! Such a slot is made larger, and its address is rounded up once on entry. That needs no frame pointer, and costs
//! nothing in the functions that have none.

use crate::lir::{Block, Builder, Function, Kind, Slot, Value};
use crate::model::Model;
use tdl_tables::Op;

pub fn align_slots(function: &mut Function, model: &Model) {
    let stack = u32::from(model.convention.stack_alignment);
    let excess = |slot: &Slot| matches!(*slot, Slot::Local { align, .. } if align > stack);
    if !function.frame.slots.iter().any(excess) {
        return;
    }
    let count = function.nodes.len() as u32;
    let rest = function.split_after_parameters();
    let mut builder = Builder::new(function, model);
    let mut aligned: Vec<Option<Value>> = vec![None; builder.function.frame.slots.len()];
    for value in (0..count).map(Value) {
        let Kind::Slot(slot, offset) = builder.function[value].kind else { continue };
        let Slot::Local { bytes, align } = builder.function.frame.slots[slot.index()] else { continue };
        if align > stack {
            let start = *aligned[slot.index()].get_or_insert_with(|| {
                let larger = builder.function.add_slot(bytes.saturating_add((align - stack).into()), stack);
                let last = builder.slot(larger, (align - stack) as i32);
                builder.with_constant(Op::And, last, -i64::from(align))
            });
            let address = builder.with_constant(Op::Add, start, offset.into());
            builder.function.replace(value, address);
        }
    }
    function[Block(0)].nodes.extend(rest);
}
