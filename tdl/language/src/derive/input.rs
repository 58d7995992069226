//! What the language hands over to be derived from, and the mistakes that it gets back.

use tdl_tables::{Expr, Gives, Goal, Origin, Requires, Step};

pub type Problem = (Origin, String);

/// A rule as its author wrote it: a [`tdl_tables::Rule`] whose pattern is not yet in canonical form.
#[derive(Clone, Debug, PartialEq)]
pub struct WrittenRule {
    pub origin: Origin,
    pub requires: Requires,
    pub goals: &'static [Goal],
    /// Typed as in a meaning (`i1` comparisons, slices, one value of twice the width for two results), with
    /// `Expr::Operand` for variables. Effects have the type `Type::NONE`: `Store [value, address]` (as wide as the
    /// value), `Branch [i1]`, `Trap []` and the like. A condition variable is an `i1`, and a symbol a word.
    pub pattern: Expr,
    /// What each variable that the pattern binds stands for, by index. Any past the end are register values.
    pub variables: Vec<VariableKind>,
    pub guard: Option<Expr>,
    pub steps: &'static [Step],
    pub gives: Gives,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VariableKind {
    /// A value in a register.
    Value,
    Constant,
    /// A symbol's address plus a constant, a multiple of `align`.
    Symbol {
        align: u8,
    },
    Condition,
}
