//! Merges neighbouring stores of constants, of the bytes of one value, or of neighbouring loads.

use super::runs::{Merger, Run, last};
use super::sources::Source;
use crate::ir::lir::Value;
use smallvec::SmallVec;

impl Merger<'_> {
    pub fn merge_stores(&mut self) {
        let is_narrow = |&index: &usize| {
            let access = self.at(index);
            access.op.is_store() && !access.ty.float && access.bytes() < self.build.model.word.bytes()
        };
        let mut stores: SmallVec<[usize; 16]> = (0..self.accesses.len()).filter(is_narrow).collect();
        stores.sort_unstable_by_key(|&index| self.key(index));
        let mut rest = &stores[..];
        while !rest.is_empty() {
            let merged = self.runs(rest.iter().copied()).into_iter().find(|run| self.merge_run(run).is_some());
            rest = &rest[merged.map_or(1, |run| run.len())..];
        }
    }

    fn merge_run(&mut self, run: &Run) -> Option<()> {
        let function = &*self.build.function;
        let stored = |&index: &usize| function.resolve(function[self.at(index).node].operand(0));
        let (values, bytes): (SmallVec<[Value; 8]>, _) = (run.iter().map(stored).collect(), self.bytes(run));
        let exact = self.exact_source(run, &values, self.type_for(bytes), None);
        let (source, saving) = exact.or_else(|| self.source_of_pieces(run, &values))?;
        let ty = match source {
            Source::Constant(ty, _) | Source::Loads(_, _, ty) => ty,
            Source::Pieces(whole, _) => self.build.ty(whole),
        };
        let op = self.operation(true, bytes, ty).filter(|&op| self.saving(run, op, ty) + saving > 0)?;
        let (anchor, address, memory) = (self.at(last(run)).node, self.address(run[0]), self.memory(run));
        let value = self.make(source, anchor);
        self.before(anchor, |build| build.store(op, value, address, memory));
        run.iter().for_each(|&index| self.done[self.accesses[index].0.node.index()] = true);
        Some(())
    }
}
