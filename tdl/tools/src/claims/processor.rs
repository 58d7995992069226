//! A processor whose registers and memory hold terms: it runs instructions on unknown values.
//!
//! Nothing branches here. What happens on a condition becomes a choice between the new value and the old, and all
//! that follows a jump happens on the condition that it was not taken.

use crate::formula::{self, Claim, Node, Outcome, Term, Terms, Wording};
use tdl_tables::{ConditionId, Effect, Expr, Instruction, MAX_OPERANDS, Machine, Op, OperandKind, Reg, Target, Type};

/// What a meaning reads for each operand but the outputs.
pub type Operands = [Option<Term>; MAX_OPERANDS];

/// For each output that a meaning sets, whether it does and the value.
pub type Outputs = [Option<(Term, Term)>; MAX_OPERANDS];

#[derive(Clone, Copy)]
pub struct Store {
    pub guard: Term,
    pub address: Term,
    pub value: Term,
}

/// What has happened since the start.
#[derive(Clone)]
pub struct State {
    /// The units that were written, latest last.
    pub written: Vec<(Reg, Term)>,
    pub stores: Vec<Store>,
    /// Whether control is still on its way from one instruction to the next.
    pub running: Term,
    pub jumped: Term,
    pub destination: Term,
    pub trapped: Term,
}

#[derive(Clone)]
pub struct Processor {
    pub target: &'static Target,
    pub terms: Terms,
    pub state: State,
    start: State,
    initial: Vec<(Reg, Term)>,
    /// Whether something was needed that no meaning states.
    pub is_unstated: bool,
    pub given: Term,
    pub inputs: Vec<(String, Term)>,
    pub outcomes: Vec<Outcome>,
}

impl Processor {
    pub fn new(target: &'static Target) -> Processor {
        let mut terms = Terms::default();
        let (yes, no, destination) = (terms.truth(true), terms.truth(false), terms.constant(target.word_bits, 0));
        let start =
            State { written: Vec::new(), stores: Vec::new(), running: yes, jumped: no, destination, trapped: no };
        let (initial, inputs, outcomes) = Default::default();
        Processor {
            target,
            terms,
            state: start.clone(),
            start,
            initial,
            is_unstated: false,
            given: yes,
            inputs,
            outcomes,
        }
    }

    /// Goes back to the start, and gives the state that was reached.
    pub fn restart(&mut self) -> State {
        std::mem::replace(&mut self.state, self.start.clone())
    }

    pub fn assume(&mut self, truth: Term) {
        self.given = self.terms.and(self.given, truth);
    }

    /// Any value, which an example shows.
    pub fn input(&mut self, name: String, ty: Type) -> Term {
        let term = self.terms.variable(ty);
        self.inputs.push((name, term));
        term
    }

    /// Any address at which an instruction can be.
    pub fn code_address(&mut self, name: &str) -> Term {
        let alignment = self.target.code_alignment.iter().map(|entry| entry.value).min().unwrap_or(1);
        let any = self.terms.variable(self.target.word());
        let address = self.terms.aligned(any, alignment.into());
        self.inputs.push((name.into(), address));
        address
    }

    /// Claims that two values of a type are equal wherever `when` holds. All NaNs count as one.
    pub fn expect(&mut self, wording: Wording, ty: Type, expected: Term, actual: Term, when: Term) {
        let [expected, actual] = [expected, actual].map(|value| self.terms.resize(value, ty.bits, false));
        let mut equal = self.terms.binary(Op::Eq, expected, actual);
        if ty.float && !ty.is_vector() {
            let [one, other] = [expected, actual].map(|value| formula::is_nan(&mut self.terms, ty, value));
            let both = self.terms.and(one, other);
            equal = self.terms.or(equal, both);
        }
        let agrees = self.terms.implies(when, equal);
        self.outcomes.push(Outcome { wording, expected, actual, agrees });
    }

