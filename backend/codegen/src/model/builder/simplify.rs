//! Algebraic simplification of one operation, given its operands.
//!
//! No rule here knows how many uses an operand has, so each must pay even if the operand stays.

use super::{Builder, Kind, Node, Value, low_mask};
use tdl_tables::{Op, Reduced, Signature, Type, apply};

impl Builder<'_> {
    /// The operands of a value, if it is this operation.
    #[inline]
    pub fn matching(&self, value: Value, op: Op) -> Option<(Value, Value)> {
        let node = &self.function[value];
        matches!(node.kind, Kind::Op(found) if found == op)
            .then(|| (self.function.resolve(node.operand(0)), self.function.resolve(node.operand(1))))
    }

    /// The same, if its second operand is a constant.
    #[inline]
    pub fn matching_constant(&self, value: Value, op: Op) -> Option<(Value, i64)> {
        let (left, right) = self.matching(value, op)?;
        Some((left, self.function.constant(right)?))
    }

    pub(super) fn may_make(&self, op: Op, result: Type, operand: Type) -> bool {
        !self.native_only || self.model.is_native(Signature { op, result, operand })
    }

    /// Resolves the operands of an operation and puts a constant on the right.
    #[inline]
    pub fn canonicalise(&mut self, node: &mut Node) {
        let Kind::Op(op) = node.kind else { return };
        for operand in node.operands_mut() {
            *operand = self.function.resolve(*operand);
            if matches!(self.function[*operand].kind, Kind::Undefined) && op != Op::Select && !self.ty(*operand).float {
                *operand = self.constant(self.ty(*operand), 0);
            }
        }
        if let [left, right, ..] = node.operands_mut()
            && self.function.constant(*left).is_some()
            && self.function.constant(*right).is_none()
            && let Some(swapped) = op.swapped().or(op.commutes().then_some(op))
        {
            std::mem::swap(left, right);
            node.kind = Kind::Op(swapped);
        }
    }

    /// The bits of an operation on constants.
    pub(super) fn fold(&self, op: Op, ty: Type, operands: &[Value]) -> Option<u128> {
        let mut values = [0; 4];
        for (value, &operand) in values.iter_mut().zip(operands) {
            *value = (self.function.constant(operand)? as u64 & self.ty(operand).mask()).into();
        }
        let from = self.ty(*operands.first()?);
        // Arithmetic on floats is left to the target, whose NaNs may differ from ours.
        let exact = !(from.float || ty.float) || matches!(op, Op::Bitcast | Op::Join | Op::Split | Op::FNeg);
        (exact && from.bits <= 64).then(|| apply(op, ty, from, values))?
    }

    /// A simpler value equal to a canonical operation with one result. It may append nodes.
    #[inline]
    pub fn simplify(&mut self, node: &Node) -> Option<Value> {
        let (Kind::Op(op), ty, &[a, ..]) = (node.kind, node.ty, node.operands()) else { return None };
        if op == Op::Select {
            return self.simplify_select(a, node.operand(1), node.operand(2));
        }
        if ty.bits <= 64
            && let Some(bits) = self.fold(op, ty, node.operands())
        {
            return Some(self.constant(ty, bits as i64));
        }
        match *node.operands() {
            _ if op.is_comparison() => self.simplify_comparison(op, node.operands()),
            [_] => self.simplify_unary(op, ty, a),
            [_, b] if op == Op::Join => {
                let (whole, _) = self.matching(a, Op::Split)?;
                let second = &self.function[b];
                (second.kind == Kind::Result(1) && second.operand(0) == a && self.ty(whole) == ty).then_some(whole)
            }
            [_, b] if !ty.float => match self.function.constant(b) {
                Some(constant) => self.simplify_with_constant(op, ty, a, constant),
                None => self.simplify_binary(op, ty, a, b),
            },
            _ => None,
        }
    }

    fn simplify_unary(&mut self, op: Op, ty: Type, a: Value) -> Option<Value> {
        let (from, known) = (self.ty(a), self.known(a));
        match op {
            Op::SExt8 | Op::SExt16 => {
                let bits = if op == Op::SExt8 { 8 } else { 16 };
                if known.sign_bits + bits > ty.bits {
                    return Some(a);
                }
                let (inner, mask) = self.matching_constant(a, Op::And)?;
                (!mask as u64 & low_mask(bits.into()) == 0).then(|| self.op(op, ty, &[inner]))
            }
            Op::ZExt | Op::SExt | Op::Trunc | Op::Bitcast if from == ty => Some(a),
            Op::Trunc => {
                let (inner, _) = self.matching(a, Op::ZExt).or(self.matching(a, Op::SExt))?;
                (self.ty(inner) == ty).then_some(inner)
            }
            Op::ZExt => {
                let (whole, _) = self.matching(a, Op::Trunc).filter(|&(whole, _)| self.ty(whole) == ty)?;
                (self.known(whole).active_bits(ty) <= from.bits.into()).then_some(whole)
            }
            Op::SExt if known.is_non_negative(from) => Some(self.op(Op::ZExt, ty, &[a])),
            Op::SExt => {
                let (whole, _) = self.matching(a, Op::Trunc).filter(|&(whole, _)| self.ty(whole) == ty)?;
                (self.known(whole).sign_bits + from.bits > ty.bits).then_some(whole)
            }
            Op::Bitcast => self.matching(a, Op::Bitcast).map(|(inner, _)| inner).filter(|&inner| self.ty(inner) == ty),
            Op::FNeg => self.matching(a, Op::FNeg).map(|(inner, _)| inner),
            Op::Abs => known.is_non_negative(ty).then_some(a),
            _ => None,
        }
    }

    fn negated(&self, value: Value) -> Option<Value> {
        let (zero, negated) = self.matching(value, Op::Sub)?;
        (self.function.constant(zero) == Some(0)).then_some(negated)
    }

    /// The negation of a value that is one itself, perhaps scaled as an index is.
    fn opposite(&mut self, value: Value) -> Option<Value> {
        let scaled = [Op::Shl, Op::Mul].into_iter().find_map(|op| Some((op, self.matching_constant(value, op)?)));
        let Some((op, (index, scale))) = scaled else { return self.negated(value) };
        self.negated(index).map(|index| self.with_constant(op, index, scale))
    }

    fn simplify_binary(&mut self, op: Op, ty: Type, a: Value, b: Value) -> Option<Value> {
        match op {
            Op::Sub | Op::Xor if a == b => Some(self.constant(ty, 0)),
            Op::And | Op::Or | Op::UMin | Op::UMax | Op::SMin | Op::SMax if a == b => Some(a),
            Op::Add => {
                let (kept, negated) = self.opposite(b).map(|b| (a, b)).or_else(|| self.opposite(a).map(|a| (b, a)))?;
                Some(self.binary(Op::Sub, kept, negated))
            }
            Op::Sub => {
                if let Some(negated) = self.negated(b) {
                    return Some(self.binary(Op::Add, a, negated));
                }
                if self.function.constant(a) == Some(-1) {
                    return Some(self.with_constant(Op::Xor, b, -1));
                }
                let (left, right) = self.matching(a, Op::Add)?;
                (left == b).then_some(right).or((right == b).then_some(left))
            }
            Op::Shl | Op::LShr | Op::AShr if self.function.constant(a) == Some(0) => Some(a),
            Op::AShr if self.known(a).is_non_negative(ty) => Some(self.binary(Op::LShr, a, b)),
            _ => None,
        }
    }

    fn simplify_with_constant(&mut self, op: Op, ty: Type, a: Value, constant: i64) -> Option<Value> {
        if let Some(reduced) = op.reduced(ty, constant) {
            return Some(match reduced {
                Reduced::Operand => a,
                Reduced::Zero => self.constant(ty, 0),
                Reduced::Negation => {
                    let zero = self.constant(ty, 0);
                    self.binary(Op::Sub, zero, a)
                }
                Reduced::With(op, constant) => self.with_constant(op, a, constant),
            });
        }
        let (known, mask) = (self.known(a), constant as u64 & ty.mask());
        match (op, constant) {
            (Op::Add, _) => self.simplify_offset(a, constant),
            (Op::SDiv | Op::SRem, 1..) if known.is_non_negative(ty) && !self.native_only => {
                Some(self.with_constant(if op == Op::SDiv { Op::UDiv } else { Op::URem }, a, constant))
            }
            (Op::And, _) if known.max(ty) & !mask == 0 => Some(a),
            (Op::And, _) if known.max(ty) & mask == known.ones & mask => {
                Some(self.constant(ty, (known.ones & mask) as i64))
            }
            (Op::Or, _) if mask & !known.ones == 0 => Some(a),
            (Op::Or, _) if known.max(ty) & !mask == 0 => Some(self.constant(ty, constant)),
            (Op::Xor, 1) if self.is_invertible(a) => Some(self.invert(a)),
            (Op::And | Op::Or | Op::Xor, _) => {
                let (inner, first) = self.matching_constant(a, op)?;
                Some(self.with_constant(op, inner, op.merged(first, constant)?))
            }
            (Op::Shl | Op::LShr | Op::AShr, _) => self.simplify_shift(op, ty, a, mask),
            (Op::UMin, _) if known.max(ty) <= mask => Some(a),
            (Op::SMax, 0) if known.is_non_negative(ty) => Some(a),
            _ => None,
        }
    }

    fn simplify_offset(&mut self, base: Value, offset: i64) -> Option<Value> {
        /// Relocations are sure to reach this far from a symbol.
        const SYMBOL_REACH: i64 = 1 << 20;
        match self.function[base].kind {
            Kind::Symbol(symbol, first) => {
                let sum = offset.checked_add(first.into()).filter(|sum| (-SYMBOL_REACH..SYMBOL_REACH).contains(sum))?;
                Some(self.symbol(symbol, sum as i32))
            }
            Kind::Slot(slot, first) => Some(self.slot(slot, i32::try_from(offset).ok()?.checked_add(first)?)),
            _ => {
                let (inner, first) = self.matching_constant(base, Op::Add)?;
                Some(self.with_constant(Op::Add, inner, first.wrapping_add(offset)))
            }
        }
    }

    /// Another shift than the one that was asked for, unless the target has only some amounts and this is not one.
    fn shift_by(&mut self, op: Op, value: Value, amount: i64) -> Option<Value> {
        let ty = self.ty(value);
        let is_there = self.may_make(op, ty, ty) || amount == 0 || self.model.immediate_cost(op, ty, amount).is_some();
        is_there.then(|| self.with_constant(op, value, amount))
    }

    fn simplify_shift(&mut self, op: Op, ty: Type, a: Value, amount: u64) -> Option<Value> {
        let (bits, known) = (u64::from(ty.bits), self.known(a));
        if amount >= bits {
            return Some(match op {
                Op::AShr => self.with_constant(op, a, bits as i64 - 1),
                _ => self.constant(ty, 0),
            });
        }
        match op {
            Op::AShr if known.is_non_negative(ty) => return self.shift_by(Op::LShr, a, amount as i64),
            Op::AShr if known.sign_bits == ty.bits => return Some(a),
            Op::LShr if known.max(ty) >> amount == 0 => return Some(self.constant(ty, 0)),
            Op::Shl if known.max(ty) << amount & ty.mask() == 0 => return Some(self.constant(ty, 0)),
            _ => {}
        }
        if let Some((inner, first)) = self.matching_constant(a, op) {
            return self.shift_by(op, inner, first.saturating_add(amount as i64));
        }
        // Shifts there and back that lose no bit are one shift, or none.
        let opposite = if op == Op::Shl { Op::LShr } else { Op::Shl };
        let (inner, first) =
            self.matching_constant(a, opposite).filter(|&(_, first)| (0..bits as i64).contains(&first))?;
        let inner_known = self.known(inner);
        let lossless = match op {
            Op::Shl => i64::from(inner_known.zeros.trailing_ones()) >= first,
            Op::LShr => i64::from(inner_known.active_bits(ty)) + first <= bits as i64,
            _ => i64::from(inner_known.sign_bits) > first,
        };
        if lossless {
            let net = amount as i64 - first;
            return self.shift_by(if net < 0 { opposite } else { op }, inner, net.abs());
        }
        let extension = match bits - amount {
            8 => Op::SExt8,
            16 => Op::SExt16,
            _ => return None,
        };
        (op == Op::AShr && first == amount as i64 && self.may_make(extension, ty, ty))
            .then(|| self.op(extension, ty, &[inner]))
    }

    /// Simpler values equal to the two results of a canonical operation.
    pub fn simplify_pair(&mut self, node: &Node) -> Option<(Value, Value)> {
        let (Kind::Op(op), ty) = (node.kind, node.ty) else { return None };
        if let Some(bits) = self.fold(op, Type::int(ty.bits.checked_mul(2)?), node.operands()) {
            return Some((self.constant(ty, bits as i64), self.constant(ty, (bits >> ty.bits) as i64)));
        }
        let is = |value: Value, constant: i64| self.function.constant(value) == Some(constant);
        match (op, node.operands()) {
            (Op::AddWide, &[low, high, zero, other] | &[zero, high, low, other]) if is(zero, 0) => {
                Some((low, self.binary(Op::Add, high, other)))
            }
            (Op::SubWide, &[low, high, zero, other]) if is(zero, 0) => Some((low, self.binary(Op::Sub, high, other))),
            (Op::UMulWide | Op::SMulWide, &[_, zero]) if is(zero, 0) => Some((zero, zero)),
            (Op::UMulWide, &[a, b]) if self.known(a).max(ty).checked_mul(self.known(b).max(ty))? <= ty.mask() => {
                self.may_make(Op::Mul, ty, ty).then(|| (self.binary(Op::Mul, a, b), self.constant(ty, 0)))
            }
            (Op::Split, &[whole]) => self.matching(whole, Op::Join).filter(|&(low, _)| self.ty(low) == ty),
            _ => None,
        }
    }
}
