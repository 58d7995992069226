//! Inline assembly in whole programs, text that `tdlc as` reads back, and what objects tell a linker.

use std::path::{Path, PathBuf};
use std::process::Command;

use object::{Object, ObjectSection, ObjectSymbol, SectionFlags, SectionKind, SymbolKind};
use tdlc_codegen::{FileType, Options, Output};
use tdlc_machine::{Files, assemble_file};
use tdlc_snapshots::{A64, Assembler, Linker, M3, RV32, Workshop, files, on_every_platform, path, try_compile};

struct NoFiles;

impl Files for NoFiles {
    fn read(&self, _: &[u8], _: Option<&str>, _: bool) -> Result<(String, Vec<u8>), String> {
        Err("no files".into())
    }
}

fn compile(ir: &str, options: &Options, file_type: FileType) -> Result<Output, String> {
    try_compile(ir, &Options { file_type, ..options.clone() }).map_err(|error| error.render("IR"))
}

fn options(workshop: &Workshop) -> Options {
    Options { triple: None, cpu: None, ..workshop.platform.options(FileType::Object) }
}

/// Each section that is not empty, without the tables of symbols and relocations.
fn contents(bytes: &[u8]) -> Vec<(Vec<u8>, u64, u64, Vec<u8>)> {
    let file = object::File::parse(bytes).unwrap();
    let sections = file.sections().filter(|it| it.size() > 0 && it.kind() != SectionKind::Metadata);
    // Text states the addresses in debug and frame information by labels, since another assembler may choose other sizes.
    let sections =
        sections.filter(|it| !it.name().is_ok_and(|name| name.starts_with(".debug_") || name == ".eh_frame"));
    let mut all: Vec<_> = sections
        .map(|it| (it.name_bytes().unwrap().into(), it.size(), it.align(), it.data().unwrap().into()))
        .collect();
    all.sort();
    all
}

/// Our assembler's object for our text. It is told the triple alone, as the text names the processor.
fn read_back(ir: &str, options: &Options, triple: &str) -> Result<Vec<u8>, String> {
    let text = compile(ir, options, FileType::Assembly)?.bytes;
    let flags = Options { triple: Some(triple.into()), abi: options.abi.clone(), ..Options::default() };
    let subtarget = tdlc_codegen::subtarget_for(tdlc_targets::ALL, &flags, &mut |warning| panic!("{warning}"))?;
    let object =
        assemble_file(subtarget, &text, &NoFiles, &mut |warning| panic!("{}", warning.render("text", "warning")));
    object.map_err(|error| error.render("text", "error"))
}

fn reads_back_alike(ir: &str, options: &Options, triple: &str) -> Result<(), String> {
    let direct = contents(&compile(ir, options, FileType::Object)?.bytes);
    let read = contents(&read_back(ir, options, triple)?);
    match direct.iter().find(|it| !read.contains(it)).or(read.iter().find(|it| !direct.contains(it))) {
        Some((name, ..)) => Err(format!("the section {} differs", name.escape_ascii())),
        None => Ok(()),
    }
}

#[test]
fn what_we_print_we_read_to_the_same_bytes() {
    let sources = [files(&path("programs"), "c"), files(&path("programs"), "cpp")].concat();
    let variants: [&[&str]; 3] = [&["-Oz"], &["-O2", "-ffunction-sections"], &["-Os", "-g", "-funwind-tables"]];
    on_every_platform(|workshop| {
        // Each platform pairs the programs with the variants in its own way.
        let first = workshop.platform.name.bytes().map(usize::from).sum();
        sources.iter().zip(variants.iter().cycle().skip(first)).try_for_each(|(source, flags)| {
            let ir = workshop.ir(source, &[flags, &["-w", "-fno-exceptions", "-fno-rtti"][..]].concat())?;
            let apart = flags.contains(&"-ffunction-sections");
            let options = Options { function_sections: apart, data_sections: apart, ..options(workshop) };
            reads_back_alike(&ir, &options, workshop.platform.triple)
                .map_err(|failure| format!("{} {flags:?}: {failure}", source.display()))
        })
    });
}

#[test]
fn every_target_reads_what_it_prints() {
    let names = ["arithmetic", "addressing", "calls", "loop", "passes/outline", "sections", "passes/shared-bases"];
    for target in tdlc_targets::ALL {
        // One has a variable that is too large for the small CPUs.
        for name in names.into_iter().filter(|&name| target.word_bits >= 32 || name != "sections") {
            let (ir, options) = (tdlc_snapshots::input(name), Options::default());
            let compile = |file_type| {
                let options = Options { file_type, ..options.clone() };
                tdlc_codegen::compile(ir.as_bytes(), &[target], &options, &mut drop).unwrap_or_else(|it| panic!("{it}"))
            };
            let text = compile(FileType::Assembly);
            let read = assemble_file(text.subtarget, &text.bytes, &NoFiles, &mut drop).unwrap();
            assert_eq!(contents(&read), contents(&compile(FileType::Object).bytes), "{}: {name}", target.name);
        }
    }
}

