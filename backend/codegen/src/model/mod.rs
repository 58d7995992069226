//! What the passes ask of a target, worked out once for each set of features and goal.

use tdl_tables::{Convention, Goal, Lowering, Signature, Subtarget, Target, Tuning, Type};

pub struct Model {
    pub target: &'static Target,
    pub subtarget: Subtarget,
    pub goal: Goal,
    /// False at `-O0`, and for `optnone`.
    pub optimise: bool,
    pub tuning: Tuning,
    /// The one that C uses.
    pub convention: &'static Convention,
    /// The type of pointers, and the widest integer that has a class.
    pub word: Type,
    /// The narrowest integer that has a class.
    pub boolean: Type,
}

impl Model {
    /// The error says what the description lacks under these features.
    pub fn new(subtarget: Subtarget, goal: Goal, optimise: bool) -> Result<Model, String> {
        let target = subtarget.target;
        let convention = subtarget.convention().ok_or("no calling convention is available")?;
        let word = target.word();
        let boolean = [Type::I8, Type::I16, Type::I32].into_iter().find(|&ty| subtarget.class_for(ty).is_some());
        let (tuning, boolean) = (subtarget.tuning(), boolean.unwrap_or(word));
        Ok(Model { target, subtarget, goal, optimise, tuning, convention, word, boolean })
    }

    /// Whether values of this type can live in a register.
    pub fn has_class(&self, ty: Type) -> bool {
        self.subtarget.class_for(ty).is_some()
    }

    /// Whether selection can cover this operation on arbitrary values. A comparison counts if it can be had in any
    /// way (swapped, inverted, or only under a branch), and a select always does, since it can become a branch.
    pub fn is_native(&self, signature: Signature) -> bool {
        self.target.rules.iter().any(|rule| matches!(rule.pattern, tdl_tables::Pattern::Node(_, op, _) if op == signature.op))
    }

    /// The lowerings of an operation that apply, best first.
    pub fn lowerings(&self, signature: Signature) -> impl Iterator<Item = &'static Lowering> {
        self.target.lowerings.iter().filter(move |lowering| {
            lowering.signature == signature
                && lowering.requires.holds(self.subtarget.features)
                && (lowering.goals.is_empty() || lowering.goals.contains(&self.goal))
                && lowering.needs.iter().all(|&need| self.is_native(need))
        })
    }

    /// Whether the target can jump through a table.
    pub fn has_dispatch(&self) -> bool {
        true
    }

    /// What it costs to put a constant in a register, in the unit of [`Model::plain_cost`].
    pub fn constant_cost(&self, _ty: Type, _value: i64) -> u32 {
        self.plain_cost()
    }

    /// What a native operation on registers costs, in a unit that weighs bytes and cycles by the goal.
    pub fn operation_cost(&self, _signature: Signature) -> u32 {
        self.plain_cost()
    }

    /// The cost of the simplest instruction, a copy.
    pub fn plain_cost(&self) -> u32 {
        1
    }
}
