//! The variants that cover an operation, and what each costs with given constants.

use super::variants::{
    ANY_CONDITION, Check, Filed, Key, LEAF, Silhouette, Test, Variant, Want, has_too_many_variants, spell, subject,
};
use super::{Bindings, Model};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tdl_tables::{Argument, Expr, Op, OperandKind, Rule, Step, Type};
use tdlc_machine::{Inst, Reference, Referent};

/// A symbol in the place of a label is known to be in reach, but not what lies much further from it than this.
const MAX_LABEL_OFFSET: u64 = 1 << 14;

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
        let (mut variants, mut checks, mut pending): (Vec<Variant>, Vec<Check>, Vec<_>) = Default::default();
        let mut alike = FxHashMap::<_, SmallVec<[u32; 4]>>::default();
        for &rule in &self.rules.rules[root][want as usize] {
            if rule.steps.iter().any(|step| self.forms.of(step.instruction).is_empty()) || has_too_many_variants(rule) {
                continue;
            }
            let Some((cost, cost_is_fixed)) = self.least_cost(rule) else { continue };
            for inverted in [false, true].into_iter().take(if want.may_invert() && root <= LEAF { 2 } else { 1 }) {
                pending.clear();
                pending.push((subject(rule).1, 0, 0, inverted));
                spell(root, &mut pending, &mut checks, &mut |checks| {
                    let variant = self.variant(rule, checks, inverted, cost, cost_is_fixed);
                    // An inverted condition is most often also there in its own right.
                    let is_same = |other: &Variant| {
                        *other.checks == *checks && other.rule.steps == rule.steps && other.rule.guard == rule.guard
                    };
                    let others = alike
                        .entry((variant.silhouette, checks.len(), rule.steps.first().map(|step| step.instruction)))
                        .or_default();
                    if !others.iter().any(|&other| is_same(&variants[other as usize])) {
                        others.push(variants.len() as u32);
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
                    Test::Immediate(Expr::Operand(..)) => matches!(Op::ALL.get(root), Some(Op::Lane | Op::WithLane)),
                    Test::Symbol { .. } => Op::ALL.get(root).is_some_and(|op| op.names_symbol()),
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
                total +=
                    self.cost(u32::from(info.forms[0].form.bytes) + info.literal_bytes, info.cycles) + info.delay_cost;
            } else {
                let (inst, unassigned) = self.instantiate(step, &Bindings::default())?;
                total += self.expected_cost(&inst, unassigned)?;
            }
        }
        Some((total, fixed))
    }

    /// Whether some rule covers an operation on any vectors of these types.
    pub fn has_on_lanes(&self, op: Op, result: Type, operand: Type) -> bool {
        self.filed(op as usize, Want::Lanes).bare.iter().any(|entry| (entry.0, entry.1) == (result, operand))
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
                let symbol = bindings.symbol(variable)?;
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
                    reference.into_iter().for_each(|reference| inst.refer(reference));
                    match kind {
                        OperandKind::Immediate(ty) if reference.is_none() => ty.wrap(value),
                        OperandKind::Label if reference.is_some() && value.unsigned_abs() > MAX_LABEL_OFFSET => {
                            return None;
                        }
                        _ => value,
                    }
                }
                (Argument::Modified(variable, modifier), _) => {
                    inst.refer(symbol(variable, Some(modifier))?);
                    bindings.values[usize::from(variable)]
                }
                (Argument::Immediate(expression), _) => expression.evaluate(&bindings.values)?,
                (Argument::Register(register), _) => register.0.into(),
                (Argument::Condition(condition), _) => condition.0.into(),
                (Argument::Inverted(variable), _) => {
                    self.target.conditions.get(bindings.values[usize::from(variable)] as usize)?.inverse.0.into()
                }
                (Argument::Target, _) => 0,
                (Argument::Part { .. }, _) => return None,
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
        let mut bound = super::members(bindings.bound).map(|variable| bindings.values[variable]);
        let values = [bound.next().unwrap_or(0), bound.next().unwrap_or(0)];
        if bound.next().is_some() {
            return self.find_price(variant, bindings);
        }
        // A rule's variants all cost the same.
        let symbol = bindings.symbols.iter().flatten().fold(0u32, |mask, symbol| mask | 1 << symbol.0);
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
