//! The instructions within a block, other than calls.

use super::emitter::{Emitter, Number, Parts, Scalar, Upper};
use super::function::Translator;
use super::memory::Address;
use crate::ir::lir::Kind;
use smallvec::SmallVec;
use tdl_tables::Op;
use tdlc_ir as ir;
use tdlc_ir::{AddressStep, BinaryOp, CastOp, Flags, FloatPredicate, InstructionId, IntPredicate, Opcode, TypeId};

impl<'a> Translator<'a> {
    pub fn instruction(&mut self, id: InstructionId) {
        let body = self.body;
        let (&ir::Instruction { opcode, flags, ty, .. }, operands) = (&body[id], body.operands(id));
        let volatile = flags.contains(Flags::VOLATILE);
        let parts = match opcode {
            Opcode::Call(call) if let Some(result) = self.compare_memory(id, body.call(call)) => {
                return self.define_number(id, &result);
            }
            Opcode::Call(call) => return self.call(id, body.call(call)),
            Opcode::Load(access) | Opcode::Store(access) if access.ordering.is_some() => self.atomic(id),
            Opcode::AtomicRmw(..) | Opcode::CmpXchg { .. } | Opcode::Fence(_) => self.atomic(id),
            Opcode::Load(_) if let Some(space) = self.other_space(operands[0]) => {
                self.access_other_space(space, operands[0], ty, None)
            }
            Opcode::Store(_) if let Some(space) = self.other_space(operands[1]) => {
                let parts = self.parts_of(operands[0]);
                self.access_other_space(space, operands[1], body.type_of(operands[0]), Some(&parts));
                return;
            }
            Opcode::Load(_) if let Some(table) = self.emit.symbols.narrowing_at(body, operands[0]) => {
                let place = Address::new(self.value(operands[0]), table.stored).within(self.alias(id, operands[0]));
                let stored = self.emit.load(Scalar::int(8 * table.stored), place);
                let entry = self.emit.resize(&stored, 8 * table.read, table.signed);
                return self.define_number(id, &entry);
            }
            Opcode::Load(access) => {
                let address = self.value(operands[0]);
                let alias = self.alias(id, operands[0]);
                self.load(ty, Address::new(address, access.align).volatile(volatile).within(alias))
            }
            Opcode::Store(access) => {
                let (parts, address) = (self.parts_of(operands[0]), self.value(operands[1]));
                let place = Address::new(address, access.align).volatile(volatile).within(self.alias(id, operands[1]));
                return self.store(body.type_of(operands[0]), &parts, place);
            }
            Opcode::Alloca { allocated, align } => Parts::from_elem(self.allocate(allocated, align, operands[0]), 1),
            Opcode::Freeze => {
                let mut parts = self.parts_of(operands[0]);
                for part in &mut parts {
                    if self.emit.build.function[*part].kind == Kind::Undefined {
                        *part = self.emit.build.constant(self.emit.build.ty(*part), 0);
                    }
                }
                parts
            }
            Opcode::ExtractValue(path) => {
                let range = self.parts_at(body.type_of(operands[0]), body.indices(path));
                self.parts_of(operands[0])[range].into()
            }
            Opcode::InsertValue(path) => {
                let (mut parts, range) = (self.parts_of(operands[0]), self.parts_at(ty, body.indices(path)));
                parts[range].copy_from_slice(&self.parts_of(operands[1]));
                parts
            }
            Opcode::ExtractElement => self.extract_element(operands),
            Opcode::InsertElement => self.insert_element(operands),
            Opcode::ShuffleVector(mask) => {
                let mut lanes = self.lanes(operands[0]);
                lanes.extend(self.lanes(operands[1]));
                let undefined = self.emit.undefined(lanes[0].ty);
                let chosen = body.indices(mask).iter().map(|&index| lanes.get(index as usize).unwrap_or(&undefined));
                chosen.flat_map(|lane| lane.parts.iter().copied()).collect()
            }
            Opcode::VaArg => {
                let list = self.value(operands[0]);
                let Some(parts) = self.va_arg(ty, list) else {
                    return self
                        .emit
                        .fail("`va_arg` needs a scalar, and a `va_list` that is one pointer to consecutive arguments");
                };
                parts
            }
            _ => {
                let result = self.compute(opcode, flags, ty, operands);
                return self.define_number(id, &result);
            }
        };
        self.define(id, &parts);
    }

