//! The canonical form of an operation on a constant.
//!
//! A pattern matches only code that is spelt as it is. So the language, which spells patterns, and the backend, which
//! spells code, both take these identities from here. A test proves each.

use crate::{Op, Type};

/// What `x op constant` is written as.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reduced {
    Operand,
    Zero,
    /// `0 - x`.
    Negation,
    /// Another operation, on `x` and this constant.
    With(Op, i64),
}

impl Op {
    /// Nothing if the operation is in canonical form with this canonical constant as its second operand.
    #[inline]
    pub fn reduced(self, ty: Type, constant: i64) -> Option<Reduced> {
        use Op::*;
        let magnitude = constant as u64 & ty.mask();
        let is_power_of_two = magnitude.is_power_of_two() && (ty.bits <= 64 || constant > 0);
        Some(match (self, constant) {
            (Add | Sub | Or | Xor | Shl | LShr | AShr | RotR, 0) | (Mul | UDiv | SDiv, 1) | (And, -1) => {
                Reduced::Operand
            }
            (Mul | UMulHigh | SMulHigh, 0) | (URem | SRem | UMulHigh, 1) => Reduced::Zero,
            (Mul, -1) => Reduced::Negation,
            (Sub, _) if ty.bits <= 64 => Reduced::With(Add, ty.wrap(constant.wrapping_neg())),
            (Mul, _) if is_power_of_two => Reduced::With(Shl, magnitude.ilog2().into()),
            (UDiv, _) if is_power_of_two => Reduced::With(LShr, magnitude.ilog2().into()),
            (URem, _) if is_power_of_two => Reduced::With(And, (magnitude - 1) as i64),
            _ => return None,
        })
    }

    /// The one constant `c` for which `x op c` is `(x op first) op second`, for a bitwise operation.
    #[inline]
    pub fn merged(self, first: i64, second: i64) -> Option<i64> {
        match self {
            Op::And => Some(first & second),
            Op::Or => Some(first | second),
            Op::Xor => Some(first ^ second),
            _ => None,
        }
    }
}
