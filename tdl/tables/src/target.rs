//! The root of the tables.

use crate::{
    Argument, Assembly, ClassId, Condition, ConditionId, Convention, ConventionId, Cpu, Elf, Feature, Features,
    Firmware, Frame, Gives, Immediate, ImmediateId, Instruction, InstructionId, Lowering, ModifierId, OperandKind,
    Pattern, Prefix, Reg, Register, RegisterClass, Relocation, RelocationId, Rule, Step, Triple, Tuning, When,
};

/// All that is known about one instruction set, with every feature and CPU of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Target {
    pub name: &'static str,
    /// LLVM's data layout string, for modules that state none.
    pub data_layout: &'static str,
    /// The width of pointers and of the widest integer register.
    pub word_bits: u8,
    pub big_endian: bool,
    /// An encoding is cut into units of this many bytes, most significant first, each stored in the target's byte
    /// order. An encoding no longer than a unit is stored whole.
    pub encoding_unit: u8,
    /// The alignment of instructions and functions, in bytes.
    pub code_alignment: &'static [When<u8>],

    pub code_memory: Option<CodeMemory>,

    pub features: &'static [Feature],
    pub cpus: &'static [Cpu],
    pub triples: &'static [Triple],
    /// Values of the module flag `target-abi`, and the features that each turns on.
    pub abis: &'static [(&'static str, Features)],
    pub tunings: &'static [When<Tuning>],

    pub pipelines: &'static [crate::Pipeline],

    pub registers: &'static [Register],
    pub classes: &'static [RegisterClass],
    pub frame: Frame,
    /// The first that is available is the one that C uses.
    pub conventions: &'static [Convention],

    pub immediates: &'static [Immediate],
    pub conditions: &'static [Condition],
    pub instructions: &'static [Instruction],
    pub prefixes: &'static [Prefix],
    /// The author's rules and those derived from meanings. Of two that cost the same, the earlier wins.
    pub rules: &'static [Rule],
    /// What to do with an operation that no rule covers. The first that applies wins.
    pub lowerings: &'static [Lowering],
    pub firmware: Firmware,

    /// How a part of a symbol's address is written, with `{}` for the symbol.
    pub modifiers: &'static [&'static str],
    pub relocations: &'static [Relocation],
    pub elf: Elf,
    pub assembly: Assembly,
}

/// A memory for code that is apart from that for data, and has addresses of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CodeMemory {
    /// The number of its address space in IR.
    pub space: u8,
    /// Pointers to code, and the addresses in meanings, count units of this size.
    pub unit_bits: u8,
    /// In an executable, code lies from zero on and data from here on.
    pub data_origin: u32,
    /// Sections whose names start so hold constants that lie in it, and are addressed by the byte.
    pub section: Option<&'static str>,
    /// For a pointer to code in data, where the plain one would give a number of bytes.
    pub pointer: Option<RelocationId>,
}

impl CodeMemory {
    /// What a unit takes in a file.
    pub fn unit_bytes(&self) -> u8 {
        self.unit_bits.div_ceil(8).next_power_of_two()
    }
}

impl Target {
    /// Whether it has vectors that are wider than a word, which is what a front end's vectorisers make.
    pub fn has_wide_vectors(&self) -> bool {
        self.rules
            .iter()
            .any(|rule| matches!(rule.pattern, Pattern::Node(ty, ..) if ty.is_vector() && ty.bits > self.word_bits))
    }

    /// Whether a rule is right with all its variables in one register, as one that makes a constant has them.
    pub fn works_in_one_register(&self, rule: &Rule) -> bool {
        let mut latest = None;
        let is_right = |step: &Step| {
            let uses = step.arguments.iter().zip(self[step.instruction].operands).filter_map(|used| match used {
                (&Argument::Variable(variable), operand) if operand.kind.class().is_some() => {
                    Some((variable, operand.kind))
                }
                _ => None,
            });
            let (outputs, inputs): (Vec<_>, Vec<_>) = uses.partition(|used| used.1.is_output());
            let reads_latest = inputs.iter().all(|input| Some(input.0) == latest);
            latest = outputs.first().map(|output| output.0).or(latest);
            reads_latest
                && outputs.len() <= 1
                && (inputs.is_empty() || outputs.iter().all(|it| matches!(it.1, OperandKind::Output(_))))
        };
        rule.steps.iter().all(is_right) && !matches!(rule.gives, Gives::Value(result) if Some(result) != latest)
    }
}

macro_rules! indexed {
    ($($name:ident => $list:ident: $item:ty;)*) => {$(
        impl std::ops::Index<$name> for Target {
            type Output = $item;

            #[inline]
            fn index(&self, id: $name) -> &$item {
                &self.$list[id.index()]
            }
        }
    )*};
}

indexed! {
    Reg => registers: Register;
    ClassId => classes: RegisterClass;
    ConventionId => conventions: Convention;
    ImmediateId => immediates: Immediate;
    ConditionId => conditions: Condition;
    InstructionId => instructions: Instruction;
    ModifierId => modifiers: &'static str;
    RelocationId => relocations: Relocation;
}
