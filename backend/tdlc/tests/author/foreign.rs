//! `tdlc link` with what other tools make: archives, their relocations, unwind tables and ABIs.

use std::fs;

use object::{Object, ObjectSection};

use super::runtime::{TUTOR, sixteen_bits};
use super::{Folder, has, said};

impl Folder {
    /// What another program prints. It must succeed.
    pub fn tool(&self, line: &str) -> String {
        let mut words = line.split_whitespace();
        let (status, text) = said(self.command(words.next().unwrap()).args(words).output().unwrap());
        assert_eq!(status, Some(0), "{line}: {text}");
        text
    }

    fn clang(&self, name: &str, flags: &str, source: &str) {
        self.write(name, source);
        self.tool(&format!("clang-22 -w -ffreestanding -O1 -c {name} --target={flags}"));
    }

    fn section(&self, name: &str) -> Option<Vec<u8>> {
        let bytes = fs::read(self.path("a.out")).unwrap();
        object::File::parse(&*bytes).unwrap().section_by_name(name).map(|section| section.data().unwrap().into())
    }

    pub fn exits_with(&self, status: i32, words: &str) {
        assert_eq!(self.run(&format!("run --step-limit=1000000 {words}")), (Some(status), String::new()), "{words}");
    }
}

#[test]
fn libraries_give_what_is_needed_in_any_order() {
    if !has("llvm-ar-22") {
        return;
    }
    let folder = Folder::new();
    let calls = |name: &str, callee: &str| {
        format!("declare i32 @{callee}()\ndefine i32 @{name}() {{\n%r = call i32 @{callee}()\nret i32 %r\n}}\n")
    };
    let weak = "declare extern_weak i32 @unasked()\n\
                define i32 @last() {\n%has = icmp ne ptr @unasked, null\n%r = select i1 %has, i32 1, i32 42\nret i32 %r\n}\n";
    for (name, ir) in [
        ("main", calls("main", "first")),
        ("first", calls("first", "second")),
        ("second", calls("second", "last")),
        ("last", weak.into()),
        ("own", "define i32 @second() { ret i32 7 }".into()),
        ("unasked", "define i32 @unasked() { ret i32 0 }".into()),
    ] {
        folder.write("a.ll", &ir);
        folder.succeeds(&format!("a.ll --target-file=tutor -filetype=obj -o {name}.o"));
    }
    for (flags, archive) in
        [("rcs", "libone.a first.o last.o unasked.o"), ("rcsT", "libthin.a second.o"), ("rcS", "libbare.a main.o")]
    {
        folder.tool(&format!("llvm-ar-22 {flags} {archive}"));
    }
    folder.exits_with(42, "libthin.a libone.a main.o");
    folder.exits_with(42, "-L. --start-group -lone -l thin -l:libbare.a --end-group");
    folder.exits_with(7, "main.o libone.a libthin.a own.o");
    folder.exits_with(1, "main.o --whole-archive libone.a --no-whole-archive libthin.a libbare.a");
    assert!(folder.fails("link main.o libone.a").contains("`second`, which `first` in libone.a(first.o) refers to"));
    assert!(folder.fails("link main.o -L . -lnone").contains("cannot find `libnone.a`"));
}

const USER: &str = "
extern int absent[] __attribute__((weak)), small;
extern _Thread_local int theirs;
static _Thread_local char mine[3] = {1, 2, 3};
void hook(void) __attribute__((weak));
int unused(int x) { return x ? theirs : small; }
int main(void) {
  if (hook) hook();
  mine[small] += 10;
  return (absent != 0) * 100 + theirs + mine[1];
}";

