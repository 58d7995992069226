//! The command as a user meets it: flags, files, messages and exit statuses.

#[path = "command/driver.rs"]
mod driver;
#[path = "command/testing.rs"]
mod testing;

use std::fs;
use std::io::Write;
use std::process::{Child, Command, Output, Stdio};

use tempfile::TempDir;

const GOOD: &str = "target triple = \"riscv32-none-elf\"
define i32 @product(i32 %a, i32 %b) {
  %product = mul i32 %a, %b
  ret i32 %product
}
";

/// A folder that holds `good.ll` and `bad.ll`.
struct Folder(TempDir);

impl Folder {
    fn new() -> Folder {
        let folder = Folder(tempfile::Builder::new().prefix("tdlc é ").tempdir().unwrap());
        folder.write("good.ll", GOOD);
        folder.write("bad.ll", &GOOD.replace("%a, %b", "%a, %c"));
        folder
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn file_count(&self) -> usize {
        fs::read_dir(&self.0).unwrap().count()
    }

    fn start(&self, words: &str) -> Child {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tdlc"));
        command.args(words.split_whitespace()).current_dir(&self.0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    fn run(&self, words: &str) -> Output {
        self.start(words).wait_with_output().unwrap()
    }

    /// Its standard output. It must have nothing else to say.
    fn succeeds(&self, words: &str) -> String {
        let output = self.run(words);
        assert!(output.status.success() && output.stderr.is_empty(), "{words}: {}", text(&output.stderr));
        text(&output.stdout)
    }

    /// Its standard error.
    fn fails(&self, words: &str) -> String {
        let output = self.run(words);
        assert!(output.status.code() == Some(1) && output.stdout.is_empty(), "{words}: {output:?}");
        text(&output.stderr)
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

#[test]
fn the_output_is_named_after_the_input() {
    let folder = Folder::new();
    folder.succeeds("good.ll");
    folder.succeeds("-filetype=obj good.ll");
    assert!(text(&folder.read("good.s")).contains("product:") && folder.read("good.o").starts_with(b"\x7fELF"));
    folder.write("odd.s", GOOD);
    folder.succeeds("odd.s");
    assert_eq!((folder.read("odd.s"), folder.read("odd.s.s")), (GOOD.into(), folder.read("good.s")));
}

#[test]
fn it_works_in_a_pipeline() {
    let folder = Folder::new();
    for words in ["", "-", "- -o -"] {
        let mut child = folder.start(words);
        child.stdin.take().unwrap().write_all(GOOD.as_bytes()).unwrap();
        assert_eq!(text(&child.wait_with_output().unwrap().stdout), folder.succeeds("good.ll -o -"));
    }
}

#[test]
fn flags_take_one_dash_or_two() {
    let folder = Folder::new();
    let expected =
        folder.succeeds("-O2 -mtriple=riscv32 -mattr=-c,+m -function-sections -relocation-model=static good.ll -o -");
    assert!(expected.contains("mul") && !expected.contains("__mulsi3") && expected.contains(".text.product"));
    for words in [
        "--O3 --mtriple riscv32 --mattr -c,+m --function-sections --threads=2 --o - good.ll",
        "-O0 -O=1 -mattr -c -mattr +m -function-sections -verify-machineinstrs -filetype asm -o=- -- good.ll",
    ] {
        assert_eq!(folder.succeeds(words), expected);
    }
}

#[test]
fn it_explains_itself() {
    let folder = Folder::new();
    assert!(["--help", "-help", "-h"].iter().all(|flag| folder.succeeds(flag).contains("--target-file")));
    assert_eq!(folder.succeeds("-version"), concat!("tdlc ", env!("CARGO_PKG_VERSION"), "\n"));
}

#[test]
fn mistakes_on_the_command_line_are_named() {
    let folder = Folder::new();
    assert!(folder.fails("-filetyp=obj good.ll").contains("--filetype"));
    assert!(folder.fails("-relocation-model=dynamic-no-pic good.ll").contains("static"));
    assert!(folder.fails("-disable-pass=nothing good.ll").contains("shared-bases"));
    assert!(folder.fails("--threads=0 good.ll").contains("--threads"));
    assert!(folder.fails("absent.ll").contains("cannot read `absent.ll`"));
    assert!(folder.fails("good.ll -o absent/good.s").contains("cannot write `absent/good.s`"));
    assert_eq!(folder.file_count(), 2);
}

#[test]
fn an_unknown_feature_is_an_error_unless_the_description_lists_none_as_harmless() {
    let folder = Folder::new();
    assert!(folder.fails("-mattr=+wings good.ll").contains("-harmless='+wings'"));
    folder.succeeds("-mattr=+wings,+zicntr -harmless +wings good.ll");
    folder.write("mine.tdl", include_str!("../../../docs/examples/toy.tdl"));
    let output = folder.run("--target-file mine.tdl -mattr=+wings good.ll");
    assert!(output.status.success() && text(&output.stderr).contains("warning: the feature `+wings`"), "{output:?}");
}

#[test]
fn llc_s_flags_do_what_they_do_there() {
    let folder = Folder::new();
    let ir = "declare void @g()\ndefine float @f(float %a, float %b) nounwind {\n  ret float %b\n}\n\
              define ptr @h() nounwind {\n  tail call void @g()\n  ret ptr @g\n}";
    folder.write("f.ll", ir);
    for (target, flag, sign) in [
        ("-mtriple=thumbv7em-none-eabi", "-float-abi=hard", "s0, s1"),
        ("-mtriple=thumbv7em-none-eabihf", "-float-abi=soft", "r0, r1"),
        ("-mtriple=aarch64", "-frame-pointer=all", "x29, sp"),
        ("-mtriple=riscv64", "-code-model=medium", "la\t"),
        ("-mtriple=riscv32", "-march=thumb", ".thumb"),
        ("-mtriple=riscv32 -function-sections=false", "-function-sections=true", ".text.f"),
    ] {
        let has_sign = |flag| folder.succeeds(&format!("{target} {flag} f.ll -o -")).contains(sign);
        assert!(has_sign(flag) && !has_sign(""), "{flag}");
    }
    assert!(folder.fails("-mtriple=mipsel -float-abi=hard f.ll").contains("hard-float ABI"));
    assert!(folder.fails("-mtriple=thumbv7m-apple-macho f.ll").contains("no target serves"));
    folder.succeeds("-filetype=null -fast-isel=0 good.ll");
    assert_eq!(folder.file_count(), 3);
}

#[test]
fn no_command_replaces_an_input() {
    let folder = Folder::new();
    folder.write("x.s", "nop");
    folder.succeeds("-filetype=obj good.ll");
    for (words, input) in [
        ("good.ll -o", "good.ll"),
        ("good.ll -stats-file", "good.ll"),
        ("explain good.ll -o", "good.ll"),
        ("as -mtriple=riscv32 x.s -o", "x.s"),
        ("dis good.o -o", "good.o"),
        ("link --no-runtime --entry product --defsym __mulsi3=0x10000 good.o -o", "good.o"),
    ] {
        let before = folder.read(input);
        assert!(folder.fails(&format!("{words} ./{input}")).contains("both an input and"), "{words}");
        assert_eq!(folder.read(input), before);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_write_that_a_signal_ends_leaves_nothing_behind() {
    let folder = Folder::new();
    folder.write("large.ll", &format!("{GOOD}@g = constant [100000 x i8] zeroinitializer"));
    let mut capped = Command::new("sh");
    capped.args([
        "-c",
        r#"ulimit -c 0 && ulimit -f 8 && exec "$0" -filetype=obj large.ll"#,
        env!("CARGO_BIN_EXE_tdlc"),
    ]);
    assert!(!capped.current_dir(&folder.0).status().unwrap().success());
    assert_eq!(folder.file_count(), 3);
}

#[test]
fn an_error_has_its_place_and_leaves_the_old_output() {
    let folder = Folder::new();
    folder.write("bad.s", "old");
    let report = folder.fails("bad.ll");
    assert!(report.starts_with("bad.ll:3:26: error: in function `product`: "), "{report}");
    assert_eq!((folder.read("bad.s"), folder.file_count()), (b"old".into(), 3));
}

#[test]
fn passes_print_to_standard_error_and_change_nothing() {
    let folder = Folder::new();
    let first = tdlc_codegen::passes().next().unwrap().0;
    let [one, all] =
        [&format!("-print-after={first}"), "-print-after-all"].map(|flag| folder.run(&format!("{flag} good.ll -o -")));
    assert!(text(&one.stderr).contains(first) && all.stderr.len() > one.stderr.len());
    assert_eq!(text(&all.stdout), folder.succeeds("good.ll -o -"));
}

#[test]
fn a_closed_pipe_is_a_quiet_exit() {
    let folder = Folder::new();
    let mut child = folder.start("-");
    drop(child.stdout.take());
    child.stdin.take().unwrap().write_all(GOOD.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[cfg(unix)]
#[test]
fn links_and_streams_are_written_through() {
    let folder = Folder::new();
    let link = folder.0.path().join("link.s");
    folder.write("real.s", "old");
    std::os::unix::fs::symlink("real.s", &link).unwrap();
    folder.succeeds("good.ll -o link.s");
    assert!(link.is_symlink());
    assert_eq!(text(&folder.read("real.s")), folder.succeeds("good.ll -o /dev/fd/1"));
}

#[test]
fn a_target_file_includes_its_neighbours_and_the_built_in_files() {
    let folder = Folder::new();
    fs::create_dir(folder.0.path().join("mine")).unwrap();
    folder.write("mine/core.tdl", "tdl 1;\ninclude \"riscv/riscv32.tdl\";\ninclude \"cpu.tdl\";\n");
    folder.write("mine/cpu.tdl", "tdl 1;\ndef : Cpu<\"home-made\", [M]>;\n");
    let described = folder.succeeds("--target-file mine/core.tdl -mcpu=home-made good.ll -o -");
    assert_eq!(described, folder.succeeds("-mattr=+m good.ll -o -"));

    folder.write("mine/cpu.tdl", "tdl 1;\ndef : Cpu<\"home-made\", [Wings]>;\n");
    let report = folder.fails("--target-file mine/core.tdl good.ll");
    assert!(report.contains("cpu.tdl:2:") && report.contains("Wings"), "{report}");
}

#[test]
fn a_target_file_takes_a_stand_in_triple_without_its_features() {
    let folder = Folder::new();
    let stand_in = |layout: &str| {
        let head = format!("target datalayout = \"{layout}\"\n") + &GOOD.replace("riscv32-none-elf", "other-none-elf");
        let tail = "attributes #0 = { \"target-cpu\"=\"sifive-e31\" \"target-features\"=\"+m\" }
!llvm.module.flags = !{!0}
!0 = !{i32 1, !\"target-abi\", !\"elsewhere\"}
";
        folder.write("other.ll", &(head.replace("%b) {", "%b) #0 {") + tail));
    };
    stand_in("e-p:32:32-i8:8:32-i64:64-S64");
    assert!(folder.succeeds("--target-file riscv32 other.ll -o -").contains("__mulsi3"));
    assert!(!folder.succeeds("--target-file riscv32 -mattr=+m other.ll -o -").contains("__mulsi3"));
    assert!(folder.fails("other.ll").contains("no target serves"));

    let list = "%struct.__va_list_tag = type { i32, ptr }\ndeclare void @llvm.va_start.p0(ptr)\n";
    folder.write("list.ll", &(text(&folder.read("other.ll")) + list));
    assert!(folder.fails("--target-file riscv32 list.ll").contains("`va_list` has 2 field(s)"));

    stand_in("E-p:32:32-f64:32");
    let report = folder.fails("--target-file riscv32 other.ll");
    for difference in ["big-endian, not little-endian", "i64 is 32 bits, not 64 bits", "f64 is 32 bits, not 64 bits"] {
        assert!(report.contains(difference), "{report}");
    }
}

#[test]
fn the_example_of_the_readme_compiles() {
    let folder = Folder::new();
    folder.write("gcd.ll", include_str!("../../../docs/examples/gcd.ll"));
    for flags in ["", "-mtriple=riscv32 -mattr=+m,+c"] {
        assert!(folder.succeeds(&format!("gcd.ll {flags} -o -")).contains("gcd:"));
    }
}

#[test]
fn an_addressing_mode_added_to_a_description_changes_a_loop_s_counters() {
    const LOOP: &str = "target triple = \"riscv32-none-elf\"
define i32 @sum(ptr %a, ptr %b, ptr %c, i32 %count) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %abc, %loop ]
  %at.a = getelementptr i32, ptr %a, i32 %i
  %at.b = getelementptr i32, ptr %b, i32 %i
  %at.c = getelementptr i32, ptr %c, i32 %i
  %from.a = load i32, ptr %at.a
  %from.b = load i32, ptr %at.b
  %from.c = load i32, ptr %at.c
  %with.a = add i32 %sum, %from.a
  %ab = xor i32 %with.a, %from.b
  %abc = add i32 %ab, %from.c
  %next = add i32 %i, 1
  %ended = icmp eq i32 %next, %count
  br i1 %ended, label %done, label %loop
done:
  ret i32 %abc
}
";
    const SCALED: &str = "def Scaled : Instruction<out GPR d, GPR base, GPR index> {
  cycles = 2;
  meaning { d = mem32[base + (index << 2)]; }
  form \"scaled {d}, {base}, {index}\" = r_type(0b0000000, index, base, 0b000, d, 0b0001011);
}";
    const STEPPING: &str = "def Stepping : Instruction<out GPR d, out GPR updated, GPR base, word offset> {
  cycles = 2;
  meaning { d = mem32[base]; updated = base + offset; }
  form \"stepping {d}, {base}, {offset}\" where ImmI(offset), updated == base = i_type(offset, base, 0b001, d, 0b0001011);
}";
    let folder = Folder::new();
    folder.write("loop.ll", LOOP);
    let compile = |modes: &[&str]| {
        folder.write("mine.tdl", &format!("tdl 1;\ninclude \"riscv/riscv32.tdl\";\n{}\n", modes.join("\n")));
        let output = folder.run("-target-file mine.tdl -disable-pass=loop-unroll -pass-remarks=reduce loop.ll -o -");
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
    };
    let [_, plain] = compile(&[]);
    assert!(plain.contains("step by 4, 4, 4 "), "{plain}");
    let [code, scaled] = compile(&[SCALED]);
    assert!(scaled.contains("step by 1 ") && code.matches("scaled").count() == 3, "{scaled}{code}");
    let [code, stepping] = compile(&[SCALED, STEPPING]);
    assert!(stepping.contains("step by 4, 4, 4 ") && code.matches("stepping").count() == 3, "{stepping}{code}");
}

#[test]
fn the_time_of_each_pass_is_printed_on_request() {
    let folder = Folder::new();
    let output = folder.run("-time-passes good.ll -o -");
    let report = text(&output.stderr);
    for pass in ["read-module", "read-body", "select", "allocate", "layout", "write", "threads"] {
        assert_eq!(report.lines().filter(|line| line.ends_with(pass)).count(), 1, "{report}");
    }
    assert_eq!(text(&output.stdout), folder.succeeds("good.ll -o -"));
}

#[test]
fn a_description_reads_the_same_in_any_encoding() {
    let folder = Folder::new();
    let clean = "tdl 1; // caf\u{e9}\r\ninclude \"riscv/riscv32.tdl\";";
    let utf16 = "\u{feff}".encode_utf16().chain(clean.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let latin1: Vec<u8> = clean.chars().map(|letter| letter as u8).collect();
    for bytes in [&utf16, &latin1] {
        fs::write(folder.0.path().join("a.tdl"), bytes).unwrap();
        assert_eq!(folder.succeeds("--target-file a.tdl good.ll -o -"), folder.succeeds("good.ll -o -"));
    }
    assert!(folder.fails("fmt a.tdl").contains("not UTF-8"));
    assert_eq!(folder.read("a.tdl"), latin1);
}

#[test]
fn a_file_past_the_limit_is_refused_unread() {
    let folder = Folder::new();
    fs::File::create(folder.0.path().join("huge")).unwrap().set_len(1 << 31).unwrap();
    for words in ["huge", "--target-file huge good.ll"] {
        assert!(folder.fails(words).contains("larger than the limit"));
    }
}

#[test]
fn a_sequence_without_end_is_not_used() {
    let folder = Folder::new();
    let endless = "tdl 1;
include \"riscv/riscv32.tdl\";
def Never : Instruction<out GPR d, GPR n, GPR m> {
  meaning { d = n * m; }
  form \"never {d}, {n}, {m}\" requires M = 0b0000001 ++ m ++ n ++ 0b000 ++ d ++ 0b0001011;
  form { d = Never(n, m); d = Never(d, m); }
}
def Seldom : Instruction<out GPR d, GPR n, GPR m> {
  meaning { d = n * m; }
  form \"seldom {d}, {n}, {m}\" where d == sp = 0b0000000 ++ m ++ n ++ 0b000 ++ 0b00010 ++ 0b0001011;
  form { d = Seldom(n, m); d = Seldom(d, m); }
}
";
    folder.write("a.tdl", endless);
    let output = folder.run("--target-file a.tdl good.ll -o -");
    let report = text(&output.stderr);
    assert!(output.status.code() == Some(1) && report.contains("no form of `Seldom`"), "{report}");
}

#[cfg(target_os = "linux")]
#[test]
fn running_out_of_memory_is_an_error_that_leaves_the_old_output() {
    let folder = Folder::new();
    let huge = "@g = constant { i8, [2000000000 x i8] } { i8 1, [2000000000 x i8] zeroinitializer }";
    folder.write("huge.ll", &format!("{GOOD}{huge}"));
    folder.write("huge.o", "old");
    let mut capped = Command::new("sh");
    capped.args(["-c", r#"ulimit -v 1048576 && exec "$0" -filetype=obj huge.ll"#, env!("CARGO_BIN_EXE_tdlc")]);
    let output = capped.current_dir(&folder.0).output().unwrap();
    assert!(output.status.code() == Some(1) && text(&output.stderr).starts_with("memory allocation"), "{output:?}");
    assert_eq!(folder.read("huge.o"), b"old");
}

#[test]
fn a_name_that_a_built_in_file_has_gained_stays_the_user_s() {
    let folder = Folder::new();
    let description = "tdl 1;
let Firmware = 3;
include \"riscv/riscv32.tdl\";
def ForcedAtomics : Feature<\"forced-atomics\">;
def Zbb : Feature<\"zbb\">;
def Andn : Instruction<out GPR d, GPR n, GPR m> {
  requires Zbb, ForcedAtomics;
  meaning { d = n * m; }
  form \"mine{Firmware} {d}, {n}, {m}\" = 0b0000001 ++ m ++ n ++ 0b000 ++ d ++ 0b0001011;
}
";
    folder.write("a.tdl", description);
    assert!(folder.succeeds("--target-file a.tdl -mattr=+zbb,+forced-atomics good.ll -o -").contains("mine3"));
    let report = text(&folder.run("check --quick a.tdl").stderr);
    assert!(report.contains("warning: `ForcedAtomics` is already declared in a built-in file"), "{report}");
    assert!(report.contains("0 errors"), "{report}");
}
