//! Recognises loads and stores of one register, of two, and of a list.

use super::meaning::{List, Meaning, immediate};
use super::tree::{halves, whole};
use tdl_tables::Expr::{Apply, Constant};
use tdl_tables::{Access, Base, Expr, Index, Multiple, Op, OperandKind, Shift, Target, Update, truncate};

/// A sum, as its constant part and its other terms.
#[derive(Clone, Default, PartialEq)]
struct Address {
    terms: Vec<Expr>,
    displacement: i64,
}

impl Address {
    fn of(expr: &Expr) -> Address {
        let mut address = Address::default();
        address.add(expr);
        address
    }

    fn add(&mut self, expr: &Expr) {
        match *expr {
            Apply(_, Op::Add, operands) => operands.iter().for_each(|operand| self.add(operand)),
            Constant(_, value) => self.displacement = self.displacement.wrapping_add(value),
            _ => self.terms.push(*expr),
        }
    }
}

/// One register's way to or from memory.
struct Transfer {
    value: u8,
    address: Address,
    bytes: u32,
    signed: bool,
}

pub fn access(target: &Target, meaning: &Meaning) -> Option<Access> {
    let store = meaning.effects.stores;
    if store == meaning.effects.loads || !meaning.registers.is_empty() {
        return None;
    }
    let mut transfers = if store { stores(target, meaning)? } else { loads(target, meaning) };
    transfers.sort_by_key(|transfer| transfer.address.displacement);
    let (first, second) = match &transfers[..] {
        [only] => (only, None),
        [first, second]
            if (&first.address.terms, first.bytes, first.signed)
                == (&second.address.terms, second.bytes, second.signed) =>
        {
            (second.address.displacement == first.bytes.into()).then_some((first, Some(second.value)))?
        }
        _ => return None,
    };
    let mut others = meaning.results.iter().filter(|result| transfers.iter().all(|moved| moved.value != result.0));
    let updated = others.next().map(|&(result, value)| (result, Address::of(&value)));
    let full = updated.as_ref().map_or(&first.address, |updated| &updated.1);
    if others.next().is_some() || first.address.displacement != 0 || full.displacement != 0 {
        return None;
    }
    let (base, added) = match full.terms[..] {
        [base] => (base, None),
        [base, added] if meaning.input(&base).is_some() => (base, Some(added)),
        [added, base] => (base, Some(added)),
        _ => return None,
    };
    let offset = added.and_then(|added| immediate(target, meaning, &added));
    let index = match added {
        Some(added) if offset.is_none() => Some(index(target, meaning, &added)?),
        _ => None,
    };
    let update = match updated {
        Some(_) if added.is_none() => return None,
        Some((result, ref address)) if *address == first.address => Some(Update { result, before: true }),
        Some((result, _)) if first.address.terms == [base] => Some(Update { result, before: false }),
        Some(_) => return None,
        None => None,
    };
    let shifts = matches!(index, Some(Index { shift: Shift::Operand(_), .. }));
    let named = [true, true, second.is_some(), added.is_some(), shifts, update.is_some()];
    let (bytes, signed, value, base) = (first.bytes as u8, first.signed, first.value, meaning.input(&base)?);
    (named.iter().filter(|&&is_named| is_named).count() == meaning.instruction.operands.len()).then_some(Access {
        store,
        bytes,
        signed,
        value,
        second,
        base,
        offset,
        index,
        update,
    })
}

/// The two registers that hold the halves of one wide value in memory.
fn both_halves(target: &Target, low: u8, high: u8, address: &Expr, bytes: u32) -> [Transfer; 2] {
    let (first, second) = if target.big_endian { (high, low) } else { (low, high) };
    [(first, 0), (second, bytes)].map(|(value, above)| {
        let mut address = Address::of(address);
        address.displacement += i64::from(above);
        Transfer { value, address, bytes, signed: false }
    })
}

