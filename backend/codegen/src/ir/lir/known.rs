//! What is known of the bits of a value, from what is known of its operands.

use super::{Extension, Function, Kind, Node, Value};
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
    fn new(ty: Type, zeros: u64, ones: u64, sign_bits: u32) -> Known {
        let (zeros, ones) = (zeros & ty.mask(), ones & ty.mask());
        let unused = (64 - u32::from(ty.bits)) & 63;
        let leading = (zeros << unused).leading_ones().max((ones << unused).leading_ones());
        Known { zeros, ones, sign_bits: sign_bits.max(leading).clamp(1, ty.bits.into()) as u8 }
    }

    /// A number below `1 << bits`.
    fn below(ty: Type, bits: u32) -> Known {
        Known::new(ty, !low_mask(bits), 0, 1)
    }

    fn sign_extended(ty: Type, bits: u32) -> Known {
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

impl Function {
    #[inline]
    pub fn known(&self, value: Value) -> Known {
        self.known[value.index()]
    }

    /// Whether it is certain to be 0 or 1.
    #[inline]
    pub fn is_boolean(&self, value: Value) -> bool {
        !self[value].ty.float && self.known(value).max(self[value].ty) <= 1
    }

    /// Works out again what is known of a value.
    #[inline]
    pub fn update_known(&mut self, value: Value) {
        self.known[value.index()] = self.infer(&self[value]);
    }

    /// Drops all that was known, and works it out again in one pass over the blocks, which come in dominance order.
    pub fn recompute_known(&mut self, order: &[super::Block]) {
        for (known, node) in self.known.iter_mut().zip(&self.nodes) {
            if !node.floats() {
                *known = Known::NOTHING;
            }
        }
        for &block in order {
            for position in 0..self[block].nodes.len() {
                self.update_known(self[block].nodes[position]);
            }
        }
    }

    /// Finds what holds of every value that phis and selects pass among themselves, by assuming the best of each
    /// and retreating. What is known of other values is taken as it stands.
    pub fn solve_phis(&mut self, order: &[super::Block]) {
        /// Real code settles in two or three.
        const MAX_ROUNDS: usize = 8;
        const EVERYTHING: Known = Known { zeros: u64::MAX, ones: u64::MAX, sign_bits: u8::MAX };
        let passes_on = |value: &Value| {
            let node = &self[*value];
            matches!(node.kind, Kind::Phi(_) | Kind::Op(Op::Select))
                && !node.ty.float
                && node.extension == Extension::None
        };
        let merges: Vec<Value> =
            order.iter().flat_map(|&block| &self[block].nodes).copied().filter(passes_on).collect();
        merges.iter().for_each(|value| self.known[value.index()] = EVERYTHING);
        let has_settled = (0..MAX_ROUNDS).any(|_| {
            let changes = merges.iter().filter(|&&value| {
                let known = self.infer(&self[value]);
                std::mem::replace(&mut self.known[value.index()], known) != known
            });
            changes.count() == 0
        });
        for value in merges {
            if !has_settled || self.known(value) == EVERYTHING {
                self.known[value.index()] = Known::NOTHING;
            }
        }
    }

    pub(super) fn infer(&self, node: &Node) -> Known {
        let ty = node.ty;
        if ty.float || ty.bits == 0 || ty.bits > 64 {
            return Known::NOTHING;
        }
        let of = |value: Value| self.known(self.resolve(value));
        match (node.kind, node.extension) {
            (_, Extension::Zero(bits)) => Known::below(ty, bits.into()),
            (_, Extension::Sign(bits)) => Known::sign_extended(ty, bits.into()),
            (Kind::Constant(value), _) => Known::new(ty, !value as u64, value as u64, 1),
            (Kind::Alias, _) => of(node.operand(0)),
            (Kind::Memory(op @ (Op::LoadU8 | Op::LoadU16 | Op::LoadU32), _), _) => {
                Known::below(ty, 8 * op.access_bytes(ty))
            }
            (Kind::Memory(op @ (Op::LoadS8 | Op::LoadS16 | Op::LoadS32), _), _) => {
                Known::sign_extended(ty, 8 * op.access_bytes(ty))
            }
            (Kind::Phi(index), _) => {
                let inputs = self.phis[index as usize].iter().map(|&(_, input)| of(input));
                inputs.reduce(Known::either).unwrap_or(Known::NOTHING)
            }
            (Kind::Op(op), _) if op.is_comparison() => Known::below(ty, 1),
            (Kind::Op(Op::Select), _) => of(node.operand(1)).either(of(node.operand(2))),
            (Kind::Op(op), _) if !node.operands().is_empty() => {
                let from = self[node.operand(0)].ty;
                let right = node.operands().get(1).map_or(Known::NOTHING, |&right| of(right));
                if from.float { Known::NOTHING } else { of_operation(op, ty, from, of(node.operand(0)), right) }
            }
            _ => Known::NOTHING,
        }
    }
}

#[inline]
fn of_operation(op: Op, ty: Type, from: Type, a: Known, b: Known) -> Known {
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
