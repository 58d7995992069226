//! Moves arguments and results to and from the places that a convention has chosen, and makes calls and libcalls.

use super::convention::{Argument, Assignment, Member, Piece, Pieces};
use super::emitter::{Emitter, Number, Parts, Scalar, SharedCall};
use super::memory::Address;
use crate::ir::lir::{Call, Extension, INCOMING, InRegisters, Kind, OUTGOING, Route, SlotId, Terminator, Value};
use crate::model::Model;
use smallvec::{SmallVec, smallvec};
use tdl_tables::{ArgumentKind, Convention, How, Libcall, Op, Reg, Signature, Type};

/// A call whose arguments are in place.
pub struct Prepared {
    pub call: Call,
    pub result_pieces: Pieces,
    /// Where the result is left, if no rule places it.
    hidden_result: Option<Address>,
    pub uses_memory: bool,
}

/// Whether none of the arguments is in a register that an epilogue restores.
pub fn outlasts_epilogue(model: &Model, call: &Call) -> bool {
    call.arguments.iter().all(|passed| !model.units(passed.1).intersects(model.preserved))
}

/// How many libcalls with several results are remembered.
const SHARED_CALLS: usize = 8;

impl Emitter<'_> {
    /// Describes several numbers of one type, side by side.
    pub fn argument_of(&self, scalar: Scalar, count: u32) -> Argument {
        let (bytes, parts_per_lane) = (scalar.bytes(), self.shape(scalar).1 as u32);
        let align = bytes.next_power_of_two();
        let member = |index| Member {
            scalar,
            lanes: 0,
            offset: index * bytes,
            align,
            first_part: index * parts_per_lane,
            parts_per_lane,
        };
        let kind = match count {
            1 => member(0).kind(),
            _ if scalar.float => ArgumentKind::FloatAggregate,
            _ => ArgumentKind::Aggregate,
        };
        let members = (0..count).map(member).collect();
        let (unnamed, structure, in_register, extension, parts) = Default::default();
        Argument {
            kind,
            members,
            bytes: bytes * count,
            align,
            unnamed,
            structure,
            in_register,
            extension,
            parts,
            packed: None,
        }
    }

    pub fn hidden_pointer(&self) -> Argument {
        Argument { kind: ArgumentKind::StructReturn, ..self.argument_of(self.word.into(), 1) }
    }

    pub fn assign_arguments(&mut self, convention: &'static Convention, list: &[Argument]) -> Option<Assignment> {
        let assignment = Assignment::new(self.model, convention, convention.arguments, list);
        if assignment.is_none() {
            self.fail(format!("the calling convention {} has no place for an argument", convention.name));
        }
        assignment.filter(|assignment| self.can_use(convention, &assignment.pieces))
    }

    /// Fails if the processor lacks a register that a convention has chosen, or if the user has reserved it.
    fn can_use(&mut self, convention: &Convention, pieces: &[Piece]) -> bool {
        let model = self.model;
        let mut registers = pieces.iter().flat_map(|piece| piece.registers.iter().map(|&at| (at, piece.register_type)));
        let unusable = registers.find_map(|(register, ty)| match model.units(register).intersects(model.fixed) {
            true => Some((register, "is reserved")),
            false => (ty.float && !model.has_class(ty)).then_some((register, "this processor lacks")),
        });
        if let Some((register, why)) = unusable {
            let (convention, register) = (convention.name, model.target[register].name);
            self.fail(format!("the calling convention {convention} passes a value in `{register}`, which {why}"));
        }
        unusable.is_none()
    }

    /// `None` if the result goes through a hidden pointer.
    pub fn assign_result(&mut self, convention: &'static Convention, result: Option<&Argument>) -> Option<Pieces> {
        let Some(result) = result else { return Some(Pieces::new()) };
        let assignment = Assignment::new(self.model, convention, convention.results, std::slice::from_ref(result))?;
        let registers: usize = assignment.pieces.iter().map(|piece| piece.registers.len()).sum();
        let fits = !assignment.uses_memory() && registers <= convention.result_registers.into();
        (fits && self.can_use(convention, &assignment.pieces)).then_some(assignment.pieces)
    }

    pub fn temporary(&mut self, bytes: u32, align: u32) -> Address {
        let slot = self.build.function.add_slot(bytes.max(1).into(), align);
        Address::new(self.build.slot(slot, 0), align)
    }

    /// A place in the incoming or the outgoing area.
    pub fn stack_place(&mut self, area: SlotId, offset: i32) -> Address {
        let align = 1 << (offset | i32::from(self.model.convention.stack_alignment)).trailing_zeros();
        Address::new(self.build.slot(area, offset), align)
    }

    /// The type of the values in a piece's registers.
    pub fn type_in_registers(&self, piece: &Piece, argument: &Argument) -> Type {
        let member = piece.member;
        match piece.register_type.float {
            _ if piece.indirect || argument.kind == ArgumentKind::ByValue => self.word,
            true if member.lanes == 0 && self.is_hard(member.scalar) => member.scalar.in_tables(),
            true => piece.register_type,
            false => self.shape(Scalar::int(member.bits() + self.shift_in_register(piece, argument))).0,
        }
    }

    /// Where a narrow value lies in its slot on the stack.
    pub fn offset_in_slot(&self, argument: &Argument, bytes: u32) -> u32 {
        let padded = self.model.target.big_endian && argument.kind != ArgumentKind::FloatAggregate;
        if padded { u32::from(self.model.convention.slot_bytes).saturating_sub(bytes) } else { 0 }
    }

    /// How far up its register a narrow integer lies.
    fn shift_in_register(&self, piece: &Piece, argument: &Argument) -> u32 {
        let as_in_memory = argument.in_register && argument.kind == ArgumentKind::Integer && !piece.indirect;
        if as_in_memory && self.model.target.big_endian {
            self.word_bits.saturating_sub(piece.member.bits())
        } else {
            0
        }
    }

    /// A piece as it travels, and its own scalar if a rule has widened that or the integer lies higher.
    fn travelling(&self, piece: &Piece, argument: &Argument) -> (Member, Option<Scalar>) {
        let mut member = Member { offset: 0, ..piece.member };
        let own = argument.members[argument.members.partition_point(|own| own.first_part <= member.first_part) - 1];
        member.scalar.bits += self.shift_in_register(piece, argument);
        (member, Some(own.scalar).filter(|&own| own != member.scalar))
    }

    /// The type of a vector that travels in one register of this type, if it is also computed in those.
    fn passed_whole(&self, member: Member, ty: Type) -> Option<Type> {
        (member.lanes > 1 && member.bits() == ty.bits.into() && self.model.is_first_lane(ty))
            .then(|| self.vector_type(member.scalar))?
    }

    /// Puts a piece in its registers and on the stack.
    pub fn send(&mut self, piece: &Piece, argument: &Argument, registers: &mut InRegisters) {
        let (mut member, own) = self.travelling(piece, argument);
        let mut parts = &argument.parts[member.parts()];
        let (widened, pointer): (Parts, _);
        if let Some(own) = own {
            let widen = |&part: &Value| {
                let bits = self.bits_of(&Number::single(own, part));
                let wide = self.resize(&bits, member.scalar.bits, argument.extension == Some(true));
                self.shift_by(Op::Shl, &wide, self.shift_in_register(piece, argument)).low()
            };
            widened = parts.iter().map(widen).collect();
            parts = &widened;
        }
        if piece.indirect {
            let copy;
            if argument.kind == ArgumentKind::ByValue {
                copy = self.temporary(argument.bytes, argument.align);
                self.copy_argument(copy, Address::new(parts[0], argument.align), argument.bytes);
            } else {
                copy = self.temporary(member.bits().div_ceil(8), member.align);
                self.store_member(member, parts, copy);
            }
            pointer = [copy.address];
            (member, parts) = (self.argument_of(self.word.into(), 1).members[0], &pointer);
        } else if argument.kind == ArgumentKind::ByValue {
            return self.send_by_value(piece, argument, registers);
        }
        if let Some(offset) = piece.stack
            && piece.registers.is_empty()
            && member.kind() != ArgumentKind::Integer
        {
            let offset = offset + self.offset_in_slot(argument, member.bits().div_ceil(8));
            let place = self.stack_place(OUTGOING, offset as i32);
            return self.store_member(member, parts, place);
        }
        let ty = self.type_in_registers(piece, argument);
        if ty.float && member.lanes == 0 && self.is_hard(member.scalar) {
            return registers.push((parts[0], piece.registers[0]));
        }
        if let (Some(vector), &[register]) = (self.passed_whole(member, ty), &piece.registers[..]) {
            let whole = self.gather_register(vector, parts);
            return registers.push((self.view(whole, ty), register));
        }
        let bits = match member.lanes {
            0 => self.bits_of(&Number::new(member.scalar, parts.into())),
            _ => self.pack(member.scalar, parts),
        };
        if ty.float {
            for (position, &register) in (0..).step_by(ty.bits.into()).zip(&piece.registers) {
                let mut chunk = self.extract(&bits, position, (bits.bits() - position).min(ty.bits.into()));
                if let Some(signed) = argument.extension {
                    chunk.parts = self.extended(&chunk, signed);
                }
                registers.push((self.in_float_register(ty, &chunk), register));
            }
            return;
        }
        let mut words = match argument.extension {
            Some(signed) => self.extended(&bits, signed),
            None => bits.parts,
        };
        if self.model.target.big_endian {
            words.reverse();
        }
        registers.extend(words.iter().copied().zip(piece.registers.iter().copied()));
        for (index, &word) in (0..).zip(&words[piece.registers.len()..]) {
            let offset = piece.stack.unwrap_or(0) + index * ty.bytes() + self.offset_in_slot(argument, ty.bytes());
            let place = self.stack_place(OUTGOING, offset as i32);
            // A slot may be narrower than a word.
            let room = (member.bits().div_ceil(8) - (piece.registers.len() as u32 + index) * ty.bytes())
                .next_multiple_of(self.model.convention.slot_bytes.max(1).into());
            let word = self.resize(&self.whole(word), 8 * room.min(self.build.ty(word).bytes()), false);
            self.store(&word, place);
        }
    }

    fn send_by_value(&mut self, piece: &Piece, argument: &Argument, registers: &mut InRegisters) {
        let (source, word) = (Address::new(argument.parts[0], argument.align), self.word.bytes());
        let in_registers = piece.registers.len() as u32 * word;
        if let Some(offset) = piece.stack {
            let (to, from) = (self.stack_place(OUTGOING, offset as i32), self.at(source, in_registers));
            self.copy_argument(to, from, argument.bytes - in_registers);
        }
        for (offset, &register) in (0..).step_by(word as usize).zip(&piece.registers) {
            let (place, bytes) = (self.at(source, offset), word.min(argument.bytes - offset));
            let loaded = self.load(Scalar::int(8 * bytes), place);
            let mut value = self.convert(loaded.low(), self.word, false);
            if self.model.target.big_endian {
                value = self.build.with_constant(Op::Shl, value, (8 * (word - bytes)).into());
            }
            registers.push((value, register));
        }
    }

    /// Saves the registers that hold the last `to_end` words of a bank just below the arguments on the stack.
    pub fn save_below_incoming(&mut self, values: &[Value], to_end: u32) -> Value {
        let word = self.word.bytes() as i32;
        let start = i32::from(self.model.convention.home_bytes) - to_end as i32 * word;
        let below = &mut self.build.function.frame.entry.below_incoming_bytes;
        *below = (*below).max((-start).max(0) as u32);
        for (index, &value) in (0..).zip(values) {
            let place = self.stack_place(INCOMING, start + index * word);
            self.store(&self.whole(value), place);
        }
        self.build.slot(INCOMING, start)
    }

    /// The parts of a piece, from what its registers hold and from the stack.
    pub fn receive(&mut self, piece: &Piece, argument: &Argument, values: &[Value], invariant: bool) -> Parts {
        let (member, own) = self.travelling(piece, argument);
        let parts = self.receive_member(piece, member, argument, values, invariant);
        let Some(own) = own else { return parts };
        let narrow = |&part: &Value| {
            let low =
                self.shift_by(Op::LShr, &Number::single(member.scalar, part), self.shift_in_register(piece, argument));
            let bits = self.resize(&low, own.bits, false);
            self.with_bits(own, bits).low()
        };
        parts.iter().map(narrow).collect()
    }

    fn receive_member(
        &mut self,
        piece: &Piece,
        member: Member,
        argument: &Argument,
        values: &[Value],
        invariant: bool,
    ) -> Parts {
        let ty = self.type_in_registers(piece, argument);
        let incoming = |emit: &mut Self, offset: u32, bytes| {
            let offset = piece.stack.unwrap_or(0) + offset + emit.offset_in_slot(argument, bytes);
            let mut place = emit.stack_place(INCOMING, offset as i32);
            place.memory.invariant = invariant;
            place
        };
        if piece.indirect {
            let address = values.first().copied().unwrap_or_else(|| {
                let place = incoming(self, 0, ty.bytes());
                self.load(ty.into(), place).low()
            });
            return match argument.kind {
                ArgumentKind::ByValue => smallvec![address],
                _ => self.load_member(member, Address::new(address, member.align.min(ty.bytes()))),
            };
        }
        if argument.kind == ArgumentKind::ByValue {
            return smallvec![match values {
                [] => self.build.slot(INCOMING, piece.stack.unwrap_or(0) as i32),
                _ => self.save_below_incoming(values, piece.to_end_of_bank),
            }];
        }
        if values.is_empty() && member.kind() != ArgumentKind::Integer {
            let place = incoming(self, 0, member.bits().div_ceil(8));
            return self.load_member(member, place);
        }
        if let (Some(vector), &[register]) = (self.passed_whole(member, ty), values) {
            return self.scatter_register(register, vector, 0..member.lanes as usize);
        }
        let integer = Scalar::int(member.bits());
        let bits = if !ty.float {
            let mut words: Parts = values.into();
            for index in 0..(self.shape(integer).1 - values.len()) as u32 {
                let place = incoming(self, index * ty.bytes(), ty.bytes());
                words.push(self.load(ty.into(), place).low());
            }
            if self.model.target.big_endian {
                words.reverse();
            }
            // A caller need not write all of a slot that is wider than the value's register.
            let trusted = !values.is_empty() || ty.bytes() >= self.model.convention.slot_bytes.into();
            self.promised(Number::new(integer, words), argument.extension.filter(|_| trusted))
        } else if member.lanes == 0 && self.is_hard(member.scalar) {
            return values.into();
        } else {
            let words: Parts = values.iter().flat_map(|&value| self.out_of_float_register(value).parts).collect();
            let all = Number::new(Scalar::int(values.len() as u32 * u32::from(ty.bits)), words);
            self.resize(&all, integer.bits, false)
        };
        match member.lanes {
            0 => self.with_bits(member.scalar, bits).parts,
            _ => self.unpack(member.scalar, &bits),
        }
    }

    fn promised(&mut self, number: Number, extension: Option<bool>) -> Number {
        let bits = self.top_bits(&number) as u8;
        if let Some(signed) = extension.filter(|_| bits < self.build.ty(number.top()).bits) {
            self.build.promise(number.top(), if signed { Extension::Sign(bits) } else { Extension::Zero(bits) });
        }
        if number.bits() == 1 && extension != Some(false) { self.narrowed(number.ty, number.low()) } else { number }
    }

    pub fn prepare_call(
        &mut self,
        convention: &'static Convention,
        callee: Value,
        arguments: &mut SmallVec<[Argument; 4]>,
        result: Option<&Argument>,
    ) -> Prepared {
        let call = Call {
            callee,
            arguments: SmallVec::new(),
            results: SmallVec::new(),
            pure: false,
            never_returns: false,
            route: Route::Usual,
        };
        let mut prepared = Prepared { call, result_pieces: Pieces::new(), hidden_result: None, uses_memory: false };
        match (self.assign_result(convention, result), result) {
            (_, None) => {}
            (Some(pieces), Some(result)) => {
                for piece in &pieces {
                    let ty = self.type_in_registers(piece, result);
                    prepared.call.results.extend(piece.registers.iter().map(|&register| (ty, register)));
                }
                prepared.result_pieces = pieces;
            }
            (None, Some(result)) => {
                let place = self.temporary(result.bytes, result.align);
                arguments.insert(0, Argument { parts: smallvec![place.address], ..self.hidden_pointer() });
                prepared.hidden_result = Some(place);
            }
        }
        let Some(assignment) = self.assign_arguments(convention, arguments) else { return prepared };
        // Copying a `byval` argument may itself be a call, so those go first.
        for by_value in [true, false] {
            for piece in &assignment.pieces {
                let argument = &arguments[piece.argument];
                if (argument.kind == ArgumentKind::ByValue) == by_value {
                    self.send(piece, argument, &mut prepared.call.arguments);
                }
            }
        }
        let outgoing = &mut self.build.function.frame.calls.outgoing_bytes;
        *outgoing = assignment.stack_bytes.max(*outgoing);
        if assignment.stack_bytes > 0 {
            let function = &mut self.build.function;
            let symbol = if let Kind::Symbol(symbol, 0) = function[callee].kind { Some(symbol) } else { None };
            function.frame.calls.stack_callees.push(symbol);
        }
        prepared.uses_memory = assignment.uses_memory() || prepared.hidden_result.is_some();
        prepared
    }

    fn add_call(&mut self, call: Call) -> u32 {
        self.build.function.calls.push(call);
        self.build.function.calls.len() as u32 - 1
    }

    /// Makes the call, and gives the parts of its result.
    pub fn finish_call(&mut self, mut prepared: Prepared, result: Option<&Argument>) -> Parts {
        prepared.call.pure &= !prepared.uses_memory;
        let results: SmallVec<[(Type, Reg); 2]> = prepared.call.results.clone();
        let index = self.add_call(prepared.call);
        let node = self.build.push(Kind::Call(index), Type::NONE, &[]);
        let values: Parts =
            (0..).zip(results).map(|(number, (ty, _))| self.build.push(Kind::Result(number), ty, &[node])).collect();
        let Some(result) = result else { return Parts::new() };
        if let Some(place) = prepared.hidden_result {
            let parts: Parts = result.members.iter().flat_map(|&member| self.load_member(member, place)).collect();
            return self.unpack_aggregate(result, &parts);
        }
        let (mut parts, mut values) = (Parts::new(), &values[..]);
        for piece in &prepared.result_pieces {
            let own;
            (own, values) = values.split_at(piece.registers.len());
            parts.extend(self.receive(piece, result, own, false));
        }
        if result.packed.is_some() { self.unpack_aggregate(result, &parts) } else { parts }
    }

    pub fn finish_as_tail_call(&mut self, prepared: Prepared, required: bool) {
        let call = self.add_call(prepared.call);
        self.build.terminate(Terminator::TailCall { call, required });
    }

    /// The operands in a libcall's order.
    pub fn libcall_arguments(&self, order: &[u8], operands: &[Number]) -> SmallVec<[Argument; 4]> {
        let argument = |number: &Number| Argument {
            parts: number.parts.clone(),
            // Where a register is wider than an `int`, conventions that care want its sign extended. Runtimes may
            // declare a half as an `unsigned short`.
            extension: (number.ty == self.c_int() || number.ty == Scalar::float(16)).then_some(!number.ty.float),
            ..self.argument_of(number.ty, 1)
        };
        match order {
            [] => operands.iter().map(argument).collect(),
            _ => order.iter().filter_map(|&index| operands.get(usize::from(index))).map(argument).collect(),
        }
    }

    pub fn prepare_libcall(
        &mut self,
        libcall: &Libcall,
        arguments: &mut SmallVec<[Argument; 4]>,
        result: Option<&Argument>,
    ) -> Prepared {
        let target = self.model.target;
        let convention = libcall.convention.map_or(self.model.convention, |id| &target.conventions[id.index()]);
        let callee = self.build.symbol(self.symbols.runtime(libcall.name), 0);
        self.prepare_call(convention, callee, arguments, result)
    }

    /// The result of the named rule that takes the place of a routine or an intrinsic, if there is one.
    pub fn in_line(&mut self, name: &str, ty: Scalar, operands: &[Number]) -> Option<Number> {
        let arguments: Parts = operands.iter().flat_map(|number| number.parts.iter().copied()).collect();
        let found = self.find_rule(name, None, &arguments)?;
        let (results, (part, count)) = (self.apply(found), self.shape(ty));
        let parts = results.iter().map(|&result| if part.float { result } else { self.convert(result, part, false) });
        Some(Number::new(ty, parts.collect())).filter(|number| number.parts.len() == count)
    }

    /// Calls a C function by name. A result of no bits stands for none.
    pub fn call_runtime(&mut self, name: &str, ty: Scalar, operands: &[Number], pure: bool) -> Number {
        if let Some(number) = self.in_line(name, ty, operands) {
            return number;
        }
        let callee = self.build.symbol(self.symbols.runtime(name), 0);
        let result = (ty.bits != 0).then(|| self.argument_of(ty, 1));
        let mut arguments = self.libcall_arguments(&[], operands);
        let mut prepared = self.prepare_call(self.model.convention, callee, &mut arguments, result.as_ref());
        prepared.call.pure = pure;
        Number::new(ty, self.finish_call(prepared, result.as_ref()))
    }

    /// An operation by the libcall that the description names for it, if any.
    pub fn try_libcall(&mut self, op: Op, ty: Scalar, operands: &[Number]) -> Option<Number> {
        let signature = Signature { op, result: ty.in_tables(), operand: operands[0].ty.in_tables() };
        let libcall = self.model.lowerings(signature).find_map(|lowering| match &lowering.how {
            How::Call(libcall) => Some(libcall),
            How::Rewrite(_) => None,
        })?;
        Some(self.libcall(libcall, ty, operands, true))
    }

    pub fn libcall(&mut self, libcall: &Libcall, ty: Scalar, operands: &[Number], pure: bool) -> Number {
        let returned =
            libcall.test.map_or(ty, |_| libcall.test_bits.map_or(self.c_int(), |bits| Scalar::int(bits.into())));
        let key: Parts = operands.iter().flat_map(|number| number.parts.iter().copied()).collect();
        let earlier = self.shared_calls.iter().find(|call| call.name == libcall.name && call.arguments == key);
        let earlier = earlier.map(|call| call.results.clone());
        let results =
            earlier.or_else(|| Some(self.in_line(libcall.name, returned, operands)?.parts)).unwrap_or_else(|| {
                let result = (returned.bits != 0).then(|| self.argument_of(returned, libcall.results.max(1).into()));
                let mut arguments = self.libcall_arguments(libcall.arguments, operands);
                let mut prepared = self.prepare_libcall(libcall, &mut arguments, result.as_ref());
                prepared.call.pure = pure;
                let results = self.finish_call(prepared, result.as_ref());
                if pure {
                    if self.shared_calls.len() == SHARED_CALLS {
                        self.shared_calls.remove(0);
                    }
                    self.shared_calls.push(SharedCall { name: libcall.name, arguments: key, results: results.clone() });
                }
                results
            });
        let wanted = results.chunks(self.shape(returned).1).nth(libcall.result.into()).unwrap_or_default();
        let number = Number::new(returned, wanted.into());
        match libcall.test {
            Some(test) => Number::boolean(self.compare_with(test, &number, 0)),
            None => number,
        }
    }
}
