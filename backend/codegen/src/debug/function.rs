//! Describes one function's code: its rows of the line table, and the tree of its scopes with their variables.
//!
//! Each row names a scope and the call at which that was inlined. Such a pair is one *instance* of the scope, which
//! covers its own rows and those of all within it.

use super::expression::add_offset;
use super::lines::Row;
use super::node::{Location, Node, Result};
use super::unit::{Builder, MAX_NESTING, tag};
use super::variables::{Locator, MOST_VISITS};
use super::{Described, Record};
use crate::ir::variables::Assignment;
use gimli as dw;
use gimli::write::{AttributeValue, Expression, RangeList, UnitEntryId};
use rustc_hash::FxHashMap;
use tdlc_ir::MetadataId;
use tdlc_machine::{Extent, Object, SymbolId};

type Key = (MetadataId, Option<MetadataId>);

struct Instance<'a, 't> {
    scope: MetadataId,
    /// Before it in the list; none for the function itself.
    parent: Option<usize>,
    /// The call, if this is an inlined subprogram.
    call: Option<Location>,
    depth: usize,
    ranges: Vec<(u32, u32)>,
    variables: Vec<Variable<'a, 't>>,
    /// A lexical block with no variable in it has no entry.
    is_needed: bool,
}

struct Variable<'a, 't> {
    id: MetadataId,
    node: Node<'t>,
    parts: Vec<&'a Assignment>,
}

#[derive(Default)]
struct Tree<'a, 't> {
    instances: Vec<Instance<'a, 't>>,
    by_key: FxHashMap<Key, usize>,
    keys: Vec<Key>,
}

