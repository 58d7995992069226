//! The ways to spell an instruction whose distances matter, in the order in which they are tried.
//!
//! A variant is a flat list of encoded instructions: one form; a sequence with one form for each step; or, for a
//! conditional branch, its inverse over a jump. Most instructions never leave their first form, so the list is built
//! only when one does.

use super::nodes::{Leaf, NONE, Variant, indices, literal_operand};
use super::state::Layout;
use crate::code::SKIP;
use crate::forms::clobbers_waived;
use crate::{Inst, Label, LayoutError, Reference, Referent, SymbolId};
use smallvec::{SmallVec, smallvec};
use tdl_tables::{Body, InstructionId, Inverse, RegSet, Role};

/// Bounds the combinations of a sequence's steps.
const MAX_VARIANTS: usize = 64;

/// These stand for any label and symbol in the lists of variants that are kept.
const ANY_LABEL: Label = Label(u32::MAX - 2);
const ANY_SYMBOL: SymbolId = SymbolId(u32::MAX);
const MAX_KNOWN: usize = 400;

pub(super) fn jump_to(jump: InstructionId, label: Label, addend: i64) -> Inst {
    let mut inst = Inst::new(jump);
    inst.operands[0] = addend;
    Inst { reference: Some(Reference { operand: 0, modifier: None, to: Referent::Label(label) }), ..inst }
}

