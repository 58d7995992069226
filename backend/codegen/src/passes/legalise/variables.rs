//! Notes the values that the debug information gives to variables. This only looks: it adds no node.

use super::function::{Span, Translator};
use crate::ir::lir::Kind;
use crate::ir::variables::{Assignment, Maker, Parts, Term, Variables, When};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;
use tdlc_ir::{self as ir, DebugDeclare, DebugOperand, DebugValue, Opcode};

impl Translator<'_> {
    pub fn note_variables(&mut self) {
        let body = self.body;
        if body.debug_declares.is_empty() && body.debug_values.is_empty() {
            return;
        }
        let (mut out, mut known, mut assignments) = (Variables::default(), FxHashMap::default(), Vec::new());
        let mut parts = |operand: DebugOperand| -> Parts {
            known.entry(operand).or_insert_with(|| self.debug_parts(operand, &mut out).unwrap_or_default()).clone()
        };
        for &DebugDeclare { address, variable, expression, location } in &body.debug_declares {
            let operands = smallvec![parts(DebugOperand::Value(address))];
            assignments.push(Assignment { variable, expression, location, when: When::Home, operands });
        }
        let (stores, mut homes) = (FxHashSet::from_iter(&body.debug_stores), FxHashSet::default());
        let is_local =
            |address| matches!(address, ir::Value::Instruction(id) if matches!(body[id].opcode, Opcode::Alloca { .. }));
        let mut housed = FxHashSet::default();
        for &DebugValue { before, ref operands, variable, expression, location, store } in &body.debug_values {
            let mut add =
                |when, operands| assignments.push(Assignment { variable, expression, location, when, operands });
            // The first assignment to name an `alloca` is its declaration.
            if let Some((_, address)) = store.filter(|store| is_local(store.1) && homes.insert((store.1, variable))) {
                housed.insert(variable);
                add(When::Home, smallvec![parts(DebugOperand::Value(address))]);
            }
            // Memory is stale where the optimiser has dropped the store.
            match store.is_some_and(|store| stores.contains(&store.0)) && housed.contains(&variable) {
                true => add(When::Stored(before), smallvec![]),
                false => add(When::From(before), operands.iter().map(|&operand| parts(operand)).collect()),
            }
        }
        self.emit.build.function.frame.variables = Some(Box::new(Variables { assignments, ..out }));
    }

    fn debug_parts(&self, operand: DebugOperand, out: &mut Variables) -> Option<Parts> {
        let (body, function, word) = (self.body, &*self.emit.build.function, self.emit.word);
        let value = match operand {
            // What it points to is not laid out as its type says.
            DebugOperand::Value(value) if self.emit.symbols.narrowing_at(body, value).is_some() => return None,
            DebugOperand::Global(id) if self.emit.symbols.narrowing(id).is_some() => return None,
            DebugOperand::Value(value) => value,
            DebugOperand::Constant(width, bits) => {
                let part = |low: u8| (out.add_term(Term::Constant((bits >> low) as i64)), word.bits.min(width - low));
                return Some((0..width).step_by(word.bits.into()).map(part).collect());
            }
            DebugOperand::Global(id) => {
                return Some(smallvec![(out.add_term(Term::Symbol(tdlc_machine::SymbolId(id.0), 0)), word.bits)]);
            }
            DebugOperand::Unknown => return None,
        };
        let (ty, span) = (body.type_of(value), self.spans[body.value_index(value)]);
        let is_scalar = !body.types.is_aggregate(ty) && body.types.lanes(ty).is_none();
        let nodes = self
            .parts
            .get(span.start as usize..span.end as usize)
            .filter(|_| is_scalar && span.start != Span::ABSENT.start)?;
        let mut left = body.types.bits(ty);
        let part = |&node: &crate::ir::lir::Value| {
            let own = function[node].ty;
            let bits = left.min(own.bits.into()) as u8;
            left -= u32::from(bits);
            let term = match (function[node].kind, value) {
                _ if own.float && bits != own.bits => Term::Unknown,
                (Kind::Slot(slot, offset), _) => Term::Slot { slot, offset, align: 1 },
                (_, ir::Value::Instruction(id)) if matches!(body[id].opcode, Opcode::Alloca { .. }) => {
                    Term::Allocated(out.add_name(Maker::Allocation(body[id].offset), word))
                }
                _ => Term::Node(node.0, bits),
            };
            (out.add_term(term), bits)
        };
        Some(nodes.iter().map(part).collect())
    }
}
