//! The claims of rules and rewrites: wherever a pattern is defined, what replaces it has its value and its effects.

use super::forms::{Linker, choose, takes_symbol};
use super::obligation::{Case, Gap, Obligation, Subject};
use super::processor::{Operands, Processor, Store};
use crate::formula::{self, Term, Wording};
use tdl_language::Site;
use tdl_language::derive::{show_lowering, show_rule};
use tdl_tables::{
    Argument, ConditionId, Expr, Form, Gives, How, Lowering, MAX_VARIABLES, Op, OperandKind, Origin, Pattern, Rule,
    Signature, Step, Target, Type,
};

pub fn obligations(target: &'static Target, written: usize) -> Vec<Obligation> {
    let rules = target.rules.iter().enumerate().map(|(index, rule)| {
        // The variables of a derived rule are its instruction's operands.
        let (subject, names) = if index < written {
            (Subject::WrittenRule, &[][..])
        } else {
            (Subject::DerivedRule, target[rule.steps[0].instruction].operands)
        };
        let mut run = Run::new(target, names.iter().map(|operand| operand.name).collect());
        run.rule(rule);
        let (cases, gap) = run.cases("this rule's instructions do not compute its pattern".into());
        Obligation { subject, origin: rule.origin, site: Site::Rule(index), name: show_rule(target, rule), cases, gap }
    });
    let rewrites = target.lowerings.iter().filter_map(|lowering @ &Lowering { origin, signature, how, .. }| {
        let How::Rewrite(results) = how else { return None };
        let mut run = Run::new(target, Vec::new());
        run.rewrite(signature, results);
        let (cases, gap) = run.cases(format!("this rewrite does not compute `{}`", signature.op.name()));
        let whole = show_lowering(target, lowering);
        let name = whole.split(" => ").next().unwrap_or_default().to_owned();
        Some(Obligation { subject: Subject::Rewrite, origin, site: Site::Line(origin), name, cases, gap })
    });
    let named = target.firmware.intrinsics.iter().map(|rule| Obligation {
        subject: if rule.values.is_empty() { Subject::WrittenRule } else { Subject::Rewrite },
        origin: rule.origin,
        site: Site::Line(rule.origin),
        name: format!("{:?}", rule.name),
        cases: Vec::new(),
        gap: Some(Gap::Unstated),
    });
    rules.chain(rewrites).chain(named).collect()
}

