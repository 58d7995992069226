//! Gives the entry for a type, a member, a variable or a subprogram the attributes and children that its node states.
//!
//! LLVM's nodes mirror DWARF's entries, and a field means the same in every kind of node that has it. So most of this
//! is one list for all kinds.

use gimli as dw;
use gimli::write::{AttributeValue, Expression, UnitEntryId};
use tdlc_ir::MetadataId;

use super::expression::Operations;
use super::node::{Node, Result};
use super::unit::{Builder, MAX_NESTING, tag};

/// Each flag that only turns an attribute on: its field, its name and the attribute.
const FLAGS: &[(&str, &str, dw::DwAt)] = &[
    ("flags", "DIFlagArtificial", dw::DW_AT_artificial),
    ("flags", "DIFlagFwdDecl", dw::DW_AT_declaration),
    ("flags", "DIFlagStaticMember", dw::DW_AT_declaration),
    ("flags", "DIFlagStaticMember", dw::DW_AT_external),
    ("flags", "DIFlagExplicit", dw::DW_AT_explicit),
    ("flags", "DIFlagEnumClass", dw::DW_AT_enum_class),
    ("flags", "DIFlagVector", dw::DW_AT_GNU_vector),
    ("flags", "DIFlagExportSymbols", dw::DW_AT_export_symbols),
    ("flags", "DIFlagLValueReference", dw::DW_AT_reference),
    ("flags", "DIFlagRValueReference", dw::DW_AT_rvalue_reference),
    ("flags", "DIFlagNoReturn", dw::DW_AT_noreturn),
    ("spFlags", "DISPFlagDeleted", dw::DW_AT_deleted),
    ("spFlags", "DISPFlagMainSubprogram", dw::DW_AT_main_subprogram),
];

/// Each flag that gives an attribute a value.
const CHOICES: &[(&str, &str, dw::DwAt, u8)] = &[
    ("flags", "DIFlagPublic", dw::DW_AT_accessibility, dw::DW_ACCESS_public.0),
    ("flags", "DIFlagProtected", dw::DW_AT_accessibility, dw::DW_ACCESS_protected.0),
    ("flags", "DIFlagPrivate", dw::DW_AT_accessibility, dw::DW_ACCESS_private.0),
    ("flags", "DIFlagTypePassByValue", dw::DW_AT_calling_convention, dw::DW_CC_pass_by_value.0),
    ("flags", "DIFlagTypePassByReference", dw::DW_AT_calling_convention, dw::DW_CC_pass_by_reference.0),
    ("flags", "DIFlagBigEndian", dw::DW_AT_endianity, dw::DW_END_big.0),
    ("flags", "DIFlagLittleEndian", dw::DW_AT_endianity, dw::DW_END_little.0),
    ("flags", "DIFlagVirtual", dw::DW_AT_virtuality, dw::DW_VIRTUALITY_virtual.0),
    ("spFlags", "DISPFlagVirtual", dw::DW_AT_virtuality, dw::DW_VIRTUALITY_virtual.0),
    ("spFlags", "DISPFlagPureVirtual", dw::DW_AT_virtuality, dw::DW_VIRTUALITY_pure_virtual.0),
];

