//! What the passes ask of a target, worked out once for each set of features and goal.
//!
//! Anything that only some functions need is worked out on first use, so that a small module starts quickly.

mod bindings;
mod builder;
mod classes;
mod constants;
mod forms;
mod instructions;
mod lanes;
mod memo;
mod moves;
mod physical;
mod roles;
mod rules;
mod saves;
mod transfers;
mod variants;
mod vectors;

pub use bindings::Bindings;
pub use builder::Builder;
pub use classes::Class;
pub use constants::{Leaf, Second};
pub use instructions::{Info, members};
pub use lanes::Permutation;
pub use roles::{Fit, Roles, Shape};
pub use saves::SavePrices;
pub use transfers::LinkedSize;
pub use variants::{Key, Silhouette, Test, Variant, Want};

use memo::Memos;
use rustc_hash::FxHashMap;
use std::sync::OnceLock;
use tdl_tables::{
    ClassId, Convention, Goal, How, InstructionId, Lowering, Op, Pipeline, Reg, RegSet, Signature, StackStep,
    Subtarget, Target, Tuning, Type,
};
use tdlc_machine::Forms;

pub struct Model {
    pub target: &'static Target,
    pub subtarget: Subtarget,
    pub forms: Forms,
    pub goal: Goal,
    /// False at `-O0`, and for `optnone`.
    pub optimise: bool,
    /// The code has a section of its own, and so may run while the runtime's memory is busy. What can be done in
    /// line then is, whatever the goal.
    pub avoids_calls: bool,
    pub tuning: Tuning,
    /// That of the core to tune for, if it is described and the goal is speed.
    pub pipeline: Option<&'static Pipeline>,
    /// Every call goes through a register.
    pub long_calls: bool,
    /// Why no vector may be passed, if the conventions do not say how other compilers pass it.
    pub vectors_refused: Option<&'static str>,
    /// The one that C uses.
    pub convention: &'static Convention,
    /// The type of pointers, and the widest integer that has a class.
    pub word: Type,
    /// The narrowest integer that has a class.
    pub boolean: Type,
    /// The type of the registers that hold vectors, if a rule adds those or an intrinsic takes them.
    pub carrier: Option<Type>,
    /// What a byte and a cycle each add to a cost.
    pub per_byte: u32,
    pub per_cycle: u32,
    /// Indexed by [`ClassId`].
    pub classes: Vec<Class>,
    pub roles: Roles,
    /// The units of all registers that some order has.
    pub allocatable: RegSet,
    /// The units that a call preserves; the link register is not among them.
    pub preserved: RegSet,
    /// The units that a call may change.
    pub volatile: RegSet,
    pub flags: RegSet,
    /// The units of the link register; or else, what a call pushes.
    pub link: RegSet,
    pub return_address: StackStep,
    /// The units that a feature reserves, as `-ffixed-` does. Even the frame must leave them alone.
    pub fixed: RegSet,
    /// The units outside every order that some form destroys. Like flags, they hold a value only within a rule.
    pub transient: RegSet,
    /// A register that always reads as zero.
    pub zero: Option<Reg>,
    pub(crate) memos: Memos,
    /// The units whose being live can rule out an instruction or a form.
    fragile: RegSet,
    /// By [`type_index`].
    class_of_type: Box<[Option<ClassId>; 512]>,
    /// The units of each register, which lie too far apart in the tables.
    units: Vec<RegSet>,
    infos: Vec<OnceLock<Info>>,
    rules: variants::Index,
    permutations: OnceLock<Vec<Permutation>>,
    lowerings: OnceLock<FxHashMap<Signature, Vec<&'static Lowering>>>,
}

#[inline]
fn type_index(ty: Type) -> usize {
    usize::from(ty.bits) << 1 | usize::from(ty.float)
}

/// Says which features stand in the way of the last convention, which is likely to ask for least.
fn no_convention(Subtarget { target, features, .. }: Subtarget) -> String {
    let requires = target.conventions.last().map(|convention| convention.requires).unwrap_or_default();
    let unmet = [("with", requires.none.0 & features.0), ("without", requires.all.0 & !features.0)];
    let words = unmet.into_iter().flat_map(|(word, set)| {
        let named = target.features.iter().enumerate().filter(move |(index, _)| set >> index & 1 != 0);
        named.map(move |(_, feature)| format!(" {word} the feature `{}`", feature.name))
    });
    format!("no calling convention is available{}", words.collect::<Vec<_>>().join(" and"))
}

