//! Makes stretches of code the same that differ only in constants, addresses or callees.
//!
//! Each difference becomes a *parameter*: a register that the shared code reads, and that each stretch sets before it.
//!
//! ```text
//!   r0 = 5;  ...; r1 = r1 + 8;  call f          p = 5; q = 8;  s = f         r0 = p; ...; r1 = r1 + q; call s
//!   r0 = 7;  ...; r1 = r1 + 12; call g    =>    p = 7; q = 12; s = g
//! ```

use super::text::{Edit, Text};
use super::token::{Kind, Token};
use crate::ir::physical::Callee;
use crate::model::{Model, Second};
use smallvec::SmallVec;
use std::ops::Range;
use tdl_tables::{InstructionId, Op, OperandKind, Reg, RegSet, Role};
use tdlc_machine::{Inst, Reference, Referent, SymbolId};

type Steps = SmallVec<[Inst; 2]>;

/// What the stretches differ in, at some offsets from their starts.
struct Difference {
    offsets: Range<usize>,
    what: What,
}

#[derive(Clone, Copy)]
enum What {
    /// What is put in this register from nothing.
    Constant(Reg),
    /// This operand, which that other instruction takes in a register.
    Immediate(usize, InstructionId),
    Callee,
}

pub struct Parameters {
    /// For each stretch, what sets them.
    pub arguments: Vec<Vec<Inst>>,
    /// What stands for each difference in the shared code, and the register that it reads.
    pub uses: Vec<(Range<usize>, Inst, Reg)>,
}

/// What remains of an instruction without all that a parameter can stand for.
pub fn shape(model: &Model, token: &Token) -> Inst {
    if let Some(register) = made_register(model, token).filter(|_| token.uses.is_empty()) {
        return Inst { operands: [register.0.into(); _], ..Inst::new(InstructionId(u16::MAX)) };
    }
    let mut shape = token.inst;
    if matches!(token.kind, Kind::Plain | Kind::Call) && shape.predicate.is_none() {
        let operands = model.target[shape.instruction].operands.iter().zip(&mut shape.operands);
        operands.filter(|entry| matches!(entry.0.kind, OperandKind::Immediate(_))).for_each(|entry| *entry.1 = 0);
        shape.reference = shape.reference.map(|it| Reference { to: Referent::Symbol(SymbolId(0)), ..it });
    }
    shape
}

/// The word that an instruction makes from nothing, or from what that held.
fn made_register(model: &Model, token: &Token) -> Option<Reg> {
    let (effects, made) = (model.target[token.inst.instruction].effects, token.defs - model.flags);
    let is_pure = token.literal_bytes > 0 || token.is_single && !(effects.loads || effects.stores || token.is_transfer);
    (token.kind == Kind::Plain && token.inst.predicate.is_none() && is_pure && token.uses.is_subset(made))
        .then_some(())?;
    model.class(model.word).allocatable.iter().find(|&each| model.units(each) == made)
}

/// The register of an operand's class that is a part of a word's, or all of it.
fn seen_by(model: &Model, kind: OperandKind, word: Reg) -> Option<Reg> {
    model.target[kind.class()?].members.iter().find(|&each| model.units(each) == model.units(word))
}

