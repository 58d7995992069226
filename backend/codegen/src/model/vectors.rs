//! The registers that hold vectors, and the ways in which instructions can rearrange them.

use super::{Model, Permutation, Test, Want};
use tdl_tables::{Op, Type};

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
