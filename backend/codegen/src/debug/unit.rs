//! One compilation unit while it is built: its files, and the entry for each node of metadata.
//!
//! Types refer to each other in cycles and in long chains. So an entry is made, under its scope's, when it is first
//! wanted, and gets its attributes later, from a queue.

use gimli as dw;
use gimli::write::{AttributeValue, FileId, FileInfo, LineProgram, LineString, StringTable, Unit, UnitEntryId};
use rustc_hash::{FxHashMap, FxHashSet};
use tdlc_ir::{MetadataId, Module};

use super::node::{Node, Result};

/// Of scopes in scopes, inlined ones included. It bounds recursion, here and in gimli, and so ends a cycle.
pub const MAX_NESTING: usize = 1000;

pub struct Builder<'a, 't> {
    pub module: &'a Module<'t>,
    pub unit: Unit,
    pub strings: &'a mut StringTable,
    /// The subprograms that are inlined somewhere, whose entries are therefore abstract.
    pub inlined: &'a FxHashSet<MetadataId>,
    pub entries: FxHashMap<MetadataId, UnitEntryId>,
    pub queue: Vec<(UnitEntryId, Node<'t>)>,

    /// The type of an array's index.
    pub index_type: Option<UnitEntryId>,
    /// Whether functions without prototypes exist in its language.
    pub is_c: bool,
    /// The unit's own file, for code that names none.
    pub first_file: FileId,
    files: FxHashMap<MetadataId, FileId>,
    /// Nodes may split one path differently between directory and name.
    paths: FxHashMap<Vec<u8>, FileId>,
    directory: Vec<u8>,
}

fn checksum(file: &Node) -> Option<FileInfo> {
    let digits = file.text("checksum").filter(|_| file.word("checksumkind") == "CSK_MD5")?;
    let md5 = u128::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok()?.to_be_bytes();
    Some(FileInfo { md5, ..FileInfo::default() })
}

fn file_name(file: Option<&Node>) -> Vec<u8> {
    file.and_then(|file| file.text("filename")).unwrap_or(b"<unknown>").to_vec()
}

impl<'a, 't> Builder<'a, 't> {
    pub fn new(
        module: &'a Module<'t>,
        node: &Node<'t>,
        encoding: dw::Encoding,
        strings: &'a mut StringTable,
        inlined: &'a FxHashSet<MetadataId>,
    ) -> Result<Builder<'a, 't>> {
        let file = node.node("file").map(|file| Node::read(module, file)).transpose()?;
        let directory = file.as_ref().and_then(|file| file.text("directory")).unwrap_or(b"").to_vec();
        let (name, info) = (file_name(file.as_ref()), file.as_ref().and_then(checksum));
        let has_md5 = info.is_some();
        let (folder, first) = (LineString::String(directory.clone()), LineString::String(name.clone()));
        let mut lines =
            LineProgram::new(encoding, dw::LineEncoding::default(), folder, None, first.clone(), info.clone());
        let first_file = lines.add_file(first, lines.default_directory(), info);
        lines.file_has_md5 = has_md5;
        let language = node.constant("language").or(match node.word("sourceLanguageName") {
            "DW_LNAME_C" => Some(dw::DW_LANG_C11.0),
            "DW_LNAME_C_plus_plus" => Some(dw::DW_LANG_C_plus_plus_14.0),
            "DW_LNAME_Rust" => Some(dw::DW_LANG_Rust.0),
            _ => None,
        });
        let c = [dw::DW_LANG_C, dw::DW_LANG_C89, dw::DW_LANG_C99, dw::DW_LANG_C11, dw::DW_LANG_C17];
        let mut builder = Builder {
            module,
            unit: Unit::new(encoding, lines),
            strings,
            inlined,
            entries: FxHashMap::default(),
            queue: Vec::new(),

            index_type: None,
            is_c: language.is_some_and(|language| c.contains(&dw::DwLang(language))),
            first_file,
            files: FxHashMap::default(),
            paths: FxHashMap::default(),
            directory: directory.clone(),
        };
        node.node("file").map(|file| builder.file(file)).transpose()?;
        let root = builder.unit.root();
        builder.set_text(root, dw::DW_AT_producer, node.text("producer"));
        builder.set(root, dw::DW_AT_language, language.map(AttributeValue::Data2));
        builder.set_text(root, dw::DW_AT_name, Some(&name));
        builder.set_text(root, dw::DW_AT_comp_dir, Some(&directory[..]).filter(|directory| !directory.is_empty()));
        Ok(builder)
    }

    pub fn set(&mut self, entry: UnitEntryId, name: dw::DwAt, value: Option<AttributeValue>) {
        if let Some(value) = value {
            self.unit.get_mut(entry).set(name, value);
        }
    }

    pub fn set_text(&mut self, entry: UnitEntryId, name: dw::DwAt, text: Option<&[u8]>) {
        let text = text.map(|text| AttributeValue::StringRef(self.strings.add(text)));
        self.set(entry, name, text);
    }

