//! The top level of a module, in one pass. Names that are used before their definitions are resolved at the end.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use memchr::memmem::Finder;
use rustc_hash::FxHashMap;

use super::attributes::{Attribute, undefined_group};
use super::constants::undefined_global;
use super::cursor::Cursor;
use super::parser::{Parser, at, layer};
use crate::constants::Stored;
use crate::error::Result;
use crate::names::Name;
use crate::names::{Group, Index};
use crate::{
    BlockAddress, Comdat, ComdatId, ComdatKind, Constant, ConstantId, Constants, DataLayout, Error, FunctionAttributes,
    GlobalId, GlobalKind, MetadataId, MetadataValue, Module, Types,
};

pub(super) struct Indexer<'m, 't> {
    pub(super) parser: Parser<'m, 't>,
    /// Its types and constants stay in the parser until the end.
    pub(super) module: Module<'t>,
    /// Cloned for each function, so that none allocates its own empty list of strings.
    pub(super) no_attributes: FunctionAttributes,
    /// A function, the number of a group that it names, and where.
    pub(super) group_uses: Vec<(GlobalId, u32, u32)>,
    pub(super) comdat_uses: Vec<(GlobalId, Cow<'t, [u8]>, u32)>,
    pub(super) node_uses: Vec<(MetadataId, u32)>,
    /// The intrinsics that bodies call, and where first. They need no declaration.
    called_intrinsics: FxHashMap<&'t [u8], u32>,
    comdats: FxHashMap<Cow<'t, [u8]>, ComdatId>,
    block_address_finder: Finder<'static>,
    intrinsic_finder: Finder<'static>,
}

layer!(Indexer<'m, 't>, parser: Parser<'m, 't>);

/// `visit` is shown the text of each item.
pub(super) fn read<'t>(
    text: &'t [u8],
    default_layout: &str,
    visit: &mut dyn FnMut(Range<usize>),
) -> Result<Module<'t>> {
    let types = Types::new(DataLayout::parse(default_layout).map_err(at(0))?);
    let module = Module {
        text,
        triple: None,
        data_layout: None,
        source_filename: None,
        assembly: Vec::new(),
        types: Arc::new(types.clone()),
        constants: Constants::default(),
        globals: Vec::new(),
        comdats: Vec::new(),
        block_addresses: Vec::new(),
        flags: Vec::new(),
        unread: Vec::new(),
        index: Index::default(),
    };
    let mut indexer = Indexer {
        parser: Parser::new(Cursor::at_start(text), types, None),
        module,
        no_attributes: FunctionAttributes::default(),
        group_uses: Vec::new(),
        comdat_uses: Vec::new(),
        node_uses: Vec::new(),
        called_intrinsics: FxHashMap::default(),
        comdats: FxHashMap::default(),
        block_address_finder: Finder::new(b"blockaddress"),
        intrinsic_finder: Finder::new(b"@llvm."),
    };
    while !indexer.at_end() {
        let start = indexer.position;
        indexer.entity()?;
        visit(start..indexer.position);
    }
    indexer.finish()
}

