//! The registers to try a sequence form with.
//!
//! Which registers its operands get matters in three ways: two operands may share one, an operand may be one that a
//! step names, and a step may have another size. So the first assignment keeps all apart, and each other differs from
//! it in one of those ways.

use tdl_tables::{Argument, Form, Instruction, MAX_OPERANDS, OperandKind, Reg, RegSet, Step, Subtarget, Target};

#[derive(Clone, Copy, PartialEq)]
pub enum Overlap {
    None,
    /// These two operands share a register.
    Operands(usize, usize),
    /// This operand is in a register that a step or the meaning names.
    Named(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Assignment {
    pub registers: [Option<Reg>; MAX_OPERANDS],
    pub overlap: Overlap,
    target: &'static Target,
}

impl Assignment {
    /// The register that an argument of a step is.
    pub fn of(&self, argument: &Argument) -> Option<Reg> {
        match *argument {
            Argument::Register(register) => Some(register),
            Argument::Variable(operand) => self.registers[usize::from(operand)],
            Argument::Part { variable, low, bits } => {
                self.target.part(self.registers[usize::from(variable)]?, low, bits)
            }
            _ => None,
        }
    }

    /// Whether a form of a step takes its registers.
    pub fn suits(&self, step: &Step, form: &Form) -> bool {
        let at = |operand: u8| self.of(&step.arguments[usize::from(operand)]);
        (0..step.arguments.len()).all(|operand| at(operand as u8).is_none_or(|it| form.registers(operand).contains(it)))
            && form.ties.iter().all(|&(output, input)| at(output) == at(input))
    }
}

/// The operands that a form ties to this one, itself included, as a mask.
pub fn tied_to(form: &Form, operand: usize) -> u32 {
    let pairs = form.ties.iter().chain(form.ties).map(|&(output, input)| 1 << output | 1 << input);
    pairs.fold(1 << operand, |all, pair| if all & pair != 0 { all | pair } else { all })
}

/// Whether the allocator may give two operands that are not tied the same register.
pub fn may_share(instruction: &Instruction, form: &Form, a: usize, b: usize) -> bool {
    let both = tied_to(form, a) | tied_to(form, b);
    let kinds = || instruction.operands.iter().enumerate().filter(|it| both >> it.0 & 1 != 0).map(|it| it.1.kind);
    tied_to(form, a) >> b & 1 == 0
        && form.registers(a).intersects(form.registers(b))
        && kinds().filter(|kind| kind.is_output()).count() <= 1
        && kinds().all(|kind| !matches!(kind, OperandKind::EarlyOutput(_)))
}

pub fn assignments(subtarget: Subtarget, instruction: &Instruction, form: &Form, steps: &[Step]) -> Vec<Assignment> {
    let target = subtarget.target;
    let mut named = instruction.reads | instruction.writes | form.clobbers;
    for step in steps {
        named |= target[step.instruction].reads | target[step.instruction].writes;
        named |= subtarget.forms(step.instruction).fold(RegSet::EMPTY, |all, form| all | form.clobbers);
        named |= target.units(
            step.arguments
                .iter()
                .filter_map(|it| if let Argument::Register(it) = it { Some(*it) } else { None })
                .collect(),
        );
    }
    let operands: Vec<usize> =
        (0..instruction.operands.len()).filter(|&at| instruction.operands[at].kind.class().is_some()).collect();
    let ordered = target.classes.iter().flat_map(|class| class.orders).flat_map(|order| order.registers);
    let allocated = ordered.copied().collect::<RegSet>() - subtarget.reserved();
    let choices = |at: usize| {
        if form.registers(at).intersects(allocated) { form.registers(at) & allocated } else { form.registers(at) }
    };
    // Which forms of the steps take a register at an operand.
    let takers = |at: usize, register: Reg| -> Vec<bool> {
        let uses = steps
            .iter()
            .flat_map(|step| step.arguments.iter().enumerate().map(move |(place, argument)| (step, place, argument)));
        let uses =
            uses.filter(|it| matches!(*it.2, Argument::Variable(operand) if tied_to(form, at) >> operand & 1 != 0));
        uses.flat_map(|(step, place, _)| {
            subtarget.forms(step.instruction).map(move |form| form.registers(place).contains(register))
        })
        .collect()
    };
    let with = |mut assignment: Assignment, at: usize, register: Reg, overlap: Overlap| {
        operands
            .iter()
            .filter(|&other| tied_to(form, at) >> other & 1 != 0)
            .for_each(|&other| assignment.registers[other] = Some(register));
        Assignment { overlap, ..assignment }
    };
    let is_free = |assignment: &Assignment, register: Reg| {
        assignment.registers.iter().flatten().all(|&other| !target[other].overlaps.contains(register))
    };
    let is_named = |register: Reg| target[register].units.intersects(named);

    let mut apart = Assignment { target, registers: [None; MAX_OPERANDS], overlap: Overlap::None };
    let mut order = operands.clone();
    order.sort_by_key(|&at| choices(at).len());
    for at in order {
        let demerit =
            |&it: &Reg| (!is_free(&apart, it), is_named(it), takers(at, it).iter().filter(|&&takes| !takes).count());
        if let (None, Some(best)) = (apart.registers[at], choices(at).iter().min_by_key(demerit)) {
            apart = with(apart, at, best, Overlap::None);
        }
    }
    let mut all = vec![apart];
    for &at in &operands {
        let mut seen = Vec::from_iter(apart.registers[at].map(|register| takers(at, register)));
        for register in choices(at).iter().filter(|&it| is_free(&apart, it)) {
            if is_named(register) {
                // The form does not fit where it would destroy its own result.
                let is_result = operands
                    .iter()
                    .any(|&it| tied_to(form, at) >> it & 1 != 0 && instruction.operands[it].kind.is_output());
                let is_lost = is_result && target[register].units.intersects(form.clobbers | instruction.writes);
                all.extend((!is_lost).then(|| with(apart, at, register, Overlap::Named(at))));
            } else if !seen.contains(&takers(at, register)) {
                seen.push(takers(at, register));
                all.push(with(apart, at, register, Overlap::None));
            }
        }
        for &other in operands.iter().filter(|&&other| other > at && may_share(instruction, form, at, other)) {
            let common = choices(at) & choices(other);
            let own = [at, other].into_iter().filter_map(|it| apart.registers[it]).filter(|&it| common.contains(it));
            if let Some(register) = own.chain(common.iter().filter(|&it| is_free(&apart, it) && !is_named(it))).next() {
                let overlap = Overlap::Operands(at, other);
                all.push(with(with(apart, at, register, overlap), other, register, overlap));
            }
        }
    }
    all
}
