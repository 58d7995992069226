//! Notes where the variables of the debug information live. This only looks: it adds no node, so code stays the same.

use super::function::Translator;
use crate::ir::lir::{INCOMING, Kind};
use crate::ir::{Declared, Storage};
use rustc_hash::{FxHashMap, FxHashSet};
use tdl_tables::Op;
use tdlc_ir::{self as ir, DebugDeclare, Opcode};

impl Translator<'_> {
    pub fn note_variables(&mut self) {
        let body = self.body;
        if body.debug_declares.is_empty() && body.debug_values.is_empty() {
            return;
        }
        // The first assignment to name an `alloca` is its declaration.
        let mut seen = FxHashSet::default();
        let is_local =
            |address| matches!(address, ir::Value::Instruction(id) if matches!(body[id].opcode, Opcode::Alloca { .. }));
        let assigns =
            body.debug_assigns.iter().filter(|it| is_local(it.address) && seen.insert((it.address, it.variable)));
        let declared = |it: &DebugDeclare, is_address| Declared {
            variable: it.variable,
            expression: it.expression,
            location: it.location,
            storage: self.home_of_value(it.address),
            is_address,
        };
        let mut variables: Vec<Declared> =
            body.debug_declares.iter().chain(assigns).map(|it| declared(it, true)).collect();

        // A variable whose only value is an argument is wherever that argument is.
        let mut counts: FxHashMap<_, u32> = FxHashMap::default();
        body.debug_values.iter().for_each(|record| *counts.entry(record.variable).or_default() += 1);
        variables.iter().for_each(|known| _ = counts.remove(&known.variable));
        for &ir::DebugValue { value, variable, expression, location } in &body.debug_values {
            if let (Some(address @ ir::Value::Argument(_)), Some(1)) = (value, counts.get(&variable)) {
                variables.push(declared(&DebugDeclare { address, variable, expression, location }, false));
            }
        }
        self.emit.build.function.frame.variables = variables;
    }

    fn home_of_value(&self, value: ir::Value) -> Option<Storage> {
        let (body, function) = (self.body, &*self.emit.build.function);
        let mut node = &function[self.spans[body.value_index(value)].only(&self.parts)?];
        let bits = body.types.bits(body.type_of(value));
        while let (Kind::Op(Op::Trunc | Op::Bitcast), &[whole]) = (node.kind, node.operands()) {
            node = &function[whole];
        }
        match (node.kind, value) {
            (Kind::Slot(slot, offset), _) => Some(Storage::Slot { slot, offset, align: 1 }),
            (Kind::Parameter(register), _) => Some(Storage::Register(register, bits.min(node.ty.bits.into()) as u8)),
            (Kind::Memory(op, _), ir::Value::Argument(_)) if op == Op::Load || !self.emit.model.target.big_endian => {
                match function[*node.operands().first()?].kind {
                    Kind::Slot(INCOMING, offset)
                        if bits == node.ty.bits.into() || !self.emit.model.target.big_endian =>
                    {
                        Some(Storage::Stacked(offset))
                    }
                    _ => None,
                }
            }
            (_, ir::Value::Instruction(id)) if matches!(body[id].opcode, Opcode::Alloca { .. }) => {
                Some(Storage::Allocation(body[id].offset))
            }
            _ => None,
        }
    }
}
