//! The chips of the manual's table, and what they bring: extensions, smaller ABIs, TrustZone and branch protection.

use std::process::Command;

use tdlc_codegen::{FileType, Options};
use tdlc_snapshots::{A64, HAZARD3, Linker, M4F, M23, M33, Platform, RV32, RV32B, RV32D, RV32E, RV32F, Workshop};
use tdlc_snapshots::{on_every_running_platform, path, try_compile};

/// With all that it knows of the processor from the IR.
fn compile(ir: &str, level: &str, file_type: FileType) -> Result<Vec<u8>, String> {
    let options = Options {
        triple: None,
        cpu: None,
        abi: None,
        features: Vec::new(),
        optimise: level != "-O0",
        ..A64.options(file_type)
    };
    try_compile(ir, &options).map(|output| output.bytes).map_err(|error| error.render("IR"))
}

fn object(workshop: &Workshop, source: &str, flags: &[&str]) -> Result<Vec<u8>, String> {
    compile(&workshop.ir(&path(source), &[flags, &["-w"]].concat())?, flags[0], FileType::Object)
}

fn passes(workshop: &Workshop, source: &str, flags: &[&str]) -> Result<(), String> {
    let object = workshop.write("o", object(workshop, source, flags)?);
    match workshop.link(Linker::Lld, &[object]).and_then(|program| workshop.run(&program)) {
        Ok(printed) if printed == "ok\n" => Ok(()),
        other => Err(format!("{} {source} {flags:?}: {other:?}", workshop.platform.name)),
    }
}

#[test]
fn each_row_of_the_table_compiles_to_what_it_claims() {
    let Some(workshop) = Workshop::open(RV32) else { return };
    let source = "float scale(float *x, int bits, int (*next)(int)) { return *x * (next(bits) + next(bits | 1 << 20)); }\n\
        #if __ARM_FEATURE_CMSE > 1\n__attribute__((cmse_nonsecure_entry)) int entry(void) { return 1; }\n#endif\n";
    let (source, manual) = (workshop.write("c", source), std::fs::read_to_string(path("../docs/targets.md")).unwrap());
    let rows: Vec<Vec<&str>> =
        manual.lines().filter(|line| line.contains("| `--target=")).map(|it| it.split('`').collect()).collect();
    assert!(rows.len() > 10);
    for row in rows {
        let mut clang = Command::new("clang-22");
        clang.args(row[1].split(' ')).args(["-Oz", "-S", "-emit-llvm", "-o", "-"]).arg(&source);
        let ir = workshop.output(&mut clang).unwrap();
        let text = String::from_utf8(compile(&ir, "-Oz", FileType::Assembly).expect(row[0])).unwrap();
        // What else the row quotes is in the code.
        row[3..]
            .iter()
            .step_by(2)
            .for_each(|quoted| assert!(text.contains(quoted), "{}: no {quoted} in {text}", row[0]));
        let mut assembler = Command::new("clang-22");
        assembler.args(row[1].split(' ')).args(["-w", "-c", "-o", "row.o"]).arg(workshop.write("s", text));
        workshop.output(&mut assembler).expect(row[0]);
    }
}

#[test]
fn programs_run_on_the_variants_of_rv32() {
    for (platform, further) in
        [(RV32F, "-mcmodel=medany"), (RV32D, "-mcmodel=medlow"), (RV32E, "-msave-restore"), (RV32B, "-msave-restore")]
    {
        let Some(workshop) = Workshop::open(platform) else { continue };
        for (name, level) in [("calls", "-Oz"), ("algorithms", "-O2"), ("data", "-O0"), ("control", "-Oz")] {
            passes(&workshop, &format!("programs/{name}.c"), &[level, further, "-fomit-frame-pointer"]).unwrap();
        }
    }
}

