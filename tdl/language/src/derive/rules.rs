//! Selection rules from meanings: each says that one instruction computes one pattern.

use super::comparisons::{Comparison, is_twin};
use super::input::VariableKind;
use super::meaning::{Jump, Meaning};
use super::pattern::{has_symbol, node_count, pattern};
use super::tree::{any, apply, bit, constant, leak, replace, whole};
use tdl_tables::Expr::{self, Apply, Constant};
use tdl_tables::{
    Accepts, Argument, Form, Gives, Instruction, InstructionId, MAX_OPERANDS, Op, OperandKind, Pattern, RelocationId,
    Requires, Role, Rule, Step, Target, Type,
};

/// An immediate that the selector cannot solve for gets a rule for each value, if it has at most this many.
const MOST_ENUMERATED: usize = 8;

/// Longer formulas on vectors, such as those that saturate, are spelt too many ways for a pattern to find them.
const MOST_NODES_ON_LANES: usize = 4;

/// Values for some of an instruction's immediates.
type Fixed = [Option<i64>; MAX_OPERANDS];

/// Something that an instruction computes, over its operands.
struct Source<'a> {
    id: InstructionId,
    meaning: &'a Meaning<'a>,
    expr: Expr,
    guard: Option<Expr>,
    gives: Gives,
}

/// The rules of every instruction. The target's roles must be known.
pub fn from_meanings(target: &Target, meanings: &[Meaning], comparisons: &[Option<Comparison>]) -> Vec<Rule> {
    let mut sources = Vec::new();
    for ((id, meaning), comparison) in (0..=u16::MAX).map(InstructionId).zip(meanings).zip(comparisons) {
        if usable_forms(meaning.instruction).next().is_none() || meaning.instruction.operands.len() > MAX_OPERANDS {
            continue;
        }
        for test in comparison.iter().flat_map(|comparison| &comparison.tests) {
            let gives = Gives::Condition(test.condition);
            sources.push(Source { id, meaning, expr: test.predicate, guard: test.guard, gives });
        }
        if let Some((expr, gives)) = computed(meaning, target[id].role)
            && (meaning.flags.is_empty() || !meanings.iter().any(|plain| replaces(target, plain, meaning)))
        {
            sources.push(Source { id, meaning, expr, guard: None, gives });
            let also = high_word(meaning, &expr, gives).or_else(|| Some((bare_bits(meaning, &expr)?, gives)));
            sources.extend(also.map(|(expr, gives)| Source { id, meaning, expr, guard: None, gives }));
        } else if meaning.results.len() == 2 && meaning.only_computes() && meaning.reads.is_empty() {
            // Two results of their own, such as a quotient and a remainder. Selection shares the instruction between them.
            let each = meaning
                .results
                .iter()
                .filter(|result| meaning.normaliser.has_class(result.1.ty()) && is_flat(&result.1));
            sources.extend(each.map(|&(result, expr)| Source {
                id,
                meaning,
                expr,
                guard: None,
                gives: Gives::Value(result),
            }));
        }
    }
    // The earlier rule wins a tie: so leave flags alone if possible, and compare in the way that later passes know.
    sources.sort_by_key(|source| {
        !source.meaning.flags.is_empty() && !matches!(target[source.id].role, Role::Compare { .. })
    });
    let (mut rules, mut variants) = (Vec::new(), Vec::new());
    for source in &sources {
        source.add_rules(target, &mut rules, &mut variants);
    }
    variants.retain(|variant| !rules.iter().any(|rule| makes_needless(target, rule, variant)));
    rules.extend(variants);
    rules
}

/// One operation on all its inputs as they are.
fn is_flat(expr: &Expr) -> bool {
    matches!(expr, Apply(_, _, operands) if operands.iter().all(|operand| matches!(operand, Expr::Operand(..))))
}

fn usable_forms(instruction: &Instruction) -> impl Iterator<Item = &'static Form> + use<> {
    instruction.forms.iter().filter(|form| !form.assembler_only)
}

/// Whether `wanted` holds wherever `given` does.
fn implies(target: &Target, given: Requires, wanted: Requires) -> bool {
    wanted.all.0 & !target.implied(given.all).0 == 0 && wanted.none.0 & !given.none.0 == 0
}

/// Whether `plain` computes what `setter` does wherever that is available.
fn replaces(target: &Target, plain: &Meaning, setter: &Meaning) -> bool {
    is_twin(target, plain, setter)
        && usable_forms(setter.instruction)
            .all(|form| usable_forms(plain.instruction).any(|twin| implies(target, form.requires, twin.requires)))
}

