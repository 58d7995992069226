//! Recognises what pushes and pops one value: a register, or a call's return address.

use super::meaning::Meaning;
use super::tree::walk;
use tdl_tables::{Expr, Op, Role, StackStep, Target};

/// Where the stack pointer is taken to stand.
const STACK: u128 = 0x40;

#[derive(Clone, Copy)]
pub enum Moved {
    /// With the value that is stored.
    Pushed(StackStep, Expr),
    /// With the load.
    Popped(StackStep, Expr),
}

/// What an instruction does to the stack, if it makes one access there and moves the stack pointer past just that.
pub fn moved(target: &Target, meaning: &Meaning) -> Option<Moved> {
    let stack = target.frame.stack_pointer;
    let offset = |expr: &Expr| {
        let known =
            &mut |leaf: &Expr, _| matches!(*leaf, Expr::Register(_, register) if register == stack).then_some(STACK);
        i8::try_from(expr.evaluate_with(known)? as i128 - STACK as i128).ok()
    };
    let &[(register, new)] = &meaning.registers[..] else { return None };
    let bytes = offset(&new).filter(|_| register == stack)?;
    let step =
        |gap: i8| Some(StackStep { bytes, reversed: false, gap: u8::try_from(gap).ok().filter(|&gap| gap <= 1)? });
    // A return address may be padded with constants, where the program counter is wider than a pointer.
    if let Some(&(value, _)) = meaning.stores.iter().find(|store| !matches!(store.0, Expr::Constant(..))) {
        let stored: i64 = meaning.stores.iter().map(|store| i64::from(store.0.ty().bytes())).sum();
        let lowest = meaning.stores.iter().map(|store| offset(&store.1)).min()??;
        let is_one = meaning
            .stores
            .iter()
            .all(|store| store.0 == value || matches!(store.0, Expr::Constant(..)) && meaning.jump.is_some());
        let step = step(lowest.checked_sub(bytes)?).filter(|_| is_one && i64::from(bytes) == -stored)?;
        return Some(Moved::Pushed(
            StackStep { reversed: matches!(value, Expr::Apply(_, Op::ByteSwap, _)), ..step },
            value,
        ));
    }
    let mut loads = Vec::new();
    for value in meaning.results.iter().map(|result| result.1).chain(meaning.jump.map(|jump| jump.target)) {
        walk(&value, &mut |expr| loads.extend(matches!(expr, Expr::Apply(_, Op::Load, _)).then_some(*expr)));
    }
    loads.dedup();
    let (&[load @ Expr::Apply(ty, _, [address])], []) = (&loads[..], &meaning.stores[..]) else { return None };
    let padding =
        bytes.checked_sub(ty.bytes() as i8).filter(|&more| more == 0 || more > 0 && meaning.jump.is_some())?;
    let start = offset(address)?;
    Some(Moved::Popped(step(start.checked_sub(padding)?).or(step(start))?, load))
}

pub fn step(target: &Target, meaning: &Meaning) -> StackStep {
    moved(target, meaning).map_or(StackStep::default(), |(Moved::Pushed(step, _) | Moved::Popped(step, _))| step)
}

pub fn role(target: &Target, meaning: &Meaning) -> Option<Role> {
    match (moved(target, meaning).filter(|_| meaning.instruction.operands.len() == 1)?, &meaning.results[..]) {
        (Moved::Pushed(_, value), []) => meaning.input(&value).map(|_| Role::Push),
        (Moved::Popped(_, load), &[(_, value)]) => (value == load).then_some(Role::Pop),
        _ => None,
    }
}
