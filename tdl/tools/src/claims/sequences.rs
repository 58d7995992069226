//! The claims of a sequence form: its steps do what the instruction means, and change nothing else that it does not
//! say they destroy.
//!
//! The steps run on real registers that hold unknown values, each at its own address, so that a shared register and a
//! wrong distance both show. A dispatch means a jump through its table as the form's format lays that out.

use super::forms::{Linker, choose, fits, is_constant, takes_symbol};
use super::marks::{self, Mistake};
use super::obligation::{Case, Gap, Obligation, Subject};
use super::processor::{Operands, Outputs, Processor, State};
use super::registers::{Assignment, Overlap, assignments};
use crate::formula::{Claim, Outcome, Precision, Query, Term, Wording};
use rustc_hash::FxHashSet;
use tdl_language::Site;
use tdl_tables::{
    Accepts, Argument, Body, ConditionId, Expr, Features, Form, Instruction, InstructionId, Op, OperandKind, Reg,
    RegSet, Role, Step, Subtarget, TableBase, TableFormat, Target, Type,
};

/// How many combinations of the features that its steps depend on a sequence is tried under.
const MOST_SUBTARGETS: usize = 64;
/// No jump table has more entries.
const INDEX_BITS: u8 = 24;
/// A sequence may keep something for a moment within this many bytes below the stack pointer.
const SCRATCH_BYTES: u128 = 256;

pub fn obligations(target: &'static Target) -> Vec<Obligation> {
    let mut all = Vec::new();
    for (id, instruction) in (0..=u16::MAX).map(InstructionId).zip(target.instructions) {
        let is_transfer = target.firmware.guards.iter().any(|guard| guard.transfer == Some(id));
        let is_gateway_call = is_transfer && matches!(instruction.role, Role::CallIndirect { .. });
        for form in instruction.forms.iter().filter(|form| !form.assembler_only) {
            let (cases, gap) = match (form.body, form.table) {
                // The steps go on after the call, which is further than a meaning reaches.
                (Body::Sequence(_), _) if is_gateway_call => continue,
                (Body::Sequence(steps), _) if steps.iter().any(|step| reads_linked_word(target, step)) => {
                    (Vec::new(), Some(Gap::Opaque))
                }
                (Body::Sequence(steps), _) => Sequence { target, id, instruction, form, steps }.cases(),
                (Body::Encoded(_), Some(format)) => {
                    (Vec::from_iter(encoded_dispatch(target, instruction, format)), None)
                }
                _ => continue,
            };
            let (origin, name) = (form.origin, format!("a form of {}", instruction.name));
            all.push(Obligation { subject: Subject::Sequence, origin, site: Site::Form(id, origin), name, cases, gap });
        }
    }
    all
}

/// Whether a step reads a word that the linker works out: an entry of the global offset table, or a modified literal.
fn reads_linked_word(target: &Target, step: &Step) -> bool {
    step.arguments.iter().zip(target[step.instruction].operands).any(|(argument, operand)| {
        let Argument::Modified(_, modifier) = *argument else { return false };
        matches!(operand.kind, OperandKind::Literal(_))
            || target.relocations.iter().any(|it| it.modifier == Some(modifier) && it.application.got)
    })
}

fn table_index(processor: &mut Processor, name: &str) -> Term {
    let index = processor.input(name.into(), Type::int(INDEX_BITS.min(processor.target.word_bits)));
    processor.terms.resize(index, processor.target.word_bits, false)
}

