//! A proof is only as good as its formula: each operation, as it is simplified and as it is printed, must be the one
//! that the compiler folds and the simulator runs.

use super::claim::{Claim, Outcome, Wording};
use super::easier::bitwise;
use super::operations::apply;
use super::sample::satisfying;
use super::smt::{Precision, Query};
use super::terms::{Term, Terms};
use std::io::Write;
use std::process::{Command, Stdio};
use tdl_language::derive::samples::{EDGES, edge, random};
use tdl_tables::{Op, Type, truncate};

/// Each operation with a value, the type of its result, and that of its operands.
fn signatures() -> Vec<(Op, Type, Type)> {
    let mut all = Vec::new();
    for &op in Op::ALL.iter().filter(|&&op| op < Op::Load) {
        for (narrow, wide) in [(16, 32), (32, 64), (64, 128)] {
            let (int, float) = (Type::int(narrow), Type::float(narrow));
            all.push(match op {
                Op::ZExt | Op::SExt => (op, Type::int(wide), int),
                Op::Trunc => (op, int, Type::int(wide)),
                Op::Bitcast | Op::SignedToFloat | Op::UnsignedToFloat => (op, float, int),
                Op::FloatToSigned | Op::FloatToUnsigned => (op, Type::I32, float),
                Op::FConvert => (op, Type::float(96 - narrow), float),
                Op::Split => (op, int, float),
                Op::Join => (op, Type::float(wide), int),
                _ if (Op::FOeq..=Op::FUno).contains(&op) => (op, Type::I1, float),
                _ if op.is_comparison() => (op, Type::I1, int),
                _ if op.has_two_results() => (op, Type::int(wide), int),
                _ if op >= Op::FAdd => (op, float, float),
                _ => (op, int, int),
            });
        }
    }
    all
}

/// Operands and the result, where that is one certain value.
fn example((op, ty, from): (Op, Type, Type), seed: u64) -> Option<([u128; 4], u128)> {
    let values = [0, 1, 2, 3].map(|place| match random(place, seed) {
        bits if op >= Op::ShlWide && op <= Op::AShrWide && place == 2 => bits % (2 * u128::from(from.bits)),
        bits if bits % 4 == 0 => truncate(from, bits >> 8),
        bits if bits % 4 == 1 => (bits >> 8) % 70,
        bits => edge(from, (bits >> 8) as usize % EDGES),
    });
    let result = tdl_tables::apply(op, ty, from, values)?;
    let is_nan = ty.float && tdl_tables::apply(Op::FUno, Type::I1, ty, [result, result, 0, 0]) == Some(1);
    let is_either_zero = matches!(op, Op::FMin | Op::FMax) && truncate(from, result << 1) == 0;
    (!is_nan && !is_either_zero).then_some((values, result))
}

#[test]
fn simplifying_keeps_the_value_of_each_operation() {
    let mut compared = 0;
    for signature @ (op, ty, from) in signatures() {
        for (seed, (values, expected)) in (0..60).filter_map(|seed| Some((seed, example(signature, seed)?))) {
            // Each operand in turn is unknown, with all that equal it.
            let (mut terms, unknown) = (Terms::default(), values[seed as usize % op.operand_count()]);
            let variable = terms.variable(from);
            let operand = |&value| if value == unknown { variable } else { terms.constant(from.bits, value) };
            let operands: Vec<Term> = values[..op.operand_count()].iter().map(operand).collect();
            let result = apply(&mut terms, op, ty, from, &operands);
            let is_right = terms.with(Op::Eq, result, expected);
            assert_eq!(satisfying(&terms, is_right, [unknown].into_iter()), [unknown], "{op:?} {from} {values:x?}");
            compared += 1;
        }
    }
    assert!(compared > 10_000);
}

