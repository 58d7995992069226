//! Slots that want more alignment than the stack has, and a stack that has less than it should.
//!
//! Such a slot is made larger, and its address is rounded up once on entry. That needs no frame pointer, and costs
//! nothing in the functions that have none.

use crate::ir::lir::{Block, Function, Kind, Node, Slot, Value};
use crate::ir::variables::Term;
use crate::model::{Builder, Model};
use tdl_tables::{Op, Type};

/// Rounds the stack pointer down on entry, if the function asks for that and anything could tell. The frame is then
/// one that grows at run time, so its slots stay in reach.
pub fn realign_stack(function: &mut Function, model: &Model) {
    let Some(align) = function.frame.entry.realignment else { return };
    let sees_stack = |node: &Node| matches!(node.kind, Kind::Call(_) | Kind::Assembly(_) | Kind::ReadRegister(_));
    if !function.nodes.iter().any(sees_stack) {
        return;
    }
    function.frame.growth.dynamic = true;
    function.frame.growth.bounded_bytes += align.saturating_sub(model.word.bytes());
    let rest = function.split_after_parameters();
    let mut builder = Builder::new(function, model);
    let found = builder.push(Kind::ReadRegister(model.stack_pointer()), model.word, &[]);
    let aligned = builder.with_constant(Op::And, found, -i64::from(align));
    builder.push(Kind::WriteRegister(model.stack_pointer()), Type::NONE, &[aligned]);
    function[Block(0)].nodes.extend(rest);
}

pub fn align_slots(function: &mut Function, model: &Model) {
    let stack = model.slot_alignment(&function.frame);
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
                for term in builder.function.frame.variables.iter_mut().flat_map(|variables| &mut variables.terms) {
                    if let Term::Slot { slot: old, offset, .. } = *term
                        && old == slot
                    {
                        *term = Term::Slot { slot: larger, offset, align };
                    }
                }
                let last = builder.slot(larger, (align - stack) as i32);
                builder.with_constant(Op::And, last, -i64::from(align))
            });
            let address = builder.with_constant(Op::Add, start, offset.into());
            builder.function.replace(value, address);
        }
    }
    function[Block(0)].nodes.extend(rest);
}
