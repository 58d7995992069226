//! How long instructions take on a core that issues them in order, and a clock that counts by that.

use crate::{Instruction, MAX_OPERANDS, Tuning, Use};

pub const MAX_UNITS: usize = 8;
/// Of one kind of unit.
pub const MAX_COPIES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pipeline {
    pub name: &'static str,
    /// Patterns for the names that `-mcpu` and `-mtune` give.
    pub cpus: &'static [&'static str],
    pub issue_width: u8,
    /// Each kind of unit, and how many there are.
    pub units: &'static [(&'static str, u8)],
    /// By class. `load.narrow` falls back on `load`.
    pub classes: &'static [(&'static str, ClassTiming)],
    /// How many cycles after its issue a class, or an [`Use`], needs an operand.
    pub late: &'static [(&'static str, i8)],
    /// The classes whose results cannot be taken late.
    pub not_forwarded: &'static [&'static str],
    /// Whether an instruction waits so that it does not finish before the one before it.
    pub finishes_in_order: bool,
    /// The classes that do not wait so, and that none waits for.
    pub overtaking: &'static [&'static str],
    /// The classes that are the first to issue in their cycle, and those that are the only one.
    pub issues_first: &'static [&'static str],
    pub issues_alone: &'static [&'static str],
    /// These take the place of the tuning's.
    pub taken_branch: Option<u8>,
    pub unroll_threshold: Option<u16>,
    pub unroll_count: Option<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClassTiming {
    pub latency: u8,
    /// An index into [`Pipeline::units`], and the cycles for which it keeps that busy.
    pub unit: Option<u8>,
    pub busy: u8,
    /// Nothing issues before it in its cycle; and nothing after it.
    pub starts_cycle: bool,
    pub ends_cycle: bool,
    /// The cycles from its issue to its first result, if that may not come before the results of earlier instructions.
    pub in_order: Option<u8>,
}

/// One instruction on one pipeline.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timing {
    pub class: ClassTiming,
    /// For each operand: of an output, when it is there; of an input, when it is needed.
    pub operands: [i8; MAX_OPERANDS],
    /// When it needs what it reads by name.
    pub late: i8,
    pub flags_late: i8,
    pub is_forwarded: bool,
}

impl ClassTiming {
    pub const fn new(latency: u8, unit: Option<u8>, busy: u8) -> ClassTiming {
        ClassTiming { latency, unit, busy, starts_cycle: false, ends_cycle: false, in_order: None }
    }
}

impl Timing {
    /// The cycles from the issue of an instruction, whose result takes `latency`, to that of one that needs it `late`.
    #[inline]
    pub fn distance(&self, latency: i8, late: i8) -> u8 {
        (latency - if self.is_forwarded { late } else { late.min(0) }).max(0) as u8
    }

    /// When it needs a unit that it reads by name.
    #[inline]
    pub fn late_of(&self, is_flag: bool) -> i8 {
        if is_flag { self.flags_late } else { self.late }
    }

    /// The same with several registers in a list, which go a few at a time.
    pub fn with_list(self, registers: u32, pipeline: &Pipeline) -> Timing {
        let more = (registers.div_ceil(pipeline.issue_width.into()).max(1) - 1) as u8;
        Timing {
            class: ClassTiming { latency: self.class.latency + more, busy: self.class.busy + more, ..self.class },
            ..self
        }
    }
}

fn look_up<T: Copy>(table: &[(&str, T)], class: &str) -> Option<T> {
    let mut names = std::iter::successors(Some(class), |name| Some(name.rsplit_once('.')?.0));
    names.find_map(|name| table.iter().find(|entry| entry.0 == name)).map(|entry| entry.1)
}

impl Pipeline {
    /// A target's tuning, with what this core says otherwise.
    pub fn tune(&self, tuning: Tuning) -> Tuning {
        let taken_branch = self.taken_branch.unwrap_or(tuning.taken_branch);
        Tuning {
            taken_branch,
            unroll_count: self.unroll_count.unwrap_or(tuning.unroll_count),
            unroll_threshold: self.unroll_threshold.unwrap_or(tuning.unroll_threshold),
            ..tuning
        }
    }

