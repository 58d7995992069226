//! Loads and stores of any width and alignment, and copying and filling blocks of memory.

use super::convention::{Argument, Member};
use super::emitter::{Emitter, Number, Parts, Scalar};
use crate::ir::lir::{Alias, Base, Extension, Kind, Memory, Slot, Value};
use crate::model::Shape;
use smallvec::SmallVec;
use tdl_tables::{Goal, How, Libcall, Op, Signature, Type};

/// Where an access goes. The alignment in `memory` is that of the address.
#[derive(Clone, Copy)]
pub struct Address {
    pub address: Value,
    pub memory: Memory,
}

impl Address {
    pub fn new(address: Value, align: u32) -> Address {
        Address { address, memory: Memory { align_log2: align.max(1).ilog2() as u8, ..Memory::default() } }
    }

    pub fn volatile(mut self, volatile: bool) -> Address {
        self.memory.volatile = volatile;
        self
    }

    pub fn within(mut self, alias: Alias) -> Address {
        self.memory.alias = alias;
        self
    }

    pub fn align(&self) -> u32 {
        1 << self.memory.align_log2
    }
}

/// The offset and the size of each access that covers a block.
type Chunks = SmallVec<[(u32, u32); 8]>;

/// How many loads come before their stores, so that neighbours can merge without running out of registers.
const GROUP: usize = 4;