/// Jumps as an entry of a table says. `end` is that of the dispatch.
fn dispatch(processor: &mut Processor, format: TableFormat, table: Term, index: Term, end: Term) {
    let offset = processor.terms.with(Op::Mul, index, format.entry_bytes.into());
    let address = processor.terms.binary(Op::Add, table, offset);
    let entry = processor.load(format.entry_bytes.min(16), address);
    let terms = &mut processor.terms;
    let entry = terms.resize(entry, processor.target.word_bits, format.signed);
    let distance = terms.with(Op::Shl, entry, format.shift.into());
    let to = match format.base {
        TableBase::Absolute => distance,
        TableBase::Table => terms.binary(Op::Add, table, distance),
        TableBase::End => terms.binary(Op::Add, end, distance),
    };
    let to = terms.with(Op::Add, to, i128::from(format.bias) as u128);
    // Every entry leads to an instruction.
    let alignment = processor.target.code_alignment.iter().map(|entry| entry.value).min().unwrap_or(1);
    let stray = terms.with(Op::And, to, u128::from((alignment - 1) & !processor.target.elf.code_address_bits));
    let is_aligned = terms.with(Op::Eq, stray, 0);
    processor.assume(is_aligned);
    processor.jump(to, processor.state.running);
}

/// One instruction that dispatches must mean a table of addresses, which stands for any format, or its own format.
fn encoded_dispatch(target: &'static Target, instruction: &'static Instruction, format: TableFormat) -> Option<Case> {
    let Role::Dispatch { index: index_at, table: table_at } = instruction.role else { return None };
    let (mut processor, mut operands, word) = (Processor::new(target), Operands::default(), target.word());
    let index = table_index(&mut processor, instruction.operands[usize::from(index_at)].name);
    let [table, here, next] = ["the table", "here", "next"].map(|name| processor.code_address(name));
    (operands[usize::from(index_at)], operands[usize::from(table_at)]) = (Some(index), Some(table));
    processor.execute(instruction, &operands, (here, next));
    let actual = processor.restart().destination;
    let plain = TableFormat { entry_bytes: word.bytes() as u8, base: TableBase::Absolute, bias: 0, shift: 0, ..format };
    let [expected, addresses] = [format, plain].map(|format| {
        dispatch(&mut processor, format, table, index, next);
        processor.restart().destination
    });
    let [is_own, is_plain] = [expected, addresses].map(|it| processor.terms.binary(Op::Eq, it, actual));
    let agrees = processor.terms.or(is_own, is_plain);
    processor.outcomes.push(Outcome { wording: Wording::Value("it jumps to".into()), expected, actual, agrees });
    (!processor.is_unstated).then(|| Case::new(processor.claim(), astray(instruction)))
}

fn astray(instruction: &Instruction) -> String {
    format!("this form of `{}` does not jump where its table's entry says", instruction.name)
}

#[derive(Clone, Copy)]
struct Sequence {
    target: &'static Target,
    id: InstructionId,
    instruction: &'static Instruction,
    form: &'static Form,
    steps: &'static [Step],
}

/// What one run depends on.
#[derive(Clone, Copy)]
struct Setting {
    subtarget: Subtarget,
    assignment: Assignment,
    /// The units that no step's form may destroy.
    live: RegSet,
    /// The value of a condition or a list among the operands.
    choice: u64,
}

impl Sequence {
    fn subtargets(self) -> Vec<Subtarget> {
        let (target, wanted) = (self.target, self.form.requires);
        let forms = self.steps.iter().flat_map(|step| target[step.instruction].forms);
        let open = forms.fold(0, |all, form| all | form.requires.all.0 | form.requires.none.0)
            & !wanted.all.0
            & !wanted.none.0;
        let subsets =
            std::iter::successors(Some(open), |&subset| Some(subset.checked_sub(1)? & open)).take(MOST_SUBTARGETS);
        let sets = subsets.chain([0]).map(Features).chain(target.cpus.iter().map(|cpu| cpu.features));
        let mut seen = FxHashSet::default();
        let all =
            sets.map(|set| Subtarget { target, cpu: "", features: target.implied(Features(set.0 | wanted.all.0)) });
        all.filter(|it| {
            it.forms(self.id).any(|form| std::ptr::eq(form, self.form)) && seen.insert(it.features.0 & open)
        })
        .collect()
    }

