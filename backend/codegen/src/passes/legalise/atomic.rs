//! Atomic operations, each by the first of these ways that the target has:
//!
//! 1. the description's rule for the operation, its width and its ordering;
//! 2. its rule for no ordering, or a plain load or store, between fences;
//! 3. a loop around its compare-and-exchange, on the whole unit that holds a narrower value;
//! 4. the C runtime's function.
//!
//! A loop of exclusive accesses is one instruction of the description, so nothing can be spilled within it.

use super::emitter::{Emitter, Number, Parts, Scalar};
use super::function::Translator;
use super::memory::Address;
use super::named::Match;
use crate::ir::lir::{Assembly, Kind, Unroll, Value};
use tdl_tables::{Op, RegSet, Type, holding};
use tdlc_ir::{AtomicOp, Flags, InstructionId, Opcode, Ordering};

/// C's number for an ordering.
fn order_number(ordering: Ordering) -> u8 {
    match ordering {
        Ordering::Unordered | Ordering::Monotonic => 0,
        Ordering::Acquire => 2,
        Ordering::Release => 3,
        Ordering::AcqRel => 4,
        Ordering::SeqCst => 5,
    }
}

/// The parts of an ordering that concern a store and a load.
fn halves(ordering: Ordering) -> (Ordering, Ordering) {
    use Ordering::*;
    match ordering {
        Unordered | Monotonic => (Monotonic, Monotonic),
        Acquire => (Monotonic, Acquire),
        Release => (Release, Monotonic),
        AcqRel => (Release, Acquire),
        SeqCst => (SeqCst, SeqCst),
    }
}

/// The weakest ordering that is as strong as both of a `cmpxchg`'s.
fn merged([success, failure]: [Ordering; 2]) -> Ordering {
    match (success, failure) {
        (_, Ordering::SeqCst) => failure,
        (Ordering::Unordered | Ordering::Monotonic, Ordering::Acquire) => failure,
        (Ordering::Release, Ordering::Acquire) => Ordering::AcqRel,
        _ => success,
    }
}

/// Builds one atomic operation. Its values are integers; a float is its bits.
struct Atomic<'e, 'a> {
    emit: &'e mut Emitter<'a>,
    single_thread: bool,
}

/// A value within the wider unit that the target can exchange.
struct Field {
    unit: Scalar,
    place: Address,
    shift: Number,
    /// Ones outside the field.
    rest: Number,
}

impl Field {
    fn raise(&self, emit: &mut Emitter, value: &Number) -> Number {
        let wide = emit.resize(value, self.unit.bits, false);
        emit.shift(Op::Shl, &wide, &self.shift)
    }

    fn read(&self, emit: &mut Emitter, whole: &Number, ty: Scalar) -> Number {
        let lowered = emit.shift(Op::LShr, whole, &self.shift);
        emit.resize(&lowered, ty.bits, false)
    }

    fn replace(&self, emit: &mut Emitter, whole: &Number, value: &Number) -> Number {
        let (kept, raised) = (emit.arithmetic(Op::And, whole, &self.rest), self.raise(emit, value));
        emit.arithmetic(Op::Or, &kept, &raised)
    }
}

