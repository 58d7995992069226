//! Machine instructions as text and bits.
//!
//! The code generator asks [`Forms`] what an instruction costs, and hands each finished function's [`Code`] to
//! [`lay_out`], on any thread. The results and the module's data are gathered in an [`Object`], which [`write_elf`]
//! or [`write_assembly`] turns into a file.

mod code;
mod forms;
mod laid_out;
mod object;

pub use code::*;
pub use forms::Forms;
pub use laid_out::*;
pub use object::*;

/// Chooses forms, places literal pools and jump tables, and encodes one function.
pub fn lay_out(_forms: &Forms, _code: &Code, _output: Output) -> Result<LaidOut, LayoutError> {
    Err(LayoutError::Invalid { source: 0, message: "layout is not supported yet".into() })
}

/// A relocatable ELF file. Every function must have been laid out for [`Output::Object`].
pub fn write_elf(_object: &Object) -> Result<Vec<u8>, ObjectError> {
    Err(ObjectError { message: "ELF output is not supported yet".into() })
}

/// Assembly text. Every function must have been laid out for [`Output::Assembly`].
pub fn write_assembly(_object: &Object) -> Result<Vec<u8>, ObjectError> {
    Err(ObjectError { message: "assembly output is not supported yet".into() })
}
