//! How one table refers to another, and to the description.

/// A place in a description.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Origin {
    /// The file's name as it was included, so that it does not depend on where the description was built.
    pub file: &'static str,
    pub line: u32,
}

macro_rules! indices {
    ($($name:ident($raw:ty) $list:ident,)*) => {$(
        #[doc = concat!("An index into [`Target::", stringify!($list), "`](crate::Target).")]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub $raw);

        impl $name {
            #[inline]
            pub fn index(self) -> usize {
                usize::from(self.0)
            }
        }
    )*};
}

indices! {
    Reg(u8) registers,
    ClassId(u8) classes,
    ConventionId(u8) conventions,
    ImmediateId(u16) immediates,
    ConditionId(u8) conditions,
    InstructionId(u16) instructions,
    ModifierId(u8) modifiers,
    RelocationId(u8) relocations,
}
