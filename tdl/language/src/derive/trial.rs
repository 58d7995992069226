//! Tests a rule by running the meanings of its steps, and comparing the outcome with its pattern.
//!
//! A written rule is a claim that nothing else checks, and a wrong one is wrong code. Trying it on edge and random
//! values is no proof, but finds a swapped operand or a wrong condition at once.

use super::conditions;
use super::normalise::{Normaliser, Types};
use super::pattern::pattern;
use super::rules::accepts;
use super::samples::{EDGES, edge, random};
use super::tree::{leak, walk};
use tdl_tables::{
    Accepts, Argument, ConditionId, Expr, Gives, How, Lowering, MAX_VARIABLES, ModifierId, Op, OperandKind, Pattern,
    Reg, Rule, Signature, Statement, Step, Target, Type, apply, truncate,
};

const TRIALS: u64 = 600;

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// The steps agreed with the pattern on every value tried.
    Holds,
    /// No values could be tried: the rule needs its own address, an effect that meanings do not state, or rare constants.
    Untested,
    /// A counter-example, in words.
    Fails(String),
}

pub fn try_rule(target: &Target, rule: &Rule) -> Verdict {
    try_rule_times(target, rule, TRIALS)
}

pub fn try_rule_times(target: &Target, rule: &Rule, trials: u64) -> Verdict {
    try_pattern(target, &rule.pattern, trials, |trial| trial.run(rule))
}

/// Tests a rewrite against the operation that it replaces. A libcall is untested.
pub fn try_lowering(target: &Target, lowering: &Lowering) -> Verdict {
    let (How::Rewrite(results), Signature { op, result, operand }) = (lowering.how, lowering.signature) else {
        return Verdict::Untested;
    };
    let types = Types::of(target);
    let normaliser = Normaliser::new(&types, 0);
    let results: Option<Vec<Pattern>> = results.iter().map(|result| pattern(&normaliser, &[], result)).collect();
    let Some(results) = results else { return Verdict::Untested };
    let type_at = |place| if op == Op::Select && place == 0 { types.boolean } else { operand };
    let operands: Vec<_> = (0..op.operand_count() as u8).map(|place| Pattern::Value(type_at(place), place)).collect();
    let whole = Pattern::Node(result, op, leak(operands));
    try_pattern(target, &whole, TRIALS, |trial| {
        let both = trial.pattern(&whole)?;
        let expected = [both, both.wrapping_shr(result.bits.into())].map(|word| comparable(result, word));
        // A part that is undefined where the operation is not leaves a result missing.
        let actual = results.iter().filter_map(|each| Some(comparable(result, trial.pattern(each)?)));
        Some((expected[..1 + usize::from(op.has_two_results())].to_vec(), actual.collect()))
    })
}

/// `run` gives what a pattern asks for and what is done instead, once its variables have values.
fn try_pattern(
    target: &Target,
    pattern: &Pattern,
    trials: u64,
    run: impl Fn(&mut Trial) -> Option<Outcomes>,
) -> Verdict {
    let mut verdict = Verdict::Untested;
    for seed in 0..trials {
        let mut trial =
            Trial { target, seed, variables: [None; MAX_VARIABLES], written: Vec::new(), effects: Vec::new() };
        trial.bind(pattern, false);
        let given = trial.variables;
        let Some((expected, actual)) = run(&mut trial) else { continue };
        if expected != actual {
            let values = given.iter().enumerate().filter_map(|(index, value)| {
                value.map(|(ty, bits)| format!("variable {index} = {:#x}", truncate(ty, bits)))
            });
            let values = values.collect::<Vec<_>>().join(", ");
            let [actual, expected] = [actual, expected].map(|outcomes| in_words(&outcomes));
            let given = if values.is_empty() { values } else { format!("with {values}, ") };
            return Verdict::Fails(format!("{given}it gives {actual} instead of {expected}"));
        }
        verdict = Verdict::Holds;
    }
    verdict
}

type Outcomes = (Vec<Outcome>, Vec<Outcome>);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Value(u128),
    Store { address: u128, bytes: u32, value: u128 },
    Jump,
    Trap,
}

fn in_words(outcomes: &[Outcome]) -> String {
    let words = outcomes.iter().map(|outcome| match *outcome {
        Outcome::Value(value) => format!("{value:#x}"),
        Outcome::Store { address, bytes, value } => format!("a {bytes}-byte store of {value:#x} at {address:#x}"),
        Outcome::Jump => "a jump".into(),
        Outcome::Trap => "a trap".into(),
    });
    if outcomes.is_empty() { "no effect".into() } else { words.collect::<Vec<_>>().join(" and ") }
}