impl<'t> Indexer<'_, 't> {
    fn entity(&mut self) -> Result<()> {
        match self.peek() {
            b'!' if self.peek_second().is_ascii_digit() => self.numbered_metadata(),
            b'!' => self.named_metadata(),
            b'@' => self.variable_or_alias(),
            b'%' => self.type_definition(),
            b'$' => self.comdat(),
            // A summary for link-time optimisation.
            b'^' => {
                let end = self.line_end(self.position);
                self.move_to(end);
                Ok(())
            }
            _ => match self.peek_word() {
                b"define" | b"declare" => self.function(),
                b"attributes" => self.attribute_group(),
                _ => self.property(),
            },
        }
    }

    fn property(&mut self) -> Result<()> {
        if self.eat_word("source_filename") {
            self.expect(b'=')?;
            self.module.source_filename = Some(self.string()?.into_owned());
        } else if self.eat_word("module") {
            self.expect_word("asm")?;
            let line = self.string()?;
            self.module.assembly.extend(line.iter().chain(b"\n"));
        } else if !self.eat_word("target") {
            return Err(self.expected("a function, a global, a type or metadata"));
        } else if self.eat_word("triple") {
            self.expect(b'=')?;
            self.module.triple = Some(self.utf8_string()?);
        } else {
            self.expect_word("datalayout")?;
            self.expect(b'=')?;
            let (offset, text) = (self.offset(), self.utf8_string()?);
            if !self.module.globals.is_empty() || self.module.data_layout.is_some() {
                return Err(Error::new(offset, "the data layout must be stated once, before all globals"));
            }
            if !text.is_empty() {
                self.types = self.types.with_layout(DataLayout::parse(&text).map_err(at(offset))?);
                self.module.data_layout = Some(text);
            }
        }
        Ok(())
    }

    pub(super) fn comdat_name(&mut self) -> Result<Cow<'t, [u8]>> {
        self.name(b'$').map(|name| name.into_parts().0)
    }

    fn comdat(&mut self) -> Result<()> {
        let (offset, name) = (self.offset(), self.comdat_name()?);
        self.expect(b'=')?;
        self.expect_word("comdat")?;
        let kind = self.keyword(ComdatKind::from_keyword, "a kind of comdat, such as `any`")?;
        if self.comdats.insert(name.clone(), ComdatId(self.module.comdats.len() as u32)).is_some() {
            return Err(Error::new(offset, format!("the comdat `${}` is defined twice", Name::Text(name))));
        }
        self.module.comdats.push(Comdat { name, kind });
        Ok(())
    }

    fn attribute_group(&mut self) -> Result<()> {
        self.expect_word("attributes")?;
        self.expect(b'#')?;
        let number = self.number()?;
        self.expect(b'=')?;
        self.expect(b'{')?;
        let group = self.attribute_list(true, None)?;
        self.expect(b'}')?;
        self.module.index.groups.entry(number).or_default().merge(&group);
        Ok(())
    }

    /// The attributes of a group, or of the function `owner`, which alone may name groups.
    pub(super) fn attribute_list(&mut self, bracketed: bool, owner: Option<GlobalId>) -> Result<Group> {
        let mut group = Group { attributes: self.no_attributes.clone(), align: None, offset: self.offset() };
        while let Some(attribute) = self.function_attribute(bracketed)? {
            match attribute {
                Attribute::Flags(flags) => group.attributes.flags |= flags,
                Attribute::Align(align) => group.align = Some(align),
                Attribute::StackAlign(align) => group.attributes.stack_align = Some(align),
                Attribute::String(key, value) => Arc::make_mut(&mut group.attributes.strings).push((key, value)),
                Attribute::Group { number, offset } => {
                    let owner = owner.ok_or_else(|| Error::new(offset, "an attribute group cannot name another"))?;
                    self.group_uses.push((owner, number, offset));
                }
            }
        }
        Ok(group)
    }

    fn numbered_metadata(&mut self) -> Result<()> {
        let (offset, id) = (self.offset(), self.node()?);
        self.expect(b'=')?;
        if !self.module.index.nodes.insert(id, self.parser.offset()) {
            return Err(Error::new(offset, format!("the metadata `!{}` is defined twice", id.0)));
        }
        self.skip_node_definition()
    }

    fn named_metadata(&mut self) -> Result<()> {
        let start = self.offset();
        self.position += 1;
        let name = self.text_name()?;
        b"=!{".iter().try_for_each(|&byte| self.expect(byte))?;
        let mut nodes = Vec::new();
        while self.next_item(nodes.is_empty(), b'}')? {
            let (offset, node) = (self.offset(), self.node()?);
            self.node_uses.push((node, offset));
            nodes.push(node);
        }
        if !nodes.is_empty() {
            self.leave_unread(start, "!", &name, String::new());
        }
        self.module.index.named_metadata.entry(name).or_default().extend(nodes);
        Ok(())
    }

    /// Passes a body, noting the two things in it that concern the whole module. Gives its length.
    pub(super) fn pass_body(&mut self) -> Result<u32> {
        let start = self.position;
        let end = self.skip_body()?;
        let body = &self.text[start..end];
        for found in self.intrinsic_finder.find_iter(body) {
            let name = self.parser.word_at(start + found + 1);
            if self.parser.byte(start + found + 1 + name.len()) == b'(' {
                self.called_intrinsics.entry(name).or_insert((start + found) as u32);
            }
        }
        if self.block_address_finder.find(body).is_some() {
            let resume = std::mem::replace(&mut self.position, start);
            while self.position < end {
                if self.rest().starts_with(b"blockaddress") && self.is_followed_by(b'(') {
                    self.block_address()?;
                } else {
                    self.skip_token()?;
                }
            }
            self.position = resume;
        }
        Ok(body.len() as u32)
    }

    fn is_followed_by(&self, byte: u8) -> bool {
        let mut ahead = self.cursor;
        ahead.skip_token().is_ok() && ahead.peek() == byte
    }

    fn finish(mut self) -> Result<Module<'t>> {
        let mut intrinsics: Vec<_> = self.called_intrinsics.drain().map(|(name, offset)| (offset, name)).collect();
        intrinsics.sort_unstable();
        for (offset, name) in intrinsics {
            self.declare_intrinsic(name, offset)?;
        }
        self.resolve_globals()?;
        self.resolve_block_addresses()?;
        self.resolve_groups_and_comdats()?;
        let Indexer { parser, mut module, node_uses, .. } = self;
        module.types = Arc::new(parser.types);
        (module.constants, module.unread) = (parser.constants, parser.unread);
        module.index.named_types = parser.forward.types.finish();
        for (node, offset) in node_uses {
            module.index.nodes.check(node, offset)?;
        }
        check_aliases(&module)?;
        module.flags = module_flags(&module)?;
        Ok(module)
    }

    fn resolve_globals(&mut self) -> Result<()> {
        for (constant, name, offset) in std::mem::take(&mut self.forward.globals) {
            let global = *self.module.index.globals.get(&name).ok_or_else(|| undefined_global(&name, offset))?;
            self.constants.entries[constant.index()].1 = Stored::Global(global);
        }
        Ok(())
    }

    fn resolve_block_addresses(&mut self) -> Result<()> {
        let mut addresses: Vec<_> = self.forward.block_addresses.drain().collect();
        addresses.sort_unstable_by_key(|(_, (id, _))| *id);
        let module = &mut self.module;
        for ((name, label), (id, offset)) in addresses {
            let function = *module.index.globals.get(&name).ok_or_else(|| undefined_global(&name, offset))?;
            if module[function].function().is_none() || module[function].is_declaration() {
                return Err(Error::new(offset, format!("`@{name}` has no body here, and so no blocks")));
            }
            module.index.block_addresses.insert((name, label.clone()), id);
            module.index.address_taken.push((function, id));
            let (label, numbered) = label.into_parts();
            module.block_addresses.push(BlockAddress { function, label, numbered, offset });
        }
        module.index.address_taken.sort_unstable();
        Ok(())
    }

    fn resolve_groups_and_comdats(&mut self) -> Result<()> {
        for &(owner, number, offset) in &self.group_uses {
            let group = self.module.index.groups.get(&number).ok_or_else(|| undefined_group(number, offset))?;
            let global = &mut self.module.globals[owner.index()];
            let attributes = match &mut global.kind {
                GlobalKind::Function(function) => &mut function.attributes,
                GlobalKind::Variable(variable) => &mut variable.attributes,
                GlobalKind::Alias(_) => continue,
            };
            let mut merged = Group { attributes: attributes.clone(), align: global.align, offset };
            merged.merge(group);
            (*attributes, global.align) = (merged.attributes, merged.align);
        }
        for (owner, name, offset) in &self.comdat_uses {
            let undefined =
                || Error::new(*offset, format!("the comdat `${}` is not defined", Name::Text(name.clone())));
            self.module.globals[owner.index()].comdat = Some(*self.comdats.get(name).ok_or_else(undefined)?);
        }
        Ok(())
    }
}

