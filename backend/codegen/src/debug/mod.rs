//! Turns a module's debug metadata into DWARF, once all code is final.
//!
//! Each `!DICompileUnit` becomes a unit that refers to no other: a type that two of them use is described in both.

mod attributes;
mod described;
mod expression;
mod function;
mod globals;
mod lines;
mod node;
mod record;
mod scopes;
mod sightings;
mod sites;
mod timeline;
mod unit;
pub mod unwind;
mod values;
mod variables;

pub use described::Described;
pub use lines::{Row, outlined_rows, rows};
pub use record::Record;
pub use sightings::mark_sightings;
pub use timeline::Stretch;

use crate::data::tables::Originals;
use gimli as dw;
use gimli::write::{Address, AttributeValue, Dwarf, RangeList};
use rustc_hash::{FxHashMap, FxHashSet};
use tdlc_ir::{GlobalId, MetadataId, MetadataValue, Module};
use tdlc_machine::{Object, add_dwarf};

use crate::workers::Workers;
use node::{Location, Node, Result};
use scopes::Tree;
use unit::{Builder, MAX_NESTING};

/// The version of DWARF that a module asks for, if it asks for any.
pub fn version(module: &Module) -> Option<u16> {
    let is_emitted = |&id: &MetadataId| Node::read(module, id).is_ok_and(|unit| is_emitted(&unit));
    let stated = module.flag("Dwarf Version").and_then(MetadataValue::integer).filter(|&version| version != 0);
    module.named_metadata("llvm.dbg.cu").iter().any(is_emitted).then(|| stated.unwrap_or(4).clamp(2, 5) as u16)
}

/// A unit that is `NoDebug` has locations only for the optimiser's remarks.
fn is_emitted(unit: &Node) -> bool {
    unit.is_set("emissionKind") || !matches!(unit.word("emissionKind"), "" | "NoDebug")
}

/// Adds nothing but private symbols to the object if it fails. `has_address` tells the globals that have one.
pub fn describe(
    module: &Module,
    object: &mut Object,
    version: u16,
    functions: &[Described],
    (has_address, narrowed): (impl Fn(GlobalId) -> bool + Sync, &Originals),
    workers: &Workers,
    warn: &mut dyn FnMut(String),
) -> Result<()> {
    let target = object.subtarget.target;
    let address_size = target.word().bytes() as u8;
    let encoding = dw::Encoding { format: dw::Format::Dwarf32, version, address_size };
    let inlined = inlined_subprograms(module, functions)?;
    let mut by_unit: FxHashMap<Option<MetadataId>, Vec<&Described>> = FxHashMap::default();
    for function in functions {
        by_unit.entry(Node::read(module, function.neighbour)?.node("unit")).or_default().push(function);
    }
    let mut attached: FxHashMap<MetadataId, Vec<GlobalId>> = FxHashMap::default();
    for (global, id) in
        module.debug_attachments().filter(|entry| has_address(entry.0) || narrowed.contains_key(&entry.0))
    {
        attached.entry(id).or_default().push(global);
    }
    let is_placed = |symbol: tdlc_machine::SymbolId| {
        module.globals.get(symbol.0 as usize).is_some_and(|it| it.thread_local.is_none())
            && has_address(GlobalId(symbol.0))
    };
    let (mut dwarf, mut seen) = (Dwarf::new(), FxHashSet::default());
    for &id in module.named_metadata("llvm.dbg.cu").iter().filter(|&&id| seen.insert(id)) {
        let node = Node::read(module, id)?;
        if !is_emitted(&node) {
            continue;
        }
        for (field, what) in
            [("macros", "macros are left out of"), ("splitDebugFilename", "no .dwo file is split from")]
        {
            if node.0.field(field).is_some() {
                warn(format!("{what} the debug information"));
            }
        }
        let (own, mut builder) = (
            by_unit.remove(&Some(id)).unwrap_or_default(),
            Builder::new(module, &node, encoding, &mut dwarf.strings, &inlined)?,
        );
        let mut globals = Vec::new();
        for id in node.list(module, "globals")?.into_iter().flatten() {
            globals.push((id, attached.get(&id).and_then(|globals| globals.first()).copied()));
        }
        let trees = workers.map(own.len(), |index| Tree::new(module, target, own[index], &is_placed));
        own.iter().zip(trees).try_for_each(|(function, tree)| builder.add_function(object, function, tree?))?;
        builder.add_globals(&globals, narrowed)?;
        for field in ["enums", "retainedTypes", "imports"] {
            node.list(module, field)?.into_iter().flatten().try_for_each(|id| builder.entry(id).map(drop))?;
        }
        builder.drain()?;
        let root = builder.unit.root();
        if !own.is_empty() {
            let ranges = own.iter().map(|function| function.extent.range(object, 0, function.extent.size));
            let ranges = builder.unit.ranges.add(RangeList(ranges.collect()));
            builder.set(root, dw::DW_AT_low_pc, Some(AttributeValue::Address(Address::Constant(0))));
            builder.set(root, dw::DW_AT_ranges, Some(AttributeValue::RangeListRef(ranges)));
        }
        if builder.unit.get(root).children().len() > 0 {
            dwarf.units.add(builder.unit);
        }
    }
    add_dwarf(object, dwarf)
}

fn inlined_subprograms(module: &Module, functions: &[Described]) -> Result<FxHashSet<MetadataId>> {
    let (mut inlined, mut scopes, mut calls) = (FxHashSet::default(), FxHashSet::default(), FxHashSet::default());
    for row in functions.iter().filter(|function| function.record.is_some()).flat_map(|function| function.rows) {
        let mut location = row.location;
        while let Some(call) = location.inlined_at {
            let mut next = Some(location.scope);
            for _ in 0..MAX_NESTING {
                let Some(scope) = next.filter(|&scope| scopes.insert(scope)) else { break };
                let node = Node::read(module, scope)?;
                next = node.node("scope").filter(|_| node.0.kind != "DISubprogram");
                inlined.extend((node.0.kind == "DISubprogram").then_some(scope));
            }
            if !calls.insert(call) {
                break;
            }
            location = Location::read(module, call)?;
        }
    }
    Ok(inlined)
}
