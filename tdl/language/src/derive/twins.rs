//! Pairs each instruction with those that do the same with memory in the place of one of its registers.
//!
//! `d = d + mem[b + n]` is the twin of `d = d + s` for `s`, and `mem[b + n] = mem[b + n] + s` is its twin for `d`. Each
//! is found by writing an operand for the access in its meaning, and comparing the result with the others'.

use super::meaning::{Meaning, shape};
use super::tree::{any, apply, equivalent, replace, walk};
use tdl_tables::{Expr, InstructionId, MemoryTwin, Op, OperandKind, Role, Target, Type};

/// An access at a register plus an immediate.
#[derive(Clone, Copy, PartialEq)]
struct Place {
    address: Expr,
    base: u8,
    offset: u8,
    ty: Type,
}

/// The twins of each instruction. The target's roles must be known.
pub fn memory_twins(target: &Target, meanings: &[Meaning]) -> Vec<Vec<MemoryTwin>> {
    let mut twins = vec![Vec::new(); meanings.len()];
    let is_plain = |it: &Meaning| {
        !it.irregular && !it.effects.jumps && !it.effects.opaque && it.registers.is_empty() && it.list.is_none()
    };
    for (id, twin) in
        (0..).map(InstructionId).zip(meanings).filter(|(id, it)| target[*id].role == Role::Other && is_plain(it))
    {
        for place in places(twin) {
            for (own, found) in
                meanings.iter().zip(&mut twins).filter(|(own, _)| is_plain(own) && own.writes.is_subset(twin.writes))
            {
                found.extend(as_twin(target, own, (id, twin), place));
            }
        }
    }
    twins
}

fn places(meaning: &Meaning) -> Vec<Place> {
    let mut accesses: Vec<(Expr, Type)> =
        meaning.stores.iter().map(|(value, address)| (*address, value.ty())).collect();
    let values = meaning.results.iter().map(|it| it.1).chain(meaning.stores.iter().map(|it| it.0));
    for value in values.chain(meaning.flags.iter().map(|it| meaning.normaliser.simplify(&it.1))) {
        walk(&value, &mut |expr| {
            if let Expr::Apply(ty, Op::Load, &[address]) = *expr
                && !accesses.contains(&(address, ty))
            {
                accesses.push((address, ty));
            }
        });
    }
    let place = |(address, ty): (Expr, Type)| {
        let Expr::Apply(_, Op::Add, &[base, Expr::Operand(_, offset)]) = address else { return None };
        let base = meaning.input(&base).filter(|_| matches!(meaning.kind(offset), Some(OperandKind::Immediate(_))))?;
        Some(Place { address, base, offset, ty })
    };
    accesses.into_iter().filter_map(place).collect()
}

fn as_twin(target: &Target, own: &Meaning, (id, twin): (InstructionId, &Meaning), place: Place) -> Option<MemoryTwin> {
    let kept: Vec<_> = twin.operands().filter(|(index, _)| ![place.base, place.offset].contains(index)).collect();
    let stored = twin.stores.iter().find(|store| store.1 == place.address).map(|store| store.0);
    let reads =
        own.operands().count().checked_sub(kept.len() + usize::from(stored.is_some())).filter(|&more| more <= 1)? == 1;
    let choices = |wanted: bool, is_output: bool| {
        let all =
            own.operands().filter(move |(_, kind)| wanted && kind.class().is_some() && kind.is_output() == is_output);
        all.map(|(index, _)| Some(index)).chain((!wanted).then_some(None))
    };
    let mut pairs =
        choices(reads, false).flat_map(|input| choices(stored.is_some(), true).map(move |output| (input, output)));
    let (input, output) = pairs.find(|&(input, output)| {
        let others: Vec<_> = own.operands().filter(|(index, _)| ![input, output].contains(&Some(*index))).collect();
        if !others.iter().map(|it| shape(target, it.1)).eq(kept.iter().map(|it| shape(target, it.1))) {
            return false;
        }
        let renumbered = |index: u8| kept.iter().position(|it| it.0 == index).map_or(u8::MAX, |at| others[at].0);
        let register = input.and_then(|input| Some(Expr::Operand(target[own.kind(input)?.class()?].ty, input)));
        let register = register.filter(|it| it.ty().bits >= place.ty.bits && it.ty().float == place.ty.float);
        let agrees = |theirs: &Expr, ours: &Expr| {
            let theirs = replace(&twin.normaliser.simplify(theirs), &|expr| match *expr {
                Expr::Apply(_, Op::Load, &[address]) if address == place.address => {
                    Some(apply(place.ty, Op::Trunc, &[register?]))
                }
                Expr::Operand(ty, index) => Some(Expr::Operand(ty, renumbered(index))),
                _ => None,
            });
            let is_foreign = |expr: &Expr| matches!(expr, Expr::Operand(_, u8::MAX));
            !any(&theirs, &is_foreign) && equivalent(&own.normaliser.simplify(&theirs), &own.normaliser.simplify(ours))
        };
        let result = |index: u8| own.results.iter().find(|result| result.0 == index).map(|result| result.1);
        let other_stores = twin.stores.iter().filter(|store| store.1 != place.address);
        twin.results.iter().all(|(index, value)| result(renumbered(*index)).is_some_and(|ours| agrees(value, &ours)))
            && stored.zip(output).is_none_or(|(value, output)| {
                let ours = result(output).filter(|ours| ours.ty().bits >= place.ty.bits);
                ours.is_some_and(|ours| agrees(&value, &apply(place.ty, Op::Trunc, &[ours])))
            })
            && other_stores.clone().count() == own.stores.len()
            && other_stores
                .zip(&own.stores)
                .all(|(theirs, ours)| agrees(&theirs.0, &ours.0) && agrees(&theirs.1, &ours.1))
            && own
                .flags
                .iter()
                .all(|(flag, ours)| twin.flags.iter().any(|theirs| theirs.0 == *flag && agrees(&theirs.1, ours)))
    })?;
    Some(MemoryTwin {
        instruction: id,
        input,
        output,
        bytes: place.ty.bytes() as u8,
        base: place.base,
        offset: place.offset,
    })
}
