//! What a description says of its registers shows in the assembly, and cheap constants reach phis cheaply.

use tdlc_codegen::FileType;
use tdlc_snapshots::{A64, Listing, M3, Platform, RV32, input};

/// Compiles for a built-in description with `old` replaced by `new` in its files.
fn edited(platform: Platform, root: &str, (old, new): (&str, &str), ir: &str) -> Listing {
    assert!(tdlc_targets::SOURCES.iter().any(|source| source.1.contains(old)), "no description has {old}");
    let find = |path: &str| {
        let (name, text) = tdlc_targets::SOURCES.iter().find(|source| source.0 == path)?;
        Some(tdl_language::Source { path: name.to_string(), name: name.to_string(), text: text.replace(old, new) })
    };
    let folder = root.split('/').next().unwrap();
    let mut loader = |_: &tdl_language::Source, path: &str| {
        find(&format!("{folder}/{path}")).or(find(path)).ok_or(String::from("missing"))
    };
    let target = tdl_language::load(find(root).unwrap(), &mut loader).expect("the edited description loads");
    let output = tdlc_codegen::compile(ir.as_bytes(), &[target], &platform.options(FileType::Assembly), &mut |_| {});
    Listing::new(output.unwrap_or_else(|error| panic!("{}", error.render(root))))
}

fn wide_accesses(listing: &Listing) -> usize {
    listing.count("rotate", "ldr.w") + listing.count("rotate", "str.w")
}

#[test]
fn for_speed_free_high_registers_come_before_a_push() {
    let listing = M3.listing(&input("shuffle_fields").replace("minsize optsize", ""));
    assert_eq!(listing.count("rotate", "r12"), 2);
    assert_eq!(listing.count("rotate", "r7"), 0);
}

#[test]
fn editing_the_order_changes_the_assembly() {
    let edit = ("minsize = [r0..r7, r12, lr, r8..r11]", "minsize = [r0..r3, r12, lr, r8..r11]");
    let listing = edited(M3, "arm/thumb.tdl", edit, &input("shuffle_fields"));
    assert!(wide_accesses(&listing) > 0);
    assert_eq!(listing.count("rotate", "r4"), 0);
}

#[test]
fn editing_a_cost_per_use_changes_the_assembly() {
    let ir = input("shuffle_fields").replace("minsize optsize", "");
    let listing = edited(M3, "arm/thumb.tdl", ("cost_per_use = 1", "cost_per_use = 200"), &ir);
    assert_eq!(listing.count("rotate", "r12"), 0);
    assert!(M3.listing(&ir).count("rotate", "r12") > 0);
}

/// The moves of zero in a function, and how many of those are all that their block does.
fn zero_moves(listing: &Listing, function: &str) -> (usize, usize) {
    let lines = listing.lines(function);
    let is_zero = |line: &String| {
        (line.starts_with("mov ") || line.contains("li "))
            && [", #0", ", 0", "zr"].iter().any(|end| line.ends_with(end))
    };
    let is_border = |line: &String| {
        line.ends_with(':') || ["b", "cb", "tb", "j", "c.b", "c.j"].iter().any(|start| line.starts_with(start))
    };
    let alone = lines.windows(3).filter(|three| is_border(&three[0]) && is_zero(&three[1]) && is_border(&three[2]));
    (lines.iter().filter(|line| is_zero(line)).count(), alone.count())
}

#[test]
fn zeros_reach_phis_without_blocks_or_moves_of_their_own() {
    for (platform, goal) in [(A64, ""), (A64, "minsize optsize "), (RV32, ""), (RV32, "minsize optsize ")] {
        let listing = platform.listing(&input("zeros").replace("nounwind", &format!("{goal}nounwind")));
        eprintln!("{listing}");
        assert_eq!(zero_moves(&listing, "five_zeros"), (1, 0));
        assert_eq!(zero_moves(&listing, "round_the_loop"), (1, 0));
        assert_eq!(zero_moves(&listing, "proved_zero"), (0, 0));
        assert_eq!(zero_moves(&listing, "store_wide_zero"), (0, 0));
        if platform == A64 {
            assert_eq!(listing.count("store_wide_zero", "stp xzr, xzr"), 1);
            assert_eq!(listing.count("compared_by_subtraction", "cmp"), 0);
        }
    }
}
