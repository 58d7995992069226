//! What the source says about which accesses cannot meet.

use std::num::NonZeroU16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Alias {
    pub object: Object,
    /// Stands for the type of what is accessed, unless that may be part of anything.
    pub ty: Option<NonZeroU16>,
}

/// What an address is based on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Object {
    #[default]
    Unknown,
    /// Something that was there before the function was called.
    Outer,
    /// A variable that the module defines.
    Global(u16),
    /// A local variable, or what a `noalias` parameter points to.
    Private(u16),
    /// The same, if its address never escapes.
    Hidden(u16),
    /// Anything but one of those, such as what a loaded pointer points to.
    Exposed,
    /// A slot that only the allocator knows of.
    Spill,
    /// Even one of those.
    Any,
}

impl Alias {
    pub fn may_meet(self, other: Alias) -> bool {
        use Object::*;
        let objects = match (self.object, other.object) {
            (Any, _) | (_, Any) => true,
            (Spill, _) | (_, Spill) => self.object == other.object,
            (Hidden(_), Exposed) | (Exposed, Hidden(_)) => false,
            (Unknown | Exposed, _) | (_, Unknown | Exposed) | (Outer, Global(_)) | (Global(_), Outer) => true,
            (own, others) => own == others,
        };
        objects && self.ty.zip(other.ty).is_none_or(|(own, others)| own == others)
    }
}
