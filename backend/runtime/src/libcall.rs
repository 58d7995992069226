//! Makes the entry point of a libcall: the description's name, convention, order of arguments and form of result,
//! around the routine for its operation.

use crate::template::{c_int, float_name, instantiate, quoted};
use std::fmt::Write;
use tdl_tables::{How, Libcall, Op, Pattern, Signature, Subtarget, Target, Type, apply};

/// A parameter or a result: an address, or a number.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Pointer,
    Number(Type),
}

impl std::fmt::Display for Shape {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match *self {
            Shape::Pointer => out.write_str("ptr"),
            Shape::Number(ty) if ty.float => out.write_str(float_name(ty)),
            Shape::Number(ty) => write!(out, "{ty}"),
        }
    }
}

pub fn entry_point(subtarget: Subtarget, name: &str) -> Option<String> {
    let target = subtarget.target;
    let mut calls: Vec<_> = target
        .lowerings
        .iter()
        .filter_map(|lowering| match lowering.how {
            How::Call(libcall) if libcall.name == name => Some((lowering, libcall)),
            _ => None,
        })
        .collect();
    // An object from elsewhere may call one that these features would not.
    if calls.iter().any(|call| call.0.requires.holds(subtarget.features)) {
        calls.retain(|call| call.0.requires.holds(subtarget.features));
    }
    let calls: Vec<_> = calls.into_iter().map(|(lowering, libcall)| (lowering.signature, libcall)).collect();
    let &(signature, libcall) = calls.first()?;
    let convention =
        libcall.convention.map_or(String::new(), |id| format!("tdl_{}cc ", target[id].name.to_lowercase()));
    let (operands, result) = shapes(target, signature)?;
    let order: Vec<usize> = match libcall.arguments {
        [] => (0..operands.len()).collect(),
        order => order.iter().map(|&index| index.into()).collect(),
    };
    if !(0..operands.len()).all(|index| order.contains(&index)) {
        return None;
    }
    let routine = routine(subtarget, signature);
    let is_plain = order.is_sorted() && libcall.results <= 1 && !signature.operand.float && !signature.result.float;
    if let Some(routine) = routine.as_ref().filter(|_| is_plain) {
        let text = instantiate(target, routine)?.replacen(&format!("@{routine}("), &format!("@{}(", quoted(name)), 1);
        return Some(text.replacen("define ", &format!("define {convention}"), 1));
    }

    let mut body = String::new();
    let mut bits = Vec::new();
    for (index, &shape) in operands.iter().enumerate() {
        let _ = writeln!(body, "  %b{index} = bitcast {shape} %a{index} to {}", as_bits(shape));
        bits.push(format!("{} %b{index}", as_bits(shape)));
    }
    let bits = bits.join(", ");
    let returned = match (routine, result) {
        (Some(routine), Some(result)) if libcall.results <= 1 => {
            let ty = as_bits(result);
            let _ = writeln!(
                body,
                "  %bits = tail call {ty} @{routine}({bits})\n  %result = bitcast {ty} %bits to {result}"
            );
            result.to_string()
        }
        _ if signature.op.is_comparison() => compare(target, &calls, &bits, &mut body)?,
        _ => other(target, signature, &libcall, &bits, &mut body)?,
    };
    let parameters = order.iter().map(|&index| Some(format!("{} %a{index}", operands.get(index)?)));
    let parameters = parameters.collect::<Option<Vec<_>>>()?.join(", ");
    let value = if returned == "void" { "" } else { " %result" };
    let extension = if returned == c_int(target).to_string() { "signext " } else { "" };
    Some(format!(
        "define {convention}{extension}{returned} @{}({parameters}) #0 {{\n{body}  ret {returned}{value}\n}}\n",
        quoted(name)
    ))
}

fn as_bits(shape: Shape) -> Shape {
    if let Shape::Number(ty) = shape { Shape::Number(Type::int(ty.bits)) } else { shape }
}

/// The operands and the result of an operation that the runtime has.
fn shapes(target: &Target, Signature { op, result, operand }: Signature) -> Option<(Vec<Shape>, Option<Shape>)> {
    use Op::*;
    let [word, own, result] = [target.word(), operand, result].map(Shape::Number);
    let double = || Some(Shape::Number(Type::int(operand.bits.checked_mul(2)?)));
    Some(match op {
        Mul | UMulHigh | UDiv | SDiv | URem | SRem | Shl | LShr | AShr | FAdd | FSub | FMul | FDiv => {
            (vec![own; 2], Some(own))
        }
        Clz | Ctz | Popcount => (vec![own], Some(own)),
        ShlWide | LShrWide | AShrWide => (vec![double()?, own], double()),
        FConvert | FloatToSigned | FloatToUnsigned | SignedToFloat | UnsignedToFloat => (vec![own], Some(result)),
        MemCopy | MemMove => (vec![Shape::Pointer, Shape::Pointer, word], None),
        MemSet => (vec![Shape::Pointer, Shape::Number(c_int(target)), word], None),
        MemClear => (vec![Shape::Pointer, word], None),
        ThreadPointer | Trap | DebugTrap | Fence => (Vec::new(), None),
        _ if op.is_comparison() && operand.float => (vec![own; 2], None),
        _ => return None,
    })
}

