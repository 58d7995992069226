//! Interned types with their sizes, alignments and field offsets.
//!
//! Types are structural: a named struct is its body, and every pointer is `ptr`. Bodies are read in parallel, so each
//! has its own table that extends the module's: a module's [`TypeId`] means the same in every body, and ids past those
//! belong to one body alone.

use std::fmt;
use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::ids::keywords;
use crate::layout::Alignment;
use crate::{DataLayout, List, TypeId};

keywords! {
    /// A floating-point format.
    FloatKind { Half = b"half", BFloat = b"bfloat", Float = b"float", Double = b"double", Fp128 = b"fp128", }
}

impl FloatKind {
    /// The width of the format.
    pub fn bits(self) -> u32 {
        match self {
            FloatKind::Half | FloatKind::BFloat => 16,
            FloatKind::Float => 32,
            FloatKind::Double => 64,
            FloatKind::Fp128 => 128,
        }
    }
}

/// The structure of a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type<'a> {
    Void,
    /// An integer of this many bits.
    Integer(u32),
    Float(FloatKind),
    /// Into this address space.
    Pointer(u32),
    /// Lanes of an integer, float or pointer type.
    Vector {
        element: TypeId,
        lanes: u32,
    },
    Array {
        element: TypeId,
        length: u64,
    },
    Struct {
        fields: &'a [TypeId],
        packed: bool,
    },
    Function {
        result: TypeId,
        parameters: &'a [TypeId],
        variadic: bool,
    },
    /// Only in the signatures of intrinsics. An operand of this type is poison.
    Metadata,
    /// A struct without a body. It has no size, so only external variables have it.
    Opaque,
}

impl TypeId {
    pub const VOID: TypeId = TypeId(0);
    pub const I1: TypeId = TypeId(1);
    pub const I8: TypeId = TypeId(2);
    pub const I16: TypeId = TypeId(3);
    pub const I32: TypeId = TypeId(4);
    pub const I64: TypeId = TypeId(5);
    pub const I128: TypeId = TypeId(6);
    pub const POINTER: TypeId = TypeId(7);
    pub const HALF: TypeId = TypeId(8);
    pub const BFLOAT: TypeId = TypeId(9);
    pub const FLOAT: TypeId = TypeId(10);
    pub const DOUBLE: TypeId = TypeId(11);
    pub const FP128: TypeId = TypeId(12);
    pub const METADATA: TypeId = TypeId(13);
    pub const OPAQUE: TypeId = TypeId(14);
}

/// In the order of the constants of [`TypeId`].
const PREDEFINED: [Type; 15] = [
    Type::Void,
    Type::Integer(1),
    Type::Integer(8),
    Type::Integer(16),
    Type::Integer(32),
    Type::Integer(64),
    Type::Integer(128),
    Type::Pointer(0),
    Type::Float(FloatKind::Half),
    Type::Float(FloatKind::BFloat),
    Type::Float(FloatKind::Float),
    Type::Float(FloatKind::Double),
    Type::Float(FloatKind::Fp128),
    Type::Metadata,
    Type::Opaque,
];

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    /// The type, with its fields or parameters left out: they are in `members`.
    shape: Type<'static>,
    members: List,
    /// Saturates, so that the reader can refuse what does not fit the address space.
    size: u64,
    align: Alignment,
    pub(crate) scalars: u64,
    pub(crate) depth: u32,
    pub(crate) sized: bool,
}

/// A table of types under one data layout.
#[derive(Clone, Debug)]
pub struct Types {
    base: Option<Arc<Types>>,
    /// The id of `entries[0]`.
    first: u32,
    layout: Arc<DataLayout>,
    entries: Vec<Entry>,
    members: Vec<TypeId>,
    /// Field offsets, beside `members`.
    offsets: Vec<u64>,
    /// By hash; a type whose hash is taken has the next free key.
    interned: FxHashMap<u64, TypeId>,
}

impl Types {
    pub(crate) fn new(layout: DataLayout) -> Types {
        let mut types = Types::empty(None, 0, Arc::new(layout));
        for shape in PREDEFINED {
            types.intern(shape);
        }
        types
    }

    pub(crate) fn extending(base: &Arc<Types>) -> Types {
        Types::empty(Some(base.clone()), base.count() as u32, base.layout.clone())
    }

    fn empty(base: Option<Arc<Types>>, first: u32, layout: Arc<DataLayout>) -> Types {
        let interned = FxHashMap::default();
        Types { base, first, layout, entries: Vec::new(), members: Vec::new(), offsets: Vec::new(), interned }
    }

    /// The same types, with the same ids, under another layout.
    pub(crate) fn with_layout(&self, layout: DataLayout) -> Types {
        let mut types = Types::new(layout);
        for id in 0..self.count() as u32 {
            types.intern(self.get(TypeId(id)));
        }
        types
    }

    /// The data layout.
    pub fn layout(&self) -> &DataLayout {
        &self.layout
    }

