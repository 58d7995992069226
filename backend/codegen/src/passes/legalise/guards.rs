//! Applies the description's [`Guard`]s: what an attribute adds where control enters or leaves a function.
//!
//! A guard with a transfer of its own is a *gateway* to code that is not trusted. Nothing may cross it but the
//! arguments and the result, and nothing that comes across is assumed to be extended.

use super::convention::Argument;
use super::emitter::Emitter;
use super::function::Translator;
use crate::ir::lir::InRegisters;
use tdl_tables::{ArgumentKind, Guard, holding};

/// For what leaves through a gateway: the rest of a narrow value's register must be cleared too.
pub fn hide_padding(argument: &mut Argument) {
    if matches!(argument.kind, ArgumentKind::Integer | ArgumentKind::Float) {
        argument.extension = argument.extension.or(Some(false));
    }
}

/// For what comes in through a gateway.
pub fn distrust(argument: &mut Argument) {
    argument.extension = None;
}

impl Translator<'_> {
    pub fn note_guards(&mut self) {
        let guard = self.emit.model.subtarget.guard(|key| self.header.attributes.string(key));
        // An entry of a jump table may lead to a stub that layout makes, which has no landing pad.
        self.emit.may_use_tables &= guard.label.is_none();
        let frame = &mut self.emit.build.function.frame;
        frame.entry.guard = guard;
        let signs_in_register = guard.signing.is_some_and(|(sign, _)| !self.emit.model.target[sign].writes.is_empty());
        frame.calls.may_be_tail &= guard.transfer.is_none() && !signs_in_register;
    }

    pub fn check_gateway(&mut self, uses_memory: bool) {
        if uses_memory {
            self.emit
                .fail("the other security state cannot reach this stack: all that is passed must fit in registers");
        }
    }
}

impl Emitter<'_> {
    /// Adds a zero for each register that a guard clears and that holds nothing yet.
    pub fn clear_others(&mut self, guard: &Guard, registers: &mut InRegisters) {
        let model = self.model;
        let mut cleared: Vec<_> = holding(guard.clears, model.subtarget.features).flat_map(|set| set.iter()).collect();
        cleared.sort_by_key(|&register| std::cmp::Reverse(model.target[register].bits));
        for register in cleared {
            let taken = model.target.units(registers.iter().map(|entry| entry.1).collect());
            if !model.units(register).intersects(taken) {
                registers.push((self.build.constant(model.saved_type(register, u8::MAX), 0), register));
            }
        }
    }
}
