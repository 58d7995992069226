//! From LLVM's IR to the low-level IR.
//!
//! There are two layers. The [emitter](emitter) builds operations on numbers of any width from those on the target's
//! own types, and knows nothing of LLVM. The [translator](function) walks a function and tells it what to build.

mod aliases;
mod assembly;
mod atomic;
mod attributes;
mod brain_float;
mod by_value;
mod call;
mod compare_memory;
mod convention;
mod divide;
mod emitter;
mod exceptions;
mod expand;
mod float;
mod frame;
mod function;
mod goto;
mod guards;
mod instruction;
mod integer;
mod intrinsic;
mod lanes;
mod memory;
mod multiply;
mod named;
mod overflow;
mod packed;
mod passing;
mod placement;
mod shift;
mod spaces;
mod steps;
mod strict;
mod switch;
mod va_arg;
mod values;
mod variables;
mod vectors;

pub use expand::expand;
pub use function::legalise;
pub use placement::{Passed, Placement, place_signature};
