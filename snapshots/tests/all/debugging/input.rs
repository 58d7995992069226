//! What small modules ask for, and what they get.

use tdlc_codegen::{FileType, Note, Options};
use tdlc_snapshots::{A64, M3, MIPS, RV32, compile, try_compile};

const DESCRIBED: &str = r#"
define void @f() nounwind !dbg !3 {
  call void @g(), !dbg !5
  ret void, !dbg !5
}
declare void @g()
!llvm.dbg.cu = !{!1}
!1 = distinct !DICompileUnit(language: DW_LANG_C11, file: !2, emissionKind: FullDebug)
!2 = !DIFile(filename: "main.c", directory: "/")
!3 = distinct !DISubprogram(name: "f", scope: !2, file: !2, line: 7, spFlags: DISPFlagDefinition, unit: !1)
!4 = distinct !DILexicalBlock(scope: !3, file: !2)
!5 = !DILocation(line: 8, scope: !4)
"#;

fn text(ir: &str, options: &Options) -> String {
    String::from_utf8(compile(ir, options).bytes).unwrap()
}

#[test]
fn stack_use_says_whether_it_is_bounded() {
    let more = r#"
        source_filename = "a.c"
        declare void @use(ptr)
        define void @fixed() nounwind { %a = alloca [100 x i32]  call void @use(ptr %a)  ret void }
        define void @grows(i32 %n) nounwind { %a = alloca i8, i32 %n  call void @use(ptr %a)  ret void }
        define void @realigns() nounwind alignstack(8) "interrupt"="" { call void @use(ptr null)  ret void }"#;
    let options = Options { stack_usage: true, ..M3.options(FileType::Object) };
    let report = compile(&[DESCRIBED, more].concat(), &options).stack_usage.unwrap();
    let expected = "main.c:7:0:f\t8\tstatic\na.c:0:0:fixed\t408\tstatic\na.c:0:0:grows\t8\tdynamic\n\
                    a.c:0:0:realigns\t12\tdynamic,bounded\n";
    assert_eq!(String::from_utf8_lossy(&report), expected);
}

#[test]
fn invalid_debug_metadata_is_left_out_with_a_warning() {
    let options = M3.options(FileType::Assembly);
    assert!(text(DESCRIBED, &options).contains(".debug_info"));
    assert!(!text(&DESCRIBED.replace("FullDebug", "NoDebug"), &options).contains(".debug"));
    let faults = [
        ("scope: !3, file", "scope: !4, file"),
        ("scope: !4)", "scope: !4, inlinedAt: !5)"),
        ("scope: !4)", "scope: !2)"),
        ("scope: !2, file", "scope: !3, file"),
        ("line: 7", "line: 7, type: !99"),
    ];
    for (right, wrong) in faults {
        let mut notes = Vec::new();
        let ir = DESCRIBED.replace(right, wrong);
        let output = tdlc_codegen::compile(ir.as_bytes(), tdlc_targets::ALL, &options, &mut |note| notes.push(note));
        assert!(matches!(&notes[..], [Note::Warning(message)] if message.contains("is invalid")), "{wrong}: {notes:?}");
        assert!(!String::from_utf8_lossy(&output.unwrap().bytes).contains(".debug_info"));
    }
}

#[test]
fn only_a_function_that_may_be_unwound_gets_a_table() {
    let with = |attributes: &str| {
        format!("declare void @g()\ndefine void @f() {attributes} {{ call void @g()  call void @g()  unreachable }}")
    };
    for (platform, table) in [(M3, ".unwind_raw"), (A64, ".eh_frame"), (RV32, ".eh_frame")] {
        let options = platform.options(FileType::Assembly);
        assert!(!text(&with("nounwind"), &options).contains(table));
        assert!(!text("define void @leaf() { ret void }", &options).contains(table));
        assert!(text(&with("nounwind uwtable"), &options).contains(table));
        assert!(text(&with(""), &options).contains(table));
    }
    // An exception, or a backtrace, may leave a function that never returns, so that saves the return address.
    for attributes in ["minsize", "minsize nounwind"] {
        assert!(text(&with(attributes), &M3.options(FileType::Assembly)).contains("push"));
    }
}

#[test]
fn position_independent_code_is_refused_where_a_description_has_only_absolute_addresses() {
    let flag = "!llvm.module.flags = !{!0}\n!0 = !{i32 8, !\"PIC Level\", i32 2}\n";
    let loads = format!(
        "@x = dso_local global i32 0\ndefine i32 @f() nounwind {{ %x = load i32, ptr @x  ret i32 %x }}\n{flag}"
    );
    for platform in [M3, RV32, A64] {
        compile(&loads, &platform.options(FileType::Object));
    }
    let options = MIPS.options(FileType::Object);
    let error = try_compile(&loads, &options).unwrap_err().render("pic.ll");
    assert!(error.contains("pic.ll:2:") && error.contains("position-independent"), "{error}");
    compile(&loads, &Options { relocation_model: Some(tdlc_codegen::RelocationModel::Static), ..options });
}

#[test]
fn a_misaligned_address_gets_a_directive_that_no_assembler_aligns() {
    let ir = "@p = global <{ ptr, i8, ptr }> <{ ptr @p, i8 1, ptr @p }>, align 4";
    let text = text(ir, &RV32.options(FileType::Assembly));
    assert!(text.contains("\t.long\tp\n\t.byte\t1\n\t.4byte\tp\n"), "{text}");
}
