//! A function on real registers.
//!
//! Straight after allocation, moves, accesses of slots and returns are still abstract; the frame makes them all into
//! the target's instructions. A jump is never an instruction here: it is made once the order of blocks is known.

mod liveness;
mod print;

pub use liveness::Liveness;

use crate::ir::frame::Frame;
use crate::ir::graph::Graph;
use crate::ir::lir::{Block, Memory, SlotId, indexed};
use crate::ir::mir::{Exit, Recipe};
use crate::model::{Model, members};
use smallvec::SmallVec;
use tdl_tables::{Op, Reg, RegSet, Role, Type};
use tdlc_machine::SymbolId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    Register(Reg),
    /// A spill slot, which nothing but moves touches.
    Slot(SlotId),
    /// Only ever a source.
    Recipe(Recipe),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Move {
    pub to: Place,
    pub from: Place,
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
    pub symbol: Option<SymbolId>,
}

#[derive(Clone)]
pub struct Function {
    /// Some may be unreachable.
    pub blocks: Vec<BlockData>,
    pub assemblies: Vec<Box<[u8]>>,
    pub frame: Frame,
    /// For each slot, the slot whose storage it uses: itself, unless their lifetimes let them share.
    pub shared_slots: Vec<SlotId>,
    pub source: u32,
}

indexed!(Function: Block => blocks: BlockData);

impl Function {
    pub fn graph(&self) -> Graph {
        Graph::new(self.blocks.len(), |block| &self[block].successors)
    }

    pub fn update_graph(&self, graph: &mut Graph) {
        graph.update(self.blocks.len(), |block| &self[block].successors);
    }

    pub fn add_block(&mut self, data: BlockData) -> Block {
        self.blocks.push(data);
        Block(self.blocks.len() as u32 - 1)
    }
}

impl BlockData {
    /// The number of instructions before the one that leaves the block, if there is such.
    pub fn body_len(&self) -> usize {
        self.insts.len() - usize::from(self.exit != Exit::Jump)
    }

    pub fn redirect(&mut self, old: Block, new: Block) {
        self.successors.iter_mut().filter(|to| **to == old).for_each(|to| *to = new);
    }
}

impl Inst {
    /// A target instruction, with the registers that its operands and its meaning name.
    #[inline]
    pub fn new(model: &Model, code: tdlc_machine::Inst, source: u32) -> Inst {
        let (instruction, info) = (&model.target[code.instruction], model.info(code.instruction));
        let units = |mask: u8| {
            members(mask.into()).fold(RegSet::EMPTY, |all, index| all | model.units(code.register(index as u8)))
        };
        let (mut uses, mut defs) = (instruction.reads | units(info.inputs), instruction.writes | units(info.outputs));
        if let Some(operand) = info.condition {
            uses = (uses - model.flags) | model.target.conditions[code.operands[usize::from(operand)] as usize].reads;
        }
        if let Some(list) = info.list {
            let stores = matches!(instruction.role, Role::Multiple(multiple) if multiple.store);
            *if stores { &mut uses } else { &mut defs } |= model.target.units(model.list_registers(&code, list));
        }
        if info.has_label {
            // Layout picks its form. If that needs a register, it says so.
            defs |= info.may_clobber & model.flags;
        } else if info.always_clobbers {
            defs |= if code.predicate.is_none() { info.may_clobber } else { RegSet::EMPTY };
        } else if code.predicate.is_none() && model.forms.smallest(&code, RegSet::ALL).is_none() {
            defs |= model.forms.smallest(&code, RegSet::EMPTY).map_or(info.may_clobber, |form| form.clobbers);
        }
        if let Some(condition) = code.predicate {
            uses |= defs | model.target[condition].reads;
        }
        let constant = model.zero.map_or(RegSet::EMPTY, RegSet::of);
        Inst { what: What::Code(code), uses: uses - constant, defs: defs - constant, source, memory: Memory::default() }
    }

    #[inline]
    pub fn of_move(model: &Model, each: Move, source: u32) -> Inst {
        let units =
            |place: Place| if let Place::Register(register) = place { model.units(register) } else { RegSet::EMPTY };
        Inst { what: What::Move(each), uses: units(each.from), defs: units(each.to), source, memory: Memory::default() }
    }

    /// Another target instruction in its place.
    #[inline]
    pub fn replaced(&self, model: &Model, code: tdlc_machine::Inst) -> Inst {
        Inst { memory: self.memory, ..Inst::new(model, code, self.source) }
    }

    #[inline]
    pub fn code(&self) -> Option<&tdlc_machine::Inst> {
        if let What::Code(code) = &self.what { Some(code) } else { None }
    }

    #[inline]
    pub fn role(&self, model: &Model) -> Role {
        self.code().map_or(Role::Other, |code| model.target[code.instruction].role)
    }

    #[inline]
    pub fn is_call(&self, model: &Model) -> bool {
        matches!(self.role(model), Role::Call { .. } | Role::CallIndirect { .. })
    }

    /// What is live before it, given what is live after.
    #[inline]
    pub fn live_before(&self, after: RegSet) -> RegSet {
        (after - self.defs) | self.uses
    }

    /// Whether it does nothing but write registers, perhaps from memory.
    #[inline]
    pub fn is_pure(&self, model: &Model) -> bool {
        !self.memory.volatile
            && match &self.what {
                What::Code(code) => {
                    let effects = model.target[code.instruction].effects;
                    !(effects.stores || effects.jumps || effects.opaque)
                }
                What::Move(each) => matches!(each.to, Place::Register(_)),
                What::Frame { op, .. } => op.is_load(),
                What::Assembly(_) | What::Return | What::TailCall { .. } => false,
            }
    }

    #[inline]
    pub fn reads_memory(&self, model: &Model) -> bool {
        match &self.what {
            What::Code(code) => model.target[code.instruction].effects.loads,
            What::Move(each) => matches!(each.from, Place::Slot(_)),
            _ => true,
        }
    }

    /// Whether it does the same as another, wherever in the source each came from.
    #[inline]
    pub fn same_as(&self, other: &Inst) -> bool {
        self.defs == other.defs && self.what == other.what
    }
}

impl Model {
    /// A call, or with `tail` a jump, to a callee.
    pub fn call(&self, callee: Callee, tail: bool) -> Option<tdlc_machine::Inst> {
        let roles = &self.roles;
        Some(match callee {
            Callee::Symbol(symbol) => Model::transfer(
                if tail { roles.tail_call } else { roles.call }?,
                tdlc_machine::Referent::Symbol(symbol),
            ),
            Callee::Register(register) => {
                let mut code = tdlc_machine::Inst::new(if tail { roles.jump_indirect } else { roles.call_indirect }?);
                code.operands[0] = register.0.into();
                code
            }
        })
    }
}
