//! Appends nodes to a function, simplifying each as it comes, so that no pass need care for trivial cases.

mod conditions;
#[cfg(test)]
mod identities;
mod simplify;

use crate::ir::lir::{Block, Extension, Function, Kind, Known, Memory, Node, SlotId, Terminator, Value, low_mask};
use crate::model::Model;
use tdl_tables::{Op, Type};
use tdlc_machine::SymbolId;

pub struct Builder<'a> {
    pub function: &'a mut Function,
    pub model: &'a Model,
    /// Where nodes go: at the end of its list.
    pub block: Block,
    /// The place in the input that new nodes are given.
    pub source: u32,
    /// Set once operations that the target lacks have been, or are being, expanded: simplification then makes none.
    pub native_only: bool,
}

impl<'a> Builder<'a> {
    pub fn new(function: &'a mut Function, model: &'a Model) -> Builder<'a> {
        Builder { source: function.source, function, model, block: Block(0), native_only: false }
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.function[value].ty
    }

    /// `value` is wrapped to the type.
    pub fn constant(&mut self, ty: Type, value: i64) -> Value {
        self.function.floating(Kind::Constant(ty.wrap(value)), ty)
    }

    pub fn symbol(&mut self, symbol: SymbolId, offset: i32) -> Value {
        self.function.floating(Kind::Symbol(symbol, offset), self.model.word)
    }

    pub fn slot(&mut self, slot: SlotId, offset: i32) -> Value {
        self.function.floating(Kind::Slot(slot, offset), self.model.word)
    }

    pub fn undefined(&mut self, ty: Type) -> Value {
        self.function.floating(Kind::Undefined, ty)
    }

    /// Appends a node as it is.
    #[inline]
    pub fn push(&mut self, kind: Kind, ty: Type, operands: &[Value]) -> Value {
        let mut node = Node::new(kind, ty, operands);
        (node.block, node.source) = (self.block, self.source);
        let value = self.function.add_node(node);
        self.function[self.block].nodes.push(value);
        value
    }

    /// A pure operation with one result, of type `ty`.
    pub fn op(&mut self, op: Op, ty: Type, operands: &[Value]) -> Value {
        let mut node = Node::new(Kind::Op(op), ty, operands);
        self.canonicalise(&mut node);
        self.simplify(&node).unwrap_or_else(|| self.push(node.kind, ty, node.operands()))
    }

    /// An operation on two values of one type: arithmetic, or a comparison.
    pub fn binary(&mut self, op: Op, left: Value, right: Value) -> Value {
        let ty = if op.is_comparison() { self.model.boolean } else { self.ty(left) };
        self.op(op, ty, &[left, right])
    }

    pub fn with_constant(&mut self, op: Op, left: Value, right: i64) -> Value {
        let right = self.constant(self.ty(left), right);
        self.binary(op, left, right)
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.op(Op::Select, self.ty(if_true), &[condition, if_true, if_false])
    }

    /// The low and the high result, each of type `ty`, of an operation that has two.
    pub fn pair(&mut self, op: Op, ty: Type, operands: &[Value]) -> (Value, Value) {
        let mut node = Node::new(Kind::Op(op), ty, operands);
        self.canonicalise(&mut node);
        self.simplify_pair(&node).unwrap_or_else(|| {
            let low = self.push(node.kind, ty, node.operands());
            (low, self.push(Kind::Result(1), ty, &[low]))
        })
    }

    /// `value` with all but its low `bits` cleared, or filled with the sign; itself if they are known to be.
    pub fn extend(&mut self, value: Value, bits: u8, signed: bool) -> Value {
        let ty = self.ty(value);
        match (signed, bits) {
            _ if bits >= ty.bits => value,
            (false, _) => self.with_constant(Op::And, value, Type::int(bits).mask() as i64),
            (true, _) if self.known(value).sign_bits + bits > ty.bits => value,
            (true, 8) if self.may_make(Op::SExt8, ty, ty) => self.op(Op::SExt8, ty, &[value]),
            (true, 16) if self.may_make(Op::SExt16, ty, ty) => self.op(Op::SExt16, ty, &[value]),
            (true, _) => {
                let raised = self.with_constant(Op::Shl, value, (ty.bits - bits).into());
                self.with_constant(Op::AShr, raised, (ty.bits - bits).into())
            }
        }
    }

    /// A narrow load whose upper bits do not matter should be unsigned; a later sign extension folds into it.
    pub fn load(&mut self, op: Op, ty: Type, address: Value, memory: Memory) -> Value {
        self.push(Kind::Memory(op, memory), ty, &[address])
    }

    pub fn store(&mut self, op: Op, value: Value, address: Value, memory: Memory) {
        self.push(Kind::Memory(op, memory), Type::NONE, &[value, address]);
    }

    /// A phi with no inputs yet. The block must hold nothing but phis so far.
    pub fn phi(&mut self, ty: Type) -> Value {
        self.function.phis.push(Vec::new());
        self.push(Kind::Phi(self.function.phis.len() as u32 - 1), ty, &[])
    }

    /// Records a promise about a parameter, a call's result or a load that was just made.
    pub fn promise(&mut self, value: Value, extension: Extension) {
        self.function[value].extension = extension;
        self.function.update_known(value);
    }

    /// What is known of an integer's bits.
    pub fn known(&self, value: Value) -> Known {
        self.function.known(value)
    }

    pub fn terminate(&mut self, terminator: Terminator) {
        let block = &mut self.function.blocks[self.block.index()];
        (block.terminator, block.source) = (terminator, self.source);
    }
}
