//! Statements: operations of any type, memory accesses, calls, branches, switches and loops.

use num_bigint::BigInt;

use super::function::{BOOLEAN, Function, INPUT_BYTES, State, Step, Type, Value, low};

const DEEPEST_NEST: usize = 3;
const INDEX: Type = Type::Int(32);

/// One way through a branch or a switch: what it does, its last block, and the values that it gives the phis.
struct Path {
    steps: Vec<Step>,
    block: String,
    results: Vec<Value>,
}

/// Gives phis their values, all at once.
fn assign(state: &mut State, phis: &[Value], values: &[Value]) {
    let values: Vec<BigInt> = values.iter().map(|value| state.slots[value.slot].clone()).collect();
    phis.iter().zip(values).for_each(|(phi, value)| state.slots[phi.slot] = value);
}

impl Function {
    pub(super) fn statements(&mut self, mut count: usize, depth: usize) {
        while count > 0 {
            count -= 1;
            let inner = self.rng.usize(..=count.min(12));
            match self.rng.u8(..40) {
                0..3 if depth < DEEPEST_NEST => self.branch(inner, depth + 1),
                3 if depth < DEEPEST_NEST => self.switch(inner, depth + 1),
                4..6 if depth < DEEPEST_NEST => self.repeat(inner, depth + 1),
                choice => {
                    match choice {
                        ..9 => self.store(),
                        9 => self.vector_statement(),
                        _ => self.operation(),
                    }
                    continue;
                }
            }
            count -= inner;
        }
    }

    fn operation(&mut self) {
        let ty = self.any_type();
        let value = match (self.rng.u8(..24), ty) {
            (0..3, _) => {
                let condition = self.condition();
                let (a, b) = (self.operand(ty), self.operand(ty));
                self.select(&condition, &a, &b)
            }
            (3..6, _) => {
                let from = if self.rng.u8(..4) == 0 { BOOLEAN } else { self.any_type() };
                let (value, signed) = (self.variable(from), self.rng.bool());
                match (from, ty) {
                    _ if from == ty => self.load(ty),
                    (Type::Int(_), Type::Int(_)) => self.resize(&value, ty, signed),
                    _ => self.float_conversion(&value, ty, signed),
                }
            }
            (6, _) => self.condition(),
            (7, _) => self.call(),
            (_, Type::Int(_)) => self.integer_operation(ty),
            _ => self.float_operation(ty),
        };
        self.scope.push(value);
    }

    pub(super) fn comparison(&mut self) -> Value {
        let ty = self.any_type();
        let a = if ty == BOOLEAN { self.load(ty) } else { self.variable(ty) };
        let b = if ty == BOOLEAN { self.load(ty) } else { self.operand(ty) };
        let predicate = self.pick(&["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"]);
        if matches!(ty, Type::Int(_)) { self.compare(predicate, &a, &b) } else { self.any_float_compare(&a, &b) }
    }

    fn condition(&mut self) -> Value {
        match self.rng.u8(..6) {
            0 => self.variable(BOOLEAN),
            1 => {
                let (a, b, name) = (self.comparison(), self.comparison(), self.pick(&["and", "or", "xor"]));
                self.binary(name, &a, &b)
            }
            _ => self.comparison(),
        }
    }

    pub(super) fn select(&mut self, condition: &Value, a: &Value, b: &Value) -> Value {
        let text = format!("select i1 {condition}, {0} {a}, {0} {b}", a.ty);
        self.define(a.ty, text, [condition, a, b], |[condition, a, b]| if low(condition) != 0 { a } else { b }.clone())
    }

    /// The text of a pointer into the input with its alignment, and how to find its offset.
    pub(super) fn address(&mut self, bytes: usize) -> (String, impl Fn(&State) -> usize + use<>) {
        let align = if self.rng.u8(..4) == 0 { self.pick(&[1, 2, 4]) } else { bytes.next_power_of_two().min(8) };
        let indexed = self.rng.u8(..4) == 0 && self.scope.iter().any(|value| value.ty == INDEX);
        let offset = self.rng.usize(..=(INPUT_BYTES - bytes) / align - if indexed { 3 } else { 0 }) * align;
        let mut pointer = self.fresh(INDEX);
        self.line(format_args!("{pointer} = getelementptr i8, ptr %memory, i32 {offset}"));
        let mut index = self.constant(INDEX, if indexed { 3 } else { 0 });
        if indexed {
            let any = self.variable(INDEX);
            index = self.binary("and", &any, &index);
            let base = std::mem::replace(&mut pointer, self.fresh(INDEX));
            self.line(format_args!("{pointer} = getelementptr [{align} x i8], ptr {base}, i32 {index}"));
        }
        (format!("ptr {pointer}, align {align}"), move |state: &State| {
            offset + low(&state.slots[index.slot]) as usize * align
        })
    }

