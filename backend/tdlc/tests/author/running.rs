//! `tdlc run` and `tdlc dis`, on a CPU that no other tool knows and on the built-in ones.

use crate::{Folder, TOY};

/// Prints "Hi", and returns 42 by way of a byte of a word in memory.
const HELLO: &str = "
@word = global i16 10794
declare i32 @putchar(i32)
define i32 @greet(i32 %letter) noinline {
  %printed = call i32 @putchar(i32 %letter)
  ret i32 %printed
}
define i32 @main() {
  call i32 @greet(i32 72)
  call i32 @greet(i32 105)
  call i32 @greet(i32 10)
  %byte = load volatile i8, ptr @word
  %status = zext i8 %byte to i32
  ret i32 %status
}
";

fn int_of(word_bits: u8) -> &'static str {
    if word_bits < 32 { "i16" } else { "i32" }
}

fn toy_folder() -> Folder {
    let folder = Folder::new();
    folder.write("toy.tdl", TOY);
    folder.write("hello.ll", HELLO);
    folder
}

/// Runs assembly as the `main` of the toy CPU, or of one with further instructions.
fn run_main(additions: &str, body: &str, flags: &str) -> (Option<i32>, String) {
    let folder = Folder::new();
    folder.write("toy.tdl", &format!("{TOY}{additions}"));
    folder.write("main.s", &format!(".globl main\n.type main,%function\nmain:\n{body}\n.size main,.-main\n"));
    folder.run(&format!("run --target-file toy.tdl main.s {flags}"))
}

#[test]
fn a_program_prints_and_gives_its_status_on_every_target() {
    let folder = toy_folder();
    let built_in = tdlc_targets::ALL.iter().map(|target| (target.name, target.word_bits));
    for (target, bits) in built_in.chain([("toy.tdl", 32)]) {
        folder.write("hello.ll", &HELLO.replace("i32", int_of(bits)));
        assert_eq!(folder.run(&format!("run --target-file {target} hello.ll")), (Some(42), "Hi\n".into()), "{target}");
    }
}

/// It is large enough to be renumbered, to be read twice, and to need far jumps and many pools.
#[test]
fn a_huge_sparse_switch_reaches_every_case() {
    const CASES: u32 = 1500;
    const STEP: u32 = 0x9e37_79b9;
    let each = |part: fn(u32) -> String| (0..CASES).map(part).collect::<String>();
    let labels = each(|case| format!("i32 {}, label %case{case}\n", case.wrapping_mul(STEP)));
    let cases = each(|case| {
        let value = match case % 3 {
            0 => format!("call i32 @triple(i32 {case})"),
            1 => format!("call i32 asm \"\", \"=r,0\"(i32 {case})"),
            _ => format!("xor i32 %key, {case}"),
        };
        format!("case{case}:\n%value{case} = {value}\nbr label %join\n")
    });
    let inputs = each(|case| format!(", [%value{case}, %case{case}]"));
    let expected = (0..=CASES).fold(0u32, |sum, case| {
        let value = if case == CASES { 7 } else { [3 * case, case, case.wrapping_mul(STEP) ^ case][case as usize % 3] };
        sum.wrapping_mul(5).wrapping_add(value)
    });
    let folder = Folder::new();
    for goal in ["", "minsize optsize"] {
        let program = format!(
            "define i32 @triple(i32 %x) {{\n%y = mul i32 %x, 3\nret i32 %y\n}}
            define INT @main() {goal} {{
            entry:\nbr label %top
            top:\n%key = phi i32 [0, %entry], [%next, %join]\n%sum = phi i32 [0, %entry], [%total, %join]
            switch i32 %key, label %join [\n{labels}]\n{cases}
            join:\n%value = phi i32 [7, %top]{inputs}\n%scaled = mul i32 %sum, 5\n%total = add i32 %scaled, %value
            %next = add i32 %key, {STEP}\n%more = icmp ne i32 %key, {last}\nbr i1 %more, label %top, label %done
            done:\n%right = icmp eq i32 %total, {expected}\n%status = select i1 %right, INT 42, INT 1
            ret INT %status\n}}",
            last = CASES.wrapping_mul(STEP),
        );
        for (name, bits) in tdlc_targets::ALL.iter().map(|target| (target.name, target.word_bits)) {
            folder.write("huge.ll", &program.replace("INT", int_of(bits)));
            assert_eq!(
                folder.run(&format!("run --target-file {name} huge.ll")),
                (Some(42), "".into()),
                "{name} {goal}"
            );
        }
    }
}

