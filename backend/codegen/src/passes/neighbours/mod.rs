//! Makes one wider access of neighbouring ones, and a narrower one of a store that changes only part of a value.
//!
//! Accesses are neighbours if they have one base, follow each other in memory, and can be brought together without
//! passing one that they conflict with. They always meet at the last of them, where all their operands are known.
//!
//! ```text
//! a = load_u8 p; b = load_u8 p+1; x = a << 8 | b        x = byte_swap(load_u16 p) >> 16
//! store8 4, p; store8 17, p+1                           store16 0x1104, p
//! load_u8 p == 4 & load_u8 p+1 == 17                    load_u16 p == 0x1104
//! store (load p | 0x100), p                             store8 (load_u8 p+1 | 1), p+1
//! ```

mod loads;
mod narrow;
mod runs;
mod sources;
mod stores;

use crate::ir::lir::{Function, Kind};
use crate::ir::{Analyses, Kept};
use crate::model::Model;
use runs::Merger;
use tdl_tables::Op;

pub fn run(function: &mut Function, analyses: &mut Analyses, model: &Model) -> Kept {
    let (graph, uses) = analyses.uses(function);
    let mut merger = Merger::new(function, uses, model);
    for &block in &graph.order {
        if !merger.enter(block) {
            continue;
        }
        // The root of a tree comes after its other nodes.
        for position in (0..merger.build.function[block].nodes.len()).rev() {
            let value = merger.build.function[block].nodes[position];
            if let Kind::Op(op @ (Op::Or | Op::And)) = merger.build.function[value].kind {
                merger.merge_terms(value, op);
            }
        }
        merger.merge_stores();
        merger.narrow_stores();
        merger.leave(block);
    }
    if merger.has_changed { Kept::Graph } else { Kept::All }
}
