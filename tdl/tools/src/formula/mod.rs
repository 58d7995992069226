//! Formulas over bit vectors, and the two ways to judge one: by trying values, and by asking a solver.

mod claim;
mod easier;
mod operations;
mod sample;
mod smt;
mod terms;
#[cfg(test)]
mod tests;

pub use claim::{Claim, Outcome, Wording};
pub use easier::{bitwise, generalised, long_multiplication};
pub use operations::{apply, float_bounds, is_nan};
pub use sample::{Trial, satisfying, try_values};
pub use smt::{Precision, Query, is_hard};
pub use terms::{Node, Term, Terms};