    /// One more than the largest id.
    pub fn count(&self) -> usize {
        self.first as usize + self.entries.len()
    }

    #[inline]
    fn owner(&self, id: TypeId) -> &Types {
        match &self.base {
            Some(base) if id.0 < self.first => base,
            _ => self,
        }
    }

    #[inline]
    pub(crate) fn entry(&self, id: TypeId) -> &Entry {
        let owner = self.owner(id);
        &owner.entries[(id.0 - owner.first) as usize]
    }

    /// The structure of a type.
    #[inline]
    pub fn get(&self, id: TypeId) -> Type<'_> {
        let entry = self.entry(id);
        let members = || entry.members.of(&self.owner(id).members);
        match entry.shape {
            Type::Struct { packed, .. } => Type::Struct { fields: members(), packed },
            Type::Function { result, variadic, .. } => Type::Function { result, parameters: members(), variadic },
            shape => shape,
        }
    }

    /// The width of an integer, float, pointer or whole vector; 0 for any other type.
    #[inline]
    pub fn bits(&self, id: TypeId) -> u32 {
        let scalar_bits = |id| match self.entry(id).shape {
            Type::Integer(bits) => bits,
            Type::Float(kind) => kind.bits(),
            Type::Pointer(space) => self.layout.pointer_in(space).0,
            _ => 0,
        };
        match self.entry(id).shape {
            Type::Vector { element, lanes } => scalar_bits(element) * lanes,
            _ => scalar_bits(id),
        }
    }

    /// The bytes from one array element to the next, padding included.
    #[inline]
    pub fn size(&self, id: TypeId) -> u64 {
        self.entry(id).size
    }

    /// The bytes that a store writes: 3 for `i24`, whose size is 4.
    pub fn store_size(&self, id: TypeId) -> u64 {
        match self.bits(id) {
            0 => self.size(id),
            bits => bits.div_ceil(8).into(),
        }
    }

    /// The alignment that the ABI requires, in bytes.
    #[inline]
    pub fn align(&self, id: TypeId) -> u32 {
        self.entry(id).align.required
    }

    /// The alignment that the layout prefers for a variable, in bytes.
    pub fn preferred_align(&self, id: TypeId) -> u32 {
        self.entry(id).align.preferred
    }

    /// How many members a struct, array or vector has; 0 for any other type.
    pub fn member_count(&self, id: TypeId) -> u64 {
        match self.get(id) {
            Type::Struct { fields, .. } => fields.len() as u64,
            Type::Array { length, .. } => length,
            Type::Vector { lanes, .. } => lanes.into(),
            _ => 0,
        }
    }

    /// The type and byte offset of a member of a struct, array or vector. Panics for any other type.
    ///
    /// Lanes are packed bit by bit, so a lane's offset is exact only if lanes are whole bytes.
    pub fn member(&self, id: TypeId, index: u64) -> (TypeId, u64) {
        match self.get(id) {
            Type::Struct { fields, .. } => {
                (fields[index as usize], self.entry(id).members.of(&self.owner(id).offsets)[index as usize])
            }
            Type::Array { element, .. } => (element, self.size(element).wrapping_mul(index)),
            Type::Vector { element, .. } => (element, u64::from(self.bits(element)).wrapping_mul(index) / 8),
            other => panic!("{other:?} has no members"),
        }
    }

    /// The address space of a pointer, or of a vector of them.
    pub fn space(&self, id: TypeId) -> Option<u32> {
        if let Type::Pointer(space) = self.get(self.scalar(id)) { Some(space) } else { None }
    }

    /// The lane type of a vector, or the type itself.
    #[inline]
    pub fn scalar(&self, id: TypeId) -> TypeId {
        match self.entry(id).shape {
            Type::Vector { element, .. } => element,
            _ => id,
        }
    }

    /// The number of lanes, if the type is a vector.
    #[inline]
    pub fn lanes(&self, id: TypeId) -> Option<u32> {
        match self.entry(id).shape {
            Type::Vector { lanes, .. } => Some(lanes),
            _ => None,
        }
    }

    /// Whether the type is a struct or an array.
    #[inline]
    pub fn is_aggregate(&self, id: TypeId) -> bool {
        matches!(self.entry(id).shape, Type::Struct { .. } | Type::Array { .. })
    }

    /// The id of a type, which is added if it is new.
    pub fn intern(&mut self, shape: Type) -> TypeId {
        let hash = FxBuildHasher.hash_one(shape);
        if let Some(Ok(id)) = self.base.as_ref().map(|base| base.find(shape, hash)) {
            return id;
        }
        self.find(shape, hash).unwrap_or_else(|free_key| {
            let id = TypeId(self.count() as u32);
            let entry = self.lay_out(shape);
            self.entries.push(entry);
            self.interned.insert(free_key, id);
            id
        })
    }

    fn find(&self, shape: Type, mut key: u64) -> Result<TypeId, u64> {
        while let Some(&id) = self.interned.get(&key) {
            if self.get(id) == shape {
                return Ok(id);
            }
            key = key.wrapping_add(1);
        }
        Err(key)
    }

    fn lay_out(&mut self, shape: Type) -> Entry {
        let unsized_entry = |shape| {
            let members = List::default();
            Entry { shape, members, size: 0, align: Alignment::of(1), scalars: 0, depth: 0, sized: false }
        };
        let register = |shape, bits: u32, align: Alignment, lanes: u32| Entry {
            size: padded(bits.div_ceil(8).into(), align.required),
            align,
            scalars: lanes.into(),
            sized: true,
            ..unsized_entry(shape)
        };
        let layout = &self.layout;
        match shape {
            Type::Void => unsized_entry(Type::Void),
            Type::Metadata => unsized_entry(Type::Metadata),
            Type::Opaque => unsized_entry(Type::Opaque),
            Type::Integer(bits) => register(Type::Integer(bits), bits, layout.integer(bits), 1),
            Type::Float(kind) => register(Type::Float(kind), kind.bits(), layout.float(kind.bits()), 1),
            Type::Pointer(space) => {
                let (bits, alignment) = layout.pointer_in(space);
                register(Type::Pointer(space), bits, alignment, 1)
            }
            Type::Vector { element, lanes } => {
                let bits = self.bits(element) * lanes;
                register(Type::Vector { element, lanes }, bits, layout.vector(bits), lanes)
            }
            Type::Array { element, length } => {
                let inner = self.entry(element);
                Entry {
                    shape: Type::Array { element, length },
                    members: List::default(),
                    size: inner.size.saturating_mul(length),
                    scalars: inner.scalars.saturating_mul(length).max(1),
                    depth: inner.depth + 1,
                    ..*inner
                }
            }
            Type::Struct { fields, packed } => {
                let mut entry = Entry { sized: true, ..unsized_entry(Type::Struct { fields: &[], packed }) };
                self.lay_out_fields(&mut entry, fields, packed);
                entry
            }
            Type::Function { result, parameters, variadic } => {
                let members = List::append(&mut self.members, parameters);
                self.offsets.resize(self.members.len(), 0);
                Entry { members, ..unsized_entry(Type::Function { result, parameters: &[], variadic }) }
            }
        }
    }

    fn lay_out_fields(&mut self, entry: &mut Entry, fields: &[TypeId], packed: bool) {
        entry.members = List::append(&mut self.members, fields);
        let mut align = 1;
        for &field in fields {
            let field = self.entry(field);
            let field_align = if packed { 1 } else { field.align.required };
            let offset = padded(entry.size, field_align);
            align = align.max(field_align);
            entry.size = offset.saturating_add(field.size);
            entry.scalars = entry.scalars.saturating_add(field.scalars);
            entry.depth = entry.depth.max(field.depth + 1);
            entry.sized &= field.sized;
            self.offsets.push(offset);
        }
        let least = self.layout.aggregate;
        let required = if packed { 1 } else { align.max(least.required) };
        entry.align = Alignment { required, preferred: align.max(least.preferred) };
        entry.size = padded(entry.size, required);
        entry.scalars = entry.scalars.max(1);
    }

    /// The type as LLVM writes it.
    pub fn display(&self, id: TypeId) -> impl fmt::Display {
        fmt::from_fn(move |out| self.write(out, id))
    }

    fn write(&self, out: &mut fmt::Formatter, id: TypeId) -> fmt::Result {
        let list = |out: &mut fmt::Formatter, ids: &[TypeId]| {
            ids.iter().enumerate().try_for_each(|(index, &id)| {
                out.write_str(if index == 0 { "" } else { ", " })?;
                self.write(out, id)
            })
        };
        match self.get(id) {
            Type::Void => out.write_str("void"),
            Type::Integer(bits) => write!(out, "i{bits}"),
            Type::Float(kind) => out.write_str(kind.keyword()),
            Type::Pointer(0) => out.write_str("ptr"),
            Type::Pointer(space) => write!(out, "ptr addrspace({space})"),
            Type::Metadata => out.write_str("metadata"),
            Type::Opaque => out.write_str("%opaque"),
            Type::Vector { element, lanes } => write!(out, "<{lanes} x {}>", self.display(element)),
            Type::Array { element, length } => write!(out, "[{length} x {}]", self.display(element)),
            Type::Struct { fields, packed } => {
                out.write_str(if packed { "<{ " } else { "{ " })?;
                list(out, fields)?;
                out.write_str(if packed { " }>" } else { " }" })
            }
            Type::Function { result, parameters, variadic } => {
                write!(out, "{} (", self.display(result))?;
                list(out, parameters)?;
                out.write_str(match (variadic, parameters.is_empty()) {
                    (false, _) => ")",
                    (true, true) => "...)",
                    (true, false) => ", ...)",
                })
            }
        }
    }
}

fn padded(size: u64, align: u32) -> u64 {
    size.checked_next_multiple_of(align.into()).unwrap_or(u64::MAX)
}
