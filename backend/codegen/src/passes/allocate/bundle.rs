//! Bundles, and the points at which they live.
//!
//! Instruction `i` reads at point `2i` and writes at point `2i + 1`. Moves go in the gap before an instruction.

use crate::ir::mir::{Operand, Remat, Role};
use crate::ir::physical::Location;
use smallvec::SmallVec;
use tdl_tables::{RegSet, Type};

/// The points from `start` up to `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Segment {
    pub start: u32,
    pub end: u32,
}

pub type Segments = SmallVec<[Segment; 2]>;

pub type BundleId = u32;

pub const NO_BUNDLE: BundleId = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// All of a value's life.
    Whole,
    /// A whole bundle that lives at its spill location, apart from its pieces.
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

pub struct Bundle {
    /// Sorted and disjoint.
    pub segments: Segments,
    /// Its operands in the order of their points, without the inputs that its own phis take from it.
    pub sites: SmallVec<[u32; 4]>,
    pub ty: Type,
    pub allowed: RegSet,
    pub stage: Stage,
    /// The whole bundle that it is, or is a piece of.
    pub root: BundleId,
    /// What a register saves, in all and for each point that it is held.
    pub benefit: f32,
    pub density: f32,
    /// For a whole bundle, how to make its value again.
    pub remat: Option<(Remat, f32)>,
    /// For one that is split, an index into [`Allocator::splits`].
    pub split: u32,
}

#[derive(Default)]
pub struct Split {
    pub spill: Option<Location>,
    pub pieces: Vec<BundleId>,
}

/// The points at which an operand itself holds its register.
#[inline]
pub fn extent(operand: &Operand) -> Segment {
    let (start, end) = match operand.role {
        Role::Use | Role::Source | Role::Callee => (0, 1),
        Role::LateUse | Role::PhiInput | Role::EarlyDef | Role::Phi => (0, 2),
        Role::Def | Role::Destination => (1, 2),
    };
    Segment { start: 2 * operand.inst + start, end: 2 * operand.inst + end }
}

/// Appends a segment that starts no earlier than the last, merging them if they touch.
#[inline]
pub fn append(segments: &mut Segments, segment: Segment) {
    match segments.last_mut() {
        Some(last) if segment.start <= last.end => last.end = last.end.max(segment.end),
        _ => segments.push(segment),
    }
}

/// Whether a point lies in one of the sorted segments.
#[inline]
pub fn covers(segments: &[Segment], point: u32) -> bool {
    segments.get(segments.partition_point(|segment| segment.end <= point)).is_some_and(|segment| segment.start <= point)
}

impl Bundle {
    pub fn new(segments: Segments, sites: SmallVec<[u32; 4]>, ty: Type, stage: Stage, root: u32) -> Bundle {
        let (allowed, split) = (RegSet::EMPTY, u32::MAX);
        Bundle { segments, sites, ty, allowed, stage, root, benefit: 0.0, density: 0.0, remat: None, split }
    }
}
