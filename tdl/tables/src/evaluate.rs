//! The value of an operation or an expression: the one definition that folding, encoding and checking share.

use crate::{Expr, Op, Type, apply_to_lanes, takes_lanes_apart};

/// The low `ty.bits` of a value.
#[inline]
pub fn truncate(ty: Type, value: u128) -> u128 {
    value & (u128::MAX >> (128u32.saturating_sub(ty.bits.into()) & 127))
}

#[inline]
fn signed(ty: Type, value: u128) -> i128 {
    let unused = 128u32.saturating_sub(ty.bits.into()) & 127;
    (value as i128) << unused >> unused
}

impl Expr {
    /// Its bits, zero-extended. `leaf` gives the value of each operand, register and address, and of each load,
    /// for which it also gets the address. `None` from `leaf`, or an operation without a value, gives `None`.
    pub fn evaluate_with(&self, leaf: &mut impl FnMut(&Expr, u128) -> Option<u128>) -> Option<u128> {
        let value = match *self {
            Expr::Constant(_, value) => i128::from(value) as u128,
            Expr::Apply(_, Op::Load, [address]) => {
                let address = address.evaluate_with(leaf)?;
                leaf(self, address)?
            }
            Expr::Apply(_, Op::Select, [condition, if_true, if_false]) => {
                if condition.evaluate_with(leaf)? != 0 { if_true } else { if_false }.evaluate_with(leaf)?
            }
            Expr::Apply(ty, op, operands) => {
                let mut values = [0; 4];
                for (value, operand) in values.iter_mut().zip(operands) {
                    *value = operand.evaluate_with(leaf)?;
                }
                apply(op, ty, operands.first()?.ty(), values)?
            }
            _ => leaf(self, 0)?,
        };
        Some(truncate(self.ty(), value))
    }

    /// The canonical value of an expression over operands alone.
    #[inline]
    pub fn evaluate(&self, operands: &[i64]) -> Option<i64> {
        match *self {
            Expr::Operand(ty, index) => Some(ty.wrap(*operands.get(usize::from(index))?)),
            Expr::Constant(_, value) => Some(value),
            _ => Some(self.ty().wrap(self.low_bits(operands)? as i64)),
        }
    }

    /// The same as [`Expr::evaluate_with`] up to 64 bits, which nearly all that the compiler evaluates stays within.
    fn low_bits(&self, operands: &[i64]) -> Option<u64> {
        let leaf = |expr: &Expr| match *expr {
            Expr::Constant(ty, value) => Some(value as u64 & ty.mask()),
            Expr::Operand(ty, index) => Some(*operands.get(usize::from(index))? as u64 & ty.mask()),
            _ => expr.low_bits(operands),
        };
        if let Expr::Apply(ty, op, [first, rest @ ..]) = self
            && first.ty().bits <= 64
            && rest.len() <= 1
        {
            let second = rest.first().map_or(Some(0), leaf)?;
            if let Some(value) = apply_narrow(*op, first.ty(), leaf(first)?, second) {
                return Some(value & ty.mask());
            }
        }
        let value = self.evaluate_with(&mut |leaf, _| match *leaf {
            Expr::Operand(_, index) => Some(i128::from(*operands.get(usize::from(index))?) as u128),
            _ => None,
        });
        value.map(|value| value as u64)
    }
}

/// The low bits of the commonest operations on values of at most 64 bits, which are far quicker so. None for others.
#[inline(always)]
fn apply_narrow(op: Op, from: Type, a: u64, b: u64) -> Option<u64> {
    let signed = |value: u64| from.wrap(value as i64);
    Some(match op {
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Shl | Op::LShr if b >= from.bits.into() => 0,
        Op::Shl => a << b,
        Op::LShr => a >> b,
        Op::AShr => (signed(a) >> b.min(63)) as u64,
        Op::ZExt | Op::Trunc | Op::Bitcast => a,
        Op::SExt => signed(a) as u64,
        Op::Eq => (a == b).into(),
        Op::Ne => (a != b).into(),
        Op::Ult => (a < b).into(),
        Op::Uge => (a >= b).into(),
        Op::Ugt => (a > b).into(),
        Op::Ule => (a <= b).into(),
        Op::Slt => (signed(a) < signed(b)).into(),
        Op::Sge => (signed(a) >= signed(b)).into(),
        Op::Sgt => (signed(a) > signed(b)).into(),
        Op::Sle => (signed(a) <= signed(b)).into(),
        _ => return None,
    })
}