impl Layout<'_> {
    /// The variants from number `first` on, with their numbers.
    pub(super) fn variants(
        &self,
        inst: &Inst,
        live: RegSet,
        first: usize,
    ) -> impl Iterator<Item = (usize, Variant)> + use<> {
        let own = inst.reference.map(|reference| reference.to);
        let any = own.map(|to| match to {
            Referent::Label(_) => Referent::Label(ANY_LABEL),
            Referent::Symbol(_) => Referent::Symbol(ANY_SYMBOL),
            Referent::Table(_) => to,
        });
        let reference = inst.reference.zip(any).map(|(reference, to)| Reference { to, ..reference });
        let (key, mut known) = ((Inst { reference, ..*inst }, live & self.forms.fragile), self.known.borrow_mut());
        if known.len() == MAX_KNOWN {
            known.clear();
        }
        let all = known.entry(key).or_insert_with(|| self.list_variants(&key.0, key.1).into()).clone();
        (first..all.len()).map(move |number| {
            let mut variant = all[number].clone();
            for reference in variant.leaves.iter_mut().filter_map(|leaf| leaf.inst.reference.as_mut()) {
                reference.to = own.filter(|_| any == Some(reference.to)).unwrap_or(reference.to);
            }
            (number, variant)
        })
    }

    fn list_variants(&self, inst: &Inst, live: RegSet) -> Vec<Variant> {
        let mut variants = self.own_variants(inst, live);
        match (self.target[inst.instruction].role, inst.reference.map(|reference| reference.to)) {
            (Role::Branch { target, inverse }, Some(Referent::Label(label))) => {
                let jumps = self.jump_variants(label, inst.operands[usize::from(target)], live);
                let skips = self.inverted(inst, target, inverse).map(|skip| self.own_variants(&skip, live));
                let own = if self.is_quick { variants.len() } else { 0 };
                variants.sort_by_key(Variant::bytes);
                for skip in skips.iter().flatten() {
                    variants.extend(jumps.iter().map(|jump| skip.followed_by(jump)));
                }
                // Over a jump, both ways take a branch.
                variants[own..].sort_by_key(Variant::bytes);
            }
            (Role::Jump { target }, Some(Referent::Label(label))) => {
                let others = self.forms.jumps.iter().filter(|&&jump| jump != inst.instruction);
                let addend = inst.operands[usize::from(target)];
                variants.extend(others.flat_map(|&jump| self.own_variants(&jump_to(jump, label, addend), live)));
            }
            (_, Some(Referent::Table(table))) => {
                let entries = self.tables[table as usize].targets.len() as u32;
                variants.retain(|variant| variant.table.is_none_or(|format| self.can_write(format)));
                variants.sort_by_key(|it| {
                    let steps = if self.is_quick { it.leaves.len() } else { 0 };
                    (steps, it.bytes() + it.table.map_or(0, |format| entries * u32::from(format.entry_bytes)))
                });
            }
            _ => {}
        }
        variants
    }

    fn jump_variants(&self, label: Label, addend: i64, live: RegSet) -> Vec<Variant> {
        self.forms.jumps.iter().flat_map(|&jump| self.own_variants(&jump_to(jump, label, addend), live)).collect()
    }

    /// The branch on the opposite condition, to the end of the variant.
    pub(super) fn inverted(&self, inst: &Inst, target: u8, inverse: Inverse) -> Option<Inst> {
        let mut skip = Inst { reference: Some(Reference { to: Referent::Label(SKIP), ..inst.reference? }), ..*inst };
        skip.operands[usize::from(target)] = 0;
        match inverse {
            Inverse::None => return None,
            Inverse::Instruction(instruction) => skip.instruction = instruction,
            Inverse::Condition(operand) => {
                let condition = &mut skip.operands[usize::from(operand)];
                *condition = self.target.conditions[*condition as usize].inverse.0.into();
            }
        }
        Some(skip)
    }

    fn own_variants(&self, inst: &Inst, live: RegSet) -> Vec<Variant> {
        let local = inst.reference.is_some_and(|reference| !matches!(reference.to, Referent::Symbol(_)));
        let mut variants = Vec::new();
        for &form in self.forms.of(inst.instruction).iter().filter(|form| self.forms.fits(form, inst, live)) {
            let clobbers = if clobbers_waived(form, inst) { RegSet::EMPTY } else { form.clobbers };
            match form.body {
                Body::Encoded(_) => {
                    let mut leaves = smallvec![Leaf::new(*inst, form)];
                    SmallVec::extend(&mut leaves, self.forms.empty_slots(inst));
                    variants.push(Variant { leaves, table: form.table, clobbers });
                }
                Body::Sequence(steps) => {
                    let mut tails = vec![Variant { leaves: SmallVec::new(), table: form.table, clobbers }];
                    self.forms.each_step(steps, inst, live, |step, live| {
                        let mut heads = self.own_variants(step, live);
                        for head in heads.iter_mut().filter(|_| self.target[step.instruction].result_delay > 0) {
                            let waits = self.forms.waits(&head.leaves[0], &[]);
                            SmallVec::extend(&mut head.leaves, waits);
                        }
                        let joined = heads.iter().flat_map(|head| tails.iter().map(|tail| head.followed_by(tail)));
                        tails = joined.take(MAX_VARIANTS).collect();
                        Some(())
                    });
                    tails.sort_by_key(Variant::bytes);
                    tails.iter_mut().for_each(Variant::close_loop);
                    variants.extend(tails.into_iter().map(|variant| Variant { table: form.table, ..variant }));
                }
            }
            if !local && literal_operand(self.target, inst).is_none() {
                break;
            }
        }
        variants
    }

    /// Moves an instruction to the next of its variants that reaches.
    pub(super) fn advance(&mut self, index: usize, margin: i64) -> Result<(), LayoutError> {
        let flexible = &self.flexibles[index];
        let (inst, live, offset, next) = (flexible.inst, flexible.live, flexible.offset, flexible.variant + 1);
        if !flexible.listed.is_empty() {
            let mut later = self.leaves[indices(&flexible.listed)].iter().enumerate().skip(next);
            let found = later.find(|(_, leaf)| leaf.literal != NONE || self.reaches(&[**leaf], offset, None, margin));
            let Some((variant, _)) = found else {
                let is_branch = matches!(self.target[inst.instruction].role, Role::Branch { .. });
                if !(is_branch && self.target.assembly.lengthens_branches && flexible.origin.statement != NONE) {
                    return Err(self.out_of_range(index));
                }
                // From here on it grows as a compiled branch does, with no register to spare.
                let flexible = &mut self.flexibles[index];
                (flexible.listed, flexible.live, flexible.variant) = (0..0, RegSet::ALL, 0);
                return self.advance(index, margin).map_err(|_| self.out_of_range(index));
            };
            self.flexibles[index].variant = variant;
            self.use_listed(index, variant);
            return Ok(());
        }
        let reaches = |variant: &Variant| self.reaches(&variant.leaves, offset, variant.table, margin);
        let filled = |variant| self.filled(variant, &self.leaves[indices(&flexible.fillers)]);
        let mut later = self.variants(&inst, live, next).map(|(number, variant)| (number, filled(variant)));
        match later.find(|(_, variant)| reaches(variant)) {
            Some((number, variant)) => {
                self.use_variant(index, number, variant);
                Ok(())
            }
            None => {
                let mut unhindered = self.variants(&inst, RegSet::EMPTY, 0).map(|entry| entry.1);
                let hindered = unhindered.find(|variant| variant.clobbers.intersects(live) && reaches(variant));
                let source = flexible.origin.source;
                let needed =
                    hindered.map(|variant| LayoutError::NeedsRegisters { source, units: variant.clobbers & live });
                Err(needed.unwrap_or_else(|| self.out_of_range(index)))
            }
        }
    }

    pub(super) fn use_listed(&mut self, index: usize, variant: usize) {
        let flexible = &mut self.flexibles[index];
        let leaf = flexible.listed.start + variant as u32;
        (flexible.leaves, flexible.size) = (leaf..leaf + 1, self.leaves[leaf as usize].form.bytes.into());
    }

    pub(super) fn use_variant(&mut self, index: usize, number: usize, variant: Variant) {
        let (size, table) = (variant.bytes(), variant.table);
        let leaves = self.add_leaves(variant.leaves);
        let flexible = &mut self.flexibles[index];
        (flexible.variant, flexible.leaves, flexible.size, flexible.table) = (number, leaves, size, table);
        if let (Some(_), Some(Referent::Table(table))) = (table, flexible.inst.reference.map(|it| it.to)) {
            self.drop_stubs(table as usize);
        }
    }

    pub(super) fn out_of_range(&self, index: usize) -> LayoutError {
        let flexible = &self.flexibles[index];
        let name = self.target[flexible.inst.instruction].name;
        self.error(flexible.origin, format!("no form of `{name}` reaches what it refers to"))
    }

    /// The smallest jump that clobbers nothing and goes this far from the end of its slots, with `SKIP` for its label.
    pub(super) fn plain_jump(&self, distance: i64) -> Option<Leaf> {
        let forms = self.forms.jumps.iter().flat_map(|&jump| self.forms.of(jump).iter().map(move |&form| (jump, form)));
        forms
            .filter(|(_, form)| form.clobbers.is_empty() && matches!(form.body, Body::Encoded(_)))
            .map(|(jump, form)| {
                Leaf::new(jump_to(jump, SKIP, distance + i64::from(self.forms.delay_bytes(jump))), form)
            })
            .filter(|leaf| self.reaches(&[*leaf], 0, None, 0))
            .min_by_key(|leaf| self.bytes_with_slots(leaf))
    }

    pub(super) fn bytes_with_slots(&self, leaf: &Leaf) -> u32 {
        u32::from(leaf.form.bytes) + self.forms.delay_bytes(leaf.inst.instruction)
    }
}
