//! `tdlc link` and start-up code, judged by running what they make.

use std::fs;

use object::{Object, ObjectSection, ObjectSymbol};
use tdlc_link::{Linker, Options};

use super::runtime::{TUTOR, big_endian};
use super::{Folder, has};

/// Each kind of relocation: in place and explicit, paired, by pages, by region, and beside padding to trim.
const TARGETS: [&str; 8] = [
    "-mtriple=thumbv6m-none-eabi",
    "-mtriple=thumbv7em-none-eabihf -mcpu=cortex-m4",
    "-mtriple=aarch64",
    "-mtriple=riscv32 -mattr=+m,+c,+relax",
    "-mtriple=riscv64 -mattr=+m,+d -target-abi=lp64d",
    "-mtriple=mipsel",
    "--target-file=tutor",
    "--target-file=big.tdl",
];

/// It prints `abcd` and a newline, and returns 42, only if every symbol resolves as it should.
const MAIN: &str = r#"
$shared = comdat any
@llvm.global_ctors = appending global [2 x {i32, ptr, ptr}] [
  {i32, ptr, ptr} {i32 1000, ptr @say_b, ptr null}, {i32, ptr, ptr} {i32 200, ptr @say_a, ptr null}]
@llvm.global_dtors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 65535, ptr @say_d, ptr null}]
@pool = common global i32 0, align 4
@weak = weak global i32 100
@far = external global [20000 x i32]
@entry = constant i32 3, section "entries"
@__start_entries = external global i32
@__stop_entries = external global i32
@unused_variable = global ptr @nowhere
@d = constant [2 x i8] c"d\00"
declare i32 @putchar(i32)
declare i32 @puts(ptr)
declare void @nowhere()
declare extern_weak void @absent()
define void @say_a() { call i32 @putchar(i32 97)  ret void }
define void @say_b() { call i32 @putchar(i32 98)  ret void }
define void @say_d() { call i32 @puts(ptr @d)  ret void }
define linkonce_odr i32 @shared() comdat { ret i32 7 }
define void @unused_function() { call void @nowhere()  ret void }
define i32 @main() {
  %has = icmp ne ptr @absent, null
  br i1 %has, label %call, label %sum
call:
  call void @absent()
  br label %sum
sum:
  %a = load volatile i32, ptr @weak
  %b = load volatile i32, ptr getelementptr (i32, ptr @far, i32 9000)
  %c = load volatile i32, ptr getelementptr (i32, ptr @pool, i32 3)
  %d = call i32 @shared()
  %e = sub i32 ptrtoint (ptr @__stop_entries to i32), ptrtoint (ptr @__start_entries to i32)
  %ab = add i32 %a, %b
  %abc = add i32 %ab, %c
  %abcd = add i32 %abc, %d
  %all = add i32 %abcd, %e
  ret i32 %all
}
"#;

const OTHER: &str = r#"
$shared = comdat any
@llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 65535, ptr @say_c, ptr null}]
@pool = common global [4 x i32] zeroinitializer, align 16
@weak = global i32 20
@far = global {[9000 x i32], i32} {[9000 x i32] zeroinitializer, i32 7}
@second_entry = constant i32 4, section "entries"
declare i32 @putchar(i32)
define void @say_c() { call i32 @putchar(i32 99)  ret void }
define linkonce_odr i32 @shared() comdat { ret i32 99 }
"#;

fn program() -> Folder {
    let folder = Folder::new();
    folder.write("main.ll", MAIN);
    folder.write("other.ll", OTHER);
    folder.write("big.tdl", &big_endian(TUTOR));
    folder
}

fn ran() -> (Option<i32>, String) {
    (Some(42), "abcd\n".into())
}

fn symbol(folder: &Folder, file: &str, name: &str) -> Option<(u64, u64)> {
    let bytes = fs::read(folder.path(file)).unwrap();
    object::File::parse(&*bytes).unwrap().symbol_by_name(name).map(|symbol| (symbol.address(), symbol.size()))
}

