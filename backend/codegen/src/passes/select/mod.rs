//! Instruction selection: from the low-level IR to the machine IR.
//!
//! A forward pass finds the cheapest rule for each node, given those of its operands. A backward pass then emits the
//! rules of the nodes that are still needed once others have been folded away. Last, the constants and addresses that
//! need registers get their definitions.

mod arithmetic;
mod branches;
mod context;
mod control;
mod cover;
mod emit;
mod explain;
mod loads;
mod matcher;
mod place;
mod surroundings;
mod terms;

pub use branches::make_branches;
pub use context::covered_in_context;
pub use explain::{Decision, Findings, Inquiry};
pub use surroundings::Surroundings;

use crate::error::Result;
use crate::ir::frame::FramePointer;
use crate::ir::lir::Function;
use crate::ir::{Analyses, mir};

/// The function must have only native operations, and its branches made.
pub fn run(
    mut function: Function,
    analyses: &mut Analyses,
    surroundings: Surroundings,
    inquiry: Option<&Inquiry>,
) -> Result<mir::Function> {
    let (flow, uses) = analyses.take_flow(&mut function);
    let uses = &uses;
    inquiry.inspect(|inquiry| explain::explain(&function, uses, &flow, surroundings, inquiry));
    let emitted = emit::emit(&cover::Cover::new(&function, uses, &flow, surroundings))?;
    terms::name_values(&mut function, &emitted, surroundings.model);
    let mut function = place::finish(emitted, function, flow, surroundings.model);
    if function.frame.pointer == FramePointer::UnlessLeaf && function.calls {
        function.frame.pointer = FramePointer::Kept;
    }
    Ok(function)
}
