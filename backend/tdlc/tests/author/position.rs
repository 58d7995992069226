//! Position-independent code, exceptions and bitcode, judged by running them.

use std::fs;

use super::{Folder, has, said};

const OTHER: &str = "int theirs = 4; _Thread_local int their_thread = 6; int their_function(int x) { return x + 1; }";

/// Where Debian's cross compiler has its shared libraries.
const ROOT: &str = "/usr/aarch64-linux-gnu";

fn program() -> Folder {
    let folder = Folder::new();
    folder.write("a.c", include_str!("position.c"));
    folder.write("b.c", OTHER);
    folder
}

impl Folder {
    /// The status of a program of these objects and libraries under AArch64's dynamic loader.
    fn loaded(&self, inputs: &str) -> Option<i32> {
        self.write("start.c", "int main(void); void exit(int); void _start(void) { exit(main()); }");
        self.tool("clang-22 --target=aarch64-linux-gnu -w -c start.c");
        let libraries =
            ["libstdc++.so.6", "libgcc_s.so.1", "libc.so.6"].map(|name| format!("{ROOT}/lib/{name}")).join(" ");
        let loader = "--dynamic-linker /lib/ld-linux-aarch64.so.1 --allow-shlib-undefined --eh-frame-hdr";
        self.tool(&format!("ld.lld-22 -pie -z text {loader} start.o {inputs} {libraries} -o program"));
        said(self.command("timeout").args(["60", "qemu-aarch64", "-L", ROOT, "./program"]).output().unwrap()).0
    }
}

#[test]
fn position_independent_code_runs_and_needs_no_relocation_of_its_text() {
    if !has("clang-22") || !has("ld.lld-22") {
        return;
    }
    let folder = program();
    for flags in [
        "thumbv6m-none-eabi -Oz",
        "thumbv7m-none-eabi -O2",
        "aarch64-none-elf -Oz",
        "riscv32-none-elf -O2",
        "riscv64-none-elf -Oz",
    ] {
        let flags = format!("--target={flags} -fPIC -w");
        folder.succeeds(&format!("cc {flags} -c a.c"));
        folder.tool(&format!("clang-22 {flags} -ftls-model=initial-exec -c b.c"));
        folder.tool("ld.lld-22 -shared -z text a.o -o a.so");
        folder.exits_with(42, "a.o b.o");
        folder.succeeds(&format!("cc {flags} -S a.c"));
        folder.tool(&format!("clang-22 {flags} -c a.s"));
        folder.exits_with(42, "a.o b.o");
    }
}

#[test]
fn a_program_can_preempt_what_a_shared_library_defines() {
    if !has("clang-22") || !has("qemu-aarch64") || !has("aarch64-linux-gnu-gcc") {
        return;
    }
    let folder = program();
    folder.succeeds("cc --target=aarch64-linux-gnu -fPIC -O2 -w -c a.c");
    folder.tool("ld.lld-22 -shared -z text a.o -o a.so");
    for (own, status) in [("", 42), ("int visible = 4;", 44)] {
        folder.write("b.c", &format!("{OTHER} {own}"));
        folder.succeeds("cc --target=aarch64-linux-gnu -O2 -w -c b.c");
        assert_eq!(folder.loaded("b.o ./a.so"), Some(status));
    }
}

