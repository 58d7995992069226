//! A static linker for bare metal, which knows of relocations only what the description says.
//!
//! `read` takes objects apart and `inputs` resolves their symbols, `live` finds what the entry can reach, `got` and
//! `unwind` add tables for that, `gather` and `place` give it addresses, and `relocate` fills them in.

mod abi;
mod archive;
mod elf;
mod fields;
mod formats;
mod gather;
mod got;
mod handlers;
mod identity;
mod image;
mod inputs;
mod linker;
mod live;
mod options;
mod padding;
mod place;
mod read;
mod relocate;
mod site;
mod symbols;
mod unwind;

pub use archive::Archive;
pub use formats::Contents;
pub use handlers::InterruptHandler;
pub use identity::{Identity, identify};
pub use image::{Image, ImageSymbol, Segment};
pub use linker::Linker;
pub use options::{Options, Region};
