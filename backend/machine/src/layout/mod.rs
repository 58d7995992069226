//! Gives every instruction of a function its form and its offset.
//!
//! Sizes and distances depend on each other. Everything starts at its smallest; then literal pools are placed and
//! whatever does not reach grows, until all reaches. Nothing ever goes back to an earlier choice, so this ends.

mod build;
mod check;
mod emit;
mod hazards;
mod listing;
mod nodes;
mod pools;
mod relays;
mod settle;
mod slots;
mod state;
mod tables;
mod variants;

pub(crate) use check::check;
pub(crate) use emit::emit;
pub(crate) use nodes::{Leaf, Raw};
pub(crate) use state::Layout;