    /// The cycles after its issue at which simple arithmetic needs its operands.
    pub fn usual_lateness(&self) -> i8 {
        look_up(self.late, "alu").unwrap_or(0)
    }

    /// By how many cycles an address is needed before that.
    pub fn address_delay(&self) -> u8 {
        (self.usual_lateness() - look_up(self.late, "address").unwrap_or(0)).max(0) as u8
    }

    /// An instruction of a class that is not listed takes its `cycles`.
    pub fn timing(&self, instruction: &Instruction, cycles: u32) -> Timing {
        let is_in = |names: &[&str]| {
            names.iter().any(|name| {
                instruction.timing.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            })
        };
        let mut class =
            look_up(self.classes, instruction.timing).unwrap_or(ClassTiming::new(cycles.min(100) as u8, None, 1));
        let update = look_up(self.classes, "update").or(look_up(self.classes, "alu")).map_or(1, |it| it.latency);
        let first_result =
            if instruction.uses.contains(&Use::Updated) { update.min(class.latency) } else { class.latency };
        class.in_order =
            (self.finishes_in_order && class.latency > 0 && !is_in(self.overtaking)).then_some(first_result);
        class.ends_cycle = is_in(self.issues_alone);
        class.starts_cycle = class.ends_cycle || is_in(self.issues_first);
        let late = look_up(self.late, instruction.timing).unwrap_or(0);
        let operands = std::array::from_fn(|index| {
            let named = |name| look_up(self.late, name).unwrap_or(0);
            match instruction.uses.get(index).copied().unwrap_or_default() {
                Use::Updated => update as i8,
                _ if instruction.operands.get(index).is_some_and(|it| it.kind.is_output()) => class.latency as i8,
                Use::Plain => late,
                Use::Address => named("address"),
                Use::Stored => named("stored"),
                Use::Shifted => named("shifted"),
                Use::Addend => look_up(self.late, &format!("{}.addend", instruction.timing)).unwrap_or(late),
            }
        });
        let flags_late = look_up(self.late, "flags").unwrap_or(late);
        Timing { class, operands, late, flags_late, is_forwarded: !is_in(self.not_forwarded) }
    }
}

/// What is busy, as instructions issue one after another.
#[derive(Clone, Copy)]
pub struct Clock<'a> {
    pipeline: &'a Pipeline,
    /// Of the last instruction, and how many have issued in it.
    pub cycle: u32,
    issued: u8,
    finished: u32,
    free_at: [[u32; MAX_COPIES]; MAX_UNITS],
}

impl<'a> Clock<'a> {
    pub fn new(pipeline: &'a Pipeline) -> Clock<'a> {
        Clock { pipeline, cycle: 0, issued: 0, finished: 0, free_at: Default::default() }
    }

    /// The first cycle in which an instruction can issue, whose operands let it from `ready` on.
    #[inline]
    pub fn earliest(&self, class: ClassTiming, ready: u32) -> u32 {
        let slot =
            self.cycle + u32::from(self.issued >= if class.starts_cycle { 1 } else { self.pipeline.issue_width });
        let unit = class.unit.map_or(0, |unit| self.free_at[usize::from(unit)][0]);
        let in_order = class.in_order.map_or(0, |result| self.finished.saturating_sub(result.into()));
        slot.max(unit).max(in_order).max(ready)
    }

    /// Gives its cycle.
    #[inline]
    pub fn issue(&mut self, class: ClassTiming, ready: u32) -> u32 {
        let cycle = self.earliest(class, ready);
        let before = if cycle == self.cycle { self.issued } else { 0 };
        (self.cycle, self.issued) = (cycle, if class.ends_cycle { self.pipeline.issue_width } else { before + 1 });
        if class.in_order.is_some() {
            self.finished = self.finished.max(cycle + u32::from(class.latency));
        }
        if let Some(unit) = class.unit.map(usize::from) {
            let copies = &mut self.free_at[unit][..self.pipeline.units[unit].1.into()];
            copies[0] = cycle + u32::from(class.busy);
            copies.sort_unstable();
        }
        cycle
    }
}
