//! Makes up operands for a form, to check a description's text and bits against another assembler.

use crate::encode::{encode, encoding_of, immediate_at, origin_of};
use crate::forms::{accepts, condition_of, list_mask};
use crate::print::{Name, Printed, Text};
use crate::{Forms, Inst, SymbolId};
use tdl_tables::{Form, Immediate, InstructionId, OperandKind, RegSet, RelocationId, Type};

/// How many sets of operands are drawn before a form's guard is taken to admit none.
const ATTEMPTS: u32 = 4000;

/// One use of a form. It must be placed at a multiple of 16 bytes, since distances are written from `.`.
#[derive(Clone, Debug)]
pub struct Sample {
    /// Its line, with a prefix before it, or what it covers after it, and with a name for the place that it refers to.
    pub text: String,
    pub bytes: Vec<u8>,
    /// Whether the compiler might choose this form for these operands. If not, an assembler may well prefer another.
    pub is_chosen: bool,
}

impl Sample {
    /// The name of a symbol that no sample defines.
    pub const UNDEFINED: &str = "external";

    /// Its text on one line.
    pub fn line(&self) -> String {
        self.text
            .lines()
            .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
            .collect::<Vec<_>>()
            .join("; ")
    }
}

/// A form, one of its operands, and a relocation that can fill that in.
type Relocated = (InstructionId, &'static Form, u8, RelocationId);

/// A seeded source of operands, many of them at the edges of their ranges.
pub struct Sampler<'a> {
    forms: &'a Forms,
    state: u64,
    count: u32,
}

