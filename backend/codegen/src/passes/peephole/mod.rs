//! Makes one instruction of neighbouring ones, now that their registers are known.

mod accesses;
mod compares;
pub mod repeats;
mod updates;

use crate::ir::physical::Function;
use crate::ir::{Analyses, Kept};
use crate::model::Model;

pub fn run(function: &mut Function, analyses: &mut Analyses, model: &Model) -> Kept {
    let (graph, liveness) = analyses.liveness(function, model.always_live(&function.frame));
    accesses::merge_accesses(function, graph, liveness, model);
    updates::fold_updates(function, graph, model);
    compares::reuse_flags(function, graph, liveness, model);
    Kept::Graph
}
