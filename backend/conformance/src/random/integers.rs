//! The operations on integers, and what each means.

use num_bigint::BigInt;

use super::function::{BOOLEAN, Function, Type, Value, low, power};

/// How an operation reads its operands.
fn read(ty: Type, signed: bool, bits: &BigInt) -> BigInt {
    if signed { ty.signed(bits) } else { bits.clone() }
}

/// The least and the greatest number of a type.
pub fn range(ty: Type, signed: bool) -> (BigInt, BigInt) {
    let least = if signed { -power(ty.bits() - 1) } else { BigInt::ZERO };
    (least.clone(), least + power(ty.bits()) - 1)
}

fn exact(operation: &str, a: BigInt, b: BigInt) -> BigInt {
    match operation {
        "add" => a + b,
        "sub" => a - b,
        "mul" => a * b,
        "div" => a / b,
        "rem" => a % b,
        "and" => a & b,
        "or" => a | b,
        "xor" => a ^ b,
        "shl" => a << low(&b),
        "shr" => a >> low(&b),
        "min" => a.min(b),
        "max" => a.max(b),
        _ => unreachable!("{operation}"),
    }
}

fn letter(signed: bool) -> char {
    if signed { 's' } else { 'u' }
}

impl Function {
    pub(super) fn integer_constant(&mut self, ty: Type) -> Value {
        let (place, other) = (self.rng.u32(..ty.bits()), self.rng.u32(..=ty.bits()));
        let number: BigInt = match self.rng.u8(..10) {
            0 => BigInt::ZERO,
            1 | 2 => self.rng.i32(-9..=17).into(),
            3 => self.rng.i32(-5000..5000).into(),
            4 => power(place) + self.rng.i32(-1..=1),
            5 => power(other) - power(place),
            6 => power(ty.bits() - 1) - self.rng.i32(0..=1),
            7 => BigInt::from(self.rng.i16(-256..256)) << place,
            8 => (u64::from(self.rng.u8(..)) * self.pick(&[0x0101_0101_0101_0101, 0x0001_0001_0001_0001])).into(),
            _ => BigInt::from(self.rng.u128(..)) << 128 | BigInt::from(self.rng.u128(..)),
        };
        self.constant(ty, number)
    }

    pub(super) fn integer_operation(&mut self, ty: Type) -> Value {
        let (a, signed) = (self.variable(ty), self.rng.bool());
        match self.rng.u8(..24) {
            0..9 => {
                let (name, b) = (self.pick(&["add", "add", "sub", "sub", "mul", "and", "or", "xor"]), self.operand(ty));
                if self.rng.u8(..5) == 0 { self.binary(name, &b, &a) } else { self.binary(name, &a, &b) }
            }
            9..13 => {
                let (name, amount) = (self.pick(&["shl", "lshr", "ashr"]), self.shift_amount(ty));
                self.binary(name, &a, &amount)
            }
            13 | 14 => self.division(&a, signed),
            15 | 16 => self.bit_intrinsic(&a),
            17 => self.funnel_shift(&a),
            18 | 19 => self.limiting_intrinsic(&a, signed),
            20 => self.with_overflow(&a, signed),
            21 => self.high_product(&a, signed),
            22 => {
                let (b, result) = (self.operand(ty), Type::Int(self.pick(&[2, 8, 32, 64])));
                let name = format!("{}cmp.{result}.{ty}", letter(signed));
                let text = self.intrinsic(result, &name, &[&a, &b]);
                self.define(result, text, [&a, &b], move |[a, b]| {
                    (read(ty, signed, a).cmp(&read(ty, signed, b)) as i8).into()
                })
            }
            _ => self.define(ty, format!("freeze {ty} {a}"), [&a], |[a]| a.clone()),
        }
    }

    pub(super) fn binary(&mut self, name: &'static str, a: &Value, b: &Value) -> Value {
        let (ty, signed) = (a.ty, matches!(name, "ashr" | "sdiv" | "srem"));
        let operation = &name[name.len().saturating_sub(3)..];
        self.define(ty, format!("{name} {ty} {a}, {b}"), [a, b], move |[a, b]| {
            exact(operation, read(ty, signed, a), read(ty, signed, b))
        })
    }

    pub(super) fn compare(&mut self, predicate: &'static str, a: &Value, b: &Value) -> Value {
        let (ty, signed) = (a.ty, predicate.starts_with('s'));
        self.define(BOOLEAN, format!("icmp {predicate} {ty} {a}, {b}"), [a, b], move |[a, b]| {
            let order = read(ty, signed, a).cmp(&read(ty, signed, b));
            BigInt::from(match &predicate[predicate.len() - 2..] {
                "eq" => order.is_eq(),
                "ne" => order.is_ne(),
                "lt" => order.is_lt(),
                "le" => order.is_le(),
                "gt" => order.is_gt(),
                _ => order.is_ge(),
            })
        })
    }

    pub(super) fn resize(&mut self, value: &Value, to: Type, signed: bool) -> Value {
        let from = value.ty;
        if from == to {
            return value.clone();
        }
        let name = if to.bits() < from.bits() {
            "trunc"
        } else if signed {
            "sext"
        } else {
            "zext"
        };
        self.define(to, format!("{name} {from} {value} to {to}"), [value], move |[bits]| read(from, signed, bits))
    }

    fn shift_amount(&mut self, ty: Type) -> Value {
        let bits = ty.bits();
        if bits == 1 || self.rng.u8(..3) != 0 {
            let amount =
                if self.rng.u8(..4) == 0 { self.pick(&[1, 8, 16, 31, 32, 64, bits - 1]) } else { self.rng.u32(..) };
            return self.constant(ty, amount % bits);
        }
        let (name, limit) = if bits.is_power_of_two() { ("and", bits - 1) } else { ("urem", bits) };
        let (any, limit) = (self.variable(ty), self.constant(ty, limit));
        self.binary(name, &any, &limit)
    }