#[test]
fn a_library_that_is_loaded_late_has_large_variables_for_each_thread() {
    if !has("clang-22") || !has("qemu-aarch64") || !has("aarch64-linux-gnu-gcc") {
        return;
    }
    let folder = Folder::new();
    folder.write(
        "a.c",
        "_Thread_local int all[99999] = {30}; static _Thread_local int own = 3;
         int get(int at, int kept) { return all[at] + own++ + kept; }",
    );
    folder.write(
        "b.c",
        "void *dlopen(char *, int), *dlsym(void *, char *);
         int main(void) { int (*get)(int, int) = dlsym(dlopen(\"./a.so\", 2), \"get\"); return get(0, get(1, 5)); }",
    );
    folder.tool("clang-22 --target=aarch64-linux-gnu -w -c b.c");
    for steps in [&["-O2 -c a.c"][..], &["-Oz -g -S a.c", "-g -c a.s"]] {
        steps.iter().for_each(|step| _ = folder.succeeds(&format!("cc --target=aarch64-linux-gnu -fPIC {step}")));
        folder.tool("ld.lld-22 -shared -z text a.o -o a.so");
        assert_eq!(folder.loaded("b.o"), Some(42));
    }
    // A linker that makes a program of the same code needs no loader.
    folder.write("b.c", "int get(int, int); int main(void) { return get(0, get(1, 5)); }");
    folder.tool("clang-22 --target=aarch64-linux-gnu -w -c b.c");
    assert_eq!(folder.loaded("a.o b.o"), Some(42));
    assert!(folder.succeeds("cc --target=riscv64-linux-gnu -fPIC -O2 -S a.c -o -").contains("__tls_get_addr"));
}

#[test]
fn one_image_serves_at_two_addresses() {
    if !has("clang-22") {
        return;
    }
    let folder = program();
    for (model, places) in [
        (
            "-fropi",
            ["--code-address=0x8000 --data-address=0x20000000", "--code-address=0x48000 --data-address=0x20000000"],
        ),
        ("-frwpi", ["--data-address=0x20000000", "--data-address=0x30000000"]),
    ] {
        folder.succeeds(&format!("cc --target=thumbv7m-none-eabi {model} -O2 -w -D_Thread_local= -c a.c b.c"));
        let [first, second] = places.map(|place| {
            folder.exits_with(42, &format!("a.o b.o {place}"));
            folder.succeeds(&format!("link a.o b.o {place} --no-runtime --entry=main -o a.bin"));
            fs::read(folder.path("a.bin")).unwrap()
        });
        assert!(first == second, "{model}");
    }
}

#[test]
fn exceptions_are_caught_with_the_real_library() {
    if !has("clang-22") || !has("qemu-aarch64") || !has("aarch64-linux-gnu-gcc") {
        return;
    }
    let folder = Folder::new();
    folder.write("a.cpp", include_str!("catch.cpp"));
    for level in ["-O0", "-O2", "-Oz"] {
        folder.succeeds(&format!("cc --target=aarch64-linux-gnu {level} -Xtdlc -verify-machineinstrs -c a.cpp"));
        assert_eq!(folder.loaded("a.o"), Some(42), "{level}");
    }
}

#[test]
fn cleanups_run_by_both_kinds_of_table() {
    let folder = Folder::new();
    folder.write("a.c", include_str!("cleanup.c"));
    for (gcc, flags) in [
        ("arm-none-eabi-gcc -mthumb -mcpu=cortex-m0", "thumbv6m-none-eabi -Oz"),
        ("arm-none-eabi-gcc -mthumb -mcpu=cortex-m3", "thumbv7m-none-eabi -O2"),
        ("riscv64-unknown-elf-gcc -march=rv32imac -mabi=ilp32", "riscv32-none-elf -march=rv32imac -Oz"),
    ] {
        if has("clang-22") && has(gcc.split(' ').next().unwrap()) {
            let inputs = format!("a.o --strip-debug {}", folder.tool(&format!("{gcc} -print-libgcc-file-name")));
            for step in ["-c a.c", "-S a.c", "-c a.s"] {
                folder.succeeds(&format!("cc --target={flags} -ffreestanding -fexceptions -w {step}"));
                folder.exits_with(42, &inputs);
            }
            folder.tool(&format!("{gcc} -c a.s"));
            folder.exits_with(42, &inputs);
        }
    }
}

#[test]
fn bitcode_is_read_through_llvm_dis() {
    if !has("clang-22") || !has("llvm-dis-22") {
        return;
    }
    let folder = program();
    folder.tool("clang-22 --target=riscv32 -w -O1 -emit-llvm -c a.c b.c");
    folder.succeeds("b.bc -filetype=obj");
    folder.exits_with(42, "a.bc b.o");
    let (status, text) = said(folder.command(super::TDLC).env("PATH", "").arg("a.bc").output().unwrap());
    assert!(status == Some(1) && text.contains("needs llvm-dis") && text.contains("install"), "{text}");
}
