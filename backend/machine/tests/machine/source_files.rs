//! Whole files of assembly: macros, looking ahead, spellings, messages, limits and mutations.

use crate::support::*;
use tdlc_machine::*;

pub struct Folder;

impl Files for Folder {
    fn read(&self, name: &[u8], _: Option<&str>, _: bool) -> Result<(String, Vec<u8>), String> {
        let text = match name {
            b"good.inc" => ".equ INCLUDED, 9",
            b"bad.inc" => "\n  .byte 999",
            b"self.inc" => ".include \"self.inc\"",
            _ => return Err("there is no such file".into()),
        };
        Ok((String::from_utf8_lossy(name).into(), text.into()))
    }
}

/// The object and the warnings, or the error, as they are printed.
pub fn assembled(processor: Processor, text: &str) -> Result<(Vec<u8>, String), String> {
    let mut warnings = String::new();
    let mut warn = |warning: AssemblyMessage| warnings += &warning.render("x.s", "warning");
    let object = assemble_file(processor.subtarget(), text.as_bytes(), &Folder, &mut warn);
    object.map(|object| (object, warnings)).map_err(|error| error.render("x.s", "error"))
}

pub fn bytes(processor: Processor, text: &str, name: &str) -> Vec<u8> {
    section(&assembled(processor, text).unwrap_or_else(|error| panic!("{error}")).0, name)
}

const MACROS: &str = r#"
    .data
    .macro entry name:req, size = 4, rest:vararg
\name\()_start: .byte \size, \rest
    .if \size > 4 && \size != 7 ; .byte 0xaa
    .elseif \size == 4 ; .byte 0xbb
    .else ; .exitm
    .endif
.Lmade\@: .long .Lmade\@ - \name\()_start
    .endm
    entry one, 8, 1, 2
    entry two,, 3
    ENTRY_AT = 1 + 1
    entry size=1, name=three, rest=ENTRY_AT
    .macro down n
    .if \n ; .byte \n ; down (\n - 1) ; .endif
    .endm
    down 5
    .purgem down
    .irp value, 1, 2 + 1, "4"
    .irpc digit, 12 ; .byte \value * \digit ; .endr
    .endr
    .set count, 0
    .rept 3 ; .byte count ; .set count, count + 1 ; .endr
    .ifdef count ; .byte 1 ; .endif
    .ifndef absent ; .byte 2 ; .endif
    .ifc a,b ; .error "no" ; .endif
    .ifb ; .byte 3 ; .endif
    .if 0 ; not even an instruction ; .if 1 ; .else ; .endif ; .endif
    .byte LATER, (end - start) * 2, 1 < 2, !0, 10UL
start: .sleb128 -200, 63 ; .uleb128 end - start ; .octa 0x0102030405060708090a0b0c0d0e0f10
    .space 32 - (. - start), 0x55
end:
    .org 0x80, 1
    . = . + 4
    .equ LENGTH, . - start
    .equ LATER, 77
    .long LENGTH
"#;

const THUMB: &str = "
    .syntax unified ; .cpu cortex-m33 ; .fpu fpv5-sp-d16 ; .thumb
    count .req r2
    .weak handler ; .thumb_set handler, plain
    .type reset, %function
