//! The simulator against QEMU, which shares nothing with the descriptions and so proves their meanings; and the
//! disassembler on compiled code.

mod instructions;
mod timing;

use object::{Object, ObjectSection, SectionKind};
use tdl_tables::Subtarget;
use tdlc_codegen::{FileType, Options};
use tdlc_machine::{disassemble, write_elf};
use tdlc_snapshots::{Linker, Workshop, compile, files, on_every_running_platform, path, running_platforms};

/// What one program prints under QEMU and in the simulator.
fn on_both(workshop: &Workshop, subtarget: Subtarget, objects: &[Vec<u8>]) -> Result<[String; 2], String> {
    let files: Vec<_> = objects.iter().map(|object| workshop.write("o", object)).collect();
    Ok([workshop.run(&workshop.link(Linker::Lld, &files)?)?, workshop.platform.simulate_as(subtarget, objects)?])
}

#[test]
fn programs_run_as_under_qemu() {
    on_every_running_platform(|workshop| {
        // The others need more of a C library than the runtime has, or take long.
        ["algorithms", "data", "repeats"].into_iter().zip(["-O2", "-Oz"].into_iter().cycle()).try_for_each(
            |(name, level)| {
                let flags = [level, "-w", "-include", "stdio.h", "-fno-builtin-printf", "-Dprintf=report"];
                let ir = workshop.ir(&path(&format!("programs/{name}.c")), &flags)?;
                let report = "define i32 @report(ptr %format, ...) {\n  ret i32 0\n}\n";
                let printed = on_both(
                    workshop,
                    workshop.platform.subtarget(),
                    &[&ir, report].map(|ir| workshop.platform.object(ir)),
                );
                if printed.as_ref().is_ok_and(|it| it == &["ok\n"; 2]) {
                    Ok(())
                } else {
                    Err(format!("{name}: {printed:?}"))
                }
            },
        )
    });
}

/// Each section's name and bytes, and the offset, type and addend of its relocations, with the name of any global symbol.
fn contents(file: &[u8]) -> Vec<String> {
    use object::{ObjectSymbol, RelocationTarget};
    let file = object::File::parse(file).unwrap();
    let is_kept = |kind| {
        !matches!(kind, SectionKind::Metadata | SectionKind::Other | SectionKind::OtherString | SectionKind::Unknown)
    };
    let sections = file.sections().filter(|section| section.size() > 0 && is_kept(section.kind())).map(|section| {
        let relocations = section.relocations().map(|(offset, relocation)| {
            let RelocationTarget::Symbol(symbol) = relocation.target() else { return format!(" {offset}") };
            let symbol = Some(file.symbol_by_index(symbol).unwrap()).filter(|symbol| symbol.is_global());
            format!(
                " {offset}: {:?} {:?}",
                relocation.flags(),
                symbol.map(|it| (it.name().unwrap(), relocation.addend()))
            )
        });
        let (name, bytes) = (section.name().unwrap(), section.data().unwrap());
        format!("{name} {} {bytes:x?}{}", section.size(), relocations.collect::<String>())
    });
    let mut sections: Vec<_> = sections.collect();
    sections.sort();
    sections
}

#[test]
fn a_disassembled_object_assembles_to_the_same_bytes_and_relocations() {
    for platform in running_platforms() {
        for (index, input) in files(&path("inputs"), "ll").iter().enumerate() {
            let options = Options { function_sections: index % 2 == 0, ..platform.options(FileType::Object) };
            let ir = std::fs::read_to_string(input).unwrap();
            // Each target has its own kinds of handler, of memory and of intrinsics.
            if ["\"interrupt\"", "addrspace", "@llvm.aarch64", "@llvm.arm."].iter().any(|it| ir.contains(it)) {
                continue;
            }
            let first = compile(&ir, &options).bytes;
            let disassembly = disassemble(platform.subtarget(), &first).unwrap();
            let context =
                format!("{}, {}:\n{}", platform.name, input.display(), String::from_utf8_lossy(&disassembly.text));
            assert!(
                disassembly.warnings.is_empty() && !context.contains(".inst"),
                "{:?} {context}",
                disassembly.warnings
            );
            let mut object = tdlc_machine::Object::new(platform.subtarget());
            object.assembly = disassembly.text;
            let second = write_elf(&object).unwrap_or_else(|error| panic!("{error}: {context}"));
            assert_eq!(contents(&first), contents(&second), "{context}");
        }
    }
}
