//! The reader.
#![allow(unused_variables)]

use std::borrow::Cow;

use crate::{Body, Error, GlobalId, Metadata, MetadataId, Module};

#[derive(Debug, Default)]
pub(crate) struct Index<'t>(std::marker::PhantomData<&'t ()>);

/// Turns UTF-16 into UTF-8, and passes anything else through.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, [u8]> {
    Cow::Borrowed(bytes)
}

/// The `target triple` of a text, found without reading the module, so that the caller can choose a default layout.
pub fn target_triple(text: &[u8]) -> Option<String> {
    None
}

impl<'t> Module<'t> {
    /// Indexes a module. Without a `target datalayout` it has LLVM's default layout.
    pub fn read(text: &'t [u8]) -> Result<Module<'t>, Error> {
        Module::read_with_layout(text, "")
    }

    /// Indexes a module, which has `default_layout` unless it states its own.
    pub fn read_with_layout(text: &'t [u8], default_layout: &str) -> Result<Module<'t>, Error> {
        Err(Error::new(0, "the reader is not written yet"))
    }

    /// Parses and verifies the body of a function.
    pub fn read_body(&self, function: GlobalId) -> Result<Body, Error> {
        Err(Error::new(0, "the reader is not written yet"))
    }

    /// The global with this name.
    pub fn find_global(&self, name: &[u8]) -> Option<GlobalId> {
        None
    }

    /// Parses a metadata node.
    pub fn metadata(&self, id: MetadataId) -> Result<Metadata<'t>, Error> {
        Err(Error::new(0, "the reader is not written yet"))
    }

    /// The nodes of named metadata, such as `llvm.dbg.cu`; empty if there is none.
    pub fn named_metadata(&self, name: &str) -> &[MetadataId] {
        &[]
    }
}
