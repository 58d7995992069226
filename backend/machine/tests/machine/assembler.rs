//! Assembly as people write it.

use crate::support::*;
use tdlc_machine::*;

const DIRECTIVES: &str = r#"
    .equ LIMIT, (1 << 4) + 2 * 3 | 1
    .pushsection .other, "aw", %progbits   /* a comment
                                              of two lines */
    .globl table ; .type table, %object
table: .byte 1, -1, 'a', ';', LIMIT
    .balign 4
1:  .long 1b, 2f + 4, start, 2f - 1b
    .short 0x1234, 0b101, 017
2:  .asciz "a;b\n\"\101"
    .zero 3 ; .fill 2, 2, 7
    .rept 2 ; .quad -2 ; .endr
    .size table, . - table
    .popsection
    .set alias, table + 2
    .comm shared, 8, 4
    .data
    .long alias, shared, table - .
    .text
"#;

const THUMB: &str = "
    .syntax unified
    .thumb_func
start:
    PUSH {r4-r7, LR}  @ saved
    ldr r0, =table + 4 ; ldr r1, =0x12345678
    ldr r2, word
1:  subs r0, #1
    bne 1b
    cbz r1, 2f
    ite eq
    moveq r0, #LIMIT
    addne r0, r13, #8
2:  movw r3, #:lower16:table
    movt r3, #:upper16:(table + 8)
    mrs r0, PRIMASK ; cpsid i ; dsb ; isb sy ; wfi
    ldmia r0!, {r4-r11}
    vpush {s16-s31}
    ldr r0, [r1] ; str r0, [ r1, #0x10 ]
    bl start
    pop {r4-r7, pc}
    .ltorg
word: .word start
";

const RISCV: &str = "
start:
    lui a0, %hi(table) ; lw a1, %lo(table + 4)(a0)  # a comment
    lui a0, %hi(0x12345800) ; addi a0, a0, %lo(0x12345800)
1:  addi x10, x10, -1
    call start
    bnez a0, 1b
    csrr t0, mstatus ; csrw mepc, t0
    li a2, 0x12345678
    sw t0, (t1)
    .p2align 4
    mret
";

const AARCH64: &str = "
start:
    adrp x0, table ; add x0, x0, :lo12:table  // a comment
1:  subs w1, w1, 1
    b.ne 1b
    stp x29, x30, [sp, #-16]!
    dmb ish
    bl start
    ret
";

#[test]
fn a_file_gives_the_bytes_that_llvm_gives() {
    if !installed(&["llvm-mc-22", "ld.lld-22"]) {
        return;
    }
    for (processor, code) in [(M7, THUMB), (RV32C, RISCV), (A64, AARCH64)] {
        let text = format!("{DIRECTIVES}{code}");
        let ours = linked(&assemble(processor.subtarget(), text.as_bytes()).unwrap());
        assert_same(&ours, &linked(&processor.llvm_mc(text.as_bytes()).unwrap()), processor.triple);
    }
}

#[test]
fn inline_assembly_shares_the_function_and_its_pool() {
    let forms = Forms::new(M3.subtarget());
    let texts =
        ["ldr r0, =fn0\n1: nop\n.pushsection .other, \"a\"\n.long 1b\n.popsection", "", "b 1b\nldr r1, =77777; bx lr"];
    let code = [Code { items: texts.map(assembly_item).to_vec(), ..Code::default() }];
    assert_eq!(lay_out(&forms, &code[0], Output::Object).unwrap().size(), 20);
    if installed(&["llvm-mc-22", "ld.lld-22"]) {
        let text = write_assembly(&module(&forms, &code, Output::Assembly)).unwrap();
        let ours = linked(&write_elf(&module(&forms, &code, Output::Object)).unwrap());
        assert_same(&ours, &linked(&M3.llvm_mc(&text).unwrap()), "inline assembly");
    }
}

#[test]
fn a_mistake_is_reported_with_its_line() {
    let forms = Forms::new(M3.subtarget());
    let deep = format!(".long {}", "(".repeat(100_000));
    for (mistake, expected) in [
        ("frobnicate r0", "unknown"),
        ("movs r0, r1, r2, r3", "takes these operands"),
        ("b 9f", "no such numbered label"),
        (".long 9b", "no label `9`"),
        ("cbz r0, . + 1000", "reaches"),
        ("it eq; movne r0, r1", "condition `eq`"),
        (".byte 256", "does not fit"),
        (".long 1 / 0", "cannot be applied"),
        (".ascii \"open", "does not end"),
        (".space 1 << 40", "too large"),
        (".p2align 63", "too large"),
        (".macro twice", "has no `.endm`"),
        (".data", "must return"),
        ("same: same:", "defined twice"),
        (&deep, "nested"),
    ] {
        match inline(&forms, &format!("nop\n{mistake}")) {
            Err(LayoutError::Assembly { source: 7, line: 2, message, .. }) if message.contains(expected) => {}
            other => panic!("`{mistake}` gave {other:?}"),
        }
    }
}

#[test]
fn text_that_we_cannot_read_is_passed_on_in_assembly() {
    let forms = Forms::new(M3.subtarget());
    let code = Code { items: vec![assembly_item("frobnicate r0 @ as it is")], ..Code::default() };
    let text = write_assembly(&module(&forms, &[code], Output::Assembly)).unwrap();
    assert!(String::from_utf8(text).unwrap().contains("\tfrobnicate r0 @ as it is\n"));
}
