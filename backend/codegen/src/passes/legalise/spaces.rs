//! Pointers into other address spaces, which have a width of their own and are followed by named rules.

use super::emitter::{Number, Parts, Scalar};
use super::function::Translator;
use tdl_tables::Op;
use tdlc_ir::{self as ir, AddressStep, InstructionId, Intrinsic, TypeId};

impl Translator<'_> {
    /// The address space of a pointer, unless it is the usual one.
    pub fn other_space(&self, value: ir::Value) -> Option<u32> {
        self.body.types.space(self.body.type_of(value)).filter(|&space| space != 0)
    }

    /// One byte, or a word where a rule takes that.
    fn access_in(&mut self, space: u32, address: &Number, stored: Option<&Number>, bits: u32) -> Option<Number> {
        let emit = &mut self.emit;
        let numbers = [space, bits].map(|number| emit.constant(emit.word.into(), number.into()));
        let operands: Vec<_> = [address].into_iter().chain(stored).chain(&numbers).cloned().collect();
        match stored {
            None => emit.in_line("load addrspace", Scalar::int(bits), &operands),
            Some(stored) => {
                let arguments: Parts = operands.iter().flat_map(|number| number.parts.iter().copied()).collect();
                let rule = emit.find_rule("store addrspace", None, &arguments)?;
                emit.apply(rule);
                Some(stored.clone())
            }
        }
    }

    /// Loads or stores an integer of whole bytes, in pieces.
    fn transfer(&mut self, space: u32, address: &Number, ty: Scalar, stored: Option<&Number>) -> Number {
        let (mut whole, mut done) = (self.emit.constant(ty, 0), 0);
        while done < ty.bits {
            let place = self.emit.arithmetic_with(Op::Add, address, (done / 8).into());
            let widths = [self.emit.word_bits, 8].into_iter().filter(|bits| done + bits <= ty.bits);
            let found = widths.into_iter().find_map(|bits| {
                let low = if self.emit.model.target.big_endian { ty.bits - done - bits } else { done };
                let piece = stored.map(|stored| self.emit.extract(stored, low, bits));
                Some((self.access_in(space, &place, piece.as_ref(), bits)?, low))
            });
            let Some((piece, low)) = found else {
                let verb = if stored.is_some() { "store to" } else { "load from" };
                return self.emit.fail_with(ty, format!("the target cannot {verb} `addrspace({space})`"));
            };
            done += piece.bits();
            let piece = self.emit.resize(&piece, ty.bits, false);
            let piece = self.emit.shift_by(Op::Shl, &piece, low);
            whole = self.emit.arithmetic(Op::Or, &whole, &piece);
        }
        whole
    }

    /// Loads a value, or stores these parts of one.
    pub fn access_other_space(
        &mut self,
        space: u32,
        pointer: ir::Value,
        ty: TypeId,
        stored: Option<&[crate::ir::lir::Value]>,
    ) -> Parts {
        let (pointer, mut parts) = (self.number(pointer), Parts::new());
        for member in self.members(ty) {
            if member.lanes > 0 {
                self.emit.fail(format!("a vector in `addrspace({space})` is not supported"));
            }
            let (address, bits) =
                (self.emit.arithmetic_with(Op::Add, &pointer, member.offset.into()), member.scalar.bits);
            let stored = stored.map(|parts| {
                let number = self.emit.bits_of(&Number::new(member.scalar, parts[member.parts()].into()));
                self.emit.resize(&number, bits.next_multiple_of(8), false)
            });
            let whole = self.transfer(space, &address, Scalar::int(bits.next_multiple_of(8)), stored.as_ref());
            let number = self.emit.resize(&whole, bits, false);
            parts.extend(self.emit.with_bits(member.scalar, number).parts);
        }
        parts
    }

    /// A `getelementptr` on a pointer that is no word.
    pub fn element_in_other_space(&mut self, source: TypeId, operands: &[ir::Value]) -> Number {
        let mut address = self.number(operands[0]);
        if operands.iter().any(|&operand| self.body.types.lanes(self.body.type_of(operand)).is_some()) {
            self.emit.fail("a vector of pointers that are no words is not supported");
        }
        for step in self.body.address_steps(source, &operands[1..]) {
            let distance = match step {
                AddressStep::Offset(bytes) => self.emit.constant(address.ty, bytes as u128),
                AddressStep::Scaled { index, stride } => {
                    let index = self.number(index);
                    let index = self.emit.resize(&index, address.bits(), true);
                    self.emit.arithmetic_with(Op::Mul, &index, stride.into())
                }
            };
            address = self.emit.arithmetic(Op::Add, &address, &distance);
        }
        address
    }

    /// The only intrinsic that takes such a pointer is a copy of a known length from there, as of a struct.
    pub fn intrinsic_in_other_space(&mut self, id: InstructionId, intrinsic: Intrinsic) {
        let operands = self.body.operands(id);
        let (Intrinsic::Memcpy, &[to, from, length, _]) = (intrinsic, operands) else {
            return self.emit.fail(format!("`llvm.{}` on another address space is not supported", intrinsic.name()));
        };
        let (None, Some(space), Some(length @ 1..)) =
            (self.other_space(to), self.other_space(from), self.integer(length))
        else {
            return self
                .emit
                .fail("a copy between address spaces must have a constant length, and go to the usual one");
        };
        let (to, from, word) = (self.value(to), self.number(from), self.emit.word);
        let (zero, (before, header)) = (self.emit.build.constant(word, 0), self.emit.begin_loop());
        let offset = self.emit.build.phi(word);
        let distance = self.emit.resize(&self.emit.whole(offset), from.bits(), false);
        let address = self.emit.arithmetic(Op::Add, &from, &distance);
        let byte = self.transfer(space, &address, Scalar::int(8), None);
        let place = super::memory::Address::new(self.emit.build.binary(Op::Add, to, offset), 1);
        self.emit.store(&byte, place);
        let next = self.emit.build.with_constant(Op::Add, offset, 1);
        let goes_on = self.emit.build.with_constant(Op::Ne, next, length as i64);
        self.emit.build.function.inputs_mut(offset).extend([(before, zero), (header, next)]);
        self.emit.end_loop(header, goes_on);
    }
}
