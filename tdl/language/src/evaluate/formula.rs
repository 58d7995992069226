//! An expression that is evaluated for thousands of values. A decoder's helper functions repeat their subtrees many
//! times over, so each distinct one is computed once, for a batch of values at a time.

use tdl_tables::{Expr, Op, apply, truncate};

const BATCH: usize = u64::BITS as usize;

pub struct Formula {
    /// Each with the places of its operands, which come before it.
    nodes: Vec<(Expr, Vec<usize>)>,
}

impl Formula {
    /// The expression reads nothing but one operand.
    pub fn new(expr: &Expr) -> Formula {
        let mut formula = Formula { nodes: Vec::new() };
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

    /// Visits each of the operands for which it has a value, with that value as [`Expr::evaluate`] gives it.
    pub fn evaluate_each(&self, operands: &[u32], mut visit: impl FnMut(u32, i64)) {
        let mut columns = vec![Column { values: [0; BATCH], defined: 0 }; self.nodes.len()];
        for batch in operands.chunks(BATCH) {
            for (index, (expr, places)) in self.nodes.iter().enumerate() {
                let (earlier, rest) = columns.split_at_mut(index);
                let input = |position: usize| &earlier[places[position.min(places.len() - 1)]];
                let (column, ty) = (&mut rest[0], expr.ty());
                match *expr {
                    Expr::Constant(..) if column.defined != 0 => {}
                    Expr::Constant(_, value) => {
                        column.fill(u64::MAX, |_| Some(truncate(ty, i128::from(value) as u128)))
                    }
                    Expr::Apply(_, Op::Select, [_, _, _]) => column.fill(input(0).defined, |row| {
                        let chosen = input(if input(0).values[row] != 0 { 1 } else { 2 });
                        (chosen.defined >> row & 1 != 0).then_some(chosen.values[row])
                    }),
                    Expr::Apply(_, op, [first, ..]) => {
                        let (from, inputs) = (first.ty(), [0, 1, 2, 3].map(input));
                        let defined = inputs.iter().fold(u64::MAX, |all, input| all & input.defined);
                        let [a, b, c, d] = inputs.map(|input| &input.values);
                        column.fill(defined, |row| apply(op, ty, from, [a[row], b[row], c[row], d[row]]));
                    }
                    _ => column.fill(u64::MAX, |row| batch.get(row).map(|&operand| truncate(ty, operand.into()))),
                }
            }
            let (Some(last), Some((expr, _))) = (columns.last(), self.nodes.last()) else { return };
            for (row, &operand) in batch.iter().enumerate().filter(|(row, _)| last.defined >> row & 1 != 0) {
                visit(operand, expr.ty().wrap(last.values[row] as i64));
            }
        }
    }
}

/// A subtree's values for a batch of operands, and the mask of those that it has.
#[derive(Clone)]
struct Column {
    values: [u128; BATCH],
    defined: u64,
}

impl Column {
    #[inline]
    fn fill(&mut self, defined: u64, value: impl Fn(usize) -> Option<u128>) {
        self.defined = defined;
        for row in 0..BATCH {
            match value(row) {
                Some(value) => self.values[row] = value,
                None => self.defined &= !(1 << row),
            }
        }
    }
}
