//! The instructions that the backend needs for itself, found by their roles, and the smallest for given operands.

use super::Model;
use tdl_tables::{Accepts, Access, InstructionId, Multiple, Op, OperandKind, Reg, RegSet, Role, Type};
use tdlc_machine::{Forms, Inst, Reference, Referent};

/// A load or store instruction.
#[derive(Clone, Copy)]
pub struct Shape {
    pub instruction: InstructionId,
    pub access: Access,
    /// Of the register that it loads or stores.
    pub ty: Type,
}

impl Shape {
    pub fn is_whole(&self) -> bool {
        u32::from(self.access.bytes) == self.ty.bytes()
    }

    /// One register at a base and an offset.
    pub fn is_plain(&self) -> bool {
        self.access.second.is_none() && self.access.index.is_none() && self.access.update.is_none()
    }

    /// Whether it does what a load or store of the low-level IR does, with a value of type `ty`.
    #[inline]
    pub fn performs(&self, op: Op, ty: Type) -> bool {
        self.ty == ty
            && self.access.store == op.is_store()
            && u32::from(self.access.bytes) == op.access_bytes(ty)
            && (self.access.store
                || self.is_whole()
                || self.access.signed == matches!(op, Op::LoadS8 | Op::LoadS16 | Op::LoadS32))
    }

    /// Whether it differs from another only in its address, or in having a second register.
    #[inline]
    pub fn is_like(&self, other: &Shape) -> bool {
        let key = |shape: &Shape| {
            (shape.ty, shape.access.store, shape.access.bytes, shape.access.signed && !shape.is_whole())
        };
        key(self) == key(other)
    }

    /// The instruction, if it has an offset operand or needs none. An update goes to the base.
    #[inline]
    pub fn make(&self, value: Reg, base: Reg, offset: i64) -> Option<Inst> {
        let mut inst = Inst::new(self.instruction);
        inst.operands[usize::from(self.access.value)] = value.0.into();
        inst.operands[usize::from(self.access.base)] = base.0.into();
        if let Some(update) = self.access.update {
            inst.operands[usize::from(update.result)] = base.0.into();
        }
        match self.access.offset {
            Some(operand) => inst.operands[usize::from(operand)] = offset,
            None if offset != 0 => return None,
            None => {}
        }
        Some(inst)
    }
}

/// An instruction on real registers, and its size.
#[derive(Clone, Copy)]
pub struct Fit {
    pub inst: Inst,
    pub bytes: u32,
}

/// The available instructions of each role.
#[derive(Default)]
pub struct Roles {
    copies: Vec<(InstructionId, Type)>,
    add_immediates: Vec<(InstructionId, Type)>,
    adds: Vec<(InstructionId, Type)>,
    pub accesses: Vec<Shape>,
    pub multiples: Vec<(InstructionId, Multiple)>,
    pub jump: Option<InstructionId>,
    pub call: Option<InstructionId>,
    /// A call that leaves the link register alone, and where it puts the return address.
    pub second_call: Option<(InstructionId, Reg)>,
    pub tail_call: Option<InstructionId>,
    pub jump_indirect: Option<InstructionId>,
    pub call_indirect: Option<InstructionId>,
    pub ret: Option<InstructionId>,
    pub dispatch: Option<InstructionId>,
    /// The size of the smallest copy.
    pub plain_bytes: u32,
    /// No addition takes an immediate of a greater magnitude, and no access an offset.
    pub largest_addend: u64,
    largest_offset: u64,
}

impl Roles {
    pub(super) fn new(forms: &Forms) -> Roles {
        let target = forms.subtarget.target;
        let (mut roles, reserved) = (Roles::default(), target.units(forms.subtarget.reserved()));
        for (index, instruction) in target.instructions.iter().enumerate() {
            let id = InstructionId(index as u16);
            if forms.of(id).is_empty() {
                continue;
            }
            let type_of = |operand: u8| match instruction.operands[usize::from(operand)].kind {
                OperandKind::Input(class) | OperandKind::Output(class) | OperandKind::EarlyOutput(class) => {
                    target[class].ty
                }
                _ => Type::NONE,
            };
            // An instruction with operands beyond its role's would need values for them.
            let only = |slot: &mut Option<InstructionId>, operands: usize| {
                *slot = slot.or((instruction.operands.len() == operands).then_some(id));
            };
            let largest = |operand: u8| {
                let sizes = forms.of(id).iter().map(|form| match form.accepts[usize::from(operand)] {
                    Accepts::Immediate(set) => target[set].min.unsigned_abs().max(target[set].max.unsigned_abs()),
                    _ => u64::MAX,
                });
                sizes.max().unwrap_or(0)
            };
            match instruction.role {
                Role::Copy { to, .. } => roles.copies.push((id, type_of(to))),
                Role::AddImmediate { to, amount, .. } => {
                    roles.add_immediates.push((id, type_of(to)));
                    roles.largest_addend = roles.largest_addend.max(largest(amount));
                }
                Role::Add { to, .. } => roles.adds.push((id, type_of(to))),
                Role::Access(access) => {
                    roles.accesses.push(Shape { instruction: id, access, ty: type_of(access.value) });
                    roles.largest_offset = roles.largest_offset.max(access.offset.map_or(0, largest));
                }
                Role::Multiple(multiple) => roles.multiples.push((id, multiple)),
                Role::Jump { .. } => only(&mut roles.jump, 1),
                Role::Call { .. } => only(&mut roles.call, 1),
                Role::SecondCall { link, .. } if instruction.operands.len() == 1 => {
                    roles.second_call = roles.second_call.or(Some((id, link)));
                }
                Role::TailCall { .. } if forms.of(id).iter().all(|form| form.clobbers.intersects(reserved)) => {}
                Role::TailCall { .. } => only(&mut roles.tail_call, 1),
                Role::JumpIndirect { .. } => only(&mut roles.jump_indirect, 1),
                Role::CallIndirect { .. } => only(&mut roles.call_indirect, 1),
                Role::Return => only(&mut roles.ret, 0),
                Role::Dispatch { .. } => roles.dispatch = roles.dispatch.or(Some(id)),
                _ => {}
            }
        }
        let sizes = roles.copies.iter().chain(&roles.add_immediates).map(|&(id, _)| forms.of(id)[0].bytes);
        roles.plain_bytes = sizes.min().unwrap_or(4).into();
        roles
    }
}