    pub fn expect_value(&mut self, words: impl Into<String>, ty: Type, expected: Term, actual: Term) {
        self.expect(Wording::Value(words.into()), ty, expected, actual, self.start.running);
    }

    /// Claims that the jumps, traps and stores so far are those of another state. Bytes in `scratch`, a start and a
    /// length, may differ.
    pub fn expect_effects(&mut self, expected: &State, scratch: Option<(Term, u128)>) {
        let (actual, always, word) = (self.state.clone(), self.start.running, self.target.word());
        self.expect(Wording::Event("a jump"), Type::I1, expected.jumped, actual.jumped, always);
        self.expect(Wording::Event("a trap"), Type::I1, expected.trapped, actual.trapped, always);
        self.expect(
            Wording::Value("it jumps to".into()),
            word,
            expected.destination,
            actual.destination,
            expected.jumped,
        );
        if let ([wanted], [done]) = (&expected.stores[..], &actual.stores[..])
            && self.terms.bits(wanted.value) == self.terms.bits(done.value)
        {
            self.expect(Wording::Event("a store"), Type::I1, wanted.guard, done.guard, always);
            self.expect(Wording::Value("it stores at".into()), word, wanted.address, done.address, wanted.guard);
            let ty = Type::int(self.terms.bits(wanted.value));
            return self.expect(Wording::Value("it stores".into()), ty, wanted.value, done.value, wanted.guard);
        }
        if scratch.is_none() {
            let [wanted, done] = [expected, &actual]
                .map(|state| state.stores.iter().fold(self.start.jumped, |any, it| self.terms.or(any, it.guard)));
            self.expect(Wording::Event("a store"), Type::I1, wanted, done, always);
        }
        for store in expected.stores.iter().chain(&actual.stores) {
            for offset in 0..self.terms.bits(store.value) / 8 {
                let address = self.terms.with(Op::Add, store.address, offset.into());
                let [wanted, done] = [expected, &actual].map(|state| self.byte(&state.stores, address));
                let matters = scratch.map_or(always, |(start, length)| {
                    let distance = self.terms.binary(Op::Sub, address, start);
                    let is_inside = self.terms.with(Op::Ult, distance, length);
                    self.terms.not(is_inside)
                });
                let words = format!("byte {offset} of a store ends as");
                self.expect(Wording::Value(words), Type::I8, wanted, done, matters);
            }
        }
    }

    /// The claim of all that has been expected since the last one.
    pub fn claim(&mut self) -> Claim {
        Claim::new(self.terms.clone(), self.given, self.inputs.clone(), std::mem::take(&mut self.outcomes))
    }

    /// The whole of a register.
    pub fn read(&mut self, register: Reg) -> Term {
        let facts = &self.target.registers[register.index()];
        if let Some(value) = facts.constant {
            return self.terms.signed(facts.bits, value);
        }
        let parts: Vec<Term> = facts.parts.iter().map(|&part| self.read(part)).collect();
        if let Some(whole) = parts.into_iter().reduce(|lower, upper| self.terms.concatenate(upper, lower)) {
            return self.terms.resize(whole, facts.bits, false);
        }
        let known = self.initial.iter().chain(&self.state.written).rfind(|entry| entry.0 == register);
        known.map(|entry| entry.1).unwrap_or_else(|| {
            let value = match facts.resting {
                Some(value) => self.terms.signed(facts.bits, value),
                None => self.input(facts.name.into(), Type::int(facts.bits)),
            };
            self.initial.push((register, value));
            value
        })
    }