fn loads(target: &Target, meaning: &Meaning) -> Vec<Transfer> {
    let mut transfers = Vec::new();
    for &(value, expr) in &meaning.results {
        if let Apply(_, Op::ZExt | Op::SExt, &[Apply(ty, Op::Load, [address])]) | Apply(ty, Op::Load, [address]) = expr
        {
            let signed = matches!(expr, Apply(_, Op::SExt, _));
            transfers.push(Transfer { value, address: Address::of(address), bytes: ty.bytes(), signed });
        }
        for (high, upper) in &meaning.results {
            if let Some(Apply(_, Op::Load, [address])) = whole(&expr, upper) {
                transfers.extend(both_halves(target, value, *high, address, expr.ty().bytes()));
            }
        }
    }
    transfers
}

fn stores(target: &Target, meaning: &Meaning) -> Option<Vec<Transfer>> {
    let mut transfers = Vec::new();
    for (stored, address) in &meaning.stores {
        let bytes = stored.ty().bytes();
        if let Some((low, high)) = halves(stored) {
            transfers.extend(both_halves(target, meaning.input(&low)?, meaning.input(&high)?, address, bytes / 2));
        } else {
            let value = meaning.input(if let Apply(_, Op::Trunc, [inner]) = stored { inner } else { stored })?;
            transfers.push(Transfer { value, address: Address::of(address), bytes, signed: false });
        }
    }
    Some(transfers)
}

fn index(target: &Target, meaning: &Meaning, expr: &Expr) -> Option<Index> {
    let (scaled, shift) = match expr {
        Apply(_, Op::Shl, [scaled, Constant(_, amount)]) => (scaled, Shift::Fixed(u8::try_from(*amount).ok()?)),
        Apply(_, Op::Shl, [scaled, amount]) => (scaled, Shift::Operand(immediate(target, meaning, amount)?)),
        _ => (expr, Shift::Fixed(0)),
    };
    let register = meaning.input(if let Apply(_, Op::ZExt | Op::SExt, [inner]) = scaled { inner } else { scaled })?;
    Some(Index { register, shift, signed: matches!(scaled, Apply(_, Op::SExt, _)) })
}

pub fn multiple(target: &Target, meaning: &Meaning, list: List) -> Option<Multiple> {
    let OperandKind::List(class) = meaning.kind(list.operand)? else { return None };
    let base = match meaning.operands().find(|(_, kind)| matches!(kind, OperandKind::Input(_))) {
        Some((operand, _)) => Base::Operand(operand),
        None => Base::Fixed(meaning.reads.first()?),
    };
    // Whether an expression is the base, moved by `blocks` times the size of the listed registers.
    let is_moved = |expr: &Expr, blocks: i64| {
        [(0x1000, 0b1u8), (0x2468, 0b1011_0100), (0x7000, 0xff)].into_iter().all(|(start, mask): (i64, _)| {
            let value = expr.evaluate_with(&mut |leaf, _| match *leaf {
                Expr::Operand(_, index) if index == list.operand => Some(mask.into()),
                Expr::Operand(_, index) if base == Base::Operand(index) => Some(start as u128),
                Expr::Register(_, register) if base == Base::Fixed(register) => Some(start as u128),
                _ => None,
            });
            let bytes = i64::from(mask.count_ones() * target[class].ty.bytes());
            value == Some(truncate(expr.ty(), (start + blocks * bytes) as u128))
        })
    };
    let below = is_moved(&list.address, -1);
    let is_other_end = |value| is_moved(value, if below { -1 } else { 1 });
    let update = match (&meaning.results[..], &meaning.registers[..]) {
        ([], []) => None,
        ([(result, value)], []) if is_other_end(value) => Some(Base::Operand(*result)),
        ([], [(register, value)]) if base == Base::Fixed(*register) && is_other_end(value) => Some(base),
        _ => return None,
    };
    let multiple = Multiple { store: list.store, list: list.operand, base, below, update };
    (meaning.stores.is_empty() && (below || is_moved(&list.address, 0))).then_some(multiple)
}
