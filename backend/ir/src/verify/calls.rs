//! The signatures of intrinsics, and the constraints of inline assembly.
//!
//! A signature is `result:parameters`, with one letter for each type; `|` separates alternatives.
//!
//! | Letter | Type |
//! |---|---|
//! | `v` `p` `b` `c` `m` `a` | void, pointer, `i1`, `i8`, metadata, any |
//! | `n` `I` `F` | an integer, an integer constant, a float |
//! | `i` `f` `P` `B` | an integer, float, pointer or `i1`, or a vector of them |
//! | `j` `g` | like `i` and `f`, with as many lanes as the result |
//! | `=` `~` | the result's type, the first parameter's type |
//! | `V` | a vector of the result's type |
//! | `o` `x` `t` | a pair of the first parameter's type with: `i1` lanes, integer lanes, that type again |

use crate::{Intrinsic, Type, TypeId, Types};

/// Whether a call of type `called` fits both the intrinsic and its declaration.
pub(crate) fn intrinsic_fits(
    types: &Types,
    intrinsic: Intrinsic,
    declared: TypeId,
    called: TypeId,
    arguments: &[TypeId],
    is_immediate: impl Fn(usize) -> bool,
) -> bool {
    let Type::Function { result, .. } = types.get(called) else { return false };
    let takes_anything = matches!(types.get(declared), Type::Function { parameters: [], variadic: true, .. });
    // Where an `int` has 16 bits, clang gives these constants of that width.
    let takes_int = matches!(intrinsic, Intrinsic::Prefetch | Intrinsic::FrameAddress | Intrinsic::ReturnAddress);
    if declared != called && !takes_anything && !takes_int {
        return false;
    }
    if matches!(intrinsic, Intrinsic::Other | Intrinsic::FakeUse) {
        return intrinsic == Intrinsic::Other || result == TypeId::VOID;
    }
    if intrinsic == Intrinsic::Bswap && !types.bits(types.scalar(result)).is_multiple_of(16) {
        return false;
    }
    let first = arguments.first().copied().unwrap_or(TypeId::VOID);
    intrinsic.signatures().as_bytes().split(|&letter| letter == b'|').any(|signature| {
        let parameters = &signature[2..];
        parameters.len() == arguments.len()
            && fits(types, signature[0], result, result, first)
            && parameters.iter().zip(arguments).enumerate().all(|(index, (&letter, &ty))| {
                fits(types, letter, ty, result, first) && (letter != b'I' || is_immediate(index))
            })
    })
}

fn fits(types: &Types, letter: u8, ty: TypeId, result: TypeId, first: TypeId) -> bool {
    let is_integer = |ty| matches!(types.lane(ty), Type::Integer(_));
    let is_float = |ty| matches!(types.lane(ty), Type::Float(_));
    let lanes_like = |ty, other| types.lanes(ty) == types.lanes(if types.is_aggregate(other) { first } else { other });
    match letter {
        b'v' => ty == TypeId::VOID,
        b'p' => matches!(types.get(ty), Type::Pointer(_)),
        b'b' => ty == TypeId::I1,
        b'c' => ty == TypeId::I8,
        b'm' => ty == TypeId::METADATA,
        b'a' => ty != TypeId::METADATA,
        b'n' | b'I' => matches!(types.get(ty), Type::Integer(_)),
        b'F' => matches!(types.get(ty), Type::Float(_)),
        b'i' => is_integer(ty),
        b'f' => is_float(ty),
        b'P' => types.scalar(ty) == TypeId::POINTER,
        b'B' => types.scalar(ty) == TypeId::I1,
        b'j' => is_integer(ty) && lanes_like(ty, result),
        b'g' => is_float(ty) && lanes_like(ty, result),
        b'=' => ty == result,
        b'~' => ty == first,
        b'V' => types.lanes(ty).is_some() && types.scalar(ty) == result,
        _ => match types.get(ty) {
            Type::Struct { fields: &[value, second], .. } if value == first && lanes_like(second, first) => {
                match letter {
                    b'o' => types.scalar(second) == TypeId::I1,
                    b'x' => is_integer(second),
                    _ => second == first,
                }
            }
            _ => false,
        },
    }
}

/// Checks that constraints account for exactly the results and arguments of a call.
pub(crate) fn constraints(types: &Types, text: &str, result: TypeId, arguments: &[TypeId]) -> Result<(), String> {
    let all: Vec<&str> = text.split(',').filter(|_| !text.is_empty()).collect();
    let is_direct_output = |constraint: &str| constraint.starts_with('=') && !constraint.starts_with("=*");
    let (mut outputs, mut inputs) = (0, 0);
    for &constraint in all.iter().filter(|&&constraint| constraint != "!i") {
        let body = constraint.trim_start_matches(['=', '*', '&', '%', '~']);
        let is_indirect = constraint.trim_start_matches('=').starts_with('*');
        let tied_to_output = |index: usize| all.get(index).is_some_and(|tied| tied.starts_with('='));
        if body.is_empty()
            || body.starts_with(['!', '+'])
            || body.parse().is_ok_and(|index| constraint.starts_with('=') || !tied_to_output(index))
            || (is_indirect && arguments.get(inputs).is_some_and(|&ty| ty != TypeId::POINTER))
        {
            return Err(format!("the constraint `{}` is not valid here", constraint.escape_debug()));
        }
        outputs += u64::from(is_direct_output(constraint));
        inputs += usize::from(!is_direct_output(constraint) && !constraint.starts_with('~'));
    }
    let results = match types.get(result) {
        Type::Void => 0,
        Type::Struct { fields, .. } if fields.len() > 1 => fields.len() as u64,
        _ => 1,
    };
    if (outputs, inputs) == (results, arguments.len()) {
        return Ok(());
    }
    let count = arguments.len();
    Err(format!("the constraints have {outputs} outputs and {inputs} inputs, but the call has {results} and {count}"))
}
