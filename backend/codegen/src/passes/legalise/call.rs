//! Calls of functions, and when one can take the place of a return.

use super::convention::Argument;
use super::emitter::Parts;
use super::function::Translator;
use super::guards::{distrust, hide_padding};
use super::memory::BlockCall;
use super::passing::{Prepared, outlasts_epilogue};
use crate::data::Symbols;
use crate::data::position::Reach;
use crate::ir::lir::{Route, Slot, Terminator};
use smallvec::SmallVec;
use tdl_tables::{ArgumentKind, Guard};
use tdlc_ir as ir;
use tdlc_ir::{Callee, Flags, FunctionFlags, InstructionId, Intrinsic, Linkage, Opcode};

/// What follows a call.
#[derive(Clone, Copy, PartialEq)]
enum Sequel {
    Work,
    /// The function returns nothing that matters.
    Return,
    ReturnOf(ir::Value),
}

impl Translator<'_> {
    pub fn call(&mut self, id: InstructionId, call: &ir::Call) {
        let body = self.body;
        let (flags, operands) = (body[id].flags, body.operands(id));
        let (mut may_be_absent, mut route, mut guard) = (false, Route::Usual, Guard::default());
        let callee = match &call.callee {
            Callee::Intrinsic(_, global) if self.module[*global].name.starts_with(b"llvm.eh.typeid.for") => {
                return self.type_selector(id);
            }
            Callee::Intrinsic(intrinsic, global) => return self.intrinsic(id, call, *intrinsic, *global),
            Callee::InlineAsm(assembly) => return self.assembly(id, call, assembly),
            Callee::Indirect(value) => {
                guard = self.emit.model.subtarget.guard(|key| call.strings.as_ref()?.string(key));
                route = guard.transfer.map_or(route, Route::Gateway);
                self.value(*value)
            }
            Callee::Direct(global) => {
                self.check_callee(*global);
                // A linker turns a call of an absent weak function into nothing, which would not do for a jump.
                may_be_absent = self.module[*global].linkage == Linkage::ExternWeak;
                let has = |key| self.module[*global].function().is_some_and(|it| it.attributes.string(key).is_some());
                if has("long-call") {
                    route = Route::Register;
                } else if has("short-call") {
                    route = Route::Direct;
                }
                let (symbol, offset) = self.emit.symbols.address(*global);
                let is_long = route == Route::Register || route == Route::Usual && self.emit.model.long_calls;
                let reach = if is_long { self.emit.symbols.reach(symbol) } else { Reach::Direct };
                let indirect = Symbols::indirect_address(&mut self.emit.build, symbol, reach);
                indirect.unwrap_or_else(|| self.emit.build.symbol(symbol, offset))
            }
        };
        let convention = self.convention(&call.convention, call.variadic);
        self.check_passed(&call.convention, operands.iter().map(|&operand| body.type_of(operand)).chain([body[id].ty]));
        let (mut returned, is_gateway) = (None, guard.transfer.is_some());
        let mut arguments: SmallVec<[Argument; 4]> = SmallVec::new();
        for (index, &operand) in operands.iter().enumerate() {
            let attributes = body.argument_attributes(call, index);
            returned = returned.or(attributes.returned.then_some(operand));
            let mut argument = self.argument(body.type_of(operand), &attributes);
            argument.unnamed = index >= call.fixed_arguments as usize;
            if is_gateway {
                hide_padding(&mut argument);
            }
            argument.parts = self.passed_parts(operand, &argument);
            argument.extension.take_if(|_| argument.kind == ArgumentKind::Integer);
            arguments.push(argument);
        }
        let mut result = self.result(body[id].ty, &call.result);
        let mut prepared = self.emit.prepare_call(convention, callee, &mut arguments, result.as_ref());
        prepared.call.route = route;
        if is_gateway {
            result.iter_mut().for_each(distrust);
            self.check_gateway(prepared.uses_memory);
            self.emit.clear_others(&guard, &mut prepared.call.arguments);
            let growth = &mut self.emit.build.function.frame.growth;
            growth.bounded_bytes = growth.bounded_bytes.max(guard.stack_bytes.into());
        }
        if call.flags.contains(FunctionFlags::COLD) {
            let block = self.emit.build.block;
            self.emit.build.function[block].cold = true;
        }

        let next = InstructionId(id.0 + 1);
        if body[next].opcode == Opcode::Unwind && !is_gateway {
            return match self.invoke(next, prepared, result.as_ref()) {
                Some(parts) => self.define(id, &parts),
                None => {
                    self.emit.fail("this `invoke` needs a `landingpad` with known clauses, and a register to spare")
                }
            };
        }
        let required = flags.contains(Flags::MUSTTAIL);
        let entry = &self.emit.build.function.frame.entry;
        if required && (entry.kept.is_some() || entry.guard.transfer.is_some() || is_gateway) {
            return self.emit.fail("a `musttail` call cannot leave an interrupt handler, or pass a gateway");
        }
        let never_returns = call.flags.contains(FunctionFlags::NORETURN);
        if required || (!may_be_absent && !never_returns && !is_gateway && self.may_leave_frame(flags)) {
            let agrees = match self.sequel(id) {
                Sequel::Work => false,
                Sequel::Return => true,
                Sequel::ReturnOf(value) => {
                    let own = self.signature.result.as_ref().and_then(|own| own.extension);
                    (value == ir::Value::Instruction(id) || Some(value) == returned)
                        && self.signature.hidden_result.is_none()
                        && prepared.result_pieces == self.signature.result_pieces
                        && (own.is_none() || own == result.as_ref().and_then(|result| result.extension))
                }
            };
            let saves_as_much = convention.callee_saved == self.signature.convention.callee_saved;
            if agrees
                && saves_as_much
                && !prepared.uses_memory
                && outlasts_epilogue(self.emit.model, &prepared.call)
                && !(required && call.variadic)
            {
                return self.tail_call(id, prepared, required);
            }
            if required {
                return self.emit.fail("a `musttail` call with arguments in memory, or unnamed ones, is not supported");
            }
        }
        // Values defined after the call may be used in later blocks, so only a block without successors ends here.
        self.ended = never_returns && body.successors(self.current).is_empty();
        prepared.call.never_returns = self.ended;
        if self.ended {
            prepared.call.results.clear();
            self.emit.finish_call(prepared, None);
            return self.emit.build.terminate(Terminator::Unreachable);
        }
        let parts = self.emit.finish_call(prepared, result.as_ref());
        self.define(id, &parts);
    }

    /// The parts of an argument or a result, extended here, where most is known about them.
    pub fn passed_parts(&mut self, value: ir::Value, argument: &Argument) -> Parts {
        match argument.extension.filter(|_| argument.kind == ArgumentKind::Integer) {
            Some(signed) => {
                let number = self.number(value);
                self.emit.extended(&number, signed)
            }
            None => {
                let parts = self.parts_of(value);
                self.emit.pack_aggregate(argument, parts)
            }
        }
    }

    fn tail_call(&mut self, id: InstructionId, mut prepared: Prepared, required: bool) {
        if self.sequel(id) == Sequel::Return {
            prepared.call.results.clear();
        }
        self.emit.finish_as_tail_call(prepared, required);
        self.ended = true;
    }

    /// Whether the frame may be given up before a call with these flags.
    fn may_leave_frame(&self, flags: Flags) -> bool {
        flags.contains(Flags::TAIL) && self.emit.build.function.frame.calls.may_be_tail
    }

    /// Makes the call that does a `memcpy` or the like.
    pub fn block_call(&mut self, id: InstructionId, mut call: BlockCall) {
        let prepared = self.emit.prepare_libcall(&call.libcall, &mut call.arguments, None);
        let frame = &self.emit.build.function.frame;
        let nothing_in_frame = frame.calls.may_be_tail
            && self.body.block_count() == 1
            && !frame.growth.dynamic
            && !self.header.variadic
            && frame.slots.iter().all(|slot| !matches!(slot, Slot::Local { .. }))
            && self.header.parameters.iter().all(|parameter| parameter.1.by_value.is_none());
        if (nothing_in_frame || self.may_leave_frame(self.body[id].flags))
            && !prepared.uses_memory
            && outlasts_epilogue(self.emit.model, &prepared.call)
            && self.sequel(id) == Sequel::Return
        {
            return self.tail_call(id, prepared, false);
        }
        self.emit.finish_call(prepared, None);
    }

    fn is_marker(&self, id: InstructionId) -> bool {
        use Intrinsic::{Assume, LifetimeEnd, NoAliasScopeDecl, VaEnd};
        let Opcode::Call(call) = self.body[id].opcode else { return false };
        matches!(self.body.call(call).callee, Callee::Intrinsic(Assume | LifetimeEnd | NoAliasScopeDecl | VaEnd, _))
    }

    /// Looks past markers, and through a jump to a block that only returns.
    fn sequel(&self, call: InstructionId) -> Sequel {
        let body = self.body;
        let next = (call.0 + 1..).map(InstructionId).find(|&id| !self.is_marker(id)).unwrap_or(call);
        let (mut last, mut phi) = (next, None);
        if body[next].opcode == Opcode::Jump {
            let mut ids = body.instructions(body.successors(self.current)[0]).peekable();
            phi = ids.next_if(|&id| matches!(body[id].opcode, Opcode::Phi(_)));
            last = ids.find(|&id| !self.is_marker(id)).unwrap_or(next);
        }
        if body[last].opcode != Opcode::Return {
            return Sequel::Work;
        }
        let mut value = body.operands(last).first().copied();
        if let Some(phi) = phi.filter(|&phi| value == Some(ir::Value::Instruction(phi))) {
            value = body.phi_inputs(phi).find(|input| input.0 == self.current).map(|input| input.1);
        }
        let matters =
            |&value: &ir::Value| !matches!(body.constant(value), Some(ir::Constant::Undef | ir::Constant::Poison));
        value.filter(matters).map_or(Sequel::Return, Sequel::ReturnOf)
    }
}
