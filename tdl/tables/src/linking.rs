//! What only a linker needs to know of a target.

use crate::{Features, ImmediateId, InstructionId, Reg, When};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Linking {
    pub abi_choices: &'static [AbiChoice],
    /// The ABI's names for symbols that the linker defines, each with the linker's own name.
    pub symbol_aliases: &'static [(&'static str, &'static str)],
    /// The register from which code reaches the small data and the global offset table.
    pub global_pointer: Option<Reg>,
    /// What the runtime is compiled with, so that it works at any address.
    pub runtime_features: Features,
    /// Functions of the runtime that IR cannot express, each with its assembly text.
    pub routines: &'static [When<(&'static str, &'static str)>],
    /// Symbols that every compiled object refers to, so that the C library's start-up code is linked.
    pub referenced: &'static [&'static str],
    /// With these, constructors and destructors are listed in `.ctors` and `.dtors`. They are the symbols of the code
    /// that walks each list.
    pub routine_walkers: &'static [&'static str],
    pub long_double_bits: u8,
    /// A complex number with parts of up to so many bits is returned as two floats.
    pub complex_member_bits: &'static [When<u8>],
    /// Failing that, one of up to so many bytes is returned as words, and a larger one in memory.
    pub complex_word_bytes: u8,
}

/// How a linker applies a relocation, beyond its formula.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Application {
    /// What it fills, if that is data.
    pub datum: Option<DatumWidth>,
    /// Whether its value is added to what the datum holds.
    pub adds: bool,
    /// In an instruction, whether its place is that of the field that it fills, which is then a datum.
    pub at_field: bool,
    /// Immediates that it fills in the objects of other tools, though our assembler never asks for it there.
    pub fills: &'static [ImmediateId],
    /// Whether its symbol stands for an entry of the global offset table, which holds the symbol's value.
    pub got: bool,
    /// A symbol whose address the formula reads instead of the place.
    pub origin: Option<&'static str>,
    pub absent: Absent,
    /// An instruction like the relocated one, but for not adding its own address. It takes the other's place where the
    /// distance is too far and the address itself fits.
    pub absolute: Option<InstructionId>,
    /// An instruction with the same fields that the relocated one is always turned into.
    pub becomes: Option<InstructionId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DatumWidth {
    /// The low bits of as many bytes as hold them.
    Bits(u8),
    /// An unsigned LEB128 number, which keeps its length.
    Leb128,
}

/// What a weak symbol that nothing defines stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absent {
    Zero,
    Place,
    /// The instruction that follows.
    Next,
}

/// A point on which the variants of an ABI differ, and on which a program's objects must agree.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AbiChoice {
    pub stated_by: AbiStatement,
    /// What an object with each value does, in words. Values with the same words agree; one that is not listed agrees
    /// with all.
    pub values: &'static [(u32, &'static str)],
    /// Whether a difference is common and matters only to programs that share such values, so that it gets a warning.
    pub warns: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AbiStatement {
    /// These bits of the header's flags.
    Flags(u32),
    /// A build attribute. Zero goes without saying, in an object that has the attribute `zero_with`.
    Tag { tag: u32, zero_with: Option<u32> },
    /// A byte of a section, or `otherwise` in an object without that.
    Byte { section: &'static str, offset: u32, otherwise: Option<u32> },
}
