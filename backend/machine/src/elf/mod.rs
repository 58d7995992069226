//! Writes a module as a relocatable ELF file.
//!
//! [`place`] gives everything its offset in a section, [`relocate`] decides what the linker is told about each
//! address, and [`file`] writes the result. Contents are borrowed until they are copied, once, into the file.

pub mod compression;
mod file;
mod image;
mod pairs;
mod place;
pub mod read;
mod relocate;
mod unwind;

use crate::assembled::Assembled;
use crate::{LaidOut, Object, ObjectError};
use std::borrow::Cow;

/// A relocatable ELF file. Every function must have been laid out for [`Output::Object`](crate::Output).
pub fn write_elf(object: &Object) -> Result<Vec<u8>, ObjectError> {
    let read = || crate::ModuleAssembly::read(object.subtarget, &object.assembly, None).into();
    let assembly = object.read_assembly.clone().unwrap_or_else(read);
    match &assembly.error {
        Some(error) => Err(ObjectError::new(error.message.clone())),
        None => write_with(object, assembly.assembled.as_ref()),
    }
}

pub(crate) fn write_with(object: &Object, assembly: Option<&Assembled<LaidOut>>) -> Result<Vec<u8>, ObjectError> {
    let mut object = Cow::Borrowed(object);
    if let Some(assembly) = assembly.filter(|assembly| assembly.has_tables()) {
        assembly.add_tables(object.to_mut())?;
    }
    let object = &*object;
    let mut image = place::place(object, assembly)?;
    image.assembly = assembly;
    unwind::add_index(object, &mut image);
    relocate::relocate(object, &mut image)?;
    file::write(object, &image)
}
