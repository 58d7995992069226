//! Finds out what each condition means after an instruction that sets flags, by evaluating the flag formulas.
//!
//! The second value that an instruction compares may be a whole subtree, such as a shifted register. Putting one
//! variable in its place leaves formulas over two values, which are tried on every pair of edge values. A flag that
//! still depends on anything else, or that the instruction leaves alone, decides nothing.

use super::conditions::{Flags, decided};
use super::meaning::{Meaning, same_operands, shape};
use super::samples::{self, Answers};
use super::tree::{any, apply, bit, constant, leak, replace, walk};
use tdl_tables::{ConditionId, Effects, Expr, FlagSetter, InstructionId, Op, OperandKind, Reg, Target, Type};

/// The variables that stand for the two values, beyond any real operand.
const LEFT: u8 = 30;
const RIGHT: u8 = 31;

/// A predicate that a condition equals after an instruction.
#[derive(Clone, Copy)]
pub struct Test {
    /// An `i1` over the instruction's operands.
    pub predicate: Expr,
    /// The values of immediates for which that is so.
    pub guard: Option<Expr>,
    pub condition: ConditionId,
}

/// What an instruction that only sets flags can tell.
pub struct Comparison {
    pub left: Expr,
    pub right: Expr,
    pub tests: Vec<Test>,
    /// Whether the tests include every order of two integers.
    pub orders_integers: bool,
    /// The answers of the conditions that it decides.
    conditions: Vec<(ConditionId, Answers)>,
}

/// Remembers answers, since a family of instructions shares its formulas and every instruction its predicates.
#[derive(Default)]
pub struct Analyser {
    known: Vec<(Expr, Option<Answers>)>,
}

impl Analyser {
    pub fn comparison(&mut self, target: &Target, meaning: &Meaning) -> Option<Comparison> {
        let plain = |(_, kind)| matches!(kind, OperandKind::Input(_) | OperandKind::Immediate(_));
        let only_reads = !meaning.irregular
            && meaning.registers.is_empty()
            && Effects { loads: false, ..meaning.effects } == Effects::default();
        if !only_reads || meaning.flags.is_empty() || !meaning.operands().all(plain) {
            return None;
        }
        let all = meaning.operands().fold(0, |mask, (index, _)| mask | bit(index));
        // The first value is a register, or else its low bits or what lies in memory.
        let mut lefts: Vec<Expr> = meaning
            .operands()
            .filter_map(|(index, kind)| Some(Expr::Operand(target[kind.class()?].ty, index)))
            .collect();
        for (_, formula) in &meaning.flags {
            walk(formula, &mut |expr| {
                let is_value = matches!(
                    expr,
                    Expr::Apply(_, Op::Load, _) | Expr::Apply(Type::I8 | Type::I16, Op::Trunc, [Expr::Operand(..)])
                );
                lefts.extend((is_value && !lefts.contains(expr)).then_some(*expr));
            });
        }
        lefts.sort_by_key(|left| left.operand_mask().trailing_zeros());
        lefts.into_iter().find_map(|left| {
            let others = all & !left.operand_mask();
            let mut rights = if others == 0 { vec![constant(left.ty(), 0)] } else { Vec::new() };
            for (_, formula) in meaning.flags.iter().filter(|_| others != 0) {
                walk(formula, &mut |expr| {
                    if expr.ty() == left.ty() && expr.operand_mask() == others && !rights.contains(expr) {
                        rights.push(*expr);
                    }
                });
            }
            rights.into_iter().find_map(|right| self.between(target, meaning, left, right))
        })
    }

    fn answers(&mut self, predicate: &Expr) -> Option<Answers> {
        if let Some(known) = self.known.iter().find(|known| known.0 == *predicate) {
            return known.1;
        }
        let answers = samples::predicate(predicate, &|index| usize::from(index == RIGHT));
        self.known.push((*predicate, answers));
        answers
    }

