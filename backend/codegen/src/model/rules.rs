//! The rules in force, flattened for matching.
//!
//! A rule's pattern stands for several: with operands commuted, and with comparisons swapped or inverted. Each such
//! *variant* becomes a straight list of tests. Variants are filed under the operation at their root, with a key for
//! what its operands must be, so that few are ever tried.

use super::Model;
use smallvec::{SmallVec, smallvec};
use std::sync::OnceLock;
use tdl_tables::{Argument, Expr, Gives, Goal, MAX_VARIABLES, Op, OperandKind, Pattern, Rule, Step, Subtarget, Type};
use tdlc_machine::{Inst, Reference, Referent, SymbolId};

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
#[derive(Clone, Copy, Debug)]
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
            result.float.into(),
            first.bits,
            first.float.into(),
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
}

/// The constants that a match has bound. A symbol variable holds the offset.
#[derive(Clone, Copy, Default)]
pub struct Bindings {
    pub values: [i64; MAX_VARIABLES],
    pub bound: u16,
    pub symbol: Option<(u8, SymbolId)>,
}

struct Filed {
    /// Cheapest first.
    variants: Vec<Variant>,
    /// The cost of each signature that some variant covers on arbitrary values.
    bare: Vec<(Type, Type, u32)>,
}

/// Roots beyond the operations: a constant or a symbol, and any condition.
const LEAF: usize = Op::ALL.len();
const ANY_CONDITION: usize = LEAF + 1;

