//! Proves the builder's simplifications where they are: small trees go through it, and a solver must find no operands
//! for which a tree and what it became differ. `TDLC_SEED` and `TDLC_PROOFS` make for a longer run.

use crate::ir::lir::{Function, Kind, Value};
use crate::model::{Builder, Model};
use std::io::Write;
use std::process::{Command, Stdio};
use tdl_tables::{Expr, Features, Goal, Op, Reg, Subtarget, Type};
use tdl_tools::{Answer, Obligation, Query, Trial, Verdict};

/// So many trees are tried on samples for each that goes to the solver.
const TRIED_FOR_EACH_PROOF: u64 = 50;

fn tree(random: &mut fastrand::Rng, ty: Type, depth: u32) -> Expr {
    use Op::*;
    let top = i64::from(ty.bits) - 1;
    let constants = [0, 1, -1, 2, 8, 16, 24, top, top - 7, top - 15, 0xff, 0xffff, -256, 1 << top, !(-1 << top)];
    if depth == 0 || random.u8(..8) == 0 {
        return if random.bool() {
            Expr::Operand(ty, random.u8(..2) + 2 * u8::from(ty == Type::I64))
        } else {
            Expr::Constant(ty, ty.wrap(constants[random.usize(..constants.len())]))
        };
    }
    let other = if ty == Type::I32 { Type::I64 } else { Type::I32 };
    let (op, from) = match random.u8(..12) {
        0 => ([SExt8, SExt16, Abs, Clz, Popcount][random.usize(..5)], ty),
        1 => (
            if ty == Type::I32 {
                Trunc
            } else if random.bool() {
                ZExt
            } else {
                SExt
            },
            other,
        ),
        2 => (Select, ty),
        3 | 4 if ty == Type::I32 => return comparison(random, depth),
        5 => ([Mul, UDiv, SDiv, URem, SRem, UMulHigh, SMulHigh, RotR, UMin, UMax, SMin, SMax][random.usize(..12)], ty),
        _ => ([Add, Sub, And, And, Or, Xor, Shl, LShr, AShr][random.usize(..9)], ty),
    };
    let operands = (0..op.operand_count()).map(|place| match (op, place) {
        (Select, 0) => comparison(random, depth - 1),
        (_, 1) if random.u8(..4) != 0 => tree(random, from, 0),
        _ => tree(random, from, depth - 1),
    });
    Expr::Apply(ty, op, operands.collect::<Vec<_>>().leak())
}

fn comparison(random: &mut fastrand::Rng, depth: u32) -> Expr {
    let (op, ty) =
        (Op::ALL[random.usize(Op::Eq as usize..=Op::Sle as usize)], if random.bool() { Type::I32 } else { Type::I64 });
    Expr::Apply(Type::I32, op, vec![tree(random, ty, depth.saturating_sub(1)), tree(random, ty, 0)].leak())
}

fn build(builder: &mut Builder, operands: &[Value], expr: &Expr) -> Value {
    match *expr {
        Expr::Constant(ty, value) => builder.constant(ty, value),
        Expr::Operand(_, index) => operands[usize::from(index)],
        Expr::Apply(ty, op, inner) => {
            let inner: Vec<_> = inner.iter().map(|inner| build(builder, operands, inner)).collect();
            builder.op(op, ty, &inner)
        }
        _ => unreachable!("no tree has one"),
    }
}

fn read(function: &Function, value: Value) -> Expr {
    let node = &function[function.resolve(value)];
    match node.kind {
        Kind::Constant(value) => Expr::Constant(node.ty, value),
        Kind::Parameter(index) => Expr::Operand(node.ty, index.0),
        Kind::Op(op) => {
            Expr::Apply(node.ty, op, node.operands().iter().map(|&it| read(function, it)).collect::<Vec<_>>().leak())
        }
        other => panic!("the builder made {other:?}"),
    }
}

fn ask(query: &Query) -> Result<Answer, String> {
    let solver =
        Command::new("z3").args(["-T:60", "rlimit=500000", "-in"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut solver = solver.map_err(|error| error.to_string())?;
    solver.stdin.take().unwrap().write_all(format!("{}(check-sat)\n", query.script).as_bytes()).unwrap();
    Ok(match solver.wait_with_output().unwrap().stdout.trim_ascii() {
        b"unsat" => Answer::Unsatisfiable,
        b"sat" => Answer::Satisfiable(Vec::new()),
        _ => Answer::Unknown,
    })
}

#[test]
fn a_simplified_tree_has_the_same_value() {
    let setting = |name, default: u64| std::env::var(name).map_or(default, |value| value.parse().expect("a number"));
    let has_both =
        |target: &&&tdl_tables::Target| target.word_bits == 64 && target.classes.iter().any(|it| it.ty == Type::I32);
    let target = tdlc_targets::ALL.iter().find(has_both).unwrap();
    let model = Model::new(Subtarget { target, cpu: "", features: Features(0) }, Goal::Speed, true).unwrap();
    let (mut random, wanted) = (fastrand::Rng::with_seed(setting("TDLC_SEED", 1)), setting("TDLC_PROOFS", 100));
    let (mut changed, mut proved) = (0, 0);
    while changed < wanted * TRIED_FOR_EACH_PROOF {
        let (ty, mut function) = (if random.bool() { Type::I32 } else { Type::I64 }, Function::new(0));
        function.add_block();
        let mut builder = Builder::new(&mut function, &model);
        let operands = [0, 1, 2, 3]
            .map(|at| builder.push(Kind::Parameter(Reg(at)), if at < 2 { Type::I32 } else { Type::I64 }, &[]));
        let before = tree(&mut random, ty, 3);
        let value = build(&mut builder, &operands, &before);
        let after = read(&function, value);
        if after == before || before.operand_mask() == 0 {
            continue;
        }
        let identity = Obligation::identity(target, &before, &after);
        assert!(
            !matches!(identity.sample(40), Trial::Fails(..)),
            "{:?}\n{before:?}\nbecame\n{after:?}",
            identity.sample(40)
        );
        changed += 1;
        if changed % TRIED_FOR_EACH_PROOF == 0 {
            let Ok(verdict) = identity.prove(&mut ask) else {
                assert!(std::env::var_os("TDLC_REQUIRE_TOOLS").is_none(), "z3 is not installed");
                return std::io::stderr().write_all(b"left out: proofs of identities, for want of z3\n").unwrap();
            };
            assert!(!matches!(verdict, Verdict::False(..)), "{before:?}\nbecame\n{after:?}");
            proved += u64::from(verdict == Verdict::Proved);
        }
    }
    println!("{changed} simplified trees were tried, and {proved} of {wanted} proved");
    assert!(proved * 10 >= wanted * 9);
}
