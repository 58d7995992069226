//! Which forms an instruction can still take, and what it is then likely to cost.

use super::instructions::FormInfo;
use super::{Info, Model, members};
use tdl_tables::{Accepts, ClassTiming, Form, InstructionId, MAX_OPERANDS, OperandKind, Reg, RegSet, Timing};
use tdlc_machine::Inst;

/// The share of a long latency that scheduling is expected to leave unfilled.
const EXPOSED_DELAY: f32 = 0.25;

/// Where forms of one size for two registers cover every pair between them, the first is taken to allow them all.
fn widen_jointly(forms: &mut [FormInfo]) {
    let Some(&FormInfo { form: first, open, .. }) = forms.first() else { return };
    let is_alike = |each: &&FormInfo| {
        let form = each.form;
        form.bytes == first.bytes
            && each.open == open
            && form.ties.is_empty()
            && form.guard.is_none()
            && form.accepts.len() == 2
            && form.clobbers == first.clobbers
    };
    if open != 0b11 || !is_alike(&&forms[0]) {
        return;
    }
    let alike = forms.iter().filter(is_alike);
    let [left, right] =
        [0, 1].map(|operand| alike.clone().fold(RegSet::EMPTY, |all, each| all | each.allowed[operand]));
    let beside = |register| {
        alike
            .clone()
            .filter(|each| each.allowed[0].contains(register))
            .fold(RegSet::EMPTY, |all, each| all | each.allowed[1])
    };
    if left.iter().all(|register| beside(register) == right) {
        forms[0].freedom = alike.map(|each| each.freedom + 1).max().unwrap_or(0);
        forms[0].allowed[..2].copy_from_slice(&[left, right]);
    }
}

impl Model {
    #[inline]
    pub fn info(&self, instruction: InstructionId) -> &Info {
        self.infos[instruction.index()].get_or_init(|| self.make_info(instruction))
    }

    fn make_info(&self, id: InstructionId) -> Info {
        let cycles = self.subtarget.cycles(id);
        let timing = self.pipeline.map(|pipeline| pipeline.timing(&self.target[id], cycles));
        let operands = self.target[id].operands;
        let mask = |test: fn(OperandKind) -> bool| {
            operands.iter().enumerate().fold(0, |mask, (index, operand)| mask | u8::from(test(operand.kind)) << index)
        };
        let forms = self.forms.of(id).iter().take(u32::BITS as usize).map(|&form| {
            let (mut allowed, mut open) = ([RegSet::EMPTY; MAX_OPERANDS], 0);
            for (index, operand) in operands.iter().enumerate() {
                if let OperandKind::Input(class) | OperandKind::Output(class) | OperandKind::EarlyOutput(class) =
                    operand.kind
                {
                    allowed[index] = form.registers(index) & self.classes[class.index()].allocatable;
                    open |= u8::from(!allowed[index].is_empty()) << index;
                }
            }
            // A register that can be spilled directly is worth several that cannot.
            let spillable = self.classes.iter().fold(RegSet::EMPTY, |all, class| all | class.spillable);
            let choice: usize =
                allowed.iter().map(|&registers| registers.len() + (registers & spillable).len() * 3).sum();
            FormInfo {
                form,
                allowed,
                open,
                freedom: ((MAX_OPERANDS - form.ties.len().min(MAX_OPERANDS)) << 12 | choice) as u32,
            }
        });
        let literal = operands.iter().find_map(|operand| match operand.kind {
            OperandKind::Literal(ty) => Some(ty.bytes()),
            _ => None,
        });
        let first = |mask: u8| (mask != 0).then(|| mask.trailing_zeros() as u8);
        let mut forms: Vec<FormInfo> = forms.collect();
        widen_jointly(&mut forms);
        let may_clobber = self.forms.of(id).iter().fold(RegSet::EMPTY, |all, form| all | form.clobbers);
        Info {
            inputs: mask(|kind| matches!(kind, OperandKind::Input(_))),
            outputs: mask(|kind| matches!(kind, OperandKind::Output(_) | OperandKind::EarlyOutput(_))),
            early: mask(|kind| matches!(kind, OperandKind::EarlyOutput(_))),
            immediates: mask(|kind| matches!(kind, OperandKind::Immediate(_))),
            list: first(mask(|kind| matches!(kind, OperandKind::List(_)))),
            condition: first(mask(|kind| matches!(kind, OperandKind::Condition))),
            literal_bytes: literal.unwrap_or(0),
            cycles: timing.map_or(cycles, |timing| self.issue_cycles(id, timing, cycles)),
            delay_cost: timing.map_or(0, |timing| self.delay_cost(id, timing)),
            timing,
            may_clobber,
            always_clobbers: self.forms.of(id).iter().all(|form| form.clobbers == may_clobber),
            has_label: mask(|kind| matches!(kind, OperandKind::Label | OperandKind::Table)) != 0,
            forms,
        }
    }

    pub fn branch_timing(&self) -> Option<ClassTiming> {
        Some(self.info(self.roles.jump?).timing?.class)
    }

    /// The `cycles` of an access include its latency, which a pipeline can hide.
    fn issue_cycles(&self, id: InstructionId, timing: Timing, declared: u32) -> u32 {
        let effects = self.target[id].effects;
        let is_access = (effects.loads || effects.stores) && !effects.jumps && !effects.opaque;
        let slots = self.pipeline.filter(|_| timing.class.ends_cycle).map_or(1, |it| it.issue_width);
        u32::from(timing.class.busy.max(slots)).max(if is_access { 1 } else { declared })
    }

