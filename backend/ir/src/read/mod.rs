//! The reader: a recursive-descent parser straight over the bytes, without tokens.
//!
//! It has three layers, each of which dereferences to the one below. A `Cursor` knows the lexical rules. A `Parser`
//! adds types, constants and attributes, which read the same everywhere. The `Indexer` (for a module) and the
//! `BodyReader` (for one function) add the rest.

mod attributes;
mod body;
mod calls;
mod constants;
mod cursor;
mod debug;
mod encoding;
mod globals;
mod harmless;
mod index;
mod instructions;
mod memory;
mod metadata;
mod numbers;
mod skip;
mod types;

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use self::cursor::{Cursor, Name};
pub use self::encoding::{decode_text, target_triple};
use crate::{
    BlockAddressId, Body, ConstantId, Constants, Error, FunctionAttributes, GlobalId, Metadata, MetadataId, Module,
    TypeId, Types, Unread, limits,
};

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// What reading a body or a metadata node needs to know of the module.
#[derive(Debug, Default)]
pub(crate) struct Index<'t> {
    globals: FxHashMap<Name<'t>, GlobalId>,
    named_types: FxHashMap<Name<'t>, TypeId>,
    groups: FxHashMap<u32, attributes::Group>,
    /// By the names of function and label.
    block_addresses: FxHashMap<(Name<'t>, Name<'t>), BlockAddressId>,
    /// Sorted.
    address_taken: Vec<(GlobalId, BlockAddressId)>,
    /// Where each parameter of each definition is named, if it is.
    parameter_names: Vec<Option<u32>>,
    nodes: metadata::NodeOffsets,
    /// The `!dbg` attachments of globals beyond the first of each.
    further_debug_info: Vec<(GlobalId, MetadataId)>,
    named_metadata: FxHashMap<Cow<'t, [u8]>, Vec<MetadataId>>,
}

struct Parser<'m, 't> {
    cursor: Cursor<'t>,
    types: Types,
    constants: Constants,
    /// `None` while the module is being indexed; names are then collected in `forward`.
    module: Option<&'m Module<'t>>,
    forward: Forward<'t>,
    depth: u32,
    unread: Vec<Unread>,
}

/// Names that are used while indexing, perhaps before their definitions.
#[derive(Default)]
struct Forward<'t> {
    types: types::NamedTypes<'t>,
    globals: Vec<(ConstantId, Name<'t>, u32)>,
    /// With the place of the first use.
    block_addresses: FxHashMap<(Name<'t>, Name<'t>), (BlockAddressId, u32)>,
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
layer!(index::Indexer<'m, 't>, parser: Parser<'m, 't>);
layer!(body::BodyReader<'m, 't>, parser: Parser<'m, 't>);

impl<'m, 't> Parser<'m, 't> {
    fn new(cursor: Cursor<'t>, types: Types, module: Option<&'m Module<'t>>) -> Self {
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
    fn leave_unread(&mut self, offset: u32, prefix: &str, key: &[u8], value: String) {
        self.unread.push(Unread { offset, key: format!("{prefix}{}", String::from_utf8_lossy(key)), value });
    }

    /// Runs a parser that may come back here, and bounds the recursion.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= limits::NESTING {
            return Err(too_deep(self.offset()));
        }
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }
}

fn too_deep(offset: u32) -> Error {
    Error::new(offset, format!("types and constants may nest at most {} deep", limits::NESTING))
}

#[cold]
fn unsupported(offset: u32, what: &str) -> Error {
    Error::new(offset, format!("{what} is not supported"))
}

/// Gives a place to a message of the verifier.
fn at(offset: u32) -> impl FnOnce(String) -> Error {
    move |message| Error::new(offset, message)
}

impl<'t> Module<'t> {
    /// Indexes a module. Without a `target datalayout` it has LLVM's default layout.
    pub fn read(text: &'t [u8]) -> Result<Module<'t>> {
        Module::read_with_layout(text, "")
    }

    /// Indexes a module, which has `default_layout` unless it states its own.
    pub fn read_with_layout(text: &'t [u8], default_layout: &str) -> Result<Module<'t>> {
        encoding::check_is_text(text)?;
        index::read(text, default_layout).map_err(|error| encoding::explain_if_source(text, error))
    }

    /// Parses and verifies the body of a function.
    pub fn read_body(&self, function: GlobalId) -> Result<Body> {
        body::read(self, function)
    }

    /// The global with this name.
    pub fn find_global(&self, name: &[u8]) -> Option<GlobalId> {
        self.index.globals.get(&Name::Text(name.into())).copied()
    }

    /// Parses a metadata node.
    pub fn metadata(&self, id: MetadataId) -> Result<Metadata<'t>> {
        metadata::read(self, id)
    }

    /// Every `!dbg` attachment of a global. One that stands for several variables has several.
    pub fn debug_attachments(&self) -> impl Iterator<Item = (GlobalId, MetadataId)> {
        let first = (0..).map(GlobalId).zip(&self.globals).filter_map(|(id, global)| Some((id, global.debug_info?)));
        first.chain(self.index.further_debug_info.iter().copied())
    }

    /// Each `attributes #N`, with its place, in no order. Calls name these too.
    pub fn attribute_groups(&self) -> impl Iterator<Item = (u32, &FunctionAttributes)> {
        self.index.groups.values().map(|group| (group.offset, &group.attributes))
    }

    /// The nodes of named metadata, such as `llvm.dbg.cu`; empty if there is none.
    pub fn named_metadata(&self, name: &str) -> &[MetadataId] {
        self.index.named_metadata.get(name.as_bytes()).map_or(&[], Vec::as_slice)
    }
}
