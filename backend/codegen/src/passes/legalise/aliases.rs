//! Finds the object and the type of an access, for the scheduler.

use super::function::Translator;
use crate::ir::lir::{Alias, Object};
use rustc_hash::FxBuildHasher;
use smallvec::{SmallVec, smallvec};
use std::hash::BuildHasher;
use std::num::NonZeroU16;
use tdlc_ir::{
    Body, Callee, Folded, GlobalKind, InstructionId, Intrinsic, Linkage, MetadataId, Module, Opcode, Symbol, Value,
};

/// How many values are followed from an address, and how many types up to their root.
const MOST_STEPS: usize = 24;

impl Translator<'_> {
    pub fn alias(&mut self, access: InstructionId, address: Value) -> Alias {
        if self.emit.model.pipeline.is_none() {
            return Alias::default();
        }
        let ty = self
            .body
            .type_tag(access)
            .and_then(|tag| *self.types.entry(tag).or_insert_with(|| type_of(self.module, tag)));
        Alias { object: self.object(address).unwrap_or_default(), ty }
    }

    fn object(&self, address: Value) -> Option<Object> {
        let (body, mut found) = (self.body, None);
        let (mut seen, mut next): (SmallVec<[Value; MOST_STEPS]>, _) = (smallvec![address], 0);
        while let Some(&value) = seen.get(next).filter(|_| seen.len() < MOST_STEPS) {
            next += 1;
            let private = || {
                let index = body.value_index(value);
                let escapes = self.escapes.get_or_init(|| escapes(body))[index];
                u16::try_from(index).ok().map(if escapes { Object::Private } else { Object::Hidden })
            };
            let object = match value {
                Value::Argument(index) if self.header.parameters[index as usize].1.no_alias => private()?,
                Value::Argument(_) => Object::Outer,
                Value::Constant(id) => self.variable(body.constants.fold(&body.types, id)?)?,
                Value::Instruction(id) => {
                    let bases = match body[id].opcode {
                        Opcode::Alloca { .. } | Opcode::Load(_) => &[],
                        Opcode::GetElementPtr { .. } => &body.operands(id)[..1],
                        Opcode::Select => &body.operands(id)[1..],
                        Opcode::Phi(_) => body.operands(id),
                        _ => return None,
                    };
                    for base in bases.iter().take(MOST_STEPS) {
                        if !seen.contains(base) {
                            seen.push(*base);
                        }
                    }
                    if bases.len() > MOST_STEPS {
                        return None;
                    } else if !bases.is_empty() {
                        continue;
                    }
                    if matches!(body[id].opcode, Opcode::Load(_)) { Object::Exposed } else { private()? }
                }
            };
            let is_hidden = |object| matches!(object, Object::Hidden(_));
            found = Some(match found.filter(|&earlier| earlier != object) {
                None => object,
                Some(earlier) if is_hidden(earlier) || is_hidden(object) => return None,
                Some(_) => Object::Exposed,
            });
        }
        found.filter(|_| next == seen.len())
    }

    /// A symbol that the linker may define, or place, could be another name for anything.
    fn variable(&self, address: Folded) -> Option<Object> {
        let Folded::Address { symbol: Symbol::Global(id), .. } = address else { return None };
        let global = &self.module[id];
        let is_own = matches!(&global.kind, GlobalKind::Variable(variable) if variable.initializer.is_some())
            && matches!(global.linkage, Linkage::External | Linkage::Internal | Linkage::Private)
            && global.dso_local
            && global.section.is_none();
        Some(u16::try_from(id.0).ok().filter(|_| is_own).map_or(Object::Outer, Object::Global))
    }
}

/// For each value, whether an address that is based on it is used for anything but accesses and comparisons.
fn escapes(body: &Body) -> Vec<bool> {
    let derives = |opcode| matches!(opcode, Opcode::GetElementPtr { .. } | Opcode::Select | Opcode::Phi(_));
    let mut pending: Vec<Value> = Vec::new();
    for id in (0..body.instruction_count() as u32).map(InstructionId) {
        let is_harmless = |call| {
            use Intrinsic::*;
            matches!(
                body.call(call).callee,
                Callee::Intrinsic(LifetimeStart | LifetimeEnd | Memcpy | Memmove | Memset, _)
            )
        };
        pending.extend(match body[id].opcode {
            Opcode::Store(_) => &body.operands(id)[..1],
            Opcode::Load(_) | Opcode::ICmp(_) => &[],
            Opcode::Call(call) if is_harmless(call) => &[],
            opcode if derives(opcode) => &[],
            _ => body.operands(id),
        });
    }
    let mut escapes = vec![false; body.value_count()];
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut escapes[body.value_index(value)], true)
            && let Value::Instruction(id) = value
            && derives(body[id].opcode)
        {
            pending.extend(body.operands(id));
        }
    }
    escapes
}

/// C's types lie under `char`, which lies under a root. Those just under `char` have nothing in common.
fn type_of(module: &Module, tag: MetadataId) -> Option<NonZeroU16> {
    let second = |id: &MetadataId| module.metadata(*id).ok()?.values().nth(1)?.node();
    let path: SmallVec<[MetadataId; 4]> = std::iter::successors(second(&tag), second).take(MOST_STEPS).collect();
    let [.., top, _, root] = path[..] else { return None };
    let [top, root] = [top, root].map(|id| module.metadata(id).ok());
    let name = top.as_ref()?.values().next()?.string()?;
    let is_of_c = root.as_ref()?.values().next()?.string()?.starts_with(b"Simple C");
    NonZeroU16::new(FxBuildHasher.hash_one(name) as u16).filter(|_| is_of_c)
}
