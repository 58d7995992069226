//! Our own C and C++ programs: compiled, linked and run, and assembled by other assemblers.

use std::path::{Path, PathBuf};
use std::process::Command;

use tdlc_codegen::{FileType, Options};
use tdlc_snapshots::{Assembler, Linker, Workshop, files, on_every_running_platform, path, try_compile};

/// One way to compile one program.
struct Case<'a> {
    workshop: &'a Workshop,
    ir: String,
    options: Options,
}

impl Case<'_> {
    fn compile(&self, file_type: FileType) -> Result<Vec<u8>, String> {
        let compiled = try_compile(&self.ir, &Options { file_type, ..self.options.clone() });
        compiled.map(|output| output.bytes).map_err(|error| error.render("IR"))
    }

    fn object(&self) -> Result<PathBuf, String> {
        Ok(self.workshop.write("o", self.compile(FileType::Object)?))
    }

    fn passes(&self) -> Result<(), String> {
        let object = [self.object()?];
        [Linker::Lld, Linker::Gnu].into_iter().try_for_each(|linker| {
            let printed = self.workshop.link(linker, &object).and_then(|program| self.workshop.run(&program));
            match printed.as_deref() {
                Ok("ok\n") => Ok(()),
                _ => Err(format!("linked by {linker:?}: {}", printed.unwrap_or_else(|failure| failure))),
            }
        })
    }

    /// The contents of a program's sections. Linking settles what assemblers may either resolve or relocate.
    fn image(&self, object: PathBuf) -> Result<String, String> {
        let program = self.workshop.link(Linker::Lld, &[object])?;
        let sections = [".text", ".rodata", ".data", ".init_array"].map(|name| format!("--section={name}"));
        let dump = self.workshop.output(Command::new("llvm-objdump-22").arg("-s").args(sections).arg(program))?;
        Ok(dump[dump.find("Contents").ok_or("the program is empty")?..].to_owned())
    }

    fn assembles_alike(&self, assembler: Assembler) -> Result<(), String> {
        let ours = self.image(self.object()?)?;
        let theirs = self.image(self.workshop.assemble(assembler, &self.compile(FileType::Assembly)?)?)?;
        // GNU as pads the end of Thumb code to its alignment, where we leave that to the linker's filler.
        let is_padded = |ours: &str, theirs: &str| {
            let hex = |line: &str| line.split("  ").next().unwrap_or_default().to_owned();
            ["c046", "00bf"].iter().any(|nop| hex(ours).replace("d4d4", nop) == hex(theirs))
        };
        match ours.lines().zip(theirs.lines()).find(|(ours, theirs)| ours != theirs && !is_padded(ours, theirs)) {
            Some((ours, theirs)) => Err(format!("our object has\n{ours}\nbut our text assembles to\n{theirs}")),
            None if ours.len() != theirs.len() => Err("the programs differ in length".into()),
            None => Ok(()),
        }
    }
}

fn case<'a>(workshop: &'a Workshop, source: &Path, flags: &[&str]) -> Result<Case<'a>, String> {
    let language = ["-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics", "-w"];
    let mut options = workshop.platform.options(FileType::Object);
    (options.triple, options.cpu) = (None, None);
    options.optimise = !flags.contains(&"-O0");
    options.function_sections = flags.contains(&"-ffunction-sections");
    options.data_sections = flags.contains(&"-fdata-sections");
    Ok(Case { workshop, ir: workshop.ir(source, &[flags, &language].concat())?, options })
}

fn on_every_program(flags: &[&str], check: impl Fn(&Case, &Path) -> Result<(), String>) {
    let sources = [files(&path("programs"), "c"), files(&path("programs"), "cpp")].concat();
    assert!(!sources.is_empty());
    on_every_running_platform(|workshop| {
        let failure = |source: &PathBuf| {
            let failure = case(workshop, source, flags).and_then(|case| check(&case, source)).err()?;
            Some(format!("{}: {failure}", source.file_name()?.display()))
        };
        let failures: Vec<String> = sources.iter().filter_map(failure).collect();
        if failures.is_empty() { Ok(()) } else { Err(failures.join("\n")) }
    });
}

#[test]
fn run_unoptimised() {
    on_every_program(&["-O0"], |case, _| case.passes());
}

#[test]
fn run_optimised_for_speed() {
    on_every_program(&["-O2", "-fomit-frame-pointer"], |case, _| case.passes());
}

#[test]
fn run_optimised_for_size() {
    on_every_program(&["-Oz", "-fomit-frame-pointer"], |case, _| case.passes());
}

#[test]
fn run_with_separate_sections_and_frame_pointers() {
    let flags = ["-Os", "-ffunction-sections", "-fdata-sections", "-fno-omit-frame-pointer"];
    on_every_program(&flags, |case, _| case.passes());
}

#[test]
fn clang_assembles_our_text_to_the_bytes_of_our_object() {
    on_every_program(&["-Oz"], |case, _| case.assembles_alike(Assembler::Clang));
}

#[test]
fn gnu_as_assembles_our_text_to_the_bytes_of_our_object() {
    // On the further platforms it pads otherwise, which moves addresses.
    let is_compared = |case: &Case| tdlc_snapshots::platforms().contains(&case.workshop.platform);
    on_every_program(&["-Oz"], |case, _| if is_compared(case) { case.assembles_alike(Assembler::Gnu) } else { Ok(()) });
}

#[test]
fn debug_metadata_changes_no_code() {
    on_every_program(&["-Oz"], |plain, source| {
        let debug = case(plain.workshop, source, &["-Oz", "-g"])?;
        let same = plain.image(plain.object()?)? == debug.image(debug.object()?)?;
        if same { Ok(()) } else { Err("-g changes the program".into()) }
    });
}
