//! What is known of registers and of the stack at one point, and what an instruction's meaning does to that.
//!
//! A value is a constant, or an offset from something that is not known itself: what a register held on entry, or
//! the address of a dynamic allocation. That is enough to follow the stack pointer through any prologue, and a saved
//! register through any copy, with no knowledge of which instructions a target uses for them.

use smallvec::SmallVec;
use tdl_tables::{Effect, Expr, Machine as _, Op, OperandKind, Reg, RegSet, Type, apply, truncate};
use tdlc_machine::Inst;

use crate::model::Model;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// What a register held on entry.
    Entry(Reg),
    /// What the stack pointer became in the `alloca` with this source.
    Allocation(u32),
    /// A value that a variable needs: its name and its width.
    Named(u32, u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Constant(i64),
    From(Origin, i64),
}

/// A register, or else the offset of a spill slot.
pub type Holder = Result<Reg, i64>;

/// Following more would make each join slow.
const MOST_SPILLS: usize = 128;

/// Offsets count from the stack pointer on entry.
#[derive(Clone, Debug, PartialEq)]
pub struct State {
    /// The followed registers that hold what they held on entry.
    pub intact: RegSet,
    /// What else registers are known to hold.
    pub values: SmallVec<[(Reg, Value); 6]>,
    /// Where registers were first saved. Nothing overwrites these.
    pub saves: SmallVec<[(Reg, i64); 12]>,
    /// Other words whose address the program cannot know.
    pub memory: Vec<(i64, Value)>,
    /// The register that brought the return address.
    pub link: Reg,
    /// Whether the return address is signed.
    pub is_signed: bool,
}

/// All that is fixed while one function is simulated.
#[derive(Clone, Copy)]
pub struct Machine<'a> {
    pub model: &'a Model,
    /// For each register, how many bits of its value on entry matter.
    pub bits: &'a [u8; 128],
    /// The registers that the frame may save. Another that is pushed only fills a gap, which is soon overwritten.
    pub saveable: RegSet,
    /// The registers whose values on entry the caller gets back.
    pub kept: RegSet,
    /// The offsets of the spill slots, in order.
    pub spills: &'a [i64],
    /// What lies below this belongs to a function that was outlined from this one.
    pub floor: i64,
}

/// One instruction's meaning being run, and its effects, which happen at once.
struct Execution<'a> {
    machine: Machine<'a>,
    state: &'a State,
    inst: &'a Inst,
    writes: SmallVec<[(Reg, Option<Value>); 4]>,
    stores: SmallVec<[(i64, i64, Option<Value>); 4]>,
}

impl State {
    pub fn on_entry(followed: RegSet, link: Reg) -> State {
        let intact = followed | RegSet::of(link);
        State { intact, values: SmallVec::new(), saves: SmallVec::new(), memory: Vec::new(), link, is_signed: false }
    }

    pub fn read(&self, register: Reg) -> Option<Value> {
        if self.intact.contains(register) {
            return Some(Value::From(Origin::Entry(register), 0));
        }
        self.values.iter().find(|entry| entry.0 == register).map(|entry| entry.1)
    }

    /// Keeps what holds on both paths. Says whether anything was lost.
    pub fn join(&mut self, other: &State) -> bool {
        let size = |state: &State| state.intact.len() + state.values.len() + state.saves.len() + state.memory.len();
        let before = size(self);
        self.intact &= other.intact;
        self.values.retain(|entry| other.values.contains(entry));
        self.saves.retain(|entry| other.saves.contains(entry));
        self.memory.retain(|entry| other.memory.contains(entry));
        size(self) < before
    }

    pub fn expire(&mut self, origin: Origin) {
        let is_stale = |value: &Value| matches!(value, Value::From(from, _) if *from == origin);
        self.values.retain(|entry| !is_stale(&entry.1));
        self.memory.retain(|entry| !is_stale(&entry.1));
    }

    pub fn forget(&mut self, registers: RegSet) {
        self.intact -= registers;
        self.values.retain(|entry| !registers.contains(entry.0));
    }
}