#[test]
fn symbols_resolve_and_start_up_does_its_work_on_every_target() {
    let folder = program();
    for target in TARGETS {
        assert_eq!(folder.run(&format!("run main.ll other.ll {target}")), ran(), "{target}");
        let apart = "--code-address=0x8000000 --code-size=64K --data-address=0x20007ff0 --data-size=64K";
        folder.succeeds(&format!("link main.ll other.ll {target} {apart} -o a.elf"));
        assert_eq!(folder.run(&format!("run a.elf {target}")), ran(), "{target}");
        let symbol = |name| symbol(&folder, "a.elf", name);
        assert_eq!((symbol("unused_function"), symbol("unused_variable")), (None, None));
        assert_eq!(symbol("_start").unwrap().0 & !1, 0x800_0000);
        assert_eq!(symbol("__stack_top").unwrap().0, 0x2001_7ff0);
        assert!(matches!(symbol("pool"), Some((address, 16)) if address % 16 == 0 && address > 0x2000_0000));
    }
}

/// Two of these clash in every kind of name. Each mixes its own counter into a value, in the same long way.
fn small_module(own: &str, step: u32, field: &str) -> String {
    let mixing: String =
        (1..=12).map(|at| format!("%v{at} = {} i32 %v{}, {}\n", ["mul", "xor"][at % 2], at - 1, 37 * at + 1)).collect();
    format!(
        "%pair = type {{ {field}, i32 }}\n@0 = private constant i32 {step}\n@count = internal global %pair zeroinitializer
         @{own}_seen = dso_local global i32 0
         define internal i32 @memset(i32 %v0) #0 {{\n{mixing}ret i32 %v12\n}}
         define hidden i32 @{own}() #0 {{ ; @count
           %at = getelementptr %pair, ptr @count, i32 0, i32 1\n%old = load i32, ptr %at\n%step = load i32, ptr @0, !range !0
           %new = add i32 %old, %step\nstore i32 %new, ptr %at\nstore volatile i32 %new, ptr @{own}_seen
           %mixed = call i32 @memset(i32 %new)\nret i32 %mixed\n}}
         define void @{own}_unused() #0 {{ call void @nowhere()  ret void }}\ndeclare void @nowhere()
         attributes #0 = {{ minsize optsize nounwind }}\n!0 = !{{i32 {step}, i32 100}}\n"
    )
}

#[test]
fn modules_for_size_share_code_and_keep_their_symbols() {
    let folder = Folder::new();
    folder.write("one.ll", &small_module("one", 3, "i8"));
    folder.write("two.ll", &small_module("two", 50, "[5 x i64]"));
    let main = "declare i32 @one()\ndeclare i32 @two()\ndefine i32 @main() minsize {
        %a = call i32 @one()\n%b = call i32 @two()\n%c = call i32 @one()\n%d = sub i32 %a, %b\n%e = xor i32 %d, %c
        %f = urem i32 %e, 101\nret i32 %f\n}\n";
    folder.write("main.ll", main);
    // Its assembly keeps it apart, so what it names must stay in sight.
    folder.write("apart.ll", &format!("module asm \"\"\n{main}"));
    for target in TARGETS[..7].iter().step_by(2) {
        let link = |words: &str| {
            folder.succeeds(&format!("link one.ll two.ll {words} {target} -verify-machineinstrs -o a.elf --map a.map"));
            let size = symbol(&folder, "a.elf", "__data_load").unwrap().0;
            (size, folder.run(&format!("run a.elf {target}")), folder.read("a.map").contains("<merged>"))
        };
        let apart = link("main.ll --no-merge");
        for merged in ["apart.ll", "main.ll"].map(link) {
            assert!(
                merged.0 < apart.0 && merged.1 == apart.1 && merged.2 && !apart.2,
                "{target}: {merged:?}, {apart:?}"
            );
        }
        let bytes = fs::read(folder.path("a.elf")).unwrap();
        let file = object::File::parse(&*bytes).unwrap();
        assert!(["one", "two_seen"].iter().all(|name| file.symbol_by_name(name).unwrap().is_global()), "{target}");
    }
    let report = folder.fails(&format!("link main.ll one.ll {}", TARGETS[0]));
    assert!(report.contains("`two`") && report.contains("main.ll"), "{report}");
}

