//! A snapshot of every diagnostic. Each line of a file in `cases/` adds to the base, and ends with words that its
//! diagnostic must have.

use super::{BASE, source};
use std::path::Path;
use tdl_language::{Diagnostics, Source};
use tdl_tools::{Depth, Failure, Job, check};

const TOY: &str = include_str!("../../../../docs/examples/toy.tdl");
const PRELUDE: &str = include_str!("../../../../targets/prelude/prelude.tdl");

fn checked(text: &str, depth: Depth) -> Diagnostics {
    let mut loader = |_: &Source, name: &str| match name {
        "base.tdl" => Ok(source(name, BASE)),
        "test.tdl" => Ok(source(name, text)),
        "prelude/prelude.tdl" => Ok(Source { path: format!("{}/{name}", Source::BUILT_IN), ..source(name, PRELUDE) }),
        _ => Ok(Source { path: format!("{}/{name}", Source::BUILT_IN), ..source(name, LIBRARY) }),
    };
    check(source("test.tdl", text), &mut loader, depth).diagnostics
}

const LIBRARY: &str = r#"tdl 1;
class Unary<code> : Instruction<out GPR d, GPR n> {
  meaning { d = ~n; }
  form "{NAME} {d}, {n}" = code ++ d ++ n;
}
"#;

fn shown(text: &str, words: &str) -> String {
    let all = checked(text, Depth::default());
    let found = all
        .list
        .iter()
        .filter(|each| each.message.contains(words) || each.help.iter().any(|help| help.contains(words)));
    let rendered: String = found.map(|each| all.render_one(each, false) + "\n\n").collect();
    assert!(!rendered.is_empty(), "no `{words}` for:\n{text}\n{all}");
    rendered
}

macro_rules! catalogues {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            let cases = include_str!(concat!("cases/", stringify!($name), ".txt")).lines();
            let cases = cases.map(|case| case.split_once(" ## ").expect("a case ends with its words"));
            let all = cases.map(|(line, words)| shown(&format!("tdl 1; include \"base.tdl\";\n{line}\n"), words));
            insta::assert_snapshot!(stringify!($name), all.collect::<String>(), "");
        }
    )*};
}

catalogues!(syntax values records instructions rules sequences tables firmware);

#[test]
fn whole_files() {
    let start = "tdl 1; let word = i32; let boolean = i32;";
    let small = |line: &str| BASE.replace("i32", "i16") + line;
    let cases = [
        ("let a = 1;".to_owned(), "starts with"),
        ("tdl 2;".into(), "only version 1"),
        ("tdl 1;".into(), "`word` is not declared"),
        ("tdl 1; let word = f32;".into(), "must be an integer type"),
        (start.into(), "needs a def of the kind `Target`"),
        ("tdl 1; fn f(x) = f(x); let a = f(1);".into(), "depend on itself"),
        ("tdl 1; foreach a in 0..1_000_000_000 { }".into(), "too many steps"),
        ("tdl 1; foreach a in 0..200_000 { def; }".into(), "too many records"),
        (small("def M : CodeMemory { unit_bits = 16; data_origin = 0x10000; }"), "as its `pointer`"),
        (
            small("def R : Relocation<1>; def M : CodeMemory { unit_bits = 18; data_origin = 0x10000; pointer = R; }"),
            "units of 18",
        ),
        (BASE.replace("link_register = r14; ", ""), "can call a function"),
        (format!("tdl 1; let a = {}1;", "(".repeat(60)), "nested too deeply"),
        (format!("tdl 1; let a = {}1;", "-".repeat(500)), "too long"),
        (format!("tdl 1;\n//{}", " ".repeat(1 << 26)), "too large"),
    ];
    insta::assert_snapshot!("whole_files", cases.map(|(text, words)| shown(&text, words)).concat(), "");
}

/// The lines of the root that have an error.
fn lines_of(all: &Diagnostics) -> Vec<usize> {
    let errors = all.list.iter().filter(|each| !each.is_warning);
    assert!(errors.clone().all(|each| each.span.file == 0), "{all}");
    errors.map(|each| all.sources[0].text[..each.span.start as usize].matches('\n').count() + 1).collect()
}