#[test]
fn inline_assembly_runs_from_an_object_and_from_text() {
    on_every_platform(|workshop| {
        let passes = |linker, object: PathBuf| match workshop.run(&workshop.link(linker, &[object])?)? {
            printed if printed == "ok\n" => Ok(()),
            printed => Err(printed),
        };
        let ir = |level| workshop.ir(&path("firmware/inline.c"), &[level, "-w"]);
        let (optimised, options) = (ir("-O2")?, options(workshop));
        let plain = Options { optimise: false, ..options.clone() };
        passes(Linker::Lld, workshop.write("o", compile(&ir("-O0")?, &plain, FileType::Object)?.bytes))?;
        passes(Linker::Gnu, workshop.write("o", compile(&optimised, &options, FileType::Object)?.bytes))?;
        passes(Linker::Lld, workshop.write("o", read_back(&optimised, &options, workshop.platform.triple)?))?;
        let text = compile(&optimised, &options, FileType::Assembly)?.bytes;
        passes(Linker::Lld, workshop.assemble(Assembler::Clang, &text)?)
    });
}

#[test]
fn a_mistake_in_module_assembly_has_its_place() {
    let ir = "\nmodule asm \"nop\"\nmodule asm \"nop\\0Anop\"\nmodule asm \"frobnicate\"\nmodule asm \"nop\"\n";
    let error = try_compile(ir, &M3.options(FileType::Object)).unwrap_err();
    assert_eq!(error.place, Some((4, 1)));
    assert!(error.message.contains("line 4 of the assembly: `frobnicate`"), "{error}");
}

#[test]
fn any_name_comes_through_text_and_object() {
    let names = ["a b", "quote\"d", "back\\slash", "two\nlines; .error # @ //", "cr\rlf", "é→", "1", "r0", "a0", "x0"];
    let escaped = |name: &str| name.bytes().map(|byte| format!("\\{byte:02X}")).collect::<String>();
    let functions = names.map(escaped).map(|name| {
        format!(
            "@\"{name}.data\" = global ptr @\"{name}\"\n\
             define ptr @\"{name}\"() nounwind {{\n  call void @\"{name}.outside\"()\n  ret ptr @\"{name}.data\"\n}}\n\
             declare void @\"{name}.outside\"()\n"
        )
    });
    let mut expected: Vec<String> =
        names.iter().flat_map(|it| ["", ".data", ".outside"].map(|end| format!("{it}{end}"))).collect();
    expected.sort();
    on_every_platform(|workshop| {
        let (ir, options) = (functions.concat(), workshop.platform.options(FileType::Object));
        let options = Options { function_sections: true, ..options };
        reads_back_alike(&ir, &options, workshop.platform.triple)?;
        let text = compile(&ir, &options, FileType::Assembly)?.bytes;
        let mut objects =
            vec![compile(&ir, &options, FileType::Object)?.bytes, read_back(&ir, &options, workshop.platform.triple)?];
        // There, LLVM's assembler takes no quoted name in a call, and GNU's none with a quote in an operand.
        if workshop.platform != RV32 {
            objects.push(std::fs::read(workshop.assemble(Assembler::Clang, &text)?).unwrap());
        }
        for bytes in objects {
            let file = object::File::parse(&*bytes).unwrap();
            let mut found: Vec<_> = file.symbols().filter(|it| it.is_global()).map(|it| it.name().unwrap()).collect();
            found.sort();
            assert_eq!(found, expected);
        }
        Ok(())
    });
}

/// Code in RAM is out of a call's reach of the rest.
const SCRIPT: &str = "ENTRY(start) SECTIONS {
  .vectors 0x1000 : { KEEP(*(.vectors)) }
  .text : { *(.text*) *(.rodata*) }
  .init_array : { KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*))) KEEP(*(.init_array)) }
  .ramfunc 0x20000000 : { *(.ramfunc) }
  .data : { *(.data*) *(.noinit) }
  .bss : { *(.bss*) }
}";

