//! How registers are kept on the stack, and what that costs: asked by the allocator, and later by the frame.

use super::{Class, Fit, Model, members};
use crate::ir::frame::{Frame, KeptRegisters, Slot, SlotId};
use tdl_tables::{Argument, Base, Body, Form, Group, InstructionId, Multiple, Reg, RegSet, Type};

/// The share of a group's cost that the first register is charged: those after it then come for nothing.
const GROUP_SHARE: f32 = 0.2;

impl Model {
    pub fn stack_lists(&self, store: bool) -> impl Iterator<Item = (InstructionId, Multiple)> {
        let on_stack = Base::Fixed(self.stack_pointer());
        let lists = self.roles.multiples.iter().copied();
        lists.filter(move |(_, each)| each.store == store && each.below == store && each.update == Some(on_stack))
    }

    /// A push, or a pop, of exactly these registers.
    pub fn stack_list(&self, store: bool, registers: RegSet) -> Option<Fit> {
        let candidates = self.stack_lists(store).filter_map(|(id, multiple)| {
            let mut inst = tdlc_machine::Inst::new(id);
            inst.operands[usize::from(multiple.list)] = self.list_mask(registers);
            (self.list_registers(&inst, multiple.list) == registers).then_some(inst)
        });
        let singles = self.roles.stacking[usize::from(store)].iter().filter_map(|&(id, ty)| {
            let mut inst = tdlc_machine::Inst::new(id);
            let only = registers.first().filter(|&only| registers.len() == 1 && self.target[only].bits == ty.bits)?;
            inst.operands[0] = only.0.into();
            Some(inst)
        });
        self.memos.stack_lists.get((store, registers), || self.smallest(candidates.chain(singles), RegSet::ALL))
    }

    /// For each form of a push, the registers that it takes and its size.
    pub fn push_forms(&self) -> impl Iterator<Item = (InstructionId, RegSet, u32)> {
        self.stack_lists(true).flat_map(move |(id, multiple)| {
            self.forms.of(id).iter().map(move |form| {
                (id, form.registers(multiple.list.into()) & self.allocatable_or_link(id, multiple), form.bytes.into())
            })
        })
    }

    fn allocatable_or_link(&self, id: InstructionId, multiple: Multiple) -> RegSet {
        match self.target[id].operands[usize::from(multiple.list)].kind {
            tdl_tables::OperandKind::List(class) => self.target[class].members - self.subtarget.reserved(),
            _ => RegSet::EMPTY,
        }
    }

    /// What an interrupt handler keeps: every register that code may change, each as the widest one that overlaps it.
    /// The hardware keeps the flags.
    pub fn handler_registers(&self) -> RegSet {
        let classes = self.classes.iter().filter(|class| !class.order.is_empty() && self.has_class(class.ty));
        let all = classes.fold(self.target.frame.link(), |all, class| all | class.allocatable);
        let all = all | (self.target.frame.veneer_clobbers - self.subtarget.reserved());
        let words = self.subtarget.class_for(self.word).map_or(RegSet::EMPTY, |class| self.target[class].members);
        let all = all | (self.scratch_units() & words);
        let is_part = |register: Reg| {
            (self.target[register].overlaps & all)
                .iter()
                .any(|other| self.target[other].bits > self.target[register].bits)
        };
        all.iter().filter(|&register| !is_part(register)).collect()
    }

    /// The units outside every order that compiled code may change, such as the halves of a product.
    pub fn scratch_units(&self) -> RegSet {
        let target = self.target;
        let rules = target.rules.iter().filter(|rule| rule.requires.holds(self.subtarget.features));
        let steps = rules.flat_map(|rule| rule.steps).filter(|step| !self.forms.of(step.instruction).is_empty());
        let written = steps.fold(RegSet::EMPTY, |all, step| {
            let outputs = members(self.info(step.instruction).outputs).map(|operand| step.arguments[operand]);
            let named =
                outputs.filter_map(|to| if let Argument::Register(register) = to { Some(register) } else { None });
            all | target[step.instruction].writes | target.units(named.collect())
        });
        let forms = (0..target.instructions.len() as u16).flat_map(|index| self.forms.of(InstructionId(index)));
        let destroyed = forms.fold(RegSet::EMPTY, |all, form| all | form.clobbers) & self.transient;
        let duties = [target.frame.stack_pointer].into_iter().chain(target.frame.link_register).chain(self.zero);
        (written | destroyed) - self.allocatable - self.flags - self.fixed - target.units(duties.collect())
    }

    /// What a group's instruction takes once the program is linked.
    pub fn group_bytes(&self, instruction: InstructionId) -> u32 {
        match self.forms.of(instruction)[0] {
            Form { body: Body::Sequence([call]), .. } if self.target[instruction].routine.is_some() => {
                self.linked_size(call.instruction).bytes
            }
            form => form.bytes.into(),
        }
    }

