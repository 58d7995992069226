//! Where variables are: globals at their symbols, locals in the frame, and arguments wherever they have been copied.

use super::Described;
use super::expression::{Operations, add_offset, compose};
use super::node::{Node, Result};
use super::record::Placed;
use super::unit::Builder;
use crate::debug::unwind::{Found, Point};
use crate::ir::Declared;
use gimli as dw;
use gimli::write::{Address, AttributeValue, Expression, Location, LocationList, Unit};
use rustc_hash::FxHashMap;
use tdlc_ir::{GlobalId, MetadataId, Module};
use tdlc_machine::Object;

pub struct Locator<'a> {
    pub module: &'a Module<'a>,
    pub object: &'a mut Object,
    pub function: &'a Described<'a>,
}

impl Locator<'_> {
    pub fn locate(&mut self, unit: &mut Unit, parts: &[&Declared<Placed>]) -> Result<Option<AttributeValue>> {
        let mut fixed = Vec::new();
        for part in parts.iter().filter(|_| self.function.has_frames) {
            let operations = Operations::read(self.module, Some(part.expression))?;
            let (Some(storage), Some(operations)) = (part.storage, operations) else { continue };
            match storage {
                // The operations of a value may compute anything from it, and only those of an address are known to
                // fit.
                _ if !part.is_address && (!operations.is_empty() || operations.fragment.is_some()) => {}
                Placed::Followed(index, offset) if operations.fragment.is_none() => {
                    let list = self.list(index, offset, part.is_address, &operations);
                    return Ok((!list.is_empty())
                        .then(|| AttributeValue::LocationListRef(unit.locations.add(LocationList(list)))));
                }
                Placed::Followed(..) => {}
                Placed::Address { .. } if !part.is_address => {}
                _ => fixed.push((operations, (storage, part.is_address))),
            }
        }
        let location = compose(fixed, |&(storage, is_address), out| match storage {
            Placed::Address { top, align: 1, offset } => out.op_fbreg(top + offset),
            Placed::Address { top, align, offset } => {
                out.op_fbreg(top);
                out.op_consts(-i64::from(align));
                out.op(dw::DW_OP_and);
                add_offset(out, offset);
            }
            Placed::Stored(offset) => {
                out.op_fbreg(offset);
                if is_address {
                    out.op_deref();
                }
            }
            Placed::Followed(..) => {}
        });
        Ok(location.map(AttributeValue::Exprloc))
    }

    fn list(&mut self, index: usize, offset: i64, is_address: bool, operations: &Operations) -> Vec<Location> {
        let (extent, target) = (self.function.extent, self.object.subtarget.target);
        let changes = &self.function.unwinding.found[index];
        let ends = changes.iter().skip(1).map(|change| change.0).chain([Point { offset: extent.size, early: false }]);
        let mut list = Vec::new();
        for (&(start, found), end) in changes.iter().zip(ends).filter(|(change, end)| change.0 != *end) {
            let mut data = Expression::new();
            match found {
                Some(Found::Register(register, excess)) if let Some(number) = target[register].dwarf => match excess {
                    _ if is_address => data.op_breg(dw::Register(number), offset.wrapping_sub(excess)),
                    0 => data.op_reg(dw::Register(number)),
                    _ => continue,
                },
                Some(Found::Spilled(slot, excess)) if is_address => {
                    data.op_fbreg(slot);
                    data.op_deref();
                    add_offset(&mut data, offset.wrapping_sub(excess));
                }
                // A narrow value lies at the start of its slot only if the least significant byte does.
                Some(Found::Spilled(slot, 0)) if !target.big_endian => data.op_fbreg(slot),
                _ => continue,
            }
            operations.append_to(&mut data);
            let [begin, end] = [start, end].map(|point| match extent.address(self.object, point.offset) {
                Address::Symbol { symbol, addend } => {
                    Address::Symbol { symbol, addend: addend - i64::from(point.early) }
                }
                constant => constant,
            });
            list.push(Location::StartEnd { begin, end, data });
        }
        list
    }
}

impl Builder<'_, '_> {
    /// `listed` are `!DIGlobalVariableExpression`s, each with the global that it is attached to, if any.
    pub fn add_globals(&mut self, listed: &[(MetadataId, Option<GlobalId>)]) -> Result<()> {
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
            let (entry, parts) = (self.entry(variable)?, parts.remove(&variable).unwrap_or_default());
            if let [(operations, _)] = &parts[..]
                && let Some(value) = operations.constant().filter(|_| operations.fragment.is_none())
            {
                self.set(entry, dw::DW_AT_const_value, Some(self.integer(value)));
                continue;
            }
            let location = compose(parts, |global, out| {
                global.iter().for_each(|global| out.op_addr(Address::Symbol { symbol: global.index(), addend: 0 }));
            });
            self.set(entry, dw::DW_AT_location, location.map(AttributeValue::Exprloc));
        }
        Ok(())
    }
}
