//! Spares taken branches by copying the code that they lead to, once the order of the blocks is known.

mod block;
mod exits;
mod loops;
mod tails;

pub use exits::run as exits;
pub use loops::run as loops;
pub use tails::run as tails;
