//! From operations to instructions: rules for what the target has, lowerings for what it lacks.

use crate::{ConditionId, ConventionId, Expr, Goal, InstructionId, ModifierId, Op, Origin, Reg, Requires, Type};

/// The most variables that a rule may have.
pub const MAX_VARIABLES: usize = 12;

/// Instructions that compute a pattern. It applies only if every step has an available form that can encode its
/// immediates, so most rules need no guard. The selector works out its cost from those forms.
///
/// Rules whose whole pattern is an immediate or a symbol are also used after allocation. There, every temporary
/// is the result's own register, so one that needs two at once is never used.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rule {
    pub origin: Origin,
    pub requires: Requires,
    /// The goals that it is for; all if empty.
    pub goals: &'static [Goal],
    pub pattern: Pattern,
    /// An `i1` over the constants that the pattern binds.
    pub guard: Option<Expr>,
    /// Each register variable is bound by the pattern or written by exactly one step. A step that reads flags
    /// follows the steps that set them.
    pub steps: &'static [Step],
    pub gives: Gives,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gives {
    /// A store, branch or other effect.
    Nothing,
    /// The variable that holds the result.
    Value(u8),
    /// The variables that hold the low and the high result.
    Pair(u8, u8),
    /// The pattern is a boolean, which is 1 exactly if this condition holds after the steps.
    Condition(ConditionId),
}

/// A tree over types that have a register class. The selector itself tries operands that commute both ways, and
/// comparisons swapped and (under a branch, a select or as a condition) inverted, so one spelling is enough.
/// Operands are matched from first to last. A variable that appears twice must match the same thing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pattern {
    /// Any value of this type, in a register.
    Value(Type, u8),
    /// This canonical constant (the bits of a float).
    Constant(Type, i64),
    /// Any constant that the expression can equal. It holds one variable not yet bound, which the selector solves
    /// for through `add`, `sub`, `xor`, `shl` (either side), `mul`, `lshr`, `zext`, `sext`, `trunc` and `bitcast`.
    Immediate(Expr),
    /// A symbol's address plus a constant, known to be a multiple of `align`.
    Symbol { variable: u8, align: u8 },
    /// Any boolean. The selector first computes it into the flags, by a rule that gives a condition, and binds that.
    Condition(u8),
    /// The type is the result's: [`Type::NONE`] for an effect, and the boolean type for a comparison.
    Node(Type, Op, &'static [Pattern]),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    pub instruction: InstructionId,
    /// One for each of the instruction's operands.
    pub arguments: &'static [Argument],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Argument {
    /// Whatever the variable holds: a register, constant, condition, or a whole symbol, label or table.
    Variable(u8),
    Register(Reg),
    /// In a sequence form, the part of an operand's register that starts at the bit `low`.
    Part {
        variable: u8,
        low: u8,
        bits: u8,
    },
    /// Computed from the constants that variables hold. At a label in a sequence form, [`Expr::Here`] is the start
    /// of the sequence and [`Expr::Next`] its end.
    Immediate(Expr),
    /// A part of the address of the symbol or table that a variable holds.
    Modified(u8, ModifierId),
    Condition(ConditionId),
    /// The inverse of the condition that a variable holds.
    Inverted(u8),
    /// The label that a branch goes to.
    Target,
}

/// What becomes of an operation for which no rule has the bare pattern: one node over distinct values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lowering {
    pub origin: Origin,
    pub requires: Requires,
    /// The goals that it is for; all if empty.
    pub goals: &'static [Goal],
    pub signature: Signature,
    /// It applies only if rules cover all of these.
    pub needs: &'static [Signature],
    pub how: How,
}

/// An operation at a type. A libcall's types need not have a register class, and its comparisons give `i1`; a
/// rewrite's are those of a pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    pub op: Op,
    pub result: Type,
    /// The type of the first operand ([`Type::NONE`] without one); for `select`, of the second.
    pub operand: Type,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum How {
    /// One expression for each result, over the operands and in the vocabulary of patterns: only types that have a
    /// register class, booleans in the boolean type, and no operation with two results.
    Rewrite(&'static [Expr]),
    Call(Libcall),
}

/// An operation on two-word numbers (`shl_wide` and the like) passes and returns each as one integer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Libcall {
    pub name: &'static str,
    /// The one that C uses, if none.
    pub convention: Option<ConventionId>,
    /// The operands that it takes, in its order; all of them in theirs, if empty.
    pub arguments: &'static [u8],
    /// It returns `results` values of the operation's type, of which number `result` is wanted.
    pub results: u8,
    pub result: u8,
    /// For a comparison: it returns a C `int`, and the answer is this comparison of that with zero.
    pub test: Option<Op>,
    /// The width of that integer, if it is no `int`.
    pub test_bits: Option<u8>,
    /// For the memory operations: the alignment that it needs of its pointers.
    pub alignment: u8,
}