#[test]
fn the_relocations_of_static_code_link_in_every_code_model() {
    if !has("clang-22") {
        return;
    }
    let folder = Folder::new();
    for (flags, linking) in [
        ("thumbv6m-none-eabi -mexecute-only -D_Thread_local=", ""),
        ("thumbv7m-none-eabi -fPIE", ""),
        ("thumbv7m-none-eabi -fropi", ""),
        ("aarch64-none-elf -mcmodel=tiny", ""),
        ("aarch64-none-elf -fPIE -mtls-size=32", ""),
        ("aarch64-none-elf -mcmodel=large -ftls-model=local-exec", "--data-address=0x123400000000"),
        ("riscv32-none-elf -fPIE", ""),
        ("riscv64-none-elf -mcmodel=medany", "--code-address=0x80000000"),
        ("mipsel-none-elf -msoft-float -mno-abicalls -fno-pic", ""),
    ] {
        let flags = format!("{flags} -g -ffunction-sections -funwind-tables");
        folder.clang("a.c", &flags, USER);
        folder.clang("b.c", &flags, "int small = 1; _Thread_local int theirs = 30;");
        // Start-up code reaches its data as small code does.
        let start = if linking.contains("data") { "--entry=main --no-runtime" } else { "" };
        folder.succeeds(&format!("link a.o b.o {linking} {start}"));
        if start.is_empty() {
            folder.exits_with(42, "a.out");
        }
        let tables = folder.tool("llvm-readelf-22 --unwind a.out");
        let entries = tables.matches("] FDE ").count() + tables.matches("Model: Compact").count();
        assert_eq!(entries, 1, "{flags}: {tables}");
        let lines = folder.tool("llvm-dwarfdump-22 --verify a.out");
        assert!(lines.contains("No errors"), "{flags}: {lines}");
    }
}

#[test]
fn distances_in_data_are_set_and_subtracted() {
    if !has("clang-22") {
        return;
    }
    let folder = Folder::new();
    let pair = |set, sub, datum| format!(".reloc ., R_RISCV_{set}, end\n.reloc ., R_RISCV_{sub}, _start\n{datum}\n");
    let pairs = [pair("SET6", "SUB6", ".byte 0x40"), pair("SET16", "SUB16", ".half 0")].concat();
    let text = |datum| {
        let leb128 = pair("SET_ULEB128", "SUB_ULEB128", datum);
        format!(".globl _start\n_start: la a0, data\n.zero 130\nend:\n.section .rodata\ndata:\n{pairs}{leb128}")
    };
    folder.clang("a.s", "riscv64", &text(".byte 0x80, 0x80, 0"));
    folder.succeeds("link a.o --code-address=0x80000000");
    assert_eq!(folder.section(".rodata").unwrap(), [0x40 + 138 % 64, 138, 0, 0x8a, 0x81, 0]);
    folder.clang("a.s", "riscv64", &text(".byte 0"));
    assert!(folder.fails("link a.o").contains("138 does not fit in 1 bytes of LEB128"));
}

#[test]
fn an_absent_symbol_is_what_each_abi_says() {
    let folder = Folder::new();
    for (flags, text) in [
        ("-mtriple=thumbv7m-none-eabi", ".thumb_func\nmain: push {r4, lr}\nbl absent\nmovs r0, #42\npop {r4, pc}"),
        ("-mtriple=aarch64", "main: mov x1, x30\nbl absent\nmov w0, #42\nret x1"),
        (
            "-mtriple=riscv64 --code-address=0x100000000",
            "main: auipc a0, %pcrel_hi(absent + 42)\naddi a0, a0, %pcrel_lo(main)\nret",
        ),
    ] {
        folder.write("a.s", &format!(".weak absent\n.globl main\n{text}\n"));
        folder.exits_with(42, &format!("a.s {flags}"));
    }
    folder.write("a.s", ".globl _start\n_start: auipc a0, %pcrel_hi(far)\n");
    assert!(folder.fails("link a.s -mtriple=riscv64 --defsym=far=0x100000000").contains("overflows"));
}