#[test]
fn the_level_sets_the_goal_of_ir_that_states_none() {
    let folder = program();
    folder.write("seventh.ll", "define i32 @main(i32 %n) {\n  %q = udiv i32 %n, 7\n  ret i32 %q\n}\n");
    let [quick, small] = ["-O2", "-Oz"].map(|level| {
        folder.succeeds(&format!("link seventh.ll {level} {}", TARGETS[1]));
        symbol(&folder, "a.out", "main").unwrap().1
    });
    assert!(small < quick, "{small}, {quick}");
}

#[test]
fn the_stack_keeps_clear_of_the_code_and_of_the_hosts_device() {
    let folder = program();
    for (flags, top) in [("--data-address=0x1000", 0x10000), ("--data-address=0xffff0000 --data-size=64K", 0xffff_ff00)]
    {
        folder.succeeds(&format!("link main.ll other.ll --target-file=tutor {flags}"));
        assert_eq!((symbol(&folder, "a.out", "__stack_top"), folder.run("run a.out")), (Some((top, 0)), ran()));
    }
}

#[test]
fn objects_alone_say_what_they_are_for() {
    let folder = program();
    for target in &TARGETS[..7] {
        for name in ["main", "other"] {
            folder.succeeds(&format!("{name}.ll {target} -filetype=obj -function-sections -data-sections"));
        }
        assert_eq!(folder.run("run main.o other.o"), ran(), "{target}");
    }
    folder.succeeds("other.ll -mtriple=aarch64 -filetype=obj");
    assert!(folder.fails("link main.o other.o").contains("other.o: it is for machine 183"));
}

#[test]
fn setjmp_keeps_what_a_call_preserves() {
    let folder = program();
    let each = |line: &str| (0..14).map(|index| line.replace('#', &index.to_string())).collect::<Vec<_>>().join("\n");
    let loads = each("%i# = load volatile i32, ptr @n\n%f# = load volatile float, ptr @x");
    let stores = each("store volatile i32 %i#, ptr @n\nstore volatile float %f#, ptr @x");
    let checks = each("call void @check(i32 %i#, float %f#)");
    let ir = format!(
        "@buffer = global [40 x i64] zeroinitializer\n@n = global i32 5\n@x = global float 1.0\n\
         declare i32 @setjmp(ptr) returns_twice\ndeclare void @longjmp(ptr, i32)\ndeclare void @abort()\n\
         define weak void @check(i32 %i, float %f) {{\n%b = bitcast float %f to i32\n%s = add i32 %i, %b\n\
         %ok = icmp eq i32 %s, 1065353221\nbr i1 %ok, label %y, label %n\nn:\ncall void @abort()\nunreachable\ny:\nret void\n}}\n\
         define weak void @nothing() {{\nret void\n}}\n\
         define weak void @leave() {{\nstore volatile i32 9, ptr @n\nstore volatile float 3.0, ptr @x\n{loads}\n\
         call void @nothing()\n{stores}\ncall void @longjmp(ptr @buffer, i32 0)\nunreachable\n}}\n\
         define weak i32 @try() {{\n%r = call i32 @setjmp(ptr @buffer) returns_twice\n%first = icmp eq i32 %r, 0\n\
         br i1 %first, label %go, label %back\ngo:\ncall void @leave()\nunreachable\nback:\nret i32 %r\n}}\n\
         define i32 @main() {{\n{loads}\n%r = call i32 @try()\n{checks}\nret i32 %r\n}}\n"
    );
    folder.write("a.ll", &ir);
    for target in TARGETS {
        assert_eq!(folder.run(&format!("run a.ll {target}")), (Some(1), String::new()), "{target}");
    }
}

#[test]
fn one_thread_has_its_variables_and_atomics() {
    let folder = Folder::new();
    let ir = "@a = thread_local global i32 30\n@b = thread_local global i32 0\n@c = global i64 5\n\
              define i32 @main() {\n%a = load volatile i32, ptr @a\n%b = load volatile i32, ptr @b\n\
              atomicrmw add ptr @c, i64 2 seq_cst\ncmpxchg ptr @c, i64 7, i64 12 seq_cst seq_cst\n\
              cmpxchg ptr @c, i64 7, i64 99 seq_cst seq_cst\n%c = load atomic i64, ptr @c seq_cst, align 8\n\
              %low = trunc i64 %c to i32\n%ab = add i32 %a, %b\n%r = add i32 %ab, %low\nret i32 %r\n}\n";
    folder.write("a.ll", ir);
    for target in [TARGETS[0], TARGETS[2], "-mtriple=riscv32 -mattr=+zicsr", TARGETS[5]] {
        assert_eq!(folder.run(&format!("run a.ll {target}")), (Some(42), String::new()), "{target}");
    }
    for target in ["-mtriple=riscv32", "--target-file=tutor"] {
        let (status, said) = folder.run(&format!("run a.ll {target}"));
        assert_eq!(status, Some(42), "{target}: {said}");
        assert!(said.contains("an interrupt can split") && said.lines().count() == 1, "{target}: {said}");
    }
}

