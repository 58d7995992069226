//! `tdlc test`: this project's own file tests, and what the author of a description meets.

use std::path::Path;
use std::process::Command;

use super::{Folder, text};

const INPUTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../snapshots/inputs");

/// Whether it passes, and its report.
fn test(words: &[&str]) -> (bool, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_tdlc")).arg("test").args(words).output().unwrap();
    (output.status.success(), text(&output.stdout) + &text(&output.stderr))
}

#[test]
fn the_file_tests_hold() {
    let blesses = std::env::var("INSTA_UPDATE").is_ok_and(|when| when == "always");
    let (passes, report) = test(&[INPUTS, "--bless"][..1 + usize::from(blesses)]);
    assert!(passes, "{report}");
}

/// With flags, only assertions are checked, so no blessing can make this pass.
#[test]
fn without_any_one_optional_pass_the_test_of_its_name_fails() {
    let optional = tdlc_codegen::passes().filter(|pass| pass.1).map(|pass| pass.0);
    for pass in optional.chain(tdlc_codegen::MODULE_PASSES.iter().copied()) {
        let [in_c, in_ir] = ["c", "ll"].map(|kind| format!("{INPUTS}/passes/{pass}.{kind}"));
        let file = if std::path::Path::new(&in_c).exists() { in_c } else { in_ir };
        let source = std::fs::read_to_string(&file).unwrap_or_else(|_| panic!("write {file}"));
        assert!(["> unchanged", "> count"].iter().any(|it| source.contains(it)), "{pass} needs a case to leave alone");
        let (passes, report) = test(&[&file, "--flags", &format!("-disable-pass={pass}")]);
        assert!(!passes && report.contains("does not hold"), "{pass}: {report}");
    }
}

/// A folder in which `tdlc new mine` has run.
fn started() -> Folder {
    let folder = Folder(tempfile::tempdir().unwrap());
    folder.succeeds("new mine");
    folder
}

impl Folder {
    fn edit(&self, name: &str, old: &str, new: &str) {
        let before = text(&self.read(name));
        assert!(before.contains(old), "{name} lacks {old}");
        self.write(name, &before.replace(old, new));
    }

    /// The report of tests that do not pass.
    fn finds_fault(&self, words: &str) -> String {
        let output = self.run(words);
        assert_eq!(output.status.code(), Some(1), "{output:?}");
        text(&output.stdout)
    }
}

#[test]
fn a_changed_order_shows_as_a_diff_until_it_is_blessed() {
    let folder = started();
    assert!(folder.succeeds("test").ends_with("2 tests, 0 failed, 0 snapshots changed\n"));
    folder.edit("mine.tdl", "order = [r0..r13", "order = [r0, r1, r2, r4, r3, r5..r13");
    let report = folder.finds_fault("test");
    assert!(report.contains("CHANGED orders.snap\n@@") && report.contains("speed    r0 r1 r2 r4 r3 "), "{report}");
    assert!(report.contains("CHANGED tests/first.ll.snap"), "{report}");

    let review = folder.finds_fault("test --markdown -");
    assert!(review.starts_with("## Orders\n\n```diff") && review.contains("## Ledger\n\nNo change."), "{review}");
    assert!(review.contains("0 changed at the same size") && !review.contains(" 0 only in registers"), "{review}");

    let pending = insta::Snapshot::from_file(&folder.0.path().join("orders.snap.new")).unwrap();
    assert!(pending.as_text().unwrap().to_string().starts_with("== mine\n"));
    folder.succeeds("test --bless");
    folder.succeeds("test");
    assert!(!Path::exists(&folder.0.path().join("orders.snap.new")));
}

#[test]
fn blessing_hides_no_error_and_no_broken_assertion() {
    for (file, old, new, expected) in [
        ("tests/first.ll", "%a, %first", "%a, %absent", "FAILED tests/first.ll on mine: line 9: "),
        ("tests/first.ll", "frame @mix: 0", "frame @mix: >= 4", "first.ll:4 on mine: `frame @mix: >= 4` does not hold"),
        ("tests/first.ll", "lacks @mix", "lacks @max", "there is no function `max`"),
        ("tests/first.ll", "lacks @mix", "lakcs @mix", "first.ll:5: `lakcs` is no directive"),
        ("tests/first.ll", "lacks @mix: __", "error: wrong", "it compiles, but should be refused"),
        ("tests/program.ll", "55", "52", "the program exits with 3"),
    ] {
        let folder = started();
        let snapshots = || ["ledger.snap", &format!("{file}.snap")].map(|name| folder.read(name));
        let before = snapshots();
        folder.edit(file, old, new);
        let report = folder.finds_fault("test --bless");
        assert!(report.contains(expected) && snapshots() == before, "{report}");
    }
}

#[test]
fn coverage_names_what_no_test_selects() {
    let folder = started();
    let lacks_or = || folder.succeeds("test --bless --coverage").contains("no test selects the instruction Or\n");
    assert!(lacks_or());
    folder.write("or.ll", "define i32 @f(i32 %a, i32 %b) {\n  %c = or i32 %a, %b\n  ret i32 %c\n}");
    assert!(!lacks_or());
    std::fs::remove_file(folder.0.path().join("or.ll")).unwrap();
    assert!(folder.finds_fault("test").contains("or.ll.snap: its test is gone"));
}

#[test]
fn a_test_in_c_runs_through_a_stand_in_triple() {
    let Some(_) = super::driver::project() else { return };
    let folder = started();
    folder.write(
        "hello.c",
        "//> exit: 7\n//> has @main: puts\nint puts(const char *);\nint main(void) { puts(\"hi\"); return 7; }",
    );
    folder.succeeds("test hello.c --bless");
    assert!(text(&folder.read("hello.c.snap")).ends_with(" cycles\n> hi\n"));
}

#[test]
fn the_conformance_suite_passes_a_right_description() {
    let report = started().succeeds("test --conformance");
    assert!(report.ends_with("32 tests, 0 failed, 0 snapshots changed\n"), "{report}");
}
