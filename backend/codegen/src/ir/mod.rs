//! The three forms that a function takes, and the analyses of its flow graph.

mod analyses;
pub mod exceptions;
pub mod frame;
pub mod graph;
mod ids;
mod jumps;
pub mod lir;
pub mod mir;
pub mod physical;
mod print;
pub mod variables;

pub use analyses::{Analyses, Kept};
pub use jumps::thread_jumps;
pub use print::Names;
