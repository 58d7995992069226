//! The statements of a meaning, collected while its block runs.

use super::context::{Context, Effect, Steps};
use super::evaluator::Evaluator;
use super::handle::{RecordId, Scope};
use super::value::Value;
use crate::Span;
use crate::check::Term;
use crate::diagnostic::Checked;
use crate::syntax::Assignment;
use std::rc::Rc;

impl Evaluator<'_> {
    /// The effects of a record's meaning, and then those of its address modes.
    pub fn effects(&mut self, record: RecordId) -> Checked<Vec<Effect>> {
        let mut effects = Vec::new();
        if let Some(meaning) = self[record].meaning.clone() {
            let context = Context { trace: meaning.trace, effects: Some(Vec::new()), ..Context::default() };
            effects = self.within(context, |this| match this.run_block(&meaning.syntax, meaning.scope)? {
                Value::Nothing => Ok(this.context.effects.take().unwrap_or_default()),
                _ => this.fail(meaning.syntax.span, "a meaning gives no value; is a `;` missing?"),
            })?;
        }
        for (mode, start) in self[record].modes.clone() {
            let inner = self.nested(self[mode].span, |this| this.effects(mode))?;
            effects.extend(inner.iter().map(|effect| effect.shifted(start)));
        }
        Ok(effects)
    }

    pub(super) fn emit(&mut self, effect: Effect, span: Span) -> Checked<()> {
        let Some(effects) = &mut self.context.effects else { return self.fail(span, "this belongs in a meaning") };
        effects.push(effect);
        Ok(())
    }

    /// Runs an arm of an `if` that is decided only when the instruction runs.
    pub(super) fn guarded(
        &mut self,
        test: &Term,
        truth: bool,
        arm: impl FnOnce(&mut Self) -> Checked<Value>,
    ) -> Checked<Value> {
        let step_count = |this: &Self| this.context.steps.as_ref().map(Steps::len);
        let (effects_before, steps_before) = (self.context.effects.as_ref().map_or(0, Vec::len), step_count(self));
        let record = self.context.record.take();
        let sealed = std::mem::replace(&mut self.sealed, true);
        let value = arm(self);
        (self.context.record, self.sealed) = (record, sealed);
        if step_count(self) != steps_before {
            return self.fail(test.span, "steps cannot depend on an operand; write two rules, with guards");
        }
        let inner = self.context.effects.as_mut().map_or(Vec::new(), |effects| effects.split_off(effects_before));
        if !inner.is_empty() {
            let test = if truth { test.clone() } else { self.negation(test.clone(), test.span)? };
            self.emit(Effect::If(test.clone(), inner), test.span)?;
        }
        value
    }

    pub(super) fn assign(&mut self, assignment: &Rc<Assignment>, scope: Scope) -> Checked<()> {
        if self.context.effects.is_none() && self.context.steps.is_none() {
            return self.set_field(assignment, scope);
        }
        let Assignment { target, value, .. } = &**assignment;
        if assignment.appends || !assignment.when.is_empty() {
            return self.fail(target.span, "`+=` and `when` are for fields");
        }
        let (targets, values) = (self.evaluate(target, scope)?, self.evaluate(value, scope)?);
        let pairs = match targets {
            Value::List(targets) => {
                targets.iter().cloned().zip(self.unpack(&values, targets.len(), value.span)?).collect()
            }
            single => vec![(single, values)],
        };
        for (to, from) in pairs {
            let (to, from) = (self.term(&to, target.span)?, self.term(&from, value.span)?);
            if self.context.steps.is_some() {
                self.redirect(&to, &from)?;
            } else {
                self.emit(Effect::Assign(to, from), target.span)?;
            }
        }
        Ok(())
    }
}
