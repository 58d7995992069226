//! Tells an alias from a clash. Two forms may have the same bits only where they do the same thing, which is found
//! by running both meanings on the same made-up machine.

use crate::operands::{Choice, Encoded};
use tdl_language::derive::samples::random;
use tdl_tables::{ConditionId, Expr, OperandKind, Reg, RegSet, Statement, Target, Type, truncate};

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
            let mut effects = Effects::default();
            Machine { form, choice, seed }.run(form.instruction.meaning, &mut effects).map(|()| effects)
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

struct Machine<'a> {
    form: &'a Encoded,
    choice: &'a Choice,
    seed: u64,
}

impl Machine<'_> {
    fn value(&self, expr: &Expr) -> Option<u128> {
        let target = self.form.target;
        let register =
            |register| (Some(register) != target.frame.program_counter).then(|| initial(target, self.seed, register));
        expr.evaluate_with(&mut |leaf, address| match *leaf {
            Expr::Operand(_, index) => {
                let value = self.choice[usize::from(index)];
                match self.form.instruction.operands[usize::from(index)].kind {
                    _ if self.form.is_register(index.into()) => register(Reg(value as u8)),
                    OperandKind::Condition => self.value(&target[ConditionId(value as u8)].holds),
                    OperandKind::Immediate(_) | OperandKind::List(_) => Some(i128::from(value) as u128),
                    _ => None,
                }
            }
            Expr::Register(_, named) => register(named),
            Expr::Here(_) => Some(HERE),
            Expr::Next(_) => Some(HERE + u128::from(self.form.form.bytes)),
            _ => Some(random(address as u64, self.seed)),
        })
    }

    fn write(&self, register: Reg, bits: u8, value: &Expr, effects: &mut Effects) -> Option<()> {
        if Some(register) == self.form.target.frame.program_counter {
            effects.jumps = true;
        } else {
            effects.writes.push((register, bits, self.value(value)?));
        }
        Some(())
    }

    fn run(&self, statements: &[Statement], effects: &mut Effects) -> Option<()> {
        let target = self.form.target;
        for statement in statements {
            match statement {
                Statement::SetOperand(index, value) => {
                    let register = Reg(self.choice[usize::from(*index)] as u8);
                    let (OperandKind::Output(class) | OperandKind::EarlyOutput(class)) =
                        self.form.instruction.operands[usize::from(*index)].kind
                    else {
                        return None;
                    };
                    let bits = if target[class].clears_rest { target[register].bits } else { target[class].ty.bits };
                    self.write(register, bits, value, effects)?;
                }
                Statement::SetRegister(register, value) => {
                    self.write(*register, target[*register].bits, value, effects)?;
                }
                Statement::Store { address, value } => {
                    effects.stores.push((self.value(address)?, Type::int(value.ty().bits), self.value(value)?));
                }
                Statement::Jump(_) => effects.jumps = true,
                Statement::Trap => effects.traps = true,
                Statement::If(condition, body) if self.value(condition)? != 0 => self.run(body, effects)?,
                Statement::If(..) => {}
                Statement::LoadList { .. } | Statement::StoreList { .. } | Statement::Opaque => return None,
            }
        }
        Some(())
    }
}
