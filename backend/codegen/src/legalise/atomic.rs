//! Atomic operations: plain accesses between fences where one access does it, and the C runtime's functions otherwise.

use super::emitter::{Emitter, Number, Parts, Scalar};
use super::function::Translator;
use super::memory::Place;
use crate::lir::{Assembly, Kind, Value};
use tdl_tables::{Op, RegSet, Type};
use tdlc_ir::{AtomicOp, Flags, InstructionId, Opcode, Ordering};

/// C's number for an ordering.
fn memory_order(emit: &mut Emitter, ordering: Ordering) -> Number {
    let number = match ordering {
        Ordering::Unordered | Ordering::Monotonic => 0,
        Ordering::Acquire => 2,
        Ordering::Release => 3,
        Ordering::AcqRel => 4,
        Ordering::SeqCst => 5,
    };
    emit.constant(emit.c_int(), number)
}

fn fence(emit: &mut Emitter, single_thread: bool) {
    if !single_thread {
        emit.build.push(Kind::Effect(Op::Fence), Type::NONE, &[]);
        return;
    }
    // Only the compiler could reorder, and it moves no access across assembly.
    let assemblies = &mut emit.build.function.assemblies;
    assemblies.push(Assembly {
        template: Vec::new(),
        outputs: Vec::new(),
        inputs: Vec::new(),
        clobbers: RegSet::EMPTY,
    });
    let index = assemblies.len() as u32 - 1;
    emit.build.push(Kind::Assembly(index), Type::NONE, &[]);
}

/// Calls the runtime's function for an operation on numbers of type `ty`.
fn call(emit: &mut Emitter, name: &str, ty: Scalar, result: Scalar, operands: &[Number]) -> Number {
    if !ty.bits.is_power_of_two() || !(8..=128).contains(&ty.bits) {
        emit.fail(format!("an atomic operation on {ty} is not supported"));
    }
    // A narrow argument is unsigned in C.
    let int = emit.c_int().bits;
    let operands: Vec<_> = operands.iter().map(|number| emit.resize(number, number.bits().max(int), false)).collect();
    emit.call_runtime(&format!("__atomic_{name}_{}", ty.bytes()), result, &operands, false)
}

/// The value that was found, and whether it was the expected one.
fn compare_exchange(
    emit: &mut Emitter,
    address: Value,
    values: [&Number; 2],
    orders: [Ordering; 2],
) -> (Number, Value) {
    let ty = values[0].ty;
    let found = emit.temporary(ty.bytes(), ty.bytes().next_power_of_two());
    emit.store(values[0], found);
    let [success, failure] = orders.map(|ordering| memory_order(emit, ordering));
    let operands = [emit.whole(address), emit.whole(found.address), values[1].clone(), success, failure];
    let exchanged = call(emit, "compare_exchange", ty, Scalar::int(1), &operands);
    (emit.load(ty, found), exchanged.low())
}

/// What an `atomicrmw` writes, for those that the runtime has no function for.
fn updated(emit: &mut Emitter, op: AtomicOp, old: &Number, value: &Number) -> Number {
    let operands = [old.clone(), value.clone()];
    match op {
        AtomicOp::Max => emit.arithmetic(Op::SMax, old, value),
        AtomicOp::Min => emit.arithmetic(Op::SMin, old, value),
        AtomicOp::UMax => emit.arithmetic(Op::UMax, old, value),
        AtomicOp::UMin => emit.arithmetic(Op::UMin, old, value),
        AtomicOp::USubSat => emit.saturating(Op::Sub, false, old, value),
        AtomicOp::FAdd => emit.float_arithmetic(Op::FAdd, &operands),
        AtomicOp::FSub => emit.float_arithmetic(Op::FSub, &operands),
        AtomicOp::FMax => emit.float_arithmetic(Op::FMax, &operands),
        AtomicOp::FMin => emit.float_arithmetic(Op::FMin, &operands),
        AtomicOp::FMaximum | AtomicOp::FMinimum => emit.ordered_extremum(op == AtomicOp::FMinimum, true, old, value),
        _ => emit.fail_with(old.ty, format!("`atomicrmw {}` is not supported", op.keyword())),
    }
}

