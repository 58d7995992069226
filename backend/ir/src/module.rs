//! The index of a module: everything outside function bodies.

use std::borrow::Cow;
use std::sync::Arc;

use crate::ids::keywords;
use crate::names::Index;
use crate::{
    CallingConvention, ComdatId, ConstantId, Constants, FunctionAttributes, GlobalId, Intrinsic, MetadataId,
    MetadataValue, ParameterAttributes, TypeId, Types, Unread,
};

/// A module, which borrows its text. It is `Sync`, so bodies can be read from many threads.
#[derive(Debug)]
pub struct Module<'t> {
    /// The text that all offsets refer to.
    pub text: &'t [u8],
    pub triple: Option<String>,
    /// The `target datalayout` string, if the text has one. The layout in force is `types.layout()`.
    pub data_layout: Option<String>,
    pub source_filename: Option<Vec<u8>>,
    /// All `module asm` lines, each ended by a newline.
    pub assembly: Vec<u8>,
    pub types: Arc<Types>,
    /// The constants of initialisers and aliases.
    pub constants: Constants,
    /// Functions, variables and aliases, by [`GlobalId`].
    pub globals: Vec<Global<'t>>,
    pub comdats: Vec<Comdat<'t>>,
    /// Each block that a `blockaddress` names, in data or in any body.
    pub block_addresses: Vec<BlockAddress<'t>>,
    /// The key and value of each entry of `!llvm.module.flags`.
    pub flags: Vec<(String, MetadataValue<'t>)>,
    /// Outside bodies and lists of function attributes.
    pub unread: Vec<Unread>,
    pub(crate) index: Index<'t>,
}

/// A function, variable or alias.
#[derive(Clone, Debug)]
pub struct Global<'t> {
    /// The address space of a variable.
    pub space: u32,
    /// Without the `@`, and with escapes decoded. The name of `@7` is `7`.
    pub name: Cow<'t, [u8]>,
    /// Whether it has only a number, like `@7`, which is not the same global as `@"7"`.
    pub numbered: bool,
    /// Where its definition starts in the text, for errors.
    pub offset: u32,
    pub linkage: Linkage,
    pub visibility: Visibility,
    pub dso_local: bool,
    pub unnamed_address: Option<UnnamedAddress>,
    pub thread_local: Option<ThreadLocal>,
    pub section: Option<Cow<'t, [u8]>>,
    pub comdat: Option<ComdatId>,
    /// In bytes.
    pub align: Option<u32>,
    /// The type of what is at its address; for a function, a [`Type::Function`](crate::Type::Function).
    pub value_type: TypeId,
    /// The first `!dbg` attachment.
    pub debug_info: Option<MetadataId>,
    /// `!associated`: the linker keeps or drops it with the global that this node names.
    pub associated: Option<MetadataId>,
    /// `!exclude`: its section stays out of the linked program.
    pub excluded: bool,
    pub kind: GlobalKind,
}

/// What only one kind of global has.
#[derive(Clone, Debug)]
pub enum GlobalKind {
    Function(Function),
    Variable(Variable),
    /// Another name for this constant address. Aliases form no cycles.
    Alias(ConstantId),
}

/// A function's header.
#[derive(Clone, Debug)]
pub struct Function {
    pub result_type: TypeId,
    pub result: ParameterAttributes,
    pub parameters: Vec<(TypeId, ParameterAttributes)>,
    pub variadic: bool,
    pub convention: CallingConvention,
    pub attributes: FunctionAttributes,
    /// Set for every name that starts with `llvm.`.
    pub intrinsic: Option<Intrinsic>,
    /// The routine that reads its exception table.
    pub personality: Option<ConstantId>,
    /// The length of the body's text, a guide to the work in it; 0 for a declaration.
    pub body_bytes: u32,
    pub(crate) body_offset: u32,
    /// The index of its first parameter's name among those of all definitions.
    pub(crate) first_name: u32,
}

