//! Every operation of the tables, in terms of the few that are given to a solver.
//!
//! A solver cannot see that two multipliers or dividers are related. So each operation that needs one is defined by
//! the same few: a remainder by its quotient, and every wide or signed product by `mul` and `umul_high`.

use super::terms::{Term, Terms};
use tdl_tables::{Op, Scalars, Type, by_lanes, takes_lanes_apart};

/// As [`tdl_tables::apply`]. The operation has a value: it is no load, store or other effect.
pub fn apply(terms: &mut Terms, op: Op, ty: Type, from: Type, operands: &[Term]) -> Term {
    if takes_lanes_apart(op, ty, from) {
        return by_lanes(terms, op, ty, from, operands);
    }
    use Op::*;
    let [a, b, c, d] = [0, 1, 2, 3].map(|place| operands[place.min(operands.len() - 1)]);
    let (bits, sign) = (from.bits, 1u128 << (from.bits - 1));
    let value = match op {
        Mul => product(terms, a, b),
        UDiv | SDiv | URem | SRem if let Some(value) = narrow_division(terms, op, a, b) => value,
        Add | Sub | UDiv | SDiv | UMulHigh | And | Or | Xor | Shl | LShr | AShr | Eq | Ult | Slt => {
            terms.binary(op, a, b)
        }
        URem | SRem => {
            let quotient = terms.binary(if op == URem { UDiv } else { SDiv }, a, b);
            let whole = terms.binary(Mul, quotient, b);
            terms.binary(Sub, a, whole)
        }
        SMulHigh => high_product(terms, (a, true), (b, true)),
        RotR => {
            let width = terms.constant(bits, bits.into());
            let amount = if bits.is_power_of_two() {
                terms.with(And, b, (bits - 1).into())
            } else {
                apply(terms, URem, ty, from, &[b, width])
            };
            let rest = terms.binary(Sub, width, amount);
            let (lower, upper) = (terms.binary(LShr, a, amount), terms.binary(Shl, a, rest));
            terms.or(lower, upper)
        }
        UMin | UMax | SMin | SMax => {
            let is_less = terms.binary(if matches!(op, UMin | UMax) { Ult } else { Slt }, a, b);
            if matches!(op, UMin | SMin) { terms.select(is_less, a, b) } else { terms.select(is_less, b, a) }
        }
        Abs => {
            let zero = terms.constant(bits, 0);
            let (is_negative, negated) = (terms.binary(Slt, a, zero), terms.binary(Sub, zero, a));
            terms.select(is_negative, negated, a)
        }
        SExt8 | SExt16 => {
            let low = terms.resize(a, if op == SExt8 { 8 } else { 16 }, false);
            terms.resize(low, bits, true)
        }
        SExt => terms.resize(a, ty.bits, true),
        Trunc
            if let Some((whole, amount)) = terms.matching(a, LShr)
                && let Some(low @ ..128) = terms.value(amount) =>
        {
            terms.slice(whole, low as u8, ty.bits)
        }
        ZExt | Trunc | Bitcast | Split | View => a,
        Select => {
            let is_false = terms.with(Eq, a, 0);
            terms.select(is_false, c, b)
        }
        Ugt | Sgt | FOgt | FOge => apply(terms, op.swapped().unwrap_or(op), Type::I1, from, &[b, a]),
        Ne | Uge | Ule | Sge | Sle | FUne | FUeq | FUge | FUle | FUgt | FUlt | FOrd | UgeWide | SgeWide => {
            let opposite = apply(terms, op.inverse().unwrap_or(op), Type::I1, from, operands);
            terms.not(opposite)
        }
        FOeq | FOne | FOlt | FOle | FUno => compare_floats(terms, op, from, a, b),
        UltWide | SltWide | AddWide | SubWide => {
            let (left, right) = (terms.concatenate(b, a), terms.concatenate(d, c));
            let whole = match op {
                UltWide => Ult,
                SltWide => Slt,
                AddWide => Add,
                _ => Sub,
            };
            terms.binary(whole, left, right)
        }
        UMulWide | SMulWide => wide_product(terms, (a, op == SMulWide), (b, op == SMulWide)),
        UMulAddWide | SMulAddWide => {
            let (product, addend) =
                (wide_product(terms, (a, op == SMulAddWide), (b, op == SMulAddWide)), terms.concatenate(d, c));
            terms.binary(Add, product, addend)
        }
        ShlWide | LShrWide | AShrWide => {
            let whole = terms.concatenate(b, a);
            let amount = terms.resize(c, terms.bits(whole), false);
            terms.binary(
                if op == ShlWide {
                    Shl
                } else if op == LShrWide {
                    LShr
                } else {
                    AShr
                },
                whole,
                amount,
            )
        }
        Join => terms.concatenate(b, a),
        FNeg => terms.with(Xor, a, sign),
        FAbs => terms.with(And, a, !sign),
        ThreadAddress => terms.binary(Add, a, b),
        FAdd | FMul | FMulAdd if a > b => terms.operation(op, ty, from, &[b, a, c][..operands.len()]),
        _ => terms.operation(op, ty, from, operands),
    };
    terms.resize(value, ty.bits, false)
}

impl Scalars for Terms {
    type Value = Term;

    fn constant(&mut self, bits: u8, value: u128) -> Term {
        self.constant(bits, value)
    }

    fn resize(&mut self, value: Term, bits: u8) -> Term {
        self.resize(value, bits, false)
    }

    fn apply(&mut self, op: Op, ty: Type, from: Type, operands: &[Term]) -> Term {
        apply(self, op, ty, from, operands)
    }
}

