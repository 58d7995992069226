//! Recognises the instructions that move registers which they name: to and from a frame, or to and from others.

use super::meaning::Meaning;
use super::tree::leak;
use tdl_tables::Expr::{Apply, Constant};
use tdl_tables::{Base, Copied, Expr, Group, GroupSize, Op, OperandKind, Reg, Role, Target};

/// Where the stack pointer is taken to stand, and two amounts for an operand, to tell sums by.
const STACK: u128 = 0x4000;
const AMOUNTS: [u128; 2] = [0x30, 0x70];

pub fn role(target: &Target, meaning: &Meaning) -> Option<Role> {
    if meaning.irregular || meaning.traps || !meaning.flags.is_empty() || meaning.list.is_some() {
        None
    } else if meaning.effects.loads || meaning.effects.stores {
        group(target, meaning).map(Role::Group)
    } else {
        copies(target, meaning).filter(|_| !meaning.effects.jumps)
    }
}

fn copies(target: &Target, meaning: &Meaning) -> Option<Role> {
    let source = |value: &Expr| match *value {
        Expr::Register(_, register) => Some(Base::Fixed(register)),
        _ => meaning.input(value).map(Base::Operand),
    };
    let results = meaning.results.iter().map(|(operand, value)| (Base::Operand(*operand), value));
    let writes: Vec<_> = results.chain(meaning.registers.iter().map(|(to, value)| (Base::Fixed(*to), value))).collect();
    match (&writes[..], meaning.instruction.operands.len()) {
        // A register that is narrower than its class is extended on its way.
        (&[(to, Apply(_, Op::ZExt | Op::SExt | Op::Trunc, [value]))] | &[(to, value)], 1) => {
            let is_whole = |register: Reg, narrowest: u8| narrowest >= target[register].bits;
            match (to, source(value)?) {
                (Base::Operand(_), Base::Fixed(register)) if is_whole(register, writes[0].1.ty().bits) => {
                    Some(Role::ReadRegister { register })
                }
                (Base::Fixed(register), Base::Operand(_)) if is_whole(register, value.ty().bits) => {
                    Some(Role::WriteRegister { register })
                }
                _ => None,
            }
        }
        (&[first, second], operands) if first.1.ty() == target.word() && second.1.ty() == target.word() => {
            let copies =
                [Copied { to: first.0, from: source(first.1)? }, Copied { to: second.0, from: source(second.1)? }];
            let places = copies.iter().flat_map(|copy| [copy.to, copy.from]);
            (places.filter(|place| matches!(place, Base::Operand(_))).count() == operands)
                .then_some(Role::CopyPair(copies[0], copies[1]))
        }
        _ => None,
    }
}

fn group(target: &Target, meaning: &Meaning) -> Option<Group> {
    let (frame, word, store) = (&target.frame, target.word(), meaning.effects.stores);
    let new_stack = meaning.registers.iter().find(|write| write.0 == frame.stack_pointer)?.1;
    let amount = match meaning.instruction.operands {
        [] => None,
        [only] if only.kind == OperandKind::Callee && meaning.instruction.routine.is_some() => None,
        [only] if matches!(only.kind, OperandKind::Immediate(_)) => Some(0),
        _ => return None,
    };
    let evaluate = |expr: &Expr, given: u128| {
        expr.evaluate_with(&mut |leaf, _| match *leaf {
            Expr::Register(_, register) if register == frame.stack_pointer => Some(STACK),
            Expr::Operand(_, operand) if Some(operand) == amount => Some(given),
            _ => None,
        })
    };
    // The top and the size of the frame.
    let extent = |given: u128| {
        let moved = evaluate(&new_stack, given)?;
        Some(if store { (STACK, STACK.checked_sub(moved)?) } else { (moved, moved.checked_sub(STACK)?) })
    };
    let size = match amount {
        Some(operand) => AMOUNTS
            .iter()
            .all(|&given| extent(given).is_some_and(|it| it.1 == given))
            .then_some(GroupSize::Operand(operand))?,
        None => GroupSize::Fixed(extent(0)?.1.try_into().ok()?),
    };

    let (mut places, mut zeroes) = (Vec::new(), None);
    for &(value, address) in &meaning.stores {
        let Expr::Register(ty, register) = value else { return None };
        places.push((register, (ty == word).then_some(address)?));
    }
    for &(register, value) in meaning.registers.iter().filter(|write| write.0 != frame.stack_pointer) {
        match value {
            Apply(ty, Op::Load, &[address]) if ty == word && !store => places.push((register, address)),
            Constant(_, 0) if zeroes.is_none() && !store => zeroes = Some(register),
            _ => return None,
        }
    }
    places.sort_by_key(|place| std::cmp::Reverse(evaluate(&place.1, AMOUNTS[1])));
    let lies_at = |(depth, place): (u128, &(Reg, Expr))| {
        let below_top = |given| extent(given).and_then(|it| it.0.checked_sub(depth * u128::from(word.bytes())));
        AMOUNTS.iter().all(|&given| evaluate(&place.1, given).is_some_and(|at| Some(at) == below_top(given)))
    };
    let link = meaning.registers.iter().find(|write| Some(write.0) == frame.link_register).map(|write| write.1);
    let jumps_back = meaning.jump.is_none_or(|jump| jump.condition.is_none() && Some(jump.target) == link);
    (!places.is_empty() && (1..).zip(&places).all(lies_at) && jumps_back).then(|| {
        let registers = leak(places.iter().map(|place| place.0).collect::<Vec<_>>());
        Group { store, registers, size, returns: meaning.jump.is_some(), zeroes }
    })
}
