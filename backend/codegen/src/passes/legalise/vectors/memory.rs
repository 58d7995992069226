//! Loads and stores the lanes of a vector, a register at a time.

use super::super::convention::Member;
use super::super::emitter::{Emitter, Number, Parts};
use super::super::memory::Address;
use crate::ir::lir::Value;
use tdl_tables::{Op, Type};

impl Emitter<'_> {
    /// The widest type of a register, or of its first lanes, in which one access moves two or more of some lanes.
    fn piece(&self, ty: Type, lanes: usize, place: Address) -> Option<Type> {
        let (carrier, size) = (self.carrier(), ty.lane().bytes());
        let widths = (1..=lanes.min(ty.lanes.into()).ilog2()).rev().map(|power| size << power);
        let aligned = widths.filter(|&bytes| self.model.tuning.misaligned_access || place.align() >= bytes);
        aligned.map(|bytes| Type { bits: 8 * bytes as u8, ..carrier }).find(|&piece| self.model.is_first_lane(piece))
    }

    /// Loads some of a vector's lanes, from the one of this number on.
    pub fn load_lanes(&mut self, member: Member, first: u32, start: Address) -> Option<Parts> {
        let ty = self.vector_type(member.scalar).filter(|_| member.lanes > 1)?;
        let (left, lanes, size) = (member.lanes - first, u32::from(ty.lanes), member.scalar.bytes());
        // An odd rest is loaded along with the lanes before it.
        let overlaps =
            left < lanes && member.lanes > lanes && !left.is_power_of_two() && self.model.tuning.misaligned_access;
        let again = if overlaps && !start.memory.volatile { lanes - left } else { 0 };
        let place = self.at(start, (first - again) * size);
        let piece = self.piece(ty, (left + again) as usize, place)?;
        let register = self.build.load(Op::Load, piece, place.address, place.memory);
        Some(self.scatter_register(register, ty, again as usize..(piece.bytes() / size) as usize))
    }

    /// Stores a vector from registers, if most of it is there, or it is long and has one value in every lane.
    pub fn store_lanes(&mut self, member: Member, mut parts: &[Value], mut place: Address) -> Option<()> {
        let ty = self.vector_type(member.scalar).filter(|_| member.lanes > 1)?;
        let in_registers = parts.iter().filter(|&&part| self.origin(part, ty).is_some()).count();
        let shortest = usize::from(ty.lanes).max(4) + usize::from(self.is_zero(parts[0]));
        let is_splat = parts.len() >= shortest && parts.iter().all(|&part| part == parts[0]) && self.carrier().float;
        (2 * in_registers > parts.len() || is_splat).then_some(())?;
        while !parts.is_empty() {
            let piece = self.piece(ty, parts.len(), place);
            let bytes = piece.unwrap_or(ty.lane()).bytes();
            let own = parts.split_off(..(bytes / member.scalar.bytes()) as usize)?;
            match piece {
                Some(piece) => {
                    let register = self.gather_register(ty, own);
                    let value = self.view(register, piece);
                    self.build.store(Op::Store, value, place.address, place.memory);
                }
                None => self.store(&Number::single(member.scalar, own[0]), place),
            }
            place = self.at(place, bytes);
        }
        Some(())
    }
}
