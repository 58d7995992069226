//! What the simulation is given of a function.

use super::state::{Holder, Origin};
use crate::ir::frame::KeptRegisters;
use crate::ir::lir::Block;
use crate::ir::physical::{Function, What};
use crate::model::Model;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::hash::{Hash, Hasher};
use tdl_tables::{Guard, Reg, RegSet, Role};
use tdlc_machine::{Inst, Label, Listing, SymbolId};

type Sightings = SmallVec<[(bool, Reg, Origin); 2]>;

/// What the simulation must know of a function that its instructions do not show.
#[derive(Default)]
pub struct Facts {
    /// The units that it writes; none for an outlined function, which may save any.
    pub(super) written: Option<RegSet>,
    pub(super) assembly_writes: RegSet,
    pub(super) kept: Option<KeptRegisters>,
    pub(super) spared: RegSet,
    pub(super) guard: Guard,
    pub(super) base_pointer: Option<Reg>,
    pub(super) has_frame: bool,
    /// The labels that control does not run into, because what is before them never ends. In order.
    pub(super) cut_off: Vec<Label>,
    /// The labels whose address is taken.
    pub(super) taken: Vec<Label>,
    /// The offsets of its spill slots from the stack pointer on entry, in order.
    pub spills: Vec<i64>,
    /// The values that variables need found, and how many bits of each.
    pub followed: Vec<(Origin, u8)>,
    /// The sources of the allocations among those, in order.
    pub allocations: Vec<u32>,
    /// By an instruction's [key](Facts::key): a register holds a value before it, or (if true) after it.
    pub sightings: FxHashMap<Key, Sightings>,
    /// By the same key, the registers with the arguments of a call.
    pub passed: FxHashMap<Key, RegSet>,
    /// What is held at a label.
    pub joins: FxHashMap<Label, Vec<(Holder, Origin)>>,
    /// The values that are out of date from an instruction with this source on.
    pub expiries: FxHashMap<u32, Vec<Origin>>,
}

/// A final instruction, with its source.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Key(u32, Inst);

impl Hash for Key {
    /// Few instructions of one source are alike in so much.
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let Key(source, inst) = self;
        (source, inst.instruction, inst.operands[0] ^ inst.operands[1] << 8 ^ inst.operands[2] << 16).hash(hasher);
    }
}

impl Facts {
    /// Symbols and labels get other numbers on the way.
    pub fn key(source: u32, inst: &Inst) -> Key {
        Key(source, Inst { reference: None, second: None, ..*inst })
    }

    pub fn new(function: &Function, order: &[Block], written: RegSet, frame_bytes: u64, model: &Model) -> Facts {
        let ends = order.windows(2).filter(|pair| function[pair[0]].successors.is_empty());
        let mut cut_off: Vec<Label> = ends.map(|pair| Label(pair[1].0)).collect();
        cut_off.sort_unstable();
        let taken = order.iter().filter(|&&block| function[block].symbol.is_some()).map(|block| Label(block.0));
        let insts = order.iter().filter(|_| !function.assemblies.is_empty()).flat_map(|&block| &function[block].insts);
        let assemblies = insts.filter(|inst| matches!(inst.what, What::Assembly(_)));
        let frame = function.frame.dedicated(model.target) | model.units(model.stack_pointer());
        let units = assemblies.fold(RegSet::EMPTY, |all, inst| all | inst.defs) - frame;
        // A call by a gateway saves and restores registers within its own sequence.
        let insts = order.iter().flat_map(|&block| &function[block].insts).filter_map(|inst| inst.code());
        let mut indirect =
            insts.filter(|code| matches!(model.target[code.instruction].role, Role::CallIndirect { .. }));
        let has_gateway = indirect.any(|code| Some(code.instruction) != model.roles.call_indirect);
        Facts {
            written: Some(if has_gateway { written | model.preserved } else { written }),
            assembly_writes: units.iter().fold(RegSet::EMPTY, |all, unit| all | model.target[unit].overlaps),
            kept: function.frame.entry.kept,
            spared: function.frame.spared,
            guard: function.frame.entry.guard,
            base_pointer: function.frame.base_pointer,
            has_frame: frame_bytes > 0,
            cut_off,
            taken: taken.collect(),
            ..Facts::default()
        }
    }
}

pub struct Subject<'a> {
    pub symbol: SymbolId,
    /// Whether it is an outlined function that finishes those which enter it.
    pub is_tail: bool,
    /// The function that its last instruction runs on into.
    pub runs_into: Option<SymbolId>,
    pub model: &'a Model,
    pub listing: &'a Listing,
    /// None for an outlined function. Those come last, in the order of their symbols.
    pub facts: Option<&'a Facts>,
}