/// The result of `op`, of type `ty`, on zero-extended values, the first of which has type `from`. Two results come
/// as one of twice the width. Division by zero, effects, and floats other than `f32` and `f64` have none.
#[inline]
pub fn apply(op: Op, ty: Type, from: Type, values: [u128; 4]) -> Option<u128> {
    if takes_lanes_apart(op, ty, from) {
        return apply_to_lanes(op, ty, from, values, apply);
    }
    if (1..=64).contains(&ty.bits)
        && (1..=64).contains(&from.bits)
        && (values[0] | values[1]) >> 64 == 0
        && let Some(value) = apply_narrow(op, from, values[0] as u64, values[1] as u64)
    {
        return Some((value & ty.mask()).into());
    }
    apply_wide(op, ty, from, values)
}

fn apply_wide(op: Op, ty: Type, from: Type, [a, b, c, d]: [u128; 4]) -> Option<u128> {
    let bits = u32::from(from.bits);
    let (sa, sb) = (signed(from, a), signed(from, b));
    let pair = |low: u128, high: u128| low | high.wrapping_shl(bits);
    let signed_pair = |low, high| signed(Type::int(from.bits.saturating_mul(2)), pair(low, high));
    let value = match op {
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul | Op::UMulWide => a.wrapping_mul(b),
        Op::UDiv => a.checked_div(b)?,
        Op::URem => a.checked_rem(b)?,
        Op::SDiv => sa.checked_div(sb)? as u128,
        Op::SRem => sa.checked_rem(sb)? as u128,
        Op::UMulHigh => a.checked_mul(b)?.checked_shr(bits)?,
        Op::SMulHigh => sa.checked_mul(sb)?.checked_shr(bits)? as u128,
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Shl | Op::LShr if b >= bits.into() => 0,
        Op::Shl => a << b,
        Op::LShr => a >> b,
        Op::AShr => (sa >> b.min(127)) as u128,
        Op::RotR => {
            let amount = b.checked_rem(bits.into())? as u32;
            a >> amount | a.wrapping_shl(bits - amount)
        }
        Op::UMin => a.min(b),
        Op::UMax => a.max(b),
        Op::SMin => sa.min(sb) as u128,
        Op::SMax => sa.max(sb) as u128,
        Op::Abs => sa.unsigned_abs(),
        Op::Clz => (a.leading_zeros() + bits - 128).into(),
        Op::Ctz => a.trailing_zeros().min(bits).into(),
        Op::Popcount => a.count_ones().into(),
        Op::ByteSwap => a.swap_bytes().wrapping_shr(128 - bits),
        Op::BitReverse => a.reverse_bits().wrapping_shr(128 - bits),
        Op::SExt8 => signed(Type::I8, a) as u128,
        Op::SExt16 => signed(Type::I16, a) as u128,
        Op::ZExt | Op::Trunc | Op::Bitcast | Op::Split | Op::View => a,
        Op::SExt => sa as u128,
        Op::Select if a != 0 => b,
        Op::Select => c,
        Op::Eq => (a == b).into(),
        Op::Ne => (a != b).into(),
        Op::Ult => (a < b).into(),
        Op::Uge => (a >= b).into(),
        Op::Ugt => (a > b).into(),
        Op::Ule => (a <= b).into(),
        Op::Slt => (sa < sb).into(),
        Op::Sge => (sa >= sb).into(),
        Op::Sgt => (sa > sb).into(),
        Op::Sle => (sa <= sb).into(),
        Op::UltWide => (pair(a, b) < pair(c, d)).into(),
        Op::UgeWide => (pair(a, b) >= pair(c, d)).into(),
        Op::SltWide => (signed_pair(a, b) < signed_pair(c, d)).into(),
        Op::SgeWide => (signed_pair(a, b) >= signed_pair(c, d)).into(),
        Op::AddWide => pair(a, b).wrapping_add(pair(c, d)),
        Op::SubWide => pair(a, b).wrapping_sub(pair(c, d)),
        Op::SMulWide => sa.wrapping_mul(sb) as u128,
        Op::UMulAddWide => a.wrapping_mul(b).wrapping_add(pair(c, d)),
        Op::SMulAddWide => (sa.wrapping_mul(sb) as u128).wrapping_add(pair(c, d)),
        Op::ShlWide => pair(a, b).wrapping_shl(c as u32),
        Op::LShrWide => pair(a, b).wrapping_shr(c as u32),
        Op::AShrWide => signed_pair(a, b).wrapping_shr(c as u32) as u128,
        Op::Join => pair(a, b),
        Op::FNeg => a ^ 1u128.wrapping_shl(bits.wrapping_sub(1)),
        Op::FAbs => a & !1u128.wrapping_shl(bits.wrapping_sub(1)),
        // Going through `f64` would round twice.
        Op::SignedToFloat if ty == Type::F32 => (sa as f32).to_bits().into(),
        Op::UnsignedToFloat if ty == Type::F32 => (a as f32).to_bits().into(),
        Op::SignedToFloat => from_float(ty, sa as f64)?,
        Op::UnsignedToFloat => from_float(ty, a as f64)?,
        _ => apply_to_floats(op, ty, to_float(from, a)?, to_float(from, b)?, to_float(from, c)?)?,
    };
    Some(truncate(ty, value))
}

