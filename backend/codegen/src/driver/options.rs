//! What a caller asks of the compiler, and what it gets back.

use super::Controls;
use crate::data::position::RelocationModel;
use tdl_tables::Goal;

/// What to write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FileType {
    #[default]
    Assembly,
    /// A relocatable ELF object.
    Object,
}

/// How to compile a module. The default optimises, writes assembly, and takes all else from the module.
#[derive(Clone, Debug)]
pub struct Options {
    /// Replaces the module's triple.
    pub triple: Option<String>,
    /// Replaces the triple's architecture, as `-march` does.
    pub architecture: Option<String>,
    /// For functions without a `target-cpu` attribute.
    pub cpu: Option<String>,
    /// Each is `+name` or `-name`. They apply after a function's `target-features` attribute.
    pub features: Vec<String>,
    /// Replaces the module's `target-abi` flag.
    pub abi: Option<String>,
    /// Replaces the module's `Code Model` flag: `small`, `medium` and so on.
    pub code_model: Option<String>,
    /// Whether floats are passed in their own registers, whatever the triple says.
    pub hard_float: Option<bool>,
    /// String attributes for each function that has none with the key, such as `("frame-pointer", "all")`.
    pub attributes: Vec<(String, String)>,
    /// The attributes, features, module flags and metadata that the user vouches may be passed over.
    pub harmless: Vec<String>,
    pub optimise: bool,
    /// For functions that ask for neither `optsize` nor `minsize`.
    pub goal: Goal,
    pub file_type: FileType,
    pub function_sections: bool,
    pub data_sections: bool,
    /// With zlib, in an object.
    pub compress_debug_sections: bool,
    /// An optimiser has merged the modules of a program and dropped what is unused, so the linker will drop no more.
    pub is_whole_program: bool,
    /// Compiles each `minsize` function in several ways, and keeps the smallest.
    pub is_thorough: bool,
    /// If none, a module is position-independent if its flags say so.
    pub relocation_model: Option<RelocationModel>,
    /// Fills in [`Output::stack_usage`].
    pub stack_usage: bool,
    /// If none, one for each core, but no more than the module can keep busy. The output does not depend on it.
    pub threads: Option<usize>,
    /// Serves `.include` and `.incbin` in module and inline assembly.
    pub files: Option<tdlc_machine::SharedFiles>,
    pub controls: Controls,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            triple: None,
            architecture: None,
            cpu: None,
            features: Vec::new(),
            abi: None,
            code_model: None,
            hard_float: None,
            attributes: Vec::new(),
            harmless: Vec::new(),
            optimise: true,
            goal: Goal::Speed,
            file_type: FileType::default(),
            function_sections: false,
            data_sections: false,
            compress_debug_sections: false,
            is_whole_program: false,
            is_thorough: false,
            stack_usage: false,
            relocation_model: None,
            threads: None,
            files: None,
            controls: Controls::default(),
        }
    }
}

/// What the compiler has to say on the way, whether or not it succeeds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    Warning(String),
    /// What the [`Controls`] asked to have printed of one function.
    Dump(String),
}

/// A compiled module.
#[derive(Clone, Debug)]
pub struct Output {
    /// The assembly or the object.
    pub bytes: Vec<u8>,
    /// The functions that it defines, in the order of the input, and then those that were outlined from them.
    pub functions: Vec<FunctionSummary>,
    /// The stack that each function takes, in the format of a `.su` file, if it was asked for.
    pub stack_usage: Option<Vec<u8>>,
    pub target: &'static tdl_tables::Target,
    /// The CPU and features that the module as a whole is marked with.
    pub subtarget: tdl_tables::Subtarget,
}

/// What one function came to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FunctionSummary {
    pub name: Vec<u8>,
    /// With its literal pools and inline tables.
    pub bytes: u32,
    /// Of each instruction once, with no branch taken.
    pub cycles: u32,
    pub frame_bytes: u64,
}
