//! The instructions that make a frame and give it up, as its [`Saves`] have planned them.

use super::handler;
use super::lower::Lowerer;
use super::saves::Saves;
use crate::error::{Error, Result};
use crate::ir::physical::{Inst, Location, Move, What};
use tdl_tables::{Goal, Op, Reg, RegSet};

impl Saves<'_> {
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

    /// The base pointer, if the stack pointer takes no arithmetic and nothing else is saved below the pushes.
    fn moving_base(&self) -> Option<Reg> {
        let (model, stack) = (self.model, self.model.stack_pointer());
        let is_rigid = || {
            model
                .add_immediate(model.word, stack, stack, -i64::from(model.convention.stack_alignment), RegSet::EMPTY)
                .is_none()
        };
        self.base_pointer
            .filter(|_| model.needs_base_pointer() && self.stores.is_empty() && self.group.is_none() && is_rigid())
    }

    fn pushed(&self) -> RegSet {
        self.pushes
            .iter()
            .fold(self.group.map_or(RegSet::EMPTY, |group| group.saved()), |all, push| all | push.registers)
    }

    fn stored_units(&self) -> RegSet {
        self.model.target.units(self.stores.iter().map(|store| store.0).collect())
    }

    /// `live` is what the body needs on entry.
    pub fn prologue(&self, lowerer: &mut Lowerer, live: RegSet, source: u32) -> Result<Vec<Inst>> {
        let (model, frame) = (self.model, &self.model.target.frame);
        let (stack, word) = (frame.stack_pointer, u64::from(model.word.bytes()));
        let mut live = live | self.also_preserved | model.preserved | model.link | lowerer.always;
        lowerer.source = source;
        let (mut first, second, stores_at) = self.steps();
        if let Some((sign, _)) = self.signing {
            lowerer.sign(sign)?;
        }
        if let Some(group) = self.group {
            first -= lowerer.group(group.push, group.bytes_within(first))?;
            live = (live - model.target.units(group.saved())) | lowerer.always;
        } else if !self.pushes.is_empty() {
            lowerer.add_constant(stack, stack, -(self.above as i64), live)?;
        }
        for (index, push) in self.pushes.iter().enumerate() {
            for &(register, carrier) in &push.carried {
                lowerer.lower_move(
                    Move { to: Location::Register(carrier), from: Location::Register(register), ty: model.word },
                    live,
                )?;
            }
            let fillers = self.fillers(push.registers, true, RegSet::ALL).filter(|_| index + 1 == self.pushes.len());
            first -= fillers.map_or(0, |fillers| fillers.len() as u64 * word);
            let registers = push.registers | fillers.unwrap_or_default();
            lowerer.fitted(model.stack_list(true, registers), "push")?;
            // What fills the slots is never read.
            lowerer.out.last_mut().into_iter().for_each(|inst| inst.uses -= fillers.unwrap_or_default());
            live =
                (live - model.target.units(push.registers - self.spared - self.pushed_parameters())) | lowerer.always;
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
        if let Some(base) = self.moving_base() {
            lowerer.add_constant(base, stack, 0, live)?;
            lowerer.move_stack_with(base, -(first as i64), live)?;
            return Ok(std::mem::take(&mut lowerer.out));
        }
        lowerer.add_constant(stack, stack, -(first as i64), live)?;
        for &(register, ty, offset) in &self.stores {
            lowerer.access_saved(Op::Store, ty, register, (stores_at + offset) as i64, live)?;
        }
        if let Some(record) = self.stores.iter().find(|store| self.frame_pointer && store.0 == frame.frame_pointer) {
            let offset = (stores_at + record.2) as i64 + i64::from(frame.frame_pointer_offset);
            lowerer.add_constant(frame.frame_pointer, stack, offset, live)?;
        }
        live -= self.stored_units() & self.also_preserved;
        for &(special, offset) in &self.specials {
            let temporary = lowerer.with_special(special.read)?;
            lowerer.access(Op::Store, model.word, temporary, stack, (stores_at + offset) as i64, live)?;
        }
        lowerer.add_constant(stack, stack, -(second as i64), live)?;
        if let Some(base_pointer) = self.base_pointer {
            lowerer.add_constant(base_pointer, stack, 0, live)?;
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
        let is_saved = |link| self.stores.iter().any(|store| store.0 == link) || self.pushed().contains(link);
        let link_is_saved = model.target.frame.link_register.is_none_or(is_saved);
        let tail = tail.filter(|_| self.group.is_none_or(|group| group.pop.is_some()));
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
        let (stack, link, word) = (frame.stack_pointer, frame.link(), u64::from(model.word.bytes()));
        let saved = self.pushed();
        let mut live = needed | ((model.preserved | link) - model.target.units(saved)) | lowerer.always;
        live |= self.also_preserved - model.target.units(saved) - self.stored_units();
        let needed = needed | self.also_preserved;
        let (mut first, second, stores_at) = self.steps();
        if let Some(base) = self.moving_base().filter(|_| first > 0) {
            lowerer.move_stack_with(base, std::mem::take(&mut first) as i64, live)?;
        } else if let Some(base_pointer) = self.base_pointer.filter(|_| self.is_dynamic) {
            lowerer.add_constant(stack, base_pointer, 0, live)?;
        }
        lowerer.add_constant(stack, stack, second as i64, live)?;
        for (&(special, offset), temporary) in self.specials.iter().zip(handler::temporary(model).into_iter().cycle()) {
            lowerer.access(Op::Load, model.word, temporary, stack, (stores_at + offset) as i64, live)?;
            lowerer.with_special(special.write)?;
        }
        let needed = needed | model.target.units(self.specials.iter().map(|entry| entry.0.register).collect());
        live |= self.stored_units() & self.also_preserved;
        // In the pairs that the stores make, and the lowest last, so that it can also release the frame.
        for &(register, ty, offset) in self.stores.chunks(2).rev().flatten() {
            lowerer.access_saved(Op::Load, ty, register, (stores_at + offset) as i64, live)?;
        }

        let is_plain = tail.is_none() && self.special_return.is_none() && self.signing.is_none();
        let returning = |registers: RegSet| {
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
        let grouped = self.group.map_or(0, |group| group.bytes_within(first));
        lowerer.add_constant(stack, stack, (first - grouped) as i64, live)?;
        let group_return = self.group.and_then(|group| group.leave).filter(|_| is_plain);
        if let Some(instruction) = group_return.or(self.group.and_then(|group| group.pop)) {
            lowerer.group(instruction, grouped)?;
        }

        let mut above = if self.pushes.is_empty() { 0 } else { self.above };
        for (index, push) in self.pushes.iter().enumerate().rev() {
            let mut registers = popped(index) | fillers.filter(|_| index + 1 == self.pushes.len()).unwrap_or_default();
            if let Some(link_register) = (registers & link).first()
                && model.stack_list(false, registers).is_none()
            {
                lowerer.access(Op::Load, model.word, link_register, stack, (push.bytes - word) as i64, live)?;
                (registers, above) = (registers - link, above + word);
            }
            if !registers.is_empty() {
                lowerer.fitted(model.stack_list(false, registers), "pop")?;
            }
            for &(register, carrier) in &push.carried {
                lowerer.lower_move(
                    Move { to: Location::Register(register), from: Location::Register(carrier), ty: model.word },
                    RegSet::ALL,
                )?;
            }
            live |= if push.carried.is_empty() { model.target.units(push.registers) } else { RegSet::EMPTY };
        }
        lowerer.add_constant(stack, stack, above as i64, live)?;

        if let Some((_, authenticate)) = self.signing {
            lowerer.sign(authenticate)?;
        }
        let has_returned =
            group_return.is_some() || self.pushes.first().is_some_and(|push| returning(push.registers).is_some());
        match tail {
            Some(tail) => lowerer.out.push(Inst { uses: tail.uses | link, ..tail }),
            None if has_returned => {}
            None => lowerer.fitted(
                self.special_return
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
