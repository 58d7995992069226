//! Small handles on what the evaluator keeps.

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RecordId(pub u32);

/// The local names in force: the last link of a chain.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Scope(pub Option<u32>);

/// How evaluation got here: the last link of a chain of causes.
#[derive(Clone, Copy, Default)]
pub struct Trace(pub Option<u32>);
