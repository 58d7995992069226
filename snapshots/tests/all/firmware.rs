//! What firmware needs: atomic operations, intrinsics, interrupt handlers and the stack protector.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

use tdlc_codegen::{FileType, Note, Options};
use tdlc_snapshots::{A64, M0, M3, M4F, M23, RV32};
use tdlc_snapshots::{
    Assembler, Linker, Platform, Workshop, on_every_platform, on_every_running_platform, path, try_compile,
};

/// Compiles one of the programs in `snapshots/firmware`. At `-Os` it goes by way of text and another assembler.
fn object(workshop: &Workshop, name: &str, flags: &[&str]) -> Result<PathBuf, String> {
    let ir = workshop.ir(&path(&format!("firmware/{name}.c")), &[flags, &["-w"]].concat())?;
    let compile = |file_type| {
        let mut options = Options { triple: None, cpu: None, ..workshop.platform.options(file_type) };
        options.optimise = !flags.contains(&"-O0");
        // The core that stands in for it has no ordered accesses.
        options.features.extend((workshop.platform == M23).then(|| "-acquire-release".into()));
        try_compile(&ir, &options).map(|output| output.bytes).map_err(|error| error.render(name))
    };
    match flags.contains(&"-Os") {
        true => workshop.assemble(Assembler::Clang, &compile(FileType::Assembly)?),
        false => Ok(workshop.write("o", compile(FileType::Object)?)),
    }
}

fn run(workshop: &Workshop, name: &str, flags: &[&str]) -> Result<String, String> {
    workshop.run(&workshop.link(Linker::Lld, &[object(workshop, name, flags)?])?)
}

fn agrees_with_clang(workshop: &Workshop, name: &str, levels: &[&str]) -> Result<(), String> {
    let stand_in: &[&str] =
        if workshop.platform == M23 { &["--target=thumbv7m-none-eabi", "-mcpu=cortex-m3"] } else { &[] };
    let reference =
        workshop.reference_object(&path(&format!("firmware/{name}.c")), &[stand_in, &["-w", "-O1"]].concat())?;
    let expected = workshop.run(&workshop.link(Linker::Lld, &[reference])?)?;
    levels.iter().try_for_each(|level| {
        let printed = run(workshop, name, &[level])?;
        let differs = printed.lines().zip(expected.lines()).find(|(ours, theirs)| ours != theirs);
        if printed == expected { Ok(()) } else { Err(format!("at {level}, ours and clang's differ: {differs:?}")) }
    })
}

#[test]
fn atomics_and_thread_locals_agree_with_clang() {
    on_every_running_platform(|workshop| match workshop.platform {
        // clang's own code for it gives other results on bytes than every other platform does.
        tdlc_snapshots::MIPS => Ok(()),
        _ => agrees_with_clang(workshop, "atomics", &["-O0", "-Oz", "-Os"]),
    });
}

#[test]
fn the_stack_protector_catches_an_overrun() {
    on_every_platform(|workshop| {
        [["-O0", "-fstack-protector"], ["-O2", "-fstack-protector-strong"], ["-Oz", "-fstack-protector-all"]]
            .iter()
            .try_for_each(|flags| match run(workshop, "protector", flags)?.as_str() {
                "caught\n" => Ok(()),
                printed => Err(format!("{flags:?}: {printed}")),
            })
    });
}

#[test]
fn intrinsics_agree_with_clang() {
    on_every_platform(|workshop| match workshop.platform {
        M0 | M3 | M4F | A64 => agrees_with_clang(workshop, "intrinsics", &["-O0", "-Os"]),
        _ => Ok(()),
    });
}

#[test]
fn vectors_are_passed_as_clang_passes_them() {
    let Some(workshop) = Workshop::open(M4F) else { return };
    let theirs = |side| workshop.reference_object(&path("firmware/vectors.c"), &["-O1", side]).unwrap();
    let ours = |side| object(&workshop, "vectors", &["-O1", side]).unwrap();
    for objects in [[theirs("-DCALLER"), ours("-UCALLER")], [ours("-DCALLER"), theirs("-UCALLER")]] {
        assert_eq!(workshop.run(&workshop.link(Linker::Lld, &objects).unwrap()).unwrap(), "40 213 100 292\n");
    }
}

