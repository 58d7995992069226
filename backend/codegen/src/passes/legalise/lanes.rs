//! The intrinsics that move lanes about or mask them, on vectors that have been taken apart.
//!
//! A masked access needs no branch: a lane that is off goes to a spare slot of the stack instead.

use super::emitter::{Number, Parts, Scalar};
use super::function::Translator;
use super::memory::Address;
use crate::ir::lir::Value;
use tdl_tables::Op;
use tdlc_ir::{self as ir, InstructionId, Intrinsic, Intrinsic::*};

pub fn is_on_lanes(intrinsic: Intrinsic) -> bool {
    (Reverse as usize..=CompressStore as usize).contains(&(intrinsic as usize))
}

impl Translator<'_> {
    pub fn on_lanes(&mut self, id: InstructionId, call: &ir::Call, intrinsic: Intrinsic) {
        let (ty, operands) = (self.body[id].ty, self.body.operands(id));
        let is_plain = |&operand: &ir::Value| !self.body.types.is_aggregate(self.body.type_of(operand));
        let lanes = match intrinsic {
            _ if !operands.iter().all(is_plain) => None,
            MaskedLoad | Gather | ExpandLoad | MaskedStore | Scatter | CompressStore => {
                self.masked(id, call, intrinsic)
            }
            _ => self.rearranged(id, intrinsic),
        };
        let scalars: Vec<Scalar> =
            self.members(ty).iter().flat_map(|it| vec![it.scalar; it.lanes.max(1) as usize]).collect();
        match lanes.filter(|lanes| lanes.iter().map(|lane| lane.ty).eq(scalars)) {
            Some(lanes) => self.define(id, &lanes.into_iter().flat_map(|lane| lane.parts).collect::<Parts>()),
            None => self.emit.fail(format!("these types do not suit `llvm.{}`", intrinsic.name())),
        }
    }

    fn rearranged(&mut self, id: InstructionId, intrinsic: Intrinsic) -> Option<Vec<Number>> {
        let (ty, operands) = (self.body[id].ty, self.body.operands(id));
        let (to, count) = (self.scalar(ty), self.body.types.lanes(ty).unwrap_or(1) as usize);
        let all: Vec<Vec<Number>> = operands.iter().map(|&operand| self.lanes(operand).into_vec()).collect();
        let index = operands.last().and_then(|&last| self.integer(last)).map(|index| index as i32);
        let (emit, first) = (&mut self.emit, all.first().map_or(&[][..], Vec::as_slice));
        let joined = || [first, &all[1]].concat();
        Some(match intrinsic {
            Reverse => first.iter().rev().cloned().collect(),
            Splice | SpliceLeft | SpliceRight => {
                let by = index?.unsigned_abs() as usize;
                let start = if intrinsic == SpliceRight || index? < 0 { count.checked_sub(by)? } else { by };
                joined().get(start..start + count)?.into()
            }
            ExtractVector => first.get(usize::try_from(index?).ok()?..)?.get(..count)?.into(),
            InsertVector => {
                let mut lanes = first.to_vec();
                lanes.get_mut(usize::try_from(index?).ok()?..)?.get_mut(..all[1].len())?.clone_from_slice(&all[1]);
                lanes
            }
            Interleave2 | Interleave3 | Interleave4 => {
                (0..first.len()).flat_map(|at| all.iter().map(move |it| it[at].clone())).collect()
            }
            Deinterleave2 | Deinterleave3 | Deinterleave4 => {
                let ways = 2 + intrinsic as usize - Deinterleave2 as usize;
                (0..ways).flat_map(|way| first.iter().skip(way).step_by(ways).cloned()).collect()
            }
            StepVector => (0..count as u128).map(|lane| emit.constant(to, lane)).collect(),
            ActiveLaneMask => {
                let left = emit.saturating(Op::Sub, false, &all[1][0], &first[0]);
                (0..count as u128).map(|lane| Number::boolean(emit.compare_with(Op::Ugt, &left, lane))).collect()
            }
            CountTrailingLanes => {
                let none = emit.constant(to, first.len() as u128);
                vec![first.iter().enumerate().rfold(none, |later, (at, lane)| {
                    let (is_set, own) = (emit.compare_with(Op::Ne, lane, 0), emit.constant(to, at as u128));
                    emit.select(is_set, &own, &later)
                })]
            }
            LastActive => {
                (first[0].ty == to && first.len() == all[1].len() && count == 1).then_some(())?;
                vec![
                    first
                        .iter()
                        .zip(&all[1])
                        .fold(all[2][0].clone(), |last, (lane, on)| emit.select(on.low(), lane, &last)),
                ]
            }
            Compress => {
                // Each lane goes to the position that counts the lanes which are on before it.
                let (mut lanes, mut position) = (all[2].clone(), emit.constant(emit.word.into(), 0));
                for (lane, on) in first.iter().zip(all.get(1).filter(|mask| mask.len() == count)?) {
                    for (at, old) in (0..).zip(&mut lanes) {
                        let is_here = emit.compare_with(Op::Eq, &position, at);
                        let is_here = emit.build.binary(Op::And, is_here, on.low());
                        *old = emit.select(is_here, lane, old);
                    }
                    let step = emit.resize(on, position.bits(), false);
                    position = emit.arithmetic(Op::Add, &position, &step);
                }
                lanes
            }
            _ => {
                let mut sums = first.to_vec();
                for (at, lane) in all.get(1).filter(|terms| terms[0].ty == to)?.iter().enumerate() {
                    let terms = [sums[at % count].clone(), lane.clone()];
                    sums[at % count] = match to.float {
                        true => emit.float_arithmetic(Op::FAdd, &terms),
                        false => emit.arithmetic(Op::Add, &terms[0], &terms[1]),
                    };
                }
                sums
            }
        })
    }

    /// Gives the lanes of a load, and none of a store.
    fn masked(&mut self, id: InstructionId, call: &ir::Call, intrinsic: Intrinsic) -> Option<Vec<Number>> {
        let (body, is_store) = (self.body, matches!(intrinsic, MaskedStore | Scatter | CompressStore));
        let (operands, pointer) = (body.operands(id), usize::from(is_store));
        let (data, mask) = (if is_store { 0 } else { operands.len() - 1 }, operands.len() - 2 + pointer);
        // Before LLVM 22, the alignment is an operand.
        let stated = (operands.len() == 4).then(|| self.integer(operands[pointer + 1])).flatten();
        let align = stated
            .map(|it| it as u32)
            .or(body.argument_attributes(call, pointer).align)
            .filter(|it| it.is_power_of_two());
        let (data, mask, pointers) =
            (self.lanes(operands[data]), self.lanes(operands[mask]), self.lanes(operands[pointer]));
        let (emit, ty) = (&mut self.emit, data[0].ty);
        let is_scattered = matches!(intrinsic, Gather | Scatter);
        (mask.len() == data.len() && ty.bits % 8 == 0 && (!is_scattered || pointers.len() == data.len()))
            .then_some(())?;
        let align = align.unwrap_or(1).min(1 << ty.bytes().trailing_zeros());
        let (spare, mut next) = (emit.temporary(ty.bytes(), align).address, pointers[0].low());
        let lanes = data.iter().zip(&mask).enumerate().filter_map(|(at, (lane, on))| {
            let (own, on): (Value, Value) = (if is_scattered { pointers[at].low() } else { next }, on.low());
            let after = emit.offset(own, ty.bytes().into());
            let is_packed = matches!(intrinsic, ExpandLoad | CompressStore);
            next = if is_packed { emit.build.op(Op::Select, emit.word, &[on, after, own]) } else { after };
            let place = Address::new(emit.build.op(Op::Select, emit.word, &[on, own, spare]), align);
            if is_store {
                emit.store(lane, place);
                return None;
            }
            let loaded = emit.load(ty, place);
            Some(emit.select(on, &loaded, lane))
        });
        Some(lanes.collect())
    }
}
