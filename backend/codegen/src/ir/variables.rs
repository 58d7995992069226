//! What is noted beside a function so that a debugger can find its variables. Passes add to this and never read it to
//! decide anything, so `-g` cannot change code.
//!
//! An [`Assignment`] says which value a variable has from some place in the input on. A [`Term`] says how to get that
//! value from others that have a [`Name`], and a [`Sighting`] or a [`Join`] says where the allocator has put one of those.

use super::ids::{Block, SlotId};
use smallvec::SmallVec;
use tdl_tables::{Op, Reg, Type};
use tdlc_ir::{InstructionId, MetadataId};
use tdlc_machine::SymbolId;

/// An index into [`Variables::terms`].
pub type TermId = u32;
/// An index into [`Variables::names`].
pub type Name = u32;

/// Tells apart the copies of all of a function's unrolled loops.
pub type CopyId = u32;

/// A value, in as many low bits as its user needs. The others are arbitrary.
#[derive(Clone, Copy, Debug)]
pub enum Term {
    Unknown,
    /// Until selection: this many bits of a node.
    Node(u32, u8),
    Constant(i64),
    Symbol(SymbolId, i32),
    /// A slot's address, first rounded up to `align` if that is more than the stack's alignment, plus an offset.
    Slot {
        slot: SlotId,
        offset: i32,
        align: u32,
    },
    /// These bytes of the arguments on the stack.
    Stacked {
        offset: i32,
        bytes: u8,
    },
    /// The address of the dynamic `alloca` that has this name.
    Allocated(Name),
    /// Wherever a register or a spill slot has it.
    Held(Name),
    /// What a register held on entry, as only the caller can tell.
    Passed(Reg),
    /// An operation on operands of this width.
    Op(Op, u8, [TermId; 2]),
    /// Only in the code of this copy of an unrolled loop's body.
    InCopy(CopyId, TermId),
    /// The first, or failing that the second.
    Either(TermId, TermId),
}

/// What gives a named value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Maker {
    Code,
    Argument(Reg),
    /// The dynamic `alloca` with this source.
    Allocation(u32),
}

/// A value of the input as its parts, the least significant first, each with its width.
pub type Parts = SmallVec<[(TermId, u8); 2]>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum When {
    /// The operand is the variable's address, for as long as nothing else is said.
    Home,
    /// From before this instruction on, the operands give its value.
    From(InstructionId),
    /// From before this instruction on, it is at home again.
    Stored(InstructionId),
}

#[derive(Clone, Debug)]
pub struct Assignment {
    pub variable: MetadataId,
    pub expression: MetadataId,
    pub location: Option<MetadataId>,
    pub when: When,
    pub operands: SmallVec<[Parts; 1]>,
}

/// A register holds a named value before an instruction, or after it.
#[derive(Clone, Copy, Debug)]
pub struct Sighting {
    pub block: Block,
    pub index: u32,
    pub is_after: bool,
    pub register: Reg,
    pub name: Name,
}

/// How a sighting's instruction is known again after the passes that follow allocation: it is number `rank` of the
/// `count` that make this mention.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    pub mention: Mention,
    pub rank: u32,
    pub count: u32,
}

/// An instruction with this source reads or writes a unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mention {
    pub source: u32,
    pub unit: Reg,
    pub writes: bool,
    pub loads: bool,
    pub calls: bool,
}

/// A phi is in a register, or else in a slot, as its block starts.
#[derive(Clone, Copy, Debug)]
pub struct Join {
    pub block: Block,
    pub place: Result<Reg, SlotId>,
    pub name: Name,
}

/// A counter that strength reduction has replaced: the two nodes, what each starts as, and their steps.
#[derive(Clone, Copy, Debug)]
pub struct Replaced {
    pub nodes: [u32; 2],
    pub starts: [u32; 2],
    pub steps: [i64; 2],
}

#[derive(Clone, Debug, Default)]
pub struct Variables {
    pub assignments: Vec<Assignment>,
    pub terms: Vec<Term>,
    pub names: Vec<(Maker, Type)>,
    /// For a node whose upper bits have changed because nothing reads them, how many low ones have not.
    pub exact_bits: rustc_hash::FxHashMap<u32, u8>,
    pub replaced: Vec<Replaced>,
    /// A node of a loop that has been unrolled, and a phi that has its value behind an exit.
    pub passed_on: Vec<[u32; 2]>,
    /// A node of such a loop, and what stands for it in one copy.
    pub copied: Vec<(u32, CopyId, u32)>,
    /// The sources that the copies' instructions have been given, each with the true one.
    pub copy_sources: rustc_hash::FxHashMap<u32, (u32, CopyId)>,
    pub copy_count: CopyId,
    /// The header of each loop whose test has moved to its end, and the test's source. In the input the phis have their
    /// next values by then.
    pub rotated: Vec<(Block, u32)>,
    pub name_of_virtual: Vec<Option<Name>>,
    pub sightings: Vec<Sighting>,
    /// For each of those.
    pub marks: Vec<Option<Mark>>,
    pub joins: Vec<Join>,
    /// The source of an instruction, and another that it now stands for too: that of an equal one, or of where it has moved.
    pub merged: Vec<[u32; 2]>,
    pub makes_tail_calls: bool,
}

impl Variables {
    pub fn add_term(&mut self, term: Term) -> TermId {
        self.terms.push(term);
        self.terms.len() as TermId - 1
    }

    pub fn add_name(&mut self, maker: Maker, ty: Type) -> Name {
        self.names.push((maker, ty));
        self.names.len() as Name - 1
    }

    pub fn limit(&mut self, node: u32, bits: u8) {
        self.exact_bits.entry(node).and_modify(|known| *known = bits.min(*known)).or_insert(bits);
    }
}
