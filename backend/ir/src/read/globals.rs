//! Variables, aliases and the headers of functions.

use smallvec::SmallVec;

use super::harmless;
use super::index::Indexer;
use super::parser::{at, unsupported};
use crate::error::Result;
use crate::names::Name;
use crate::verify::operations;
use crate::{
    CallingConvention, ConstantId, Error, Function, Global, GlobalId, GlobalKind, Intrinsic, Linkage,
    ParameterAttributes, ThreadLocal, Type, TypeId, UnnamedAddress, Variable, Visibility,
};

/// A global with every default, and as yet no name, type or kind.
fn blank<'t>(offset: u32) -> Global<'t> {
    Global {
        space: 0,
        name: Default::default(),
        numbered: false,
        offset,
        linkage: Linkage::External,
        visibility: Visibility::Default,
        dso_local: false,
        unnamed_address: None,
        thread_local: None,
        section: None,
        comdat: None,
        align: None,
        value_type: TypeId::VOID,
        debug_info: None,
        associated: None,
        excluded: false,
        kind: GlobalKind::Alias(ConstantId(0)),
    }
}

impl<'t> Indexer<'_, 't> {
    /// The id of the global being read.
    fn next_global(&self) -> GlobalId {
        GlobalId(self.module.globals.len() as u32)
    }

    fn register(&mut self, name: Name<'t>, global: &mut Global<'t>) -> Result<()> {
        let id = self.next_global();
        if self.module.index.globals.insert(name.clone(), id).is_some() {
            return Err(Error::new(global.offset, format!("`@{name}` is defined twice")));
        }
        (global.name, global.numbered) = name.into_parts();
        Ok(())
    }

    /// Linkage and the like. Tells whether a linkage was stated.
    fn qualifiers(&mut self, global: &mut Global) -> Result<bool> {
        let linkage = self.eat_keyword(Linkage::from_keyword);
        global.linkage = linkage.unwrap_or(Linkage::External);
        loop {
            if self.eat_word("dso_local") {
                global.dso_local = true;
            } else if let Some(visibility) = self.eat_keyword(Visibility::from_keyword) {
                global.visibility = visibility;
            } else if let Some(unnamed) = self.eat_keyword(UnnamedAddress::from_keyword) {
                global.unnamed_address = Some(unnamed);
            } else if self.eat_word("thread_local") {
                global.thread_local = Some(ThreadLocal::GeneralDynamic);
                if self.eat(b'(') {
                    global.thread_local = Some(self.keyword(ThreadLocal::from_keyword, "a thread-local model")?);
                    self.expect(b')')?;
                }
            } else if !["dso_preemptable", "dllimport", "dllexport"].iter().any(|word| self.eat_word(word)) {
                break;
            }
        }
        global.dso_local |= matches!(global.linkage, Linkage::Private | Linkage::Internal)
            || (global.visibility != Visibility::Default && global.linkage != Linkage::ExternWeak);
        global.space = self.address_space()?;
        Ok(linkage.is_some())
    }

    /// One of the properties that end a variable or a function's header. False if there is none here.
    fn placement(&mut self, global: &mut Global<'t>) -> Result<bool> {
        let offset = self.offset();
        if self.eat_word("align") {
            global.align = Some(self.alignment()?);
        } else if self.eat_word("section") {
            global.section = Some(self.string()?).filter(|name| !name.is_empty());
        } else if self.eat_word("comdat") {
            let mut name = global.name.clone();
            if self.eat(b'(') {
                name = self.comdat_name()?;
                self.expect(b')')?;
            }
            self.comdat_uses.push((self.next_global(), name, offset));
        } else if let word @ (b"partition" | b"code_model") = self.peek_word() {
            self.advance(word.len());
            let value = self.utf8_string()?;
            self.leave_unread(offset, "", word, value);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn global_attachment(&mut self, global: &mut Global) -> Result<()> {
        let (offset, (name, node)) = (self.offset(), self.attachment()?);
        self.node_uses.push((node, offset));
        match name {
            b"dbg" if *global.debug_info.get_or_insert(node) != node => {
                let id = self.next_global();
                self.module.index.further_debug_info.push((id, node));
            }
            b"associated" => global.associated = Some(node),
            b"exclude" => global.excluded = true,
            _ if harmless::is_metadata_kind(name) => {}
            _ => self.leave_unread(offset, "!", name, String::new()),
        }
        Ok(())
    }

    pub(super) fn variable_or_alias(&mut self) -> Result<()> {
        let mut global = blank(self.offset());
        let name = self.name(b'@')?;
        self.register(name, &mut global)?;
        self.expect(b'=')?;
        let has_linkage = self.qualifiers(&mut global)?;
        if self.peek_word() == b"ifunc" {
            return Err(unsupported(self.offset(), "`ifunc`"));
        } else if self.eat_word("alias") {
            self.alias(&mut global)?;
        } else {
            let external = has_linkage && matches!(global.linkage, Linkage::External | Linkage::ExternWeak);
            self.variable(&mut global, external)?;
        }
        while self.eat(b',') {
            let (offset, word) = (self.offset(), self.peek_word());
            if word.starts_with(b"sanitize_") || word.starts_with(b"no_sanitize_") {
                if !harmless::is_variable_attribute(word) {
                    self.leave_unread(offset, "", word, String::new());
                }
                self.skip_token()?;
            } else if !self.placement(&mut global)? {
                self.global_attachment(&mut global)?;
            }
        }
        let group = self.attribute_list(false, Some(self.next_global()))?;
        if let GlobalKind::Variable(variable) = &mut global.kind {
            variable.attributes = group.attributes;
        }
        self.module.globals.push(global);
        Ok(())
    }

    fn alias(&mut self, global: &mut Global) -> Result<()> {
        global.value_type = self.ty()?;
        self.expect(b',')?;
        // An expression may stand without its type.
        let mut ty = TypeId::POINTER;
        if !matches!(self.peek_word(), b"bitcast" | b"getelementptr" | b"inttoptr" | b"addrspacecast") {
            ty = self.ty()?;
        }
        global.kind = GlobalKind::Alias(self.constant(ty)?);
        Ok(())
    }

    fn variable(&mut self, global: &mut Global, external: bool) -> Result<()> {
        let externally_initialized = self.eat_word("externally_initialized");
        let constant = self.eat_word("constant");
        if !constant && !self.eat_word("global") {
            return Err(self.expected("`global`, `constant` or `alias`"));
        }
        global.value_type = if external { self.ty()? } else { self.object_type()? };
        let initializer = if external { None } else { Some(self.constant(global.value_type)?) };
        let attributes = self.no_attributes.clone();
        global.kind = GlobalKind::Variable(Variable { constant, externally_initialized, initializer, attributes });
        Ok(())
    }

    pub(super) fn function(&mut self) -> Result<()> {
        let mut global = blank(self.offset());
        let defined = self.peek_word() == b"define";
        self.skip_token()?;
        while self.peek() == b'!' {
            self.global_attachment(&mut global)?;
        }
        self.qualifiers(&mut global)?;
        let (convention, result) = self.convention_and_result()?;
        let mut function = Function { convention, result, ..self.blank_function() };
        function.result_type = self.signature_type(false)?;
        let name = self.name(b'@')?;
        self.register(name, &mut global)?;
        function.intrinsic = Intrinsic::classify(&global.name);
        self.parameters(&mut function, defined)?;
        global.value_type = self.type_of_function(&function);
        global.unnamed_address = self.eat_keyword(UnnamedAddress::from_keyword);
        self.address_space()?;
        let group = self.attribute_list(defined, Some(self.next_global()))?;
        (function.attributes, global.align) = (group.attributes, group.align);
        self.header_end(&mut global, &mut function, defined)?;
        check_function(&global, &function, defined)?;
        if defined {
            if self.peek() != b'{' {
                return Err(self.expected("`{`"));
            }
            function.body_offset = self.offset();
            function.body_bytes = self.pass_body()?;
        }
        global.kind = GlobalKind::Function(function);
        self.module.globals.push(global);
        Ok(())
    }

    fn blank_function(&self) -> Function {
        Function {
            result_type: TypeId::VOID,
            result: ParameterAttributes::default(),
            parameters: Vec::new(),
            variadic: false,
            convention: CallingConvention::C,
            attributes: self.no_attributes.clone(),
            intrinsic: None,
            personality: None,
            body_bytes: 0,
            body_offset: 0,
            first_name: self.module.index.parameter_names.len() as u32,
        }
    }

    fn type_of_function(&mut self, function: &Function) -> TypeId {
        let parameters: SmallVec<[TypeId; 16]> = function.parameters.iter().map(|parameter| parameter.0).collect();
        let (result, variadic) = (function.result_type, function.variadic);
        self.types.intern(Type::Function { result, parameters: &parameters, variadic })
    }

    /// Declares an intrinsic, unless the text does, as `void (...)`: each call then states its own signature.
    pub(super) fn declare_intrinsic(&mut self, name: &'t [u8], offset: u32) -> Result<()> {
        if self.module.find_global(name).is_none() {
            let mut global = blank(offset);
            self.register(Name::Text(name.into()), &mut global)?;
            let function = Function { variadic: true, intrinsic: Intrinsic::classify(name), ..self.blank_function() };
            global.value_type = self.type_of_function(&function);
            global.kind = GlobalKind::Function(function);
            self.module.globals.push(global);
        }
        Ok(())
    }

    /// The type of a parameter or result. Only those of intrinsics can be `metadata`.
    fn signature_type(&mut self, is_parameter: bool) -> Result<TypeId> {
        let (offset, ty) = (self.offset(), self.ty()?);
        let special = if is_parameter { TypeId::METADATA } else { TypeId::VOID };
        // Older clang declares functions with incomplete struct types. A call or a body refuses them.
        if ty == special || ty == TypeId::OPAQUE { Ok(ty) } else { self.check_value_type(ty, offset) }
    }

    fn parameters(&mut self, function: &mut Function, defined: bool) -> Result<()> {
        self.expect(b'(')?;
        while self.next_item(function.parameters.is_empty(), b')')? {
            if self.eat_word("...") {
                function.variadic = true;
                return self.expect(b')');
            }
            let (offset, ty) = (self.offset(), self.signature_type(true)?);
            let attributes = self.parameter_attributes()?;
            operations::parameter(&self.types, ty, &attributes).map_err(at(offset))?;
            function.parameters.push((ty, attributes));
            let name_offset = (self.peek() == b'%').then_some(self.offset());
            if name_offset.is_some() {
                self.skip_token()?;
            }
            if defined {
                self.check_value_type(ty, offset)?;
                self.module.index.parameter_names.push(name_offset);
            }
        }
        Ok(())
    }

    fn header_end(&mut self, global: &mut Global<'t>, function: &mut Function, defined: bool) -> Result<()> {
        loop {
            if let word @ (b"gc" | b"prefix" | b"prologue") = self.peek_word() {
                return Err(unsupported(self.offset(), &format!("`{}` on a function", word.escape_ascii())));
            } else if self.eat_word("personality") {
                function.personality = Some(self.typed_constant()?);
            } else if defined && self.peek() == b'!' {
                self.global_attachment(global)?;
            } else if !self.placement(global)? {
                return Ok(());
            }
        }
    }
}

fn check_function(global: &Global, function: &Function, defined: bool) -> Result<()> {
    let linkage_fits = match global.linkage {
        Linkage::External => true,
        Linkage::Common | Linkage::Appending => false,
        Linkage::ExternWeak => !defined,
        _ => defined,
    };
    let message = if !linkage_fits {
        let kind = if defined { "definition" } else { "declaration" };
        format!("a function {kind} cannot have `{}` linkage", global.linkage.keyword())
    } else if defined && function.intrinsic.is_some() {
        "an intrinsic cannot have a body".into()
    } else if defined && function.result_type == TypeId::OPAQUE {
        "a function cannot return a type without a size".into()
    } else {
        return Ok(());
    };
    Err(Error::new(global.offset, message))
}