impl Machine<'_> {
    /// A value's offset, if it is an address on the stack.
    pub fn on_stack(&self, value: Option<Value>) -> Option<i64> {
        match value? {
            Value::From(Origin::Entry(register), offset) if register == self.model.stack_pointer() => Some(offset),
            _ => None,
        }
    }

    pub fn stack_pointer(&self, state: &State) -> Option<i64> {
        self.on_stack(state.read(self.model.stack_pointer()))
    }

    /// `allocation` is its source, if that is an `alloca` whose address is followed.
    pub fn execute(&self, state: &mut State, inst: &Inst, allocation: Option<u32>) {
        let mut execution = Execution { machine: *self, state, inst, writes: SmallVec::new(), stores: SmallVec::new() };
        execution.run(self.model.target[inst.instruction].meaning, None);
        let Execution { writes, stores, .. } = execution;
        for (offset, bytes, value) in stores {
            self.store(state, offset, bytes, value);
        }
        for (register, value) in writes {
            match allocation.filter(|_| register == self.model.stack_pointer()) {
                Some(source) => self.allocate(state, inst, Origin::Allocation(source)),
                None => self.write(state, register, value),
            }
        }
    }

    /// Learns where a value is. What unwinding rests on stays as it is.
    pub fn name(&self, state: &mut State, place: Holder, origin: Origin) {
        let is_needed = |value: Value| match value {
            Value::From(Origin::Entry(register), offset) => {
                register == self.model.stack_pointer() || offset == 0 && self.kept.contains(register)
            }
            Value::From(origin, _) => matches!(origin, Origin::Allocation(_)),
            Value::Constant(_) => false,
        };
        let value = Value::From(origin, 0);
        match place {
            _ if is_needed(value) => {}
            Ok(register) if state.read(register).is_some_and(is_needed) => {}
            Ok(register) => self.write(state, register, Some(value)),
            Err(offset) => self.store(state, offset, 1, Some(value)),
        }
    }

    fn allocate(&self, state: &mut State, inst: &Inst, origin: Origin) {
        // In a loop, it may be there from the last time round.
        state.expire(origin);
        let copied = match self.model.target[inst.instruction].role {
            tdl_tables::Role::Copy { from, .. } => Some(inst.register(from)),
            tdl_tables::Role::AddImmediate { from, amount, .. } if inst.operands[usize::from(amount)] == 0 => {
                Some(inst.register(from))
            }
            _ => None,
        };
        for register in copied.into_iter().chain([self.model.stack_pointer()]) {
            self.write(state, register, Some(Value::From(origin, 0)));
        }
    }

    fn write(&self, state: &mut State, register: Reg, value: Option<Value>) {
        let described = &self.model.target[register];
        if described.constant.is_some() || described.bits == 1 {
            return;
        }
        state.forget(described.overlaps);
        match value {
            Some(Value::From(Origin::Entry(from), 0)) if from == register => state.intact.insert(register),
            Some(value) => state.values.push((register, value)),
            None => {}
        }
        // An interrupt may overwrite what lies below the stack pointer.
        if let Some(top) = self.on_stack(value).filter(|_| register == self.model.stack_pointer()) {
            state.saves.retain(|entry| entry.1 >= top);
            state.memory.retain(|entry| entry.0 >= top);
        }
    }

    fn store(&self, state: &mut State, offset: i64, bytes: i64, value: Option<Value>) {
        let word = i64::from(self.model.word.bytes());
        state.memory.retain(|entry| entry.0.saturating_add(word) <= offset || offset.saturating_add(bytes) <= entry.0);
        match value {
            Some(Value::From(Origin::Entry(register), 0))
                if self.saveable.contains(register) && state.saves.iter().all(|entry| entry.0 != register) =>
            {
                state.saves.push((register, offset));
            }
            Some(value) if offset < self.floor => state.memory.push((offset, value)),
            Some(value @ Value::From(..))
                if self.on_stack(Some(value)).is_none() && state.memory.len() < MOST_SPILLS =>
            {
                state.memory.extend(self.spills.binary_search(&offset).ok().map(|_| (offset, value)));
            }
            _ => {}
        }
    }

    fn load(&self, state: &State, offset: i64) -> Option<Value> {
        let saved = state.saves.iter().find(|entry| entry.1 == offset);
        let other = || state.memory.iter().find(|entry| entry.0 == offset).map(|entry| entry.1);
        saved.map(|entry| Value::From(Origin::Entry(entry.0), 0)).or_else(other)
    }

    /// What is left of a value at a type: an offset is followed only while all the bits of its origin are there.
    fn narrowed(&self, ty: Type, value: Value) -> Option<Value> {
        let needed = match value {
            Value::Constant(constant) => return (ty.bits <= 64).then(|| Value::Constant(ty.wrap(constant))),
            Value::From(Origin::Entry(register), _) => self.bits[register.index()],
            Value::From(Origin::Allocation(_), _) => self.model.word.bits,
            Value::From(Origin::Named(_, bits), _) => bits,
        };
        (ty.bits >= needed).then_some(value)
    }
}