impl Parameters {
    /// The stretches at `starts` differ at these offsets, in rising order, and have the same [shapes](shape). `free`
    /// gives the units that could hold a value from the start to an offset, given those that have been taken.
    pub fn new(
        text: &Text,
        starts: &[usize],
        offsets: &[usize],
        free: impl Fn(usize, RegSet) -> RegSet,
    ) -> Option<Parameters> {
        let (model, mut differences) = (text.model, Vec::<Difference>::new());
        for &offset in offsets.iter().rev() {
            if differences.last().is_none_or(|last| offset < last.offsets.start) {
                differences.push(Difference::at(text, starts, offset)?);
            }
        }
        let mut all = Parameters { arguments: vec![Vec::new(); starts.len()], uses: Vec::new() };
        let (mut made, mut taken) = (Vec::<(Reg, Vec<Steps>)>::new(), RegSet::EMPTY);
        // The last come first, since their registers are sure to be free as far as the others.
        for difference in &differences {
            let set = |register: Reg| -> Option<Vec<Steps>> {
                starts.iter().map(|&start| difference.argument(text, start, register)).collect()
            };
            let same = made.iter().find(|known| set(known.0).as_ref() == Some(&known.1)).map(|known| known.0);
            let register = same.or_else(|| {
                let free = free(difference.offsets.end - 1, taken) - taken;
                let order = model.class(model.word).order.iter().copied();
                made.push(order.filter(|&each| model.units(each).is_subset(free)).find_map(|it| Some((it, set(it)?)))?);
                made.last().map(|last| last.0)
            })?;
            taken |= model.units(register);
            all.uses.push((difference.offsets.clone(), difference.reading(text, starts, register)?, register));
        }
        for (_, steps) in made {
            all.arguments.iter_mut().zip(steps).for_each(|(all, own)| all.extend(own));
        }
        Some(all)
    }

    pub fn units(&self, model: &Model) -> RegSet {
        self.uses.iter().fold(RegSet::EMPTY, |all, each| all | model.units(each.2))
    }

    /// What the arguments of all the stretches take.
    pub fn argument_bytes(&self, model: &Model) -> u32 {
        self.arguments.iter().flatten().map(|inst| bytes(model, inst)).sum()
    }

    /// What a stretch grows by for reading them.
    pub fn growth(&self, text: &Text, start: usize) -> i32 {
        let old = self
            .uses
            .iter()
            .flat_map(|each| each.0.clone())
            .filter_map(|offset| text.token(text.letters[start + offset]));
        let new: u32 = self.uses.iter().map(|each| bytes(text.model, &each.1)).sum();
        new as i32 - old.map(|token| token.bytes + token.literal_bytes).sum::<u32>() as i32
    }

    /// Makes a stretch read them. It is for the caller to say where they are live.
    pub fn read_in(&self, text: &mut Text, start: usize, edits: &mut Vec<Edit>) {
        for (offsets, inst, _) in &self.uses {
            let (first, last) = (start + offsets.start, start + offsets.end - 1);
            let old = &text.tokens[text.letters[last] as usize];
            let passes_on_stack = old.kind == Kind::Call && old.uses.intersects(text.linkage.stack);
            text.letters[last] = text.letter(inst, text.slots[last].after, passes_on_stack);
            edits.extend((first..last).map(|place| (place as u32, None)));
        }
    }
}

fn bytes(model: &Model, inst: &Inst) -> u32 {
    model.forms.bytes(inst, RegSet::EMPTY).unwrap_or(0) + model.info(inst.instruction).literal_bytes
}

impl Difference {
    /// The one that ends at an offset.
    fn at(text: &Text, starts: &[usize], offset: usize) -> Option<Difference> {
        let model = text.model;
        let token = |start: usize, offset: usize| text.token(text.letters[start + offset]);
        let own = token(starts[0], offset)?;
        let whole = |what| Some(Difference { offsets: offset..offset + 1, what });
        if matches!(model.target[own.inst.instruction].role, Role::Call { .. }) && own.kind == Kind::Call {
            return whole(What::Callee);
        }
        if let Some(register) = made_register(model, own) {
            let makes = |offset: &usize| {
                starts
                    .iter()
                    .all(|&start| token(start, *offset).is_some_and(|it| made_register(model, it) == Some(register)))
            };
            let is_first = |offset: &usize| token(starts[0], *offset).is_some_and(|it| it.uses.is_empty());
            let sets_flags = |&start: &usize| {
                token(start, offset)
                    .is_some_and(|it| (it.defs & model.flags).intersects(text.slots[start + offset].after))
            };
            if let Some(first) = (0..=offset).rev().take_while(makes).find(is_first) {
                let difference = Difference { offsets: first..offset + 1, what: What::Constant(register) };
                return (!starts.iter().any(sets_flags)).then_some(difference);
            }
        }
        let instruction = &model.target[own.inst.instruction];
        let differs = |index: &usize| {
            starts.iter().any(|&start| {
                token(start, offset).is_none_or(|it| it.inst.operands[*index] != own.inst.operands[*index])
            })
        };
        let mut differing = (0..instruction.operands.len()).filter(differs);
        let index = differing.next().filter(|_| differing.next().is_none() && own.inst.reference.is_none())?;
        let is_twin = |&id: &InstructionId| {
            let (other, pairs) = (&model.target[id], model.target[id].operands.iter().zip(instruction.operands));
            other.operands.len() == instruction.operands.len()
                && matches!(other.operands[index].kind, OperandKind::Input(_))
                && other.meaning == instruction.meaning
                && pairs
                    .enumerate()
                    .all(|(at, (a, b))| at == index || a.kind == b.kind || a.kind.class().and(b.kind.class()).is_some())
                && !model.forms.of(id).is_empty()
        };
        (own.kind == Kind::Plain && !own.defs.intersects(text.linkage.stack)).then_some(())?;
        whole(What::Immediate(index, (0..model.target.instructions.len() as u16).map(InstructionId).find(is_twin)?))
    }

