//! Gives every instruction of a function its form and its offset.
//!
//! Sizes and distances depend on each other. Everything starts at its smallest; then literal pools are placed and
//! whatever does not reach grows, until all reaches. Nothing ever goes back to an earlier choice, so this ends.

mod build;
mod check;
mod emit;
mod listing;
mod pools;
mod relays;
mod slots;
mod tables;
mod variants;

use crate::assembler::Inline;
use crate::encode::{immediate_at, origin_of};
use crate::forms::{is_distance, relocation_for};
use crate::{Code, Forms, Inst, Label, LaidOut, LayoutError, Output, Referent};
use pools::Pools;
use std::ops::Range;
use tables::Table;
use tdl_tables::{Form, OperandKind, RegSet, Relaxation, TableFormat, Target};

/// Chooses forms, places literal pools and jump tables, and encodes one function.
pub fn lay_out(forms: &Forms, code: &Code, output: Output) -> Result<LaidOut, LayoutError> {
    let relayed;
    let (mut layout, mut inline, has_assembly) = settled(forms, code, output)?;
    let mut split = &[][..];
    relayed = (code.relays && !has_assembly).then(|| layout.with_relays(code)).flatten();
    if let Some(relayed) = &relayed
        && let Ok((shorter, its_inline, _)) = settled(forms, &relayed.code, output)
        && shorter.size < layout.size
    {
        (layout, inline, split) = (shorter, its_inline, &relayed.split);
    }
    if forms.verifies {
        check::check(&layout, code, split)?;
    }
    let mut laid_out = emit::emit(&layout, output, &code.label_symbols)?;
    laid_out.has_assembly = has_assembly;
    laid_out.assembled = inline.finish()?;
    Ok(laid_out)
}

/// A layout in which all reaches, the reader of its inline assembly, and whether there was any.
fn settled<'a>(
    forms: &'a Forms,
    code: &'a Code,
    output: Output,
) -> Result<(Layout<'a>, Inline<'a>, bool), LayoutError> {
    let mut layout = Layout::new(forms, code.label_count, true);
    let mut inline = Inline::new(forms, code, output, &mut layout)?;
    layout.add_code(code, &mut inline)?;
    let has_assembly = !layout.raws.is_empty() || !layout.statements.is_empty();
    layout.settle(&code.label_symbols)?;
    Ok((layout, inline, has_assembly))
}

/// After this many rounds, what barely reaches grows too. Otherwise each round might push out just one more branch.
const EXACT_ROUNDS: u32 = 8;

/// Once this many instructions cannot reach for want of a register, no later round will mend them all.
const MAX_FAILURES: u32 = 64;

/// Keeps every offset far from the limit of a `u32`.
const MAX_BYTES: u32 = 1 << 30;

/// In a leaf of a [`Flexible`], the end of its last leaf.
pub(crate) const SKIP: Label = Label(u32::MAX);

/// The start of its first leaf. It is reckoned from the end too: the addend is minus the size of them all.
pub(crate) const AGAIN: Label = Label(u32::MAX - 1);

const NONE: u32 = u32::MAX;

pub(crate) struct Layout<'a> {
    forms: &'a Forms,
    target: &'static Target,
    relaxation: Option<&'static Relaxation>,
    executable: bool,
    nodes: Vec<Node>,
    leaves: Vec<Leaf>,
    flexibles: Vec<Flexible>,
    tables: Vec<Table<'a>>,
    pools: Pools,
    known: variants::Known,
    /// The offset of each label.
    labels: Vec<u32>,
    raws: Vec<Raw>,
    /// The line number and text of statements of assembly, for errors.
    statements: Vec<(u32, String)>,
    /// What the next node comes from.
    origin: Origin,
    /// Whether the next node is part of assembly, which no pool may interrupt and which is printed as it was written.
    pub verbatim: bool,
    size: u32,
}

#[derive(Clone, Copy)]
struct Origin {
    source: u32,
    /// An index into [`Layout::statements`], or `NONE`.
    statement: u32,
}