/// The routine that takes an operation's operands in order and gives its one result, all as bits.
fn routine(subtarget: Subtarget, Signature { op, result, operand }: Signature) -> Option<String> {
    use Op::*;
    Some(match op {
        LShr if !halves(subtarget, operand) => format!("rt.lshr_by_adding.{operand}"),
        Mul if operand.bits > subtarget.target.word_bits => format!("rt.mul_by_halves.{operand}"),
        Mul | UMulHigh | UDiv | SDiv | URem | SRem | Shl | LShr | AShr | FAdd | FSub | FMul | FDiv | Clz | Ctz
        | Popcount => {
            format!("rt.{}.{operand}", op.name())
        }
        ShlWide | LShrWide | AShrWide => format!("rt.{}.i{}", op.name(), 2 * u32::from(operand.bits)),
        FloatToSigned | FloatToUnsigned => format!("rt.float_to_integer.{operand}.{result}"),
        FConvert | SignedToFloat | UnsignedToFloat => format!("rt.{}.{operand}.{result}", op.name()),
        _ => return None,
    })
}

/// Whether a rule shifts right by one.
fn halves(subtarget: Subtarget, ty: Type) -> bool {
    let mut rules = subtarget.target.rules.iter().filter(|rule| rule.requires.holds(subtarget.features));
    rules.any(|rule| {
        let Pattern::Node(own, Op::LShr, &[Pattern::Value(..), amount]) = rule.pattern else { return false };
        matches!(amount, Pattern::Constant(_, 1) | Pattern::Immediate(_) | Pattern::Value(..))
            && own == ty
            && rule.steps.iter().all(|step| subtarget.has(step.instruction))
    })
}

/// Appends a body that leaves `%result`, and gives its type. For each way in which two floats can compare, the result
/// is a number that passes or fails the test of every operation that goes by this name.
fn compare(target: &Target, calls: &[(Signature, Libcall)], operands: &str, body: &mut String) -> Option<String> {
    let int = c_int(target);
    let outcomes = [(0.0, [-1, 0, 1]), (1.0, [0, 1, -1]), (2.0, [1, 0, -1]), (f64::NAN, [1, 0, -1])];
    let _ = writeln!(body, "  %order = call i8 @rt.compare.{}({operands})", calls[0].0.operand);
    let mut earlier = String::from("0");
    for (index, (left, mut candidates)) in outcomes.into_iter().enumerate() {
        // A routine that answers yes or no says 0 or 1.
        if calls.iter().all(|call| matches!(call.1.test, None | Some(Op::Eq | Op::Ne))) {
            candidates = [0, 1, -1];
        }
        let floats = [f64::to_bits(left).into(), 1f64.to_bits().into(), 0, 0];
        let agrees = |number: i32, (signature, libcall): &(Signature, Libcall)| {
            let tested = apply(libcall.test.unwrap_or(Op::Ne), Type::I1, Type::I32, [(number as u32).into(), 0, 0, 0]);
            tested == apply(signature.op, Type::I1, Type::F64, floats)
        };
        let number = candidates.into_iter().find(|&number| calls.iter().all(|call| agrees(number, call)))?;
        let name = if index == 3 { "%result".into() } else { format!("%answer{index}") };
        let _ = writeln!(body, "  %is{index} = icmp eq i8 %order, {index}");
        let _ = writeln!(body, "  {name} = select i1 %is{index}, {int} {number}, {int} {earlier}");
        earlier = name;
    }
    Some(int.to_string())
}

/// The same for a division with two results, and for effects.
fn other(
    target: &Target,
    signature: Signature,
    libcall: &Libcall,
    operands: &str,
    body: &mut String,
) -> Option<String> {
    let (Signature { op, operand: ty, .. }, word, int) = (signature, target.word(), c_int(target));
    let (lines, returned) = match op {
        Op::UDiv | Op::SDiv | Op::URem | Op::SRem if libcall.results == 2 => {
            let (pair, sign) = (format!("{{{ty}, {ty}}}"), if matches!(op, Op::SDiv | Op::SRem) { "s" } else { "u" });
            let quotient = libcall.result ^ u8::from(matches!(op, Op::URem | Op::SRem));
            let lines = [
                format!("%both = call {pair} @rt.{sign}divrem.{ty}({operands})"),
                format!("%quotient = extractvalue {pair} %both, 0\n  %remainder = extractvalue {pair} %both, 1"),
                format!("%half = insertvalue {pair} poison, {ty} %quotient, {quotient}"),
                format!("%result = insertvalue {pair} %half, {ty} %remainder, {}", quotient ^ 1),
            ];
            (lines.join("\n  "), pair)
        }
        Op::MemCopy => (format!("%result = tail call ptr @memcpy({operands})"), "ptr".into()),
        Op::MemMove => (format!("%result = tail call ptr @memmove({operands})"), "ptr".into()),
        Op::MemSet => (format!("%result = tail call ptr @memset({operands})"), "ptr".into()),
        Op::MemClear => (format!("%result = tail call ptr @memset(ptr %b0, {int} 0, {word} %b1)"), "ptr".into()),
        Op::ThreadPointer => ("%result = bitcast ptr @__tls_base to ptr".into(), "ptr".into()),
        Op::Trap | Op::DebugTrap => ("call void @abort()".into(), "void".into()),
        // One core sees its own accesses in order.
        Op::Fence => (String::new(), "void".into()),
        _ => return None,
    };
    let _ = writeln!(body, "  {lines}");
    Some(returned)
}