    /// What puts a stretch's value in a register, and changes no other but the flags.
    fn argument(&self, text: &Text, start: usize, register: Reg) -> Option<Steps> {
        let (model, live) = (text.model, RegSet::ALL - text.model.flags);
        let own = |offset: usize| text.tokens[text.letters[start + offset] as usize].inst;
        let steps = match self.what {
            What::Constant(old) => {
                let renamed = |mut inst: Inst| {
                    for (operand, value) in model.target[inst.instruction].operands.iter().zip(&mut inst.operands) {
                        if operand.kind.class().is_some() && model.units(Reg(*value as u8)) == model.units(old) {
                            *value = seen_by(model, operand.kind, register)?.0.into();
                        }
                    }
                    let writes = inst.units(model.target).1 - model.flags;
                    (writes == model.units(register)).then_some(inst)
                };
                self.offsets.clone().map(own).map(renamed).collect::<Option<_>>()?
            }
            What::Immediate(index, twin) => {
                let kind = model.target[twin].operands[index].kind;
                let (ty, value) = (model.target[kind.class()?].ty, own(self.offsets.start).operands[index]);
                model
                    .materialise(seen_by(model, kind, register)?, ty, (None, ty.wrap(value)), live, 1)?
                    .0
                    .into_iter()
                    .collect()
            }
            What::Callee => {
                let (call, symbols, bits) =
                    (own(self.offsets.start), text.symbols, model.target.elf.code_address_bits.into());
                let Referent::Symbol(symbol) = call.reference?.to else { return None };
                let is_plain =
                    symbols.has_fixed_address(symbol) && model.target.code_shift() == 0 && call.operands[0] == 0;
                let mut steps: Steps = model
                    .materialise(register, model.word, (Some(symbol), 0), live, 1)
                    .filter(|_| is_plain)?
                    .0
                    .into_iter()
                    .collect();
                if bits != 0 && !symbols.is_local_function(symbol) {
                    steps.push(model.in_place_with(Op::Or, register, Second::Constant(bits), live)?.inst);
                }
                steps
            }
        };
        steps.iter().all(|step| text.can_spell(step, live)).then_some(steps)
    }

    /// What does the same in every stretch, given its value in a register.
    fn reading(&self, text: &Text, starts: &[usize], register: Reg) -> Option<Inst> {
        let (model, last) = (text.model, self.offsets.end - 1);
        let live = starts.iter().fold(model.units(register), |all, start| all | text.slots[start + last].after);
        let old = &text.tokens[text.letters[starts[0] + last] as usize];
        let inst = match self.what {
            What::Constant(to) => model.copy(model.word, to, register, live)?.inst,
            What::Immediate(index, twin) => {
                let mut inst = Inst { instruction: twin, ..old.inst };
                inst.operands[index] = seen_by(model, model.target[twin].operands[index].kind, register)?.0.into();
                inst
            }
            What::Callee => model.call(Callee::Register(register), false)?,
        };
        text.can_spell(&inst, live).then_some(inst)
    }
}
