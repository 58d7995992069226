//! The attributes that change how a function is entered and left, and those that would if they were supported.
//!
//! Most attributes are hints, which are safe to pass over. One that promises something of the code is an error
//! unless it is honoured. Those that belong to one architecture are listed in its description.

use super::function::Translator;
use crate::model::Model;
use tdl_tables::{Handler, holding};
use tdlc_ir::{CallingConvention, FunctionAttributes, FunctionFlags, GlobalId, TypeId};

/// What asks any target for code that is not made here: an attribute, its harmless values, and what it is in words.
const UNSUPPORTED: &[(&str, &[&str], &str)] = &[
    ("patchable-function-entry", &["0"], "a patchable function entry"),
    ("patchable-function-prefix", &["0"], "a patchable function entry"),
    ("patchable-function", &[], "a patchable function"),
    ("function-instrument", &["xray-never"], "XRay instrumentation"),
    ("xray-instruction-threshold", &[], "XRay instrumentation"),
    ("fentry-call", &["false"], "a profiling call on entry"),
    ("instrument-function-entry", &[], "instrumentation that the optimiser has not inserted"),
    ("instrument-function-entry-inlined", &[], "a profiling call on entry"),
    ("instrument-function-exit", &[], "instrumentation that the optimiser has not inserted"),
    ("instrument-function-exit-inlined", &[], "a profiling call on exit"),
    ("zero-call-used-regs", &["skip"], "clearing registers on return"),
    ("split-stack", &[], "a split stack"),
];

/// The first of these attributes that the model's target cannot honour, as a message.
pub fn refusal(attributes: &FunctionAttributes, model: &Model) -> Option<String> {
    let described = || holding(model.target.firmware.unsupported, model.subtarget.features);
    attributes.strings().iter().find_map(|(key, value)| {
        if key == "target-features" {
            let is_on = |feature: &str| value.contains(feature) && value.split(',').any(|each| each == feature);
            let (feature, what) = described().find(|entry| entry.0.starts_with('+') && is_on(entry.0))?;
            return Some(format!("{what} (the feature `{feature}`) is not supported"));
        }
        let is_named = |name: &str| match name.strip_prefix(key.as_str()) {
            Some("") => value != "false" && value != "none",
            rest => rest.and_then(|rest| rest.strip_prefix('=')) == Some(value),
        };
        let general = UNSUPPORTED.iter().find(|entry| entry.0 == key && !entry.1.contains(&value.as_str()));
        let what = general.map(|entry| entry.2).or_else(|| Some(described().find(|entry| is_named(entry.0))?.1))?;
        Some(format!("{what} (the attribute `{key}`) is not supported"))
    })
}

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
        let hardening =
            FunctionFlags::SAFESTACK | FunctionFlags::SHADOWCALLSTACK | FunctionFlags::SPECULATIVE_LOAD_HARDENING;
        if let Some((name, _)) = (attributes.flags & hardening).iter_names().next() {
            self.emit.fail(format!("the attribute `{}` is not supported", name.to_lowercase()));
        }
        self.check_passed(&header.convention, header.parameters.iter().map(|each| each.0).chain([header.result_type]));
        let usual = u32::from(model.convention.stack_alignment);
        let realigned = attributes.string("stackrealign").map(|_| usual);
        self.emit.may_use_tables = attributes.string("no-jump-tables") != Some("true");
        let frame = &mut self.emit.build.function.frame;
        frame.entry.realignment = attributes.stack_align.map(|align| align.max(usual)).or(realigned);
        frame.calls.may_be_tail &= frame.entry.realignment.is_none();
        let Some(kind) = attributes.string("interrupt") else { return };
        let handlers = || holding(model.target.firmware.handlers, model.subtarget.features);
        match handlers().find(|handler| handler.0 == kind) {
            Some((_, Handler::Ordinary)) => {}
            Some(&(_, Handler::ReturnsBy(leave)))
                if header.parameters.is_empty() && header.result_type == TypeId::VOID =>
            {
                (frame.entry.handler_return, frame.calls.may_be_tail) = (Some(leave), false);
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
