//! Functions that keep more than C's convention does: interrupt handlers, and those of a convention such as
//! `preserve_most`.
//!
//! Their last instruction is taken to read every register that they keep. One that is not saved is then live all the
//! way through, so no later pass, and no far jump, takes it for a temporary.

use crate::error::{Error, Result};
use crate::ir::frame::KeptRegisters;
use crate::ir::graph::Graph;
use crate::ir::physical::{Function, Inst, What};
use crate::model::Model;
use tdl_tables::{InstructionId, Reg, RegSet, Role};

/// A register outside every class, which reaches the stack by way of another.
#[derive(Clone, Copy)]
pub struct Special {
    pub register: Reg,
    pub read: InstructionId,
    pub write: InstructionId,
}

fn insts<'f>(function: &'f Function, graph: &'f Graph) -> impl Iterator<Item = &'f Inst> {
    graph.order.iter().flat_map(|&block| &function[block].insts)
}

/// A register in which the prologue may work once it has saved it.
pub fn temporary(model: &Model) -> Option<Reg> {
    (model.class(model.word).spillable & (model.volatile - model.link)).first()
}

/// The units that the function's calls may change, of those that it keeps.
pub fn changed_by_calls(function: &Function, graph: &Graph, model: &Model, kept: KeptRegisters) -> RegSet {
    if !insts(function, graph).any(|inst| inst.is_call(model)) {
        return RegSet::EMPTY;
    }
    let in_part =
        kept.registers.iter().filter(|&each| model.saved_type(each, kept.bits).bits > model.convention.preserved_bits);
    model.volatile | model.scratch_units() | model.target.units(in_part.collect())
}

/// The registers outside every class that an interrupt handler must save, if it changes these units.
pub fn specials(function: &Function, graph: &Graph, model: &Model, mut written: RegSet) -> Result<Vec<Special>> {
    // What comes before its prologue may have saved some.
    written -= function.frame.entry.guard.signing.map_or(RegSet::EMPTY, |(enter, _)| model.target[enter].reads);
    let scratch = model.scratch_units() - model.target.units(model.handler_registers());
    // Assembly that computes in another class may change that unit's status without saying so.
    let other_classes = model.allocatable - model.target.units(model.class(model.word).allocatable);
    if insts(function, graph).any(|inst| matches!(inst.what, What::Assembly(_)) && inst.defs.intersects(other_classes))
    {
        written |= scratch;
    }
    let roles = || {
        let all = (0..).map(InstructionId).zip(model.target.instructions);
        all.filter(|(id, _)| !model.forms.of(*id).is_empty()).map(|(id, instruction)| (id, instruction.role))
    };
    let (mut specials, mut left) = (Vec::new(), written - model.allocatable - model.flags);
    for (read, role) in roles() {
        if let Role::ReadRegister { register } = role
            && model.units(register).intersects(left & (scratch | (RegSet::ALL - model.subtarget.reserved())))
            && let Some((write, _)) = roles().find(|other| other.1 == Role::WriteRegister { register })
        {
            specials.push(Special { register, read, write });
            left -= model.units(register);
        }
    }
    let Some(lost) = (left & scratch).first() else { return Ok(specials) };
    let message = format!(
        "this interrupt handler may change `{}`, and the description has no instructions that copy it to and from a \
         register of a class",
        model.target[lost].name
    );
    Err(Error::new(function.source, message))
}
