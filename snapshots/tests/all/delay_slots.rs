//! Delay slots, and addresses whose addend is split over two instructions.

use std::fmt::Write;
use std::process::Command;

use tdlc_snapshots::{Linker, MIPS, Workshop};

fn body(ir: &str) -> Vec<String> {
    MIPS.listing(ir).instructions("f")
}

/// The instruction after the first that starts like this.
fn slot_of(instructions: &[String], start: &str) -> String {
    let jump = instructions.iter().position(|line| line.starts_with(start)).expect("the jump is there");
    instructions[jump + 1].clone()
}

#[test]
fn an_earlier_instruction_fills_a_slot() {
    let ir = "define i32 @f(i32 %a, i32 %b) {\n  %sum = add i32 %a, %b\n  ret i32 %sum\n}";
    assert_eq!(body(ir), ["jr $ra", "addu $v0, $a0, $a1"]);
    let unfilled = MIPS.listing_with(ir, |options| options.controls.disabled.push("fill-slots".into()));
    assert_eq!(unfilled.instructions("f"), ["addu $v0, $a0, $a1", "jr $ra", "nop"]);
}

#[test]
fn what_a_branch_tests_stays_before_it_and_accesses_keep_their_order() {
    let instructions = body(
        "define void @f(ptr %p, ptr %q) {
  store volatile i32 0, ptr %q
  %flag = load volatile i32, ptr %p
  %set = icmp ne i32 %flag, 0
  br i1 %set, label %more, label %done
more:
  store volatile i32 0, ptr %p
  br label %done
done:
  ret void
}",
    );
    assert_eq!(slot_of(&instructions, "b"), "nop");
}

#[test]
fn a_tail_call_needs_no_home_area_and_a_call_does() {
    let calling =
        |mark| body(&format!("declare void @g()\ndefine void @f() {{\n  {mark} call void @g()\n  ret void\n}}"));
    assert_eq!(calling("tail"), ["j g", "nop"]);
    let instructions = calling("");
    assert_eq!(instructions[..2], ["addiu $sp, $sp, -24", "sw $ra, 20($sp)"]);
    assert_eq!(slot_of(&instructions, "jal"), "nop");
}

/// A loop whose branches both ways are out of reach, with work in their slots; inline assembly that leaves its slots to
/// the assembler; and addends with every kind of carry into the upper half.
#[test]
fn far_branches_inline_assembly_and_large_addends_run() {
    let Some(workshop) = Workshop::open(MIPS) else { return };
    let mut source = String::from(
        r#"char big[0x30000];
volatile int sink;
__attribute__((noinline)) int far(int n) {
  int sum = 0;
  for (int i = 0; i < n; i++) {
    sum += 3;
    if (i != 1) __asm__ volatile("j 1f\n .fill 40000, 4, 13\n1:");
    else sink = i;
  }
  return sum;
}
int main(void) {
  int skipped = 0;
  __asm__("b 1f\n addiu %0, %0, 1\n1:" : "+r"(skipped));
  if (skipped || far(sink + 5) != 15) return 1;
"#,
    );
    for (value, offset) in (1..).zip([0x7fff, 0x8000, 0xffff, 0x10000, 0x18004, 0x2fffc]) {
        writeln!(source, "  *(volatile char *)&big[{offset}] = {value};").unwrap();
        writeln!(source, "  sink = {offset};\n  if (big[sink] != {value}) return 2;").unwrap();
    }
    let ir = workshop.ir(&workshop.write("c", source + "}\n"), &["-O2"]).unwrap();
    let ours = workshop.write("o", MIPS.object(&ir));
    let theirs = workshop.assemble(tdlc_snapshots::Assembler::Clang, MIPS.listing(&ir).text.as_bytes()).unwrap();
    let code = |object| {
        let program = workshop.link(Linker::Lld, &[object]).unwrap();
        workshop.run(&program).unwrap();
        let dump = workshop.output(Command::new("llvm-objdump-22").args(["-s", "--section=.text"]).arg(program));
        dump.unwrap().split_once("Contents").unwrap().1.to_owned()
    };
    assert!(code(ours.clone()) == code(theirs), "the text assembles to other bytes");
    workshop.run(&workshop.link(Linker::Gnu, &[ours]).unwrap()).unwrap();
}

#[test]
fn hard_floats_are_refused() {
    let ir = "define void @f() \"target-features\"=\"+fpxx\" {\n  ret void\n}";
    let error = tdlc_snapshots::try_compile(ir, &MIPS.options(tdlc_codegen::FileType::Object)).unwrap_err();
    assert!(error.message.contains("`fpxx`"), "{}", error.message);
}
