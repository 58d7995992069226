//! Folds a constant into what a relocation can express.

use crate::{
    BinaryOp, BlockAddressId, CastOp, Constant, ConstantId, Constants, Expression, GlobalId, IntPredicate, Type,
    TypeId, Types,
};

/// An address that only the linker knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    Global(GlobalId),
    Block(BlockAddressId),
}

/// The value of a constant, cut to the width of its type (which for an address may be less than a pointer's).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Folded {
    /// Zero-extended; for a float, its bits.
    Integer(u64),
    /// `symbol + offset`.
    Address { symbol: Symbol, offset: i64 },
    /// `plus - minus + offset`.
    Difference { plus: Symbol, minus: Symbol, offset: i64 },
}

/// `plus - minus + offset`, modulo the width of a type.
#[derive(Clone, Copy, Default)]
struct Sum {
    plus: Option<Symbol>,
    minus: Option<Symbol>,
    offset: u64,
}

impl Sum {
    fn number(offset: u64) -> Sum {
        Sum { offset, ..Sum::default() }
    }

    fn as_number(self) -> Option<u64> {
        (self.plus.is_none() && self.minus.is_none()).then_some(self.offset)
    }

    fn negated(self) -> Sum {
        Sum { plus: self.minus, minus: self.plus, offset: self.offset.wrapping_neg() }
    }

    fn add(mut self, mut other: Sum) -> Option<Sum> {
        if self.plus == other.minus {
            (self.plus, other.minus) = (None, None);
        }
        if self.minus == other.plus {
            (self.minus, other.plus) = (None, None);
        }
        let at_most_one = |a: Option<Symbol>, b: Option<Symbol>| (a.is_none() || b.is_none()).then_some(a.or(b));
        Some(Sum {
            plus: at_most_one(self.plus, other.plus)?,
            minus: at_most_one(self.minus, other.minus)?,
            offset: self.offset.wrapping_add(other.offset),
        })
    }
}

pub(crate) fn sign_extend(value: u64, bits: u32) -> i64 {
    let unused = 64u32.saturating_sub(bits);
    (value << unused) as i64 >> unused
}

pub(crate) fn truncate(value: u64, bits: u32) -> u64 {
    value & u64::MAX >> 64u32.saturating_sub(bits)
}

impl Constants {
    /// Folds a scalar of at most 64 bits; `undef` and `poison` count as zero.
    ///
    /// `None` means that instructions must compute the constant from its parts, as for `xor (ptrtoint @s, 4)`.
    pub fn fold(&self, types: &Types, id: ConstantId) -> Option<Folded> {
        let sum = self.sum(types, id)?;
        let offset = sign_extend(sum.offset, types.bits(self.ty(id)));
        match (sum.plus, sum.minus) {
            (None, None) => Some(Folded::Integer(sum.offset)),
            (Some(symbol), None) => Some(Folded::Address { symbol, offset }),
            (Some(plus), Some(minus)) => Some(Folded::Difference { plus, minus, offset }),
            (None, Some(_)) => None,
        }
    }

    fn sum(&self, types: &Types, id: ConstantId) -> Option<Sum> {
        let ty = self.ty(id);
        let bits = types.bits(ty);
        if !(1..=64).contains(&bits) || types.lanes(ty).is_some() {
            return None;
        }
        let sum = match self.get(id) {
            Constant::Integer(value) => Sum::number(value),
            Constant::Float(value) => Sum::number(value as u64),
            Constant::Zero | Constant::Undef | Constant::Poison => Sum::number(0),
            Constant::Global(global) => Sum { plus: Some(Symbol::Global(global)), ..Sum::default() },
            Constant::BlockAddress(block) => Sum { plus: Some(Symbol::Block(block)), ..Sum::default() },
            Constant::Expression(operation, operands) => self.evaluate(types, operation, operands, bits)?,
            _ => return None,
        };
        Some(Sum { offset: truncate(sum.offset, bits), ..sum })
    }