#[test]
fn objects_assembly_and_executables_run_alike() {
    let folder = toy_folder();
    let flags = "-mtriple=thumbv7m-none-eabi";
    folder.succeeds(&format!("{flags} hello.ll"));
    folder.succeeds(&format!("{flags} -filetype=obj hello.ll"));
    folder.succeeds("link hello.o -o hello.elf --code-address 0x8000000 --data-address 0x20000000 --data-size 4K");
    folder.succeeds("dis hello.o -o again.s");
    for words in ["hello.o", "hello.elf", &format!("{flags} hello.s"), &format!("{flags} again.s")] {
        assert_eq!(folder.run(&format!("run {words}")), (Some(42), "Hi\n".into()), "{words}");
    }
    assert!(folder.fails("run hello.elf --stack-size 1K").contains("linked already"));
    assert!(folder.fails("run hello.elf --target-file toy.tdl").contains("another machine"));
}

#[test]
fn an_executable_says_which_float_instructions_it_has() {
    let folder = Folder::new();
    for (ty, flags) in [("float", ""), ("double", "-mcpu=cortex-m4 -mattr=+vfp4d16")] {
        let program = format!(
            "@x = global {ty} 6.0
            declare {ty} @llvm.fma.f{0}({ty}, {ty}, {ty})
            define i32 @main() {{
              %x = load volatile {ty}, ptr @x
              %sum = call {ty} @llvm.fma.f{0}({ty} %x, {ty} %x, {ty} %x)
              %status = fptosi {ty} %sum to i32
              ret i32 %status
            }}",
            if ty == "float" { 32 } else { 64 }
        );
        folder.write("fma.ll", &program);
        folder.succeeds(&format!("link -mtriple=thumbv7em-none-eabihf {flags} fma.ll -o fma.elf"));
        assert_eq!(folder.run("run fma.elf"), (Some(42), String::new()));
        assert!(folder.succeeds("dis fma.elf").contains("vfma.f"));
    }
}

#[test]
fn a_big_endian_cpu_keeps_the_high_byte_first() {
    let folder = toy_folder();
    folder.write(
        "big.tdl",
        &TOY.replace("\"e-m", "\"E-m").replace("encoding_unit = 4;", "encoding_unit = 2; big_endian = true;"),
    );
    folder.write("first.ll", &HELLO.replace("10794", "260"));
    assert_eq!(folder.run("run --target-file big.tdl first.ll"), (Some(1), "Hi\n".into()));
    assert_eq!(folder.run("run --target-file toy.tdl first.ll"), (Some(4), "Hi\n".into()));
}

#[test]
fn a_16_bit_cpu_with_instructions_of_any_length_runs_and_is_disassembled() {
    let folder = Folder::new();
    folder.write("narrow.tdl", include_str!("narrow.tdl"));
    folder.write("divide.ll", include_str!("divide.ll"));
    let flags = "--target-file narrow.tdl";
    folder.succeeds(&format!("{flags} -filetype=obj divide.ll"));
    let text = folder.succeeds(&format!("dis {flags} divide.o"));
    assert!(text.contains("\tcall\tputchar ") && text.contains("\t.short\ttable+8 "), "{text}");
    folder.write("again.s", &text);
    for input in ["divide.ll", "again.s"] {
        assert_eq!(folder.run(&format!("run {flags} {input} --code-address 0xc000")), (Some(1), "H".into()), "{input}");
    }
}

#[test]
fn a_fault_names_its_address_and_its_function() {
    let divide = "def Div : Alu<udiv, 0xc>;";
    let vague = "def Rand : Instruction<out GPR d> { meaning { opaque; } form \"rand {d}\" = 0x5500000 ++ d; }";
    for (additions, body, status, words) in [
        ("", "addi r1, r1, 1\n.long 0xffffffff", 132, "illegal instruction at"),
        ("", "trap", 133, "trap at"),
        ("", "ldw r1, [sp, -6]", 135, "misaligned load of 4 bytes from 0x"),
        ("", "ldb r1, [zero, 3]", 139, "stray load of 1 byte from 0x3 at"),
        ("", "sth r1, [zero, 8]", 139, "stray store of 2 bytes to 0x8 at"),
        ("", "stw r1, [lr, 0]", 139, "which is read-only"),
        ("", "addi r1, zero, 16\njumpr r1", 139, "stray jump to 0x10 at"),
        ("", "addi r1, lr, 2\njumpr r1", 139, "stray jump to 0x"),
        ("", "1: addi sp, sp, -4\nstw r1, [sp, 0]\njump 1b", 139, "the stack ran over: stray store of 4 bytes"),
        (divide, "div r1, r1, zero", 136, "division by zero"),
        (vague, "rand r1", 1, "does not state the result"),
    ] {
        let (code, said) = run_main(additions, body, "");
        assert!(
            code == Some(status) && said.contains(words) && said.contains(" at 0x") && said.contains("in `main`"),
            "{body}: {said}"
        );
    }
    let (status, said) = run_main("", "call abort", "");
    assert!(status == Some(134) && said.contains("called from `main`"), "{said}");
    assert_eq!(run_main("", "addi r1, zero, 263\ncall exit", ""), (Some(7), String::new()));
    let lenient = "def Lenient : Tuning { misaligned_access = true; }";
    assert_eq!(run_main(lenient, "ldw r1, [sp, -6]\nret", ""), (Some(0), String::new()));
}

