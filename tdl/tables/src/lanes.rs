//! What an operation on vectors means, in operations on their lanes: one definition for numbers and for formulas.

use crate::{Op, Type};

/// Values that scalar operations apply to.
pub trait Scalars {
    type Value: Copy;

    fn constant(&mut self, bits: u8, value: u128) -> Self::Value;

    /// Truncates, or extends with zeros.
    fn resize(&mut self, value: Self::Value, bits: u8) -> Self::Value;

    /// As [`apply`](crate::apply).
    fn apply(&mut self, op: Op, ty: Type, from: Type, operands: &[Self::Value]) -> Self::Value;
}

/// Whether an operation of these types is one for [`by_lanes`].
#[inline]
pub fn takes_lanes_apart(op: Op, ty: Type, from: Type) -> bool {
    (ty.is_vector() || from.is_vector()) && !matches!(op, Op::Select | Op::View)
}

struct Lanes<'a, S>(&'a mut S);

impl<S: Scalars> Lanes<'_, S> {
    fn binary(&mut self, op: Op, bits: u8, a: S::Value, b: S::Value) -> S::Value {
        self.0.apply(op, if op.is_comparison() { Type::I1 } else { Type::int(bits) }, Type::int(bits), &[a, b])
    }

    fn with(&mut self, op: Op, bits: u8, a: S::Value, b: u8) -> S::Value {
        let b = self.0.constant(bits, b.into());
        self.binary(op, bits, a, b)
    }

    fn select(&mut self, bits: u8, operands: [S::Value; 3]) -> S::Value {
        self.0.apply(Op::Select, Type::int(bits), Type::I1, &operands)
    }

    fn lane(&mut self, vector: S::Value, ty: Type, index: u8) -> S::Value {
        let (whole, lane) = (Type::int(ty.bits), ty.lane().as_integers());
        let shifted = self.with(Op::LShr, ty.bits, vector, index * lane.bits);
        self.0.apply(Op::Trunc, lane, whole, &[shifted])
    }

    /// The lane that an index of eight bits numbers, if there is one.
    fn indexed(&mut self, vector: S::Value, ty: Type, index: S::Value, otherwise: S::Value) -> S::Value {
        let wide = self.0.resize(index, ty.bits);
        let amount = self.with(Op::Shl, ty.bits, wide, ty.lane().bits.ilog2() as u8);
        let shifted = self.binary(Op::LShr, ty.bits, vector, amount);
        let lane = self.0.apply(Op::Trunc, ty.lane().as_integers(), Type::int(ty.bits), &[shifted]);
        let is_inside = self.with(Op::Ult, 8, index, ty.lanes);
        self.select(ty.lane().bits, [is_inside, lane, otherwise])
    }

    fn result(&mut self, op: Op, ty: Type, from: Type, operands: &[S::Value], index: u8) -> S::Value {
        let (bits, a) = (ty.lane().bits, operands[0]);
        let zero = self.0.constant(bits, 0);
        let is_across = |inner: &Op| inner.across() == Some(op);
        match op {
            Op::Splat => self.0.resize(a, bits),
            Op::WithLane => {
                let (old, new, at) =
                    (self.lane(a, ty, index), self.0.resize(operands[1], bits), self.0.resize(operands[2], 8));
                let is_here = self.with(Op::Eq, 8, at, index);
                self.select(bits, [is_here, new, old])
            }
            Op::Shuffle => {
                let first = self.lane(operands[2 + usize::from(index / 8)], Type::vector(Type::I8, 64), index % 8);
                let second = self.with(Op::Sub, 8, first, ty.lanes);
                let later = self.indexed(operands[1], ty, second, zero);
                self.indexed(a, ty, first, later)
            }
            Op::Lookup => {
                let (at, otherwise) = (self.lane(operands[1], ty, index), self.lane(operands[2], ty, index));
                self.indexed(a, ty, at, otherwise)
            }
            Op::ZExtHigh | Op::SExtHigh => {
                let lane = self.lane(a, from, ty.lanes + index);
                self.0.apply(if op == Op::ZExtHigh { Op::ZExt } else { Op::SExt }, ty.lane(), from.lane(), &[lane])
            }
            _ if op.is_of_lanes()
                && let Some(inner) = Op::ALL.iter().copied().find(is_across) =>
            {
                let first = if index == 0 { self.lane(a, ty, 0) } else { return zero };
                (1..ty.lanes).fold(first, |all, at| {
                    let lane = self.lane(a, ty, at);
                    self.binary(inner, bits, all, lane)
                })
            }
            _ => {
                let mut lanes = [a; 4];
                lanes.iter_mut().zip(operands).for_each(|(lane, &operand)| *lane = self.lane(operand, from, index));
                let result = if op.is_comparison() { Type::I1 } else { ty.lane() };
                let value = self.0.apply(op, result, from.lane(), &lanes[..operands.len()]);
                if op.is_comparison() { self.0.apply(Op::SExt, ty.lane(), result, &[value]) } else { value }
            }
        }
    }
}

/// As [`apply`](crate::apply), for an operation that [takes lanes apart](takes_lanes_apart).
pub fn by_lanes<S: Scalars>(scalars: &mut S, op: Op, ty: Type, from: Type, operands: &[S::Value]) -> S::Value {
    let mut lanes = Lanes(scalars);
    if op == Op::Lane {
        let (index, zero) = (lanes.0.resize(operands[1], 8), lanes.0.constant(from.lane().bits, 0));
        let lane = lanes.indexed(operands[0], from, index, zero);
        return lanes.0.resize(lane, ty.bits);
    }
    let zero = lanes.0.constant(ty.bits, 0);
    (0..ty.lanes).fold(zero, |whole, index| {
        let lane = lanes.result(op, ty, from, operands, index);
        let wide = lanes.0.resize(lane, ty.bits);
        let raised = lanes.with(Op::Shl, ty.bits, wide, index * ty.lane().bits);
        lanes.binary(Op::Or, ty.bits, whole, raised)
    })
}

struct Numbers<F>(F);

impl<F: Fn(Op, Type, Type, [u128; 4]) -> Option<u128>> Scalars for Numbers<F> {
    type Value = Option<u128>;

    fn constant(&mut self, _: u8, value: u128) -> Option<u128> {
        Some(value)
    }

    fn resize(&mut self, value: Option<u128>, bits: u8) -> Option<u128> {
        Some(value? & u128::MAX >> (128 - bits))
    }

    fn apply(&mut self, op: Op, ty: Type, from: Type, operands: &[Option<u128>]) -> Option<u128> {
        let at = |place: usize| operands.get(place).copied().unwrap_or(Some(0));
        self.0(op, ty, from, [at(0)?, at(1)?, at(2)?, at(3)?])
    }
}

/// The same on numbers, given what stands for [`apply`](crate::apply) on each lane.
#[cold]
pub fn apply_to_lanes(
    op: Op,
    ty: Type,
    from: Type,
    values: [u128; 4],
    scalar: impl Fn(Op, Type, Type, [u128; 4]) -> Option<u128>,
) -> Option<u128> {
    by_lanes(&mut Numbers(scalar), op, ty, from, &values.map(Some)[..op.operand_count()])
}