impl Obligation {
    /// That an expression, wherever it is defined, equals another. Both are in the vocabulary of patterns.
    pub fn identity(target: &'static Target, before: &Expr, after: &Expr) -> Obligation {
        fn pattern(expr: &Expr) -> Pattern {
            match *expr {
                Expr::Operand(ty, variable) => Pattern::Value(ty, variable),
                Expr::Apply(ty, op, operands) => {
                    Pattern::Node(ty, op, operands.iter().map(pattern).collect::<Vec<_>>().leak())
                }
                _ => Pattern::Immediate(*expr),
            }
        }
        let mut run = Run::new(target, Vec::new());
        let (expected, actual) = (run.pattern(&pattern(before), false), run.replacement(after));
        run.processor.expect_value("it gives", before.ty(), expected, actual);
        let ((cases, gap), origin) = (run.cases(String::new()), Origin { file: "", line: 0 });
        Obligation { subject: Subject::Rewrite, origin, site: Site::TARGET, name: String::new(), cases, gap }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Holds {
    /// With whether the rest of its register is known to be clear.
    Value {
        clears_rest: bool,
    },
    Constant,
    Symbol,
    /// The index of a condition.
    Condition,
}

struct Run {
    processor: Processor,
    names: Vec<&'static str>,
    variables: [Option<(Term, Holds)>; MAX_VARIABLES],
    label: Option<Term>,
    linker: Linker,
    /// Whether the tables say what its pattern does.
    has_meaning: bool,
}

/// The narrowest integer type that has a register class.
fn boolean(target: &Target) -> Type {
    let types = target.classes.iter().filter(|class| !class.orders.is_empty()).map(|class| class.ty);
    types.filter(|ty| !ty.float).min().unwrap_or(target.word())
}

impl Run {
    fn new(target: &'static Target, names: Vec<&'static str>) -> Run {
        Run {
            processor: Processor::new(target),
            names,
            variables: [None; MAX_VARIABLES],
            label: None,
            linker: Linker::default(),
            has_meaning: false,
        }
    }

    fn cases(mut self, fault: String) -> (Vec<Case>, Option<Gap>) {
        match self.processor.is_unstated {
            true => (Vec::new(), Some(if self.has_meaning { Gap::Opaque } else { Gap::Unstated })),
            false => (vec![Case::new(self.processor.claim(), fault)], None),
        }
    }

    fn bind(&mut self, variable: u8, ty: Type, holds: Holds, shape: impl FnOnce(&mut Processor, Term) -> Term) -> Term {
        let index = usize::from(variable);
        let bound = self.variables[index].get_or_insert_with(|| {
            let any = self.processor.terms.variable(ty);
            let value = shape(&mut self.processor, any);
            let name = self.names.get(index).map_or_else(|| format!("variable {index}"), |&name| name.into());
            self.processor.inputs.push((name, value));
            (value, holds)
        });
        bound.0
    }

    fn constants(&self) -> [Option<Term>; MAX_VARIABLES] {
        self.variables.map(|variable| variable.map(|it| it.0))
    }

    fn bind_constants(&mut self, expr: &Expr) {
        match *expr {
            Expr::Operand(ty, variable) => _ = self.bind(variable, ty, Holds::Constant, |_, any| any),
            Expr::Apply(_, _, operands) => operands.iter().for_each(|operand| self.bind_constants(operand)),
            _ => {}
        }
    }

    /// Whether the condition with this index holds now, or its inverse. One without an inverse is never bound.
    fn condition(&mut self, index: Term, is_inverted: bool) -> Term {
        let (processor, mut holds) = (&mut self.processor, None);
        for (id, each) in (0..).map(ConditionId).zip(processor.target.conditions).filter(|it| it.0 != it.1.inverse) {
            let (is_this, value) = (
                processor.terms.with(Op::Eq, index, id.0.into()),
                processor.holds(if is_inverted { each.inverse } else { id }),
            );
            holds = Some(holds.map_or(value, |others| processor.terms.select(is_this, value, others)));
        }
        holds.unwrap_or_else(|| processor.terms.truth(is_inverted))
    }

    fn label(&mut self) -> Term {
        *self.label.get_or_insert_with(|| self.processor.code_address("target"))
    }

    fn ty(&self, pattern: &Pattern) -> Type {
        match *pattern {
            Pattern::Value(ty, _) | Pattern::Constant(ty, _) | Pattern::Node(ty, ..) => ty,
            Pattern::Immediate(expr) => expr.ty(),
            Pattern::Symbol { .. } => self.processor.target.word(),
            Pattern::Condition(_) => boolean(self.processor.target),
        }
    }

    /// The value of a pattern, which is taken to be defined. Two results come as one of twice the width.
    fn pattern(&mut self, pattern: &Pattern, is_boolean: bool) -> Term {
        let ty = self.ty(pattern);
        let value = match *pattern {
            Pattern::Value(_, variable) => {
                let drawn = if is_boolean { Type::I1 } else { ty };
                self.bind(variable, drawn, Holds::Value { clears_rest: false }, |it, any| {
                    it.terms.resize(any, ty.bits, false)
                })
            }
            Pattern::Constant(_, value) => self.processor.terms.signed(ty.bits, value),
            Pattern::Immediate(expr) => {
                self.bind_constants(&expr);
                self.processor.evaluate(&expr, &self.constants())
            }
            Pattern::Symbol { variable, align } => {
                self.bind(variable, ty, Holds::Symbol, |it, any| it.terms.aligned(any, align.into()))
            }
            Pattern::Condition(variable) => {
                let count = self.processor.target.conditions.len().next_power_of_two() as u128;
                let index =
                    self.bind(variable, Type::I8, Holds::Condition, |it, any| it.terms.with(Op::And, any, count - 1));
                let holds = self.condition(index, false);
                self.processor.terms.resize(holds, ty.bits, false)
            }
            Pattern::Node(_, op, operands) => {
                let from = operands.first().map_or(ty, |first| self.ty(first));
                let is_boolean = |place| place == 0 && matches!(op, Op::Select | Op::Branch);
                let operands: Vec<_> =
                    operands.iter().enumerate().map(|(at, it)| self.pattern(it, is_boolean(at))).collect();
                let defined = self.is_defined(op, ty, from, &operands);
                self.processor.assume(defined);
                self.operation(op, ty, from, &operands)
            }
        };
        if is_boolean && ty.bits > 1 {
            let is_bit = self.processor.terms.with(Op::Ult, value, 2);
            self.processor.assume(is_bit);
        }
        value
    }

    /// An operation as compiled code has it. An effect gives some value.
    fn operation(&mut self, op: Op, ty: Type, from: Type, operands: &[Term]) -> Term {
        let running = self.processor.state.running;
        let label = if op == Op::Branch { self.label() } else { running };
        let processor = &mut self.processor;
        match (op, operands) {
            (_, &[address]) if op.is_load() => {
                let loaded = processor.load(op.access_bytes(ty) as u8, address);
                return processor.terms.resize(loaded, ty.bits, matches!(op, Op::LoadS8 | Op::LoadS16 | Op::LoadS32));
            }
            (_, &[value, address]) if op.is_store() => {
                let value = processor.terms.resize(value, 8 * op.access_bytes(from) as u8, false);
                processor.state.stores.push(Store { guard: running, address, value });
            }
            (Op::Branch, &[condition]) => {
                let is_taken = processor.terms.resize(condition, 1, false);
                processor.jump(label, is_taken);
            }
            (Op::Trap, _) => processor.state.trapped = running,
            // The bits above those of a narrower float are arbitrary.
            (Op::Bitcast | Op::View, &[value]) if from.bits < ty.bits => {
                let rest = processor.terms.variable(Type::int(ty.bits - from.bits));
                return processor.terms.concatenate(rest, value);
            }
            _ if op < Op::Load || op == Op::ThreadAddress => {
                let ty = if op.has_two_results() { Type::int(ty.bits.saturating_mul(2).min(128)) } else { ty };
                return formula::apply(&mut processor.terms, op, ty, from, operands);
            }
            _ => processor.is_unstated = true,
        }
        processor.terms.variable(Type { bits: ty.bits.max(1), ..ty })
    }

    /// Whether compiled code may depend on the result.
    fn is_defined(&mut self, op: Op, ty: Type, from: Type, operands: &[Term]) -> Term {
        let (terms, bits) = (&mut self.processor.terms, u128::from(ty.bits));
        match (op, operands) {
            (Op::Shl | Op::LShr | Op::AShr, &[_, amount]) if ty.is_vector() => {
                let largest = terms.constant(8, (ty.lane().bits - 1).into());
                let largest = formula::apply(terms, Op::Splat, ty, Type::I8, &[largest]);
                let kept = terms.and(amount, largest);
                terms.binary(Op::Eq, kept, amount)
            }
            _ if ty.is_vector() => terms.truth(true),
            (Op::Shl | Op::LShr | Op::AShr, &[_, amount]) => terms.with(Op::Ult, amount, bits),
            (Op::ShlWide | Op::LShrWide | Op::AShrWide, &[_, _, amount]) => terms.with(Op::Ult, amount, 2 * bits),
            (Op::UDiv | Op::URem | Op::SDiv | Op::SRem, &[a, b]) => {
                let mut is_bad = terms.with(Op::Eq, b, 0);
                if matches!(op, Op::SDiv | Op::SRem) {
                    let (is_least, is_minus_one) =
                        (terms.with(Op::Eq, a, 1 << (bits - 1)), terms.with(Op::Eq, b, u128::MAX));
                    let overflows = terms.and(is_least, is_minus_one);
                    is_bad = terms.or(is_bad, overflows);
                }
                terms.not(is_bad)
            }
            (Op::FloatToSigned | Op::FloatToUnsigned, &[value]) => {
                let (below, above) = formula::float_bounds(from, ty.bits, op == Op::FloatToSigned);
                let [is_above, is_below] = [(Op::FOgt, below), (Op::FOlt, above)].map(|(order, bound)| {
                    let bound = terms.constant(from.bits, bound);
                    formula::apply(terms, order, Type::I1, from, &[value, bound])
                });
                terms.and(is_above, is_below)
            }
            _ => terms.truth(true),
        }
    }

    /// The type at which a result is compared.
    fn compared(op: Op, ty: Type, from: Type) -> Type {
        match op {
            Op::Bitcast => Type { bits: ty.bits.min(from.bits), ..ty },
            Op::View => Type::int(ty.bits.min(from.bits)),
            _ if op.has_two_results() => Type::int(ty.bits.saturating_mul(2).min(128)),
            _ => ty,
        }
    }

    fn rewrite(&mut self, Signature { op, result, operand }: Signature, results: &[Expr]) {
        let target = self.processor.target;
        let type_at = |place| match (op, place) {
            (Op::Select | Op::Branch, 0) => boolean(target),
            (_, 1) if op.is_store() => target.word(),
            _ => operand,
        };
        let operands = (0..op.operand_count() as u8).map(|place| Pattern::Value(type_at(place), place));
        let expected = self.pattern(&Pattern::Node(result, op, operands.collect::<Vec<_>>().leak()), false);
        // What serves for an effect is the author's choice.
        self.processor.is_unstated |= result == Type::NONE;
        self.has_meaning = !self.processor.is_unstated;
        let words: Vec<Term> = results.iter().map(|result| self.replacement(result)).collect();
        if let Some(actual) = words.into_iter().reduce(|low, high| self.processor.terms.concatenate(high, low))
            && !self.processor.is_unstated
        {
            self.processor.expect_value("it gives", Run::compared(op, result, operand), expected, actual);
        }
    }

    /// A part of a rewrite. Where it is not defined it gives anything, and a division may even trap.
    fn replacement(&mut self, expr: &Expr) -> Term {
        let Expr::Apply(ty, op, operands) = *expr else { return self.processor.evaluate(expr, &self.constants()) };
        let from = operands.first().map_or(ty, Expr::ty);
        let operands: Vec<Term> = operands.iter().map(|operand| self.replacement(operand)).collect();
        let (defined, value) = (self.is_defined(op, ty, from, &operands), self.operation(op, ty, from, &operands));
        let processor = &mut self.processor;
        let (yes, no) = (processor.terms.truth(true), processor.terms.truth(false));
        if matches!(op, Op::UDiv | Op::URem | Op::SDiv | Op::SRem) {
            let traps = processor.terms.not(defined);
            processor.expect(Wording::Event("an undefined division"), Type::I1, no, traps, yes);
            return value;
        }
        if defined == yes {
            return value;
        }
        let anything = processor.terms.variable(ty);
        processor.terms.select(defined, value, anything)
    }

    /// A step may read the thread pointer from where the target keeps it, and not from the variable that matched it.
    fn bind_thread_pointer(&mut self, variable: u8, ty: Type) {
        let mut rules = self.processor.target.rules.iter();
        let Some(rule) = rules.find(|rule| matches!(rule.pattern, Pattern::Node(_, Op::ThreadPointer, _))) else {
            return;
        };
        let Gives::Value(result) = rule.gives else { return };
        rule.steps.iter().for_each(|step| self.step(rule, step));
        let pointer = self.register(result, ty.bits);
        self.processor.restart();
        (self.variables, self.processor.is_unstated) = ([None; MAX_VARIABLES], false);
        self.bind(variable, ty, Holds::Value { clears_rest: false }, |_, _| pointer);
    }

    fn rule(&mut self, rule: &Rule) {
        if let Pattern::Node(_, Op::ThreadAddress, &[Pattern::Value(ty, variable), _]) = rule.pattern {
            self.bind_thread_pointer(variable, ty);
        }
        let expected = self.pattern(&rule.pattern, false);
        self.has_meaning = !self.processor.is_unstated;
        if let Some(guard) = &rule.guard {
            let holds = self.processor.evaluate(guard, &self.constants());
            self.processor.assume(holds);
        }
        let (effects, stack_pointer) = (self.processor.restart(), self.processor.target.frame.stack_pointer);
        rule.steps.iter().for_each(|step| self.step(rule, step));
        let (each, ty) = match rule.pattern {
            Pattern::Node(ty, op, [first, ..]) => (ty, Run::compared(op, ty, self.ty(first))),
            _ => (self.ty(&rule.pattern), self.ty(&rule.pattern)),
        };
        let actual = match rule.gives {
            Gives::Nothing => None,
            Gives::Value(result) => Some(self.register(result, ty.bits)),
            Gives::Pair(low, high) => {
                let [low, high] = [low, high].map(|word| self.register(word, each.bits));
                Some(self.processor.terms.concatenate(high, low))
            }
            Gives::Condition(condition) => Some(self.processor.holds(condition)),
        };
        let processor = &mut self.processor;
        if let Some(actual) = actual {
            processor.expect_value("it gives", ty, expected, actual);
        }
        processor.expect_effects(&effects, None);
        if processor.state.written.iter().any(|entry| entry.0 == stack_pointer) {
            let after = processor.read(stack_pointer);
            processor.restart();
            let before = processor.read(stack_pointer);
            processor.expect_value("the stack pointer ends as", processor.target.word(), before, after);
        }
    }

    /// A variable's register, seen at some width.
    fn register(&mut self, variable: u8, bits: u8) -> Term {
        let terms = &mut self.processor.terms;
        match &mut self.variables[usize::from(variable)] {
            Some((value, Holds::Value { clears_rest: false })) if terms.bits(*value) < bits => {
                let rest = terms.variable(Type::int(bits - terms.bits(*value)));
                *value = terms.concatenate(rest, *value);
                *value
            }
            Some((value, _)) => terms.resize(*value, bits, false),
            None => terms.variable(Type::int(bits)),
        }
    }

    fn step(&mut self, rule: &Rule, step: &Step) {
        let target = self.processor.target;
        let instruction = &target[step.instruction];
        let symbol = |argument: &Argument| match *argument {
            Argument::Modified(variable, modifier) => Some((self.variables[usize::from(variable)]?.0, Some(modifier))),
            Argument::Variable(variable) => {
                self.variables[usize::from(variable)].filter(|it| it.1 == Holds::Symbol).map(|it| (it.0, None))
            }
            _ => None,
        };
        let symbols: Vec<_> = step.arguments.iter().map(symbol).collect();
        let is_usable = |form: &&Form| {
            let (all, none) = (
                target.implied(form.requires.all).0 | target.implied(rule.requires.all).0,
                form.requires.none.0 | rule.requires.none.0,
            );
            let takes = |(at, symbol): (usize, &Option<(Term, _)>)| {
                symbol.is_none_or(|symbol| takes_symbol(target, instruction.operands[at].kind, form, at, symbol.1))
            };
            !form.assembler_only && all & none == 0 && symbols.iter().enumerate().all(takes)
        };
        let forms: Vec<&Form> = instruction.forms.iter().filter(is_usable).collect();

        // Other code may come between two steps.
        let (here, next) = (self.processor.code_address("here"), self.processor.code_address("next"));
        let (mut operands, mut constants) = (Operands::default(), Operands::default());
        for (at, (argument, operand)) in step.arguments.iter().zip(instruction.operands).enumerate() {
            operands[at] = match (*argument, operand.kind, symbols[at]) {
                (_, kind, _) if kind.is_output() => None,
                (_, kind, Some(symbol)) => {
                    Some(self.linker.resolve(&mut self.processor, (kind, at), &forms, symbol, here))
                }
                (Argument::Variable(variable), OperandKind::Input(class), _) => {
                    Some(self.register(variable, target[class].ty.bits))
                }
                (Argument::Variable(variable) | Argument::Inverted(variable), OperandKind::Condition, _) => {
                    let is_inverted = matches!(argument, Argument::Inverted(_));
                    self.variables[usize::from(variable)].map(|index| self.condition(index.0, is_inverted))
                }
                (Argument::Variable(variable), ..) => self.variables[usize::from(variable)].map(|it| it.0),
                (Argument::Register(register), ..) if Some(register) == target.frame.program_counter => Some(here),
                (Argument::Register(register), ..) => Some(self.processor.read(register)),
                (Argument::Immediate(expr), ..) => Some(self.processor.evaluate(&expr, &self.constants())),
                (Argument::Condition(condition), ..) => Some(self.processor.holds(condition)),
                (Argument::Target, ..) => Some(self.label()),
                (Argument::Modified(..) | Argument::Inverted(_) | Argument::Part { .. }, ..) => None,
            };
            let is_constant =
                symbols[at].is_none() && matches!(operand.kind, OperandKind::Immediate(_) | OperandKind::List(_));
            constants[at] = operands[at].filter(|_| is_constant);
        }

        let processor = &mut self.processor;
        let ((choices, any), running) = (choose(processor, instruction, &forms, &constants), processor.state.running);
        processor.assume(any);
        let outputs = processor.execute(instruction, &operands, (here, next));
        for (form, is_chosen) in choices {
            (form.clobbers - instruction.writes).iter().for_each(|unit| processor.destroy(unit, is_chosen));
        }
        for (at, operand) in instruction.operands.iter().enumerate().filter(|it| it.1.kind.is_output()) {
            let Some(class) = operand.kind.class().map(|class| &target[class]) else { continue };
            let tied = forms.first().and_then(|form| form.ties.iter().find(|tie| usize::from(tie.0) == at));
            let kept = tied
                .filter(|tie| forms.iter().all(|form| form.ties.contains(tie)))
                .and_then(|tie| operands[usize::from(tie.1)]);
            let old = kept.unwrap_or_else(|| processor.terms.variable(class.ty));
            let old = processor.terms.resize(old, class.ty.bits, false);
            let value = outputs[at].map_or(old, |(is_set, value)| processor.terms.select(is_set, value, old));
            match step.arguments[at] {
                Argument::Register(register) => processor.write(register, value, class.clears_rest, running),
                Argument::Variable(variable) => {
                    self.variables[usize::from(variable)] =
                        Some((value, Holds::Value { clears_rest: class.clears_rest }));
                }
                _ => {}
            }
        }
    }
}
