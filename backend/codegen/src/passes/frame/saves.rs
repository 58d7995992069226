//! Plans which registers a function saves, where, and by which instructions.
//!
//! Registers are pushed in groups where the target has instructions for register lists. One that no list takes is
//! copied to a register that has just been saved, and pushed from there. The rest are stored one by one, and later
//! passes pair those stores.

use crate::ir::frame::Frame;
use crate::model::Model;
use tdl_tables::{Goal, InstructionId, Reg, RegSet, Type};

/// A frame up to this size is made in one step. Beyond it, the saves would be out of reach of short forms.
const ONE_STEP_BYTES: u64 = 256;

pub struct Push {
    pub registers: RegSet,
    /// Pairs of a register to save and the member of `registers` that carries it.
    pub carried: Vec<(Reg, Reg)>,
    pub bytes: u64,
}

pub struct Saves<'a> {
    pub model: &'a Model,
    /// From the highest address down.
    pub pushes: Vec<Push>,
    /// Registers stored one by one, with their offsets in their area.
    pub stores: Vec<(Reg, Type, u64)>,
    store_bytes: u64,
    /// Whether that area is at the bottom of the frame, where one instruction can both make the frame and store.
    stores_at_bottom: bool,
    /// The size of what lies above the pushes, and of what lies below them.
    pub above: u64,
    pub below: u64,
    pub frame_pointer: bool,
    pub dynamic: bool,
    /// For an interrupt handler, its last instruction, and the units that only it must preserve.
    pub handler_return: Option<InstructionId>,
    pub also_preserved: RegSet,
}

impl<'a> Saves<'a> {
    /// Plans to save the callee-saved registers that overlap the `written` units.
    pub fn new(model: &'a Model, needs: &Frame, written: RegSet) -> Saves<'a> {
        let frame = &model.target.frame;
        let callee_saved: RegSet = match needs.entry.handler_return {
            Some(_) => model.handler_registers(),
            None => model.convention.callee_saved.iter().copied().chain([frame.link_register]).collect(),
        };
        let kept_bits = if needs.entry.handler_return.is_some() { u8::MAX } else { model.convention.preserved_bits };
        let mut left: RegSet = callee_saved.iter().filter(|&each| model.units(each).intersects(written)).collect();
        let (pushes, stores, above) = (Vec::new(), Vec::new(), needs.entry.below_incoming_bytes.into());
        let (frame_pointer, dynamic) = (needs.has_pointer(), needs.growth.dynamic);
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
            handler_return: needs.entry.handler_return,
            also_preserved: needs
                .entry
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
    pub fn steps(&self) -> (u64, u64, u64) {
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
}
