//! What the tables charge for the pieces that a loop's addresses and counters are made of.

use crate::ir::lir::{Function, Kind, Value};
use crate::model::{Fit, Model};
use tdl_tables::{Op, OperandKind, Reg, RegSet, Shift, Signature, Type};

/// The share of the wait for an address that scheduling is expected to leave unfilled.
const EXPOSED_WAIT: f32 = 0.5;

/// A load or a store, with the type of its value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Access(pub Op, pub Type);

impl Access {
    /// The access that a node is, and its address.
    pub fn of(function: &Function, value: Value) -> Option<(Access, Value)> {
        let node = &function[value];
        let (Kind::Memory(op, _), &[.., address]) = (node.kind, node.operands()) else { return None };
        let ty = if op.is_store() { function[node.operand(0)].ty } else { node.ty };
        Some((Access(op, ty), function.resolve(address)))
    }

    pub fn bytes(self) -> i64 {
        self.0.access_bytes(self.1).into()
    }
}

/// All in the unit of [`Model::plain_cost`].
#[derive(Clone, Copy)]
pub struct Prices<'a>(pub &'a Model);

impl Prices<'_> {
    pub fn plain(self) -> f32 {
        self.0.plain_cost() as f32
    }

    /// Registers to try an access on: the value's, the base and the index. They are among those with short forms.
    fn registers(self, ty: Type) -> [Reg; 3] {
        let nth = |ty: Type, index: usize| {
            let order = &self.0.class(ty).order;
            order[index % order.len()]
        };
        [nth(ty, 0), nth(self.0.word, 1), nth(self.0.word, 2)]
    }

    fn of_fit(self, fit: Fit) -> f32 {
        self.0.cost(fit.bytes, self.0.info(fit.inst.instruction).cycles) as f32
    }

    /// What an access is likely to wait for an address that has just been computed.
    pub fn address_wait(self) -> f32 {
        let Some(pipeline) = self.0.pipeline else { return 0.0 };
        f32::from(pipeline.address_delay() * pipeline.issue_width) * self.0.per_cycle as f32 * EXPOSED_WAIT
    }

    /// An access at a base and an offset, if one instruction does that.
    pub fn direct(self, Access(op, ty): Access, offset: i64) -> Option<f32> {
        let [value, base, _] = self.registers(ty);
        self.0.access(op, ty, value, base, offset, RegSet::EMPTY).map(|fit| self.of_fit(fit))
    }

    /// The same by any means.
    pub fn at_offset(self, access: Access, offset: i64) -> f32 {
        self.direct(access, offset).unwrap_or_else(|| {
            let added = self.direct(access, 0).map(|cost| cost + self.with_constant(Op::Add, self.0.word, offset));
            let indexed = self.indexed(access, 1).map(|cost| cost + self.0.constant_cost(self.0.word, offset) as f32);
            added.into_iter().chain(indexed).reduce(f32::min).unwrap_or(4.0 * self.plain())
        })
    }

    /// An access at a base plus `scale` times an index, if the description has that mode for this access.
    pub fn indexed(self, Access(op, ty): Access, scale: i64) -> Option<f32> {
        let shift = (scale > 0 && scale.count_ones() == 1).then(|| scale.ilog2())?;
        let ([value, base, index], target) = (self.registers(ty), self.0.target);
        let shapes =
            self.0.roles.accesses.iter().filter(|shape| shape.access.index.is_some() && shape.performs(op, ty));
        let candidates = shapes.filter_map(|shape| {
            let operand =
                shape.access.index.filter(|_| shape.access.update.is_none() && shape.access.second.is_none())?;
            let kind = target[shape.instruction].operands[usize::from(operand.register)].kind;
            let mut inst = shape.make(value, base, 0)?;
            inst.operands[usize::from(operand.register)] = index.0.into();
            match operand.shift {
                Shift::Fixed(fixed) => (u32::from(fixed) == shift).then_some(())?,
                Shift::Operand(amount) => inst.operands[usize::from(amount)] = shift.into(),
            }
            matches!(kind, OperandKind::Input(class) if target[class].ty == self.0.word).then_some(inst)
        });
        self.0.smallest(candidates, RegSet::EMPTY).map(|fit| self.of_fit(fit))
    }

    /// What it adds to an access to move its base by `step`, `before` or after it, if one instruction does both.
    pub fn update(self, access: Access, step: i64, before: bool) -> Option<f32> {
        let (Access(op, ty), model) = (access, self.0);
        let [value, base, _] = self.registers(ty);
        let shapes = model.roles.accesses.iter().filter(|shape| {
            shape.access.update.is_some_and(|update| update.before == before)
                && shape.access.second.is_none()
                && shape.access.index.is_none()
                && shape.performs(op, ty)
        });
        let single = model.smallest(shapes.filter_map(|shape| shape.make(value, base, step)), RegSet::EMPTY);
        let by_list = || {
            let mut lists = model.roles.multiples.iter().filter(|_| matches!(op, Op::Load | Op::Store));
            lists.any(|&(id, multiple)| {
                let kind = model.target[id].operands[usize::from(multiple.list)].kind;
                (multiple.store, multiple.below) == (op.is_store(), before)
                    && step == if before { -access.bytes() } else { access.bytes() }
                    && matches!(multiple.update, Some(tdl_tables::Base::Operand(_)))
                    && matches!(kind, OperandKind::List(class) if model.target[class].ty == ty)
            })
        };
        let alone = || self.at_offset(access, if before { step } else { 0 });
        let single = single.map(|fit| (self.of_fit(fit) - alone()).max(0.0));
        if single != Some(0.0) && by_list() { Some(0.0) } else { single }
    }

    pub fn operation(self, op: Op, ty: Type) -> f32 {
        self.0.operation_cost(Signature { op, result: ty, operand: ty }) as f32
    }

    pub fn with_constant(self, op: Op, ty: Type, constant: i64) -> f32 {
        match (op, constant) {
            (Op::Add, 0) | (Op::Mul, 1) => 0.0,
            (Op::Mul, 1..) if constant.count_ones() == 1 => self.with_constant(Op::Shl, ty, constant.ilog2().into()),
            (Op::Mul, -1) => self.plain(),
            _ => self.0.cost_with_constant(op, ty, constant) as f32,
        }
    }

    /// What it takes to have a value that floats in a register. Any other is there already.
    pub fn leaf(self, function: &Function, value: Value) -> f32 {
        match function[value].kind {
            Kind::Constant(constant) => self.0.constant_cost(function[value].ty, constant) as f32,
            Kind::Symbol(symbol, offset) => self.0.leaf_cost(self.0.word, (Some(symbol), offset.into())) as f32,
            Kind::Slot(..) => self.plain(),
            _ => 0.0,
        }
    }

    /// An exit test for equality with a constant or a register, and whether it holds a register through the loop.
    /// `fresh` says that an addition just before it made the value, so that flags may hold the answer.
    pub fn test(self, ty: Type, bound: Option<i64>, fresh: bool) -> (f32, bool) {
        let registers = self.operation(Op::Ne, ty);
        match bound {
            Some(0) if fresh && !self.0.flags.is_empty() => (0.0, false),
            Some(constant) => {
                let cost = self.with_constant(Op::Ne, ty, constant);
                if cost < registers + self.plain() / 2.0 { (cost, false) } else { (registers, true) }
            }
            None => (registers, true),
        }
    }
}
