//! The tutorial's commands, taken from the page itself, and `tdlc new`.

use std::path::Path;

use super::runtime::TUTOR;
use super::{Folder, TDLC, has, said};

const PAGE: &str = include_str!("../../../../docs/tutorial.md");

/// The language and the text of each fenced block.
fn blocks() -> impl Iterator<Item = (&'static str, &'static str)> {
    PAGE.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

/// Figures change with the compiler, so only the words around them are held. A line that is one number is output.
fn shape(line: &str) -> String {
    let is_figure = |word: &&str| word.trim_start_matches(['-', '+']).starts_with(|it: char| it.is_ascii_digit());
    let is_exact = line.parse::<u64>().is_ok() || line.contains("error");
    let words = line.split_whitespace().map(|word| if is_figure(&word) && !is_exact { "#" } else { word });
    words.collect::<Vec<_>>().join(" ")
}

#[test]
fn the_tutorial_does_what_it_says() {
    if !has("clang-22") {
        return;
    }
    let folder = Folder::new();
    let path = format!("{}:{}", Path::new(TDLC).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let (mut description, mut output, mut cycles) = (String::new(), String::new(), Vec::new());
    for (language, text) in blocks() {
        match language {
            "tdl" => description += text,
            "c" => folder.write("main.c", text),
            "sh" => {
                folder.write("mycpu.tdl", &description);
                let script = format!("clang() {{ clang-22 \"$@\"; }}\n{text}");
                let status;
                (status, output) =
                    said(folder.command("sh").env("PATH", &path).args(["-ec", &script]).output().unwrap());
                assert_eq!(status, Some(0), "{text}{output}");
                let counts =
                    output.lines().filter_map(|line| line.strip_suffix(" cycles")?.split_once(" instructions, "));
                cycles.extend(counts.map(|counts| counts.1.parse::<u64>().unwrap()));
            }
            _ => {
                let lines: Vec<_> = output.lines().map(shape).collect();
                text.lines()
                    .filter(|&line| line != "...")
                    .for_each(|line| assert!(lines.contains(&shape(line)), "no `{line}` in:\n{output}"));
            }
        }
    }
    assert!(matches!(cycles[..], [before, after] if 2 * after < before), "{cycles:?}");
    assert!(folder.read("rom.mem").lines().all(|word| word.len() == 8));
}

#[test]
fn the_tutorial_quotes_the_built_in_description() {
    let code = |text: &str| -> Vec<String> {
        text.lines().filter(|line| !line.is_empty() && !line.trim_start().starts_with("//")).map(String::from).collect()
    };
    let quoted: String = blocks().filter(|block| block.0 == "tdl").map(|block| block.1).collect();
    assert_eq!(code(&quoted.replace("mycpu", "tutor").replace("MYCPU", "TUTOR")), code(TUTOR));
    assert!(TUTOR.lines().count() <= 300);
}

#[test]
fn a_new_description_passes_and_runs_a_program() {
    let folder = Folder::new();
    folder.write(
        "a.ll",
        "@n = global i32 6\ndefine i32 @main() {\n%n = load i32, ptr @n\n%r = mul i32 %n, %n\nret i32 %r\n}\n",
    );
    for name in ["add", "My-tutor2"] {
        folder.succeeds(&format!("new {name}"));
        folder.succeeds(&format!("fmt --check {name}.tdl"));
        assert_eq!(folder.run(&format!("run --target-file {name}.tdl a.ll")), (Some(36), String::new()));
    }
    assert_eq!(folder.succeeds("check add.tdl"), "add.tdl: 0 errors, 0 warnings\n");
    folder.succeeds("--target-file add.tdl -filetype=obj a.ll");
    assert!(folder.fails("link a.o").contains("--target-file"));
}

#[test]
fn new_never_overwrites_and_takes_only_plain_names() {
    let folder = Folder::new();
    folder.write("mine.tdl", "precious");
    for words in ["new mine", "new mine.tdl"] {
        assert!(folder.fails(words).contains("exists"));
    }
    assert_eq!(folder.read("mine.tdl"), "precious");
    for name in ["a\"b", "{x}", ".tdl", "é"] {
        assert!(folder.fails(&format!("new {name}")).contains("cannot name a CPU"));
    }
}
