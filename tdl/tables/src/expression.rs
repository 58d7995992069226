//! What an instruction means, as statements over bit vectors.

use crate::{Op, Reg, Type};

/// A typed, pure expression. Slices and concatenations are spelled with `trunc`, `zext`, shifts and `or`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Expr {
    /// Sign-extended if the type is wider than 64 bits; canonical ([`Type::wrap`]) otherwise.
    Constant(Type, i64),
    /// An instruction's operand, a rule's variable or a lowering's operand, by index. A condition operand reads as
    /// whether the condition holds, and a target operand as its address.
    Operand(Type, u8),
    Register(Type, Reg),
    /// The address of this instruction.
    Here(Type),
    /// The address of the instruction that follows.
    Next(Type),
    Apply(Type, Op, &'static [Expr]),
}

impl Expr {
    #[inline]
    pub fn ty(&self) -> Type {
        match *self {
            Expr::Constant(ty, _) | Expr::Operand(ty, _) | Expr::Register(ty, _) => ty,
            Expr::Here(ty) | Expr::Next(ty) | Expr::Apply(ty, ..) => ty,
        }
    }

    /// The operands that it reads, as a mask of their indices.
    pub fn operand_mask(&self) -> u32 {
        match *self {
            Expr::Operand(_, index) => 1u32.checked_shl(index.into()).unwrap_or(0),
            Expr::Apply(_, _, operands) => operands.iter().fold(0, |mask, operand| mask | operand.operand_mask()),
            _ => 0,
        }
    }
}

/// The statements of a meaning act at once: every expression sees the state from before the instruction.
/// A register list operand reads as its mask of register numbers, so `popcount` gives its length.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Statement {
    SetOperand(u8, Expr),
    SetRegister(Reg, Expr),
    Store {
        address: Expr,
        value: Expr,
    },
    /// Loads a register list operand from consecutive addresses, lowest number first.
    LoadList {
        list: u8,
        address: Expr,
    },
    StoreList {
        list: u8,
        address: Expr,
    },
    Jump(Expr),
    If(Expr, &'static [Statement]),
    Trap,
    /// An effect that the language cannot state. An instruction with one is never moved or removed.
    Opaque,
}