impl Atomic<'_, '_> {
    fn fence(&mut self, ordering: Ordering) {
        let emit = &mut *self.emit;
        if order_number(ordering) == 0 {
            return;
        }
        if !self.single_thread {
            let order = emit.build.constant(emit.word, order_number(ordering).into());
            match emit.find_rule("fence", None, &[order]) {
                Some(found) => drop(emit.apply(found)),
                None => drop(emit.build.push(Kind::Effect(Op::Fence), Type::NONE, &[])),
            }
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

    fn find(&mut self, name: &str, values: &[Value], ty: Scalar, ordering: Ordering) -> Option<Match> {
        let emit = &mut *self.emit;
        let rest = [ty.bits, order_number(ordering).into()].map(|it| emit.build.constant(emit.word, it.into()));
        emit.find_rule(name, None, &values.iter().copied().chain(rest).collect::<Parts>())
    }

    /// Gives the value of type `ty` that the rule has read, if it is to read one.
    fn apply(&mut self, found: Match, ty: Option<Scalar>) -> Number {
        let emit = &mut *self.emit;
        let parts = emit.apply(found);
        match (ty, &parts[..]) {
            (None, _) => Number::new(Scalar::int(0), Parts::new()),
            (Some(ty), all) if all.len() != emit.shape(ty).1 || all.iter().any(|&it| emit.build.ty(it).float) => {
                emit.fail_with(ty, format!("the description's rule for this operation does not give an {ty}"))
            }
            (Some(ty), &[only]) => emit.narrowed(ty, only),
            (Some(ty), _) => Number::new(ty, parts),
        }
    }

    /// An operation that both reads and writes.
    fn by_rule(&mut self, name: &str, values: &[Value], ty: Scalar, ordering: Ordering) -> Option<Number> {
        if let Some(found) = self.find(name, values, ty, ordering) {
            return Some(self.apply(found, Some(ty)));
        }
        let (found, (before, after)) = (self.find(name, values, ty, Ordering::Monotonic)?, halves(ordering));
        self.fence(before);
        let old = self.apply(found, Some(ty));
        self.fence(after);
        Some(old)
    }

    /// Whether the hardware may be used at all. The runtime may take a lock, so all or none of a size go to it.
    fn is_lock_free(&self, ty: Scalar, place: Address) -> bool {
        let subtarget = self.emit.model.subtarget;
        let most = holding(subtarget.target.firmware.atomic_bits, subtarget.features).next();
        ty.bits.is_power_of_two() && most.is_some_and(|&most| ty.bits <= most.into()) && place.align() >= ty.bytes()
    }

    /// The narrowest type that holds `ty` and has a rule for `cmpxchg`.
    fn exchange_unit(&mut self, ty: Scalar, place: Address) -> Option<Scalar> {
        let widest = if self.is_lock_free(ty, place) { ty.bits.max(self.emit.word_bits) } else { 0 };
        let widths = std::iter::successors(Some(ty.bits), |bits| Some(2 * bits)).take_while(|&bits| bits <= widest);
        widths.map(Scalar::int).find(|&unit| {
            let any = self.emit.undefined(unit).parts;
            let values: Parts = [place.address].into_iter().chain(any.iter().copied()).chain([any[0]]).collect();
            self.find("cmpxchg", &values, unit, Ordering::Monotonic).is_some()
        })
    }

    fn field(&mut self, ty: Scalar, unit: Scalar, place: Address) -> Field {
        let (emit, bytes) = (&mut *self.emit, i64::from(unit.bytes()));
        let (start, offset) = match place.align() >= unit.bytes() {
            true => (place.address, emit.build.constant(emit.word, 0)),
            false => [-bytes, bytes - 1].map(|mask| emit.build.with_constant(Op::And, place.address, mask)).into(),
        };
        let mirror = if emit.model.target.big_endian { unit.bytes() - ty.bytes() } else { 0 };
        let offset = emit.build.with_constant(Op::Xor, offset, mirror.into());
        let shift = emit.build.with_constant(Op::Shl, offset, 3);
        let shift = emit.resize(&emit.whole(shift), unit.bits, false);
        let ones = emit.constant(unit, (1 << ty.bits) - 1);
        let mask = emit.shift(Op::Shl, &ones, &shift);
        Field { unit, place: Address::new(start, unit.bytes()).volatile(true), shift, rest: emit.complement(&mask) }
    }

    /// Whether the runtime has functions for just this size, which take values rather than their addresses.
    fn is_sized(&self, ty: Scalar, place: Address) -> bool {
        let widest = (2 * self.emit.word_bits).max(64);
        ty.bits.is_power_of_two() && (8..=widest).contains(&ty.bits) && place.align() >= ty.bytes()
    }

    fn in_memory(&mut self, value: &Number) -> Address {
        let place = self.emit.temporary(value.ty.bytes(), value.ty.bytes().next_power_of_two().min(16));
        self.emit.store(value, place);
        place
    }

    /// Calls the runtime. `expected` is the address of a value, and `reads` says whether it gives one of type `ty`.
    fn call(&mut self, call: Runtime, ty: Scalar, place: Address, orderings: &[Ordering]) -> Number {
        let Runtime { name, expected, value, reads } = call;
        let (sized, int) = (self.is_sized(ty, place), self.emit.c_int());
        let size = self.emit.constant(self.emit.word.into(), ty.bytes().into());
        let mut operands: Vec<Number> = (!sized).then_some(size).into_iter().collect();
        operands.extend([place].into_iter().chain(expected).map(|place| self.emit.whole(place.address)));
        operands.extend(value.map(|value| match sized {
            // A narrow argument is unsigned in C.
            true => self.emit.resize(value, ty.bits.max(int.bits), false),
            false => {
                let copy = self.in_memory(value);
                self.emit.whole(copy.address)
            }
        }));
        let emit = &mut *self.emit;
        let output = (reads && !sized).then(|| emit.temporary(ty.bytes(), ty.bytes().next_power_of_two().min(16)));
        operands.extend(output.map(|place| emit.whole(place.address)));
        operands.extend(orderings.iter().map(|&ordering| emit.constant(int, order_number(ordering).into())));
        let result = if reads && sized { ty } else { Scalar::int(expected.is_some().into()) };
        let suffix = if sized { format!("_{}", ty.bytes()) } else { String::new() };
        let returned = emit.call_runtime(&format!("__atomic_{name}{suffix}"), result, &operands, false);
        output.map_or(returned, |place| emit.load(ty, place))
    }

    fn load(&mut self, ty: Scalar, place: Address, ordering: Ordering) -> Number {
        if self.is_lock_free(ty, place) {
            if let Some(found) = self.find("load atomic", &[place.address], ty, ordering) {
                return self.apply(found, Some(ty));
            }
            if ty.bits <= self.emit.word_bits {
                // Conventions differ on which side of a store its full fence stands; one here suits them all.
                match self.emit.find_rule("fence before load", None, &[]) {
                    _ if ordering != Ordering::SeqCst => {}
                    Some(found) if !self.single_thread => drop(self.emit.apply(found)),
                    _ => self.fence(ordering),
                }
                let loaded = self.emit.load(ty, place);
                self.fence(if ordering == Ordering::SeqCst { Ordering::Acquire } else { ordering });
                return loaded;
            }
        }
        if self.exchange_unit(ty, place).is_some() {
            let zero = self.emit.constant(ty, 0);
            return self.compare_exchange(place, &zero, &zero, [ordering; 2]).0;
        }
        self.call(Runtime { name: "load", expected: None, value: None, reads: true }, ty, place, &[ordering])
    }

    fn store(&mut self, value: &Number, place: Address, ordering: Ordering) {
        let ty = value.ty;
        if self.is_lock_free(ty, place) {
            let values: Parts = [place.address].into_iter().chain(value.parts.iter().copied()).collect();
            if let Some(found) = self.find("store atomic", &values, ty, ordering) {
                return drop(self.apply(found, None));
            }
            if ty.bits <= self.emit.word_bits {
                self.fence(if ordering == Ordering::SeqCst { Ordering::Release } else { ordering });
                self.emit.store(value, place);
                return self.fence(halves(ordering).1);
            }
        }
        if self.exchange_unit(ty, place).is_some() {
            return drop(self.read_modify_write(AtomicOp::Xchg, place, value, ordering));
        }
        self.call(Runtime { name: "store", expected: None, value: Some(value), reads: false }, ty, place, &[ordering]);
    }

    /// The value that was found, and whether it was the expected one. It never fails without cause.
    fn compare_exchange(
        &mut self,
        place: Address,
        expected: &Number,
        new: &Number,
        how: [Ordering; 2],
    ) -> (Number, Value) {
        let ty = expected.ty;
        let found = match self.exchange_unit(ty, place) {
            None => {
                let found = self.in_memory(expected);
                let call = Runtime { name: "compare_exchange", expected: Some(found), value: Some(new), reads: false };
                let exchanged = self.call(call, ty, place, &how);
                return (self.emit.load(ty, found), exchanged.low());
            }
            Some(unit) if unit == ty => {
                // An instruction has too few operands for two values of two words.
                let last = if new.parts.len() > 1 { self.in_memory(new).address } else { new.low() };
                let expected = self.emit.extended(expected, false);
                let values: Parts = [place.address].into_iter().chain(expected).chain([last]).collect();
                let found = self.by_rule("cmpxchg", &values, ty, merged(how));
                found.unwrap_or_else(|| self.emit.fail_with(ty, "the description has no rule for this `cmpxchg`"))
            }
            Some(unit) => {
                let field = self.field(ty, unit, place);
                // Only a change to the rest of the unit calls for another try.
                let whole = self.retry(unit, field.place, |this, old| {
                    let [expected, new] = [expected, new].map(|value| field.replace(this.emit, old, value));
                    let found = this.compare_exchange(field.place, &expected, &new, how).0;
                    let changes = this.emit.arithmetic(Op::Xor, &found, old);
                    let changes = this.emit.arithmetic(Op::And, &changes, &field.rest);
                    (found, this.emit.compare_with(Op::Eq, &changes, 0))
                });
                field.read(self.emit, &whole, ty)
            }
        };
        let exchanged = self.emit.compare(Op::Eq, &found, expected);
        (found, exchanged)
    }

    /// Repeats an attempt, which gives what it found and whether it is done, each time with what was last found.
    fn retry(
        &mut self,
        ty: Scalar,
        place: Address,
        attempt: impl FnOnce(&mut Atomic, &Number) -> (Number, Value),
    ) -> Number {
        let (mut found, single_thread) = (self.emit.load(ty, place), self.single_thread);
        self.emit.repeat(&found.parts.clone(), |emit, state| {
            let done;
            (found, done) = attempt(&mut Atomic { emit, single_thread }, &Number::new(ty, state.into()));
            let latch = emit.build.block;
            emit.build.function[latch].unroll = Unroll::Disable;
            (found.parts.clone(), emit.not(done))
        });
        found
    }

    fn read_modify_write(&mut self, op: AtomicOp, place: Address, value: &Number, ordering: Ordering) -> Number {
        use AtomicOp::*;
        let ty = value.ty;
        if self.is_lock_free(ty, place) {
            let values: Parts = [place.address].into_iter().chain(value.parts.iter().copied()).collect();
            if let Some(old) = self.by_rule(&format!("atomicrmw {}", op.keyword()), &values, ty, ordering) {
                return old;
            }
        }
        let (unit, how) = (self.exchange_unit(ty, place), [ordering, halves(ordering).1]);
        if let Some(unit) = unit.filter(|&unit| unit != ty) {
            let field = self.field(ty, unit, place);
            let whole = if matches!(op, And | Or | Xor) {
                let others = if op == And { field.rest.clone() } else { self.emit.constant(unit, 0) };
                let operand = field.replace(self.emit, &others, value);
                self.read_modify_write(op, field.place, &operand, ordering)
            } else {
                self.retry(unit, field.place, |this, whole| {
                    let old = field.read(this.emit, whole, ty);
                    let new = updated(this.emit, op, &old, value);
                    let new = field.replace(this.emit, whole, &new);
                    this.compare_exchange(field.place, whole, &new, how)
                })
            };
            return field.read(self.emit, &whole, ty);
        }
        let has_function = op == Xchg || matches!(op, Add | Sub | And | Nand | Or | Xor) && self.is_sized(ty, place);
        if unit.is_none() && has_function {
            let name = &if op == Xchg { "exchange".into() } else { format!("fetch_{}", op.keyword()) };
            return self.call(
                Runtime { name, expected: None, value: Some(value), reads: true },
                ty,
                place,
                &[ordering],
            );
        }
        self.retry(ty, place, |this, old| {
            let new = updated(this.emit, op, old, value);
            this.compare_exchange(place, old, &new, how)
        })
    }
}

/// A call of the runtime.
struct Runtime<'a> {
    name: &'a str,
    /// Where the value to compare with lies, which becomes the one found.
    expected: Option<Address>,
    value: Option<&'a Number>,
    /// Whether it gives the value that was there.
    reads: bool,
}

/// What an `atomicrmw` writes.
fn updated(emit: &mut Emitter, op: AtomicOp, old: &Number, value: &Number) -> Number {
    use AtomicOp::*;
    let floats = |emit: &mut Emitter, work: &dyn Fn(&mut Emitter, &[Number]) -> Number| {
        let operands = [old, value].map(|bits| emit.with_bits(Scalar::float(bits.bits()), bits.clone()));
        let result = work(emit, &operands);
        emit.bits_of(&result)
    };
    let float = |emit: &mut Emitter, op| floats(emit, &|emit, operands| emit.float_arithmetic(op, operands));
    match op {
        Xchg => value.clone(),
        Add => emit.arithmetic(Op::Add, old, value),
        Sub => emit.arithmetic(Op::Sub, old, value),
        And => emit.arithmetic(Op::And, old, value),
        Or => emit.arithmetic(Op::Or, old, value),
        Xor => emit.arithmetic(Op::Xor, old, value),
        Nand => {
            let both = emit.arithmetic(Op::And, old, value);
            emit.complement(&both)
        }
        Max => emit.arithmetic(Op::SMax, old, value),
        Min => emit.arithmetic(Op::SMin, old, value),
        UMax => emit.arithmetic(Op::UMax, old, value),
        UMin => emit.arithmetic(Op::UMin, old, value),
        USubSat => emit.saturating(Op::Sub, false, old, value),
        USubCond => {
            let (fits, difference) = (emit.compare(Op::Uge, old, value), emit.arithmetic(Op::Sub, old, value));
            emit.select(fits, &difference, old)
        }
        UIncWrap => {
            let (wraps, next) = (emit.compare(Op::Uge, old, value), emit.arithmetic_with(Op::Add, old, 1));
            let zero = emit.constant(old.ty, 0);
            emit.select(wraps, &zero, &next)
        }
        // Below zero is the largest number, so one comparison serves for both ends.
        UDecWrap => {
            let previous = emit.arithmetic_with(Op::Sub, old, 1);
            emit.arithmetic(Op::UMin, &previous, value)
        }
        FAdd => float(emit, Op::FAdd),
        FSub => float(emit, Op::FSub),
        FMax => float(emit, Op::FMax),
        FMin => float(emit, Op::FMin),
        FMaximum | FMinimum => floats(emit, &|emit, it| emit.ordered_extremum(op == FMinimum, true, &it[0], &it[1])),
    }
}

impl Translator<'_> {
    pub fn atomic(&mut self, id: InstructionId) -> Parts {
        let body = self.body;
        let (opcode, single_thread) = (body[id].opcode, body[id].flags.contains(Flags::SINGLETHREAD));
        let access = match opcode {
            Opcode::Load(access) | Opcode::Store(access) => access,
            Opcode::AtomicRmw(_, access) | Opcode::CmpXchg { access, .. } => access,
            _ => {
                let ordering = if let Opcode::Fence(ordering) = opcode { ordering } else { Ordering::SeqCst };
                Atomic { emit: &mut self.emit, single_thread }.fence(ordering);
                return Parts::new();
            }
        };
        let mut accessed = body.operands(id).iter().map(|&operand| body.type_of(operand)).chain([body[id].ty]);
        if accessed.any(|ty| body.types.lanes(ty).is_some()) {
            self.emit.fail("an atomic operation on a vector is not supported");
            return Parts::new();
        }
        let mut numbers: Vec<_> = body.operands(id).iter().map(|&operand| self.number(operand)).collect();
        let address = numbers.remove(usize::from(matches!(opcode, Opcode::Store(_))));
        let ty = numbers.first().map_or_else(|| self.scalar(body[id].ty), |value| value.ty);
        if !ty.bits.is_multiple_of(8) {
            self.emit.fail(format!("an atomic operation on {ty} is not supported"));
            return Parts::new();
        }
        let values: Vec<_> = numbers.iter().map(|number| self.emit.bits_of(number)).collect();
        let place = Address::new(address.low(), access.align).volatile(true);
        let ordering = access.ordering.unwrap_or(Ordering::SeqCst);
        let mut atomic = Atomic { emit: &mut self.emit, single_thread };
        let (found, exchanged) = match opcode {
            Opcode::Store(_) => {
                atomic.store(&values[0], place, ordering);
                return Parts::new();
            }
            Opcode::AtomicRmw(op, _) => (atomic.read_modify_write(op, place, &values[0], ordering), None),
            Opcode::CmpXchg { failure, .. } => {
                let (found, exchanged) = atomic.compare_exchange(place, &values[0], &values[1], [ordering, failure]);
                (found, Some(exchanged))
            }
            _ => (atomic.load(Scalar::int(ty.bits), place, ordering), None),
        };
        self.emit.with_bits(ty, found).parts.into_iter().chain(exchanged).collect()
    }
}
