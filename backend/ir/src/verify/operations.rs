//! Which types each operation takes and gives. Instructions and constant expressions share these rules.
//!
//! An error is only a message; the reader knows the place.

use std::fmt::Write;

use crate::{AtomicOp, BinaryOp, CastOp, ParameterAttributes, Type, TypeId, Types, limits};

type Checked = Result<TypeId, String>;

impl Types {
    /// A type for a message. Named structs nest cheaply, so the full text can be astronomically long.
    #[cold]
    pub(crate) fn brief(&self, ty: TypeId) -> String {
        const LONGEST: usize = 100;
        struct Bounded(String);
        impl Write for Bounded {
            fn write_str(&mut self, text: &str) -> std::fmt::Result {
                self.0.push_str(text);
                if self.0.len() > LONGEST { Err(std::fmt::Error) } else { Ok(()) }
            }
        }
        let mut text = Bounded(String::new());
        if write!(text, "{}", self.display(ty)).is_err() { text.0 + "..." } else { text.0 }
    }

    #[cold]
    pub(crate) fn mismatch(&self, expected: TypeId, found: TypeId) -> String {
        format!("expected type `{}`, found `{}`", self.brief(expected), self.brief(found))
    }

    pub(crate) fn checked_vector(&mut self, element: TypeId, lanes: u64) -> Checked {
        use limits::{VECTOR_BITS, VECTOR_LANES};
        if !matches!(self.get(element), Type::Integer(_) | Type::Float(_) | Type::Pointer(_)) {
            Err(format!("a vector cannot hold `{}`", self.brief(element)))
        } else if !(1..=VECTOR_LANES.into()).contains(&lanes) || lanes * u64::from(self.bits(element)) > VECTOR_BITS {
            Err(format!("a vector must have 1 to {VECTOR_LANES} lanes and at most {VECTOR_BITS} bits"))
        } else {
            Ok(self.intern(Type::Vector { element, lanes: lanes as u32 }))
        }
    }

    /// The structure of a scalar, or of a vector's lanes.
    #[inline]
    pub(super) fn lane(&self, ty: TypeId) -> Type<'_> {
        match self.get(ty) {
            Type::Vector { element, .. } => self.get(element),
            other => other,
        }
    }
}

#[cold]
fn does_not_take(types: &Types, operation: &str, ty: TypeId) -> String {
    format!("{operation} cannot take type `{}`", types.brief(ty))
}

#[inline]
pub(crate) fn binary(types: &Types, op: BinaryOp, ty: TypeId) -> Checked {
    match (op.is_float(), types.lane(ty)) {
        (false, Type::Integer(_)) | (true, Type::Float(_)) => Ok(ty),
        (false, _) => Err(does_not_take(types, "an integer operation", ty)),
        (true, _) => Err(does_not_take(types, "a floating-point operation", ty)),
    }
}

#[inline]
pub(crate) fn compare(types: &mut Types, float: bool, ty: TypeId) -> Checked {
    match (float, types.lane(ty)) {
        (false, Type::Integer(_) | Type::Pointer(_)) | (true, Type::Float(_)) => {
            types.lanes(ty).map_or(Ok(TypeId::I1), |lanes| types.checked_vector(TypeId::I1, lanes.into()))
        }
        _ => Err(does_not_take(types, if float { "`fcmp`" } else { "`icmp`" }, ty)),
    }
}

pub(crate) fn select(types: &Types, condition: TypeId, ty: TypeId) -> Checked {
    if condition == TypeId::I1 || (types.scalar(condition) == TypeId::I1 && types.lanes(condition) == types.lanes(ty)) {
        Ok(ty)
    } else {
        Err(format!("a condition of type `{}` cannot select a `{}`", types.brief(condition), types.brief(ty)))
    }
}

