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
mod merge;
mod metadata;
mod numbers;
mod parser;
mod skip;
mod types;

pub use self::encoding::{decode_text, target_triple};
pub use self::merge::{Merged, Merger, Need};
use crate::error::Result;
use crate::names::Name;
use crate::{Body, FunctionAttributes, GlobalId, Metadata, MetadataId, Module, TypeId};

impl<'t> Module<'t> {
    /// Indexes a module. Without a `target datalayout` it has LLVM's default layout.
    pub fn read(text: &'t [u8]) -> Result<Module<'t>> {
        Module::read_with_layout(text, "")
    }

    /// Indexes a module, which has `default_layout` unless it states its own.
    pub fn read_with_layout(text: &'t [u8], default_layout: &str) -> Result<Module<'t>> {
        encoding::check_is_text(text)?;
        index::read(text, default_layout, &mut drop).map_err(|error| encoding::explain_if_source(text, error))
    }

    /// Parses and verifies the body of a function.
    pub fn read_body(&self, function: GlobalId) -> Result<Body> {
        body::read(self, function)
    }

    /// The global with this name.
    pub fn find_global(&self, name: &[u8]) -> Option<GlobalId> {
        self.index.globals.get(&Name::Text(name.into())).copied()
    }

    /// The type `%name`.
    pub fn find_type(&self, name: &[u8]) -> Option<TypeId> {
        self.index.named_types.get(&Name::Text(name.into())).copied()
    }

    /// Parses a metadata node.
    pub fn metadata(&self, id: MetadataId) -> Result<Metadata<'t>> {
        metadata::read(self, id)
    }

    /// The first string of metadata among the arguments of the call at this offset.
    pub fn metadata_string_argument(&self, call: u32) -> Option<&[u8]> {
        const BEFORE: &[u8] = b"metadata !\"";
        let rest = self.text.get(call as usize..)?;
        rest[memchr::memmem::find(rest, BEFORE)? + BEFORE.len()..].split(|&byte| byte == b'"').next()
    }

    /// The numbered node that is the first argument of the call at this offset. A body keeps no such operands.
    pub fn metadata_argument(&self, call: u32) -> Option<Metadata<'t>> {
        const BEFORE: &[u8] = b"(metadata !";
        let line = self.text.get(call as usize..)?.split(|&byte| byte == b'\n').next()?;
        let rest = &line[memchr::memmem::find(line, BEFORE)? + BEFORE.len()..];
        let digits = rest.split(|byte| !byte.is_ascii_digit()).next()?;
        let number = std::str::from_utf8(digits).ok()?.parse().ok().filter(|&number| number < MetadataId::IN_PLACE)?;
        self.metadata(MetadataId(number)).ok()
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
