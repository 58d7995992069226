//! Describes calls, so that a debugger can ask the caller for an argument that the callee has overwritten.

use super::described::Described;
use super::expression::{Code, add_offset, expression};
use super::unit::Builder;
use super::unwind::{Argument, Found};
use gimli as dw;
use gimli::write::{AttributeValue, UnitEntryId};
use tdlc_machine::Object;

impl Builder<'_, '_> {
    pub fn add_sites(&mut self, object: &mut Object, function: &Described, parent: UnitEntryId) {
        let target = object.subtarget.target;
        let value = |argument: Argument| {
            let (codes, offset): (&[Code], _) = match argument {
                Argument::Constant(constant) => (&[Code::Signed(constant)], 0),
                Argument::Address(offset) => (&[Code::Frame(offset)], 0),
                Argument::Kept(Found::Register(register, excess)) => {
                    (&[Code::Register(target[register].dwarf?, excess.wrapping_neg())], 0)
                }
                Argument::Kept(Found::Spilled(slot, excess)) if !target.big_endian => {
                    (&[Code::Frame(slot), Code::Plain(dw::DW_OP_deref)], excess.wrapping_neg())
                }
                Argument::PassedOn(register, offset) if function.asks_caller => {
                    (&[Code::Passed(target[register].dwarf?)], offset)
                }
                _ => return None,
            };
            let mut out = expression(codes);
            add_offset(&mut out, offset);
            Some(out)
        };
        for site in function.unwinding.sites.iter().filter(|site| (site.callee.0 as usize) < self.module.globals.len())
        {
            let entry = self.unit.add(parent, dw::DW_TAG_call_site);
            self.set(
                entry,
                dw::DW_AT_call_return_pc,
                Some(AttributeValue::Address(function.extent.address(object, site.return_offset))),
            );
            // The address of a function may have bits set that are no part of it.
            let mode = Code::Signed(!i64::from(target.elf.code_address_bits));
            let callee = [Code::Symbol(site.callee.0 as usize, 0), mode, Code::Plain(dw::DW_OP_and)];
            let callee = expression(&callee[..if target.elf.code_address_bits == 0 { 1 } else { 3 }]);
            self.set(entry, dw::DW_AT_call_target, Some(AttributeValue::Exprloc(callee)));
            for &(register, argument) in &site.arguments {
                let (Some(number), Some(value)) = (target[register].dwarf, value(argument)) else { continue };
                let parameter = self.unit.add(entry, dw::DW_TAG_call_site_parameter);
                self.set(parameter, dw::DW_AT_location, Some(AttributeValue::Exprloc(expression(&[Code::In(number)]))));
                self.set(parameter, dw::DW_AT_call_value, Some(AttributeValue::Exprloc(value)));
            }
        }
    }
}
