//! The layer of the reader that types, constants and attributes share, and the names that it meets early.

use rustc_hash::FxHashMap;

use super::cursor::Cursor;
use crate::error::Result;
use crate::names::Name;
use crate::{BlockAddressId, ConstantId, Constants, Error, Module, TypeId, Types, Unread, limits};

pub(super) struct Parser<'m, 't> {
    pub(super) cursor: Cursor<'t>,
    pub(super) types: Types,
    pub(super) constants: Constants,
    /// `None` while the module is being indexed; names are then collected in `forward`.
    pub(super) module: Option<&'m Module<'t>>,
    pub(super) forward: Forward<'t>,
    pub(super) depth: u32,
    pub(super) unread: Vec<Unread>,
}

/// Names that are used while indexing, perhaps before their definitions.
#[derive(Default)]
pub(super) struct Forward<'t> {
    pub(super) types: NamedTypes<'t>,
    pub(super) globals: Vec<(ConstantId, Name<'t>, u32)>,
    /// With the place of the first use.
    pub(super) block_addresses: FxHashMap<(Name<'t>, Name<'t>), (BlockAddressId, u32)>,
}

macro_rules! layer {
    ($outer:ty, $field:ident: $inner:ty) => {
        impl<'m, 't> std::ops::Deref for $outer {
            type Target = $inner;

            #[inline(always)]
            fn deref(&self) -> &$inner {
                &self.$field
            }
        }

        impl<'m, 't> std::ops::DerefMut for $outer {
            #[inline(always)]
            fn deref_mut(&mut self) -> &mut $inner {
                &mut self.$field
            }
        }
    };
}
layer!(Parser<'m, 't>, cursor: Cursor<'t>);
pub(super) use layer;

impl<'m, 't> Parser<'m, 't> {
    pub(super) fn new(cursor: Cursor<'t>, types: Types, module: Option<&'m Module<'t>>) -> Self {
        Parser {
            cursor,
            types,
            constants: Constants::default(),
            module,
            forward: Forward::default(),
            depth: 0,
            unread: Vec::new(),
        }
    }

    #[cold]
    pub(super) fn leave_unread(&mut self, offset: u32, prefix: &str, key: &[u8], value: String) {
        self.unread.push(Unread { offset, key: format!("{prefix}{}", String::from_utf8_lossy(key)), value });
    }

    /// Runs a parser that may come back here, and bounds the recursion.
    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= limits::NESTING {
            return Err(too_deep(self.offset()));
        }
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }
}

pub(super) fn too_deep(offset: u32) -> Error {
    Error::new(offset, format!("types and constants may nest at most {} deep", limits::NESTING))
}

#[cold]
pub(super) fn unsupported(offset: u32, what: &str) -> Error {
    Error::new(offset, format!("{what} is not supported"))
}

/// Gives a place to a message of the verifier.
pub(super) fn at(offset: u32) -> impl FnOnce(String) -> Error {
    move |message| Error::new(offset, message)
}

/// The state of the search for named types.
#[derive(Default)]
pub(super) struct NamedTypes<'t> {
    /// Each type and where its definition ends; `None` while it is being parsed.
    pub(super) parsed: FxHashMap<Name<'t>, Option<(TypeId, usize)>>,
    /// Where the body of each definition before `searched` starts.
    pub(super) found: FxHashMap<Name<'t>, usize>,
    pub(super) searched: usize,
    pub(super) in_definition: bool,
}

impl<'t> NamedTypes<'t> {
    pub(super) fn find(&mut self, text: &'t [u8], wanted: &Name<'t>) -> Result<Option<usize>> {
        let mut cursor = Cursor::new(text, self.searched);
        let mut found = self.found.get(wanted).copied();
        while found.is_none() && !cursor.at_end() {
            if cursor.peek() != b'%' {
                cursor.skip_token()?;
                continue;
            }
            let name = cursor.name(b'%')?;
            if cursor.eat(b'=') && cursor.eat_word("type") {
                found = (name == *wanted).then_some(cursor.position);
                self.found.entry(name).or_insert(cursor.position);
            }
        }
        self.searched = cursor.position;
        Ok(found)
    }

    pub(super) fn finish(self) -> FxHashMap<Name<'t>, TypeId> {
        self.parsed.into_iter().filter_map(|(name, parsed)| Some((name, parsed?.0))).collect()
    }
}
