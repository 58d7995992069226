//! Finds instructions that bring given bytes of some registers into given places.
//!
//! The shuffles come from the rules. The search goes backwards: a last shuffle says which bytes its operands must have
//! where, and those are either registers as they are or the result of one more. To reverse four lanes with a rotation
//! and a shuffle that swaps neighbours:
//!
//! ```text
//!   wanted [3 2 1 0]  =  rotate(x, x) needs x = [1 0 3 2]  =  swap(v)
//! ```
//!
//! What is not found so is moved lane by lane, or looked up with a constant vector of indices.

use super::super::emitter::{Emitter, Parts};
use crate::ir::lir::Value;
use crate::model::Permutation;
use tdl_tables::{Op, Type};

/// For each byte of a result that matters, a register and the number of a byte in that.
pub type Bytes = [Option<(Value, u8)>; 16];

/// Whether one register has all the bytes in their places already.
fn is_in_place(wanted: &Bytes) -> bool {
    let source = wanted.iter().flatten().next().map(|byte| byte.0);
    (0..).zip(wanted).all(|(at, byte)| byte.is_none_or(|byte| (Some(byte.0), byte.1) == (source, at)))
}

fn source(permutation: &Permutation, at: usize, size: u8) -> (usize, u8) {
    let number = permutation.bytes[at];
    (usize::from(number >= size && !permutation.is_unary), number % size)
}

/// Whether a shuffle of registers as they are gives the bytes.
fn gives(permutation: &Permutation, wanted: &Bytes, size: u8) -> bool {
    let mut operands = [None; 2];
    wanted.iter().enumerate().all(|(at, byte)| {
        let (side, number) = source(permutation, at, size);
        byte.is_none_or(|byte| byte == (*operands[side].get_or_insert(byte.0), number))
    })
}

/// What the operands of a shuffle must hold for it to give the bytes.
fn operands(permutation: &Permutation, wanted: &Bytes, size: u8) -> Option<[Bytes; 2]> {
    let mut operands = [Bytes::default(); 2];
    let agrees = wanted.iter().enumerate().all(|(at, byte)| {
        let (side, number) = source(permutation, at, size);
        byte.is_none_or(|byte| *operands[side][usize::from(number)].get_or_insert(byte) == byte)
    });
    agrees.then_some(operands)
}

/// The register and the lane that each lane of a size comes from, if its bytes stay together.
fn lanes(wanted: &Bytes, size: u8) -> Option<Vec<(u8, (Value, u8))>> {
    let mut lanes = Vec::new();
    for (index, bytes) in (0..).zip(wanted.chunks(size.into())) {
        let mut sources = (0..).zip(bytes).filter_map(|(at, byte)| {
            byte.map(|(register, number)| (number % size == at).then_some((register, number / size)))
        });
        if let Some(first) = sources.next() {
            lanes.push((index, first.filter(|_| sources.all(|other| other == first))?));
        }
    }
    Some(lanes)
}

impl Emitter<'_> {
    pub fn permute(&mut self, wanted: &Bytes) -> Option<Value> {
        let Some(&(first, _)) = wanted.iter().flatten().next() else { return Some(self.splat(self.integers(1), 0)) };
        if is_in_place(wanted) {
            return Some(first);
        }
        let (all, size) = (self.model.permutations(), self.carrier().bytes() as u8);
        let directly = |wanted: &Bytes| all.iter().find(|permutation| gives(permutation, wanted, size));
        if let Some(only) = directly(wanted) {
            return self.shuffle(only, wanted);
        }

        let sizes = [8, 4, 2, 1].into_iter().filter(|&lane| lane < size && self.moves_lanes(self.integers(lane)));
        let moved =
            sizes.map(|size| (self.integers(size), lanes(wanted, size))).filter_map(|(ty, lanes)| Some((ty, lanes?)));
        let moved: Vec<_> = moved.collect();
        if let Some((ty, lanes)) = moved.iter().find(|(_, lanes)| lanes.iter().all(|lane| lane.1 == lanes[0].1)) {
            return Some(self.broadcast(first, *ty, lanes[0].1.1));
        }
        let mut sources = Parts::from_iter(wanted.iter().flatten().map(|byte| byte.0));
        sources.sort_unstable();
        sources.dedup();
        let insertions = moved.first().and_then(|(ty, lanes)| {
            let missing =
                |base: Value| Vec::from_iter(lanes.iter().copied().filter(|&(index, from)| from != (base, index)));
            sources.iter().map(|&base| (*ty, base, missing(base))).min_by_key(|plan| plan.2.len())
        });
        let most = insertions.as_ref().map_or(usize::MAX, |plan| plan.2.len());

        let shuffles = all.iter().filter(|_| most > 2).filter_map(|last| {
            let count = |operand: &Bytes| if is_in_place(operand) { Some(0) } else { directly(operand).map(|_| 1) };
            let [a, b] = operands(last, wanted, size)?;
            Some((count(&a)? + count(&b)?, last))
        });
        if let Some((_, last)) = shuffles.min_by_key(|plan| plan.0) {
            return self.shuffle(last, wanted);
        }
        let bytes = self.integers(1);
        if most > 2 * sources.len() + 1 && self.model.has_on_lanes(Op::Lookup, bytes, bytes) {
            let zero = self.splat(bytes, 0);
            return sources.into_iter().try_fold(zero, |others, table| {
                let indices = wanted.map(|byte| byte.map(|byte| if byte.0 == table { byte.1 } else { u8::MAX }));
                let indices = self.constant_vector(&indices)?;
                let operands = [table, indices, others].map(|operand| self.view(operand, bytes));
                Some(self.on_vectors(Op::Lookup, bytes, &operands))
            });
        }
        let (ty, base, missing) = insertions?;
        Some(missing.into_iter().fold(base, |register, (index, (from, number))| {
            let lane = self.take_lane(from, ty, number);
            self.put_lane(register, ty, index, lane)
        }))
    }

    fn shuffle(&mut self, last: &Permutation, wanted: &Bytes) -> Option<Value> {
        let (mut operands, bytes) = (operands(last, wanted, self.carrier().bytes() as u8)?, self.integers(1));
        if let Some(unused) = operands.iter().position(|operand| *operand == Bytes::default()) {
            operands[unused] = operands[1 - unused];
        }
        let [a, b] =
            [self.permute(&operands[0])?, self.permute(&operands[1])?].map(|operand| self.view(operand, bytes));
        let numbers = u128::from_le_bytes(last.bytes);
        let [low, high] = [numbers, numbers >> 64].map(|half| self.build.constant(Type::I64, half as i64));
        Some(self.on_vectors(Op::Shuffle, bytes, &[a, b, low, high]))
    }

    /// A register whose first `count` bytes come from these places in a run of registers.
    pub(super) fn rearrange(
        &mut self,
        registers: &[Value],
        count: usize,
        place: impl Fn(usize) -> usize,
    ) -> Option<Value> {
        let size = self.carrier().bytes() as usize;
        let byte = |at: usize| (self.underlying(registers[place(at) / size]), (place(at) % size) as u8);
        self.permute(&std::array::from_fn(|at| (at < count.min(size)).then(|| byte(at))))
    }
}
