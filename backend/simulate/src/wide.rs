//! The operations that have no micro-operation: rare ones, those on floats or vectors, and those of more than 64 bits.
//!
//! The tables define them all. This adds what a folding compiler can leave open and a simulator cannot: half
//! precision, and which NaN comes out, which must not depend on the host.

use tdl_tables::{Op, Type, apply, apply_to_lanes, takes_lanes_apart};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Call {
    pub op: Op,
    pub ty: Type,
    /// The type of the first operand.
    pub from: Type,
}

impl Call {
    /// Whether it has a value at all, for operands that are not zero.
    pub fn is_defined(self) -> bool {
        self.value([1; 4]).is_some()
    }

    pub fn value(self, operands: [u128; 4]) -> Option<u128> {
        let Call { op, ty, from } = self;
        if takes_lanes_apart(op, ty, from) {
            return apply_to_lanes(op, ty, from, operands, |op, ty, from, lanes| Call { op, ty, from }.value(lanes));
        }
        if !(Op::FAdd..=Op::UnsignedToFloat).contains(&op) && !op.is_comparison() || matches!(op, Op::FNeg | Op::FAbs) {
            return apply(op, ty, from, operands);
        }
        // The host may give either of two zeros.
        if matches!(op, Op::FMin | Op::FMax)
            && ty.bits <= 64
            && (operands[0] | operands[1]) as u64 & ty.mask() >> 1 == 0
        {
            return Some(if op == Op::FMin { operands[0] | operands[1] } else { operands[0] & operands[1] });
        }
        let widened = |ty| if ty == Type::F16 { Type::F64 } else { ty };
        let wide =
            if from == Type::F16 { operands.map(|half| from_half(half as u16).to_bits().into()) } else { operands };
        let result = apply(op, widened(ty), widened(from), wide)?;
        let result = if ty == Type::F16 { to_half(f64::from_bits(result as u64)).into() } else { result };
        if !is_nan(ty, result) {
            return Some(result);
        }
        // The first NaN among the operands passes through, made quiet. Any other is positive, with no payload.
        let quiet = infinity(ty) | 1 << (fraction_bits(ty) - 1);
        let passed = operands[..op.operand_count()].iter().find(|&&operand| is_nan(from, operand));
        Some(passed.map_or(quiet, |&nan| {
            let payload = (nan & ((1 << fraction_bits(from)) - 1)) << fraction_bits(ty) >> fraction_bits(from);
            nan >> (from.bits - 1) << (ty.bits - 1) | quiet | payload
        }))
    }
}

fn fraction_bits(ty: Type) -> u32 {
    match ty.bits {
        16 => 10,
        32 => 23,
        _ => 52,
    }
}

fn infinity(ty: Type) -> u128 {
    (ty.mask() >> 1 >> fraction_bits(ty) << fraction_bits(ty)).into()
}

fn is_nan(ty: Type, bits: u128) -> bool {
    ty.float && bits & u128::from(ty.mask() >> 1) > infinity(ty)
}

fn from_half(bits: u16) -> f64 {
    let number = tdlc_machine::float_value(Type::F16, bits.into());
    match bits & 0x7fff {
        0x7c00 => f64::INFINITY.copysign(number),
        0x7c01.. => f64::NAN,
        _ => number,
    }
}

fn to_half(number: f64) -> u16 {
    let (sign, size) = (u16::from(number.is_sign_negative()) << 15, number.abs());
    if number.is_nan() {
        return 0x7e00;
    }
    let exponent = ((size.to_bits() >> 52) as i32 - 1023).clamp(-14, 16);
    // The leading one, and a carry out of the rounding, both add to the exponent's field.
    let steps = (size * 2f64.powi(10 - exponent)).round_ties_even().min(2048.0) as i32;
    sign | (((exponent + 14) << 10) + steps).min(0x7c00) as u16
}