/// In all of these, `live` holds the units that must survive the instruction.
impl Model {
    #[inline]
    pub fn fit(&self, inst: Inst, live: RegSet) -> Option<Fit> {
        let harmless = !self.target[inst.instruction].writes.intersects(live & self.flags);
        Some(Fit { bytes: self.forms.bytes(&inst, live).filter(|_| harmless)?, inst })
    }

    #[inline]
    pub fn smallest(&self, candidates: impl Iterator<Item = Inst>, live: RegSet) -> Option<Fit> {
        let mut best: Option<Fit> = None;
        for fit in candidates.filter_map(|inst| self.fit(inst, live)) {
            if fit.bytes <= self.roles.plain_bytes {
                return Some(fit);
            }
            best = best.filter(|best| best.bytes <= fit.bytes).or(Some(fit));
        }
        best
    }

    fn with_operands(instruction: InstructionId, operands: &[(u8, i64)]) -> Inst {
        let mut inst = Inst::new(instruction);
        operands.iter().for_each(|&(index, value)| inst.operands[usize::from(index)] = value);
        inst
    }

    pub fn copy(&self, ty: Type, to: Reg, from: Reg, live: RegSet) -> Option<Fit> {
        self.memos.copies.get((ty, to, from, live & self.fragile), || self.find_copy(ty, to, from, live))
    }

    fn find_copy(&self, ty: Type, to: Reg, from: Reg, live: RegSet) -> Option<Fit> {
        let candidates = self.roles.copies.iter().filter(|entry| entry.1 == ty).filter_map(|&(id, _)| {
            let Role::Copy { to: output, from: input } = self.target[id].role else { return None };
            Some(Model::with_operands(id, &[(output, to.0.into()), (input, from.0.into())]))
        });
        self.smallest(candidates, live).or_else(|| self.add_immediate(ty, to, from, 0, live))
    }

    pub fn add_immediate(&self, ty: Type, to: Reg, from: Reg, addend: i64, live: RegSet) -> Option<Fit> {
        if ty.wrap(addend).unsigned_abs() > self.roles.largest_addend {
            return None;
        }
        let key = (ty, to, from, addend, live & self.fragile);
        self.memos.additions.get(key, || self.find_addition(ty, to, from, addend, live))
    }

    fn find_addition(&self, ty: Type, to: Reg, from: Reg, addend: i64, live: RegSet) -> Option<Fit> {
        let candidates = self.roles.add_immediates.iter().filter(|entry| entry.1 == ty).filter_map(|&(id, _)| {
            let Role::AddImmediate { to: output, from: input, amount, subtracts } = self.target[id].role else {
                return None;
            };
            let value = ty.wrap(if subtracts { addend.wrapping_neg() } else { addend });
            Some(Model::with_operands(id, &[(output, to.0.into()), (input, from.0.into()), (amount, value)]))
        });
        self.smallest(candidates, live)
    }

    pub fn add(&self, to: Reg, a: Reg, b: Reg, live: RegSet) -> Option<Fit> {
        let both_ways =
            self.roles.adds.iter().filter(|entry| entry.1 == self.word).flat_map(|&(id, _)| [(id, a, b), (id, b, a)]);
        let candidates = both_ways.filter_map(|(id, a, b)| {
            let Role::Add { to: output, left, right } = self.target[id].role else { return None };
            Some(Model::with_operands(id, &[(output, to.0.into()), (left, a.0.into()), (right, b.0.into())]))
        });
        self.smallest(candidates, live)
    }

    /// A load or store of the low-level IR, at a base and an offset.
    pub fn access(&self, op: Op, ty: Type, value: Reg, base: Reg, offset: i64, live: RegSet) -> Option<Fit> {
        if offset.unsigned_abs() > self.roles.largest_offset {
            return None;
        }
        self.memos.accesses.get((op, ty, value, base, offset, live & self.fragile), || {
            let shapes = self.roles.accesses.iter().filter(|shape| shape.performs(op, ty) && shape.is_plain());
            self.smallest(shapes.filter_map(|shape| shape.make(value, base, offset)), live)
        })
    }

    /// The registers that a load or store can take straight to or from the stack.
    pub fn stack_access_registers(&self, op: Op, ty: Type) -> RegSet {
        let class = self.class(ty);
        if matches!(op, Op::Load | Op::Store) {
            return class.spillable;
        }
        let mut registers = RegSet::EMPTY;
        for shape in self.roles.accesses.iter().filter(|shape| shape.performs(op, ty) && shape.is_plain()) {
            let forms = self.forms.of(shape.instruction).iter();
            for form in forms.filter(|form| form.registers(shape.access.base.into()).contains(self.stack_pointer())) {
                registers |= form.registers(shape.access.value.into());
            }
        }
        registers & class.allocatable
    }

    /// A jump or call whose only operand is a label or a symbol.
    pub fn transfer(instruction: InstructionId, to: Referent) -> Inst {
        Inst { reference: Some(Reference { operand: 0, modifier: None, to }), ..Inst::new(instruction) }
    }
}
