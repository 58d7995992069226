//! Tells an alias from a clash. Two forms may have the same bits only where they do the same thing, which is found
//! by running both meanings on the same made-up machine.

use crate::operands::{Choice, Encoded};
use tdl_language::derive::samples::random;
use tdl_tables::{ConditionId, Effect, Expr, Machine, Op, OperandKind, Reg, RegSet, Target, Type, apply, truncate};

const MACHINES: u64 = 6;
const HERE: u128 = 0x1000;

#[derive(Default)]
struct Effects {
    /// With the number of bits that each sets.
    writes: Vec<(Reg, u8, u128)>,
    stores: Vec<(u128, Type, u128)>,
    jumps: bool,
    traps: bool,
}

/// `None` if a meaning does not say enough.
pub fn differ(a: (&Encoded, &Choice), b: (&Encoded, &Choice)) -> Option<bool> {
    let (target, clobbered) = (a.0.target, a.0.form.clobbers | b.0.form.clobbers);
    for seed in 0..MACHINES {
        let run = |(form, choice): (&Encoded, &Choice)| {
            let mut trial = Trial { form, choice, seed, effects: Some(Effects::default()) };
            trial.run(form.instruction.meaning, None);
            trial.effects
        };
        let (a, b) = (run(a)?, run(b)?);
        let agree = |a, b| writes_agree(target, seed, clobbered, a, b);
        if (&a.stores, a.jumps, a.traps) != (&b.stores, b.jumps, b.traps) || !agree(&a, &b) || !agree(&b, &a) {
            return Some(true);
        }
    }
    Some(false)
}

fn writes_agree(target: &Target, seed: u64, clobbered: RegSet, a: &Effects, b: &Effects) -> bool {
    let matters = |register: Reg| target[register].constant.is_none() && !target[register].units.is_subset(clobbered);
    // No meaning says what a register holds after two writes at once.
    let is_single = |register| a.writes.iter().filter(|write| write.0 == register).count() == 1;
    a.writes.iter().filter(|write| matters(write.0) && is_single(write.0)).all(|&(register, bits, value)| {
        match b.writes.iter().rfind(|other| target[other.0].overlaps.contains(register)) {
            Some(other) => other.0 != register || truncate(Type::int(bits.min(other.1)), value ^ other.2) == 0,
            None => truncate(Type::int(bits), value ^ initial(target, seed, register)) == 0,
        }
    })
}

fn initial(target: &Target, seed: u64, register: Reg) -> u128 {
    let value = match (target[register].constant, target[register].parts) {
        (Some(value), _) => i128::from(value) as u128,
        // Small numbers make shifts and comparisons tell.
        (None, []) if seed % 3 == 2 => random(register.0.into(), seed) % 4,
        (None, []) => random(register.0.into(), seed),
        (None, parts) => parts
            .iter()
            .rev()
            .fold(0u128, |above, &part| above.wrapping_shl(target[part].bits.into()) | initial(target, seed, part)),
    };
    truncate(Type::int(target[register].bits), value)
}

/// One instruction on a made-up machine. A value is `None` where the meaning does not say enough.
struct Trial<'a> {
    form: &'a Encoded,
    choice: &'a Choice,
    seed: u64,
    effects: Option<Effects>,
}

impl Trial<'_> {
    fn record(&mut self, effect: Effect<Option<u128>>) -> Option<()> {
        let (target, effects) = (self.form.target, self.effects.as_mut()?);
        let (register, bits, value) = match effect {
            Effect::SetOperand(index, value) => {
                let class = &target[self.form.instruction.operands[usize::from(index)].kind.class()?];
                let register = Reg(self.choice[usize::from(index)] as u8);
                (register, if class.clears_rest { target[register].bits } else { class.ty.bits }, value)
            }
            Effect::SetRegister(register, value) => (register, target[register].bits, value),
            Effect::Store { address, ty, value } => {
                effects.stores.push((address?, Type::int(ty.bits), value?));
                return Some(());
            }
            Effect::Jump(_) | Effect::Trap => {
                *if matches!(effect, Effect::Trap) { &mut effects.traps } else { &mut effects.jumps } = true;
                return Some(());
            }
            Effect::Opaque => return None,
        };
        match Some(register) == target.frame.program_counter {
            true => effects.jumps = true,
            false => effects.writes.push((register, bits, value?)),
        }
        Some(())
    }
}

impl Machine for Trial<'_> {
    type Value = Option<u128>;

    fn leaf(&mut self, leaf: &Expr) -> Option<u128> {
        let (target, seed) = (self.form.target, self.seed);
        let register =
            |register| (Some(register) != target.frame.program_counter).then(|| initial(target, seed, register));
        let value = match *leaf {
            Expr::Constant(_, value) => i128::from(value) as u128,
            Expr::Operand(_, index) => {
                let value = self.choice[usize::from(index)];
                match self.form.instruction.operands[usize::from(index)].kind {
                    kind if kind.class().is_some() => register(Reg(value as u8))?,
                    OperandKind::Condition => self.value(&target[ConditionId(value as u8)].holds)?,
                    OperandKind::Immediate(_) | OperandKind::List(_) => i128::from(value) as u128,
                    _ => return None,
                }
            }
            Expr::Register(_, named) => register(named)?,
            Expr::Next(_) => HERE + u128::from(self.form.form.bytes),
            _ => HERE,
        };
        Some(truncate(leaf.ty(), value))
    }

    fn load(&mut self, ty: Type, address: Option<u128>) -> Option<u128> {
        Some(truncate(ty, random(address? as u64, self.seed)))
    }

    fn apply(&mut self, op: Op, ty: Type, from: Type, operands: &[Option<u128>]) -> Option<u128> {
        let at = |place: usize| operands.get(place).copied().unwrap_or(Some(0));
        if op == Op::Select {
            at(if at(0)? != 0 { 1 } else { 2 })
        } else {
            apply(op, ty, from, [at(0)?, at(1)?, at(2)?, at(3)?])
        }
    }

    fn list(&mut self, _: u8) -> Vec<(Reg, Type)> {
        self.effects = None;
        Vec::new()
    }

    fn effect(&mut self, effect: Effect<Option<u128>>, guard: Option<Option<u128>>) {
        if guard.unwrap_or(Some(1)).and_then(|holds| if holds == 0 { Some(()) } else { self.record(effect) }).is_none()
        {
            self.effects = None;
        }
    }
}
