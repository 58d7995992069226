//! Fills the delay slots after jumps.
//!
//! A jump with slots is always laid out with a no-op in each, so that every variant of it, far ones included, is right
//! as it stands. An earlier instruction of the same block then takes the place of a no-op, if nothing that it passes
//! depends on it. Doing this last keeps slots out of every other pass.
//!
//! ```text
//!   add a, a, 1                    if n != 0 goto loop
//!   if n != 0 goto loop     =>     add a, a, 1
//!   no-op
//! ```

use super::nodes::{Kind, Leaf, Variant};
use super::state::Layout;
use crate::encode::{encode, immediate_at};
use crate::forms::relocation_for;
use crate::{Forms, Inst};
use smallvec::SmallVec;
use tdl_tables::{Expr, RegSet, Statement, Target};

/// How many instructions back to look, which keeps the work linear.
const WINDOW: usize = 12;

/// What one instruction, or several, depend on and change.
#[derive(Clone, Copy, Default)]
pub(super) struct Footprint {
    pub reads: RegSet,
    pub writes: RegSet,
    /// Accesses keep their order, since any may be volatile; and none may find its frame gone.
    memory: bool,
    moves_stack: bool,
}

impl Footprint {
    pub fn of(target: &Target, leaf: &Leaf) -> Footprint {
        let instruction = &target[leaf.inst.instruction];
        let (reads, writes) = leaf.inst.units(target);
        let writes = writes | leaf.form.clobbers;
        let moves_stack = writes.intersects(target[target.frame.stack_pointer].units);
        Footprint { reads, writes, memory: instruction.effects.loads || instruction.effects.stores, moves_stack }
    }

    fn with(self, other: Footprint) -> Footprint {
        Footprint {
            reads: self.reads | other.reads,
            writes: self.writes | other.writes,
            memory: self.memory || other.memory,
            moves_stack: self.moves_stack || other.moves_stack,
        }
    }

    fn commutes_with(self, other: Footprint) -> bool {
        let hinders = |one: Footprint, other: Footprint| {
            one.writes.intersects(other.reads | other.writes) || one.memory && (other.memory || other.moves_stack)
        };
        !hinders(self, other) && !hinders(other, self)
    }
}

fn names_place(statement: &Statement) -> bool {
    fn within(expr: &Expr) -> bool {
        match expr {
            Expr::Here(_) | Expr::Next(_) => true,
            Expr::Apply(_, _, operands) => operands.iter().any(within),
            _ => false,
        }
    }
    match statement {
        Statement::SetOperand(_, value) | Statement::SetRegister(_, value) | Statement::Jump(value) => within(value),
        Statement::LoadList { address, .. } | Statement::StoreList { address, .. } => within(address),
        Statement::Store { address, value } => within(address) || within(value),
        Statement::If(condition, statements) => within(condition) || statements.iter().any(names_place),
        Statement::Trap | Statement::Opaque => false,
    }
}

impl Forms {
    /// The no-ops that follow an instruction until something better is found.
    pub(super) fn empty_slots(&self, inst: &Inst) -> impl Iterator<Item = Leaf> + use<> {
        let slots = self.subtarget.target[inst.instruction].delay_slots;
        let nop = self.slot_nop.map(|(nop, form)| Leaf::new(Inst::new(nop), form));
        (0..slots).filter_map(move |_| nop)
    }

    /// No-ops for this many bytes of slots.
    pub(crate) fn empty_slot_bytes(&self, bytes: u32) -> Vec<u8> {
        let mut out = Vec::new();
        while let Some((nop, form)) = self.slot_nop.filter(|_| out.len() < bytes as usize) {
            encode(self.subtarget.target, form, &Inst::new(nop), &[], &mut out);
        }
        out
    }
}

impl Layout<'_> {
    /// Takes the instructions that are to fill the slots of a jump out of the nodes before it, and gives them in order.
    pub(super) fn take_fillers(&mut self, jump: &Leaf) -> SmallVec<[Leaf; 1]> {
        let (target, mut fillers) = (self.target, SmallVec::new());
        let instruction = &target[jump.inst.instruction];
        // An instruction may stand where it does to let a late result arrive.
        let recent = self.nodes.iter().rev().take(2 * WINDOW).filter(|node| node.kind == Kind::Leaf);
        let is_late =
            |node: &super::nodes::Node| target[self.leaves[node.index as usize].inst.instruction].result_delay > 0;
        if !self.fills_slots || instruction.effects.opaque || recent.into_iter().any(is_late) {
            return fillers;
        }
        let counter = target.frame.program_counter.map_or(RegSet::EMPTY, |counter| target[counter].units);
        let mut passed = Footprint::of(target, jump);
        for index in (self.nodes.len().saturating_sub(WINDOW)..self.nodes.len()).rev() {
            let node = self.nodes[index];
            if node.kind != Kind::Leaf || node.verbatim || node.glued || fillers.len() == instruction.delay_slots.into()
            {
                break;
            }
            let leaf = self.leaves[node.index as usize];
            let (own, footprint) = (&target[leaf.inst.instruction], Footprint::of(target, &leaf));
            // What counts from its own address also fixes the distances around it.
            if own.effects.jumps
                || own.effects.opaque
                || leaf.inst.predicate.is_some()
                || counter.intersects(footprint.reads | footprint.writes)
                || own.meaning.iter().any(names_place)
            {
                break;
            }
            if self.suits_slot(&leaf) && footprint.commutes_with(passed) {
                fillers.insert(0, leaf);
                self.nodes.remove(index);
            } else {
                passed = passed.with(footprint);
            }
        }
        fillers
    }

    /// It must be one instruction of a no-op's size, and stay so in the linker's hands.
    fn suits_slot(&self, leaf: &Leaf) -> bool {
        let target = self.target;
        let is_steady = leaf.inst.reference.is_none_or(|reference| {
            immediate_at(target, leaf.form, reference.operand).is_some_and(|immediate| {
                let relaxable = relocation_for(target, immediate, reference).is_some_and(|id| target[id].relaxable);
                immediate.pc_relative.is_none() && !(relaxable && self.relaxation.is_some())
            })
        });
        is_steady && u32::from(leaf.form.bytes) == self.forms.slot_bytes()
    }

    /// Puts the fillers in a variant: in its first slots if it starts with a jump that they may pass, and else before it.
    pub(super) fn filled(&self, mut variant: Variant, fillers: &[Leaf]) -> Variant {
        let Some(first) = variant.leaves.first().filter(|_| !fillers.is_empty()) else { return variant };
        let jump = Footprint::of(self.target, first);
        let jump = Footprint { writes: jump.writes | variant.clobbers, ..jump };
        if usize::from(self.target[first.inst.instruction].delay_slots) >= fillers.len()
            && fillers.iter().all(|filler| Footprint::of(self.target, filler).commutes_with(jump))
        {
            variant.leaves[1..=fillers.len()].copy_from_slice(fillers);
        } else {
            variant.leaves.insert_from_slice(0, fillers);
        }
        variant
    }
}
