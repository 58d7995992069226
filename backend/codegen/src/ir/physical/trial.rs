//! Runs a function on made-up inputs, by the meanings of its instructions, and notes what the world would see.
//!
//! The passes after allocation merge, move and predicate instructions, so no one-to-one check can follow them. But each
//! must leave these notes as they were: the calls in order, with their arguments and the memory at the time, and the
//! registers and memory on leaving. Inputs are hashes of where they are read, so two runs agree without sharing any
//! state; most are small numbers, so that both ways of a branch are taken and loops end.

use super::{Callee, Function, Inst, Location, What};
use crate::ir::frame::SlotId;
use crate::ir::lir::Block;
use crate::ir::mir::{Exit, Remat};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::{BuildHasher, Hash};
use tdl_tables::{Effect, Expr, Machine, Op, OperandKind, Reg, RegSet, Role, Target, Type, apply, truncate};
use tdlc_machine::{Referent, SymbolId};

const RUNS: u64 = 3;
/// A run is cut short after this many instructions and blocks.
const MOST_STEPS: usize = 400;

/// A call, a piece of assembly, an instruction with an unstated effect, or the way out.
#[derive(Debug)]
struct Event {
    what: u64,
    memory: u64,
    units: Vec<(Reg, u128)>,
}

/// The events of each run.
#[derive(Debug)]
pub struct Behaviour(Vec<Vec<Event>>);

impl Behaviour {
    /// Only the low `bits` of a register are compared, since a narrow value may have anything above it.
    pub fn of(function: &Function, target: &'static Target, bits: u8) -> Behaviour {
        let run = |seed| {
            let mut trial = Trial::new(target, seed, bits);
            trial.follow(function);
            trial.events
        };
        Behaviour((0..RUNS).map(run).collect())
    }

    /// Where two differ, as far as both have got.
    pub fn compare(&self, other: &Behaviour, target: &Target) -> Result<(), String> {
        for (number, (left, right)) in
            self.0.iter().zip(&other.0).flat_map(|(left, right)| left.iter().zip(right).enumerate())
        {
            let differs = |unit: &&(Reg, u128)| right.units.iter().any(|other| other.0 == unit.0 && other.1 != unit.1);
            let what = match left.units.iter().find(differs) {
                _ if left.what != right.what => "the way that control takes",
                _ if left.memory != right.memory => "memory",
                Some(unit) => target[unit.0].name,
                None => continue,
            };
            return Err(format!("it has changed {what}, at call or exit {number} of a trial run"));
        }
        Ok(())
    }
}

fn hash(key: impl Hash) -> u64 {
    FxBuildHasher.hash_one(FxBuildHasher.hash_one(key).rotate_left(32))
}

fn made_up(key: impl Hash) -> u128 {
    match hash(key) {
        bits if bits % 4 == 0 => 0,
        bits if bits % 4 == 1 => u128::from(bits),
        bits => u128::from(bits >> 61),
    }
}

fn address_of(symbol: SymbolId) -> u128 {
    u128::from(hash(symbol)) << 4
}

fn slot_address(slot: SlotId, offset: i32) -> u128 {
    (u128::from(hash(slot)) << 8).wrapping_add(offset as u128)
}

struct Trial {
    target: &'static Target,
    seed: u64,
    bits: u8,
    units: Vec<u128>,
    spills: FxHashMap<SlotId, u128>,
    /// The bytes that have been stored, and a sum of their hashes.
    memory: FxHashMap<u64, u8>,
    digest: u64,
    /// The instruction in hand, and what it is about to do.
    code: tdlc_machine::Inst,
    pending: Vec<Effect<u128>>,
    events: Vec<Event>,
}

/// Runs a few instructions with a value in a register. Gives what that then holds, and whether the last has jumped.
pub fn probe(target: &'static Target, insts: &[Inst], register: Reg, value: u128) -> (u128, bool) {
    let mut trial = Trial::new(target, 0, target.word_bits);
    trial.write(register, value);
    let way = insts.iter().fold(0, |_, inst| trial.step(inst));
    (trial.read(register), way == 0)
}

impl Trial {
    fn new(target: &'static Target, seed: u64, bits: u8) -> Trial {
        let (spills, memory, pending, events) = Default::default();
        let units = (0..target.registers.len()).map(|unit| made_up((seed, unit))).collect();
        let code = tdlc_machine::Inst::new(Default::default());
        let mut trial = Trial { target, seed, bits, units, spills, memory, digest: 0, code, pending, events };
        trial.write(target.frame.stack_pointer, (u128::MAX / 3) << 8);
        trial
    }

