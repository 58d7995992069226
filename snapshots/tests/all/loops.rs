//! Strength reduction, unrolling and shrink-wrapping: what they choose, and what they say of it.

use tdlc_codegen::{FileType, Note, Regex};
use tdlc_snapshots::{A64, M0, M3, M4F, M23, Platform, input, platforms};

/// What the passes that match say of a module, made or missed.
fn remarks(platform: Platform, ir: &str, passes: &str) -> String {
    let (mut options, mut said) = (platform.options(FileType::Assembly), String::new());
    options.controls.remarks = Regex::new(passes).ok();
    options.controls.remarks_missed = Regex::new(passes).ok();
    let mut note = |note| {
        if let Note::Dump(text) = note {
            said += &text;
        }
    };
    tdlc_codegen::compile(ir.as_bytes(), tdlc_targets::ALL, &options, &mut note).unwrap();
    said
}

/// A loop that adds up `words` words on each trip.
fn summing(attributes: &str, count: &str, words: u32, hint: &str) -> String {
    let load = |at: u32| {
        format!(
            "%index{at} = add i32 %i, {at}
             %address{at} = getelementptr i32, ptr %words, i32 %index{at}
             %word{at} = load volatile i32, ptr %address{at}
             %sum{} = add i32 %sum{at}, %word{at}\n",
            at + 1
        )
    };
    format!(
        "define i32 @sum(ptr %words, i32 %count) nounwind {attributes} {{
         entry:
           br label %loop
         loop:
           %i = phi i32 [ 0, %entry ], [ %next, %loop ]
           %sum0 = phi i32 [ 0, %entry ], [ %sum{words}, %loop ]
           {}
           %next = add i32 %i, {words}
           %ended = icmp eq i32 %next, {count}
           br i1 %ended, label %done, label %loop, !llvm.loop !0
         done:
           ret i32 %sum{words}
         }}
         !0 = distinct !{{!0, !1}}
         !1 = !{{{hint}}}\n",
        (0..words).map(load).collect::<String>()
    )
}

const NO_HINT: &str = "!\"llvm.loop.mustprogress\"";

#[test]
fn three_streams_need_no_negation_and_no_rebuilt_bound() {
    for platform in platforms() {
        let listing = platform.listing(&input("passes/loop-reduce"));
        let body = listing.first_loop("streams");
        // Three accesses and a branch. The rest can only step and test.
        let others = ["rsb", "neg", "mvn", "mov", "li ", "lui", "lsl", "sll"];
        assert!(!body.iter().any(|line| others.iter().any(|other| line.starts_with(other))), "{listing}");
        assert!(body.len() <= if platform == M0 || platform == M23 { 6 } else { 7 }, "{listing}");
    }
}

#[test]
fn the_values_that_outlive_a_loop_limit_its_unrolling_where_the_description_says() {
    let ir = input("passes/loop-unroll");
    let loads = |platform: Platform| {
        let listing = platform.listing(&ir);
        ["one", "two", "four", "two_exits"].map(|name| listing.count(name, "ldr") + listing.count(name, "ldm"))
    };
    let said = [M0, M3].map(|platform| remarks(platform, &ir, "loop-unroll"));
    let copies = |said: &str| -> Vec<String> {
        let count = |line: &str| line.split_once("unrolled by ").map_or("1".into(), |(_, rest)| rest[..1].to_owned());
        said.lines().map(count).collect()
    };
    assert_eq!(copies(&said[0]), ["4", "2", "1", "4"]);
    assert_eq!(copies(&said[1]), ["8", "8", "8", "4"]);
    // The main loop and the odd trips together hold one copy less than twice the count. After allocation, where it
    // costs no register, the loop that stayed rolled is copied once.
    assert_eq!(loads(M0), [7, 3, 2, 7]);
    assert!(loads(M3)[2] > 1);
}

#[test]
fn the_source_s_requests_are_honoured() {
    for platform in platforms() {
        let said = |count, hint| remarks(platform, &summing("", count, 1, hint), "unroll");
        let copies = if [M3, M4F].contains(&platform) {
            8
        } else if platform == A64 {
            2
        } else {
            4
        };
        assert!(said("%count", NO_HINT).contains(&format!("unrolled by {copies}, with a remainder at run time")));
        assert!(said("1001", NO_HINT).contains(&format!("unrolled by {copies}, after 1 odd trips")));
        assert!(said("3", NO_HINT).contains("unrolled fully, 3 trips"));
        assert_eq!(said("5", NO_HINT).contains("unrolled fully, 5 trips"), platform != A64, "{}", platform.name);
        assert!(said("%count", "!\"llvm.loop.unroll.disable\"").contains("not unrolled"));
        assert!(said("%count", "!\"llvm.loop.unroll.runtime.disable\"").contains("not unrolled"));
        assert!(said("%count", "!\"llvm.loop.unroll.count\", i32 8").contains("unrolled by 8"));
        assert!(said("%count", "!\"llvm.loop.unroll.count\", i32 3").contains("by 3, with a test in each copy"));
        assert!(said("100", "!\"llvm.loop.unroll.full\"").contains("unrolled fully, 100 trips"));
    }
}

#[test]
fn a_loop_that_came_unrolled_is_not_unrolled_again() {
    assert!(remarks(M3, &summing("", "%count", 4, NO_HINT), "unroll").contains("unrolled already"));
}

#[test]
fn for_size_nothing_is_unrolled_and_reduction_never_costs_bytes() {
    for platform in platforms() {
        for attributes in ["optsize", "minsize optsize"] {
            assert_eq!(remarks(platform, &summing(attributes, "%count", 1, NO_HINT), "unroll"), "");
        }
        let ir = (input("passes/loop-reduce") + &input("passes/loop-unroll"))
            .replace("nounwind", "nounwind minsize optsize");
        let reduced = platform.listing(&ir);
        let plain = platform.listing_with(&ir, |options| options.controls.disabled.push("loop-reduce".into()));
        for name in ["streams", "one", "two", "four", "two_exits"] {
            assert!(reduced.summary(name).bytes <= plain.summary(name).bytes, "{name} on {}", platform.name);
        }
    }
}

#[test]
fn remarks_come_only_from_the_passes_asked_for() {
    let ir = summing("", "%count", 1, NO_HINT);
    let said = remarks(M0, &ir, "reduce$");
    assert!(said.starts_with("remark: sum, line ") && said.contains("loop-reduce: ") && said.contains(" against "));
    assert!(!said.contains("loop-unroll"));
    assert_eq!(remarks(M0, &ir, "no-such-pass"), "");
}

#[test]
fn an_early_return_makes_no_frame() {
    for platform in platforms() {
        let listing = platform.listing(&input("passes/shrink-wrap"));
        let first = &listing.instructions("guarded")[0];
        assert!(!first.contains("sp") && !first.contains("push"), "{listing}");
        assert!(listing.summary("guarded").frame_bytes > 0);
    }
}

#[test]
fn for_speed_a_far_test_of_zero_takes_no_branch_over_a_jump() {
    let stores = "store volatile i32 %n, ptr %port\n".repeat(200);
    let jumps = |attributes: &str| {
        let ir = format!(
            "define void @f(ptr %port) nounwind {attributes} {{
             entry: br label %loop
             loop: %n = load volatile i32, ptr %port
               {stores} %more = icmp ne i32 %n, 0
               br i1 %more, label %loop, label %exit
             exit: ret void }}"
        );
        M3.listing(&ir).instructions("f").iter().filter(|line| line.starts_with("b .")).count()
    };
    assert_eq!([jumps(""), jumps("optsize")], [0, 1]);
}
