//! Stores only the part of a value that changes between its load and its store.

use super::runs::Merger;
use crate::ir::lir::{Access, Kind, Memory, Value, low_mask};
use crate::model::Builder;
use smallvec::SmallVec;
use tdl_tables::{Op, Type};

/// How many operations may lie between the load and the store.
const MAX_STEPS: usize = 3;

/// The second operand of an operation on the loaded value: `value << shift & mask`, or with no value the mask.
#[derive(Clone, Copy)]
struct Operand {
    value: Option<Value>,
    shift: i64,
    mask: i64,
}

type Steps = SmallVec<[(Op, Operand); MAX_STEPS]>;

impl Merger<'_> {
    pub fn narrow_stores(&mut self) {
        for index in 0..self.accesses.len() {
            let access = *self.at(index);
            if access.op.is_store() && access.bytes() > 1 && !self.done[access.node.index()] {
                self.narrow(index, access);
            }
        }
    }

    fn narrow(&mut self, index: usize, store: Access) -> Option<()> {
        let (load, steps, changed) = self.changes(store)?;
        let (loaded, ty, model) = (*self.at(load), store.ty, self.build.model);
        let is_same_place = (loaded.base, loaded.offset, loaded.bytes()) == (store.base, store.offset, store.bytes());
        (is_same_place && changed != 0 && self.can_sink(load, index, &[])).then_some(())?;
        let start = |bytes: u32| changed.trailing_zeros() / (8 * bytes) * bytes;
        let bytes = [1, 2, 4].into_iter().find(|&bytes| changed >> (8 * start(bytes)) <= low_mask(8 * bytes))?;
        let (bits, field) = (8 * i64::from(start(bytes)), low_mask(8 * bytes) as i64);
        let (read, write) = (self.operation(false, bytes, ty)?, self.operation(true, bytes, ty)?);
        (bytes < store.bytes() && steps.iter().all(|step| step.1.value.is_none() || step.1.shift >= bits))
            .then_some(())?;

        let lowered = |&(op, Operand { value, shift, mask }): &(Op, Operand)| {
            let (low, filled) = (mask >> bits & field, mask >> bits | !field);
            let user = if value.is_some() { Op::And } else { op };
            let cost =
                |&mask: &i64| if user == Op::And && mask == -1 { 0 } else { model.cost_with_constant(user, ty, mask) };
            let mask = [low, filled].into_iter().min_by_key(cost).unwrap_or(low);
            (op, Operand { value, shift: if value.is_some() { shift - bits } else { 0 }, mask })
        };
        let mut narrowed: Steps = steps.iter().map(lowered).collect();
        let is_cleared =
            matches!(narrowed[..], [(Op::And, Operand { value: None, mask, .. }), ..] if mask & field == 0);
        narrowed.drain(..usize::from(is_cleared));
        let moved = if model.target.big_endian { store.bytes() - bytes - start(bytes) } else { start(bytes) };
        let at = |op: Op| self.access_cost(Access { op, offset: store.offset.wrapping_add(moved.into()), ..store });
        let before = self.access_cost(loaded) + self.access_cost(store) + self.cost_of(&steps, ty);
        (at(write) + if is_cleared { 0 } else { at(read) } + self.cost_of(&narrowed, ty) < before).then_some(())?;

        let address = self.address(index);
        let memory = Memory { align_log2: store.memory.align_log2.min(bytes.ilog2() as u8), ..store.memory };
        self.before(store.node, |build| {
            let address = build.with_constant(Op::Add, address, moved.into());
            let old = if is_cleared { build.constant(ty, 0) } else { build.load(read, ty, address, memory) };
            let new = narrowed.iter().fold(old, |value, &(op, operand)| {
                let operand = operand.make(build, ty);
                build.binary(op, value, operand)
            });
            build.store(write, new, address, memory);
        });
        self.done[store.node.index()] = true;
        Some(())
    }

    /// The load that a stored value comes from, the operations on the way, and the bits that they may change.
    fn changes(&self, store: Access) -> Option<(usize, Steps, u64)> {
        let function = &*self.build.function;
        let (mut value, mut steps, mut changed) = (function.resolve(function[store.node].operand(0)), Steps::new(), 0);
        while steps.len() < MAX_STEPS && self.is_own(value) {
            let Kind::Op(op @ (Op::And | Op::Or | Op::Xor)) = function[value].kind else { break };
            let (left, right) = self.build.matching(value, op)?;
            let may_be_set = |side: Value| self.build.known(side).max(store.ty);
            let is_swapped = op != Op::And
                && !function[right].floats()
                && may_be_set(left).count_ones() < may_be_set(right).count_ones();
            let (kept, other) = if is_swapped { (right, left) } else { (left, right) };
            changed |= if op == Op::And { !self.build.known(other).ones } else { may_be_set(other) };
            steps.insert(0, (op, self.operand(other)));
            value = kept;
        }
        Some((self.lone_load(value)?, steps, changed & low_mask(8 * store.bytes())))
    }

    fn operand(&self, value: Value) -> Operand {
        if let Some(mask) = self.build.function.constant(value) {
            return Operand { value: None, shift: 0, mask };
        }
        let part = |value: Value, op: Op| self.build.matching_constant(value, op).filter(|_| self.is_own(value));
        let (value, mask) = part(value, Op::And).unwrap_or((value, -1));
        let (value, shift) = part(value, Op::Shl).unwrap_or((value, 0));
        Operand { value: Some(value), shift, mask }
    }

    fn cost_of(&self, steps: &Steps, ty: Type) -> u32 {
        let model = self.build.model;
        let cost = |&(op, Operand { value, shift, mask }): &(Op, Operand)| match value {
            None => model.cost_with_constant(op, ty, mask),
            Some(_) if mask == -1 => model.plain_cost() * (1 + u32::from(shift != 0)),
            Some(_) => model.plain_cost() * (1 + u32::from(shift != 0)) + model.cost_with_constant(Op::And, ty, mask),
        };
        steps.iter().map(cost).sum()
    }
}

impl Operand {
    fn make(self, build: &mut Builder, ty: Type) -> Value {
        let Some(value) = self.value else { return build.constant(ty, self.mask) };
        let shifted = build.with_constant(Op::Shl, value, self.shift);
        build.with_constant(Op::And, shifted, self.mask)
    }
}
