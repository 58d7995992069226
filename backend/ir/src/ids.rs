//! Dense `u32` ids, lists in shared arenas, and enums that are spelled as keywords.

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            /// The id as an index into a dense vector.
            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids! {
    /// A type in [`Types`](crate::Types). Types are equal exactly when their ids are.
    TypeId,
    /// A constant in one [`Constants`](crate::Constants): the module's for initialisers, a body's for operands.
    ConstantId,
    /// A function, variable or alias, numbered in the order of the text.
    GlobalId,
    /// An index into [`Module::comdats`](crate::Module::comdats).
    ComdatId,
    /// An index into [`Module::block_addresses`](crate::Module::block_addresses).
    BlockAddressId,
    /// A block of a body, numbered in the order of the text. The entry is block 0.
    BlockId,
    /// An instruction of a body, numbered in the order of the text.
    InstructionId,
    /// The details of a call; see [`Body::call`](crate::Body::call).
    CallId,
}

/// A run of items in an arena. The accessors of its owner turn it into a slice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct List {
    pub(crate) start: u32,
    pub(crate) end: u32,
}

impl List {
    /// The items pushed on `arena` since it had `start` of them.
    #[inline]
    pub(crate) fn since<T>(start: usize, arena: &[T]) -> List {
        List { start: start as u32, end: arena.len() as u32 }
    }

    pub(crate) fn append<T: Copy>(arena: &mut Vec<T>, items: &[T]) -> List {
        let start = arena.len();
        arena.extend_from_slice(items);
        List::since(start, arena)
    }

    #[inline]
    pub(crate) fn of<T>(self, arena: &[T]) -> &[T] {
        &arena[self.start as usize..self.end as usize]
    }
}

/// Declares an enum together with the spelling of each variant, so that reader and printer cannot disagree.
macro_rules! keywords {
    ($(#[$doc:meta])* $name:ident { $($(#[$note:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($(#[$note])* $variant,)* }

        impl $name {
            /// The spelling in LLVM's text.
            pub fn keyword(self) -> &'static str {
                match self { $(Self::$variant => const { $crate::ids::ascii($text) },)* }
            }

            #[inline]
            pub fn from_keyword(word: &[u8]) -> Option<Self> {
                match word { $($text => Some(Self::$variant),)* _ => None }
            }
        }
    };
}
pub(crate) use keywords;

pub(crate) const fn ascii(bytes: &'static [u8]) -> &'static str {
    match std::str::from_utf8(bytes) {
        Ok(text) => text,
        Err(_) => panic!("a keyword is ASCII"),
    }
}