    pub fn set_number(&mut self, entry: UnitEntryId, name: dw::DwAt, number: Option<u64>) {
        self.set(entry, name, number.map(AttributeValue::Udata));
    }

    pub fn set_flag(&mut self, entry: UnitEntryId, name: dw::DwAt, holds: bool) {
        self.set(entry, name, holds.then_some(AttributeValue::FlagPresent));
    }

    pub fn set_reference(&mut self, entry: UnitEntryId, name: dw::DwAt, to: Option<MetadataId>) -> Result<()> {
        let to = to.map(|to| self.entry(to)).transpose()?.filter(|&to| to != self.unit.root());
        self.set(entry, name, to.map(AttributeValue::UnitRef));
        Ok(())
    }

    pub fn file(&mut self, id: MetadataId) -> Result<FileId> {
        if let Some(&known) = self.files.get(&id) {
            return Ok(known);
        }
        let (node, lines) = (Node::read(self.module, id)?, &mut self.unit.line_program);
        let name = file_name(Some(&node));
        let folder = node.text("directory").unwrap_or(&self.directory);
        let path = if name.starts_with(b"/") { name.clone() } else { [folder, b"/", &name].concat() };
        if let Some(&known) = self.paths.get(&path) {
            return Ok(*self.files.entry(id).or_insert(known));
        }
        let directory = match node.text("directory").filter(|directory| **directory != *self.directory) {
            Some(directory) => lines.add_directory(LineString::String(directory.to_vec())),
            None => lines.default_directory(),
        };
        let info = checksum(&node);
        lines.file_has_md5 &= info.is_some();
        let file = lines.add_file(LineString::String(name), directory, info);
        self.paths.insert(path, file);
        self.files.insert(id, file);
        Ok(file)
    }

    /// The entry for a type, a namespace, a variable or a subprogram; the unit's own for a file.
    pub fn entry(&mut self, id: MetadataId) -> Result<UnitEntryId> {
        let (mut missing, mut next, mut parent) = (Vec::new(), Some(id), self.unit.root());
        // Only a variable of an abstract subprogram goes in a lexical block: the others have their own for each copy.
        let mut in_blocks = false;
        while let Some(id) = next {
            if let Some(&known) = self.entries.get(&id) {
                parent = known;
                break;
            }
            let node = Node::read(self.module, id)?;
            if missing.len() == MAX_NESTING {
                return Err("scopes are nested too deeply".into());
            }
            in_blocks |= missing.is_empty() && matches!(node.0.kind, "DILocalVariable" | "DILexicalBlock");
            // The definition of what a class declares stands outside it.
            next = node.node("scope").filter(|_| node.node("declaration").is_none());
            let tag = tag(&node).filter(|&tag| in_blocks || tag != dw::DW_TAG_lexical_block);
            missing.push((id, node, tag));
        }
        for (id, node, tag) in missing.into_iter().rev() {
            match tag {
                Some(tag) => parent = self.add(parent, tag, id, node),
                None if node.0.kind != "DILexicalBlock" => _ = self.entries.insert(id, parent),
                None => {}
            }
        }
        Ok(parent)
    }

    pub fn add(&mut self, parent: UnitEntryId, tag: dw::DwTag, id: MetadataId, node: Node<'t>) -> UnitEntryId {
        let entry = self.unit.add(parent, tag);
        self.entries.insert(id, entry);
        self.queue.push((entry, node));
        if self.inlined.contains(&id) {
            self.set(entry, dw::DW_AT_inline, Some(AttributeValue::Inline(dw::DW_INL_inlined)));
        }
        entry
    }
}

/// None for what has no entry of its own.
pub fn tag(node: &Node) -> Option<dw::DwTag> {
    let usual = match node.0.kind {
        "DIFile" | "DICompileUnit" | "DILexicalBlockFile" => return None,
        "DIBasicType" => dw::DW_TAG_base_type,
        "DISubroutineType" => dw::DW_TAG_subroutine_type,
        "DISubprogram" => dw::DW_TAG_subprogram,
        "DILexicalBlock" => dw::DW_TAG_lexical_block,
        "DINamespace" => dw::DW_TAG_namespace,
        "DIModule" => dw::DW_TAG_module,
        "DILocalVariable" if node.is_set("arg") => dw::DW_TAG_formal_parameter,
        "DIGlobalVariable" | "DILocalVariable" => dw::DW_TAG_variable,
        "DIEnumerator" => dw::DW_TAG_enumerator,
        "DISubrange" | "DISubrangeType" => dw::DW_TAG_subrange_type,
        "DITemplateTypeParameter" => dw::DW_TAG_template_type_parameter,
        "DITemplateValueParameter" => dw::DW_TAG_template_value_parameter,
        _ => dw::DW_TAG_unspecified_type,
    };
    Some(node.constant("tag").filter(|&tag| tag != 0).map_or(usual, dw::DwTag))
}
