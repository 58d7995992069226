//! What the allocator needs to know of a register class.

use super::Roles;
use tdl_tables::{ClassId, Goal, InstructionId, Reg, RegSet, Role, Type};
use tdlc_machine::Forms;

pub struct Class {
    pub ty: Type,
    /// Most preferred first.
    pub order: Vec<Reg>,
    /// The members that any order in force has.
    pub allocatable: RegSet,
    /// Callee-saved registers whose first use is not charged for.
    pub waived: RegSet,
    /// Whether some member is made of others.
    pub compound: bool,
    pub clears_rest: bool,
    /// Those that can be loaded from the stack and stored to it directly.
    pub spillable: RegSet,
    /// Those for which that has the smallest form, its size, and the size of the largest.
    pub cheap_to_spill: RegSet,
    pub spill_bytes: (u32, u32),
    pub load_cycles: u32,
    pub store_cycles: u32,
    /// Those of the spillable ones that can be given any constant, and so serve as temporaries.
    pub versatile: RegSet,
    /// Those through which a value of the class can be loaded.
    pub bases: RegSet,
}

impl Class {
    pub(super) fn new(forms: &Forms, roles: &Roles, id: ClassId, goal: Goal) -> Class {
        let (subtarget, target) = (forms.subtarget, forms.subtarget.target);
        let declared = &target[id];
        let ordered = (0..target.classes.len()).map(|other| ClassId(other as u8));
        let ordered = ordered.filter(|&other| target[other].requires.holds(subtarget.features));
        let ordered = ordered.filter_map(|other| subtarget.order(other, goal)).flat_map(|order| order.registers);
        let reserved = subtarget.reserved().iter().fold(RegSet::EMPTY, |all, register| all | target[register].overlaps);
        let allocatable = (ordered.copied().collect::<RegSet>() & declared.members) - reserved;

        let mut class = Class {
            ty: declared.ty,
            order: subtarget.effective_order(id, goal),
            allocatable,
            waived: subtarget.order(id, goal).map_or(RegSet::EMPTY, |order| order.waived),
            compound: allocatable.iter().any(|register| !target[register].parts.is_empty()),
            clears_rest: declared.clears_rest,
            spillable: RegSet::EMPTY,
            cheap_to_spill: RegSet::EMPTY,
            spill_bytes: (u32::MAX, 0),
            load_cycles: 1,
            store_cycles: 1,
            versatile: RegSet::EMPTY,
            bases: RegSet::EMPTY,
        };
        // A call keeps only a part of these, and the allocator knows only of whole registers.
        if let Some(convention) =
            subtarget.convention().filter(|it| declared.ty.float && declared.ty.bits > it.preserved_bits)
        {
            class.order.retain(|register| !convention.callee_saved.contains(register));
        }
        if class.order.is_empty() {
            return class;
        }
        class.allocatable = class.order.iter().copied().collect();
        let whole =
            roles.accesses.iter().filter(|shape| shape.ty == declared.ty && shape.is_whole() && shape.is_plain());
        for shape in whole {
            let access = shape.access;
            let on_stack = |form: &&&tdl_tables::Form| form.registers(access.base.into()).contains(roles.slot_base);
            class.bases |= forms
                .of(shape.instruction)
                .iter()
                .fold(RegSet::EMPTY, |all, form| all | form.registers(access.base.into()));
            for form in forms.of(shape.instruction).iter().filter(on_stack) {
                let (registers, bytes) = (form.registers(access.value.into()) & class.allocatable, form.bytes.into());
                class.spillable |= registers;
                if bytes < class.spill_bytes.0 {
                    class.cheap_to_spill = registers;
                }
                class.spill_bytes = (class.spill_bytes.0.min(bytes), class.spill_bytes.1.max(bytes));
                *if access.store { &mut class.store_cycles } else { &mut class.load_cycles } =
                    subtarget.cycles(shape.instruction);
            }
        }
        if class.spillable.is_empty() {
            // The frame is then reached through another register.
            (class.spillable, class.spill_bytes) = (class.allocatable, (2 * roles.plain_bytes, 2 * roles.plain_bytes));
        }
        let constants = (0..).map(InstructionId).zip(target.instructions).filter_map(|(id, it)| match it.role {
            Role::Constant { to, .. }
                if it.operands[usize::from(to)].kind.class().is_some_and(|own| target[own].ty == declared.ty) =>
            {
                Some(forms.of(id).iter().map(move |form| form.registers(to.into())))
            }
            _ => None,
        });
        let direct = constants.flatten().fold(RegSet::EMPTY, |all, registers| all | registers) & class.spillable;
        class.versatile = if direct.is_empty() { class.spillable } else { direct };
        class
    }

    /// The most preferred register that can hold an address for an access.
    pub fn first_base(&self) -> Option<Reg> {
        self.order.iter().copied().find(|&register| self.bases.contains(register))
    }
}
