//! Snapshots of the assembly for small inputs. The assertion beside each holds whatever snapshot is blessed.

use tdlc_snapshots::{Listing, M3, Platform, RV32, input, platforms};

/// Snapshots `inputs/NAME.ll` for all platforms in one file, after checking each listing.
fn snapshot(name: &str, check: impl Fn(Platform, &Listing)) {
    let section = |platform: Platform| {
        let listing = platform.listing(&input(name));
        eprintln!("== {}\n{listing}", platform.name);
        check(platform, &listing);
        format!("== {}\n{listing}", platform.name)
    };
    insta::assert_snapshot!(name, platforms().into_iter().map(section).collect::<String>());
}

#[test]
fn arithmetic_takes_few_instructions_and_no_frame() {
    snapshot("arithmetic", |platform, listing| {
        assert!(listing.instructions("scaled_sum").len() <= if platform == M3 { 2 } else { 3 });
        assert!(listing.instructions("wide_sum").len() <= if platform == RV32 { 6 } else { 3 });
        assert!(listing.instructions("large_constant").len() <= 3);
        assert_eq!(listing.summary("wide_sum").frame_bytes, 0);
    });
}

#[test]
fn addresses_fold_into_loads_and_stores() {
    snapshot("addressing", |platform, listing| {
        assert_eq!(listing.instructions("field").len(), 2);
        assert!(listing.instructions("element").len() <= if platform == M3 { 2 } else { 4 });
    });
}

#[test]
fn a_leaf_loop_stays_in_registers() {
    snapshot("loop", |_, listing| {
        assert_eq!(listing.summary("length").frame_bytes, 0);
        assert!(listing.instructions("length").len() <= 10);
    });
}

#[test]
fn only_a_call_that_returns_here_needs_a_frame() {
    snapshot("calls", |platform, listing| {
        assert!((8..=32).contains(&listing.summary("keeps_a_value").frame_bytes));
        if platform == M3 || platform == RV32 {
            assert_eq!(listing.summary("ends_in_a_call").frame_bytes, 0);
        }
    });
}

#[test]
fn values_stay_in_the_registers_that_a_certain_callee_leaves_alone() {
    snapshot("callee_clobbers", |platform, listing| {
        assert!(listing.summary("calls_certain").bytes < listing.summary("calls_replaceable").bytes);
        let blind = platform.listing_with(&input("callee_clobbers"), |options| {
            options.controls.disabled.push("callee-clobbers".into());
        });
        assert_eq!(listing.lines("calls_replaceable"), blind.lines("calls_replaceable"));
    });
}

#[test]
fn variables_used_together_share_a_base() {
    snapshot("shared_base", |_, listing| {
        assert_eq!(["head", "tail", "full"].map(|name| listing.count("reset", name)), [0; 3]);
        assert!(listing.count("reset", "replaceable") > 0);
        assert!(listing.text.contains("\nhead:") && listing.text.contains("head, 4"));
    });
}

#[test]
fn a_shared_base_saves_bytes() {
    for platform in platforms() {
        let bytes = |apart| {
            platform.listing_with(&input("shared_base"), |options| options.data_sections = apart).summary("reset").bytes
        };
        assert!(bytes(false) < bytes(true), "{}", platform.name);
    }
}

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
