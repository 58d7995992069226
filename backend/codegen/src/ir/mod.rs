//! The three forms that a function takes, and the analyses of its flow graph.

pub mod frame;
pub mod graph;
pub mod lir;
pub mod mir;
pub mod physical;
