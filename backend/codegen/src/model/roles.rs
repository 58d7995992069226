//! The instructions that the backend needs for itself, found by their roles.

use tdl_tables::{
    Accepts, Access, Base, Copied, Group, Instruction, InstructionId, Multiple, Op, OperandKind, Reg, Role, Type,
};
use tdlc_machine::{Forms, Inst};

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
    pub(super) copies: Vec<(InstructionId, Type)>,
    pub(super) add_immediates: Vec<(InstructionId, Type)>,
    pub(super) adds: Vec<(InstructionId, Type)>,
    pub accesses: Vec<Shape>,
    pub multiples: Vec<(InstructionId, Multiple)>,
    pub groups: Vec<(InstructionId, Group)>,
    /// Those that pop one register, and those that push one.
    pub stacking: [Vec<(InstructionId, Type)>; 2],
    /// The register from which slots are reached in a frame of fixed size.
    pub slot_base: Reg,
    /// Whether some instruction computes with an operand in memory.
    pub has_memory_operands: bool,
    pub copy_pairs: Vec<(InstructionId, [Copied; 2])>,
    /// Those that count down and branch; and one that makes a loop without a branch, with what ends that.
    pub counting_branches: Vec<InstructionId>,
    pub hardware_loop: Option<(InstructionId, InstructionId)>,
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
    pub largest_offset: u64,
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
                Role::Pop | Role::Push => {
                    roles.stacking[usize::from(instruction.role == Role::Push)].push((id, type_of(0)))
                }
                Role::Other
                    if instruction.effects.loads && !instruction.effects.opaque && !instruction.effects.jumps =>
                {
                    roles.has_memory_operands = true;
                }
                Role::LoopEnd { counter: Base::Operand(_), .. } => roles.counting_branches.push(id),
                Role::LoopStart { counter, .. } => {
                    let ends = |it: &Instruction| {
                        it.runs_at.is_some()
                            && matches!(it.role, Role::LoopEnd { counter: own, .. } if own == Base::Fixed(counter))
                    };
                    let end = target.instructions.iter().position(ends).map(|end| (id, InstructionId(end as u16)));
                    roles.hardware_loop = roles.hardware_loop.or(end);
                }
                Role::Multiple(multiple) => roles.multiples.push((id, multiple)),
                Role::Group(group) => roles.groups.push((id, group)),
                Role::CopyPair(first, second) => roles.copy_pairs.push((id, [first, second])),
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
        let is_base = |register: &Reg| {
            let words = roles.accesses.iter().filter(|shape| shape.ty == target.word() && shape.is_plain());
            words
                .flat_map(|it| forms.of(it.instruction).iter().map(|form| form.registers(it.access.base.into())))
                .any(|it| it.contains(*register))
        };
        let stack = target.frame.stack_pointer;
        roles.slot_base = [stack, target.frame.base_pointer].into_iter().find(is_base).unwrap_or(stack);
        let sizes = roles.copies.iter().chain(&roles.add_immediates).map(|&(id, _)| forms.of(id)[0].bytes);
        roles.plain_bytes = sizes.min().unwrap_or(4).into();
        roles
    }
}