#[derive(Clone, Copy)]
struct Node {
    kind: Kind,
    index: u32,
    size: u32,
    offset: u32,
    origin: Origin,
    /// No pool may follow it.
    glued: bool,
    /// Control never runs on from it.
    barrier: bool,
    verbatim: bool,
}

/// Says what a node's index refers to.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Label,
    Leaf,
    Flexible,
    Table,
    Raw,
}

/// An instruction in an encoded form.
#[derive(Clone, Copy)]
pub(crate) struct Leaf {
    inst: Inst,
    form: &'static Form,
    /// The number of its literal, and the pool entry that it reads; or `NONE`.
    literal: u32,
    entry: u32,
    /// Whether its literal operand names the place that holds the value, as hand-written code may.
    in_place: bool,
    /// Whether the linker must leave it as it is, even where it relaxes.
    is_pinned: bool,
}

/// An instruction whose size depends on offsets.
struct Flexible {
    inst: Inst,
    live: RegSet,
    origin: Origin,
    offset: u32,
    size: u32,
    /// Which of its variants it has reached, and that variant's leaves.
    variant: usize,
    leaves: Range<u32>,
    /// If not empty, each of these leaves is a variant, and there are no others.
    listed: Range<u32>,
    /// The earlier instructions that it has taken for its delay slots. Each variant holds them too.
    fillers: Range<u32>,
    table: Option<TableFormat>,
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

fn indices(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

impl<'a> Layout<'a> {
    pub fn new(forms: &'a Forms, label_count: u32, executable: bool) -> Layout<'a> {
        let target = forms.subtarget.target;
        Layout {
            forms,
            target,
            relaxation: target
                .elf
                .relaxation
                .as_ref()
                .filter(|it| executable && it.requires.holds(forms.subtarget.features)),
            executable,
            nodes: Vec::new(),
            leaves: Vec::new(),
            flexibles: Vec::new(),
            tables: Vec::new(),
            pools: Pools::default(),
            known: variants::Known::default(),
            labels: vec![NONE; label_count as usize],
            raws: Vec::new(),
            statements: Vec::new(),
            origin: Origin { source: 0, statement: NONE },
            verbatim: false,
            size: 0,
        }
    }

    pub fn finish(mut self, output: Output, symbols: &[(Label, crate::SymbolId)]) -> Result<LaidOut, LayoutError> {
        self.settle(symbols)?;
        emit::emit(&self, output, symbols)
    }

    fn settle(&mut self, symbols: &[(Label, crate::SymbolId)]) -> Result<(), LayoutError> {
        self.check_labels(symbols)?;
        self.link_literal_uses();
        for round in 0u32.. {
            self.place()?;
            let margin = round.checked_sub(EXACT_ROUNDS).map_or(0, |late| 16 << late.min(20));
            if !self.grow(0)? {
                break;
            }
            if margin > 0 {
                self.place()?;
                // What has no way to gain the margin may well do without it.
                _ = self.grow(margin);
            }
        }
        Ok(())
    }

    /// Moves whatever does not reach, with `margin` bytes to spare, to its next variant. Says whether anything grew.
    fn grow(&mut self, margin: i64) -> Result<bool, LayoutError> {
        let (mut grew, mut failure, mut failures) = (false, None, 0);
        for index in 0..self.flexibles.len() {
            let flexible = &self.flexibles[index];
            let leaves = &self.leaves[indices(&flexible.leaves)];
            if !self.reaches(leaves, flexible.offset, flexible.table, margin) {
                match self.advance(index, margin) {
                    Ok(()) => grew = true,
                    Err(error @ LayoutError::NeedsRegisters { .. }) if failures > MAX_FAILURES && margin == 0 => {
                        return Err(error);
                    }
                    Err(error) => (failure, failures) = (failure.or(Some(error)), failures + 1),
                }
            }
        }
        // Tables wait until the branches around them have settled, since they choose by cost.
        if !grew && margin == 0 {
            for index in 0..self.tables.len() {
                grew |= self.grow_table(index)?;
            }
        }
        // A distance that is only misaligned may yet come right, so a failure counts once all else is at rest.
        failure.filter(|_| !grew).map_or(Ok(grew), Err)
    }

    /// Whether leaves at `offset` can encode their distances.
    fn reaches(&self, leaves: &[Leaf], offset: u32, table: Option<TableFormat>, margin: i64) -> bool {
        let (mut here, end) = (offset, offset + size_of_leaves(leaves));
        leaves.iter().all(|leaf| {
            let at = here;
            here += u32::from(leaf.form.bytes);
            // A literal that has no entry yet will be given one in reach.
            if leaf.entry == NONE && !leaf.in_place && literal_operand(self.target, &leaf.inst).is_some() {
                return true;
            }
            let Some((operand, destination)) = self.destination(leaf, end, table) else {
                return self.is_relocatable(leaf);
            };
            immediate_at(self.target, leaf.form, operand).is_none_or(|immediate| {
                let distance = destination - origin_of(immediate, at);
                let spare = if leaf.literal == NONE && destination != i64::from(end) { margin } else { 0 };
                immediate.encode(distance).is_some()
                    && (spare == 0
                        || distance + spare <= immediate.max
                            && distance.min(0) - spare * i64::from(distance < 0) >= immediate.min)
            })
        })
    }

    /// The operand of a leaf that is a distance within the code, and the offset that it leads to.
    #[inline]
    fn destination(&self, leaf: &Leaf, end: u32, table: Option<TableFormat>) -> Option<(u8, i64)> {
        if leaf.literal != NONE {
            let entry = self.pools.entries.get(leaf.entry as usize)?;
            return Some((literal_operand(self.target, &leaf.inst)?, entry.offset.into()));
        }
        let reference = leaf.inst.reference?;
        if !is_distance(immediate_at(self.target, leaf.form, reference.operand)?, reference) {
            return None;
        }
        let offset = match reference.to {
            Referent::Label(SKIP | AGAIN) => end,
            Referent::Label(label) => self.labels[label.0 as usize],
            Referent::Table(index) => match (table, &self.tables[index as usize]) {
                (Some(format), _) if format.inline => end + self.padding(end, format.align.into()),
                (None, table) if self.format_of(table).is_some_and(|format| format.inline) => table.offset,
                _ => return None,
            },
            Referent::Symbol(_) => return None,
        };
        Some((reference.operand, i64::from(offset).wrapping_add(leaf.inst.operands[usize::from(reference.operand)])))
    }

    /// Whether the linker can fill in a leaf's reference, or the leaf does not encode it.
    fn is_relocatable(&self, leaf: &Leaf) -> bool {
        let Some(reference) = leaf.inst.reference else { return true };
        immediate_at(self.target, leaf.form, reference.operand).is_none_or(|immediate| {
            immediate.pc_relative.is_none() || relocation_for(self.target, immediate, reference).is_some()
        })
    }

    /// Whether the linker decides how much padding an alignment takes.
    fn linker_aligns(&self, alignment: u32) -> bool {
        self.relaxation.is_some() && alignment > self.forms.code_alignment
    }

    /// The bytes from `offset` to an alignment; or, for a linker that trims them, as many as it could need.
    fn padding(&self, offset: u32, alignment: u32) -> u32 {
        if self.linker_aligns(alignment) {
            offset.next_multiple_of(self.forms.code_alignment) - offset + alignment - self.forms.code_alignment
        } else {
            offset.next_multiple_of(alignment.max(1)) - offset
        }
    }

    fn error(&self, origin: Origin, message: String) -> LayoutError {
        match self.statements.get(origin.statement as usize) {
            Some((line, text)) => {
                LayoutError::Assembly { source: origin.source, line: *line, text: text.clone(), message }
            }
            None => LayoutError::Invalid { source: origin.source, message },
        }
    }
}

fn size_of_leaves(leaves: &[Leaf]) -> u32 {
    leaves.iter().map(|leaf| u32::from(leaf.form.bytes)).sum()
}

#[inline]
fn literal_operand(target: &Target, inst: &Inst) -> Option<u8> {
    let mut operands = target[inst.instruction].operands.iter();
    operands.position(|operand| matches!(operand.kind, OperandKind::Literal(_))).map(|index| index as u8)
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
