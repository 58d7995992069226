//! A random function, built at once as IR text and as closures that evaluate it.
//!
//! It takes a pointer to memory that starts with its input. It loads from and stores to that, and in the end puts its
//! values after it. No instruction is ever given operands for which the IR leaves the result open.

use std::fmt::{self, Write};

use fastrand::Rng;
use num_bigint::{BigInt, Sign};

pub const INPUT_BYTES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Int(u32),
    Float,
    Double,
}

pub const BOOLEAN: Type = Type::Int(1);

impl Type {
    pub fn bits(self) -> u32 {
        match self {
            Type::Int(bits) => bits,
            Type::Float => 32,
            Type::Double => 64,
        }
    }

    /// As the name of an intrinsic spells it.
    pub fn suffix(self) -> String {
        format!("{}{}", if matches!(self, Type::Int(_)) { 'i' } else { 'f' }, self.bits())
    }

    /// Every value is held as its bits, read without a sign.
    pub fn wrap(self, number: BigInt) -> BigInt {
        number & (power(self.bits()) - 1)
    }

    pub fn signed(self, bits: &BigInt) -> BigInt {
        if bits.bit((self.bits() - 1).into()) { bits - power(self.bits()) } else { bits.clone() }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Type::Int(bits) => write!(out, "i{bits}"),
            Type::Float => out.write_str("float"),
            Type::Double => out.write_str("double"),
        }
    }
}

pub fn power(exponent: u32) -> BigInt {
    BigInt::from(1) << exponent
}

/// The low 64 bits of a value.
pub fn low(bits: &BigInt) -> u64 {
    bits.iter_u64_digits().next().unwrap_or(0)
}

/// It displays as an operand without its type.
#[derive(Clone, Debug)]
pub struct Value {
    pub ty: Type,
    pub slot: usize,
    text: String,
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.text)
    }
}

pub struct State {
    pub slots: Vec<BigInt>,
    pub memory: Vec<u8>,
    big_endian: bool,
}

impl State {
    pub fn run(&mut self, steps: &[Step]) {
        steps.iter().for_each(|step| step(self));
    }

    pub fn load(&self, at: usize, bytes: usize) -> BigInt {
        let read = if self.big_endian { BigInt::from_bytes_be } else { BigInt::from_bytes_le };
        read(Sign::Plus, &self.memory[at..at + bytes])
    }

    pub fn store(&mut self, at: usize, bytes: usize, slot: usize) {
        let mut data = self.slots[slot].to_bytes_le().1;
        data.resize(bytes, 0);
        if self.big_endian {
            data.reverse();
        }
        self.memory[at..at + bytes].copy_from_slice(&data);
    }
}

pub type Step = Box<dyn Fn(&mut State)>;

pub struct Function {
    pub name: String,
    pub text: String,
    pub memory_bytes: usize,
    seed: u64,
    pub(super) rng: Rng,
    /// The types that most of its values have, so that operations feed each other.
    pub(super) palette: Vec<Type>,
    /// The values that dominate the end of the text.
    pub(super) scope: Vec<Value>,
    /// The label of the block that is being written.
    pub(super) block: String,
    pub(super) steps: Vec<Step>,
    pub(super) declarations: Vec<String>,
    /// The first value of each slot, which is the only one of a constant.
    slots: Vec<BigInt>,
    used: Vec<bool>,
    /// Where each value that is shown in the end lies.
    shown: Vec<(usize, Value)>,
}

