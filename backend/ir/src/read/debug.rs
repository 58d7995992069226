//! The records that give variables values, as far as a backend that follows no value through its passes can use them.
//!
//! Their operands are passed over rather than read, so that they add no constant to the body and can never fail it.

use super::body::BodyReader;
use crate::error::Result;
use crate::{DebugDeclare, DebugValue, Value};

impl BodyReader<'_, '_> {
    /// `(value, variable, expression, location)`, with an identifier, an address and its expression before the
    /// location if it `assigns`.
    pub(super) fn debug_value(&mut self, assigns: bool) -> Result<()> {
        self.expect(b'(')?;
        let value = self.earlier_value()?;
        let (variable, expression) = (self.next_node()?, self.next_node()?);
        let mut address = None;
        if assigns {
            self.next_node()?;
            self.expect(b',')?;
            address = self.earlier_value()?;
            self.expect(b',')?;
            address = address.filter(|_| self.rest().starts_with(b"!DIExpression()"));
            self.skip_to_delimiter()?;
        }
        let location = Some(self.next_node()?);
        self.body.debug_values.push(DebugValue { value, variable, expression, location });
        self.body.debug_assigns.extend(address.map(|address| DebugDeclare { address, variable, expression, location }));
        self.expect(b')')
    }

    fn next_node(&mut self) -> Result<crate::MetadataId> {
        self.expect(b',')?;
        self.eat_word("metadata");
        self.node()
    }

    /// Passes an operand, and gives it if it is an argument or an instruction that has been read.
    fn earlier_value(&mut self) -> Result<Option<Value>> {
        if !b"!,)".contains(&self.peek()) {
            self.skip_item()?;
        }
        let value = if self.peek() == b'%' { self.defined_value()? } else { None };
        self.skip_to_delimiter()?;
        Ok(value)
    }
}