#[test]
fn the_string_routines_agree_with_the_hosts() {
    if !has("clang-22") {
        return;
    }
    let folder = Folder::new();
    folder.write("a.c", include_str!("strings.c"));
    let clang = |words: &str| assert!(folder.command("clang-22").args(words.split(' ')).status().unwrap().success());
    clang("-w -O1 -fno-builtin a.c -o host");
    clang("-w -O1 -fno-builtin a.c --target=riscv32 -S -emit-llvm");
    let expected = super::said(folder.command(folder.path("host").to_str().unwrap()).output().unwrap());
    assert!(expected.1.len() > 1000);
    assert_eq!(folder.run("run a.ll --target-file=tutor"), expected);
}

#[test]
fn all_formats_hold_the_same_bytes() {
    let folder = program();
    let flags = "main.ll other.ll --target-file=big.tdl --code-address=0x1fffa --data-address=0x1000 --data-size=64K";
    for output in ["a.elf --map a.map", "a.bin", "a.hex", "a.mem --word-bytes=2"] {
        folder.succeeds(&format!("link {flags} -o {output}"));
    }
    let binary = fs::read(folder.path("a.bin")).unwrap();
    let unhex = |text: &str| -> Vec<u8> {
        (0..text.len()).step_by(2).map(|at| u8::from_str_radix(&text[at..at + 2], 16).unwrap()).collect()
    };
    assert_eq!(folder.read("a.mem").lines().flat_map(unhex).collect::<Vec<_>>(), binary);

    let (mut upper, mut loaded) = (0, Vec::new());
    for record in folder.read("a.hex").lines().map(|line| unhex(line.strip_prefix(':').unwrap())) {
        assert_eq!(record.iter().fold(0u8, |sum, &byte| sum.wrapping_add(byte)), 0);
        let number = |at: usize| usize::from(record[at]) << 8 | usize::from(record[at + 1]);
        match record[3] {
            0 => {
                assert_eq!(upper << 16 | number(1), 0x1fffa + loaded.len());
                loaded.extend_from_slice(&record[4..][..record[0].into()]);
            }
            4 => upper = number(4),
            _ => {}
        }
    }
    assert_eq!(loaded, binary);

    let elf = fs::read(folder.path("a.elf")).unwrap();
    let elf = object::File::parse(&*elf).unwrap();
    let [text, data] = [".text", ".data"].map(|name| elf.section_by_name(name).unwrap());
    let at = (text.address() - 0x1fffa) as usize;
    assert!(binary[at..].starts_with(text.data().unwrap()) && binary.ends_with(data.data().unwrap()));
    let (map, main) = (folder.read("a.map"), symbol(&folder, "a.elf", "main").unwrap());
    assert!(map.contains(&format!("{:08x}  {:8}      main\n", main.0, main.1)), "{map}");
    assert!(map.split_once("Dropped as unused").unwrap().1.contains(".text.unused_function (main.ll)"), "{map}");
}

