//! The pieces that layout puts in a row. A *leaf* is one encoded instruction. A *flexible* is an instruction whose size
//! depends on offsets; it has *variants*, each a list of leaves.

use crate::code::AGAIN;
use crate::encode::immediate_at;
use crate::forms::{is_distance, relocation_for};
use crate::{Inst, Reference, Referent};
use smallvec::SmallVec;
use std::ops::Range;
use tdl_tables::{Form, OperandKind, RegSet, TableFormat, Target};

pub(super) const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub source: u32,
    /// An index into the statements of its layout, or `NONE`.
    pub statement: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Node {
    pub kind: Kind,
    pub index: u32,
    pub size: u32,
    pub offset: u32,
    pub origin: Origin,
    /// No pool may follow it.
    pub glued: bool,
    /// Control never runs on from it.
    pub barrier: bool,
    pub verbatim: bool,
}

/// Says what a node's index refers to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Label,
    Leaf,
    Flexible,
    Table,
    Raw,
}

/// An instruction in an encoded form.
#[derive(Clone, Copy)]
pub(crate) struct Leaf {
    pub inst: Inst,
    pub form: &'static Form,
    /// The number of its literal, and the pool entry that it reads; or `NONE`.
    pub literal: u32,
    pub entry: u32,
    /// Whether its literal operand names the place that holds the value, as hand-written code may.
    pub in_place: bool,
    /// Whether the linker must leave it as it is, even where it relaxes.
    pub is_pinned: bool,
}

impl Leaf {
    #[inline]
    pub fn new(inst: Inst, form: &'static Form) -> Leaf {
        Leaf { inst, form, literal: NONE, entry: NONE, in_place: false, is_pinned: false }
    }

    pub fn pinned(self, is_pinned: bool) -> Leaf {
        Leaf { is_pinned, ..self }
    }

    /// Whether it has a relocation that a linker may relax.
    pub fn is_relaxable(&self, target: &Target) -> bool {
        self.inst.reference.is_some_and(|reference| {
            let immediate = immediate_at(target, self.form, reference.operand).filter(|it| !is_distance(it, reference));
            immediate.and_then(|it| relocation_for(target, it, reference)).is_some_and(|id| target[id].relaxable)
        })
    }

    pub fn reading_in_place(inst: Inst, form: &'static Form) -> Leaf {
        Leaf { in_place: true, ..Leaf::new(inst, form) }
    }
}

/// An instruction whose size depends on offsets.
pub(super) struct Flexible {
    pub inst: Inst,
    pub live: RegSet,
    pub origin: Origin,
    pub offset: u32,
    pub size: u32,
    /// Which of its variants it has reached, and that variant's leaves.
    pub variant: usize,
    pub leaves: Range<u32>,
    /// If not empty, each of these leaves is a variant, and there are no others.
    pub listed: Range<u32>,
    /// The earlier instructions that it has taken for its delay slots. Each variant holds them too.
    pub fillers: Range<u32>,
    pub table: Option<TableFormat>,
}

/// What assembly holds besides labels and instructions.
pub(crate) enum Raw {
    Bytes(Vec<u8>),
    /// An instruction that is given by its bytes.
    Code(Vec<u8>),
    /// `(plus - minus + addend) / divisor`.
    Value {
        plus: Referent,
        minus: Option<Referent>,
        addend: i64,
        divisor: i64,
        modifier: Option<tdl_tables::ModifierId>,
        bytes: u8,
    },
    /// Without a fill, code is padded with instructions. Nothing is added if it would take over `most` bytes.
    Align {
        alignment: u32,
        fill: Option<u8>,
        most: u32,
        /// Whether nothing before it can shrink, so that a relaxing linker need not hear of it.
        exact: bool,
    },
    /// The pending literals go here.
    Pool,
    /// Only printed, and thought to take at most this many bytes.
    Text(Vec<u8>, u32),
}

pub(super) fn indices(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

pub(super) fn size_of_leaves(leaves: &[Leaf]) -> u32 {
    leaves.iter().map(|leaf| u32::from(leaf.form.bytes)).sum()
}

#[inline]
pub(super) fn literal_operand(target: &Target, inst: &Inst) -> Option<u8> {
    let mut operands = target[inst.instruction].operands.iter();
    operands.position(|operand| matches!(operand.kind, OperandKind::Literal(_))).map(|index| index as u8)
}

#[derive(Default)]
pub(super) struct Variant {
    pub leaves: SmallVec<[Leaf; 2]>,
    pub table: Option<TableFormat>,
    pub clobbers: RegSet,
}

impl Clone for Variant {
    fn clone(&self) -> Variant {
        Variant { leaves: SmallVec::from_slice(&self.leaves), ..*self }
    }
}

impl Variant {
    pub fn bytes(&self) -> u32 {
        size_of_leaves(&self.leaves)
    }

    pub fn close_loop(&mut self) {
        let bytes = i64::from(self.bytes());
        for inst in self.leaves.iter_mut().map(|leaf| &mut leaf.inst) {
            if let Some(Reference { operand, to: Referent::Label(AGAIN), .. }) = inst.reference {
                inst.operands[usize::from(operand)] = -bytes;
            }
        }
    }

    pub fn followed_by(&self, next: &Variant) -> Variant {
        let leaves = self.leaves.iter().chain(&next.leaves).copied().collect();
        Variant { leaves, table: self.table.or(next.table), clobbers: self.clobbers | next.clobbers }
    }
}