    fn division(&mut self, a: &Value, signed: bool) -> Value {
        let (ty, signed) = (a.ty, signed && a.ty.bits() > 1);
        let name = self.pick(if signed { &["sdiv", "srem"] } else { &["udiv", "urem"] });
        let mut divisor = self.operand(ty);
        let one = self.constant(ty, 1);
        // Zero is undefined, and so is -1 under the least signed number.
        if divisor.to_string().starts_with('%') {
            let (shifted, limit) = if signed { (self.binary("add", &divisor, &one), 2) } else { (divisor.clone(), 1) };
            let limit = self.constant(ty, limit);
            let unfit = self.compare("ult", &shifted, &limit);
            divisor = self.select(&unfit, &one, &divisor);
        } else if matches!(&*divisor.to_string(), "0" | "-1" | "false") {
            divisor = one;
        }
        self.binary(name, a, &divisor)
    }

    fn bit_intrinsic(&mut self, a: &Value) -> Value {
        let (ty, bits) = (a.ty, u64::from(a.ty.bits()));
        let names = ["ctpop", "ctlz", "cttz", "abs", "bitreverse", "bswap"];
        let name = self.pick(&names[..if bits % 16 == 0 { 6 } else { 5 }]);
        let is_poison = self.constant(BOOLEAN, 0);
        let operands = if matches!(name, "ctlz" | "cttz" | "abs") { &[a, &is_poison][..] } else { &[a] };
        let text = self.intrinsic(ty, &format!("{name}.{ty}"), operands);
        self.define(ty, text, [a], move |[a]| {
            let moved =
                |to: &dyn Fn(u64) -> u64| (0..bits).filter(|&bit| a.bit(bit)).map(|bit| power(to(bit) as u32)).sum();
            match name {
                "ctpop" => a.magnitude().count_ones().into(),
                "ctlz" => (bits - a.bits()).into(),
                "cttz" => a.trailing_zeros().unwrap_or(bits).into(),
                "abs" => ty.signed(a).magnitude().clone().into(),
                "bitreverse" => moved(&|bit| bits - 1 - bit),
                _ => moved(&|bit| (bits - 1 - bit) ^ 7),
            }
        })
    }

    fn funnel_shift(&mut self, a: &Value) -> Value {
        let (ty, name) = (a.ty, self.pick(&["fshl", "fshr"]));
        let b = if self.rng.bool() { a.clone() } else { self.operand(ty) };
        let amount = self.operand(ty);
        let text = self.intrinsic(ty, &format!("{name}.{ty}"), &[a, &b, &amount]);
        self.define(ty, text, [a, &b, &amount], move |[a, b, amount]| {
            let (both, amount) = (a << ty.bits() | b, low(&(amount % ty.bits())) as u32);
            both >> if name == "fshl" { ty.bits() - amount } else { amount }
        })
    }

    /// A minimum, a maximum, or arithmetic that saturates.
    fn limiting_intrinsic(&mut self, a: &Value, signed: bool) -> Value {
        let (ty, name) = (a.ty, self.pick(&["min", "max", "min", "max", "add.sat", "sub.sat", "shl.sat"]));
        let b = if name == "shl.sat" { self.shift_amount(ty) } else { self.operand(ty) };
        self.limiting(name, signed, a, &b)
    }

    pub(super) fn limiting(&mut self, name: &'static str, signed: bool, a: &Value, b: &Value) -> Value {
        let ty = a.ty;
        let text = self.intrinsic(ty, &format!("{}{name}.{ty}", letter(signed)), &[a, b]);
        let (least, greatest) = range(ty, signed);
        self.define(ty, text, [a, b], move |[a, b]| {
            let b = read(ty, signed && name != "shl.sat", b);
            exact(&name[..3], read(ty, signed, a), b).clamp(least.clone(), greatest.clone())
        })
    }

    fn with_overflow(&mut self, a: &Value, signed: bool) -> Value {
        let (ty, name, b) = (a.ty, self.pick(&["add", "sub", "mul"]), self.operand(a.ty));
        let (pair, pair_type) = (self.fresh(ty), format!("{{ {ty}, i1 }}"));
        let call = self.intrinsic(&pair_type, &format!("{}{name}.with.overflow.{ty}", letter(signed)), &[a, &b]);
        self.line(format_args!("{pair} = {call}"));
        let result = move |[a, b]: [&BigInt; 2]| exact(name, read(ty, signed, a), read(ty, signed, b));
        let (least, greatest) = range(ty, signed);
        let overflows = move |operands: [&BigInt; 2]| (!(&least..=&greatest).contains(&&result(operands))).into();
        let overflow = self.define(BOOLEAN, format!("extractvalue {pair_type} {pair}, 1"), [a, &b], overflows);
        self.scope.push(overflow);
        self.define(ty, format!("extractvalue {pair_type} {pair}, 0"), [a, &b], result)
    }

    /// A widening product, or its upper half, as front ends write them.
    fn high_product(&mut self, a: &Value, signed: bool) -> Value {
        let (wide, b) = (Type::Int(a.ty.bits().min(128) * 2), self.operand(a.ty));
        let (wide_a, wide_b) = (self.resize(a, wide, signed), self.resize(&b, wide, signed));
        let product = self.binary("mul", &wide_a, &wide_b);
        if self.rng.bool() {
            return product;
        }
        let half = self.constant(wide, wide.bits() / 2);
        let high = self.binary("lshr", &product, &half);
        self.resize(&high, a.ty, false)
    }
}
