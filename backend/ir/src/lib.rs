//! LLVM text IR: reader, verifier and printer.
//!
//! Reading has two steps, so that functions can be compiled in parallel and dropped one by one. [`Module::read`]
//! indexes everything outside function bodies. [`Module::read_body`] parses and verifies one [`Body`]; what it returns
//! is valid SSA, and nothing downstream needs to check it again.

mod attributes;
mod body;
mod constants;
mod dominators;
mod error;
mod fold;
mod ids;
mod instruction;
mod intrinsics;
mod layout;
pub mod limits;
mod metadata;
mod module;
mod names;
mod print;
mod read;
mod types;
mod verify;

pub use attributes::{CallingConvention, FunctionAttributes, FunctionFlags, ParameterAttributes, Unread};
pub use body::{AddressStep, Body, Call, Callee, DebugDeclare, DebugOperand, DebugValue, InlineAsm, LoopHints, Unroll};
pub use constants::{Constant, Constants, Expression, Packed};
pub use dominators::{Direction, Dominators};
pub use error::{Error, line_and_column};
pub use fold::{Folded, Symbol};
pub use ids::{BlockAddressId, BlockId, CallId, ComdatId, ConstantId, GlobalId, InstructionId, List, TypeId};
pub use instruction::{
    Access, AtomicOp, BinaryOp, CastOp, Flags, FloatPredicate, Instruction, IntPredicate, Opcode, Ordering, Value,
};
pub use intrinsics::Intrinsic;
pub use layout::DataLayout;
pub use metadata::{Metadata, MetadataId, MetadataValue};
pub use module::{
    BlockAddress, Comdat, ComdatKind, Function, Global, GlobalKind, Linkage, Module, ThreadLocal, UnnamedAddress,
    Variable, Visibility,
};
pub use read::{Merged, Merger, Need, decode_text, target_triple};
pub use types::{FloatKind, Type, Types};