impl tdl_tables::Machine for Execution<'_> {
    type Value = Option<Value>;

    fn leaf(&mut self, leaf: &Expr) -> Option<Value> {
        let (target, inst) = (self.machine.model.target, self.inst);
        let read = |register: Reg| target[register].constant.map(Value::Constant).or_else(|| self.state.read(register));
        let value = match *leaf {
            Expr::Constant(_, value) => Value::Constant(value),
            Expr::Register(_, register) => read(register)?,
            Expr::Operand(_, index) => match target[inst.instruction].operands[usize::from(index)].kind {
                OperandKind::Input(_) => read(inst.register(index))?,
                _ if inst.reference_at(index).is_some() => return None,
                OperandKind::Immediate(_) | OperandKind::Literal(_) | OperandKind::List(_) => {
                    Value::Constant(inst.operands[usize::from(index)])
                }
                _ => return None,
            },
            _ => return None,
        };
        self.machine.narrowed(leaf.ty(), value)
    }

    fn load(&mut self, ty: Type, address: Option<Value>) -> Option<Value> {
        self.machine.narrowed(ty, self.machine.load(self.state, self.machine.on_stack(address)?)?)
    }

    fn apply(&mut self, op: Op, ty: Type, from: Type, operands: &[Option<Value>]) -> Option<Value> {
        let values: SmallVec<[Value; 4]> = operands.iter().copied().collect::<Option<_>>()?;
        self.machine.narrowed(ty, operate(op, ty, from, &values)?)
    }

    fn list(&mut self, operand: u8) -> Vec<(Reg, Type)> {
        let model = self.machine.model;
        let mut registers: Vec<_> = model.list_registers(self.inst, operand).iter().collect();
        registers.sort_by_key(|&register| model.target[register].number);
        registers.into_iter().map(|register| (register, Type::int(model.target[register].bits))).collect()
    }

    fn effect(&mut self, effect: Effect<Option<Value>>, guard: Option<Option<Value>>) {
        let certain = |value: Option<Value>| value.filter(|_| guard.is_none());
        match effect {
            Effect::SetOperand(operand, value) => self.writes.push((self.inst.register(operand), certain(value))),
            Effect::SetRegister(register, value) => self.writes.push((register, certain(value))),
            Effect::Store { address, ty, value } => {
                self.stores.extend(self.machine.on_stack(address).map(|at| (at, ty.bytes().into(), certain(value))));
            }
            Effect::Jump(_) | Effect::Trap | Effect::Opaque => {}
        }
    }

    fn follows(&self, register: Reg) -> bool {
        self.machine.model.target[register].bits != 1
    }
}

fn operate(op: Op, ty: Type, from: Type, values: &[Value]) -> Option<Value> {
    use Value::{Constant, From};
    Some(match (op, values) {
        (Op::Add, &[From(origin, offset), Constant(more)] | &[Constant(more), From(origin, offset)]) => {
            From(origin, offset.wrapping_add(more))
        }
        (Op::Sub, &[From(origin, offset), Constant(less)]) => From(origin, offset.wrapping_sub(less)),
        (Op::Or | Op::Xor, &[Constant(0), value @ From(..)])
        | (Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::AShr | Op::RotR, &[value @ From(..), Constant(0)])
        | (Op::Bitcast | Op::ZExt | Op::SExt | Op::Trunc, &[value @ From(..)]) => value,
        (Op::Or | Op::And, &[left, right]) if left == right => left,
        _ => {
            let mut bits = [0; 4];
            for (place, (bits, value)) in bits.iter_mut().zip(values).enumerate() {
                let Constant(constant) = *value else { return None };
                *bits = truncate(if op == Op::Select && place > 0 { ty } else { from }, i128::from(constant) as u128);
            }
            Constant(apply(op, ty, from, bits)? as i64)
        }
    })
}
