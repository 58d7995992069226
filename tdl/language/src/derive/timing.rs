//! The class that an instruction has in a pipeline, and what it does with each operand.

use super::meaning::Meaning;
use super::tree::{any, walk};
use tdl_tables::Expr::{self, Apply};
use tdl_tables::{Op, OperandKind, Target, Use};

pub fn class(target: &Target, meaning: &Meaning) -> &'static str {
    let values = || meaning.results.iter().map(|result| result.1).chain(meaning.flags.iter().map(|flag| flag.1));
    let has = |wanted: &dyn Fn(Op) -> bool| {
        values().any(|value| any(&value, &|it| matches!(*it, Apply(_, op, _) if wanted(op))))
    };
    let is_float = meaning.operands().any(|(_, kind)| kind.class().is_some_and(|class| target[class].ty.float));
    let is_literal = meaning.operands().any(|(_, kind)| matches!(kind, OperandKind::Literal(_)));
    let is_narrow = || values().any(|value| any(&value, &|it| matches!(*it, Apply(ty, Op::Load, _) if ty.bits <= 16)));
    let uses = uses(meaning);
    let count = |wanted: Use| uses.iter().filter(|&&it| it == wanted).count();
    let access = |class: &'static str| -> &'static str {
        let mode = match () {
            () if meaning.list.is_some() => "list",
            () if count(Use::Updated) > 0 => "update",
            () if meaning.stores.len().max(meaning.results.len()) > 1 => "pair",
            () if count(Use::Address) > 1 => "indexed",
            () => return class,
        };
        format!("{class}.{mode}").leak()
    };
    match () {
        () if !meaning.instruction.timing.is_empty() => meaning.instruction.timing,
        () if meaning.effects.opaque => "other",
        () if meaning.effects.jumps => "branch",
        () if meaning.effects.stores => access("store"),
        () if (meaning.effects.loads || is_literal) && is_float => access("load.float"),
        () if meaning.effects.loads && is_narrow() => access("load.narrow"),
        () if meaning.effects.loads || is_literal => access("load"),
        () if has(&|op| matches!(op, Op::FDiv | Op::FSqrt)) => "float.divide",
        () if has(&|op| op == Op::FMulAdd)
            || has(&|op| op == Op::FMul) && has(&|op| matches!(op, Op::FAdd | Op::FSub)) =>
        {
            "float.multiply.add"
        }
        () if has(&|op| op == Op::FMul) => "float.multiply",
        () if is_float => "float",
        () if has(&|op| matches!(op, Op::UDiv | Op::SDiv | Op::URem | Op::SRem)) => "divide",
        () if has(&is_product) => {
            if uses.contains(&Use::Addend) {
                "multiply.add"
            } else {
                "multiply"
            }
        }
        () if uses.contains(&Use::Shifted) => "alu.shifted",
        () if meaning.results.iter().any(|result| any(&result.1, &is_shift)) => "alu.shift",
        () => "alu",
    }
}

fn is_product(op: Op) -> bool {
    matches!(
        op,
        Op::Mul
            | Op::UMulHigh
            | Op::SMulHigh
            | Op::UMulWide
            | Op::SMulWide
            | Op::UMulAddWide
            | Op::SMulAddWide
            | Op::FMul
            | Op::FMulAdd
    )
}

fn is_shift(expr: &Expr) -> bool {
    matches!(expr, Apply(_, Op::Shl | Op::LShr | Op::AShr | Op::RotR, [value, _]) if value.operand_mask() != 0)
}

pub fn uses(meaning: &Meaning) -> Vec<Use> {
    let (mut addresses, mut factors, mut shifted, mut loaded) = (0, 0, 0, 0);
    meaning
        .stores
        .iter()
        .map(|store| store.1)
        .chain(meaning.list.map(|list| list.address))
        .for_each(|address| addresses |= address.operand_mask());
    for (output, value) in &meaning.results {
        walk(value, &mut |expr| match expr {
            Apply(_, Op::Load, [address]) => {
                (addresses, loaded) = (addresses | address.operand_mask(), loaded | 1 << output)
            }
            Apply(_, op, [a, b, ..]) if is_product(*op) => factors |= a.operand_mask() | b.operand_mask(),
            Apply(_, _, [value, _]) if is_shift(expr) => shifted |= value.operand_mask(),
            _ => {}
        });
    }
    let inputs = meaning.operands().filter(|(_, kind)| matches!(kind, OperandKind::Input(_)));
    let is_added = matches!(meaning.results[..], [(_, Apply(_, Op::Add | Op::Sub | Op::And | Op::Or | Op::Xor, _))])
        && inputs.count() == 2;
    let of = |(index, kind): (u8, OperandKind)| match kind {
        _ if kind.is_output() && addresses != 0 && loaded >> index & 1 == 0 => Use::Updated,
        OperandKind::Input(_) if addresses >> index & 1 != 0 => Use::Address,
        OperandKind::Input(_) if meaning.effects.stores => Use::Stored,
        OperandKind::Input(_) if factors != 0 && factors >> index & 1 == 0 => Use::Addend,
        OperandKind::Input(_) if factors == 0 && is_added && shifted >> index & 1 != 0 => Use::Shifted,
        _ => Use::Plain,
    };
    let mut uses: Vec<Use> = meaning.operands().map(of).collect();
    uses.truncate(uses.iter().rposition(|&it| it != Use::Plain).map_or(0, |last| last + 1));
    uses
}
