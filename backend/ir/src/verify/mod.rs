//! The rules of valid IR. The reader applies those about types as it parses, and those about flow to the whole body.

pub(crate) mod calls;
pub(crate) mod flow;
pub(crate) mod operations;