impl Emitter<'_> {
    pub fn at(&mut self, place: Address, offset: u32) -> Address {
        let align_log2 = place.memory.align_log2.min(offset.trailing_zeros() as u8);
        Address { address: self.offset(place.address, offset.into()), memory: Memory { align_log2, ..place.memory } }
    }

    /// The place with all the alignment, up to a word's, that its address has or can be given.
    pub fn best_aligned(&mut self, mut place: Address) -> Address {
        let word = self.word.bytes();
        if place.align() >= word {
            return place;
        }
        let known = match self.build.function[place.address].kind {
            Kind::Slot(slot, offset) => {
                let word = word.min(self.model.convention.stack_alignment.into());
                if let Slot::Local { align, .. } = &mut self.build.function.frame.slots[slot.index()] {
                    *align = word.max(*align);
                }
                (word | offset as u32).trailing_zeros()
            }
            Kind::Symbol(symbol, offset) => (self.symbols.alignment(symbol) | offset as u32).trailing_zeros(),
            _ => self.build.known(place.address).zeros.trailing_ones(),
        };
        place.memory.align_log2 = place.memory.align_log2.max(known.min(word.ilog2()) as u8);
        place
    }

    pub fn widest_access(&self, align: u32) -> u32 {
        if self.model.tuning.misaligned_access { self.word.bytes() } else { align.min(self.word.bytes()) }
    }

    pub fn chunks(&self, bytes: u32, align: u32, may_overlap: bool) -> Chunks {
        let widest = self.widest_access(align);
        let mut chunks = Chunks::new();
        let mut done = 0;
        while done < bytes {
            let left = bytes - done;
            if may_overlap
                && self.model.tuning.misaligned_access
                && done > 0
                && left < widest
                && !left.is_power_of_two()
            {
                chunks.push((bytes - left.next_power_of_two(), left.next_power_of_two()));
                break;
            }
            let size = widest.min(1 << left.ilog2());
            chunks.push((done, size));
            done += size;
        }
        chunks
    }

    pub fn load_chunk(&mut self, ty: Type, bytes: u32, place: Address) -> Value {
        let op = match bytes {
            _ if bytes == ty.bytes() => Op::Load,
            1 => Op::LoadU8,
            2 => Op::LoadU16,
            _ => Op::LoadU32,
        };
        self.build.load(op, ty, place.address, place.memory)
    }

    fn store_chunk(&mut self, mut value: Value, bytes: u32, place: Address) {
        let ty = self.shape(Scalar::int(8 * bytes)).0;
        value = self.convert(value, ty, false);
        if let Some(constant) = self.build.function.constant(value).filter(|_| bytes < ty.bytes()) {
            let stored = Type::int(8 * bytes as u8);
            let (unsigned, signed) = (constant & stored.mask() as i64, stored.wrap(constant));
            let cheaper = self.model.constant_cost(ty, signed) < self.model.constant_cost(ty, unsigned);
            value = self.build.constant(ty, if cheaper { signed } else { unsigned });
        }
        let op = match bytes {
            _ if bytes == ty.bytes() => Op::Store,
            1 => Op::Store8,
            2 => Op::Store16,
            _ => Op::Store32,
        };
        self.build.store(op, value, place.address, place.memory);
    }

    /// Where the bytes of weight `low..low + size` lie in a number of `total` bytes, and the other way round.
    fn in_byte_order(&self, total: u32, low: u32, size: u32) -> u32 {
        if self.model.target.big_endian { total - low - size } else { low }
    }

    fn load_part(&mut self, ty: Type, bytes: u32, place: Address) -> Value {
        if bytes.is_power_of_two() && bytes <= self.widest_access(place.align()) {
            return self.load_chunk(ty, bytes, place);
        }
        let place = self.best_aligned(place);
        let mut whole = None;
        for (offset, size) in self.chunks(bytes, place.align(), false) {
            let place = self.at(place, offset);
            let chunk = self.load_chunk(ty, size, place);
            let chunk = self.build.with_constant(Op::Shl, chunk, (8 * self.in_byte_order(bytes, offset, size)).into());
            whole = Some(whole.map_or(chunk, |whole| self.build.binary(Op::Or, whole, chunk)));
        }
        whole.unwrap_or_else(|| self.build.undefined(ty))
    }

    /// A value with its low `bytes` bytes reversed, if it was put together from as many loaded bytes.
    pub fn reassembled_backwards(&mut self, value: Value, bytes: u32) -> Option<Value> {
        let top = 8 * (i64::from(bytes) - 1);
        self.loaded_bytes(value, bytes)?.into_iter().fold(None, |whole, (piece, shift)| {
            let piece = self.build.with_constant(Op::Shl, piece, top - shift);
            Some(whole.map_or(piece, |whole| self.build.binary(Op::Or, whole, piece)))
        })
    }

    /// The loads of single bytes that a value was put together from, each with its shift.
    fn loaded_bytes(&self, value: Value, bytes: u32) -> Option<SmallVec<[(Value, i64); 8]>> {
        let (function, mut pending) = (&*self.build.function, SmallVec::<[Value; 8]>::from_elem(value, 1));
        let mut pieces = SmallVec::<[(Value, i64); 8]>::new();
        while let Some(value) = pending.pop() {
            let node = &function[value];
            match node.kind {
                _ if pending.len() + pieces.len() >= bytes as usize => return None,
                Kind::Op(Op::Or) => pending.extend_from_slice(node.operands()),
                Kind::Op(Op::Shl) => pieces.push((node.operand(0), function.constant(node.operand(1))?)),
                _ => pieces.push((value, 0)),
            }
        }
        let top = 8 * (i64::from(bytes) - 1);
        let is_byte = |&(piece, shift): &(Value, i64)| {
            matches!(function[piece].kind, Kind::Memory(Op::LoadU8, _)) && shift % 8 == 0 && (0..=top).contains(&shift)
        };
        pieces.iter().all(is_byte).then_some(pieces)
    }

    fn store_part(&mut self, value: Value, bytes: u32, place: Address) {
        if bytes.is_power_of_two() && bytes <= self.widest_access(place.align()) {
            return self.store_chunk(value, bytes, place);
        }
        let place = self.best_aligned(place);
        let chunks = self.chunks(bytes, place.align(), false);
        let node = &self.build.function[value];
        // Single bytes can as well be stored in the other order.
        let swapped = node.kind == Kind::Op(Op::ByteSwap) && chunks.len() as u32 == node.ty.bytes();
        let value = if swapped { node.operand(0) } else { value };
        let loaded = self.loaded_bytes(value, bytes);
        for (offset, size) in chunks {
            let low = self.in_byte_order(bytes, if swapped { bytes - 1 - offset } else { offset }, size);
            let mut own = loaded.iter().flatten().filter(|piece| piece.1 == (8 * low).into());
            let only = own.next().filter(|_| size == 1 && own.next().is_none()).map(|piece| piece.0);
            let chunk = only.unwrap_or_else(|| self.build.with_constant(Op::LShr, value, (8 * low).into()));
            let place = self.at(place, offset);
            self.store_chunk(chunk, size, place);
        }
    }

    /// The index, offset and size of each part of an integer, by rising address.
    fn parts_in_memory(&self, ty: Scalar) -> impl Iterator<Item = (usize, u32, u32)> + use<> {
        let (count, word, big_endian) = (self.shape(ty).1, self.word.bytes(), self.model.target.big_endian);
        (0..count).map(move |position| {
            let index = if big_endian { count - 1 - position } else { position };
            let low = index as u32 * word;
            let size = word.min(ty.bytes() - low);
            (index, if big_endian { ty.bytes() - low - size } else { low }, size)
        })
    }

    pub fn load(&mut self, ty: Scalar, place: Address) -> Number {
        if self.is_hard(ty) && place.align() >= ty.bytes() {
            return Number::single(ty, self.build.load(Op::Load, ty.in_tables(), place.address, place.memory));
        }
        let integer = Scalar::int(ty.bits);
        let (part, count) = self.shape(integer);
        let mut parts = Parts::from_elem(Value(0), count);
        for (index, offset, size) in self.parts_in_memory(integer) {
            let place = self.at(place, offset);
            let is_half =
                self.model.promoted_bits().map(u32::from) == Some(ty.bits) && self.widest_access(place.align()) >= size;
            parts[index] = match is_half && self.has(Op::LoadS32, part) {
                true => self.build.load(Op::LoadS32, part, place.address, place.memory),
                false => self.load_part(part, size, place),
            };
        }
        if ty.bits == 1 {
            self.build.promise(parts[0], Extension::Zero(1));
        }
        self.with_bits(ty, Number::new(integer, parts))
    }

    pub fn store(&mut self, number: &Number, place: Address) {
        if self.is_hard(number.ty) && place.align() >= number.ty.bytes() {
            // A constant that fits one integer register is no dearer to make there.
            if let Some(bits) = self.as_constant(number).filter(|_| number.bits() <= self.word_bits) {
                let bits = self.constant(Scalar::int(number.bits()), bits);
                return self.store(&bits, place);
            }
            return self.build.store(Op::Store, number.low(), place.address, place.memory);
        }
        let bits = self.bits_of(number);
        let parts = if bits.bits().is_multiple_of(8) { bits.parts } else { self.extended(&bits, false) };
        for (index, offset, size) in self.parts_in_memory(bits.ty) {
            let place = self.at(place, offset);
            self.store_part(parts[index], size, place);
        }
    }

    /// Loads a scalar or a vector that lies at its offset from the place.
    pub fn load_member(&mut self, member: Member, place: Address) -> Parts {
        let (lane, place) = (member.scalar, self.at(place, member.offset));
        if member.lanes > 1 && !lane.bits.is_multiple_of(8) {
            let packed = self.load(Scalar::int(member.bits()), place);
            return self.unpack(lane, &packed);
        }
        let mut parts = Parts::new();
        while let index = parts.len() as u32 / member.parts_per_lane
            && index < member.lanes.max(1)
        {
            let loaded = self.load_lanes(member, index, place).unwrap_or_else(|| {
                let place = self.at(place, index * lane.bytes());
                self.load(lane, place).parts
            });
            parts.extend(loaded);
        }
        parts
    }

    pub fn store_member(&mut self, member: Member, parts: &[Value], place: Address) {
        let (lane, place) = (member.scalar, self.at(place, member.offset));
        if self.store_lanes(member, parts, place).is_some() {
            return;
        }
        let constant = || parts.iter().all(|&part| self.build.function.constant(part).is_some());
        let merges = || lane.bits < self.word_bits && self.widest_access(place.align()) > lane.bytes() && constant();
        if member.lanes > 1 && (!lane.bits.is_multiple_of(8) || merges()) {
            let packed = self.pack(lane, parts);
            return self.store(&packed, place);
        }
        for (index, parts) in (0..).zip(parts.chunks(self.shape(lane).1)) {
            let place = self.at(place, index * lane.bytes());
            self.store(&Number::new(lane, parts.into()), place);
        }
    }

    /// The accesses that do a block operation in line, if they are cheaper than a call or a call is `forbidden`.
    fn inline_chunks(&self, op: Op, bytes: Value, place: Address, forbidden: bool) -> Option<Chunks> {
        let bytes = u32::try_from(self.build.function.constant(bytes)? as u64 & self.word.mask()).ok()?;
        let widest = self.widest_access(place.align());
        // A call takes three or four instructions, and the registers that it destroys often cost as much again.
        let most = match (self.model.goal, op) {
            _ if forbidden => 1 << 20,
            // Other compilers do at most this many accesses in line.
            (_, Op::MemCopy | Op::MemSet) if self.model.avoids_calls => 8 * self.word.bytes(),
            _ if self.model.avoids_calls => 4 * self.word.bytes(),
            (_, Op::MemMove) if self.model.goal != Goal::MinSize => GROUP as u32,
            (Goal::Speed, _) if self.model.optimise => 16,
            (Goal::MinSize, Op::MemSet) => 4,
            (Goal::MinSize, _) => 2,
            (_, Op::MemSet) => 6,
            _ => 4,
        };
        (bytes / widest <= most)
            .then(|| self.chunks(bytes, place.align(), !place.memory.volatile))
            .filter(|chunks| chunks.len() as u32 <= most)
    }

    /// Whether two blocks at a constant distance cannot overlap, by what is known of their length or by the end of
    /// their slot.
    pub fn are_apart(&self, to: Address, from: Address, bytes: Value) -> bool {
        let function = &*self.build.function;
        let ((base, first), (same, second)) = (function.base_of(to.address), function.base_of(from.address));
        let room = match base {
            Base::Slot(slot) if let Slot::Local { bytes, .. } = function.frame.slots[slot.index()] => {
                bytes.saturating_sub(first.max(second).max(0) as u64)
            }
            _ => u64::MAX,
        };
        let distance = self.word.wrap(first.wrapping_sub(second)).unsigned_abs();
        base == same && room.min(self.build.known(bytes).max(self.word)) <= distance
    }

    /// `memcpy` or `memmove`: done in line, or else the call that remains to be made.
    pub fn copy(&mut self, op: Op, to: Address, from: Address, bytes: Value, always_inline: bool) -> Option<BlockCall> {
        let (to, from) = (self.best_aligned(to), self.best_aligned(from));
        let worse = if to.align() < from.align() { to } else { from };
        if self.copy_through_wide_registers(to, from, bytes).is_some() {
            return None;
        }
        let Some(chunks) = self.inline_chunks(op, bytes, worse, always_inline) else {
            return Some(self.block_call(op, worse.align(), &[to.address, from.address, bytes]));
        };
        // Blocks that may overlap are read whole before any part is written.
        for group in chunks.chunks(if op == Op::MemMove { chunks.len().max(1) } else { GROUP }) {
            let mut values = Parts::new();
            for &(offset, size) in group {
                let place = self.at(from, offset);
                values.push(self.load_chunk(self.shape(Scalar::int(8 * size)).0, size, place));
            }
            for (&(offset, size), value) in group.iter().zip(values) {
                let place = self.at(to, offset);
                self.store_chunk(value, size, place);
            }
        }
        None
    }

    /// Copies a short block through registers of two words, where those can be loaded and stored in pairs.
    fn copy_through_wide_registers(&mut self, to: Address, from: Address, bytes: Value) -> Option<()> {
        let (model, width) = (self.model, 2 * self.word.bytes());
        let bytes = u32::try_from(self.build.function.constant(bytes)?).ok()?;
        let allowed = self.may_use_floats && model.tuning.misaligned_access && !to.memory.volatile;
        if !allowed || !(width..=GROUP as u32 * width).contains(&bytes) {
            return None;
        }
        let is_wide_pair = |shape: &&Shape| shape.access.second.is_some() && shape.ty.bytes() == width;
        let ty =
            model.roles.accesses.iter().filter(is_wide_pair).map(|shape| shape.ty).find(|&ty| model.has_class(ty))?;
        // What is left over is a word or less, or else overlaps what comes before it.
        let rest = bytes % width;
        let last = match rest.next_power_of_two() {
            _ if rest == 0 => None,
            size => Some((bytes - size, size)),
        };
        let chunks: Chunks = (0..bytes / width).map(|index| (index * width, width)).chain(last).collect();
        let mut values = Parts::new();
        for &(offset, size) in &chunks {
            let (place, ty) =
                (self.at(from, offset), if size == width { ty } else { self.shape(Scalar::int(8 * size)).0 });
            values.push(self.load_chunk(ty, size, place));
        }
        for (&(offset, size), value) in chunks.iter().zip(values) {
            let place = self.at(to, offset);
            match size == width {
                true => self.build.store(Op::Store, value, place.address, place.memory),
                false => self.store_chunk(value, size, place),
            }
        }
        Some(())
    }

    pub fn copy_now(&mut self, to: Address, from: Address, bytes: u32) {
        let bytes = self.build.constant(self.word, bytes.into());
        if let Some(mut call) = self.copy(Op::MemCopy, to, from, bytes, self.model.avoids_calls) {
            let prepared = self.prepare_libcall(&call.libcall, &mut call.arguments, None);
            self.finish_call(prepared, None);
        }
    }

    /// `memset`: done in line, or else the call that remains to be made.
    pub fn set(&mut self, to: Address, byte: &Number, bytes: Value, always_inline: bool) -> Option<BlockCall> {
        let to = self.best_aligned(to);
        let Some(chunks) = self.inline_chunks(Op::MemSet, bytes, to, always_inline) else {
            if self.as_constant(byte) == Some(0) && self.block_libcall(Op::MemClear, to.align()).is_some() {
                return Some(self.block_call(Op::MemClear, to.align(), &[to.address, bytes]));
            }
            return Some(self.block_call(Op::MemSet, to.align(), &[to.address, byte.low(), bytes]));
        };
        let widest = self.resize(byte, 8 * chunks.first()?.1, false);
        let pattern = self.arithmetic_with(Op::Mul, &widest, u128::MAX / 0xff).low();
        for (offset, size) in chunks {
            let place = self.at(to, offset);
            self.store_chunk(pattern, size, place);
        }
        None
    }

    fn block_libcall(&self, op: Op, align: u32) -> Option<Libcall> {
        let lowerings = self.model.lowerings(Signature { op, result: Type::NONE, operand: self.word });
        let libcalls =
            lowerings.filter_map(|lowering| if let How::Call(libcall) = lowering.how { Some(libcall) } else { None });
        libcalls
            .filter(|libcall| u32::from(libcall.alignment) <= align)
            .min_by_key(|libcall| std::cmp::Reverse(libcall.alignment))
    }

    fn block_call(&mut self, op: Op, align: u32, operands: &[Value]) -> BlockCall {
        // Every C library has these, under the operation's own name.
        let standard = Libcall {
            name: op.name(),
            convention: None,
            arguments: &[],
            results: 0,
            result: 0,
            test: None,
            test_bits: None,
            alignment: 1,
        };
        let libcall = self.block_libcall(op, align).unwrap_or(standard);
        let operands: SmallVec<[_; 3]> = operands.iter().map(|&value| self.whole(value)).collect();
        BlockCall { arguments: self.libcall_arguments(libcall.arguments, &operands), libcall }
    }
}

/// A call that copies or fills memory, which its maker may turn into a tail call.
pub struct BlockCall {
    pub libcall: Libcall,
    pub arguments: SmallVec<[Argument; 4]>,
}