#[test]
fn a_handler_realigns_the_stack() {
    for workshop in [M0, M4F].into_iter().filter_map(Workshop::open) {
        for level in ["-O0", "-Oz", "-O2"] {
            assert_eq!(run(&workshop, "realign", &[level]).as_deref(), Ok("0 0 5\n0 0 5\n"), "{level}");
        }
    }
}

/// A function for each kind of atomic operation and each ordering.
fn every_ordering() -> Vec<String> {
    let mut bodies = Vec::new();
    for (ty, align) in [("i8", 1), ("i32", 4), ("i64", 8), ("i32", 2)] {
        let mut add = |text: String| bodies.push(format!("{text}, align {align}"));
        for order in ["monotonic", "acquire", "release", "acq_rel", "seq_cst"] {
            add(format!("atomicrmw add ptr %p, {ty} 3 {order}"));
            add(format!("atomicrmw xchg ptr %p, {ty} 3 {order}"));
            add(format!("cmpxchg ptr %p, {ty} 1, {ty} 2 {order} monotonic"));
        }
        add(format!("cmpxchg weak ptr %p, {ty} 1, {ty} 2 release acquire"));
        for (load, store) in [("monotonic", "monotonic"), ("acquire", "release"), ("seq_cst", "seq_cst")] {
            add(format!("load atomic volatile {ty}, ptr %p {load}"));
            add(format!("store atomic {ty} 3, ptr %p {store}"));
        }
    }
    bodies.extend(["acquire", "release", "acq_rel", "seq_cst"].map(|order| format!("fence {order}")));
    bodies
}

/// For each function in assembly text, the barriers in order, then the ordered accesses and the calls.
fn synchronisation(text: &str) -> Vec<(Vec<String>, BTreeSet<String>)> {
    let mut functions: Vec<(Vec<String>, BTreeSet<String>)> = Vec::new();
    for line in text.lines() {
        let words: Vec<&str> = line.split_whitespace().collect();
        let starts = |stems: &[&str]| words.first().is_some_and(|word| stems.iter().any(|it| word.starts_with(it)));
        match functions.last_mut() {
            _ if line.starts_with("atomic") => functions.push(Default::default()),
            // llc repeats the last barrier on the way out of a failed comparison.
            _ if starts(&["dmbne"]) => {}
            Some(last) if starts(&["dmb", "fence"]) => last.0.push(words.join(" ").replace("dmbeq", "dmb")),
            Some(last) if starts(&["lda", "stl", "ldrex", "strex", "ldx", "stx", "amo", "lr.", "sc."]) => {
                last.1.insert(words[0].trim_end_matches("eq").into());
            }
            Some(last) => last.1.extend(words.iter().filter(|it| it.starts_with("__atomic")).map(|it| it.to_string())),
            None => {}
        }
    }
    functions
}

#[test]
fn barriers_and_libcalls_are_those_of_llc() {
    let bodies = every_ordering();
    let define = |(index, body)| format!("define void @atomic{index}(ptr %p) nounwind {{\n  {body}\n  ret void\n}}\n");
    let ir: String = bodies.iter().enumerate().map(define).collect();
    on_every_platform(|workshop| {
        let Platform { triple, cpu, .. } = workshop.platform;
        let mut llc = Command::new("llc-22");
        llc.args(["-mtriple", triple, "-mcpu", cpu, "-o", "-"]).arg(workshop.write("ll", &ir));
        let (ours, theirs) =
            (synchronisation(&workshop.platform.listing(&ir).text), synchronisation(&workshop.output(&mut llc)?));
        assert_eq!((ours.len(), theirs.len()), (bodies.len(), bodies.len()));
        let differences = bodies.iter().zip(ours.iter().zip(&theirs)).filter(|(_, (ours, theirs))| ours != theirs);
        let differences: Vec<_> = differences.map(|difference| format!("{difference:?}")).collect();
        if differences.is_empty() { Ok(()) } else { Err(differences.join("\n")) }
    });
}