/// Whether a rule over registers alone does a variant's work wherever that is available, in no more bytes.
fn makes_needless(target: &Target, rule: &Rule, variant: &Rule) -> bool {
    let [better, worse] = [rule, variant].map(|rule| &target[rule.steps[0].instruction]);
    let is_beaten = |form: &Form| {
        usable_forms(better).any(|other| other.bytes <= form.bytes && implies(target, form.requires, other.requires))
    };
    rule.pattern == variant.pattern
        && better.operands.iter().all(|operand| !matches!(operand.kind, OperandKind::Immediate(_)))
        && rule.gives == variant.gives
        && usable_forms(worse).all(is_beaten)
}

/// The one value, pair or effect that an instruction gives.
fn computed(meaning: &Meaning, role: Role) -> Option<(Expr, Gives)> {
    let is_matchable = |(_, kind)| match kind {
        OperandKind::Callee | OperandKind::Table | OperandKind::List(_) => false,
        OperandKind::Label => meaning.jump.is_some(),
        _ => true,
    };
    if meaning.irregular
        || !meaning.registers.is_empty()
        || !meaning.reads.is_empty()
        || !meaning.operands().all(is_matchable)
    {
        return None;
    }
    let effect = |op, operands: &[Expr]| Some((apply(Type::NONE, op, operands), Gives::Nothing));
    match (&meaning.results[..], &meaning.stores[..], meaning.jump, meaning.traps) {
        (&[(result, value)], [], None, false) => {
            meaning.normaliser.has_class(value.ty()).then_some((value, Gives::Value(result)))
        }
        (&[a, b], [], None, false) => [(a, b), (b, a)].into_iter().find_map(|(low, high)| {
            let pair = whole(&low.1, &high.1).or_else(|| whole_product(&low.1, &high.1))?;
            let has_two_results =
                matches!(meaning.normaliser.normalise(&pair)?, Apply(_, op, _) if op.has_two_results());
            has_two_results.then_some((pair, Gives::Pair(low.0, high.0)))
        }),
        ([], &[(value, address)], None, false) => effect(Op::Store, &[value, address]),
        ([], [], Some(Jump { condition: Some(condition), .. }), false) if matches!(role, Role::Branch { .. }) => {
            effect(Op::Branch, &[condition])
        }
        ([], [], None, true) => effect(Op::Trap, &[]),
        _ => None,
    }
}

/// An instruction that gives a whole product serves for the high word alone, as no rewrite can say.
fn high_word(meaning: &Meaning, expr: &Expr, gives: Gives) -> Option<(Expr, Gives)> {
    let Gives::Pair(_, high) = gives else { return None };
    match meaning.normaliser.normalise(expr)? {
        Apply(word, Op::UMulWide, factors) => Some((Apply(word, Op::UMulHigh, factors), Gives::Value(high))),
        Apply(word, Op::SMulWide, factors) => Some((Apply(word, Op::SMulHigh, factors), Gives::Value(high))),
        _ => None,
    }
}

/// An instruction that extends the bits of a narrow float also serves where the bits above them do not matter.
fn bare_bits(meaning: &Meaning, expr: &Expr) -> Option<Expr> {
    let Apply(ty, Op::ZExt | Op::SExt, &[Apply(bits, Op::Bitcast, float)]) = *expr else { return None };
    (!meaning.normaliser.has_class(bits)).then_some(Apply(ty, Op::Bitcast, float))
}

fn whole_product(low: &Expr, high: &Expr) -> Option<Expr> {
    let (Apply(ty, Op::Mul, factors), Apply(_, op, others)) = (*low, *high) else { return None };
    let op = [(Op::UMulHigh, Op::UMulWide), (Op::SMulHigh, Op::SMulWide)].into_iter().find(|pair| pair.0 == op)?.1;
    (factors == others).then_some(Apply(Type::int(ty.bits.checked_mul(2)?), op, factors))
}