#[test]
fn mistakes_of_every_stage_come_in_one_run() {
    let text = r#"tdl 1; include "base.tdl";
let a = (1;
def Not : Instruction<out GPR d, GPR n> { meaning { d = ~n; } form "not {d}" = 0xff ++ d ++ n; }
let b = 2
def Bad : Instruction<out GPR d> { meaning { d = Z; } form "bad {d}" = 0xeee ++ d; }
rule<i32 x> x * 3 => Add(x, x);
let echo = a + b;
"#;
    let all = checked(text, Depth::default());
    assert_eq!(lines_of(&all), [2, 3, 4, 5, 6], "{all}");
    insta::assert_snapshot!("one_run", all.to_string(), "");
}

#[test]
fn a_mistake_in_a_built_in_class_is_shown_at_each_of_the_users_lines() {
    let text = r#"tdl 1; include "base.tdl"; include "library.tdl";
def A : Unary<0xf>;
foreach code in [0b1] { def B : Unary<code>; }
"#;
    let all = checked(text, Depth::default());
    assert_eq!(lines_of(&all), [2, 3], "{all}");
    insta::assert_snapshot!("built_in_class", all.to_string(), "");
}

#[test]
fn an_alias_may_share_its_bits() {
    let twice =
        r#"def Twice : Instruction<out GPR d> { meaning { d = r1 * 2; } form "twice {d}" = 0x1 ++ d ++ 0x11; }"#;
    let clashes = |line: &str| checked(&format!("tdl 1; include \"base.tdl\"; {line}"), Depth::default()).to_string();
    assert!(!clashes(twice).contains("same bits"));
    assert!(clashes(&twice.replace("* 2", "* 3")).contains("same bits"));
}

/// The command's tests use the real compiler. This one fails at the first function that has certain words.
#[test]
fn gaps_are_traced_to_their_operations() {
    let gaps = [
        ("= xor i32", "no rule or lowering for `xor` from i32 to i32"),
        ("= fptosi float %a to i64", "no rule or lowering for `float_to_signed` from f32 to i64"),
        ("ret ptr @external", "no way to make a value"),
        ("= load i16", "no rule for load_u16(i32)"),
        ("icmp ule i32", "no rule or lowering for `ule` from i32 to i32"),
        ("fence", "no rule or lowering for `fence`"),
    ];
    let compile = |job: &Job| {
        job.module.split("\ndefine ").skip(1).find_map(|function| {
            let message = gaps.iter().find(|gap| function.contains(gap.0))?.1.into();
            Some(Failure { function: function.split(['@', '(']).nth(1).map(str::to_owned), message })
        })
    };
    let all = checked(TOY, Depth { compiler: Some(&|jobs| jobs.iter().map(compile).collect()), symbols: false });
    assert_eq!((lines_of(&all).len(), all.list.len()), (5, 6), "{all}");
    insta::assert_snapshot!("gaps", all.to_string(), "");
}

fn texts_under(folder: &Path, all: &mut Vec<(String, String)>) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            texts_under(&path, all);
        } else {
            all.push((path.file_name().unwrap().display().to_string(), std::fs::read_to_string(path).unwrap()));
        }
    }
}

/// A message is a string of at least four words, in a file that reports mistakes.
#[test]
fn every_message_has_a_snapshot() {
    const NO_MESSAGES: [&str; 10] = [
        "display.rs",
        "kind.rs",
        "probes.rs",
        "index.rs",
        "outline.rs",
        "smt.rs",
        "tests.rs",
        "recover.rs",
        "builtin.tdl",
        "grammar.pest",
    ];
    // Guards against faults of our own, which no known description reaches.
    const UNREACHED: [&str; 2] = ["this is not expected here", "formatting would change what this file means"];
    // Samples found these to hold, so it takes a solver to reach them.
    let is_for_solver = |message: &str| {
        ["samples suggest", "is the inverse of `{", "` commute", "the flags of `"].iter().any(|it| message.contains(it))
    };
    let (mut sources, mut snapshots) = (Vec::new(), Vec::new());
    texts_under(Path::new("src"), &mut sources);
    texts_under(Path::new("../language/src"), &mut sources);
    texts_under(Path::new("tests/tools/snapshots"), &mut snapshots);
    texts_under(Path::new("../language/tests/language/snapshots"), &mut snapshots);
    let snapshots: String = snapshots.into_iter().map(|file| file.1).collect();
    let mut missing = Vec::new();
    for (name, text) in sources.iter().filter(|file| !NO_MESSAGES.contains(&file.0.as_str())) {
        let is_code = |line: &&str| {
            !line.trim_start().starts_with("//") && !line.contains("expect(") && !line.contains("unreachable!")
        };
        for line in
            text.lines().filter(is_code).map(|line| line.replace("'\"'", "").replace("\\\"", "{}").replace("\\n", "{}"))
        {
            let messages = line.split('"').skip(1).step_by(2).filter(|text| text.split_whitespace().count() >= 4);
            let is_shown = |message: &&str| {
                let parts = message.split('{').map(|part| part.rsplit('}').next().unwrap_or(part));
                UNREACHED.contains(message)
                    || is_for_solver(message)
                    || parts.into_iter().all(|part| snapshots.contains(part.trim_end_matches('\\').trim()))
            };
            missing.extend(messages.filter(|message| !is_shown(message)).map(|message| format!("{name}: {message}")));
        }
    }
    assert!(missing.is_empty(), "add a case for:\n{}", missing.join("\n"));
}
