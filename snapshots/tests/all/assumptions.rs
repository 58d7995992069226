//! The passes that look across functions assume nothing that a linker, its script or hand-written assembly may break.

use tdlc_codegen::FileType;
use tdlc_snapshots::{A64, M0, M3, RV32, platforms, try_compile};

const SMALL: &str = "minsize optsize nounwind";

#[test]
fn only_a_local_callee_without_assembly_is_trusted_to_spare_registers() {
    let keeps_in_place = |linkage: &str, body: &str| {
        let ir = format!(
            "define {linkage} void @callee() nounwind {{\n{body}\nret void\n}}
             define i32 @caller(i32 %kept) nounwind {{\ncall void @callee()\nret i32 %kept\n}}"
        );
        M3.listing(&ir).count("caller", "r0") == 0
    };
    assert!(keeps_in_place("internal", ""));
    assert!(!keeps_in_place("internal", "call void asm sideeffect \"svc #0\", \"\"()"));
    for linkage in ["dso_local", "hidden", "protected", "weak"] {
        assert!(!keeps_in_place(linkage, ""), "{linkage}");
    }
}

#[test]
fn only_local_variables_share_a_base() {
    let shares = |linkage: &str| {
        let ir = format!(
            "@a = {linkage} global i32 1\n@b = {linkage} global i32 2
             define void @f() {{\nstore i32 0, ptr @a\nstore i32 0, ptr @b\nret void\n}}"
        );
        M0.listing(&ir).text.contains(".base")
    };
    assert!(shares("internal") && !shares("dso_local") && !shares("hidden"));
}

#[test]
fn a_function_keeps_its_own_section() {
    let function = |name| format!("define internal i32 @{name}(i32 %a) unnamed_addr {SMALL} {{\nret i32 %a\n}}\n");
    let listing = M3.listing_with(&(function("a") + &function("b")), |options| options.function_sections = true);
    assert!(listing.section_of("a").contains(".text.a") && listing.section_of("b").contains(".text.b"), "{listing}");
}

#[test]
fn a_variable_has_only_the_alignment_that_it_states() {
    let listing = M3.listing("@record = global [65 x i8] zeroinitializer, align 1");
    assert!(!listing.text.contains("align\t2"), "{}", listing.text);
}

#[test]
fn a_call_through_a_register_does_what_the_direct_call_did() {
    let caller = |callee: &str| {
        let calls = "call void @tick()\n".repeat(12);
        format!("{callee}\ndefine void @f() {SMALL} \"nooutline\" {{\n{calls}ret void\n}}")
    };
    for platform in [M0, M3] {
        let counts = |callee| ["blx r", "orr"].map(|text| platform.listing(&caller(callee)).count("f", text));
        assert_eq!(counts("declare void @tick()"), [12, 1], "a bare label lacks its mode bit");
        assert_eq!(counts("define internal void @tick() {\nret void\n}"), [12, 0]);
        assert_eq!(counts("declare extern_weak void @tick()"), [0, 0], "only a direct call may lead nowhere");
    }
}

#[test]
fn calls_marked_nomerge_stay_apart() {
    let calls = |attribute: &str| {
        let check = |n| {
            format!(
                "%v{n} = load volatile i1, ptr %p\nbr i1 %v{n}, label %bad{n}, label %good{n}
                 bad{n}:\ncall void @failed()\nunreachable\ngood{n}:\n"
            )
        };
        let checks: String = (0..3).map(check).collect();
        let ir = format!(
            "declare void @failed() noreturn {attribute}\ndefine void @f(ptr %p) {SMALL} {{\n{checks}ret void\n}}"
        );
        A64.listing(&ir).count("f", "bl failed")
    };
    assert_eq!([calls(""), calls("nomerge")], [1, 3]);
}

