//! What the rules say of vectors.

use super::Want;
use super::variants::Index;
use tdl_tables::{Op, Parameter, Step, Type};
use tdlc_machine::Forms;

/// A shuffle that one rule does.
pub struct Permutation {
    /// For each byte, the number of the one that it takes from the two operands.
    pub bytes: [u8; 16],
    /// The operands must be the same.
    pub is_unary: bool,
}

/// The lanes of a register are numbered as they lie in a little-endian memory, so no other target has vectors.
pub(super) fn carrier(forms: &Forms, index: &Index) -> Option<Type> {
    let target = forms.subtarget.target;
    let sums = index.rules[Op::Add as usize][Want::Lanes as usize].iter().map(|rule| rule.steps);
    let takes_vector = |parameter: &Parameter| matches!(parameter, Parameter::Value(ty, _) if ty.is_vector());
    let named = target.firmware.intrinsics.iter().filter(|rule| rule.parameters.first().is_some_and(takes_vector));
    let mut steps = sums.chain(named.map(|rule| rule.steps)).filter_map(<[Step]>::last);
    let step = steps.find(|step| !forms.of(step.instruction).is_empty() && !target.big_endian)?;
    let result = target[step.instruction].operands.iter().find(|operand| operand.kind.is_output())?;
    Some(target[result.kind.class()?].ty)
}
