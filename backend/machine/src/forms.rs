//! Which forms of an instruction fit its operands.
//!
//! The code generator prices instructions all the time, so the forms that the features allow are listed once.

use crate::code::{AGAIN, SKIP};
use crate::encode::{encode, encoding_of, immediate_at};
use crate::templates::Templates;
use crate::{Inst, Reference, Referent};
use std::cell::Cell;
use std::sync::OnceLock;
use tdl_tables::{
    Accepts, Argument, Body, ClassId, ConditionId, Encoding, Expr, Form, Immediate, InstructionId, MAX_SEQUENCE_DEPTH,
    Op, OperandKind, Piece, Reg, RegSet, Relocation, RelocationId, Role, Step, Subtarget, Target, holding,
};

/// The forms that a subtarget offers the compiler. Build one for each subtarget and share it between threads.
#[derive(Debug)]
pub struct Forms {
    pub subtarget: Subtarget,
    forms: Vec<&'static Form>,
    /// Where each instruction's forms start, and where the last one's end.
    starts: Vec<u32>,
    pub(crate) jumps: Vec<InstructionId>,
    pub(crate) nops: Vec<InstructionId>,
    /// The smallest no-op, which an empty delay slot holds.
    pub(crate) slot_nop: Option<(InstructionId, &'static Form)>,
    pub(crate) code_alignment: u32,
    /// The units that some form destroys. No others bear on which forms fit.
    pub(crate) fragile: RegSet,
    /// What inline assembly may use of its module's.
    pub module_assembly: Option<std::sync::Arc<crate::ModuleAssembly>>,
    /// Built when assembly is first read.
    templates: OnceLock<Templates>,
    /// Worked out by the first layout that has a pool.
    pub(crate) jump_round_small_pools: OnceLock<Option<u32>>,
}

impl Forms {
    pub fn new(subtarget: Subtarget) -> Forms {
        let target = subtarget.target;
        let code_alignment = holding(target.code_alignment, subtarget.features).next().map_or(1, |&bytes| bytes.into());
        let (mut forms, mut starts, mut jumps, mut nops) = (Vec::new(), vec![0], Vec::new(), Vec::new());
        for (index, instruction) in target.instructions.iter().enumerate() {
            let (id, before) = (InstructionId(index as u16), forms.len());
            forms.extend(subtarget.forms(id));
            starts.push(forms.len() as u32);
            match instruction.role {
                Role::Jump { .. } if forms.len() > before && instruction.operands.len() == 1 => jumps.push(id),
                Role::Nop if forms.len() > before => nops.push(id),
                _ => {}
            }
        }
        let nop_forms = nops.iter().flat_map(|&nop| subtarget.forms(nop).map(move |form| (nop, form)));
        let slot_nop = nop_forms.filter(|nop| matches!(nop.1.body, Body::Encoded(_))).min_by_key(|nop| nop.1.bytes);
        let templates = OnceLock::new();
        Forms {
            subtarget,
            fragile: forms.iter().fold(RegSet::EMPTY, |all, form: &&Form| all | form.clobbers),
            forms,
            starts,
            jumps,
            nops,
            slot_nop,
            code_alignment,
            module_assembly: None,
            templates,
            jump_round_small_pools: OnceLock::new(),
        }
    }

    /// The smallest no-op.
    pub fn nop(&self) -> Option<Inst> {
        self.slot_nop.map(|nop| Inst::new(nop.0))
    }

    /// The size of a delay slot.
    #[inline]
    pub(crate) fn slot_bytes(&self) -> u32 {
        self.slot_nop.map_or(0, |nop| nop.1.bytes.into())
    }

    /// The size of all the delay slots of an instruction.
    #[inline]
    pub fn delay_bytes(&self, instruction: InstructionId) -> u32 {
        match self.subtarget.target[instruction].delay_slots {
            0 => 0,
            slots => u32::from(slots) * self.slot_bytes(),
        }
    }

    pub(crate) fn templates(&self) -> &Templates {
        self.templates.get_or_init(|| Templates::new(self.subtarget))
    }

    /// The available forms of an instruction, smallest first.
    #[inline]
    pub fn of(&self, instruction: InstructionId) -> &[&'static Form] {
        &self.forms[self.starts[instruction.index()] as usize..self.starts[instruction.index() + 1] as usize]
    }

