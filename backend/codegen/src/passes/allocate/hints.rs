//! The registers that a bundle would like, and what is read of an instruction to find them.

use crate::ir::mir::{Function, Inst, What};
use std::ops::Range;
use tdl_tables::{InstructionId, Reg, RegSet};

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