    fn evaluate(&self, types: &Types, operation: Expression, operands: &[ConstantId], bits: u32) -> Option<Sum> {
        let first = self.sum(types, operands[0])?;
        let first_bits = types.bits(self.ty(operands[0]));
        let second = || self.sum(types, operands[1]);
        match operation {
            Expression::Cast(CastOp::SExt) => Some(Sum::number(sign_extend(first.as_number()?, first_bits) as u64)),
            Expression::Cast(
                CastOp::Trunc
                | CastOp::ZExt
                | CastOp::PtrToInt
                | CastOp::IntToPtr
                | CastOp::AddrSpaceCast
                | CastOp::Bitcast,
            ) => {
                // A wider relocation would not wrap where the narrow value does; a whole address never wraps.
                let whole_address = first.minus.is_none()
                    && first_bits >= types.layout().pointer_bits
                    && sign_extend(first.offset, first_bits) >= 0;
                (bits <= first_bits || first.as_number().is_some() || whole_address).then_some(first)
            }
            Expression::Cast(_) | Expression::FCmp(_) => None,
            Expression::Binary(BinaryOp::Add) => first.add(second()?),
            Expression::Binary(BinaryOp::Sub) => first.add(second()?.negated()),
            Expression::Binary(op) => binary(op, first.as_number()?, second()?.as_number()?, bits).map(Sum::number),
            Expression::ICmp(predicate) => {
                Some(Sum::number(compare(predicate, first.as_number()?, second()?.as_number()?, first_bits).into()))
            }
            Expression::Select => self.sum(types, operands[if first.as_number()? != 0 { 1 } else { 2 }]),
            Expression::GetElementPtr { source } => {
                first.add(Sum::number(self.offset(types, source, &operands[1..])?))
            }
        }
    }

    fn offset(&self, types: &Types, mut ty: TypeId, indices: &[ConstantId]) -> Option<u64> {
        let mut total = 0u64;
        for (position, &index) in indices.iter().enumerate() {
            let index = sign_extend(self.sum(types, index)?.as_number()?, types.bits(self.ty(index))) as u64;
            let offset;
            (ty, offset) = match types.get(ty) {
                _ if position == 0 => (ty, types.size(ty).wrapping_mul(index)),
                Type::Vector { element, .. } => (element, types.store_size(element).wrapping_mul(index)),
                _ => types.member(ty, index),
            };
            total = total.wrapping_add(offset);
        }
        Some(total)
    }
}

fn binary(op: BinaryOp, left: u64, right: u64, bits: u32) -> Option<u64> {
    let (signed_left, signed_right) = (sign_extend(left, bits), sign_extend(right, bits));
    let shift = (right < bits.into()).then_some(right);
    Some(match op {
        BinaryOp::Mul => left.wrapping_mul(right),
        BinaryOp::UDiv => left.checked_div(right)?,
        BinaryOp::URem => left.checked_rem(right)?,
        BinaryOp::SDiv => signed_left.checked_div(signed_right)? as u64,
        BinaryOp::SRem => signed_left.checked_rem(signed_right)? as u64,
        BinaryOp::Shl => left << shift?,
        BinaryOp::LShr => left >> shift?,
        BinaryOp::AShr => (signed_left >> shift?) as u64,
        BinaryOp::And => left & right,
        BinaryOp::Or => left | right,
        BinaryOp::Xor => left ^ right,
        _ => return None,
    })
}

fn compare(predicate: IntPredicate, left: u64, right: u64, bits: u32) -> bool {
    let (unsigned, signed) = (left.cmp(&right), sign_extend(left, bits).cmp(&sign_extend(right, bits)));
    match predicate {
        IntPredicate::Eq => unsigned.is_eq(),
        IntPredicate::Ne => unsigned.is_ne(),
        IntPredicate::Ugt => unsigned.is_gt(),
        IntPredicate::Uge => unsigned.is_ge(),
        IntPredicate::Ult => unsigned.is_lt(),
        IntPredicate::Ule => unsigned.is_le(),
        IntPredicate::Sgt => signed.is_gt(),
        IntPredicate::Sge => signed.is_ge(),
        IntPredicate::Slt => signed.is_lt(),
        IntPredicate::Sle => signed.is_le(),
    }
}
