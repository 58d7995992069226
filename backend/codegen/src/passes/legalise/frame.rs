//! What a function does with its own frame: parameters, the result, unnamed arguments and `alloca`.

use super::convention::{Argument, Assignment, Pieces};
use super::emitter::{Parts, Scalar, Upper};
use super::function::{Signature, Translator};
use super::guards::{distrust, hide_padding};
use super::memory::Address;
use crate::ir::frame::{FramePointer, KeptRegisters};
use crate::ir::lir::{INCOMING, InRegisters, Kind, Slot, Value};
use smallvec::SmallVec;
use tdl_tables::{ArgumentKind, Convention, Op, Reg, Type, VaField, VaList};
use tdlc_ir as ir;
use tdlc_ir::{BlockId, Callee, CallingConvention, FunctionFlags, Intrinsic, Opcode, ParameterAttributes, TypeId};

impl Signature {
    pub fn new(convention: &'static Convention) -> Signature {
        Signature {
            convention,
            result: None,
            result_pieces: Pieces::new(),
            hidden_result: None,
            returned_address: None,
            va_fields: Vec::new(),
        }
    }
}

/// The registers of one bank that may hold unnamed arguments.
struct Unnamed {
    bank: u8,
    values: Vec<Value>,
}

impl Translator<'_> {
    pub fn convention(&mut self, named: &CallingConvention, variadic: bool) -> &'static Convention {
        let model = self.emit.model;
        let mut convention = model.convention;
        if let CallingConvention::Named(name) = named {
            // `x_yzcc` names the convention `YZ`, whatever the prefix and the case.
            let stem = name.strip_suffix("cc").unwrap_or(name);
            let short = stem.split_once('_').map_or(stem, |(_, rest)| rest);
            let matches = |known: &&Convention| [stem, short].iter().any(|name| known.name.eq_ignore_ascii_case(name));
            match model.target.conventions.iter().find(matches) {
                Some(found) => convention = found,
                None => self.emit.fail(format!("the target has no calling convention `{name}`")),
            }
        }
        convention.variadic.filter(|_| variadic).map_or(convention, |id| &model.target.conventions[id.index()])
    }

    pub fn argument(&mut self, ty: TypeId, attributes: &ParameterAttributes) -> Argument {
        let argument = self.unpacked_argument(ty, attributes);
        if self.emit.model.convention.packs_aggregates { self.emit.packed(argument, false) } else { argument }
    }

    fn unpacked_argument(&mut self, ty: TypeId, attributes: &ParameterAttributes) -> Argument {
        let types = &self.body.types;
        let members = self.members(ty);
        let alike = |first: &super::convention::Member| {
            first.kind() != ArgumentKind::Integer
                && members.iter().all(|other| other.kind() == first.kind() && other.bits() == first.bits())
        };
        let kind = match members.first() {
            _ if attributes.by_value.is_some() => ArgumentKind::ByValue,
            _ if attributes.struct_return.is_some() => ArgumentKind::StructReturn,
            Some(only) if !types.is_aggregate(ty) => only.kind(),
            Some(first) if alike(first) => ArgumentKind::FloatAggregate,
            _ => ArgumentKind::Aggregate,
        };
        let (bytes, align) = match attributes.by_value {
            Some(pointee) => (types.size(pointee), attributes.align.unwrap_or(types.align(pointee))),
            None => (types.size(ty), attributes.stack_align.unwrap_or(types.align(ty))),
        };
        let extension = (attributes.sign_extend || attributes.zero_extend).then_some(attributes.sign_extend);
        let bytes = bytes.min(1 << 31) as u32;
        let structure = types.is_aggregate(ty) && !matches!(types.get(ty), ir::Type::Array { .. });
        let in_register = attributes.in_register;
        Argument {
            kind,
            members,
            bytes,
            align,
            unnamed: false,
            structure,
            in_register,
            extension,
            parts: Parts::new(),
            packed: None,
        }
    }

    pub fn result(&mut self, ty: TypeId, attributes: &ParameterAttributes) -> Option<Argument> {
        let result = (ty != TypeId::VOID).then(|| self.unpacked_argument(ty, attributes))?;
        Some(if self.emit.model.convention.packs_aggregates { self.emit.packed(result, true) } else { result })
    }

    /// Receives the parameters.
    pub fn enter(&mut self) {
        let (header, attributes) = (self.header, &self.header.attributes);
        self.emit.may_use_floats =
            !attributes.flags.contains(FunctionFlags::NOIMPLICITFLOAT) && attributes.string("interrupt").is_none();
        let frame = &mut self.emit.build.function.frame;
        frame.entry.naked = attributes.flags.contains(FunctionFlags::NAKED);
        let duties = &self.emit.model.target.frame;
        frame.pointer = match attributes.string("frame-pointer").filter(|_| duties.frame_pointer != duties.base_pointer)
        {
            Some("all") => FramePointer::Kept,
            Some(how) if how.starts_with("non-leaf") => FramePointer::UnlessLeaf,
            _ => FramePointer::Omitted,
        };
        frame.calls.may_be_tail = self.emit.model.optimise && attributes.string("disable-tail-calls") != Some("true");
        if frame.entry.naked {
            return;
        }
        self.note_entry();
        self.note_guards();
        let starts_va_list = self.survey_calls();
        // A `va_list` points into this frame, and LLVM marks a call that gets one through memory as `tail` all the
        // same.
        self.emit.build.function.frame.calls.may_be_tail &= !starts_va_list;

        let convention = self.convention(&header.convention, header.variadic);
        self.keep_registers_of(convention);
        let is_gateway = self.emit.build.function.frame.entry.guard.transfer.is_some();
        let mut result = self.result(header.result_type, &header.result);
        if is_gateway {
            result.iter_mut().for_each(hide_padding);
        }
        let result_pieces = self.emit.assign_result(convention, result.as_ref());
        let hidden = result_pieces.is_none();
        self.signature =
            Signature { result, result_pieces: result_pieces.unwrap_or_default(), ..Signature::new(convention) };
        let mut parameters: SmallVec<[Argument; 4]> = hidden.then(|| self.emit.hidden_pointer()).into_iter().collect();
        parameters.extend(header.parameters.iter().map(|(ty, attributes)| self.argument(*ty, attributes)));
        let Some(assignment) = self.emit.assign_arguments(convention, &parameters) else { return };
        if is_gateway {
            parameters.iter_mut().for_each(distrust);
            self.check_gateway(assignment.uses_memory() || hidden || header.variadic);
        }

        let mut values: SmallVec<[Value; 8]> = SmallVec::new();
        for piece in &assignment.pieces {
            let ty = self.emit.type_in_registers(piece, &parameters[piece.argument]);
            values.extend(piece.registers.iter().map(|&register| self.parameter(register, ty)));
        }
        let unnamed = if starts_va_list { self.unnamed_registers(&assignment) } else { Vec::new() };

        let invariant = !header.variadic && parameters.iter().all(|parameter| parameter.kind != ArgumentKind::ByValue);
        let mut values = &values[..];
        for piece in &assignment.pieces {
            let own;
            (own, values) = values.split_at(piece.registers.len());
            let parts = self.emit.receive(piece, &parameters[piece.argument], own, invariant);
            parameters[piece.argument].parts.extend(parts);
        }
        self.signature.hidden_result = hidden.then(|| parameters[0].parts[0]);
        let address = parameters.iter().find(|parameter| parameter.kind == ArgumentKind::StructReturn);
        self.signature.returned_address = address.map(|address| address.parts[0]).zip(convention.returns_address);
        self.emit.build.function.frame.calls.may_be_tail &= self.signature.returned_address.is_none();
        for (index, parameter) in (0..).zip(&parameters[usize::from(hidden)..]) {
            let parts = self.emit.unpack_aggregate(parameter, &parameter.parts);
            self.define_value(ir::Value::Argument(index), &parts, Upper::default());
        }
        if starts_va_list {
            self.save_unnamed(&unnamed, assignment.stack_bytes);
        }
    }

    /// A convention other than C's may promise to keep more registers.
    fn keep_registers_of(&mut self, convention: &'static Convention) {
        let (usual, frame) = (self.emit.model.convention, &mut self.emit.build.function.frame);
        if convention.callee_saved.iter().any(|register| !usual.callee_saved.contains(register))
            || convention.preserved_bits > usual.preserved_bits
        {
            let registers = convention.callee_saved.iter().copied().collect();
            frame.entry.kept = frame.entry.kept.or(Some(KeptRegisters { registers, bits: convention.preserved_bits }));
            frame.calls.may_be_tail = false;
        }
    }

    fn parameter(&mut self, register: Reg, ty: Type) -> Value {
        self.emit.build.push(Kind::Parameter(register), ty, &[])
    }

    /// Notes calls that return twice, and tells whether unnamed arguments are ever looked at.
    fn survey_calls(&mut self) -> bool {
        let body = self.body;
        let mut starts_va_list = false;
        for id in (0..body.instruction_count() as u32).map(ir::InstructionId) {
            let Opcode::Call(call) = body[id].opcode else { continue };
            let call = body.call(call);
            starts_va_list |= matches!(call.callee, Callee::Intrinsic(Intrinsic::VaStart, _));
            if call.flags.contains(FunctionFlags::RETURNS_TWICE)
                || matches!(call.callee, Callee::Intrinsic(Intrinsic::SjLjSetjmp, _))
            {
                let frame = &mut self.emit.build.function.frame;
                (frame.calls.returns_twice, frame.calls.may_be_tail) = (true, false);
            }
        }
        starts_va_list
    }

    fn unnamed_registers(&mut self, assignment: &Assignment) -> Vec<Unnamed> {
        let convention = self.signature.convention;
        let banks = match convention.va_list {
            VaList::Pointer(bank) => vec![bank],
            VaList::Fields(fields) => fields
                .iter()
                .filter_map(|field| if let VaField::SaveEnd(bank) = *field { Some(bank) } else { None })
                .collect(),
        };
        let registers_of = |bank: u8| {
            let widest = convention.banks[usize::from(bank)].lists.iter().max_by_key(|list| list.0.bits);
            let values = match widest.filter(|list| self.emit.model.has_class(list.0)) {
                Some(&(ty, list)) => list[assignment.next(list)..].iter().map(|&at| self.parameter(at, ty)).collect(),
                None => Vec::new(),
            };
            Unnamed { bank, values }
        };
        banks.into_iter().map(registers_of).collect()
    }

    fn save_unnamed(&mut self, unnamed: &[Unnamed], stack_bytes: u32) {
        let emit = &mut self.emit;
        let on_stack = emit.build.slot(INCOMING, stack_bytes as i32);
        let VaList::Fields(fields) = self.signature.convention.va_list else {
            let values = &unnamed[0].values;
            let start =
                if values.is_empty() { on_stack } else { emit.save_below_incoming(values, values.len() as u32) };
            return self.signature.va_fields.push(start);
        };
        let mut areas = Vec::new();
        for Unnamed { bank, values } in unnamed {
            let size = values.first().map_or(1, |&first| emit.build.ty(first).bytes());
            let bytes = size * values.len() as u32;
            // `va_arg` aligns by the offset from the end, so the end must be aligned as the stack is.
            let align = size.max(self.signature.convention.stack_alignment.into());
            let padding = bytes.next_multiple_of(align) - bytes;
            let area = if bytes == 0 { Address::new(on_stack, 1) } else { emit.temporary(padding + bytes, align) };
            for (index, &value) in (0..).zip(values) {
                let place = emit.at(area, padding + index * size);
                emit.build.store(Op::Store, value, place.address, place.memory);
            }
            areas.push((*bank, emit.offset(area.address, (padding + bytes).into()), i64::from(bytes)));
        }
        let area = |bank| areas.iter().find(|area| area.0 == bank).map_or((on_stack, 0), |area| (area.1, area.2));
        for field in fields {
            self.signature.va_fields.push(match *field {
                VaField::Stack => on_stack,
                VaField::SaveEnd(bank) => area(bank).0,
                VaField::SaveOffset(bank) => emit.build.constant(emit.shape(Scalar::int(32)).0, -area(bank).1),
            });
        }
    }

    /// The offset and the type of each field of a `va_list`.
    pub fn va_layout(&self) -> Vec<(u32, Scalar)> {
        let fields = match self.signature.convention.va_list {
            VaList::Pointer(_) => &[VaField::Stack],
            VaList::Fields(fields) => fields,
        };
        let mut end = 0u32;
        let place = |field: &VaField| {
            let ty = Scalar::int(if let VaField::SaveOffset(_) = field { 32 } else { 64 }.min(self.emit.word_bits));
            end = end.next_multiple_of(ty.bytes()) + ty.bytes();
            (end - ty.bytes(), ty)
        };
        fields.iter().map(place).collect()
    }

    pub fn va_start(&mut self, list: Value) {
        let list = Address::new(list, self.emit.word.bytes());
        for ((offset, ty), &value) in self.va_layout().into_iter().zip(&self.signature.va_fields) {
            let (number, place) = (self.emit.narrowed(ty, value), self.emit.at(list, offset));
            self.emit.store(&number, place);
        }
    }

    pub fn va_copy(&mut self, to: Value, from: Value) {
        let [to, from] = [to, from].map(|list| Address::new(list, self.emit.word.bytes()));
        let bytes = self.va_layout().last().map_or(0, |(offset, ty)| offset + ty.bytes());
        self.emit.copy_now(to, from, bytes);
    }

    /// What the registers hold when the function returns.
    pub fn leave(&mut self, value: Option<ir::Value>) -> InRegisters {
        let mut registers = self.send_result(value);
        let guard = self.emit.build.function.frame.entry.guard;
        self.emit.clear_others(&guard, &mut registers);
        registers
    }

    /// Puts the result where the caller expects it.
    fn send_result(&mut self, value: Option<ir::Value>) -> InRegisters {
        let mut registers: InRegisters = self.signature.returned_address.into_iter().collect();
        let (Some(value), Some(mut result)) = (value, self.signature.result.take()) else { return registers };
        result.parts = self.passed_parts(value, &result);
        let extension = result.extension.take_if(|_| result.kind == ArgumentKind::Integer).or(result.extension);
        if let Some(address) = self.signature.hidden_result {
            for &member in &result.members {
                self.emit.store_member(member, &result.parts[member.parts()], Address::new(address, result.align));
            }
        }
        for piece in &self.signature.result_pieces {
            self.emit.send(piece, &result, &mut registers);
        }
        self.signature.result = Some(Argument { extension, ..result });
        registers
    }

    pub fn read_register(&mut self, register: Reg) -> Value {
        self.emit.build.push(Kind::ReadRegister(register), self.emit.word, &[])
    }

    pub fn set_stack_pointer(&mut self, value: Value) {
        let growth = &mut self.emit.build.function.frame.growth;
        (growth.dynamic, growth.unbounded) = (true, true);
        self.emit.build.push(Kind::WriteRegister(self.emit.model.target.frame.stack_pointer), Type::NONE, &[value]);
    }

    pub fn allocate(&mut self, ty: TypeId, align: u32, count: ir::Value) -> Value {
        let size = self.body.types.size(ty);
        if let Some(count) = self.integer(count).filter(|_| self.current == BlockId(0)) {
            let bytes = size.saturating_mul(count).max(1);
            if bytes > self.emit.word.mask().min(u32::MAX.into()) / 2 {
                self.emit.fail("this `alloca` is too large for a frame");
            }
            let slot = self.emit.build.function.add_slot(bytes, align);
            return self.emit.build.slot(slot, 0);
        }
        let count = self.number(count);
        let count = self.emit.word_from(&count, false);
        let old = self.read_register(self.emit.model.target.frame.stack_pointer);
        let stack_align = u32::from(self.signature.convention.stack_alignment);
        let build = &mut self.emit.build;
        let bytes = build.with_constant(Op::Mul, count, size as i64);
        let outgoing = build.push(Kind::OutgoingBytes, self.emit.word, &[]);
        let mut new = build.binary(Op::Sub, old, bytes);
        if align > stack_align {
            let top = build.binary(Op::Add, new, outgoing);
            let address = build.with_constant(Op::And, top, -i64::from(align));
            new = build.binary(Op::Sub, address, outgoing);
        } else if build.known(bytes).zeros.trailing_ones() < stack_align.ilog2() {
            new = build.with_constant(Op::And, new, -i64::from(stack_align));
        }
        self.set_stack_pointer(new);
        self.emit.build.binary(Op::Add, new, outgoing)
    }

    pub fn lifetime(&mut self, pointer: ir::Value, starts: bool) {
        let address = self.value(pointer);
        let build = &mut self.emit.build;
        if let Kind::Slot(slot, 0) = build.function[address].kind
            && matches!(build.function.frame.slots[slot.index()], Slot::Local { .. })
            && self.emit.model.optimise
        {
            build.push(Kind::Lifetime(slot, starts), Type::NONE, &[]);
        }
    }

    /// What the frame pointer holds in the function this many calls up.
    pub fn frame_address(&mut self, depth: u64) -> Value {
        /// Far more than any real call asks for.
        const DEEPEST: u64 = 1 << 10;
        if depth > DEEPEST {
            self.emit.fail(format!("a frame more than {DEEPEST} calls up is not supported"));
        }
        let duties = &self.emit.model.target.frame;
        if duties.frame_pointer == duties.base_pointer {
            return self.emit.build.slot(INCOMING, 0);
        }
        self.emit.build.function.frame.pointer = FramePointer::Kept;
        let own = self.read_register(self.emit.model.target.frame.frame_pointer);
        (0..depth.min(DEEPEST)).fold(own, |frame, _| self.frame_record(frame, 0))
    }

    /// The word of it that a pointer holds, which is next to the arguments.
    pub fn pushed_return_address(&mut self) -> Value {
        let emit = &mut self.emit;
        let place = emit.stack_place(INCOMING, -(emit.word.bytes() as i32));
        let stored = emit.load(emit.word.into(), place).low();
        if emit.model.return_address.reversed { emit.build.op(Op::ByteSwap, emit.word, &[stored]) } else { stored }
    }

    /// A word of a frame record: the caller's frame pointer, then the return address.
    pub fn frame_record(&mut self, frame: Value, index: u32) -> Value {
        let emit = &mut self.emit;
        if emit.model.target.frame.frame_pointer == emit.model.target.frame.base_pointer {
            emit.fail("the target keeps no chain of frames");
        }
        let offset = i64::from(index * emit.word.bytes()) - i64::from(emit.model.target.frame.frame_pointer_offset);
        let address = emit.offset(frame, offset);
        emit.load(emit.word.into(), Address::new(address, emit.word.bytes())).low()
    }
}
