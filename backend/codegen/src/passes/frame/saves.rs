//! Saving and restoring callee-saved registers: prologues and epilogues.
//!
//! Registers are pushed in groups where the target has instructions for register lists. One that no list takes is
//! copied to a register that has just been saved, and pushed from there. The rest are stored one by one, and later
//! passes pair those stores.

use super::handler;
use super::lower::Lowerer;
use crate::error::{Error, Result};
use crate::ir::lir::FrameNeeds;
use crate::ir::physical::{Inst, Move, Place, What};
use crate::model::{Class, Fit, Model};
use tdl_tables::{Base, Goal, InstructionId, Multiple, Op, Reg, RegSet, Type};

/// A frame up to this size is made in one step. Beyond it, the saves would be out of reach of short forms.
const ONE_STEP_BYTES: u64 = 256;

impl Model {
    fn stack_lists(&self, store: bool) -> impl Iterator<Item = (InstructionId, Multiple)> {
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
        self.memos.stack_lists.get((store, registers), || self.smallest(candidates, RegSet::ALL))
    }

    /// For each form of a push, the registers that it takes and its size.
    fn push_forms(&self) -> impl Iterator<Item = (InstructionId, RegSet, u32)> {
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

    /// The type at which a callee-saved register is kept.
    pub fn saved_type(&self, register: Reg, kept_bits: u8) -> Type {
        let holding =
            self.classes.iter().filter(|class| !class.order.is_empty() && class.allocatable.contains(register));
        let types = holding.map(|class| class.ty).filter(|&ty| ty.bits <= kept_bits && self.has_class(ty));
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
        let pushes = able.map(|form| (form.0, 2.0 * (form.1 - now))).collect();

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

struct Push {
    registers: RegSet,
    /// Pairs of a register to save and the member of `registers` that carries it.
    carried: Vec<(Reg, Reg)>,
    bytes: u64,
}

pub struct Saves<'a> {
    model: &'a Model,
    /// From the highest address down.
    pushes: Vec<Push>,
    /// Registers stored one by one, with their offsets in their area.
    stores: Vec<(Reg, Type, u64)>,
    store_bytes: u64,
    /// Whether that area is at the bottom of the frame, where one instruction can both make the frame and store.
    stores_at_bottom: bool,
    /// The size of what lies above the pushes, and of what lies below them.
    above: u64,
    below: u64,
    frame_pointer: bool,
    dynamic: bool,
    /// For an interrupt handler, its last instruction, and the units that only it must preserve.
    handler_return: Option<InstructionId>,
    also_preserved: RegSet,
}

impl<'a> Saves<'a> {
    /// Plans to save the callee-saved registers that overlap the `written` units.
    pub fn new(model: &'a Model, needs: &FrameNeeds, written: RegSet) -> Saves<'a> {
        let frame = &model.target.frame;
        let callee_saved: RegSet = match needs.handler_return {
            Some(_) => handler::registers(model),
            None => model.convention.callee_saved.iter().copied().chain([frame.link_register]).collect(),
        };
        let kept_bits = if needs.handler_return.is_some() { u8::MAX } else { model.convention.preserved_bits };
        let mut left: RegSet = callee_saved.iter().filter(|&each| model.units(each).intersects(written)).collect();
        let (pushes, stores, above) = (Vec::new(), Vec::new(), needs.below_incoming_bytes.into());
        let (frame_pointer, dynamic) = (needs.frame_pointer, needs.dynamic);
        let mut saves = Saves {
            model,
            pushes,
            stores,
            store_bytes: 0,
            stores_at_bottom: false,
            above,
            below: 0,
            frame_pointer,
            dynamic,
            handler_return: needs.handler_return,
            also_preserved: needs
                .handler_return
                .map_or(RegSet::EMPTY, |_| model.target.units(callee_saved) - model.preserved),
        };
        if left.is_empty() {
            return saves;
        }
        for (id, _) in model.stack_lists(true) {
            let pushable = model.push_forms().filter(|form| form.0 == id).fold(RegSet::EMPTY, |all, form| all | form.1)
                & callee_saved;
            saves.plan_pushes(&mut left, pushable);
        }
        let is_record =
            |register: Reg| frame_pointer && register == frame.frame_pointer || register == frame.link_register;
        let mut stored: Vec<Reg> = left.iter().collect();
        stored.sort_by_key(|&register| {
            (!model.saved_type(register, kept_bits).float, is_record(register), register == frame.link_register)
        });
        for register in stored {
            let ty = model.saved_type(register, kept_bits);
            let offset = saves.store_bytes.next_multiple_of(ty.bytes().into());
            saves.stores.push((register, ty, offset));
            saves.store_bytes = offset + u64::from(ty.bytes());
        }
        saves
    }

    /// Takes from `left` what one push instruction can save.
    fn plan_pushes(&mut self, left: &mut RegSet, pushable: RegSet) {
        let (model, frame) = (self.model, &self.model.target.frame);
        let link = RegSet::of(frame.link_register);
        let mut wanted = *left & pushable;
        let is_main = pushable.intersects(link);
        let mut awkward =
            if is_main { (*left - pushable) & model.class(model.word).allocatable } else { RegSet::EMPTY };
        let carriers = |among: RegSet| {
            among - link - if self.frame_pointer { RegSet::of(frame.frame_pointer) } else { RegSet::EMPTY }
        };
        // A carrier is also what brings back the return address if a pop cannot.
        if (!awkward.is_empty() || self.above > 0 && wanted.intersects(link)) && carriers(wanted).is_empty() {
            wanted |= carriers(pushable).first().map_or(RegSet::EMPTY, RegSet::of);
        }
        if wanted.is_empty() {
            return;
        }
        if is_main && self.above == 0 && model.goal != Goal::Speed {
            wanted |= link;
        }
        let carriers = carriers(wanted);
        // Nothing may come between the saved frame pointer and the return address.
        let between =
            |each: &Reg| self.frame_pointer && is_main && *each > frame.frame_pointer && *each != frame.link_register;
        let second: RegSet = wanted.iter().filter(between).collect();
        for group in [wanted - second, second].into_iter().filter(|group| !group.is_empty()) {
            let (lowest, highest) = (group.first(), group.iter().last());
            let gapless: RegSet =
                pushable.iter().filter(|&each| Some(each) >= lowest && Some(each) <= highest).collect();
            if let Some(registers) = [group, gapless].into_iter().find(|&each| model.stack_list(true, each).is_some()) {
                let bytes = registers.iter().map(|each| u64::from(model.target[each].bits / 8)).sum();
                self.pushes.push(Push { registers, carried: Vec::new(), bytes });
                *left -= registers;
            }
        }
        while !awkward.is_empty() && !carriers.is_empty() && !left.intersects(carriers) {
            let carried: Vec<_> = awkward.iter().zip(carriers.iter()).collect();
            awkward -= carried.iter().map(|pair| pair.0).collect();
            *left -= carried.iter().map(|pair| pair.0).collect();
            let bytes = carried.len() as u64 * u64::from(model.word.bytes());
            self.pushes.push(Push { registers: carried.iter().map(|pair| pair.1).collect(), carried, bytes });
        }
    }

    pub fn can_push(&self) -> bool {
        self.model.stack_lists(true).next().is_some()
    }

    /// Decides where the stored registers go, given about how large the slots are. Gives the bytes that they take at
    /// the bottom of the frame.
    pub fn choose_place(&mut self, bottom_is_free: bool, slot_bytes: u64) -> u64 {
        let updates = self.model.roles.accesses.iter().any(|shape| shape.access.store && shape.access.update.is_some());
        self.stores_at_bottom =
            bottom_is_free && updates && slot_bytes + self.store_bytes + self.above <= ONE_STEP_BYTES - 16;
        if self.stores_at_bottom { self.store_bytes } else { 0 }
    }

    /// Gives the size of the whole frame, in which the slots end at `end`.
    pub fn finish(&mut self, end: u64, align: u64) -> u64 {
        let pushed: u64 = self.pushes.iter().map(|push| push.bytes).sum();
        if self.pushes.is_empty() {
            let stack_alignment = if self.above + self.store_bytes > 0 && !self.can_push() {
                align
            } else {
                self.model.word.bytes().into()
            };
            let top = self.above + if self.stores_at_bottom { 0 } else { self.store_bytes };
            let total = (end + top).next_multiple_of(align.max(stack_alignment));
            let total = if total > ONE_STEP_BYTES {
                (end + top.next_multiple_of(stack_alignment)).next_multiple_of(align)
            } else {
                total
            };
            self.below = total;
            return total;
        }
        let stored = if self.stores_at_bottom { 0 } else { self.store_bytes };
        let total = (end + stored + pushed + self.above).next_multiple_of(align);
        self.below = total - pushed - self.above;
        if self.below
            == end.next_multiple_of(self.model.word.bytes().into()) + stored + u64::from(self.model.word.bytes())
            && end + stored == 0
        {
            self.pad_with_register();
        }
        total
    }

    /// A word of padding costs no instruction if one more register is saved.
    fn pad_with_register(&mut self) {
        let (model, word) = (self.model, u64::from(self.model.word.bytes()));
        let taken = self.pushes.iter().fold(RegSet::EMPTY, |all, push| all | push.registers);
        let main = self.pushes[0].registers;
        let bytes = |registers: RegSet| model.stack_list(true, registers).map(|fit| fit.bytes);
        let spare = (model.preserved - taken)
            .iter()
            .filter(|&each| !self.frame_pointer || each < model.target.frame.frame_pointer);
        if let Some(register) = spare.clone().find(|&each| bytes(main | RegSet::of(each)) == bytes(main))
            && model.target[register].bits == model.word.bits
        {
            self.pushes[0].registers.insert(register);
            self.pushes[0].bytes += word;
            self.below -= word;
        }
    }

    /// The two steps in which the stack pointer passes what is not pushed, and where the stores lie after the first.
    fn steps(&self) -> (u64, u64, u64) {
        let above = if self.pushes.is_empty() { self.above } else { 0 };
        if self.stores_at_bottom || self.stores.is_empty() {
            return (self.below, 0, 0);
        }
        let align = if self.can_push() {
            self.model.word.bytes().into()
        } else {
            u64::from(self.model.convention.stack_alignment)
        };
        let first =
            if self.below <= ONE_STEP_BYTES { self.below } else { (self.store_bytes + above).next_multiple_of(align) };
        (first, self.below - first, if first == self.below { first - above - self.store_bytes } else { 0 })
    }

    /// Registers that the last push or pop can take as well, at no cost in bytes, to move the stack pointer past the
    /// slots. A pop overwrites them, so they must be among `spare`.
    fn fillers(&self, registers: RegSet, store: bool, spare: RegSet) -> Option<RegSet> {
        let (model, word) = (self.model, u64::from(self.model.word.bytes()));
        let count = (self.below / word) as usize;
        let lowest = registers.first().filter(|&lowest| model.target[lowest].bits == model.word.bits)?;
        if count == 0 || !self.stores.is_empty() || count > 1 && model.goal != Goal::MinSize || !model.optimise {
            return None;
        }
        let candidates: Vec<Reg> =
            (model.class(model.word).allocatable & spare).iter().filter(|&each| each < lowest).collect();
        let size = model.stack_list(store, registers)?.bytes;
        let fits =
            |each: &&Reg| model.stack_list(store, registers | RegSet::of(**each)).is_some_and(|fit| fit.bytes == size);
        let fillers: RegSet = candidates.iter().rev().filter(fits).take(count).copied().collect();
        (fillers.len() == count).then_some(fillers)
    }

    fn stored_units(&self) -> RegSet {
        self.model.target.units(self.stores.iter().map(|store| store.0).collect())
    }

    /// `live` is what the body needs on entry.
    pub fn prologue(&self, lowerer: &mut Lowerer, live: RegSet, source: u32) -> Result<Vec<Inst>> {
        let (model, frame) = (self.model, &self.model.target.frame);
        let (stack, word) = (frame.stack_pointer, u64::from(model.word.bytes()));
        let mut live = live | self.also_preserved | model.preserved | model.units(frame.link_register) | lowerer.always;
        lowerer.source = source;
        let (mut first, second, stores_at) = self.steps();
        if !self.pushes.is_empty() {
            lowerer.add_constant(stack, stack, -(self.above as i64), live)?;
        }
        for (index, push) in self.pushes.iter().enumerate() {
            for &(register, carrier) in &push.carried {
                lowerer.lower_move(
                    Move { to: Place::Register(carrier), from: Place::Register(register), ty: model.word },
                    live,
                )?;
            }
            let fillers = self.fillers(push.registers, true, RegSet::ALL).filter(|_| index + 1 == self.pushes.len());
            first -= fillers.map_or(0, |fillers| fillers.len() as u64 * word);
            let registers = push.registers | fillers.unwrap_or_default();
            lowerer.fitted(model.stack_list(true, registers), "push")?;
            // What fills the slots is never read.
            lowerer.out.last_mut().into_iter().for_each(|inst| inst.uses -= fillers.unwrap_or_default());
            live = (live - model.target.units(push.registers)) | lowerer.always;
            if self.frame_pointer && index == 0 {
                let lower = registers.iter().filter(|&each| each < frame.frame_pointer).count() as i64;
                lowerer.add_constant(
                    frame.frame_pointer,
                    stack,
                    lower * word as i64 + i64::from(frame.frame_pointer_offset),
                    live,
                )?;
            }
        }
        lowerer.add_constant(stack, stack, -(first as i64), live)?;
        for &(register, ty, offset) in &self.stores {
            lowerer.access(Op::Store, ty, register, stack, (stores_at + offset) as i64, live)?;
        }
        if let Some(record) = self.stores.iter().find(|store| self.frame_pointer && store.0 == frame.frame_pointer) {
            let offset = (stores_at + record.2) as i64 + i64::from(frame.frame_pointer_offset);
            lowerer.add_constant(frame.frame_pointer, stack, offset, live)?;
        }
        live -= self.stored_units() & self.also_preserved;
        lowerer.add_constant(stack, stack, -(second as i64), live)?;
        if self.dynamic {
            lowerer.add_constant(frame.base_pointer, stack, 0, live)?;
        }
        Ok(std::mem::take(&mut lowerer.out))
    }

    /// The instructions that take the place of a return or a tail call.
    pub fn epilogue(&self, lowerer: &mut Lowerer, last: Inst, has_other_exits: bool) -> Result<Vec<Inst>> {
        let model = self.model;
        lowerer.source = last.source;
        let What::TailCall { callee, outputs, required } = last.what else {
            return self.leave(lowerer, last.uses, None);
        };
        let tail = model.call(callee, true).map(|code| Inst {
            uses: last.uses,
            defs: last.defs | model.info(code.instruction).may_clobber,
            ..last.replaced(model, code)
        });
        let link = model.target.frame.link_register;
        let link_is_saved = self.stores.iter().any(|store| store.0 == link)
            || self.pushes.iter().any(|push| push.registers.contains(link));
        let by_jump = tail.map(|tail| self.leave(lowerer, last.uses, Some(tail))).transpose()?;
        // A frame need have no home area for a callee that it could jump to.
        let may_call = link_is_saved && (model.convention.home_bytes == 0 || tail.is_none());
        let call = model.call(callee, false).filter(|_| may_call && !required && lowerer.is_aligned());
        let Some(call) = call else {
            return by_jump
                .ok_or_else(|| Error::new(last.source, "this target cannot make the tail call that is required here"));
        };
        let mut by_call = vec![Inst { uses: last.uses, defs: last.defs, ..last.replaced(model, call) }];
        by_call.extend(self.leave(lowerer, outputs, None)?);
        let cost = |insts: &[Inst]| insts.iter().map(|inst| lowerer.cost(inst)).sum::<u32>();
        // A plain epilogue can be shared with the function's others, for the price of a jump.
        let shared = cost(&by_call[..1]) + model.plain_cost();
        let call_cost =
            if has_other_exits && model.goal == Goal::MinSize { shared.min(cost(&by_call)) } else { cost(&by_call) };
        Ok(by_jump.filter(|by_jump| cost(by_jump) <= call_cost).unwrap_or(by_call))
    }

    /// Undoes the frame, keeping the `needed` units, and then returns or makes the tail call.
    fn leave(&self, lowerer: &mut Lowerer, needed: RegSet, tail: Option<Inst>) -> Result<Vec<Inst>> {
        let (model, frame) = (self.model, &self.model.target.frame);
        let (stack, link, word) = (frame.stack_pointer, RegSet::of(frame.link_register), u64::from(model.word.bytes()));
        let saved = self.pushes.iter().fold(RegSet::EMPTY, |all, push| all | push.registers);
        let mut live = needed | ((model.preserved | link) - model.target.units(saved)) | lowerer.always;
        live |= self.also_preserved - model.target.units(saved) - self.stored_units();
        let needed = needed | self.also_preserved;
        let (mut first, second, stores_at) = self.steps();
        if self.dynamic {
            lowerer.add_constant(stack, frame.base_pointer, 0, live)?;
        }
        lowerer.add_constant(stack, stack, second as i64, live)?;
        live |= self.stored_units() & self.also_preserved;
        // In the pairs that the stores make, and the lowest last, so that it can also release the frame.
        for &(register, ty, offset) in self.stores.chunks(2).rev().flatten() {
            lowerer.access(Op::Load, ty, register, stack, (stores_at + offset) as i64, live)?;
        }

        let returning = |registers: RegSet| {
            let is_plain = tail.is_none() && self.handler_return.is_none();
            let counter =
                frame.program_counter.filter(|_| is_plain && self.above == 0 && registers.intersects(link))?;
            Some((registers - link) | RegSet::of(counter))
                .filter(|&registers| model.stack_list(false, registers).is_some())
        };
        let popped = |index: usize| {
            returning(self.pushes[index].registers).filter(|_| index == 0).unwrap_or(self.pushes[index].registers)
        };
        let spare = model.volatile - needed;
        let fillers = self.pushes.len().checked_sub(1).and_then(|last| self.fillers(popped(last), false, spare));
        first -= fillers.map_or(0, |fillers| fillers.len() as u64 * word);
        lowerer.add_constant(stack, stack, first as i64, live)?;

        let mut above = if self.pushes.is_empty() { 0 } else { self.above };
        for (index, push) in self.pushes.iter().enumerate().rev() {
            let mut registers = popped(index) | fillers.filter(|_| index + 1 == self.pushes.len()).unwrap_or_default();
            if registers.intersects(link) && model.stack_list(false, registers).is_none() {
                lowerer.access(Op::Load, model.word, frame.link_register, stack, (push.bytes - word) as i64, live)?;
                (registers, above) = (registers - link, above + word);
            }
            if !registers.is_empty() {
                lowerer.fitted(model.stack_list(false, registers), "pop")?;
            }
            for &(register, carrier) in &push.carried {
                lowerer.lower_move(
                    Move { to: Place::Register(register), from: Place::Register(carrier), ty: model.word },
                    RegSet::ALL,
                )?;
            }
            live |= if push.carried.is_empty() { model.target.units(push.registers) } else { RegSet::EMPTY };
        }
        lowerer.add_constant(stack, stack, above as i64, live)?;

        let has_returned = self.pushes.first().is_some_and(|push| returning(push.registers).is_some());
        match tail {
            Some(tail) => lowerer.out.push(Inst { uses: tail.uses | link, ..tail }),
            None if has_returned => {}
            None => lowerer.fitted(
                self.handler_return
                    .or(model.roles.ret)
                    .and_then(|ret| model.fit(tdlc_machine::Inst::new(ret), RegSet::EMPTY)),
                "return",
            )?,
        }
        let last = lowerer.out.last_mut().expect("something leaves");
        last.uses |= needed | (model.preserved - if has_returned { last.defs } else { RegSet::EMPTY });
        Ok(std::mem::take(&mut lowerer.out))
    }
}
