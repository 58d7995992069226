//! Brings what authors write, the patterns of rules and the rewrites of lowerings, into canonical form.

use super::input::{Problem, VariableKind, WrittenRule};
use super::normalise::{Normaliser, Types};
use super::pattern::pattern;
use super::tree::{any, bit, halves, leak};
use tdl_tables::{Expr, Gives, How, IntrinsicRule, Lowering, Rule, Signature, Target, Type};

pub fn rules(types: &Types, written: &[WrittenRule], problems: &mut Vec<Problem>) -> Vec<Rule> {
    let rules = written.iter().filter_map(|written| {
        rule(types, written).map_err(|message| problems.push((written.origin, message.to_owned()))).ok()
    });
    rules.collect()
}

fn rule(types: &Types, written: &WrittenRule) -> Result<Rule, &'static str> {
    let &WrittenRule { origin, requires, goals, guard, steps, gives, .. } = written;
    let constants = (0..=u8::MAX).zip(&written.variables).filter(|(_, kind)| **kind == VariableKind::Constant);
    let normaliser = Normaliser::new(types, constants.fold(0, |mask, (index, _)| mask | bit(index)));
    let expr = normaliser
        .normalise(&written.pattern)
        .ok_or("this pattern cannot be written in the types of the register classes")?;
    if expr.operand_mask() != written.pattern.operand_mask() {
        return Err("a variable of this pattern has no effect on its value");
    }
    if matches!(expr, Expr::Apply(_, op, _) if op.has_two_results()) != matches!(gives, Gives::Pair(..)) {
        return Err("a rule gives a pair exactly if its pattern is an operation with two results");
    }
    let pattern = pattern(&normaliser, &written.variables, &expr).ok_or(
        "this pattern names a register, or has a constant that cannot be solved for: bind the whole constant to a \
         variable, and compute the immediates from that",
    )?;
    Ok(Rule { origin, requires, goals, pattern, guard, steps, gives })
}

pub fn lowerings(target: &Target, types: &Types, problems: &mut Vec<Problem>) -> Vec<Lowering> {
    let in_pattern = |signature: &Signature| {
        let retype = |ty| if ty == Type::I1 { types.boolean } else { ty };
        Signature { op: signature.op, result: retype(signature.result), operand: retype(signature.operand) }
    };
    let is_absent = |ty: Type| ty != Type::NONE && !types.has_class(ty);
    let normaliser = Normaliser { inverts_comparisons: false, ..Normaliser::new(types, 0) };
    let lowerings = target.lowerings.iter().filter_map(|lowering| {
        let needs = leak(lowering.needs.iter().map(in_pattern).collect::<Vec<_>>());
        let How::Rewrite(results) = lowering.how else { return Some(Lowering { needs, ..*lowering }) };
        let signature = in_pattern(&lowering.signature);
        if is_absent(signature.result) || is_absent(signature.operand) {
            return None;
        }
        let Some(rewrite) = rewrite(&normaliser, signature, results) else {
            // The prelude states rewrites that pass through types which only some targets have.
            let is_foreign =
                |expr: &Expr| is_absent(expr.ty()) && (expr.ty().float || expr.ty().bits > target.word_bits);
            if !results.iter().any(|result| any(result, &is_foreign)) {
                let message = "this rewrite cannot be written in the types of the register classes";
                problems.push((lowering.origin, message.to_owned()));
            }
            return None;
        };
        Some(Lowering { signature, needs, how: How::Rewrite(leak(rewrite)), ..*lowering })
    });
    lowerings.collect()
}

pub fn intrinsics(target: &Target, types: &Types, problems: &mut Vec<Problem>) -> Vec<IntrinsicRule> {
    let normaliser = Normaliser { inverts_comparisons: false, ..Normaliser::new(types, 0) };
    let rules = target.firmware.intrinsics.iter().filter_map(|rule| {
        let values: Option<Vec<_>> = rule.values.iter().map(|value| single(&normaliser, value)).collect();
        if values.is_none() {
            problems.push((rule.origin, "this rewrite cannot be written in the types of the register classes".into()));
        }
        Some(IntrinsicRule { values: leak(values?), ..*rule })
    });
    rules.collect()
}

fn single(normaliser: &Normaliser, result: &Expr) -> Option<Expr> {
    normaliser.normalise(result).filter(|result| !matches!(result, Expr::Apply(_, op, _) if op.has_two_results()))
}

fn rewrite(normaliser: &Normaliser, signature: Signature, results: &[Expr]) -> Option<Vec<Expr>> {
    let results = match results {
        [both] if signature.op.has_two_results() => <[Expr; 2]>::from(halves(both)?).to_vec(),
        _ => results.to_vec(),
    };
    results.iter().map(|result| single(normaliser, result)).collect()
}
