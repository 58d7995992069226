//! Writes a value as the Rust source of a constant.
//!
//! Tables repeat themselves: many forms accept the same registers, and many meanings share a formula. So each
//! distinct slice is written once, as a `static` of its own. That shrinks the binary, and it keeps every item small,
//! which matters because rustc's time grows faster than the size of an item.
//!
//! rustc lays statics out in the order of their names. So a name starts with its owner and its type: a compilation then
//! reads a few runs of pages, and not some of every page of every target.

use rustc_hash::{FxBuildHasher, FxHashMap};
use std::fmt::Write;
use std::hash::BuildHasher;

pub trait Bake {
    fn type_name() -> String;
    fn bake(&self, statics: &mut Statics, out: &mut String);
}

#[derive(Default)]
pub struct Statics {
    owner: u32,
    source: String,
    /// The name of each static, by its type and value.
    names: FxHashMap<String, String>,
}

/// A block whose value is a static reference to a copy of `value`.
pub fn bake<T: Bake>(value: &T, owner: &str) -> String {
    let (mut statics, mut root) = (Statics { owner: tag(owner), ..Statics::default() }, String::new());
    value.bake(&mut statics, &mut root);
    format!("{{ use tdl_tables::*; {} static ROOT: {} = {root}; &ROOT }}", statics.source, T::type_name())
}

fn tag(name: &str) -> u32 {
    FxBuildHasher.hash_one(name) as u32
}

impl<T: Bake> Bake for &'static [T] {
    fn type_name() -> String {
        format!("&[{}]", T::type_name())
    }

    fn bake(&self, statics: &mut Statics, out: &mut String) {
        if self.is_empty() {
            return out.push_str("&[]");
        }
        let mut definition = format!("[{}; {}] = [", T::type_name(), self.len());
        for item in *self {
            item.bake(statics, &mut definition);
            definition.push(',');
        }
        let (owner, number) = (statics.owner, statics.names.len());
        let name = statics.names.entry(definition).or_insert_with_key(|definition| {
            let name = format!("S{owner:08X}{:08X}{number:06X}", tag(&T::type_name()));
            let _ = write!(statics.source, "static {name}: {definition}];");
            name
        });
        let _ = write!(out, "&{name}");
    }
}

impl<T: Bake> Bake for Option<T> {
    fn type_name() -> String {
        format!("Option<{}>", T::type_name())
    }

    fn bake(&self, statics: &mut Statics, out: &mut String) {
        let Some(value) = self else { return out.push_str("None") };
        out.push_str("Some(");
        value.bake(statics, out);
        out.push(')');
    }
}

macro_rules! literals {
    ($($ty:ty => $suffix:literal),*) => {$(
        impl Bake for $ty {
            fn type_name() -> String {
                stringify!($ty).into()
            }

            fn bake(&self, _: &mut Statics, out: &mut String) {
                let _ = write!(out, "{self:?}{}", $suffix);
            }
        }
    )*};
}

// A suffix spares rustc an inference variable for each number.
literals!(bool => "", &str => "", u8 => "u8", i8 => "i8", u16 => "u16", u32 => "u32", u64 => "u64", i64 => "i64", u128 => "u128");

macro_rules! tuples {
    ($(($($ty:ident $place:tt),*))*) => {$(
        impl<$($ty: Bake),*> Bake for ($($ty,)*) {
            fn type_name() -> String {
                format!("({})", [$($ty::type_name()),*].join(","))
            }

            fn bake(&self, statics: &mut Statics, out: &mut String) {
                out.push('(');
                $(
                    self.$place.bake(statics, out);
                    out.push(',');
                )*
                out.push(')');
            }
        }
    )*};
}

tuples!((A 0, B 1) (A 0, B 1, C 2));
