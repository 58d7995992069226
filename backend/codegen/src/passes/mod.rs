//! The passes. None imports another; the driver has their order.

pub mod addresses;
pub mod allocate;
pub mod combine;
pub mod copy_exits;
pub mod dead_code;
pub mod emit;
pub mod fold_memory;
pub mod frame;
pub mod hardware_loops;
pub mod hoist_moves;
pub mod join_pairs;
pub mod legalise;
pub mod loops;
pub mod merge_tails;
pub mod neighbours;
pub mod offsets;
pub mod order_blocks;
pub mod order_nodes;
pub mod outline;
pub mod peephole;
pub mod predicate;
pub mod reuse_values;
pub mod schedule;
pub mod select;
pub mod share_calls;
pub mod sink;
