//! Symbols, and how assembly spells their names.

use crate::SymbolId;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Symbol {
    /// Any bytes but NUL. A private symbol's name is written with `.L` before it, and may be empty.
    pub name: Box<[u8]>,
    pub binding: Binding,
    pub visibility: Visibility,
    pub kind: SymbolKind,
    /// Replaces the size of the function or data that defines it; gives an alias its size.
    pub size: Option<u64>,
    pub definition: Definition,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Binding {
    /// Local, and kept out of the symbol table where the relocations allow. For the symbols of labels too.
    Private,
    Local,
    #[default]
    Global,
    Weak,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Visibility {
    #[default]
    Default,
    Hidden,
    Protected,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SymbolKind {
    #[default]
    Unknown,
    Function,
    Data,
    ThreadLocal,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Definition {
    /// By [`Object::add_function`], [`Object::add_data`] or a function's label; undefined otherwise.
    #[default]
    Contents,
    /// Undefined, and written though nothing refers to it, so that the linker takes it from a library.
    Wanted,
    /// Zeros that the linker allocates.
    Common { size: u64, alignment: u32 },
    /// A place in another symbol of this module, which may itself be an alias.
    Alias { of: SymbolId, offset: i64 },
}

impl Symbol {
    /// Appends the name as assembly spells it, quoted if need be; for the operands of inline assembly.
    pub fn write_name(&self, id: SymbolId, out: &mut Vec<u8>) {
        write_name(&self.full_name(id), out);
    }

    pub(crate) fn full_name(&self, id: SymbolId) -> std::borrow::Cow<'_, [u8]> {
        match self.binding {
            Binding::Private if self.name.is_empty() => format!(".L.unnamed.{}", id.0).into_bytes().into(),
            Binding::Private => [b".L", &*self.name].concat().into(),
            _ => (*self.name).into(),
        }
    }
}

pub(crate) fn write_name(name: &[u8], out: &mut Vec<u8>) {
    let plain = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.');
    if name.iter().all(plain) && name.first().is_some_and(|first| !first.is_ascii_digit()) {
        out.extend_from_slice(name);
    } else {
        write_quoted(name, out);
    }
}

/// A line break stays as it is, since GNU as reads no escape for one in a name.
pub(crate) fn write_quoted(name: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for &byte in name {
        match byte {
            b'"' | b'\\' => out.extend([b'\\', byte]),
            _ => out.push(byte),
        }
    }
    out.push(b'"');
}