    fn follow(&mut self, function: &Function) -> Option<()> {
        let (mut block, mut steps) = (Block(0), MOST_STEPS);
        loop {
            let data = &function[block];
            steps = steps.checked_sub(data.insts.len() + 1)?;
            let way = data.insts.iter().fold(0, |_, inst| self.step(inst));
            if let (Exit::Leave, Some(last)) = (data.exit, data.insts.last()) {
                let callee = if let What::TailCall { callee: Callee::Symbol(symbol), .. } = last.what {
                    Some(symbol)
                } else {
                    None
                };
                self.note(callee, last.uses);
            }
            block = data.successors[way.checked_rem(data.successors.len())?];
        }
    }

    /// Gives the successor that it chooses, if it ends a block.
    fn step(&mut self, inst: &Inst) -> usize {
        let word = self.target.word();
        match inst.what {
            What::Code(code) => return self.execute(inst, code),
            What::Move(each) => {
                let value = match each.from {
                    Location::Register(register) => self.read(register),
                    Location::Slot(slot) => self.spills.get(&slot).copied().unwrap_or(0),
                    Location::Remat(Remat::Constant(constant)) => constant as u128,
                    Location::Remat(Remat::Symbol(symbol, offset) | Remat::Distant(symbol, offset)) => {
                        address_of(symbol).wrapping_add(offset as u128)
                    }
                    Location::Remat(Remat::Address(slot, offset)) => slot_address(slot, offset),
                    Location::Remat(other) => made_up((self.seed, other)),
                };
                match each.to {
                    Location::Register(register) => self.write(register, truncate(each.ty, value)),
                    Location::Slot(slot) => _ = self.spills.insert(slot, truncate(each.ty, value)),
                    Location::Remat(_) => {}
                }
            }
            What::Frame { op, ty, register, slot, offset } => {
                let (address, size) =
                    (truncate(word, slot_address(slot, offset)), Type::int(8 * op.access_bytes(ty) as u8));
                if op.is_store() {
                    self.store(address, size, self.read(register));
                } else {
                    let value = self.load(size, address);
                    self.write(register, value);
                }
            }
            What::Assembly(index) => self.leave_to_world(index, inst.uses, inst.defs),
            What::Return | What::TailCall { .. } => {}
        }
        0
    }

    fn execute(&mut self, inst: &Inst, code: tdlc_machine::Inst) -> usize {
        let (target, instruction) = (self.target, &self.target[code.instruction]);
        self.code = code;
        if code.predicate.is_some_and(|condition| self.value(&target[condition].holds) == 0) {
            return 0;
        }
        let is_input = |index: &u8| matches!(instruction.operands[usize::from(*index)].kind, OperandKind::Input(_));
        let inputs = (0..instruction.operands.len() as u8).filter(is_input).map(|index| code.register(index));
        match instruction.role {
            Role::Call { target: callee } | Role::CallIndirect { target: callee } => {
                let address =
                    self.leaf(&Expr::Operand(target.word(), callee)) | u128::from(target.elf.code_address_bits);
                self.leave_to_world(
                    truncate(target.word(), address),
                    inst.uses - target.units(inputs.collect()),
                    inst.defs,
                );
                return 0;
            }
            Role::Dispatch { .. } | Role::JumpIndirect { .. } => {
                return inputs.map(|it| self.read(it) as u8 as usize).sum();
            }
            // A landing pad only marks a place.
            _ if target.firmware.guards.iter().any(|it| [it.entry, it.label].contains(&Some(code.instruction))) => {
                return 0;
            }
            _ if instruction.effects.opaque => {
                self.leave_to_world(code.instruction.0, RegSet::EMPTY, inst.defs - inst.uses);
                return 0;
            }
            _ => self.run(instruction.meaning, None),
        }
        let mut way = 1;
        for effect in std::mem::take(&mut self.pending) {
            match effect {
                Effect::SetOperand(operand, value) => self.write(code.register(operand), value),
                Effect::SetRegister(register, value) => self.write(register, value),
                Effect::Store { address, ty, value } => self.store(address, ty, value),
                Effect::Jump(_) => way = 0,
                Effect::Trap | Effect::Opaque => {}
            }
        }
        way
    }

    fn note(&mut self, what: impl Hash, units: RegSet) {
        let narrow = self
            .target
            .classes
            .iter()
            .filter(|class| class.ty == Type::int(self.bits))
            .flat_map(|class| class.members.iter());
        let upper: RegSet = narrow.flat_map(|register| self.target[register].parts.iter().skip(1).copied()).collect();
        let units =
            (units - upper).iter().map(|unit| (unit, truncate(Type::int(self.bits), self.read(unit)))).collect();
        self.events.push(Event { what: hash(what), memory: self.digest, units });
    }

