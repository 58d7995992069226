//! Micro-operations: what the meanings of a block of instructions are boiled down to.
//!
//! Each works on *slots* of 64 bits, which hold the registers, a block's temporaries and all constants, so there is one
//! way to name an operand. A value is kept zero-extended.

use crate::wide::Call;

pub(crate) type Slot = u16;

/// Every [`Slot`] is in range, so reading one needs no check.
pub(crate) type Slots = [u64; 1 << 16];

/// Register `n` has slots `2n` and `2n + 1`. Temporaries follow, and then constants.
pub(crate) const FIRST_TEMPORARY: Slot = 256;
pub(crate) const FIRST_CONSTANT: Slot = 8192;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Code {
    Copy,
    Add,
    Sub,
    Mul,
    And,
    Or,
    Xor,
    Shl,
    LShr,
    AShr,
    RotR,
    /// Extends the sign, and keeps the bits of `b`.
    SExt,
    ByteSwap,
    Select,
    Eq,
    Ne,
    Ult,
    Ule,
    Slt,
    Sle,
    /// The low and the high word of the call that `c` numbers.
    Low,
    High,
    /// These read `a + b`, or write `c` there.
    Load8,
    Load16,
    Load32,
    Load64,
    Store8,
    Store16,
    Store32,
    Store64,
    /// Leaves out the next micro-operation if `a` is zero.
    If,
    /// The event that `c` numbers, with the value `b ++ a`.
    Event,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Micro {
    pub code: Code,
    /// 64 less the width of the operation; for an access, the bits of the address that must be zero.
    pub detail: u8,
    pub to: Slot,
    pub a: Slot,
    pub b: Slot,
    pub c: Slot,
}

/// The result of an operation that needs only its operands. Folding and running share it, so they cannot differ.
#[inline(always)]
pub(crate) fn compute(code: Code, unused: u8, a: u64, b: u64, c: impl FnOnce() -> u64) -> u64 {
    let unused = u32::from(unused) & 63;
    let wrapped = |value: u64| value & u64::MAX >> unused;
    let signed = |value: u64| (value << unused) as i64 >> unused;
    match code {
        Code::Add => wrapped(a.wrapping_add(b)),
        Code::Sub => wrapped(a.wrapping_sub(b)),
        Code::Mul => wrapped(a.wrapping_mul(b)),
        Code::And => a & b,
        Code::Or => a | b,
        Code::Xor => a ^ b,
        Code::Shl => wrapped(a.unbounded_shl(b.min(64) as u32)),
        Code::LShr => a.unbounded_shr(b.min(64) as u32),
        Code::AShr => wrapped((signed(a) >> b.min(63)) as u64),
        // The amount has been reduced already.
        Code::RotR => wrapped(a.wrapping_shr(b as u32) | a.wrapping_shl((64 - unused).wrapping_sub(b as u32))),
        Code::SExt => signed(a) as u64 & b,
        Code::ByteSwap => a.swap_bytes() >> unused,
        Code::Select => std::hint::select_unpredictable(a != 0, b, c()),
        Code::Eq => (a == b).into(),
        Code::Ne => (a != b).into(),
        Code::Ult => (a < b).into(),
        Code::Ule => (a <= b).into(),
        Code::Slt => (((a << unused) as i64) < (b << unused) as i64).into(),
        Code::Sle => ((a << unused) as i64 <= (b << unused) as i64).into(),
        _ => a,
    }
}

/// A [`Call`] with the low and the high slot of each operand.
pub(crate) type BoundCall = (Call, [[Slot; 2]; 4]);
