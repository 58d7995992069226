//! Arithmetic on vectors in registers, by the target's rules or by a few more of them.

use super::super::emitter::{Emitter, Parts, Scalar};
use super::Vector;
use crate::ir::lir::Value;
use tdl_tables::{Op, Type};

impl Emitter<'_> {
    /// Applies something to the registers of vectors that have as many, in turn.
    pub(super) fn each_register(
        &mut self,
        ty: Type,
        vectors: &[Vector],
        mut apply: impl FnMut(&mut Self, &[Value]) -> Option<Value>,
    ) -> Option<Vector> {
        let each = (0..vectors[0].registers.len())
            .map(|at| apply(self, &Parts::from_iter(vectors.iter().map(|it| it.registers[at]))));
        Some(Vector { ty, count: vectors[0].count, registers: each.collect::<Option<_>>()? })
    }

    fn by_rule(&mut self, op: Op, result: Type, ty: Type, operands: &[Value]) -> Option<Value> {
        self.model.has_on_lanes(op, result, ty).then_some(())?;
        let operands: Parts = operands.iter().map(|&operand| self.view(operand, ty)).collect();
        Some(self.on_vectors(op, result, &operands))
    }

    /// An operation on registers with lanes of this type. Unused lanes may hold anything, so nothing divides integers.
    pub(super) fn lanewise(&mut self, op: Op, ty: Type, operands: &[Value]) -> Option<Value> {
        let (carrier, bytes) = (self.carrier(), self.integers(1));
        let result = match op {
            Op::SignedToFloat | Op::UnsignedToFloat => Type { float: true, ..ty },
            _ if op.is_comparison() || matches!(op, Op::FloatToSigned | Op::FloatToUnsigned) => ty.as_integers(),
            _ => ty,
        };
        match (op, operands) {
            (Op::UDiv | Op::SDiv | Op::URem | Op::SRem, _) => None,
            (Op::And | Op::Or | Op::Xor, &[a, b]) if !carrier.float => {
                let [a, b] = [a, b].map(|operand| self.view(operand, carrier));
                Some(self.build.binary(op, a, b))
            }
            (Op::And | Op::Or | Op::Xor, _) => self.by_rule(op, bytes, bytes, operands),
            _ if let Some(value) = self.by_rule(op, result, ty, operands) => Some(value),
            _ if let Some(inverse) = op.inverse() => {
                let opposite = self.by_rule(inverse, result, ty, operands)?;
                self.complement_lanes(opposite)
            }
            (Op::UMin | Op::UMax | Op::SMin | Op::SMax, &[a, b]) => {
                let is_greater =
                    self.lanewise(if matches!(op, Op::UMin | Op::UMax) { Op::Ugt } else { Op::Sgt }, ty, operands)?;
                if matches!(op, Op::UMax | Op::SMax) {
                    self.blend(is_greater, a, b)
                } else {
                    self.blend(is_greater, b, a)
                }
            }
            (Op::ByteSwap, _) => self.rearrange(operands, usize::MAX, |at| at ^ (ty.lane().bytes() as usize - 1)),
            _ => None,
        }
    }

    pub(super) fn lanewise_with(&mut self, op: Op, ty: Type, register: Value, constant: u64) -> Option<Value> {
        let constant = self.splat(ty, constant);
        self.lanewise(op, ty, &[register, constant])
    }

    fn complement_lanes(&mut self, register: Value) -> Option<Value> {
        self.lanewise_with(Op::Xor, self.integers(1), register, 0xff)
    }

    /// The bits of one register where a mask is set, and those of another elsewhere.
    pub(super) fn blend(&mut self, mask: Value, set: Value, clear: Value) -> Option<Value> {
        let bytes = self.integers(1);
        let byte = |register: Value| {
            self.splat_constant(register).filter(|_| self.build.ty(self.underlying(register)) == bytes)
        };
        match (byte(set), self.splat_constant(clear)) {
            (Some(0xff), Some(0)) => Some(mask),
            (Some(0xff), _) => self.lanewise(Op::Or, bytes, &[mask, clear]),
            (_, Some(0)) => self.lanewise(Op::And, bytes, &[mask, set]),
            _ => {
                let differences = self.lanewise(Op::Xor, bytes, &[clear, set])?;
                let changes = self.lanewise(Op::And, bytes, &[differences, mask])?;
                self.lanewise(Op::Xor, bytes, &[clear, changes])
            }
        }
    }

    pub(super) fn saturating_unsigned(&mut self, op: Op, ty: Type, a: Value, b: Value) -> Option<Value> {
        let limited = match op {
            Op::Sub => self.lanewise(Op::UMax, ty, &[a, b])?,
            _ => {
                let room = self.complement_lanes(b)?;
                self.lanewise(Op::UMin, ty, &[a, room])?
            }
        };
        self.lanewise(op, ty, &[limited, b])
    }

    pub(super) fn funnel_shift_lanes(
        &mut self,
        is_left: bool,
        ty: Type,
        [high, low, amount]: [Value; 3],
    ) -> Option<Value> {
        let top = u64::from(ty.lane().bits) - 1;
        let ((forwards, kept), (backwards, other)) =
            if is_left { ((Op::Shl, high), (Op::LShr, low)) } else { ((Op::LShr, low), (Op::Shl, high)) };
        let parts = match self.splat_constant(amount).map(|amount| amount & top) {
            Some(0) => return Some(kept),
            Some(by) => {
                [self.lanewise_with(forwards, ty, kept, by)?, self.lanewise_with(backwards, ty, other, top + 1 - by)?]
            }
            None => {
                let (by, nudged) =
                    (self.lanewise_with(Op::And, ty, amount, top)?, self.lanewise_with(backwards, ty, other, 1)?);
                let rest = self.lanewise_with(Op::Xor, ty, by, top)?;
                [self.lanewise(forwards, ty, &[kept, by])?, self.lanewise(backwards, ty, &[nudged, rest])?]
            }
        };
        self.lanewise(Op::Or, ty, &parts)
    }

    /// Extends or truncates the lanes, by a factor of two at a time.
    pub(super) fn resize_lanes(&mut self, vector: Vector, bits: u8, signed: bool) -> Option<Vector> {
        let (from, count, own) = (vector.ty, vector.count, vector.ty.lane().bits);
        if own == bits {
            return Some(vector);
        }
        let ty = self.vector_type(Scalar::int(if own < bits { 2 * own } else { own / 2 }.into()))?;
        let (size, lanes) = (ty.lane().bytes() as usize, usize::from(ty.lanes));
        let halves = if signed { [Op::SExt, Op::SExtHigh] } else { [Op::ZExt, Op::ZExtHigh] };
        let registers = (0..count.div_ceil(lanes)).map(|at| match own < bits {
            true => self.by_rule(halves[at % 2], ty, from, &[vector.registers[at / 2]]),
            false => {
                self.rearrange(&vector.registers[2 * at..], (count - at * lanes) * size, |byte| 2 * byte - byte % size)
            }
        });
        let registers = registers.collect::<Option<_>>()?;
        self.resize_lanes(Vector { ty, count, registers }, bits, signed)
    }

    /// Combines the two halves of a vector until it has `wanted` lanes. The operation may be applied in any order.
    pub(super) fn fold_lanes(&mut self, op: Op, mut vector: Vector, wanted: usize) -> Option<Vector> {
        (vector.count.is_power_of_two() && wanted.is_power_of_two()).then_some(())?;
        let (ty, size) = (vector.ty, vector.ty.lane().bytes() as usize);
        while vector.count > wanted {
            let whole = op.across().filter(|_| wanted == 1 && vector.count == ty.lanes.into());
            if let Some(first) = whole.and_then(|across| self.by_rule(across, ty, ty, &vector.registers)) {
                return Some(Vector { ty, count: 1, registers: Parts::from_elem(first, 1) });
            }
            let count = vector.count / 2;
            let upper = match vector.registers.len() {
                1 => Parts::from_elem(self.rearrange(&vector.registers, count * size, |at| count * size + at)?, 1),
                length => vector.registers.drain(length / 2..).collect(),
            };
            let halves = [vector.registers, upper].map(|registers| Vector { ty, count, registers });
            vector = self.each_register(ty, &halves, |emit, operands| emit.lanewise(op, ty, operands))?;
        }
        Some(vector)
    }
}
