//! Copies the arguments that are passed `byval`.
//!
//! A long copy is usually a call of `memcpy`. But where that takes arguments on the stack itself, they lie where the
//! outer call's do, and would overwrite what has been copied there. The copy is then a loop.

use super::convention::Assignment;
use super::emitter::{Emitter, Scalar};
use super::memory::Address;
use smallvec::smallvec;
use tdl_tables::Op;

impl Emitter<'_> {
    pub fn copy_argument(&mut self, to: Address, from: Address, bytes: u32) {
        let length = self.build.constant(self.word, bytes.into());
        let Some(mut call) = self.copy(Op::MemCopy, to, from, length, false) else { return };
        let model = self.model;
        let convention = call.libcall.convention.map_or(model.convention, |id| &model.target.conventions[id.index()]);
        let passed = Assignment::new(model, convention, convention.arguments, &call.arguments);
        if model.avoids_calls || passed.is_none_or(|passed| passed.uses_memory()) {
            return self.copy_by_loop(to, from, bytes);
        }
        let prepared = self.prepare_libcall(&call.libcall, &mut call.arguments, None);
        self.finish_call(prepared, None);
    }

    fn copy_by_loop(&mut self, to: Address, from: Address, bytes: u32) {
        let step = self.widest_access(to.align().min(from.align())).min(1 << bytes.max(1).ilog2());
        let (looped, zero) = (bytes - bytes % step, self.build.constant(self.word, 0));
        self.repeat(&[zero], |emit, offset| {
            let [target, source] = [to, from].map(|place| {
                Address::new(emit.build.binary(Op::Add, place.address, offset[0]), place.align().min(step))
            });
            let value = emit.load(Scalar::int(8 * step), source);
            emit.store(&value, target);
            let next = emit.build.with_constant(Op::Add, offset[0], step.into());
            (smallvec![next], emit.build.with_constant(Op::Ne, next, looped.into()))
        });
        let (to, from) = (self.at(to, looped), self.at(from, looped));
        let rest = self.build.constant(self.word, (bytes - looped).into());
        self.copy(Op::MemCopy, to, from, rest, true);
    }
}
