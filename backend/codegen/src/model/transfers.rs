//! What a call or a tail call takes once the program is linked.
//!
//! A relaxing linker shortens the long form that the compiler writes, so its size says little about what it costs.

use super::{Model, members};
use std::ops::RangeInclusive;
use tdl_tables::{Accepts, Body, Form, Immediate, InstructionId, RegSet, Role};
use tdlc_machine::Inst;

/// Programs whose size matters are taken to be no larger than this.
const PROGRAM_BYTES: i64 = 1 << 18;

#[derive(Clone, Copy)]
pub struct LinkedSize {
    pub bytes: u32,
    /// The size where the callee is no further away than `reach`.
    pub near_bytes: u32,
    pub reach: u32,
}

impl Model {
    fn distance(&self, form: &Form) -> Option<&'static Immediate> {
        let &Accepts::Immediate(id) = form.accepts.first()? else { return None };
        Some(&self.target[id])
    }

    /// `transfer` is available, and its only operand is its callee.
    pub fn linked_size(&self, transfer: InstructionId) -> LinkedSize {
        let (target, features) = (self.target, self.subtarget.features);
        let written = self.forms.of(transfer)[0];
        let relocations = self.distance(written).map_or(&[][..], |distance| distance.relocations);
        let relaxed = target.elf.relaxation.is_some_and(|relaxation| relaxation.requires.holds(features))
            && relocations.iter().any(|&id| target[id].relaxable);
        let whole = u32::from(written.bytes) + self.forms.delay_bytes(transfer);
        let Some(jump) = self.roles.jump.filter(|_| relaxed) else {
            return LinkedSize { bytes: whole, near_bytes: whole, reach: 0 };
        };
        let sizes = |id: InstructionId| {
            let forms = target[id].forms.iter().filter(move |form| form.requires.holds(features));
            forms.filter_map(|form| Some((u32::from(form.bytes), self.distance(form)?.max)))
        };
        let bytes = sizes(jump).find(|size| size.1 >= PROGRAM_BYTES).map_or(whole, |size| size.0.min(whole));
        let shortest =
            sizes(if matches!(target[transfer].role, Role::TailCall { .. }) { jump } else { transfer }).next();
        let (near_bytes, reach) = shortest.filter(|size| size.0 < bytes).unwrap_or((bytes, 0));
        LinkedSize { bytes, near_bytes, reach: reach as u32 }
    }

    /// How far a jump reaches without destroying a register.
    pub fn harmless_jump_reach(&self) -> u64 {
        let forms = self.roles.jump.iter().flat_map(|&jump| self.forms.of(jump));
        let harmless = forms.filter(|form| form.clobbers.is_empty());
        harmless.filter_map(|form| self.distance(form)).map(|distance| distance.max as u64).max().unwrap_or(0)
    }

    /// The distances that each single instruction for a branch or a jump can go, the smallest instruction first.
    pub fn reaches(&self, inst: &Inst) -> impl Iterator<Item = RangeInclusive<i64>> {
        let (label, forms) = match self.target[inst.instruction].role {
            Role::Branch { target, .. } | Role::Jump { target } => (target, self.possible_forms(inst, 0)),
            _ => (0, 0),
        };
        let forms = members(forms).map(|index| self.info(inst.instruction).forms[index].form);
        forms.filter_map(move |form| match (form.body, form.accepts[usize::from(label)]) {
            (Body::Encoded(_), Accepts::Immediate(id)) => Some(self.target[id].min..=self.target[id].max),
            _ => None,
        })
    }

    /// The units that some form of the jump destroys.
    pub fn far_jump_clobbers(&self) -> RegSet {
        self.roles.jump.map_or(RegSet::EMPTY, |jump| self.info(jump).may_clobber)
    }
}
