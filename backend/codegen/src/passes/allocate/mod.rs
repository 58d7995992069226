//! Register allocation.
//!
//! Values that are better in one register (a phi and its inputs, a tied result and its input) are joined into
//! *bundles*. Bundles take registers greedily, the most valuable first, and a denser one may evict lighter ones. A bundle
//! left without a register gets a *home* (a stack slot, or its recipe) and a register only at the instructions that
//! need one; those *pieces* are then joined wherever a register happens to be free between them. A last sweep moves
//! bundles to registers that allow smaller forms or spare a copy.
//!
//! Instruction `i` reads at point `2i` and writes at point `2i + 1`. Moves go in the gap before an instruction.

mod assign;
mod check;
mod coalesce;
mod homes;
mod liveness;
mod occupancy;
mod parallel;
mod price;
mod recolour;
mod rewrite;
mod slots;
mod split;
mod transitions;

use crate::error::Result;
use crate::ir::graph::{Graph, Groups};
use crate::ir::lir::Block;
use crate::ir::mir::{Function, Operand, Recipe, Role, What};
use crate::ir::physical::{self, Place};
use crate::model::{Class, Model};
use occupancy::Occupancy;
use smallvec::SmallVec;
use tdl_tables::{Reg, RegSet, Type};

/// The points from `start` up to `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Segment {
    start: u32,
    end: u32,
}

type Segments = SmallVec<[Segment; 2]>;
type BundleId = u32;
const NO_BUNDLE: BundleId = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    /// All of a value's life.
    Whole,
    /// A whole bundle that lives at its home, apart from its pieces.
    Split,
    /// A piece that covers a stretch of frequent code, and competes with whole bundles.
    Region,
    /// A piece that covers one instruction, and must have a register.
    Minimal,
    /// A piece made of minimal ones.
    Joined,
    /// Merged into another, or given up.
    Gone,
}

struct Bundle {
    /// Sorted and disjoint.
    segments: Segments,
    /// Its operands in the order of their points, without the inputs that its own phis take from it.
    sites: SmallVec<[u32; 4]>,
    ty: Type,
    allowed: RegSet,
    stage: Stage,
    /// The whole bundle that it is, or is a piece of.
    root: BundleId,
    /// What a register saves, in all and for each point that it is held.
    benefit: f32,
    density: f32,
    /// For a whole bundle, how to make its value again.
    recipe: Option<(Recipe, f32)>,
    /// For one that is split, an index into [`Allocator::splits`].
    split: u32,
}

#[derive(Default)]
struct Split {
    home: Option<Place>,
    pieces: Vec<BundleId>,
}

struct Allocator<'a> {
    function: &'a Function,
    model: &'a Model,
    /// Registers that this function may not allocate.
    withheld: RegSet,
    bundles: Vec<Bundle>,
    splits: Vec<Split>,
    /// The register of each bundle, and the block of each instruction. They are read far more often than the rest.
    registers: Vec<Option<Reg>>,
    blocks: Vec<Block>,
    briefs: Vec<price::Brief>,
    /// The whole bundle of each virtual register.
    root_of: Vec<BundleId>,
    /// The bundle or piece in whose register each operand is; none if it is at its home.
    owner: Vec<BundleId>,
    /// For each phi operand, its inputs.
    phi_inputs: Groups<u32>,
    occupancy: Occupancy,
    /// What a cycle costs in each block.
    cycle_cost: Vec<f32>,
    /// The units that the prologue will save anyway.
    saved: RegSet,
    /// What the first use of each register would add to the prologue and epilogue.
    save_cost: std::sync::Arc<[f32]>,
    /// The registers for which that is more than nothing.
    costly: RegSet,
    frame: crate::ir::frame::Frame,
    room: split::Room,
}

/// `withheld` are units that must be left alone. With `verify`, the result is checked.
pub fn allocate(
    function: Function,
    model: &Model,
    withheld: RegSet,
    verify: bool,
) -> Result<(physical::Function, Graph)> {
    let mut allocator = Allocator::new(&function, model, withheld);
    allocator.make_bundles();
    allocator.assign_all()?;
    if model.optimise {
        allocator.join_all_pieces();
        allocator.recolour();
    }
    allocator.choose_homes();
    let (result, trace) = allocator.rewrite(verify);
    if let Some(trace) = trace {
        check::check(&function, model, &trace)?;
    }
    let mut graph = function.flow.graph;
    result.update_graph(&mut graph);
    Ok((result, graph))
}

