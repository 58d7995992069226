//! The low-level IR: SSA over the operations of the tables, in types that the target has registers for.
//!
//! Pointers are word-sized integers. A boolean is 0 or 1 in the model's boolean type. Constants and addresses of
//! symbols and slots *float*: they are in no block, and selection decides where, if anywhere, they get a register.

mod access;
mod alias;
mod bits;
mod clean;
mod flow;
mod insert;
mod known;
mod print;
mod renumber;
mod shared;
mod verify;

pub use super::frame::{INCOMING, OUTGOING, Slot, SlotId};
pub use super::ids::Block;
pub use access::{Access, Base};
pub use alias::{Alias, Object};
pub use bits::{Known, low_mask};
pub use clean::Uses;
pub use flow::Flow;
pub use shared::Shared;

use super::frame::Frame;
use super::ids::{index, indexed};
use smallvec::SmallVec;
use tdl_tables::{ClassId, Op, Reg, RegSet, Type};
use tdlc_machine::SymbolId;

index! {
    /// A node, and its (first) result.
    Value;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Canonical for its type; the bits of a float. Floats.
    Constant(i64),
    /// An address plus an offset. Floats.
    Symbol(SymbolId, i32),
    /// An address in the frame plus an offset. Floats.
    Slot(SlotId, i32),
    /// Any one value of its type, with a register's worth of arbitrary bits. Floats.
    Undefined,
    /// A pure operation. For one with two results, the node is the low one.
    Op(Op),
    /// A pure operation that takes or gives a vector. Memory and calls know a vector only by its register's type.
    Lanes(Op),
    /// A load (`address`) or a store (`value, address`).
    Memory(Op, Memory),
    /// `trap`, `debug_trap` or `fence`.
    Effect(Op),
    /// What this register holds on entry. These come first in the entry block.
    Parameter(Reg),
    /// An index into [`Function::phis`]. These come first in their block.
    Phi(u32),
    /// An index into [`Function::calls`].
    Call(u32),
    /// An index into [`Function::assemblies`].
    Assembly(u32),
    /// The result of this number of its operand: a call, inline assembly, an instruction, or (as 1) an operation with
    /// two results. These directly follow that node.
    Result(u8),
    /// An index into [`Function::instructions`]. The operands are its open inputs in order.
    Instruction(u32),
    /// What a reserved register, such as the stack pointer or the frame pointer, holds now.
    ReadRegister(Reg),
    /// Sets a reserved register to the operand.
    WriteRegister(Reg),
    /// The size of the outgoing area, rounded up to the stack's alignment: a dynamic `alloca` lies that far above the
    /// stack pointer. It becomes a constant once all calls are known.
    OutgoingBytes,
    /// Where a slot's contents begin (true) or cease to matter.
    Lifetime(SlotId, bool),
    /// Replaced by its operand. [`Function::clean`] removes these.
    Alias,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Memory {
    /// The address is a multiple of `1 << align_log2`.
    pub align_log2: u8,
    /// Volatile or atomic: it keeps its width and order, and is never merged or dropped.
    pub volatile: bool,
    /// Nothing writes this memory while the function runs.
    pub invariant: bool,
    pub alias: Alias,
}

/// What the source promises of an integer's upper bits, for a node whose operation does not show it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Extension {
    #[default]
    None,
    /// All but this many low bits are zero.
    Zero(u8),
    /// It is the sign extension of this many low bits.
    Sign(u8),
}

#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub kind: Kind,
    /// [`Type::NONE`] without a value.
    pub ty: Type,
    pub extension: Extension,
    count: u8,
    operands: [Value; 4],
    /// Meaningless for a node that floats.
    pub block: Block,
    /// The byte offset in the input of what it came from.
    pub source: u32,
}

impl Node {
    #[inline]
    pub fn new(kind: Kind, ty: Type, given: &[Value]) -> Node {
        let operands = std::array::from_fn(|index| given.get(index).copied().unwrap_or_default());
        Node { kind, ty, extension: Extension::None, count: given.len() as u8, operands, block: Block(0), source: 0 }
    }

    /// Those of a phi, a call or inline assembly are kept apart.
    #[inline]
    pub fn operands(&self) -> &[Value] {
        &self.operands[..usize::from(self.count).min(4)]
    }

