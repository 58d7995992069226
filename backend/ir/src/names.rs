//! What the names and numbers in a module's text stand for, which reading a body or a metadata node looks up.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::{BlockAddressId, Error, FunctionAttributes, GlobalId, MetadataId, TypeId};

/// What reading a body or a metadata node needs to know of the module.
#[derive(Debug, Default)]
pub(crate) struct Index<'t> {
    pub(crate) globals: FxHashMap<Name<'t>, GlobalId>,
    pub(crate) named_types: FxHashMap<Name<'t>, TypeId>,
    pub(crate) groups: FxHashMap<u32, Group>,
    /// By the names of function and label.
    pub(crate) block_addresses: FxHashMap<(Name<'t>, Name<'t>), BlockAddressId>,
    /// Sorted.
    pub(crate) address_taken: Vec<(GlobalId, BlockAddressId)>,
    /// Where each parameter of each definition is named, if it is.
    pub(crate) parameter_names: Vec<Option<u32>>,
    pub(crate) nodes: NodeOffsets,
    /// The `!dbg` attachments of globals beyond the first of each.
    pub(crate) further_debug_info: Vec<(GlobalId, MetadataId)>,
    pub(crate) named_metadata: FxHashMap<Cow<'t, [u8]>, Vec<MetadataId>>,
}

/// What follows a sigil. `%7` and `%"7"` are different names.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Name<'t> {
    Number(u32),
    Text(Cow<'t, [u8]>),
}

impl<'t> Name<'t> {
    /// The name's bytes, and whether they are a number's digits.
    pub(crate) fn into_parts(self) -> (Cow<'t, [u8]>, bool) {
        match self {
            Name::Number(number) => (number.to_string().into_bytes().into(), true),
            Name::Text(text) => (text, false),
        }
    }

    pub(crate) fn from_parts(text: Cow<'t, [u8]>, numbered: bool) -> Name<'t> {
        match String::from_utf8_lossy(&text).parse() {
            Ok(number) if numbered => Name::Number(number),
            _ => Name::Text(text),
        }
    }
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Name::Number(number) => write!(out, "{number}"),
            Name::Text(text) => write!(out, "{}", String::from_utf8_lossy(text).escape_debug()),
        }
    }
}

/// The contents of `attributes #N = { ... }`, or the attributes written on a function or call.
#[derive(Clone, Debug, Default)]
pub(crate) struct Group {
    pub(crate) attributes: FunctionAttributes,
    pub(crate) align: Option<u32>,
    pub(crate) offset: u32,
}

impl Group {
    pub(crate) fn merge(&mut self, other: &Group) {
        let (own, added) = (&mut self.attributes, &other.attributes);
        own.flags |= added.flags;
        own.stack_align = own.stack_align.or(added.stack_align);
        if own.strings.is_empty() {
            own.strings = added.strings.clone();
        } else if !added.strings.is_empty() {
            Arc::make_mut(&mut own.strings).extend_from_slice(&added.strings);
        }
        (self.align, self.offset) = (self.align.or(other.align), other.offset);
    }
}

/// Where the body of each numbered node starts.
#[derive(Debug, Default)]
pub(crate) struct NodeOffsets {
    /// 0 for a number that is not defined.
    dense: Vec<u32>,
    /// Numbers too large for the length of the text, which would waste memory in `dense`.
    sparse: FxHashMap<u32, u32>,
}

impl NodeOffsets {
    /// False if the number is taken.
    pub(crate) fn insert(&mut self, id: MetadataId, offset: u32) -> bool {
        let fresh = self.get(id).is_none();
        if id.0 > offset / 4 {
            self.sparse.insert(id.0, offset);
        } else {
            self.dense.resize(self.dense.len().max(id.0 as usize + 1), 0);
            self.dense[id.0 as usize] = offset;
        }
        fresh
    }

    #[inline]
    fn get(&self, id: MetadataId) -> Option<u32> {
        match self.dense.get(id.0 as usize) {
            Some(&offset) if offset != 0 => Some(offset),
            _ if id.0 & MetadataId::IN_PLACE != 0 => Some(id.0 & !MetadataId::IN_PLACE),
            _ => self.sparse.get(&id.0).copied(),
        }
    }

    /// Gives the node's offset, or an error at its use.
    #[inline]
    pub(crate) fn check(&self, id: MetadataId, used_at: u32) -> Result<u32> {
        let undefined = || format!("the metadata `!{}` is not defined; is the file cut short?", id.0);
        self.get(id).ok_or_else(|| Error::new(used_at, undefined()))
    }
}
