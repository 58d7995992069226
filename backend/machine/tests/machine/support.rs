//! Processors to test on, and ways to run other tools and read what they write.

use object::read::elf::{ElfFile32, ElfFile64};
use object::{Endianness, Object as _, ObjectSection};
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use tdl_tables::{Features, Subtarget};
use tdlc_machine::*;

#[derive(Clone, Copy, Debug)]
pub struct Processor {
    pub triple: &'static str,
    pub cpu: &'static str,
    /// For LLVM; the description need not know them all.
    pub features: &'static str,
}

const fn processor(triple: &'static str, cpu: &'static str, features: &'static str) -> Processor {
    Processor { triple, cpu, features }
}

pub const M0: Processor = processor("thumbv6m-none-eabi", "cortex-m0", "");
pub const EXECUTE_ONLY: Processor = processor("thumbv6m-none-eabi", "cortex-m0", "+execute-only");
pub const M23: Processor = processor("thumbv8m.base-none-eabi", "cortex-m23", "");
pub const M3: Processor = processor("thumbv7m-none-eabi", "cortex-m3", "");
pub const M7: Processor = processor("thumbv7em-none-eabihf", "cortex-m7", "");
pub const M33: Processor = processor("thumbv8m.main-none-eabihf", "cortex-m33", "");
pub const M85: Processor =
    processor("thumbv8.1m.main-none-eabihf", "cortex-m85", "+fp-armv8d16,+fullfp16,+mve,+pacbti");
pub const FLOAT_AS_COPROCESSOR: Processor = processor("thumbv7m-none-eabi", "cortex-m3", "+float-as-coprocessor");
pub const MIPS: Processor = processor("mipsel-none-elf", "mips32r2", "");
pub const RV32: Processor = processor("riscv32-none-elf", "generic-rv32", "+m,+a,+zicsr,+zifencei,+code-model-medium");
pub const RV32C: Processor = processor("riscv32-none-elf", "generic-rv32", "+m,+a,+c,+zicsr,+zifencei");
pub const RV32_RELAXED: Processor = processor("riscv32-none-elf", "generic-rv32", "+m,+a,+c,+relax");
pub const A53: Processor = processor("aarch64-none-elf", "generic", "+fix-cortex-a53-835769");
pub const A64_SHARED: Processor = processor("aarch64-linux-gnu", "generic", "+relocation-model-pic,+dynamic-loader");
pub const A64: Processor = processor("aarch64-none-elf", "generic", "+el2vmsa,+el3,+v8.5a,+fullfp16,+jsconv");

impl Processor {
    pub fn subtarget(self) -> Subtarget {
        let mut targets = tdlc_targets::ALL.iter().copied();
        let found = targets.find_map(|target| Some((target, target.for_triple(self.triple)?.1)));
        let (target, features) = found.unwrap_or_else(|| panic!("no target serves {}", self.triple));
        let cpu = target.cpus.iter().find(|cpu| cpu.name == self.cpu).unwrap_or_else(|| panic!("no CPU {}", self.cpu));
        let named = self.features.split_terminator(',');
        let features = named.fold(Features(features.0 | cpu.features.0), |features, name| {
            target.with_feature(features, &name[1..], name.starts_with('+')).unwrap_or(features)
        });
        Subtarget { target, cpu: cpu.name, features }
    }

    /// The object that LLVM makes of a text, or its complaints.
    pub fn llvm_mc(self, text: &[u8]) -> Result<Vec<u8>, String> {
        let flags =
            [format!("-triple={}", self.triple), format!("-mcpu={}", self.cpu), format!("-mattr={}", self.features)];
        run("llvm-mc-22", &[&flags[0], &flags[1], &flags[2], "-filetype=obj"], text)
    }
}

/// Says so, even if the test's output is captured, when a tool is missing.
pub fn installed(tools: &[&str]) -> bool {
    let missing = tools.iter().find(|tool| Command::new(tool).arg("--version").output().is_err());
    missing.inspect(|tool| _ = writeln!(std::io::stderr(), "left out a comparison: {tool} is not installed")).is_none()
}

