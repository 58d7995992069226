//! Makes one value of those that a run of accesses stores, or is compared with.

use super::runs::{Arrangement, Merger, Run};
use crate::ir::lir::{Value, low_mask};
use smallvec::SmallVec;
use tdl_tables::{Op, Type};

pub enum Source {
    Constant(Type, i64),
    Loads(Run, Op, Type),
    Pieces(Value, Arrangement),
}

impl Merger<'_> {
    /// A constant or a load, and what it saves. With a `test`, the values are compared, so their upper bits count.
    pub fn exact_source(&self, run: &Run, values: &[Value], ty: Type, test: Option<Op>) -> Option<(Source, i64)> {
        let (model, function) = (self.build.model, &*self.build.function);
        if function.constant(values[0]).is_none() {
            let alike = |(&value, &index): (&Value, &usize)| {
                self.unsigned_load(value).filter(|&load| self.at(load).bytes() == self.at(index).bytes())
            };
            let loads: Run = values.iter().zip(run).map(alike).collect::<Option<_>>()?;
            let op = self.operation(false, self.bytes(run), ty).filter(|_| self.can_join(&loads))?;
            let saving = self.saving(&loads, op, ty);
            return Some((Source::Loads(loads, op, ty), saving));
        }
        let cost = |ty: Type, constant: i64| match test {
            Some(test) => i64::from(model.cost_with_constant(test, ty, constant)),
            None => i64::from(model.constant_cost(ty, constant)),
        };
        let (mut whole, mut before) = (0, 0);
        for (position, significance) in self.significances(run).enumerate() {
            let (value, mask) = (values[position], low_mask(8 * self.at(run[position]).bytes()));
            let (constant, own) = (function.constant(value)?, function[value].ty);
            if test.is_some() && constant as u64 & own.mask() > mask {
                return None;
            }
            whole |= (constant as u64 & mask) << (8 * significance);
            before += if test.is_none() && values[..position].contains(&value) { 0 } else { cost(own, constant) };
        }
        // A store does not mind what is above its bytes.
        let extended = if test.is_some() { ty } else { Type::int(8 * self.bytes(run) as u8) }.wrap(whole as i64);
        let best = [ty.wrap(whole as i64), extended].into_iter().min_by_key(|&constant| cost(ty, constant))?;
        Some((Source::Constant(ty, best), before - cost(ty, best)))
    }

    /// The value of which a run stores the bytes, and what storing it whole saves.
    pub fn source_of_pieces(&self, run: &Run, values: &[Value]) -> Option<(Source, i64)> {
        let piece = |(&value, &index): (&Value, &usize)| {
            let value = self.build.matching(value, Op::Trunc).map_or(value, |wide| wide.0);
            let shifted = [Op::LShr, Op::AShr].into_iter().find_map(|op| self.build.matching_constant(value, op));
            let (whole, bits) =
                shifted.filter(|&(_, bits)| bits % 8 == 0 && (0..64).contains(&bits)).unwrap_or((value, 0));
            let start = bits as u32 / 8;
            (start + self.at(index).bytes() <= self.build.ty(whole).bytes()).then_some((whole, start))
        };
        let pieces: SmallVec<[(Value, u32); 8]> = values.iter().zip(run).map(piece).collect::<Option<_>>()?;
        let (whole, model) = (pieces[0].0, self.build.model);
        let starts: SmallVec<[u32; 8]> = pieces.iter().filter(|piece| piece.0 == whole).map(|piece| piece.1).collect();
        let ty = self.build.ty(whole);
        let arrangement = self.arrangement(run, &starts, ty).filter(|_| starts.len() == run.len())?;
        let shifts = values.iter().zip(starts).filter(|&(&value, start)| start > 0 && self.uses.of(value) == 1).count();
        let saving = shifts as i64 * i64::from(model.plain_cost()) - i64::from(arrangement.cost(model, ty));
        Some((Source::Pieces(whole, arrangement), saving))
    }

    /// Makes the value, in time for a node.
    pub fn make(&mut self, source: Source, user: Value) -> Value {
        match source {
            Source::Constant(ty, constant) => self.build.constant(ty, constant),
            Source::Loads(run, op, ty) => self.load(&run, op, ty),
            Source::Pieces(whole, arrangement) => self.before(user, |build| arrangement.apply(build, whole, Op::LShr)),
        }
    }
}
