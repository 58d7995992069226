//! Rules, rewrites and libcalls, typed as they were written. [`crate::derive`] then normalises them.

use super::form;
use super::read::leak;
use crate::check::{Reading, Term, TermKind};
use crate::derive::{VariableKind, WrittenRule};
use crate::diagnostic::{Checked, every};
use crate::evaluate::{
    Conditions, Convert, Declaration, Deferred, Evaluator, Kind, Scope, Shape, Steps, Value, Variable, WrittenLowering,
};
use crate::syntax::{Clauses, Qualifier, Text};
use crate::{Span, syntax};
use tdl_tables::{ConditionId, Expr, Gives, How, Libcall, Lowering, MAX_VARIABLES, Op, Signature, Step, Type};

pub fn rule(evaluator: &mut Evaluator, written: &Deferred<syntax::Rule>) -> Checked<WrittenRule> {
    let rule = &*written.syntax;
    evaluator.traced(written.trace, |this| {
        let conditions = this.conditions(&rule.clauses.conditions, written.scope, written.requires)?;
        let scope = this.names.bind(written.scope, "target".into(), Value::BranchTarget);
        let (variables, scope) = variables(this, rule, scope)?;
        let term: Term = this.evaluate_as(&rule.pattern, scope)?;
        let pattern = this.typed(&term, None, Reading::Pattern(variables.len()))?;
        if let Some(unbound) = (0..variables.len()).find(|index| term.operands() >> index & 1 == 0) {
            let span = rule.variables.get(unbound).map_or(rule.span, |variable| variable.span);
            return this.fail(span, "the pattern does not bind this variable");
        }
        let mut tests = Vec::new();
        for item in &rule.clauses.restrictions {
            tests.extend(every(this.evaluate(item, scope)?.leaves().iter().map(|test| this.term(test, item.span)))?);
        }
        let constants: Vec<bool> = variables.iter().map(|variable| variable.kind == VariableKind::Constant).collect();
        let guard = form::guard(this, &tests, &constants)?;
        let (result, steps) = this.run_steps(Steps::new(variables.clone(), Vec::new()), &rule.body, scope)?;
        let (steps, gives) = conclude(this, &pattern, &result, steps, rule.body.span)?;
        Ok(WrittenRule {
            origin: this.files.origin(rule.span),
            requires: conditions.requires,
            goals: leak(conditions.goals),
            pattern,
            variables: variables.iter().map(|variable| variable.kind).collect(),
            guard,
            steps,
            gives,
        })
    })
}

pub fn variables(evaluator: &mut Evaluator, rule: &syntax::Rule, mut scope: Scope) -> Checked<(Vec<Variable>, Scope)> {
    let mut variables = Vec::new();
    for value in evaluator.arguments(&rule.variables, scope)?.iter().flat_map(Value::leaves) {
        let Value::Declaration(declaration) = &value else {
            return evaluator.mismatch(rule.span, "a variable, such as `i32 a`", &value);
        };
        let Declaration { span, qualifier, what, name, ty: stated } = &**declaration;
        let class = evaluator.record_of(what, Kind::RegisterClass);
        let (kind, ty) = match (qualifier, what, class) {
            _ if stated.is_some() => return evaluator.fail(*span, "a variable's type comes before its name"),
            (Qualifier::None, Value::Type(ty), _) => (VariableKind::Value, *ty),
            (Qualifier::None, _, Some(class)) => (VariableKind::Value, evaluator.fields(class).required("type")?),
            (Qualifier::Const, Value::Type(ty), _) => (VariableKind::Constant, *ty),
            (Qualifier::None, Value::Shape(Shape::Symbol(align)), _) if align.is_power_of_two() => {
                (VariableKind::Symbol { align: *align }, evaluator.word(*span)?)
            }
            (Qualifier::None, Value::Kind(Kind::Condition), _) => (VariableKind::Condition, Type::I1),
            _ => {
                return evaluator
                    .fail(*span, "a variable is like `i32 a`, `const i32 c`, `Symbol<4> s` or `Condition c`");
            }
        };
        if variables.len() == MAX_VARIABLES {
            return evaluator.fail(*span, format!("a rule has at most {MAX_VARIABLES} variables"));
        }
        scope = evaluator.names.bind(scope, name.clone(), Value::Term(Term::operand(variables.len() as u8, ty, *span)));
        variables.push(Variable { kind, ty });
    }
    Ok((variables, scope))
}

