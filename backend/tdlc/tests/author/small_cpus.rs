//! The CPUs that are not like the others, in other people's simulators and beside other compilers' code.

use std::path::Path;

use crate::{Folder, has, said};

fn sources() -> Folder {
    let (folder, manifest) = (Folder::new(), Path::new(env!("CARGO_MANIFEST_DIR")));
    let examples = ["corev.tdl", "soft18.tdl"].map(|name| manifest.join("../../docs/examples").join(name));
    for path in manifest.join("tests/author/small").read_dir().unwrap().map(|it| it.unwrap().path()).chain(examples) {
        std::fs::copy(&path, folder.path(path.file_name().unwrap().to_str().unwrap())).unwrap();
    }
    folder
}

fn tool(folder: &Folder, line: &str) -> String {
    let words = shlex::split(line).unwrap();
    let (status, text) = said(folder.command("timeout").arg("60").args(&words).output().unwrap());
    assert_eq!(status, Some(0), "{line}: {text}");
    text
}

/// Compiles the program and one side of the calls with `ours`, and the other side with `theirs`; then the other way.
fn both_ways(folder: &Folder, program: &str, ours: &str, theirs: &str, run: impl Fn()) {
    for (level, own, other) in [("-Oz", "caller", "callee"), ("-O2", "callee", "caller")] {
        folder.succeeds(&format!("cc {ours} {level} -c {own}.c -o own.o"));
        folder.succeeds(&format!("cc {ours} {level} -c {program} -o main.o"));
        tool(folder, &format!("{theirs} -Os -c {other}.c -o other.o"));
        run();
    }
}

#[test]
fn avr_links_with_gcc_and_runs_in_simavr() {
    let folder = sources();
    for chip in ["atmega328p", "atmega2560"].into_iter().filter(|_| has("avr-gcc") && has("simavr") && has("clang-22"))
    {
        both_ways(&folder, "avr.c", &format!("--target=avr -mmcu={chip}"), &format!("avr-gcc -mmcu={chip}"), || {
            tool(&folder, &format!("avr-gcc -mmcu={chip} main.o own.o other.o -o a.elf"));
            let text = tool(&folder, &format!("simavr -m {chip} -f 1000000000 a.elf"));
            assert!(text.contains("ends A"), "{chip}: {text}");
        });
    }
}

#[test]
fn msp430_links_with_llvm_and_runs_in_mspdebug() {
    let folder = sources();
    if has("mspdebug") && has("clang-22") {
        both_ways(&folder, "msp430.c", "--target=msp430", "clang-22 --target=msp430", || {
            folder.succeeds("link main.o own.o other.o --code-address 0x200 --keep stop -o a.elf");
            let steps = "'simio add timer t' 'prog a.elf' 'set pc _start' 'setbreak stop' run 'md status 2'";
            let text = tool(&folder, &format!("mspdebug -q sim {steps}"));
            assert!(text.contains(": 00 60"), "{text}");
        });
    }
}

#[test]
fn big_endian_mips_links_with_llvm_and_runs_in_qemu() {
    let (folder, flags) = (sources(), "--target=mips-none-elf -msoft-float -mno-abicalls -fno-pic");
    if has("qemu-mips") && has("clang-22") {
        both_ways(&folder, "mips.c", flags, &format!("clang-22 {flags}"), || {
            folder.succeeds("link main.o own.o other.o -o a.elf");
            tool(&folder, "qemu-mips a.elf");
        });
    }
}

#[test]
fn zeros_right_after_the_code_leave_it_whole() {
    let folder = Folder::new();
    let exit = "void _exit(int s) { register int a __asm__(\"$4\") = s; for (;;) __asm__(\"li $2, 4001; syscall\" :: \"r\"(a)); }";
    folder.write("zeros.c", &format!("volatile int zero; int main(void) {{ return zero; }} {exit}"));
    if has("qemu-mips") && has("clang-22") {
        folder.succeeds("cc --target=mips-none-elf -msoft-float -mno-abicalls -fno-pic -Oz -c zeros.c");
        folder.succeeds("link zeros.o -o a.elf");
        tool(&folder, "qemu-mips a.elf");
    }
}

#[test]
fn the_soft_core_conforms_and_fills_its_two_memories() {
    let (folder, all) = (Folder::new(), sources());
    folder.write("soft18.tdl", &all.read("soft18.tdl"));
    assert!(folder.succeeds("test --conformance --bless").contains("30 tests, 0 failed"));

    folder.write("main.ll", "@v = global i16 4660\ndefine i16 @main() { %v = load i16, ptr @v\nret i16 %v }");
    let link = "link --target-file soft18.tdl main.ll -o code.mem";
    assert!(folder.fails(link).contains("--data-image"));
    folder.succeeds(&format!("{link} --data-image data.mem"));
    assert!(folder.read("code.mem").lines().all(|word| word.len() == 5 && word < "40000"));
    assert_eq!(folder.read("data.mem").lines().nth(0x80), Some("1234"));

    folder.write("hasty.s", ".globl main\nmain: ldw r0, [sp, 0]\naddi r0, 1\nret\n");
    let (status, text) = folder.run("run --target-file soft18.tdl hasty.s");
    assert!(status == Some(132) && text.contains("before it has arrived"), "{text}");
}

#[test]
fn custom_instructions_take_cycles_off_a_program() {
    let folder = sources();
    folder.write(
        "dot.c",
        "short a[200], b[200];
         __attribute__((noinline)) int dot(int n) { int sum = 0; for (int i = 0; i < n; i++) sum += a[i] * b[i]; return sum; }
         int main(void) { for (int i = 0; i < 200; i++) a[i] = b[i] = i; return dot(200) + dot(1) + dot(3) != 2646705; }",
    );
    if has("clang-22") {
        tool(&folder, "clang-22 --target=riscv32 -march=rv32im -O2 -fno-unroll-loops -S -emit-llvm dot.c");
        let report = folder.succeeds("compare --run --new corev.tdl dot.ll");
        let row = report.lines().find(|line| line.starts_with("cycles")).unwrap();
        let [old, new] = [1, 2].map(|at| row.split_whitespace().nth(at).unwrap().parse::<u32>().unwrap());
        assert!(5 * new < 4 * old, "{report}");
    }
}
