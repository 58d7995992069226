//! Plans which registers a function saves, where, and by which instructions.
//!
//! Registers are pushed in groups where the target has instructions for register lists. One that no list takes is
//! copied to a register that has just been saved, and pushed from there. The rest are stored one by one, and later
//! passes pair those stores. Where the target has a [group](super::group) for a run of registers, that comes first.

use super::group::{Demands, Grouped};
use super::handler::Special;
use crate::ir::frame::{Frame, KeptRegisters};
use crate::ir::lir::SlotId;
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
    /// What saves the highest registers, in the place of any pushes.
    pub group: Option<Grouped>,
    /// From the highest address down.
    pub pushes: Vec<Push>,
    /// Registers stored one by one, with their offsets in their area.
    pub stores: Vec<(Reg, Type, u64)>,
    /// Those outside every class, with their offsets in the same area.
    pub specials: Vec<(Special, u64)>,
    store_bytes: u64,
    /// Whether that area is at the bottom of the frame, where one instruction can both make the frame and store.
    stores_at_bottom: bool,
    /// The size of what lies above the pushes, and of what lies below them.
    pub above: u64,
    pub below: u64,
    pub frame_pointer: bool,
    pub base_pointer: Option<Reg>,
    pub is_dynamic: bool,
    /// The last instruction, if it is not the usual return.
    pub special_return: Option<InstructionId>,
    /// What signs the return address before it is saved, and what checks it afterwards.
    pub signing: Option<(InstructionId, InstructionId)>,
    /// The units that it keeps though C's convention would not.
    pub also_preserved: RegSet,
    /// Registers that it need not keep, but would if that cost nothing; and those of them that it does keep.
    pub offered: RegSet,
    pub spared: RegSet,
    /// Parameters that the first push spills, and their slots.
    pub parameters: Vec<(Reg, SlotId)>,
}