/// QEMU has no Zcb or Zcmp.
#[test]
fn programs_run_with_the_further_compressed_instructions() {
    let Some(workshop) = Workshop::open(HAZARD3) else { return };
    let report = HAZARD3.object("define i32 @report(ptr %format, ...) {\n  ret i32 0\n}\n");
    for (name, level) in [("algorithms", "-Oz"), ("data", "-O2"), ("repeats", "-Oz")] {
        let flags = [level, "-fomit-frame-pointer", "-include", "stdio.h", "-fno-builtin-printf", "-Dprintf=report"];
        let program = object(&workshop, &format!("programs/{name}.c"), &flags).unwrap();
        assert_eq!(HAZARD3.simulate(&[program, report.clone()]).as_deref(), Ok("ok\n"), "{name}");
    }
}

const KEEPS_TWO: &str = "declare void @g(i32, i32)
    define i32 @f(i32 %a, i32 %b) minsize optsize nounwind {
      call void @g(i32 %a, i32 %b)
      call void @g(i32 %a, i32 %b)
      ret i32 0
    }";

#[test]
fn one_instruction_makes_the_frame_and_one_ends_it() {
    let expected = [
        "cm.push {ra, s0-s1}, -16",
        "cm.mvsa01 s0, s1",
        "call g",
        "cm.mva01s s0, s1",
        "call g",
        "cm.popretz {ra, s0-s1}, 16",
    ];
    let found = HAZARD3.listing(KEEPS_TWO).instructions("f");
    assert_eq!(Vec::from_iter(found.iter().map(|it| it.replace("s1, s0", "s0, s1"))), expected);
    // A group would undo a change of the reserved register.
    let fixed = HAZARD3.listing_with(KEEPS_TWO, |options| options.features.push("+reserve-x8".into()));
    assert_eq!(fixed.count("f", "s0"), 0, "{}", fixed.text);
}

#[test]
fn routines_save_the_registers_unless_the_function_lies_apart() {
    let routines = |ir: &str| {
        let listing = RV32.listing_with(ir, |options| options.features = vec!["+save-restore".into(), "+relax".into()]);
        ["call t0, __riscv_save_3", "tail __riscv_restore_3"].map(|call| listing.count("f", call))
    };
    assert_eq!(routines(KEEPS_TWO), [1, 1]);
    assert_eq!(routines(&KEEPS_TWO.replace("nounwind {", "nounwind section \".ram\" {")), [0, 0]);
}

