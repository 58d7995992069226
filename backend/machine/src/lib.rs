//! Machine instructions as text and bits.
//!
//! The code generator asks [`Forms`] what an instruction costs, and hands each finished function's [`Code`] to
//! [`lay_out`], on any thread. The results and the module's data are gathered in an [`Object`], which [`write_elf`]
//! or [`write_assembly`] turns into a file.

mod annotate;
mod assembled;
mod assembler;
mod attributes;
mod code;
mod decode;
mod disassemble;
mod dwarf;
mod elf;
pub mod encode;
mod forms;
mod frame_rules;
mod function;
mod laid_out;
mod layout;
mod listing;
mod module_assembly;
mod object;
mod object_error;
mod opcodes;
mod print;
mod sample;
mod section;
mod source_file;
mod symbol;
mod templates;
mod text;
mod trace;

pub use self::object::*;
pub use assembler::FileOptions;
pub use attributes::{stated_features, stated_numbers};
pub use code::*;
pub use decode::{Decoded, Decoder, read_encoding, read_number};
pub use disassemble::{Disassembly, disassemble, disassemble_flat};
pub use dwarf::{Extent, FrameTable, THREAD_OFFSET, add_dwarf};
pub use elf::{compression::decompress, read as elf_file, write_elf};
pub use forms::{Forms, mentions};
pub use frame_rules::*;
pub use function::{Request, lay_out};
pub use laid_out::*;
pub use listing::{IndexEntry, Listed, Listing, Step};
pub use module_assembly::{Files, ModuleAssembly, Remark, SharedFiles};
pub use object_error::ObjectError;
pub use opcodes::{Opcodes, handler_head};
pub use print::{float_value, instruction_line, register_name};
pub use sample::{Sample, Sampler};
pub use section::*;
pub use source_file::{AssemblyMessage, SourceLocation, assemble_file};
pub use symbol::*;
pub use text::write_assembly;
pub use trace::Trace;
