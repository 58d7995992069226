//! What object files and assembly text need to know of a target.

use crate::{ClassId, Expr, ImmediateId, ModifierId, RelocationId, Requires, When};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Relocation {
    pub name: &'static str,
    pub number: u32,
    /// How its symbol is written; bare, if none.
    pub modifier: Option<ModifierId>,
    /// What the linker makes the operand read as in the form's fields, from operand 0, the symbol plus the addend,
    /// and operand 1, the place. If none: the distance for a pc-relative immediate, and operand 0 otherwise.
    /// Without `rela`, the fields hold the addend meanwhile (less the bias, if pc-relative).
    pub value: Option<Expr>,
    /// Whether a relaxing linker may shrink or delete the instruction.
    pub relaxable: bool,
    /// Without `rela`: its fields hold only the upper part of the addend, as `value` makes it. The rest is the signed
    /// addend of the next relocation of this kind against the same symbol, whose fields hold only its low bits.
    pub low_part: Option<RelocationId>,
    /// Its symbol only marks an instruction that has this other relocation. `value` reads that one's symbol, addend
    /// and place.
    pub completes: Option<RelocationId>,
    /// If there are any, an object holds these in its place, each so many bytes into the instruction. One that
    /// `completes` another marks the start of the instruction.
    pub parts: &'static [(u8, RelocationId)],
    pub application: crate::Application,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Elf {
    pub machine: u16,
    /// All that hold are combined.
    pub flags: &'static [When<u32>],
    /// Whether addends are in the relocations rather than in place.
    pub rela: bool,
    /// Bits set in the address of a function, and of a label whose address is taken.
    pub code_address_bits: u8,
    /// The names of the symbols that mark the start of code, and of data, in a code section.
    pub mapping_symbols: Option<(&'static str, &'static str)>,
    /// Whether a section of code that holds nothing but data has a mapping symbol.
    pub maps_lone_data: bool,
    /// For an address in data, by its size in bytes.
    pub absolute: &'static [(u8, RelocationId)],
    /// For an address less the place, by its size in bytes.
    pub relative: &'static [(u8, RelocationId)],
    /// For a word that holds a variable's offset in its module's block for a thread.
    pub thread_offset: Option<RelocationId>,
    pub relaxation: Option<Relaxation>,
    pub attributes: Option<Attributes>,
    /// Whether unwind tables go in `.eh_frame`.
    pub eh_frame: bool,
    pub unwind_index: Option<crate::UnwindIndex>,
    pub linking: crate::Linking,
}

/// A linker that shrinks code: every distance across a relaxable instruction is left to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Relaxation {
    pub requires: Requires,
    /// Accompanies each relaxable relocation.
    pub marker: RelocationId,
    /// Marks padding that the linker trims to keep an alignment.
    pub align: RelocationId,
    /// For a difference in data, by its size in bytes: the relocations that add one address and subtract the other.
    pub differences: &'static [(u8, RelocationId, RelocationId)],
}