impl Function {
    pub fn generate(name: String, seed: u64, statements: usize) -> Function {
        let mut rng = Rng::with_seed(seed);
        let attribute =
            rng.choice(["", "", "minsize optsize", "minsize optsize", "optsize", "noinline optnone"]).unwrap();
        let palette = (0..rng.usize(1..=3)).map(|_| random_type(&mut rng)).collect();
        let mut function = Function {
            text: format!("define void @{name}(ptr %memory) nounwind {attribute} {{\nentry:\n"),
            name,
            memory_bytes: INPUT_BYTES,
            seed,
            rng,
            palette,
            scope: Vec::new(),
            block: "entry".into(),
            steps: Vec::new(),
            declarations: Vec::new(),
            slots: Vec::new(),
            used: Vec::new(),
            shown: Vec::new(),
        };
        function.statements(statements, 0);
        function.show_values();
        function.text.push_str("  ret void\n}\n");
        function
    }

    pub fn declarations(&self) -> impl Iterator<Item = &str> {
        self.declarations.iter().map(String::as_str)
    }

    /// Early runs have much of the bytes from which the edge cases of every width are made.
    pub fn input(&self, run: usize) -> Vec<u8> {
        let mut rng = Rng::with_seed(self.seed ^ (run as u64 + 1) << 24);
        let mut byte = 0;
        let mut next = |_| {
            if rng.usize(..4) <= run {
                byte = if rng.usize(..5) < run { rng.u8(..) } else { rng.choice([0, 0, 1, 0x7f, 0x80, 0xff]).unwrap() };
            }
            byte
        };
        (0..INPUT_BYTES).map(&mut next).collect()
    }

    pub fn needs_math_library(&self) -> bool {
        let names = ["frem", ".sqrt.", ".floor.", ".ceil.", ".trunc.", ".round.", ".rint.", "num.", ".fma."];
        names.iter().any(|name| self.text.contains(name))
    }

    fn evaluate(&self, run: usize, big_endian: bool) -> State {
        let mut state = State { slots: self.slots.clone(), memory: self.input(run), big_endian };
        state.memory.resize(self.memory_bytes, 0);
        state.run(&self.steps);
        state
    }

    /// The memory after a run.
    pub fn expected(&self, run: usize, big_endian: bool) -> Vec<u8> {
        self.evaluate(run, big_endian).memory
    }

    /// How the memory of a little-endian machine after a run differs from that.
    pub fn difference(&self, run: usize, memory: &[u8]) -> Option<String> {
        let expected = self.evaluate(run, false);
        let wrong = (0..self.memory_bytes).find(|&at| memory[at] != expected.memory[at])?;
        let shown = self.shown.iter().rfind(|shown| shown.0 <= wrong);
        let (at, bytes) = shown.map_or((wrong, 1), |(at, value)| (*at, value.ty.bits() as usize / 8));
        let found = BigInt::from_bytes_le(Sign::Plus, &memory[at..at + bytes]);
        let what = shown.map_or(format!("byte {wrong}"), |shown| shown.1.to_string());
        let input: String = self.input(run).iter().map(|byte| format!("{byte:02x}")).collect();
        Some(format!("{what} is {found:#x}, not {:#x}\non the input {input}", expected.load(at, bytes)))
    }

    pub(super) fn line(&mut self, text: impl fmt::Display) {
        writeln!(self.text, "  {text}").unwrap();
    }

    /// A value that the caller will define.
    pub(super) fn fresh(&mut self, ty: Type) -> Value {
        self.slots.push(BigInt::ZERO);
        self.used.push(false);
        Value { ty, slot: self.slots.len() - 1, text: format!("%v{}", self.slots.len() - 1) }
    }

    pub(super) fn constant(&mut self, ty: Type, number: impl Into<BigInt>) -> Value {
        let (slot, bits) = (self.fresh(ty).slot, ty.wrap(number.into()));
        let text = match ty {
            BOOLEAN => (low(&bits) != 0).to_string(),
            Type::Int(_) => ty.signed(&bits).to_string(),
            Type::Float => format!("0x{:016X}", f64::from(f32::from_bits(low(&bits) as u32)).to_bits()),
            Type::Double => format!("0x{:016X}", low(&bits)),
        };
        self.slots[slot] = bits;
        Value { ty, slot, text }
    }