/// The global that an alias's address is based on.
fn base_global(constants: &Constants, id: ConstantId) -> Option<GlobalId> {
    match constants.get(id) {
        Constant::Global(global) => Some(global),
        Constant::Expression(_, operands) => operands.iter().find_map(|&operand| base_global(constants, operand)),
        _ => None,
    }
}

/// Follows each chain of aliases once, marking it with where the walk began.
fn check_aliases(module: &Module) -> Result<()> {
    let mut reached_from = vec![None; module.globals.len()];
    for start in (0..module.globals.len() as u32).map(GlobalId) {
        let mut current = start;
        while let GlobalKind::Alias(target) = module[current].kind {
            let error = |message| Err(Error::new(module[current].offset, message));
            match reached_from[current.index()].replace(start) {
                Some(earlier) if earlier == start => return error("this alias is part of a cycle"),
                Some(_) => break,
                None => {}
            }
            match base_global(&module.constants, target) {
                Some(next) if module[next].is_declaration() => return error("an alias must name a definition"),
                Some(next) => current = next,
                None => break,
            }
        }
    }
    Ok(())
}

fn module_flags<'t>(module: &Module<'t>) -> Result<Vec<(String, MetadataValue<'t>)>> {
    let flag = |&id: &MetadataId| match module.metadata(id)?.fields.as_slice() {
        [_, (_, MetadataValue::String(key)), (_, value)] => Ok((String::from_utf8_lossy(key).into(), value.clone())),
        _ => {
            Err(Error::new(module.index.nodes.check(id, 0)?, "a module flag must have a behaviour, a key and a value"))
        }
    };
    module.named_metadata("llvm.module.flags").iter().map(flag).collect()
}
