//! What the compiler and the assembler share in writing DWARF: places in code, call-frame tables, and sections.

mod extent;
mod frames;
mod sections;

pub use extent::Extent;
pub use frames::{Frame, FramePointer, FrameRule, FrameTable};
pub use sections::add_dwarf;