/// Checks that a rule gives what its pattern does, and numbers its temporaries.
fn conclude(
    evaluator: &mut Evaluator,
    pattern: &Expr,
    result: &Value,
    steps: Steps,
    span: Span,
) -> Checked<(&'static [Step], Gives)> {
    let register = |value: &Value| match value {
        Value::Term(term) => term.as_operand().filter(|index| steps.kind(*index) == Some(VariableKind::Value)),
        _ => None,
    };
    let condition = evaluator.record_of(result, Kind::Condition).filter(|_| pattern.ty() != Type::NONE);
    let is_pair = matches!(pattern, Expr::Apply(_, op, _) if op.has_two_results());
    let (wanted, results) = match result {
        _ if pattern.ty() == Type::NONE || condition.is_some() => ("nothing", Some(Vec::new())),
        Value::List(items) if items.len() == 2 => ("two values in registers", items.iter().map(register).collect()),
        _ if is_pair => ("a pair `(low, high)`", None),
        _ => ("a value in a register, or a condition", register(result).map(|variable| vec![variable])),
    };
    let Some(mut results) = results else {
        return evaluator.mismatch(span, &format!("the rule to give {wanted}"), result);
    };
    let (steps, count) = steps.finish(&mut results);
    if count > MAX_VARIABLES {
        return evaluator.fail(span, format!("a rule has at most {MAX_VARIABLES} variables, but this needs {count}"));
    }
    let gives = match (&results[..], condition) {
        (&[value], _) => Gives::Value(value),
        (&[low, high], _) => Gives::Pair(low, high),
        (_, Some(condition)) => Gives::Condition(ConditionId(evaluator[condition].index as u8)),
        _ => Gives::Nothing,
    };
    Ok((steps, gives))
}

pub fn lowering(evaluator: &mut Evaluator, written: &WrittenLowering) -> Checked<Lowering> {
    match written {
        WrittenLowering::Rewrite(written) => evaluator.traced(written.trace, |this| {
            let (signature, how) = rewrite(this, &written.syntax, written.scope)?;
            lowering_of(this, written, written.syntax.span, &written.syntax.clauses, signature, how)
        }),
        WrittenLowering::Libcall(written) => evaluator.traced(written.trace, |this| {
            let signature = this.evaluate(&written.syntax.signature, written.scope)?;
            let signature = signature_of(this, &signature, written.syntax.signature.span)?;
            let how = How::Call(libcall(this, &written.syntax, signature, written.scope)?);
            lowering_of(this, written, written.syntax.span, &written.syntax.clauses, signature, how)
        }),
    }
}

fn lowering_of<T>(
    evaluator: &mut Evaluator,
    written: &Deferred<T>,
    span: Span,
    clauses: &Clauses,
    signature: Signature,
    how: How,
) -> Checked<Lowering> {
    let Conditions { requires, goals } = evaluator.conditions(&clauses.conditions, written.scope, written.requires)?;
    let mut needs = Vec::new();
    for item in &clauses.needs {
        for value in evaluator.evaluate(item, written.scope)?.leaves() {
            needs.push(signature_of(evaluator, &value, item.span)?);
        }
    }
    Ok(Lowering {
        origin: evaluator.files.origin(span),
        requires,
        goals: leak(goals),
        signature,
        needs: leak(needs),
        how,
    })
}

