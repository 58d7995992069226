//! Gives each stretch of a function's code its place in the source.
//!
//! An instruction that came from nothing with a location, such as a prologue that has moved, belongs with its
//! neighbours in its block: a debugger that steps onto it should not seem to jump.

use tdlc_ir::{MetadataId, Module};
use tdlc_machine::{Listed, Listing};

use super::node::{Location, Node, Result};

#[derive(Clone, Copy)]
pub struct Row {
    pub offset: u32,
    pub location: Location,
    /// Whether it is a good place to stop.
    pub is_statement: bool,
    pub ends_prologue: bool,
}

/// `locations` are by source, in order.
pub fn rows(
    module: &Module,
    subprogram: MetadataId,
    listing: &Listing,
    size: u32,
    locations: &[(u32, MetadataId)],
) -> Result<Vec<Row>> {
    let header = Node::read(module, subprogram)?;
    let line = header.number("scopeLine").or(header.number("line")).unwrap_or(0) as u32;
    let opening = Location { line, column: 0, scope: subprogram, inlined_at: None };
    let mut rows = vec![Row { offset: 0, location: opening, is_statement: true, ends_prologue: false }];
    let (mut in_prologue, mut last_node) = (true, None);
    // The start of a block, while none of its instructions has had a location.
    let mut block_start = None;
    for step in listing.steps.iter().filter(|step| step.offset < size) {
        match step.what {
            Listed::Label(_) => block_start = Some(step.offset).filter(|_| !in_prologue),
            Listed::Transfer { .. } => {}
            Listed::Inst(_) | Listed::Assembly => {
                let Ok(found) = locations.binary_search_by_key(&step.source, |entry| entry.0) else { continue };
                let (node, start) = (locations[found].1, block_start.take());
                if last_node.replace(node) == Some(node) {
                    continue;
                }
                let location = Location::read(module, node)?;
                if location.line == 0 && in_prologue {
                    continue;
                }
                let offset = start.unwrap_or(step.offset);
                let ends_prologue = std::mem::take(&mut in_prologue);
                // At the very start, a debugger wants both the function's own line and its first statement's.
                let replaced = rows.pop_if(|last| last.offset == offset && !ends_prologue);
                let ends_prologue = ends_prologue || replaced.is_some_and(|row| row.ends_prologue);
                if !ends_prologue && rows.last().is_some_and(|last| last.location == location) {
                    continue;
                }
                // Code of no line comes between the parts of a statement without starting it again.
                let before = rows.iter().rev().take(2).map(|row| row.location).find(|before| before.line != 0);
                let is_new = before.is_none_or(|it| (it.line, it.inlined_at) != (location.line, location.inlined_at));
                let is_statement = location.line != 0 && (ends_prologue || is_new);
                rows.push(Row { offset, location, is_statement, ends_prologue });
            }
        }
    }
    Ok(rows)
}

/// Outlined code has the lines of one of the places that it came from. It also runs for others, so none is one to stop at.
pub fn outlined_rows(
    module: &Module,
    listing: &Listing,
    location_of: impl Fn(u32) -> Option<MetadataId>,
) -> Result<Vec<Row>> {
    let mut rows = Vec::<Row>::new();
    for step in listing.steps.iter().filter(|step| matches!(step.what, Listed::Inst(_))) {
        let Some(location) = location_of(step.source).map(|node| Location::read(module, node)).transpose()? else {
            continue;
        };
        if location.line != 0 && rows.last().is_none_or(|last| last.location != location) {
            let offset = if rows.is_empty() { 0 } else { step.offset };
            rows.push(Row { offset, location, is_statement: false, ends_prologue: false });
        }
    }
    Ok(rows)
}