impl<'a> Saves<'a> {
    /// Plans to save the `specials`, and those of the registers that it keeps which overlap the `written` units.
    pub fn new(
        model: &'a Model,
        needs: &Frame,
        mut written: RegSet,
        specials: &[Special],
        demands: &Demands,
    ) -> Saves<'a> {
        let (frame, entry) = (&model.target.frame, &needs.entry);
        let KeptRegisters { registers: mut callee_saved, bits: kept_bits } = model.kept(entry.kept);
        // A push may take the link register along unasked, so any save calls for a signature.
        let is_signed = entry.guard.signs_leaves || written.intersects(model.target.units(callee_saved));
        let signing = entry.guard.signing.filter(|_| is_signed && !entry.naked);
        let signature = signing.map_or(RegSet::EMPTY, |(sign, _)| {
            model.target[sign].writes - model.flags - model.target.units(model.subtarget.reserved())
        });
        (callee_saved, written) = (callee_saved | signature, written | signature);
        let keeps_more = entry.kept.is_some() || !signature.is_empty();
        let mut left: RegSet = callee_saved.iter().filter(|&each| model.units(each).intersects(written)).collect();
        let frame_pointer = needs.has_pointer();
        let mut saves = Saves {
            model,
            group: None,
            pushes: Vec::new(),
            stores: Vec::new(),
            specials: Vec::new(),
            store_bytes: 0,
            stores_at_bottom: false,
            above: entry.below_incoming_bytes.into(),
            below: 0,
            frame_pointer,
            base_pointer: needs.base_pointer,
            is_dynamic: needs.growth.dynamic,
            special_return: entry.handler_return.or(entry.guard.transfer),
            signing,
            offered: RegSet::EMPTY,
            spared: RegSet::EMPTY,
            parameters: Vec::new(),
            also_preserved: if keeps_more { model.target.units(callee_saved) - model.preserved } else { RegSet::EMPTY },
        };
        if left.is_empty() {
            return saves;
        }
        // A group has its own order, which is not that of a frame record, and lies at the very top.
        if !frame_pointer && saves.above == 0 {
            let busy = || (demands.busy)() | saves.also_preserved;
            let must_pop = demands.must_pop || saves.special_return.is_some() || signing.is_some();
            saves.group = Grouped::choose(model, left, &Demands { must_pop, busy: &busy, ..*demands });
            left -= saves.group.map_or(RegSet::EMPTY, |group| group.saved());
        }
        let has_group = saves.group.is_some();
        for (id, _) in model.stack_lists(true).filter(|_| !has_group) {
            let pushable = model.push_forms().filter(|form| form.0 == id).fold(RegSet::EMPTY, |all, form| all | form.1)
                & callee_saved;
            saves.plan_pushes(&mut left, pushable);
        }
        if !has_group {
            saves.plan_single_pushes(&mut left);
        }
        let is_record =
            |register: Reg| frame_pointer && register == frame.frame_pointer || frame.link().contains(register);
        let mut stored: Vec<Reg> = left.iter().collect();
        stored.sort_by_key(|&register| {
            (!model.saved_type(register, kept_bits).float, is_record(register), frame.link().contains(register))
        });
        // With the link register saved first and restored last, outlined code can see to the rest.
        if model.goal == Goal::MinSize
            && !frame_pointer
            && !has_group
            && stored.len() > 2
            && stored.last().copied() == frame.link_register
            && model.saved_type(stored[0], kept_bits) == model.word
        {
            stored[1..].rotate_right(1);
        }
        for &special in specials {
            saves.specials.push((special, saves.store_bytes));
            saves.store_bytes += u64::from(model.word.bytes());
        }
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
        let link = frame.link();
        let mut wanted = *left & pushable;
        let is_main = pushable.intersects(link);
        let mut awkward =
            if is_main { (*left - pushable) & model.class(model.word).allocatable } else { RegSet::EMPTY };
        let carriers = |among: RegSet| {
            among - link - if self.frame_pointer { RegSet::of(frame.frame_pointer) } else { RegSet::EMPTY }
        };
        // A carrier is also what brings back the return address if a pop cannot.
        let returns_late = self.above > 0 || self.special_return.is_some();
        if (!awkward.is_empty() || returns_late && wanted.intersects(link)) && carriers(wanted).is_empty() {
            wanted |= carriers(pushable).first().map_or(RegSet::EMPTY, RegSet::of);
        }
        if wanted.is_empty() {
            return;
        }
        if is_main && !returns_late && model.goal != Goal::Speed {
            wanted |= link;
        }
        let carriers = carriers(wanted);
        // Nothing may come between the saved frame pointer and the return address.
        let between =
            |each: &Reg| self.frame_pointer && is_main && *each > frame.frame_pointer && !link.contains(*each);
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

    /// Takes from `left` what can be pushed and popped alone. The frame pointer is first, next to the return address.
    fn plan_single_pushes(&mut self, left: &mut RegSet) {
        let model = self.model;
        let is_stacked =
            |each: &Reg| [true, false].iter().all(|&store| model.stack_list(store, RegSet::of(*each)).is_some());
        let mut registers: Vec<Reg> =
            left.iter().filter(|_| !model.roles.stacking[1].is_empty()).filter(is_stacked).collect();
        registers.sort_by_key(|&each| !self.frame_pointer || each != model.target.frame.frame_pointer);
        for register in registers {
            let (registers, bytes) = (RegSet::of(register), u64::from(model.target[register].bits / 8));
            self.pushes.push(Push { registers, carried: Vec::new(), bytes });
            *left -= registers;
        }
    }

    pub fn can_push(&self) -> bool {
        self.model.stack_lists(true).next().is_some() || !self.model.roles.stacking[1].is_empty()
    }

    /// How large a frame the first store can make, and the last load release. That of a pair may reach further.
    fn update_reach(&self) -> u64 {
        let (model, far) = (self.model, 2 * ONE_STEP_BYTES);
        let &[(first, ty, _), (second, other, _), ..] = &self.stores[..] else { return ONE_STEP_BYTES };
        let mut pairs =
            model.roles.accesses.iter().filter(|it| it.ty == ty && ty == other && it.access.update.is_some());
        let reaches = pairs.any(|shape| {
            shape.access.second.zip(shape.make(first, model.stack_pointer(), -(far as i64))).is_some_and(
                |(at, mut pair)| {
                    pair.operands[usize::from(at)] = second.0.into();
                    model.fit(pair, RegSet::ALL).is_some()
                },
            )
        });
        if reaches { far } else { ONE_STEP_BYTES }
    }

