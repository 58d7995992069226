//! `tdlc as` and `tdlc cc`, as a build meets them.

use std::fs;
use std::process::Command;

use super::{Folder, text};

const M3: &str = "cc --target=thumbv7m-none-eabi";

/// A folder with C and assembly in it, if the tools to build those are installed.
pub fn project() -> Option<Folder> {
    if ["clang-22", "ld.lld-22"].iter().any(|tool| Command::new(tool).arg("--version").output().is_err()) {
        assert!(std::env::var_os("TDLC_REQUIRE_TOOLS").is_none(), "clang-22 or lld-22 is not installed");
        return None;
    }
    let folder = Folder::new();
    folder.write("main.c", "#include \"size.h\"\nint twice(int);\nint main(void) { return twice(SIZE); }\n");
    folder.write("size.h", "#define SIZE 21\n");
    folder.write("twice.S", "#include \"size.h\"\n.global twice\n.thumb_func\ntwice: adds r0, #SIZE\n bx lr\n");
    Some(folder)
}

#[test]
fn as_reads_back_what_the_compiler_prints() {
    let folder = Folder::new();
    folder.succeeds("good.ll");
    folder.succeeds("good.ll -filetype=obj -o direct.o");
    folder.succeeds("as -mtriple riscv32 good.s");
    let listing = |name| folder.succeeds(&format!("dis {name}")).replace(name, "");
    assert_eq!(listing("good.o"), listing("direct.o"));
    assert!(folder.fails("as good.s").contains("-mtriple"));
}

#[test]
fn as_takes_folders_and_symbols_and_keeps_the_old_output_on_failure() {
    let folder = Folder::new();
    fs::create_dir(folder.0.path().join("more")).unwrap();
    folder.write("more/part.inc", ".ascii \"included\"\n");
    folder.write("x.s", ".include \"part.inc\"\n.if WRONG\n  frobnicate\n.endif");
    folder.succeeds("as -mcpu=cortex-m3 -Imore --defsym WRONG=0 x.s");
    let old = folder.read("x.o");
    assert!(text(&old).contains("included"));
    assert!(folder.fails("as -mcpu=cortex-m3 -I more --defsym WRONG=1 x.s").starts_with("x.s:3:3: error: "));
    assert_eq!(folder.read("x.o"), old);
}

#[test]
fn cc_compiles_preprocesses_and_lists_dependencies() {
    let Some(folder) = project() else { return };
    folder.write("flags", "-Oz \"-DNAME=a b\"\n-ffunction-sections @more");
    folder.write("more", "-MD -fstack-usage");
    folder.succeeds(&format!("{M3} @flags -c main.c twice.S"));
    assert!(text(&folder.read("main.o")).contains(".text.main") && !text(&folder.read("main.o")).contains("clang"));
    assert_eq!(text(&folder.read("twice.d")).trim(), "twice.o: twice.S size.h");
    assert!(text(&folder.read("main.su")).contains("main\t"));
    assert!(folder.succeeds(&format!("{M3} -Oz -S main.c -o -")).contains("\tmovs\tr0, #21\n\tb.w\ttwice\n"));
    assert!(folder.succeeds(&format!("{M3} -E main.c")).contains("twice(21)"));
    assert!(folder.succeeds("cc --version").contains("tdlc"));
    // As CMake compiles assembly.
    folder.succeeds("--target=thumbv7m-none-eabi -o other.o -c twice.S");
    assert_eq!(folder.read("other.o"), folder.read("twice.o"));
}

#[test]
fn cc_links_and_leaves_nothing_behind() {
    let Some(folder) = project() else { return };
    let (temporary, before) = (tempfile::tempdir().unwrap(), folder.file_count());
    let link = |more: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tdlc"));
        command.args(format!("{M3} -O2 main.c -o out.elf {more}").split(' ')).env("TMPDIR", temporary.path());
        command.current_dir(&folder.0).status().unwrap().code()
    };
    let state = || (folder.read("out.elf"), fs::metadata(folder.0.path().join("out.elf")).unwrap().modified().unwrap());
    assert_eq!(link("twice.S -nostdlib -fuse-ld=lld -Wl,-e,main"), Some(0));
    let old = state();
    assert_eq!(link("-nostdlib -fuse-ld=lld -Wl,-e,main,--error-limit=1"), Some(1));
    assert!(state() == old);
    assert_eq!(link("twice.S -fuse-ld=tdlc"), Some(0));
    assert_eq!(folder.run("run out.elf").status.code(), Some(42));
    assert_eq!((folder.file_count(), fs::read_dir(&temporary).unwrap().count()), (before + 1, 0));
}