    /// The groups that this function may use. One that covered a reserved register would undo a change of it.
    pub fn usable_groups(&self) -> impl Iterator<Item = (InstructionId, Group)> + Clone {
        self.roles.groups.iter().copied().filter(|&(id, group)| {
            let is_avoided = self.avoids_calls && self.target[id].routine.is_some();
            !is_avoided
                && !self.info(id).may_clobber.intersects(self.fixed)
                && group.registers.iter().all(|&register| self.convention.callee_saved.contains(&register))
                && !self.target.units(group.registers.iter().copied().collect()).intersects(self.fixed)
        })
    }

    /// What a function keeps for its caller.
    pub fn kept(&self, kept: Option<KeptRegisters>) -> KeptRegisters {
        let usual = self.convention.callee_saved.iter().copied().collect();
        let kept = kept.unwrap_or(KeptRegisters { registers: usual, bits: self.convention.preserved_bits });
        KeptRegisters { registers: kept.registers | self.target.frame.link(), ..kept }
    }

    /// The most alignment that a place in a frame is sure to have.
    pub fn slot_alignment(&self, frame: &Frame) -> u32 {
        let usual = u32::from(self.convention.stack_alignment);
        if frame.entry.realignment.is_some() { usual.min(self.word.bytes()) } else { usual }
    }

    pub fn add_spill_slot(&self, frame: &mut Frame, ty: Type) -> SlotId {
        frame.slots.push(Slot::Local { bytes: ty.bytes().into(), align: ty.bytes().min(self.slot_alignment(frame)) });
        SlotId(frame.slots.len() as u32 - 1)
    }

    /// The type at which a callee-saved register is kept.
    pub fn saved_type(&self, register: Reg, kept_bits: u8) -> Type {
        let classes = self.classes.iter().zip(self.target.classes);
        let holding =
            classes.filter(|(class, declared)| !class.order.is_empty() && declared.members.contains(register));
        let types = holding.map(|(class, _)| class.ty).filter(|&ty| ty.bits <= kept_bits && self.has_class(ty));
        types.max().unwrap_or(self.word)
    }
}

/// What saving one more register of a class would add to the prologue and the epilogue.
pub struct SavePrices {
    /// The registers that a push takes, and the bytes that taking one of them adds.
    pushes: smallvec::SmallVec<[(RegSet, f32); 4]>,
    spillable: RegSet,
    stored: (f32, f32),
    copied: (f32, f32),
    cycles: f32,
}

impl SavePrices {
    pub fn new(model: &Model, class: &Class, saved: RegSet) -> SavePrices {
        let (plain, cycles) = (model.roles.plain_bytes as f32, (class.load_cycles + class.store_cycles) as f32);
        let forms = || {
            model.push_forms().map(|(_, registers, bytes)| (registers | model.target.units(registers), bytes as f32))
        };
        let forms: smallvec::SmallVec<[_; 4]> = forms().filter(|form| form.0.intersects(class.allocatable)).collect();
        let pushable = forms.iter().fold(RegSet::EMPTY, |all, form| all | form.0);
        let pushed = saved & pushable;
        let able = forms.iter().filter(|form| pushed.is_subset(form.0));
        // The first pop takes the place of the return.
        let now = able.clone().next().map_or(0.0, |form| if pushed.is_empty() { plain / 2.0 } else { form.1 });
        let mut pushes: smallvec::SmallVec<_> = able.map(|form| (form.0, 2.0 * (form.1 - now))).collect();
        // The group that saves the first register is the only one, and its partner takes the place of the return.
        if let Some((id, group)) = model.usable_groups().max_by_key(|(_, group)| group.registers.len()) {
            let registers: RegSet = group.registers.iter().copied().collect();
            let first = 2.0 * model.group_bytes(id) as f32 - plain;
            pushes.push((registers, if saved.intersects(registers) { 0.0 } else { first * GROUP_SHARE }));
        }

        let singly = |store| model.stack_list(store, RegSet::of(*class.order.first()?)).map(|fit| fit.bytes as f32);
        if let (true, Some(push), Some(pop)) = (forms.is_empty(), singly(true), singly(false)) {
            pushes.push((class.allocatable, push + pop));
        }
        let pairs = model.roles.accesses.iter().any(|shape| shape.ty == class.ty && shape.access.second.is_some());
        let has_partner = pairs && (saved & class.allocatable).len() % 2 == 1;
        let frame = if saved.is_empty() && !pairs { 2.0 } else { 0.0 };
        let stored =
            if has_partner { (0.0, 0.0) } else { (2.0 * class.spill_bytes.0 as f32 + frame * plain, cycles + frame) };
        let first_copied = if saved.intersects(class.allocatable - pushable) { 0.0 } else { 2.0 };
        SavePrices {
            pushes,
            spillable: class.spillable,
            stored,
            copied: ((2.0 + first_copied) * plain, 4.0 + first_copied),
            cycles: 2.0,
        }
    }

    /// Bytes and cycles.
    pub fn of(&self, register: Reg) -> (f32, f32) {
        match self.pushes.iter().find(|push| push.0.contains(register)) {
            Some(push) => (push.1, self.cycles),
            None if self.spillable.contains(register) => self.stored,
            None => self.copied,
        }
    }
}
