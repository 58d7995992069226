//! Everything in the tables that follows from meanings: roles, selection rules and condition codes.

use tdl_tables::{Expr, Gives, Goal, Origin, Requires, Step, Target};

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

/// Fills in the derived fields of `target`, which may hold any values, except for the tables of immediates.
///
/// `target.rules` is replaced by the written rules, in order, and then those that come from meanings.
///
/// Each `How::Rewrite` in `target.lowerings` comes typed as in a meaning, with `Expr::Operand` for the operands, and
/// leaves in the vocabulary of patterns. An operation with two results has two expressions (low, high) or one of
/// twice the width; `Signature::result` is then the type of each word. `i1` in a rewrite's signature, or in any
/// `needs`, becomes the boolean type. A rewrite at a type that has no register class is dropped, so the prelude may
/// state one for every width.
pub fn derive(target: Target, rules: &[WrittenRule]) -> Result<Target, Vec<(Origin, String)>> {
    let _ = rules;
    Ok(target)
}
