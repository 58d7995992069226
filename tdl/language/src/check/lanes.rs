//! Types the operations on vectors.
//!
//! An integer goes into a lane and comes out of it as compiled code holds it: in the boolean type, if that is wider.

use super::term::{Term, converts_vectors};
use super::types::{Reading, Typer, apply, resize};
use crate::diagnostic::Checked;
use crate::source::Span;
use tdl_tables::{Expr, Op, Type};

impl Typer {
    fn container(&self, vector: Type) -> Type {
        vector.lane().as_integers().max(self.boolean)
    }

    pub(super) fn in_every_lane(&mut self, number: i128, ty: Type, span: Span) -> Checked<Expr> {
        let (lane, container) = (ty.lane().as_integers(), self.container(ty));
        self.constant(number, lane, span)?;
        let bits = Expr::Constant(container, container.wrap((number as u64 & lane.mask()) as i64));
        let integers = apply(ty.as_integers(), Op::Splat, &[bits]);
        Ok(if ty.float { apply(ty, Op::View, &[integers]) } else { integers })
    }

    /// An integer that is to go into a lane.
    pub(super) fn for_lane(&mut self, term: &Term, vector: Type, reading: Reading) -> Checked<Expr> {
        let container = self.container(vector);
        Ok(resize(
            self.bits_of(term, term.natural_type().or((!term.is_operation(Op::Lane)).then_some(container)), reading)?,
            container,
        ))
    }

    pub(super) fn on_lanes(
        &mut self,
        op: Op,
        operands: &[Term],
        known: Option<Type>,
        reading: Reading,
        span: Span,
    ) -> Checked<Expr> {
        let name = op.name();
        let from = operands[0].natural_type().filter(|_| op != Op::Splat).or(known);
        let result = if op == Op::Lane { known.or(from.map(|from| self.container(from))) } else { known };
        let (Some(from), Some(ty)) = (from, result) else {
            return self.fail(span, format!("nothing gives this a type; state one, as in `{name}<vector(i8, 16)>`"));
        };
        let is_allowed = match op {
            Op::View => from != Type::NONE,
            _ if !from.is_vector() || from.float => false,
            Op::Lane => ty == self.container(from),
            Op::Shuffle | Op::Lookup => ty == from && ty.lane() == Type::I8,
            Op::ZExtHigh | Op::SExtHigh => converts_vectors(op, from, ty),
            _ => ty == from,
        };
        if !is_allowed {
            return self.fail(span, format!("`{name}` cannot give `{ty}` from `{from}`"));
        }
        let mut values = Vec::new();
        for (place, operand) in operands.iter().enumerate() {
            values.push(match (op, place) {
                (Op::Splat, 0) | (Op::WithLane, 1) => self.for_lane(operand, ty, reading)?,
                (Op::Lane, 1) | (Op::WithLane, 2) => self.check(operand, Some(self.word), reading)?,
                (Op::Shuffle, 2..) => self.check(operand, Some(Type::I64), reading)?,
                _ => self.check(operand, Some(from), reading)?,
            });
        }
        Ok(apply(ty, op, &values))
    }
}