#[test]
fn medany_reaches_data_by_the_relocations_of_the_abi() {
    use object::{Object, ObjectSection, RelocationFlags, elf};
    let ir = "@v = external global i32\n@w = extern_weak global i32\ndeclare void @g(i32, ptr, ptr)
        define void @f() {\n  %v = load i32, ptr @v\n  call void @g(i32 %v, ptr @f, ptr @w)\n  ret void\n}
        !llvm.module.flags = !{!0}\n!0 = !{i32 1, !\"Code Model\", i32 3}";
    for platform in [RV32, tdlc_snapshots::RV64] {
        let bytes = platform.object(ir);
        let file = object::File::parse(&*bytes).unwrap();
        let text = file.section_by_name(".text").unwrap();
        let count = |r_type| text.relocations().filter(|it| it.1.flags() == RelocationFlags::Elf { r_type }).count();
        let kinds = [elf::R_RISCV_PCREL_HI20, elf::R_RISCV_PCREL_LO12_I, elf::R_RISCV_CALL_PLT, elf::R_RISCV_HI20];
        assert_eq!(kinds.map(count), [2, 2, 1, 0], "{}", platform.name);
    }
}

#[test]
fn what_sdks_reach_beyond_standard_c_runs() {
    let runs = |workshop: &Workshop| {
        let strict = ["-ffixed-point", "-fno-math-errno", "-Xclang", "-fexperimental-strict-floating-point"];
        ["-O0", "-O2"]
            .iter()
            .try_for_each(|level| passes(workshop, "firmware/dialect.c", &[&[*level], &strict[..]].concat()))
    };
    on_every_running_platform(|workshop| if workshop.platform == M23 { Ok(()) } else { runs(workshop) });
    Workshop::open(RV32D).iter().try_for_each(runs).unwrap();
}

#[test]
fn the_non_secure_side_finds_no_secret_in_any_register_or_flag() {
    let Some(workshop) = Workshop::open(M33) else { return };
    for flags in [
        &["-Oz", "-mfloat-abi=hard"][..],
        &["-O0", "-mfloat-abi=softfp"],
        &["-O2", "-mfloat-abi=soft"],
        &["-O2", "-mfloat-abi=hard", "-mcpu=cortex-m55", "-mfpu=fpv5-sp-d16", "-mbranch-protection=standard"],
        &["-Oz", "-mfloat-abi=soft", "-mcpu=cortex-m23"],
    ] {
        let secure =
            workshop.write("o", object(&workshop, "firmware/trustzone.c", &[flags, &["-mcmse"]].concat()).unwrap());
        let (program, library) = (workshop.write("elf", ""), workshop.write("lib", ""));
        let mut lld = Command::new("ld.lld-22");
        lld.arg("-T").arg(path("firmware/trustzone.ld")).arg(secure).arg("-o").arg(&program);
        workshop.output(lld.arg("--cmse-implib").arg("--out-implib").arg(&library)).unwrap();
        assert_eq!(workshop.run(&program).as_deref(), Ok(""), "{flags:?}; the status is the line of the check");
        let exported = workshop.output(Command::new("llvm-nm-22").arg(library)).unwrap();
        assert!(exported.contains("1010000") && exported.ends_with("A entry\n"), "{exported}");
    }
}

#[test]
fn protected_branches_run_where_the_protection_is_checked() {
    let checking = Platform { qemu: "qemu-aarch64 -cpu max,pauth-impdef=on", ..A64 };
    for (platform, flags) in [
        (checking, &["-Oz", "-mbranch-protection=standard"][..]),
        (checking, &["-O2", "-mbranch-protection=bti+pac-ret+leaf+b-key"]),
        (M4F, &["-Oz", "-mbranch-protection=standard"]),
    ] {
        let Some(workshop) = Workshop::open(platform) else { continue };
        ["calls", "control"]
            .iter()
            .try_for_each(|name| passes(&workshop, &format!("programs/{name}.c"), flags))
            .unwrap();
    }
}

#[test]
fn protection_comes_first_and_last() {
    let guards = "\"branch-target-enforcement\" \"sign-return-address\"=\"non-leaf\"";
    let ir = format!(
        "define i32 @calls(ptr %g) {guards} {{\n  call void %g()\n  ret i32 1\n}}
        define void @jumps(ptr %g) {guards} {{\n  tail call void %g()\n  ret void\n}}
        @there = global ptr blockaddress(@goes, %there)
        define void @goes(ptr %to) {guards} {{\n  indirectbr ptr %to, [label %there]\nthere:\n  ret void\n}}"
    );
    for (platform, pad, sign, check, label) in [
        (A64, "hint #34", "hint #25", "hint #29", "hint #36"),
        (M33, "bti", "pac r12, lr, sp", "aut r12, lr, sp", "bti"),
    ] {
        let listing = platform.listing(&ir);
        let calls = listing.instructions("calls");
        assert_eq!([&calls[0], &calls[1], &calls[calls.len() - 2]], [pad, sign, check], "{}", listing.text);
        assert_eq!(listing.instructions("goes").iter().rev().nth(1).unwrap(), label, "{}", listing.text);
        assert_eq!(listing.count("goes", sign), 0);
    }
    assert_eq!(A64.listing(&ir).instructions("jumps").last().unwrap(), "br x16");
    assert_eq!(M33.listing(&ir).count("calls", "r12, lr}"), 2);
}
