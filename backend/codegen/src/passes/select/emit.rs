//! Emits the chosen rules, last node first, so that a node is skipped unless something has asked for its register.

use super::cover::Cover;
use super::matcher::{Match, match_into, operation};
use crate::error::{Error, Result};
use crate::ir::lir::{Block, Kind, Memory, Value};
use crate::ir::mir::{BlockData, Inst, NO_PARTNER, Operand, Role, Virtual, VirtualData, What};
use crate::model::{Model, Variant, members};
use tdl_tables::{Argument, ConditionId, Gives, MAX_OPERANDS, MAX_VARIABLES, OperandKind, Reg, RegSet, Rule, Type};

/// Instructions in their final order, but with no definitions of remats yet. An operand's partner is counted from
/// its instruction's first operand, except that a phi input's is the phi's virtual register.
pub struct Emitted {
    pub insts: Vec<Inst>,
    pub operands: Vec<Operand>,
    pub virtuals: Vec<VirtualData>,
    pub blocks: Vec<BlockData>,
    pub calls: bool,
    /// The register of each node that has one.
    pub registers: Vec<Option<Virtual>>,
}

pub(super) struct Emitter<'a> {
    pub cover: &'a Cover<'a>,
    pub model: &'a Model,
    pub out: Emitted,
    /// The register of each value that has been asked for.
    registers: Vec<Option<Virtual>>,
    /// The volatile loads that their users do.
    folded: Vec<Value>,
    /// Nodes that wait for an earlier one, whose instruction gives them too: that one, the operand, and the node.
    riders: Vec<(Value, u8, Value)>,
    pub block: Block,
    pub source: u32,
    pub memory: Memory,
    /// Where the current node's instructions start.
    group: usize,
    /// Where the next instruction's operands start.
    first_operand: u32,
}

/// What stands at a register operand of a target instruction.
#[derive(Clone, Copy)]
pub(super) enum Register {
    Fixed,
    Value(Value),
    Virtual(Virtual),
}

pub fn emit(cover: &Cover) -> Result<Emitted> {
    let function = cover.function;
    let count = function.nodes.len();
    let out = Emitted {
        insts: Vec::with_capacity(count + 2 * function.blocks.len()),
        operands: Vec::with_capacity(2 * count),
        virtuals: Vec::with_capacity(count),
        blocks: vec![BlockData::default(); function.blocks.len()],
        calls: false,
        registers: Vec::new(),
    };
    let mut emitter = Emitter {
        cover,
        model: cover.surroundings.model,
        out,
        registers: vec![None; count],
        folded: Vec::new(),
        riders: Vec::new(),
        block: Block(0),
        source: function.source,
        memory: Memory::default(),
        group: 0,
        first_operand: 0,
    };
    let edges = emitter.phi_inputs();
    for &block in cover.flow.graph.order.iter().rev() {
        emitter.block = block;
        emitter.begin(function[block].source);
        emitter.terminator(edges.of(block.index()))?;
        emitter.end();
        let nodes = &function[block].nodes;
        for (position, &value) in nodes.iter().enumerate().rev() {
            emitter.begin(function[value].source);
            emitter.node(value, &nodes[position + 1..])?;
            emitter.end();
        }
        emitter.begin(emitter.source);
        emitter.label();
        emitter.end();
    }
    emitter.out.insts.reverse();
    Ok(Emitted { registers: emitter.registers, ..emitter.out })
}

