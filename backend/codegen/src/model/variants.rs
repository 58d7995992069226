//! The rules in force, flattened for matching.
//!
//! A rule's pattern stands for several: with operands commuted, and with comparisons swapped or inverted. Each such
//! *variant* becomes a straight list of tests. Variants are filed under the operation at their root, with a key for
//! what its operands must be, so that few are ever tried.

use crate::ir::lir::Kind;
use smallvec::{SmallVec, smallvec};
use std::sync::OnceLock;
use tdl_tables::{Expr, Gives, Goal, Op, Pattern, Rule, Subtarget, Type};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Test {
    Node(Op, Type),
    Value(Type, u8),
    Constant(Type, i64),
    Immediate(&'static Expr),
    Symbol {
        variable: u8,
        align: u8,
    },
    /// With true, the variable gets the inverse of the condition.
    Condition(u8, bool),
}

/// A test of operand `child` of the node that test number `parent` took.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Check {
    pub parent: u8,
    pub child: u8,
    pub test: Test,
}

/// What kind of node an operand is, or must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key(u8);

impl Key {
    pub const ANY: Key = Key(255);
    pub const CONSTANT: Key = Key(254);
    pub const SYMBOL: Key = Key(253);

    #[inline]
    pub fn of(op: Op) -> Key {
        Key(op as u8)
    }
}

/// The keys and the types of a node or of a variant, packed so that one comparison rules most variants out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Silhouette(u64);

impl Silhouette {
    #[inline]
    pub fn new([a, b, c]: [Key; 3], (result, first): (Type, Type)) -> Silhouette {
        Silhouette(u64::from_le_bytes([
            a.0,
            b.0,
            c.0,
            0,
            result.bits,
            u8::from(result.float) | result.lanes << 1,
            first.bits,
            u8::from(first.float) | first.lanes << 1,
        ]))
    }
}

impl Variant {
    #[inline]
    pub fn suits(&self, node: Silhouette) -> bool {
        (self.silhouette.0 ^ node.0) & !u64::from(self.open) == 0
    }
}

#[derive(Clone, Debug)]
pub struct Variant {
    pub rule: &'static Rule,
    /// The first tests the root, and each comes after its parent.
    pub checks: Box<[Check]>,
    pub keys: [Key; 3],
    /// The type of the root's result, and of its first operand.
    pub types: (Type, Type),
    pub silhouette: Silhouette,
    /// The bits of that which stand for [`Key::ANY`].
    pub open: u32,
    /// It branches on, or gives, the opposite of the condition asked for.
    pub inverted: bool,
    /// Its cost, if that does not depend on what it matched; else the least that it can be.
    pub cost: u32,
    pub cost_is_fixed: bool,
}

/// What a node is wanted as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Want {
    Value,
    Condition,
    /// The condition of a branch. Such variants start at the boolean, not at the branch.
    Branch,
    /// The value of an operation on vectors. Code without any never looks at these.
    Lanes,
}

impl Want {
    #[inline]
    pub fn value_of(kind: Kind) -> Want {
        if matches!(kind, Kind::Lanes(_)) { Want::Lanes } else { Want::Value }
    }

    /// Whether the opposite of a comparison serves as well.
    pub(super) fn may_invert(self) -> bool {
        matches!(self, Want::Condition | Want::Branch)
    }
}

pub(super) struct Filed {
    /// Cheapest first.
    pub variants: Vec<Variant>,
    /// The cost of each signature that some variant covers on arbitrary values.
    pub bare: Vec<(Type, Type, u32)>,
}

/// Roots beyond the operations: a constant or a symbol, and any condition.
pub(super) const LEAF: usize = Op::ALL.len();

pub(super) const ANY_CONDITION: usize = LEAF + 1;

