//! The parts of the input's values: aggregates flattened, vectors lane by lane, constants made on demand.

use super::convention::{Member, Members};
use super::emitter::{Number, Parts, Scalar, Upper};
use super::function::{Span, Translator};
use super::memory::Address;
use crate::data::Symbols;
use crate::data::position::{Reach, is_code};
use crate::ir::lir::Value;
use smallvec::SmallVec;
use tdl_tables::{Op, Signature};
use tdlc_ir as ir;
use tdlc_ir::{Constant, ConstantId, Expression, Flags, Folded, InstructionId, Opcode, Type, TypeId};

impl Translator<'_> {
    /// The type of a number, or of a vector's lanes.
    #[inline]
    pub fn scalar(&mut self, ty: TypeId) -> Scalar {
        match self.body.types.get(ty) {
            Type::Integer(bits) => Scalar::int(bits),
            Type::Vector { element, .. } => self.scalar(element),
            Type::Float(kind) => Scalar::float(kind.bits()),
            Type::Pointer(1..) => Scalar::int(self.body.types.bits(ty)),
            _ => self.emit.word.into(),
        }
    }

    /// The scalars and vectors that a type is made of.
    pub fn members(&mut self, ty: TypeId) -> Members {
        let mut members = Members::new();
        self.add_members(ty, 0, &mut members);
        members
    }

    fn add_members(&mut self, ty: TypeId, offset: u32, members: &mut Members) {
        let types = &self.body.types;
        if types.is_aggregate(ty) {
            for index in 0..if types.size(ty) == 0 { 0 } else { types.member_count(ty) } {
                let (inner, inner_offset) = types.member(ty, index);
                self.add_members(inner, offset + inner_offset as u32, members);
            }
        } else if types.bits(ty) != 0 {
            let (scalar, lanes, align) = (self.scalar(ty), types.lanes(ty).unwrap_or(0), types.align(ty));
            let first_part = members.last().map_or(0, |last| last.parts().end as u32);
            let parts_per_lane = self.emit.shape(scalar).1 as u32;
            members.push(Member { scalar, lanes, offset, align, first_part, parts_per_lane });
        }
    }

    pub fn part_count(&mut self, ty: TypeId) -> usize {
        match self.body.types.get(ty) {
            Type::Array { element, length } => self.part_count(element) * length as usize,
            Type::Struct { fields, .. } => fields.iter().map(|&field| self.part_count(field)).sum(),
            _ => self.members(ty).last().map_or(0, |last| last.parts().end),
        }
    }

    /// Which parts of an aggregate a path leads to.
    pub fn parts_at(&mut self, mut ty: TypeId, path: &[u32]) -> std::ops::Range<usize> {
        let types = &self.body.types;
        let mut start = 0;
        for &index in path {
            let inner = types.member(ty, index.into()).0;
            start += match types.get(ty) {
                Type::Struct { fields, .. } => fields[..index as usize].iter().map(|&at| self.part_count(at)).sum(),
                _ => self.part_count(inner) * index as usize,
            };
            ty = inner;
        }
        start..start + self.part_count(ty)
    }

    pub fn define_value(&mut self, value: ir::Value, parts: &[Value], upper: Upper) {
        let start = self.parts.len();
        match *parts {
            [part] => self.parts.push(part),
            _ => self.parts.extend_from_slice(parts),
        }
        self.spans[self.body.value_index(value)] = Span { upper, ..Span::since(start, &self.parts) };
    }

    pub fn define(&mut self, id: InstructionId, parts: &[Value]) {
        self.define_value(ir::Value::Instruction(id), parts, Upper::default());
    }

    pub fn define_number(&mut self, id: InstructionId, number: &Number) {
        self.define_value(ir::Value::Instruction(id), &number.parts, number.upper);
    }

    #[inline]
    pub fn parts_of(&mut self, value: ir::Value) -> Parts {
        let span = self.spans[self.body.value_index(value)];
        match value {
            _ if let Some(part) = span.only(&self.parts) => Parts::from_buf_and_len([part; _], 1),
            _ if span.start != Span::ABSENT.start => {
                Parts::from_slice(&self.parts[span.start as usize..span.end as usize])
            }
            ir::Value::Constant(id) => self.constant(id),
            _ => self.filled(self.body.type_of(value), false),
        }
    }

    /// A value that has one part.
    #[inline]
    pub fn value(&mut self, value: ir::Value) -> Value {
        self.parts_of(value)[0]
    }

    #[inline]
    pub fn number(&mut self, value: ir::Value) -> Number {
        let upper = self.spans[self.body.value_index(value)].upper;
        Number { ty: self.scalar(self.body.type_of(value)), parts: self.parts_of(value), upper }
    }

    /// The lanes of a vector, or a scalar alone.
    pub fn lanes(&mut self, value: ir::Value) -> SmallVec<[Number; 1]> {
        let whole = self.number(value);
        if self.body.types.lanes(self.body.type_of(value)).is_none() {
            return SmallVec::from_buf([whole]);
        }
        whole.parts.chunks(self.emit.shape(whole.ty).1).map(|parts| Number::new(whole.ty, parts.into())).collect()
    }

    /// The value of an integer constant of at most 64 bits.
    pub fn integer(&self, value: ir::Value) -> Option<u64> {
        if let ir::Value::Constant(id) = value { self.body.constants.uniform_integer(id) } else { None }
    }

    /// A value of any type that is all zeros, or else undefined.
    pub fn filled(&mut self, ty: TypeId, zero: bool) -> Parts {
        let mut parts = Parts::new();
        for member in self.members(ty) {
            let lane = if zero { self.emit.constant(member.scalar, 0) } else { self.emit.undefined(member.scalar) };
            (0..member.lanes.max(1)).for_each(|_| parts.extend_from_slice(&lane.parts));
        }
        parts
    }

    /// Makes a constant. One that takes instructions is made again at each use, where they are sure to have run.
    fn constant(&mut self, id: ConstantId) -> Parts {
        let body = self.body;
        let ty = body.constants.ty(id);
        let parts = match body.constants.get(id) {
            Constant::Integer(bits) => self.number_constant(ty, bits.into()),
            Constant::Float(bits) => self.number_constant(ty, bits),
            Constant::WideInteger(digits) => self.emit.constant_from(Scalar::int(body.types.bits(ty)), digits).parts,
            Constant::Zero => self.filled(ty, true),
            Constant::Undef | Constant::Poison => self.filled(ty, false),
            Constant::Global(global) => {
                let address = self.address(ir::Symbol::Global(global), 0);
                self.emit.resize(&self.emit.whole(address), body.types.bits(ty), false).parts
            }
            Constant::BlockAddress(block) => Parts::from_elem(self.address(ir::Symbol::Block(block), 0), 1),
            Constant::Packed(packed) => {
                let element = body.types.member(ty, 0).0;
                packed.elements().flat_map(|bits| self.number_constant(element, bits.into())).collect()
            }
            Constant::Aggregate(members) => members.iter().flat_map(|&member| self.constant(member)).collect(),
            Constant::Splat(lane) => self.constant(lane).repeat(body.types.member_count(ty) as usize).into(),
            Constant::Expression(operation, operands) => self.expression(id, operation, operands),
        };
        if parts.iter().all(|&part| self.emit.build.function[part].floats()) {
            self.define_value(ir::Value::Constant(id), &parts, Upper::default());
        }
        parts
    }

    fn number_constant(&mut self, ty: TypeId, bits: u128) -> Parts {
        let ty = self.scalar(ty);
        if ty.float { self.emit.float_constant(ty, bits) } else { self.emit.constant(ty, bits) }.parts
    }

    fn expression(&mut self, id: ConstantId, operation: Expression, operands: &[ConstantId]) -> Parts {
        let body = self.body;
        let ty = body.constants.ty(id);
        match body.constants.fold(&body.types, id) {
            Some(Folded::Integer(bits)) => return self.number_constant(ty, bits.into()),
            Some(Folded::Address { symbol, offset }) if self.scalar(ty) == self.emit.word.into() => {
                return Parts::from_elem(self.address(symbol, offset), 1);
            }
            _ => {}
        }
        let opcode = match operation {
            Expression::Binary(op) => Opcode::Binary(op),
            Expression::Cast(op) => Opcode::Cast(op),
            Expression::ICmp(predicate) => Opcode::ICmp(predicate),
            Expression::FCmp(predicate) => Opcode::FCmp(predicate),
            Expression::Select => Opcode::Select,
            Expression::GetElementPtr { source } => Opcode::GetElementPtr { source },
        };
        let operands: SmallVec<[_; 4]> = operands.iter().copied().map(ir::Value::Constant).collect();
        self.compute(opcode, Flags::empty(), ty, &operands).parts
    }

    fn address(&mut self, symbol: ir::Symbol, offset: i64) -> Value {
        let emit = &mut self.emit;
        let ((base, within), narrowing) = match symbol {
            ir::Symbol::Global(global) => (emit.symbols.address(global), emit.symbols.narrowing(global)),
            ir::Symbol::Block(block) => ((emit.symbols.block_address(block), 0), None),
        };
        let offset = narrowing.map_or(offset, |table| table.scale(emit.word.wrap(offset)));
        let offset = emit.word.wrap(offset.wrapping_add(within.into()));
        let reach = if emit.model.target.code_shift() > 0 && is_code(self.module, symbol) {
            Reach::Code
        } else {
            emit.symbols.reach(base)
        };
        let (op, word) = (Op::GotThreadIndex, emit.word);
        if reach == Reach::DynamicThread && emit.model.is_native(Signature { op, result: word, operand: word }) {
            let symbol = emit.build.symbol(base, 0);
            let index = emit.build.op(op, word, &[symbol]);
            let start = emit.call_runtime("__tls_get_addr", word.into(), &[emit.whole(index)], false).low();
            return emit.offset(start, offset);
        }
        if let Some(start) = Symbols::indirect_address(&mut emit.build, base, reach) {
            return emit.offset(start, offset);
        }
        match i32::try_from(offset) {
            Ok(offset) => emit.build.symbol(base, offset),
            Err(_) => {
                let start = emit.build.symbol(base, 0);
                emit.offset(start, offset)
            }
        }
    }

    pub fn load(&mut self, ty: TypeId, place: Address) -> Parts {
        let types = &self.body.types;
        if matches!(types.get(ty), Type::Integer(_) | Type::Pointer(_)) {
            let ty = self.scalar(ty);
            return self.emit.load(ty, place).parts;
        }
        self.members(ty).into_iter().flat_map(|member| self.emit.load_member(member, place)).collect()
    }

    pub fn store(&mut self, ty: TypeId, parts: &[Value], place: Address) {
        for member in self.members(ty) {
            self.emit.store_member(member, &parts[member.parts()], place);
        }
    }
}
