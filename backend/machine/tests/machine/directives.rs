//! Directives, aliases and macros beside what GNU as and LLVM make of them, and the tables that directives describe.

use crate::source_files::{Folder, assembled, bytes};
use crate::support::*;
use tdlc_machine::FileOptions;

fn ours(processor: Processor, text: &str) -> Vec<u8> {
    let (object, warnings) = assembled(processor, text).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(warnings, "");
    object
}

fn by_llvm(processor: Processor, text: &str) -> Vec<u8> {
    processor.llvm_mc(text.as_bytes()).unwrap_or_else(|error| panic!("{error}"))
}

/// The lines that a tool prints of an object.
fn shown(tool: &str, flag: &str, object: Vec<u8>) -> Vec<String> {
    let (printed, said) = talk(tool, &[flag, "-"], object);
    assert_eq!(said, "");
    printed.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

const GENERAL: &str = r#"
    .data
    .subsection 2 ; last: .byte 0x22
    .data 1 ; .byte 0x11, last - first
    .data ; first: .dc.b 1, 2 ; .dc.w 3 ; .dc.l first ; .dc.a last ; .ds.w 2, 7 ; .dcb.l 2, -1
    .pushsection .data, 1 ; .byte 0x12 ; .popsection
    .string16 "ab" ; .string32 "c" ; .string8 "\v"
    .balign 2 ; .balignw 16, 0x1234 ; .long 0 ; .p2alignl 4, 0x01020304
    .fill 1, 8, -1 ; .float 0f1.5, 1.00000017881393432617187499 ; .octa 18446744073709551617
    .set step, 1 ; .eqv twice, 2 * step ; .byte twice ; .set step, 4 ; .byte twice, 1 ! 0xfe & 0xff
    .ifc 'a','a' ; .byte 1 ; .elsec ; .byte 2 ; .endc
    .ifc r0 + 1, r0+1 ; .byte 3 ; .endif
    .altmacro
    .macro entry name, value, text
    LOCAL here
here: name&_entry: .byte value, here - first, \value
    .byte text
    .endm
    entry one, %step + 1, <1, 2>
    entry two, %(step * 3), <3 !> 2>
    .noaltmacro
    .long two_entry - one_entry
    .section .rodata, #alloc
    .byte 5
"#;

const THUMB: &str = "
    .syntax unified ; .thumb
    .macro names
    mov a1, v1 ; mov wr, v8 ; push {a2-a4, v2-v5} ; adds v3, a3, #1
    .endm
    names
    movs.n r0, #v1 ; .equ v1, 9
    ldr r0, =1 ; ldr r1, =0xffff ; ldr r2, =#-2 ; ldr r3, =0x12345 ; ldr r4, =later
    adr r0, function ; adr r1, data ; add r2, pc, #8
    ldrb r0, data ; ldrd r0, r1, data ; pld data ; pld [r0, r1, lsl #2]
    mrc p15, 0, r0, cr1, cr0 ; ldc p11, cr0, [r0], {0x21}
    .syntax divided
    add r0, #1 ; mov r1, #2 ; mov r2, r3 ; mov r8, r0 ; lsl r0, r1, #2 ; neg r0, r1 ; add sp, #4 ; mul r0, r1
    .syntax unified
    .ltorg
    .align 0
data: .word 1, 2
    .thumb_func
function: bx lr
later: nop
";

#[test]
fn directives_and_spellings_give_the_bytes_that_gnu_as_gives() {
    if installed(&["arm-none-eabi-as", "ld.lld-22"]) {
        let text = format!("{GENERAL}.text{THUMB}");
        let theirs = run("arm-none-eabi-as", &["-mcpu=cortex-m3"], text.as_bytes()).unwrap_or_else(|it| panic!("{it}"));
        assert_same(&linked(&ours(M3, &text)), &linked(&theirs), "GNU as");
    }
}

#[test]
fn what_refers_to_another_object_has_its_relocation() {
    let text = ".equ near, elsewhere ; .equ beyond, near + 4 ; .equ unused, pulled_in ; .weakref perhaps, missing
                .equ rom, 0x1001
                b near ; bne near ; bl near ; bl rom ; .word beyond, perhaps
                .reloc ., R_ARM_NONE, kept ; nop";
    if installed(&["llvm-readelf-22", "llvm-nm-22"]) {
        let lines = shown("llvm-readelf-22", "-r", ours(M0, text));
        let words = lines.iter().map(|line| line.split(' ').collect::<Vec<_>>()).filter(|it| it.len() == 5);
        let found: Vec<_> = words.map(|it| format!("{} {}", &it[2][6..], it[4])).collect();
        let expected = "THM_JUMP11 elsewhere, THM_JUMP8 elsewhere, THM_CALL elsewhere, THM_CALL .L.absolute.1001, \
                        ABS32 elsewhere, ABS32 missing, NONE kept";
        assert_eq!(found.join(", "), expected);
        assert_eq!(shown("llvm-nm-22", "-u", ours(M0, text)), ["U elsewhere", "U kept", "w missing", "U pulled_in"]);
    }
    assert_eq!(bytes(M0, text, ".text")[12..16], [4, 0, 0, 0]);
}

#[test]
fn a_missing_prefix_is_added_only_if_that_is_asked_for() {
    let implied = "moveq r0, #1; addne r1, r2, r3; ldreq r0, [r1]; streq r0, [r1]; movseq r0, #3
                   1: bxgt lr; movle r0, r1; bne 1b; it lt; movlt r0, r1; popcs {pc}; nop";
    let stated = "itett eq; moveq r0, #1; addne r1, r2, r3; ldreq r0, [r1]; streq r0, [r1]; it eq; movseq r0, #3
                  1: it gt; bxgt lr; it le; movle r0, r1; bne 1b; it lt; movlt r0, r1; it cs; popcs {pc}; nop";
    let implying = Processor { features: "+implicit-it=always", ..M3 };
    assert_eq!(bytes(implying, implied, ".text"), bytes(M3, stated, ".text"));
    assert!(assembled(M3, implied).is_err());
}

#[test]
fn an_optional_unit_is_claimed_only_if_it_is_used() {
    let attributes = |text| bytes(M3, text, ".ARM.attributes");
    assert_eq!(attributes(".cpu cortex-m4; vpush {s0}"), attributes(".cpu cortex-m4; .fpu fpv4-sp-d16; vpush {s0}"));
    assert_ne!(attributes(".cpu cortex-m4; vpush {s0}"), attributes(".cpu cortex-m4; nop"));
    assert!(assembled(M3, ".cpu cortex-m4; .fpu softvfp; vpush {s0}").is_err());
}

const FRAMES: &str = "
    .cfi_sections .eh_frame, .debug_frame
    .globl first, elsewhere
first: .cfi_startproc
    nop ; .cfi_def_cfa_offset 16 ; .cfi_offset LINK, -8 ; .cfi_rel_offset 6, 0
    CALL first
    .cfi_remember_state ; .cfi_adjust_cfa_offset 32 ; .cfi_rel_offset 7, 8 ; .cfi_register 8, 9
    .fill 100, 4, 0
    nop ; .cfi_def_cfa_register 5 ; .cfi_undefined 10 ; .cfi_same_value 6 ; .cfi_restore 7
    nop ; .cfi_escape 0x07, 4
    nop ; .cfi_def_cfa STACK, 0
    nop ; .cfi_endproc
second: .cfi_startproc ; .cfi_signal_frame ; .cfi_personality 0x1b, first ; .cfi_lsda 0x1b, first
    nop ; .cfi_undefined LINK ; nop ; .cfi_endproc
";

const LINES: &str = r#"
    .file 1 "one.c" ; .file 3 "folder/two.h" ; .file 2 "one.c"
    .loc 1 10 2 ; nop
    .loc 3 400 0 prologue_end ; CALL elsewhere
    .loc 2 11 7 is_stmt 0 discriminator 2 ; nop
elsewhere: .loc 1 9 ; nop
"#;

#[test]
fn frames_and_lines_read_as_those_that_llvm_makes() {
    let processors = [(M3, "lr sp bl"), (A64, "w30 sp bl"), (RV32_RELAXED, "ra sp call"), (MIPS, "$31 $sp jal")];
    for (processor, words) in processors.into_iter().filter(|_| installed(&["llvm-dwarfdump-22", "ld.lld-22"])) {
        let names = ["LINK", "STACK", "CALL"].into_iter().zip(words.split(' '));
        let text = names.fold(format!("{FRAMES}{LINES}"), |text, (name, word)| text.replace(name, word));
        let rows = |object: Vec<u8>| {
            let program = run("ld.lld-22", &["-e0", "-Ttext=0x100000", "--image-base=0"], &object).unwrap();
            let lines = ["--eh-frame", "--debug-line"].map(|flag| shown("llvm-dwarfdump-22", flag, program.clone()));
            let is_row = |line: &String| line.starts_with("0x") && line.contains("100") && !line.contains("end_seq");
            lines.concat().into_iter().filter(is_row).collect::<Vec<_>>()
        };
        let found = rows(ours(processor, &text));
        assert!(found.len() >= 2 * 8 + 4, "{found:#?}");
        assert_eq!(found, rows(by_llvm(processor, &text)), "{}", processor.triple);
    }
}

#[test]
fn a_text_can_have_its_own_lines() {
    let text = "nop\n.macro twice\nnop\nnop\n.endm\n\ntwice\n# 70 \"other.S\"\nbx lr";
    let options = FileOptions { described: Some((b"/folder".into(), b"x.s".into())), ..FileOptions::default() };
    let object = options.assemble(M3.subtarget(), text.as_bytes(), &Folder, &mut drop).unwrap();
    if installed(&["llvm-dwarfdump-22"]) {
        let lines = shown("llvm-dwarfdump-22", "--debug-line", object.clone());
        let rows =
            lines.iter().filter_map(|line| Some(line.strip_prefix("0x000000000000000")?.split_once(" 0 0 0")?.0));
        assert_eq!(rows.collect::<Vec<_>>(), ["0 1 0 1", "2 7 0 1", "4 7 0 1", "6 70 0 2", "8 70 0 2"]);
        assert!(shown("llvm-dwarfdump-22", "--verify", object).contains(&"No errors.".into()));
    }
}

#[test]
fn a_described_prologue_gives_the_opcodes_that_llvm_gives() {
    for prologue in [
        ".save {r4-r7, lr} ; .pad #8 ; .pad #16",
        ".pad #8 ; .save {r4, r6, r11, lr} ; .vsave {d8-d11} ; .pad #2000",
        ".save {r4, r7, lr} ; .setfp r7, sp, #4 ; .save {r8} ; .pad #64",
        ".movsp r12 ; .save {r0-r1}",
        ".save {r4} ; .cantunwind",
    ] {
        let text = format!("f: .fnstart ; {prologue} ; nop ; .fnend");
        let opcodes = |object| {
            let lines = shown("llvm-readelf-22", "--unwind", object).into_iter();
            let lines = lines.filter(|line| line.contains(" ; ") && !line.contains("finish") || line.contains("Cant"));
            lines.map(|line| line.rsplit(" ; ").next().unwrap().to_owned()).collect::<Vec<_>>()
        };
        if installed(&["llvm-readelf-22"]) {
            let found = opcodes(ours(M7, &text));
            assert!(!found.is_empty() && found == opcodes(by_llvm(M7, &text)), "{prologue}: {found:#?}");
        }
    }
}

/// Each line leaves in `$v0` what stands before it. `$t0` is 100 and `$t1` is -7.
const MIPS_MACROS: &str = "
    0x11223344 | lw $v0, word
    0x11223344 | la $v0, word + 4; lw $v0, -4($v0)
    0x11223344 | lw $v0, word - 100($t0)
    0x11223344 | move $v0, $t0; la $v0, word - 100($v0); lw $v0, ($v0)
    0x55112233 | la $v0, word; ulw $v0, 1($v0)
    0x2233 | la $v0, word; ulhu $v0, 1($v0)
    -7 | la $t2, spare; usw $t1, 1($t2); ulw $v0, 1($t2)
    -7 | la $t2, spare; ush $t1, 1($t2); ulh $v0, 1($t2)
    -7 | la $t2, spare; sd $t0, 0($t2); ld $t2, 0($t2); move $v0, $t3
    100 | sw $t0, spare; lw $v0, spare
    7 | abs $v0, $t1
    -100 | neg $v0, $t0
    99 | subu $v0, $t0, 1
    0x12345678 + 100 | move $v0, $t0; addu $v0, 0x12345678
    96 | and $v0, $t0, -8
    ~0x67 | nor $v0, $t0, 7
    300 | mul $v0, $t0, 3
    -14 | div $v0, $t0, $t1
    2 | rem $v0, $t0, $t1
    33 | divu $v0, $t0, 3
    0x40000006 | ror $v0, $t0, 4
    0x40000006 | li $t2, 28; rol $v0, $t0, $t2
    1 | seq $v0, $t0, 100
    1 | sne $v0, $t0, $t1
    0 | sgtu $v0, $t0, $t1
    1 | sge $v0, $t0, 100
    0 | sle $v0, $t0, 99
    1 | li $v0, 1; blt $t1, $t0, 1f; li $v0, 0; 1:
    0 | li $v0, 1; bltu $t1, 100000, 1f; li $v0, 0; 1:
    1 | li $v0, 1; bgt $zero, $t1, 1f; li $v0, 0; 1:
    0 | li $v0, 1; ble $t0, 0, 1f; li $v0, 0; 1:
    1 | li $v0, 1; beq $t0, 100, 1f; li $v0, 0; 1:
    1 | .set link, $t2; la link, 1f; li $v0, 1; j link; li $v0, 0; 1:";

#[test]
fn macros_do_what_they_say() {
    let cases = MIPS_MACROS.lines().filter_map(|line| line.split_once('|')).collect::<Vec<_>>();
    let checks = cases.iter().zip(1..).map(|((expected, statements), number)| {
        format!("{statements}\nli $a0, {number}; li $v1, {expected}; bne $v0, $v1, stop\n")
    });
    let text = format!(
        ".globl __start; .ent __start; __start: li $t0, 100; li $t1, -7\n{}
         li $a0, 0; stop: li $v0, 4001; syscall; .end __start
         .data; .byte 1; word: .word 0x11223344, 0x55; spare: .word 0, 0",
        checks.collect::<String>()
    );
    for processor in [MIPS, Processor { cpu: "mips32", ..MIPS }].into_iter().filter(|_| installed(&["qemu-mipsel"])) {
        let status = exit_status("qemu-mipsel", &run("ld.lld-22", &[], &ours(processor, &text)).unwrap());
        assert_eq!(status, 0, "{:?}", cases.get(status - 1));
    }
}

#[test]
fn a_macro_keeps_to_what_the_text_allows() {
    assert!(assembled(MIPS, ".set noat; sw $t0, elsewhere").is_err() && assembled(MIPS, "jal $sp + 4").is_err());
    assert!(assembled(MIPS, ".set noreorder; jr $ra; la $v0, elsewhere").unwrap().1.contains("delay slot"));
    assert_eq!(bytes(MIPS, ".data; .byte 1; .4byte 2; .align 0; .word 3", ".data").len(), 9);
}
