//! Values to try formulas on, where their structure is too various to match.
//!
//! A predicate's answers on all the samples fit one `u128`, so two predicates are compared as two numbers.

use tdl_tables::{Expr, Type, truncate};

/// A predicate's answer on each sample.
pub type Answers = u128;

pub const SAMPLES: usize = Answers::BITS as usize;
pub const EDGES: usize = 11;

/// Well-mixed bits that depend on nothing but the two numbers.
pub fn random(stream: u64, index: u64) -> u128 {
    let mix = |seed: u64| {
        let seed = (seed ^ seed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let seed = (seed ^ seed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        seed ^ seed >> 31
    };
    let low = mix(mix(stream.wrapping_add(0x9e37_79b9_7f4a_7c15)).wrapping_add(index));
    u128::from(mix(!low)) << 64 | u128::from(low)
}

/// One of the values at which orders, carries and overflows change.
pub fn edge(ty: Type, index: usize) -> u128 {
    if ty.float {
        let edges = [0.0, -0.0, 1.0, -1.0, 2.5, -2.5, 1e-40, 3e9, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
        let number = edges[index % EDGES];
        return if ty == Type::F32 { (number as f32).to_bits().into() } else { truncate(ty, number.to_bits().into()) };
    }
    let (sign, ones) = (1u128 << (ty.bits.clamp(1, 128) - 1), u128::MAX);
    let edges = [0, 1, 2, ones, ones - 1, sign, sign + 1, sign - 1, sign >> 1, ones / 3, ones / 3 * 2 + 1];
    truncate(ty, edges[index % EDGES])
}

/// The value in a sample of the operand at `place`. The first two places take every pair of edges; later ones,
/// which are most often shift amounts, take small numbers.
pub fn value(ty: Type, place: usize, sample: usize) -> u128 {
    match place {
        0 | 1 if sample >= EDGES * EDGES => truncate(ty, random(place as u64, sample as u64)),
        0 => edge(ty, sample),
        1 => edge(ty, sample / EDGES),
        _ => truncate(ty, [0, 0, 1, 3][random(place as u64, sample as u64) as usize % 4]),
    }
}

/// An expression's value in a sample. `place` orders the operands; whatever else it reads is random.
pub fn evaluate(expr: &Expr, sample: usize, place: &impl Fn(u8) -> usize) -> Option<u128> {
    expr.evaluate_with(&mut |leaf, address| {
        Some(match *leaf {
            Expr::Operand(ty, index) => value(ty, place(index), sample),
            Expr::Register(_, register) => random(256 + u64::from(register.0), sample as u64),
            _ => random(address as u64, sample as u64),
        })
    })
}

pub fn answers(mut holds: impl FnMut(usize) -> Option<bool>) -> Option<Answers> {
    (0..SAMPLES).try_fold(0, |all, sample| Some(all | Answers::from(holds(sample)?) << sample))
}

pub fn predicate(expr: &Expr, place: &impl Fn(u8) -> usize) -> Option<Answers> {
    answers(|sample| Some(evaluate(expr, sample, place)? != 0))
}