fn read_modify_write(emit: &mut Emitter, op: AtomicOp, place: Place, value: &Number, ordering: Ordering) -> Number {
    let bits = emit.bits_of(value);
    let name = match op {
        AtomicOp::Xchg => "exchange".to_string(),
        AtomicOp::Add | AtomicOp::Sub | AtomicOp::And | AtomicOp::Nand | AtomicOp::Or | AtomicOp::Xor => {
            format!("fetch_{}", op.keyword())
        }
        _ => {
            let mut found = emit.load(bits.ty, place);
            emit.repeat(&found.parts.clone(), |emit, state| {
                let expected = Number::new(bits.ty, state.into());
                let old = emit.with_bits(value.ty, expected.clone());
                let new = updated(emit, op, &old, value);
                let new = emit.bits_of(&new);
                let exchanged;
                (found, exchanged) =
                    compare_exchange(emit, place.address, [&expected, &new], [ordering, Ordering::Monotonic]);
                (found.parts.clone(), emit.not(exchanged))
            });
            return emit.with_bits(value.ty, found);
        }
    };
    let operands = [emit.whole(place.address), bits.clone(), memory_order(emit, ordering)];
    let old = call(emit, &name, bits.ty, bits.ty, &operands);
    emit.with_bits(value.ty, old)
}

impl Translator<'_> {
    pub fn atomic(&mut self, id: InstructionId) -> Parts {
        let body = self.body;
        let (opcode, single_thread) = (body[id].opcode, body[id].flags.contains(Flags::SINGLETHREAD));
        let (Opcode::Load(access)
        | Opcode::Store(access)
        | Opcode::AtomicRmw(_, access)
        | Opcode::CmpXchg { access, .. }) = opcode
        else {
            fence(&mut self.emit, single_thread);
            return Parts::new();
        };
        let mut numbers: Vec<_> = body.operands(id).iter().map(|&operand| self.number(operand)).collect();
        let address = numbers.remove(usize::from(matches!(opcode, Opcode::Store(_))));
        let accessed = body.operands(id).iter().map(|&operand| body.type_of(operand)).chain([body[id].ty]);
        let ty = numbers.first().map_or(self.scalar(body[id].ty), |value| value.ty);
        let emit = &mut self.emit;
        if access.align < ty.bytes() || accessed.into_iter().any(|ty| body.types.lanes(ty).is_some()) {
            emit.fail("an atomic operation on a vector, or at less than its size's alignment, is not supported");
            return Parts::new();
        }
        let (place, integer) = (Place::new(address.low(), access.align).volatile(true), Scalar::int(ty.bits));
        let ordering = access.ordering.unwrap_or(Ordering::SeqCst);
        let (orders, plain) =
            (!matches!(ordering, Ordering::Unordered | Ordering::Monotonic), ty.bits <= emit.word_bits);
        match opcode {
            Opcode::Load(_) if plain => {
                // Conventions differ on which side of a store its full fence stands; one here suits them all.
                if ordering == Ordering::SeqCst {
                    fence(emit, single_thread);
                }
                let loaded = emit.load(ty, place);
                if orders {
                    fence(emit, single_thread);
                }
                loaded.parts
            }
            Opcode::Store(_) if plain => {
                if orders {
                    fence(emit, single_thread);
                }
                emit.store(&numbers[0], place);
                if ordering == Ordering::SeqCst {
                    fence(emit, single_thread);
                }
                Parts::new()
            }
            Opcode::Load(_) => {
                let operands = [address, memory_order(emit, ordering)];
                let loaded = call(emit, "load", integer, integer, &operands);
                emit.with_bits(ty, loaded).parts
            }
            Opcode::Store(_) => {
                let operands = [address, emit.bits_of(&numbers[0]), memory_order(emit, ordering)];
                call(emit, "store", integer, Scalar::int(0), &operands).parts
            }
            Opcode::AtomicRmw(op, _) => read_modify_write(emit, op, place, &numbers[0], ordering).parts,
            Opcode::CmpXchg { failure, .. } => {
                let (mut found, exchanged) =
                    compare_exchange(emit, place.address, [&numbers[0], &numbers[1]], [ordering, failure]);
                found.parts.push(exchanged);
                found.parts
            }
            _ => Parts::new(),
        }
    }
}
