//! Dense numbers for the parts of a function.

/// Declares a dense index.
macro_rules! index {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            #[inline]
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

/// Lets a struct be indexed by the ids of its lists.
macro_rules! indexed {
    ($owner:ty: $($id:ty => $list:ident: $item:ty),*) => {$(
        impl std::ops::Index<$id> for $owner {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                &self.$list[id.index()]
            }
        }

        impl std::ops::IndexMut<$id> for $owner {
            #[inline]
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$list[id.index()]
            }
        }
    )*};
}

pub(crate) use {index, indexed};

index! {
    /// Block 0 is the entry, and no edge leads to it.
    Block;
    /// A place in the frame.
    SlotId;
}