#[test]
fn nothing_touches_memory_between_exclusive_accesses() {
    let takes = (0..40).map(|n| format!("  %v{n} = atomicrmw xor ptr %p, i32 {n} monotonic\n"));
    let gives = (0..40).map(|n| format!("  cmpxchg ptr %p, i32 %v{n}, i32 %v{} monotonic monotonic\n", 39 - n));
    let ir = format!("define void @f(ptr %p) {{\n{}  ret void\n}}\n", takes.chain(gives).collect::<String>());
    for (platform, optimise) in [M23, M3, A64, RV32].into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let instructions = platform.listing_with(&ir, |options| options.optimise = optimise).instructions("f");
        let (mut open, mut pairs, mut spills) = (false, 0, 0);
        for instruction in &instructions {
            let is = |stems: &[&str]| stems.iter().any(|stem| instruction.starts_with(stem));
            if is(&["ldrex", "ldxr", "lr.w"]) {
                open = true;
            } else if is(&["strex", "stxr", "sc.w"]) {
                pairs += usize::from(std::mem::take(&mut open));
            } else if instruction.contains("sp") {
                assert!(!open, "{}: {instruction}", platform.name);
                spills += 1;
            }
        }
        assert!(pairs >= 40 && spills > 10, "{}: {pairs} pairs and {spills} spills", platform.name);
    }
}

#[test]
fn a_handler_saves_what_it_changes_and_no_more() {
    let listing = RV32.listing(
        r#"@count = global i32 0
        declare void @work()
        define void @leaf() minsize "interrupt"="supervisor" {
          store volatile i32 0, ptr @count
          ret void
        }
        define void @calling() "interrupt"="machine" {
          %count = load volatile i32, ptr @count
          %idle = icmp eq i32 %count, 0
          br i1 %idle, label %done, label %busy
        busy:
          tail call void @work()
          br label %done
        done:
          ret void
        }"#,
    );
    assert_eq!((listing.count("leaf", "(sp)"), listing.count("leaf", "sret")), (2, 1), "{}", listing.text);
    let calling = listing.instructions("calling");
    assert_eq!(calling[1..].iter().take_while(|it| it.contains("(sp)")).count(), 16, "{}", listing.text);
    assert_eq!(listing.count("calling", "ret"), listing.count("calling", "mret"));
    assert_eq!((listing.count("calling", "tail"), listing.count("calling", "call work")), (0, 1));
}

#[test]
fn attributes_that_steer_calls_and_switches_are_honoured() {
    let calls = |features| {
        format!(
            "declare void @g()\ndefine void @f() \"target-features\"=\"{features}\" {{\n  tail call void @g()\n  ret void\n}}"
        )
    };
    assert_eq!(RV32.listing(&calls("")).count("f", "tail g"), 1);
    assert_eq!(RV32.listing(&calls("+reserve-x6")).count("f", "call g"), 1);
    assert_eq!(M3.listing(&calls("+long-calls")).count("f", "bx r"), 1);

    let cases: String = (0..8).map(|n| format!("i32 {n}, label %case{n} ")).collect();
    let blocks: String = (0..8).map(|n| format!("case{n}:\n  store volatile i32 {n}, ptr %p\n  ret void\n")).collect();
    for (refuses, tables) in [(false, 1), (true, 0)] {
        let ir = format!(
            "define void @f(i32 %x, ptr %p) \"no-jump-tables\"=\"{refuses}\" {{\n  switch i32 %x, label %case0 [{cases}]\n{blocks}}}"
        );
        assert_eq!(M3.listing(&ir).count("f", "tbb"), tables);
    }
}