    fn between(&mut self, target: &Target, meaning: &Meaning, left: Expr, right: Expr) -> Option<Comparison> {
        // Floats of every width are ordered alike, and only some widths can be evaluated.
        let ty = if left.ty().float { Type::F64 } else { left.ty() };
        let only_zero = matches!(right, Expr::Constant(..));
        let (a, b) = (Expr::Operand(ty, LEFT), if only_zero { constant(ty, 0) } else { Expr::Operand(ty, RIGHT) });
        let is_foreign = |expr: &Expr| match *expr {
            Expr::Operand(_, index) => index < LEFT,
            Expr::Constant(own, _) | Expr::Apply(own, ..) => own.float && own != ty,
            _ => true,
        };
        let mut flags = Flags::new();
        for &(flag, formula) in &meaning.flags {
            let formula = replace(&formula, &|expr| (*expr == left).then_some(a).or((*expr == right).then_some(b)));
            if !any(&formula, &is_foreign) {
                flags.extend(self.answers(&formula).map(|answers| (flag, answers)));
            }
        }
        let conditions = decided(target, &flags);

        let mut tests = Vec::new();
        let mut find = |op: Op, sides: &dyn Fn(Expr, Expr) -> [Expr; 2], guarded: bool| {
            let wanted = self.answers(&apply(Type::I1, op, &sides(a, b)))?;
            let cared = if guarded { self.answers(&is_negatable(b))? } else { Answers::MAX };
            let found = conditions.iter().find(|(_, answers)| (answers ^ wanted) & cared == 0)?;
            (wanted != 0 && wanted != Answers::MAX).then(|| {
                let (predicate, guard) =
                    (apply(Type::I1, op, &sides(left, right)), guarded.then(|| is_negatable(right)));
                tests.push(Test { predicate, guard, condition: found.0 });
            })
        };
        let orders = if ty.float { Op::FOeq..=Op::FUno } else { Op::Eq..=Op::Sle };
        let orders = Op::ALL.iter().copied().filter(|op| orders.contains(op));
        let missing = orders.clone().filter(|&op| find(op, &|a, b| [a, b], false).is_none()).count();
        let orders_integers = !ty.float && missing == 0;
        if !ty.float && !orders_integers && !only_zero {
            let zero = constant(ty, 0);
            for op in orders {
                let is_equality = matches!(op, Op::Eq | Op::Ne);
                if is_equality || meaning.normaliser.is_fixed(&right) {
                    find(op, &|a, b| [a, apply(ty, Op::Sub, &[zero, b])], !is_equality);
                }
                for combine in [Op::Add, Op::And, Op::Xor].into_iter().filter(|_| is_equality) {
                    find(op, &|a, b| [apply(ty, combine, &[a, b]), zero], false);
                }
            }
        }
        (!tests.is_empty()).then_some(Comparison { left, right, tests, orders_integers, conditions })
    }
}

/// Adding a number carries and overflows as subtracting its negation does, unless it is its own negation.
fn is_negatable(number: Expr) -> Expr {
    let negated = apply(number.ty(), Op::Sub, &[constant(number.ty(), 0), number]);
    apply(Type::I1, Op::Ne, &[number, negated])
}

impl Comparison {
    /// Each condition's answers for a negative, a zero and a positive value compared with zero, if the sign decides.
    fn against_zero(&self) -> Vec<(ConditionId, [bool; 3])> {
        let ty = self.left.ty();
        let by_sign = |answers: Answers| {
            let mut seen = [None; 3];
            // The first samples pair each edge with zero.
            for sample in 0..samples::EDGES {
                let answer = answers >> sample & 1 != 0;
                if *seen[sign(ty, samples::value(ty, 0, sample))].get_or_insert(answer) != answer {
                    return None;
                }
            }
            Some([seen[0]?, seen[1]?, seen[2]?]).filter(|seen| seen.contains(&true) && seen.contains(&false))
        };
        self.conditions.iter().filter_map(|&(id, answers)| Some((id, by_sign(answers)?))).collect()
    }
}

fn sign(ty: Type, value: u128) -> usize {
    if value >> (ty.bits - 1) != 0 { 0 } else { 1 + usize::from(value != 0) }
}

/// Whether `plain` gives the results of `setter`, from the same operands, without setting flags.
pub fn is_twin(target: &Target, plain: &Meaning, setter: &Meaning) -> bool {
    plain.canonical == setter.canonical
        && plain.flags.is_empty()
        && plain.only_computes()
        && same_operands(target, plain, setter)
}

