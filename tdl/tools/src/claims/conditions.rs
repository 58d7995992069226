//! The claims behind what loading finds by trying samples: which conditions and branches are each other's inverses,
//! which tests of the flags make a comparison needless, and which operands commute.

use super::forms::choose;
use super::obligation::{Case, Obligation, Subject};
use super::processor::{Operands, Processor};
use crate::formula::Term;
use tdl_language::{Kind, Site};
use tdl_tables::{ConditionId, FlagSetter, Instruction, InstructionId, Inverse, OperandKind, Role, Target, Type};

pub fn obligations(target: &'static Target) -> Vec<Obligation> {
    let mut all = Vec::new();
    let mut add = |site, origin, name: String, mut processor: Processor| {
        let case = Case::new(processor.claim(), format!("samples suggest that {name}, but that is false"));
        all.extend((!processor.is_unstated).then(|| Obligation {
            subject: Subject::Condition,
            origin,
            site,
            name,
            cases: vec![case],
            gap: None,
        }));
    };
    let nowhere = tdl_tables::Origin { file: "", line: 0 };
    for (id, condition) in (0..=u8::MAX).map(ConditionId).zip(target.conditions).filter(|it| it.0 < it.1.inverse) {
        let mut processor = Processor::new(target);
        let (holds, inverse) = (processor.holds(id), processor.holds(condition.inverse));
        let opposite = processor.terms.not(holds);
        processor.expect_value("it gives", Type::I1, opposite, inverse);
        let name = format!("`{}` is the inverse of `{}`", target[condition.inverse].name, condition.name);
        add(Site::Record(Kind::Condition, id.index()), nowhere, name, processor);
    }
    for (id, instruction) in (0..=u16::MAX).map(InstructionId).zip(target.instructions) {
        let (site, origin, name) = (Site::instruction(id), instruction.origin, instruction.name);
        if let Role::Branch { inverse: Inverse::Instruction(other), .. } = instruction.role {
            add(
                site,
                origin,
                format!("`{}` is the inverse of `{name}`", target[other].name),
                branches(target, instruction, &target[other]),
            );
        }
        if let Some(pair) = instruction.commutes.filter(|_| !instruction.writes.is_empty()) {
            add(site, origin, format!("the operands of `{name}` commute"), commutes(target, instruction, pair));
        }
        let setter = instruction.flag_setter.filter(|setter| setter.instruction == id && !setter.zero_tests.is_empty());
        if let Some(processor) = setter.and_then(|setter| zero_tests(target, setter)) {
            add(site, origin, format!("the flags of `{name}` compare its result with zero"), processor);
        }
    }
    all
}

/// Any operands that some form takes.
fn any_operands(processor: &mut Processor, instruction: &'static Instruction) -> Operands {
    let (target, mut operands, mut constants) = (processor.target, Operands::default(), Operands::default());
    for (at, operand) in instruction.operands.iter().enumerate().filter(|it| !it.1.kind.is_output()) {
        let ty = match operand.kind {
            OperandKind::Input(class) => target[class].ty,
            OperandKind::Immediate(ty) | OperandKind::Literal(ty) => ty,
            OperandKind::Condition => Type::I1,
            _ => target.word(),
        };
        operands[at] = Some(processor.input(operand.name.into(), ty));
        constants[at] = operands[at].filter(|_| matches!(operand.kind, OperandKind::Immediate(_)));
    }
    let (_, fits) = choose(processor, instruction, &instruction.forms.iter().collect::<Vec<_>>(), &constants);
    processor.assume(fits);
    operands
}

/// Its first result, if it has one.
fn run(processor: &mut Processor, instruction: &'static Instruction, operands: &Operands) -> Option<Term> {
    let addresses = (processor.code_address("here"), processor.code_address("next"));
    processor.execute(instruction, operands, addresses).into_iter().flatten().map(|output| output.1).next()
}

fn branches(target: &'static Target, branch: &'static Instruction, inverse: &'static Instruction) -> Processor {
    let mut processor = Processor::new(target);
    let operands = any_operands(&mut processor, branch);
    let [taken, actual] = [branch, inverse].map(|instruction| {
        run(&mut processor, instruction, &operands);
        processor.restart().jumped
    });
    let expected = processor.terms.not(taken);
    processor.expect_value("it gives", Type::I1, expected, actual);
    processor
}

/// Results commute by their structure, so only the flags are in question.
fn commutes(target: &'static Target, instruction: &'static Instruction, (a, b): (u8, u8)) -> Processor {
    let mut processor = Processor::new(target);
    let straight = any_operands(&mut processor, instruction);
    let mut crossed = straight;
    crossed.swap(a.into(), b.into());
    let [expected, actual] = [straight, crossed].map(|operands| {
        run(&mut processor, instruction, &operands);
        let flags: Vec<Term> = instruction.writes.iter().map(|flag| processor.read(flag)).collect();
        processor.restart();
        flags
    });
    for (flag, (expected, actual)) in instruction.writes.iter().zip(expected.into_iter().zip(actual)) {
        processor.expect_value(
            format!("`{}` ends as", target[flag].name),
            Type::int(target[flag].bits),
            expected,
            actual,
        );
    }
    processor
}

fn zero_tests(target: &'static Target, setter: FlagSetter) -> Option<Processor> {
    let (mut processor, instruction) = (Processor::new(target), &target[setter.instruction]);
    let operands = any_operands(&mut processor, instruction);
    let result = run(&mut processor, instruction, &operands)?;
    let actual: Vec<Term> = setter.zero_tests.iter().map(|test| processor.holds(test.1)).collect();
    processor.restart();
    let bits = processor.terms.bits(result);
    let (compare, left, right) = target.instructions.iter().find_map(|each| match each.role {
        Role::Compare { left, right } if target[each.operands[usize::from(left)].kind.class()?].ty.bits == bits => {
            Some((each, left, right))
        }
        _ => None,
    })?;
    let mut operands = Operands::default();
    (operands[usize::from(left)], operands[usize::from(right)]) =
        (Some(result), Some(processor.terms.constant(bits, 0)));
    run(&mut processor, compare, &operands);
    for (&(before, after), actual) in setter.zero_tests.iter().zip(actual) {
        let expected = processor.holds(before);
        processor.expect_value(format!("`{}` is", target[after].name), Type::I1, expected, actual);
    }
    Some(processor)
}
