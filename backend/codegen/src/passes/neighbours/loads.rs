//! Merges the loads among the terms of a tree of `or` or of `and`: parts of one number, or fields that are compared.

use super::runs::{Merger, Run};
use crate::ir::lir::{Kind, Value};
use smallvec::SmallVec;
use tdl_tables::Op;

/// A tree is taken apart no further than this.
const MAX_TERMS: usize = 16;

#[derive(Clone, Copy)]
struct Term {
    value: Value,
    load: usize,
    role: Role,
}

#[derive(Clone, Copy)]
enum Role {
    /// The load stands at this byte of the term, and the rest is zero.
    Part(u32),
    ComparedWith(Value),
}

impl Merger<'_> {
    pub fn merge_terms(&mut self, root: Value, op: Op) {
        if self.done[root.index()] {
            return;
        }
        let (mut values, mut terms) = (self.leaves(root, op), SmallVec::<[Term; 8]>::new());
        values.retain(|value| self.term(*value, op).map(|term| terms.push(term)).is_none());
        terms.sort_unstable_by_key(|term| self.key(term.load));
        let (mut rest, count) = (&terms[..], values.len() + terms.len());
        while let Some(first) = rest.first() {
            let runs = self.runs(rest.iter().map(|term| term.load));
            let merged = runs.iter().find_map(|run| Some((run.len(), self.merged(root, op, run, &rest[..run.len()])?)));
            let (length, value) = merged.unwrap_or((1, first.value));
            values.push(value);
            rest = &rest[length..];
        }
        if values.len() < count {
            let whole = self.before(root, |build| values.into_iter().reduce(|all, next| build.binary(op, all, next)));
            self.build.function.replace(root, whole.expect("a tree has a term"));
        }
    }

    fn leaves(&mut self, root: Value, op: Op) -> SmallVec<[Value; 8]> {
        let (mut leaves, mut pending) = (SmallVec::new(), SmallVec::<[Value; 8]>::from_slice(&[root]));
        while let Some(value) = pending.pop() {
            let is_inner = value == root || self.is_own(value) && leaves.len() + pending.len() < MAX_TERMS;
            match self.build.matching(value, op).filter(|_| is_inner && value.index() < self.done.len()) {
                Some((left, right)) => {
                    self.done[value.index()] = true;
                    pending.extend([right, left]);
                }
                None => leaves.push(value),
            }
        }
        leaves
    }

    /// Whether a node goes with its one user.
    pub fn is_own(&self, value: Value) -> bool {
        self.uses.of(value) == 1 && self.build.function[value].block == self.build.block
    }

    fn term(&self, value: Value, op: Op) -> Option<Term> {
        if let Some((left, right)) = self.build.matching(value, test_under(op)) {
            let load = self.unsigned_load(left).filter(|_| self.is_own(value))?;
            return Some(Term { value, load, role: Role::ComparedWith(right) });
        }
        let (load, start) = self.part(value).filter(|_| op == Op::Or)?;
        Some(Term { value, load, role: Role::Part(start) })
    }

    pub fn unsigned_load(&self, value: Value) -> Option<usize> {
        self.lone_load(value).filter(|&load| !matches!(self.at(load).op, Op::LoadS8 | Op::LoadS16 | Op::LoadS32))
    }

    fn part(&self, value: Value) -> Option<(usize, u32)> {
        let (mut inner, mut start) = (value, 0);
        if let Some((shifted, bits @ 0..64)) = self.build.matching_constant(value, Op::Shl) {
            (inner, start) = (self.is_own(value) && bits % 8 == 0).then_some((shifted, bits as u32 / 8))?;
        }
        if self.build.function[inner].kind == Kind::Op(Op::ZExt) && self.is_own(inner) {
            inner = self.build.function[inner].operand(0);
        }
        let load = self.unsigned_load(inner)?;
        (start + self.at(load).bytes() <= self.build.ty(value).bytes()).then_some((load, start))
    }

    /// One term for those of a run, if that is cheaper.
    fn merged(&mut self, root: Value, op: Op, run: &Run, terms: &[Term]) -> Option<Value> {
        let (mut starts, mut others) = (SmallVec::<[u32; 8]>::new(), SmallVec::<[Value; 8]>::new());
        for term in terms {
            match term.role {
                Role::Part(start) => starts.push(start),
                Role::ComparedWith(other) => others.push(other),
            }
        }
        let (model, bytes) = (self.build.model, self.bytes(run));
        let joins = i64::from(model.plain_cost()) * (run.len() as i64 - 1);
        if starts.len() == run.len() {
            let ty = self.build.ty(root);
            let (load, arrangement) = (self.operation(false, bytes, ty)?, self.arrangement(run, &starts, ty)?);
            // Where shifts come with an `or`, they still make it larger or slower.
            (self.saving(run, load, ty) + 2 * joins > arrangement.cost(model, ty).into()).then_some(())?;
            let whole = self.load(run, load, ty);
            return Some(self.before(root, |build| arrangement.apply(build, whole, Op::Shl)));
        }
        let (test, ty) = (test_under(op), self.type_for(bytes));
        let load = self.operation(false, bytes, ty).filter(|_| others.len() == run.len())?;
        let (source, saving) = self.exact_source(run, &others, ty, Some(test))?;
        (self.saving(run, load, ty) + saving + joins > 0).then_some(())?;
        let (whole, other) = (self.load(run, load, ty), self.make(source, root));
        Some(self.before(root, |build| build.binary(test, whole, other)))
    }
}

/// The comparison of wholes that follows from those of all their parts, joined by this operation.
fn test_under(op: Op) -> Op {
    if op == Op::And { Op::Eq } else { Op::Ne }
}
