//! LLVM's intrinsics.

use super::emitter::{Emitter, Number, Parts, Scalar};
use super::function::Translator;
use super::memory::Address;
use crate::ir::lir::{Kind, Terminator};
use tdl_tables::{Op, Type};
use tdlc_ir as ir;
use tdlc_ir::{GlobalId, InstructionId, Intrinsic, TypeId};

impl Translator<'_> {
    pub fn intrinsic(&mut self, id: InstructionId, call: &ir::Call, intrinsic: Intrinsic, global: GlobalId) {
        use Intrinsic::*;
        let body = self.body;
        let (ty, operands) = (body[id].ty, body.operands(id));
        let frame = &self.emit.model.target.frame;
        let word = |value| Parts::from_elem(value, 1);
        let parts = match intrinsic {
            _ if intrinsic != Other && operands.iter().any(|&operand| self.other_space(operand).is_some()) => {
                return self.intrinsic_in_other_space(id, intrinsic);
            }
            LifetimeStart | LifetimeEnd => {
                return self.lifetime(operands[operands.len() - 1], intrinsic == LifetimeStart);
            }
            InvariantEnd | Assume | NoAliasScopeDecl | SideEffect | DoNothing | FakeUse | VarAnnotation | Prefetch
            | VaEnd => return,
            InvariantStart => word(self.emit.build.undefined(self.emit.word)),
            LaunderInvariantGroup
            | StripInvariantGroup
            | Expect
            | ExpectWithProbability
            | Annotation
            | PtrAnnotation
            | ThreadLocalAddress
            | ArithmeticFence => self.parts_of(operands[0]),
            IsConstant => self.emit.constant(Scalar::int(1), body.constant(operands[0]).is_some().into()).parts,
            ObjectSize => {
                let (ty, wants_least) = (self.scalar(ty), self.integer(operands[1]) != Some(0));
                if wants_least { self.emit.constant(ty, 0) } else { self.emit.all_ones(ty) }.parts
            }
            Memcpy | MemcpyInline | Memmove | Memset | MemsetInline => {
                return self.block_operation(id, call, intrinsic);
            }
            ThreadPointer => word(self.emit.build.op(Op::ThreadPointer, self.emit.word, &[])),
            LoadRelative => {
                let (base, offset) = (self.value(operands[0]), self.number(operands[1]));
                let offset = self.emit.word_from(&offset, true);
                let entry = self.emit.build.binary(Op::Add, base, offset);
                let distance = self.emit.load(Scalar::int(32), Address::new(entry, 4));
                let distance = self.emit.word_from(&distance, true);
                word(self.emit.build.binary(Op::Add, base, distance))
            }
            ClearCache => {
                let range = [self.number(operands[0]), self.number(operands[1])];
                self.emit.call_runtime("__clear_cache", Scalar::int(0), &range, false).parts
            }
            VaStart | VaCopy | StackRestore => {
                let (first, last) = (self.value(operands[0]), self.value(operands[operands.len() - 1]));
                return match intrinsic {
                    VaStart => self.va_start(first),
                    VaCopy => self.va_copy(first, last),
                    _ => self.set_stack_pointer(first),
                };
            }
            StackSave => word(self.read_register(frame.stack_pointer)),
            ReturnAddress if self.emit.model.return_bytes() > 0 && self.integer(operands[0]) == Some(0) => {
                word(self.pushed_return_address())
            }
            // Null is how LLVM says that it cannot tell.
            FrameAddress | ReturnAddress
                if frame.frame_pointer == frame.base_pointer && self.integer(operands[0]) != Some(0) =>
            {
                self.filled(ty, true)
            }
            FrameAddress | ReturnAddress => {
                let frame = self.frame_address(self.integer(operands[0]).unwrap_or(0));
                word(if intrinsic == FrameAddress { frame } else { self.frame_record(frame, 1) })
            }
            UnwindInit => return self.emit.build.function.frame.entry.saves_all = true,
            // Without a rule there is no counter, and floats always round to the nearest.
            ReadCycleCounter | ReadSteadyCounter | GetRounding => {
                let (ty, name) = (self.scalar(ty), format!("llvm.{}", intrinsic.name()));
                let read = self.emit.in_line(&name, ty, &[]);
                read.unwrap_or_else(|| self.emit.constant(ty, (intrinsic == GetRounding).into())).parts
            }
            SjLjSetjmp | SjLjLongjmp => self.non_local_jump(intrinsic, ty, operands[0]),
            Trap | UbsanTrap | DebugTrap => {
                let op = if intrinsic == DebugTrap { Op::DebugTrap } else { Op::Trap };
                if !self.call_trap_function(id, call) {
                    self.emit.build.push(Kind::Effect(op), Type::NONE, &[]);
                }
                if op == Op::Trap && body.successors(self.current).is_empty() {
                    self.ended = true;
                    self.emit.build.terminate(Terminator::Unreachable);
                }
                return;
            }
            SAddWithOverflow | UAddWithOverflow => self.overflowing(Op::Add, intrinsic == SAddWithOverflow, operands),
            SSubWithOverflow | USubWithOverflow => self.overflowing(Op::Sub, intrinsic == SSubWithOverflow, operands),
            SMulWithOverflow | UMulWithOverflow => self.overflowing(Op::Mul, intrinsic == SMulWithOverflow, operands),
            FrExp | ModF | SinCos | ReduceFAdd | ReduceFMul | ReduceFMin | ReduceFMax | ReduceFMinimum
            | ReduceFMaximum
                if self.is_brain_float(body.type_of(operands[0])) =>
            {
                return self.emit.fail(format!("`llvm.{}` of `bfloat` is not supported", intrinsic.name()));
            }
            FrExp | ModF | SinCos => self.two_float_results(intrinsic, ty, operands),
            _ if let Some(parts) = self.intrinsic_in_registers(intrinsic, operands) => parts,
            _ if super::lanes::is_on_lanes(intrinsic) => return self.on_lanes(id, call, intrinsic),
            _ if intrinsic.name().starts_with("vector.reduce") => self.reduce(intrinsic, operands),
            Other => return self.target_intrinsic(id, call, global),
            _ => {
                let result =
                    self.each_float_lane(operands, ty, |emit, numbers, to| on_numbers(emit, intrinsic, numbers, to));
                return self.define_number(id, &result);
            }
        };
        self.define(id, &parts);
    }

    fn block_operation(&mut self, id: InstructionId, call: &ir::Call, intrinsic: Intrinsic) {
        let (body, operands) = (self.body, self.body.operands(id));
        let volatile = self.integer(operands[3]) != Some(0);
        let [to, from] = [0, 1].map(|index| {
            let align = body.argument_attributes(call, index).align.unwrap_or(1);
            Address::new(self.value(operands[index]), align).volatile(volatile)
        });
        let bytes = self.number(operands[2]);
        let bytes = self.emit.word_from(&bytes, false);
        let always_inline = matches!(intrinsic, Intrinsic::MemcpyInline | Intrinsic::MemsetInline);
        let remaining = match intrinsic {
            Intrinsic::Memmove if self.emit.are_apart(to, from, bytes) => {
                self.emit.copy(Op::MemCopy, to, from, bytes, false)
            }
            Intrinsic::Memmove => self.emit.copy(Op::MemMove, to, from, bytes, false),
            Intrinsic::Memcpy | Intrinsic::MemcpyInline => self.emit.copy(Op::MemCopy, to, from, bytes, always_inline),
            _ => {
                let byte = self.number(operands[1]);
                self.emit.set(to, &byte, bytes, always_inline)
            }
        };
        if let Some(call) = remaining {
            self.block_call(id, call);
        }
    }

    /// `__builtin_setjmp` and `__builtin_longjmp`, through the C library's. Their buffer is too small for that, so its
    /// one free word points to another, in the frame that the jump returns to.
    fn non_local_jump(&mut self, intrinsic: Intrinsic, ty: TypeId, buffer: ir::Value) -> Parts {
        /// More than any C library's `jmp_buf` takes.
        const STATE_WORDS: u32 = 128;
        let (buffer, emit) = (self.value(buffer), &mut self.emit);
        let (word, int) = (emit.word.bytes(), emit.c_int());
        let link = emit.at(Address::new(buffer, word), word);
        if intrinsic == Intrinsic::SjLjLongjmp {
            let operands = [emit.load(emit.word.into(), link), emit.constant(int, 1)];
            return emit.call_runtime("longjmp", Scalar::int(0), &operands, false).parts;
        }
        let state = emit.temporary(STATE_WORDS * word, emit.model.convention.stack_alignment.into());
        let state = emit.whole(state.address);
        emit.store(&state, link);
        let jumped = emit.call_runtime("setjmp", int, &[state], false);
        emit.resize(&jumped, self.body.types.bits(ty), false).parts
    }

    fn overflowing(&mut self, op: Op, signed: bool, operands: &[ir::Value]) -> Parts {
        let mut flags = Parts::new();
        let mut results = self.each_lane(operands, |emit, numbers| {
            let (result, overflow) = emit.with_overflow(op, signed, &numbers[0], &numbers[1]);
            flags.push(overflow);
            result
        });
        results.parts.extend(flags);
        results.parts
    }

    fn two_float_results(&mut self, intrinsic: Intrinsic, ty: TypeId, operands: &[ir::Value]) -> Parts {
        let wanted = self.scalar(self.body.types.member(ty, 1).0);
        let mut seconds = Parts::new();
        let mut firsts = self.each_lane(operands, |emit, numbers| {
            let ty = numbers[0].ty;
            if intrinsic == Intrinsic::SinCos {
                seconds.extend(emit.call_libm("cos", ty, numbers, true).parts);
                return emit.call_libm("sin", ty, numbers, true);
            }
            let stored = if wanted.float { Scalar::float(ty.bits.max(32)) } else { emit.c_int() };
            let place = emit.temporary(stored.bytes(), stored.bytes());
            let first = emit.call_libm(intrinsic.name(), ty, &[numbers[0].clone(), emit.whole(place.address)], false);
            let second = emit.load(stored, place);
            let second =
                if wanted.float { emit.convert_float(&second, ty) } else { emit.resize(&second, wanted.bits, true) };
            seconds.extend(second.parts);
            first
        });
        firsts.parts.extend(seconds);
        firsts.parts
    }

    fn reduce(&mut self, intrinsic: Intrinsic, operands: &[ir::Value]) -> Parts {
        use Intrinsic::*;
        let lanes: Vec<Number> = operands.iter().flat_map(|&operand| self.lanes(operand)).collect();
        let emit = &mut self.emit;
        let combined = lanes.into_iter().reduce(|a, b| match intrinsic {
            ReduceAdd => emit.arithmetic(Op::Add, &a, &b),
            ReduceMul => emit.arithmetic(Op::Mul, &a, &b),
            ReduceAnd => emit.arithmetic(Op::And, &a, &b),
            ReduceOr => emit.arithmetic(Op::Or, &a, &b),
            ReduceXor => emit.arithmetic(Op::Xor, &a, &b),
            ReduceSMin => emit.arithmetic(Op::SMin, &a, &b),
            ReduceSMax => emit.arithmetic(Op::SMax, &a, &b),
            ReduceUMin => emit.arithmetic(Op::UMin, &a, &b),
            ReduceUMax => emit.arithmetic(Op::UMax, &a, &b),
            ReduceFAdd => emit.float_arithmetic(Op::FAdd, &[a, b]),
            ReduceFMul => emit.float_arithmetic(Op::FMul, &[a, b]),
            ReduceFMin => emit.float_arithmetic(Op::FMin, &[a, b]),
            ReduceFMax => emit.float_arithmetic(Op::FMax, &[a, b]),
            _ => emit.ordered_extremum(intrinsic == ReduceFMinimum, true, &a, &b),
        });
        combined.map_or(Parts::new(), |number| number.parts)
    }
}