pub(crate) fn cast(types: &Types, op: CastOp, from: TypeId, to: TypeId) -> Checked {
    use CastOp::*;
    use Type::{Float, Integer, Pointer};
    let same_lanes = types.lanes(from) == types.lanes(to);
    let valid = match (op, types.lane(from), types.lane(to)) {
        (Bitcast, Integer(_) | Float(_), Integer(_) | Float(_)) | (Bitcast, Pointer(_), Pointer(_)) => {
            types.bits(from) == types.bits(to)
        }
        _ if !same_lanes => false,
        (Trunc, Integer(wide), Integer(narrow)) | (ZExt | SExt, Integer(narrow), Integer(wide)) => narrow < wide,
        (FpTrunc, Float(wide), Float(narrow)) | (FpExt, Float(narrow), Float(wide)) => narrow.bits() < wide.bits(),
        (FpToUi | FpToSi, Float(_), Integer(_)) | (UiToFp | SiToFp, Integer(_), Float(_)) => true,
        (PtrToInt, Pointer(_), Integer(_))
        | (IntToPtr, Integer(_), Pointer(_))
        | (AddrSpaceCast, Pointer(_), Pointer(_)) => true,
        _ => false,
    };
    if valid {
        Ok(to)
    } else {
        Err(format!("`{}` cannot turn `{}` into `{}`", op.keyword(), types.brief(from), types.brief(to)))
    }
}

pub(crate) fn atomic_update(types: &Types, op: AtomicOp, ty: TypeId) -> Checked {
    use AtomicOp::*;
    let valid = match op {
        Xchg => matches!(types.get(ty), Type::Integer(_) | Type::Float(_) | Type::Pointer(_)),
        FAdd | FSub | FMax | FMin | FMaximum | FMinimum => matches!(types.lane(ty), Type::Float(_)),
        _ => matches!(types.get(ty), Type::Integer(_)),
    };
    if valid { Ok(ty) } else { Err(does_not_take(types, &format!("`atomicrmw {}`", op.keyword()), ty)) }
}

pub(crate) fn parameter(types: &Types, ty: TypeId, attributes: &ParameterAttributes) -> Checked {
    let ParameterAttributes { zero_extend, sign_extend, struct_return, by_value, element_type, .. } = *attributes;
    if struct_return.or(by_value).or(element_type).is_some() && ty != TypeId::POINTER {
        Err(does_not_take(types, "`sret`, `byval` or `elementtype`", ty))
    } else if (zero_extend || sign_extend) && !matches!(types.lane(ty), Type::Integer(_)) {
        Err(does_not_take(types, "`zeroext` or `signext`", ty))
    } else if (zero_extend && sign_extend) || (struct_return.is_some() && by_value.is_some()) {
        Err("the attributes of this parameter contradict each other".into())
    } else {
        Ok(ty)
    }
}

/// Follows the indices of a `getelementptr` through its source type.
pub(crate) struct AddressWalk {
    current: TypeId,
    started: bool,
    pointer: TypeId,
    lanes: Option<u32>,
}

impl AddressWalk {
    #[inline]
    pub(crate) fn new(types: &Types, source: TypeId, base: TypeId) -> Result<AddressWalk, String> {
        if types.space(base).is_none() {
            Err(types.mismatch(TypeId::POINTER, base))
        } else if !types.entry(source).sized || types.size(source) == u64::MAX {
            Err(format!("the type `{}` has no size, or too large a one", types.brief(source)))
        } else {
            Ok(AddressWalk { current: source, started: false, pointer: types.scalar(base), lanes: types.lanes(base) })
        }
    }

    /// Takes the next index, of type `ty`. `known` gives its value if it is constant.
    #[inline]
    pub(crate) fn step(
        &mut self,
        types: &Types,
        ty: TypeId,
        known: impl FnOnce() -> Option<u64>,
    ) -> Result<(), String> {
        let lanes = types.lanes(ty);
        if !matches!(types.lane(ty), Type::Integer(_)) || lanes.is_some_and(|new| self.lanes.unwrap_or(new) != new) {
            return Err(format!("an index cannot have type `{}` here", types.brief(ty)));
        }
        self.lanes = self.lanes.or(lanes);
        if !std::mem::replace(&mut self.started, true) {
            return Ok(());
        }
        let member = match types.get(self.current) {
            Type::Array { element, .. } | Type::Vector { element, .. } => Some(element),
            Type::Struct { fields, .. } if types.scalar(ty) == TypeId::I32 => {
                known().and_then(|index| fields.get(index as usize).copied())
            }
            _ => None,
        };
        self.current =
            member.ok_or_else(|| format!("this index names no member of `{}`", types.brief(self.current)))?;
        Ok(())
    }

    #[inline]
    pub(crate) fn result(&self, types: &mut Types) -> Checked {
        self.lanes.map_or(Ok(self.pointer), |lanes| types.checked_vector(self.pointer, lanes.into()))
    }
}
