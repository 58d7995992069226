//! Turns moves and accesses of slots into the target's instructions.
//!
//! What is live says whether the flags may be destroyed, and which register can
//! serve as a temporary. If none is free, one is put on the stack meanwhile.

use super::layout::Layout;
use super::{group, handler};
use crate::data::Symbols;
use crate::error::{Error, Result};
use crate::ir::lir::{Alias, Memory, OUTGOING, Object, SlotId};
use crate::ir::mir::Remat;
use crate::ir::physical::{Function, Inst, Location, Move, What};
use crate::model::{Fit, Leaf, Model};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tdl_tables::{InstructionId, Op, Reg, RegSet, Type};

pub struct Lowerer<'a> {
    model: &'a Model,
    symbols: &'a Symbols,
    layout: &'a Layout,
    /// The register that slots are reached from.
    base: Reg,
    /// The same for outgoing arguments.
    outgoing_base: Reg,
    /// How far the stack pointer is below its usual place while a temporary is on the stack.
    borrowed: i64,
    pub most_borrowed: i64,
    /// How often each constant or symbol is made.
    leaves: FxHashMap<Leaf, u32>,
    /// Units that are never free.
    pub always: RegSet,
    /// What is live after each instruction of the block in hand, last first.
    after: Vec<RegSet>,
    pub out: Vec<Inst>,
    pub source: u32,
}

fn leaf(remat: Remat) -> Option<Leaf> {
    match remat {
        Remat::Constant(constant) => Some((None, constant)),
        Remat::Symbol(symbol, offset) => Some((Some(symbol), offset.into())),
        _ => None,
    }
}