    /// The values that a condition or a list among the operands is tried with: every condition, and a few lists.
    fn choices(self) -> Vec<u64> {
        let kinds = self.instruction.operands.iter().zip(self.form.accepts).find_map(|(operand, accepts)| {
            match (operand.kind, accepts) {
                (OperandKind::Condition, _) => Some((0..self.target.conditions.len() as u64).collect()),
                (OperandKind::List(_), Accepts::Registers(set)) => {
                    let members = set.iter().filter_map(|it| 1u64.checked_shl(self.target[it].number.into()));
                    Some(members.clone().chain([members.fold(0, |all, member| all | member)]).collect())
                }
                _ => None,
            }
        });
        kinds.unwrap_or(vec![0])
    }

    fn cases(self) -> (Vec<Case>, Option<Gap>) {
        let Sequence { target, instruction, form, steps, .. } = self;
        let (mut cases, mut seen) = (Vec::new(), FxHashSet::default());
        let (mut is_unstated, spared) = (false, RegSet::ALL - form.clobbers - instruction.writes);
        for subtarget in self.subtargets() {
            let all = assignments(subtarget, instruction, form, steps);
            let takes = |assignment: &Assignment, step: &Step| {
                subtarget.forms(step.instruction).any(|it| assignment.suits(step, it))
            };
            let is_alone = subtarget.forms(self.id).count() == 1;
            if let Some(step) = steps.iter().find(|step| !takes(&all[0], step))
                && (is_alone || all.iter().all(|assignment| !takes(assignment, step)))
            {
                let fault = format!(
                    "no form of `{}` takes the registers that this sequence may give it",
                    target[step.instruction].name
                );
                let advice = "tie or restrict the operands with `where`, as that step's forms do";
                return (vec![self.certain(fault, advice.into())], None);
            }
            for (assignment, choice) in
                all.into_iter().flat_map(|it| self.choices().into_iter().map(move |choice| (it, choice)))
            {
                // Where a register is dead, a step may take a smaller form that destroys it.
                for live in [spared, RegSet::EMPTY] {
                    let Some(found) = self.run(Setting { subtarget, assignment, live, choice }, &mut is_unstated)
                    else {
                        continue;
                    };
                    let key = |claim: &Claim| Query::new(&claim.terms, claim.broken, &[], Precision::Abstract).script;
                    cases.extend(
                        found.into_iter().filter(|case| !case.claim.is_evident() && seen.insert(key(&case.claim))),
                    );
                }
            }
        }
        if is_unstated {
            let (fault, advice) = match marks::mistake(target, instruction, form, steps) {
                None => {
                    return (Vec::new(), Some(if instruction.effects.opaque { Gap::Unstated } else { Gap::Opaque }));
                }
                Some(Mistake::Unnamed(unit)) => self.unnamed(unit),
                Some(Mistake::NotEarly(output, input)) => self.shared(output.min(input), output.max(input)),
                Some(Mistake::Unset(output)) => (
                    format!("this sequence reads `{}` before it writes it", instruction.operands[output].name),
                    "make it `inout`".into(),
                ),
            };
            return (vec![self.certain(fault, advice)], None);
        }
        let has_list = instruction.operands.iter().any(|operand| matches!(operand.kind, OperandKind::List(_)));
        (cases, (has_list || marks::is_loop(steps)).then_some(Gap::Bounded))
    }

    /// A fault that needs no example.
    fn certain(self, fault: String, advice: String) -> Case {
        let mut processor = Processor::new(self.target);
        let mut claim = processor.claim();
        claim.broken = claim.given;
        Case { claim, fault, advice: Some(advice) }
    }

    fn unnamed(self, unit: Reg) -> (String, String) {
        let (name, whole) = (self.target[unit].name, self.instruction.name);
        let fault =
            format!("this sequence changes `{name}`, which neither the meaning of `{whole}` nor its `clobbers` names");
        (fault, "add it to the form's `clobbers`".into())
    }

    fn shared(self, first: usize, second: usize) -> (String, String) {
        let operands = self.instruction.operands;
        let fault = format!(
            "this sequence is wrong where `{}` and `{}` share a register",
            operands[first].name, operands[second].name
        );
        (
            fault,
            format!(
                "declare the output of `{}` `early out`, and tie it with `where` if it is also read",
                self.instruction.name
            ),
        )
    }