    /// Appends an instruction. `meaning` is given the bits of the operands, and its result is wrapped.
    pub(super) fn define<const N: usize>(
        &mut self,
        ty: Type,
        text: String,
        operands: [&Value; N],
        meaning: impl Fn([&BigInt; N]) -> BigInt + 'static,
    ) -> Value {
        let result = self.fresh(ty);
        self.line(format_args!("{result} = {text}"));
        let (slot, operands) = (result.slot, operands.map(|operand| operand.slot));
        self.steps
            .push(Box::new(move |state| state.slots[slot] = ty.wrap(meaning(operands.map(|at| &state.slots[at])))));
        result
    }

    /// Declares an intrinsic, and gives the text of its call.
    pub(super) fn intrinsic(&mut self, result: impl fmt::Display, name: &str, operands: &[&Value]) -> String {
        let list = |show: fn(&&Value) -> String| operands.iter().map(show).collect::<Vec<_>>().join(", ");
        self.declarations.push(format!("declare {result} @llvm.{name}({})", list(|value| value.ty.to_string())));
        format!("call {result} @llvm.{name}({})", list(|value| format!("{} {value}", value.ty)))
    }

    pub(super) fn any_type(&mut self) -> Type {
        if self.rng.u8(..12) == 0 { random_type(&mut self.rng) } else { self.pick(&self.palette.clone()) }
    }

    pub(super) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// A value that is not a constant: most often the latest, which makes the trees that instructions can cover.
    pub(super) fn variable(&mut self, ty: Type) -> Value {
        let known: Vec<&Value> = self.scope.iter().filter(|value| value.ty == ty).collect();
        let value = if self.rng.usize(..known.len() * 3 + 2) < 2 {
            let value = if ty == BOOLEAN && self.rng.u8(..4) != 0 { self.comparison() } else { self.load(ty) };
            self.scope.push(value.clone());
            value
        } else {
            let last = known[known.len() - 1];
            if !self.used[last.slot] && self.rng.u8(..4) != 0 { last } else { known[self.rng.usize(..known.len())] }
                .clone()
        };
        self.used[value.slot] = true;
        value
    }

    pub(super) fn operand(&mut self, ty: Type) -> Value {
        match (self.rng.u8(..3), ty) {
            (0, Type::Int(_)) => self.integer_constant(ty),
            (0, _) => self.float_constant(ty),
            _ => self.variable(ty),
        }
    }

    /// Stores the values that nothing uses. In some functions it stores all, so that all are live at once.
    fn show_values(&mut self) {
        let all = self.rng.u8(..3) == 0;
        for value in self.scope.clone() {
            if all || !self.used[value.slot] {
                let value = self.as_bytes(&value);
                let (slot, bytes) = (value.slot, value.ty.bits() as usize / 8);
                let align = bytes.next_power_of_two().min(8);
                let at = self.memory_bytes.next_multiple_of(align);
                self.memory_bytes = at + bytes;
                self.line(format_args!("%at{at} = getelementptr i8, ptr %memory, i32 {at}"));
                self.line(format_args!("store {} {value}, ptr %at{at}, align {align}", value.ty));
                self.steps.push(Box::new(move |state| state.store(at, bytes, slot)));
                self.shown.push((at, value));
            }
        }
    }
}

fn random_type(rng: &mut Rng) -> Type {
    match rng.u8(..20) {
        0..5 => Type::Int(32),
        5..8 => Type::Int(64),
        8..12 => Type::Int(rng.choice([8, 16]).unwrap()),
        12..14 => Type::Int(rng.u32(1..64)),
        14 => Type::Int(rng.choice([1, 24, 31, 33, 48, 63, 65, 96, 127]).unwrap()),
        15 => Type::Int(if rng.u8(..3) == 0 { rng.u32(65..=256) } else { 128 }),
        16..18 => Type::Float,
        _ => Type::Double,
    }
}