impl Emitter<'_> {
    fn begin(&mut self, source: u32) {
        (self.source, self.group, self.memory) = (source, self.out.insts.len(), Memory::default());
    }

    /// A node's instructions are made first to last, in a list that runs backwards.
    fn end(&mut self) {
        self.out.insts[self.group..].reverse();
    }

    pub fn error<T>(&self, message: String) -> Result<T> {
        Err(Error::new(self.source, message))
    }

    pub fn temporary(&mut self, ty: Type) -> Virtual {
        self.out.virtuals.push(VirtualData { ty, remat: None, remat_cost: 0 });
        Virtual(self.out.virtuals.len() as u32 - 1)
    }

    /// The register of a value, which will therefore be computed.
    #[inline]
    pub fn register(&mut self, mut value: Value) -> Virtual {
        let type_of = |value: Value| self.model.register_type(self.cover.function[value].ty);
        let mut ty = type_of(value);
        while let Some(input) = self.cover.same_register(value) {
            value = input;
            ty = ty.max(type_of(value));
        }
        let register = self.registers[value.index()].unwrap_or_else(|| {
            let register = self.temporary(ty);
            if let Some(remat) = self.cover.remat(value) {
                let remat_cost = self.cover.remat_cost(value);
                self.out.virtuals[register.index()] = VirtualData { ty, remat: Some(remat), remat_cost };
            }
            self.registers[value.index()] = Some(register);
            register
        });
        let data = &mut self.out.virtuals[register.index()];
        data.ty = data.ty.max(ty);
        register
    }

    #[inline]
    pub fn is_needed(&self, value: Value) -> bool {
        self.registers[value.index()].is_some()
    }

    /// Adds an operand to the instruction that will be pushed next.
    #[inline]
    pub fn operand(&mut self, value: Virtual, role: Role, allowed: RegSet) -> &mut Operand {
        self.out.operands.push(Operand { allowed, value, inst: 0, partner: NO_PARTNER, role, place: 0 });
        self.out.operands.last_mut().expect("just pushed")
    }

    #[inline]
    pub fn push(&mut self, what: What) {
        let end = self.out.operands.len() as u32;
        let operands = std::mem::replace(&mut self.first_operand, end)..end;
        let glued = self.out.insts.len() > self.group;
        self.out.insts.push(Inst {
            what,
            operands,
            block: self.block,
            source: self.source,
            memory: self.memory,
            glued,
        });
    }

    /// Adds operands to the instruction that was pushed last.
    pub fn extend_last(&mut self) {
        self.first_operand = self.out.operands.len() as u32;
        self.out.insts.last_mut().expect("an instruction was pushed").operands.end = self.first_operand;
    }

    /// `rest` are the nodes that follow in the block.
    fn node(&mut self, value: Value, rest: &[Value]) -> Result<()> {
        let function = self.cover.function;
        let node = &function[value];
        let second = rest.first().copied().filter(|&next| function[next].kind == Kind::Result(1));
        match node.kind {
            Kind::Op(_) | Kind::Lanes(_) | Kind::Memory(..) | Kind::Effect(_) => {
                let needed = self.is_needed(value) || second.is_some_and(|second| self.is_needed(second));
                let has_effect = function.has_effect(value) && self.folded.pop_if(|load| *load == value).is_none();
                if !(needed || has_effect) || self.cover.remat(value).is_some() {
                    return Ok(());
                }
                if let Kind::Memory(_, memory) = node.kind {
                    self.memory = memory;
                    if self.frame_access(value) {
                        return Ok(());
                    }
                }
                let Some(variant) = self.cover.value(value) else { return self.uncovered(value) };
                if let Some((carrier, operand)) = self.carrier(variant, value, rest) {
                    self.register(carrier);
                    self.riders.push((carrier, operand, value));
                    return Ok(());
                }
                self.rule(variant, value, second).map(drop)
            }
            _ => self.special(value, rest),
        }
    }

    /// An earlier node on the same operands, which is the other result of the same instruction; and this one's operand.
    fn carrier(&self, variant: &Variant, value: Value, rest: &[Value]) -> Option<(Value, u8)> {
        const REACH: usize = 32;
        let ([step], Gives::Value(operand)) = (variant.rule.steps, variant.rule.gives) else { return None };
        let function = self.cover.function;
        let is_derived = |rule: &Rule| rule.origin == self.model.target[step.instruction].origin;
        if self.model.info(step.instruction).outputs.count_ones() != 2
            || !is_derived(variant.rule)
            || self.riders.iter().any(|it| it.0 == value)
        {
            return None;
        }
        let nodes = &function[self.block].nodes;
        let earlier = nodes.iter().rev().skip(rest.len() + 1).take(REACH).copied();
        let mut alike = earlier.filter(|&other| {
            matches!(function[other].kind, Kind::Op(_)) && function[other].operands() == function[value].operands()
        });
        let gives_other = |other: &Variant| {
            is_derived(other.rule) && other.rule.steps == variant.rule.steps && other.rule.gives != variant.rule.gives
        };
        let carrier = alike.find(|&other| self.cover.value(other).is_some_and(gives_other))?;
        self.riders.iter().all(|it| it.0 != carrier).then_some((carrier, operand))
    }

    pub fn uncovered<T>(&self, value: Value) -> Result<T> {
        let (function, node) = (self.cover.function, &self.cover.function[value]);
        let types: Vec<String> = node.operands().iter().map(|&operand| function[operand].ty.to_string()).collect();
        let name = operation(node).map_or("?", |op| op.name());
        self.error(format!(
            "the description of {} has no rule for {name}({})",
            self.model.target.name,
            types.join(", ")
        ))
    }

    /// A load or store at a slot waits for the frame's layout.
    fn frame_access(&mut self, value: Value) -> bool {
        let (function, node) = (self.cover.function, &self.cover.function[value]);
        let (Kind::Memory(op, _), &[.., address]) = (node.kind, node.operands()) else { return false };
        let Kind::Slot(slot, offset) = function[address].kind else { return false };
        let moved = if op.is_store() { node.operand(0) } else { value };
        let ty = function[moved].ty;
        let allowed = self.model.stack_access_registers(op, ty);
        if allowed.is_empty() {
            return false;
        }
        if !(op.is_store() && self.zero_for(moved).is_some()) {
            let register = self.register(moved);
            self.operand(register, if op.is_store() { Role::Use } else { Role::Def }, allowed);
        }
        self.push(What::Frame { op, ty, slot, offset });
        true
    }

    fn zero_for(&self, value: Value) -> Option<Reg> {
        let node = &self.cover.function[value];
        self.model.zero.filter(|_| matches!(node.kind, Kind::Constant(0) | Kind::Undefined) && !node.ty.float)
    }

    /// Emits a variant at a node. Gives the condition that then stands for the node, if that is what it is for.
    pub fn rule(&mut self, variant: &Variant, root: Value, second: Option<Value>) -> Result<Option<ConditionId>> {
        let (cover, target) = (self.cover, self.model.target);
        let mut found = Match::default();
        if match_into(&mut found, cover.function, cover.surroundings, variant, root, |_| true).is_none() {
            return self.uncovered(root);
        }
        for &load in found.loads.iter().flatten().filter(|&&load| cover.function.has_effect(load)) {
            self.folded.push(load);
            self.memory.volatile = true;
        }
        let invert =
            |condition: ConditionId, inverted: bool| if inverted { target[condition].inverse } else { condition };
        if let Some((variable, boolean, inverted)) = found.condition {
            let Some((tested, Some(producer))) =
                cover.condition(boolean).map(|(tested, choice)| (tested, choice.variant))
            else {
                return self.uncovered(boolean);
            };
            let condition = self.rule(producer, tested, None)?.unwrap_or_default();
            found.bindings.bind(variable, invert(condition, inverted).0.into());
        }

        let mut variables = [Register::Fixed; MAX_VARIABLES];
        members(found.registers).for_each(|variable| variables[variable] = Register::Value(found.values[variable]));
        let results = match variant.rule.gives {
            Gives::Value(variable) => {
                let rider = self.riders.iter().position(|it| it.0 == root).map(|at| self.riders.swap_remove(at));
                [Some((variable, root)), rider.map(|(_, operand, node)| (operand, node))]
            }
            Gives::Pair(low, high) => [Some((low, root)), second.map(|second| (high, second))],
            Gives::Nothing | Gives::Condition(_) => [None, None],
        };
        for (variable, result) in results.into_iter().flatten() {
            let result = self.register(result);
            match variables[usize::from(variable)] {
                Register::Value(input) => {
                    let input = self.register(input);
                    self.copy(result, input);
                }
                _ => variables[usize::from(variable)] = Register::Virtual(result),
            }
        }
        for step in variant.rule.steps {
            let Some((code, _)) = self.model.instantiate(step, &found.bindings) else { return self.uncovered(root) };
            let mut registers = [Register::Fixed; MAX_OPERANDS];
            for (index, (argument, operand)) in step.arguments.iter().zip(target[step.instruction].operands).enumerate()
            {
                let &Argument::Variable(variable) = argument else { continue };
                let variable = &mut variables[usize::from(variable)];
                if let (Register::Fixed, OperandKind::Output(class) | OperandKind::EarlyOutput(class)) =
                    (*variable, operand.kind)
                {
                    *variable = Register::Virtual(self.temporary(target[class].ty));
                }
                registers[index] = *variable;
            }
            self.code(code, registers)?;
        }
        Ok(match variant.rule.gives {
            Gives::Condition(condition) => Some(invert(condition, variant.inverted)),
            _ => None,
        })
    }

    pub fn copy(&mut self, to: Virtual, from: Virtual) {
        self.operand(from, Role::Source, RegSet::EMPTY).partner = 1;
        self.operand(to, Role::Destination, RegSet::EMPTY);
        self.push(What::Moves);
    }

    /// Pushes a target instruction. Its operands get the demands of the form that leaves the most choice, so that
    /// one fits whatever the allocator does.
    pub fn code(&mut self, mut code: tdlc_machine::Inst, registers: [Register; MAX_OPERANDS]) -> Result<()> {
        let (model, info) = (self.model, self.model.info(code.instruction));
        let given = registers.iter().enumerate().filter(|(_, register)| !matches!(register, Register::Fixed));
        let mut unassigned = given.fold(0u8, |mask, (index, _)| mask | 1 << index) & (info.inputs | info.outputs);
        for index in members(unassigned & info.inputs) {
            let Register::Value(value) = registers[index] else { continue };
            let Some(zero) = self.zero_for(value) else { continue };
            code.operands[index] = zero.0.into();
            if model.possible_forms(&code, unassigned & !(1 << index)) != 0 {
                unassigned &= !(1 << index);
            }
        }
        let possible = model.possible_forms(&code, unassigned);
        // Layout may need any form of a dispatch, and its last form always reaches.
        let is_dispatch = model.roles.dispatch == Some(code.instruction);
        let forms = members(possible).map(|index| &info.forms[index]);
        let freest =
            forms.clone().reduce(|best, form| if is_dispatch || form.freedom > best.freedom { form } else { best });
        let Some(ensured) = freest else {
            return self.error(format!("no form of {} takes these operands", model.target[code.instruction].name));
        };
        let smaller =
            members(possible).filter(|&index| !is_dispatch && info.forms[index].form.bytes < ensured.form.bytes);
        let smaller = smaller.fold(0, |mask, index| mask | 1 << index);
        let saving = members(smaller).next().map_or(0, |index| ensured.form.bytes - info.forms[index].form.bytes);
        let ties =
            if is_dispatch { forms.clone().map(|each| each.form.ties).max_by_key(|ties| ties.len()) } else { None };
        let ties = ties.unwrap_or(ensured.form.ties);

        // Inputs come first.
        let places = members(unassigned & info.inputs).chain(members(unassigned & info.outputs));
        let position = |place: u8| places.clone().position(|other| other == usize::from(place)).unwrap_or(0) as u32;
        let commutes = model.target[code.instruction].commutes.filter(|&(a, b)| {
            ties.len() == 1 && (ties[0].1 == a || ties[0].1 == b) && unassigned >> a & unassigned >> b & 1 != 0
        });
        let mut values = [Virtual(0); MAX_OPERANDS];
        for place in places.clone() {
            values[place] = match registers[place] {
                Register::Value(value) => self.register(value),
                Register::Virtual(register) => register,
                Register::Fixed => continue,
            };
        }
        let has_early = ties.iter().any(|&(output, _)| info.early >> output & 1 != 0);
        for place in places.clone() {
            let tie = ties.iter().find(|&&(output, input)| usize::from(output) == place || usize::from(input) == place);
            let trades =
                commutes.is_some_and(|(a, b)| !has_early && (usize::from(a) == place || usize::from(b) == place));
            let (role, partner) = match (info.inputs >> place & 1 != 0, tie) {
                (true, _) if trades => (Role::Use, position(ties[0].0)),
                (true, Some(&(output, _))) => (Role::Source, position(output)),
                // The move to a tied result comes before the instruction, and must not destroy another input.
                (true, None)
                    if ties.len() > 1 || ties.iter().any(|tie| values[usize::from(tie.1)] != values[place]) =>
                {
                    (Role::LateUse, NO_PARTNER)
                }
                (true, None) => (Role::Use, NO_PARTNER),
                (false, None) if info.early >> place & 1 != 0 => (Role::EarlyDef, NO_PARTNER),
                (false, _) => (Role::Def, NO_PARTNER),
            };
            let mut allowed = tie.map_or(ensured.allowed[place], |&(a, b)| {
                ensured.allowed[usize::from(a)] & ensured.allowed[usize::from(b)]
            });
            if is_dispatch {
                allowed = forms.clone().fold(allowed, |allowed, each| allowed & each.allowed[place]);
            }
            let operand = self.operand(values[place], role, allowed);
            (operand.partner, operand.place) = (partner, place as u8);
        }
        self.push(What::Code { code, smaller, saving });
        Ok(())
    }
}