    /// Nothing if a step has no form.
    fn run(self, setting: Setting, is_unstated: &mut bool) -> Option<Vec<Case>> {
        let Sequence { target, instruction, form, .. } = self;
        let mut run = Run::new(self, setting)?;
        let (mut expected, mut outputs) = (run.processor.restart(), Outputs::default());
        let (operands, end) = (run.operands(), run.end());
        match (form.table, instruction.role) {
            (Some(format), Role::Dispatch { index, table }) => {
                let index = operands[usize::from(index)]?;
                let (index, limit) =
                    (run.processor.terms.resize(index, target.word_bits, false), INDEX_BITS.min(target.word_bits - 1));
                let is_in_range = run.processor.terms.with(Op::Ult, index, 1 << limit);
                run.processor.assume(is_in_range);
                dispatch(&mut run.processor, format, operands[usize::from(table)]?, index, end);
            }
            // Its meaning is that of a routine of the runtime, which the form has only to reach.
            _ if instruction.routine.is_some() => run.processor.jump(operands[0]?, expected.running),
            _ => outputs = run.processor.execute(instruction, &operands, (run.addresses[0], end)),
        }
        std::mem::swap(&mut expected, &mut run.processor.state);
        run.steps();
        *is_unstated |= run.processor.is_unstated;
        Some(run.compare(expected, outputs))
    }
}

/// The steps of a sequence in one setting.
struct Run {
    sequence: Sequence,
    setting: Setting,
    processor: Processor,
    /// The operands that are constants, and those that are addresses.
    constants: Operands,
    symbols: Operands,
    /// Of each step, and of the end.
    addresses: Vec<Term>,
    /// For each step, its forms with whether each is the one.
    choices: Vec<Vec<(&'static Form, Term)>>,
}

impl Run {
    fn new(sequence: Sequence, setting: Setting) -> Option<Run> {
        let Sequence { target, instruction, form, steps, .. } = sequence;
        let mut processor = Processor::new(target);
        let (mut constants, mut symbols) = (Operands::default(), Operands::default());
        for (at, operand) in instruction.operands.iter().enumerate() {
            match operand.kind {
                OperandKind::Immediate(ty) | OperandKind::Literal(ty) => {
                    constants[at] = Some(processor.input(operand.name.into(), ty))
                }
                OperandKind::List(_) => {
                    constants[at] = Some(processor.terms.constant(target.word_bits, setting.choice.into()))
                }
                OperandKind::Label | OperandKind::Callee | OperandKind::Table => {
                    symbols[at] = Some(processor.code_address(operand.name))
                }
                _ => {}
            }
        }
        let is_used = fits(&mut processor, instruction, form, &constants, u32::MAX);
        processor.assume(is_used);
        let addresses = vec![processor.code_address("here")];
        let mut run = Run { sequence, setting, processor, constants, symbols, addresses, choices: Vec::new() };
        (0..steps.len()).try_for_each(|index| run.lay_out(&steps[index], run.live_after(index)))?;
        if let (Some(format), Role::Dispatch { table, .. }) = (form.table, instruction.role) {
            let (end, terms) = (run.end(), &mut run.processor.terms);
            let table = &mut run.symbols[usize::from(table)];
            let unaligned = if format.inline { terms.with(Op::Add, end, (format.align - 1).into()) } else { (*table)? };
            *table = Some(terms.aligned(unaligned, format.align.into()));
        }
        Some(run)
    }

    fn end(&self) -> Term {
        self.addresses[self.addresses.len() - 1]
    }

    /// The address that an argument holds, and which part of it.
    fn symbol(&self, argument: &Argument) -> Option<(Term, Option<tdl_tables::ModifierId>)> {
        match *argument {
            Argument::Variable(at) => Some((self.symbols[usize::from(at)]?, None)),
            Argument::Modified(at, modifier) => {
                Some((self.symbols[usize::from(at)].or(self.constants[usize::from(at)])?, Some(modifier)))
            }
            Argument::Target => Some((self.symbols.iter().flatten().copied().next()?, None)),
            _ => None,
        }
    }

