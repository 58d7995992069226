//! The smallest copy, addition or access for given operands.

use super::{Fit, Model, Shape};
use tdl_tables::{InstructionId, Op, Reg, RegSet, Role, Type};
use tdlc_machine::{Inst, Reference, Referent};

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

    /// Some copy, for what it costs.
    pub fn plain_copy(&self) -> Option<InstructionId> {
        self.roles.copies.first().or(self.roles.add_immediates.first()).map(|copy| copy.0)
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

    /// An instruction whose memory operands at a base lie further on, if it uses that register for nothing else.
    pub fn with_memory_moved(&self, inst: &Inst, base: Reg, bytes: i64) -> Option<Fit> {
        let twins =
            self.target.instructions.iter().flat_map(|it| it.in_memory).filter(|it| it.instruction == inst.instruction);
        let (info, mut moved) = (self.info(inst.instruction), *inst);
        for operand in super::members(info.inputs | info.outputs).filter(|&at| inst.register(at as u8) == base) {
            moved.operands[usize::from(twins.clone().find(|it| usize::from(it.base) == operand)?.offset)] += bytes;
        }
        self.fit(moved, RegSet::ALL)
    }

    /// The cost of an access at this offset from a register, if one instruction can do it.
    pub fn offset_cost(&self, op: Op, ty: Type, offset: i64) -> Option<u32> {
        self.memos.offset_costs.get((op, ty, offset), || self.find_offset_cost(op, ty, offset))
    }

    fn find_offset_cost(&self, op: Op, ty: Type, offset: i64) -> Option<u32> {
        let (value, base) = (*self.class(ty).order.first()?, self.class(self.word).first_base());
        // A load that extends the sign may have no offset form; it is then priced as the plain load that it becomes.
        let plain = match op {
            Op::LoadS8 => Op::LoadU8,
            Op::LoadS16 => Op::LoadU16,
            _ => op,
        };
        let fit = |op: Op| self.access(op, ty, value, base?, offset, RegSet::EMPTY);
        Some(self.cost(fit(op).or_else(|| fit(plain))?.bytes, 1))
    }

    /// The size of one instruction for two neighbouring accesses.
    pub fn pair_bytes(&self, op: Op, ty: Type, offset: i64) -> Option<u32> {
        let pair = |shape: &Shape| {
            let second = shape.access.second.filter(|_| shape.performs(op, ty) && shape.access.update.is_none())?;
            let (&[low, high, ..], &[base, ..]) = (&self.class(ty).order[..], &self.class(self.word).order[..]) else {
                return None;
            };
            let mut inst = shape.make(low, base, offset)?;
            inst.operands[usize::from(second)] = high.0.into();
            Some(self.fit(inst, RegSet::EMPTY)?.bytes)
        };
        self.roles.accesses.iter().filter_map(pair).min()
    }

    /// Whether that is smaller than one for each.
    pub fn pair_pays(&self, op: Op, ty: Type, offset: i64) -> bool {
        let is_less = |bytes| self.offset_cost(op, ty, offset).is_some_and(|each| self.cost(bytes, 2) < 2 * each);
        self.pair_bytes(op, ty, offset).is_some_and(is_less)
    }

    pub fn has_indexed_access(&self, op: Op, ty: Type) -> bool {
        self.roles
            .accesses
            .iter()
            .any(|shape| shape.access.index.is_some() && shape.access.update.is_none() && shape.performs(op, ty))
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
            for form in forms.filter(|form| form.registers(shape.access.base.into()).contains(self.roles.slot_base)) {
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
