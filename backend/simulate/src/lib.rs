//! Runs a linked program by the meanings of its instructions.
//!
//! Walking a meaning's tree at every step would be far too slow. So the first time that an address is reached, the
//! block of instructions there is decoded (`block`), their meanings become one graph of values with the operands filled
//! in (`meaning`, `state`, `graph`), and what is needed of the graph becomes micro-operations (`schedule`), which a
//! small loop runs from then on (`execute`).

mod block;
mod event;
mod execute;
mod graph;
mod meaning;
mod memory;
mod micro;
mod outside;
mod program;
mod report;
mod schedule;
mod simulation;
mod stalls;
mod state;
mod wide;

pub use event::{End, Fault, Host};
pub use program::Program;
pub use report::{Outcome, Share};
pub use simulation::{Settings, simulate};