    /// A narrower value goes to the low bits, and the rest are cleared or kept.
    pub fn write(&mut self, register: Reg, value: Term, clears_rest: bool, guard: Term) {
        let (facts, bits) = (&self.target.registers[register.index()], self.terms.bits(value));
        if Some(register) == self.target.frame.program_counter {
            return self.jump(value, guard);
        }
        let mut value = value;
        if bits < facts.bits && !clears_rest {
            let old = self.read(register);
            let rest = self.terms.slice(old, bits, facts.bits - bits);
            value = self.terms.concatenate(rest, value);
        }
        value = self.terms.resize(value, facts.bits, false);
        let mut low = 0;
        for &part in facts.parts {
            let piece = self.terms.slice(value, low, self.target[part].bits);
            self.write(part, piece, true, guard);
            low += self.target[part].bits;
        }
        if facts.parts.is_empty() && facts.constant.is_none() {
            let old = if self.terms.value(guard) == Some(1) { value } else { self.read(register) };
            let value = self.terms.select(guard, value, old);
            self.state.written.push((register, value));
        }
    }

    /// Leaves any value in a register, where the guard holds.
    pub fn destroy(&mut self, register: Reg, guard: Term) {
        let anything = self.terms.variable(Type::int(self.target[register].bits));
        self.write(register, anything, true, guard);
    }

    pub fn jump(&mut self, to: Term, guard: Term) {
        let to = self.terms.with(Op::And, to, !u128::from(self.target.elf.code_address_bits));
        let to = self.terms.resize(to, self.target.word_bits, false);
        // Until there is a jump, the destination means nothing.
        let is_first = self.terms.value(self.state.jumped) == Some(0);
        self.state.destination = if is_first { to } else { self.terms.select(guard, to, self.state.destination) };
        self.state.jumped = self.terms.or(self.state.jumped, guard);
        self.stop(guard);
    }

    pub fn stop(&mut self, guard: Term) {
        let goes_on = self.terms.not(guard);
        self.state.running = self.terms.and(self.state.running, goes_on);
    }

    /// Which byte of a value of this many lies at an offset.
    fn significance(&self, offset: u8, bytes: u8) -> u8 {
        if self.target.big_endian { bytes - 1 - offset } else { offset }
    }

    fn byte(&mut self, stores: &[Store], address: Term) -> Term {
        let mut value = self.terms.add(Type::I8, Node::Byte(address));
        for store in stores {
            let bytes = self.terms.bits(store.value) / 8;
            for offset in 0..bytes {
                let own = self.terms.with(Op::Add, store.address, offset.into());
                let is_there = self.terms.binary(Op::Eq, own, address);
                let (hits, byte) = (
                    self.terms.and(store.guard, is_there),
                    self.terms.slice(store.value, 8 * self.significance(offset, bytes), 8),
                );
                value = self.terms.select(hits, byte, value);
            }
        }
        value
    }

    pub fn load(&mut self, bytes: u8, address: Term) -> Term {
        let stores = self.state.stores.clone();
        let mut parts = Vec::new();
        for significance in 0..bytes {
            let at = self.terms.with(Op::Add, address, self.significance(significance, bytes).into());
            parts.push(self.byte(&stores, at));
        }
        parts.into_iter().reduce(|lower, upper| self.terms.concatenate(upper, lower)).unwrap_or(address)
    }

    pub fn holds(&mut self, condition: ConditionId) -> Term {
        self.evaluate(&self.target.conditions[condition.index()].holds, &[])
    }

    /// An expression that reads no address of an instruction.
    pub fn evaluate(&mut self, expr: &Expr, operands: &[Option<Term>]) -> Term {
        Execution { processor: self, instruction: None, operands, addresses: None, effects: Vec::new() }.value(expr)
    }

