//! Matches one variant of a rule against a node.

use super::Surroundings;
use crate::ir::lir::{Function, Kind, Node, Value};
use crate::model::{Bindings, Key, Silhouette, Test, Variant};
use tdl_tables::{MAX_VARIABLES, Op, Type};

/// The most tests that a variant may have.
const MAX_CHECKS: usize = 24;

#[derive(Default)]
pub struct Match {
    pub bindings: Bindings,
    /// The value of each register variable that the pattern binds, and the mask of those.
    pub values: [Value; MAX_VARIABLES],
    pub registers: u16,
    /// The variable, the boolean, and whether the variable wants its inverse.
    pub condition: Option<(u8, Value, bool)>,
    /// The loads that it does.
    pub loads: [Option<Value>; 2],
}

/// The operation at a node, if rules can have it at their root.
#[inline]
pub fn operation(node: &Node) -> Option<Op> {
    match node.kind {
        Kind::Op(op) | Kind::Lanes(op) | Kind::Memory(op, _) | Kind::Effect(op) => Some(op),
        _ => None,
    }
}

/// Those of `variants` that suit a node's types and the kinds of its operands.
#[inline]
pub fn candidates<'a>(
    function: &Function,
    node: &Node,
    variants: &'a [Variant],
) -> impl Iterator<Item = &'a Variant> + use<'a> {
    let mut keys = [Key::ANY; 3];
    for (key, &operand) in keys.iter_mut().zip(node.operands()) {
        *key = match function[operand].kind {
            Kind::Op(op) | Kind::Lanes(op) | Kind::Memory(op, _) => Key::of(op),
            Kind::Constant(_) => Key::CONSTANT,
            Kind::Symbol(..) => Key::SYMBOL,
            _ => Key::ANY,
        };
    }
    let types = (node.ty, node.operands().first().map_or(Type::NONE, |&first| function[first].ty));
    let silhouette = Silhouette::new(keys, types);
    variants.iter().filter(move |variant| variant.suits(silhouette))
}

/// `may_fold` says whether a node below the root may become part of the match.
#[inline]
pub fn try_match(
    function: &Function,
    surroundings: Surroundings,
    variant: &Variant,
    root: Value,
    may_fold: impl Fn(Value) -> bool,
) -> Option<Match> {
    let mut found = Match::default();
    match_into(&mut found, function, surroundings, variant, root, may_fold).map(|()| found)
}

/// The same in place, for where copying each match would take as long as finding it.
#[inline]
pub fn match_into(
    found: &mut Match,
    function: &Function,
    surroundings: Surroundings,
    variant: &Variant,
    root: Value,
    may_fold: impl Fn(Value) -> bool,
) -> Option<()> {
    (found.bindings, found.registers, found.condition, found.loads) = (Bindings::default(), 0, None, [None; 2]);
    let mut taken = [root; MAX_CHECKS];
    for (index, check) in variant.checks.iter().enumerate() {
        let value =
            if index == 0 { root } else { function[taken[usize::from(check.parent)]].operand(check.child.into()) };
        *taken.get_mut(index)? = value;
        let node = &function[value];
        let matches = match (check.test, node.kind) {
            (Test::Node(..), _) if index == 0 => true,
            (Test::Node(wanted, ty), Kind::Op(op) | Kind::Lanes(op) | Kind::Memory(op, _)) => {
                op == wanted
                    && ty == node.ty
                    && !op.has_two_results()
                    && may_fold(value)
                    && (!op.is_load()
                        || found.loads.iter_mut().find(|free| free.is_none()).map(|free| *free = Some(value)).is_some())
            }
            (Test::Value(ty, variable), _) => {
                let repeated = found.registers >> variable & 1 != 0;
                found.registers |= 1 << variable;
                let before = std::mem::replace(&mut found.values[usize::from(variable)], value);
                ty == node.ty && (!repeated || before == value)
            }
            (Test::Constant(..) | Test::Immediate(_), Kind::Constant(constant)) => {
                found.bindings.take_constant(check.test, node.ty, constant)
            }
            (Test::Symbol { variable, align }, Kind::Symbol(symbol, offset)) => {
                let (symbols, is_only_named) =
                    (surroundings.symbols, matches!(function[root].kind, Kind::Op(op) if op.names_symbol()));
                found.bindings.take_symbol(variable, symbol, offset)
                    && (is_only_named || !symbols.may_be_absent(symbol))
                    && (symbols.alignment(symbol) | offset as u32).is_multiple_of(align.max(1).into())
            }
            (Test::Condition(variable, inverted), _) => {
                let earlier = found.condition.replace((variable, value, inverted));
                earlier.is_none()
            }
            _ => false,
        };
        if !matches {
            return None;
        }
    }
    Some(())
}
