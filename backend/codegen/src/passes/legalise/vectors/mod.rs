//! Keeps vectors in registers, where the target has instructions for them.
//!
//! To the rest of legalisation a vector is always its lanes. An operation that the target has *gathers* the lanes of
//! its operands into registers, and *scatters* its result into nodes that each take one lane out. Those remember where
//! they came from, so the next operation finds the register again, and they are dropped unless a scalar needs them.
//! Shuffles, insertions and aggregates therefore only reorder lists, and a chain of them is gathered as one:
//!
//! ```text
//!   c = add a, b                       v = add A, B        c = [lane(v, 0), lane(v, 1), lane(v, 2), lane(v, 3)]
//!   d = shufflevector c, <1, 0, 3, 2>                      d = [c1, c0, c3, c2]
//!   e = udiv d, d                      four divisions of those lanes, for want of a rule
//!   store d                            store shuffle(v)
//! ```
//!
//! A vector that is longer than a register takes several, and a shorter one the first lanes of one. Whatever gives
//! `None` here has left only unused nodes, and is then done lane by lane.

mod gather;
mod memory;
mod named;
mod operations;
mod permute;
mod translate;

use super::emitter::{Emitter, Origin, Scalar, Vector};
use crate::ir::lir::{Kind, Value};
use tdl_tables::{Op, Type};

impl Emitter<'_> {
    /// The type of a register of such lanes, if they can be moved in and out of it.
    pub fn vector_type(&self, lane: Scalar) -> Option<Type> {
        let carrier = self.model.carrier?;
        let is_plain = lane.bits.is_power_of_two() && (8..carrier.bits.into()).contains(&lane.bits);
        (is_plain && self.shape(lane).1 == 1 && (!lane.float || lane.bits >= 32 && self.is_hard(lane))).then_some(())?;
        let ty = Type::vector(lane.in_tables(), carrier.bits);
        (!carrier.float || self.moves_lanes(ty.as_integers())).then_some(ty)
    }

    /// Whether rules take the lanes of this type in and out. In an integer register, shifts do otherwise.
    fn moves_lanes(&self, ty: Type) -> bool {
        let container = self.container(ty);
        [(Op::Splat, ty, container), (Op::Lane, container, ty), (Op::WithLane, ty, ty)]
            .iter()
            .all(|&(op, result, operand)| self.model.has_on_lanes(op, result, operand))
    }

    fn container(&self, ty: Type) -> Type {
        self.shape(Scalar::int(ty.lane().bits.into())).0
    }

    fn carrier(&self) -> Type {
        self.model.carrier.expect("only a target with vectors has any")
    }

    fn integers(&self, lane_bytes: u8) -> Type {
        Type::vector(Type::int(8 * lane_bytes), self.carrier().bits)
    }

    /// An operation on vectors as it is, unless the block has it already.
    pub fn on_vectors(&mut self, op: Op, ty: Type, operands: &[Value]) -> Value {
        let key = (self.build.block, op, ty, operands.into());
        *self.vectors.made.entry(key).or_insert_with(|| self.build.push(Kind::Lanes(op), ty, operands))
    }

    /// A register without the views of it.
    fn underlying(&self, register: Value) -> Value {
        let node = &self.build.function[register];
        let is_view = node.kind == Kind::Lanes(Op::View) && self.build.ty(node.operand(0)).bits == node.ty.bits;
        if is_view { node.operand(0) } else { register }
    }

    /// A register as a vector of another type, or as a scalar that lives in its first lane; or such a scalar as a vector.
    pub fn view(&mut self, value: Value, ty: Type) -> Value {
        let (value, bytes) = (self.underlying(value), self.integers(1));
        let own = self.build.ty(value);
        match self.splat_constant(value) {
            _ if own == ty => value,
            // Patterns have a zero at the type of its operation.
            Some(0) if ty.is_vector() && !ty.float => self.splat(ty, 0),
            _ if ty != bytes && (own.bits < ty.bits || !own.is_vector() && !ty.is_vector()) => {
                let whole = self.on_vectors(Op::View, bytes, &[value]);
                self.on_vectors(Op::View, ty, &[whole])
            }
            _ => self.on_vectors(Op::View, ty, &[value]),
        }
    }

    /// A vector with one constant in every lane.
    fn splat(&mut self, ty: Type, constant: u64) -> Value {
        if !self.moves_lanes(ty) {
            let whole = self.carrier();
            let bits = self.build.constant(whole, (whole.mask() / ty.lane().mask() * constant) as i64);
            return self.view(bits, ty);
        }
        let lane = self.build.constant(self.container(ty), constant as i64);
        self.on_vectors(Op::Splat, ty, &[lane])
    }

    /// The constant in every lane of a register, if it was made so.
    fn splat_constant(&self, register: Value) -> Option<u64> {
        let node = &self.build.function[self.underlying(register)];
        (node.kind == Kind::Lanes(Op::Splat)).then_some(())?;
        Some(self.build.function.constant(node.operand(0))? as u64 & node.ty.lane().mask())
    }

    fn lane_index(&mut self, index: u8) -> Value {
        self.build.constant(self.word, index.into())
    }
}
