//! Chooses the [`Group`] that makes a frame, if the target has one that pays.
//!
//! A group saves a fixed run of registers and moves the stack pointer in one instruction, or in one call of a routine.
//! It may save more than is needed, and move the stack pointer less.

use crate::data::Symbols;
use crate::model::Model;
use tdl_tables::{Accepts, Group, GroupSize, InstructionId, Reg, RegSet, Role};
use tdlc_machine::{Inst, Referent};

/// What a function asks of the instructions that make and end its frame.
pub struct Demands<'a> {
    /// The frame holds more than saved registers.
    pub has_slots: bool,
    pub returns: bool,
    /// Some way out is no plain return, and must not become one.
    pub must_pop: bool,
    /// The units that hold values where the frame is made or given up.
    pub busy: &'a dyn Fn() -> RegSet,
}

/// The instructions for one run of registers.
#[derive(Clone, Copy)]
pub struct Grouped {
    pub registers: &'static [Reg],
    pub push: InstructionId,
    /// What undoes it and goes on, and what undoes it and returns.
    pub pop: Option<InstructionId>,
    pub leave: Option<InstructionId>,
    /// They move the stack pointer by any of these amounts: the least, the most, and the step between two.
    sizes: (u64, u64, u64),
}

fn sizes(model: &Model, id: InstructionId, group: Group) -> Option<(u64, u64, u64)> {
    match group.size {
        GroupSize::Fixed(bytes) => Some((bytes.into(), bytes.into(), 1)),
        GroupSize::Operand(operand) => {
            let Accepts::Immediate(set) = model.forms.of(id)[0].accepts[usize::from(operand)] else { return None };
            let set = Some(&model.target[set]).filter(|set| set.table.is_empty())?;
            Some((set.min.try_into().ok()?, set.max.try_into().ok()?, set.multiple_of.into()))
        }
    }
}

impl Grouped {
    /// The one that saves the most bytes of code in keeping some of the `wanted` registers.
    pub fn choose(model: &Model, wanted: RegSet, demands: &Demands) -> Option<Grouped> {
        let busy = std::cell::LazyCell::new(demands.busy);
        let is_harmless = |&(id, _): &(InstructionId, Group)| {
            let destroyed = model.info(id).may_clobber;
            destroyed.is_empty() || !destroyed.intersects(*busy)
        };
        let groups = model.usable_groups().filter(|(_, group)| group.zeroes.is_none()).filter(is_harmless);
        let candidates = groups.clone().filter(|(_, group)| group.store).filter_map(|(push, group)| {
            let own = sizes(model, push, group)
                .filter(|own| own.0.is_multiple_of(model.convention.stack_alignment.into()))?;
            let partner = |returns: bool| {
                let undoes = |&(id, other): &(InstructionId, Group)| {
                    (other.store, other.returns, other.registers) == (false, returns, group.registers)
                        && sizes(model, id, other) == Some(own)
                };
                groups.clone().find(undoes).map(|found| found.0)
            };
            let grouped =
                Grouped { registers: group.registers, push, pop: partner(false), leave: partner(true), sizes: own };
            (grouped.pop.is_some() || grouped.leave.is_some() && !demands.must_pop).then_some(grouped)
        });
        let gains =
            candidates.map(|grouped| (grouped.gain(model, wanted, demands), grouped)).filter(|entry| entry.0 > 0);
        gains.min_by_key(|(gain, grouped)| (-gain, grouped.registers.len())).map(|entry| entry.1)
    }

    /// The bytes that it spares, against a store and a load for each register.
    fn gain(&self, model: &Model, wanted: RegSet, demands: &Demands) -> i64 {
        let (plain, covered) = (model.roles.plain_bytes, (wanted & self.saved()).len() as u32);
        let takes_slots = !demands.has_slots || self.sizes.1 > self.sizes.0;
        let singly = covered * model.class(model.word).spill_bytes.0 + if takes_slots { plain } else { 0 };
        let on_entry = i64::from(singly) - i64::from(model.group_bytes(self.push));
        let on_exit = match (self.leave, self.pop) {
            (Some(leave), _) => i64::from(singly + plain) - i64::from(model.group_bytes(leave)),
            (None, pop) => i64::from(singly) - pop.map_or(0, |pop| model.group_bytes(pop).into()),
        };
        if covered == 0 { 0 } else { on_entry + if demands.returns { on_exit } else { 0 } }
    }

    pub fn saved(&self) -> RegSet {
        self.registers.iter().copied().collect()
    }

    pub fn least_bytes(&self) -> u64 {
        self.sizes.0
    }

    /// How far it moves the stack pointer, where that is to move by `bytes`.
    pub fn bytes_within(&self, bytes: u64) -> u64 {
        let (least, most, step) = self.sizes;
        least + (bytes.clamp(least, most) - least) / step * step
    }
}

/// One of a group's instructions, which moves the stack pointer by `bytes`.
pub fn instruction(model: &Model, symbols: &Symbols, id: InstructionId, bytes: u64) -> Inst {
    let described = &model.target[id];
    let routine = described.routine.map(|name| Model::transfer(id, Referent::Symbol(symbols.runtime(name))));
    let mut inst = routine.unwrap_or(Inst::new(id));
    if let Role::Group(Group { size: GroupSize::Operand(operand), .. }) = described.role {
        inst.operands[usize::from(operand)] = bytes as i64;
    }
    inst
}
