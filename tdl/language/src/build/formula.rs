//! An expression that is evaluated for thousands of values. A decoder's helper functions repeat their subtrees many
//! times over, so each distinct one is computed once.

use tdl_tables::{Expr, Op, apply, truncate};

pub struct Formula {
    /// Each with the places of its operands, which come before it.
    nodes: Vec<(Expr, Vec<usize>)>,
    values: Vec<Option<u128>>,
}

impl Formula {
    /// The expression reads nothing but one operand.
    pub fn new(expr: &Expr) -> Formula {
        let mut formula = Formula { nodes: Vec::new(), values: Vec::new() };
        formula.add(expr);
        formula
    }

    fn add(&mut self, expr: &Expr) -> usize {
        self.nodes.iter().position(|node| node.0 == *expr).unwrap_or_else(|| {
            let operands = if let Expr::Apply(_, _, operands) = expr { *operands } else { &[] };
            let places = operands.iter().map(|operand| self.add(operand)).collect();
            self.nodes.push((*expr, places));
            self.nodes.len() - 1
        })
    }

    /// As [`Expr::evaluate`].
    pub fn evaluate(&mut self, operand: u32) -> Option<i64> {
        self.values.clear();
        for (expr, places) in &self.nodes {
            let value = match (*expr, &places[..]) {
                (Expr::Constant(_, value), _) => Some(i128::from(value) as u128),
                (Expr::Apply(_, Op::Select, _), &[test, if_true, if_false]) => {
                    self.values[test].and_then(|test| self.values[if test != 0 { if_true } else { if_false }])
                }
                (Expr::Apply(ty, op, [first, ..]), _) => {
                    let mut operands = [0; 4];
                    let mut slots = operands.iter_mut().zip(places);
                    let filled = slots.try_for_each(|(slot, &place)| self.values[place].map(|value| *slot = value));
                    filled.and_then(|()| apply(op, ty, first.ty(), operands))
                }
                _ => Some(operand.into()),
            };
            self.values.push(value.map(|value| truncate(expr.ty(), value)));
        }
        Some(self.nodes.last()?.0.ty().wrap((*self.values.last()?)? as i64))
    }
}
