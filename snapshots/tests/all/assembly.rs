//! What holds of the assembly for small inputs on every platform, under flags and attributes that their files lack.

use tdlc_snapshots::{input, platforms};

#[test]
fn a_protected_function_checks_its_guard() {
    for platform in platforms() {
        let listing = platform.listing(&input("small_frame").replace("nounwind", "sspstrong nounwind"));
        assert_eq!(listing.count("two_words", "__stack_chk_fail"), 1, "{listing}");
        assert!(listing.count("two_words", "__stack_chk_guard") > 0);
        assert_eq!(platform.listing(&input("small_frame")).count("two_words", "__stack_chk"), 0);
    }
}

#[test]
fn the_frame_outlives_a_call_that_may_read_a_va_list() {
    for platform in platforms() {
        let instructions = platform.listing(&input("va_list_escapes")).instructions("forward");
        let call = instructions.iter().find(|line| line.contains("print")).expect("it calls");
        assert!(call.starts_with("bl ") || call.starts_with("call "), "{}: {call}", platform.name);
    }
}