#[test]
fn the_unwind_index_is_sorted_and_covers_all_code() {
    if !has("clang-22") {
        return;
    }
    let folder = Folder::new();
    let source = "int leaf(int);\n__attribute__((section(\".late\"), noinline)) int late(int x) { return leaf(x) + 1; }\n\
                  int main(void) { volatile int room[9] = {40}; return late(room[0]) + 1; }";
    folder.clang("b.c", "thumbv7m-none-eabi", "int leaf(int x) { return x; }");
    for (flags, linking, can_unwind) in [
        ("-funwind-tables", "", &[false, true, false, true, false][..]),
        ("-funwind-tables", "--strip-unwind", &[]),
        ("", "", &[]),
    ] {
        folder.clang("a.c", &format!("thumbv7m-none-eabi -ffunction-sections {flags}"), source);
        folder.succeeds(&format!("link a.o b.o {linking}"));
        let index = folder.section(".ARM.exidx").unwrap_or_default();
        let words: Vec<_> = index.as_chunks().0.iter().map(|&word| i32::from_le_bytes(word)).collect();
        assert!((0..).step_by(8).zip(words.iter().step_by(2)).map(|(at, word)| at + (word << 1 >> 1)).is_sorted());
        assert_eq!(Vec::from_iter(words.chunks(2).map(|entry| entry[1] != 1)), can_unwind, "{flags} {linking}");
        folder.exits_with(42, "a.out");
    }
}

#[test]
fn objects_whose_abis_do_not_mix_are_refused() {
    if !has("clang-22") {
        return;
    }
    let folder = Folder::new();
    for (triple, one, other, complaint) in [
        ("thumbv7em-none-eabi -mcpu=cortex-m4", "-mfloat-abi=softfp", "-mfloat-abi=hard", "in VFP registers"),
        ("arm-none-eabi", "-mcpu=cortex-m3", "-mcpu=cortex-a9 -mfloat-abi=soft", "with Arm instructions"),
        ("riscv32 -march=rv32if", "-mabi=ilp32", "-mabi=ilp32f", "in float registers"),
        ("riscv32", "-mabi=ilp32", "-march=rv32e -mabi=ilp32e", "the embedded ABI"),
        ("mipsel -fno-pic", "-msoft-float", "-mhard-float", "in float registers"),
    ] {
        folder.clang("a.c", &format!("{triple} {one}"), "int f(void); int main(void) { return f(); }");
        folder.clang("b.c", &format!("{triple} {other}"), "int f(void) { return 0; }");
        let report = folder.fails("link a.o b.o");
        assert!(report.contains("b.o: it ") && report.contains(complaint), "{other}: {report}");
    }
    // Assembly serves either convention, and the runtime follows the compiled code.
    let hard = "thumbv7em-none-eabihf -mcpu=cortex-m4";
    folder.clang("a.s", hard, ".globl f\n.thumb_func\nf: movs r0, #42\nbx lr");
    folder.clang("b.c", hard, "int f(void); int main(void) { return f(); }");
    folder.exits_with(42, "a.o b.o");
}

#[test]
fn picolibc_and_libgcc_serve_a_program() {
    let folder = Folder::new();
    folder.write("a.c", include_str!("picolibc.c"));
    for (triple, flags) in [
        ("arm-none-eabi", "-mthumb -mcpu=cortex-m0"),
        ("riscv64-unknown-elf", "-march=rv32imac -mabi=ilp32"),
        ("aarch64-linux-gnu", ""),
    ] {
        let (gcc, root) = (format!("{triple}-gcc"), format!("/usr/lib/picolibc/{triple}"));
        if !has(&gcc) || !std::path::Path::new(&root).exists() {
            continue;
        }
        folder.tool(&format!("{gcc} {flags} -isystem {root}/include -O1 -c a.c"));
        let [variant, libgcc] =
            ["multi-directory", "libgcc-file-name"].map(|what| folder.tool(&format!("{gcc} {flags} -print-{what}")));
        let ran =
            folder.run(&format!("run a.o -L{root}/lib/{variant} -lc {libgcc} --strip-debug --step-limit=1000000"));
        assert_eq!(ran, (Some(0), "1 3 1 1234567895\n".into()), "{triple}");
    }
}