reset:
    ldr sp, =0x20001234 ; ldr.n r0, =handler
    movs count, #2 ; lsl r8, #SHIFT
    stmfd r0!, {r4-r11, lr} ; ldmia.w r0!, {r4-r7} ; stmdb sp!, {r4}
    and r0, #~7 ; mov lr, #-3 ; add r1, r1, #-300 ; sub sp, #1024 ; orr.w r0, r0, #1
    itt eq ; addseq r0, r0, #1 ; vldmiaeq r0!, {s16-s31}
    ldr pc, [r0, r1, lsl #2] ; str sp, [r0] ; strd r2, [sp, #8]
    dsb ish ; bkpt ; mrs r0, psp_ns ; bxns lr ; vlstm r0 ; vcmpe.f32 s0, #0.0 ; vcvt.f32.s32 s0, s0, #15
    .thumb_func
plain: b.n plain
last: .ltorg
    .equ SHIFT, 3
";

const RISCV: &str = "
    .option push ; .option norelax ; la gp, value ; .option pop
    .option norvc ; .type value_reader, @function
1:  auipc t0, %pcrel_hi(value + 4) ; sw t1, %pcrel_lo(1b)(t0)
    lw a6, value ; sb a6, value, t2 ; call value_reader
    csrr a0, mhpmcounter4 ; jr 4(t0) ; sext.b a6, a7
    .insn i 0x13, 0, a6, a7, -4
    beq a6, a7, value_reader
    .fill 1200, 4, 0x13
    .p2align 4
value_reader: mret
    .data
value: .long 1, 2
";

const AARCH64: &str = "
    .arch armv8-a
    add x0, x0, #-1 ; bic x0, x0, #15 ; cneg x0, x1, mi ; uxtw x0, w1 ; mneg w0, w1, w2
    msr ICC_SRE_EL1, x0 ; mrs x0, mdscr_el1 ; tlbi vale1is, x0 ; at s1e1r, x0 ; prfm pstl1strm, [x0, #8] ; bti c
";

const SAMPLES: [(Processor, &str); 4] = [(M3, MACROS), (M33, THUMB), (RV32_RELAXED, RISCV), (A64, AARCH64)];

#[test]
fn macros_distances_and_spellings_give_the_bytes_that_llvm_gives() {
    for (processor, text) in SAMPLES.into_iter().filter(|_| installed(&["llvm-mc-22", "ld.lld-22"])) {
        // LLVM needs the number of a shift at once.
        let theirs = processor.llvm_mc(text.replace("#SHIFT", "#3").as_bytes()).unwrap_or_else(|it| panic!("{it}"));
        let (ours, warnings) = assembled(processor, text).unwrap_or_else(|error| panic!("{error}"));
        assert_same(&linked(&ours), &linked(&theirs), processor.triple);
        assert_eq!(warnings, "");
    }
}

#[test]
fn directives_change_the_features() {
    let refused = |processor, text| assembled(processor, text).unwrap_err();
    assert!(refused(M0, "udiv r0, r0, r1").contains("it needs `+hwdiv`"));
    assert_eq!(bytes(M0, ".cpu cortex-m3\nudiv r0, r0, r1", ".text").len(), 4);
    assert_eq!(bytes(M0, ".arch armv7e-m\n.fpu fpv4-sp-d16\nvpush {s0}", ".text").len(), 4);
    assert!(refused(M7, ".fpu softvfp\nvpush {s0}").contains("not available"));
    assert!(refused(M7, ".cpu cortex-m0\nudiv r0, r0, r1").contains("not available"));
    assert_eq!(bytes(RV32, ".option push\n.option rvc\nret\n.option pop\nret", ".text").len(), 6);
    assert_eq!(bytes(RV32, ".attribute arch, \"rv32imc\"\nret\n.option arch, -c\nret", ".text").len(), 6);
    assert!(refused(RV32, ".attribute arch, \"rv32i2p1_c2p0\"\ndiv a0, a0, a0").contains("`+m`"));
}

#[test]
fn a_file_claims_no_calling_convention_unless_it_says_so() {
    const HARD_FLOAT_ARGUMENTS: [u8; 2] = [28, 1];
    let claims = |text| bytes(M7, text, ".ARM.attributes").windows(2).any(|pair| pair == HARD_FLOAT_ARGUMENTS);
    assert!(!claims("nop") && claims(".eabi_attribute Tag_ABI_VFP_args, 1"));
}

#[test]
fn a_message_has_its_file_line_and_column() {
    for (text, expected) in [
        ("nop\n  adds r0, r1, [r2]", "x.s:2:16: error: no form of this instruction takes these operands\n"),
        ("movs r0, #MISSING", "`MISSING` is no register or constant"),
        ("\u{feff}nop\r\n/* a\r\n b */ label: .word 1, 2 3\r\n", "x.s:3:25: error: unexpected `3`"),
        ("# 40 \"start.S\"\nnop\n  frobnicate", "start.S:41:3: error: the instruction is unknown"),
        (".include \"bad.inc\"", "bad.inc:2:3: error: the value does not fit"),
        (".include \"none.inc\"", "x.s:1:10: error: there is no such file"),
        (
            ".macro m\n frobnicate\n.endm\n m",
            "x.s:2:2: error: the instruction is unknown\n  frobnicate\n  ^\nx.s:4:2: note",
        ),
        ("nop\n cbz r0, far\n.space 400\nfar:", "x.s:2:2: error: no form"),
        ("b.n far\n.space 4000\nfar:", "x.s:1:1: error: no form"),
        ("b .Lnowhere", "x.s:1:1: error: the local label `.Lnowhere` is not defined"),
        (".space SIZE", "x.s:1:8: error: expected a constant, but `SIZE` is not defined"),
        ("nop\n.if 1\nnop", "x.s:2:1: error: this condition has no `.endif`"),
        (".bss\n.byte 1", "x.s:2:1: error: this section can hold only zeros"),
        (".code 32", "x.s:1:1: error: the directive `.code 32` is not supported"),
        (".cfi_offset lr, -4", "`.cfi_startproc` is missing"),
        (".cfi_startproc\nnop", "`.cfi_endproc` is missing"),
        (".cfi_startproc\n.cfi_label x", "the directive `.cfi_label` is not supported"),
        (".fnstart\n.pad #3\n.fnend", "no opcodes for this"),
        (".loc 1 2", "no `.file` has given this number"),
        ("bl 0x1000", "no form of this instruction"),
        ("ldr r0, #8", "no form of this instruction"),
        (".globl a\n.set a, elsewhere", "does not lead to a definition"),
        ("nop /* open", "x.s:1:"),
        (".org 8\n.org 4", "x.s:2:"),
    ] {
        let report = assembled(M3, text).err().unwrap_or_default();
        assert!(report.contains(expected), "`{text}` gave: {report}");
    }
    assert_eq!(
        bytes(M3, "1: movs r0, #2f - 1b\n2: .set n, 1\n.rept 2\nmovs r0, #n\n.set n, 9\n.endr", ".text"),
        [2, 32, 1, 32, 9, 32]
    );
    assert!(assembled(RV32_RELAXED, "1: call f\n2: li a0, 2b - 1b\n.space 2b - 1b").is_err());
    assert_eq!(bytes(M3, ".include \"good.inc\"\n.byte INCLUDED\n.incbin \"good.inc\", 1, 3", ".text"), b"\x09equ");
}

#[test]
fn what_is_dropped_is_warned_of_once() {
    let (_, warnings) = assembled(M3, ".arch_extension mp\n.arch_extension mp").unwrap();
    assert_eq!(warnings.matches(": warning: ").count(), 1, "{warnings}");
    assert!(warnings.starts_with("x.s:1:1: warning: `thumb` has no feature `mp`"));
}

#[test]
fn a_blow_up_is_refused() {
    for (text, expected) in [
        (".macro m\nm\nm\n.endm\nm", "nested more than"),
        (".include \"self.inc\"", "nested more than"),
        (".macro m x\nm \\x\\x\n.endm\nm a", "too long"),
        (".rept 1 << 40\nnop\n.endr", "too long"),
        (".rept 5000\n.rept 5000\n.rept 5000\n.if 0\n.endif\n.endr\n.endr\n.endr", "too long"),
        (".rept 1000\n.space 1 << 27\n.endr", "too large"),
        (".rept 1000\n.p2align 24\n.byte 1\n.endr", "too large"),
        (".fill 1 << 62, 8", "too large"),
        (".org 1 << 40", "too large"),
        (&format!(".long {}1", "-~!(".repeat(10_000)), "nested too deeply"),
        ("a: .space b - a + 1\nb:", "still change"),
        (".set a, b\n.set b, a\n.long a", "does not lead to a definition"),
    ] {
        let report = assembled(M3, text).err().unwrap_or_default();
        assert!(report.contains(expected), "`{:.60}` gave: {report}", text);
    }
}

#[test]
fn no_mutation_of_a_text_panics() {
    const PIECES: [&str; 24] = [
        "\"",
        "'",
        "\\",
        "\n",
        ":",
        ",",
        "(",
        "]",
        "{",
        "=",
        ".",
        "#",
        "-",
        "/*",
        "\0",
        "é",
        " 1f",
        " 1b",
        "-1",
        "0",
        "0x7fffffffffffffff",
        "0x8000000000000000",
        "\n.endr\n",
        "\n.bss\n",
    ];
    let mut state = 0x9e37_79b9_7f4a_7c15u64;
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % bound
    };
    let rounds = std::env::var("TDLC_MUTATIONS").map_or(600, |count| count.parse().unwrap());
    let mut refused = 0;
    for round in 0..rounds {
        let (processor, sample) = SAMPLES[round % SAMPLES.len()];
        let mut text = sample.as_bytes().to_vec();
        for _ in 0..1 + below(3) {
            let (at, from) = (below(text.len()), below(sample.len()));
            let end = text.len().min(at + below(3) * below(5));
            let copied = &sample.as_bytes()[from..sample.len().min(from + below(20))];
            text.splice(at..end, [PIECES[below(PIECES.len())].as_bytes(), copied, b""][below(3)].iter().copied());
        }
        let outcome =
            std::panic::catch_unwind(|| assemble_file(processor.subtarget(), &text, &Folder, &mut drop).is_err());
        refused +=
            usize::from(outcome.unwrap_or_else(|_| panic!("round {round}:\n{}", String::from_utf8_lossy(&text))));
    }
    assert!((rounds / 4..rounds).contains(&refused), "{refused} of {rounds} were refused");
}