impl<'a> Sampler<'a> {
    pub fn new(forms: &'a Forms, seed: u64) -> Sampler<'a> {
        Sampler { forms, state: seed, count: 0 }
    }

    /// Gives none for a sequence, for a form that needs a symbol, and if no operands are found that fit.
    pub fn sample(&mut self, instruction: InstructionId, form: &'static Form) -> Option<Sample> {
        encoding_of(form)?;
        let (forms, target) = (self.forms, self.forms.subtarget.target);
        let mut inst = (0..ATTEMPTS).find_map(|_| self.draw(instruction, form))?;
        let (mut text, mut bytes) = (Text::default(), Vec::new());
        let single = target.prefixes.iter().find(|it| it.covers == [true] && !forms.of(it.instruction).is_empty());
        if let Some(prefix) = single.filter(|_| target[instruction].predicable && self.below(4) == 0) {
            let prefix_form = forms.of(prefix.instruction)[0];
            let prefix = self.draw(prefix.instruction, prefix_form)?;
            inst.predicate = Some(condition_of(target, &prefix)?);
            text.instruction(target, prefix_form, &prefix, &[]);
            encode(target, prefix_form, &prefix, &[], &mut bytes);
        }
        let here = bytes.len() as u32;
        let distance = (0..form.accepts.len() as u8).find_map(|operand| {
            let immediate = immediate_at(target, form, operand).filter(|it| it.pc_relative.is_some())?;
            Some((operand, origin_of(immediate, here) + inst.operands[usize::from(operand)]))
        });
        // Assemblers take a name for a place more readily than a distance.
        self.count += 1;
        let name = Name::Label("", self.count);
        let printed = distance.map(|(operand, _)| Printed { operand, name, addend: 0, modifier: None });
        text.instruction(target, form, &inst, printed.as_slice());
        encode(target, form, &inst, &[], &mut bytes);
        self.cover(&inst, &mut text, &mut bytes)?;
        let mut lines =
            distance.map(|(_, to)| format!("\t.set\t.L{}, .{to:+}\n", self.count)).unwrap_or_default().into_bytes();
        text.write(&mut lines, |_, out| out.extend(b".L"));
        let reaches = |form: &Form| {
            let immediate = distance.and_then(|(operand, to)| Some((immediate_at(target, form, operand)?, to)));
            immediate.is_none_or(|(immediate, to)| immediate.encode(to - origin_of(immediate, here)).is_some())
        };
        let is_chosen = [RegSet::EMPTY, RegSet::ALL].into_iter().any(|live| {
            let first = forms.of(instruction).iter().find(|it| forms.fits(it, &inst, live) && reaches(it));
            first.is_some_and(|&first| std::ptr::eq(first, form))
        });
        Some(Sample { text: String::from_utf8_lossy(&lines).into(), bytes, is_chosen })
    }

    /// A use with [`Sample::UNDEFINED`] plus an addend, or the relocation's part of that. Its bytes are blank there.
    pub fn with_symbol(&mut self, relocated: Relocated, addend: i64) -> Option<Sample> {
        let (forms, target) = (self.forms, self.forms.subtarget.target);
        let Some(upper) = target[relocated.3].completes else {
            return Some(self.naming(relocated, Sample::UNDEFINED, addend)?.1);
        };
        let all = (0..target.instructions.len() as u16).map(InstructionId);
        let mut all = all.flat_map(|instruction| forms.of(instruction).iter().map(move |&form| (instruction, form)));
        let first = all.find_map(|(instruction, form)| {
            let takes =
                |&operand: &u8| immediate_at(target, form, operand).is_some_and(|it| it.relocations.contains(&upper));
            self.naming(
                (instruction, form, (0..form.accepts.len() as u8).find(takes)?, upper),
                Sample::UNDEFINED,
                addend,
            )
        })?;
        let label = self.label();
        let (first, second) = (first.1, self.naming(relocated, &label, 0)?.1);
        Some(Sample {
            text: format!("{label}:\n{}{}", first.text, second.text),
            bytes: [first.bytes, second.bytes].concat(),
            ..first
        })
    }

    /// The same with a symbol that is set to a constant, and the bytes with that filled in. None unless the relocation's
    /// value depends on nothing else, and fits.
    pub fn with_constant(
        &mut self,
        relocated @ (_, form, operand, id): Relocated,
        constant: i64,
    ) -> Option<(Sample, Vec<u8>)> {
        let (target, label, mut bytes) = (self.forms.subtarget.target, self.label(), Vec::new());
        let is_plain = target[id].modifier.is_some() && target[id].completes.is_none();
        let value = target[id].value.filter(|_| is_plain)?.evaluate(&[constant])?;
        let (inst, sample) = self.naming(relocated, &label, 0)?;
        encode(target, form, &inst, &[(operand, immediate_at(target, form, operand)?.encode(value)?)], &mut bytes);
        Some((Sample { text: format!("\t.set\t{label}, {constant:#x}\n{}", sample.text), ..sample }, bytes))
    }

    fn label(&mut self) -> String {
        self.count += 1;
        format!(".L{}", self.count)
    }

    fn naming(
        &mut self,
        (instruction, form, operand, id): Relocated,
        name: &str,
        addend: i64,
    ) -> Option<(Inst, Sample)> {
        encoding_of(form)?;
        let (target, mut text, mut line) = (self.forms.subtarget.target, Text::default(), Vec::new());
        let inst = (0..ATTEMPTS).find_map(|_| self.draw_except(instruction, form, Some(operand)))?;
        let printed = Printed { operand, name: Name::Symbol(SymbolId(0)), addend, modifier: target[id].modifier };
        text.instruction(target, form, &inst, &[printed]);
        text.write(&mut line, |_, out| out.extend(name.bytes()));
        let mut bytes = Vec::new();
        encode(target, form, &inst, &[(operand, 0)], &mut bytes);
        Some((inst, Sample { text: String::from_utf8_lossy(&line).into(), bytes, is_chosen: true }))
    }

    /// Follows a prefix with instructions for it to cover.
    fn cover(&self, inst: &Inst, text: &mut Text, bytes: &mut Vec<u8>) -> Option<()> {
        let target = self.forms.subtarget.target;
        let Some(prefix) = target.prefixes.iter().find(|it| it.instruction == inst.instruction) else {
            return Some(());
        };
        let condition = condition_of(target, inst)?;
        for &same in prefix.covers {
            let predicate = Some(if same { condition } else { target[condition].inverse });
            let nop = Inst { predicate, ..Inst::new(*self.forms.nops.first()?) };
            let form = self.forms.smallest(&nop, RegSet::ALL)?;
            text.instruction(target, form, &nop, &[]);
            encode(target, form, &nop, &[], bytes);
        }
        Some(())
    }

    /// SplitMix64.
    fn next(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.state ^ self.state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    fn below(&mut self, bound: usize) -> usize {
        (self.next() % bound.max(1) as u64) as usize
    }

    /// A number up to `last`: often one at an end, or a small one.
    fn up_to(&mut self, last: u64) -> u64 {
        match self.below(8) {
            0 => 0,
            1 => last,
            2 => (self.next() >> self.below(64)).min(last),
            _ => self.next().checked_rem(last.wrapping_add(1)).unwrap_or(last),
        }
    }

    fn immediate(&mut self, immediate: &Immediate) -> i64 {
        // Where values have names, assembly may have no way to write the others.
        if !immediate.names.is_empty() {
            return immediate.names[self.below(immediate.names.len())].1;
        }
        if !immediate.table.is_empty() {
            return immediate.table[self.up_to(immediate.table.len() as u64 - 1) as usize].0;
        }
        immediate.min.wrapping_add_unsigned(self.up_to(immediate.max.abs_diff(immediate.min)))
            & -i64::from(immediate.multiple_of)
    }

    /// Some of a mask's bits: any, or a run of them.
    fn list(&mut self, allowed: u64) -> u64 {
        let width = 64 - allowed.leading_zeros() as usize;
        let start = self.below(width);
        let run = (u64::MAX >> (63 - self.up_to(width.saturating_sub(start + 1) as u64))) << start;
        allowed & if self.below(2) == 0 { run } else { self.next() }
    }

    fn draw(&mut self, instruction: InstructionId, form: &'static Form) -> Option<Inst> {
        self.draw_except(instruction, form, None)
    }

    /// Operands that fit, if a symbol is to be put at one. Their registers differ unless tied, as manuals leave many overlaps unpredictable.
    fn draw_except(&mut self, instruction: InstructionId, form: &'static Form, symbol: Option<u8>) -> Option<Inst> {
        let (target, mut inst, mut taken) = (self.forms.subtarget.target, Inst::new(instruction), RegSet::EMPTY);
        let operands = target[instruction].operands;
        let may_overlap = !target[instruction].effects.loads
            && !target[instruction].effects.stores
            && !target[instruction].effects.opaque
            && operands.iter().filter(|it| matches!(it.kind, OperandKind::Output(_))).count() == 1;
        for (index, operand) in operands.iter().enumerate() {
            let immediate = immediate_at(target, form, index as u8);
            let tie = form.ties.iter().find(|tie| usize::from(tie.0.max(tie.1)) == index);
            inst.operands[index] = match (operand.kind, tie) {
                (_, Some(tie)) => inst.operands[usize::from(tie.0.min(tie.1))],
                (OperandKind::Input(class) | OperandKind::Output(class) | OperandKind::EarlyOutput(class), _) => {
                    let all = form.registers(index) & target[class].members;
                    let choices = if (all - taken).is_empty() || may_overlap { all } else { all - taken };
                    let register = choices.iter().nth(self.up_to(choices.len().checked_sub(1)? as u64) as usize)?;
                    taken |= target[register].overlaps;
                    register.0.into()
                }
                (OperandKind::List(class), _) => {
                    // A form with a guard may want its base in the list.
                    let updates = operands.iter().any(|it| matches!(it.kind, OperandKind::Output(_)));
                    let left_out = if updates || form.guard.is_none() { taken } else { RegSet::EMPTY };
                    self.list(list_mask(target, class, form.registers(index) - left_out)) as i64
                }
                (OperandKind::Condition, _) => self.below(target.conditions.len()) as i64,
                (OperandKind::Immediate(ty), _) if immediate.is_none() => ty.wrap(self.up_to(ty.mask()) as i64),
                (kind, _) => {
                    let Some(immediate) = immediate else { continue };
                    // Its only purpose is to carry a relocation.
                    (immediate.min != immediate.max || immediate.relocations.is_empty() || symbol == Some(index as u8))
                        .then_some(())?;
                    let ty = if let OperandKind::Immediate(ty) = kind { ty } else { Type::I64 };
                    Some(ty.wrap(self.immediate(immediate))).filter(|&value| immediate.encode(value).is_some())?
                }
            };
        }
        accepts(target, form, &inst).then_some(inst)
    }
}
