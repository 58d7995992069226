//! Adds the meaning of one decoded instruction to a block.
//!
//! A block has no branches inside. What happens on a condition has a *guard* instead: a write to a register becomes a
//! choice between the new value and the old, and an access or a fault is left out unless the guard holds.

use crate::event::{Event, Fault};
use crate::graph::{Id, ONE, Value, ZERO};
use crate::micro::Code;
use crate::state::{Access, State};
use crate::wide::Call;
use tdl_tables::{
    ClassId, ConditionId, Expr, Instruction, Op, OperandKind, Reg, Role, Statement, TableBase, TableFormat, Type,
};
use tdlc_machine::Decoded;
use tdlc_machine::register_name;

/// What the translation of every instruction needs to know.
#[derive(Clone, Copy)]
pub(crate) struct Mode {
    pub allows_misaligned: bool,
    pub traces: bool,
    /// Whether effects that a meaning does not state are known not to matter.
    pub skips_unstated: bool,
}

/// What `here` and `next` are in a meaning.
#[derive(Clone, Copy)]
pub(crate) struct Addresses {
    pub here: u64,
    pub next: u64,
}

struct Translation<'a> {
    state: &'a mut State,
    mode: Mode,
    decoded: &'a Decoded,
    instruction: &'static Instruction,
    addresses: Addresses,
    /// The statements act at once, so their changes wait until all are worked out.
    changes: Vec<(Change, Id)>,
}

enum Change {
    /// The class is that of the operand, if the register is one.
    Register(Reg, Option<ClassId>, Value),
    Memory(Access, Value),
    Jump(Id),
}

/// The instruction runs if `guard` is one and its prefix's `predicate` holds.
pub(crate) fn translate(
    state: &mut State,
    mode: Mode,
    decoded: &Decoded,
    addresses: Addresses,
    predicate: Option<ConditionId>,
    guard: Id,
) {
    let target = state.target;
    let instruction = &target[decoded.inst.instruction];
    let mut it = Translation { state, mode, decoded, instruction, addresses, changes: Vec::new() };
    let [holds, _] = predicate.map_or([ONE, ZERO], |condition| it.value(&target[condition].holds, guard));
    let guard = it.state.graph.both(guard, holds);
    match (decoded.form.table, instruction.role) {
        (Some(format), Role::Dispatch { index, table }) => it.dispatch(format, index, table, guard),
        _ => it.statements(instruction.meaning, guard),
    }
    if instruction.meaning.contains(&Statement::Opaque) && !mode.skips_unstated {
        it.unstated(guard);
    }
    for (change, guard) in std::mem::take(&mut it.changes) {
        it.commit(change, guard);
    }
}

