//! Every mistake is reported in one run, at its own line.

use super::{BASE, extended, load_file};

/// Each line that ends in `// !` must have a diagnostic, and no other may.
fn check(name: &str, lines: &str) {
    let Err(mistakes) = extended(lines) else { panic!("no mistake was found") };
    let text = &mistakes.sources[0].text;
    let mut found: Vec<_> =
        mistakes.list.iter().map(|each| text[..each.span.start as usize].matches('\n').count()).collect();
    found.dedup();
    let marked: Vec<_> = text.lines().enumerate().filter(|line| line.1.ends_with("// !")).map(|line| line.0).collect();
    assert_eq!(found, marked, "{mistakes}");
    insta::assert_snapshot!(name, mistakes.to_string(), "");
}

fn only_message(text: &str) -> String {
    let mistakes = load_file(text).map(drop).unwrap_err();
    assert_eq!(mistakes.list.len(), 1, "{mistakes}");
    mistakes.list[0].message.clone()
}

#[test]
fn names_and_fields() {
    let lines = r#"
def A : Registr<1>; // !
let quiet = A;
def Add : Feature; // !
def add : Feature; // !
extend r0 { cost_per_us = 1; } // !
extend r1 { cost_per_use = 300; } // !
extend r2 { dwarf when Wide = 1; } // !
def Small : RegisterClass<i32> { members = Low; order = [r0, r8]; } // !
def R : Relocation; // !
"#;
    check("names_and_fields", lines);
}

#[test]
fn types() {
    let lines = r#"
def X : Instruction<out GPR d, GPR n> {
  form "x" = d ++ n;
  meaning {
    d = mem8[n]; // !
    d = d + 1; // !
    n = 1; // !
    d = 0x1_0000_0000; // !
    Z = n[32]; // !
    d = fsqrt(n); // !
  }
}
extend Add { meaning { Z = n < m; } } // !
"#;
    check("types", lines);
}

#[test]
fn forms() {
    let lines = r#"
extend Add {
  form "a" = 0b1 ++ d ++ n ++ m; // !
  form "b" = 0xff ++ d ++ n; // !
  form "c" = 3 ++ d ++ n ++ m; // !
  form "d" where n == m = 0x1 ++ d ++ n ++ m; // !
  form "e" where Low(d), d == r9 = 0x1 ++ d ++ n ++ m; // !
  form { d = Add(n, Mov(1)); } // !
}
"#;
    check("forms", lines);
}

#[test]
fn rules() {
    let lines = r#"
rule<i32 a> a * 2 => Add(a); // !
rule<i32 a, i32 b> a * 2 => Add(a, a); // !
rule<i32 a> a * 4 => Mov(a); // !
rule<i32 a> a * 8 => { Add(a, a); } // !
rewrite<i32 a, i32 b> umin(b, a) => a; // !
libcall mul(i32) => "f" { arguments = [2]; } // !
"#;
    check("rules", lines);
}

#[test]
fn a_mistake_in_a_class_is_reported_once_with_the_def_that_led_there() {
    let lines = r#"
class Unary<code> : Instruction<out GPR d, GPR n> {
  meaning { d = ~n; }
  form "{NAME} {d}, {n}" = code ++ d ++ n; // !
}
def Good : Unary<0xff>;
def Bad : Unary<0xf>;
def AlsoBad : Unary<0xe>;
"#;
    check("class", lines);
}

#[test]
fn syntax() {
    check("syntax", "\ndef A : Feature { name = \"a\" implies = []; } // !\n");
    check("include", "\ninclude \"absent.tdl\"; // !\ndef A : FromAbsent;\n");
    assert_eq!(only_message("let a = 1;"), "a description starts with `tdl 1;`");
    assert_eq!(only_message("tdl 2;"), "only version 1 of the language is known");
}

#[test]
fn runaway_descriptions_end_in_an_error() {
    let cases = [
        ("class A : A; def a : A;".to_string(), "inherits from itself"),
        ("fn f(x) = f(x) + f(x); let a = f(1);".into(), "depend on itself"),
        ("def a : Feature { name = self.name; } let b = a.name;".into(), "depend on itself"),
        ("foreach a in 0..1_000_000_000 { }".into(), "too many steps"),
        ("fn f(x, n) = if n == 0 { x } else { f(x ++ x, n - 1) }; let a = f([1], 30);".into(), "too many steps"),
        ("foreach a in 0..200_000 { def; }".into(), "too many records"),
        ("foreach a in 0..129 { def : Feature; }".into(), "at most 128"),
        (format!("let a = {}1;", "(".repeat(10_000)), "nested too deeply"),
        (format!("let a = {}1;", "if ".repeat(10_000)), "nested too deeply"),
        (format!("let a = {}1;", "-".repeat(10_000)), "too long"),
        (format!("let a = {}1;", "1 + ".repeat(10_000)), "too long"),
    ];
    for (text, expected) in cases {
        let mistakes = load_file(&format!("tdl 1; {text}")).map(drop).unwrap_err();
        assert!(mistakes.list.iter().any(|mistake| mistake.message.contains(expected)), "{mistakes}");
    }
}

#[test]
fn dropping_or_replacing_any_word_never_panics() {
    let words: Vec<&str> = BASE.split_inclusive(|letter: char| !letter.is_alphanumeric()).collect();
    let mut refused = 0;
    for place in 0..words.len() {
        let end = words[place].trim_start_matches(char::is_alphanumeric);
        for replacement in
            [String::new(), format!("0{end}"), format!("{}{end}", words[place * 7 % words.len()].trim_end())]
        {
            let text = [&words[..place], &[&replacement], &words[place + 1..]].concat().concat();
            if let Err(mistakes) = load_file(&text) {
                assert!(mistakes.to_string().contains("test.tdl:"), "{text}");
                refused += 1;
            }
        }
    }
    assert!(refused > words.len());
}
