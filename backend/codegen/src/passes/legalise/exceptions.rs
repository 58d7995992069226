//! `invoke`, `landingpad` and `resume`, as calls with further results and branches on those.

use super::emitter::{Parts, Scalar};
use super::function::Translator;
use super::passing::Prepared;
use crate::ir::exceptions::{Clause, Exceptions, Invoke};
use crate::ir::lir::{Block, Kind, Terminator, Value};
use tdl_tables::{Op, Reg};
use tdlc_ir::{self as ir, BlockId, Constant, ConstantId, Constants, Folded, InstructionId, Opcode, TypeId, Types};
use tdlc_machine::SymbolId;

/// The share of 256 that the way to a landing pad is taken to have.
const RARELY: u8 = 1;

/// C++'s personality routine, which with an unwind index must be told when a cleanup ends.
const CXX_PERSONALITY: &[u8] = b"__gxx_personality_v0";

fn global_of(constants: &Constants, types: &Types, id: ConstantId) -> Option<ir::GlobalId> {
    match constants.fold(types, id)? {
        Folded::Address { symbol: ir::Symbol::Global(global), offset: 0 } => Some(global),
        _ => None,
    }
}

impl Translator<'_> {
    fn personality(&self) -> Option<ir::GlobalId> {
        global_of(&self.module.constants, &self.module.types, self.header.personality?)
    }

    /// The function's record, which is made when it is first needed.
    fn exceptions(&mut self) -> Option<&mut Exceptions> {
        if self.emit.build.function.frame.calls.exceptions.is_none() {
            let (personality, target) = (self.personality(), self.emit.model.target);
            let has_tables = target.elf.unwind_index.is_some()
                || target.elf.eh_frame && target.frame.link_register.is_some_and(|link| target[link].dwarf.is_some());
            let is_writable = has_tables && target.elf.relative.iter().any(|entry| entry.0 == 4);
            let (Some(personality), Some([register, _]), true) = (personality, self.exception_registers(), is_writable)
            else {
                let lack = if personality.is_none() {
                    "the function has no personality"
                } else {
                    "the description has no unwind tables"
                };
                self.emit.fail(format!("exceptions cannot be handled, since {lack}; compile with `-fno-exceptions`"));
                return None;
            };
            let (personality, types, invokes) = (SymbolId(personality.0), Vec::new(), Vec::new());
            let calls = &mut self.emit.build.function.frame.calls;
            (calls.exceptions, calls.unmergeable) =
                (Some(Exceptions { personality, types, register, invokes }.into()), true);
        }
        self.emit.build.function.frame.calls.exceptions.as_deref_mut()
    }

    /// The exception and its selector come in the registers of the first two arguments.
    fn exception_registers(&mut self) -> Option<[Reg; 2]> {
        let (convention, word) = (self.emit.model.convention, self.emit.argument_of(self.emit.word.into(), 1));
        let pieces = super::convention::Assignment::new(
            self.emit.model,
            convention,
            convention.arguments,
            &[word.clone(), word],
        )?
        .pieces;
        Some([*pieces.first()?.registers.first()?, *pieces.get(1)?.registers.first()?])
    }

    fn selector(&mut self, ty: ConstantId) -> Option<u32> {
        let (constants, types) = (&self.body.constants, &self.body.types);
        let symbol = global_of(constants, types, ty).map(|global| SymbolId(global.0));
        if symbol.is_none() && !matches!(constants.fold(types, ty), Some(Folded::Integer(0))) {
            self.emit.fail("the type of an exception must be a global, or null");
        }
        let known = &mut self.exceptions()?.types;
        let index = known.iter().position(|it| *it == symbol).unwrap_or(known.len());
        known.extend((index == known.len()).then_some(symbol));
        Some(index as u32 + 1)
    }

    /// `llvm.eh.typeid.for`.
    pub fn type_selector(&mut self, id: InstructionId) {
        let &[ir::Value::Constant(ty)] = self.body.operands(id) else {
            return self.emit.fail("the type of an exception must be a constant");
        };
        let selector = self.selector(ty).unwrap_or(0);
        let number = self.emit.constant(Scalar::int(32), selector.into());
        self.define_number(id, &number);
    }

    fn landing_pad_of(&self, block: BlockId) -> Option<(InstructionId, bool)> {
        let first = self.body.instructions(block).find(|&id| !matches!(self.body[id].opcode, Opcode::Phi(_)))?;
        if let Opcode::LandingPad { cleanup } = self.body[first].opcode { Some((first, cleanup)) } else { None }
    }

    fn clauses(&mut self, block: BlockId) -> Option<Vec<Clause>> {
        let (body, (pad, cleanup)) = (self.body, self.landing_pad_of(block)?);
        let mut clauses = Vec::new();
        for &operand in body.operands(pad) {
            let ir::Value::Constant(clause) = operand else { return None };
            clauses.push(match body.constants.get(clause) {
                _ if body.type_of(operand) == TypeId::POINTER => Clause::Catch(self.selector(clause)?),
                Constant::Aggregate(types) => {
                    Clause::Filter(types.iter().map(|&ty| self.selector(ty)).collect::<Option<_>>()?)
                }
                _ if body.types.size(body.type_of(operand)) == 0 => Clause::Filter(Vec::new()),
                _ => return None,
            });
        }
        clauses.extend(cleanup.then_some(Clause::Cleanup));
        Some(clauses)
    }

    /// Makes the call of an `invoke`, whose second half is `unwind`, and gives the parts of its result.
    pub fn invoke(
        &mut self,
        unwind: InstructionId,
        mut prepared: Prepared,
        result: Option<&super::convention::Argument>,
    ) -> Option<Parts> {
        let (model, word) = (self.emit.model, self.emit.word);
        self.exceptions()?;
        let (registers, clauses) = (self.exception_registers()?, self.clauses(self.body.successors(self.current)[1])?);
        let results = &mut prepared.call.results;
        let mut displaced = None;
        if let Some(index) = results.iter().position(|result| result.1 == registers[0]) {
            let is_free = |register: &Reg| {
                model.units(*register).is_subset(model.volatile)
                    && Some(*register) != model.target.frame.link_register
                    && results.iter().map(|result| result.1).chain(registers).all(|taken| taken != *register)
            };
            let order = model.subtarget.effective_order(model.subtarget.class_for(word)?, model.goal);
            results[index].1 = order.into_iter().find(is_free)?;
            displaced = Some(results[index].1);
        }
        let numbers = registers.map(|register| {
            let number = results.iter().position(|result| result.1 == register).unwrap_or(results.len());
            results.extend((number == results.len()).then_some((word, register)));
            number as u8
        });
        let (source, first) = (self.body[unwind].offset, self.emit.build.function.nodes.len());
        self.exceptions()?.invokes.push(Invoke { source, displaced, clauses });
        let parts = self.emit.finish_call(prepared, result);
        let function = &mut *self.emit.build.function;
        let made = (first..function.nodes.len()).map(|index| Value(index as u32));
        let call = made.clone().find(|&node| matches!(function[node].kind, Kind::Call(_)))?;
        let result = |number| made.clone().find(|&node| function[node].kind == Kind::Result(number));
        self.unwound = Some([result(numbers[0])?, result(numbers[1])?]);
        function[call].source = source;
        Some(parts)
    }

    /// The second half of an `invoke`. One of an intrinsic or of inline assembly cannot throw.
    pub fn branch_on_exception(&mut self) -> Terminator {
        let [normal, pad] = [0, 1].map(|index| self.body.successors(self.current)[index]);
        if self.landing_pad_of(pad).is_none() {
            self.emit.fail("an `invoke` must unwind to a `landingpad`");
        }
        let emit = &mut self.emit;
        let [exception, selector] = self.unwound.take().unwrap_or_else(|| [emit.build.constant(emit.word, 0); 2]);
        let selector = emit.convert(selector, emit.shape(Scalar::int(32)).0, false);
        self.thrown.push((pad, emit.build.block, [exception, selector]));
        if self.body.instructions(normal).next().is_some_and(|first| self.body[first].opcode == Opcode::Unreachable) {
            return Terminator::Jump(Block(pad.0));
        }
        let condition = emit.build.with_constant(Op::Ne, exception, 0);
        Terminator::Branch { condition, targets: [Block(pad.0), Block(normal.0)], likelihood: Some(RARELY) }
    }

    pub fn landing_pad(&mut self, id: InstructionId) {
        let body = self.body;
        let members = self.members(body[id].ty);
        let unwinds_here = |&from: &BlockId| {
            body[body.terminator(from)].opcode == Opcode::Unwind && body.successors(from)[0] != self.current
        };
        let types: Vec<_> = members.iter().map(|member| self.emit.shape(member.scalar)).collect();
        if types != [(self.emit.word, 1), (self.emit.shape(Scalar::int(32)).0, 1)]
            || self.landing_pad_of(self.current).is_none_or(|first| first.0 != id)
            || self.current == BlockId(0)
            || !body.predecessors(self.current).iter().all(unwinds_here)
        {
            return self
                .emit
                .fail("a `landingpad` gives a pointer and an `i32`, first in a block that only unwinding reaches");
        }
        if self.emit.build.function.frame.entry.guard.label.is_some() {
            return self
                .emit
                .fail("exceptions cannot be handled where indirect jumps must land on marked instructions");
        }
        let phis = [0, 1].map(|index| self.emit.build.phi(types[index].0));
        self.emit.build.function[Block(self.current.0)].cold = true;
        self.landing_pads.push((self.current, phis));
        self.define(id, &phis);
    }

    pub fn connect_landing_pads(&mut self) {
        self.landing_pads.sort_by_key(|pad| pad.0);
        for &(pad, from, values) in &self.thrown {
            let Ok(index) = self.landing_pads.binary_search_by_key(&pad, |it| it.0) else { continue };
            for (phi, value) in self.landing_pads[index].1.into_iter().zip(values) {
                self.emit.build.function.inputs_mut(phi).push((from, value));
            }
        }
    }

    pub fn resume(&mut self, exception: ir::Value) {
        let is_cxx = self.personality().is_some_and(|global| *self.module[global].name == *CXX_PERSONALITY);
        let pointer = self.parts_of(exception).first().map(|&pointer| self.emit.whole(pointer));
        match is_cxx && self.emit.model.target.elf.unwind_index.is_some() {
            true => self.emit.call_runtime("__cxa_end_cleanup", Scalar::int(0), &[], false),
            false => self.emit.call_runtime("_Unwind_Resume", Scalar::int(0), pointer.as_slice(), false),
        };
    }
}