    fn leave_to_world(&mut self, what: impl Hash, uses: RegSet, defs: RegSet) {
        self.note(what, uses);
        defs.iter().for_each(|unit| self.write(unit, made_up((self.seed, self.events.len()))));
    }

    fn read(&self, register: Reg) -> u128 {
        let data = &self.target[register];
        let whole = data
            .parts
            .iter()
            .rfold(0, |sum: u128, &part| sum.wrapping_shl(self.target[part].bits.into()) | self.read(part));
        let own = data.constant.map_or(self.units[register.index()], |constant| constant as u128);
        truncate(Type::int(data.bits), if data.parts.is_empty() { own } else { whole })
    }

    fn write(&mut self, register: Reg, mut value: u128) {
        self.units[register.index()] = value;
        for &part in self.target[register].parts {
            self.write(part, value);
            value = value.wrapping_shr(self.target[part].bits.into());
        }
    }

    /// The address of each byte of a value, and its weight in bits.
    fn bytes(&self, address: u128, ty: Type) -> impl Iterator<Item = (u64, u32)> + use<> {
        let (mask, big_endian) = (self.target.word().mask(), self.target.big_endian);
        let weight = move |index| 8 * if big_endian { ty.bytes() - 1 - index } else { index };
        (0..ty.bytes()).map(move |index| ((address as u64).wrapping_add(index.into()) & mask, weight(index)))
    }

    fn store(&mut self, address: u128, ty: Type, value: u128) {
        for (at, weight) in self.bytes(address, ty) {
            let byte = (value >> weight) as u8;
            let old = self.memory.insert(at, byte).map_or(0, |old| hash((at, old)));
            self.digest = self.digest.wrapping_sub(old).wrapping_add(hash((at, byte)));
        }
    }
}

impl Machine for Trial {
    type Value = u128;

    fn leaf(&mut self, leaf: &Expr) -> u128 {
        let (target, code) = (self.target, self.code);
        let value = match *leaf {
            Expr::Constant(_, constant) => constant as u128,
            Expr::Register(_, register) => self.read(register),
            Expr::Operand(_, index) => {
                let (kind, given) =
                    (target[code.instruction].operands[usize::from(index)].kind, code.operands[usize::from(index)]);
                match (kind, code.reference_at(index).map(|it| it.to)) {
                    (OperandKind::Input(_), _) => self.read(code.register(index)),
                    (OperandKind::Condition, _) => self.value(&target.conditions[given as usize].holds),
                    (_, Some(Referent::Symbol(symbol))) => address_of(symbol).wrapping_add(given as u128),
                    _ => given as u128,
                }
            }
            _ => 0,
        };
        truncate(leaf.ty(), value)
    }

    fn load(&mut self, ty: Type, address: u128) -> u128 {
        let unwritten = |at: u64| (made_up((self.seed, at / 4)) >> (8 * (at % 4))) as u8;
        let byte = |at| self.memory.get(&at).copied().unwrap_or_else(|| unwritten(at));
        self.bytes(address, ty).fold(0, |sum, (at, weight)| sum | u128::from(byte(at)) << weight)
    }

    fn apply(&mut self, op: Op, ty: Type, from: Type, operands: &[u128]) -> u128 {
        let values = std::array::from_fn(|index| operands.get(index).copied().unwrap_or(0));
        // Which NaN comes out depends on the order of operands that commute.
        let is_number = |&bits: &u128| !ty.float || apply(Op::FUno, Type::I1, ty, [bits, bits, 0, 0]) == Some(0);
        apply(op, ty, from, values).filter(|bits| !op.commutes() || is_number(bits)).unwrap_or(0)
    }

    fn list(&mut self, operand: u8) -> Vec<(Reg, Type)> {
        let (target, mask) = (self.target, self.code.operands[usize::from(operand)]);
        let OperandKind::List(class) = target[self.code.instruction].operands[usize::from(operand)].kind else {
            return Vec::new();
        };
        let listed = target[class].members.iter().filter(|&it| mask >> (target[it].number & 63) & 1 != 0);
        let mut listed: Vec<_> = listed.map(|register| (register, target[class].ty)).collect();
        listed.sort_by_key(|entry| target[entry.0].number);
        listed
    }

    fn effect(&mut self, effect: Effect<u128>, guard: Option<u128>) {
        self.pending.extend((guard != Some(0)).then_some(effect));
    }
}
