//! `prove`, with z3.
//!
//! `TDLC_SEED` and `TDLC_MUTANTS` (for each target) make for a longer hunt among mutants.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::{Folder, TDLC, TOY, has, said};

/// The least share of a built-in target, in percent, that must be proved at full width.
const BAR: f64 = 97.0;

fn with(lines: &str) -> Folder {
    let folder = Folder::new();
    folder.write("toy.tdl", &format!("{TOY}{lines}\n"));
    folder
}

#[test]
fn every_built_in_target_is_proved() {
    tdlc_targets::ALL.iter().for_each(|target| is_proved(target.name));
}

fn is_proved(target: &str) {
    if has("z3") {
        let report = Folder::new().succeeds(&format!("prove {target}"));
        let share = report.rsplit_once("full width (").and_then(|it| it.1.split_once('%')).unwrap().0;
        assert!(share.parse::<f64>().unwrap() >= BAR && report.contains(" 0 false"), "{report}");
    }
}

#[test]
fn what_is_wrong_for_one_value_is_shown_with_it() {
    let rare = "((a + 0x1234) * 77 == 0x13572468)";
    let wrong = [
        (
            format!("rewrite<word a> abs(a) => if {rare} {{ 7 }} else {{ smax(a, -a) }};"),
            "rewrite does not compute `abs`",
        ),
        (format!("rule<word a> a + a + zext{rare} => Add(a, a);"), "do not compute its pattern"),
        (
            format!(
                "def Twice : Instruction<out GPR d, GPR a> {{ meaning {{ d = a + a + zext{rare}; }} form {{ d = Add(a, a); }} }}"
            ),
            "`Twice`",
        ),
        (
            format!(
                "class Sign<code, test> : Instruction<GPR a, Label<Near> to> {{ meaning {{ if test(a) {{ jump to; }} }} form \"{{NAME}} {{a}}, {{to}}\" = code ++ a ++ to[21:2]; }} def Below : Sign<0x5e, (|a| a <s 0)>; def Above : Sign<0x5f, (|a| (a >=s 0) != {rare})>;"
            ),
            "is the inverse of `Below`, but that is false",
        ),
    ];
    let culprit = (0..77u64).map(|wraps| wraps << 32 | 0x1357_2468).find(|it| it % 77 == 0).unwrap() / 77 - 0x1234;
    for (line, words) in wrong.iter().filter(|_| has("z3")) {
        let folder = with(line);
        folder.succeeds("check --quick toy.tdl");
        let report = folder.fails("prove --timeout 1 toy.tdl");
        let place = format!("toy.tdl:{}:", TOY.lines().count() + 1);
        for part in [*words, &place, &format!("with a = {culprit:#x}, "), " instead of ", " false; "] {
            assert!(report.contains(part), "no `{part}` in\n{report}");
        }
    }
}

#[test]
fn floats_and_loops_are_followed() {
    let folder = Folder::new();
    let prove = |lines: &str| {
        folder.write("mine.tdl", &format!("tdl 1;\ninclude \"riscv/riscv64.tdl\";\n{lines}\n"));
        folder.run("prove --timeout 1 mine.tdl")
    };
    let shift = "def Slide : Instruction<early out GPR d, early out GPR left, GPR a, GPR n> {
      meaning { d = a << n; }
      form where d == a, left == n { d = Add(a, a); left = Addi(n, -1); Bne(left, zero, here); }
    }";
    if has("z3") {
        let (status, report) =
            prove(&format!("{shift}\nrewrite<f32 a> fabs(a) => if a < f32(0) {{ -a }} else {{ a }};"));
        assert!(status == Some(1) && report.contains("a = 0x80000000, it gives 0x80000000 instead of 0x0"), "{report}");
        assert!(
            report.contains("a form of Slide: proved only for some rounds") && report.contains(" 1 false"),
            "{report}"
        );
        assert!(prove(&shift.replace("Addi(n, -1)", "Addi(n, -2)")).1.contains("what the meaning of `Slide` says"));
    }
}

#[test]
fn a_second_run_asks_only_about_what_has_changed() {
    if !has("z3") {
        return;
    }
    let folder = with("");
    folder.write("spy", "#!/bin/sh\ntee -a asked | z3 \"$@\"\n");
    fs::set_permissions(folder.path("spy"), fs::Permissions::from_mode(0o755)).unwrap();
    let questions = |flags: &str| {
        folder.write("asked", "");
        let report = folder.succeeds(&format!("prove --solver ./spy --timeout 1 --threads 1 {flags} toy.tdl"));
        assert!(report.contains(" 0 false"), "{report}");
        folder.read("asked").matches("(check-sat)").count()
    };
    assert!(questions("") > 10);
    assert_eq!(questions(""), 0);
    folder.write("toy.tdl", &format!("\n{TOY}rule<word a, word b> a & ~b => Sub(Or(a, b), b);\n"));
    assert_eq!(questions(""), 1);
}

#[test]
fn a_solver_that_is_missing_or_is_none_is_an_error() {
    let folder = with("");
    let (status, report) = said(folder.command(TDLC).args(["prove", "toy.tdl"]).env("PATH", "").output().unwrap());
    assert!(
        status == Some(1) && report.contains("neither z3 nor cvc5") && report.contains("apt-get install z3"),
        "{report}"
    );
    assert!(folder.fails("prove --solver ./absent toy.tdl").contains("cannot run `./absent`"));
    assert!(folder.fails("prove --solver true toy.tdl").contains("does not answer as an SMT-LIB solver"));
}

