//! The records that give variables values.
//!
//! Their operands are read apart from all others, so that they add no type or constant to the body.

use super::body::BodyReader;
use crate::error::Result;
use crate::{DebugOperand, DebugValue, InstructionId};

impl BodyReader<'_, '_> {
    /// `(value, variable, expression, location)`, with an identifier, an address and its expression before the
    /// location if it `assigns`.
    pub(super) fn debug_value(&mut self, assigns: bool) -> Result<()> {
        self.expect(b'(')?;
        let mut operands = smallvec::SmallVec::new();
        if self.rest().starts_with(b"!DIArgList(") {
            self.advance("!DIArgList(".len());
            while self.next_item(operands.is_empty(), b')')? {
                operands.push(self.debug_operand()?);
            }
        } else {
            operands.push(self.debug_operand()?);
        }
        let (variable, expression, mut store) = (self.next_node()?, self.next_node()?, None);
        if assigns {
            let identifier = self.next_node()?;
            self.expect(b',')?;
            let address = self.debug_operand()?;
            self.expect(b',')?;
            if let (DebugOperand::Value(address), true) = (address, self.rest().starts_with(b"!DIExpression()")) {
                store = Some((identifier, address));
            }
            self.skip_to_delimiter()?;
        }
        let (location, before) = (Some(self.next_node()?), InstructionId(self.body.instructions.len() as u32));
        self.body.debug_values.push(DebugValue { before, operands, variable, expression, location, store });
        self.expect(b')')
    }

    fn next_node(&mut self) -> Result<crate::MetadataId> {
        self.expect(b',')?;
        self.eat_word("metadata");
        self.node()
    }

    fn debug_operand(&mut self) -> Result<DebugOperand> {
        let ty = self.peek_word();
        if !b"!,)".contains(&self.peek()) {
            self.skip_item()?;
        }
        let operand = match self.peek() {
            b'%' => self.defined_value()?.map(DebugOperand::Value),
            b'@' => self.known_global().ok().map(DebugOperand::Global),
            _ => {
                let length = self.rest().iter().take(32).take_while(|byte| !b",) ".contains(byte)).count();
                let words = str::from_utf8(ty).ok().zip(str::from_utf8(&self.rest()[..length]).ok());
                words.and_then(|(ty, text)| constant(ty, text, self.types.layout().pointer_bits))
            }
        };
        self.skip_to_delimiter()?;
        Ok(operand.unwrap_or(DebugOperand::Unknown))
    }
}

fn constant(ty: &str, text: &str, pointer_bits: u32) -> Option<DebugOperand> {
    let float = || match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(f64::from_bits),
        None => text.parse().ok(),
    };
    let (width, bits) = match (ty, text) {
        ("ptr", "null") => (pointer_bits, 0),
        ("i1", "true" | "false") => (1, (text == "true").into()),
        ("float", _) => (32, (float()? as f32).to_bits().into()),
        ("double", _) => (64, float()?.to_bits()),
        _ => (ty.strip_prefix('i')?.parse().ok()?, text.parse::<i128>().ok()? as u64),
    };
    (1..=64).contains(&width).then_some(DebugOperand::Constant(width as u8, bits))
}
