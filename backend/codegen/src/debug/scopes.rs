//! The tree of one function's scopes, with their variables and where those are. Functions get theirs in parallel.
//!
//! Each row names a scope and the call at which that was inlined. Such a pair is one *instance* of the scope, which
//! covers its own rows and those of all within it.

use super::described::Described;
use super::node::{Location, Node, Result};
use super::record::Record;
use super::unit::{MAX_NESTING, tag};
use super::variables::{Locator, MOST_VISITS, Whereabouts};
use crate::ir::variables::Assignment;
use gimli as dw;
use rustc_hash::FxHashMap;
use tdl_tables::Target;
use tdlc_ir::{MetadataId, Module};
use tdlc_machine::SymbolId;

pub struct Tree<'t> {
    /// The file of each row.
    pub files: Vec<Option<MetadataId>>,
    /// None for an outlined function.
    pub instances: Vec<Instance<'t>>,
}

#[derive(Clone)]
pub struct Instance<'t> {
    pub scope: MetadataId,
    /// Before it in the list; none for the function itself.
    pub parent: Option<usize>,
    /// The call and its file, if this is an inlined subprogram.
    pub call: Option<(Location, Option<MetadataId>)>,
    pub ranges: Vec<(u32, u32)>,
    /// Arguments first.
    pub variables: Vec<Variable<'t>>,
    /// A lexical block with no variable in it has no entry.
    pub is_needed: bool,
    depth: usize,
    inlined_at: Option<MetadataId>,
}

#[derive(Clone)]
pub struct Variable<'t> {
    pub id: MetadataId,
    pub tag: dw::DwTag,
    pub node: Node<'t>,
    pub whereabouts: Whereabouts,
}

/// A subprogram or a lexical block, as a location names it.
#[derive(Clone, Copy)]
struct Scope {
    /// Itself, unless it only changes the file.
    id: MetadataId,
    /// None for a subprogram.
    parent: Option<MetadataId>,
    file: Option<MetadataId>,
}

/// A node, and the call at which it was inlined.
type Key = (MetadataId, Option<MetadataId>);

struct Finder<'a, 't> {
    module: &'a Module<'t>,
    scopes: FxHashMap<MetadataId, Scope>,
    instances: Vec<Instance<'t>>,
    by_key: FxHashMap<Key, usize>,
}

impl<'t> Tree<'t> {
    pub fn new(
        module: &Module<'t>,
        target: &'static Target,
        function: &Described,
        has_address: &dyn Fn(SymbolId) -> bool,
    ) -> Result<Tree<'t>> {
        let mut finder =
            Finder { module, scopes: FxHashMap::default(), instances: Vec::new(), by_key: FxHashMap::default() };
        let files =
            function.rows.iter().map(|row| Ok(finder.scope(row.location.scope)?.file)).collect::<Result<_>>()?;
        if let (Some(subprogram), Some(record)) = (function.subprogram, function.record) {
            finder.add_instances(subprogram, function)?;
            finder
                .add_variables(record, &mut Locator { module, target, function, has_address, visits: MOST_VISITS })?;
        }
        Ok(Tree { files, instances: finder.instances })
    }
}

impl Finder<'_, '_> {
    fn scope(&mut self, id: MetadataId) -> Result<Scope> {
        if let Some(&known) = self.scopes.get(&id) {
            return Ok(known);
        }
        let (mut node, mut own) = (Node::read(self.module, id)?, id);
        let file = node.node("file");
        for _ in 0..MAX_NESTING {
            let parent = match (node.0.kind, node.node("scope")) {
                ("DILexicalBlockFile", Some(parent)) => {
                    (node, own) = (Node::read(self.module, parent)?, parent);
                    continue;
                }
                ("DILexicalBlock", Some(parent)) => Some(parent),
                ("DISubprogram", _) => None,
                _ => break,
            };
            return Ok(*self.scopes.entry(id).or_insert(Scope { id: own, parent, file }));
        }
        Err("the scope of a location or a variable is not in a function".into())
    }