    /// The first form that fits and clobbers none of the units in `live`. Every distance is assumed to be in range.
    #[inline]
    pub fn smallest(&self, inst: &Inst, live: RegSet) -> Option<&'static Form> {
        self.of(inst.instruction).iter().copied().find(|form| self.fits(form, inst, live))
    }

    /// The size of the smallest form, without a literal's pool entry, a jump table or a prefix, and with its delay slots.
    #[inline]
    pub fn bytes(&self, inst: &Inst, live: RegSet) -> Option<u32> {
        let form = self.smallest(inst, live)?;
        match form.body {
            Body::Encoded(_) => Some(u32::from(form.bytes) + self.delay_bytes(inst.instruction)),
            Body::Sequence(steps) => {
                let mut total = 0;
                self.each_step(steps, inst, live, |step, live| {
                    total += self.bytes(step, live)?;
                    Some(())
                })?;
                Some(total)
            }
        }
    }

    /// Whether an instruction holds a part of an addend, and so must stay in the section that holds the rest.
    pub fn shares_addend(&self, inst: &Inst) -> bool {
        let target = self.subtarget.target;
        inst.reference.is_some_and(|reference| {
            let immediates =
                self.of(inst.instruction).iter().filter_map(|it| immediate_at(target, it, reference.operand));
            let mut relocations = immediates.filter_map(|immediate| relocation_for(target, immediate, reference));
            !target.elf.rela && relocations.any(|relocation| is_paired(target, relocation))
        })
    }

    /// Whether a form of `inst`'s instruction fits, in the sense of [`Forms::smallest`].
    #[inline]
    pub fn fits(&self, form: &Form, inst: &Inst, live: RegSet) -> bool {
        (!form.clobbers.intersects(live) || clobbers_waived(form, inst))
            && accepts(self.subtarget.target, form, inst)
            && match form.body {
                Body::Encoded(_) => true,
                Body::Sequence(steps) => self.steps_fit(steps, inst, live),
            }
    }

    fn steps_fit(&self, steps: &[Step], inst: &Inst, live: RegSet) -> bool {
        thread_local! {
            /// How many sequences are open, and whether one of them has proved endless, which fails them all.
            static OPEN: Cell<(u32, bool)> = const { Cell::new((0, false)) };
        }
        let (depth, was_endless) = OPEN.get();
        let is_endless = was_endless || depth == MAX_SEQUENCE_DEPTH;
        OPEN.set((depth + 1, is_endless));
        let fit = |step: &Inst, live| self.smallest(step, live).map(drop);
        let fits = !is_endless && self.each_step(steps, inst, live, fit).is_some();
        let (_, is_endless) = OPEN.get();
        OPEN.set((depth, is_endless && depth > 0));
        fits && !is_endless
    }

    /// Visits the steps of a sequence, last first, each with the units that are live after it.
    pub(crate) fn each_step(
        &self,
        steps: &[Step],
        inst: &Inst,
        mut live: RegSet,
        mut visit: impl FnMut(&Inst, RegSet) -> Option<()>,
    ) -> Option<()> {
        let target = self.subtarget.target;
        for step in steps.iter().rev() {
            let step = instantiate(target, step, inst)?;
            visit(&step, live)?;
            let instruction = &target[step.instruction];
            let (mut reads, mut writes) = (instruction.reads, instruction.writes);
            for (index, operand) in instruction.operands.iter().enumerate() {
                match operand.kind {
                    OperandKind::Input(_) => reads |= target[step.register(index as u8)].units,
                    OperandKind::Output(_) | OperandKind::EarlyOutput(_) => {
                        writes |= target[step.register(index as u8)].units;
                    }
                    _ => {}
                }
            }
            live = if step.predicate.is_some() { live } else { live - writes } | reads;
        }
        Some(())
    }
}

