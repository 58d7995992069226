//! What is shared where size is the goal: outlined code, identical functions, callees' addresses and far jumps.

use tdlc_snapshots::{A64, Listing, M0, M3, Platform, input, platforms};

const SMALL: &str = "minsize optsize nounwind";

fn without(pass: &str, platform: Platform, ir: &str) -> Listing {
    platform.listing_with(ir, |options| options.controls.disabled.push(pass.into()))
}

#[test]
fn calling_through_a_register_is_never_the_larger_choice() {
    for platform in platforms() {
        for (calls, kept) in (1..=8).flat_map(|calls| (0..=4).map(move |kept| (calls, kept))) {
            let stores = ["%a", "%b", "%c", "%d"][..kept].iter().map(|it| format!("store volatile i8 0, ptr {it}\n"));
            let (body, stores) = ("call void @tick()\n".repeat(calls), stores.collect::<String>());
            let ir = format!(
                "declare void @tick()
                 define void @f(ptr %a, ptr %b, ptr %c, ptr %d) {SMALL} \"nooutline\" {{\n{body}{stores}ret void\n}}"
            );
            let (chosen, direct) = (platform.listing(&ir), without("share-calls", platform, &ir));
            assert!(chosen.summary("f").bytes <= direct.summary("f").bytes, "{}\n{chosen}{direct}", platform.name);
        }
    }
}

#[test]
fn nothing_is_outlined_unless_size_is_the_only_goal() {
    for (old, new) in [("minsize ", ""), ("nounwind", "nounwind \"nooutline\""), ("nounwind", "nounwind hot")] {
        assert!(!M3.listing(&input("passes/outline").replace(old, new)).text.contains("OUTLINED"), "{new}");
    }
}

#[test]
fn a_call_of_what_may_be_absent_never_becomes_a_jump() {
    let jumps = |ir: &str| A64.listing(ir).to_string().contains("b report");
    assert!(jumps(&input("passes/outline")));
    assert!(!jumps(&input("passes/outline").replace("declare void @report", "declare extern_weak void @report")));
}

#[test]
fn the_body_of_a_tight_loop_is_not_outlined() {
    let function = |index: u32, ending: &str| {
        let stores: String = (1..=3).map(|value| format!("store volatile i32 {value}, ptr %p\n")).collect();
        format!(
            "define i32 @f{index}(ptr %p) {SMALL} {{
               call void @start()
               br label %body
             body:
               {stores}
               %seen = load volatile i32, ptr %p
               %again = icmp ne i32 %seen, {index}
               {ending}
             done:
               ret i32 %seen
             }}\n"
        )
    };
    let is_outlined = |ending| {
        let functions: String = (1..=6).map(|index| function(index, ending)).collect();
        let apart = |options: &mut tdlc_codegen::Options| options.controls.disabled.push("fold-similar".into());
        M0.listing_with(&format!("declare void @start()\n{functions}"), apart).count("f1", "str ") < 3
    };
    assert!(is_outlined("br label %done"));
    assert!(!is_outlined("br i1 %again, label %body, label %done"));
}

#[test]
fn identical_functions_are_one_only_if_their_addresses_do_not_matter() {
    let is_folded = |linkage: &str, address: &str, more: &str| {
        let body = format!("{SMALL} {{\n%sum = add i32 %a, 7\nret i32 %sum\n}}");
        let ir = format!(
            "define dso_local i32 @kept(i32 %a) {body}\ndefine {linkage} i32 @copy(i32 %a) {address} {body}\n{more}"
        );
        M3.listing(&ir).summary("copy").bytes == 0
    };
    assert!(is_folded("dso_local", "unnamed_addr", ""));
    assert!(is_folded("internal", "local_unnamed_addr", ""));
    assert!(!is_folded("dso_local", "local_unnamed_addr", ""));
    assert!(!is_folded("internal", "", ""));
    assert!(!is_folded("weak", "unnamed_addr", ""));
    let used = "@llvm.used = appending global [1 x ptr] [ptr @copy], section \"llvm.metadata\"";
    assert!(!is_folded("internal", "unnamed_addr", used));
}

#[test]
fn far_branches_to_one_place_go_by_way_of_each_other() {
    let test = |index: u32| {
        format!(
            "%seen{index} = load volatile i32, ptr %p
             %bad{index} = icmp eq i32 %seen{index}, {index}
             br i1 %bad{index}, label %out, label %next{index}
             next{index}:\n"
        )
    };
    let (tests, filler) = ((1..=8).map(test).collect::<String>(), "store volatile ptr %p, ptr %p\n".repeat(200));
    let ir = format!(
        "define void @f(ptr %p) {SMALL} \"nooutline\" {{
           {tests}{filler}br label %out
         out:
           {filler}ret void
         }}"
    );
    let (relayed, plain) = (M0.listing(&ir), M0.listing(&ir.replace("minsize ", "")));
    assert!(relayed.summary("f").bytes + 7 * 2 <= plain.summary("f").bytes, "{relayed}");
}