    /// Decides where the stored registers go, given about how large the slots are. Gives the bytes that they take at
    /// the bottom of the frame.
    pub fn choose_place(&mut self, bottom_is_free: bool, slot_bytes: u64) -> u64 {
        let updates = self.model.roles.accesses.iter().any(|shape| shape.access.store && shape.access.update.is_some());
        self.stores_at_bottom = bottom_is_free
            && updates
            && self.group.is_none()
            && slot_bytes + self.store_bytes + self.above <= self.update_reach() - 16;
        if self.stores_at_bottom { self.store_bytes } else { 0 }
    }

    /// Gives the size of the whole frame, in which the slots end at `end`.
    pub fn finish(&mut self, end: u64, align: u64) -> u64 {
        // What a call has pushed counts towards the alignment.
        let skew = self.model.return_bytes() % align;
        let rounded = |bytes: u64| (bytes + skew).next_multiple_of(align) - skew;
        if let Some(group) = self.group {
            self.below = (end + self.grouped_bytes(group)).max(group.least_bytes()).next_multiple_of(align);
            return self.below;
        }
        if self.pushes.is_empty() {
            let stack_alignment = if self.above + self.store_bytes > 0 && !self.can_push() {
                align
            } else {
                align.min(self.model.word.bytes().into())
            };
            let top = self.above + if self.stores_at_bottom { 0 } else { self.store_bytes };
            let total = (end + top).next_multiple_of(align.max(stack_alignment));
            let total = if total > ONE_STEP_BYTES {
                (end + top.next_multiple_of(stack_alignment)).next_multiple_of(align)
            } else {
                total
            };
            self.below = rounded(total);
            return self.below;
        }
        let stored = if self.stores_at_bottom { 0 } else { self.store_bytes };
        if !self.offered.is_empty() {
            self.spare(end + stored, align);
        }
        let pushed: u64 = self.pushes.iter().map(|push| push.bytes).sum();
        let total = rounded(end + stored + pushed + self.above);
        self.below = total - pushed - self.above;
        if self.below
            == end.next_multiple_of(self.model.word.bytes().into()) + stored + u64::from(self.model.word.bytes())
            && end + stored == 0
            && let Some(register) = self.padding()
        {
            let word = u64::from(self.model.word.bytes());
            self.pushes[0].registers.insert(register);
            self.pushes[0].bytes += word;
            self.below -= word;
        }
        total
    }

    /// A word of padding costs no instruction if one more register is saved.
    pub(super) fn padding(&self) -> Option<Reg> {
        let model = self.model;
        let taken = self.pushes.iter().fold(RegSet::EMPTY, |all, push| all | push.registers);
        let main = self.pushes[0].registers;
        let bytes = |registers: RegSet| model.stack_list(true, registers).map(|fit| fit.bytes);
        let spare = (model.preserved - taken)
            .iter()
            .filter(|&each| !self.frame_pointer || each < model.target.frame.frame_pointer);
        let free = spare.clone().find(|&each| bytes(main | RegSet::of(each)) == bytes(main));
        free.filter(|&register| model.target[register].bits == model.word.bits)
    }

    /// The size of a group's registers and of the stores below them.
    fn grouped_bytes(&self, group: Grouped) -> u64 {
        let word = self.model.word.bytes();
        let align = self.stores.iter().map(|store| store.1.bytes()).fold(word, u32::max);
        (group.registers.len() as u64 * u64::from(word) + self.store_bytes).next_multiple_of(align.into())
    }

    /// The two steps in which the stack pointer passes what is not pushed, and where the stores lie after the first.
    /// A group takes a part of the first.
    pub fn steps(&self) -> (u64, u64, u64) {
        if let Some(group) = self.group {
            let saved = self.grouped_bytes(group);
            let near = saved.max(group.least_bytes()).next_multiple_of(self.model.convention.stack_alignment.into());
            let first = if self.below <= ONE_STEP_BYTES || self.stores.is_empty() { self.below } else { near };
            return (first, self.below - first, first - saved);
        }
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
