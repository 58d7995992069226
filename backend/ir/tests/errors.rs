//! Invalid and unsupported input is refused, with the right place and reason.

use tdlc_ir::{Module, line_and_column};

/// `^` marks where the error must point.
fn assert_refused(marked: &str, reason: &str) {
    let text = marked.replace('^', "");
    let error = Module::read(text.as_bytes()).and_then(|module| module.print()).expect_err(marked);
    assert!(error.message().contains(reason), "{marked}\ngave: {error}");
    if let Some(place) = marked.find('^') {
        assert_eq!(error.offset() as usize, place, "{marked}\ngave: {error}");
    }
}

fn assert_body_refused(body: &str, reason: &str) {
    assert_refused(&format!("define void @f(i32 %x, i1 %c, ptr %p) {{\n{body}\n}}"), reason);
}

#[test]
fn broken_ssa() {
    let cases = [
        ("%a = add i32 ^%y, 1  ret void", "`%y` is not defined"),
        ("^%x = add i32 1, 1  ret void", "defined twice"),
        ("%5 = add i32 1, 1  ^%4 = add i32 1, 1  ret void", "out of order"),
        ("^%a = add i32 %a, 1  ret void", "dominate"),
        ("^call void %q()  %q = load ptr, ptr %p  ret void", "dominate"),
        (
            "br i1 %c, label %a, label %b  a: %v = add i32 1, 1  br label %b  b: ^store i32 %v, ptr %p  ret void",
            "dominate",
        ),
        (
            "e: br i1 %c, label %a, label %b  a: %v = add i32 1, 1  br label %b \
             b: ^phi i32 [%v, %a], [%v, %e]  ret void",
            "dominate",
        ),
        ("br i1 %c, label %a, label %b  a: br label %b  b: ^phi i32 [1, %a]  ret void", "misses"),
        ("e: br label %b  b: ^phi i32 [1, %e], [1, %b]  ret void", "no edge"),
        ("e: br i1 %c, label %b, label %b  b: ^phi i32 [1, %e], [2, %e]  ret void", "different values"),
        ("e: br label %b  b: fence acquire  ^phi i32 [1, %e]  ret void", "must come before"),
        ("fence acquire\n^b: ret void", "no terminator"),
        ("fence acquire", "no terminator"),
        ("e: ^br label %e", "entry block"),
        ("br label ^%x", "`label` is expected"),
        ("^%s = store i32 1, ptr %p  ret void", "no result"),
        ("^switch i8 0, label %b [i8 -1, label %b  i8 255, label %b]  b: ret void", "same case twice"),
    ];
    cases.iter().for_each(|(body, reason)| assert_body_refused(body, reason));
}

#[test]
fn wrong_types() {
    let cases = [
        ("add i64 ^%x, 1", "`%x` has type `i32`, but `i64` is expected"),
        ("add i64 ^%later, 1  %later = add i8 1, 1", "has type `i8`"),
        ("^fadd i32 %x, %x", "cannot take"),
        ("^zext i32 %x to i8", "cannot turn"),
        ("^select <2 x i1> undef, i32 1, i32 2", "cannot select"),
        ("load i32, ^i32 %x", "expected type `ptr`"),
        ("getelementptr {i8}, ptr %p, i32 0, ^i32 %x", "no member"),
        ("extractvalue {i8} undef, ^1", "no member"),
        ("shufflevector <1 x i8> undef, <1 x i8> undef, ^<1 x i32> <i32 2>", "mask"),
        ("add i8 ^256, 1", "does not fit"),
        ("add i8 ^-129, 1", "does not fit"),
        ("fneg float ^0.1", "exactly"),
        ("^load atomic i24, ptr %p acquire, align 4", "atomically"),
        ("^call void (i8) %p(i32 1)", "do not match"),
        ("^call i32 @llvm.smax.i32(i32 1, i8 1)", "signature"),
        ("^call i32 @llvm.ctlz.i32(i32 1, i1 %c)", "signature"),
        ("^call i32 asm \"\", \"=r,r\"()", "constraints"),
        ("call void ^@missing()", "not defined"),
        ("ret ^i32 0", "expected type `void`"),
    ];
    cases.iter().for_each(|(body, reason)| assert_body_refused(&format!("{body}\nret void"), reason));
}

#[test]
fn unsupported_constructs_are_named() {
    assert_body_refused("^cleanupret from %p unwind to caller", "`cleanupret`");

    assert_body_refused("load ^<vscale x 2 x i8>, ptr %p", "scalable");
    assert_body_refused("call void %p() ^[ \"deopt\"() ]", "operand bundle");
}

#[test]
fn broken_modules() {
    let cases = [
        ("@a = global ptr ^@b", "`@b` is not defined"),
        ("@a = global i8 0\n^@a = global i8 0", "defined twice"),
        ("@a = global [2 x i8] ^[i8 1]", "2 members"),
        ("@a = global [2 x i8] ^c\"abc\"", "3 bytes"),
        ("%t = type { ^%t }", "contains itself"),
        ("^@a = alias i8, ptr @b\n@b = alias i8, ptr @a", "cycle"),
        ("target datalayout = ^\"p:0:8\"", "data layout"),
        ("define void @f() ^{ ret void", "cut short"),
        ("declare void @f() ^#0", "cut short"),
        ("!0 = !^{i32 1,", "cut short"),
        ("define void @f() { ret void, ^!dbg !3 }", "cut short"),
        ("^#include <stdio.h>", "clang -S -emit-llvm"),
        ("/* a comment */ ^int main(void) {}", "clang -S -emit-llvm"),
    ];
    cases.iter().for_each(|(text, reason)| assert_refused(text, reason));
    assert!(Module::read(b"BC\xc0\xde\x35\x14").unwrap_err().message().contains("llvm-dis"));
}

#[test]
fn limits() {
    let nested = |depth| format!("@g = external global {}i8{}", "[1 x ".repeat(depth), "]".repeat(depth));
    assert!(Module::read(nested(256).as_bytes()).is_ok());
    assert_refused(&nested(257), "256 deep");
    assert_refused(&nested(100_000), "256 deep");
    assert_refused(&format!("@g = global i8 {}", "add (i8 ".repeat(100_000)), "256 deep");
    for link in ["{ %tN }", "%tN"] {
        let chain = (0..10_000).map(|n| format!("%t{n} = type {}\n", link.replace('N', &(n + 1).to_string())));
        assert_refused(&chain.collect::<String>(), "256 deep");
    }
    assert_refused("@g = external global ^i4097", "4096 bits");
    assert_refused("@g = external global ^<1025 x i1>", "1024 lanes");
    assert_refused("@g = external global ^<1024 x i65>", "65536 bits");
    assert_refused("target datalayout = \"p:16:16\"\n@g = global ^[65536 x i8] undef", "address space");
    assert_body_refused("load ^[4097 x i8], ptr %p", "4096 scalars");
}

#[test]
fn a_message_stays_short_when_a_type_is_vast() {
    let doubling: String = (1..100).map(|n| format!("%t{n} = type {{ %t{0}, %t{0} }}\n", n - 1)).collect();
    assert_refused(&format!("%t0 = type {{ i8 }}\n{doubling}@g = global ^%t99 undef"), "...");
}

#[test]
fn columns_count_characters() {
    assert_eq!(line_and_column("a\r\né x".as_bytes(), 6), (2, 3));
}