impl<'t> Builder<'_, 't> {
    pub fn add_function(
        &mut self,
        object: &mut Object,
        function: &Described,
        has_address: &dyn Fn(SymbolId) -> bool,
    ) -> Result<()> {
        let (extent, rows) = (function.extent, function.rows);
        self.add_lines(object, extent, rows)?;
        let (Some(subprogram), Some(record)) = (function.subprogram, function.record) else {
            let entry = self.unit.add(self.unit.root(), dw::DW_TAG_subprogram);
            let name = object.symbols[extent.symbol.0 as usize].name.clone();
            self.set_text(entry, dw::DW_AT_name, Some(&name));
            self.set_flag(entry, dw::DW_AT_artificial, true);
            self.set_ranges(object, entry, extent, &[(0, extent.size)]);
            return Ok(());
        };
        // A debugger may take any of the names for the code, so each has the variables.
        for &name in [subprogram].iter().chain(function.folded) {
            let tree = self.tree(subprogram, function, record)?;
            self.add_instances(object, function, name, tree, has_address)?;
        }
        Ok(())
    }

    fn tree<'a>(&mut self, subprogram: MetadataId, function: &Described, record: &'a Record) -> Result<Tree<'a, 't>> {
        let (extent, rows) = (function.extent, function.rows);
        let mut tree = Tree::default();
        tree.add((self.scope(subprogram)?.id, None), None, None);
        let ends = rows.iter().skip(1).map(|row| row.offset).chain([extent.size]);
        for (row, end) in rows.iter().zip(ends).filter(|(row, end)| row.offset < *end) {
            let mut next = Some(self.instance(&mut tree, row.location, 0)?);
            while let Some(instance) = next.map(|index| &mut tree.instances[index]) {
                match instance.ranges.last_mut() {
                    Some(last) if last.1 == row.offset => last.1 = end,
                    _ => instance.ranges.push((row.offset, end)),
                }
                next = instance.parent;
            }
        }
        tree.instances[0].ranges = vec![(0, extent.size)];
        self.gather_variables(&mut tree, &record.locals.assignments)?;
        Ok(tree)
    }

    fn add_lines(&mut self, object: &mut Object, extent: Extent, rows: &[Row]) -> Result<()> {
        self.unit.line_program.begin_sequence(Some(extent.address(object, 0)));
        if rows.is_empty() {
            let only = self.unit.line_program.row();
            (only.file, only.line, only.is_statement) = (self.first_file, 0, false);
            self.unit.line_program.generate_row();
        }
        for row in rows {
            let file = self.scope(row.location.scope)?.file.map(|file| self.file(file)).transpose()?;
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

    fn instance(&mut self, tree: &mut Tree, location: Location, depth: usize) -> Result<usize> {
        let scope = self.scope(location.scope)?;
        if let Some(&known) = tree.by_key.get(&(scope.id, location.inlined_at)) {
            return Ok(known);
        }
        let (outer, call) = match (scope.parent, location.inlined_at) {
            (Some(parent), _) => (Location { scope: parent, ..location }, None),
            (None, Some(call)) => Location::read(self.module, call).map(|call| (call, Some(call)))?,
            (None, None) => return Err("a location belongs to another function".into()),
        };
        let parent = (depth < MAX_NESTING).then(|| self.instance(tree, outer, depth + 1)).transpose()?;
        let parent = parent.filter(|&parent| tree.instances[parent].depth < MAX_NESTING);
        Ok(tree.add((scope.id, location.inlined_at), Some(parent.ok_or("scopes are nested too deeply")?), call))
    }

    /// Gives each instance the variables that its subprogram lists, and those that have a place.
    fn gather_variables<'a>(&mut self, tree: &mut Tree<'a, 't>, declared: &'a [Assignment]) -> Result<()> {
        let mut wanted = Vec::new();
        for (&(scope, inlined_at), _) in tree.keys.iter().zip(&tree.instances).filter(|it| it.1.is_needed) {
            let retained = Node::read(self.module, scope)?.list(self.module, "retainedNodes")?;
            wanted.extend(retained.into_iter().flatten().map(|id| (id, inlined_at, None)));
        }
        for part in declared {
            let location = part.location.map(|location| Location::read(self.module, location)).transpose()?;
            wanted.push((part.variable, location.and_then(|location| location.inlined_at), Some(part)));
        }
        let mut places: FxHashMap<Key, (usize, usize)> = FxHashMap::default();
        for (id, inlined_at, part) in wanted {
            if let Some(&(instance, index)) = places.get(&(id, inlined_at)) {
                tree.instances[instance].variables[index].parts.extend(part);
                continue;
            }
            let node = Node::read(self.module, id)?;
            let Some(scope) = node.node("scope").filter(|_| node.0.kind == "DILocalVariable") else { continue };
            // A scope that has no code has no instance.
            let Some(&instance) = tree.by_key.get(&(self.scope(scope)?.id, inlined_at)) else { continue };
            places.insert((id, inlined_at), (instance, tree.instances[instance].variables.len()));
            tree.instances[instance].variables.push(Variable { id, node, parts: Vec::from_iter(part) });
            let mut next = Some(instance);
            while let Some(outer) = next.map(|index| &mut tree.instances[index]).filter(|outer| !outer.is_needed) {
                (outer.is_needed, next) = (true, outer.parent);
            }
        }
        Ok(())
    }

    fn add_instances(
        &mut self,
        object: &mut Object,
        function: &Described,
        name: MetadataId,
        mut tree: Tree<'_, 't>,
        has_address: &dyn Fn(SymbolId) -> bool,
    ) -> Result<()> {
        // The entry that holds each instance's children, and whether its subprogram has an abstract entry.
        let mut made: Vec<(UnitEntryId, bool)> = Vec::new();
        let visits = &mut { MOST_VISITS };
        tree.instances[0].scope = name;
        for mut instance in tree.instances {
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
            if let Some(call) = instance.call {
                let file = self.scope(call.scope)?.file.map(|file| self.file(file)).transpose()?;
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
            instance
                .variables
                .sort_by_key(|variable| variable.node.number("arg").filter(|&arg| arg > 0).unwrap_or(u64::MAX));
            for Variable { id, node, parts } in instance.variables {
                let tag = tag(&node).unwrap_or(dw::DW_TAG_variable);
                let variable = if is_copy { self.unit.add(entry, tag) } else { self.add(entry, tag, id, node) };
                self.set_reference(variable, dw::DW_AT_abstract_origin, Some(id).filter(|_| is_copy))?;
                let location = Locator { module: self.module, object, function, has_address, visits }.locate(
                    &mut self.unit,
                    &parts,
                    &instance.ranges,
                )?;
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

impl Tree<'_, '_> {
    fn add(&mut self, key: Key, parent: Option<usize>, call: Option<Location>) -> usize {
        let (depth, is_needed) =
            (parent.map_or(0, |parent| self.instances[parent].depth + 1), parent.is_none() || call.is_some());
        let (ranges, variables) = (Vec::new(), Vec::new());
        self.instances.push(Instance { scope: key.0, parent, call, depth, ranges, variables, is_needed });
        self.keys.push(key);
        self.by_key.insert(key, self.keys.len() - 1);
        self.keys.len() - 1
    }
}