/// For each instruction, the one that computes the same and sets flags.
pub fn flag_setters(target: &Target, meanings: &[Meaning], found: &[Option<Comparison>]) -> Vec<Option<FlagSetter>> {
    let mut setters = vec![None; meanings.len()];
    for (index, setter) in meanings.iter().enumerate() {
        let &[(_, result)] = &setter.results[..] else { continue };
        if setter.flags.is_empty() || !setter.only_computes() {
            continue;
        }
        let compare = found.iter().flatten().find(|found| found.orders_integers && found.left.ty() == result.ty());
        let zero_tests = compare.and_then(|compare| zero_tests(target, setter, &result, compare)).unwrap_or_default();
        let same_as = meanings.iter().position(|other| other.only_sets_flags() && same_flags(target, setter, other));
        let facts = FlagSetter {
            instruction: InstructionId(index as u16),
            zero_tests: leak(zero_tests),
            same_as: same_as.map(|other| InstructionId(other as u16)),
        };
        setters[index] = Some(facts);
        for (twin, _) in meanings.iter().enumerate().filter(|(_, plain)| is_twin(target, plain, setter)) {
            setters[twin].get_or_insert(facts);
        }
    }
    setters
}

/// The place of each operand among those that are not outputs.
pub fn source_places(meaning: &Meaning) -> impl Fn(u8) -> usize + use<> {
    let sources = meaning.sources().fold(0, |mask, (index, _)| mask | bit(index));
    move |index| (sources & bit(index).wrapping_sub(1)).count_ones() as usize
}

fn zero_tests(
    target: &Target,
    setter: &Meaning,
    result: &Expr,
    compare: &Comparison,
) -> Option<Vec<(ConditionId, ConditionId)>> {
    let place = source_places(setter);
    let mut signs: [Answers; 3] = [0; 3];
    for sample in 0..samples::SAMPLES {
        signs[sign(result.ty(), samples::evaluate(result, sample, &place)?)] |= 1 << sample;
    }
    if signs[1] == 0 {
        // Without a sample that gives zero, "never" would pass for "equal".
        return None;
    }
    // Only a flag that follows the result's sign is of use, and most others show that they do not within a few samples.
    let flag = |&(flag, formula): &(Reg, Expr)| {
        let mut seen = [None; 3];
        let answers = samples::answers(|sample| {
            let answer = samples::evaluate(&formula, sample, &place)? != 0;
            let sign = signs.iter().position(|among| among >> sample & 1 != 0)?;
            (*seen[sign].get_or_insert(answer) == answer).then_some(answer)
        });
        Some((flag, answers?))
    };
    let after = decided(target, &setter.flags.iter().filter_map(flag).collect());
    let pairs = compare.against_zero().into_iter().filter_map(|(before, by_sign)| {
        let wanted = signs.iter().zip(by_sign).filter(|pair| pair.1).fold(0, |all, pair| all | pair.0);
        let agreeing = after.iter().filter(|(_, answers)| *answers == wanted && wanted != 0 && !wanted != 0);
        Some((before, agreeing.min_by_key(|(id, _)| (target[*id].reads.len(), *id != before))?.0))
    });
    Some(pairs.collect())
}

fn same_flags(target: &Target, setter: &Meaning, other: &Meaning) -> bool {
    let shapes = |meaning: &Meaning| meaning.sources().map(|(_, kind)| shape(target, kind));
    let place = source_places(setter);
    setter.writes == other.writes
        && shapes(setter).eq(shapes(other))
        && setter.flags.iter().all(|(flag, formula)| {
            other.flags.iter().any(|theirs| theirs.0 == *flag && same_renumbered(formula, &theirs.1, &place))
        })
}

fn same_renumbered(a: &Expr, b: &Expr, place: &impl Fn(u8) -> usize) -> bool {
    match (*a, *b) {
        (Expr::Operand(ty, index), _) => Expr::Operand(ty, place(index) as u8) == *b,
        (Expr::Apply(ty, op, a), Expr::Apply(other_ty, other_op, b)) => {
            (ty, op) == (other_ty, other_op) && a.iter().zip(b).all(|(a, b)| same_renumbered(a, b, place))
        }
        _ => a == b,
    }
}
