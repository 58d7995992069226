//! Global variables: at their symbols, or constant.

use super::expression::{Operations, compose};
use super::node::{Node, Result};
use super::unit::Builder;
use crate::data::tables::Originals;
use gimli as dw;
use gimli::write::{Address, AttributeValue};
use rustc_hash::FxHashMap;
use tdlc_ir::{GlobalId, MetadataId};
use tdlc_machine::THREAD_OFFSET;

impl Builder<'_, '_> {
    /// `listed` are `!DIGlobalVariableExpression`s, each with the global that it is attached to, if any.
    pub fn add_globals(&mut self, listed: &[(MetadataId, Option<GlobalId>)], narrowed: &Originals) -> Result<()> {
        let (mut order, mut parts) = (Vec::new(), FxHashMap::<_, Vec<_>>::default());
        for &(id, global) in listed {
            let node = Node::read(self.module, id)?;
            let Some(variable) = node.node("var") else { continue };
            let known = parts.entry(variable).or_insert_with(|| {
                order.push(variable);
                Vec::new()
            });
            let operations = Operations::read(self.module, node.node("expr"))?;
            let is_placed = |operations: &Operations| global.is_some() || operations.constant().is_some();
            known.extend(operations.filter(is_placed).map(|operations| (operations, global)));
        }
        for variable in order {
            // A string literal is a variable without a name, which nobody can ask for.
            if Node::read(self.module, variable)?.text("name").is_none() {
                continue;
            }
            let (entry, mut parts) = (self.entry(variable)?, parts.remove(&variable).unwrap_or_default());
            if let [(operations, _)] = &parts[..]
                && let Some(value) = operations.constant().filter(|_| operations.fragment.is_none())
            {
                self.set(entry, dw::DW_AT_const_value, Some(self.integer(value)));
                continue;
            }
            // A table that is stored in another form is shown as the source has it.
            let original = |part: &(Operations, Option<GlobalId>)| narrowed.get(&part.1?);
            if let [whole] = &parts[..]
                && let Some(bytes) = original(whole).filter(|_| whole.0.fragment.is_none())
            {
                self.set(entry, dw::DW_AT_const_value, Some(AttributeValue::Block(bytes.clone())));
                continue;
            }
            parts.retain(|part| original(part).is_none());
            let location = compose(parts, |global, out| {
                let Some(global) = *global else { return };
                let mark = self.module[global].thread_local.map(|_| THREAD_OFFSET);
                out.op_addr(Address::Symbol { symbol: global.index() | mark.unwrap_or(0), addend: 0 });
                mark.into_iter().for_each(|_| out.op(dw::DW_OP_form_tls_address));
            });
            self.set(entry, dw::DW_AT_location, location.map(AttributeValue::Exprloc));
        }
        Ok(())
    }
}