pub(super) struct Index {
    rules: Vec<[Vec<&'static Rule>; 3]>,
    filed: Vec<[OnceLock<Filed>; 3]>,
}

fn subject(rule: &'static Rule) -> (Want, &'static Pattern) {
    match (&rule.pattern, rule.gives) {
        (Pattern::Node(_, Op::Branch, [condition]), _) => (Want::Branch, condition),
        (pattern, Gives::Condition(_)) => (Want::Condition, pattern),
        (pattern, _) => (Want::Value, pattern),
    }
}

impl Index {
    pub(super) fn new(subtarget: Subtarget, goal: Goal) -> Index {
        let mut rules: Vec<[Vec<_>; 3]> = vec![Default::default(); ANY_CONDITION + 1];
        for rule in subtarget.target.rules {
            if !rule.requires.holds(subtarget.features) || !(rule.goals.is_empty() || rule.goals.contains(&goal)) {
                continue;
            }
            let (want, pattern) = subject(rule);
            let mut roots: SmallVec<[usize; 4]> = match *pattern {
                Pattern::Node(_, op, _) => {
                    let inverse = op.inverse().filter(|_| want != Want::Value);
                    let all = [Some(op), op.swapped(), inverse, inverse.and_then(Op::swapped)];
                    all.into_iter().flatten().map(|op| op as usize).collect()
                }
                Pattern::Condition(_) => smallvec![ANY_CONDITION],
                Pattern::Value(..) => continue,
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
type Part = (&'static Pattern, u8, u8, bool);

/// Visits every way to continue `checks` with the `pending` parts, last first, that has this root. Both are left as they
/// were.
fn spell(root: usize, pending: &mut Vec<Part>, checks: &mut Vec<Check>, visit: &mut dyn FnMut(&[Check])) {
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

impl Model {
    /// The variants whose root is this operation.
    #[inline]
    pub fn variants(&self, op: Op, want: Want) -> &[Variant] {
        &self.filed(op as usize, want).variants
    }

    /// The variants whose whole pattern is a constant or a symbol.
    #[inline]
    pub fn leaf_variants(&self) -> &[Variant] {
        &self.filed(LEAF, Want::Value).variants
    }

    /// Whether a load can take a symbol's address, or part of it, directly.
    pub fn loads_symbols(&self) -> bool {
        self.variants(Op::Load, Want::Value).iter().any(|variant| variant.keys[0] == Key::SYMBOL)
    }

    /// The variants whose whole pattern is any condition.
    #[inline]
    pub fn condition_variants(&self, want: Want) -> &[Variant] {
        &self.filed(ANY_CONDITION, want).variants
    }

    #[inline]
    fn filed(&self, root: usize, want: Want) -> &Filed {
        self.rules.filed[root][want as usize].get_or_init(|| self.file(root, want))
    }

    fn file(&self, root: usize, want: Want) -> Filed {
        let (mut variants, mut checks): (Vec<Variant>, Vec<Check>) = Default::default();
        for &rule in &self.rules.rules[root][want as usize] {
            if rule.steps.iter().any(|step| self.forms.of(step.instruction).is_empty()) {
                continue;
            }
            let Some((cost, cost_is_fixed)) = self.least_cost(rule) else { continue };
            for inverted in [false, true].into_iter().take(if want == Want::Value || root > LEAF { 1 } else { 2 }) {
                spell(root, &mut vec![(subject(rule).1, 0, 0, inverted)], &mut checks, &mut |checks| {
                    let variant = self.variant(rule, checks, inverted, cost, cost_is_fixed);
                    // An inverted condition is most often also there in its own right.
                    let same = |other: &Variant| {
                        (other.cost, other.keys, other.types) == (cost, variant.keys, variant.types)
                            && other.rule.steps.first().map(|step| step.instruction)
                                == rule.steps.first().map(|step| step.instruction)
                            && *other.checks == *checks
                            && other.rule.steps == rule.steps
                            && other.rule.guard == rule.guard
                    };
                    if !variants.iter().any(same) {
                        variants.push(variant);
                    }
                });
            }
        }
        // A comparison that keeps the order of its operands is likelier to repeat a subtraction's flags.
        let is_swapped =
            |variant: &Variant| want == Want::Condition && variant.checks.get(1).is_some_and(|check| check.child != 0);
        variants.sort_by_key(|variant| (variant.cost, is_swapped(variant)));
        let is_bare = |variant: &&Variant| {
            variant.rule.guard.is_none()
                && variant.checks[1..].iter().all(|check| match check.test {
                    Test::Value(..) => true,
                    Test::Symbol { .. } => root == Op::ThreadAddress as usize,
                    _ => false,
                })
                && distinct_variables(variant)
        };
        let bare =
            variants.iter().filter(is_bare).map(|variant| (variant.types.0, variant.types.1, variant.cost)).collect();
        Filed { variants, bare }
    }

    fn variant(
        &self,
        rule: &'static Rule,
        checks: &[Check],
        inverted: bool,
        cost: u32,
        cost_is_fixed: bool,
    ) -> Variant {
        let type_of = |test: Test| match test {
            Test::Node(_, ty) | Test::Value(ty, _) | Test::Constant(ty, _) => ty,
            Test::Immediate(expression) => expression.ty(),
            Test::Symbol { .. } => self.word,
            Test::Condition(..) => self.boolean,
        };
        let (mut keys, mut operand) = ([Key::ANY; 3], Type::NONE);
        for check in checks[1..].iter().filter(|check| check.parent == 0 && check.child < 3) {
            keys[usize::from(check.child)] = match check.test {
                Test::Node(op, _) => Key::of(op),
                Test::Constant(..) | Test::Immediate(_) => Key::CONSTANT,
                Test::Symbol { .. } => Key::SYMBOL,
                Test::Value(..) | Test::Condition(..) => Key::ANY,
            };
            if check.child == 0 {
                operand = type_of(check.test);
            }
        }
        let types = (type_of(checks[0].test), operand);
        Variant {
            rule,
            keys,
            types,
            silhouette: Silhouette::new(keys, types),
            open: keys.iter().rev().fold(0, |open, &key| open << 8 | if key == Key::ANY { 0xff } else { 0 }),
            checks: checks.into(),
            inverted,
            cost,
            cost_is_fixed,
        }
    }

    /// The least that a rule's steps can cost, and whether they always cost that.
    fn least_cost(&self, rule: &Rule) -> Option<(u32, bool)> {
        let (mut total, mut fixed) = (0, true);
        for step in rule.steps {
            let info = self.info(step.instruction);
            let varies = |(index, argument): (usize, &Argument)| {
                info.immediates >> index & 1 != 0 && !matches!(argument, Argument::Immediate(Expr::Constant(..)))
            };
            if info.literal_bytes > 0 || step.arguments.iter().enumerate().any(varies) {
                fixed = false;
                total += self.cost(u32::from(info.forms[0].form.bytes) + info.literal_bytes, info.cycles);
            } else {
                let (inst, unassigned) = self.instantiate(step, &Bindings::default())?;
                total += self.expected_cost(&inst, unassigned)?;
            }
        }
        Some((total, fixed))
    }

    #[inline]
    pub(super) fn bare_cost(&self, op: Op, result: Type, operand: Type) -> Option<u32> {
        let find = |want: Want| {
            let bare = &self.filed(op as usize, want).bare;
            bare.iter()
                .find(|entry| (entry.0 == result || op.is_comparison()) && entry.1 == operand)
                .map(|entry| entry.2)
        };
        if op.is_comparison() { find(Want::Condition).or_else(|| find(Want::Branch)) } else { find(Want::Value) }
    }

    /// A step with its constants and fixed registers filled in, and the mask of the register operands that are not.
    #[inline]
    pub fn instantiate(&self, step: &Step, bindings: &Bindings) -> Option<(Inst, u8)> {
        let (mut inst, mut unassigned) = (Inst::new(step.instruction), 0);
        let operands = self.target[step.instruction].operands;
        for (index, (argument, operand)) in step.arguments.iter().zip(operands).enumerate() {
            let symbol = |variable: u8, modifier| {
                let (_, symbol) = bindings.symbol.filter(|bound| bound.0 == variable)?;
                Some(Reference { operand: index as u8, modifier, to: Referent::Symbol(symbol) })
            };
            inst.operands[index] = match (*argument, operand.kind) {
                (
                    Argument::Variable(_),
                    OperandKind::Input(_) | OperandKind::Output(_) | OperandKind::EarlyOutput(_),
                ) => {
                    unassigned |= 1 << index;
                    0
                }
                (Argument::Variable(variable) | Argument::Immediate(Expr::Operand(_, variable)), kind) => {
                    let (reference, value) = (symbol(variable, None), bindings.values[usize::from(variable)]);
                    inst.reference = reference.or(inst.reference);
                    match kind {
                        OperandKind::Immediate(ty) if reference.is_none() => ty.wrap(value),
                        _ => value,
                    }
                }
                (Argument::Modified(variable, modifier), _) => {
                    inst.reference = Some(symbol(variable, Some(modifier))?);
                    bindings.values[usize::from(variable)]
                }
                (Argument::Immediate(expression), _) => expression.evaluate(&bindings.values)?,
                (Argument::Register(register), _) => register.0.into(),
                (Argument::Condition(condition), _) => condition.0.into(),
                (Argument::Inverted(variable), _) => {
                    self.target.conditions.get(bindings.values[usize::from(variable)] as usize)?.inverse.0.into()
                }
                (Argument::Target, _) => 0,
            };
        }
        Some((inst, unassigned))
    }

    /// What a variant's steps cost with these constants, if its guard holds and they can be encoded.
    #[inline]
    pub fn price(&self, variant: &Variant, bindings: &Bindings) -> Option<u32> {
        if variant.cost_is_fixed && variant.rule.guard.is_none() {
            return Some(variant.cost);
        }
        let mut bound = super::members(bindings.bound.into()).map(|variable| bindings.values[variable]);
        let values = [bound.next().unwrap_or(0), bound.next().unwrap_or(0)];
        if bound.next().is_some() {
            return self.find_price(variant, bindings);
        }
        // A rule's variants all cost the same.
        let symbol = bindings.symbol.map_or(0, |symbol| u32::from(symbol.0) + 1);
        let key = (std::ptr::from_ref(variant.rule).addr(), symbol << 16 | u32::from(bindings.bound), values);
        self.memos.prices.get(key, || self.find_price(variant, bindings))
    }

    fn find_price(&self, variant: &Variant, bindings: &Bindings) -> Option<u32> {
        if !bindings.satisfy(variant.rule) {
            return None;
        }
        if variant.cost_is_fixed {
            return Some(variant.cost);
        }
        variant.rule.steps.iter().try_fold(0, |total, step| {
            let (inst, unassigned) = self.instantiate(step, bindings)?;
            Some(total + self.expected_cost(&inst, unassigned)?)
        })
    }
}

fn distinct_variables(variant: &Variant) -> bool {
    let variables = variant.checks.iter().filter_map(|check| match check.test {
        Test::Value(_, variable) => Some(variable),
        _ => None,
    });
    variables.clone().fold(0u16, |seen, variable| seen | 1 << variable).count_ones() as usize == variables.count()
}
