//! Operations on vectors of integers.
//!
//! A lane is a value like any other to the evaluation, but the text has only the operation on the whole.

use super::function::{BOOLEAN, Function, INPUT_BYTES, Type, Value};
use num_bigint::BigInt;

#[derive(Clone)]
struct Vector {
    text: String,
    lanes: Vec<Value>,
}

impl Vector {
    fn lane_type(&self) -> Type {
        self.lanes[0].ty
    }

    fn ty(&self) -> String {
        format!("<{} x {}>", self.lanes.len(), self.lane_type())
    }

    fn typed(&self) -> String {
        format!("{} {}", self.ty(), self.text)
    }

    fn suffix(&self) -> String {
        format!("v{}{}", self.lanes.len(), self.lane_type())
    }
}

impl Function {
    /// A chain of operations, whose result is stored, reduced or taken apart.
    pub(super) fn vector_statement(&mut self) {
        let (ty, count) =
            (Type::Int(self.pick(&[8, 8, 16, 16, 32, 32, 64])), self.pick(&[2, 2, 3, 4, 4, 4, 6, 7, 8, 8, 16, 16, 32]));
        let mut vector = self.vector_source(ty, count);
        for _ in 0..self.rng.usize(..5) {
            vector = self.vector_operation(&vector);
        }
        let (ty, bytes) = (vector.lane_type(), vector.lane_type().bits() as usize / 8);
        if bytes * vector.lanes.len() <= INPUT_BYTES / 2 && self.rng.bool() {
            let (pointer, offset) = self.address(bytes * vector.lanes.len());
            self.line(format_args!("store {}, {pointer}", vector.typed()));
            return self.steps.push(Box::new(move |state| {
                let start = offset(state);
                vector
                    .lanes
                    .iter()
                    .enumerate()
                    .for_each(|(at, lane)| state.store(start + at * bytes, bytes, lane.slot));
            }));
        }
        let name = self.pick(&["add", "add", "xor", "mul", "and", "or", "umax", "smin"]);
        let total = self.silently(|this| {
            vector.lanes[1..].iter().fold(vector.lanes[0].clone(), |all, lane| this.on_lanes(name, &all, lane))
        });
        let call = self.vector_intrinsic(&ty.to_string(), &format!("vector.reduce.{name}"), &[&vector]);
        let (index, total) =
            (self.rng.usize(..vector.lanes.len()), self.define(ty, call, [&total], |[total]| total.clone()));
        let text = format!("extractelement {}, i32 {index}", vector.typed());
        let lane = self.define(ty, text, [&vector.lanes[index]], |[lane]| lane.clone());
        self.scope.extend([total, lane]);
    }

    /// Evaluates what is made meanwhile, but does not write it.
    fn silently<T>(&mut self, make: impl FnOnce(&mut Function) -> T) -> T {
        let length = self.text.len();
        let made = make(self);
        self.text.truncate(length);
        made
    }

    fn define_vector(
        &mut self,
        text: String,
        count: usize,
        mut lane: impl FnMut(&mut Function, usize) -> Value,
    ) -> Vector {
        let (name, lanes) = (self.fresh(BOOLEAN), self.silently(|this| (0..count).map(|at| lane(this, at)).collect()));
        self.line(format_args!("{name} = {text}"));
        Vector { text: name.to_string(), lanes }
    }

    fn vector_intrinsic(&mut self, result: &str, name: &str, operands: &[&Vector]) -> String {
        let list = |show: fn(&Vector) -> String| operands.iter().map(|it| show(it)).collect::<Vec<_>>().join(", ");
        let name = format!("llvm.{name}.{}", operands[0].suffix());
        self.declarations.push(format!("declare {result} @{name}({})", list(Vector::ty)));
        format!("call {result} @{name}({})", list(Vector::typed))
    }

