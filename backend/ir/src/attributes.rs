//! The attributes of functions, parameters and calls that may change the code.

use std::sync::Arc;

use crate::TypeId;

/// How a parameter, argument or result is passed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ParameterAttributes {
    pub zero_extend: bool,
    pub sign_extend: bool,
    pub in_register: bool,
    /// The function returns this argument.
    pub returned: bool,
    /// What is changed while the function runs is reached through this pointer, or else through none that is based on it.
    pub no_alias: bool,
    /// `sret(T)`: the pointer is where the result goes.
    pub struct_return: Option<TypeId>,
    /// `byval(T)`: what the pointer points to is passed as a copy.
    pub by_value: Option<TypeId>,
    /// `elementtype(T)`: what an indirect operand of inline assembly or of an intrinsic points to.
    pub element_type: Option<TypeId>,
    /// `align N`, in bytes: the alignment of what the pointer points to.
    pub align: Option<u32>,
    /// `alignstack(N)`, in bytes.
    pub stack_align: Option<u32>,
}

impl ParameterAttributes {
    /// Adds what `other` says and this does not.
    pub(crate) fn merge(&mut self, other: &ParameterAttributes) {
        if !self.zero_extend && !self.sign_extend {
            (self.zero_extend, self.sign_extend) = (other.zero_extend, other.sign_extend);
        }
        self.in_register |= other.in_register;
        self.returned |= other.returned;
        self.struct_return = self.struct_return.or(other.struct_return);
        self.by_value = self.by_value.or(other.by_value);
        self.element_type = self.element_type.or(other.element_type);
        self.align = self.align.or(other.align);
        self.stack_align = self.stack_align.or(other.stack_align);
    }
}

/// A calling convention, as the IR names it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum CallingConvention {
    #[default]
    C,
    Fast,
    Cold,
    /// Any other, by its keyword (`cc 10` is `cc10`). The target's description says whether it exists.
    Named(Box<str>),
}

bitflags::bitflags! {
    /// Function attributes without a value. Each name is the keyword in capitals.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct FunctionFlags: u32 {
        const MINSIZE = 1 << 0;
        const OPTSIZE = 1 << 1;
        const OPTNONE = 1 << 2;
        const NORETURN = 1 << 3;
        const COLD = 1 << 4;
        const HOT = 1 << 5;
        const NAKED = 1 << 6;
        const RETURNS_TWICE = 1 << 7;
        const NOUNWIND = 1 << 8;
        const UWTABLE = 1 << 9;
        const SSP = 1 << 10;
        const SSPSTRONG = 1 << 11;
        const SSPREQ = 1 << 12;
        const NOINLINE = 1 << 13;
        const ALWAYSINLINE = 1 << 14;
        const NOBUILTIN = 1 << 15;
        const NOMERGE = 1 << 16;
        const NODUPLICATE = 1 << 17;
        const NOIMPLICITFLOAT = 1 << 18;
        const NOREDZONE = 1 << 19;
        const NORECURSE = 1 << 20;
        const NONLAZYBIND = 1 << 21;
        const STRICTFP = 1 << 22;
        const WILLRETURN = 1 << 23;
        const NOOUTLINE = 1 << 24;
        /// Also `memory(none)`.
        const READNONE = 1 << 25;
        /// Also `memory(read)`.
        const READONLY = 1 << 26;
    }
}

/// A function's attributes, with its groups merged in. Cloning is cheap.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FunctionAttributes {
    pub flags: FunctionFlags,
    /// `alignstack(N)`, in bytes.
    pub stack_align: Option<u32>,
    pub(crate) strings: Arc<Vec<(String, String)>>,
}

impl FunctionAttributes {
    /// The value of `"key"="value"`; empty for a lone `"key"`.
    pub fn string(&self, key: &str) -> Option<&str> {
        self.strings.iter().rev().find(|entry| entry.0 == key).map(|entry| entry.1.as_str())
    }

    /// All string attributes, and the keywords that the reader does not know. Functions with the same single group
    /// share the very same slice.
    pub fn strings(&self) -> &[(String, String)] {
        &self.strings
    }

    /// Adds a string attribute, unless one with its key is there.
    pub fn set_default(&mut self, key: &str, value: &str) {
        if self.string(key).is_none() {
            Arc::make_mut(&mut self.strings).push((key.into(), value.into()));
        }
    }
}

/// An attribute, or with a `!` before its key a kind of metadata, that the reader neither keeps nor knows to be
/// harmless.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unread {
    pub offset: u32,
    pub key: String,
    pub value: String,
}
