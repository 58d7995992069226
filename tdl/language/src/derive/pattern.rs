//! Turns a normalised expression into a pattern whose immediates the selector can solve for.

use super::input::VariableKind;
use super::normalise::Normaliser;
use super::tree::{bit, leak};
use tdl_tables::{Expr, Op, Pattern};

pub fn pattern(normaliser: &Normaliser, kinds: &[VariableKind], expr: &Expr) -> Option<Pattern> {
    convert(normaliser, kinds, expr, 0)
}

/// `bound` holds the variables that earlier parts of the pattern bind.
fn convert(normaliser: &Normaliser, kinds: &[VariableKind], expr: &Expr, bound: u32) -> Option<Pattern> {
    match *expr {
        Expr::Constant(ty, value) => Some(Pattern::Constant(ty, value)),
        Expr::Operand(_, variable) if let Some(&VariableKind::Symbol { align }) = kinds.get(usize::from(variable)) => {
            Some(Pattern::Symbol { variable, align })
        }
        _ if normaliser.is_fixed(expr) => {
            let unknown = expr.operand_mask() & !bound;
            (unknown == 0 || unknown.count_ones() == 1 && solvable(expr, unknown)).then_some(Pattern::Immediate(*expr))
        }
        Expr::Operand(ty, variable) => Some(match kinds.get(usize::from(variable)) {
            Some(VariableKind::Condition) => Pattern::Condition(variable),
            _ => Pattern::Value(ty, variable),
        }),
        Expr::Apply(ty, op, operands) => {
            let in_order = |operands: &[Expr]| {
                let mut bound = bound;
                let mut patterns = Vec::with_capacity(operands.len());
                for operand in operands {
                    patterns.push(convert(normaliser, kinds, operand, bound)?);
                    bound |= operand.operand_mask();
                }
                Some(Pattern::Node(ty, op, leak(patterns)))
            };
            // An immediate with two unknowns can be solved if the other operand binds one of them first.
            in_order(operands).or_else(|| match *operands {
                [left, right] if op.commutes() && !normaliser.is_fixed(&right) => in_order(&[right, left]),
                _ => None,
            })
        }
        Expr::Register(..) | Expr::Here(_) | Expr::Next(_) => None,
    }
}

/// Whether the one unknown occurs once, under operations that the selector can undo.
fn solvable(expr: &Expr, unknown: u32) -> bool {
    use Op::*;
    let holds = |expr: &Expr| expr.operand_mask() & unknown != 0;
    match *expr {
        Expr::Operand(_, index) => bit(index) == unknown,
        Expr::Apply(_, ZExt | SExt | Trunc | Bitcast, [inner]) => solvable(inner, unknown),
        Expr::Apply(_, Add | Sub | Xor | Shl | Mul | LShr, [left, right]) if !holds(right) => solvable(left, unknown),
        Expr::Apply(_, Add | Sub | Xor | Shl | Mul, [left, right]) if !holds(left) => solvable(right, unknown),
        _ => false,
    }
}

pub fn node_count(pattern: &Pattern) -> usize {
    match pattern {
        Pattern::Node(_, _, operands) => 1 + operands.iter().map(node_count).sum::<usize>(),
        _ => 0,
    }
}

pub fn has_symbol(pattern: &Pattern) -> bool {
    match pattern {
        Pattern::Node(_, _, operands) => operands.iter().any(has_symbol),
        _ => matches!(pattern, Pattern::Symbol { .. }),
    }
}
