//! What firmware asks of a target beyond arithmetic: intrinsics, atomic operations and interrupt handlers.

use crate::{Expr, Goal, InstructionId, Origin, RegSet, Requires, Step, Type, When};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Firmware {
    /// The first that applies is used.
    pub intrinsics: &'static [IntrinsicRule],
    /// An atomic operation on more bits than this calls the runtime, even if it is a load or a store.
    pub atomic_bits: &'static [When<u8>],
    /// By the value of the `interrupt` attribute; the first that holds applies.
    pub handlers: &'static [When<(&'static str, Handler)>],
    /// In the order of their declaration.
    pub guards: &'static [Guard],
    /// Whether every call goes through a register, so that it reaches any address.
    pub long_calls: &'static [When<bool>],
    /// What must not be ignored, and what it is in words: an attribute, `attribute=value`, `+feature`, `!flag`,
    /// `attribute +feature` for both together, `<float>` for any float, or `<vector>` for a vector among the arguments
    /// or results of a function that other compilers may call.
    pub unsupported: &'static [When<(&'static str, &'static str)>],
    /// What may be ignored: such names, with spaces between. None if the description does not say.
    pub harmless: Option<&'static [When<&'static str>]>,
    /// What `tdlc cc` defines for the front end, each as `-D` takes it.
    pub macros: &'static [&'static str],
}

/// What attributes add where control enters or leaves a function, or where a call that has them leaves it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Guard {
    /// Each is a name, or `name=value`. It applies where all are there.
    pub attributes: &'static [&'static str],
    pub requires: Requires,
    /// The landing pads: at the start of the function, and wherever an indirect jump leads within it.
    pub entry: Option<InstructionId>,
    pub label: Option<InstructionId>,
    /// The only registers through which a tail call may reach a landing pad.
    pub tail_call_registers: Option<RegSet>,
    /// What comes before the prologue and after the epilogue of a function that saves anything. Registers that the
    /// former writes are saved too.
    pub signing: Option<(InstructionId, InstructionId)>,
    /// The call-frame instruction which says that the return address has become signed, or plain again.
    pub signing_rule: Option<u8>,
    /// What names the key in the augmentation of `.eh_frame`.
    pub signing_letter: Option<&'static str>,
    /// Whether every other function has those as well.
    pub signs_leaves: bool,
    /// What takes the place of the function's return, or of the call through a register.
    pub transfer: Option<InstructionId>,
    /// The registers that are zero at that transfer, unless they pass something. All entries that hold apply.
    pub clears: &'static [When<RegSet>],
    /// The stack that the transfer takes.
    pub stack_bytes: u16,
    /// The function has a second symbol, whose name is this and then its own.
    pub symbol_prefix: Option<&'static str>,
    /// The function is an interrupt handler, which ends in this instruction.
    pub handler_return: Option<InstructionId>,
    /// The function's address goes in a section of this name, with the value of the first attribute for `{}`.
    pub vector_section: Option<&'static str>,
}

impl Guard {
    /// Whether code that is moved out of the function, or a call that is made indirect, would lack what it adds.
    pub fn protects_control_flow(&self) -> bool {
        self.entry.is_some() || self.signing.is_some()
    }
}

/// How a function that an interrupt enters differs from others.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Handler {
    /// Not at all: the hardware saves what the calling convention does not.
    Ordinary,
    /// It saves every register that it changes, and ends in this instruction.
    ReturnsBy(InstructionId),
}

/// Instructions for an operation that has a name rather than a pattern. They keep their place among all effects.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct IntrinsicRule {
    /// An intrinsic of LLVM's, without the suffixes that name types; or an atomic operation.
    pub name: &'static str,
    pub origin: Origin,
    pub requires: Requires,
    /// The goals that it is for; all if empty.
    pub goals: &'static [Goal],
    /// An integer wider than a word takes one for each word, least significant first.
    pub parameters: &'static [Parameter],
    /// An `i1` over the constants that the parameters bind.
    pub guard: Option<Expr>,
    /// They pass values in variables only, never in flags or in named registers.
    pub steps: &'static [Step],
    /// The variable that holds each word of the result.
    pub results: &'static [u8],
    /// For a rewrite, in place of steps: each word of the result, as in [`How::Rewrite`](crate::How::Rewrite).
    pub values: &'static [Expr],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Parameter {
    /// Binds a variable to any value of this type.
    Value(Type, u8),
    /// Binds a variable to any constant.
    Constant(u8),
    Number(i64),
    /// The name of a register, in any case.
    Name(&'static str),
}