    fn constant(&mut self, argument: &Argument) -> Option<Term> {
        match argument {
            Argument::Variable(at) => self.constants[usize::from(*at)],
            Argument::Immediate(expr) if is_constant(expr, u32::MAX) => {
                Some(self.processor.evaluate(expr, &self.constants))
            }
            _ => None,
        }
    }

    /// The units that the form of a step must spare.
    fn live_after(&self, index: usize) -> RegSet {
        let Sequence { target, instruction, steps, .. } = self.sequence;
        steps[index + 1..].iter().rev().fold(self.setting.live | instruction.writes, |live, step| {
            let (facts, units) = (&target[step.instruction], |it| {
                self.setting.assignment.of(it).map_or(RegSet::EMPTY, |it| target[it].units)
            });
            let uses = |is_output| {
                step.arguments.iter().zip(facts.operands).filter(move |it| it.1.kind.is_output() == is_output)
            };
            let [reads, writes] =
                [false, true].map(|is_output| uses(is_output).fold(RegSet::EMPTY, |all, it| all | units(it.0)));
            (live - writes - facts.writes) | reads | facts.reads
        })
    }

    /// Chooses a step's form, and so the address of the next.
    fn lay_out(&mut self, step: &Step, live: RegSet) -> Option<()> {
        let (Setting { subtarget, assignment, .. }, target) = (self.setting, self.sequence.target);
        let instruction = &target[step.instruction];
        let takes = |form: &Form, at: usize| {
            self.symbol(&step.arguments[at])
                .is_none_or(|it| takes_symbol(target, instruction.operands[at].kind, form, at, it.1))
        };
        let is_usable =
            |form: &&Form| assignment.suits(step, form) && (0..step.arguments.len()).all(|at| takes(form, at));
        let mut forms: Vec<_> = subtarget.forms(step.instruction).filter(is_usable).collect();
        // If every form destroys something else, that is to be found.
        if forms.iter().any(|form| !form.clobbers.intersects(live)) {
            forms.retain(|form| !form.clobbers.intersects(live));
        }
        forms.first()?;
        let mut constants = Operands::default();
        step.arguments.iter().zip(&mut constants).for_each(|(argument, slot)| *slot = self.constant(argument));
        let (choices, any) = choose(&mut self.processor, instruction, &forms, &constants);
        self.processor.assume(any);

        let nops = (0..=u16::MAX).map(InstructionId).zip(target.instructions).filter(|it| it.1.role == Role::Nop);
        let slot = nops.flat_map(|nop| subtarget.forms(nop.0)).map(|form| form.bytes).min().unwrap_or(0);
        let has_distance = instruction.operands.iter().any(|it| {
            matches!(it.kind, OperandKind::Label | OperandKind::Callee | OperandKind::Table | OperandKind::Literal(_))
        });
        let (here, terms, mut size) = (self.end(), &mut self.processor.terms, None);
        for &(form, is_chosen) in choices.iter().rev() {
            let own = terms.constant(
                target.word_bits,
                u128::from(form.bytes) + u128::from(slot) * u128::from(instruction.delay_slots),
            );
            // Any form may be the first that reaches.
            let is_chosen = if has_distance { terms.variable(Type::I1) } else { is_chosen };
            size = Some(size.map_or(own, |later| terms.select(is_chosen, own, later)));
        }
        self.addresses.push(terms.binary(Op::Add, here, size?));
        self.choices.push(choices);
        Some(())
    }

    fn condition(&self, is_inverted: bool) -> ConditionId {
        let chosen = ConditionId(self.setting.choice as u8);
        if is_inverted { self.sequence.target[chosen].inverse } else { chosen }
    }