    fn constant_vector(&mut self, count: usize, mut lane: impl FnMut(&mut Function) -> Value) -> Vector {
        let distinct: Vec<Value> = (0..self.pick(&[1, 1, 2, count])).map(|_| lane(self)).collect();
        let lanes: Vec<Value> = distinct.into_iter().cycle().take(count).collect();
        let each: Vec<String> = lanes.iter().map(|lane| format!("{} {lane}", lane.ty)).collect();
        Vector { text: format!("<{}>", each.join(", ")), lanes }
    }

    fn vector_source(&mut self, ty: Type, count: usize) -> Vector {
        let bytes = ty.bits() as usize / 8;
        if bytes * count <= INPUT_BYTES / 2 && self.rng.u8(..4) != 0 {
            let (pointer, offset) = self.address(bytes * count);
            let vector =
                self.define_vector(format!("load <{count} x {ty}>, {pointer}"), count, |this, _| this.fresh(ty));
            let slots: Vec<usize> = vector.lanes.iter().map(|lane| lane.slot).collect();
            self.steps.push(Box::new(move |state| {
                slots
                    .iter()
                    .enumerate()
                    .for_each(|(at, &slot)| state.slots[slot] = state.load(offset(state) + at * bytes, bytes))
            }));
            return vector;
        }
        let constants = self.constant_vector(count, |this| this.integer_constant(ty));
        (0..self.rng.usize(..3)).fold(constants, |vector, _| self.insert_lane(&vector))
    }

    fn insert_lane(&mut self, vector: &Vector) -> Vector {
        let (value, index) = (self.variable(vector.lane_type()), self.rng.usize(..vector.lanes.len()));
        let text = format!("insertelement {}, {} {value}, i32 {index}", vector.typed(), value.ty);
        self.define_vector(text, vector.lanes.len(), |_, at| {
            if at == index { &value } else { &vector.lanes[at] }.clone()
        })
    }

    fn on_lanes(&mut self, name: &'static str, a: &Value, b: &Value) -> Value {
        match name.split_at(1) {
            (sign, rest @ ("min" | "max" | "add.sat" | "sub.sat")) => self.limiting(rest, sign == "s", a, b),
            _ => self.binary(name, a, b),
        }
    }

    fn lanewise(&mut self, name: &'static str, a: &Vector, b: &Vector) -> Vector {
        let text = match ["min", "max", "sat"].iter().any(|end| name.ends_with(end)) {
            true => self.vector_intrinsic(&a.ty(), name, &[a, b]),
            false => format!("{name} {}, {}", a.typed(), b.text),
        };
        self.define_vector(text, a.lanes.len(), |this, at| this.on_lanes(name, &a.lanes[at], &b.lanes[at]))
    }

    fn resize_lanes(&mut self, vector: &Vector, to: Type, signed: bool) -> Vector {
        let name = match vector.lane_type().bits().cmp(&to.bits()) {
            std::cmp::Ordering::Equal => return vector.clone(),
            std::cmp::Ordering::Greater => "trunc",
            std::cmp::Ordering::Less if signed => "sext",
            std::cmp::Ordering::Less => "zext",
        };
        let text = format!("{name} {} to <{} x {to}>", vector.typed(), vector.lanes.len());
        self.define_vector(text, vector.lanes.len(), |this, at| this.resize(&vector.lanes[at], to, signed))
    }

    fn compare_lanes(&mut self, count: usize) -> Vector {
        let (ty, predicate) =
            (Type::Int(self.pick(&[8, 16, 32, 64])), self.pick(&["eq", "ne", "ult", "uge", "sgt", "sle", "slt"]));
        let [a, b] = [(); 2].map(|()| self.vector_source(ty, count));
        let text = format!("icmp {predicate} {}, {}", a.typed(), b.text);
        self.define_vector(text, count, |this, at| this.compare(predicate, &a.lanes[at], &b.lanes[at]))
    }

