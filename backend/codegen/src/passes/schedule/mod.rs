//! Orders instructions so that an in-order core seldom waits.
//!
//! It runs twice. Before allocation it is free to overlap computations, as far as there are registers for them, and knows
//! what the source says about aliases. After the frame is made it fits in spills, copies and comparisons.
//!
//! ```text
//!   a = load p        a = load p
//!   b = a + 1   (3)   c = load q
//!   c = load q        b = a + 1   (1)        in brackets, the cycles of waiting
//!   d = c + b   (2)   d = c + b
//! ```

mod after;
mod before;
mod list;
mod speculate;

pub use after::run as after_allocation;
pub use before::run as before_allocation;
pub use speculate::run as speculate;