impl<'a> Allocator<'a> {
    fn new(function: &'a Function, model: &'a Model, withheld: RegSet) -> Allocator<'a> {
        let mut occupancy = Occupancy::new(model, 2 * function.insts.len());
        let (mut blocks, mut briefs) =
            (Vec::with_capacity(function.insts.len()), Vec::with_capacity(function.insts.len()));
        for (index, inst) in function.insts.iter().enumerate() {
            blocks.push(inst.block);
            briefs.push(price::Brief::of(function, inst));
            let clobbers = match inst.what {
                What::Call { clobbers, .. } => clobbers,
                What::Assembly(assembly) => function.assemblies[assembly as usize].clobbers,
                What::Code { code, .. } => {
                    let info = model.info(code.instruction);
                    model.target[code.instruction].writes
                        | if info.has_label { RegSet::EMPTY } else { info.may_clobber }
                }
                _ => continue,
            };
            occupancy.block(clobbers & model.allocatable, 2 * index as u32 + 1);
        }
        let inputs = function.operands.iter().enumerate().filter(|(_, operand)| operand.role == Role::PhiInput);
        let inputs: Vec<_> = inputs.map(|(index, input)| (input.partner as usize, index as u32)).collect();
        let link = model.units(model.target.frame.link_register);
        let mut allocator = Allocator {
            function,
            model,
            withheld: withheld.iter().fold(RegSet::EMPTY, |all, unit| all | model.target[unit].overlaps),
            bundles: Vec::new(),
            splits: Vec::new(),
            registers: Vec::with_capacity(2 * function.virtuals.len()),
            blocks,
            briefs,
            root_of: Vec::new(),
            owner: vec![NO_BUNDLE; function.operands.len()],
            phi_inputs: Groups::new(function.operands.len(), inputs.iter().copied()),
            occupancy,
            cycle_cost: function.flow.frequency.iter().map(|&frequency| model.weigh(0.0, 1.0, frequency)).collect(),
            saved: withheld | if function.calls { link } else { RegSet::EMPTY },
            save_cost: Default::default(),
            costly: RegSet::EMPTY,
            frame: function.frame.clone(),
            room: split::Room::default(),
        };
        allocator.price_saves();
        allocator
    }

    #[inline]
    fn bundle(&self, id: BundleId) -> &Bundle {
        &self.bundles[id as usize]
    }

    #[inline]
    fn bundle_mut(&mut self, id: BundleId) -> &mut Bundle {
        &mut self.bundles[id as usize]
    }

    /// The pieces of a split bundle.
    fn pieces(&self, root: BundleId) -> &[BundleId] {
        &self.splits[self.bundle(root).split as usize].pieces
    }

    fn split_mut(&mut self, root: BundleId) -> &mut Split {
        &mut self.splits[self.bundles[root as usize].split as usize]
    }

    /// Where a bundle lives apart from its pieces, if it is split.
    #[inline]
    fn home(&self, root: &Bundle) -> Option<Place> {
        self.splits.get(root.split as usize)?.home
    }

    #[inline]
    fn operand(&self, site: u32) -> &'a Operand {
        &self.function.operands[site as usize]
    }

    #[inline]
    fn block_of(&self, site: u32) -> Block {
        self.blocks[self.operand(site).inst as usize]
    }

    #[inline]
    fn class(&self, id: BundleId) -> &'a Class {
        self.model.class(self.bundle(id).ty)
    }

    /// The whole bundle of an operand's value, if that has a definition.
    #[inline]
    fn root_at(&self, site: u32) -> BundleId {
        self.root_of[self.operand(site).value.index()]
    }

    #[inline]
    fn register_of(&self, id: BundleId) -> Option<Reg> {
        self.registers[id as usize]
    }

    /// The register that an operand is in so far.
    #[inline]
    fn register_at(&self, site: u32) -> Option<Reg> {
        *self.registers.get(self.owner[site as usize] as usize)?
    }

    #[inline]
    fn span(&self, block: Block) -> Segment {
        let insts = &self.function.blocks[block.index()].insts;
        Segment { start: 2 * insts.start, end: 2 * insts.end }
    }
}

/// The points at which an operand itself holds its register.
#[inline]
fn extent(operand: &Operand) -> Segment {
    let (start, end) = match operand.role {
        Role::Use | Role::Source | Role::Callee => (0, 1),
        Role::LateUse | Role::PhiInput | Role::EarlyDef | Role::Phi => (0, 2),
        Role::Def | Role::Destination => (1, 2),
    };
    Segment { start: 2 * operand.inst + start, end: 2 * operand.inst + end }
}

/// Appends a segment that starts no earlier than the last, merging them if they touch.
#[inline]
fn append(segments: &mut Segments, segment: Segment) {
    match segments.last_mut() {
        Some(last) if segment.start <= last.end => last.end = last.end.max(segment.end),
        _ => segments.push(segment),
    }
}

/// Whether a point lies in one of the sorted segments.
#[inline]
fn covers(segments: &[Segment], point: u32) -> bool {
    segments.get(segments.partition_point(|segment| segment.end <= point)).is_some_and(|segment| segment.start <= point)
}