#[test]
fn a_relocation_that_fits_several_places_fills_the_right_one_or_is_refused() {
    let folder = Folder::new();
    let description = |operands: &str, syntax: &str, bits: &str| {
        format!(
            "{TUTOR}\ndef R_SHORT : Relocation<9>;\ndef Short : UImm<16> {{ relocations = [R_SHORT]; }}\n\
             def Whole : UImm<32> {{ relocations = [R_TUTOR_32]; }}\n\
             def Extra : Instruction<{operands}> {{ meaning {{ opaque; }} form \"{syntax}\" = {bits}; }}\n"
        )
    };
    let code = |text: &str| {
        folder.write("a.s", &format!(".globl _start\n_start: {text}\n"));
        let (status, said) = folder.run("link a.s --target-file=t.tdl --defsym=x=0x1234");
        if status == Some(0) { Ok(folder.section(".text").unwrap()) } else { Err(said) }
    };
    folder.write("t.tdl", &description("Short a, Short b", "two {a}, {b}", "0xffff ++ a ++ b"));
    assert_eq!([code("two x, 7"), code("two 7, x")], [code("two 0x1234, 7"), code("two 7, 0x1234")]);
    assert!(code("two 0, x").unwrap_err().contains("fits more than one operand"));
    folder.write("t.tdl", &description("Whole a", "one {a}", "0x0000 ++ a"));
    assert_eq!(code("one x\n.word x\n.word 0"), code("one 0x1234\n.word 0x1234\n.word 0"));
}

#[test]
fn atomics_mask_interrupts_or_a_program_with_handlers_is_refused() {
    let folder = Folder::new();
    let ir = |attribute: &str| {
        format!(
            "@n = global i64 40\n@vectors = constant ptr @handler, section \".vectors\"\n\
             define void @handler() {attribute} {{ ret void }}\n\
             define i32 @main() {{\natomicrmw add ptr @n, i64 2 seq_cst\n%n = load atomic i64, ptr @n seq_cst, align 8\n\
             %r = trunc i64 %n to i32\nret i32 %r\n}}\n"
        )
    };
    for (flags, attribute, masks) in [
        ("-mtriple=thumbv6m-none-eabi", "", "cpsid"),
        ("-mtriple=riscv32", "\"interrupt\"=\"machine\"", "mstatus"),
        ("-mtriple=riscv32", "\"interrupt\"=\"supervisor\"", "sstatus"),
        ("-mtriple=mipsel", "", "mtc0"),
    ] {
        folder.write("a.ll", &ir(attribute));
        assert_eq!(folder.succeeds(&format!("link a.ll {flags}")), "");
        assert!(folder.succeeds("dis a.out").contains(masks), "{flags} {attribute}");
        folder.exits_with(42, "a.out");
    }
    let report = folder.fails("link a.ll --target-file=tutor");
    assert!(report.contains("an interrupt handler, `handler` in a.ll") && report.contains("__atomic_"), "{report}");
}

#[test]
fn the_runtime_prints_allocates_and_computes_as_the_hosts_library_does() {
    if !has("clang-22") {
        return;
    }
    let folder = Folder::new();
    let rounds = std::env::var("TDLC_ROUNDS").unwrap_or("60".into());
    let clang = format!("clang-22 -w -O1 -fno-builtin -DROUNDS={rounds} a.c");
    folder.write("a.c", include_str!("library.c"));
    folder.write("sixteen.tdl", &sixteen_bits());
    folder.tool(&format!("{clang} -o host"));
    let expected = said(folder.command(folder.path("host").to_str().unwrap()).output().unwrap());
    for (triple, flags) in [
        ("thumbv6m-none-eabi -c", "a.o"),
        ("thumbv7em-none-eabihf -c", "a.o"),
        ("aarch64-none-elf -fno-vectorize -S -emit-llvm", "a.ll"),
        ("riscv64-none-elf -march=rv64gc -c", "a.o"),
        ("mipsel-none-elf -msoft-float -fno-pic -c", "a.o"),
        ("riscv32 -S -emit-llvm", "a.ll --target-file=tutor"),
        ("msp430 -S -emit-llvm", "a.ll --target-file=sixteen.tdl"),
    ] {
        folder.tool(&format!("{clang} -ffreestanding --target={triple}"));
        let (status, printed) = folder.run(&format!("run {flags} --step-limit=1000000000"));
        let difference = printed.lines().zip(expected.1.lines()).find(|(ours, theirs)| ours != theirs);
        assert_eq!((difference, status, printed.len()), (None, Some(0), expected.1.len()), "{triple}");
    }
}