    /// Runs an instruction that lies between two addresses, except for writing its outputs.
    pub fn execute(
        &mut self,
        instruction: &'static Instruction,
        operands: &Operands,
        addresses: (Term, Term),
    ) -> Outputs {
        let running = self.state.running;
        let mut execution = Execution {
            processor: self,
            instruction: Some(instruction),
            operands,
            addresses: Some(addresses),
            effects: Vec::new(),
        };
        execution.run(instruction.meaning, Some(running));
        let (effects, mut outputs) = (execution.effects, Outputs::default());
        let is_opaque = effects.iter().any(|effect| matches!(effect.0, Effect::Opaque));
        // An opaque instruction does what its meaning states, and that must be something.
        self.is_unstated |= is_opaque && effects.len() == 1;
        for (effect, guard) in effects {
            match effect {
                Effect::SetOperand(operand, value) => {
                    let output = &mut outputs[usize::from(operand)];
                    *output = Some(output.map_or((guard, value), |(was_set, earlier)| {
                        (self.terms.or(was_set, guard), self.terms.select(guard, value, earlier))
                    }));
                }
                Effect::SetRegister(register, value) => self.write(register, value, false, guard),
                Effect::Store { address, value, .. } => self.state.stores.push(Store { guard, address, value }),
                Effect::Jump(to) => self.jump(to, guard),
                Effect::Trap => {
                    self.state.trapped = self.terms.or(self.state.trapped, guard);
                    self.stop(guard);
                }
                Effect::Opaque => {}
            }
        }
        let mut pairs = instruction.operands.iter().zip(outputs);
        self.is_unstated |= is_opaque && pairs.any(|(operand, set)| operand.kind.is_output() && set.is_none());
        outputs
    }
}

struct Execution<'a> {
    processor: &'a mut Processor,
    instruction: Option<&'static Instruction>,
    operands: &'a [Option<Term>],
    /// `here` and `next`.
    addresses: Option<(Term, Term)>,
    effects: Vec<(Effect<Term>, Term)>,
}

impl Execution<'_> {
    fn unstated(&mut self, ty: Type) -> Term {
        self.processor.is_unstated = true;
        self.processor.terms.variable(Type { bits: ty.bits.max(1), ..ty })
    }
}

impl Machine for Execution<'_> {
    type Value = Term;

    fn leaf(&mut self, leaf: &Expr) -> Term {
        let processor = &mut *self.processor;
        let found = match *leaf {
            Expr::Constant(ty, value) => Some(processor.terms.signed(ty.bits, value)),
            Expr::Operand(_, index) => self.operands.get(usize::from(index)).copied().flatten(),
            Expr::Register(_, register) if Some(register) != processor.target.frame.program_counter => {
                Some(processor.read(register))
            }
            Expr::Next(_) => self.addresses.map(|addresses| addresses.1),
            _ => self.addresses.map(|addresses| addresses.0),
        };
        match found {
            Some(value) => processor.terms.resize(value, leaf.ty().bits, true),
            None => self.unstated(leaf.ty()),
        }
    }

    fn load(&mut self, ty: Type, address: Term) -> Term {
        let is_data = self.processor.terms.bits(address) <= self.processor.target.word_bits;
        if is_data { self.processor.load(ty.bytes() as u8, address) } else { self.unstated(ty) }
    }

    fn apply(&mut self, op: Op, ty: Type, from: Type, operands: &[Term]) -> Term {
        if op >= Op::Load {
            self.unstated(ty)
        } else {
            formula::apply(&mut self.processor.terms, op, ty, from, operands)
        }
    }

    fn list(&mut self, operand: u8) -> Vec<(Reg, Type)> {
        let (target, operand) = (self.processor.target, usize::from(operand));
        let mask = self.operands[operand].and_then(|mask| self.processor.terms.value(mask));
        let (Some(mask), Some(OperandKind::List(class))) = (mask, self.instruction.map(|it| it.operands[operand].kind))
        else {
            self.processor.is_unstated = true;
            return Vec::new();
        };
        let numbers = (0..64).filter(|number| mask >> number & 1 != 0);
        let registers =
            numbers.filter_map(|number| target[class].members.iter().find(|&it| target[it].number == number));
        registers.map(|register| (register, target[class].ty)).collect()
    }

    fn effect(&mut self, effect: Effect<Term>, guard: Option<Term>) {
        self.effects.push((effect, guard.unwrap_or(self.processor.state.running)));
    }
}