impl Source<'_> {
    /// `variants` gets the rules that leave a part of the instruction unused.
    fn add_rules(&self, target: &Target, rules: &mut Vec<Rule>, variants: &mut Vec<Rule>) {
        let immediates = self.meaning.operands().filter(|(_, kind)| matches!(kind, OperandKind::Immediate(_)));
        let immediates: Vec<usize> = immediates.map(|(index, _)| usize::from(index)).collect();
        let mut found = self.rules(target, &[None; MAX_OPERANDS]);
        let choices = immediates.iter().filter_map(|&operand| Some((operand, self.few_values(target, operand)?)));
        let mut choices: Vec<(usize, Vec<i64>)> = if found.is_empty() { choices.collect() } else { Vec::new() };
        choices.sort_by_key(|(_, values)| values.len());
        // The shapes of two vectors may be two immediates.
        let (has_lanes, mut all) = (any(&self.expr, &|it| it.ty().is_vector()), vec![[None; MAX_OPERANDS]]);
        for (operand, values) in choices.iter().take(1 + usize::from(has_lanes)) {
            let with = |fixed: Fixed, value: i64| {
                std::array::from_fn(|index| if index == *operand { Some(value) } else { fixed[index] })
            };
            all = all.iter().flat_map(|&fixed| values.iter().map(move |&value| with(fixed, value))).collect();
            all.retain(|fixed| usable_forms(self.meaning.instruction).any(|form| accepts(target, form, fixed)));
            if found.is_empty() {
                found.extend(all.iter().flat_map(|fixed| self.rules(target, fixed)));
            }
        }
        found.retain(|rule| !has_lanes || node_count(&rule.pattern) <= MOST_NODES_ON_LANES);
        let general = found.len();
        let nodes = found.iter().map(|rule| node_count(&rule.pattern)).max();
        for subset in (1..1u32 << immediates.len()).filter(|_| !has_lanes) {
            let mut fixed = [None; MAX_OPERANDS];
            for (place, &operand) in immediates.iter().enumerate() {
                fixed[operand] = (subset >> place & 1 != 0).then_some(0);
            }
            if !usable_forms(self.meaning.instruction).any(|form| accepts(target, form, &fixed)) {
                continue;
            }
            for rule in self.rules(target, &fixed) {
                let is_simpler = match (rule.pattern, nodes) {
                    (Pattern::Node(..), Some(nodes)) => node_count(&rule.pattern) < nodes,
                    (Pattern::Node(..), None) => true,
                    _ => false,
                };
                if is_simpler && found.iter().all(|other| other.pattern != rule.pattern) {
                    found.push(rule);
                }
            }
        }
        variants.extend(found.drain(general..));
        rules.extend(found);
    }

    /// The kinds of the variables, with each choice of symbols for those immediates that take any address as it is.
    fn with_symbols(&self, target: &Target, kinds: &[VariableKind], expr: &Expr) -> Vec<Vec<VariableKind>> {
        let mut all = vec![kinds.to_vec()];
        for (index, kind) in self.meaning.operands() {
            let takes_address = |form: &Form| {
                let Accepts::Immediate(set) = form.accepts[usize::from(index)] else { return false };
                let is_bare = |&id: &RelocationId| target[id].modifier.is_none() && target[id].value.is_none();
                target[set].pc_relative.is_none() && target[set].relocations.iter().any(is_bare)
            };
            let is_computed = |expr: &Expr| {
                matches!(expr, Apply(..))
                    && self.meaning.normaliser.is_fixed(expr)
                    && expr.operand_mask() & bit(index) != 0
            };
            if kind == OperandKind::Immediate(target.word())
                && usable_forms(self.meaning.instruction).any(takes_address)
                && !any(expr, &is_computed)
            {
                for mut kinds in all.clone() {
                    kinds[usize::from(index)] = VariableKind::Symbol { align: 1 };
                    all.push(kinds);
                }
            }
        }
        all
    }

    fn few_values(&self, target: &Target, operand: usize) -> Option<Vec<i64>> {
        let mut values = Vec::new();
        for form in usable_forms(self.meaning.instruction) {
            let Accepts::Immediate(id) = *form.accepts.get(operand)? else { return None };
            let set = &target[id];
            let range = (set.min..=set.max).step_by(set.multiple_of.max(1) as usize);
            let members = set.table.iter().map(|entry| entry.0).take(MOST_ENUMERATED + 2);
            let range = range.take(if set.table.is_empty() { MOST_ENUMERATED + 2 } else { 0 });
            values.extend(members.chain(range).filter(|&value| set.encode(value).is_some()));
        }
        values.sort_unstable();
        values.dedup();
        (values.len() <= MOST_ENUMERATED).then_some(values)
    }

    fn rules(&self, target: &Target, fixed: &Fixed) -> Vec<Rule> {
        let normaliser = &self.meaning.normaliser;
        let fix = |expr: &Expr| {
            replace(expr, &|expr| match *expr {
                Expr::Operand(ty, index) => Some(constant(ty, (*fixed.get(usize::from(index))?)?)),
                _ => None,
            })
        };
        let Some(expr) = normaliser.normalise(&fix(&self.expr)) else { return Vec::new() };
        let mut needed = 0;
        let arguments = self.meaning.operands().map(|(index, kind)| match (kind, fixed[usize::from(index)]) {
            (OperandKind::Immediate(ty), Some(value)) => Argument::Immediate(constant(ty, value)),
            (OperandKind::Label, _) => Argument::Target,
            (OperandKind::Output(_) | OperandKind::EarlyOutput(_), _) => Argument::Variable(index),
            _ => {
                needed |= bit(index);
                Argument::Variable(index)
            }
        });
        let arguments: Vec<Argument> = arguments.collect();
        let guard = self.guard.map(|guard| normaliser.simplify(&fix(&guard)));
        if expr.operand_mask() != needed || matches!(guard, Some(Constant(_, 0))) {
            return Vec::new();
        }
        let kinds = self.meaning.variable_kinds();
        let mut patterns = Vec::new();
        for spelling in [without_shift_masks(&expr, false), without_shift_masks(&expr, true)] {
            for kinds in self.with_symbols(target, &kinds, &spelling) {
                let pattern = pattern(normaliser, &kinds, &spelling);
                patterns.extend(pattern.filter(|new| !matches!(new, Pattern::Value(..)) && !patterns.contains(new)));
            }
        }
        if let Expr::Operand(ty, variable) = expr
            && self.meaning.kind(variable) == Some(OperandKind::Literal(target.word()))
            && ty == target.word()
        {
            patterns.push(Pattern::Symbol { variable, align: 1 });
        }
        let steps = leak([Step { instruction: self.id, arguments: leak(arguments) }]);
        let (origin, gives) = (self.meaning.instruction.origin, self.gives);
        // A symbol stands for an absolute address, which code that may move cannot.
        let moves_code = |name| ["relocation-model-pic", "relocation-model-ropi"].contains(&name);
        let moving = target.features.iter().enumerate().filter(|(_, feature)| moves_code(feature.name));
        let none = tdl_tables::Features(moving.fold(0, |all, (index, _)| all | 1 << index));
        let requires =
            |pattern| if has_symbol(&pattern) { Requires { none, ..Requires::default() } } else { Requires::default() };
        patterns
            .into_iter()
            .map(|pattern| Rule { origin, requires: requires(pattern), goals: &[], pattern, guard, steps, gives })
            .collect()
    }
}