/// The intrinsics that work on numbers, lane by lane.
pub fn on_numbers(emit: &mut Emitter, intrinsic: Intrinsic, numbers: &[Number], to: Scalar) -> Number {
    use Intrinsic::*;
    let (first, last) = (&numbers[0], &numbers[numbers.len() - 1]);
    match intrinsic {
        PtrMask => {
            let mask = emit.resize(last, first.bits(), true);
            emit.arithmetic(Op::And, first, &mask)
        }
        Abs => emit.absolute(first),
        SMin => emit.arithmetic(Op::SMin, first, last),
        SMax => emit.arithmetic(Op::SMax, first, last),
        UMin => emit.arithmetic(Op::UMin, first, last),
        UMax => emit.arithmetic(Op::UMax, first, last),
        SCmp | UCmp => emit.three_way(intrinsic == SCmp, first, last, to.bits),
        Bswap => emit.reverse(Op::ByteSwap, first),
        BitReverse => emit.reverse(Op::BitReverse, first),
        Ctpop => emit.count(Op::Popcount, first, true),
        Ctlz => emit.count(Op::Clz, first, emit.is_zero(last.low())),
        Cttz => emit.count(Op::Ctz, first, emit.is_zero(last.low())),
        Fshl | Fshr => emit.funnel_shift(intrinsic == Fshl, first, &numbers[1], last),
        SAddSat | UAddSat => emit.saturating(Op::Add, intrinsic == SAddSat, first, last),
        SSubSat | USubSat => emit.saturating(Op::Sub, intrinsic == SSubSat, first, last),
        SShlSat | UShlSat => emit.saturating(Op::Shl, intrinsic == SShlSat, first, last),
        SMulFix | UMulFix | SMulFixSat | UMulFixSat | SDivFix | UDivFix | SDivFixSat | UDivFixSat => {
            let (name, scale) = (intrinsic.name(), emit.as_constant(last).unwrap_or(0).min(to.bits.into()) as u32);
            emit.fixed_point(
                name.contains("div"),
                name.starts_with('s'),
                name.ends_with("sat"),
                [first, &numbers[1]],
                scale,
            )
        }
        FAbs => emit.float_arithmetic(Op::FAbs, numbers),
        Sqrt => emit.float_arithmetic(Op::FSqrt, numbers),
        Fma => emit.float_arithmetic(Op::FMulAdd, numbers),
        MinNum => emit.float_arithmetic(Op::FMin, numbers),
        MaxNum => emit.float_arithmetic(Op::FMax, numbers),
        Floor => emit.float_arithmetic(Op::FFloor, numbers),
        Ceil => emit.float_arithmetic(Op::FCeil, numbers),
        Trunc => emit.float_arithmetic(Op::FTrunc, numbers),
        Round => emit.float_arithmetic(Op::FRound, numbers),
        RoundEven => emit.float_arithmetic(Op::FRoundEven, numbers),
        // The program may have changed the rounding mode, which no meaning states.
        Rint | NearbyInt | LRound | LLRound | LRint | LLRint
            if let Some(rounded) = emit.in_line(&format!("llvm.{}", intrinsic.name()), to, numbers) =>
        {
            rounded
        }
        FMulAdd => emit.multiply_add(numbers),
        CopySign => emit.copy_sign(first, last),
        Canonicalize => {
            let one = emit.power_of_two(to, 0);
            emit.float_arithmetic(Op::FMul, &[first.clone(), one])
        }
        Minimum | Maximum => emit.ordered_extremum(intrinsic == Minimum, true, first, last),
        MinimumNum | MaximumNum => emit.ordered_extremum(intrinsic == MinimumNum, false, first, last),
        LRound | LLRound | LRint | LLRint => {
            let bits = if matches!(intrinsic, LRound | LRint) { emit.word_bits.max(32) } else { 64 };
            let rounded = emit.call_libm(intrinsic.name(), Scalar::int(bits), numbers, true);
            emit.resize(&rounded, to.bits, true)
        }
        FpToSiSat | FpToUiSat => emit.float_to_integer_saturating(first, to.bits, intrinsic == FpToSiSat),
        IsFpClass => Number::boolean(emit.is_in_classes(first, emit.as_constant(last).unwrap_or(0) as u32)),
        ConvertToFp16 => {
            let half = emit.convert_float(first, Scalar::float(16));
            emit.bits_of(&half)
        }
        ConvertFromFp16 => {
            let half = emit.with_bits(Scalar::float(16), first.clone());
            emit.convert_float(&half, to)
        }
        LdExp => {
            let exponent = emit.resize(last, emit.c_int().bits, true);
            emit.call_libm("ldexp", to, &[first.clone(), exponent], true)
        }
        PowI if let Some(power) = emit.is_hard(to).then(|| emit.constant_power(first, last)).flatten() => power,
        PowI => {
            let (base, name) = match to.bits {
                ..=32 => (emit.convert_float(first, Scalar::float(32)), "__powisf2"),
                64 => (first.clone(), "__powidf2"),
                _ => (first.clone(), "__powitf2"),
            };
            let exponent = emit.resize(last, emit.c_int().bits, true);
            let power = emit.call_runtime(name, base.ty, &[base.clone(), exponent], true);
            emit.convert_float(&power, to)
        }
        _ if to.float => emit.call_libm(intrinsic.name(), to, numbers, true),
        _ => emit.fail_with(to, format!("`llvm.{}` is not supported", intrinsic.name())),
    }
}