fn to_float(ty: Type, bits: u128) -> Option<f64> {
    match ty {
        Type::F32 => Some(f32::from_bits(bits as u32).into()),
        Type::F64 => Some(f64::from_bits(bits as u64)),
        _ => None,
    }
}

fn from_float(ty: Type, value: f64) -> Option<u128> {
    match ty {
        Type::F32 => Some((value as f32).to_bits().into()),
        Type::F64 => Some(value.to_bits().into()),
        _ => None,
    }
}

/// An `f64` has over twice the precision of an `f32`, so rounding the basic operations twice does no harm.
fn apply_to_floats(op: Op, ty: Type, a: f64, b: f64, c: f64) -> Option<u128> {
    let unordered = a.is_nan() || b.is_nan();
    let largest = (truncate(ty, u128::MAX) >> 1) as i128;
    let number = match op {
        Op::FOeq | Op::FUne => return Some(((a == b) == (op == Op::FOeq)).into()),
        Op::FOne | Op::FUeq => return Some(((a != b && !unordered) == (op == Op::FOne)).into()),
        Op::FOlt | Op::FUge => return Some(((a < b) == (op == Op::FOlt)).into()),
        Op::FOgt | Op::FUle => return Some(((a > b) == (op == Op::FOgt)).into()),
        Op::FOle | Op::FUgt => return Some(((a <= b) == (op == Op::FOle)).into()),
        Op::FOge | Op::FUlt => return Some(((a >= b) == (op == Op::FOge)).into()),
        Op::FOrd | Op::FUno => return Some((unordered == (op == Op::FUno)).into()),
        Op::FloatToSigned => return Some((a as i128).clamp(-largest - 1, largest) as u128),
        Op::FloatToUnsigned => return Some((a as u128).min(truncate(ty, u128::MAX))),
        Op::FAdd => a + b,
        Op::FSub => a - b,
        Op::FMul => a * b,
        Op::FDiv => a / b,
        Op::FSqrt => a.sqrt(),
        Op::FMulAdd if ty == Type::F32 => (a as f32).mul_add(b as f32, c as f32).into(),
        Op::FMulAdd => a.mul_add(b, c),
        Op::FMin => a.min(b),
        Op::FMax => a.max(b),
        Op::FFloor => a.floor(),
        Op::FCeil => a.ceil(),
        Op::FTrunc => a.trunc(),
        Op::FRound => a.round(),
        Op::FRoundEven => a.round_ties_even(),
        Op::FConvert => a,
        _ => return None,
    };
    from_float(ty, number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_way_agrees_with_the_general_one() {
        let edges = [0, 1, 2, 7, 31, 32, 63, 64, 0x80, 0x8000_0000, 1 << 63, u64::MAX >> 1, u64::MAX - 1, u64::MAX];
        for from in [1, 5, 8, 32, 63, 64].map(Type::int) {
            for (&op, ty) in Op::ALL.iter().flat_map(|op| [(op, from), (op, Type::I1), (op, Type::I64)]) {
                for (a, b) in edges.iter().flat_map(|a| edges.map(|b| (a & from.mask(), b & from.mask()))) {
                    let Some(quick) = apply_narrow(op, from, a, b) else { continue };
                    let general = apply_wide(op, ty, from, [a.into(), b.into(), 0, 0]);
                    assert_eq!(Some((quick & ty.mask()).into()), general, "{op:?} {ty} of {from} {a:#x}, {b:#x}");
                }
            }
        }
    }
}
