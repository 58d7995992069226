//! Joins two instructions into one that does the work of both: two copies, or a zero and the end of a frame.
//!
//! This runs last, as the two may come from different blocks that have since been joined, and as every other pass
//! knows more about the parts than about the whole.

use crate::ir::physical::{Function, Inst};
use crate::ir::{Analyses, Kept};
use crate::model::Model;
use tdl_tables::{Base, Group, Reg, RegSet, Role};

/// How far back the first of the two is looked for.
const REACH: usize = 6;

pub fn run(function: &mut Function, _: &mut Analyses, model: &Model) -> Kept {
    if model.roles.copy_pairs.is_empty() && model.roles.groups.iter().all(|(_, group)| group.zeroes.is_none()) {
        return Kept::All;
    }
    for data in &mut function.blocks {
        let mut out: Vec<Inst> = Vec::with_capacity(data.insts.len());
        for second in std::mem::take(&mut data.insts) {
            let joined = (out.len().saturating_sub(REACH)..out.len()).rev().find_map(|position| {
                let (first, between) = (&out[position], &out[position + 1..]);
                let whole = two_copies(model, first, &second).or_else(|| zero_and_leave(model, first, &second))?;
                let passes = |inst: &Inst| {
                    between
                        .iter()
                        .all(|other| other.code().is_some() && !other.is_call(model) && !other.conflicts_with(inst))
                };
                let place = if passes(first) {
                    out.len() - 1
                } else {
                    (second.is_pure(model) && passes(&second)).then_some(position)?
                };
                let apart = model.bytes_of(first, RegSet::EMPTY) + model.bytes_of(&second, RegSet::EMPTY);
                let made = second.replaced(model, whole);
                let inst = Inst { uses: (made.uses | second.uses) - (first.defs - first.uses), ..made };
                (model.fit(whole, RegSet::ALL)?.bytes < apart).then_some((position, place, inst))
            });
            match joined {
                Some((position, place, inst)) => {
                    out.remove(position);
                    out.insert(place, inst);
                }
                None => out.push(second),
            }
        }
        data.insts = out;
    }
    Kept::Graph
}

/// The destination and the source of a copy between registers of a word.
fn copied(model: &Model, inst: &Inst) -> Option<(Reg, Reg)> {
    let (Role::Copy { to, from }, code) = (inst.role(model), inst.code()?) else { return None };
    let pair = (code.register(to), code.register(from));
    (code.predicate.is_none() && model.target[pair.0].bits == model.word.bits).then_some(pair)
}

fn two_copies(model: &Model, first: &Inst, second: &Inst) -> Option<tdlc_machine::Inst> {
    let (one, other) = (copied(model, first)?, copied(model, second)?);
    // Joined, both read before either writes.
    if first.defs.intersects(second.uses | second.defs) {
        return None;
    }
    let orders = model.roles.copy_pairs.iter().flat_map(|entry| [(entry, [one, other]), (entry, [other, one])]);
    let candidates = orders.filter_map(|(&(instruction, copies), wanted)| {
        let mut inst = tdlc_machine::Inst::new(instruction);
        for (copy, (to, from)) in copies.into_iter().zip(wanted) {
            for (place, register) in [(copy.to, to), (copy.from, from)] {
                match place {
                    Base::Operand(operand) => inst.operands[usize::from(operand)] = register.0.into(),
                    Base::Fixed(fixed) => (fixed == register).then_some(())?,
                }
            }
        }
        Some(inst)
    });
    Some(model.smallest(candidates, RegSet::ALL)?.inst)
}

fn zero_and_leave(model: &Model, first: &Inst, second: &Inst) -> Option<tdlc_machine::Inst> {
    let Role::Group(group @ Group { zeroes: None, .. }) = second.role(model) else { return None };
    let code = first.code().filter(|code| code.predicate.is_none() && code.reference.is_none())?;
    let zeroed = match first.role(model) {
        Role::Constant { to, value } if code.operands[usize::from(value)] == 0 => code.register(to),
        _ => copied(model, first).filter(|copy| Some(copy.1) == model.zero)?.0,
    };
    let twin = model.roles.groups.iter().find(|other| other.1 == Group { zeroes: Some(zeroed), ..group })?;
    Some(tdlc_machine::Inst { instruction: twin.0, ..*second.code()? })
}