#[test]
fn errors_name_the_symbol_and_leave_the_output() {
    let folder = program();
    folder.write("a.out", "old");
    folder.write("own.s", ".globl begin\nbegin: bl far_away\n.data\n.byte far_away\n");
    let both = "main.ll other.ll -mtriple=thumbv7m-none-eabi";
    let own = "own.s -mtriple=thumbv7m-none-eabi --no-runtime";
    for (words, message) in [
        (format!("{both} --keep=unused_function"), "undefined symbol `nowhere`, which `unused_function` in main.ll"),
        (format!("{both} main.ll"), "is defined twice, in main.ll and in main.ll"),
        (format!("{both} --code-size=20"), "in main.ll does not fit in the code region of 20 bytes"),
        (format!("{both} --data-address=0 --data-size=1K"), "`far` in other.ll does not fit in the data region"),
        (format!("{both} --data-address=0x20000000 --code-size=4K"), "the first value of `far` in other.ll does not"),
        (format!("{both} --code-size=64K --stack-size=32K"), "the stack of 32768 bytes does not fit"),
        (format!("{both} --data-address=0x10010"), "overlaps the data"),
        (format!("{both} --code-address=0x100000000"), "beyond the target's addresses"),
        (format!("{both} --no-runtime"), "undefined symbol `putchar`"),
        (own.into(), "undefined symbol `_start`, the entry"),
        (format!("{own} --entry=begin --defsym=far_away=0x8000000"), "R_ARM_THM_CALL to `far_away`, from .text+0x0"),
        (format!("{own} --entry=begin --defsym=far_away=256 --keep-unused"), "256 does not fit in 1 byte"),
    ] {
        let report = folder.fails(&format!("link {words}"));
        assert!(report.contains(message), "{words}: {report}");
    }
    assert_eq!(folder.read("a.out"), "old");
}

#[test]
fn a_table_of_vectors_comes_first_and_padding_is_trimmed() {
    let folder = Folder::new();
    let text = ".globl begin\nbegin: call aligned\nc.nop\n.p2align 4\naligned: j begin\n.p2align 3\nlast: j aligned\n\
                .section .vectors\n.word last\n.word last - begin\n";
    folder.write("a.s", text);
    let flags = "a.s -mtriple=riscv32 -mattr=+c,+relax --no-runtime --entry=begin --code-address=0";
    folder.succeeds(&format!("link {flags} -o a.elf"));
    folder.succeeds(&format!("link {flags} -o a.mem"));
    let at = |name| symbol(&folder, "a.elf", name).unwrap().0;
    assert_eq!([at("begin"), at("aligned"), at("last")], [16, 32, 40]);
    assert!(folder.read("a.mem").starts_with("00000028\n00000018\n"));
}

#[test]
fn a_damaged_object_is_an_error_and_never_a_panic() {
    let (folder, mut random) = (program(), fastrand::Rng::with_seed(7));
    let rounds = std::env::var("TDLC_MUTANTS").map_or(1500, |text| text.parse().unwrap());
    folder.write("main.ll", &format!("module asm \"nop; .p2align 4; nop\"\n{MAIN}"));
    folder.write("other.ll", &OTHER.replace("9000", "9"));
    for flags in [TARGETS[0], TARGETS[2], TARGETS[3], TARGETS[5]] {
        let objects = ["main", "other"].map(|name| {
            folder.succeeds(&format!("{name}.ll {flags} -filetype=obj"));
            fs::read(folder.path(&format!("{name}.o"))).unwrap()
        });
        let identity = tdlc_link::identify(&objects[0]).unwrap();
        let target = tdlc_targets::ALL.iter().find(|target| identity.is_for(target)).unwrap();
        let subtarget = identity.subtarget(target);
        let link = |objects: &[Vec<u8>; 2], data| {
            let mut linker = Linker::new(subtarget, Options { entry: "main".into(), data, ..Options::default() });
            ["putchar", "puts", "nowhere"].into_iter().try_for_each(|name| linker.define(name, 0x10000))?;
            objects.iter().try_for_each(|object| linker.add("object", object))?;
            let image = linker.link()?;
            Ok::<_, tdlc_machine::ObjectError>((image.elf()?, image.map()))
        };
        link(&objects, Default::default()).unwrap();
        let mut refused = 0;
        for _ in 0..rounds {
            let mut damaged = objects.clone();
            let bytes = &mut damaged[random.usize(..2)];
            for _ in 0..random.usize(1..4) {
                let (at, value) =
                    (random.usize(..bytes.len()), [0, 1, 0x7f, 0x80, 0xff, random.u8(..)][random.usize(..6)]);
                bytes.iter_mut().skip(at).take([1, 1, 1, 4, 8][random.usize(..5)]).for_each(|byte| *byte = value);
            }
            let data = tdlc_link::Region { address: random.bool().then_some(0x800_0000), size: None };
            refused += usize::from(link(&damaged, data).is_err());
        }
        assert!(refused > rounds / 10 && refused < rounds, "{flags}: {refused}");
    }
}
