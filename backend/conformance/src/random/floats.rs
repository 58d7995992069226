//! The operations on floats, and what each means.
//!
//! All are worked out as doubles: a double is wide enough that rounding its result again gives the right float. The
//! IR leaves the sign and payload of a NaN open, so a NaN is replaced before its bits can be seen.

use num_bigint::BigInt;

use super::function::{BOOLEAN, Function, Type, Value, low};
use super::integers::range;

fn decode(ty: Type, bits: &BigInt) -> f64 {
    if ty == Type::Float { f32::from_bits(low(bits) as u32).into() } else { f64::from_bits(low(bits)) }
}

fn encode(ty: Type, number: f64) -> BigInt {
    if ty == Type::Float { (number as f32).to_bits().into() } else { number.to_bits().into() }
}

/// In the order in which a predicate's number has 1 for equal, 2 for greater, 4 for less and 8 for unordered.
const PREDICATES: [&str; 16] =
    ["false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule", "une", "true"];

type Unary = (&'static str, fn(f64) -> f64);
type Binary = (&'static str, fn(f64, f64) -> f64);

const UNARY: [Unary; 7] = [
    ("fabs", f64::abs),
    ("sqrt", f64::sqrt),
    ("floor", f64::floor),
    ("ceil", f64::ceil),
    ("trunc", f64::trunc),
    ("round", f64::round),
    ("rint", f64::round_ties_even),
];
const BINARY: [Binary; 4] =
    [("fadd", |a, b| a + b), ("fsub", |a, b| a - b), ("fmul", |a, b| a * b), ("fdiv", |a, b| a / b)];

impl Function {
    pub(super) fn float_constant(&mut self, ty: Type) -> Value {
        let number = match self.rng.u8(..4) {
            0 => self.pick(&[0.0, -0.0, 1.0, -1.0, 2.0, 0.5, f64::INFINITY, 2147483648.0, 1e-40]),
            1 => f64::from(self.rng.i8(..)) / 8.0,
            _ => f64::from(self.rng.i32(..)) / 1e5,
        };
        self.constant(ty, encode(ty, number))
    }

    pub(super) fn float_operation(&mut self, ty: Type) -> Value {
        let a = self.variable(ty);
        match self.rng.u8(..12) {
            0 => self.define(ty, format!("fneg {ty} {a}"), [&a], move |[a]| encode(ty, -decode(ty, a))),
            1..3 => {
                let (name, meaning) = self.pick(&UNARY);
                // The `truncf` of picolibc 1.8 is wrong from 2^32 on, on cores whose shifts wrap.
                let a = if name == "trunc" { self.within(&a, -4e9, 4e9) } else { a };
                let text = self.intrinsic(ty, &format!("{name}.{}", ty.suffix()), &[&a]);
                self.define(ty, text, [&a], move |[a]| encode(ty, meaning(decode(ty, a))))
            }
            3 | 4 => {
                let (name, meaning) =
                    self.pick::<Binary>(&[("copysign", f64::copysign), ("minnum", f64::min), ("maxnum", f64::max)]);
                let b = self.operand(ty);
                let (a, b) = (self.without_nan(&a), self.without_nan(&b));
                let text = self.intrinsic(ty, &format!("{name}.{}", ty.suffix()), &[&a, &b]);
                let result = self.float_binary(text, meaning, &a, &b);
                if name == "copysign" {
                    return result;
                }
                // Either zero may be the lesser, and adding a positive zero makes them one.
                let zero = self.constant(ty, 0);
                self.float_binary(format!("fadd {ty} {result}, {zero}"), |a, b| a + b, &result, &zero)
            }
            choice => {
                let (name, meaning) =
                    if choice == 5 && self.rng.bool() { ("frem", (|a, b| a % b) as _) } else { self.pick(&BINARY) };
                let b = self.operand(ty);
                self.float_binary(format!("{name} {ty} {a}, {b}"), meaning, &a, &b)
            }
        }
    }

    fn float_binary(&mut self, text: String, meaning: fn(f64, f64) -> f64, a: &Value, b: &Value) -> Value {
        let ty = a.ty;
        self.define(ty, text, [a, b], move |[a, b]| encode(ty, meaning(decode(ty, a), decode(ty, b))))
    }

    pub(super) fn any_float_compare(&mut self, a: &Value, b: &Value) -> Value {
        let predicate = self.pick(&PREDICATES);
        self.float_compare(predicate, a, b)
    }

    fn float_compare(&mut self, predicate: &str, a: &Value, b: &Value) -> Value {
        let (ty, number) = (a.ty, PREDICATES.iter().position(|&name| name == predicate).unwrap());
        self.define(BOOLEAN, format!("fcmp {predicate} {ty} {a}, {b}"), [a, b], move |[a, b]| {
            let outcome =
                decode(ty, a).partial_cmp(&decode(ty, b)).map_or(8, |order| [4, 1, 2][(order as i8 + 1) as usize]);
            (number & outcome != 0).into()
        })
    }

    pub(super) fn without_nan(&mut self, value: &Value) -> Value {
        let (is_nan, instead) =
            (self.float_compare("uno", value, value), self.constant(value.ty, encode(value.ty, 7.25)));
        self.select(&is_nan, &instead, value)
    }

    /// A conversion from or to a float. The runtime of a 32-bit target has none for integers wider than 64 bits.
    pub(super) fn float_conversion(&mut self, value: &Value, to: Type, signed: bool) -> Value {
        let (from, sign) = (value.ty, if signed { 's' } else { 'u' });
        match (from, to) {
            _ if from == to => value.clone(),
            (Type::Int(65..), _) => {
                let narrow = self.resize(value, Type::Int(64), false);
                self.float_conversion(&narrow, to, signed)
            }
            (_, Type::Int(65..)) => {
                let narrow = self.float_conversion(value, Type::Int(64), signed);
                self.resize(&narrow, to, signed)
            }
            _ if from.bits() == to.bits() && self.rng.u8(..3) == 0 => {
                let value = if matches!(from, Type::Int(_)) { value.clone() } else { self.without_nan(value) };
                self.define(to, format!("bitcast {from} {value} to {to}"), [&value], |[bits]| bits.clone())
            }
            (Type::Int(_), _) => {
                self.define(to, format!("{sign}itofp {from} {value} to {to}"), [value], move |[bits]| {
                    let number = i128::try_from(if signed { from.signed(bits) } else { bits.clone() }).unwrap();
                    if to == Type::Float { (number as f32).to_bits().into() } else { encode(to, number as f64) }
                })
            }
            (_, Type::Int(_)) => self.float_to_integer(value, to, signed),
            _ => {
                let name = if to == Type::Float { "fptrunc" } else { "fpext" };
                self.define(to, format!("{name} {from} {value} to {to}"), [value], move |[bits]| {
                    encode(to, decode(from, bits))
                })
            }
        }
    }

    fn float_to_integer(&mut self, value: &Value, to: Type, signed: bool) -> Value {
        let (from, name) = (value.ty, if signed { "fptosi" } else { "fptoui" });
        let (least, greatest) = range(to, signed);
        let bounds = [least.clone(), &greatest + 1].map(|bound| i128::try_from(bound).unwrap() as f64);
        let meaning =
            move |[bits]: [&BigInt; 1]| BigInt::from(decode(from, bits) as i128).clamp(least.clone(), greatest.clone());
        if self.rng.bool() {
            let text = self.intrinsic(to, &format!("{name}.sat.{to}.{}", from.suffix()), &[value]);
            return self.define(to, text, [value], meaning);
        }
        let fitting = self.within(value, bounds[0], bounds[1]);
        self.define(to, format!("{name} {from} {fitting} to {to}"), [&fitting], meaning)
    }

    /// The value if it is in `least..limit`, and zero otherwise.
    fn within(&mut self, value: &Value, least: f64, limit: f64) -> Value {
        let [least, limit, zero] = [least, limit, 0.0].map(|number| self.constant(value.ty, encode(value.ty, number)));
        let (above, below) = (self.float_compare("oge", value, &least), self.float_compare("olt", value, &limit));
        let fits = self.binary("and", &above, &below);
        self.select(&fits, value, &zero)
    }
}
