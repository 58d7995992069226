//! Random functions of integers, floats, memory and control flow, each with an evaluation of its own IR.

mod floats;
mod function;
mod integers;
mod structure;
mod vectors;

pub use function::{Function, INPUT_BYTES};