impl<'a> Lowerer<'a> {
    pub fn new(model: &'a Model, symbols: &'a Symbols, layout: &'a Layout, function: &Function) -> Lowerer<'a> {
        let mut leaves = FxHashMap::default();
        for inst in function.blocks.iter().flat_map(|block| &block.insts) {
            if let What::Move(Move { from: Location::Remat(remat), .. }) = inst.what
                && let Some(leaf) = leaf(remat).filter(|leaf| leaf.0.is_some() || !(0..32).contains(&leaf.1))
            {
                *leaves.entry(leaf).or_default() += 1;
            }
        }
        let base = function.frame.base_pointer.unwrap_or(model.stack_pointer());
        let always = function.frame.dedicated(model.target);
        Lowerer {
            model,
            symbols,
            layout,
            base,
            outgoing_base: if function.frame.growth.dynamic { model.stack_pointer() } else { base },
            borrowed: 0,
            most_borrowed: 0,
            leaves,
            always,
            after: Vec::new(),
            out: Vec::new(),
            source: 0,
        }
    }

    /// Whether the stack is aligned for a call.
    pub fn is_aligned(&self) -> bool {
        (self.layout.bytes + self.model.return_bytes()).is_multiple_of(self.model.convention.stack_alignment.into())
    }

    pub fn cost(&self, inst: &Inst) -> u32 {
        let model = self.model;
        inst.code().map_or(0, |code| {
            model.cost(model.forms.bytes(code, RegSet::EMPTY).unwrap_or(0), model.info(code.instruction).cycles)
        })
    }

    /// `live` is what is live after the block.
    pub fn lower_block(&mut self, insts: &mut Vec<Inst>, mut live: RegSet) -> Result<()> {
        if !insts.iter().any(|inst| matches!(inst.what, What::Move(_) | What::Frame { .. })) {
            return Ok(());
        }
        self.out.reserve(insts.len() + 2);
        let mut after = std::mem::take(&mut self.after);
        for inst in insts.iter().rev() {
            after.push(live);
            live = inst.live_before(live) | self.always;
        }
        for (inst, live) in insts.iter().zip(after.drain(..).rev()) {
            let start = self.out.len();
            self.source = inst.source;
            match inst.what {
                What::Move(each) => self.lower_move(each, live | inst.uses)?,
                What::Frame { op, ty, register, slot, offset } => {
                    let (base, offset) = self.address(slot, offset);
                    self.access(op, ty, register, base, offset, live | inst.uses)?;
                    self.out[start..].iter_mut().for_each(|made| made.memory = inst.memory);
                }
                _ => self.out.push(*inst),
            }
        }
        self.after = after;
        std::mem::swap(insts, &mut self.out);
        self.out.clear();
        Ok(())
    }

    fn address(&self, slot: SlotId, offset: i32) -> (Reg, i64) {
        let base = if slot == OUTGOING { self.outgoing_base } else { self.base };
        (base, self.layout.offsets[slot.index()] + i64::from(offset))
    }

    fn shifted(&self, base: Reg, offset: i64) -> i64 {
        if base == self.model.stack_pointer() { offset + self.borrowed } else { offset }
    }

    fn lack<T>(&self, what: &str) -> Result<T> {
        Err(Error::new(
            self.source,
            format!("the description of {} has no {what} that fits here", self.model.target.name),
        ))
    }

    fn push(&mut self, code: tdlc_machine::Inst) {
        self.out.push(Inst::new(self.model, code, self.source));
    }

    /// Emits an instruction that ought to exist.
    pub fn fitted(&mut self, fit: Option<Fit>, what: &str) -> Result<()> {
        let Some(fit) = fit else { return self.lack(what) };
        self.push(fit.inst);
        Ok(())
    }

    /// Emits what signs the return address or checks it, which keeps its place among the changes of the frame.
    pub fn sign(&mut self, instruction: InstructionId) -> Result<()> {
        let (model, link) = (self.model, self.model.link);
        let Some(fit) = model.fit(tdlc_machine::Inst::new(instruction), RegSet::EMPTY) else {
            return self.lack("signing");
        };
        let inst = Inst::new(model, fit.inst, self.source);
        self.out.push(Inst { uses: inst.uses | link | model.units(model.stack_pointer()), ..inst });
        Ok(())
    }

    /// Emits an instruction of a group, which moves the stack pointer by `bytes`, and gives those back.
    pub fn group(&mut self, instruction: InstructionId, bytes: u64) -> Result<u64> {
        let inst = group::instruction(self.model, self.symbols, instruction, bytes);
        self.fitted(self.model.fit(inst, RegSet::EMPTY), "group of saves").map(|()| bytes)
    }

    /// Emits a copy between a special register and a handler's temporary, and gives the latter.
    pub fn with_special(&mut self, instruction: InstructionId) -> Result<Reg> {
        let Some(temporary) = handler::temporary(self.model) else { return self.lack("free register") };
        let mut inst = tdlc_machine::Inst::new(instruction);
        inst.operands[0] = temporary.0.into();
        self.fitted(self.model.fit(inst, RegSet::EMPTY), "copy of a special register").map(|()| temporary)
    }

    /// Moves the stack pointer by way of a base pointer that stands where it does.
    pub fn move_stack_with(&mut self, base: Reg, amount: i64, live: RegSet) -> Result<()> {
        if amount == 0 {
            return Ok(());
        }
        self.add_constant(base, base, amount, live)?;
        self.copy(self.model.word, self.model.stack_pointer(), base, live)
    }

    /// Runs `work` with a register of this type that holds nothing `live`, and with what is then live. The register
    /// is none of the `spared` units, which the work itself reads or writes.
    fn with_temporary(
        &mut self,
        ty: Type,
        live: RegSet,
        spared: RegSet,
        work: impl FnOnce(&mut Self, Reg, RegSet) -> Result<()>,
    ) -> Result<()> {
        let (model, class) = (self.model, self.model.class(ty));
        let always = self.always;
        let usable = |avoided: RegSet| {
            let free = class.order.iter().copied().filter(move |&each| !model.units(each).intersects(avoided | always));
            let mut free = free.filter(|&each| class.versatile.contains(each));
            free.clone().find(|&each| class.cheap_to_spill.contains(each)).or(free.next())
        };
        if let Some(register) = usable(live | spared) {
            return work(self, register, live | model.units(register));
        }
        let stack = model.stack_pointer();
        let Some(register) = usable(spared).filter(|_| !spared.contains(stack)) else {
            return self.lack("free register");
        };
        // What it holds now may be wider than what the work puts there.
        let holding = model.classes.iter().filter(|it| !it.order.is_empty() && it.spillable.contains(register));
        let wider = holding.map(|it| it.ty).filter(|other| other.bits > ty.bits && model.has_class(*other));
        let ty = wider.max_by_key(|other| other.bits).unwrap_or(ty);
        let room = i64::from(model.convention.stack_alignment).max(ty.bytes().into());
        let stacking = [true, false].map(|store| model.stack_list(store, RegSet::of(register)));
        if let [Some(push), Some(pop)] = stacking
            && model.roles.multiples.is_empty()
            && room == ty.bytes().into()
        {
            self.push(push.inst);
            self.with_borrowed(room, |lowerer| work(lowerer, register, live))?;
            return self.fitted(Some(pop), "pop");
        }
        self.fitted(model.add_immediate(model.word, stack, stack, -room, live), "addition")?;
        self.fitted(model.access(Op::Store, ty, register, stack, 0, live), "store")?;
        self.with_borrowed(room, |lowerer| work(lowerer, register, live))?;
        self.fitted(model.access(Op::Load, ty, register, stack, 0, live), "load")?;
        self.fitted(model.add_immediate(model.word, stack, stack, room, live), "addition")
    }

    fn with_borrowed(&mut self, bytes: i64, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.borrowed += bytes;
        self.most_borrowed = self.most_borrowed.max(self.borrowed);
        work(self).map(|()| self.borrowed -= bytes)
    }

    /// `live` must hold the move's source, and everything that it may not destroy.
    pub fn lower_move(&mut self, Move { to, from, ty }: Move, live: RegSet) -> Result<()> {
        let model = self.model;
        let start = self.out.len();
        match (to, from) {
            (Location::Register(to), Location::Register(from)) => self.copy(ty, to, from, live)?,
            (Location::Register(to), Location::Slot(slot)) => {
                let (base, offset) = self.address(slot, 0);
                self.access(Op::Load, ty, to, base, offset, live)?;
            }
            (Location::Register(to), Location::Remat(remat)) => return self.follow(remat, ty, to, live),
            (Location::Slot(slot), Location::Register(from)) => {
                let (base, offset) = self.address(slot, 0);
                self.access(Op::Store, ty, from, base, offset, live)?;
            }
            (_, Location::Remat(Remat::Constant(0))) if model.zero.is_some() && !ty.float => {
                self.lower_move(Move { to, from: model.zero.map_or(from, Location::Register), ty }, live)?;
            }
            _ => self.with_temporary(ty, live, RegSet::EMPTY, |lowerer, temporary, live| {
                lowerer.lower_move(Move { to: Location::Register(temporary), from, ty }, live)?;
                lowerer.lower_move(Move { to, from: Location::Register(temporary), ty }, live)
            })?,
        }
        let align_log2 = ty.bytes().min(model.convention.stack_alignment.into()).ilog2() as u8;
        let spills = [to, from].iter().any(|it| matches!(it, Location::Slot(_))) && self.out.len() == start + 1;
        let alias = Alias { object: if spills { Object::Spill } else { Object::Unknown }, ty: None };
        self.out[start..].iter_mut().for_each(|made| made.memory = Memory { align_log2, alias, ..Memory::default() });
        Ok(())
    }

    fn copy(&mut self, ty: Type, to: Reg, from: Reg, live: RegSet) -> Result<()> {
        let model = self.model;
        let fit = model.copy(ty, to, from, live);
        let (parts, from_parts) = (model.target[to].parts, model.target[from].parts);
        if fit.is_some() || parts.is_empty() || parts.len() != from_parts.len() {
            return self.fitted(fit, "copy");
        }
        let part = Type { bits: model.target[parts[0]].bits, ..ty };
        parts.iter().zip(from_parts).try_for_each(|(&to, &from)| self.fitted(model.copy(part, to, from, live), "copy"))
    }

    /// Does `work` on a temporary that instructions take more readily than `to`, and copies the result.
    fn through_temporary(
        &mut self,
        ty: Type,
        to: Reg,
        live: RegSet,
        work: impl FnOnce(&mut Self, Reg, RegSet) -> Result<()>,
    ) -> Result<()> {
        if self.model.class(ty).versatile.contains(to) {
            return self.lack("way to make a value");
        }
        self.with_temporary(ty, live, self.model.units(to), |lowerer, temporary, live| {
            work(lowerer, temporary, live)?;
            lowerer.copy(ty, to, temporary, live)
        })
    }

    fn follow(&mut self, remat: Remat, ty: Type, to: Reg, live: RegSet) -> Result<()> {
        match remat {
            Remat::Undefined => Ok(()),
            Remat::Address(slot, offset) => {
                let (base, offset) = self.address(slot, offset);
                self.add_constant(to, base, offset, live)
            }
            Remat::Argument(op, offset) => {
                let (base, offset) = self.address(crate::ir::lir::INCOMING, offset);
                self.access(op, ty, to, base, offset, live)?;
                let align_log2 = self.model.convention.slot_bytes.max(1).ilog2() as u8;
                self.out
                    .last_mut()
                    .into_iter()
                    .for_each(|made| made.memory = Memory { align_log2, ..Memory::default() });
                Ok(())
            }
            Remat::Distant(symbol, offset) => match self.model.literal(to, (Some(symbol), offset.into()), live) {
                Some(fit) => self.fitted(Some(fit), "literal"),
                None => self.make(ty, to, (Some(symbol), offset.into()), live),
            },
            Remat::Constant(_) | Remat::Symbol(..) => self.make(ty, to, leaf(remat).unwrap_or_default(), live),
        }
    }

    fn make(&mut self, ty: Type, to: Reg, leaf: Leaf, live: RegSet) -> Result<()> {
        let sharers = self.leaves.get(&leaf).map_or(1, |&count| count.min(4));
        match self.model.materialise(to, ty, leaf, live, sharers) {
            Some((steps, _)) => {
                steps.into_iter().for_each(|step| self.push(step));
                Ok(())
            }
            None if ty.float && self.model.float_of_bits(ty, to, to).is_some() => {
                let model = self.model;
                self.with_temporary(model.word, live, RegSet::EMPTY, |lowerer, temporary, live| {
                    lowerer.make(model.word, temporary, leaf, live)?;
                    let moved = model.float_of_bits(ty, to, temporary).and_then(|inst| model.fit(inst, live));
                    lowerer.fitted(moved, "move to a float register")
                })
            }
            None if self.model.literal_through(ty, to, to, leaf.1).is_some() => {
                let model = self.model;
                self.with_temporary(model.word, live, RegSet::EMPTY, |lowerer, temporary, _| {
                    let load = model.literal_through(ty, to, temporary, leaf.1);
                    lowerer.fitted(load.and_then(|inst| model.fit(inst, live)), "literal")
                })
            }
            None if ty.float && self.model.target[to].parts.len() == 2 => {
                let half = Type { bits: ty.bits / 2, ..ty };
                let mut parts = self.model.target[to].parts.iter().zip([leaf.1, leaf.1 >> half.bits]);
                parts.try_for_each(|(&part, bits)| self.make(half, part, (None, half.wrap(bits)), live))
            }
            None if leaf.0.is_some() && leaf.1 != 0 && self.model.class(ty).versatile.contains(to) => {
                self.make(ty, to, (leaf.0, 0), live)?;
                self.add_constant(to, to, leaf.1, live)
            }
            None => {
                self.through_temporary(ty, to, live, |lowerer, temporary, live| lowerer.make(ty, temporary, leaf, live))
            }
        }
    }

    /// One instruction or a few with immediates that add a constant, and their size.
    fn short_addition(
        &self,
        to: Reg,
        from: Reg,
        amount: i64,
        live: RegSet,
    ) -> Option<(SmallVec<[tdlc_machine::Inst; 3]>, u32)> {
        let model = self.model;
        let step = |from: Reg, amount: i64| match amount {
            0 => model.copy(model.word, to, from, live),
            _ => model.add_immediate(model.word, to, from, amount, live),
        };
        if let Some(fit) = step(from, amount) {
            return Some((smallvec::smallvec![fit.inst], fit.bytes));
        }
        if amount.unsigned_abs() / 3 > model.roles.largest_addend {
            return None;
        }
        // The stack pointer stays aligned on the way.
        let grain = if to == model.stack_pointer() && self.model.roles.multiples.is_empty() {
            model.convention.stack_alignment.into()
        } else {
            4
        };
        let rounded = [3, 0xff, 0xfff].map(|low| amount.signum() * (amount.abs() & !low));
        let largest =
            (7..=12).map(|bits| amount.signum() * ((1 << bits) - grain)).filter(|part| part.abs() < amount.abs());
        let plans = rounded.into_iter().chain(largest).filter_map(|part| {
            let first = step(from, part).filter(|_| part != 0 || to != from)?;
            if let Some(second) = step(to, amount - part) {
                return Some((smallvec::smallvec![first.inst, second.inst], first.bytes + second.bytes));
            }
            let (second, third) = (step(to, part)?, step(to, amount - 2 * part)?);
            let bytes = first.bytes + second.bytes + third.bytes;
            (bytes <= 3 * model.roles.plain_bytes)
                .then(|| (smallvec::smallvec![first.inst, second.inst, third.inst], bytes))
        });
        plans.min_by_key(|plan| plan.1)
    }

    /// `to = from + amount`.
    pub fn add_constant(&mut self, to: Reg, from: Reg, amount: i64, live: RegSet) -> Result<()> {
        let (model, shifted) = (self.model, self.shifted(from, amount));
        if to == from && shifted == 0 {
            return Ok(());
        }
        if let Some((steps, _)) = self.short_addition(to, from, shifted, live) {
            steps.into_iter().for_each(|step| self.push(step));
            return Ok(());
        }
        let class = model.class(model.word);
        if to != from
            && class.versatile.contains(to)
            && self.short_addition(to, to, shifted, live).is_some()
            && model.add(to, to, from, live).is_none()
        {
            self.copy(model.word, to, from, live)?;
            return self.add_constant(to, to, shifted, live);
        }
        if to != from && class.versatile.contains(to) {
            self.make(model.word, to, (None, shifted), live)?;
            return self.fitted(model.add(to, to, from, live), "addition");
        }
        if to != from {
            return self.through_temporary(model.word, to, live, |lowerer, temporary, live| {
                lowerer.add_constant(temporary, from, amount, live)
            });
        }
        self.with_temporary(model.word, live, model.units(to), |lowerer, temporary, live| {
            if model.add(to, to, temporary, live).is_none() && !class.versatile.contains(to) {
                lowerer.add_constant(temporary, to, amount, live)?;
                return lowerer.copy(model.word, to, temporary, live);
            }
            lowerer.make(model.word, temporary, (None, amount), live)?;
            lowerer.fitted(model.add(to, to, temporary, live), "addition")
        })
    }

    /// A load or store of a saved register, which no access of the program's can touch.
    pub fn access_saved(&mut self, op: Op, ty: Type, register: Reg, offset: i64, live: RegSet) -> Result<()> {
        let start = self.out.len();
        self.access(op, ty, register, self.model.stack_pointer(), offset, live)?;
        if let [only] = &mut self.out[start..] {
            only.memory.alias.object = Object::Spill;
        }
        Ok(())
    }

    /// A load or store at any offset from a base.
    pub fn access(&mut self, op: Op, ty: Type, register: Reg, base: Reg, offset: i64, live: RegSet) -> Result<()> {
        let (model, class) = (self.model, self.model.class(ty));
        let memory = Memory { align_log2: op.access_bytes(ty).ilog2() as u8, ..Memory::default() };
        if let Some(fit) = model.access(op, ty, register, base, self.shifted(base, offset), live) {
            self.out.push(Inst { memory, ..Inst::new(model, fit.inst, self.source) });
            return Ok(());
        }
        if !class.spillable.contains(register) && model.zero != Some(register) {
            return self.with_temporary(ty, live, model.units(register), |lowerer, temporary, live| {
                if op.is_store() {
                    lowerer.copy(ty, temporary, register, live)?;
                }
                lowerer.access(op, ty, temporary, base, offset, live)?;
                if op.is_load() { lowerer.copy(ty, register, temporary, live) } else { Ok(()) }
            });
        }
        let words = model.class(model.word);
        if op.is_load() && !ty.float && words.bases.contains(register) {
            return self.far_access(op, ty, register, register, (base, offset), live).map(drop);
        }
        // Bases are scarce there, and unlike the stack pointer this one may leave its place for a moment.
        if model.needs_base_pointer() && base == model.roles.slot_base {
            let moved = self.far_access(op, ty, register, base, (base, offset), live)?;
            return self.add_constant(base, base, -moved, live | model.units(register));
        }
        let unfit = model.target.units(words.allocatable - words.bases);
        self.with_temporary(model.word, live, model.units(register) | unfit, |lowerer, temporary, live| {
            lowerer.far_access(op, ty, register, temporary, (base, offset), live).map(drop)
        })
    }

    /// Puts most of the address in `near`, and leaves the access what its offset can hold. Gives how far
    /// that is from the base.
    fn far_access(
        &mut self,
        op: Op,
        ty: Type,
        register: Reg,
        near: Reg,
        (base, offset): (Reg, i64),
        live: RegSet,
    ) -> Result<i64> {
        let (model, whole) = (self.model, self.shifted(base, offset));
        let largest = model.roles.largest_offset.min(1 << 12) as i64;
        let furthest = [largest, largest - 1].into_iter().filter(|_| near == base);
        let rests = [0, 3, 0x1f, 0x7f, 0xff, 0x7ff, 0xfff].into_iter().map(|mask| whole & mask).chain(furthest);
        let best = |addition: &dyn Fn(i64) -> Option<u32>| {
            let plans = rests.clone().filter_map(|rest| {
                let added = addition(whole - rest)?;
                let access = model.access(op, ty, register, near, rest, live)?;
                Some((rest, access, added + access.bytes))
            });
            plans.min_by_key(|plan| plan.2)
        };
        // The search for longer additions is slow, and hardly ever beats a single one.
        let in_one = |amount: i64| Some(model.add_immediate(model.word, near, base, amount, live)?.bytes);
        let in_any =
            |amount: i64| Some(self.short_addition(near, base, amount, live).map_or(u32::MAX / 2, |plan| plan.1));
        if let Some((rest, access, _)) = best(&in_one).or_else(|| best(&in_any)) {
            self.add_constant(near, base, offset - rest, live)?;
            self.push(access.inst);
            return Ok(offset - rest);
        }
        // A load that has no offset form at all is done as a plain one and an extension.
        let (unsigned, extension) = match op {
            Op::LoadS8 => (Op::LoadU8, Op::SExt8),
            Op::LoadS16 => (Op::LoadU16, Op::SExt16),
            _ => return self.lack("load or store"),
        };
        let moved = self.far_access(unsigned, ty, register, near, (base, offset), live)?;
        self.fitted(model.in_place(extension, ty, register, live), "sign extension").map(|()| moved)
    }
}
