//! A function on real registers.
//!
//! Straight after allocation, moves, accesses of slots and returns are still abstract; the frame makes them all into
//! the target's instructions. A jump is never an instruction here: it is made once the order of blocks is known.

mod liveness;
mod print;
mod trial;
mod verify;

pub use liveness::Liveness;
pub use trial::{Behaviour, probe};

use crate::ir::frame::Frame;
use crate::ir::graph::ControlFlow;
use crate::ir::ids::indexed;
use crate::ir::lir::{Block, Memory, SlotId};
use crate::ir::mir::{Exit, Remat};
use smallvec::SmallVec;
use tdl_tables::{Op, Reg, RegSet, Type};
use tdlc_machine::SymbolId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    Register(Reg),
    /// A spill slot, which nothing but moves touches.
    Slot(SlotId),
    /// Only ever a source.
    Remat(Remat),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Move {
    pub to: Location,
    pub from: Location,
    pub ty: Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    Symbol(SymbolId),
    Register(Reg),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum What {
    Code(tdlc_machine::Inst),
    Move(Move),
    Frame {
        op: Op,
        ty: Type,
        register: Reg,
        slot: SlotId,
        offset: i32,
    },
    /// An index into [`Function::assemblies`].
    Assembly(u32),
    Return,
    /// `outputs` are the units of its results.
    TailCall {
        callee: Callee,
        outputs: RegSet,
        required: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub what: What,
    /// The units that it reads.
    pub uses: RegSet,
    /// The units that it writes, or destroys whatever its form.
    pub defs: RegSet,
    pub source: u32,
    pub memory: Memory,
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub insts: Vec<Inst>,
    pub exit: Exit,
    pub successors: SmallVec<[Block; 2]>,
    /// The chance that a branch is taken.
    pub chance: f32,
    pub frequency: f32,
    /// Where it ends in the input.
    pub position: u32,
    /// It ends a loop that has been unrolled, or that the source wants left as it is.
    pub is_unrolled: bool,
    pub symbol: Option<SymbolId>,
}

#[derive(Clone)]
pub struct Wrapping {
    /// For each block, whether it runs without the frame.
    pub bare: Vec<bool>,
    /// The blocks that start with the prologue.
    pub entries: SmallVec<[Block; 2]>,
}

#[derive(Clone)]
pub struct Function {
    /// Some may be unreachable.
    pub blocks: Vec<BlockData>,
    pub assemblies: Vec<Box<[u8]>>,
    pub frame: Frame,
    /// For each slot, the slot whose storage it uses: itself, unless their lifetimes let them share.
    pub shared_slots: Vec<SlotId>,
    /// Where the frame is to be made, if not on entry.
    pub wrapping: Option<Wrapping>,
    /// The reachable blocks as they are to be laid out, once that is known.
    pub order: Vec<Block>,
    pub source: u32,
}

indexed!(Function: Block => blocks: BlockData);

impl ControlFlow for Function {
    fn block_count(&self) -> usize {
        self.blocks.len()
    }

    #[inline]
    fn successors(&self, block: Block) -> &[Block] {
        &self[block].successors
    }
}

impl Function {
    /// Whether it uses a slot, or an argument on the stack.
    pub fn has_slots(&self) -> bool {
        self.blocks.iter().flat_map(|data| &data.insts).any(|inst| match inst.what {
            What::Move(each) => each.to.is_in_frame() || each.from.is_in_frame(),
            what => matches!(what, What::Frame { .. }),
        })
    }

    pub fn add_block(&mut self, data: BlockData) -> Block {
        self.blocks.push(data);
        Block(self.blocks.len() as u32 - 1)
    }
}

impl Location {
    pub fn is_in_frame(self) -> bool {
        matches!(self, Location::Slot(_) | Location::Remat(Remat::Address(..) | Remat::Argument(..)))
    }
}

impl BlockData {
    /// The number of instructions before the one that leaves the block, if there is such.
    pub fn body_len(&self) -> usize {
        self.insts.len() - usize::from(self.exit != Exit::Jump)
    }

    /// The chance that it goes on to one of its successors.
    pub fn chance_of(&self, to: Block) -> f32 {
        match self.exit {
            Exit::Branch if self.successors[0] == to => self.chance,
            Exit::Branch => 1.0 - self.chance,
            _ => 1.0 / self.successors.len() as f32,
        }
    }

    pub fn redirect(&mut self, old: Block, new: Block) {
        self.successors.iter_mut().filter(|to| **to == old).for_each(|to| *to = new);
    }
}

impl Inst {
    #[inline]
    pub fn code(&self) -> Option<&tdlc_machine::Inst> {
        if let What::Code(code) = &self.what { Some(code) } else { None }
    }

    /// What is live before it, given what is live after.
    #[inline]
    pub fn live_before(&self, after: RegSet) -> RegSet {
        (after - self.defs) | self.uses
    }

    /// Whether two instructions use registers so that their order matters.
    #[inline]
    pub fn conflicts_with(&self, other: &Inst) -> bool {
        self.defs.intersects(other.uses | other.defs) || other.defs.intersects(self.uses)
    }

    /// Whether it does the same as another, wherever in the source each came from.
    #[inline]
    pub fn same_as(&self, other: &Inst) -> bool {
        self.defs == other.defs && self.what == other.what
    }
}