#[test]
fn a_product_or_quotient_of_extended_values_keeps_its_value() {
    let extensions = [Op::ZExt, Op::SExt];
    let pairs = extensions.into_iter().flat_map(|first| extensions.map(|second| [first, second]));
    for (op, extensions) in
        pairs.flat_map(|pair| [Op::Mul, Op::UDiv, Op::SDiv, Op::URem, Op::SRem].map(|op| (op, pair)))
    {
        // One variable holds both operands, of four bits each.
        let (mut terms, half) = (Terms::default(), Type::int(4));
        let both = terms.variable(Type::I8);
        let operands = [0, 1].map(|at| {
            let narrow = terms.slice(both, 4 * at, 4);
            terms.resize(narrow, 8, extensions[usize::from(at)] == Op::SExt)
        });
        let result = apply(&mut terms, op, Type::I8, Type::I8, &operands);
        for value in 16..256 {
            let [a, b] = [0, 1].map(|at| {
                tdl_tables::apply(extensions[at], Type::I8, half, [value >> (4 * at) & 15, 0, 0, 0]).unwrap()
            });
            let is_right = terms.with(Op::Eq, result, tdl_tables::apply(op, Type::I8, Type::I8, [a, b, 0, 0]).unwrap());
            assert_eq!(satisfying(&terms, is_right, [value].into_iter()), [value], "{op:?} {extensions:?}");
        }
    }
}

#[test]
fn a_bit_of_a_row_of_shifts_is_that_of_its_value() {
    let mut compared = 0;
    for seed in 0..400 {
        let mut terms = Terms::default();
        let (x, n) = (terms.variable(Type::I16), terms.variable(Type::I16));
        let mut row = x;
        for step in 0..4 {
            let (choice, amount) = (random(seed, step) as usize, terms.with(Op::Add, n, random(seed, 9 + step) % 9));
            row = match [Op::Shl, Op::LShr, Op::AShr, Op::Xor, Op::SExt8][choice % 5] {
                Op::Xor => terms.binary(Op::Xor, row, x),
                op => apply(&mut terms, op, Type::I16, Type::I16, &[row, amount]),
            };
        }
        // It is claimed to be zero, so the bits that break the claim are those in which it differs.
        let (zero, given) = (terms.constant(16, 0), terms.truth(true));
        let agrees = terms.binary(Op::Eq, row, zero);
        let outcome = Outcome { wording: Wording::Event(""), expected: zero, actual: row, agrees };
        let Some(easier) = bitwise(&Claim::new(terms, given, Vec::new(), vec![outcome])) else { continue };
        let easier =
            easier.with(x, random(seed, 20)).with(n, random(seed, 21) % 12 * if seed % 9 == 0 { 64 } else { 1 });
        let value = easier.terms.value(easier.outcomes[0].actual).unwrap();
        let ones: Vec<u128> = (0..16).filter(|bit| value >> bit & 1 != 0).collect();
        assert_eq!(satisfying(&easier.terms, easier.broken, 0..256), ones, "seed {seed}");
        compared += 1;
    }
    assert!(compared > 300);
}

#[test]
fn the_solver_reads_each_operation_as_it_is_meant() {
    let (mut script, mut cases) = (String::new(), Vec::new());
    for signature @ (op, ty, from) in signatures().into_iter().filter(|it| it.2.bits == 32 || it.0 < Op::Select) {
        let mut terms = Terms::default();
        let mut any = terms.truth(false);
        let mut given = terms.truth(true);
        for (values, expected) in (0..8).filter_map(|seed| example(signature, seed)) {
            let operands: Vec<Term> = (0..op.operand_count()).map(|_| terms.variable(from)).collect();
            for (&operand, value) in operands.iter().zip(values) {
                let is_set = terms.with(Op::Eq, operand, value);
                given = terms.and(given, is_set);
            }
            let result = apply(&mut terms, op, ty, from, &operands);
            let is_right = terms.with(Op::Eq, result, expected);
            let is_wrong = terms.not(is_right);
            any = terms.or(any, is_wrong);
        }
        let broken = terms.and(given, any);
        script += &format!("(reset)\n{}(check-sat)\n", Query::new(&terms, broken, &[], Precision::Exact).script);
        cases.push(signature);
    }
    let Ok(mut solver) =
        Command::new("z3").args(["-T:300", "-in"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()
    else {
        assert!(std::env::var_os("TDLC_REQUIRE_TOOLS").is_none(), "z3 is not installed");
        return std::io::stderr().write_all(b"left out: a test of formulas, for want of z3\n").unwrap();
    };
    solver.stdin.take().unwrap().write_all(script.as_bytes()).unwrap();
    let answers = String::from_utf8(solver.wait_with_output().unwrap().stdout).unwrap();
    let wrong: Vec<_> = cases.iter().zip(answers.lines()).filter(|case| case.1 != "unsat").collect();
    assert!(wrong.is_empty() && answers.lines().count() == cases.len(), "{wrong:?}");
}
