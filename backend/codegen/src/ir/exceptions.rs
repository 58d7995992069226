//! What a function does about exceptions that pass through its calls.
//!
//! No pass knows of an edge from a call to its landing pad. The unwinder instead resumes the function just after the
//! call, where the exception's register is zero unless there is an exception; and an ordinary branch tests that:
//!
//! ```text
//!         bl   may_throw
//!         mov  r2, r0          the result makes way, if it is in that register
//!         mov  r0, #0
//! resume: cbnz r0, handler     the unwinder comes here, with the exception in r0 and its selector in r1
//! ```
//!
//! So whatever the allocator puts after a call is done on both ways. The two moves are added last, by emission.

use tdl_tables::Reg;
use tdlc_machine::{Label, SymbolId};

#[derive(Clone, Debug)]
pub struct Exceptions {
    pub personality: SymbolId,
    /// The types that its landing pads name; none stands for any type. A selector is an index here, plus one.
    pub types: Vec<Option<SymbolId>>,
    /// The register that brings the exception.
    pub register: Reg,
    pub invokes: Vec<Invoke>,
}

#[derive(Clone, Debug)]
pub struct Invoke {
    /// That of its call, and of no other.
    pub source: u32,
    /// Where the result goes that the callee leaves in the exception's register.
    pub displaced: Option<Reg>,
    /// Those of its landing pad, in order.
    pub clauses: Vec<Clause>,
}

/// With selectors of types.
#[derive(Clone, Debug, PartialEq)]
pub enum Clause {
    Catch(u32),
    /// Takes any exception but these.
    Filter(Vec<u32>),
    Cleanup,
}

/// A call of an `invoke` in the final code.
#[derive(Clone, Copy, Debug)]
pub struct CallSite {
    pub start: Label,
    pub resume: Label,
    pub invoke: usize,
}