#[test]
fn code_in_its_own_section_calls_nothing_that_can_be_done_in_line() {
    let body = "(ptr %p, ptr %q, i64 %x, i32 %y) GOAL nounwind SECTION {
        %count = call i32 @llvm.ctpop.i32(i32 %y)
        %zeros = call i32 @llvm.ctlz.i32(i32 %count, i1 false)
        store volatile i32 %zeros, ptr %p
        %amount = zext i32 %y to i64
        %shifted = shl i64 %x, %amount
        store volatile i64 %shifted, ptr %p
        call void @llvm.memcpy.p0.p0.i32(ptr align 4 %p, ptr align 4 %q, i32 64, i1 false)
        call void @llvm.memmove.p0.p0.i32(ptr align 4 %p, ptr align 4 %q, i32 24, i1 false)
        call void @llvm.memset.p0.i32(ptr align 4 %q, i8 0, i32 64, i1 false)
        %order = call i32 @memcmp(ptr align 4 %p, ptr align 4 %q, i32 12)
        store volatile i32 %order, ptr %p
        %odd = trunc i32 %y to i1
        %float = uitofp i1 %odd to double
        store volatile double %float, ptr %p
        ret void
    }\ndeclare i32 @memcmp(ptr, ptr, i32)";
    for (platform, goal) in
        platforms().into_iter().flat_map(|it| ["minsize optsize", "optsize", ""].map(|goal| (it, goal)))
    {
        let calls = |section| {
            let listing =
                platform.listing(&format!("define void @f{body}").replace("GOAL", goal).replace("SECTION", section));
            listing.count("f", "__") + listing.count("f", "mem")
        };
        assert!(calls("") > 0);
        assert_eq!(calls("section \".ramfunc\""), 0, "{} {goal}", platform.name);
    }
}

#[test]
fn short_blocks_compare_and_move_rightly_in_line() {
    let mut ir = String::from(
        "declare i32 @memcmp(ptr, ptr, i32)
         @text = private constant [17 x i8] c\"abcdefghijklmnop\\80\", align 8
         @copy = global [24 x i8] zeroinitializer, align 8
         define i32 @main() nounwind section \".text.own\" {\n%wrong0 = add i32 0, 0\n",
    );
    let mut n = 0;
    // `copy` is `text` with one byte raised, after a move up by four bytes and back.
    for (length, raised) in [(1, 0), (2, 1), (3, 2), (3, 3), (4, 0), (6, 5), (7, 3), (8, 8), (12, 9), (16, 15)] {
        ir += &format!(
            "call void @llvm.memcpy.p0.p0.i32(ptr @copy, ptr @text, i32 17, i1 true)
             call void @llvm.memmove.p0.p0.i32(ptr getelementptr (i8, ptr @copy, i32 4), ptr @copy, i32 20, i1 false)
             call void @llvm.memmove.p0.p0.i32(ptr @copy, ptr getelementptr (i8, ptr @copy, i32 4), i32 20, i1 false)
             store volatile i8 -2, ptr getelementptr (i8, ptr @copy, i32 {raised})
             %order{n} = call i32 @memcmp(ptr @copy, ptr @text, i32 {length})
             %above{n} = icmp sgt i32 %order{n}, 0
             %again{n} = call i32 @memcmp(ptr @text, ptr @copy, i32 {length})
             %differs{n} = icmp ne i32 %again{n}, 0
             %a{n} = xor i1 %above{n}, {expected}
             %b{n} = xor i1 %differs{n}, {expected}
             %bad{n} = or i1 %a{n}, %b{n}
             %wrong{next} = select i1 %bad{n}, i32 {next}, i32 %wrong{n}\n",
            expected = raised < length,
            next = n + 1
        );
        n += 1;
    }
    ir += &format!("ret i32 %wrong{n}\n}}");
    for platform in [M0, M3, A64, RV32] {
        assert_eq!(platform.simulate(&[platform.object(&ir)]), Ok(String::new()), "{}", platform.name);
    }
}

#[test]
fn an_instruction_too_wide_to_compile_quickly_is_refused() {
    let ty = "<2 x i4096>";
    let ir = format!("define {ty} @f({ty} %a, {ty} %b) {{\n%c = mul {ty} %a, %b\nret {ty} %c\n}}");
    let error = try_compile(&ir, &M3.options(FileType::Object)).unwrap_err().render("wide.ll");
    assert!(error.contains("wide.ll:2:") && error.contains("limit"), "{error}");
}
