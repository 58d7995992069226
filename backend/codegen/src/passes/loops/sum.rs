//! Linear expressions over values that a loop does not change, in arithmetic that wraps.

use crate::ir::lir::{Function, Kind, Value};
use crate::model::Builder;
use smallvec::SmallVec;
use tdl_tables::{Op, Type};

/// A constant plus multiples of values. The terms are sorted and none is zero, so equal sums compare equal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sum {
    pub ty: Type,
    pub terms: SmallVec<[(Value, i64); 4]>,
    pub constant: i64,
}

impl Sum {
    pub fn constant(ty: Type, constant: i64) -> Sum {
        Sum { ty, terms: SmallVec::new(), constant: ty.wrap(constant) }
    }

    /// A value with its constant offset taken apart, so that neighbouring addresses have the same terms.
    pub fn of(function: &mut Function, value: Value) -> Sum {
        let value = function.resolve(value);
        let (node, ty) = (function[value], function[value].ty);
        let (term, constant) = match node.kind {
            Kind::Constant(constant) => return Sum::constant(ty, constant),
            Kind::Undefined => return Sum::constant(ty, 0),
            Kind::Symbol(symbol, offset) => (function.floating(Kind::Symbol(symbol, 0), ty), offset.into()),
            Kind::Slot(slot, offset) => (function.floating(Kind::Slot(slot, 0), ty), offset.into()),
            Kind::Op(Op::Add) => match function.constant(node.operand(1)) {
                Some(constant) => (function.resolve(node.operand(0)), constant),
                None => (value, 0),
            },
            _ => (value, 0),
        };
        Sum { ty, terms: SmallVec::from_slice(&[(term, 1)]), constant }
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn is_zero(&self) -> bool {
        self.as_constant() == Some(0)
    }

    /// `self + other * times`.
    pub fn plus(&self, other: &Sum, times: i64) -> Sum {
        let mut sum = self.offset(other.constant.wrapping_mul(times));
        for &(value, factor) in &other.terms {
            let factor = factor.wrapping_mul(times);
            match sum.terms.binary_search_by_key(&value, |term| term.0) {
                Ok(at) => sum.terms[at].1 = self.ty.wrap(sum.terms[at].1.wrapping_add(factor)),
                Err(at) => sum.terms.insert(at, (value, self.ty.wrap(factor))),
            }
        }
        sum.terms.retain(|term| term.1 != 0);
        sum
    }

    pub fn times(&self, factor: i64) -> Sum {
        Sum::constant(self.ty, 0).plus(self, factor)
    }

    pub fn offset(&self, by: i64) -> Sum {
        let terms = SmallVec::from_slice(&self.terms);
        Sum { ty: self.ty, terms, constant: self.ty.wrap(self.constant.wrapping_add(by)) }
    }

    /// The constant by which `self` exceeds `other`, if they differ by no more than that.
    pub fn above(&self, other: &Sum) -> Option<i64> {
        (self.ty == other.ty && self.terms == other.terms)
            .then(|| self.ty.wrap(self.constant.wrapping_sub(other.constant)))
    }

    /// The constant that `unit` must be multiplied by to give `self`.
    pub fn ratio(&self, unit: &Sum) -> Option<i64> {
        let leading = |sum: &Sum| sum.terms.first().map_or(sum.constant, |term| term.1);
        if self.ty != unit.ty || self.terms.len() != unit.terms.len() {
            return None;
        }
        let ratio = leading(self).checked_div(leading(unit)).filter(|&ratio| ratio != 0)?;
        (unit.times(ratio) == *self).then_some(ratio)
    }

    /// How many low bits are zero in all that its terms add.
    pub fn term_alignment(&self, function: &Function) -> u32 {
        let zeros =
            |&(value, factor): &(Value, i64)| function.known(value).zeros.trailing_ones() + factor.trailing_zeros();
        self.terms.iter().map(zeros).min().unwrap_or(64)
    }

    /// Appends the nodes that compute it.
    pub fn build(&self, builder: &mut Builder) -> Value {
        let mut terms = self.terms.clone();
        // Something to subtract from comes first. The constant goes where it is free: into an address that floats, or
        // in the place of a zero.
        terms.sort_by_key(|&(value, factor)| (factor < 0, !builder.function[value].floats()));
        let constant_first =
            terms.first().is_none_or(|&(value, factor)| factor < 0 || builder.function[value].floats());
        let mut total = constant_first.then(|| builder.constant(self.ty, self.constant));
        for (value, factor) in terms {
            let scaled = builder.with_constant(Op::Mul, value, factor.wrapping_abs());
            let op = if factor < 0 { Op::Sub } else { Op::Add };
            total = Some(total.map_or(scaled, |total| builder.binary(op, total, scaled)));
        }
        let total = total.expect("there is a term or a constant");
        if constant_first { total } else { builder.with_constant(Op::Add, total, self.constant) }
    }
}