impl Model {
    /// The error says what the description lacks under these features.
    pub fn new(subtarget: Subtarget, goal: Goal, optimise: bool) -> Result<Model, String> {
        let target = subtarget.target;
        let convention = subtarget.convention().ok_or_else(|| no_convention(subtarget))?;
        let word = target.word();
        let forms = Forms::new(subtarget);
        let roles = Roles::new(&forms);
        let classes: Vec<Class> =
            (0..target.classes.len()).map(|id| Class::new(&forms, &roles, ClassId(id as u8), goal)).collect();
        let types = target.classes.iter().map(|class| class.ty);
        let mut class_of_type = Box::new([None; 512]);
        types.clone().for_each(|ty| class_of_type[type_index(ty)] = subtarget.class_for(ty));
        let integers = types.filter(|&ty| !ty.float && class_of_type[type_index(ty)].is_some());
        let boolean = integers.min().filter(|_| subtarget.class_for(word).is_some());
        let boolean = boolean.ok_or(format!("no register class holds {word}"))?;

        let registers = (0..target.registers.len()).map(|index| Reg(index as u8));
        let flags: RegSet = registers.clone().filter(|&register| target[register].bits == 1).collect();
        let allocatable = target.units(classes.iter().fold(RegSet::EMPTY, |all, class| all | class.allocatable));
        let link = target.units(target.frame.link());
        let preserved = target.units(convention.callee_saved.iter().copied().collect()) - link;
        let all_forms = target.instructions.iter().flat_map(|instruction| instruction.forms);
        let fragile = all_forms.fold(flags, |all, form| all | form.clobbers);
        let transient = fragile - allocatable - flags - target.units(subtarget.reserved());
        let rules = variants::Index::new(subtarget, goal);
        let carrier = lanes::carrier(&forms, &rules).filter(|&ty| class_of_type[type_index(ty)].is_some());
        let (per_byte, per_cycle) = match goal {
            Goal::MinSize => (16, 1),
            Goal::Size => (12, 8),
            Goal::Speed => (1, 32),
        };
        Ok(Model {
            target,
            subtarget,
            forms,
            goal,
            optimise,
            avoids_calls: false,
            tuning: subtarget.tuning(),
            pipeline: None,
            vectors_refused: tdl_tables::holding(target.firmware.unsupported, subtarget.features)
                .find(|it| it.0 == "<vector>")
                .map(|it| it.1),
            long_calls: tdl_tables::holding(target.firmware.long_calls, subtarget.features).next() == Some(&true),
            convention,
            word,
            boolean,
            per_byte,
            per_cycle,
            classes,
            roles,
            allocatable,
            preserved,
            volatile: (allocatable - preserved) | flags | transient | link | target.units(target.frame.veneer_clobbers),
            flags,
            link,
            return_address: subtarget.return_address(),
            fixed: target
                .units(subtarget.reserved() - Subtarget { features: Default::default(), ..subtarget }.reserved()),
            transient,
            zero: registers.clone().find(|&register| target[register].constant == Some(0)),
            memos: Memos::default(),
            fragile,
            class_of_type,
            units: target.registers.iter().map(|register| register.units).collect(),
            infos: target.instructions.iter().map(|_| OnceLock::new()).collect(),
            rules,
            carrier,
            lowerings: OnceLock::new(),
            permutations: OnceLock::new(),
        })
    }

    /// Must come before any other question.
    pub fn tune_for(&mut self, pipeline: Option<&'static Pipeline>) {
        self.pipeline = pipeline.filter(|_| self.goal == Goal::Speed && self.optimise);
        self.tuning = self.pipeline.map_or(self.tuning, |it| it.tune(self.tuning));
        // Costs count slots, of which a cycle may have several.
        self.tuning.taken_branch *= self.pipeline.map_or(1, |it| it.issue_width);
    }

    /// The class that values of a type live in.
    #[inline]
    pub fn class_of(&self, ty: Type) -> Option<&Class> {
        self.class_of_type[type_index(self.register_type(ty))].map(|class| &self.classes[class.index()])
    }

    /// The same for a type that legalisation has let through.
    #[inline]
    pub fn class(&self, ty: Type) -> &Class {
        self.class_of(ty).expect("every value's type has a class")
    }

    /// Whether values of this type can live in a register.
    #[inline]
    pub fn has_class(&self, ty: Type) -> bool {
        self.class_of(ty).is_some()
    }

    #[inline]
    pub fn units(&self, register: Reg) -> RegSet {
        self.units[register.index()]
    }

    #[inline]
    pub fn stack_pointer(&self) -> Reg {
        self.target.frame.stack_pointer
    }

    /// The bytes that a call leaves on the stack.
    pub fn return_bytes(&self) -> u64 {
        self.return_address.bytes.unsigned_abs().into()
    }

