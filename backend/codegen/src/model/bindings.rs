//! Matches constants against the leaves of a pattern, solving for the variables in them.

use super::Test;
use tdl_tables::{Expr, MAX_VARIABLES, Op, Rule, Type};
use tdlc_machine::SymbolId;

/// The constants that a match has bound. A symbol variable holds the offset.
#[derive(Clone, Copy, Default)]
pub struct Bindings {
    pub values: [i64; MAX_VARIABLES],
    pub bound: u16,
    pub symbols: [Option<(u8, SymbolId)>; 2],
}

impl Bindings {
    #[inline]
    pub fn satisfy(&self, rule: &Rule) -> bool {
        rule.guard.as_ref().is_none_or(|guard| guard.evaluate(&self.values).is_some_and(|holds| holds != 0))
    }

    /// Matches a constant against a leaf of a pattern.
    #[inline]
    pub fn take_constant(&mut self, test: Test, ty: Type, constant: i64) -> bool {
        match test {
            Test::Constant(wanted, value) => wanted == ty && value == constant,
            Test::Immediate(&Expr::Operand(wanted, variable)) if self.bound >> variable & 1 == 0 => {
                self.bind(variable, constant);
                wanted == ty
            }
            Test::Immediate(expression) => {
                expression.ty() == ty
                    && self.solve(expression, constant).is_some()
                    && expression.evaluate(&self.values) == Some(constant)
            }
            _ => false,
        }
    }

    #[inline]
    /// Fails for a third symbol, and for a variable that already stands for another address.
    pub fn take_symbol(&mut self, variable: u8, symbol: SymbolId, offset: i32) -> bool {
        if let Some(earlier) = self.symbol(variable) {
            return earlier == symbol && self.values[usize::from(variable)] == offset.into();
        }
        self.bind(variable, offset.into());
        self.symbols.iter_mut().find(|free| free.is_none()).map(|free| *free = Some((variable, symbol))).is_some()
    }

    pub fn symbol(&self, variable: u8) -> Option<SymbolId> {
        self.symbols.iter().flatten().find(|bound| bound.0 == variable).map(|bound| bound.1)
    }

    #[inline]
    pub fn bind(&mut self, variable: u8, value: i64) {
        self.values[usize::from(variable)] = value;
        self.bound |= 1 << variable;
    }

    fn is_bound(&self, expression: &Expr) -> bool {
        match *expression {
            Expr::Operand(_, variable) => self.bound >> variable & 1 != 0,
            Expr::Apply(_, _, operands) => operands.iter().all(|operand| self.is_bound(operand)),
            _ => true,
        }
    }

    /// Binds the expression's free variable to the value that could make it equal `goal`. The caller checks.
    fn solve(&mut self, expression: &Expr, goal: i64) -> Option<()> {
        if self.is_bound(expression) {
            return Some(());
        }
        let (ty, op, operands) = match *expression {
            Expr::Operand(ty, variable) => {
                self.bind(variable, ty.wrap(goal));
                return Some(());
            }
            Expr::Apply(ty, op, operands) => (ty, op, operands),
            _ => return None,
        };
        let unsigned = goal as u64 & ty.mask();
        let [left, right] = operands else {
            return self.solve(operands.first()?, if op == Op::ZExt { unsigned as i64 } else { goal });
        };
        let on_left = !self.is_bound(left);
        let (free, known) = if on_left { (left, right) } else { (right, left) };
        let known = known.evaluate(&self.values)?;
        let goal = match (op, on_left) {
            (Op::Add, _) => goal.wrapping_sub(known),
            (Op::Sub, true) => goal.wrapping_add(known),
            (Op::Sub, false) => known.wrapping_sub(goal),
            (Op::Xor, _) => goal ^ known,
            (Op::Mul, _) => goal.checked_div(known)?,
            // The bits shifted out are zeros if they came from a zero extension, and copies of the sign otherwise.
            (Op::Shl, true) if matches!(free, Expr::Apply(_, Op::ZExt, _)) => {
                unsigned.checked_shr(known as u32)? as i64
            }
            (Op::Shl, true) if goal < 0 && ty.bits < 64 && known >= 16 => unsigned.checked_shr(known as u32)? as i64,
            (Op::Shl, true) => goal.checked_shr(known as u32)?,
            (Op::Shl, false) => {
                i64::from(goal.trailing_zeros().min(ty.bits.into())) - i64::from(known.trailing_zeros())
            }
            (Op::LShr | Op::AShr, true) => goal.checked_shl(known as u32)?,
            (Op::LShr, false) => {
                i64::from(unsigned.leading_zeros()) - i64::from((known as u64 & ty.mask()).leading_zeros())
            }
            (Op::And | Op::Or, _) => goal,
            _ => return None,
        };
        self.solve(free, free.ty().wrap(goal))
    }
}