    /// What the instruction itself reads.
    fn operands(&mut self) -> Operands {
        let mut operands = Operands::default();
        for (at, operand) in self.sequence.instruction.operands.iter().enumerate() {
            operands[at] = match (operand.kind, self.setting.assignment.registers[at]) {
                (OperandKind::Input(_), Some(register)) => {
                    let value = self.processor.read(register);
                    let input = self.processor.inputs.iter_mut().find(|input| input.1 == value);
                    input.into_iter().for_each(|input| input.0 = operand.name.into());
                    Some(value)
                }
                (OperandKind::Condition, _) => Some(self.processor.holds(self.condition(false))),
                _ => self.constants[at].or(self.symbols[at]),
            };
        }
        operands
    }

    /// A loop is followed for a round for each bit of a word, and taken to end within those.
    fn steps(&mut self) {
        let Sequence { target, steps, .. } = self.sequence;
        for _ in 0..if marks::is_loop(steps) { target.word_bits + 2 } else { 1 } {
            let (mut linker, mut again) = (Linker::default(), self.processor.terms.truth(false));
            let mut skipping = again;
            for (index, step) in steps.iter().enumerate() {
                let before = self.processor.state.clone();
                self.step(index, step, &mut linker);
                let is = |end: fn(&Expr) -> bool| {
                    step.arguments.iter().any(|it| matches!(it, Argument::Immediate(it) if end(it)))
                };
                let (repeats, skips) = (is(|it| matches!(it, Expr::Here(_))), is(|it| matches!(it, Expr::Next(_))));
                let Processor { state, terms, is_unstated, .. } = &mut self.processor;
                let (skipped, passes_over) =
                    (std::mem::replace(&mut skipping, terms.truth(false)), target[step.instruction].skips);
                if target[step.instruction].effects.jumps && (repeats || skips || passes_over) {
                    let stopped = terms.not(state.running);
                    let taken = terms.and(before.running, stopped);
                    again = if repeats { terms.or(again, taken) } else { again };
                    skipping = if passes_over { taken } else { skipping };
                    (state.jumped, state.destination) = (before.jumped, before.destination);
                }
                state.running = terms.or(state.running, skipped);
                // What a callee does before it comes back is not known.
                let calls = matches!(target[step.instruction].role, Role::Call { .. } | Role::CallIndirect { .. });
                let leaves = self.sequence.instruction.effects.jumps || self.sequence.instruction.routine.is_some();
                *is_unstated |= calls && (index + 1 < steps.len() || !leaves);
            }
            self.processor.state.running = again;
            if self.processor.is_unstated {
                return;
            }
        }
        let has_ended = self.processor.terms.not(self.processor.state.running);
        self.processor.assume(has_ended);
    }

    fn step(&mut self, index: usize, step: &Step, linker: &mut Linker) {
        let (target, assignment) = (self.sequence.target, self.setting.assignment);
        let (instruction, here, next) = (&target[step.instruction], self.addresses[index], self.addresses[index + 1]);
        let forms: Vec<_> = self.choices[index].iter().map(|choice| choice.0).collect();
        let mut operands = Operands::default();
        for (at, (argument, operand)) in step.arguments.iter().zip(instruction.operands).enumerate() {
            operands[at] = match (*argument, assignment.of(argument), self.symbol(argument)) {
                _ if operand.kind.is_output() => None,
                (_, Some(register), _) if Some(register) == target.frame.program_counter => Some(here),
                (_, Some(register), _) => Some(self.processor.read(register)),
                (.., Some(symbol)) => {
                    Some(linker.resolve(&mut self.processor, (operand.kind, at), &forms, symbol, here))
                }
                (Argument::Condition(condition), ..) => Some(self.processor.holds(condition)),
                _ if operand.kind == OperandKind::Condition => {
                    Some(self.processor.holds(self.condition(matches!(argument, Argument::Inverted(_)))))
                }
                (Argument::Immediate(Expr::Here(_)), ..) => Some(self.addresses[0]),
                (Argument::Immediate(Expr::Next(_)), ..) => Some(self.end()),
                _ => self.constant(argument),
            };
        }
        let (running, processor) = (self.processor.state.running, &mut self.processor);
        let outputs = processor.execute(instruction, &operands, (here, next));
        for &(form, is_chosen) in &self.choices[index] {
            let guard = processor.terms.and(running, is_chosen);
            (form.clobbers - instruction.writes).iter().for_each(|unit| processor.destroy(unit, guard));
        }
        let uses = || {
            step.arguments
                .iter()
                .zip(instruction.operands)
                .enumerate()
                .filter_map(|(at, it)| Some((at, assignment.of(it.0)?, it.1.kind)))
        };
        for (at, register, kind) in uses().filter(|it| it.2.is_output()) {
            let is_tied = |input: usize| forms.iter().any(|form| form.ties.contains(&(at as u8, input as u8)));
            let is_spoilt = matches!(kind, OperandKind::EarlyOutput(_))
                && uses().any(|other| !other.2.is_output() && other.1 == register && !is_tied(other.0));
            match (outputs[at], kind.class()) {
                (Some((guard, value)), Some(class)) if !is_spoilt => {
                    processor.write(register, value, target[class].clears_rest, guard)
                }
                _ => processor.destroy(register, running),
            }
        }
    }

