//! `check`, `fmt` and `completions`.

use super::{Folder, TDLC, TOY, has, said};

#[test]
fn the_built_in_targets_and_the_example_pass() {
    let folder = Folder::new();
    for target in tdlc_targets::ALL {
        assert!(folder.succeeds(&format!("check {}", target.name)).contains(": 0 errors"));
    }
    folder.write("toy.tdl", TOY);
    let report = folder.succeeds("check toy.tdl");
    assert!(report.contains("warning: nothing covers a thread-local") && report.ends_with("0 errors, 1 warning\n"));
    assert_eq!(folder.fails("check --deny-warnings toy.tdl"), report);
}

#[test]
fn the_example_of_the_guide_passes_and_is_selected() {
    let folder = Folder::new();
    let guide = include_str!("../../../../docs/authoring.md");
    folder.write("mine.tdl", guide.split("```tdl\n").nth(1).unwrap().split("```").next().unwrap());
    assert_eq!(folder.succeeds("check mine.tdl"), "mine.tdl: 0 errors, 0 warnings\n");
    folder.write("a.ll", "define i32 @f(i32 %a, i32 %b) {\n%x = xor i32 %a, %b\n%r = add i32 %x, 1\nret i32 %r\n}\n");
    assert!(folder.succeeds("--target-file mine.tdl -mattr=+mine a.ll -o -").contains("xorinc"));
    // The output says what it needs, so the other tools take it as it is.
    folder.succeeds("--target-file mine.tdl -mattr=+mine a.ll -o a.s");
    assert_eq!(folder.succeeds("as --target-file mine.tdl a.s -o a.o"), "");
    assert!(folder.succeeds("dis --target-file mine.tdl a.o").contains("xorinc"));
}

#[test]
fn an_input_of_a_sequence_stays_out_of_the_register_that_it_destroys() {
    let folder = Folder::new();
    let invert = "def Invert : Instruction<out GPR d, GPR a> {
      meaning { d = ~a; }
      form clobbers r2 { r2 = AddImm(zero, -1); d = Sub(r2, a); }
    }";
    folder.write("toy.tdl", &format!("{TOY}{invert}"));
    folder.succeeds("check --quick toy.tdl");
    let invert = "define i32 @f(i32 %a, i32 %b) noinline {\n%r = xor i32 %b, -1\nret i32 %r\n}\n";
    let main = "define i32 @main() {\n%r = call i32 @f(i32 0, i32 -43)\nret i32 %r\n}\n";
    folder.write("a.ll", &format!("{invert}{main}"));
    assert_eq!(folder.run("run --target-file toy.tdl a.ll").0, Some(42));
}

#[test]
fn a_rule_for_a_constant_that_needs_two_registers_is_not_used() {
    let folder = Folder::new();
    let rule = "rule<const word c> c => Or(High(c >> 16), OrImm(zero, c & 0xffff));";
    folder.write(
        "toy.tdl",
        &TOY.replace("rule<const word c> c => AddImm", &format!("{rule}\nrule<const word c> c => AddImm"))
            .replace("OrImm(High(c >> 16), c & 0xffff)", "OrImm(OrImm(High(c >> 16), c & 0xffff), 0)"),
    );
    assert!(folder.fails("check --quick toy.tdl").contains("two registers at once"));
    folder.write("a.ll", "define i32 @f() {\nret i32 305419896\n}\n");
    assert_eq!(folder.succeeds("--target-file toy.tdl a.ll -o -").matches("ori").count(), 2);
}

#[test]
fn shifts_are_not_joined_into_one_that_the_target_lacks() {
    let folder = Folder::new();
    let index = "%t = shl i32 %i, 1\n%j = add i32 %t, 1\n%q = getelementptr i16, ptr %p, i32 %j";
    folder
        .write("a.ll", &format!("define i16 @f(ptr %p, i32 %i) {{\n{index}\n%r = load i16, ptr %q\nret i16 %r\n}}\n"));
    assert_eq!(folder.succeeds("--target-file tutor a.ll -o -").matches("shl1").count(), 2);
}

#[test]
fn an_operation_that_nothing_covers_gets_a_sketch() {
    let folder = Folder::new();
    folder.write("toy.tdl", &TOY.replace("def Sub : Alu<sub, 0x2>;", ""));
    let report = folder.fails("check toy.tdl");
    assert!(
        report.contains("nothing covers `sub i32` on `basic`") && report.contains("rule<i32 a, i32 b> sub(a, b) =>")
    );
    let report = report.replace(&folder.path("").display().to_string(), "");
    insta::assert_snapshot!("missing_operation", report, "");
    folder.succeeds("check --quick toy.tdl");
}