/// Each method gives `None` if the trial says nothing: the rule does not apply, or its result is not defined.
struct Trial<'a> {
    target: &'a Target,
    seed: u64,
    /// Bits beyond a variable's type are those that a wider view of its register would see.
    variables: [Option<(Type, u128)>; MAX_VARIABLES],
    /// Units that steps have written, latest last.
    written: Vec<(Reg, u128)>,
    effects: Vec<Outcome>,
}

/// All NaNs count as one.
fn comparable(ty: Type, bits: u128) -> Outcome {
    let bits = truncate(ty, bits);
    Outcome::Value(if ty.float && apply(Op::FUno, Type::I1, ty, [bits, bits, 0, 0]) == Some(1) {
        u128::MAX
    } else {
        bits
    })
}

impl Trial<'_> {
    fn choose(&self, ty: Type, variable: u8) -> u128 {
        // Now and then all variables are equal.
        let stream = if self.seed.is_multiple_of(8) { 0 } else { u64::from(variable) };
        let (choice, bits) = (random(stream, self.seed * 2) as usize, random(stream, self.seed * 2 + 1));
        let place = (choice >> 8) % usize::from(ty.bits.max(1));
        match choice % 8 {
            0..=2 => edge(ty, (choice >> 8) % EDGES),
            _ if ty.float => bits,
            3 => bits % 40,
            4 => (bits % 256) << place,
            5 => (1u128 << place).wrapping_sub(bits % 2) ^ (bits >> 8 & 1).wrapping_neg(),
            6 => (bits & ((1 << place) - 1)) ^ (bits >> 127).wrapping_neg(),
            _ => bits,
        }
    }

    fn set(&mut self, variable: u8, ty: Type, value: u128, clears_rest: bool) {
        let rest = if clears_rest { 0 } else { random(99, self.seed) & !truncate(ty, u128::MAX) };
        if let Some(slot) = self.variables.get_mut(usize::from(variable)) {
            *slot = Some((ty, truncate(ty, value) | rest));
        }
    }

    fn get(&self, variable: u8) -> Option<u128> {
        Some((*self.variables.get(usize::from(variable))?)?.1)
    }

    fn bind(&mut self, pattern: &Pattern, is_boolean: bool) {
        match *pattern {
            Pattern::Value(ty, variable) => {
                self.set(
                    variable,
                    ty,
                    if is_boolean { random(7, self.seed) & 1 } else { self.choose(ty, variable) },
                    false,
                );
            }
            Pattern::Immediate(expr) => walk(&expr, &mut |expr| {
                if let Expr::Operand(ty, variable) = *expr {
                    self.set(variable, ty, self.choose(ty, variable), true);
                }
            }),
            Pattern::Condition(variable) => {
                // One without an inverse is never bound.
                let conditions = self.target.conditions.iter().enumerate();
                let usable: Vec<_> = conditions.filter(|(index, each)| each.inverse.index() != *index).collect();
                if let Some((index, _)) = usable.get(random(8, self.seed) as usize % usable.len().max(1)) {
                    self.set(variable, Type::I8, *index as u128, true);
                }
            }
            Pattern::Node(_, op, operands) => {
                for (place, operand) in operands.iter().enumerate() {
                    self.bind(operand, place == 0 && matches!(op, Op::Select | Op::Branch));
                }
            }
            Pattern::Symbol { variable, align } => {
                let word = self.target.word();
                self.set(variable, word, self.choose(word, variable) & !u128::from(align.max(1) - 1), true);
            }
            Pattern::Constant(..) => {}
        }
    }

    /// What the pattern asks for, and what the steps do.
    fn run(&mut self, rule: &Rule) -> Option<Outcomes> {
        if rule.guard.is_some_and(|guard| self.constant(&guard) != Some(1)) {
            return None;
        }
        let ty = match rule.pattern {
            // The bits above those of a narrower float are arbitrary.
            Pattern::Node(ty, Op::Bitcast, [from]) => Type { bits: ty.bits.min(self.type_of(from).bits), ..ty },
            _ => self.type_of(&rule.pattern),
        };
        let expected = match rule.pattern {
            Pattern::Node(_, Op::Trap, _) => vec![Outcome::Trap],
            Pattern::Node(_, Op::Branch, [taken]) => {
                Vec::from_iter((self.pattern(taken)? != 0).then_some(Outcome::Jump))
            }
            Pattern::Node(_, op, [value, address]) if op.is_store() => {
                let bytes = op.access_bytes(self.type_of(value));
                let value = truncate(Type::int(bytes as u8 * 8), self.pattern(value)?);
                vec![Outcome::Store { address: self.pattern(address)?, bytes, value }]
            }
            Pattern::Node(_, op, _) if op.has_two_results() => vec![Outcome::Value(self.pattern(&rule.pattern)?)],
            _ => vec![comparable(ty, self.pattern(&rule.pattern)?)],
        };
        for step in rule.steps {
            self.step(step)?;
        }
        let result = match rule.gives {
            Gives::Nothing => None,
            Gives::Value(result) => Some(comparable(ty, self.get(result)?)),
            Gives::Pair(low, high) => Some(Outcome::Value(
                truncate(ty, self.get(low)?) | truncate(ty, self.get(high)?).wrapping_shl(ty.bits.into()),
            )),
            Gives::Condition(condition) => Some(Outcome::Value(self.holds(condition)?)),
        };
        Some((expected, self.effects.iter().copied().chain(result).collect()))
    }

    fn type_of(&self, pattern: &Pattern) -> Type {
        match *pattern {
            Pattern::Value(ty, _) | Pattern::Constant(ty, _) | Pattern::Node(ty, ..) => ty,
            Pattern::Immediate(expr) => expr.ty(),
            Pattern::Symbol { .. } => self.target.word(),
            Pattern::Condition(_) => Types::of(self.target).boolean,
        }
    }

    fn constant(&self, expr: &Expr) -> Option<u128> {
        expr.evaluate_with(&mut |leaf, _| {
            if let Expr::Operand(_, variable) = *leaf { self.get(variable) } else { None }
        })
    }

    fn pattern(&self, pattern: &Pattern) -> Option<u128> {
        let (ty, op, operands) = match *pattern {
            Pattern::Value(ty, variable) => return Some(truncate(ty, self.get(variable)?)),
            Pattern::Constant(ty, value) => return Some(truncate(ty, i128::from(value) as u128)),
            Pattern::Immediate(expr) => return self.constant(&expr),
            Pattern::Symbol { variable, .. } => return self.get(variable),
            Pattern::Condition(variable) => return self.holds(ConditionId(self.get(variable)? as u8)),
            Pattern::Node(ty, op, operands) => (ty, op, operands),
        };
        let mut values = [0; 4];
        for (value, operand) in values.iter_mut().zip(operands) {
            *value = self.pattern(operand)?;
        }
        let from = self.type_of(operands.first()?);
        if op.is_load() {
            let loaded = Type::int(op.access_bytes(ty) as u8 * 8);
            let extension = if matches!(op, Op::LoadS8 | Op::LoadS16 | Op::LoadS32) { Op::SExt } else { Op::ZExt };
            return apply(extension, ty, loaded, [self.load(loaded, values[0]), 0, 0, 0]);
        }
        let result = if op.has_two_results() { Type::int(ty.bits.checked_mul(2)?) } else { ty };
        apply(op, result, from, values).filter(|&value| is_defined(op, ty, from, values, value))
    }

    fn load(&self, ty: Type, address: u128) -> u128 {
        let byte = |offset: u32| random(address.wrapping_add(offset.into()) as u64, self.seed) & 0xff;
        let place = |offset: u32| if self.target.big_endian { ty.bytes() - 1 - offset } else { offset };
        (0..ty.bytes()).fold(0, |value, offset| value | byte(offset) << (8 * place(offset)))
    }

    fn register(&self, register: Reg) -> Option<u128> {
        if let Some(value) = self.target[register].constant {
            return Some(i128::from(value) as u128);
        }
        conditions::read(self.target, register, &|unit| {
            let latest = self.written.iter().rfind(|written| written.0 == unit);
            Some(latest.map_or_else(|| random(256 + u64::from(unit.0), self.seed), |written| written.1))
        })
    }

    fn set_register(&mut self, register: Reg, mut value: u128) {
        self.written.push((register, value));
        for &part in self.target[register].parts {
            self.set_register(part, value);
            value = value.checked_shr(self.target[part].bits.into()).unwrap_or(0);
        }
    }

    fn holds(&self, condition: ConditionId) -> Option<u128> {
        self.evaluate(&self.target[condition].holds, &[])
    }

    fn evaluate(&self, expr: &Expr, operands: &[Option<u128>]) -> Option<u128> {
        expr.evaluate_with(&mut |leaf, address| match *leaf {
            Expr::Operand(_, index) => *operands.get(usize::from(index))?,
            Expr::Register(_, register) => self.register(register),
            Expr::Apply(ty, ..) => Some(self.load(ty, address)),
            _ => None,
        })
    }

    /// What the linker puts in an operand, unless that depends on where the instruction is.
    fn relocated(&self, step: &Step, operand: usize, variable: u8, modifier: ModifierId) -> Option<u128> {
        let sets = self.target[step.instruction].forms.iter().filter_map(|form| match form.accepts[operand] {
            Accepts::Immediate(set) => Some(self.target[set].relocations),
            _ => None,
        });
        let relocation = sets.flatten().map(|&id| &self.target[id]).find(|each| each.modifier == Some(modifier))?;
        self.evaluate(&relocation.value?, &[self.get(variable), None])
    }

    fn step(&mut self, step: &Step) -> Option<()> {
        let instruction = &self.target[step.instruction];
        let (mut operands, mut immediates) = (Vec::new(), Vec::new());
        for (place, (argument, operand)) in step.arguments.iter().zip(instruction.operands).enumerate() {
            let value = match *argument {
                Argument::Variable(variable) if operand.kind == OperandKind::Condition => {
                    self.holds(ConditionId(self.get(variable)? as u8))
                }
                Argument::Variable(variable) => self.get(variable),
                Argument::Register(register) => self.register(register),
                Argument::Immediate(expr) => self.constant(&expr),
                Argument::Condition(condition) => self.holds(condition),
                Argument::Inverted(variable) => Some(self.holds(ConditionId(self.get(variable)? as u8))? ^ 1),
                Argument::Target => Some(0),
                Argument::Modified(variable, modifier) => Some(self.relocated(step, place, variable, modifier)?),
            };
            immediates.push(if let OperandKind::Immediate(ty) = operand.kind {
                Some(ty.wrap(value? as i64))
            } else {
                None
            });
            operands.push(value);
        }
        let form = instruction.forms.iter().find(|form| accepts(self.target, form, &immediates))?;
        let mut assignments = Vec::new();
        self.execute(instruction.meaning, &operands, &mut assignments)?;
        for unit in (form.clobbers - instruction.writes).iter() {
            self.set_register(unit, random(512 + self.written.len() as u64, self.seed));
        }
        for (statement, value) in assignments {
            match statement {
                Statement::SetOperand(operand, _) => {
                    let operand = usize::from(operand);
                    match (*step.arguments.get(operand)?, instruction.operands[operand].kind) {
                        (Argument::Register(register), _) => self.set_register(register, value),
                        (
                            Argument::Variable(variable),
                            OperandKind::Output(class) | OperandKind::EarlyOutput(class),
                        ) => {
                            self.set(variable, self.target[class].ty, value, self.target[class].clears_rest);
                        }
                        _ => return None,
                    }
                }
                Statement::SetRegister(register, _) => self.set_register(register, value),
                _ => {}
            }
        }
        Some(())
    }

    /// Statements act at once, so assignments are only collected here.
    fn execute(
        &mut self,
        body: &[Statement],
        operands: &[Option<u128>],
        assignments: &mut Vec<(Statement, u128)>,
    ) -> Option<()> {
        for &statement in body {
            match statement {
                Statement::SetOperand(_, value) | Statement::SetRegister(_, value) => {
                    assignments.push((statement, self.evaluate(&value, operands)?));
                }
                Statement::Store { address, value } => self.effects.push(Outcome::Store {
                    address: self.evaluate(&address, operands)?,
                    bytes: value.ty().bytes(),
                    value: self.evaluate(&value, operands)?,
                }),
                // Of two branches to the rule's one target, the first that is taken ends it.
                Statement::Jump(_) if self.effects.contains(&Outcome::Jump) => {}
                Statement::Jump(_) => self.effects.push(Outcome::Jump),
                Statement::Trap => self.effects.push(Outcome::Trap),
                Statement::If(condition, body) if self.evaluate(&condition, operands)? != 0 => {
                    self.execute(body, operands, assignments)?;
                }
                Statement::If(..) => {}
                Statement::LoadList { .. } | Statement::StoreList { .. } | Statement::Opaque => return None,
            }
        }
        Some(())
    }
}

/// Whether compiled code may depend on this result.
fn is_defined(op: Op, ty: Type, from: Type, [a, b, c, _]: [u128; 4], result: u128) -> bool {
    let (bits, ones) = (u128::from(ty.bits), truncate(ty, u128::MAX));
    match op {
        Op::Shl | Op::LShr | Op::AShr => b < bits,
        Op::ShlWide | Op::LShrWide | Op::AShrWide => c < 2 * bits,
        Op::SDiv | Op::SRem => (a, b) != (ones / 2 + 1, ones),
        Op::FloatToSigned | Op::FloatToUnsigned => {
            let exact = apply(Op::FloatToSigned, Type::I128, from, [a, 0, 0, 0]);
            let extension = if op == Op::FloatToSigned { Op::SExt } else { Op::ZExt };
            apply(Op::FOrd, Type::I1, from, [a, a, 0, 0]) == Some(1)
                && exact == apply(extension, Type::I128, ty, [result, 0, 0, 0])
        }
        _ => true,
    }
}
