//! The machine IR: the target's instructions on virtual registers, still in SSA form.
//!
//! Every mention of a virtual register is an [`Operand`], with the registers that it allows, so the allocator need
//! not know what an instruction is. Values that only have to be *moved* somewhere (arguments, results, inputs of
//! phis, tied inputs) demand no register of their own.

mod print;
mod verify;

use crate::ir::frame::Frame;
use crate::ir::ids::index;
use crate::ir::lir::{Block, Flow, Memory, SlotId};
use smallvec::SmallVec;
use std::ops::Range;
use tdl_tables::{Op, RegSet, Type};
use tdlc_machine::SymbolId;

index! {
    Virtual;
}

/// A way to make a value again from nothing, wherever it is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Remat {
    Constant(i64),
    Symbol(SymbolId, i32),
    /// A symbol that may lie anywhere, so that its whole address must come from the linker.
    Distant(SymbolId, i32),
    Address(SlotId, i32),
    /// A load of an argument that came on the stack, at this offset.
    Argument(Op, i32),
    Undefined,
}

#[derive(Clone, Copy, Debug)]
pub struct VirtualData {
    pub ty: Type,
    /// With one, it may have no definition: it is then made wherever it is moved to.
    pub remat: Option<Remat>,
    /// What following the remat costs.
    pub remat_cost: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Use,
    /// A use that may not share a register with a result.
    LateUse,
    /// Moved, just before the instruction, to the one register allowed; or to its partner's, if it has one.
    Source,
    /// The address that an indirect call goes to. It is moved to an allowed register unless it is in one.
    Callee,
    /// An input of the phi whose operand is its partner. It stands on the last instruction of the predecessor.
    PhiInput,
    Def,
    /// A result that may not share a register with a use.
    EarlyDef,
    /// Moved from the one register allowed, from the instruction's source, or from its remat.
    Destination,
    /// Stands on its block's label.
    Phi,
}

impl Role {
    #[inline]
    pub fn defines(self) -> bool {
        matches!(self, Role::Def | Role::EarlyDef | Role::Destination | Role::Phi)
    }

    #[inline]
    pub fn needs_register(self) -> bool {
        matches!(self, Role::Use | Role::LateUse | Role::Def | Role::EarlyDef)
    }
}

pub const NO_PARTNER: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub allowed: RegSet,
    pub value: Virtual,
    /// Its instruction's index in the function.
    pub inst: u32,
    /// The index of the operand that it is copied to or tied to. A tied [`Role::Use`] may trade places with the
    /// operand that it commutes with.
    pub partner: u32,
    pub role: Role,
    /// Which of the target instruction's operands it is.
    pub place: u8,
}

#[derive(Clone, Copy, Debug)]
pub enum Callee {
    Direct(SymbolId),
    Indirect,
    /// As `Indirect`, but by this instruction.
    Gateway(tdl_tables::InstructionId),
}

#[derive(Clone, Copy, Debug)]
pub enum What {
    /// Starts every block.
    Label,
    /// `smaller` is the mask of the forms that would save `saving` bytes over the one that the operands ensure.
    Code {
        code: tdlc_machine::Inst,
        smaller: u32,
        saving: u8,
    },
    /// A load or store of its one operand, or a store of the zero register.
    Frame {
        op: Op,
        ty: Type,
        slot: SlotId,
        offset: i32,
    },
    /// Nothing but the moves that its operands stand for.
    Moves,
    Call {
        callee: Callee,
        clobbers: RegSet,
        /// Those of them that only carry arguments, and come back unchanged.
        unchanged: RegSet,
    },
    /// An index into [`Function::assemblies`].
    Assembly(u32),
    /// Where a slot's contents begin (true) or cease to matter.
    Lifetime(SlotId, bool),
    /// To the block's one successor, if it has any.
    Jump,
    Return,
    /// `outputs` are the units of its results.
    TailCall {
        callee: Callee,
        clobbers: RegSet,
        outputs: RegSet,
        required: bool,
    },
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub what: What,
    pub operands: Range<u32>,
    pub block: Block,
    pub source: u32,
    pub memory: Memory,
    /// It reads what the instruction before left in the flags or in fixed registers, so as little as possible
    /// should come between them.
    pub glued: bool,
}

/// How a block's last instruction leaves it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Exit {
    /// To the one successor, or nowhere.
    #[default]
    Jump,
    /// To the first successor if the last instruction is taken, and else to the second.
    Branch,
    Table,
    Indirect,
    /// A return or a tail call.
    Leave,
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub insts: Range<u32>,
    pub exit: Exit,
    pub successors: SmallVec<[Block; 2]>,
    /// The chance that a branch is taken.
    pub chance: f32,
    pub is_unrolled: bool,
    pub symbol: Option<SymbolId>,
}

pub struct Function {
    /// Blocks lie here in reverse post-order.
    pub insts: Vec<Inst>,
    /// In the order of their instructions.
    pub operands: Vec<Operand>,
    pub virtuals: Vec<VirtualData>,
    pub blocks: Vec<BlockData>,
    pub flow: Flow,
    pub assemblies: Vec<crate::ir::lir::Assembly>,
    pub frame: Frame,
    /// Whether it makes a call other than a tail call.
    pub calls: bool,
    pub source: u32,
}

impl Function {
    /// Moves the first of each pair of instructions to just before the second, and into its block.
    pub fn move_before(&mut self, moves: &[(u32, u32)]) {
        let mut places: Vec<(u32, bool, u32)> = (0..self.insts.len() as u32).map(|inst| (inst, true, inst)).collect();
        for &(inst, before) in moves {
            places[inst as usize] = (before, false, inst);
            self.insts[inst as usize].block = self.insts[before as usize].block;
        }
        places.sort();
        self.reorder(&places.into_iter().map(|place| place.2).collect::<Vec<_>>());
        for (index, inst) in (0..).zip(&self.insts) {
            let range = &mut self.blocks[inst.block.index()].insts;
            *range = if matches!(inst.what, What::Label) { index } else { range.start }..index + 1;
        }
    }

    /// Puts the instructions in the order of these indices. Each stays in its block.
    pub fn reorder(&mut self, order: &[u32]) {
        let mut moved = vec![NO_PARTNER; self.operands.len()];
        let (mut insts, mut operands) = (Vec::with_capacity(order.len()), Vec::with_capacity(moved.len()));
        for (index, inst) in (0..).zip(order.iter().map(|&old| &self.insts[old as usize])) {
            let first = operands.len() as u32;
            for old in inst.operands.clone() {
                moved[old as usize] = operands.len() as u32;
                operands.push(Operand { inst: index, ..self.operands[old as usize] });
            }
            insts.push(Inst { operands: first..operands.len() as u32, ..inst.clone() });
        }
        operands
            .iter_mut()
            .filter(|it| it.partner != NO_PARTNER)
            .for_each(|it| it.partner = moved[it.partner as usize]);
        (self.insts, self.operands) = (insts, operands);
    }

    #[inline]
    pub fn operands_of(&self, inst: u32) -> &[Operand] {
        let range = &self.insts[inst as usize].operands;
        &self.operands[range.start as usize..range.end as usize]
    }

    #[inline]
    pub fn block_of(&self, operand: &Operand) -> Block {
        self.insts[operand.inst as usize].block
    }
}