#[test]
fn an_effect_that_is_not_stated_gets_one_warning() {
    let wait = "def Wait : Instruction { meaning { opaque; } form \"wait\" = 0x55000000; }";
    let (status, said) = run_main(wait, "wait\nwait\naddi r1, zero, 0\nret", "");
    assert!(status == Some(0) && said.lines().count() == 1 && said.contains("warning: `wait` at 0x"), "{said}");
}

#[test]
fn steps_and_cycles_are_counted_exactly() {
    let count = "addi r1, zero, 3\n1: addi r1, r1, -1\nldw r2, [sp, -4]\nbnonzero r1, 1b\nret";
    let slow = "extend LoadW { cycles = 5; } def Slow : Tuning { taken_branch = 10; }";
    let (status, said) = run_main(slow, count, "--profile --trace");
    // One `addi`, three rounds of 1 + 5 + 1, and the return; three jumps are taken.
    let share = said.lines().find(|line| line.ends_with("  main")).unwrap().split_whitespace().collect::<Vec<_>>();
    assert_eq!((status, share[0], share[2]), (Some(0), "53", "11"), "{said}");
    let traced: Vec<_> = said.lines().filter(|line| line.contains("  main  ")).collect();
    assert!(traced.len() == 11 && traced[1].contains("addi r1, r1, -1") && traced[1].ends_with(" r1=2"), "{said}");

    let total: usize = said.lines().last().unwrap().split(' ').next().unwrap().parse().unwrap();
    assert_eq!(run_main(slow, count, &format!("--step-limit {total}")).0, Some(0));
    for limit in [0, 1, total - 1] {
        let (status, said) = run_main(slow, count, &format!("--step-limit {limit} --trace"));
        assert!(status == Some(124) && said.lines().count() == limit + 1 && said.contains("step limit"), "{said}");
    }
}

#[test]
fn a_delay_slot_runs_before_the_jump_takes_effect() {
    let late = "def Nop : Instruction { meaning { } form \"nop\" = 0x00000000; }
        def Late : Instruction<GPR a, Label<Near> target> {
          delay_slots = 1;
          meaning { r7 = next; if a == 0 { jump target; } }
          form \"late {a}, {target}\" = 0x42 ++ a ++ target[21:2];
        }";
    let body = "addi r1, zero, 0\nlate r1, 1f\naddi r1, r1, 1\naddi r1, r1, 2\n1: late r1, 2f\naddi r1, r1, 4
        3: addi r1, r1, 8\n2: ori r2, zero, lo(3b)\nsub r2, r7, r2\nadd r1, r1, r2\nret";
    assert_eq!(run_main(late, body, ""), (Some(13), String::new()));
}

#[test]
fn code_that_changes_is_read_again() {
    // It makes a function on the stack, calls it, and changes its constant.
    let body = "add r8, lr, zero\naddi r9, sp, -8\nhigh r2, 0x5200\nori r2, r2, 0xe\nstw r2, [r9, 4]
        high r2, 0x1011\nori r2, r2, 1\nstw r2, [r9, 0]\naddi r1, zero, 0\ncallr r9
        ori r2, r2, 16\nstw r2, [r9, 0]\ncallr r9\njumpr r8";
    assert_eq!(run_main("", body, ""), (Some(18), String::new()));
}

#[test]
fn executables_and_flat_binaries_are_disassembled_to_their_bytes() {
    let folder = toy_folder();
    for target in tdlc_targets::ALL.iter().map(|target| target.name).chain(["toy.tdl"]) {
        let flags = format!("--target-file {target}");
        for output in ["first.bin", "first.elf"] {
            folder.succeeds(&format!("link {flags} hello.ll -o {output} --code-address 0x1000"));
        }
        let text = folder.succeeds(&format!("dis {flags} first.elf"));
        assert!(text.contains("\nmain:\n") && text.matches("greet").count() > 1, "{text}");
        folder.succeeds(&format!("dis {flags} first.bin --address 0x1000 -o flat.s"));
        folder.write("flat.s", &format!(".text\n.globl _start\n_start:\n{}", folder.read("flat.s")));
        folder.succeeds(&format!("link {flags} flat.s -o second.bin --code-address 0x1000 --no-runtime"));
        let [first, second] = ["first.bin", "second.bin"].map(|name| std::fs::read(folder.path(name)).unwrap());
        assert_eq!(first, second, "{target}");
    }
    assert!(folder.fails("dis first.bin").contains("pass -mtriple or --target-file"));
    assert!(folder.fails("dis first.elf --address 4").contains("flat binary"));
}