#[test]
fn a_gap_is_found_on_the_one_cpu_that_has_it() {
    let folder = Folder::new();
    let fenced = "def Small : Feature; def Tiny : Cpu<\"tiny\", [Small]>; requires !Small { def Sub : Alu<sub, 0x2>; }";
    folder.write("toy.tdl", &TOY.replace("def Sub : Alu<sub, 0x2>;", fenced));
    let report = folder.fails("check toy.tdl");
    assert!(report.contains("`sub i32` on `tiny`") && report.contains(": 1 error,"), "{report}");
}

#[test]
fn line_ends_marks_tabs_and_accents_change_no_report() {
    let folder = Folder::new();
    let faulty = TOY.replace("d = a + imm", "d = a + imn").replace("High(c >> 16)", "High(c >> 17)");
    let places = |text: &str| {
        folder.write("toy.tdl", text);
        let report = folder.fails("check toy.tdl");
        let lines = report.lines().filter(|line| line.starts_with("error") || line.contains("--> "));
        lines
            .map(|line| {
                line.rsplit_once(':').filter(|_| line.contains("--> ")).map_or(line, |parts| parts.0).to_owned()
            })
            .collect::<Vec<_>>()
    };
    let clean = places(&faulty);
    assert!(clean.len() == 4 && clean[0].contains("did you mean `imm`"), "{clean:?}");
    assert_eq!(
        places(&format!("\u{feff}{}", faulty.replace("\n  ", "\n\t").replace('\n', " // größe 寄存器\r\n"))),
        clean
    );
}

#[test]
fn colour_is_for_a_terminal() {
    let folder = Folder::new();
    folder.write("bad.tdl", "tdl 1; let a = b;");
    assert!(!folder.fails("check bad.tdl").contains('\x1b'));
    if has("script") {
        let on_terminal = |no_colour| {
            let mut command = folder.command("script");
            command.args(["-qc", "\"$TDLC\" check bad.tdl", "/dev/null"]).env("TDLC", TDLC).env("NO_COLOR", no_colour);
            said(command.output().unwrap()).1
        };
        assert!(on_terminal("").contains('\x1b'));
        assert!(!on_terminal("1").contains('\x1b') && on_terminal("1").contains("`b` is not declared"));
    }
}

#[test]
fn an_unknown_target_is_named_with_the_known_ones() {
    let report = Folder::new().fails("check nothing");
    assert!(report.contains("`nothing`") && report.contains(tdlc_targets::ALL[0].name), "{report}");
}

#[test]
fn fmt_rewrites_a_folder_and_keeps_line_ends() {
    let folder = Folder::new();
    let files = [
        ("all/a.tdl", "tdl 1;\nlet a=1;", "tdl 1;\nlet a = 1;\n"),
        ("all/in/b.tdl", "\u{feff}tdl 1;\r\n\tlet a=1;\r\n", "\u{feff}tdl 1;\r\nlet a = 1;\r\n"),
        ("all/c.txt", "a=1", "a=1"),
    ];
    files.iter().for_each(|(name, before, _)| folder.write(name, before));
    assert!(folder.fails("fmt --check all").contains("a.tdl:2: error"));
    assert_eq!(folder.read(files[0].0), files[0].1);
    assert_eq!(folder.succeeds("fmt all") + &folder.succeeds("fmt --check all"), "");
    files.iter().for_each(|(name, _, after)| assert_eq!(folder.read(name), *after));

    folder.write("bad.tdl", "tdl 1;\nlet a=;");
    assert!(folder.fails("fmt bad.tdl").contains("bad.tdl:2:"));
    assert_eq!(folder.read("bad.tdl"), "tdl 1;\nlet a=;");
}

#[test]
fn formatting_the_built_in_files_changes_no_code() {
    let folder = Folder::new();
    for (name, text) in tdlc_targets::SOURCES {
        folder.write(&format!("all/{name}"), &text.replace("\n  ", "\n").replace(";\n", " ;\n"));
    }
    folder.succeeds("fmt all");
    folder.succeeds("fmt --check all");
    folder.write("a.ll", super::mutation::PROGRAM);
    for (target, root) in tdlc_targets::ALL.iter().zip(tdlc_targets::ROOTS) {
        let compiled = |description: &str| folder.succeeds(&format!("--target-file {description} a.ll -o -"));
        assert_eq!(compiled(&format!("all/{root}")), compiled(target.name));
    }
}

#[test]
fn completions_know_the_subcommands_and_flags() {
    let folder = Folder::new();
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let script = folder.succeeds(&format!("completions {shell}"));
        assert!(["target-file", "fmt", "deny-warnings"].iter().all(|word| script.contains(word)), "{shell}");
    }
    if has("bash") {
        folder.write("tdlc.bash", &folder.succeeds("completions bash"));
        let keys =
            "source tdlc.bash; COMP_WORDS=(tdlc fmt --ch); COMP_CWORD=2; _tdlc tdlc --ch fmt; echo ${COMPREPLY[@]}";
        assert_eq!(said(folder.command("bash").args(["-c", keys]).output().unwrap()).1, "--check\n");
    }
}
