//! Plain data: the one contract between a target description and the backend.
//!
//! Everything here is `'static` and `Copy`, so that the same types serve tables baked into the binary and tables
//! built (and leaked) at run time. Fields marked *derived* are computed from meanings, never written by an author.

mod canonical;
mod convention;
mod evaluate;
mod expression;
mod feature;
mod firmware;
mod instruction;
mod interpret;
mod linking;
mod object;
mod operation;
mod register;
mod role;
mod rule;
mod subtarget;
mod unwind;

pub use canonical::*;
pub use convention::*;
pub use evaluate::*;
pub use expression::*;
pub use feature::*;
pub use firmware::*;
pub use instruction::*;
pub use interpret::*;
pub use linking::*;
pub use object::*;
pub use operation::*;
pub use register::*;
pub use role::*;
pub use rule::*;
pub use subtarget::*;
pub use unwind::*;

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

    pub features: &'static [Feature],
    pub cpus: &'static [Cpu],
    pub triples: &'static [Triple],
    /// Values of the module flag `target-abi`, and the features that each turns on.
    pub abis: &'static [(&'static str, Features)],
    pub tunings: &'static [When<Tuning>],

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

/// A place in a description.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Origin {
    /// The file's name as it was included, so that it does not depend on where the description was built.
    pub file: &'static str,
    pub line: u32,
}

/// Declares an index into one of the target's lists, and indexing of the target by it.
macro_rules! table_index {
    ($($name:ident($raw:ty) => $list:ident: $item:ty;)*) => {$(
        #[doc = concat!("An index into [`Target::", stringify!($list), "`].")]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub $raw);

        impl $name {
            #[inline]
            pub fn index(self) -> usize {
                usize::from(self.0)
            }
        }

        impl std::ops::Index<$name> for Target {
            type Output = $item;

            #[inline]
            fn index(&self, id: $name) -> &$item {
                &self.$list[id.index()]
            }
        }
    )*};
}

table_index! {
    Reg(u8) => registers: Register;
    ClassId(u8) => classes: RegisterClass;
    ConventionId(u8) => conventions: Convention;
    ImmediateId(u16) => immediates: Immediate;
    ConditionId(u8) => conditions: Condition;
    InstructionId(u16) => instructions: Instruction;
    ModifierId(u8) => modifiers: &'static str;
    RelocationId(u8) => relocations: Relocation;
}