    pub(super) fn load(&mut self, ty: Type) -> Value {
        let bytes = ty.bits().div_ceil(8) as usize;
        let whole = if matches!(ty, Type::Int(_)) { Type::Int(bytes as u32 * 8) } else { ty };
        let ((pointer, offset), value) = (self.address(bytes), self.fresh(whole));
        self.line(format_args!("{value} = load {whole}, {pointer}"));
        self.steps.push(Box::new(move |state| state.slots[value.slot] = state.load(offset(state), bytes)));
        self.resize(&value, ty, false)
    }

    fn store(&mut self) {
        let ty = self.any_type();
        let value = self.operand(ty);
        let value = self.as_bytes(&value);
        let bytes = value.ty.bits() as usize / 8;
        let (pointer, offset) = self.address(bytes);
        self.line(format_args!("store {} {value}, {pointer}", value.ty));
        self.steps.push(Box::new(move |state| state.store(offset(state), bytes, value.slot)));
    }

    /// A value of which a store defines every bit.
    pub(super) fn as_bytes(&mut self, value: &Value) -> Value {
        let signed = self.rng.bool();
        match value.ty {
            Type::Int(bits) => self.resize(value, Type::Int(bits.next_multiple_of(8)), signed),
            _ => self.without_nan(value),
        }
    }

    /// Calls a function that returns one of its arguments. Half are weak, so that nothing is known of them.
    fn call(&mut self) -> Value {
        let types: Vec<Type> = (0..self.rng.usize(1..=10)).map(|_| self.any_type()).collect();
        let arguments: Vec<Value> = types.iter().map(|&ty| self.operand(ty)).collect();
        let (chosen, linkage) = (self.rng.usize(..types.len()), self.pick(&["internal", "weak"]));
        let (ty, name) = (types[chosen], format!("@{}.{}", self.name, self.declarations.len()));
        let parameters: Vec<String> = (0..).zip(&types).map(|(index, ty)| format!("{ty} %p{index}")).collect();
        let body = format!("{{\n  ret {ty} %p{chosen}\n}}");
        self.declarations.push(format!("define {linkage} {ty} {name}({}) nounwind {body}", parameters.join(", ")));
        let list: Vec<String> = arguments.iter().map(|argument| format!("{} {argument}", argument.ty)).collect();
        self.define(ty, format!("call {ty} {name}({})", list.join(", ")), [&arguments[chosen]], |[value]| value.clone())
    }

    pub(super) fn label(&mut self) -> String {
        format!("b{}", self.fresh(BOOLEAN).slot)
    }

    pub(super) fn start_block(&mut self, label: &str) {
        self.text += &format!("{label}:\n");
        self.block = label.into();
    }

    fn phis(&mut self) -> Vec<Value> {
        let phi = |function: &mut Function| {
            let ty = function.any_type();
            function.fresh(ty)
        };
        (0..self.rng.usize(1..=4)).map(|_| phi(self)).collect()
    }

    /// Statements whose values end with them, and then a value for each phi.
    fn path(&mut self, count: usize, depth: usize, phis: &[Value]) -> Path {
        let (outer, in_scope) = (std::mem::take(&mut self.steps), self.scope.len());
        self.statements(count, depth);
        let results = phis.iter().map(|phi| self.operand(phi.ty)).collect();
        self.scope.truncate(in_scope);
        Path { steps: std::mem::replace(&mut self.steps, outer), block: self.block.clone(), results }
    }

    /// Writes a block for each label, and joins them. `choose` gives the index of the one that is taken.
    fn join(&mut self, labels: &[String], count: usize, depth: usize, choose: impl Fn(&State) -> usize + 'static) {
        let (phis, end) = (self.phis(), self.label());
        let mut paths = Vec::new();
        for label in labels {
            self.start_block(label);
            let count = self.rng.usize(..=count.div_ceil(labels.len()) * 2);
            paths.push(self.path(count, depth, &phis));
            self.line(format_args!("br label %{end}"));
        }
        self.start_block(&end);
        for (index, phi) in phis.iter().enumerate() {
            let inputs: Vec<String> =
                paths.iter().map(|path| format!("[ {}, %{} ]", path.results[index], path.block)).collect();
            self.line(format_args!("{phi} = phi {} {}", phi.ty, inputs.join(", ")));
        }
        self.scope.extend(phis.iter().cloned());
        self.steps.push(Box::new(move |state| {
            let path = &paths[choose(state)];
            state.run(&path.steps);
            assign(state, &phis, &path.results);
        }));
    }

