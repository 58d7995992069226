//! Values that are narrower than their registers, and registers that a call keeps only in part.

use tdlc_snapshots::{A64, RV64};

fn body(ir: &str) -> Vec<String> {
    RV64.listing(ir).instructions("f")
}

#[test]
fn a_32_bit_counter_is_extended_where_it_is_made() {
    let instructions = body(
        "declare i32 @g()
define signext i32 @f(i32 signext %limit) minsize optsize {
entry:
  br label %loop
loop:
  %sum = phi i32 [ 0, %entry ], [ %next, %loop ]
  %step = call i32 @g()
  %next = add i32 %sum, %step
  %more = icmp ult i32 %next, %limit
  br i1 %more, label %loop, label %done
done:
  ret i32 %next
}",
    );
    let count = |start: &str| instructions.iter().filter(|line| line.starts_with(start)).count();
    assert_eq!([count("addw"), count("sext.w"), count("slli")], [1, 0, 0], "{instructions:?}");
}

#[test]
fn a_load_of_32_bits_extends_as_its_use_asks() {
    let loading = |how| {
        body(&format!("define i64 @f(ptr %p) {{\n %v = load i32, ptr %p\n %w = {how} i32 %v to i64\n ret i64 %w\n}}"))
    };
    assert_eq!(loading("sext"), ["lw a0, 0(a0)", "ret"]);
    assert_eq!(loading("zext"), ["lwu a0, 0(a0)", "ret"]);
}

#[test]
fn a_float_travels_where_the_abi_says() {
    let ir = "define float @f(i64 %a, float %b) {\n  %twice = fadd float %b, %b\n  ret float %twice\n}";
    assert_eq!(body(ir), ["fadd.s fa0, fa0, fa0", "ret"]);
    let soft = RV64.listing_with(ir, |options| options.abi = Some("lp64".into())).instructions("f");
    assert_eq!([&soft[0], &soft[2]], ["fmv.w.x fa0, a1", "fmv.x.w a0, fa0"]);
}

#[test]
fn the_medium_code_model_counts_from_the_code_except_to_what_may_be_absent() {
    let address = |linkage: &str, flags: &str| {
        RV64.listing(&format!("@v = {linkage} global i32\ndefine ptr @f() {{\n  ret ptr @v\n}}\n{flags}"))
            .instructions("f")
    };
    let medium = "!llvm.module.flags = !{!0}\n!0 = !{i32 1, !\"Code Model\", i32 3}";
    assert_eq!(address("external", "")[0], "lui a0, %hi(v)");
    assert_eq!(address("external", medium)[0], "lla a0, v");
    assert!(address("extern_weak", medium)[0].starts_with("ld a0, .L"));
}

#[test]
fn a_quad_does_not_wait_out_a_call_in_a_register_of_which_half_is_kept() {
    let calls = "  call void @g(fp128 %a)\n".repeat(8);
    let ir = format!("declare void @g(fp128)\ndefine fp128 @f(fp128 %a) {{\n{calls}  ret fp128 %a\n}}");
    let instructions = A64.listing(&ir).instructions("f");
    assert!(instructions.iter().any(|line| line.starts_with("ldr q0")), "{instructions:?}");
    assert!(!instructions.iter().any(|line| line.contains("v8")), "{instructions:?}");
}

#[test]
fn a_zero_of_double_precision_does_not_serve_as_a_single() {
    let instructions = body(
        "define void @f(ptr %p, ptr %q) minsize optsize {
  %a = load volatile double, ptr %p
  %b = fadd double %a, 0.0
  store volatile double %b, ptr %p
  %c = load volatile float, ptr %q
  %d = fadd float %c, 0.0
  store volatile float %d, ptr %q
  ret void
}",
    );
    assert!(instructions.iter().any(|line| line.starts_with("fmv.w.x")), "{instructions:?}");
}