/// A step of a sequence, with the operands of `whole` as its variables.
fn instantiate(target: &Target, step: &Step, whole: &Inst) -> Option<Inst> {
    let mut inst = Inst { predicate: whole.predicate, ..Inst::new(step.instruction) };
    for (index, argument) in step.arguments.iter().enumerate() {
        let operand = index as u8;
        let reference = |variable: u8| whole.reference_at(variable);
        inst.operands[index] = match *argument {
            Argument::Variable(variable) | Argument::Immediate(Expr::Operand(_, variable)) => {
                reference(variable).into_iter().for_each(|whole| inst.refer(Reference { operand, ..whole }));
                whole.operands[usize::from(variable)]
            }
            Argument::Register(register) => register.0.into(),
            Argument::Part { variable, low, bits } => target.part(whole.register(variable), low, bits)?.0.into(),
            Argument::Immediate(end @ (Expr::Here(_) | Expr::Next(_))) => {
                let to = Referent::Label(if matches!(end, Expr::Here(_)) { AGAIN } else { SKIP });
                inst.reference = Some(Reference { operand, modifier: None, to });
                0
            }
            Argument::Immediate(Expr::Apply(_, Op::Add, &[Expr::Operand(_, variable), Expr::Constant(_, more)]))
                if let Some(reference) = reference(variable) =>
            {
                inst.refer(Reference { operand, ..reference });
                whole.operands[usize::from(variable)].wrapping_add(more)
            }
            Argument::Immediate(value) => {
                // Arithmetic on an addend alone would lose the symbol.
                if whole.references().any(|reference| mentions(&value, reference.operand)) {
                    return None;
                }
                value.evaluate(&whole.operands)?
            }
            Argument::Modified(variable, modifier) => {
                inst.refer(Reference { operand, modifier: Some(modifier), to: reference(variable)?.to });
                whole.operands[usize::from(variable)]
            }
            Argument::Condition(condition) => condition.0.into(),
            Argument::Inverted(variable) => {
                target.conditions.get(whole.operands[usize::from(variable)] as usize)?.inverse.0.into()
            }
            Argument::Target => {
                inst.reference = Some(Reference { operand, ..whole.reference? });
                0
            }
        };
    }
    Some(inst)
}

/// The value of an instruction's condition operand.
pub(crate) fn condition_of(target: &Target, inst: &Inst) -> Option<ConditionId> {
    let operand = target[inst.instruction].operands.iter().position(|it| it.kind == OperandKind::Condition)?;
    Some(ConditionId(inst.operands[operand] as u8))
}

pub fn mentions(expression: &Expr, operand: u8) -> bool {
    match *expression {
        Expr::Operand(_, index) => index == operand,
        Expr::Apply(_, _, operands) => operands.iter().any(|inner| mentions(inner, operand)),
        _ => false,
    }
}

pub(crate) fn clobbers_waived(form: &Form, inst: &Inst) -> bool {
    inst.predicate.is_some()
        && matches!(form.body, Body::Encoded(encoding)
            if encoding.syntax.iter().any(|piece| matches!(piece, Piece::Predicate(text) if !text.is_empty())))
}

/// Whether a form takes these operands, whatever is live and however far away things are.
#[inline(always)]
pub(crate) fn accepts(target: &Target, form: &Form, inst: &Inst) -> bool {
    let operands = form.accepts.iter().zip(target[inst.instruction].operands).zip(&inst.operands);
    for (index, ((accepts, operand), &value)) in operands.enumerate() {
        // Tests that are made in turn are predicted far better here than a jump through a table.
        let accepted = if let Accepts::Registers(registers) = *accepts {
            match operand.kind {
                OperandKind::List(class) => value != 0 && value as u64 & !list_mask(target, class, registers) == 0,
                _ => registers.contains(Reg(value as u8 & 127)),
            }
        } else if let Accepts::Immediate(id) = *accepts {
            if let Some(reference) = inst.reference_at(index as u8) {
                matches!(operand.kind, OperandKind::Literal(_))
                    || matches!(operand.kind, OperandKind::Table) && target[id].relocations.is_empty()
                    || takes_reference(target, form, &target[id], inst, reference)
            } else if let OperandKind::Immediate(ty) = operand.kind {
                target[id].encode(ty.wrap(value)).is_some()
            } else {
                true
            }
        } else {
            true
        };
        if !accepted {
            return false;
        }
    }
    form.ties.iter().all(|&(output, input)| inst.operands[usize::from(output)] == inst.operands[usize::from(input)])
        && form.guard.as_ref().is_none_or(|guard| guard.evaluate(&inst.operands).is_some_and(|holds| holds != 0))
}