    /// The claim that the results and effects are right, and one for each other register that a step writes.
    fn compare(mut self, expected: State, outputs: Outputs) -> Vec<Case> {
        let (sequence, Setting { assignment, live, .. }) = (self.sequence, self.setting);
        let (Sequence { target, instruction, form, .. }, processor) = (sequence, &mut self.processor);
        let mut results = RegSet::EMPTY;
        for (at, operand) in instruction.operands.iter().enumerate().filter(|it| it.1.kind.is_output()) {
            let (Some(register), Some(class)) = (assignment.registers[at], operand.kind.class()) else { continue };
            results |= target[register].units;
            if let Some((is_set, value)) = outputs[at] {
                let ty = if target[class].clears_rest && !target[class].ty.float {
                    Type::int(target[register].bits)
                } else {
                    target[class].ty
                };
                let actual = processor.read(register);
                processor.expect(Wording::Value(format!("`{}` ends as", operand.name)), ty, value, actual, is_set);
            }
        }
        let changed = |state: &State| state.written.iter().map(|entry| entry.0).collect::<RegSet>() - results;
        let (meant, touched) = (changed(&expected), changed(&processor.state));
        let expect_unit = |processor: &mut Processor, unit: Reg| {
            let actual = processor.read(unit);
            let reached = std::mem::replace(&mut processor.state, expected.clone());
            let wanted = processor.read(unit);
            processor.state = reached;
            processor.expect_value(
                format!("`{}` ends as", target[unit].name),
                Type::int(target[unit].bits),
                wanted,
                actual,
            );
        };
        meant.iter().for_each(|unit| expect_unit(processor, unit));
        let scratch = touched.contains(target.frame.stack_pointer).then(|| {
            let top = processor.read(target.frame.stack_pointer);
            (processor.terms.with(Op::Sub, top, SCRATCH_BYTES), SCRATCH_BYTES)
        });
        processor.expect_effects(&expected, scratch);
        let (fault, advice) = match assignment.overlap {
            Overlap::None if form.table.is_some() => (astray(instruction), None),
            Overlap::None => {
                (format!("the steps of this sequence do not do what the meaning of `{}` says", instruction.name), None)
            }
            Overlap::Operands(first, second) => {
                let (fault, advice) = sequence.shared(first, second);
                (fault, Some(advice))
            }
            Overlap::Named(at) => {
                let register = assignment.registers[at].map_or("", |it| target[it].name);
                let fault = format!("this sequence is wrong where `{}` is `{register}`", instruction.operands[at].name);
                (fault, Some("exclude that register with `where`".into()))
            }
        };
        let mut cases = vec![Case { claim: processor.claim(), fault, advice }];
        for unit in ((touched - meant - form.clobbers) & live).iter() {
            expect_unit(processor, unit);
            let (fault, advice) = sequence.unnamed(unit);
            cases.push(Case { claim: processor.claim(), fault, advice: Some(advice) });
        }
        cases
    }
}
