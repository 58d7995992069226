//! Where a load or a store goes: a base, and a constant distance from it.

use super::{Function, Kind, Memory, SlotId, Value};
use tdl_tables::{Op, Type};
use tdlc_machine::SymbolId;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Base {
    Value(Value),
    Symbol(SymbolId),
    Slot(SlotId),
    Absolute,
}

#[derive(Clone, Copy)]
pub struct Access {
    pub node: Value,
    pub op: Op,
    /// Of the value that is loaded or stored.
    pub ty: Type,
    pub memory: Memory,
    pub base: Base,
    pub offset: i64,
}

impl Access {
    #[inline]
    pub fn bytes(&self) -> u32 {
        self.op.access_bytes(self.ty)
    }

    /// Whether another begins where this one ends.
    #[inline]
    pub fn is_just_below(&self, other: &Access) -> bool {
        self.base == other.base && other.offset.wrapping_sub(self.offset) == self.bytes().into()
    }

    /// Whether the two must keep their order.
    pub fn conflicts_with(&self, other: &Access) -> bool {
        /// Offsets further apart than this may meet by wrapping round the smallest address space.
        const NEAR: i64 = 1 << 15;
        if self.memory.volatile || other.memory.volatile {
            return true;
        }
        let distance = other.offset.wrapping_sub(self.offset);
        let may_overlap = match (self.base, other.base) {
            (own, others) if own == others => {
                (1 - i64::from(other.bytes())..self.bytes().into()).contains(&distance)
                    || !(-NEAR..NEAR).contains(&distance)
            }
            (Base::Slot(_), Base::Slot(_) | Base::Symbol(_)) | (Base::Symbol(_), Base::Slot(_)) => false,
            _ => true,
        };
        may_overlap && (self.op.is_store() || other.op.is_store())
    }
}

impl Function {
    /// What a node loads or stores.
    #[inline]
    pub fn access(&self, node: Value) -> Option<Access> {
        let (Kind::Memory(op, memory), &[.., address]) = (self[node].kind, self[node].operands()) else { return None };
        let ty = self[if op.is_store() { self[node].operand(0) } else { node }].ty;
        let (base, offset) = self.base_of(address);
        Some(Access { node, op, ty, memory, base, offset })
    }

    /// An address as a base and a constant distance from it.
    #[inline]
    pub fn base_of(&self, address: Value) -> (Base, i64) {
        let address = self.resolve(address);
        match self[address].kind {
            Kind::Slot(slot, offset) => (Base::Slot(slot), offset.into()),
            Kind::Symbol(symbol, offset) => (Base::Symbol(symbol), offset.into()),
            Kind::Constant(constant) => (Base::Absolute, constant),
            Kind::Op(Op::Add) => match self.constant(self.resolve(self[address].operand(1))) {
                Some(offset) => (Base::Value(self.resolve(self[address].operand(0))), offset),
                None => (Base::Value(address), 0),
            },
            _ => (Base::Value(address), 0),
        }
    }
}