#[test]
fn cc_makes_the_code_of_a_whole_program() {
    let Some(folder) = project() else { return };
    let run = |program: &str, words: &str| {
        assert!(Command::new(program).args(words.split(' ')).current_dir(&folder.0).status().unwrap().success());
    };
    folder.write("start.c", "int count(void), twice(int);\nint main(void) { count(); return twice(count()); }\n");
    folder.write(
        "count.c",
        "static volatile int a, b = 2;\nvolatile int c;\n\
         __attribute__((noinline)) int count(void) { return (a += b) + ++c; }\nint unused(void) { return 1; }\n",
    );
    folder.succeeds(&format!("{M3} -Oz -flto=thin -c start.c count.c twice.S"));
    run("llvm-ar-22", "rc libmixed[1].a count.o twice.o");
    let link = format!("{M3} -Oz -flto -nostdlib -fuse-ld=lld -Wl,-e,main -o out.elf");
    for inputs in ["start.o -L. -lmixed[1]", "-Wl,--whole-archive libmixed[1].a -Wl,--no-whole-archive start.c"] {
        folder.succeeds(&format!("{link} {inputs} -Xtdlc -stats-file=made.json"));
        let made = text(&folder.read("made.json")).to_owned();
        assert!(made.contains("\"main\"") && made.contains("\"count\"") && !made.contains("unused"), "{made}");
        assert!(folder.succeeds("dis out.elf").contains("adds\tr0, #21"));
    }
    run("clang-22", "--target=thumbv7m-none-eabi -Oz -flto=thin -c count.c");
    assert!(folder.fails(&format!("{link} start.o count.o twice.o")).contains("ThinLTO"));
}

#[test]
fn a_link_for_size_takes_the_tiny_code_model_only_if_all_is_in_reach() {
    let Some(folder) = project() else { return };
    folder.write("near.c", "volatile int seen = 1;\nint main(void) { return seen; }\n");
    let link = "cc --target=aarch64-none-elf -Oz -flto -nostdlib -fuse-ld=lld -Wl,-e,main near.c -o out.elf";
    for (placing, has_pages) in [("", false), (" -Wl,-Ttext=0x400000,-Tdata=0x10000000", true)] {
        folder.succeeds(&format!("{link}{placing}"));
        let code = folder.succeeds("dis out.elf");
        assert!(code.contains("\tldr\t") && code.contains("adrp") == has_pages, "{code}");
    }
}

#[test]
fn cc_compresses_debug_sections() {
    let Some(folder) = project() else { return };
    folder.write("many.c", &(0..200).map(|index| format!("int variable_{index};\n")).collect::<String>());
    let listing = |flag: &str| {
        folder.succeeds(&format!("cc --target=thumbv7m-none-eabi -g {flag} -c many.c"));
        let mut reader = std::process::Command::new("llvm-dwarfdump-22");
        let listing = reader.arg("many.o").current_dir(&folder.0).output().unwrap().stdout;
        (std::fs::metadata(folder.0.path().join("many.o")).unwrap().len(), crate::text(&listing))
    };
    let (plain, compressed) = (listing("-gz=none"), listing("-gz"));
    assert!(compressed.0 < plain.0 && compressed.1.contains("variable_199"), "{compressed:?}");
}

#[test]
fn cc_refuses_what_it_cannot_do() {
    let Some(folder) = project() else { return };
    folder.write("bad.S", "#define A 1\n\n  frobnicate A\n");
    for (flags, expected) in [
        ("-flto -ffat-lto-objects -c main.c", "-ffat-lto-objects is not supported"),
        ("-falign-loops=16 -c main.c", "-harmless='-falign-loops=16'"),
        ("-mllvm -trap-unreachable -c main.c", "-trap-unreachable"),
        ("-mabi=apcs-gnu -c main.c", "no ABI `apcs-gnu`"),
        ("-c main.c -o main.c", "both an input and"),
        ("-E twice.S -o twice.S", "both an input and"),
        ("-c bad.S", "bad.S:3:3: error: the instruction is unknown"),
        ("-c absent.c", "no such file"),
        ("--clang=absent-program -c main.c", "cannot run `absent-program`"),
        ("--target=x86_64-linux-gnu -c main.c", "no target serves"),
    ] {
        let report = folder.fails(&format!("{M3} {flags}"));
        assert!(report.contains(expected), "{flags}: {report}");
    }
    assert!(!folder.0.path().join("main.o").exists());
}