    /// Applies an operation to scalars, or to each lane of vectors. A scalar beside vectors serves every lane.
    pub fn each_lane(
        &mut self,
        operands: &[ir::Value],
        mut operation: impl FnMut(&mut Emitter<'a>, &[Number]) -> Number,
    ) -> Number {
        let body = self.body;
        let Some(count) = body.types.lanes(body.type_of(operands[0])) else {
            return match *operands {
                [only] => {
                    let numbers = [self.number(only)];
                    operation(&mut self.emit, &numbers)
                }
                [left, right] => {
                    let numbers = [self.number(left), self.number(right)];
                    operation(&mut self.emit, &numbers)
                }
                _ => {
                    let numbers: SmallVec<[_; 3]> = operands.iter().map(|&operand| self.number(operand)).collect();
                    operation(&mut self.emit, &numbers)
                }
            };
        };
        let lanes: Vec<_> = operands.iter().map(|&operand| self.lanes(operand)).collect();
        let mut all = Number::new(lanes[0][0].ty, Parts::new());
        for lane in 0..count as usize {
            let numbers: SmallVec<[_; 3]> = lanes.iter().map(|lanes| lanes[lane % lanes.len()].clone()).collect();
            all.parts.extend(operation(&mut self.emit, &numbers).parts);
        }
        all
    }

    /// The operations that constant expressions share with instructions. Only the parts count, unless it is a scalar.
    pub fn compute(&mut self, opcode: Opcode, flags: Flags, ty: TypeId, operands: &[ir::Value]) -> Number {
        let (to, types) = (self.scalar(ty), &self.body.types);
        if self.emit.model.carrier.is_some()
            && types.lanes(ty).or(types.lanes(self.body.type_of(operands[0]))).is_some()
            && let Some(parts) = self.compute_in_registers(opcode, ty, operands)
        {
            return Number::new(to, parts);
        }
        match opcode {
            Opcode::Binary(op) => {
                self.each_float_lane(operands, ty, |emit, numbers, _| binary(emit, op, flags, numbers))
            }
            Opcode::FNeg => self.each_lane(operands, |emit, numbers| emit.float_arithmetic(Op::FNeg, numbers)),
            Opcode::Cast(CastOp::Bitcast) => self.bitcast(operands[0], ty),
            Opcode::Cast(op) => {
                self.each_float_lane(operands, ty, |emit, numbers, to| cast(emit, op, flags, &numbers[0], to))
            }
            Opcode::ICmp(predicate) => self.each_lane(operands, |emit, numbers| {
                Number::boolean(emit.compare(integer_test(predicate), &numbers[0], &numbers[1]))
            }),
            Opcode::FCmp(predicate) if let Some((tested, classes)) = self.class_test(predicate, operands) => {
                self.each_lane(&[tested], |emit, numbers| Number::boolean(emit.is_in_classes(&numbers[0], classes)))
            }
            Opcode::FCmp(predicate) => {
                self.each_float_lane(operands, ty, |emit, numbers, _| match float_test(predicate) {
                    Some(op) => Number::boolean(emit.compare_floats(op, &numbers[0], &numbers[1])),
                    None => emit.constant(to, (predicate == FloatPredicate::True).into()),
                })
            }
            Opcode::Select if self.body.type_of(operands[0]) == TypeId::I1 => {
                let condition = self.condition(operands[0]);
                let [yes, no] = [1, 2].map(|at| Number::new(to, self.parts_of(operands[at])));
                match ty == TypeId::I1 || to.bits != 1 {
                    true => self.emit.select(condition, &yes, &no),
                    false => self.each_lane(&operands[1..], |emit, lanes| emit.select(condition, &lanes[0], &lanes[1])),
                }
            }
            Opcode::Select => self.each_lane(operands, |emit, lanes| emit.select(lanes[0].low(), &lanes[1], &lanes[2])),
            Opcode::GetElementPtr { source } if to.bits != self.emit.word_bits => {
                self.element_in_other_space(source, operands)
            }
            Opcode::GetElementPtr { source } => Number::new(to, self.element_address(source, ty, operands)),
            _ => unreachable!("the other instructions are translated before this is asked"),
        }
    }

    /// A comparison of a magnitude with infinity, as a value and its `llvm.is.fpclass`. The bits tell that sooner, and raise
    /// no exception for a signalling NaN, which code that tested the bits in its source counts on.
    fn class_test(&mut self, predicate: FloatPredicate, operands: &[ir::Value]) -> Option<(ir::Value, u32)> {
        const NAN: u32 = 0x003;
        const INFINITE: u32 = 0x204;
        const FINITE: u32 = 0x1f8;
        let (body, &[ir::Value::Instruction(magnitude), ir::Value::Constant(bound)]) = (self.body, operands) else {
            return None;
        };
        let (Opcode::Call(call), ir::Constant::Float(bits)) = (body[magnitude].opcode, body.constants.get(bound))
        else {
            return None;
        };
        let ty = self.scalar(body[magnitude].ty);
        let is_magnitude = matches!(body.call(call).callee, ir::Callee::Intrinsic(ir::Intrinsic::FAbs, _));
        (is_magnitude && ty.bits >= 32 && bits == super::float::infinity(ty)).then_some(())?;
        let classes = match predicate {
            FloatPredicate::Oeq | FloatPredicate::Oge => INFINITE,
            FloatPredicate::Ueq | FloatPredicate::Uge => INFINITE | NAN,
            FloatPredicate::One | FloatPredicate::Olt => FINITE,
            FloatPredicate::Une | FloatPredicate::Ult => FINITE | NAN,
            _ => return None,
        };
        Some((body.operands(magnitude)[0], classes))
    }

    fn bitcast(&mut self, value: ir::Value, ty: TypeId) -> Number {
        let (from, to) = (self.number(value), self.scalar(ty));
        if from.bits() == to.bits {
            return self.each_lane(&[value], |emit, lanes| {
                let bits = emit.bits_of(&lanes[0]);
                emit.with_bits(to, bits)
            });
        }
        let packed = self.emit.pack(from.ty, &from.parts);
        Number::new(to, self.emit.unpack(to, &packed))
    }

    /// The constant part comes last, where an addressing mode can take it.
    fn element_address(&mut self, source: TypeId, ty: TypeId, operands: &[ir::Value]) -> Parts {
        let body = self.body;
        let mut addresses = self.parts_of(operands[0]);
        addresses.resize(body.types.lanes(ty).unwrap_or(1) as usize, addresses[0]);
        let mut offset = 0i64;
        let narrowing = self.emit.symbols.narrowing_at(body, operands[0]);
        let scaled = |bytes: i64| narrowing.map_or(bytes, |table| table.scale(bytes));
        for step in body.address_steps(source, &operands[1..]) {
            match step {
                AddressStep::Offset(bytes) => offset = offset.wrapping_add(scaled(bytes)),
                AddressStep::Scaled { stride: 0, .. } => {}
                AddressStep::Scaled { index, stride } => {
                    let (indices, stride) = (self.lanes(index), scaled(stride as i64) as u64);
                    for (address, index) in addresses.iter_mut().zip(indices.iter().cycle()) {
                        let index = self.emit.word_from(index, true);
                        let build = &mut self.emit.build;
                        let scaled = match stride {
                            1 => index,
                            _ if stride.is_power_of_two() => build.with_constant(Op::Shl, index, stride.ilog2().into()),
                            _ => build.with_constant(Op::Mul, index, stride as i64),
                        };
                        *address = build.binary(Op::Add, *address, scaled);
                    }
                }
            }
        }
        addresses.iter_mut().for_each(|address| *address = self.emit.offset(*address, offset));
        addresses
    }

    /// Puts a vector in memory, with a whole number of bytes to a lane, and finds the lane at a variable index.
    fn spill_lanes(&mut self, lanes: &[Number], index: &Number) -> (Address, u32, Address) {
        let emit = &mut self.emit;
        let stride = lanes[0].ty.bytes().next_power_of_two();
        let (count, align) = (lanes.len().next_power_of_two() as u32, stride.min(emit.word.bytes()));
        let start = emit.temporary(count * stride, align);
        for (position, lane) in (0..).zip(lanes) {
            let place = emit.at(start, position * stride);
            emit.store(lane, place);
        }
        // An index out of range only gives poison, so it must not touch other memory.
        let index = emit.word_from(index, false);
        let index = emit.build.with_constant(Op::And, index, (count - 1).into());
        let offset = emit.build.with_constant(Op::Shl, index, stride.ilog2().into());
        (start, stride, Address::new(emit.build.binary(Op::Add, start.address, offset), align))
    }

    fn extract_element(&mut self, operands: &[ir::Value]) -> Parts {
        let (lanes, index) = (self.lanes(operands[0]), self.number(operands[1]));
        match self.emit.as_constant(&index) {
            Some(index) => lanes[index as usize % lanes.len()].parts.clone(),
            None => {
                let place = self.spill_lanes(&lanes, &index).2;
                self.emit.load(lanes[0].ty, place).parts
            }
        }
    }

    fn insert_element(&mut self, operands: &[ir::Value]) -> Parts {
        let (lane, index) = (self.number(operands[1]), self.number(operands[2]));
        if let Some(index) = self.emit.as_constant(&index) {
            let mut parts = self.parts_of(operands[0]);
            if let Some(replaced) = parts.chunks_mut(lane.parts.len()).nth(index as usize) {
                replaced.copy_from_slice(&lane.parts);
            }
            return parts;
        }
        let lanes = self.lanes(operands[0]);
        let (start, stride, place) = self.spill_lanes(&lanes, &index);
        self.emit.store(&lane, place);
        let reload = |position| {
            let place = self.emit.at(start, position * stride);
            self.emit.load(lane.ty, place).parts
        };
        (0..lanes.len() as u32).flat_map(reload).collect()
    }
}

fn binary(emit: &mut Emitter, op: BinaryOp, flags: Flags, operands: &[Number]) -> Number {
    let (left, right) = (&operands[0], &operands[1]);
    let exact = Upper { zeros: flags.contains(Flags::NUW), signs: flags.contains(Flags::NSW) };
    match operation_of(op) {
        Some(op @ (Op::Add | Op::Sub | Op::Mul)) => emit.arithmetic_without_wrap(op, left, right, exact),
        Some(Op::Shl) if emit.is_constant(right) => emit.arithmetic_without_wrap(Op::Shl, left, right, exact),
        Some(op @ (Op::UDiv | Op::SDiv)) if flags.contains(Flags::EXACT) => emit.divide_exactly(op, left, right),
        Some(op) if left.ty.float => emit.float_arithmetic(op, operands),
        Some(op) => emit.arithmetic(op, left, right),
        None => emit.call_libm("fmod", left.ty, operands, true),
    }
}

/// None if the tables lack it.
pub fn operation_of(op: BinaryOp) -> Option<Op> {
    Some(match op {
        BinaryOp::Add => Op::Add,
        BinaryOp::Sub => Op::Sub,
        BinaryOp::Mul => Op::Mul,
        BinaryOp::UDiv => Op::UDiv,
        BinaryOp::SDiv => Op::SDiv,
        BinaryOp::URem => Op::URem,
        BinaryOp::SRem => Op::SRem,
        BinaryOp::Shl => Op::Shl,
        BinaryOp::LShr => Op::LShr,
        BinaryOp::AShr => Op::AShr,
        BinaryOp::And => Op::And,
        BinaryOp::Or => Op::Or,
        BinaryOp::Xor => Op::Xor,
        BinaryOp::FAdd => Op::FAdd,
        BinaryOp::FSub => Op::FSub,
        BinaryOp::FMul => Op::FMul,
        BinaryOp::FDiv => Op::FDiv,
        BinaryOp::FRem => return None,
    })
}

fn cast(emit: &mut Emitter, op: CastOp, flags: Flags, number: &Number, to: Scalar) -> Number {
    // Either extension will do for a number that is not negative.
    let by_sign = |emit: &Emitter| {
        flags.contains(Flags::NNEG) && !emit.is_extended(number, false) && emit.is_extended(number, true)
    };
    match op {
        CastOp::Trunc => {
            let mut result = emit.resize(number, to.bits, false);
            if to.bits > 1 && flags.intersects(Flags::NUW | Flags::NSW) {
                // The bits that remain beside the result were either dropped or already spare.
                let fills = number.bits() >= result.parts.len() as u32 * u32::from(emit.build.ty(result.top()).bits);
                result.upper.zeros = flags.contains(Flags::NUW) && (fills || emit.is_extended(number, false));
                result.upper.signs = flags.contains(Flags::NSW) && (fills || emit.is_extended(number, true));
            }
            result
        }
        CastOp::ZExt => emit.resize(number, to.bits, to.bits <= emit.word_bits && by_sign(emit)),
        CastOp::SExt => emit.resize(number, to.bits, true),
        CastOp::PtrToInt | CastOp::IntToPtr | CastOp::AddrSpaceCast | CastOp::Bitcast => {
            emit.resize(number, to.bits, false)
        }
        CastOp::FpTrunc | CastOp::FpExt => emit.convert_float(number, to),
        CastOp::FpToUi => emit.float_to_integer(number, to.bits, false),
        CastOp::FpToSi => emit.float_to_integer(number, to.bits, true),
        CastOp::UiToFp => emit.integer_to_float(number, to, by_sign(emit)),
        CastOp::SiToFp => emit.integer_to_float(number, to, true),
    }
}

pub fn integer_test(predicate: IntPredicate) -> Op {
    match predicate {
        IntPredicate::Eq => Op::Eq,
        IntPredicate::Ne => Op::Ne,
        IntPredicate::Ugt => Op::Ugt,
        IntPredicate::Uge => Op::Uge,
        IntPredicate::Ult => Op::Ult,
        IntPredicate::Ule => Op::Ule,
        IntPredicate::Sgt => Op::Sgt,
        IntPredicate::Sge => Op::Sge,
        IntPredicate::Slt => Op::Slt,
        IntPredicate::Sle => Op::Sle,
    }
}

pub fn float_test(predicate: FloatPredicate) -> Option<Op> {
    Some(match predicate {
        FloatPredicate::False | FloatPredicate::True => return None,
        FloatPredicate::Oeq => Op::FOeq,
        FloatPredicate::Ogt => Op::FOgt,
        FloatPredicate::Oge => Op::FOge,
        FloatPredicate::Olt => Op::FOlt,
        FloatPredicate::Ole => Op::FOle,
        FloatPredicate::One => Op::FOne,
        FloatPredicate::Ord => Op::FOrd,
        FloatPredicate::Uno => Op::FUno,
        FloatPredicate::Ueq => Op::FUeq,
        FloatPredicate::Ugt => Op::FUgt,
        FloatPredicate::Uge => Op::FUge,
        FloatPredicate::Ult => Op::FUlt,
        FloatPredicate::Ule => Op::FUle,
        FloatPredicate::Une => Op::FUne,
    })
}
