//! Metadata nodes. With `-g` they are most of the text and few are needed, so each is parsed when it is asked for.

use std::borrow::Cow;

use crate::GlobalId;

/// A node, either numbered (`!7`) or written in place (`!DIExpression()`).
///
/// [`Module::metadata`](crate::Module::metadata) parses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MetadataId(pub(crate) u32);

impl MetadataId {
    /// Marks a node written in place; the other bits are then its offset in the text.
    pub(crate) const IN_PLACE: u32 = 1 << 31;
}

/// A tuple `!{...}` or a specialised node `!DIFile(...)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Metadata<'t> {
    /// `DIFile` and the like; empty for a tuple.
    pub kind: &'t str,
    /// Names and values. The names are empty in a tuple and in a `DIExpression`.
    pub fields: Vec<(&'t [u8], MetadataValue<'t>)>,
}

/// An element of a tuple, or the value of a field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MetadataValue<'t> {
    Null,
    Node(MetadataId),
    /// `"text"` or `!"text"`, with escapes decoded.
    String(Cow<'t, [u8]>),
    /// `7` or `i32 7`, as written; `true` is 1 and `false` is 0.
    Integer(i128),
    /// A name such as `DW_TAG_member`, or several joined by `|`, as written.
    Word(&'t str),
    /// `ptr @global`.
    Global(GlobalId),
    /// Any other typed value.
    Other,
}

impl<'t> Metadata<'t> {
    /// The value of a named field.
    #[inline]
    pub fn field(&self, name: &str) -> Option<&MetadataValue<'t>> {
        self.fields.iter().find(|field| field.0 == name.as_bytes()).map(|field| &field.1)
    }

    /// The values, in order.
    pub fn values(&self) -> impl ExactSizeIterator<Item = &MetadataValue<'t>> {
        self.fields.iter().map(|field| &field.1)
    }
}

impl MetadataValue<'_> {
    /// The node, if it is one.
    pub fn node(&self) -> Option<MetadataId> {
        if let MetadataValue::Node(id) = *self { Some(id) } else { None }
    }

    /// The integer, if it is one.
    pub fn integer(&self) -> Option<i128> {
        if let MetadataValue::Integer(value) = *self { Some(value) } else { None }
    }

    /// The string, if it is one.
    pub fn string(&self) -> Option<&[u8]> {
        if let MetadataValue::String(bytes) = self { Some(bytes) } else { None }
    }
}