impl<'t> Builder<'_, 't> {
    /// Fills in every entry that waits, and those that they refer to.
    pub fn drain(&mut self) -> Result<()> {
        while let Some((entry, node)) = self.queue.pop() {
            self.fill(entry, &node, 0)?;
        }
        Ok(())
    }

    pub fn fill(&mut self, entry: UnitEntryId, node: &Node<'t>, depth: usize) -> Result<()> {
        let tag = self.unit.get(entry).tag();
        if tag == dw::DW_TAG_lexical_block {
            return Ok(());
        }
        if depth > MAX_NESTING / 10 {
            return Err("the elements of a type are nested too deeply".into());
        }
        self.set_reference(entry, dw::DW_AT_specification, node.node("declaration"))?;
        self.set_text(entry, dw::DW_AT_name, node.text("name"));
        self.set_text(entry, dw::DW_AT_linkage_name, node.text("linkageName"));
        if let (Some(file), Some(line @ 1..)) = (node.node("file"), node.number("line")) {
            let file = self.file(file)?;
            self.set(entry, dw::DW_AT_decl_file, Some(AttributeValue::FileIndex(Some(file))));
            self.set_number(entry, dw::DW_AT_decl_line, Some(line));
        }
        if node.0.field("flags").is_some() || node.0.field("spFlags").is_some() {
            for (field, flag) in ["flags", "spFlags"]
                .into_iter()
                .flat_map(|field| node.word(field).split('|').map(move |flag| (field, flag.trim())))
            {
                for &(.., name) in FLAGS.iter().filter(|it| (it.0, it.1) == (field, flag)) {
                    self.set_flag(entry, name, true);
                }
                if let Some(&(.., name, value)) = CHOICES.iter().find(|it| (it.0, it.1) == (field, flag)) {
                    self.set(entry, name, Some(AttributeValue::Data1(value)));
                }
            }
        }
        self.set_number(
            entry,
            dw::DW_AT_alignment,
            node.number("align").map(|bits| bits / 8).filter(|&bytes| bytes > 0),
        );
        self.set_flag(entry, dw::DW_AT_export_symbols, node.is_set("exportSymbols"));
        self.set_reference(entry, dw::DW_AT_import, node.node("entity"))?;
        self.set_reference(
            entry,
            dw::DW_AT_containing_type,
            node.node("vtableHolder").or(node.node("containingType")),
        )?;
        if node.0.kind != "DISubprogram" {
            self.set_reference(entry, dw::DW_AT_type, node.node("baseType").or(node.node("type")))?;
        }
        match node.0.kind {
            "DISubprogram" => self.subprogram(entry, node)?,
            "DISubroutineType" => self.signature(entry, node, true)?,
            "DIGlobalVariable" => {
                self.set_flag(entry, dw::DW_AT_external, !node.is_set("isLocal"));
                self.set_flag(entry, dw::DW_AT_declaration, node.integer("isDefinition") == Some(0));
            }
            "DISubrange" => self.subrange(entry, node)?,
            "DIEnumerator" | "DITemplateValueParameter" => {
                self.set(entry, dw::DW_AT_const_value, node.integer("value").map(|value| self.integer(value)));
                if tag == dw::DW_TAG_GNU_template_parameter_pack {
                    self.children(entry, node, "value", depth)?;
                }
            }
            _ if matches!(tag, dw::DW_TAG_member | dw::DW_TAG_inheritance | dw::DW_TAG_variable) => {
                self.member(entry, node)
            }
            _ => {
                let sized =
                    [dw::DW_TAG_structure_type, dw::DW_TAG_class_type, dw::DW_TAG_union_type, dw::DW_TAG_base_type];
                let empty = (sized.contains(&tag) && !node.has("flags", "DIFlagFwdDecl")).then_some(0);
                let is_implied = tag == dw::DW_TAG_array_type && !node.has("flags", "DIFlagVector");
                let bytes = node.number("size").or(empty).map(|bits| bits.div_ceil(8));
                self.set_number(
                    entry,
                    dw::DW_AT_byte_size,
                    bytes.filter(|_| !is_implied && tag != dw::DW_TAG_variant_part),
                );
                self.set_number(entry, dw::DW_AT_encoding, node.constant("encoding").map(u64::from));
                if tag == dw::DW_TAG_ptr_to_member_type {
                    self.set_reference(entry, dw::DW_AT_containing_type, node.node("extraData"))?;
                }
            }
        }
        self.children(entry, node, "templateParams", depth)?;
        if tag == dw::DW_TAG_variant_part {
            self.variants(entry, node, depth)
        } else {
            self.children(entry, node, "elements", depth)
        }
    }

    /// What has a scope may be referred to, and has one entry. The rest is shared between parents, and is copied.
    fn children(&mut self, parent: UnitEntryId, node: &Node<'t>, field: &str, depth: usize) -> Result<()> {
        for id in node.list(self.module, field)?.into_iter().flatten() {
            let child = Node::read(self.module, id)?;
            match tag(&child) {
                Some(dw::DW_TAG_friend) => {
                    let entry = self.unit.add(parent, dw::DW_TAG_friend);
                    self.set_reference(entry, dw::DW_AT_friend, child.node("baseType"))?;
                }
                Some(tag) if child.0.kind == "DISubprogram" || child.has("flags", "DIFlagStaticMember") => {
                    if !self.entries.contains_key(&id) {
                        self.add(parent, tag, id, child);
                    }
                }
                Some(tag) if child.0.kind != "DICompositeType" || tag == dw::DW_TAG_variant_part => {
                    let entry = self.unit.add(parent, tag);
                    self.fill(entry, &child, depth + 1)?;
                }
                _ => _ = self.entry(id)?,
            }
        }
        Ok(())
    }

    /// Each variant holds one member, which says for which value of the discriminant it stands.
    fn variants(&mut self, part: UnitEntryId, node: &Node<'t>, depth: usize) -> Result<()> {
        let mut bits = 64;
        if let Some(id) = node.node("discriminator") {
            let (member, entry) = (Node::read(self.module, id)?, self.unit.add(part, dw::DW_TAG_member));
            bits = member.number("size").unwrap_or(bits);
            self.fill(entry, &member, depth + 1)?;
            self.set(part, dw::DW_AT_discr, Some(AttributeValue::UnitRef(entry)));
        }
        for id in node.list(self.module, "elements")?.into_iter().flatten() {
            let (member, variant) = (Node::read(self.module, id)?, self.unit.add(part, dw::DW_TAG_variant));
            let value = member.integer("extraData").map(|value| match bits {
                ..=8 => AttributeValue::Data1(value as u8),
                9..=16 => AttributeValue::Data2(value as u16),
                17..=32 => AttributeValue::Data4(value as u32),
                33..=64 => AttributeValue::Data8(value as u64),
                _ => self.integer(value),
            });
            self.set(variant, dw::DW_AT_discr_value, value);
            let entry = self.unit.add(variant, dw::DW_TAG_member);
            self.fill(entry, &member, depth + 1)?;
        }
        Ok(())
    }

    pub fn integer(&self, value: i128) -> AttributeValue {
        match (u64::try_from(value), i64::try_from(value)) {
            (Ok(value), _) => AttributeValue::Udata(value),
            (_, Ok(value)) => AttributeValue::Sdata(value),
            _ if self.module.types.layout().big_endian => AttributeValue::Block(value.to_be_bytes().to_vec()),
            _ => AttributeValue::Block(value.to_le_bytes().to_vec()),
        }
    }

    fn member(&mut self, entry: UnitEntryId, node: &Node) {
        let offset = node.number("offset").unwrap_or(0);
        if node.0.kind == "DILocalVariable" {
        } else if node.has("flags", "DIFlagStaticMember") {
            self.set(entry, dw::DW_AT_const_value, node.integer("extraData").map(|value| self.integer(value)));
        } else if node.has("flags", "DIFlagBitField") {
            self.set_number(entry, dw::DW_AT_bit_size, node.number("size"));
            self.set_number(entry, dw::DW_AT_data_bit_offset, Some(offset));
        } else if node.has("flags", "DIFlagVirtual") {
            // The object's table holds the distance to a virtual base, `offset` bytes before its first function.
            let mut place = Expression::new();
            place.op(dw::DW_OP_dup);
            place.op_deref();
            place.op_constu(offset);
            place.op(dw::DW_OP_minus);
            place.op_deref();
            place.op(dw::DW_OP_plus);
            self.set(entry, dw::DW_AT_data_member_location, Some(AttributeValue::Exprloc(place)));
        } else {
            self.set_number(entry, dw::DW_AT_data_member_location, Some(offset / 8));
        }
    }

    fn subrange(&mut self, entry: UnitEntryId, node: &Node) -> Result<()> {
        let index = self.index_type.unwrap_or_else(|| {
            let index = self.unit.add(self.unit.root(), dw::DW_TAG_base_type);
            self.set_text(index, dw::DW_AT_name, Some(b"__ARRAY_SIZE_TYPE__"));
            self.set_number(index, dw::DW_AT_byte_size, Some(8));
            self.set_number(index, dw::DW_AT_encoding, Some(dw::DW_ATE_unsigned.0.into()));
            *self.index_type.insert(index)
        });
        self.set(entry, dw::DW_AT_type, Some(AttributeValue::UnitRef(index)));
        let bounds =
            [("count", dw::DW_AT_count), ("lowerBound", dw::DW_AT_lower_bound), ("upperBound", dw::DW_AT_upper_bound)];
        for (field, name) in bounds {
            let value = match (node.integer(field), node.node(field)) {
                (Some(..0), _) if name == dw::DW_AT_count => None,
                (Some(value), _) => Some(self.integer(value)),
                (_, Some(id)) => self.bound(id)?,
                _ => None,
            };
            self.set(entry, name, value);
        }
        Ok(())
    }

    /// A bound that is a variable, which has its entry by now if it has any, or an expression.
    fn bound(&mut self, id: MetadataId) -> Result<Option<AttributeValue>> {
        let node = Node::read(self.module, id)?;
        if node.0.kind != "DIExpression" {
            return Ok(self.entries.get(&id).copied().map(AttributeValue::UnitRef));
        }
        let mut expression = Expression::new();
        Ok(Operations::of(&node).map(|operations| {
            operations.append_to(&mut expression);
            AttributeValue::Exprloc(expression)
        }))
    }

    fn subprogram(&mut self, entry: UnitEntryId, node: &Node<'t>) -> Result<()> {
        let is_definition = node.has("spFlags", "DISPFlagDefinition") || node.is_set("isDefinition");
        let is_local = node.has("spFlags", "DISPFlagLocalToUnit") || node.is_set("isLocal");
        self.set_flag(entry, dw::DW_AT_external, !is_local);
        self.set_flag(entry, dw::DW_AT_declaration, !is_definition);
        self.set_flag(entry, dw::DW_AT_prototyped, self.is_c && node.has("flags", "DIFlagPrototyped"));
        if node.has("spFlags", "DISPFlagVirtual") || node.has("spFlags", "DISPFlagPureVirtual") {
            // gdb knows this one operation here, and none of its shorter equals.
            let index = dw::leb128::write::Leb128::unsigned(node.number("virtualIndex").unwrap_or(0));
            let place = Expression::raw([&[dw::DW_OP_constu.0], index.bytes()].concat());
            self.set(entry, dw::DW_AT_vtable_elem_location, Some(AttributeValue::Exprloc(place)));
        }
        for id in node.list(self.module, "retainedNodes")?.into_iter().flatten() {
            if Node::read(self.module, id)?.0.kind == "DIImportedEntity" {
                self.entry(id)?;
            }
        }
        match node.node("type") {
            Some(signature) => self.signature(entry, &Node::read(self.module, signature)?, !is_definition),
            None => Ok(()),
        }
    }

    /// A definition's parameters are its variables, so only the others take theirs from the type.
    fn signature(&mut self, entry: UnitEntryId, node: &Node<'t>, with_parameters: bool) -> Result<()> {
        let types = node.list(self.module, "types")?;
        let Some((&result, parameters)) = types.split_first() else { return Ok(()) };
        self.set_reference(entry, dw::DW_AT_type, result)?;
        if self.unit.get(entry).tag() == dw::DW_TAG_subroutine_type {
            self.set_flag(entry, dw::DW_AT_prototyped, self.is_c && parameters != [None]);
        }
        for &parameter in parameters {
            match parameter {
                None => _ = self.unit.add(entry, dw::DW_TAG_unspecified_parameters),
                Some(ty) if with_parameters => {
                    let child = self.unit.add(entry, dw::DW_TAG_formal_parameter);
                    self.set_reference(child, dw::DW_AT_type, parameter)?;
                    let is_artificial = Node::read(self.module, ty)?.has("flags", "DIFlagArtificial");
                    self.set_flag(child, dw::DW_AT_artificial, is_artificial);
                }
                Some(_) => {}
            }
        }
        Ok(())
    }
}