/// Compiled code never shifts by the width or more, so a mask that keeps every smaller amount changes nothing. Where
/// the mask is the very one that source code uses, the shift also does the work of an `and`: `keep_exact` keeps that.
fn without_shift_masks(expr: &Expr, keep_exact: bool) -> Expr {
    replace(expr, &|expr| {
        let Apply(ty, op @ (Op::Shl | Op::LShr | Op::AShr | Op::RotR), &[value, amount]) = *expr else { return None };
        let Apply(_, Op::And, &[bare, Constant(_, mask)]) = amount else { return None };
        let exact = i64::from(ty.bits) - 1;
        let amount = match keep_exact {
            _ if mask & exact != exact || !ty.bits.is_power_of_two() => return None,
            true if mask == exact || op == Op::RotR => apply(ty, Op::And, &[bare, constant(ty, exact)]),
            _ => bare,
        };
        Some(apply(ty, op, &[without_shift_masks(&value, keep_exact), amount]))
    })
}

/// Whether a form can encode the immediates that have values, as far as those decide it.
fn accepts(target: &Target, form: &Form, values: &[Option<i64>]) -> bool {
    let in_range = form.accepts.iter().zip(values).all(|pair| match pair {
        (&Accepts::Immediate(id), &Some(value)) => target[id].encode(value).is_some(),
        _ => true,
    });
    let value = |leaf: &Expr, _| match *leaf {
        Expr::Operand(_, index) => Some(i128::from((*values.get(usize::from(index))?)?) as u128),
        _ => None,
    };
    in_range && form.guard.is_none_or(|guard| guard.evaluate_with(&mut { value }) != Some(0))
}
