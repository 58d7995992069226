//! What is known of the bits of a number, and what an operation makes of that.

use tdl_tables::{Op, Type};

/// Bits beyond the value's type are in neither mask.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Known {
    pub zeros: u64,
    pub ones: u64,
    /// How many of the top bits are equal; at least one.
    pub sign_bits: u8,
}

/// Ones in the low `bits` bits.
#[inline]
pub fn low_mask(bits: u32) -> u64 {
    if bits >= 64 { u64::MAX } else { (1 << bits) - 1 }
}

impl Known {
    pub const NOTHING: Known = Known { zeros: 0, ones: 0, sign_bits: 1 };

    #[inline]
    pub(super) fn new(ty: Type, zeros: u64, ones: u64, sign_bits: u32) -> Known {
        let (zeros, ones) = (zeros & ty.mask(), ones & ty.mask());
        let unused = (64 - u32::from(ty.bits)) & 63;
        let leading = (zeros << unused).leading_ones().max((ones << unused).leading_ones());
        Known { zeros, ones, sign_bits: sign_bits.max(leading).clamp(1, ty.bits.into()) as u8 }
    }

    /// A number below `1 << bits`.
    pub(super) fn below(ty: Type, bits: u32) -> Known {
        Known::new(ty, !low_mask(bits), 0, 1)
    }

    pub(super) fn sign_extended(ty: Type, bits: u32) -> Known {
        Known::new(ty, 0, 0, (u32::from(ty.bits) + 1).saturating_sub(bits))
    }

    /// The largest that it can be without a sign, which also has every bit that may be set.
    #[inline]
    pub fn max(self, ty: Type) -> u64 {
        !self.zeros & ty.mask()
    }

    /// How many low bits hold all that may be set.
    #[inline]
    pub fn active_bits(self, ty: Type) -> u32 {
        64 - self.max(ty).leading_zeros()
    }

    #[inline]
    pub fn is_non_negative(self, ty: Type) -> bool {
        self.active_bits(ty) < ty.bits.into()
    }

    #[inline]
    pub fn constant(self, ty: Type) -> Option<i64> {
        (self.zeros | self.ones == ty.mask()).then(|| ty.wrap(self.ones as i64))
    }

    /// What holds of either.
    #[inline]
    pub fn either(self, other: Known) -> Known {
        let sign_bits = self.sign_bits.min(other.sign_bits);
        Known { zeros: self.zeros & other.zeros, ones: self.ones & other.ones, sign_bits }
    }
}

#[inline]
pub(super) fn of_operation(op: Op, ty: Type, from: Type, a: Known, b: Known) -> Known {
    let bits = u32::from(ty.bits);
    let (sign_a, sign_b) = (u32::from(a.sign_bits), u32::from(b.sign_bits));
    let signs = sign_a.min(sign_b);
    let amount = || b.constant(ty).map(|amount| amount as u64).filter(|&amount| amount < bits.into());
    let extend = |low: Type, signs: u32| {
        let copies = (bits + 1).saturating_sub(low.bits.into());
        Known::new(ty, low.wrap(a.zeros as i64) as u64, low.wrap(a.ones as i64) as u64, signs.max(copies))
    };
    match op {
        Op::And => Known::new(ty, a.zeros | b.zeros, a.ones & b.ones, signs),
        Op::Or => Known::new(ty, a.zeros & b.zeros, a.ones | b.ones, signs),
        Op::Xor => {
            let (same, different) = (a.zeros & b.zeros | a.ones & b.ones, a.zeros & b.ones | a.ones & b.zeros);
            Known::new(ty, same, different, signs)
        }
        Op::Add | Op::Sub => {
            // Subtraction adds the complement and a carry. A bit is known where both operands and the carry are.
            let (b, carry) = if op == Op::Add { (b, 0) } else { (Known { zeros: b.ones, ones: b.zeros, ..b }, 1) };
            let most = (!a.zeros).wrapping_add(!b.zeros).wrapping_add(carry);
            let least = a.ones.wrapping_add(b.ones).wrapping_add(carry);
            let carries = !(most ^ a.zeros ^ b.zeros) | (least ^ a.ones ^ b.ones);
            let known = (a.zeros | a.ones) & (b.zeros | b.ones) & carries;
            Known::new(ty, !most & known, least & known, signs - 1)
        }
        Op::Mul => {
            let high = a.max(ty).checked_mul(b.max(ty)).map_or(0, |most| !low_mask(64 - most.leading_zeros()));
            let low = low_mask(a.zeros.trailing_ones() + b.zeros.trailing_ones());
            let high = if high & ty.mask() == 0 { 0 } else { high };
            Known::new(ty, high | low, 0, (sign_a + sign_b).saturating_sub(bits + 1))
        }
        Op::Shl => match amount() {
            Some(by) => {
                Known::new(ty, a.zeros << by | low_mask(by as u32), a.ones << by, sign_a.saturating_sub(by as u32))
            }
            None => Known::NOTHING,
        },
        Op::LShr => match amount() {
            Some(by) => Known::new(ty, !(a.max(ty) >> by), a.ones >> by, 1),
            None => Known::below(ty, a.active_bits(ty)),
        },
        Op::AShr => match amount() {
            Some(by) => {
                let shifted = |mask: u64| (ty.wrap(mask as i64) >> by) as u64;
                Known::new(ty, shifted(a.zeros), shifted(a.ones), sign_a + by as u32)
            }
            None => Known::new(ty, 0, 0, sign_a),
        },
        Op::UDiv => Known::below(ty, 64 - (a.max(ty) / b.ones.max(1)).leading_zeros()),
        Op::URem => Known::below(ty, 64 - a.max(ty).min(b.max(ty).wrapping_sub(1)).leading_zeros()),
        Op::UMin => Known::below(ty, a.active_bits(ty).min(b.active_bits(ty))),
        Op::SMax if a.is_non_negative(ty) != b.is_non_negative(ty) => Known::new(ty, 1 << (bits - 1), 0, signs),
        Op::UMax | Op::SMin | Op::SMax => a.either(b),
        Op::Clz | Op::Ctz | Op::Popcount => Known::below(ty, bits.ilog2() + 1),
        Op::SExt8 => extend(Type::I8, 1),
        Op::SExt16 => extend(Type::I16, 1),
        Op::SExt => extend(from, sign_a + bits - u32::from(from.bits)),
        Op::ZExt => Known::new(ty, a.zeros | !from.mask(), a.ones, 1),
        Op::Trunc => Known::new(ty, a.zeros, a.ones, (sign_a + bits).saturating_sub(from.bits.into())),
        _ => Known::NOTHING,
    }
}