/// A build attributes section.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Attributes {
    pub section: &'static str,
    pub section_type: u32,
    pub vendor: &'static str,
    /// The directive that states one in assembly, as `DIRECTIVE TAG, VALUE`.
    pub directive: &'static str,
    /// For each tag, the first entry that holds.
    pub tags: &'static [When<(u32, AttributeValue)>],
    /// The tags that say how code was compiled. A file of assembly has them only if it states them.
    pub compiler_tags: &'static [u32],
    /// Words that the directive takes for a tag's number.
    pub names: &'static [(&'static str, u32)],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AttributeValue {
    Number(u32),
    /// `{cpu}` stands for the CPU's name.
    Text(&'static str),
    /// All the parts that hold, joined.
    Parts(&'static [When<&'static str>]),
    /// The value of this module flag, mapped through the pairs if it is among them; left out without the flag.
    ModuleFlag(&'static str, &'static [(u32, u32)]),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Assembly {
    /// Starts a comment that runs to the end of the line.
    pub comment: &'static str,
    /// All that hold begin a file; `{cpu}` stands for the CPU's name.
    pub header: &'static [When<&'static str>],
    /// All that hold come before each function's label.
    pub function_header: &'static [When<&'static str>],
    /// Around a function whose features are not the file's: all that hold for the function, then for the file.
    pub enter_features: &'static [When<&'static str>],
    pub leave_features: &'static [When<&'static str>],
    /// What comes before an immediate that inline assembly substitutes.
    pub immediate_prefix: &'static str,
    /// How inline assembly shows a memory operand, with `{}` for the register that holds its address.
    pub memory_operand: &'static str,
    pub constraints: &'static [Constraint],
    pub operand_modifiers: &'static [(&'static str, OperandModifier)],
    /// Where this holds, the assembler follows each jump with no-ops for its delay slots. Elsewhere the text has them.
    pub fills_slots: Option<Requires>,
    /// Lines before and after each text of inline assembly, which must leave the features as they found them.
    pub around_inline: Option<(&'static str, &'static str)>,
    /// The target's own directives, each by the words that it starts with.
    pub directives: &'static [(&'static str, Directive)],
    /// Words that a directive's list of features may hold besides their names, and what each turns on and off.
    pub extensions: &'static [(&'static str, Requires)],
    /// Patterns of text with `<holes>`, and what each stands for; tried in order where no form takes a statement.
    pub pseudos: &'static [Pseudo],
    /// The same, but tried before the forms, and only on a statement as it is written.
    pub substitutes: &'static [Pseudo],
    /// Where this holds, the assembler puts a [`Prefix`](crate::Prefix) before a conditional instruction that has none.
    pub adds_prefixes: Option<Requires>,
    /// Whether `.short`, `.word` and their like align themselves, with the labels before them.
    pub aligns_data: bool,
    /// By a CPU's name, the units that it may have, whose instructions a text for that CPU may use.
    pub optional: &'static [(&'static str, Requires)],
    /// The letters of `.section` for flags of the target's own.
    pub section_flags: &'static [(&'static str, u32)],
    /// Whether a conditional branch in assembly that does not reach becomes the opposite one round a jump.
    pub lengthens_branches: bool,
    /// Endings of a mnemonic that ask for a form of this many bytes.
    pub size_suffixes: &'static [(&'static str, u8)],
}

/// A pattern, and what it stands for.
pub type Pseudo = When<(&'static str, &'static str)>;

/// What a directive of one target's assembly does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Directive {
    /// Turns features on and off, or does nothing. No more words follow.
    Set(Requires),
    /// A CPU's name follows, and perhaps features.
    Cpu,
    /// Features and extensions follow.
    Features,
    /// Saves the features.
    Push,
    Pop,
    /// As `.set`, and makes the symbol a function's.
    FunctionAlias,
    /// Instructions of this many bytes follow, by their bits.
    Bits(u8),
    /// For the unwind index: a list of registers is pushed.
    UnwindSave,
    /// The stack pointer goes down by some bytes.
    UnwindReserve,
    /// A register is set from the stack pointer; or, with a second register, becomes the frame pointer.
    UnwindBase,
    /// Describes a frame in another way, which is not understood.
    Unwind,
}

/// A constraint of inline assembly, beyond `i`, `n`, `m`, `X` and ties, which every target has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Constraint {
    pub code: &'static str,
    pub requires: Requires,
    pub kind: ConstraintKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ConstraintKind {
    /// A member of the first of these classes that is wide enough for the operand.
    Registers(&'static [ClassId]),
    Immediate(ImmediateId),
    Memory,
    /// An address that the linker knows.
    Symbol,
}

/// What `${0:x}` does in inline assembly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OperandModifier {
    /// Names the register as this class does. A constant that one of its registers always holds is that register.
    As(ClassId),
    /// Names this word of an operand that takes several registers, least significant first.
    Word(u8),
    /// Both: this word, as this class names it.
    WordAs(u8, ClassId),
    /// Shows an immediate without its prefix, or the register alone of a memory operand.
    Bare,
    /// Shows, without a prefix, this function of a number.
    Computed(Expr),
    /// Shows the modifier's own letter if the operand is a constant, and otherwise nothing.
    IfConstant,
}
