//! The attributes that change how a function is entered and left, and the values that a target cannot pass.

use super::emitter::Scalar;
use super::function::Translator;
use crate::ir::frame::KeptRegisters;
use tdl_tables::{Handler, holding};
use tdlc_ir::{CallingConvention, GlobalId, InstructionId, TypeId};

impl Translator<'_> {
    /// Only functions within one module use the fast convention, so there any way of passing will do.
    pub fn check_passed(&mut self, convention: &CallingConvention, types: impl Iterator<Item = TypeId>) {
        let Some(what) = self.emit.model.vectors_refused.filter(|_| *convention != CallingConvention::Fast) else {
            return;
        };
        if types.filter(|&ty| ty != TypeId::VOID).any(|ty| self.members(ty).iter().any(|member| member.lanes > 0)) {
            self.emit.fail(format!("{what} is not supported"));
        }
    }

    /// Where the ABI wants floats in registers that are not there, any use of one may end in a call that passes it.
    fn check_floats(&mut self) {
        let (model, body) = (self.emit.model, self.body);
        let mut refusals = holding(model.target.firmware.unsupported, model.subtarget.features);
        let Some((_, what)) = refusals.find(|entry| entry.0 == "<float>") else { return };
        let ids = (0..body.instruction_count() as u32).map(InstructionId);
        let operands = ids.clone().flat_map(|id| body.operands(id)).map(|&value| body.type_of(value));
        let mut types: Vec<TypeId> = ids.map(|id| body[id].ty).chain(operands).chain(body.parameters.clone()).collect();
        types.retain(|&ty| ty != TypeId::VOID && ty != TypeId::METADATA);
        if types.into_iter().any(|ty| self.members(ty).iter().any(|member| member.scalar.float)) {
            self.emit.fail(format!("{what} is not supported"));
        }
    }

    /// Calls the function that stands for a trap, if there is one. That of a sanitiser is given its code.
    pub fn call_trap_function(&mut self, id: InstructionId, call: &tdlc_ir::Call) -> bool {
        let mut lists = call.strings.iter().chain([&self.header.attributes]);
        let Some(name) = lists.find_map(|list| list.string("trap-func-name")) else { return false };
        let codes = self.body.operands(id).iter().filter_map(|&code| self.integer(code)).collect::<Vec<_>>();
        let codes: Vec<_> = codes.into_iter().map(|code| self.emit.constant(self.emit.c_int(), code.into())).collect();
        self.emit.call_runtime(name, Scalar::int(0), &codes, false);
        true
    }

    /// C's `error` attribute forbids any call that the optimiser has left.
    pub fn check_callee(&mut self, callee: GlobalId) {
        let global = &self.module[callee];
        // No definition has it in practice, and searching every callee's attributes would cost time.
        let declared = global.function().filter(|header| header.body_bytes == 0);
        if let Some(reason) = declared.and_then(|header| header.attributes.string("dontcall-error")) {
            self.emit.fail(format!("`{}` may not be called: {}", global.name.escape_ascii(), reason.escape_debug()));
        }
    }

    /// Notes what an interrupt handler, or another function that cannot trust the stack's alignment, needs.
    pub fn note_entry(&mut self) {
        let (model, header, attributes) = (self.emit.model, self.header, &self.header.attributes);
        self.check_floats();
        self.check_passed(&header.convention, header.parameters.iter().map(|each| each.0).chain([header.result_type]));
        let usual = u32::from(model.convention.stack_alignment);
        let realigned = attributes.string("stackrealign").map(|_| usual);
        self.emit.may_use_tables = attributes.string("no-jump-tables") != Some("true");
        let frame = &mut self.emit.build.function.frame;
        frame.entry.realignment = attributes.stack_align.map(|align| align.max(usual)).or(realigned);
        frame.calls.may_be_tail &= frame.entry.realignment.is_none();
        let guarded = model.subtarget.guard(|key| attributes.string(key)).handler_return.map(Handler::ReturnsBy);
        let Some(kind) = attributes.string("interrupt").or(guarded.map(|_| "")) else { return };
        let handlers = || holding(model.target.firmware.handlers, model.subtarget.features);
        match guarded.or(handlers().find(|handler| handler.0 == kind).map(|handler| handler.1)) {
            Some(Handler::Ordinary) => {}
            Some(Handler::ReturnsBy(leave)) if header.parameters.is_empty() && header.result_type == TypeId::VOID => {
                (frame.entry.handler_return, frame.calls.may_be_tail) = (Some(leave), false);
                frame.entry.kept = Some(KeptRegisters { registers: model.handler_registers(), bits: u8::MAX });
            }
            Some(_) => self.emit.fail("an interrupt handler can have no parameters and no result"),
            None => {
                let mut kinds: Vec<_> = handlers().map(|handler| format!("\"{}\"", handler.0)).collect();
                kinds.sort_unstable();
                kinds.dedup();
                let kinds = if kinds.is_empty() { "none".into() } else { kinds.join(", ") };
                self.emit
                    .fail(format!("an `interrupt` of the kind \"{kind}\" is not supported; the target has {kinds}"));
            }
        }
    }
}
