//! Small tools for taking expressions apart and putting them together.

use tdl_tables::{Expr, Op, Type};

/// Tables are never freed, and what derivation builds on the way to them is too small to be worth freeing.
pub fn leak<T>(items: impl Into<Vec<T>>) -> &'static [T] {
    items.into().leak()
}

pub fn apply(ty: Type, op: Op, operands: &[Expr]) -> Expr {
    Expr::Apply(ty, op, leak(operands))
}

pub fn constant(ty: Type, value: i64) -> Expr {
    Expr::Constant(ty, ty.wrap(value))
}

pub fn not(condition: Expr) -> Expr {
    apply(Type::I1, Op::Xor, &[condition, constant(Type::I1, 1)])
}

/// Calls `visit` on every subtree, operands first.
pub fn walk(expr: &Expr, visit: &mut impl FnMut(&Expr)) {
    if let Expr::Apply(_, _, operands) = expr {
        operands.iter().for_each(|operand| walk(operand, visit));
    }
    visit(expr);
}

pub fn any(expr: &Expr, test: &impl Fn(&Expr) -> bool) -> bool {
    test(expr) || matches!(expr, Expr::Apply(_, _, operands) if operands.iter().any(|operand| any(operand, test)))
}

pub fn bit(index: u8) -> u32 {
    1u32.checked_shl(index.into()).unwrap_or(0)
}

/// Replaces the outermost subtrees for which `with` has a replacement. What does not change is shared.
pub fn replace(expr: &Expr, with: &impl Fn(&Expr) -> Option<Expr>) -> Expr {
    replaced(expr, with).unwrap_or(*expr)
}

fn replaced(expr: &Expr, with: &impl Fn(&Expr) -> Option<Expr>) -> Option<Expr> {
    with(expr).or_else(|| {
        let Expr::Apply(ty, op, operands) = *expr else { return None };
        let mut changed: Option<Vec<Expr>> = None;
        for (index, operand) in operands.iter().enumerate() {
            if let Some(new) = replaced(operand, with) {
                changed.get_or_insert_with(|| operands.to_vec())[index] = new;
            }
        }
        Some(Expr::Apply(ty, op, leak(changed?)))
    })
}

/// Whether two expressions differ only in the order of operands that commute.
pub fn equivalent(a: &Expr, b: &Expr) -> bool {
    let all = |a: &[Expr], b: &[Expr]| a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equivalent(a, b));
    match (*a, *b) {
        (Expr::Apply(ty, op, a), Expr::Apply(other_ty, other_op, b)) if (ty, op) == (other_ty, other_op) => {
            all(a, b)
                || op.commutes() && a.len() >= 2 && b.len() >= 2 && all(&[a[1], a[0]], &b[..2]) && a[2..] == b[2..]
        }
        _ => a == b,
    }
}

/// The low and the high half of a concatenation of two values of equal width.
pub fn halves(expr: &Expr) -> Option<(Expr, Expr)> {
    let Expr::Apply(ty, Op::Or, &[first, second]) = *expr else { return None };
    [(first, second), (second, first)].into_iter().find_map(|parts| match parts {
        (
            Expr::Apply(_, Op::ZExt, &[low]),
            Expr::Apply(_, Op::Shl, &[Expr::Apply(_, Op::ZExt, &[high]), Expr::Constant(_, shift)]),
        ) if low.ty() == high.ty() && shift == low.ty().bits.into() && shift * 2 == ty.bits.into() => Some((low, high)),
        _ => None,
    })
}

/// The value of which these are the low and the high half.
pub fn whole(low: &Expr, high: &Expr) -> Option<Expr> {
    let Expr::Apply(ty, Op::Trunc, &[value]) = *low else { return None };
    let Expr::Apply(high_ty, Op::Trunc, [Expr::Apply(_, Op::LShr | Op::AShr, shift)]) = *high else { return None };
    let bits = i64::from(ty.bits);
    let is_top = ty == high_ty && **shift == [value, constant(value.ty(), bits)];
    (is_top && bits * 2 == value.ty().bits.into()).then_some(value)
}
