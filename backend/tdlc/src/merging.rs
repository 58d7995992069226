//! Compiles the modules of IR in a link as one, so that code for size is shared across them.
//!
//! A first link of the separate objects has found any fault at its place, and tells which symbols are used and who
//! names them. The modules that can be merged are then compiled again.

use std::collections::HashSet;

use tdl_tables::Target;
use tdlc_codegen::Options;
use tdlc_ir::{Merger, Need};
use tdlc_link::Linker;
use tdlc_machine::Binding;
use tdlc_machine::elf_file::File;

use crate::linking::Input;

pub struct Merged {
    /// All of them, with one object in the place of the modules.
    pub inputs: Vec<Input>,
    /// The symbols that are local in that object only because nothing else names them.
    pub hidden: Vec<Box<[u8]>>,
}

/// The text of an input, if it is IR with code that is to be as small as can be.
fn small_module(input: &Input) -> Option<&[u8]> {
    input.ir.as_deref().filter(|text| memchr::memmem::find(text, b"minsize").is_some())
}

pub fn is_promising(inputs: &[Input]) -> bool {
    inputs.iter().filter_map(small_module).count() > 1
}

/// `linker` has all the inputs and the objects of the `runtime`. The program needs `roots` by name.
pub fn merge(
    inputs: Vec<Input>,
    linker: &Linker,
    runtime: &[Vec<u8>],
    roots: &[&str],
    (targets, options): (&[&'static Target], &Options),
) -> Option<Merged> {
    let mut merger = Merger::default();
    let is_merged: Vec<bool> =
        inputs.iter().map(|input| input.ir.as_deref().is_some_and(|text| merger.add(text))).collect();
    let chosen =
        |wanted: bool| inputs.iter().zip(&is_merged).filter(move |entry| *entry.1 == wanted).map(|entry| entry.0);
    (chosen(true).filter_map(small_module).count() > 1).then_some(())?;

    let names = |object| {
        File::parse(object)
            .into_iter()
            .flat_map(|file| file.symbols)
            .filter(|it| it.binding != Binding::Local)
            .map(|it| it.name)
    };
    let members =
        chosen(false).flat_map(|input| &input.archive).flat_map(|archive| &archive.members).map(|member| &member.1);
    let others = chosen(false).map(|input| &input.bytes).chain(members).chain(runtime);
    let mut exported: HashSet<&[u8]> =
        others.flat_map(|object| names(object)).chain(roots.iter().map(|it| it.as_bytes())).collect();
    // A call of the runtime, which a module may define, is not in the text.
    for (part, input) in chosen(true).enumerate() {
        exported.extend(names(&input.bytes).filter(|name| !merger.names(part, name)));
    }
    let used = linker.used();
    let need = |name: &[u8]| match name {
        _ if exported.contains(name) => Need::Exported,
        // Such a name may mean something to the linker.
        _ if used.contains(name) && name.starts_with(b"__") => Need::Exported,
        _ if used.contains(name) => Need::Within,
        _ if linker.is_mentioned(name) => Need::Unused,
        _ => Need::Unknown,
    };
    let merged = merger.finish(&need).ok()?;
    // The first compilation has given every warning.
    let options = Options { is_whole_program: true, ..options.clone() };
    let object = tdlc_codegen::compile(&merged.text, targets, &options, &mut drop).ok()?.bytes;

    let mut object = Some(Input::object("<merged>", object));
    let replace = |(input, is_merged)| if is_merged { object.take() } else { Some(input) };
    Some(Merged { inputs: inputs.into_iter().zip(is_merged).filter_map(replace).collect(), hidden: merged.hidden })
}