    fn add_instances(&mut self, subprogram: MetadataId, &Described { extent, rows, .. }: &Described) -> Result<()> {
        let own = self.scope(subprogram)?.id;
        self.add((own, None), None, None);
        let ends = rows.iter().skip(1).map(|row| row.offset).chain([extent.size]);
        for (row, end) in rows.iter().zip(ends).filter(|(row, end)| row.offset < *end) {
            let mut next = Some(self.instance(row.location, 0)?);
            while let Some(instance) = next.map(|index| &mut self.instances[index]) {
                match instance.ranges.last_mut() {
                    Some(last) if last.1 == row.offset => last.1 = end,
                    _ => instance.ranges.push((row.offset, end)),
                }
                next = instance.parent;
            }
        }
        self.instances[0].ranges = vec![(0, extent.size)];
        Ok(())
    }

    fn instance(&mut self, location: Location, depth: usize) -> Result<usize> {
        let scope = self.scope(location.scope)?;
        if let Some(&known) = self.by_key.get(&(scope.id, location.inlined_at)) {
            return Ok(known);
        }
        let (outer, call) = match (scope.parent, location.inlined_at) {
            (Some(parent), _) => (Location { scope: parent, ..location }, None),
            (None, Some(call)) => {
                let call = Location::read(self.module, call)?;
                (call, Some((call, self.scope(call.scope)?.file)))
            }
            (None, None) => return Err("a location belongs to another function".into()),
        };
        let parent = (depth < MAX_NESTING).then(|| self.instance(outer, depth + 1)).transpose()?;
        let parent = parent.filter(|&parent| self.instances[parent].depth < MAX_NESTING);
        Ok(self.add((scope.id, location.inlined_at), Some(parent.ok_or("scopes are nested too deeply")?), call))
    }

    fn add(
        &mut self,
        (scope, inlined_at): Key,
        parent: Option<usize>,
        call: Option<(Location, Option<MetadataId>)>,
    ) -> usize {
        let (depth, is_needed) =
            (parent.map_or(0, |parent| self.instances[parent].depth + 1), parent.is_none() || call.is_some());
        let (ranges, variables) = (Vec::new(), Vec::new());
        self.instances.push(Instance { scope, parent, call, ranges, variables, is_needed, depth, inlined_at });
        self.by_key.insert((scope, inlined_at), self.instances.len() - 1);
        self.instances.len() - 1
    }

    /// Gives each instance the variables that its subprogram lists, and those that have a place.
    fn add_variables(&mut self, record: &Record, locator: &mut Locator) -> Result<()> {
        let mut wanted = Vec::new();
        for instance in self.instances.iter().filter(|instance| instance.is_needed) {
            let retained = Node::read(self.module, instance.scope)?.list(self.module, "retainedNodes")?;
            wanted.extend(retained.into_iter().flatten().map(|id| ((id, instance.inlined_at), None)));
        }
        let mut calls = FxHashMap::default();
        for part in &record.locals.assignments {
            let inlined_at = match part.location {
                Some(location) => {
                    calls.entry(location).or_insert_with(|| Location::read(self.module, location)).clone()?.inlined_at
                }
                None => None,
            };
            wanted.push(((part.variable, inlined_at), Some(part)));
        }
        let (mut found, mut places) =
            (Vec::<(usize, MetadataId, Node, Vec<&Assignment>)>::new(), FxHashMap::<Key, Option<usize>>::default());
        for (key @ (id, inlined_at), part) in wanted {
            if let Some(&place) = places.get(&key) {
                place.into_iter().for_each(|place| found[place].3.extend(part));
                continue;
            }
            let node = Node::read(self.module, id)?;
            let scope =
                node.node("scope").filter(|_| node.0.kind == "DILocalVariable").map(|it| self.scope(it)).transpose()?;
            // A scope that has no code has no instance.
            let instance = scope.and_then(|scope| self.by_key.get(&(scope.id, inlined_at)).copied());
            places.insert(key, instance.map(|_| found.len()));
            found.extend(instance.map(|instance| (instance, id, node, Vec::from_iter(part))));
        }
        found.sort_by_cached_key(|(instance, _, node, _)| {
            (*instance, node.number("arg").filter(|&arg| arg > 0).unwrap_or(u64::MAX))
        });
        for (instance, id, node, parts) in found {
            let (tag, whereabouts) = (
                tag(&node).unwrap_or(dw::DW_TAG_variable),
                locator.locate(&node, &parts, &self.instances[instance].ranges)?,
            );
            self.instances[instance].variables.push(Variable { id, tag, node, whereabouts });
            let mut next = Some(instance);
            while let Some(outer) = next.map(|index| &mut self.instances[index]).filter(|outer| !outer.is_needed) {
                (outer.is_needed, next) = (true, outer.parent);
            }
        }
        Ok(())
    }
}
