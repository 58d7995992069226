//! Runs a description's statements, which declare records, and evaluates its expressions on demand.
//!
//! One evaluator serves numbers known while loading and bit vectors known only to the compiled program: an operator
//! on the first kind gives a number, and on the second a [`Term`](crate::check::Term). So a class, a loop or a helper
//! function can build a meaning or an encoding with no macro layer. Fields, meanings, forms and rules are kept with
//! their scope and read after the last statement, which lets them name later records and see every `extend`.

mod call;
mod context;
mod convert;
mod define;
mod effect;
mod evaluator;
mod expression;
mod field;
mod formula;
mod handle;
mod immediate;
mod kind;
mod names;
mod operator;
mod record;
mod report;
mod statement;
mod step;
mod value;

pub use context::{Effect, Steps, Variable};
pub use convert::{Convert, Registers};
pub use evaluator::Evaluator;
pub use field::{Conditions, Entry, Fields};
pub use handle::{RecordId, Scope, Trace};
pub use kind::Kind;
pub use record::{DeclaredOperand, Deferred, WrittenLowering};
pub use value::{Declaration, Fragment, Shape, Value};