impl Translation<'_> {
    fn statements(&mut self, statements: &[Statement], guard: Id) {
        for statement in statements {
            let change = match *statement {
                Statement::SetOperand(operand, ref value) => {
                    Change::Register(self.decoded.inst.register(operand), self.class(operand), self.value(value, guard))
                }
                Statement::SetRegister(register, ref value) => {
                    Change::Register(register, None, self.value(value, guard))
                }
                Statement::Store { ref address, ref value } => {
                    let address = self.address(address, guard);
                    Change::Memory(self.access(address, value.ty(), guard), self.value(value, guard))
                }
                Statement::Jump(ref to) => {
                    let [to, _] = self.value(to, guard);
                    Change::Jump(self.in_bytes(to))
                }
                Statement::LoadList { list, ref address } | Statement::StoreList { list, ref address } => {
                    let address = self.address(address, guard);
                    self.list(list, address, matches!(statement, Statement::LoadList { .. }), guard);
                    continue;
                }
                Statement::If(ref condition, inner) => {
                    let [condition, _] = self.value(condition, guard);
                    let guard = self.state.graph.both(guard, condition);
                    self.statements(inner, guard);
                    continue;
                }
                Statement::Trap => {
                    self.stop(Fault::Trap, guard);
                    continue;
                }
                Statement::Opaque => continue,
            };
            self.changes.push((change, guard));
        }
    }

    /// An opaque instruction does what its meaning states. Going on without a result would give wrong answers.
    fn unstated(&mut self, guard: Id) {
        let (target, inst) = (self.state.target, &self.decoded.inst);
        let lacks_result = (0..).zip(self.instruction.operands).any(|(index, operand)| {
            let is_set =
                |change: &(Change, Id)| matches!(change.0, Change::Register(set, ..) if set == inst.register(index));
            matches!(operand.kind, OperandKind::Output(_) | OperandKind::EarlyOutput(_))
                && target[inst.register(index)].constant.is_none()
                && !self.changes.iter().any(is_set)
        });
        if lacks_result {
            self.stop(Fault::Unstated, guard);
        } else if self.changes.is_empty() {
            self.state.event(Event::Unstated(inst.instruction), [ZERO; 2], guard);
        }
    }

    fn list(&mut self, list: u8, mut address: Id, loads: bool, guard: Id) {
        let (target, mask) = (self.state.target, self.decoded.inst.operands[usize::from(list)]);
        let Some(class) = self.class(list) else { return };
        let (ty, accepted) = (target[class].ty, target[class].members & self.decoded.form.registers(list.into()));
        for number in (0..64).filter(|number| mask >> number & 1 != 0) {
            let Some(register) = accepted.iter().find(|&it| target[it].number == number) else { continue };
            let access = self.access(address, ty, guard);
            let change = if loads {
                Change::Register(register, Some(class), self.state.load(access))
            } else {
                Change::Memory(access, self.register(register, ty))
            };
            self.changes.push((change, guard));
            address = self.state.graph.with_constant(Code::Add, target.word_bits, address, ty.bytes().into());
        }
    }

    /// The meaning of a dispatch speaks of a table of addresses, whatever the form makes of the entries.
    fn dispatch(&mut self, format: TableFormat, index: u8, table: u8, guard: Id) {
        let (word, entry) = (self.state.target.word(), Type::int(8 * format.entry_bytes));
        let (bits, end) = (word.bits, self.addresses.next);
        let start = if format.inline {
            self.state.graph.constant(end.next_multiple_of(format.align.max(1).into()))
        } else {
            self.operand(word, table, guard)[0]
        };
        let [index, _] = self.operand(word, index, guard);
        let offset = self.state.graph.with_constant(Code::Mul, bits, index, format.entry_bytes.into());
        let address = self.state.graph.binary(Code::Add, bits, start, offset);
        let address = self.in_data(address);
        let [mut to, _] = self.state.load(self.access(address, entry, guard));
        let graph = &mut self.state.graph;
        if format.signed {
            to = graph.with_constant(Code::SExt, entry.bits, to, word.mask());
        }
        let base = match format.base {
            TableBase::Absolute => ZERO,
            TableBase::Table => start,
            TableBase::End => graph.constant(end),
        };
        let base = graph.with_constant(Code::Add, bits, base, i64::from(format.bias) as u64 & word.mask());
        let distance = graph.with_constant(Code::Shl, bits, to, format.shift.into());
        let to = graph.binary(Code::Add, bits, base, distance);
        let to = self.code_at(to);
        let to = self.in_bytes(to);
        self.changes.push((Change::Jump(to), guard));
    }

    fn commit(&mut self, change: Change, guard: Id) {
        let target = self.state.target;
        match change {
            Change::Jump(to) => self.state.jump(to, guard),
            Change::Register(register, _, [to, _]) if target.frame.program_counter == Some(register) => {
                let to = self.code_at(to);
                self.state.jump(to, guard);
            }
            Change::Register(register, class, mut value) => {
                let facts = &target[register];
                if self.mode.traces && facts.constant.is_none() {
                    let name = class.map_or(facts.name, |class| register_name(target, class, register));
                    self.state.event(Event::Wrote(name), value, guard);
                }
                if let Some(class) =
                    class.map(|class| &target[class]).filter(|it| it.ty.bits < facts.bits && !it.clears_rest)
                {
                    let old = self.state.read(register);
                    let rest = self.state.graph.slice(old, class.ty.bits, facts.bits - class.ty.bits);
                    value = self.state.graph.deposit(value, rest, class.ty.bits);
                }
                self.state.write(register, value, guard);
            }
            Change::Memory(access, value) => {
                if self.mode.traces {
                    self.state.event(Event::StoresAt, [access.address, ZERO], guard);
                    self.state.event(Event::Stores, value, guard);
                }
                self.state.store(access, value);
            }
        }
    }

    /// `guard` says whether the value is wanted, which matters to what can fault.
    fn value(&mut self, expression: &Expr, guard: Id) -> Value {
        match *expression {
            Expr::Constant(ty, value) => self.state.graph.wide_constant(ty, i128::from(value) as u128),
            Expr::Here(ty) => {
                self.state.graph.wide_constant(ty, (self.addresses.here >> self.state.target.code_shift()).into())
            }
            Expr::Next(ty) => {
                self.state.graph.wide_constant(ty, (self.addresses.next >> self.state.target.code_shift()).into())
            }
            Expr::Register(ty, register) => self.register(register, ty),
            Expr::Operand(ty, operand) => self.operand(ty, operand, guard),
            Expr::Apply(ty, Op::Load, [address]) => {
                let address = self.address(address, guard);
                self.state.load(self.access(address, ty, guard))
            }
            Expr::Apply(_, Op::Select, [condition, if_true, if_false]) => {
                let [holds, _] = self.value(condition, guard);
                let holds = self.state.graph.binary(Code::Ne, 64, holds, ZERO);
                let fails = self.state.graph.not(holds);
                let [if_true, if_false] = [(if_true, holds), (if_false, fails)].map(|(arm, chosen)| {
                    let guard = self.state.graph.both(guard, chosen);
                    self.value(arm, guard)
                });
                [0, 1].map(|word| self.state.graph.select(holds, if_true[word], if_false[word]))
            }
            Expr::Apply(ty, op, arguments) => {
                let call = Call { op, ty, from: arguments.first().map_or(ty, Expr::ty) };
                let mut operands = [[ZERO; 2]; 4];
                for (operand, argument) in operands.iter_mut().zip(arguments) {
                    *operand = self.value(argument, guard);
                }
                if !call.is_defined() {
                    self.stop(Fault::Unsupported(op, call.from), guard);
                    return [ZERO; 2];
                }
                if matches!(op, Op::UDiv | Op::SDiv | Op::URem | Op::SRem) {
                    let graph = &mut self.state.graph;
                    let divisor = graph.binary(Code::Or, 64, operands[1][0], operands[1][1]);
                    let is_zero = graph.binary(Code::Eq, 64, divisor, ZERO);
                    let guard = graph.both(guard, is_zero);
                    self.stop(Fault::DivisionByZero, guard);
                }
                self.state.graph.apply(call, operands)
            }
        }
    }

    fn operand(&mut self, ty: Type, operand: u8, guard: Id) -> Value {
        let (target, inst) = (self.state.target, &self.decoded.inst);
        let value = inst.operands[usize::from(operand)];
        match (
            self.instruction.operands[usize::from(operand)].kind,
            self.decoded.address(target, operand, self.addresses.here),
        ) {
            (OperandKind::Input(_) | OperandKind::Output(_) | OperandKind::EarlyOutput(_), _) => {
                self.register(inst.register(operand), ty)
            }
            (OperandKind::Condition, _) => self.value(&target.conditions[value as usize].holds, guard),
            (OperandKind::Literal(ty), Some(address)) => {
                let address = self.state.graph.constant(address);
                self.state.load(self.access(address, ty, guard))
            }
            (OperandKind::Label | OperandKind::Callee, Some(address)) => {
                self.state.graph.wide_constant(ty, (address >> target.code_shift()).into())
            }
            (_, Some(address)) => self.state.graph.wide_constant(ty, address.into()),
            (_, None) => self.state.graph.wide_constant(ty, i128::from(value) as u128),
        }
    }

    fn register(&mut self, register: Reg, ty: Type) -> Value {
        if self.state.target.frame.program_counter == Some(register) {
            return self.state.graph.wide_constant(ty, self.addresses.here.into());
        }
        let whole = self.state.read(register);
        self.state.graph.slice(whole, 0, ty.bits)
    }

    fn class(&self, operand: u8) -> Option<ClassId> {
        match self.instruction.operands[usize::from(operand)].kind {
            OperandKind::Output(class) | OperandKind::EarlyOutput(class) | OperandKind::List(class) => Some(class),
            _ => None,
        }
    }

    fn access(&self, address: Id, ty: Type, guard: Id) -> Access {
        let bytes = ty.bytes() as u8;
        let needed = match self.instruction.alignment {
            0 | 1 if self.mode.allows_misaligned => 1,
            0 | 1 => self.state.target.word().bytes() as u8,
            stated => stated,
        };
        // An instruction's alignment is that of its first access. The others are only as aligned as they are long.
        Access { address, bytes, alignment: 1 << needed.trailing_zeros().min(bytes.trailing_zeros()), guard }
    }

    /// Where an access goes. An address that is wider than a pointer is one of the linker's.
    fn address(&mut self, address: &Expr, guard: Id) -> Id {
        let [value, _] = self.value(address, guard);
        if address.ty() == self.state.target.word() { self.in_data(value) } else { value }
    }

    fn in_data(&mut self, pointer: Id) -> Id {
        match self.state.target.data_origin() {
            0 => pointer,
            origin => self.state.graph.with_constant(Code::Or, 64, pointer, origin),
        }
    }

    /// The address that a pointer to code stands for.
    fn in_bytes(&mut self, pointer: Id) -> Id {
        match self.state.target.code_shift() {
            0 => pointer,
            shift => self.state.graph.with_constant(Code::Shl, 64, pointer, shift.into()),
        }
    }

    /// An address without the bits that mark it as one of code.
    fn code_at(&mut self, address: Id) -> Id {
        self.state.graph.with_constant(Code::And, 64, address, !u64::from(self.state.target.elf.code_address_bits))
    }

    fn stop(&mut self, fault: Fault, guard: Id) {
        self.state.event(Event::Stop(fault), [ZERO; 2], guard);
    }
}
