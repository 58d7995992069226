//! Every name in the input is honoured, harmless, or an error that says how to vouch for it.

use object::read::elf::ElfFile32;
use object::{Endianness, Object, ObjectSection};
use tdlc_codegen::{FileType, Options};
use tdlc_snapshots::{A64, M3, M4F, MIPS, Platform, RV32, RV64, compile, try_compile};

fn function(attributes: &str, body: &str) -> String {
    format!("declare void @g()\ndefine void @f(ptr %p) {attributes} {{\n  {body}\n  ret void\n}}\n!0 = !{{}}\n")
}

fn features(list: &str) -> String {
    function(&format!(r#""target-features"="{list}""#), "")
}

fn flag(name: &str, value: u32) -> String {
    format!("{}!llvm.module.flags = !{{!1}}\n!1 = !{{i32 1, !\"{name}\", i32 {value}}}", function("", ""))
}

fn refusal(platform: Platform, ir: &str) -> String {
    try_compile(ir, &platform.options(FileType::Object)).err().map(|error| error.message).unwrap_or_default()
}

#[test]
fn an_unknown_name_is_an_error_until_the_user_vouches_for_it() {
    for (platform, ir, name) in [
        (M3, function("novel", ""), "novel"),
        (M3, function(r#""novel"="7""#, ""), "novel=7"),
        (M3, function(r#""frame-pointer"="reserved""#, ""), "frame-pointer=reserved"),
        (M3, function("", "call void @g() novel"), "novel"),
        (M3, function("", "call void @g() #0") + "attributes #0 = { \"novel\" }", "novel"),
        (M3, function("", "call void %p(ptr novel(4) %p)"), "novel"),
        (M3, function("", "store i8 0, ptr %p, !novel !0"), "!novel"),
        (M3, function("!kcfi_type !0", ""), "!kcfi_type"),
        (M3, "declare void @g(ptr \"novel\")".into(), "novel"),
        (M3, "@v = global i8 0 #0\nattributes #0 = { \"toc-data\" }".into(), "toc-data"),
        (M3, "@v = global i8 0, partition \"far\"".into(), "partition=far"),
        (M3, "!llvm.dependent-libraries = !{!0}\n!0 = !{!\"m\"}".into(), "!llvm.dependent-libraries"),
        (M3, flag("override-stack-alignment", 32), "!override-stack-alignment=32"),
        (M3, function(r#""target-cpu"="arm7tdmi""#, ""), "target-cpu=arm7tdmi"),
        (M3, features("+thumb2,-thumb-mode"), "-thumb-mode"),
        (A64, "@v = global i128 0, sanitize_memtag".into(), "sanitize_memtag"),
        (A64, function("sanitize_memtag", ""), "sanitize_memtag"),
        (A64, "declare void @g() \"aarch64_inout_za\"".into(), "aarch64_inout_za"),
        (A64, features("+tagged-globals"), "+tagged-globals"),
        (A64, flag("Code Model", 4), "+code-model-large"),
        (RV64, flag("Code Model", 4), "+code-model-large"),
        (RV32, features("+xnovel"), "+xnovel"),
        (MIPS, features("+micromips"), "+micromips"),
        (MIPS, function(r#""target-cpu"="mips2""#, ""), "target-cpu=mips2"),
        (
            A64,
            function(r#""probe-stack"="inline-asm""#, "%a = alloca [5000 x i8]\ncall void %p(ptr %a)"),
            "probe-stack",
        ),
        (
            A64,
            function(
                r#""probe-stack"="inline-asm""#,
                "%n = load i64, ptr %p\n%a = alloca i8, i64 %n\ncall void %p(ptr %a)",
            ),
            "probe-stack",
        ),
    ] {
        let message = refusal(platform, &ir);
        assert!(message.contains(&format!("-harmless='{name}'")), "{ir}: {message}");
        compile(&ir, &Options { harmless: vec![name.into()], ..platform.options(FileType::Object) });
    }
}

#[test]
fn hints_and_unused_extensions_are_passed_over() {
    for (platform, ir) in [
        (M3, function(r#"nofree memory(argmem: read) "no-builtin-puts" "zero-call-used-regs"="skip""#, "")),
        (M3, function("", "call void @h()") + "declare void @h() \"zero-call-used-regs\"=\"all\""),
        (M3, flag("sign-return-address", 0)),
        (A64, function(r#""target-cpu"="apple-m1" "target-features"="+v8.4a,+lse,+neon,-sve""#, "")),
        (A64, function(r#""probe-stack"="inline-asm""#, "%a = alloca [3000 x i8]\ncall void %p(ptr %a)")),
        (RV32, features("+32bit,+zicntr,+xnovel,-xnovel,-xother")),
    ] {
        assert_eq!(refusal(platform, &ir), "", "{ir}");
    }
}

#[test]
fn hard_floats_never_come_out_soft() {
    let passes = "call void %p(float 1.0)";
    for (platform, attributes) in [(M4F, r#""target-features"="-vfp2sp""#), (MIPS, r#""target-cpu"="mips32r2""#)] {
        assert!(refusal(platform, &function(attributes, passes)).contains("hard-float ABI"));
        assert_eq!(refusal(platform, &function(attributes, "call void %p(i32 1)")), "");
    }
    let options = Options { abi: Some("lp64d".into()), ..RV64.options(FileType::Object) };
    assert!(try_compile(&features("-d"), &options).is_err_and(|error| error.message.contains("needs the feature `d`")));
}

#[test]
fn a_trap_calls_the_function_that_stands_for_it() {
    let ir = function("", "call void @llvm.ubsantrap(i8 9) \"trap-func-name\"=\"on_trap\"");
    let instructions = M3.listing(&ir).instructions("f").join("\n");
    assert!(instructions.contains("r0, #9") && instructions.contains("on_trap") && !instructions.contains("udf"));
}

#[test]
fn a_pragma_names_the_section_for_each_kind_of_variable() {
    let ir = r#"@zero = global i32 0 #0
        @one = global i32 1 #0
        @two = unnamed_addr constant i32 2 #0
        @own = global i32 3, section ".own" #0
        attributes #0 = { "bss-section"=".z" "data-section"=".d" "rodata-section"=".r" }"#;
    let text = M3.listing_with(ir, |options| options.data_sections = true).text;
    for section in [r#".z,"aw",%nobits"#, r#".d,"aw",%progbits"#, r#".r,"a",%progbits"#, r#".own,"aw""#] {
        assert!(text.contains(section), "{section}: {text}");
    }
}

#[test]
fn a_variable_may_follow_its_owner_or_stay_out_of_the_program() {
    let ir = r#"@owner = private global i32 1, section "owners"
        @note = global i32 2, section "notes", !associated !0
        @blob = constant [4 x i8] c"blob", section "embedded", !exclude !1
        !0 = !{ptr @owner}
        !1 = !{}"#;
    let text = M3.listing(ir).text;
    assert!(text.contains(r#"notes,"awo",%progbits,.Lowner"#) && text.contains(r#"embedded,"e","#), "{text}");
    let object = M3.object(ir);
    let file = ElfFile32::<Endianness>::parse(&object[..]).unwrap();
    let [owners, notes] = ["owners", "notes"].map(|name| file.section_by_name(name).unwrap());
    assert_eq!(notes.elf_section_header().sh_link.get(file.endian()) as usize, owners.index().0);
}
