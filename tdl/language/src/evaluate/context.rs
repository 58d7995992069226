//! Where statements take effect: in a record, in a meaning, or among steps.

use super::handle::{RecordId, Trace};
use crate::check::Term;
use crate::derive::VariableKind;
use tdl_tables::{Argument, InstructionId, Requires, Step, Type};

#[derive(Default)]
pub struct Context {
    pub record: Option<RecordId>,
    pub requires: Requires,
    pub trace: Trace,
    /// Present in a meaning.
    pub effects: Option<Vec<Effect>>,
    /// Present in a rule or a sequence form.
    pub steps: Option<Steps>,
}

pub enum Effect {
    /// To an operand, a register or memory.
    Assign(Term, Term),
    Jump(Term),
    If(Term, Vec<Effect>),
    Trap,
    Opaque,
}

impl Effect {
    pub fn shifted(&self, offset: u8) -> Effect {
        match self {
            Effect::Assign(target, value) => Effect::Assign(target.shifted(offset), value.shifted(offset)),
            Effect::Jump(target) => Effect::Jump(target.shifted(offset)),
            Effect::If(test, inner) => {
                Effect::If(test.shifted(offset), inner.iter().map(|effect| effect.shifted(offset)).collect())
            }
            Effect::Trap => Effect::Trap,
            Effect::Opaque => Effect::Opaque,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Variable {
    pub kind: VariableKind,
    pub ty: Type,
}

pub struct Steps {
    pub(super) variables: Vec<Variable>,
    /// How many variables are not temporaries.
    pub(super) declared: usize,
    /// Those that may be assigned: the outputs of a sequence form.
    pub(super) assignable: Vec<u8>,
    pub(super) steps: Vec<(InstructionId, Vec<Argument>)>,
    /// Whether they stay in one piece, so that a step may branch to their start or their end.
    pub(super) is_sequence: bool,
}

impl Steps {
    pub fn new(variables: Vec<Variable>, assignable: Vec<u8>) -> Steps {
        Steps { declared: variables.len(), variables, assignable, steps: Vec::new(), is_sequence: false }
    }

    pub fn of_sequence(operands: Vec<Variable>, outputs: Vec<u8>) -> Steps {
        Steps { is_sequence: true, ..Steps::new(operands, outputs) }
    }

    pub(super) fn len(&self) -> usize {
        self.steps.len()
    }

    pub fn kind(&self, variable: u8) -> Option<VariableKind> {
        self.variables.get(usize::from(variable)).map(|variable| variable.kind)
    }

    /// The steps and the number of variables. `results` are renumbered as the steps are.
    pub fn finish(self, results: &mut [u8]) -> (&'static [Step], usize) {
        let mut numbers: Vec<u8> = (0..self.declared as u8).collect();
        let mut renumber = |variable: &mut u8| {
            let known = numbers.iter().position(|old| old == variable);
            if known.is_none() {
                numbers.push(*variable);
            }
            *variable = known.unwrap_or(numbers.len() - 1) as u8;
        };
        let mut steps = Vec::new();
        for (instruction, mut arguments) in self.steps {
            for argument in &mut arguments {
                if let Argument::Variable(variable) = argument {
                    renumber(variable);
                }
            }
            steps.push(Step { instruction, arguments: arguments.leak() });
        }
        results.iter_mut().for_each(renumber);
        (steps.leak(), numbers.len())
    }
}