/// The low half of a value, if the rest is plainly its extension.
fn low_half(terms: &mut Terms, term: Term, signed: bool) -> Option<Term> {
    let half = terms.bits(term) / 2;
    let by =
        |term, op, constant| terms.matching(term, op).filter(|it| terms.value(it.1) == Some(constant)).map(|it| it.0);
    let whole = match terms.matching(term, if signed { Op::SExt } else { Op::ZExt }) {
        Some((inner, _)) => Some(inner).filter(|&inner| terms.bits(inner) == half),
        None if signed => by(by(term, Op::AShr, half.into())?, Op::Shl, half.into()),
        None => by(term, Op::And, (1 << half) - 1),
    };
    (half > 1 && 2 * half == terms.bits(term)).then_some(terms.resize(whole?, half.max(1), false))
}

/// A division of two values that were extended from half its width is that of the halves, extended.
fn narrow_division(terms: &mut Terms, op: Op, a: Term, b: Term) -> Option<Term> {
    let (signed, bits) = (matches!(op, Op::SDiv | Op::SRem), terms.bits(a));
    let (a, b, ty) = (low_half(terms, a, signed)?, low_half(terms, b, signed)?, Type::int(bits / 2));
    let narrow = apply(terms, op, ty, ty, &[a, b]);
    let value = terms.resize(narrow, bits, signed);
    if op != Op::SDiv {
        return Some(value);
    }
    // But for the one quotient that the half cannot hold.
    let least = 1 << (ty.bits - 1);
    let (is_least, is_minus_one) = (terms.with(Op::Eq, a, least), terms.with(Op::Eq, b, u128::MAX));
    let (overflows, quotient) = (terms.and(is_least, is_minus_one), terms.constant(bits, least));
    Some(terms.select(overflows, quotient, value))
}

/// A product of two values that were extended from half its width is a wide product.
fn product(terms: &mut Terms, a: Term, b: Term) -> Term {
    let mut half = |term| {
        let signed = terms.matching(term, Op::SExt).is_some();
        let is_extension = signed || terms.matching(term, Op::ZExt).is_some();
        Some((low_half(terms, term, signed).filter(|_| is_extension)?, signed))
    };
    match (half(a), half(b)) {
        (Some(a), Some(b)) => wide_product(terms, a, b),
        _ => terms.binary(Op::Mul, a, b),
    }
}

/// A value, and whether it is signed.
type Factor = (Term, bool);

fn wide_product(terms: &mut Terms, a: Factor, b: Factor) -> Term {
    let (high, low) = (high_product(terms, a, b), terms.binary(Op::Mul, a.0, b.0));
    terms.concatenate(high, low)
}

/// Read without its sign, a negative factor is larger by 2 to the width, which adds the other to the high half.
fn high_product(terms: &mut Terms, a: Factor, b: Factor) -> Term {
    let mut high = terms.binary(Op::UMulHigh, a.0, b.0);
    let (a, b) = (a.min(b), a.max(b));
    for ((factor, _), (other, _)) in [(a, b), (b, a)].into_iter().filter(|pair| pair.0.1) {
        let signs = terms.with(Op::AShr, factor, (terms.bits(factor) - 1).into());
        let excess = terms.and(signs, other);
        high = terms.binary(Op::Sub, high, excess);
    }
    high
}

/// The bits of the exponent and of the fraction.
pub fn float_format(ty: Type) -> (u8, u8) {
    let exponent = match ty.bits {
        16 => 5,
        32 => 8,
        64 => 11,
        _ => 15,
    };
    (exponent, ty.bits - 1 - exponent)
}

/// The bits of 2 to this power, or of infinity if that is too large.
fn power_of_two(ty: Type, power: u32) -> u128 {
    let (exponent, fraction) = float_format(ty);
    let infinite = (1u128 << exponent) - 1;
    (infinite / 2 + u128::from(power)).min(infinite) << fraction
}

/// The bits of the two floats between which, exclusively, lie those that convert to an integer of this width.
pub fn float_bounds(ty: Type, bits: u8, signed: bool) -> (u128, u128) {
    let (sign, power) = (1 << (ty.bits - 1), u32::from(bits) - u32::from(signed));
    let (limit, infinity) = (power_of_two(ty, power), power_of_two(ty, u32::MAX));
    // One more than the limit, or the next float if they lie further apart.
    let beyond = limit + (1 << u32::from(float_format(ty).1).saturating_sub(power));
    (sign | if signed { beyond.min(infinity) } else { power_of_two(ty, 0) }, limit)
}

pub fn is_nan(terms: &mut Terms, ty: Type, value: Term) -> Term {
    let (infinity, magnitude) =
        (terms.constant(ty.bits, power_of_two(ty, u32::MAX)), apply(terms, Op::FAbs, ty, ty, &[value]));
    terms.binary(Op::Ult, infinity, magnitude)
}

/// Numbers are in the order of their magnitudes with their signs.
fn compare_floats(terms: &mut Terms, op: Op, ty: Type, a: Term, b: Term) -> Term {
    let (nan, other_nan) = (is_nan(terms, ty, a), is_nan(terms, ty, b));
    let unordered = terms.or(nan, other_nan);
    let [a, b] = [a, b].map(|value| {
        let (zero, magnitude) = (terms.constant(ty.bits, 0), apply(terms, Op::FAbs, ty, ty, &[value]));
        let (is_negative, negated) = (terms.binary(Op::Slt, value, zero), terms.binary(Op::Sub, zero, magnitude));
        terms.select(is_negative, negated, magnitude)
    });
    let order = match op {
        Op::FOeq => Op::Eq,
        Op::FOne => Op::Ne,
        Op::FOlt => Op::Slt,
        Op::FOle => Op::Sle,
        _ => return unordered,
    };
    let (ordered, holds) = (terms.not(unordered), apply(terms, order, Type::I1, Type::int(ty.bits), &[a, b]));
    terms.and(ordered, holds)
}
