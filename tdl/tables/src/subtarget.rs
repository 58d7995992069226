//! A target with its features fixed: the questions whose answers depend on them.

use crate::{
    Accepts, Body, ClassId, Convention, Feature, Features, Form, Goal, Guard, InstructionId, MAX_SEQUENCE_DEPTH,
    OperandKind, Order, Pipeline, Reg, RegSet, Role, StackStep, Step, Target, Tuning, Type, holding,
};

#[derive(Clone, Copy, Debug)]
pub struct Subtarget {
    pub target: &'static Target,
    pub cpu: &'static str,
    pub features: Features,
}

impl Target {
    /// The default CPU and features of a triple, if it is one of this target's.
    pub fn for_triple(&self, triple: &str) -> Option<(&'static str, Features)> {
        let text = format!("{triple}-");
        let matching = self.triples.iter().filter(|entry| matches_pattern(entry.pattern, &text));
        let cpu = matching.clone().find_map(|entry| entry.cpu)?;
        Some((cpu, Features(matching.fold(0, |all, entry| all | entry.features.0))))
    }

    /// Turns a feature on or off, with all that follows from it. Gives `None` if the target has no such feature.
    pub fn with_feature(&self, features: Features, name: &str, on: bool) -> Option<Features> {
        // A user's file may declare a feature that a built-in one has too.
        let own = self.features_where(|feature| feature.name == name);
        let parts_of = |set: u128| {
            let wholes = self.features.iter().enumerate().filter(|(index, _)| set >> index & 1 != 0);
            wholes.fold(0, |all, (_, whole)| all | whole.parts.0)
        };
        let with_dependents = |set: u128| set | self.features_where(|feature| feature.implies.0 & set != 0);
        if own == 0 {
            return None;
        } else if on {
            return Some(self.implied(Features(features.0 | own)));
        } else if parts_of(features.0) & own != 0 {
            return Some(features);
        }
        let gone = with_dependents(own) & features.0;
        let left = features.0 & !gone;
        Some(Features(left & !with_dependents(parts_of(gone) & !parts_of(left))))
    }

    fn features_where(&self, test: impl Fn(&Feature) -> bool) -> u128 {
        let found = self.features.iter().enumerate().filter(|(_, feature)| test(feature));
        found.fold(0, |all, (index, _)| all | 1 << index)
    }

    /// The features, with all that they imply.
    pub fn implied(&self, features: Features) -> Features {
        let members = self.features.iter().enumerate().filter(|(index, _)| features.0 >> index & 1 != 0);
        Features(members.fold(features.0, |all, (_, feature)| all | feature.implies.0))
    }

    /// What an operand of a form reads as in its fields, given a register's or a condition's index, or a number.
    #[inline]
    pub fn reading(&self, kind: OperandKind, accepts: Accepts, value: i64) -> i64 {
        match (kind, accepts) {
            _ if kind.class().is_some() => self[Reg(value as u8)].number.into(),
            (OperandKind::Condition, _) => self.conditions[value as usize].number.into(),
            (OperandKind::Immediate(ty), Accepts::Immediate(set)) if !self[set].table.is_empty() => {
                self[set].encode(ty.wrap(value)).unwrap_or(0)
            }
            (OperandKind::Immediate(ty), _) => ty.wrap(value),
            _ => value,
        }
    }

    /// The features of [`Assembly::optional`](crate::Assembly::optional), with all that they imply.
    pub fn optional_units(&self, cpu: &str) -> Features {
        self.implied(
            self.assembly.optional.iter().find(|entry| entry.0 == cpu).map_or(Features(0), |entry| entry.1.all),
        )
    }

    pub fn word(&self) -> Type {
        Type::int(self.word_bits)
    }

    /// The type of the addresses that a linker works with, which may have to tell two memories apart.
    pub fn link_address(&self) -> Type {
        Type::int(self.word_bits.max(if self.code_memory.is_some() { 32 } else { 0 }))
    }

    /// A pointer to code is its address, shifted down by so many bits.
    pub fn code_shift(&self) -> u32 {
        self.code_memory.map_or(0, |memory| memory.unit_bytes().ilog2())
    }

    /// What a linker adds to a pointer to data, to give its address.
    pub fn data_origin(&self) -> u64 {
        self.code_memory.map_or(0, |memory| memory.data_origin.into())
    }

    /// The part of a register that starts at a bit and is so wide.
    pub fn part(&self, register: Reg, low: u8, bits: u8) -> Option<Reg> {
        if low == 0 && self[register].bits == bits {
            return Some(register);
        }
        let mut start = 0;
        self[register].parts.iter().find_map(|&part| {
            let within = low.checked_sub(start)?;
            start += self[part].bits;
            (within < self[part].bits).then(|| self.part(part, within, bits))?
        })
    }

    /// The units of a set of registers.
    pub fn units(&self, registers: RegSet) -> RegSet {
        registers.iter().fold(RegSet::EMPTY, |units, register| units | self[register].units)
    }
}

/// `*` matches any text.
pub fn matches_pattern(pattern: &str, text: &str) -> bool {
    match pattern.split_once('*') {
        None => pattern == text,
        Some((head, tail)) => text.strip_prefix(head).is_some_and(|rest| {
            (0..=rest.len()).any(|skipped| rest.get(skipped..).is_some_and(|rest| matches_pattern(tail, rest)))
        }),
    }
}