fn link(workshop: &Workshop, linker: Linker, objects: [&Path; 2]) -> Result<Vec<u8>, String> {
    let (program, platform) = (workshop.write("elf", ""), workshop.platform);
    let mut command =
        Command::new(if linker == Linker::Lld { "ld.lld-22".into() } else { format!("{}-ld", platform.gnu) });
    command
        .args((platform == RV32).then_some("-melf32lriscv"))
        .args(["--gc-sections", "--unresolved-symbols=ignore-all"]);
    workshop.output(command.arg("-T").arg(workshop.write("ld", SCRIPT)).args(objects).arg("-o").arg(&program))?;
    Ok(std::fs::read(program).unwrap())
}

fn check_object(bytes: &[u8], code_bit: u64) {
    let file = object::File::parse(bytes).unwrap();
    let symbol = |name| file.symbol_by_name(name).unwrap_or_else(|| panic!("no symbol {name}"));
    for name in ["fallback", "weak_handler", "other_name", "in_flash", "in_ram"] {
        assert_eq!((symbol(name).kind(), symbol(name).address() & 1), (SymbolKind::Text, code_bit), "{name}");
        assert!(symbol(name).size() > 0 && symbol(name).is_weak() == (name == "weak_handler"), "{name}");
    }
    assert_eq!(["zeros", "only_compiled"].map(|name| symbol(name).size()), [12, 4]);
    const WRITE: u64 = 1;
    const ALLOCATE: u64 = 2;
    const EXECUTE: u64 = 4;
    const RETAIN: u64 = 0x20_0000;
    for (name, wanted) in [
        (".vectors", ALLOCATE),
        (".ramfunc", ALLOCATE | EXECUTE),
        (".noinit", ALLOCATE | WRITE),
        (".bss.named", ALLOCATE | WRITE),
        (".data.retained", ALLOCATE | WRITE | RETAIN),
        (".data.only_compiled", ALLOCATE | WRITE),
    ] {
        let section = file.section_by_name(name).unwrap_or_else(|| panic!("no section {name}"));
        assert!(matches!(section.flags(), SectionFlags::Elf { sh_flags, .. } if sh_flags.0 == wanted), "{name}");
        assert_eq!(section.kind() == SectionKind::UninitializedData, name == ".bss.named");
    }
    assert!(file.section_by_name(".ramfunc").unwrap().relocations().count() > 0);
    assert!(file.symbols().any(|it| it.name().is_ok_and(|name| name.starts_with('$'))), "no mapping symbol");
}

fn check_program(bytes: &[u8], needs_veneer: bool) {
    let file = object::File::parse(bytes).unwrap();
    let address = |name| file.symbol_by_name(name).map(|it| it.address());
    let words = |name| {
        let words = file.section_by_name(name).unwrap().data().unwrap().chunks(if file.is_64() { 8 } else { 4 });
        words.map(|word| Some(word.iter().rev().fold(0, |all, &byte| all << 8 | u64::from(byte)))).collect::<Vec<_>>()
    };
    assert_eq!(words(".vectors"), ["start", "replacement", "fallback"].map(address));
    assert_eq!(words(".init_array"), ["first", "second", "last"].map(address));
    assert!(["retained", "wanted", "also_wanted"].iter().all(|name| address(name).is_some()));
    assert_eq!(["only_compiled", "unwanted", "dropped"].map(address), [None; 3]);
    let is_veneer = |name: &str| name.contains("veneer") || name.contains("Thunk");
    assert!(!needs_veneer || file.symbols().any(|it| it.name().is_ok_and(is_veneer)), "no veneer");
}

#[test]
fn objects_tell_both_linkers_all_that_firmware_needs() {
    on_every_platform(|workshop| {
        let platform = workshop.platform;
        let ir = workshop.ir(&path("firmware/objects.c"), &["-O2", "-w"])?;
        let options = Options { function_sections: true, data_sections: true, ..options(workshop) };
        let ours = workshop.write("o", compile(&ir, &options, FileType::Object)?.bytes);
        let by_gnu = workshop.assemble(Assembler::Gnu, &compile(&ir, &options, FileType::Assembly)?.bytes)?;
        // Another compiler's object, whose flags and attributes ours must agree with.
        let strong = "float replacement(float x) { return x; }\n\
                      float weak_handler(float) __attribute__((alias(\"replacement\")));";
        let other = workshop.reference_object(&workshop.write("c", strong), &[])?;
        for object in [ours, by_gnu] {
            check_object(&std::fs::read(&object).unwrap(), (platform != RV32 && platform != A64).into());
            for linker in [Linker::Lld, Linker::Gnu] {
                check_program(&link(workshop, linker, [&object, &other])?, platform != RV32);
            }
        }
        Ok(())
    });
}