#[test]
fn what_cannot_be_honoured_is_an_error() {
    let special = "%v = call i32 @llvm.read_register.i32(metadata !0)";
    for (platform, attributes, body, message) in [
        (A64, r#""target-features"="+execute-only""#, "", "execute-only code"),
        (M3, r#""target-features"="+mve""#, "call void %p(<4 x i32> zeroinitializer)", "passing a vector"),
        (M4F, r#""interrupt" "save-fp""#, "", "saving the floating-point state"),
        (A64, r#""interrupt""#, "", "the target has none"),
        (A64, "shadowcallstack", "", "`shadowcallstack`) is not supported"),
        (RV32, r#""interrupt"="rnmi""#, "", r#"the target has "machine", "supervisor""#),
        (RV32, r#""interrupt"="machine""#, "", "no parameters"),
        (RV32, r#""patchable-function-entry"="2""#, "", "a patchable function"),
        (RV32, "", "call preserve_mostcc void %p()", "no calling convention"),
        (M0, "", "call void @forbidden()", "`forbidden` may not be called: too late"),
        (M3, "", "%v = call i32 @llvm.arm.qadd(i32 1, i32 2)", "needs a feature that this `cortex-m3` lacks"),
        (M3, "", "%v = call i32 @llvm.arm.ssat(i32 1, i32 33)", "no instruction for this use"),
        (M3, "", "%v = call i32 @llvm.arm.crc32b(i32 1, i32 2)", "no instruction for `llvm.arm.crc32b`"),
        (M0, "", special, "`cortex-m0plus` has no register `basepri` to read"),
    ] {
        let ir = format!(
            "define void @f(ptr %p) {attributes} {{\n  {body}\n  ret void\n}}\n\
             declare void @forbidden() \"dontcall-error\"=\"too late\"\n!0 = !{{!\"basepri\"}}\n"
        );
        let error = try_compile(&ir, &platform.options(FileType::Object)).err().map(|error| error.render("f.ll"));
        assert!(error.as_ref().is_some_and(|it| it.starts_with("f.ll:") && it.contains(message)), "{ir}: {error:?}");
    }
}

#[test]
fn a_frame_beyond_its_limit_is_warned_of() {
    let ir = r#"define void @f(ptr %g) "warn-stack-size"="100" {
      %buffer = alloca [5000 x i8]
      call void %g(ptr %buffer)
      ret void
    }"#;
    let mut notes = Vec::new();
    let options = A64.options(FileType::Object);
    assert!(tdlc_codegen::compile(ir.as_bytes(), tdlc_targets::ALL, &options, &mut |note| notes.push(note)).is_ok());
    assert!(matches!(&notes[..], [Note::Warning(size)] if size.contains("limit of 100")), "{notes:?}");
}

#[test]
fn a_function_with_features_of_its_own_assembles() {
    let others = "define void @before() {\n  ret void\n}\ndefine void @after() {\n  ret void\n}\n";
    for (platform, cpu, features, work) in [
        (M3, "cortex-m3", "+dsp", "call i32 @llvm.arm.qadd(i32 %x, i32 %x)"),
        (RV32, "generic-rv32", "+m,+c", "mul i32 %x, %x"),
    ] {
        let Some(workshop) = Workshop::open(platform) else { continue };
        let ir = format!(
            "define i32 @f(i32 %x) \"target-features\"=\"{features}\" {{\n  %y = {work}\n  ret i32 %y\n}}\n{others}"
        );
        let listing = platform.listing_with(&ir, |options| options.cpu = Some(cpu.into()));
        assert_eq!(listing.count("f", "qadd") + listing.count("f", "mul"), 1);
        for assembler in [Assembler::Clang, Assembler::Gnu] {
            workshop.assemble(assembler, listing.text.as_bytes()).unwrap();
        }
    }
}

#[test]
fn a_handler_has_a_temporary_for_a_large_frame() {
    let ir = "define void @f() \"interrupt\"=\"machine\" {\n  %a = alloca [70000 x i8]\n  store volatile i8 0, ptr %a\n  ret void\n}";
    let instructions = RV32.listing(ir).instructions("f");
    assert!(instructions[1].contains("(sp)") && instructions[2].contains("lui"), "{instructions:?}");
}

#[test]
fn a_handler_saves_the_float_registers_that_the_core_has() {
    let ir = "declare void @work()\ndefine void @f() \"interrupt\"=\"machine\" {\n  call void @work()\n  ret void\n}";
    for (features, abi, singles, doubles) in
        [("+m", "lp64", 0, 0), ("+f", "lp64f", 20, 0), ("+d", "lp64d", 0, 20), ("+d", "lp64", 0, 32)]
    {
        let listing = RV32.listing_with(ir, |options| {
            (options.triple, options.cpu) = (Some("riscv64-none-elf".into()), None);
            (options.features, options.abi) = (vec![features.into()], Some(abi.into()));
        });
        assert_eq!((listing.count("f", "fsw"), listing.count("f", "fsd")), (singles, doubles), "{abi}");
    }
}
