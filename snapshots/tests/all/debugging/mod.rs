//! Debug information and unwind tables, judged by those who read them: gdb, libgcc, llvm-dwarfdump and gimli.

mod input;
mod session;
mod stepping;
mod values;

use std::path::{Path, PathBuf};
use std::process::Command;

use object::{Object, ObjectSection, SectionKind};
use tdlc_codegen::{FileType, Options};
use tdlc_snapshots::{Assembler, Linker, Workshop, on_every_platform, path, try_compile};

/// A program of `snapshots/`, compiled by us.
fn compile(workshop: &Workshop, source: &str, flags: &[&str], file_type: FileType) -> Result<Vec<u8>, String> {
    let language = ["-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics", "-w"];
    let ir = workshop.ir(&path(source), &[flags, &language].concat())?;
    let options = Options {
        triple: None,
        cpu: None,
        optimise: !flags.contains(&"-O0"),
        function_sections: flags.contains(&"-ffunction-sections"),
        ..workshop.platform.options(file_type)
    };
    try_compile(&ir, &options).map(|output| output.bytes).map_err(|error| error.render(source))
}

/// Its object: written by us, or assembled from our text.
fn object(workshop: &Workshop, source: &str, flags: &[&str], assembler: Option<Assembler>) -> Result<PathBuf, String> {
    match assembler {
        None => Ok(workshop.write("o", compile(workshop, source, flags, FileType::Object)?)),
        Some(assembler) => workshop.assemble(assembler, &compile(workshop, source, flags, FileType::Assembly)?),
    }
}

fn verify(workshop: &Workshop, file: &Path) -> Result<(), String> {
    let said = workshop.output(Command::new("llvm-dwarfdump-22").arg("--verify").arg(file))?;
    if said.contains("warning") || !said.contains("Verifying unit: 1") { Err(said) } else { Ok(()) }
}

/// The name, the bytes and the places of the relocations of each section that is loaded.
fn loaded(bytes: &[u8]) -> Vec<(String, Vec<u8>, Vec<u64>)> {
    let file = object::File::parse(bytes).unwrap();
    let is_loaded = |kind| !matches!(kind, SectionKind::Other | SectionKind::OtherString | SectionKind::Metadata);
    let sections = file.sections().filter(|section| is_loaded(section.kind()));
    let places = |section: &object::Section| section.relocations().map(|entry| entry.0).collect();
    sections.map(|it| (it.name().unwrap().into(), it.data().unwrap().to_vec(), places(&it))).collect()
}

#[test]
fn debug_information_verifies_and_changes_no_byte_of_code() {
    let cases = [
        ("debugging/frames.c", ["-Oz", "-gdwarf-4"]),
        ("programs/algorithms.c", ["-O2", "-gdwarf-5"]),
        ("programs/classes.cpp", ["-O0", "-gdwarf-5"]),
    ];
    on_every_platform(|workshop| {
        cases.iter().try_for_each(|(source, flags)| {
            let with = compile(workshop, source, flags, FileType::Object)?;
            let without = compile(workshop, source, &flags[..1], FileType::Object)?;
            if loaded(&with) != loaded(&without) {
                return Err(format!("{source} differs with {}", flags[1]));
            }
            let file = object::File::parse(&*with).unwrap();
            let header = file.section_by_name(".debug_info").ok_or("no debug information")?.data().unwrap();
            assert_eq!(format!("-gdwarf-{}", header[4] | header[5]), flags[1]);
            verify(workshop, &workshop.write("o", with))
        })
    });
}

#[test]
fn libgcc_unwinds_through_every_kind_of_frame() {
    on_every_platform(|workshop| {
        let bounds = match workshop.platform.triple {
            triple if triple.starts_with("thumb") => {
                "__exidx_start = ADDR(.ARM.exidx); __exidx_end = __exidx_start + SIZEOF(.ARM.exidx);"
            }
            triple if triple.starts_with("riscv") => "__eh_frame_start = ADDR(.eh_frame);",
            // The other unwinders need a hosted C library. Stepping checks their tables.
            _ => return Ok(()),
        };
        let probe = object(workshop, "debugging/unwinding_probe.c", &["-O1", "-funwind-tables"], None)?;
        let ways: [(&[&str], _, _); 3] = [
            (&["-Oz", "-funwind-tables", "-ffunction-sections"], None, Linker::Lld),
            (&["-O2", "-funwind-tables"], None, Linker::Gnu),
            (&["-Oz", "-fexceptions", "-funwind-tables"], Some(Assembler::Gnu), Linker::Lld),
        ];
        ways.into_iter().try_for_each(|(flags, assembler, linker)| {
            let frames = object(workshop, "debugging/frames.c", flags, assembler)?;
            let program = workshop.link(linker, &[frames, probe.clone(), workshop.write("ld", bounds)])?;
            let printed = workshop.run(&program).map_err(|failure| format!("{flags:?}: {failure}"))?;
            if printed == "ok\n" { Ok(()) } else { Err(printed) }
        })
    });
}