/// A variable.
#[derive(Clone, Debug)]
pub struct Variable {
    /// `constant`, not `global`.
    pub constant: bool,
    pub externally_initialized: bool,
    /// In [`Module::constants`]; `None` for a declaration.
    pub initializer: Option<ConstantId>,
    /// Only the strings.
    pub attributes: FunctionAttributes,
}

keywords! {
    /// How a global takes part in linking.
    Linkage {
        External = b"external", Private = b"private", Internal = b"internal",
        AvailableExternally = b"available_externally", LinkOnce = b"linkonce", LinkOnceOdr = b"linkonce_odr",
        Weak = b"weak", WeakOdr = b"weak_odr", Common = b"common", Appending = b"appending",
        ExternWeak = b"extern_weak",
    }
}

keywords! {
    /// Who outside the linked image can see a global.
    Visibility { Default = b"default", Hidden = b"hidden", Protected = b"protected", }
}

keywords! {
    /// Where a global's address does not matter: anywhere, or within the module.
    UnnamedAddress { Global = b"unnamed_addr", Local = b"local_unnamed_addr", }
}

keywords! {
    /// The access model of a thread-local variable.
    ThreadLocal {
        GeneralDynamic = b"generaldynamic", LocalDynamic = b"localdynamic", InitialExec = b"initialexec",
        LocalExec = b"localexec",
    }
}

keywords! {
    /// How the linker chooses among comdats of one name.
    ComdatKind {
        Any = b"any", ExactMatch = b"exactmatch", Largest = b"largest", NoDeduplicate = b"nodeduplicate",
        SameSize = b"samesize",
    }
}

/// A group of globals that the linker keeps or drops together.
#[derive(Clone, Debug)]
pub struct Comdat<'t> {
    pub name: Cow<'t, [u8]>,
    pub kind: ComdatKind,
}

/// A block whose address is taken. [`Body::address_taken`](crate::Body::address_taken) says which block it is.
#[derive(Clone, Debug)]
pub struct BlockAddress<'t> {
    /// A function that the module defines.
    pub function: GlobalId,
    /// The label, as a name or in digits.
    pub label: Cow<'t, [u8]>,
    pub(crate) numbered: bool,
    pub(crate) offset: u32,
}

impl Global<'_> {
    /// The header, if this is a function.
    #[inline]
    pub fn function(&self) -> Option<&Function> {
        if let GlobalKind::Function(function) = &self.kind { Some(function) } else { None }
    }

    /// Whether it has no body or initialiser here.
    pub fn is_declaration(&self) -> bool {
        match &self.kind {
            GlobalKind::Function(function) => function.body_bytes == 0,
            GlobalKind::Variable(variable) => variable.initializer.is_none(),
            GlobalKind::Alias(_) => false,
        }
    }
}

impl<'t> std::ops::Index<GlobalId> for Module<'t> {
    type Output = Global<'t>;

    #[inline]
    fn index(&self, id: GlobalId) -> &Global<'t> {
        &self.globals[id.index()]
    }
}

impl<'t> Module<'t> {
    /// The functions that have a body, in order.
    pub fn defined_functions(&self) -> impl Iterator<Item = GlobalId> {
        let ids = (0..self.globals.len() as u32).map(GlobalId);
        ids.filter(|&id| self[id].function().is_some() && !self[id].is_declaration())
    }

    /// The text of a function's body; empty for any other global.
    pub fn body_text(&self, function: GlobalId) -> &'t [u8] {
        let place = |function: &Function| &self.text[function.body_offset as usize..][..function.body_bytes as usize];
        self[function].function().map_or(&[], place)
    }

    /// The value of a module flag.
    pub fn flag(&self, key: &str) -> Option<&MetadataValue<'t>> {
        self.flags.iter().find(|flag| flag.0 == key).map(|flag| &flag.1)
    }
}
