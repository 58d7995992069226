//! What an instruction on real registers reads, writes and costs.

use super::{Model, members};
use crate::ir::frame::Frame;
use crate::ir::lir::Memory;
use crate::ir::physical::{Callee, Inst, Location, Move, What};
use smallvec::SmallVec;
use tdl_tables::{Argument, Body, Expr, Inverse, RegSet, Role};

impl Inst {
    /// A target instruction, with the registers that its operands and its meaning name.
    #[inline]
    pub fn new(model: &Model, code: tdlc_machine::Inst, source: u32) -> Inst {
        let (instruction, info) = (&model.target[code.instruction], model.info(code.instruction));
        let units =
            |mask: u8| members(mask).fold(RegSet::EMPTY, |all, index| all | model.units(code.register(index as u8)));
        let (mut uses, mut defs) = (instruction.reads | units(info.inputs), instruction.writes | units(info.outputs));
        if let Some(operand) = info.condition {
            uses = (uses - model.flags) | model.target.conditions[code.operands[usize::from(operand)] as usize].reads;
        }
        if let Some(list) = info.list {
            let stores = matches!(instruction.role, Role::Multiple(multiple) if multiple.store);
            *if stores { &mut uses } else { &mut defs } |= model.target.units(model.list_registers(&code, list));
        }
        if info.has_label {
            // Layout picks its form. If that needs a register, it says so.
            defs |= info.may_clobber & model.flags;
        } else if info.always_clobbers {
            defs |= if code.predicate.is_none() { info.may_clobber } else { RegSet::EMPTY };
        } else if code.predicate.is_none() && model.forms.smallest(&code, RegSet::ALL).is_none() {
            defs |= model.forms.smallest(&code, RegSet::EMPTY).map_or(info.may_clobber, |form| form.clobbers);
        }
        if let Some(condition) = code.predicate {
            uses |= defs | model.target[condition].reads;
        }
        let constant = model.zero.map_or(RegSet::EMPTY, RegSet::of);
        Inst { what: What::Code(code), uses: uses - constant, defs: defs - constant, source, memory: Memory::default() }
    }

    #[inline]
    pub fn of_move(model: &Model, each: Move, source: u32) -> Inst {
        let units = |place: Location| {
            if let Location::Register(register) = place { model.units(register) } else { RegSet::EMPTY }
        };
        Inst { what: What::Move(each), uses: units(each.from), defs: units(each.to), source, memory: Memory::default() }
    }

    /// Another target instruction in its place.
    #[inline]
    pub fn replaced(&self, model: &Model, code: tdlc_machine::Inst) -> Inst {
        Inst { memory: self.memory, ..Inst::new(model, code, self.source) }
    }

    #[inline]
    pub fn role(&self, model: &Model) -> Role {
        self.code().map_or(Role::Other, |code| model.target[code.instruction].role)
    }

    #[inline]
    pub fn is_call(&self, model: &Model) -> bool {
        matches!(self.role(model), Role::Call { .. } | Role::CallIndirect { .. })
    }

    /// Whether it does nothing but write registers, perhaps from memory.
    #[inline]
    pub fn is_pure(&self, model: &Model) -> bool {
        !self.memory.volatile
            && match &self.what {
                What::Code(code) => {
                    let effects = model.target[code.instruction].effects;
                    !(effects.stores || effects.jumps || effects.opaque)
                }
                What::Move(each) => matches!(each.to, Location::Register(_)),
                What::Frame { op, .. } => op.is_load(),
                What::Assembly(_) | What::Return | What::TailCall { .. } => false,
            }
    }

    #[inline]
    pub fn reads_memory(&self, model: &Model) -> bool {
        match &self.what {
            What::Code(code) => model.target[code.instruction].effects.loads,
            What::Move(each) => matches!(each.from, Location::Slot(_)),
            _ => true,
        }
    }
}

impl Model {
    /// The reserved units, whose values always matter.
    pub fn always_live(&self, frame: &Frame) -> RegSet {
        (RegSet::ALL - self.allocatable - self.flags - self.transient - self.link) | frame.dedicated(self.target)
    }

    /// A call, or with `tail` a jump, to a callee.
    pub fn call(&self, callee: Callee, tail: bool) -> Option<tdlc_machine::Inst> {
        let roles = &self.roles;
        Some(match callee {
            Callee::Symbol(symbol) => Model::transfer(
                if tail { roles.tail_call } else { roles.call }?,
                tdlc_machine::Referent::Symbol(symbol),
            ),
            Callee::Register(register) => {
                let mut code = tdlc_machine::Inst::new(if tail { roles.jump_indirect } else { roles.call_indirect }?);
                code.operands[0] = register.0.into();
                code
            }
        })
    }

    /// The branch that is taken exactly when this one is not.
    pub fn opposite_branch(&self, branch: &tdlc_machine::Inst) -> Option<tdlc_machine::Inst> {
        let Role::Branch { inverse, .. } = self.target[branch.instruction].role else { return None };
        let mut opposite = *branch;
        match inverse {
            Inverse::None => return None,
            Inverse::Instruction(instruction) => opposite.instruction = instruction,
            Inverse::Condition(operand) => {
                let condition = &mut opposite.operands[usize::from(operand)];
                *condition = self.target.conditions[*condition as usize].inverse.0.into();
            }
        }
        self.forms.smallest(&opposite, RegSet::EMPTY).map(|_| opposite)
    }

    /// The comparison and the branch on flags that a branch's last form stands for.
    pub fn spelled_out(&self, fused: &Inst) -> Option<[Inst; 2]> {
        let whole = fused.code()?;
        let Body::Sequence(steps @ [_, _]) = self.forms.of(whole.instruction).last()?.body else { return None };
        let insts = steps.iter().map(|step| {
            let mut code = tdlc_machine::Inst::new(step.instruction);
            for (operand, argument) in code.operands.iter_mut().zip(step.arguments) {
                *operand = match *argument {
                    Argument::Variable(variable) => whole.operands[usize::from(variable)],
                    Argument::Immediate(Expr::Constant(_, constant)) => constant,
                    Argument::Condition(condition) => condition.0.into(),
                    Argument::Target => 0,
                    _ => return None,
                };
            }
            Some(fused.replaced(self, code))
        });
        let insts: SmallVec<[Inst; 2]> = insts.collect::<Option<_>>()?;
        (matches!(insts[0].role(self), Role::Compare { .. }) && self.condition_operand(insts[1].code()?).is_some())
            .then(|| [insts[0], insts[1]])
    }

    /// The size of an instruction before which `live` is live, or a guess if it is not one of the target's yet.
    pub fn bytes_of(&self, inst: &Inst, live: RegSet) -> u32 {
        match &inst.what {
            What::Code(code) => self.forms.bytes(code, live).unwrap_or(2 * self.roles.plain_bytes),
            _ => self.roles.plain_bytes,
        }
    }

    pub fn cycles_of(&self, code: &tdlc_machine::Inst) -> u32 {
        let info = self.info(code.instruction);
        info.cycles + info.list.map_or(0, |list| code.operands[usize::from(list)].count_ones())
    }

    pub fn cost_of(&self, inst: &Inst, live: RegSet) -> u32 {
        self.cost(self.bytes_of(inst, live), inst.code().map_or(1, |code| self.cycles_of(code)))
    }

    pub fn jump_bytes(&self) -> u32 {
        self.roles.jump.map_or(self.roles.plain_bytes, |jump| self.forms.of(jump)[0].bytes.into())
    }

    pub fn condition_operand(&self, code: &tdlc_machine::Inst) -> Option<usize> {
        self.info(code.instruction).condition.map(usize::from)
    }
}
