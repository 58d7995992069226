//! The `va_arg` instruction, which front ends leave to the backend for small CPUs.
//!
//! Where a `va_list` is one pointer, the next argument lies at that pointer, rounded up. How far to round and to step
//! is found by asking the convention where the argument goes after each number of words. If no one answer fits all
//! of those, as when a register is passed over only at the end of a bank, a pointer cannot follow, and that is an
//! error. A `va_list` with fields is followed for a scalar that takes one register.

use super::convention::{Argument, Assignment};
use super::emitter::{Parts, Scalar};
use super::function::Translator;
use super::memory::Address;
use crate::ir::lir::Value;
use tdl_tables::{Convention, Op, VaField, VaList};
use tdlc_ir::{CallingConvention, ParameterAttributes, TypeId};

/// How to get past one argument.
#[derive(Clone, Copy, PartialEq)]
struct Stride {
    bytes: i64,
    indirect: bool,
}

impl Translator<'_> {
    pub fn va_arg(&mut self, ty: TypeId, list: Value) -> Option<Parts> {
        let convention = self.convention(&CallingConvention::C, true);
        if self.body.types.is_aggregate(ty) && convention.packs_aggregates {
            return None;
        }
        let argument = Argument { unnamed: true, ..self.argument(ty, &ParameterAttributes::default()) };
        if let VaList::Fields(fields) = convention.va_list {
            let place = self.next_by_fields(convention, fields, &argument, list)?;
            return Some(self.load(ty, place));
        }
        let ((align, stride), emit) = (self.walk(convention, &argument)?, &mut self.emit);
        let (list, pointer) = (Address::new(list, emit.word.bytes()), emit.word);
        let mut address = emit.load(pointer.into(), list).low();
        if align > pointer.bytes().into() {
            let beyond = emit.build.with_constant(Op::Add, address, align - 1);
            address = emit.build.with_constant(Op::And, beyond, -align);
        }
        let next = emit.build.with_constant(Op::Add, address, stride.bytes);
        emit.store(&emit.whole(next), list);
        let slot = Address::new(address, pointer.bytes().min(convention.stack_alignment.into()));
        let place = match stride.indirect {
            true => Address::new(emit.load(pointer.into(), slot).low(), slot.align().min(argument.align)),
            false => emit.at(slot, emit.offset_in_slot(&argument, argument.bytes)),
        };
        Some(self.load(ty, place))
    }

    /// Steps past an argument, and gives its place: in its bank's save area while the offset there is negative, and
    /// then on the stack.
    fn next_by_fields(
        &mut self,
        convention: &'static Convention,
        fields: &[VaField],
        argument: &Argument,
        list: Value,
    ) -> Option<Address> {
        let (layout, emit) = (self.va_layout(), &mut self.emit);
        let pieces =
            Assignment::new(emit.model, convention, convention.arguments, std::slice::from_ref(argument))?.pieces;
        let [piece] = &pieces[..] else { return None };
        let (&[register], false, false) = (&piece.registers[..], piece.indirect, emit.model.target.big_endian) else {
            return None;
        };
        let bank = convention.banks.iter().position(|bank| bank.lists.iter().any(|list| list.1.contains(&register)))?;
        let saved_bytes = convention.banks[bank].lists.iter().map(|list| list.0.bytes()).max()?;
        let (word, list) = (emit.word, Address::new(list, emit.word.bytes()));
        let mut read = |wanted: VaField| {
            let (offset, ty): (u32, Scalar) = layout[fields.iter().position(|field| *field == wanted)?];
            let place = emit.at(list, offset);
            let number = emit.load(ty, place);
            Some((emit.word_from(&number, true), ty, place))
        };
        let (stack, end, offset) =
            (read(VaField::Stack)?, read(VaField::SaveEnd(bank as u8))?, read(VaField::SaveOffset(bank as u8))?);
        let slot = u32::from(convention.slot_bytes);
        let align = argument.align.clamp(slot, slot.max(convention.stack_alignment.into()));
        let beyond = emit.build.with_constant(Op::Add, stack.0, i64::from(align) - 1);
        let stacked = emit.build.with_constant(Op::And, beyond, -i64::from(align));
        let next_stack = emit.build.with_constant(Op::Add, stacked, argument.bytes.next_multiple_of(slot).into());
        let saved = emit.build.binary(Op::Add, end.0, offset.0);
        let next_offset = emit.build.with_constant(Op::Add, offset.0, saved_bytes.into());
        let is_saved = emit.build.with_constant(Op::Slt, offset.0, 0);
        for ((_, ty, place), choices) in [(stack, [stack.0, next_stack]), (offset, [next_offset, offset.0])] {
            let chosen = emit.build.op(Op::Select, word, &[is_saved, choices[0], choices[1]]);
            let number = emit.resize(&emit.whole(chosen), ty.bits, true);
            emit.store(&number, place);
        }
        Some(Address::new(emit.build.op(Op::Select, word, &[is_saved, saved, stacked]), slot))
    }

    /// The alignment and the stride that hold wherever in a list the argument stands.
    fn walk(&self, convention: &'static Convention, argument: &Argument) -> Option<(i64, Stride)> {
        let (VaList::Pointer(bank), [_]) = (convention.va_list, &argument.members[..]) else { return None };
        let (emit, word) = (&self.emit, i64::from(self.emit.word.bytes()));
        let lists = convention.banks.get(usize::from(bank)).map_or(&[][..], |bank| bank.lists);
        let registers = lists.iter().find(|list| list.0 == emit.word).map_or(&[][..], |list| list.1);
        let filler = Argument { unnamed: true, ..emit.argument_of(emit.word.into(), 1) };
        // For each number of words before it: where those end, where it starts, and its stride.
        let trials = (1..registers.len() + 5).map(|before| {
            let mut list = vec![filler.clone(); before + 2];
            list[before] = argument.clone();
            let pieces = Assignment::new(emit.model, convention, convention.arguments, &list)?.pieces;
            let place = |index: usize| match pieces[index].registers.first() {
                None => pieces[index].stack.map(i64::from),
                Some(first) => {
                    let to_end = registers.len() - registers.iter().position(|register| register == first)?;
                    Some(i64::from(convention.home_bytes) - word * to_end as i64)
                }
            };
            let start = place(before).filter(|_| pieces.len() == list.len())?;
            let stride = Stride { bytes: place(before + 1)? - start, indirect: pieces[before].indirect };
            Some((place(before - 1)? + word, start, stride))
        });
        let trials: Vec<_> = trials.collect::<Option<_>>()?;
        let stride = trials[0].2;
        let mut alignments = (0..3).map(|doublings| word << doublings);
        let fits = |&align: &i64| {
            align <= word.max(convention.stack_alignment.into())
                && trials.iter().all(|&(end, start, own)| own == stride && start == (end + align - 1) & -align)
        };
        Some((alignments.find(fits).filter(|_| stride.bytes > 0)?, stride))
    }
}
