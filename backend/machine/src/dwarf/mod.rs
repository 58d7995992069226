//! What the compiler and the assembler share in writing DWARF: places in code, call-frame tables, and sections.

mod extent;
mod frames;
mod sections;
mod stated;

pub use extent::Extent;
pub use frames::FrameTable;
pub use sections::{THREAD_OFFSET, add_dwarf};