impl Subtarget {
    /// That of the CPU to tune for, or else that of its own.
    pub fn pipeline(&self, tune: Option<&str>) -> Option<&'static Pipeline> {
        let serves = |name: &str| {
            self.target.pipelines.iter().rfind(|it| it.cpus.iter().any(|pattern| matches_pattern(pattern, name)))
        };
        tune.filter(|&name| name != "generic").and_then(serves).or_else(|| serves(self.cpu))
    }

    /// The forms that the compiler may use, smallest first.
    pub fn forms(&self, instruction: InstructionId) -> impl Iterator<Item = &'static Form> + Clone + use<> {
        let subtarget = *self;
        self.target[instruction].forms.iter().filter(move |form| subtarget.has_form(form, 0) == Some(true))
    }

    /// None if its sequences go on without end.
    fn has_form(&self, form: &Form, depth: u32) -> Option<bool> {
        if !form.requires.holds(self.features) || form.assembler_only {
            return Some(false);
        }
        let Body::Sequence(steps) = form.body else { return Some(true) };
        let inner = (depth < MAX_SEQUENCE_DEPTH).then_some(depth + 1)?;
        let has_step = |step: &Step| {
            let mut answers = self.target[step.instruction].forms.iter().map(|form| self.has_form(form, inner));
            answers.find(|answer| *answer != Some(false)).unwrap_or(Some(false))
        };
        steps.iter().map(has_step).find(|answer| *answer != Some(true)).unwrap_or(Some(true))
    }

    pub fn has(&self, instruction: InstructionId) -> bool {
        self.forms(instruction).next().is_some()
    }

    pub fn cycles(&self, instruction: InstructionId) -> u32 {
        holding(self.target[instruction].cycles, self.features).next().map_or(1, |&cycles| cycles.into())
    }

    /// What a call pushes: nothing, where there is a link register.
    pub fn return_address(&self) -> StackStep {
        let all = (0..).map(InstructionId).zip(self.target.instructions);
        let mut calls = all.filter(|(id, it)| matches!(it.role, Role::Call { .. }) && self.has(*id));
        calls.next().map_or(StackStep::default(), |(_, call)| call.stack)
    }

    pub fn tuning(&self) -> Tuning {
        holding(self.target.tunings, self.features).next().copied().unwrap_or(Tuning::DEFAULT)
    }

    /// The convention that C uses.
    pub fn convention(&self) -> Option<&'static Convention> {
        self.target.conventions.iter().find(|convention| convention.requires.holds(self.features))
    }

    /// The class that values of a type live in.
    pub fn class_for(&self, ty: Type) -> Option<ClassId> {
        let mut classes = self.target.classes.iter();
        let index = classes
            .position(|class| class.ty == ty && !class.orders.is_empty() && class.requires.holds(self.features))?;
        Some(ClassId(index as u8))
    }

    pub fn reserved(&self) -> RegSet {
        let frame = &self.target.frame;
        let fixed: RegSet = frame.program_counter.into_iter().chain([frame.stack_pointer]).collect();
        holding(frame.reserved, self.features).fold(fixed, |all, &set| all | set)
    }

    pub fn order(&self, class: ClassId, goal: Goal) -> Option<&'static Order> {
        let mut orders = self.target[class].orders.iter();
        orders.find(|order| {
            order.requires.holds(self.features) && (order.goals.is_empty() || order.goals.contains(&goal))
        })
    }

    /// The order in which the allocator prefers a class's registers: the declared one, without reserved registers,
    /// and with callee-saved ones last unless the order waives that. The link register keeps its place.
    pub fn effective_order(&self, class: ClassId, goal: Goal) -> Vec<Reg> {
        let Some(order) = self.order(class, goal) else { return Vec::new() };
        let saved: RegSet = self.convention().iter().flat_map(|convention| convention.callee_saved).copied().collect();
        let last = self.target.units(saved - self.target.frame.link()) - self.target.units(order.waived);
        let reserved = self.target.units(self.reserved());
        let mut registers = order.registers.to_vec();
        registers.retain(|&register| !self.target[register].units.intersects(reserved));
        registers.sort_by_key(|&register| self.target[register].units.intersects(last));
        registers
    }
}

impl Form {
    /// The registers that it accepts at a register operand.
    #[inline]
    pub fn registers(&self, operand: usize) -> RegSet {
        match self.accepts[operand] {
            Accepts::Registers(registers) => registers,
            _ => RegSet::ALL,
        }
    }
}

impl Subtarget {
    /// All the guards that apply, as one; where two give a field, the later wins. `attribute` looks up a value.
    pub fn guard<'a>(&self, attribute: impl Fn(&str) -> Option<&'a str>) -> Guard {
        let has = |wanted: &&str| match wanted.split_once('=') {
            Some((key, value)) => attribute(key) == Some(value),
            None => attribute(wanted).is_some_and(|value| value != "false" && value != "none"),
        };
        let guards = self.target.firmware.guards.iter();
        let applying = guards.filter(|guard| guard.requires.holds(self.features) && guard.attributes.iter().all(has));
        applying.fold(Guard::default(), |all, guard| Guard {
            entry: guard.entry.or(all.entry),
            label: guard.label.or(all.label),
            tail_call_registers: guard.tail_call_registers.or(all.tail_call_registers),
            signing: guard.signing.or(all.signing),
            signing_rule: guard.signing_rule.or(all.signing_rule),
            signing_letter: guard.signing_letter.or(all.signing_letter),
            signs_leaves: guard.signs_leaves || all.signs_leaves,
            transfer: guard.transfer.or(all.transfer),
            clears: if guard.clears.is_empty() { all.clears } else { guard.clears },
            stack_bytes: guard.stack_bytes.max(all.stack_bytes),
            symbol_prefix: guard.symbol_prefix.or(all.symbol_prefix),
            handler_return: guard.handler_return.or(all.handler_return),
            vector_section: guard.vector_section.or(all.vector_section),
            ..*guard
        })
    }
}