    /// Whether no access takes the stack pointer, so that a function with slots needs its base pointer.
    pub fn needs_base_pointer(&self) -> bool {
        self.roles.slot_base != self.stack_pointer()
    }

    /// The width of the integers that fill half of the narrowest class, if no operation extends those by itself.
    #[inline]
    pub fn promoted_bits(&self) -> Option<u8> {
        Some(self.boolean.bits / 2).filter(|&half| half > Type::I16.bits)
    }

    /// Whether truncation costs nothing, because both types live in the same registers.
    #[inline]
    pub fn shares_registers(&self, narrow: Type, wide: Type) -> bool {
        let (Some(narrow), Some(wide)) = (self.class_of(narrow), self.class_of(wide)) else { return false };
        narrow.allocatable == wide.allocatable
    }

    /// Whether selection can cover this operation on arbitrary values. A comparison counts if it can be had in any
    /// way (swapped, inverted, or only under a branch), and a select always does, since it can become a branch.
    #[inline]
    pub fn is_native(&self, signature: Signature) -> bool {
        self.native_cost(signature).is_some()
    }

    /// What a native operation on registers costs, in a unit that weighs bytes and cycles by the goal.
    pub fn operation_cost(&self, signature: Signature) -> u32 {
        self.native_cost(signature).unwrap_or(16 * self.plain_cost())
    }

    #[inline]
    fn native_cost(&self, Signature { op, result, operand }: Signature) -> Option<u32> {
        match op {
            Op::Select => Some(3 * self.plain_cost()),
            Op::Trunc if self.shares_registers(result, operand) => Some(0),
            _ => self.bare_cost(op, result, operand),
        }
    }

    /// The lowerings of an operation that apply, best first.
    pub fn lowerings(&self, signature: Signature) -> impl Iterator<Item = &'static Lowering> {
        let by_signature = self.lowerings.get_or_init(|| {
            let mut by_signature: FxHashMap<_, Vec<_>> = FxHashMap::default();
            for lowering in self.target.lowerings {
                if lowering.requires.holds(self.subtarget.features)
                    && (lowering.goals.is_empty() || lowering.goals.contains(&self.goal))
                {
                    by_signature.entry(lowering.signature).or_default().push(lowering);
                }
            }
            if self.avoids_calls {
                by_signature.values_mut().for_each(|all| all.sort_by_key(|it| matches!(it.how, How::Call(_))));
            }
            by_signature
        });
        let candidates = by_signature.get(&signature).into_iter().flatten().copied();
        candidates.filter(|lowering| lowering.needs.iter().all(|&need| self.is_native(need)))
    }

    /// Whether code of some length is better than a call of the runtime.
    pub fn prefers_inline(&self) -> bool {
        self.goal == Goal::Speed || self.avoids_calls
    }

    /// The registers among these that have no part in some units.
    pub fn clear_of(&self, registers: RegSet, units: RegSet) -> RegSet {
        registers.iter().filter(|&register| !self.units(register).intersects(units)).collect()
    }

    /// Whether loops are to be left to the processor, which then spends nothing on them. Such a loop can hold no call,
    /// so not where code is outlined.
    pub fn has_free_loops(&self) -> bool {
        let is_free = |&end: &InstructionId| self.subtarget.cycles(end) == 0;
        self.goal == Goal::Speed
            && (self.roles.hardware_loop.is_some() || self.roles.counting_branches.iter().any(is_free))
    }

    /// The one register in which the processor counts a loop, if it must be that.
    pub fn loop_counter(&self) -> RegSet {
        let counter = self.roles.counting_branches.first().map(|&end| self.info(end).forms[0].allowed[0]);
        self.target.units(counter.filter(|registers| registers.len() == 1).unwrap_or_default())
    }

    /// Whether the target can jump through a table.
    pub fn has_dispatch(&self) -> bool {
        self.roles.dispatch.is_some()
    }

    #[inline]
    pub fn cost(&self, bytes: u32, cycles: u32) -> u32 {
        bytes * self.per_byte + cycles * self.per_cycle
    }

    /// The cost of code that runs `frequency` times for each run of its function.
    #[inline]
    pub fn weigh(&self, bytes: f32, cycles: f32, frequency: f32) -> f32 {
        // Where size is the goal, frequency only breaks ties.
        let frequency = match self.goal {
            Goal::MinSize => frequency.min(32.0) * 0.5,
            Goal::Size => frequency.min(16.0),
            Goal::Speed => frequency,
        };
        bytes * self.per_byte as f32 + cycles * frequency * self.per_cycle as f32
    }

    /// The cost of the simplest instruction, a copy.
    #[inline]
    pub fn plain_cost(&self) -> u32 {
        self.cost(self.roles.plain_bytes, 1)
    }
}
