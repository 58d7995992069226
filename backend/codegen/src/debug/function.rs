//! Adds one function to its unit: its rows of the line table, and an entry for each of its [scopes](super::scopes) and
//! variables.

use super::described::Described;
use super::expression::add_offset;
use super::lines::Row;
use super::node::Result;
use super::scopes::{Instance, Tree, Variable};
use super::unit::Builder;
use super::unwind::Point;
use super::variables::Whereabouts;
use gimli as dw;
use gimli::write::{Address, AttributeValue, Expression, Location, LocationList, RangeList, UnitEntryId};
use tdlc_ir::MetadataId;
use tdlc_machine::{Extent, Object};

impl<'t> Builder<'_, 't> {
    pub fn add_function(&mut self, object: &mut Object, function: &Described, tree: Tree<'t>) -> Result<()> {
        let (extent, rows) = (function.extent, function.rows);
        self.add_lines(object, extent, rows, &tree.files)?;
        let Some(subprogram) = function.subprogram else {
            let entry = self.unit.add(self.unit.root(), dw::DW_TAG_subprogram);
            let name = object.symbols[extent.symbol.0 as usize].name.clone();
            self.set_text(entry, dw::DW_AT_name, Some(&name));
            self.set_flag(entry, dw::DW_AT_artificial, true);
            self.set_ranges(object, entry, extent, &[(0, extent.size)]);
            return Ok(());
        };
        // A debugger may take any of the names for the code, so each has the variables.
        let names = [subprogram].into_iter().chain(function.folded.iter().copied());
        let mut copies = names.zip(std::iter::repeat_n(tree.instances, 1 + function.folded.len()));
        copies.try_for_each(|(name, instances)| self.add_instances(object, function, name, instances))
    }

    fn add_lines(
        &mut self,
        object: &mut Object,
        extent: Extent,
        rows: &[Row],
        files: &[Option<MetadataId>],
    ) -> Result<()> {
        self.unit.line_program.begin_sequence(Some(extent.address(object, 0)));
        if rows.is_empty() {
            let only = self.unit.line_program.row();
            (only.file, only.line, only.is_statement) = (self.first_file, 0, false);
            self.unit.line_program.generate_row();
        }
        for (row, file) in rows.iter().zip(files) {
            let file = file.map(|file| self.file(file)).transpose()?;
            let lines = &mut self.unit.line_program;
            extent.advance_lines(object, lines, row.offset);
            let next = lines.row();
            (next.line, next.column) = (row.location.line.into(), row.location.column.into());
            (next.is_statement, next.prologue_end) = (row.is_statement, row.ends_prologue);
            next.file = file.unwrap_or(self.first_file);
            lines.generate_row();
        }
        extent.end_lines(object, &mut self.unit.line_program);
        Ok(())
    }

    fn add_instances(
        &mut self,
        object: &mut Object,
        function: &Described,
        name: MetadataId,
        mut instances: Vec<Instance<'t>>,
    ) -> Result<()> {
        // The entry that holds each instance's children, and whether its subprogram has an abstract entry.
        let mut made: Vec<(UnitEntryId, bool)> = Vec::new();
        instances[0].scope = name;
        for instance in instances {
            let (outer, in_abstract) = instance.parent.map_or((self.unit.root(), false), |parent| made[parent]);
            let is_block = instance.parent.is_some() && instance.call.is_none();
            let is_copy = if is_block { in_abstract } else { self.inlined.contains(&instance.scope) };
            if !instance.is_needed {
                made.push((outer, is_copy));
                continue;
            }
            let entry = match instance.call {
                Some(_) => self.unit.add(outer, dw::DW_TAG_inlined_subroutine),
                None if is_block => self.unit.add(outer, dw::DW_TAG_lexical_block),
                None if is_copy => self.unit.add(outer, dw::DW_TAG_subprogram),
                None => self.entry(instance.scope)?,
            };
            self.set_reference(entry, dw::DW_AT_abstract_origin, Some(instance.scope).filter(|_| is_copy))?;
            self.set_ranges(object, entry, function.extent, &instance.ranges);
            if let Some((call, file)) = instance.call {
                let file = file.map(|file| self.file(file)).transpose()?;
                self.set(entry, dw::DW_AT_call_file, file.map(|file| AttributeValue::FileIndex(Some(file))));
                self.set_number(entry, dw::DW_AT_call_line, Some(call.line.into()));
                self.set_number(entry, dw::DW_AT_call_column, Some(call.column.into()).filter(|&column| column > 0));
            } else if !is_block && function.has_frames {
                let mut base = Expression::new();
                base.op(dw::DW_OP_call_frame_cfa);
                // Slots count from the stack pointer on entry, which is below a return address that was pushed.
                add_offset(&mut base, function.unwinding.pushed.bytes.into());
                self.set(entry, dw::DW_AT_frame_base, Some(AttributeValue::Exprloc(base)));
            }
            for Variable { id, tag, node, whereabouts } in instance.variables {
                let variable = if is_copy { self.unit.add(entry, tag) } else { self.add(entry, tag, id, node) };
                self.set_reference(variable, dw::DW_AT_abstract_origin, Some(id).filter(|_| is_copy))?;
                let location = self.location(object, function.extent, whereabouts);
                self.set(variable, dw::DW_AT_location, location);
            }
            made.push((entry, is_copy));
        }
        if self.unit.version() >= 5 && function.has_frames && !function.unwinding.sites.is_empty() {
            // Checkers want this stated even where it is false.
            self.set(made[0].0, dw::DW_AT_call_all_tail_calls, Some(AttributeValue::Flag(function.asks_caller)));
            self.add_sites(object, function, made[0].0);
        }
        Ok(())
    }

    fn location(&mut self, object: &mut Object, extent: Extent, whereabouts: Whereabouts) -> Option<AttributeValue> {
        let mut address = |point: Point| match extent.address(object, point.offset) {
            Address::Symbol { symbol, addend } => Address::Symbol { symbol, addend: addend - i64::from(point.early) },
            constant => constant,
        };
        match whereabouts {
            Whereabouts::Unknown => None,
            Whereabouts::Always(expression) => Some(AttributeValue::Exprloc(expression)),
            Whereabouts::Between(list) => {
                let list = list.into_iter().map(|(start, end, data)| Location::StartEnd {
                    begin: address(start),
                    end: address(end),
                    data,
                });
                Some(AttributeValue::LocationListRef(self.unit.locations.add(LocationList(list.collect()))))
            }
        }
    }

    fn set_ranges(&mut self, object: &mut Object, entry: UnitEntryId, extent: Extent, ranges: &[(u32, u32)]) {
        if let [(start, end)] = *ranges {
            self.set(entry, dw::DW_AT_low_pc, Some(AttributeValue::Address(extent.address(object, start))));
            // With a length instead, a function that the linker has dropped would claim the code at address 0.
            let high = AttributeValue::Address(extent.address(object, end));
            return self.set(entry, dw::DW_AT_high_pc, Some(high));
        }
        let list = RangeList(ranges.iter().map(|&(start, end)| extent.range(object, start, end)).collect());
        let list = self.unit.ranges.add(list);
        self.set(entry, dw::DW_AT_ranges, Some(AttributeValue::RangeListRef(list)));
    }
}