    fn branch(&mut self, count: usize, depth: usize) {
        let (condition, labels) = (self.condition(), [self.label(), self.label()]);
        self.line(format_args!("br i1 {condition}, label %{}, label %{}", labels[1], labels[0]));
        self.join(&labels, count, depth, move |state| low(&state.slots[condition.slot]) as usize);
    }

    fn switch(&mut self, count: usize, depth: usize) {
        let ty = if let ty @ Type::Int(8..) = self.any_type() { ty } else { INDEX };
        let (shift, start) = (self.pick(&[0, 0, 0, 1, 3]), self.pick(&[0, 0, 1, -6, 100]));
        let (any, mask, first) = (self.variable(ty), self.constant(ty, 15 << shift), self.constant(ty, start));
        let masked = self.binary("and", &any, &mask);
        let key = self.binary("add", &masked, &first);
        let labels: Vec<String> = (0..self.rng.usize(2..=6)).map(|_| self.label()).collect();
        let mut cases = Vec::new();
        for step in 0..self.rng.i32(2..16) {
            let target = self.rng.usize(..labels.len());
            if target != 0 {
                cases.push((self.constant(ty, start + (step << shift)), target));
            }
        }
        let list: String =
            cases.iter().map(|(value, target)| format!("{ty} {value}, label %{} ", labels[*target])).collect();
        self.line(format_args!("switch {ty} {key}, label %{} [ {list}]", labels[0]));
        self.join(&labels, count, depth, move |state| {
            cases.iter().find(|case| state.slots[case.0.slot] == state.slots[key.slot]).map_or(0, |case| case.1)
        });
    }

    /// A loop that counts up or down, up to eight times.
    fn repeat(&mut self, count: usize, depth: usize) {
        let ty = Type::Int(self.pick(&[32, 32, 32, 8, 64]));
        let (any, seven, one) = (self.operand(ty), self.constant(ty, 7), self.constant(ty, 1));
        let masked = self.binary("and", &any, &seven);
        let (trips, zero, up) = (self.binary("add", &masked, &one), self.constant(ty, 0), self.rng.bool());
        let (first, last) = if up { (zero, trips) } else { (trips, zero) };
        let (mut phis, head, exit, before) = (self.phis(), self.label(), self.label(), self.block.clone());
        let mut initial: Vec<Value> = phis.iter().map(|phi| self.operand(phi.ty)).collect();
        let (carried, counter) = (phis.len(), self.fresh(ty));
        self.line(format_args!("br label %{head}"));
        self.start_block(&head);
        let phis_go = self.text.len();
        phis.push(counter.clone());
        initial.push(first);
        self.scope.extend(phis.iter().cloned());

        // The body dominates the exit, so its values stay in scope.
        let outer = std::mem::take(&mut self.steps);
        self.statements(count, depth);
        let mut next: Vec<Value> = phis[..carried].iter().map(|phi| self.variable(phi.ty)).collect();
        let step = self.constant(ty, if up { 1 } else { -1 });
        next.push(self.binary("add", &counter, &step));
        let predicate = self.pick(if up { &["ne", "ult", "slt"] } else { &["ne", "ugt", "sgt"] });
        let again = self.compare(predicate, &next[carried], &last);
        self.line(format_args!("br i1 {again}, label %{head}, label %{exit}"));
        let body = std::mem::replace(&mut self.steps, outer);

        let line = |index: usize| {
            let (phi, latch) = (&phis[index], &self.block);
            format!("  {phi} = phi {} [ {}, %{before} ], [ {}, %{latch} ]\n", phi.ty, initial[index], next[index])
        };
        let lines: String = (0..phis.len()).map(line).collect();
        self.text.insert_str(phis_go, &lines);
        self.start_block(&exit);
        self.steps.push(Box::new(move |state| {
            assign(state, &phis, &initial);
            loop {
                state.run(&body);
                if low(&state.slots[again.slot]) == 0 {
                    break;
                }
                assign(state, &phis, &next);
            }
        }));
    }
}