    #[inline]
    pub fn operands_mut(&mut self) -> &mut [Value] {
        &mut self.operands[..usize::from(self.count).min(4)]
    }

    #[inline]
    pub fn operand(&self, index: usize) -> Value {
        self.operands[index]
    }

    #[inline]
    pub fn floats(&self) -> bool {
        matches!(self.kind, Kind::Constant(_) | Kind::Symbol(..) | Kind::Slot(..) | Kind::Undefined)
    }
}

/// Values in the registers that a convention has chosen. Each has a type whose class holds its register.
pub type InRegisters = SmallVec<[(Value, Reg); 4]>;

/// Arguments on the stack are stored to the outgoing slot by nodes before the call, with no other call between.
#[derive(Clone, Debug)]
pub struct Call {
    /// A symbol with no offset is called directly.
    pub callee: Value,
    pub arguments: InRegisters,
    pub results: SmallVec<[(Type, Reg); 2]>,
    /// It has no effect, and is dropped if its results are unused.
    pub pure: bool,
    pub never_returns: bool,
    pub route: Route,
}

/// How a call reaches its callee.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// Directly if it is a symbol, unless all calls are to go through a register.
    Usual,
    Direct,
    Register,
    /// By this instruction, which takes the address in a register.
    Gateway(tdl_tables::InstructionId),
}

/// Inline assembly. Its operands are numbered outputs first, then inputs.
#[derive(Clone, Debug)]
pub struct Assembly {
    pub template: Vec<Fragment>,
    pub outputs: Vec<AssemblyOutput>,
    pub inputs: Vec<AssemblyInput>,
    /// Units that it destroys, flags included.
    pub clobbers: RegSet,
}

#[derive(Clone, Debug)]
pub enum Fragment {
    Text(Vec<u8>),
    /// The register of this operand, named as this class names it.
    Register(usize, ClassId),
}

#[derive(Clone, Copy, Debug)]
pub struct AssemblyOutput {
    pub ty: Type,
    pub registers: RegSet,
    pub early: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct AssemblyInput {
    pub value: Value,
    pub registers: RegSet,
    /// The output whose register it must share.
    pub tied: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub enum Terminator {
    #[default]
    Unreachable,
    Jump(Block),
    /// On a boolean, to the first target if it is 1. `likelihood` is that case's share of 256, if the input says.
    Branch {
        condition: Value,
        targets: [Block; 2],
        likelihood: Option<u8>,
    },
    /// To `targets[index]`, for a word known to be in range.
    Table {
        index: Value,
        targets: Vec<Block>,
    },
    /// To the address of one of these blocks. They have no phis, as nothing can be put on such an edge.
    Indirect {
        address: Value,
        targets: Vec<Block>,
    },
    Return(InRegisters),
    /// A call (an index into [`Function::calls`]) with nothing on the stack, whose results are the function's. Unless
    /// it is `required`, the frame may turn it back into a call and a return, where that is smaller or all there is.
    TailCall {
        call: u32,
        required: bool,
    },
}

impl Terminator {
    /// A block may appear more than once.
    pub fn successors(&self) -> &[Block] {
        match self {
            Terminator::Jump(target) => std::slice::from_ref(target),
            Terminator::Branch { targets, .. } => targets,
            Terminator::Table { targets, .. } | Terminator::Indirect { targets, .. } => targets,
            Terminator::Unreachable | Terminator::Return(_) | Terminator::TailCall { .. } => &[],
        }
    }

    pub fn successors_mut(&mut self) -> &mut [Block] {
        match self {
            Terminator::Jump(target) => std::slice::from_mut(target),
            Terminator::Branch { targets, .. } => targets,
            Terminator::Table { targets, .. } | Terminator::Indirect { targets, .. } => targets,
            Terminator::Unreachable | Terminator::Return(_) | Terminator::TailCall { .. } => &mut [],
        }
    }
}

/// What the source asks of the loop whose latch a block is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unroll {
    #[default]
    Unspecified,
    Disable,
    /// Only without a remainder loop.
    NoRuntime,
    Enable,
    Full,
    Count(u32),
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub nodes: Vec<Value>,
    pub terminator: Terminator,
    /// Of the terminator.
    pub source: u32,
    /// The symbol that stands for its address, if that is taken.
    pub symbol: Option<SymbolId>,
    pub unroll: Unroll,
    /// It calls a function marked `cold`.
    pub cold: bool,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub nodes: Vec<Node>,
    /// Some may be unreachable.
    pub blocks: Vec<BlockData>,
    /// One input for each predecessor, however many edges come from it.
    pub phis: Vec<Vec<(Block, Value)>>,
    pub calls: Vec<Call>,
    pub assemblies: Vec<Assembly>,
    /// Instructions for intrinsics, each with the mask of the register operands that are still open.
    pub instructions: Vec<(tdlc_machine::Inst, u8)>,
    pub frame: Frame,
    /// Of the function's header.
    pub source: u32,
    /// Of each node.
    known: Vec<Known>,
    /// By their kind and type, packed.
    floating: rustc_hash::FxHashMap<(i64, u32), Value>,
}

impl Function {
    /// A function with no blocks yet.
    pub fn new(source: u32) -> Function {
        let frame = Frame::new();
        let (nodes, blocks, phis, calls, assemblies, known, floating) = Default::default();
        Function { instructions: Vec::new(), nodes, blocks, phis, calls, assemblies, frame, source, known, floating }
    }