    fn delay_cost(&self, id: InstructionId, timing: Timing) -> u32 {
        let (Some(pipeline), operands) = (self.pipeline, self.target[id].operands.iter().zip(timing.operands)) else {
            return 0;
        };
        if !operands.clone().any(|(operand, _)| operand.kind.is_output()) {
            return 0;
        }
        let needed = operands.filter(|(operand, _)| matches!(operand.kind, OperandKind::Input(_))).map(|it| it.1);
        let needed = needed.chain(self.target[id].reads.intersects(self.flags).then_some(timing.flags_late)).min();
        let usual = pipeline.usual_lateness();
        let delay =
            i32::from(timing.distance(timing.class.latency as i8, usual)) + i32::from(usual - needed.unwrap_or(usual));
        ((delay - 1).max(0) as f32 * (self.per_cycle * u32::from(pipeline.issue_width)) as f32 * EXPOSED_DELAY) as u32
    }

    /// The forms, as a mask, that some allocation could make `inst` fit. The register operands in `unassigned` are
    /// still to be chosen, and the others are as `inst` has them.
    #[inline]
    pub fn possible_forms(&self, inst: &Inst, unassigned: u8) -> u32 {
        let info = self.info(inst.instruction);
        let fixed = (info.inputs | info.outputs) & !unassigned;
        let mut possible = 0;
        for (index, each) in info.forms.iter().enumerate() {
            let form = each.form;
            let fits = unassigned & !each.open == 0
                && members(info.immediates).all(|operand| self.takes_immediate(form, inst, operand))
                && members(fixed).all(|operand| form.registers(operand).contains(Reg(inst.operands[operand] as u8)))
                && form.ties.iter().all(|&(output, input)| match (fixed >> output & 1, fixed >> input & 1) {
                    (0, 0) => true,
                    (1, 1) => inst.register(output) == inst.register(input),
                    _ => false,
                })
                && form
                    .guard
                    .as_ref()
                    .is_none_or(|guard| guard.evaluate(&inst.operands).is_some_and(|holds| holds != 0));
            possible |= u32::from(fits) << index;
        }
        possible
    }

    #[inline]
    fn takes_immediate(&self, form: &Form, inst: &Inst, operand: usize) -> bool {
        let Accepts::Immediate(id) = form.accepts[operand] else { return true };
        match inst.reference_at(operand as u8) {
            Some(reference) => {
                self.target[id].relocations.iter().any(|&id| self.target[id].modifier == reference.modifier)
            }
            None => self.target[id].encode(inst.operands[operand]).is_some(),
        }
    }

    /// What an instruction is likely to cost once its `unassigned` operands have registers, if it can be encoded.
    #[inline]
    pub fn expected_cost(&self, inst: &Inst, unassigned: u8) -> Option<u32> {
        let info = self.info(inst.instruction);
        let possible = self.possible_forms(inst, unassigned);
        let mut forms = members(possible).map(|index| &info.forms[index]);
        let smallest = forms.next()?;
        let freest = forms.fold(smallest, |best, form| if form.freedom > best.freedom { form } else { best });
        // The allocator meets a smaller form's demands about three times in four, or half the time if one is a tie.
        let missed = if smallest.form.ties.len() > freest.form.ties.len() { 2 } else { 1 };
        let quarter_bytes = 4 * (u32::from(smallest.form.bytes) + info.literal_bytes)
            + missed * u32::from(freest.form.bytes - smallest.form.bytes);
        let copies = freest.form.ties.len() as u32 * self.plain_cost() / 4;
        Some(quarter_bytes * self.per_byte / 4 + info.cycles * self.per_cycle + info.delay_cost + copies)
    }

    /// The instruction, or the same with its commuting operands exchanged if that has a smaller form. Where neither
    /// has, the lower register comes first, so that equal instructions look alike.
    #[inline]
    pub fn best_commutation(&self, inst: Inst) -> Inst {
        let Some((a, b)) = self.target[inst.instruction].commutes else { return inst };
        let bytes = |inst: &Inst| self.forms.smallest(inst, RegSet::EMPTY).map_or(u8::MAX, |form| form.bytes);
        let (straight, mut exchanged) = (bytes(&inst), inst);
        exchanged.operands.swap(a.into(), b.into());
        let is_better = match inst.operands[usize::from(a)] > inst.operands[usize::from(b)] {
            true => bytes(&exchanged) <= straight.min(u8::MAX - 1),
            false => straight > self.forms.of(inst.instruction)[0].bytes && bytes(&exchanged) < straight,
        };
        if is_better { exchanged } else { inst }
    }

    /// The mask of register numbers that a list operand holds for these registers.
    pub fn list_mask(&self, registers: RegSet) -> i64 {
        registers.iter().fold(0, |mask, register| mask | 1 << (self.target[register].number & 63))
    }

    /// The registers of an instruction's list operand.
    pub fn list_registers(&self, inst: &Inst, operand: u8) -> RegSet {
        let OperandKind::List(class) = self.target[inst.instruction].operands[usize::from(operand)].kind else {
            return RegSet::EMPTY;
        };
        let mask = inst.operands[usize::from(operand)];
        let all = self.target[class].members.iter();
        all.filter(|&register| mask >> (self.target[register].number & 63) & 1 != 0).collect()
    }
}