fn signature_of(evaluator: &mut Evaluator, value: &Value, span: Span) -> Checked<Signature> {
    if let Value::Signature(signature) = value {
        return Ok(*signature);
    }
    if let Value::Term(term) = value
        && let (TermKind::Apply(op, operands), Some(result)) = (term.kind(), term.natural_type())
        && operands.is_empty()
    {
        return Ok(Signature { op: *op, result, operand: Type::NONE });
    }
    evaluator.mismatch(span, "a signature, such as `mul(i32)`", value)
}

fn rewrite(evaluator: &mut Evaluator, rule: &syntax::Rule, scope: Scope) -> Checked<(Signature, How)> {
    let (variables, scope) = variables(evaluator, rule, scope)?;
    let reading = Reading::Pattern(variables.len());
    let head: Term = evaluator.evaluate_as(&rule.pattern, scope)?;
    let (op, operands, result) = match evaluator.typed(&head, None, reading)? {
        Expr::Apply(result, op, operands)
            if operands
                .iter()
                .copied()
                .eq((0..).zip(&variables).map(|(index, each)| Expr::Operand(each.ty, index)))
                && variables.iter().all(|variable| variable.kind == VariableKind::Value) =>
        {
            (op, operands, result)
        }
        _ => {
            return evaluator
                .fail(rule.pattern.span, "a rewrite's left side is one operation over its variables, in order");
        }
    };
    let each = if op.has_two_results() { Type::int(result.bits / 2) } else { result };
    let operand = operands.get(usize::from(op == Op::Select)).map_or(Type::NONE, Expr::ty);
    let span = rule.body.span;
    let values = match evaluator.run_block(&rule.body, scope)? {
        pair @ Value::List(_) if op.has_two_results() => {
            let (low, high): (Term, Term) = Convert::convert(evaluator, &pair, span)?;
            vec![evaluator.typed(&low, Some(each), reading)?, evaluator.typed(&high, Some(each), reading)?]
        }
        Value::Nothing if result == Type::NONE => Vec::new(),
        value => {
            let (term, boolean) = (evaluator.term(&value, span)?, evaluator.global_type("boolean", span)?);
            let as_boolean = op.is_comparison() && term.natural_type() == Some(boolean);
            vec![evaluator.typed(&term, Some(if as_boolean { boolean } else { result }), reading)?]
        }
    };
    Ok((Signature { op, result: each, operand }, How::Rewrite(leak(values))))
}

fn libcall(
    evaluator: &mut Evaluator,
    written: &syntax::Libcall,
    signature: Signature,
    scope: Scope,
) -> Checked<Libcall> {
    let name: Text = evaluator.evaluate_as(&written.name, scope)?;
    let record = evaluator.libcall_record(name.clone(), written, scope)?;
    evaluator.fields(record).check_names();
    let libcall = Libcall {
        name: name.to_string().leak(),
        convention: evaluator.fields(record).optional("convention")?,
        arguments: evaluator.fields(record).or("arguments", &[][..])?,
        results: evaluator.fields(record).or("results", 1)?,
        result: evaluator.fields(record).or("result", 0)?,
        test: evaluator.fields(record).optional("test")?,
        test_bits: evaluator.fields(record).optional::<Type>("test_type")?.map(|ty| ty.bits),
        alignment: evaluator.fields(record).power_of_two("alignment", Some(1))?,
    };
    let count = signature.op.operand_count();
    let mistake = if libcall.arguments.iter().any(|argument| usize::from(*argument) >= count) {
        format!("`{}` has only {count} operands, numbered from 0", signature.op.name())
    } else if libcall.result >= libcall.results {
        "`result` must be below `results`".into()
    } else if libcall.test.is_some_and(|test| !signature.op.is_comparison() || !(Op::Eq..=Op::Sle).contains(&test)) {
        "`test` is an integer comparison, for the libcall of a comparison".into()
    } else {
        return Ok(libcall);
    };
    Err(evaluator.fields(record).blame(mistake))
}