    fn shuffle(&mut self, a: &Vector, b: &Vector) -> Vector {
        let (length, ways) = (a.lanes.len(), self.rng.usize(2..=4));
        let (count, start, kind) =
            (self.pick(&[length, length, 2, 4, 8, 16]), self.rng.usize(..2 * length), self.rng.u8(..7));
        let index = |at: usize| match kind {
            0 => start,
            1 => start + at,
            2 => count - 1 - at,
            3 => start % ways + ways * at,
            4 => at / ways + at % ways * (2 * length / ways),
            5 => at ^ (ways - 1),
            _ => self.rng.usize(..2 * length),
        };
        let indices: Vec<usize> = (0..count).map(index).map(|index| index % (2 * length)).collect();
        let each: Vec<String> = indices.iter().map(|index| format!("i32 {index}")).collect();
        let text = format!("shufflevector {}, {}, <{count} x i32> <{}>", a.typed(), b.typed(), each.join(", "));
        self.define_vector(text, count, |_, at| [a, b][indices[at] / length].lanes[indices[at] % length].clone())
    }

    /// Gives the vector back from a call, or from a phi that might have taken another.
    fn pass_on(&mut self, a: &Vector, b: &Vector) -> Vector {
        let (ty, count) = (a.ty(), a.lanes.len());
        if self.rng.bool() {
            let name = format!("@{}.{}", self.name, self.declarations.len());
            self.declarations
                .push(format!("define internal {ty} {name}({ty} %a, {ty} %b) nounwind {{\n  ret {ty} %b\n}}"));
            return self.define_vector(format!("call {ty} {name}({}, {})", b.typed(), a.typed()), count, |_, at| {
                a.lanes[at].clone()
            });
        }
        let (condition, before, [other, end]) =
            (self.variable(BOOLEAN), self.block.clone(), [self.label(), self.label()]);
        self.line(format_args!("br i1 {condition}, label %{other}, label %{end}"));
        self.start_block(&other);
        self.line(format_args!("br label %{end}"));
        self.start_block(&end);
        let text = format!("phi {ty} [ {}, %{before} ], [ {}, %{other} ]", a.text, b.text);
        self.define_vector(text, count, |this, at| this.select(&condition, &b.lanes[at], &a.lanes[at]))
    }

    fn vector_operation(&mut self, a: &Vector) -> Vector {
        let (ty, count, signed) = (a.lane_type(), a.lanes.len(), self.rng.bool());
        let b = self.vector_source(ty, count);
        match self.rng.u8(..16) {
            0..4 => {
                let names = [
                    "add", "sub", "mul", "and", "or", "xor", "umin", "smax", "uadd.sat", "usub.sat", "sadd.sat",
                    "ssub.sat",
                ];
                let name = self.pick(&names);
                self.lanewise(name, a, &b)
            }
            4 | 5 => {
                let below = |this: &mut Function| BigInt::from(this.rng.u32(..ty.bits()));
                let amounts = self.constant_vector(count, |this| {
                    let amount = below(this);
                    this.constant(ty, amount)
                });
                let (amounts, name) = (
                    if signed { self.lanewise("and", &b, &amounts) } else { amounts },
                    self.pick(&["shl", "lshr", "ashr"]),
                );
                self.lanewise(name, a, &amounts)
            }
            6 => {
                let to = Type::Int(self.pick(&[8, 16, 32, 64]));
                self.resize_lanes(a, to, signed)
            }
            7 => {
                let (wide, name) = (Type::Int((2 * ty.bits()).min(64)), self.pick(&["add", "sub", "mul"]));
                let [a, b] = [a, &b].map(|vector| self.resize_lanes(vector, wide, signed));
                self.lanewise(name, &a, &b)
            }
            8 | 9 => {
                let mut mask = self.compare_lanes(count);
                if self.rng.bool() {
                    let (other, name) = (self.compare_lanes(count), self.pick(&["and", "or", "xor"]));
                    mask = self.lanewise(name, &mask, &other);
                }
                if self.rng.u8(..3) == 0 {
                    return self.resize_lanes(&mask, ty, signed);
                }
                let text = format!("select {}, {}, {}", mask.typed(), a.typed(), b.typed());
                self.define_vector(text, count, |this, at| this.select(&mask.lanes[at], &a.lanes[at], &b.lanes[at]))
            }
            10 => self.insert_lane(a),
            11 => self.pass_on(a, &b),
            _ => self.shuffle(a, &b),
        }
    }
}
