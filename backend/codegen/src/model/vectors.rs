//! The registers that hold vectors, and the ways in which instructions can rearrange them.

use super::variants::Index;
use super::{Model, Test, Want};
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

impl Model {
    /// The type of the class that values of a type live in.
    #[inline]
    pub fn register_type(&self, ty: Type) -> Type {
        if ty.is_vector() { self.carrier.unwrap_or(ty) } else { ty }
    }

    /// Whether a scalar lives in the first lane of the registers of vectors.
    pub fn is_first_lane(&self, ty: Type) -> bool {
        self.carrier.zip(self.class_of(ty)).is_some_and(|(carrier, own)| {
            self.class(carrier).allocatable.is_subset(own.allocatable)
                && (ty == carrier || self.has_on_lanes(Op::View, Type::vector(Type::I8, carrier.bits), ty))
        })
    }

    /// Cheapest first.
    pub fn permutations(&self) -> &[Permutation] {
        self.permutations.get_or_init(|| {
            let all = self.variants(Op::Shuffle, Want::Lanes).iter().filter_map(|variant| {
                let tests: Vec<Test> = variant.checks[1..].iter().map(|check| check.test).collect();
                let [Test::Value(_, a), Test::Value(_, b), Test::Constant(_, low), Test::Constant(_, high)] = tests[..]
                else {
                    return None;
                };
                let bytes = (u128::from(high as u64) << 64 | u128::from(low as u64)).to_le_bytes();
                Some(Permutation { bytes, is_unary: a == b })
            });
            all.collect()
        })
    }
}
