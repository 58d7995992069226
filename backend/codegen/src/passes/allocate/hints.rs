//! The registers that a bundle would like, and what is read of an instruction to find them.

use crate::ir::mir::{Function, Inst, What};
use crate::model::Model;
use std::ops::Range;
use tdl_tables::{InstructionId, Op, Reg, RegSet, Role};

/// What hints need of an instruction. They visit instructions in no order, so the whole ones would miss the cache.
pub struct Brief {
    pub operands: Range<u32>,
    /// As in [`What::Code`]; `smaller` is empty for all else.
    pub instruction: InstructionId,
    pub smaller: u32,
    pub saving: u8,
    /// It becomes an access of the frame, or makes a remat.
    pub is_like_spill: bool,
}

impl Brief {
    #[inline]
    pub fn of(function: &Function, inst: &Inst) -> Brief {
        let (instruction, smaller, saving) = match &inst.what {
            What::Code { code, smaller, saving } => (code.instruction, *smaller, *saving),
            _ => (InstructionId(0), 0, 0),
        };
        let is_like_spill = match inst.what {
            What::Frame { .. } => true,
            What::Moves => {
                inst.operands.len() == 1 && function.operands[inst.operands.start as usize].allowed.is_empty()
            }
            _ => false,
        };
        Brief { operands: inst.operands.clone(), instruction, smaller, saving, is_like_spill }
    }
}

/// Two accesses that will become one, which is no longer than their short forms, have nothing to gain by those.
pub fn free_pairs(function: &Function, model: &Model, briefs: &mut [Brief]) {
    let access = |index: usize| {
        let inst = &function.insts[index];
        let What::Code { code, saving: 1.., .. } = inst.what else { return None };
        let Role::Access(access) = model.target[code.instruction].role else { return None };
        let is_whole =
            u32::from(access.bytes) == model.word.bytes() && 1 << inst.memory.align_log2 >= access.bytes.into();
        (is_whole && !inst.memory.volatile && access.update.is_none() && code.reference.is_none()).then_some(())?;
        let base = function.operands_of(index as u32).iter().find(|operand| operand.place == access.base)?.value;
        Some((
            (code.instruction, base),
            if access.store { Op::Store } else { Op::Load },
            code.operands[usize::from(access.offset?)],
        ))
    };
    let mut indices = 1..briefs.len();
    while let Some(second) = indices.next() {
        if let Some((kind, op, one)) = access(second - 1)
            && let Some((_, _, other)) = access(second).filter(|other| other.0 == kind)
            && one.abs_diff(other) == model.word.bytes().into()
            && model
                .pair_bytes(op, model.word, one.min(other))
                .is_some_and(|bytes| bytes <= 2 * model.roles.plain_bytes)
        {
            (briefs[second - 1].smaller, briefs[second].smaller) = (0, 0);
            indices.next();
        }
    }
}

/// Sets of registers, and what a bundle gains by being in each.
#[derive(Default)]
pub struct Hints {
    pub gains: Vec<(RegSet, f32)>,
    /// What one unit of a register's cost per use comes to.
    pub per_use: f32,
}

impl Hints {
    #[inline]
    pub fn add(&mut self, registers: RegSet, gain: f32) {
        /// More distinct hints than this are not worth the time.
        const MOST: usize = 24;
        match self.gains.iter().position(|entry| entry.0 == registers) {
            Some(index) => self.gains[index].1 += gain,
            None if self.gains.len() < MOST && !registers.is_empty() => self.gains.push((registers, gain)),
            None => {}
        }
    }

    /// The registers that some hint names and `current` does not meet.
    pub fn unmet(&self, current: Reg) -> RegSet {
        self.gains.iter().filter(|entry| !entry.0.contains(current)).fold(RegSet::EMPTY, |all, entry| all | entry.0)
    }
}
