//! Plain data: the one contract between a target description and the backend.
//!
//! Everything here is `'static` and `Copy`, so that the same types serve tables baked into the binary and tables
//! built (and leaked) at run time. Fields marked *derived* are computed from meanings, never written by an author.

mod canonical;
mod convention;
mod evaluate;
mod expression;
mod feature;
mod firmware;
mod index;
mod instruction;
mod interpret;
mod lanes;
mod linking;
mod object;
mod operation;
mod register;
mod role;
mod rule;
mod subtarget;
mod target;
mod timing;
mod unwind;

pub use canonical::*;
pub use convention::*;
pub use evaluate::*;
pub use expression::*;
pub use feature::*;
pub use firmware::*;
pub use index::*;
pub use instruction::*;
pub use interpret::*;
pub use lanes::*;
pub use linking::*;
pub use object::*;
pub use operation::*;
pub use register::*;
pub use role::*;
pub use rule::*;
pub use subtarget::*;
pub use target::*;
pub use timing::*;
pub use unwind::*;
