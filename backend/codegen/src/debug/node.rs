//! Reads the fields of debug metadata. A field that is absent or of the wrong sort reads as none, as its default would.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use tdlc_ir::{Metadata, MetadataId, MetadataValue, Module};

/// Says what is wrong with the metadata.
pub type Result<T> = std::result::Result<T, String>;

#[derive(Clone)]
pub struct Node<'t>(pub Metadata<'t>);

impl<'t> Node<'t> {
    pub fn read(module: &Module<'t>, id: MetadataId) -> Result<Node<'t>> {
        module.metadata(id).map(Node).map_err(|error| error.message().to_owned())
    }

    #[inline]
    pub fn node(&self, field: &str) -> Option<MetadataId> {
        self.0.field(field)?.node()
    }

    pub fn text(&self, field: &str) -> Option<&[u8]> {
        // DWARF's strings end at a NUL.
        self.0.field(field)?.string()?.split(|&byte| byte == 0).next().filter(|text| !text.is_empty())
    }

    #[inline]
    pub fn integer(&self, field: &str) -> Option<i128> {
        self.0.field(field)?.integer()
    }

    #[inline]
    pub fn number(&self, field: &str) -> Option<u64> {
        self.integer(field)?.try_into().ok()
    }

    pub fn is_set(&self, field: &str) -> bool {
        self.integer(field).is_some_and(|value| value != 0)
    }

    pub fn word(&self, field: &str) -> &'t str {
        if let Some(MetadataValue::Word(word)) = self.0.field(field) { word } else { "" }
    }

    pub fn has(&self, field: &str, flag: &str) -> bool {
        self.word(field).split('|').any(|each| each.trim() == flag)
    }

    /// A constant of DWARF's, by its name or its number.
    pub fn constant(&self, field: &str) -> Option<u16> {
        constant(self.0.field(field)?)
    }

    /// The entries of the tuple that a field names; none for each `null`.
    pub fn list(&self, module: &Module<'t>, field: &str) -> Result<Vec<Option<MetadataId>>> {
        let Some(id) = self.node(field) else { return Ok(Vec::new()) };
        Ok(Node::read(module, id)?.0.values().map(MetadataValue::node).collect())
    }
}

pub fn constant(value: &MetadataValue) -> Option<u16> {
    static BY_NAME: LazyLock<FxHashMap<&str, u16>> = LazyLock::new(|| {
        let names = |number: u16| {
            let small = u8::try_from(number).ok();
            let names = [
                gimli::DwTag(number).static_string(),
                gimli::DwLang(number).static_string(),
                small.and_then(|number| gimli::DwAte(number).static_string()),
                small.and_then(|number| gimli::DwOp(number).static_string()),
                small.and_then(|number| gimli::DwCc(number).static_string()),
                small.and_then(|number| gimli::DwVirtuality(number).static_string()),
            ];
            names.into_iter().flatten().map(move |name| (name, number))
        };
        (0..0x100).chain(0x4100..0x4110).chain([gimli::DW_LANG_Mips_Assembler.0]).flat_map(names).collect()
    });
    match value {
        MetadataValue::Word(word) => BY_NAME.get(word).copied(),
        other => other.integer()?.try_into().ok(),
    }
}

/// A `!DILocation`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Location {
    pub line: u32,
    pub column: u32,
    pub scope: MetadataId,
    pub inlined_at: Option<MetadataId>,
}

impl Location {
    pub fn read(module: &Module, id: MetadataId) -> Result<Location> {
        let node = Node::read(module, id)?;
        let number = |field| node.number(field).and_then(|number| number.try_into().ok()).unwrap_or(0);
        let scope = node.node("scope").filter(|_| node.0.kind == "DILocation").ok_or("a location has no scope")?;
        Ok(Location { line: number("line"), column: number("column"), scope, inlined_at: node.node("inlinedAt") })
    }
}