/// The tokens of the rules, rewrites and sequence forms in a file, apart from those that serve a name or `opaque`.
fn tokens(text: &str) -> Vec<&str> {
    let (mut all, mut depth, mut is_inside, mut is_opaque) = (Vec::new(), 0, false, false);
    for line in text.lines().map(|line| line.split("//").next().unwrap_or_default().trim()) {
        is_opaque = if line.contains("meaning") { line.contains("opaque") } else { is_opaque };
        let starts =
            line.starts_with("rule<") || line.starts_with("rewrite<") || line.starts_with("form ") && !is_opaque;
        is_inside |= starts && !line.contains('"') && !line.contains("<>");
        if !is_inside || line.contains('"') {
            (is_inside, depth) = (false, 0);
            continue;
        }
        let mut rest = line;
        while let Some(first) = rest.chars().next() {
            let sort = |letter: char| (letter.is_alphanumeric() || letter == '_', "+-*&|^<>=!~".contains(letter));
            let length = rest.find(|letter| sort(letter) != sort(first)).unwrap_or(rest.len());
            all.extend((sort(first) != (false, false)).then_some(&rest[..length]));
            rest = &rest[length..];
        }
        depth += line.matches('{').count() as i32 - line.matches('}').count() as i32;
        is_inside = depth > 0 || !line.ends_with([';', '}']);
    }
    all
}

/// A token of the same sort: a near number, another operator, or a name from nearby.
fn replacement(tokens: &[&str], at: usize, random: &mut fastrand::Rng) -> String {
    const OPERATORS: [&[&str]; 2] = [&["+", "-", "&", "|", "^", "<<", "*"], &["==", "!="]];
    let token = tokens[at];
    if let Some(number) =
        token.strip_prefix("0x").map_or(token.parse().ok(), |digits| u64::from_str_radix(digits, 16).ok())
    {
        return [number + 1, number.saturating_sub(1), number * 2][random.usize(..3)].to_string();
    }
    let sort = |token: &str| {
        token.chars().next().map(|it| (it.is_uppercase(), it.is_lowercase() && token.len() < 3, it.is_lowercase()))
    };
    let near = &tokens[at.saturating_sub(40)..tokens.len().min(at + 40)];
    let alike: Vec<&str> = match OPERATORS.iter().find(|group| group.contains(&token)) {
        Some(group) => group.to_vec(),
        None if token.starts_with(char::is_alphabetic) => {
            near.iter().copied().filter(|it| sort(it) == sort(token)).collect()
        }
        None => vec![token],
    };
    alike[random.usize(..alike.len())].to_owned()
}

/// What a run leaves unproved.
fn gaps(report: &str) -> Vec<&str> {
    report.lines().filter(|line| line.starts_with("not proved")).filter_map(|line| line.split(": ").nth(1)).collect()
}

#[test]
fn a_mutant_is_refused_or_proved() {
    let setting = |name| std::env::var(name).ok().map(|value| value.parse::<u64>().expect("a number"));
    let (mut random, folder) = (fastrand::Rng::with_seed(setting("TDLC_SEED").unwrap_or(1)), Folder::new());
    tdlc_targets::SOURCES.iter().for_each(|(name, text)| folder.write(name, text));
    let is_long = setting("TDLC_MUTANTS").is_some();
    let mut escaped = Vec::new();
    for root in tdlc_targets::ROOTS.iter().filter(|root| (is_long || root.contains("riscv32")) && has("z3")) {
        // Beside the root, so that its mutants are read in place of the built-in one.
        let (own, prelude) = (root.split_inclusive('/').next().unwrap_or_default(), "prelude/prelude.tdl");
        let files = tdlc_targets::SOURCES.iter().filter(|file| file.0.starts_with(own) || file.0 == prelude);
        let files: Vec<_> = files
            .map(|&(name, text)| {
                (if name == prelude { format!("{own}{name}") } else { name.into() }, text, tokens(text))
            })
            .collect();
        let places: Vec<_> = files.iter().flat_map(|file| (0..file.2.len()).map(move |at| (file, at))).collect();
        let prove = format!("prove {root}");
        let (before, mut counts) = (folder.succeeds(&prove), [0; 2]);
        while counts[0] + counts[1] < setting("TDLC_MUTANTS").unwrap_or(8) {
            let ((name, text, tokens), at) = places[random.usize(..places.len())];
            let (new, start) =
                (replacement(tokens, at, &mut random), tokens[at].as_ptr().addr() - text.as_ptr().addr());
            if new == tokens[at] {
                continue;
            }
            folder.write(name, &[&text[..start], &new, &text[start + tokens[at].len()..]].concat());
            let (status, report) = folder.run(&prove);
            let mutant = format!("{name}:{}: `{}` to `{new}`", text[..start].lines().count(), tokens[at]);
            assert!(matches!(status, Some(0 | 1)) && !report.contains("internal error"), "{mutant}\n{report}");
            let line = format!("{}:{}", name.rsplit('/').next().unwrap(), text[..start].lines().count());
            let is_open = |gap: &&str| !gaps(&before).contains(gap) || gap.ends_with(&line);
            if status == Some(0)
                && gaps(&report).iter().any(is_open)
                && folder.run(&format!("check --quick {root}")).0 == Some(0)
            {
                escaped.push(mutant.clone());
            }
            println!(
                "{mutant}: {}",
                if status == Some(0) { "proved" } else { report.lines().find(|it| it.starts_with("error")).unwrap() }
            );
            counts[usize::from(status == Some(0))] += 1;
            folder.write(name, text);
        }
        assert!(counts[0] > counts[1], "{root}: most mutants are proved");
        println!("{root}: {} mutants were refused, and {} proved", counts[0], counts[1]);
    }
    assert!(escaped.is_empty(), "neither refused nor proved:\n{}", escaped.join("\n"));
}