/// The numbers of those members of a class that are among `registers`.
pub(crate) fn list_mask(target: &Target, class: ClassId, registers: RegSet) -> u64 {
    let members = registers & target[class].members;
    members.iter().fold(0, |mask, register| mask | 1u64.checked_shl(target[register].number.into()).unwrap_or(0))
}

fn takes_reference(target: &Target, form: &Form, immediate: &Immediate, inst: &Inst, reference: Reference) -> bool {
    if is_distance(immediate, reference) {
        return true;
    }
    let addend = inst.operands[usize::from(reference.operand)];
    relocation_for(target, immediate, reference).is_some_and(|relocation| match &form.body {
        Body::Encoded(encoding) if !target.elf.rela && addend != 0 => {
            holds_addend(encoding, reference.operand, addend) || is_paired(target, relocation)
        }
        _ => true,
    })
}

/// Whether a relocation shares its addend with another.
fn is_paired(target: &Target, relocation: RelocationId) -> bool {
    target[relocation].low_part.is_some() || target.relocations.iter().any(|upper| upper.low_part == Some(relocation))
}

/// What an instruction's fields hold until the linker fills them in.
pub(crate) fn held_addend(target: &Target, relocation: RelocationId, addend: i64) -> i64 {
    match target[relocation] {
        _ if target.elf.rela => 0,
        Relocation { low_part: Some(_), value: Some(value), .. } => value.evaluate(&[addend, 0]).unwrap_or(0),
        _ => addend,
    }
}

/// Whether layout, rather than the linker, works out the operand.
#[inline]
pub(crate) fn is_distance(immediate: &Immediate, reference: Reference) -> bool {
    immediate.pc_relative.is_some() && reference.modifier.is_none() && !matches!(reference.to, Referent::Symbol(_))
}

pub(crate) fn relocation_for(target: &Target, immediate: &Immediate, reference: Reference) -> Option<RelocationId> {
    immediate.relocations.iter().copied().find(|&id| target[id].modifier == reference.modifier)
}

/// Linkers read an addend that is kept in place as signed, except from a field of a byte or less.
fn holds_addend(encoding: &Encoding, operand: u8, addend: i64) -> bool {
    let fields = encoding.fields.iter().filter(|field| mentions(&field.value, operand));
    let bits = fields.map(|field| field.from + field.width).max().unwrap_or(1).clamp(1, 63);
    (addend >> (bits - 1) == 0) || (bits > 8 && addend >> (bits - 1) == -1)
}

pub(crate) fn may_jump(target: &Target, inst: &Inst) -> bool {
    target[inst.instruction].effects.jumps || writes_program_counter(target, inst)
}

#[inline]
pub(crate) fn writes_program_counter(target: &Target, inst: &Inst) -> bool {
    let Some(counter) = target.frame.program_counter else { return false };
    let instruction = &target[inst.instruction];
    match instruction.role {
        Role::Multiple(multiple) if !multiple.store => {
            let list = usize::from(multiple.list);
            matches!(instruction.operands[list].kind, OperandKind::List(class) if target[class].members.contains(counter))
                && inst.operands[list].checked_shr(target[counter].number.into()).is_some_and(|bit| bit & 1 != 0)
        }
        Role::Access(access) => !access.store && inst.register(access.value) == counter,
        Role::Copy { to, .. } => inst.register(to) == counter,
        _ => false,
    }
}

impl Forms {
    /// Appends padding that can be executed: zeros up to an instruction's alignment, then instructions that do nothing.
    pub(crate) fn write_nops(&self, bytes: u32, out: &mut Vec<u8>) {
        let (target, end) = (self.subtarget.target, out.len() + bytes as usize);
        out.resize(out.len() + (bytes % self.code_alignment) as usize, 0);
        loop {
            let left = end - out.len();
            let nops = self.nops.iter().flat_map(|&nop| self.of(nop).iter().map(move |&form| (nop, form)));
            let nops = nops.filter(|(_, form)| encoding_of(form).is_some() && form.bytes > 0);
            // The longest that divides the rest, as that takes the fewest.
            let best = nops.filter(|(_, form)| left > 0 && left.is_multiple_of(form.bytes.into()));
            let Some((nop, form)) = best.max_by_key(|(_, form)| form.bytes) else { return out.resize(end, 0) };
            encode(target, form, &Inst::new(nop), &[], out);
        }
    }
}
