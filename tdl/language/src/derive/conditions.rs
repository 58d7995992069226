//! Condition codes as functions of the flags.

use super::input::Problem;
use super::samples::{Answers, answers, random};
use super::tree::walk;
use tdl_tables::{Condition, ConditionId, Expr, Op, Origin, Reg, RegSet, Target};

/// What some flags hold in each sample.
pub type Flags = Vec<(Reg, Answers)>;

/// The conditions, with what each reads and its inverse. One that always holds may be its own inverse.
pub fn complete(target: &Target, origins: &[Origin], problems: &mut Vec<Problem>) -> Vec<Condition> {
    let mut conditions = target.conditions.to_vec();
    for condition in &mut conditions {
        condition.reads = RegSet::EMPTY;
        walk(&condition.holds, &mut |expr| {
            if let Expr::Register(_, register) = *expr {
                condition.reads |= target[register].units;
            }
        });
    }
    // The samples count through every state of the first seven flags.
    let state = |place: u32| answers(|sample| Some(sample.checked_shr(place)? & 1 != 0)).filter(|&bits| bits != 0);
    let read = conditions.iter().fold(RegSet::EMPTY, |all, condition| all | condition.reads);
    let flags: Flags =
        (0..).zip(read.iter()).map(|(place, flag)| (flag, state(place).unwrap_or(random(0, place.into())))).collect();
    let tables: Vec<_> = conditions.iter().map(|condition| holds(target, &condition.holds, &flags)).collect();
    for (index, condition) in conditions.iter_mut().enumerate() {
        let inverse = tables.iter().position(|&other| other.is_some() && other == tables[index].map(|bits| !bits));
        condition.inverse = ConditionId(inverse.unwrap_or(index) as u8);
        if inverse.is_none() && !matches!(tables[index], Some(0 | Answers::MAX)) {
            problems.push((origins[index], format!("no condition is the inverse of `{}`", condition.name)));
        }
    }
    conditions
}

/// The conditions that read only these flags, and their answers.
pub fn decided(target: &Target, flags: &Flags) -> Vec<(ConditionId, Answers)> {
    let all = (0..=u8::MAX).map(ConditionId).zip(target.conditions);
    all.filter_map(|(id, condition)| Some((id, holds(target, &condition.holds, flags)?))).collect()
}

/// Logic on single bits is done for all the samples at once.
fn holds(target: &Target, expr: &Expr, flags: &Flags) -> Option<Answers> {
    let flag = |register: Reg| Some(flags.iter().find(|flag| flag.0 == register)?.1);
    match *expr {
        Expr::Register(_, register) => flag(register),
        Expr::Constant(_, value) => Some(if value == 0 { 0 } else { Answers::MAX }),
        Expr::Apply(_, op @ (Op::And | Op::Or | Op::Xor | Op::Ne | Op::Eq), [a, b]) if a.ty().bits == 1 => {
            let (a, b) = (holds(target, a, flags)?, holds(target, b, flags)?);
            Some(match op {
                Op::And => a & b,
                Op::Or => a | b,
                Op::Eq => !(a ^ b),
                _ => a ^ b,
            })
        }
        _ => answers(|sample| {
            let value = expr.evaluate_with(&mut |leaf, _| match *leaf {
                Expr::Register(_, register) => read(target, register, &|unit| Some(flag(unit)? >> sample & 1)),
                _ => None,
            });
            Some(value? != 0)
        }),
    }
}

/// A register's value, from those of its units.
fn read(target: &Target, register: Reg, unit: &impl Fn(Reg) -> Option<u128>) -> Option<u128> {
    match target[register].parts {
        [] => Some(tdl_tables::truncate(tdl_tables::Type::int(target[register].bits), unit(register)?)),
        parts => parts.iter().rev().try_fold(0u128, |above, &part| {
            Some(above.wrapping_shl(target[part].bits.into()) | read(target, part, unit)?)
        }),
    }
}