pub(super) struct Index {
    pub rules: Vec<[Vec<&'static Rule>; 4]>,
    pub filed: Vec<[OnceLock<Filed>; 4]>,
}

pub(super) fn subject(rule: &'static Rule) -> (Want, &'static Pattern) {
    match (&rule.pattern, rule.gives) {
        (Pattern::Node(_, Op::Branch, [condition]), _) => (Want::Branch, condition),
        (pattern, Gives::Condition(_)) => (Want::Condition, pattern),
        (pattern @ Pattern::Node(ty, op, _), _) if ty.is_vector() || op.is_of_lanes() => (Want::Lanes, pattern),
        (pattern, _) => (Want::Value, pattern),
    }
}

/// Each operation whose operands can change places doubles a pattern's variants. A meaning that is derived into a
/// rule may have dozens, and no program spells one so.
const MAX_TURNING_POINTS: usize = 12;

pub(super) fn has_too_many_variants(rule: &'static Rule) -> bool {
    turning_points(subject(rule).1) > MAX_TURNING_POINTS
}

fn turning_points(pattern: &Pattern) -> usize {
    let Pattern::Node(_, op, operands) = *pattern else { return 0 };
    let is_fixed = matches!(operands, [_, Pattern::Constant(..) | Pattern::Immediate(_)]);
    let turns = !is_fixed && (op.commutes() || op.swapped().is_some() || op == Op::Select);
    usize::from(turns) + operands.iter().map(turning_points).sum::<usize>()
}

impl Index {
    pub(super) fn new(subtarget: Subtarget, goal: Goal) -> Index {
        let mut rules: Vec<[Vec<_>; 4]> = vec![Default::default(); ANY_CONDITION + 1];
        for rule in subtarget.target.rules {
            if !rule.requires.holds(subtarget.features) || !(rule.goals.is_empty() || rule.goals.contains(&goal)) {
                continue;
            }
            let (want, pattern) = subject(rule);

            let mut roots: SmallVec<[usize; 4]> = match *pattern {
                Pattern::Node(_, op, _) => {
                    let inverse = op.inverse().filter(|_| want.may_invert());
                    let all = [Some(op), op.swapped(), inverse, inverse.and_then(Op::swapped)];
                    all.into_iter().flatten().map(|op| op as usize).collect()
                }
                Pattern::Condition(_) => smallvec![ANY_CONDITION],
                Pattern::Value(..) => continue,
                _ if !subtarget.target.works_in_one_register(rule) => continue,
                _ => smallvec![LEAF],
            };
            roots.sort_unstable();
            roots.dedup();
            roots.into_iter().for_each(|root| rules[root][want as usize].push(rule));
        }
        Index { filed: rules.iter().map(|_| Default::default()).collect(), rules }
    }
}

/// A part of a pattern that is still to be spelled: its parent's test, its place there, and whether it is inverted.
pub(super) type Part = (&'static Pattern, u8, u8, bool);

/// Visits every way to continue `checks` with the `pending` parts, last first, that has this root. Both are left as
/// they were.
pub(super) fn spell(root: usize, pending: &mut Vec<Part>, checks: &mut Vec<Check>, visit: &mut dyn FnMut(&[Check])) {
    let Some(part @ (pattern, parent, child, invert)) = pending.pop() else { return visit(checks) };
    let mut go_on = |test: Test, operands: &'static [Pattern], places: [u8; 4], invert_first: bool| {
        if checks.is_empty() && matches!(test, Test::Node(op, _) if op as usize != root) {
            return;
        }
        let (own, waiting) = (checks.len() as u8, pending.len());
        checks.push(Check { parent, child, test });
        let parts = operands.iter().enumerate().rev();
        pending.extend(parts.map(|(index, operand)| (operand, own, places[index], invert_first && index == 0)));
        spell(root, pending, checks, visit);
        pending.truncate(waiting);
        checks.pop();
    };
    const IN_ORDER: [u8; 4] = [0, 1, 2, 3];
    let mut leaf = |test: Test| go_on(test, &[], IN_ORDER, false);
    match *pattern {
        Pattern::Condition(variable) => leaf(Test::Condition(variable, invert)),
        Pattern::Node(ty, op, operands) => {
            if let Some(op) = if invert { op.inverse() } else { Some(op) } {
                go_on(Test::Node(op, ty), operands, IN_ORDER, false);
                let both_values = matches!(operands, [Pattern::Value(..), Pattern::Value(..), ..]);
                let constant_right = matches!(operands, [_, Pattern::Constant(..) | Pattern::Immediate(_), ..]);
                match op.swapped().or(op.commutes().then_some(op)) {
                    Some(swapped) if !constant_right && (swapped != op || !both_values) => {
                        go_on(Test::Node(swapped, ty), operands, [1, 0, 2, 3], false);
                    }
                    _ if op == Op::Select => go_on(Test::Node(op, ty), operands, [0, 2, 1, 3], true),
                    _ => {}
                }
            }
        }
        _ if invert => {}
        Pattern::Value(ty, variable) => leaf(Test::Value(ty, variable)),
        Pattern::Constant(ty, value) => leaf(Test::Constant(ty, value)),
        Pattern::Immediate(ref expression) => leaf(Test::Immediate(expression)),
        Pattern::Symbol { variable, align } => leaf(Test::Symbol { variable, align }),
    }
    pending.push(part);
}

impl Variant {
    /// How many of the nodes below its root are this operation.
    pub fn count(&self, op: Op, ty: Type) -> usize {
        self.checks.iter().filter(|check| check.test == Test::Node(op, ty)).count()
    }
}
