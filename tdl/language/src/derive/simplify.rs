//! The algebra of the normaliser: one spelling for each way of writing the same operation, at any type.

use super::normalise::Normaliser;
use super::tree::{apply, constant};
use tdl_tables::Expr::{Apply, Constant};
use tdl_tables::{Expr, Op, Reduced, Type};

impl Normaliser<'_> {
    /// Whether its value is known when an instruction is selected: it is made of constants and immediates alone.
    pub fn is_fixed(&self, expr: &Expr) -> bool {
        match *expr {
            Constant(..) => true,
            Expr::Operand(_, index) => self.is_immediate(index),
            Apply(ty, op, operands) => {
                let is_pure = ty != Type::NONE && !ty.is_vector() && op < Op::Load && !op.has_two_results();
                is_pure && operands.iter().all(|operand| self.is_fixed(operand))
            }
            _ => false,
        }
    }

    pub fn simplify(&self, expr: &Expr) -> Expr {
        let Apply(ty, op, operands) = *expr else { return *expr };
        let mut simplified = [*expr; 4];
        for (slot, operand) in simplified.iter_mut().zip(operands) {
            *slot = self.simplify(operand);
        }
        let simplified = &simplified[..operands.len().min(4)];
        self.shorter(ty, op, simplified)
            .unwrap_or_else(|| if simplified == operands { *expr } else { apply(ty, op, simplified) })
    }

    /// An operation on operands that are already simplified.
    pub fn node(&self, ty: Type, op: Op, operands: &[Expr]) -> Expr {
        self.shorter(ty, op, operands).unwrap_or_else(|| apply(ty, op, operands))
    }

    pub fn with_constant(&self, op: Op, left: Expr, right: i64) -> Expr {
        self.node(left.ty(), op, &[left, constant(left.ty(), right)])
    }

    fn shorter(&self, ty: Type, op: Op, operands: &[Expr]) -> Option<Expr> {
        match *operands {
            [operand] if op == Op::View && operand.ty() == ty => return Some(operand),
            [Apply(between, Op::View, inner)] if op == Op::View && between.bits >= ty.bits.min(inner[0].ty().bits) => {
                return Some(self.node(ty, op, inner));
            }
            [first, ..] if op != Op::Select && (ty.is_vector() || first.ty().is_vector()) => return None,
            _ => {}
        }
        fold(ty, op, operands).or_else(|| match *operands {
            [operand] => self.conversion(ty, op, operand),
            [left, right] if self.rank(&left) > self.rank(&right) && (op.commutes() || op.swapped().is_some()) => {
                Some(self.node(ty, op.swapped().unwrap_or(op), &[right, left]))
            }
            [left, right] if op.is_comparison() => self.comparison(ty, op, left, right),
            [left, right] => self.sum(ty, op, left, right).or_else(|| match right {
                Constant(_, right) => self.by_constant(ty, op, left, right),
                _ => None,
            }),
            [condition, if_true, if_false] if op == Op::Select => self.select(ty, condition, if_true, if_false),
            _ => None,
        })
    }

    /// Of two operands that commute, the one of higher rank goes on the right.
    fn rank(&self, expr: &Expr) -> u8 {
        u8::from(self.is_fixed(expr)) + u8::from(matches!(expr, Constant(..)))
    }

    fn conversion(&self, ty: Type, op: Op, operand: Expr) -> Option<Expr> {
        use Op::*;
        Some(match (op, operand) {
            (ZExt | SExt | Trunc | Bitcast, _) if operand.ty() == ty => operand,
            (ZExt | SExt, Apply(_, ZExt, inner)) => self.node(ty, ZExt, inner),
            (SExt, Apply(_, SExt, inner)) => self.node(ty, SExt, inner),
            (Trunc, Apply(_, Trunc, inner)) => self.node(ty, Trunc, inner),
            (Bitcast, Apply(_, Bitcast, inner)) => self.node(ty, Bitcast, inner),
            (Trunc, Apply(_, extension @ (ZExt | SExt), &[inner])) => {
                self.node(ty, if inner.ty().bits < ty.bits { extension } else { Trunc }, &[inner])
            }
            _ => return None,
        })
    }

    /// Manuals subtract by adding the complement and one; patterns subtract registers and add constants.
    fn sum(&self, ty: Type, op: Op, left: Expr, right: Expr) -> Option<Expr> {
        use Op::*;
        let zero = constant(ty, 0);
        Some(match (op, left, right) {
            (Sub, Constant(_, 0), Apply(_, Sub, &[Constant(_, 0), inner])) => inner,
            (Sub, ..) if self.is_fixed(&right) && !self.is_fixed(&left) => {
                self.node(ty, Add, &[left, self.node(ty, Sub, &[zero, right])])
            }
            (Add, Apply(_, Xor, &[inner, Constant(_, -1)]), Constant(_, 1)) => self.node(ty, Sub, &[zero, inner]),
            (Add, Apply(_, Add, &[a, Apply(_, Xor, &[b, Constant(_, -1)])]), Constant(_, 1))
            | (Add, Apply(_, Add, &[Apply(_, Xor, &[b, Constant(_, -1)]), a]), Constant(_, 1)) => {
                self.node(ty, Sub, &[a, b])
            }
            (Add, Apply(_, Add, &[inner, first]), _) if self.is_fixed(&first) && matches!(right, Constant(..)) => {
                // A complement is kept apart until it has its final width, where the arm above can see it.
                if !matches!(first, Constant(..)) && !self.has_class(ty) {
                    return None;
                }
                self.node(ty, Add, &[inner, self.node(ty, Add, &[first, right])])
            }
            _ => return None,
        })
    }

    fn by_constant(&self, ty: Type, op: Op, left: Expr, right: i64) -> Option<Expr> {
        use Op::*;
        match op.reduced(ty, right) {
            Some(Reduced::Operand) => return Some(left),
            // An immediate less a constant is left as it is, and a pattern keeps its variables.
            Some(Reduced::With(Add, _) | Reduced::Zero) | None => {}
            Some(Reduced::With(op, right)) => return Some(self.with_constant(op, left, right)),
            Some(Reduced::Negation) => return Some(self.node(ty, Sub, &[constant(ty, 0), left])),
        }
        let keeps = |mask: i64, bits: u64| ty.bits <= 64 && bits & ty.mask() & !(mask as u64) == 0;
        Some(match (op, left, right) {
            (And | Or | Xor, Apply(_, first, &[inner, Constant(_, mask)]), _) if first == op => {
                self.with_constant(op, inner, op.merged(mask, right)?)
            }
            (And, Apply(_, LShr, &[_, Constant(_, shift @ 0..64)]), _) if keeps(right, ty.mask() >> shift) => left,
            (Shl, Apply(_, And, &[inner, Constant(_, mask)]), 0..64) if keeps(mask, ty.mask() >> right) => {
                self.with_constant(Shl, inner, right)
            }
            (Xor, Apply(_, comparison, operands), _) if right == ty.wrap(1) && self.inverts_comparisons => {
                self.node(ty, comparison.inverse()?, operands)
            }
            _ => return None,
        })
    }

    fn comparison(&self, ty: Type, op: Op, left: Expr, right: Expr) -> Option<Expr> {
        use Op::*;
        let (Eq | Ne, Constant(compared, right)) = (op, right) else { return None };
        let zero = constant(compared, 0);
        Some(match left {
            _ if compared == Type::I1 && ty == Type::I1 => {
                self.with_constant(Xor, left, ((op == Eq) == (right == 0)).into())
            }
            Apply(_, And, [_, Constant(_, 1)]) if right == 1 => self.node(ty, op.inverse()?, &[left, zero]),
            Apply(_, And, &[Apply(_, LShr | AShr, &[value, place]), one @ Constant(_, 1)])
                if right == 0 && self.is_fixed(&place) =>
            {
                let mask = self.node(compared, Shl, &[one, place]);
                self.node(ty, op, &[self.node(compared, And, &[value, mask]), zero])
            }
            _ => return None,
        })
    }

    fn select(&self, ty: Type, condition: Expr, if_true: Expr, if_false: Expr) -> Option<Expr> {
        Some(match (condition, if_true, if_false) {
            (Constant(_, 0), ..) => if_false,
            (Constant(..), ..) => if_true,
            (Apply(Type::I1, Op::Xor, &[inner, Constant(_, -1)]), ..) => {
                self.node(ty, Op::Select, &[inner, if_false, if_true])
            }
            (_, Constant(_, 1), Constant(_, 0)) if condition.ty() == Type::I1 && !ty.float => {
                self.node(ty, Op::ZExt, &[condition])
            }
            _ => return None,
        })
    }
}

fn fold(ty: Type, op: Op, operands: &[Expr]) -> Option<Expr> {
    if op >= Op::Load || op.has_two_results() {
        return None;
    }
    let mut values = [0; 4];
    for (value, operand) in values.iter_mut().zip(operands) {
        let Constant(ty, bits) = *operand else { return None };
        *value = tdl_tables::truncate(ty, i128::from(bits) as u128);
    }
    let value = tdl_tables::apply(op, ty, operands.first()?.ty(), values)?;
    let folded = ty.wrap(value as i64);
    (tdl_tables::truncate(ty, i128::from(folded) as u128) == value).then_some(Constant(ty, folded))
}
