//! The module as a whole: the choice of target, sections, data, and what is refused.

use std::process::Command;

use tdlc_codegen::{FileType, Options};
use tdlc_snapshots::{M3, RV32, compile, input, on_every_platform, try_compile};

const DIVIDE: &str = "define i32 @divide(i32 %a, i32 %b) #0 {\n  %q = udiv i32 %a, %b\n  ret i32 %q\n}\n";

fn refusal(ir: &str, options: &Options) -> String {
    try_compile(ir, options).expect_err("it must be refused").render("in.ll")
}

#[test]
fn each_kind_of_variable_has_its_section() {
    let listing = M3.listing(&input("sections"));
    let expected = [
        ("word", ".data"),
        ("zeros", ".bss"),
        ("table", ".rodata,\"a\""),
        ("text", ".rodata.str1.1,\"aMS\""),
        ("not_text", ".rodata,\"a\""),
        ("pair", ".rodata.cst8,\"aM\""),
        ("compared", ".rodata,\"a\""),
        ("per_thread", ".tbss,\"awT\""),
        ("chosen", "settings,\"aw\",%progbits"),
        ("kept", ".data.kept,\"awR\""),
        ("inline", ".data.inline,\"awG\""),
    ];
    for (symbol, section) in expected {
        assert!(listing.section_of(symbol).starts_with(section), "{symbol}: {}", listing.section_of(symbol));
    }
    assert!(listing.text.contains(".init_array.200") && !listing.text.contains("llvm."));
    let place = |symbol: &str| listing.text.find(&format!("\n{symbol}:")).expect("it is defined");
    assert!(place("word") < place("byte"), "the most aligned comes first");
    assert!(listing.text.len() < 4000 && M3.object(&input("sections")).len() < 4000, "zeros are only counted");
}

#[test]
fn flags_give_each_symbol_a_section() {
    let functions = M3.listing_with(&input("sections"), |options| options.function_sections = true);
    assert!(functions.section_of("start").starts_with(".text.start,") && !functions.text.contains(".data.word"));
    let data = M3.listing_with(&input("sections"), |options| options.data_sections = true);
    assert!(data.section_of("word").starts_with(".data.word,") && data.section_of("zeros").starts_with(".bss.zeros,"));
    assert!(data.section_of("chosen").starts_with("settings,") && !data.text.contains(".text.start"));
}

#[test]
fn initialisers_have_the_bytes_that_llvm_gives_them() {
    let ir = r#"@all = global { i8, i24, i64, [3 x i16], <{ i8, i32 }>, [40 x i8], i128, <3 x i16>, <8 x i1>, half, double, [2 x i1] } {
        i8 -1, i24 u0x123456, i64 -2, [3 x i16] [i16 1, i16 0, i16 -3], <{ i8, i32 }> <{ i8 7, i32 u0x89abcdef }>,
        [40 x i8] zeroinitializer, i128 -170141183460469231731687303715884105727, <3 x i16> splat (i16 9),
        <8 x i1> <i1 1, i1 0, i1 0, i1 1, i1 1, i1 0, i1 0, i1 0>, half 0xH3C00, double 0.1, [2 x i1] [i1 0, i1 1] }"#;
    on_every_platform(|workshop| {
        let data = |object| {
            let dump = workshop.output(Command::new("llvm-objdump-22").args(["-s", "--section=.data"]).arg(object))?;
            Ok::<_, String>(dump.split_once("Contents").ok_or("no data")?.1.to_owned())
        };
        let theirs = data(workshop.reference_object(&workshop.write("ll", ir), &["-w"])?)?;
        assert_eq!(data(workshop.write("o", workshop.platform.object(ir)))?, theirs);
        Ok(())
    });
}

#[test]
fn features_come_from_attributes_and_then_from_flags() {
    let divides = |attributes: &str, features: &[&str]| {
        let ir =
            format!("target triple = \"riscv32-unknown-elf\"\n{DIVIDE}attributes #0 = {{ nounwind {attributes} }}");
        let options = Options { features: features.iter().map(|&name| name.into()).collect(), ..Options::default() };
        !String::from_utf8(compile(&ir, &options).bytes).unwrap().contains("__udivsi3")
    };
    assert!(!divides("", &[]));
    assert!(divides("", &["+m"]));
    assert!(divides(r#""target-cpu"="sifive-e31""#, &[]));
    assert!(divides(r#""target-cpu"="rp2350-hazard3" "target-features"="+m,+zicntr""#, &[]));
    assert!(!divides(r#""target-features"="+m""#, &["-m"]));
}

#[test]
fn triples_are_taken_as_people_spell_them() {
    for triple in
        ["thumbv7m-none-eabi", "thumbv6m-eabi", "armv7m-none-eabi", "thumbv7em-unknown-none-eabihf", "riscv32"]
    {
        let options = Options { triple: Some(triple.into()), ..Options::default() };
        assert_eq!(compile("define void @f() {\n  ret void\n}", &options).functions.len(), 1);
    }
}

#[test]
fn input_for_another_machine_is_refused() {
    let object = RV32.options(FileType::Object);
    assert!(refusal("", &Options::default()).contains("no `target triple`; give one with -mtriple"));
    assert!(refusal("target triple = \"x86_64-pc-linux-gnu\"", &Options::default()).contains("`x86_64-pc-linux-gnu`"));
    assert!(refusal("target datalayout = \"E-p:32:32\"", &object).contains("big-endian with 32-bit pointers, but"));
    assert!(refusal("", &Options { cpu: Some("z80".into()), ..object.clone() }).contains("no CPU `z80`"));
    assert!(refusal("", &Options { abi: Some("lp64".into()), ..object }).contains("no ABI `lp64`"));
}

#[test]
fn data_that_elf_cannot_hold_is_refused_with_its_place() {
    let cases = [
        ("@b = global i32 xor (i32 ptrtoint (ptr @a to i32), i32 4)", "no relocation can express"),
        ("@b = global i32 1, section \".bss.b\"", "nothing but zeros"),
        ("@b = global [5000000000 x i8] zeroinitializer", "larger than the address space"),
        ("@b = alias i32, ptr @a", "alias"),
    ];
    for (line, reason) in cases {
        let report = refusal(&format!("@a = external global i32\n{line}\n"), &M3.options(FileType::Object));
        assert!(report.starts_with("in.ll:2:") && report.contains(reason), "{report}");
    }
}

#[test]
fn the_first_faulty_function_is_reported_on_any_number_of_threads() {
    let faulty = |index| format!("define i32 @f{index}() {{\n  ret i32 %missing\n}}\n");
    let ir = format!("{DIVIDE}{}attributes #0 = {{ nounwind }}", (0..20).map(faulty).collect::<String>());
    for threads in [1, 4] {
        let report = refusal(&ir, &Options { threads: Some(threads), ..M3.options(FileType::Object) });
        assert!(
            report.starts_with("in.ll:6:11: error: in function `f0`: ") && report.contains("ret i32 %missing"),
            "{report}"
        );
    }
}