fn temporary(contents: &[u8]) -> PathBuf {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let name = format!("machine-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
    let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
    std::fs::write(&path, contents).unwrap();
    path
}

pub fn exit_status(emulator: &str, program: &[u8]) -> usize {
    let path = temporary(program);
    std::fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let status = Command::new("timeout").args(["20", emulator]).arg(&path).status().unwrap();
    _ = std::fs::remove_file(path);
    status.code().expect("the program ends by itself") as usize
}

/// Runs `tool ARGUMENTS INPUT -o OUTPUT`.
pub fn run(tool: &str, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>, String> {
    let from = temporary(input);
    let to = from.with_extension("out");
    let output = Command::new(tool).args(arguments).arg(&from).arg("-o").arg(&to).output().unwrap();
    let result = std::fs::read(&to).ok().filter(|_| output.status.success());
    _ = (std::fs::remove_file(from), std::fs::remove_file(to));
    result.ok_or_else(|| String::from_utf8_lossy(&output.stderr).into())
}

/// What a tool prints for a text, and what it says of it, even if it fails.
pub fn talk(tool: &str, arguments: &[&str], input: Vec<u8>) -> (String, String) {
    let mut command = Command::new(tool);
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut pipe = child.stdin.take().unwrap();
    std::thread::spawn(move || pipe.write_all(&input));
    let output = child.wait_with_output().unwrap();
    assert!(output.status.code().is_some(), "{tool} {arguments:?} crashed");
    (String::from_utf8_lossy(&output.stdout).into(), String::from_utf8_lossy(&output.stderr).into())
}

/// A section's contents; empty if there is no such section.
pub fn section(file: &[u8], name: &str) -> Vec<u8> {
    let data = match ElfFile32::<Endianness>::parse(file) {
        Ok(file) => file.section_by_name(name).map(|section| section.data().unwrap()),
        Err(_) => ElfFile64::<Endianness>::parse(file).unwrap().section_by_name(name).map(|it| it.data().unwrap()),
    };
    data.unwrap_or_default().to_vec()
}

/// The code and data of a program that is linked from one object, so that relocations count by their effect.
pub fn linked(object: &[u8]) -> Vec<Vec<u8>> {
    let flags = ["-e0", "-Ttext=0x100000", "-Tdata=0x800000", "--section-start=.rodata=0x700000", "--image-base=0"];
    let program = run("ld.lld-22", &flags, object).unwrap_or_else(|errors| panic!("{errors}"));
    [".text", ".rodata", ".data", ".init_array", ".tdata", ".other"].map(|name| section(&program, name)).to_vec()
}

pub fn assert_same(ours: &[Vec<u8>], theirs: &[Vec<u8>], what: &str) {
    for (number, (ours, theirs)) in ours.iter().zip(theirs).enumerate().filter(|(_, (ours, theirs))| ours != theirs) {
        let at = ours.iter().zip(theirs).take_while(|(ours, theirs)| ours == theirs).count();
        let [ours, theirs] = [ours, theirs].map(|bytes| &bytes[at & !3..bytes.len().min(at + 12)]);
        assert_eq!(ours, theirs, "{what}: section {number} differs at {at:#x}");
    }
}

pub fn function_symbol(name: &str) -> Symbol {
    Symbol { name: name.as_bytes().into(), kind: SymbolKind::Function, ..Symbol::default() }
}

/// A module with a function `fN`, which is symbol N, for each code.
pub fn module(forms: &Forms, functions: &[Code], output: Output) -> Object {
    let mut object = Object::new(forms.subtarget);
    let text = object.section(Section::by_name(b".text").unwrap());
    for (index, code) in functions.iter().enumerate() {
        let symbol = object.add_symbol(function_symbol(&format!("fn{index}")));
        object.add_function(text, symbol, 1, lay_out(forms, code, output).unwrap());
    }
    object
}

pub fn assembly_item(text: &str) -> Item {
    Item::Assembly { text: text.as_bytes().into(), source: 7 }
}

pub fn inline(forms: &Forms, text: &str) -> Result<LaidOut, LayoutError> {
    lay_out(forms, &Code { items: vec![assembly_item(text)], ..Code::default() }, Output::Object)
}

/// Our object for a whole file of assembly.
pub fn assemble(subtarget: Subtarget, text: &[u8]) -> Result<Vec<u8>, ObjectError> {
    let mut object = Object::new(subtarget);
    object.assembly = text.to_vec();
    write_elf(&object)
}
