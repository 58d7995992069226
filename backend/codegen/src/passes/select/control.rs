//! Emits what no rule describes: calls, returns, jumps, phis and inline assembly.

use super::emit::{Emitter, Register};
use crate::error::Result;
use crate::ir::graph::Groups;
use crate::ir::lir::{Call, InRegisters, Kind, Route, Terminator, Value};
use crate::ir::mir::{Callee, Exit, Role, Virtual, What};
use crate::model::members;
use tdl_tables::{InstructionId, MAX_OPERANDS, OperandKind, Reg, RegSet};
use tdlc_machine::Inst;

/// How a call reaches its callee, and what it does to the units; see [`What::Call`].
struct Reached {
    callee: Callee,
    clobbers: RegSet,
    unchanged: RegSet,
    outputs: RegSet,
}

impl Emitter<'_> {
    /// For each block, the phis that it feeds and what it feeds them, by successor.
    pub fn phi_inputs(&mut self) -> Groups<(Virtual, Virtual)> {
        let function = self.cover.function;
        let mut inputs = Vec::new();
        for &block in &self.cover.flow.graph.order {
            for &phi in function.phis_of(block) {
                let register = self.register(phi);
                for &(from, input) in function.inputs(phi) {
                    inputs.push((from.index(), (register, self.register(input))));
                }
            }
        }
        Groups::new(function.blocks.len(), inputs.iter().copied())
    }

    pub fn label(&mut self) {
        let function = self.cover.function;
        for &phi in function.phis_of(self.block) {
            let register = self.register(phi);
            self.operand(register, Role::Phi, RegSet::EMPTY);
        }
        self.push(What::Label);
        if self.block.0 == 0 {
            for &value in &function[self.block].nodes {
                if let Kind::Parameter(register) = function[value].kind {
                    self.receive(value, register);
                }
            }
            self.push(What::Moves);
        }
    }

    fn receive(&mut self, value: Value, from: Reg) {
        if self.is_needed(value) {
            let register = self.register(value);
            self.operand(register, Role::Destination, RegSet::of(from));
        }
    }

    fn send(&mut self, values: &InRegisters) -> RegSet {
        for &(value, to) in values {
            let register = self.register(value);
            self.operand(register, Role::Source, RegSet::of(to));
        }
        self.model.target.units(values.iter().map(|entry| entry.1).collect())
    }

    fn role(&self, instruction: Option<InstructionId>, what: &str) -> Result<InstructionId> {
        instruction
            .map_or_else(|| self.error(format!("the description of {} has no {what}", self.model.target.name)), Ok)
    }

    /// The `Result` nodes at the start of `rest`, with their numbers.
    fn results(&self, rest: &[Value]) -> Vec<(usize, Value)> {
        let results = rest.iter().map_while(|&value| match self.cover.function[value].kind {
            Kind::Result(number) => Some((usize::from(number), value)),
            _ => None,
        });
        results.collect()
    }

    /// Any node that is not an operation. `rest` are the nodes that follow it.
    pub fn special(&mut self, value: Value, rest: &[Value]) -> Result<()> {
        let (function, node) = (self.cover.function, &self.cover.function[value]);
        match node.kind {
            Kind::Call(index) => {
                let call = &function.calls[index as usize];
                let Reached { callee, clobbers, unchanged, .. } = self.call(call, false)?;
                self.out.calls = true;
                self.push(What::Call { callee, clobbers, unchanged });
                let results = self.results(rest);
                for &(number, result) in &results {
                    self.receive(result, call.results[number].1);
                }
                if !results.is_empty() {
                    self.push(What::Moves);
                }
            }
            Kind::Assembly(index) => self.assembly(index, rest),
            Kind::Instruction(index) => return self.intrinsic(index, value, rest),
            Kind::ReadRegister(from) if self.is_needed(value) => {
                self.receive(value, from);
                self.push(What::Moves);
            }
            Kind::WriteRegister(to) => {
                self.send(&[(node.operand(0), to)].into_iter().collect());
                self.push(What::Moves);
            }
            Kind::Lifetime(slot, starts) => self.push(What::Lifetime(slot, starts)),
            _ => {}
        }
        Ok(())
    }

    fn call(&mut self, call: &Call, tail: bool) -> Result<Reached> {
        let (model, frame) = (self.model, &self.model.target.frame);
        let inputs = self.send(&call.arguments);
        let outputs = model.target.units(call.results.iter().map(|result| result.1).collect());
        let always = outputs | model.flags | model.link;
        if let Kind::Symbol(symbol, 0) = self.cover.function[call.callee].kind
            && (call.route == Route::Direct || call.route == Route::Usual && !model.long_calls)
        {
            self.role(model.roles.call, "direct call")?;
            let known = (self.cover.surroundings.clobbers_of)(symbol)
                .filter(|_| !self.cover.function.frame.calls.returns_twice)
                // An unwinder restores only what the convention preserves.
                .filter(|_| self.cover.function.frame.calls.exceptions.is_none());
            let changed = known.unwrap_or(model.volatile) | always | model.target.units(frame.veneer_clobbers);
            let unchanged = known.map_or(RegSet::EMPTY, |_| inputs - changed);
            return Ok(Reached { callee: Callee::Direct(symbol), clobbers: changed | inputs, unchanged, outputs });
        }
        if model.target.code_shift() > 0 && matches!(self.cover.function[call.callee].kind, Kind::Symbol(..)) {
            return self
                .error("a symbol cannot be called through a register where code is not addressed by the byte".into());
        }
        let (indirect, callee) = match call.route {
            Route::Gateway(instruction) => (instruction, Callee::Gateway(instruction)),
            _ => (self.role(model.roles.call_indirect, "indirect call")?, Callee::Indirect),
        };
        let mut allowed = model.clear_of(self.any_form_allows(indirect), inputs);
        if tail {
            // The epilogue comes between the move and the jump.
            let jump = self.role(model.roles.jump_indirect, "indirect jump")?;
            let restored = RegSet::ALL - (model.volatile - model.link);
            allowed &= model.clear_of(self.any_form_allows(jump), restored);
            allowed &= self.cover.function.frame.entry.guard.tail_call_registers.unwrap_or(RegSet::ALL);
        }
        let register = self.register(call.callee);
        self.operand(register, Role::Callee, allowed);
        Ok(Reached { callee, clobbers: model.volatile | inputs | always, unchanged: RegSet::EMPTY, outputs })
    }

    fn any_form_allows(&self, instruction: InstructionId) -> RegSet {
        self.model.info(instruction).forms.iter().fold(RegSet::EMPTY, |all, form| all | form.allowed[0])
    }

    fn assembly(&mut self, index: u32, rest: &[Value]) {
        let assembly = &self.cover.function.assemblies[index as usize];
        let spared = |registers: RegSet| {
            let free = self.model.clear_of(registers, assembly.clobbers);
            if free.is_empty() { registers } else { free }
        };
        let has_ties = assembly.inputs.iter().any(|input| input.tied.is_some());
        let allowed: Vec<RegSet> = assembly.outputs.iter().map(|output| spared(output.registers)).collect();
        let inputs: Vec<RegSet> = assembly.inputs.iter().map(|input| spared(input.registers)).collect();
        for (number, input) in assembly.inputs.iter().enumerate() {
            let register = self.register(input.value);
            let role = match input.tied {
                Some(_) => Role::Source,
                None if has_ties && inputs[number].len() > 1 => Role::LateUse,
                None => Role::Use,
            };
            let operand = self.operand(register, role, inputs[number]);
            operand.place = (assembly.outputs.len() + number) as u8;
            if let Some(output) = input.tied {
                operand.partner = (assembly.inputs.len() + output) as u32;
            }
        }
        let results = self.results(rest);
        for (number, output) in assembly.outputs.iter().enumerate() {
            let register = match results.iter().find(|result| result.0 == number) {
                Some(&(_, result)) => self.register(result),
                None => self.temporary(output.ty),
            };
            let early = output.early && assembly.inputs.iter().all(|input| input.tied != Some(number));
            self.operand(register, if early { Role::EarlyDef } else { Role::Def }, allowed[number]).place =
                number as u8;
        }
        self.push(What::Assembly(index));
    }

    fn intrinsic(&mut self, index: u32, value: Value, rest: &[Value]) -> Result<()> {
        let (function, target) = (self.cover.function, self.model.target);
        let (code, open) = function.instructions[index as usize];
        let (info, results) = (self.model.info(code.instruction), self.results(rest));
        let mut registers = [Register::Fixed; MAX_OPERANDS];
        for (operand, &input) in members(info.inputs & open).zip(function[value].operands()) {
            registers[operand] = Register::Value(input);
        }
        for (number, operand) in members(info.outputs).enumerate() {
            let (OperandKind::Output(class) | OperandKind::EarlyOutput(class)) =
                target[code.instruction].operands[operand].kind
            else {
                continue;
            };
            registers[operand] = match results.iter().find(|result| result.0 == number) {
                Some(&(_, result)) => Register::Value(result),
                None => Register::Virtual(self.temporary(target[class].ty)),
            };
        }
        // No later pass may merge or drop its access.
        let effects = target[code.instruction].effects;
        self.memory.volatile = effects.loads || effects.stores;
        self.code(code, registers)
    }

    /// `phis` are the phis that the block feeds, and their inputs.
    pub fn terminator(&mut self, phis: &[(Virtual, Virtual)]) -> Result<()> {
        let (function, block) = (self.cover.function, self.block);
        let terminator = &function[block].terminator;
        let mut successors: smallvec::SmallVec<_> = terminator.successors().into();
        let mut chance = self.cover.flow.chance[block.index()];
        let exit = match *terminator {
            Terminator::Unreachable | Terminator::Jump(_) => {
                self.push(What::Jump);
                Exit::Jump
            }
            Terminator::Branch { condition, .. } => {
                let Some(variant) = self.cover.branch(condition, block) else { return self.uncovered(condition) };
                self.rule(variant, condition, None)?;
                if variant.inverted {
                    successors.reverse();
                    chance = 1.0 - chance;
                }
                Exit::Branch
            }
            Terminator::Table { index: input, .. } => {
                self.jump_through(self.role(self.model.roles.dispatch, "dispatch")?, input)?;
                Exit::Table
            }
            Terminator::Indirect { address, .. } => {
                self.jump_through(self.role(self.model.roles.jump_indirect, "indirect jump")?, address)?;
                Exit::Indirect
            }
            Terminator::Return(ref results) => {
                self.role(self.model.roles.ret, "return")?;
                self.send(results);
                self.push(What::Return);
                Exit::Leave
            }
            Terminator::TailCall { call, required } => {
                let Reached { callee, clobbers, outputs, .. } = self.call(&function.calls[call as usize], true)?;
                self.out.calls |= matches!(callee, Callee::Direct(_)) && self.model.roles.tail_call.is_none();
                self.push(What::TailCall { callee, clobbers, outputs, required });
                Exit::Leave
            }
        };
        for &(phi, input) in phis {
            self.operand(input, Role::PhiInput, RegSet::EMPTY).partner = phi.0;
        }
        self.extend_last();
        let data = &mut self.out.blocks[block.index()];
        data.is_unrolled =
            matches!(function[block].unroll, crate::ir::lir::Unroll::Disable | crate::ir::lir::Unroll::Count(_));
        (data.exit, data.successors, data.chance, data.symbol) = (exit, successors, chance, function[block].symbol);
        Ok(())
    }

    /// An instruction with one input, whose outputs are temporaries.
    fn jump_through(&mut self, instruction: InstructionId, input: Value) -> Result<()> {
        let (info, mut registers) = (self.model.info(instruction), [Register::Fixed; MAX_OPERANDS]);
        members(info.inputs).for_each(|index| registers[index] = Register::Value(input));
        for index in members(info.outputs) {
            registers[index] = Register::Virtual(self.temporary(self.model.word));
        }
        self.code(Inst::new(instruction), registers)
    }
}