    /// Makes room for about this many nodes.
    pub fn reserve(&mut self, nodes: usize) {
        self.nodes.reserve(nodes);
        self.known.reserve(nodes);
        self.floating.reserve(nodes / 8);
    }

    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default());
        Block(self.blocks.len() as u32 - 1)
    }

    pub fn add_slot(&mut self, bytes: u64, align: u32) -> SlotId {
        self.frame.slots.push(Slot::Local { bytes, align });
        SlotId(self.frame.slots.len() as u32 - 1)
    }

    /// Adds a node that is in no block's list yet.
    #[inline]
    pub fn add_node(&mut self, node: Node) -> Value {
        self.known.push(self.infer(&node));
        self.nodes.push(node);
        Value(self.nodes.len() as u32 - 1)
    }

    /// The one node of this kind and type, which must be a kind that floats.
    #[inline]
    pub fn floating(&mut self, kind: Kind, ty: Type) -> Value {
        let pair = |high: u32, low: i32| i64::from(high) << 32 | i64::from(low as u32);
        let (payload, tag) = match kind {
            Kind::Constant(constant) => (constant, 0),
            Kind::Symbol(symbol, offset) => (pair(symbol.0, offset), 1),
            Kind::Slot(slot, offset) => (pair(slot.0, offset), 2),
            Kind::Undefined => (0, 3),
            _ => unreachable!("no other kind floats"),
        };
        let key = (payload, u32::from_le_bytes([ty.bits, ty.float.into(), ty.lanes, tag]));
        if let Some(&value) = self.floating.get(&key) {
            return value;
        }
        let value = self.add_node(Node::new(kind, ty, &[]));
        self.floating.insert(key, value);
        value
    }

    #[inline]
    pub fn constant(&self, value: Value) -> Option<i64> {
        match self[value].kind {
            Kind::Constant(constant) => Some(constant),
            _ => None,
        }
    }

    /// The inputs of a phi.
    pub fn inputs(&self, phi: Value) -> &[(Block, Value)] {
        match self[phi].kind {
            Kind::Phi(index) => &self.phis[index as usize],
            _ => &[],
        }
    }

    pub fn inputs_mut(&mut self, phi: Value) -> &mut Vec<(Block, Value)> {
        let Kind::Phi(index) = self[phi].kind else { unreachable!("only a phi has inputs") };
        &mut self.phis[index as usize]
    }

    /// Makes every use of `old` a use of `new`. The caller takes `old` out of its block, or leaves that to cleaning.
    pub fn replace(&mut self, old: Value, new: Value) {
        self.rewrite(old, Kind::Alias, &[new]);
    }

    /// Gives a node another operation or other operands, in place.
    pub fn rewrite(&mut self, value: Value, kind: Kind, operands: &[Value]) {
        let Node { ty, block, source, .. } = self[value];
        self[value] = Node { block, source, ..Node::new(kind, ty, operands) };
    }

    /// The node that a value stands for, past any aliases.
    #[inline]
    pub fn resolve(&self, mut value: Value) -> Value {
        while matches!(self[value].kind, Kind::Alias) {
            value = self[value].operand(0);
        }
        value
    }
}

indexed!(Function: Value => nodes: Node, Block => blocks: BlockData);
